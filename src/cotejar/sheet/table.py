"""A sheet's rows, each with its text, and which column holds the text, its document or its date."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.api import read_tables, read_texts
from cotejar.inputs.dates import order_shown_by
from cotejar.inputs.formats import BY_ENDING
from cotejar.inputs.objects import given_day
from cotejar.inputs.table import SAMPLE_ROWS, Content, InputRow, ReadOptions, Table, Warn, as_text, first_names
from cotejar.inputs.tables.grid import is_total
from cotejar.inputs.texts import TextMaker, cell, choose_text_column, is_text_name, listing, matching
from cotejar.messages import tr
from cotejar.options import FilePath, Format, ledger_path
from cotejar.schema.coercion import date_fields
from cotejar.schema.schema import Schema
from cotejar.sheet.cells import days_in, is_empty, same_as
from cotejar.text.message import Text
from cotejar.text.source import Source
from cotejar.util.scans import keeping_scans

# The columns that `fill` adds, and what the first says of a row that it has read.
STATUS, REVIEW = "_status", "_review"
FILLED, TO_REVIEW, NO_RECORD = "filled", "review", "no_record"

MAX_ROWS = 200_000
_NEARLY_ALL = 0.8
_DATES_TRIED = 40


@dataclass(slots=True)
class SheetRow:
    number: int
    cells: dict[str, Any] = field(repr=False)
    text: Text
    # Empty for a person's row.
    status: str
    # The columns in which it has a person's word. In a row with a status, the others are Cotejar's.
    given: set[str]
    # A person has said that it holds no record.
    has_none: bool = False

    def says(self, column: str) -> Any:
        return self.cells.get(column) if column in self.given else None


def read_table(path: Path, options: ReadOptions, warn: Warn) -> Table:
    """With its rows in memory."""
    with closing(read_tables([path], options, warn)) as tables:  # type: ignore[type-var]
        table: Table = next(tables)
        rows = [row for row, _ in zip(table.rows, range(MAX_ROWS + 1), strict=False)]
    if len(rows) > MAX_ROWS:
        raise InputError(tr("{name} has more than {most:,} rows. Split it.", name=path.name, most=MAX_ROWS))
    return replace(table, rows=iter(rows))


def table_of(name: str, columns: Sequence[str], rows: Sequence[InputRow], options: ReadOptions) -> Table:
    """Of rows that come from no file of texts, as a data frame's do."""
    return Table(name, name, tuple(columns), *choose_text_column(columns, rows, options.text_column, name), iter(rows))


