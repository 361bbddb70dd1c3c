"""What the reader of each format is given, what it gives back, and the limits that it keeps."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime

from cotejar.errors import CotejarError, InputError
from cotejar.messages import tr
from cotejar.options import Format
from cotejar.text.message import DateOrder, DecimalMark, Doubt, Part
from cotejar.util.values import SURROGATE, first_few

Warn = Callable[[str], None]

# The header, the columns and the order of dates are judged on this many rows, so that the rest can stream.
SAMPLE_ROWS = 1000
LISTED_NAMES = 10

# Each limit is well above real use, and is checked before the work that it bounds.
MEGABYTE = 1 << 20
MAX_WHOLE_BYTES = 256 * MEGABYTE  # of what can't stream: a JSON list, a document, a mail
MAX_UNPACKED_BYTES = 2048 * MEGABYTE
MAX_LINE = 16 * MEGABYTE
# For one text, with all that is attached to it.
MAX_SCANNED_PAGES, MAX_ATTACHMENTS, MAX_ATTACHED_DEPTH = 100, 200, 5


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """None leaves a choice to the file."""

    text_column: str | None = None
    id_column: str | None = None
    keep_columns: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    reference_date: date | str | None = None
    date_column: str | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    header: bool | None = None
    read_as: Format | None = None
    attachments: bool = False
    since: date | str | None = None  # texts dated before this day are left out
    # Identities that the caller will drop. Such a text may come without its words, to spare a download or the OCR.
    known: Container[object] = field(default=(), compare=False, repr=False)
    # Whether one of them may have been saved without its attachments.
    lacks_attachments: Callable[[str], bool] = field(default=lambda _: False, compare=False, repr=False)
    # When the text that the caller holds under an identity was written.
    written_at: Callable[[str], datetime | None] = field(default=lambda _: None, compare=False, repr=False)
    # Other files are read in the same run, so one that can't be read is a reject and no error.
    among_others: bool = False
    # The texts may be added to an earlier output, which may know a row by its cells and not by its id.
    may_be_added: bool = True
    # The texts are only counted, so none needs its words.
    only_counts: bool = False

    def can_skip(self, identity: str | None) -> bool:
        """Whether the caller has no use for the words of that mail or message."""
        is_known = identity in self.known and not (self.attachments and self.lacks_attachments(str(identity)))
        return is_known or self.only_counts

    @property
    def named_columns(self) -> list[str]:
        return [name for name in (self.text_column, self.id_column, self.date_column, *self.keep_columns) if name]


@dataclass(frozen=True, slots=True)
class Content:
    """A text in the making, with the file and page of each stretch and the words that the OCR doubted."""

    text: str = field(default="", repr=False)
    parts: tuple[Part, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    fault: str | None = None  # why the file, the mail or one of its attachments could not be read

    @classmethod
    def of(cls, text: str) -> "Content":
        return cls(tidy(text))

    @classmethod
    def join(cls, contents: Iterable["Content"], separator: str = "\n\n") -> "Content":
        """Those that have text."""
        texts, parts, doubts, at = list[str](), list[Part](), list[Doubt](), 0
        for content in contents:
            if content.text:
                texts.append(content.text)
                parts += (replace(part, start=at + part.start, end=at + part.end) for part in content.parts)
                doubts += (replace(doubt, start=at + doubt.start, end=at + doubt.end) for doubt in content.doubts)
                at += len(content.text) + len(separator)
        return cls(separator.join(texts), tuple(parts), tuple(doubts))

    def within(self, file: str, page: int | None = None) -> "Content":
        """With every stretch that has no file yet given to this one."""
        ends = [0, *(part.end for part in self.parts)]
        starts = [*(part.start for part in self.parts), len(self.text)]
        gaps = [Part(a, b, file, page) for a, b in zip(ends, starts, strict=True) if self.text[a:b].strip()]
        return replace(self, parts=tuple(sorted([*self.parts, *gaps], key=lambda part: part.start)))


@dataclass(slots=True)
class InputRow:
    number: int  # as a spreadsheet or an editor shows it; for mail and JSON lists, the position from 1
    cells: Mapping[str, object] = field(repr=False)  # JSON values
    identity: str | None = None  # where the row has one of its own, as a mail has
    content: Content | None = None  # the cell "text", where it came from pages or attachments
    dated_identity: str | None = None  # what a mail is known by when another has its Message-ID


@dataclass(frozen=True, slots=True)
class Table:
    """One input as rows. They stream from the open file: read them before asking for the next table."""

    name: str
    how: str  # for people: "CSV, separated by semicolons, cp1252, header in row 3"
    columns: tuple[str, ...] = field(repr=False)
    text_column: str | None = field(repr=False)
    candidates: tuple[str, ...] = field(repr=False)  # the columns that could hold the text
    rows: Iterator[InputRow] = field(repr=False)
    # For mail and chats: the column that is sent above the text, the one that dates it, and other names for columns.
    subject_column: str | None = None
    date_column: str | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    has_header: bool | None = None  # None where the format has no such thing
    # Set for a workbook: the sheet that is read, and all that have cells.
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    # A document or a chat leaves blank a column that it lacks, since it shares a folder with files that have it.
    leaves_blank: bool = False
    unread: list[str] = field(default_factory=list)  # attachments left for want of --attachments, as rows are read
    path: str | None = None  # whole, since two folders may hold the same name
    encoding: str | None = None  # where it was found and not named


def document_table(name: str, how: str, *contents: Content, identity: str | None = None) -> Table:
    rows = (InputRow(number, {"text": one.text}, identity, one) for number, one in enumerate(contents, 1))
    return Table(name, how, ("text",), "text", ("text",), rows, leaves_blank=True)


class UnreadableInput(InputError):
    """A file or a mail is damaged, locked or past a limit. Among others it is rejected, and stops nothing."""


class Stopped(CotejarError):
    """An input gives no more texts for the time being. Those that it gave are good."""

    def __init__(self, message: str, place: str = "") -> None:
        super().__init__(message)
        self.place = place


def too_large(name: str, limit: int = MAX_WHOLE_BYTES) -> UnreadableInput:
    return UnreadableInput(tr("{name} is over {most} MB. Split it.", name=name, most=limit // MEGABYTE))


@contextmanager
def as_unreadable(message: str) -> Iterator[None]:
    """A damaged file can fail anywhere in a library's parser, with any error."""
    try:
        yield
    except CotejarError:
        raise
    except Exception:
        raise UnreadableInput(message) from None


