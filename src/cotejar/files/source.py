"""An open input, as bytes or as a stream of text."""

import codecs
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

from cotejar.core.decoding import find_encoding
from cotejar.core.errors import InputError

MEGABYTE = 1 << 20
MAX_WHOLE_BYTES = 256 * MEGABYTE  # of what can't stream: a JSON list, a document, a mail
MAX_UNPACKED_BYTES = 2048 * MEGABYTE
MAX_LINE = 16 * MEGABYTE
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SAMPLE_BYTES = 8 * MEGABYTE


@dataclass
class Source:
    name: str
    file: BinaryIO  # seekable
    named_encoding: str | None = None

    def start(self, size: int) -> bytes:
        self.file.seek(0)
        data = self.file.read(size)
        self.file.seek(0)
        return data

    @cached_property
    def encoding(self) -> str:
        if self.named_encoding:
            try:
                "".encode(self.named_encoding)
                return codecs.lookup(self.named_encoding).name
            except (LookupError, UnicodeError):
                raise InputError(f"Unknown encoding {self.named_encoding!r}; try utf-8 or cp1252.") from None
        sample = self.start(_SAMPLE_BYTES)
        if not sample.startswith(UTF16_MARKS) and 10 * sample.count(0) > len(sample):
            raise InputError(f"{self.name} is not text. If it is UTF-16, pass --encoding utf-16-le.")
        if len(sample) == _SAMPLE_BYTES:
            end = max(sample.rfind(mark) for mark in (b"\n", b" ", b","))
            sample = sample[: end + end % 2]  # a whole character in UTF-16 too
        try:
            return find_encoding(sample, self.name)
        except InputError as error:
            raise InputError(f"{error} Or name its encoding with --encoding.") from None

    def lines(self, limit: int = MAX_LINE) -> Iterator[str]:
        """From the top, each ending in a line feed whatever the file has. One reading at a time."""
        encoding = self.encoding
        self.file.seek(0)
        text = io.TextIOWrapper(_Borrowed(self.file), encoding)
        try:
            for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                if len(line) > limit:
                    raise InputError(f"{self.name}, line {number}, is longer than {limit // MEGABYTE} MB.")
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise InputError(f"{self.name} is not all in {encoding}. Name its encoding with --encoding.") from None

    def text(self) -> str:
        self.check_whole()
        return "".join(self.lines(MAX_WHOLE_BYTES))

    def check_whole(self) -> None:
        """Refuse a file that is too big to hold in memory, as it is or once unpacked."""
        if self.file.seek(0, io.SEEK_END) > MAX_WHOLE_BYTES:
            raise InputError(
                f"{self.name} is over {MAX_WHOLE_BYTES // MEGABYTE} MB. Split it, or save it as CSV or JSON Lines."
            )
        if sum(member.file_size for member in self.members()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{self.name} unpacks to over {MAX_UNPACKED_BYTES // MEGABYTE} MB. Split it.")
        self.file.seek(0)

    def members(self) -> list[zipfile.ZipInfo]:
        """What a zip archive holds, which is what office files are."""
        if self.start(4) != b"PK\x03\x04":
            return []
        try:
            with zipfile.ZipFile(self.file) as archive:
                return archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise InputError(f"{self.name} is damaged or incomplete.") from None


class _Borrowed(io.BufferedReader):
    """Leaves the file open for the next reading when its text wrapper is dropped."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)  # type: ignore[arg-type]

    def close(self) -> None:
        pass
