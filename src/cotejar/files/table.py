"""What every reader is given and what it gives back."""

import json
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from cotejar.core.errors import InputError
from cotejar.core.notation import DateOrder as DateOrder
from cotejar.core.notation import DecimalMark
from cotejar.core.phrases import Phrase
from cotejar.files.content import Content

Warn = Callable[[str], None]
Format = Literal[
    "csv", "workbook", "json", "eml", "mbox", "lines", "whole", "html", "pdf", "docx", "msg", "chat", "scan"
]

# The header, the columns and the order of dates are judged on this many rows, so that the rest can stream.
SAMPLE_ROWS = 1000
LISTED_NAMES = 10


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
    known: Container[str] = field(default=(), compare=False, repr=False)
    # Those of them that may have been saved without their attachments.
    lack_attachments: Container[str] = field(default=(), compare=False, repr=False)
    # Other files are read in the same run, so one that can't be read is a reject and no error.
    among_others: bool = False

    def can_skip(self, identity: str | None) -> bool:
        """Whether the caller has no use for the words of that mail or message."""
        return bool(
            identity and identity in self.known and not (self.attachments and identity in self.lack_attachments)
        )

    @property
    def named_columns(self) -> list[str]:
        return [name for name in (self.text_column, self.id_column, self.date_column, *self.keep_columns) if name]


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # as a spreadsheet or an editor shows it; for mail and JSON lists, the position from 1
    cells: Mapping[str, object] = field(repr=False)  # JSON values
    identity: str | None = None  # where the row has one of its own, as a mail has
    content: Content | None = None  # the cell "text", where it came from pages or attachments


@dataclass(slots=True)
class Unread:
    """The attachments that were left for want of --attachments."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, name: str) -> None:
        self.count += 1
        self.first += [name] * (len(self.first) < LISTED_NAMES)


@dataclass(frozen=True, slots=True)
class Table:
    """One input as rows. They stream from the open file: read them before asking for the next table."""

    name: str
    how: str  # for people: "CSV, separated by semicolons, cp1252, header in row 3"
    columns: tuple[str, ...] = field(repr=False)
    text_column: str | None = field(repr=False)
    candidates: tuple[str, ...] = field(repr=False)  # the columns that could hold the text
    rows: Iterator[Row] = field(repr=False)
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
    unread: Unread = field(default_factory=Unread)  # fills as the rows are read
    path: str | None = None  # whole, since two folders may hold the same name


def refusal(text: str, es: str) -> InputError:
    return InputError(Phrase(text, es))


def as_text(value: object) -> str:
    """A cell as people would type it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str)


class FirstOfEachKind:
    """Warns of the first row with each fault, since a file that has one often has thousands."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._said: set[str] = set()

    def __call__(self, kind: str, message: str) -> None:
        if kind not in self._said:
            self._said.add(kind)
            self._warn(message + Phrase(" Later cases are not listed.", " No se listan los casos siguientes."))
