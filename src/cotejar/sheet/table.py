"""A sheet's rows, each with its text, and which column holds the text, its document or its date."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.api import read_tables, read_texts
from cotejar.inputs.dates import order_shown_by
from cotejar.inputs.formats import BY_ENDING
from cotejar.inputs.table import SAMPLE_ROWS, Content, InputRow, ReadOptions, Table, Warn, as_text, first_names
from cotejar.inputs.tables.grid import is_total
from cotejar.inputs.texts import TextMaker, cell, find_column, is_text_name, listing, matching
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.options import FilePath, ledger_path
from cotejar.schema import shapes
from cotejar.schema.coercion import date_fields
from cotejar.schema.schema import Schema
from cotejar.sheet.cells import days_in, is_empty, same_as
from cotejar.text.folding import fold
from cotejar.text.languages import CHECKED
from cotejar.text.message import Text
from cotejar.text.source import Source
from cotejar.util.scans import keeping_scans

# The columns that `fill` adds, and what the first says of a row that it has read.
STATUS, REVIEW = "_status", "_review"
FILLED, TO_REVIEW, NO_RECORD = "filled", "review", "no_record"

MAX_ROWS = 200_000
NEARLY_ALL = 0.8
_DATES_TRIED = 40
# Where a script has no spaces, each character counts as one.
_WORD = re.compile(r"[^\0-\u2e7f]|[^\W\d_]{2,}")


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
    # Once it has been read: the cells that answer a field, by their columns, or None if it holds no record.
    answer: dict[str, Any] | None = field(default_factory=dict, repr=False)

    def says(self, column: str) -> str:
        """What a person wrote there."""
        return as_text(self.cells[column]).strip() if column in self.given else ""

    def is_doubted(self, column: str) -> bool:
        return bool(self.status and re.search(rf"(?:^|; ){re.escape(column)}: ", as_text(self.cells.get(REVIEW))))


def read_table(path: Path, options: ReadOptions, warn: Warn) -> Table:
    """With its rows in memory."""
    with closing(read_tables([path], options, warn)) as tables:  # type: ignore[type-var]
        table: Table = next(tables)
        rows = [*islice(table.rows, MAX_ROWS + 1)]
    if len(rows) > MAX_ROWS:
        raise InputError(tr("{name} has more than {most:,} rows. Split it.", name=path.name, most=MAX_ROWS))
    return replace(table, rows=iter(rows))


def share(marks: Iterable[object]) -> float:
    """Of the marks that are true."""
    counts = Counter(map(bool, marks))
    return counts[True] / max(counts.total(), 1)


class Sheet:
    def __init__(
        self,
        table: Table,
        schema: Schema | None,
        options: ReadOptions,
        warn: Warn,
        file_column: str | None = None,
        documents: FilePath | None = None,
        ledger: Any = None,
    ) -> None:
        self.name, self.table, self.options, self._warn = table.name, table, options, warn
        if not (rows := list(table.rows)):
            raise InputError(tr("{name} holds no messages.", name=self.name))
        named = [one for name in (schema.columns if schema else ()) for one in matching(name, table.columns)]
        free = [one for one in table.columns if one not in (*named, STATUS, REVIEW)]
        sample = {one: [as_text(row.cells.get(one)) for row in rows[:SAMPLE_ROWS]] for one in free}
        if file_column:
            self.file_column: str | None = find_column(file_column, table.columns, self.name)
        else:
            self.file_column = self._find_file_column(sample, is_needed=documents is not None)
        self.text_column = self.file_column or self._find_text_column(sample)
        self.date_column = options.date_column
        taken = [one for name in options.named_columns for one in matching(name, table.columns)]
        # Those that may be fields.
        self.columns = [one for one in table.columns if one not in (*taken, self.text_column, STATUS, REVIEW)]
        if not self.columns and not schema:
            raise InputError(tr("{file} has no column for a field beside the texts.", file=self.name))
        self.rows = [*self._with_texts(rows)]
        # The one that was given, or that all the sheet's dates agree on.
        written = (one for row in rows for one in row.cells.values() if isinstance(one, str))
        self.date_order = options.date_order or order_shown_by(written)
        # Once its answers have been read: the place in a record of each field's column.
        self.places: dict[str, shapes.Path] = {}
        if self.file_column:
            with nullcontext() if ledger is False else keeping_scans(ledger_path(ledger)):
                self._read_documents(Path(documents or Path(table.path or "").parent), is_named=documents is not None)

    @property
    def unfinished(self) -> int:
        return sum(row.answer == {} for row in self.rows if row.text.text)

    @property
    def without_record(self) -> int:
        return sum(row.answer is None for row in self.rows)

    def _find_file_column(self, sample: dict[str, list[str]], *, is_needed: bool) -> str | None:
        # A sheet that has the texts themselves may also say which file each came from.
        has_texts = any(
            share(len(one.split()) > 4 and not _is_file(one) for one in own) > 0.9 for own in sample.values()
        )
        for column, cells in sample.items() if is_needed or not (has_texts or self.options.text_column) else ():
            if share(map(_is_file, filter(None, cells))) > NEARLY_ALL and (is_needed or share(cells) > 0.5):
                return column
        if is_needed:
            raise InputError(tr("{file} has no column of file names. Name it with --file-column.", file=self.name))
        return None

    def _find_text_column(self, sample: dict[str, list[str]]) -> str:
        """Beside the values that were taken from it, a text stands out by the length of its words."""
        sizes = Counter({column: len("".join(_WORD.findall(" ".join(cells)))) for column, cells in sample.items()})
        (longest, most), (_, second), *_ = *sizes.most_common(2), ("", 0), ("", 0)
        usual = self.table.text_column
        if usual and (self.options.text_column or 2 * sizes[usual] > most):
            return usual
        if longest and most >= 2 * second:
            return longest
        self._check_texts(sample.get(longest, ()))
        message = tr(
            "{file}: it is not plain which column holds the text. Name it with --text-column. "
            "The columns are {columns}."
        )
        raise InputError(message.format(file=self.name, columns=listing(self.table.columns)))

    def _with_texts(self, rows: list[InputRow]) -> Iterator[SheetRow]:
        written = {row.number: as_text(cell(row.cells, self.text_column)).strip() for row in rows}
        if totals := [number for number, text in written.items() if is_total(text)]:
            message = tr("{file}: these rows hold totals, and are left as they are: {rows}.")
            self._warn(message.format(file=self.name, rows=first_names(totals)))
        rows = [row for row in rows if written[row.number] and not is_total(written[row.number])]
        maker = TextMaker(replace(self.options, id_column=None, keep_columns=()), self._warn)
        texts = {one.id: one for one in maker.texts(replace(self.table, text_column=self.text_column), rows)}
        for row in rows:
            if text := texts.get(f"{self.name}:{row.number}"):
                cells = {column: cell(row.cells, column) for column in self.table.columns}
                status = as_text(cells.get(STATUS)).strip().lower()
                own = SheetRow(row.number, cells, text, status * (status in (FILLED, TO_REVIEW, NO_RECORD)), set())
                own.given = {column for column in self.columns if not own.status or _is_correction(own, column)}
                yield own

    def _read_documents(self, folder: Path, *, is_named: bool) -> None:
        """Only files within the folder are read, whatever a cell says."""
        if not folder.is_dir():
            raise InputError(tr("There is no folder {folder}.", folder=folder))
        found = folder.rglob("*") if is_named else (*folder.glob("*"), *folder.glob("*/*"))
        files = sorted(path for path in found if _is_file(path.name) and path.is_file())
        files = [path for path in files if path.resolve().is_relative_to(folder.resolve())]
        by_name = defaultdict(list)
        for path in files:
            for name in {path.relative_to(folder).as_posix(), f"{path.parent.name}/{path.name}", path.name, path.stem}:
                by_name[name.casefold()].append(path)
        read: dict[Path, Content] = {}
        missing = []
        for row in self.rows:
            parts = PureWindowsPath(row.text.text.casefold()).parts
            paths = next(filter(None, (by_name.get("/".join(parts[at:])) for at in range(len(parts)))), [])
            if len(paths) == 1:
                content = read[paths[0]] = read.get(paths[0]) or self._document(paths[0])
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
        if is_named and (unnamed := [path.name for path in files if path not in read and path.name != self.name]):
            message = tr("No row names {names}. To have a file read, add a row with its name.")
            self._warn(message.format(names=first_names(unnamed)))

    def _document(self, path: Path) -> Content:
        is_text = BY_ENDING.get(path.suffix.lower()) == "lines"
        options = ReadOptions(read_as="whole" if is_text else None, attachments=True)
        try:
            found = [*read_texts([path], options, self._warn)]
        except InputError as error:
            return Content(fault=str(error))
        return Content.join(Content(one.text, one.parts, one.doubts) for one in found)

    def check_texts(self) -> None:
        """That the column of texts is not just the longest of some names and figures."""
        if not (self.options.text_column or self.file_column or is_text_name(self.text_column)):
            self._check_texts(row.text.text for row in self.rows[:SAMPLE_ROWS])

    def _check_texts(self, cells: Iterable[str]) -> None:
        # Two words with capitals are someone's name, and two without may be a line of a bank's statement.
        if share(len(_WORD.findall(cell)) > 1 + cell.istitle() for cell in cells) < 0.5:
            message = tr("{file} has no column of texts to read. If one of {columns} is, name it with --text-column.")
            raise InputError(message.format(file=self.name, columns=listing(self.table.columns)))

    def add_subjects(self, fields: Collection[str]) -> str | None:
        """As in a mail, a subject is read above its text. It gives their column, if there is one that is no field."""
        free = () if self.options.text_column or self.file_column else self.columns
        named = (one for one in free if lexicon(*CHECKED).matches("sections.subject", fold(one).strip()))
        if column := next((one for one in named if not same_as(one, fields)), None):
            for row in self.rows:
                parts = as_text(row.cells[column]), row.text.text
                row.text = replace(row.text, text=Content.join(map(Content, parts)).text.lstrip())
        return column

    def find_dates(self, schema: Schema | None, fields: Iterable[str] = ()) -> None:
        """The day that a message was written stands in nearly every row, and seldom in the message."""
        if self.date_column or self.options.reference_date or self.file_column or (schema and not date_fields(schema)):
            return
        free = [one for one in self.columns if not same_as(one, schema.columns if schema else fields)]
        for column in sorted(free, key=lambda one: sum(is_empty(row.cells[one]) for row in self.rows)):
            cells = [as_text(row.cells[column]) for row in self.rows]
            tried = [[] if one.isdigit() else days_in(one) for one in cells[:_DATES_TRIED]]
            stated = (
                any(map(Source(row.text.text).find_date, own)) for row, own in zip(self.rows, tried, strict=False)
            )
            if min(share(tried), share(cells)) < NEARLY_ALL or share(stated) > 0.5:
                continue
            days = [days_in(one, self.date_order) for one in cells]
            if any(len(own) > 1 for own in days):
                message = tr("{file}: the dates in {column!r} can be read in two ways. Pass --date-order dmy or mdy.")
                self._warn(message.format(file=self.name, column=column))
            for row, own in zip(self.rows, days, strict=True):
                row.text = replace(row.text, reference_date=date.fromisoformat(own[0]) if len(own) == 1 else None)
            self.date_column = column
            self.columns.remove(column)
            return


def _is_file(name: str) -> bool:
    return f".{name.rpartition('.')[2].lower()}" in BY_ENDING and "." in name


def _is_correction(row: SheetRow, column: str) -> bool:
    """As far as the row itself shows: a value is a person's where Cotejar wrote none, or guessed another."""
    written, review = as_text(row.cells[column]).strip(), as_text(row.cells.get(REVIEW))
    is_new = row.status == NO_RECORD or (row.is_doubted(column) and f"{column}: {written}?" not in review)
    return bool(written) and is_new