def mended(text: str) -> str:
    """JSON and PDF can spell half a character, which no model or database accepts."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if SURROGATE.search(text) else text


def tidy(text: str) -> str:
    return mended(text.strip())


def first_names(names: Sequence[object]) -> str:
    return first_few(names, LISTED_NAMES)


def as_text(value: object) -> str:
    """A cell as people would type it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str)


class WarnOnce:
    """Warns of the first row with each fault, since a file that has one often has thousands."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._said: set[str] = set()

    def __call__(self, kind: str, message: str) -> None:
        if kind not in self._said:
            self._said.add(kind)
            self._warn(message + " " + tr("Later cases are not listed."))


@dataclass(slots=True)
class Allowance:
    """What one text has used. Anyone can send a mail, so a small one must not be able to ask for hours of work."""

    pages: int = 0
    files: int = 0
    size: int = 0

    def scan(self, name: str, pages: int) -> None:
        if self.pages + pages > MAX_SCANNED_PAGES:
            message = tr("{name} is past the limit of {most} scanned pages for one text. Split it.")
            raise UnreadableInput(message.format(name=name, most=MAX_SCANNED_PAGES))
        self.pages += pages

    def attach(self, name: str, size: int, depth: int) -> None:
        self.files += 1
        if self.files > MAX_ATTACHMENTS or self.size + size > MAX_WHOLE_BYTES or depth > MAX_ATTACHED_DEPTH:
            message = tr(
                "{name} is past the limits for one message: {files} files, {size} MB unpacked,"
                " {depth} levels of one inside another."
            )
            size = MAX_WHOLE_BYTES // MEGABYTE
            raise UnreadableInput(message.format(name=name, files=MAX_ATTACHMENTS, size=size, depth=MAX_ATTACHED_DEPTH))
        self.size += size