class Sheet:
    def __init__(
        self,
        table: Table,
        schema: Schema | None,
        options: ReadOptions,
        warn: Warn,
        file_column: str | None = None,
        documents: FilePath | None = None,
        ledger: FilePath | None = None,
    ) -> None:
        self.name, self.table, self.options, self._warn = table.name, table, options, warn
        if not (rows := list(table.rows)):
            raise InputError(tr("{name} holds no messages.", name=self.name))
        sample = rows[:SAMPLE_ROWS]
        named = [one for name in (schema.columns if schema else ()) for one in matching(name, table.columns)]
        free = [one for one in table.columns if one not in (*named, STATUS, REVIEW)]
        self.file_column = self._find_file_column(file_column, free, sample, is_needed=documents is not None)
        self.text_column = self.file_column or self._find_text_column(free, sample)
        taken = {self.text_column, STATUS, REVIEW}
        taken.update(one for name in options.named_columns for one in matching(name, table.columns))
        # Those that may be fields.
        self.columns = [one for one in table.columns if one not in taken]
        if not self.columns and not schema:
            raise InputError(tr("{file} has no column for a field beside the texts.", file=self.name))
        self.rows = [*self._with_texts(rows)]
        if self.file_column:
            with keeping_scans(ledger_path(ledger)) if ledger is not False else nullcontext():  # type: ignore[comparison-overlap]
                self._read_documents(Path(documents or Path(table.path or "").parent), is_named=documents is not None)
        self.is_dated = bool(options.date_column or options.reference_date)
        self.date_column = options.date_column
        # `read_answers` finds these: the fields that have columns, each row's answer, and the blank rows' counts.
        self.fields: tuple[str, ...] = ()
        self.answers: dict[int, Any] = {}
        self.unfinished = self.without_record = 0
        # It is here to be filled, so some of its rows are unfinished.
        self.has_rest = False
        # Its cells are taken as they stand, so that a slip in an example or a case is there to be refused.
        self.is_exact = False

    def _find_file_column(
        self, name: str | None, columns: Sequence[str], sample: Sequence[InputRow], *, is_needed: bool
    ) -> str | None:
        if name:
            return choose_text_column(self.table.columns, sample, name, self.name)[0]
        # A sheet that has the texts themselves may also say which file each came from.
        if not is_needed and (self.options.text_column or any(_is_long(column, sample) for column in columns)):
            return None
        for column in columns:
            cells = [as_text(row.cells[column]) for row in sample if not is_empty(row.cells.get(column))]
            names = sum(PureWindowsPath(one).suffix.lower() in BY_ENDING for one in cells)
            if names > _NEARLY_ALL * len(cells) and (is_needed or 2 * names > len(sample)):
                return column
        if is_needed:
            raise InputError(tr("{file} has no column of file names. Name it with --file-column.", file=self.name))
        return None

    def _find_text_column(self, columns: Sequence[str], sample: Sequence[InputRow]) -> str:
        """Beside the values that were taken from it, a text stands out by its length."""
        sizes = Counter({one: sum(len(as_text(row.cells.get(one))) for row in sample) for one in columns})
        usual = self.table.text_column
        if usual and (self.options.text_column or 2 * sizes[usual] > max(sizes.values(), default=0)):
            return usual
        match sizes.most_common(2):
            case [(only, _)]:
                return only
            case [(longest, size), (_, second)] if size >= 2 * second:
                return longest
        message = tr(
            "{file}: it is not plain which column holds the text. Name it with --text-column. "
            "The columns are {columns}."
        )
        raise InputError(message.format(file=self.name, columns=listing(self.table.columns)))

    def _with_texts(self, rows: list[InputRow]) -> Iterator[SheetRow]:
        rows = [row for row in rows if not is_empty(cell(row.cells, self.text_column))]
        if len(rows) > 1 and is_total(as_text(cell(rows[-1].cells, self.text_column)).strip()):
            rows.pop()
            self._warn(tr("{file}: the last row holds totals, and is no label.", file=self.name))
        maker = TextMaker(replace(self.options, id_column=None, keep_columns=()), self._warn)
        texts = {one.id: one for one in maker.texts(replace(self.table, text_column=self.text_column), rows)}
        for row in rows:
            if text := texts.get(f"{self.name}:{row.number}"):
                cells = {column: cell(row.cells, column) for column in self.table.columns}
                status = as_text(cells.get(STATUS)).strip().lower()
                status = status if status in (FILLED, TO_REVIEW, NO_RECORD) else ""
                yield SheetRow(row.number, cells, text, status, self._given(cells, status))

    def _given(self, cells: dict[str, Any], status: str) -> set[str]:
        """As far as the row itself shows: a value is a person's where Cotejar wrote none, or guessed another."""
        if not status:
            return set(self.columns)
        review = as_text(cells.get(REVIEW))
        return {
            column
            for column in self.columns
            if not is_empty(value := cells[column])
            and (status == NO_RECORD or (is_doubted(column, review) and f"{column}: {as_text(value)}?" not in review))
        }

    def _read_documents(self, folder: Path, *, is_named: bool) -> None:
        """Only files within the folder are read, whatever a cell says."""
        if not folder.is_dir():
            raise InputError(tr("There is no folder {folder}.", folder=folder))
        found = folder.rglob("*") if is_named else (*folder.glob("*"), *folder.glob("*/*"))
        files = sorted(path for path in found if path.suffix.lower() in BY_ENDING and path.is_file())
        files = [path for path in files if path.resolve().is_relative_to(folder.resolve())]
        by_name: dict[str, list[Path]] = {}
        for path in files:
            for name in {path.relative_to(folder).as_posix(), f"{path.parent.name}/{path.name}", path.name, path.stem}:
                by_name.setdefault(name.casefold(), []).append(path)
        texts: dict[Path, Content] = {}
        missing = []
        for row in self.rows:
            parts = PureWindowsPath(row.text.text.casefold()).parts
            paths = next(filter(None, (by_name.get("/".join(parts[at:])) for at in range(len(parts)))), [])
            if len(paths) == 1:
                content = texts[paths[0]] = texts.get(paths[0]) or self._document(paths[0])
            else:
                content = Content(fault=tr("several files have this name") if paths else tr("there is no such file"))
            if not content.text:
                missing.append(f"{row.number} ({row.text.text})")
            row.text = replace(row.text, **{name: getattr(content, name) for name in Content.__slots__})
        if len(missing) == len(self.rows):
            message = tr(
                "{file}: the column {column!r} names files, and none can be read in {folder}. "
                "Say where they are with --documents."
            )
            raise InputError(message.format(file=self.name, column=self.file_column, folder=folder))
        if missing:
            message = tr("{file}: the documents of these rows are missing or can't be read: {rows}.")
            self._warn(message.format(file=self.name, rows=first_names(missing)))
        own = Path(self.table.path or "")
        if is_named and (unnamed := [path.name for path in files if path not in texts and path.name != own.name]):
            message = tr("No row names {names}. To have a file read, add a row with its name.")
            self._warn(message.format(names=first_names(unnamed)))

    def _document(self, path: Path) -> Content:
        whole: Format | None = "whole" if BY_ENDING[path.suffix.lower()] == "lines" else None
        try:
            found = [*read_texts([path], ReadOptions(read_as=whole, attachments=True), self._warn)]
        except InputError as error:
            return Content(fault=str(error))
        return Content.join(Content(one.text, one.parts, one.doubts) for one in found)

    def check_texts(self) -> None:
        """That the column of texts is not just the longest of some names and figures."""
        words = [len(re.findall(r"[^\W\d_]{2,}|[^\0-\u2e7f]", row.text.text)) for row in self.rows]
        is_named = self.options.text_column or self.file_column or is_text_name(self.text_column)
        if not is_named and _share(count > 2 for count in words) < 0.5:
            message = tr("{file} has no column of texts to read. If one of {columns} is, name it with --text-column.")
            raise InputError(message.format(file=self.name, columns=listing(self.table.columns)))

    def find_dates(self, schema: Schema | None) -> None:
        """The day that a message was written stands in nearly every row, and seldom in the message."""
        if self.is_dated or self.file_column or (schema and not date_fields(schema)):
            return
        free = [one for one in self.columns if not (schema and same_as(one, schema.columns))]
        for column in sorted(free, key=lambda one: sum(is_empty(row.cells[one]) for row in self.rows)):
            cells = [as_text(row.cells[column]) for row in self.rows]
            tried = [
                (row, [] if one.isdigit() else days_in(one))
                for row, one in zip(self.rows[:_DATES_TRIED], cells, strict=False)
            ]
            if min(_share(days for _, days in tried), _share(cells)) < _NEARLY_ALL:
                continue
            if _share(any(map(Source(row.text.text).find_date, days)) for row, days in tried) > 0.5:
                continue
            days = [self.days_in(one, order) for order in [self.date_order()] for one in cells]
            if any(len(one) > 1 for one in days):
                message = tr("{file}: the dates in {column!r} can be read in two ways. Pass --date-order dmy or mdy.")
                self._warn(message.format(file=self.name, column=column))
            for row, own in zip(self.rows, days, strict=True):
                row.text = replace(row.text, reference_date=given_day(own[0], column) if len(own) == 1 else None)
            self.date_column = column
            return

    def date_order(self) -> str | None:
        """The one that was given, or that all the sheet's dates agree on."""
        cells = (one for row in self.rows for one in row.cells.values() if isinstance(one, str))
        return self.options.date_order or order_shown_by(cells)

    @staticmethod
    def days_in(written: str, order: str | None) -> Sequence[str]:
        days = days_in(written)
        return days[-1:] if order == "mdy" else days[:1] if order else days


def is_doubted(column: str, review: str) -> bool:
    return bool(re.search(rf"(?:^|; ){re.escape(column)}: ", review))


def _is_long(column: str, sample: Sequence[InputRow]) -> bool:
    cells = [as_text(row.cells.get(column)) for row in sample]
    return _share(len(one.split()) > 4 and Path(one[-8:]).suffix.lower() not in BY_ENDING for one in cells) > 0.9


def _share(found: Any) -> float:
    marks = [*map(bool, found)]
    return sum(marks) / max(len(marks), 1)
