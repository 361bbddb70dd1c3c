"""Opening the ledger, without ever harming a file that isn't a sound ledger."""

import errno
import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from cotejar.errors import InputError, StorageError
from cotejar.ledger.migrations import MIGRATIONS
from cotejar.messages import Phrase, joined, tr

APPLICATION_ID = int.from_bytes(b"COTJ")
LOCK_WAIT_SECONDS = 60.0
# Checking reads the whole file. In a larger one, damage is reported when a damaged page is met.
LARGEST_CHECKED_BYTES = 32 * 2**20
# With NORMAL, a commit outlives the process without waiting for the disk.
_TUNING = """
    PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -8000"""
_NOT_WRITTEN = tr("The ledger {path} can't be written ({cause}).")

# The ledger that this process closed last. It is not checked again unless something has written to it since.
_left_sound: list[tuple[int, ...]] = []


class UnusableLedger(StorageError, InputError):
    """The file named as the ledger can't serve as one. It has not been changed."""

    @classmethod
    def at(cls, path: Path, problem: Phrase, **details: object) -> "UnusableLedger":
        advice = tr("It was left as it is; name another file with --ledger.")
        return cls(joined(" ", [problem.format(path=path, **details), advice]))


class Database:
    def __init__(self, path: Path, *, is_checked: bool = False) -> None:
        """`is_checked` is for one more connection to a ledger that this process has open."""
        self.path, self._file = path, path.absolute()
        try:
            size = _create_if_missing(path)
            try:
                if not is_checked:
                    self._prepare(size)
            except BaseException:
                self.release()
                raise
        except OSError as error:
            raise UnusableLedger.at(path, _NOT_WRITTEN, cause=error.strerror) from None
        except sqlite3.Error as error:
            raise UnusableLedger.at(path, tr("The ledger {path} can't be used ({error})."), error=error) from None

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda stored: stored.decode("utf-8", "surrogatepass")
        try:
            connection.executescript(_TUNING)
        except BaseException:
            connection.close()
            raise
        return connection

    def release(self) -> None:
        """Close the connection until it is next needed. SQLite's locks fail in a fork that inherits an open one."""
        if connection := vars(self).pop("_connection", None):
            connection.close()

    def select(self, query: str, *parameters: object) -> list[sqlite3.Row]:
        try:
            return self._connection.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, committed on the way out."""
        try:
            with self._connection as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def write(self, statement: str, *parameters: object) -> None:
        with self.writing() as connection:
            connection.execute(statement, parameters)

    def close(self) -> None:
        self._connection.close()
        with suppress(OSError):
            _left_sound[:] = [_signature(self._file)]

    def _failure(self, error: sqlite3.Error) -> StorageError:
        return StorageError(tr("The ledger {path} can't be read or written ({error}).", path=self.path, error=error))

    def _prepare(self, size: int) -> None:
        connection = self._connection
        # SQLite takes a file of one byte for an empty database.
        if size == 1:
            raise UnusableLedger.at(self.path, tr("The ledger {path} is not a Cotejar ledger."))
        self._checked_format()
        is_due = size <= LARGEST_CHECKED_BYTES and _signature(self._file) not in _left_sound
        if is_due and connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise UnusableLedger.at(self.path, tr("The ledger {path} is damaged."))
        _make_private(self.path)
        self._use_write_ahead_log()
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Read again under the lock, since another process may have got here first.
            for migration in MIGRATIONS[self._checked_format() :]:
                for step in migration:
                    step(connection) if callable(step) else connection.execute(step)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _checked_format(self) -> int:
        application, version, objects = self._connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or objects):
            raise UnusableLedger.at(self.path, tr("The ledger {path} is another program's database."))
        if version > len(MIGRATIONS):
            problem = tr("The ledger {path} has format {version}, which needs a newer Cotejar.")
            raise UnusableLedger.at(self.path, problem, version=version)
        return int(version)

    def _use_write_ahead_log(self) -> None:
        # SQLite doesn't wait for this one lock by itself when two processes create a ledger together.
        give_up_at = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                    raise
                time.sleep(0.02)


def storable(text: str) -> bytes:
    """For a `CAST(? AS TEXT)` parameter: a str that holds half a surrogate pair, as a reply may, won't bind."""
    return text.encode("utf-8", "surrogatepass")


def _signature(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _create_if_missing(path: Path) -> int:
    """Return the file's size."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)
    # Only ever a new file: closing one that exists would drop the locks of this process's other runs on it.
    with suppress(FileExistsError):
        os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    if not path.is_file():
        raise UnusableLedger.at(path, tr("The ledger {path} is not a file."))
    if not os.access(path, os.W_OK):
        raise UnusableLedger.at(path, _NOT_WRITTEN, cause=os.strerror(errno.EACCES))
    return path.stat().st_size


def _make_private(path: Path) -> None:
    # SQLite gives the files beside the ledger its mode, but only when it creates them.
    for suffix in ("", "-wal", "-shm"):
        file = Path(f"{path.resolve()}{suffix}")
        with suppress(FileNotFoundError, PermissionError):
            file.chmod(file.stat().st_mode & stat.S_IRWXU)
