"""Notices the first id that comes twice, in memory that doesn't grow with the ids."""

import sqlite3
import weakref
from contextlib import suppress


class SeenIds:
    def __init__(self) -> None:
        self._ids: sqlite3.Connection | None = None
        self._has_repeated = False

    def is_first_repeat(self, id: str) -> bool:
        if self._has_repeated:
            return False
        # It only serves a warning, which is not worth a run that a full temporary folder would stop.
        with suppress(sqlite3.OperationalError):
            if self._ids is None:
                # With no name, SQLite keeps a private file that it removes by itself.
                self._ids = sqlite3.connect("", check_same_thread=False)
                weakref.finalize(self, self._ids.close)
                self._ids.execute("CREATE TABLE ids (id PRIMARY KEY) WITHOUT ROWID")
            self._has_repeated = not self._ids.execute("INSERT OR IGNORE INTO ids VALUES (?)", (id,)).rowcount
        return self._has_repeated
