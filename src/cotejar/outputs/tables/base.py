"""What every editor does, and how a table's header and rows are matched to those that are written.

A table is written by editing one that is empty. A file is changed in a draft, and never over someone else's change.
"""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from pathlib import Path

from cotejar.errors import InputError, StorageError
from cotejar.inputs.stream import Spool
from cotejar.inputs.table import Warn
from cotejar.inputs.tables.grid import column_names
from cotejar.inputs.texts import name_key
from cotejar.lang import DEFAULT
from cotejar.messages import Phrase, tr
from cotejar.outputs.tables.cells import ID, KEY, PIECE, Column, Row, Style, in_universal_time, moment, whole_characters
from cotejar.util.files import replacing

# Where a row stands: its number, or in a database its key.
Place = int | str
# A header is looked for this far down, under a title.
TOP_ROWS = 50

_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?(e[-+]\d+)?")
# What differs between a text and its cell: CSV's guard against formulas, and characters that a database refuses.
_FORM_ONLY = str.maketrans("", "", "'\r\0\ufffd")


@dataclass(frozen=True, slots=True)
class Edits:
    """Those of `columns` that the table lacks are added. Its other columns stay."""

    columns: Sequence[Column]
    add: Spool[Row] | Sequence[Row] = ()
    # The cells to set in a row, or None to remove it. A database at a URL takes only whole rows.
    change: Mapping[Place, Row | None] = field(default_factory=dict)
    # For a person's workbook, whose cells keep their formats: in each row, the only cells that are marked as doubtful.
    coloured: Mapping[Place, Collection[str]] = field(default_factory=dict)


class Editor(ABC):
    """Made with the columns that will be written, by whose names it calls the table's own."""

    has_header = True

    @abstractmethod
    def names(self) -> list[str]:
        """The table's columns."""

    @abstractmethod
    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        """The rows that are not blank. One with no place can't be changed."""

    @abstractmethod
    def edit(self, edits: Edits) -> None:
        """All of them or none."""

    def is_missing(self) -> bool:
        return not self.names()

    def holds_more(self) -> bool:
        """Whether the file has something of a person's outside the cells' values, such as another sheet."""
        return False

    def lists(self) -> Mapping[Column, "Editor"]:
        """The tables that hold the items of its lists."""
        return {}

    def keep_copy(self, suffix: str) -> str:
        """In a database, copy it to a table beside it, and say which."""
        raise NotImplementedError


class FileEditor(Editor):
    """A format of file. Besides `names` and `rows`, it needs only `write`."""

    has_tables = False  # so `Style.table` can name one
    is_database = False
    is_delimited = False

    def __init__(
        self, path: Path, columns: Sequence[Column], style: Style, warn: Warn, *, like: Path | None = None
    ) -> None:
        """If there is no such file yet, it gets the owner and permissions of `like`."""
        self.path, self.columns, self.style, self._warn, self._like = path, columns, style, warn, like
        self._forget()

    @classmethod
    def check(cls, path: Path, style: Style, *, is_replaced: bool) -> None:
        """Raise what, in this format, would keep that file from being written."""

    @abstractmethod
    def write(self, draft: Path, edits: Edits) -> None:
        """Fill `draft` with the file as it is after the edits."""

    def formulas(self) -> Mapping[Place, set[str]]:
        """The cells of each row that hold one."""
        return {}

    def warn(self, message: str) -> None:
        self._warn(f"{self.path.name}: " + message)

    def is_missing(self) -> bool:
        return not self.names() if self.is_database else self.is_empty

    def clear(self) -> None:
        """Take the file for empty, so that the next edit replaces it."""
        self.is_empty = True

    def edit(self, edits: Edits) -> None:
        with replacing(self.path, self._like) as draft:
            self.write(draft, edits)
            if version(self.path) != self._version:
                saved = tr("Someone saved {path} just now, so it is left as it is. Run the command again.")
                raise StorageError(saved.format(path=self.path))
            if reason := why_in_use(self.path):
                raise StorageError(reason)
        self._forget()

    def _forget(self) -> None:
        """What was learnt of the file before it changed."""
        self._version = version(self.path)
        self.is_empty = self._version is None


def version(path: Path) -> tuple[int, ...] | None:
    """Differs once the file has been saved again. An empty file is as good as none."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return (found.st_ino, found.st_size, found.st_mtime_ns) if found.st_size else None


def why_in_use(path: Path) -> str | None:
    """Whoever has the file open would save it over the new rows. Windows refuses the write by itself."""
    target = Path(os.path.realpath(path))
    for name in (f"~${target.name}", f".~lock.{target.name}#") if os.name != "nt" and target.exists() else ():
        if os.path.lexists(mark := target.parent / name):
            return tr(
                "{path} is open in Excel or LibreOffice, so it is left as it is. Close it and run the same command "
                "again. If nobody has it open, delete {mark}."
            ).format(path=path, mark=mark)
    return None


def named(header: Sequence[object], columns: Sequence[Column]) -> list[str]:
    """The header's names as an input's would be, with any spelling of one of `columns` in that column's own."""
    names, own = column_names(header), {column.name for column in columns}
    for at, label in enumerate(header):
        if label in own and label not in names:
            names[at] = str(label)
    for column in columns:
        alike = (at for at, name in enumerate(names) if name not in own and _bare(name) == _bare(column.name))
        if column.name not in names and (found := next(alike, None)) is not None:
            names[found] = column.name
    return names


def header_index(top: Iterable[Sequence[object]], columns: Sequence[Column]) -> int | None:
    """The first row that has a column of Cotejar's own, or at least half of the others."""
    others = {column.name for column in columns if not column.name.startswith("_")}
    for index, cells in enumerate(top):
        names = set(named(cells, columns))
        if names & {ID, KEY} or 2 * len(names & others) >= max(len(others), 1):
            return index
    return None


def no_header(message: Phrase) -> InputError:
    return InputError(message.on_page(tr("The earlier file has no header with the columns of these records.")))


def unreadable(path: Path, cause: str) -> InputError:
    message = tr("Can't add to {path}: {cause}.").on_page(tr("Can't add to the earlier file: {cause}."))
    return InputError(message.format(path=path, cause=cause))


def _bare(name: str) -> str:
    """A person's "ID" is not `_id`."""
    return "_" * name.strip().startswith("_") + name_key(name)


def row_digest(row: Row, names: Iterable[str], *, in_utc: bool = False) -> bytes:
    """The same for a row that is read and one that would be written, however the format spells its values.

    A database has times `in_utc`, and a workbook as the writer's clock showed them.
    """
    values = [_comparable(row.get(name), in_utc) for name in names]
    return hashlib.blake2b(repr(values).encode(), digest_size=12).digest()


def _comparable(value: object, in_utc: bool) -> str:
    value = moment(value) or value
    if isinstance(value, datetime):
        value = in_universal_time(value) if in_utc else value
        value = value.date() if value.time() == time() else value.replace(tzinfo=None, microsecond=0)
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict | list | tuple):
        value = json.dumps(value, sort_keys=True, default=str)
    text = "" if value is None else value.isoformat() if isinstance(value, date) else str(value)
    if _NUMBER.fullmatch(text) and not text.lstrip("-").isdigit():
        return f"{float(text.replace(',', '.')):.15g}"
    flag = DEFAULT.table("outputs.flags").get(text[:10].lower())
    return flag or whole_characters(text[:PIECE]).translate(_FORM_ONLY)[: PIECE // 2]
