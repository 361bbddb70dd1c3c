"""An open input, as bytes or as a stream of text, and the nameless files that keep memory from growing."""

import codecs
import hashlib
import io
import pickle
import sqlite3
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import IO, Any, BinaryIO, Generic, TypeVar, cast

from cotejar.errors import InputError, StorageError
from cotejar.inputs import table
from cotejar.inputs.table import MAX_LINE, MAX_WHOLE_BYTES, MEGABYTE, Allowance, UnreadableInput, as_unreadable
from cotejar.messages import tr
from cotejar.util.files import find_encoding

T = TypeVar("T")

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
PAGE_SIZE = 64  # of a `Spool`
_SAMPLE_BYTES = 8 * MEGABYTE
_MAX_MEMBERS = 50_000
_COUNTED_IN_MEMORY = 10_000


@dataclass
class InputFile:
    name: str
    file: BinaryIO  # seekable
    named_encoding: str | None = None
    allowance: Allowance = field(default_factory=Allowance)  # shared by a message and all that it encloses
    found_encoding: str | None = None  # once it has been read as text, with none named

    def start(self, size: int) -> bytes:
        self.file.seek(0)
        data = self.file.read(size)
        self.file.seek(0)
        return data

    def digest(self) -> str:
        self.file.seek(0)
        return hashlib.file_digest(cast(io.BufferedReader, self.file), "sha256").hexdigest()

    @cached_property
    def encoding(self) -> str:
        if self.named_encoding:
            try:
                "".encode(self.named_encoding)
                return codecs.lookup(self.named_encoding).name
            except (LookupError, UnicodeError):
                message = tr("Unknown encoding {name!r}; try utf-8 or cp1252.", name=self.named_encoding)
                raise InputError(message) from None
        sample = self.start(_SAMPLE_BYTES)
        if not sample.startswith(UTF16_MARKS) and 10 * sample.count(0) > len(sample):
            raise UnreadableInput(tr("{name} is not text. If it is UTF-16, pass --encoding utf-16-le.", name=self.name))
        if len(sample) == _SAMPLE_BYTES:
            end = max(sample.rfind(mark) for mark in (b"\n", b" ", b","))
            sample = sample[: end + end % 2]  # a whole character in UTF-16 too
        try:
            self.found_encoding = find_encoding(sample, self.name)
        except InputError as error:
            raise UnreadableInput(str(error) + " " + tr("Or name its encoding with --encoding.")) from None
        return self.found_encoding

    def lines(self, limit: int = MAX_LINE) -> Iterator[str]:
        """From the top, each ending in a line feed whatever the file has. One reading at a time."""
        encoding = self.encoding
        self.file.seek(0)
        text = io.TextIOWrapper(_Borrowed(self.file), encoding)  # type: ignore[arg-type]
        try:
            for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                if len(line) > limit:
                    raise table.too_large(tr("{name}, line {line},", name=self.name, line=number), limit)
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            message = tr("{name} is not all in {encoding}. Name its encoding with --encoding.")
            raise InputError(message.format(name=self.name, encoding=encoding)) from None

    def text(self) -> str:
        self.check_whole()
        return "".join(self.lines(MAX_WHOLE_BYTES))

    def check_whole(self) -> None:
        """Refuse a file that is too big to hold in memory, as it is or once unpacked."""
        if self.file.seek(0, io.SEEK_END) > MAX_WHOLE_BYTES:
            message = tr("{name} is over {most} MB. Split it, or save it as CSV or JSON Lines.")
            raise UnreadableInput(message.format(name=self.name, most=MAX_WHOLE_BYTES // MEGABYTE))
        _check_unpacked(self.name, self.unpacked_size(), table.MAX_UNPACKED_BYTES)
        self.file.seek(0)

    def unpacked_size(self) -> int:
        return sum(member.file_size for member in self.members())

    def members(self) -> list[zipfile.ZipInfo]:
        """What a zip archive holds, which is what office files are."""
        return self.archive.infolist() if self.start(4) == b"PK\x03\x04" else []

    @cached_property
    def archive(self) -> zipfile.ZipFile:
        # The archive's last record counts its members, which spares listing a million of them.
        self.file.seek(max(0, self.file.seek(0, io.SEEK_END) - 1024))
        _, mark, record = self.file.read().rpartition(b"PK\x05\x06")
        if not mark or int.from_bytes(record[6:8], "little") <= _MAX_MEMBERS:
            with as_unreadable(tr("{name} is damaged or incomplete.", name=self.name)):
                archive = zipfile.ZipFile(self.file)
            if len(archive.infolist()) <= _MAX_MEMBERS:
                return archive
        raise UnreadableInput(tr("{name} holds over {most:,} files. Split it.", name=self.name, most=_MAX_MEMBERS))

    def unpack(self, member: zipfile.ZipInfo) -> bytes:
        _check_unpacked(name := f"{self.name}/{member.filename}", member.file_size, MAX_WHOLE_BYTES)
        with as_unreadable(tr("{name} is damaged or has a password.", name=name)), self.archive.open(member) as packed:
            return packed.read(member.file_size + 1)  # with no size, it would unpack all before it checks


def _check_unpacked(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableInput(tr("{name} unpacks to over {most} MB. Split it.", name=name, most=limit // MEGABYTE))


class _Borrowed(io.BufferedReader):
    """Leaves the file open for the next reading when its text wrapper is dropped."""

    def close(self) -> None:
        pass


class Spool(Generic[T]):
    """A list that only grows. Its full pages wait in a nameless file, which goes away with it."""

    def __init__(self, values: Iterable[T] = ()) -> None:
        self._ends = [0]
        self._last_page: list[T] = []
        self.extend(values)

    @cached_property
    def _file(self) -> IO[bytes]:
        """Unbuffered: a buffer that a full disk won't take fails again when the file is closed."""
        weakref.finalize(self, (file := tempfile.TemporaryFile(buffering=0)).close)  # noqa: SIM115
        return file

    def extend(self, values: Iterable[T]) -> None:
        values = iter(values)
        self._last_page += islice(values, PAGE_SIZE - len(self._last_page))
        while len(self._last_page) == PAGE_SIZE:
            self._turn_page()
            self._last_page = list(islice(values, PAGE_SIZE))

    def _turn_page(self) -> None:
        unwritten = memoryview(pickle.dumps(self._last_page))
        try:
            self._file.seek(self._ends[-1])
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise no_room(error.strerror) from None
        self._ends.append(self._file.tell())

    def page(self, number: int) -> list[T]:
        if not 0 <= number < len(self._ends) - 1:
            return self._last_page if number == len(self._ends) - 1 else []
        self._file.seek(self._ends[number])
        return list(pickle.loads(self._file.read(self._ends[number + 1] - self._ends[number])))

    def __len__(self) -> int:
        return (len(self._ends) - 1) * PAGE_SIZE + len(self._last_page)

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(map(self.page, range(len(self._ends))))


class Scratch:
    """Temporary tables, which are asked by calling it. What doesn't fit SQLite's small cache is in a nameless file."""

    def __init__(self, *definitions: str) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        self._lock = threading.Lock()  # inputs may be read in a thread of their own
        for statement in ("PRAGMA journal_mode = OFF", *definitions):
            self(statement)

    def __call__(self, statement: str, *values: object) -> list[Any]:
        return self._guarded(lambda: self._connection.execute(statement, values).fetchall())

    def each(self, query: str, *values: object) -> Iterator[Any]:
        """For more rows than should be held at once."""
        cursor = self._guarded(lambda: self._connection.execute(query, values))
        return chain.from_iterable(iter(lambda: self._guarded(lambda: cursor.fetchmany(1000)), []))

    def many(self, statement: str, rows: Iterable[Any]) -> int:
        """Gives the number of rows that it changed."""
        return self._guarded(lambda: self._connection.executemany(statement, rows).rowcount)

    def _guarded(self, work: Callable[[], T]) -> T:
        try:
            with self._lock:
                return work()
        except sqlite3.OperationalError as error:
            raise no_room(error) from None


class KeyCounter:
    """Counts how often each key has come, in memory that doesn't grow with the keys."""

    def __init__(self) -> None:
        self._first: dict[str | bytes, int] = {}

    @cached_property
    def _rest(self) -> Scratch:
        return Scratch("CREATE TABLE seen (key PRIMARY KEY, times) WITHOUT ROWID")

    def count(self, key: str | bytes, more: int = 1) -> int:
        """With `more` times added."""
        if key in self._first or len(self._first) < _COUNTED_IN_MEMORY:
            times = self._first[key] = self._first.get(key, 0) + more
            return times
        if self._rest.many("INSERT OR IGNORE INTO seen VALUES (?, ?)", [(key, more)]):
            return more
        return int(self._rest("UPDATE seen SET times = times + ? WHERE key = ? RETURNING times", more, key)[0][0])


def no_room(cause: object) -> StorageError:
    message = tr("Can't write to the temporary folder {folder}: {cause}. Make room there, or set TMPDIR.")
    return StorageError(message.format(folder=tempfile.gettempdir(), cause=cause))
