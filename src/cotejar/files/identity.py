"""What tells one text from another, whatever its file is called and wherever it stands in it."""

import hashlib
import json
import sqlite3
import unicodedata
import weakref
from collections.abc import Mapping

from cotejar.files.columns import fold
from cotejar.files.spool import no_room, scratch_database
from cotejar.files.table import as_text

_KEPT_IN_MEMORY = 10_000
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def identity_of(*facts: object) -> str:
    """Outputs keep these, so what goes into one must not change. The letter keeps Excel from seeing a number."""
    composed = unicodedata.normalize("NFC", _as_json(facts))
    return "t" + hashlib.blake2b(composed.encode("utf-8", "surrogatepass"), digest_size=10).hexdigest()


def row_identity(cells: Mapping[str, object]) -> str:
    """The order of the columns, empty cells and spacing make no difference."""
    words = ((fold(name), " ".join(as_text(value).split())) for name, value in cells.items())
    return identity_of("row", sorted(pair for pair in words if pair[1]))


class Occurrences:
    """Counts how often each key has come, in memory that doesn't grow with the keys."""

    def __init__(self) -> None:
        self._first: dict[str, int] = {}
        self._rest: sqlite3.Connection | None = None

    def count(self, key: str) -> int:
        """This time included."""
        if key in self._first or len(self._first) < _KEPT_IN_MEMORY:
            self._first[key] = self._first.get(key, 0) + 1
            return self._first[key]
        try:
            if self._rest is None:
                self._rest = scratch_database()
                weakref.finalize(self, self._rest.close)
                self._rest.execute("CREATE TABLE seen (key PRIMARY KEY, times) WITHOUT ROWID")
            if self._rest.execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", (key,)).rowcount:
                return 1
            self._rest.execute("UPDATE seen SET times = times + 1 WHERE key = ?", (key,))
            return int(self._rest.execute("SELECT times FROM seen WHERE key = ?", (key,)).fetchone()[0])
        except sqlite3.OperationalError as error:
            raise no_room(error) from None

    def numbered(self, identity: str) -> str:
        """The same words twice in one file are two orders."""
        times = self.count(identity)
        return identity if times == 1 else identity_of(identity, times)
