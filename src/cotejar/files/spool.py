"""Values that wait in a nameless file, so that memory doesn't grow with them."""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Generic, TypeVar

from cotejar.core.errors import StorageError

T = TypeVar("T")

_PAGE = 64


class Spool(Generic[T]):
    """`file` is a `nameless_file`."""

    def __init__(self, file: IO[bytes], page_size: int = _PAGE) -> None:
        self.count = 0
        self._file = file
        self._page_size = page_size
        self._ends = [0]
        self._waiting: list[T] = []

    @property
    def pages(self) -> int:
        return len(self._ends) - 1 + bool(self._waiting)

    def add(self, value: T) -> None:
        self._waiting.append(value)
        self.count += 1
        if len(self._waiting) < self._page_size:
            return
        unwritten = memoryview(pickle.dumps(self._waiting))
        try:
            self._file.seek(self._ends[-1])
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise no_room(error.strerror) from None
        self._ends.append(self._file.tell())
        self._waiting = []

    def __len__(self) -> int:
        return self.count

    def page(self, number: int) -> list[T]:
        if number == len(self._ends) - 1:
            return self._waiting
        self._file.seek(self._ends[number])
        return list(pickle.loads(self._file.read(self._ends[number + 1] - self._ends[number])))

    def __iter__(self) -> Iterator[T]:
        return (value for number in range(self.pages) for value in self.page(number))


def nameless_file() -> IO[bytes]:
    """Unbuffered: a buffer that a full disk won't take fails again when the file is closed."""
    return tempfile.TemporaryFile(buffering=0)


def scratch_database() -> sqlite3.Connection:
    """With no name, SQLite keeps what doesn't fit its small cache in a private file, which it removes by itself."""
    connection = sqlite3.connect("", check_same_thread=False)
    connection.execute("PRAGMA journal_mode = OFF")
    return connection


def no_room(cause: object) -> StorageError:
    folder = tempfile.gettempdir()
    return StorageError(f"Can't write to the temporary folder {folder}: {cause}. Make room there, or set TMPDIR.")


@contextmanager
def spooled(values: Iterable[T], page_size: int = _PAGE) -> Iterator[Spool[T]]:
    with nameless_file() as file:
        spool = Spool[T](file, page_size)
        for value in values:
            spool.add(value)
        yield spool
