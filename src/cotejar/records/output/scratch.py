"""Temporary tables on disk, so that memory doesn't grow with an output."""

import sqlite3
import threading
from typing import Any

from cotejar.files.spool import no_room, scratch_database


class Scratch:
    def __init__(self, *tables: str) -> None:
        self._connection = scratch_database()
        self._lock = threading.Lock()  # the readers of inputs may ask from a thread of their own
        for table in tables:
            self(table)

    def __call__(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(statement, [*map(_storable, values)]).fetchall()
        except sqlite3.OperationalError as error:
            raise no_room(error) from None

    def close(self) -> None:
        self._connection.close()


def _storable(value: object) -> object:
    """A file's name, and so an `_id`, may hold half a character."""
    return value.encode("utf-8", "replace").decode() if isinstance(value, str) and not value.isascii() else value
