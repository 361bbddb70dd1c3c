"""The ledger's stored format, and opening the file without ever harming one that isn't a sound ledger."""

import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cotejar.core.errors import InputError, StorageError

APPLICATION_ID = int.from_bytes(b"COTJ")
LOCK_WAIT_SECONDS = 60.0
# Checking reads the whole file. In a larger one, damage is reported when a damaged page is met.
LARGEST_CHECKED_BYTES = 32 * 2**20

# Entry N turns format N into format N + 1. A released entry is never edited: a change is a new entry.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, model TEXT NOT NULL, started REAL NOT NULL,
            status TEXT NOT NULL DEFAULT 'unfinished', seconds REAL NOT NULL DEFAULT 0,
            calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, cost REAL DEFAULT 0)""",
        """CREATE TABLE replies (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, model TEXT NOT NULL,
            step TEXT NOT NULL, text TEXT NOT NULL, stop TEXT NOT NULL, logprobs TEXT NOT NULL,
            calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL)""",
        "CREATE INDEX replies_by_key ON replies (key)",
        "CREATE TABLE uses (run TEXT NOT NULL, reply INTEGER NOT NULL, PRIMARY KEY (run, reply)) WITHOUT ROWID",
        "CREATE INDEX uses_by_reply ON uses (reply)",
        "CREATE TABLE outcomes (run TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL, reason TEXT)",
        "CREATE INDEX outcomes_by_run ON outcomes (run)",
        "CREATE TABLE files (reply INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL)",
        "CREATE INDEX files_by_reply ON files (reply)",
    ),
)


class UnusableLedger(StorageError, InputError):
    """The file named as the ledger can't serve as one. It has not been changed."""

    @classmethod
    def at(cls, path: Path, problem: str) -> "UnusableLedger":
        return cls(f"The ledger {path} {problem}. It was left as it is; name another file with --ledger.")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            size = _create_if_missing(path)
            self._connection = sqlite3.connect(path.absolute(), timeout=LOCK_WAIT_SECONDS, isolation_level=None)
            try:
                self._prepare(size)
            except BaseException:
                self._connection.close()
                raise
        except OSError as error:
            raise UnusableLedger.at(path, f"can't be written ({error.strerror})") from None
        except sqlite3.Error as error:
            raise UnusableLedger.at(path, f"can't be used ({error})") from None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._connection
        except sqlite3.Error as error:
            raise StorageError(f"The ledger {self.path} can't be read or written ({error}).") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, committed on the way out."""
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._connection.close()

    def _prepare(self, size: int) -> None:
        connection = self._connection
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda stored: stored.decode("utf-8", "surrogatepass")
        # SQLite takes a file of one byte for an empty database.
        if size == 1:
            raise UnusableLedger.at(self.path, "is not a Cotejar ledger")
        self._checked_format()
        if size <= LARGEST_CHECKED_BYTES and connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise UnusableLedger.at(self.path, "is damaged")
        _make_private(self.path)
        self._use_write_ahead_log()
        # A commit then outlives the process without waiting for the disk.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Read again under the lock, since another process may have got here first.
            for migration in MIGRATIONS[self._checked_format() :]:
                for statement in migration:
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _checked_format(self) -> int:
        application, version, objects = self._connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or objects):
            raise UnusableLedger.at(self.path, "is another program's database")
        if version > len(MIGRATIONS):
            raise UnusableLedger.at(self.path, f"has format {version}, which needs a newer Cotejar")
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


def _create_if_missing(path: Path) -> int:
    """Return the file's size."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)
    # Only ever a new file: closing one that exists would drop the locks of this process's other runs on it.
    with suppress(FileExistsError):
        os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    if not path.is_file():
        raise UnusableLedger.at(path, "is not a file")
    if not os.access(path, os.W_OK):
        raise UnusableLedger.at(path, "can't be written (Permission denied)")
    return path.stat().st_size


def _make_private(path: Path) -> None:
    # SQLite gives the files beside the ledger its mode, but only when it creates them.
    for suffix in ("", "-wal", "-shm"):
        file = Path(f"{path.resolve()}{suffix}")
        with suppress(FileNotFoundError, PermissionError):
            file.chmod(file.stat().st_mode & stat.S_IRWXU)
