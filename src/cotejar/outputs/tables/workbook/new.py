"""Values as Excel's cells, and a new workbook of them."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from cotejar.errors import StorageError
from cotejar.inputs.table import Warn
from cotejar.messages import tr
from cotejar.outputs.tables.cells import (
    KEY,
    MAX_CELL,
    MAX_COLUMNS,
    MAX_DIGITS,
    MAX_ROWS,
    PIECE,
    Column,
    Row,
    Style,
    WriteRow,
    moment,
    scalar,
)

LONG_VALUES = "long values"
LONG_COLUMNS = (Column("record", "integer"), Column("column"), Column("part", "integer"), Column("value", "string"))
TOO_LONG = tr("Some values are too long for a cell; they are whole in the sheet {name!r}.", name=LONG_VALUES)
EPOCH = datetime(1899, 12, 30)

# The number of one of Excel's own formats, or a pattern. Its own day follows the reader's regional settings.
NumberFormat = int | str
GENERAL, INTEGER, DAY, TEXT = 0, 1, 14, 49
MOMENT = "yyyy-mm-dd hh:mm:ss"

_FIRST_YEAR = 1904  # the first that both of Excel's calendars have
_WIDEST = 60


@dataclass(frozen=True, slots=True)
class ExcelCell:
    value: str | int | float | bool
    format: NumberFormat = GENERAL

    @property
    def width(self) -> int:
        return len(str(self.value)) if self.format in (GENERAL, TEXT, INTEGER) else max(len(str(self.format)), 10)


def cell_of(value: object, column: Column, epoch: datetime = EPOCH) -> ExcelCell | None:
    value = scalar(value)
    if value is None:
        return None
    if isinstance(value, bool | float):
        return ExcelCell(value)
    if isinstance(value, int) and abs(value) < 10**MAX_DIGITS:
        return ExcelCell(value, GENERAL if column.kind == "number" and abs(value) < 10**11 else INTEGER)  # not 6E+11
    may_be_date = column.format in ("date", "date-time") or column.kind == "any"
    if may_be_date and (when := moment(value)) and when.year >= _FIRST_YEAR:
        if not isinstance(when, datetime):
            return ExcelCell((when - epoch.date()).days, DAY)
        # A cell has no time zone, so it holds the time on the writer's clock, and its format shows the offset.
        zone = f' "{when:%z}"' if when.tzinfo else ""
        return ExcelCell((when.replace(tzinfo=None) - epoch) / timedelta(days=1), MOMENT + zone)
    # Text stays text when someone edits the cell, but older versions show a long cell of that format as ####.
    return ExcelCell(str(value), TEXT if len(str(value)) < 256 else GENERAL)


def shortened(row: Row, columns: Sequence[Column], number: int, keep: WriteRow) -> Row:
    """The row with what fits a cell. A longer value is given to `keep`, as rows of `LONG_COLUMNS`."""
    short = {}
    for column in columns:
        value = short[column.name] = scalar(row.get(column.name))
        if isinstance(value, str) and len(value) > PIECE and len(value.encode("utf-16-le")) > 2 * MAX_CELL:
            for part, start in enumerate(range(0, len(value), PIECE), 1):
                keep([{"record": number, "column": column.name, "part": part, "value": value[start : start + PIECE]}])
            short[column.name] = f"{value[:PIECE]}… [whole in sheet '{LONG_VALUES}', record {number}]"
    return short


def write_workbook(path: Path, columns: Sequence[Column], rows: Iterable[Row], style: Style, warn: Warn) -> None:
    import xlsxwriter

    if len(columns) > MAX_COLUMNS:
        raise StorageError(tr("A sheet can't hold more than {most:,} columns.", most=MAX_COLUMNS))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        records = _Sheets(book, style.table_name, columns)
        long_values = _Sheets(book, LONG_VALUES, LONG_COLUMNS)
        try:
            records.start()
            for row in rows:
                records.add(shortened(row, columns, records.count + 1, lambda parts: long_values.add(*parts)))
        finally:
            records.finish()
            long_values.finish()
            try:
                book.close()  # also after a failure: nothing else closes its scratch files
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
    if long_values.count:
        warn(TOO_LONG)
    if records.count >= MAX_ROWS:
        warn(tr("The rows don't fit one sheet and go on in the next."))


class _Sheets:
    """Rows under a header, on as many sheets as they need."""

    def __init__(self, book: Any, name: str, columns: Sequence[Column]) -> None:
        self._book, self._name, self._columns = book, name, columns
        self._bold = book.add_format({"bold": True, "num_format": "@"})
        # At the top, or LibreOffice shows a message's last line.
        self._style = cache(lambda shown: book.add_format({"num_format": shown or "General", "valign": "top"}))
        self.count = 0
        self._sheet: Any = None

    def add(self, row: Row) -> None:
        if not self._sheet or self._row == MAX_ROWS - 1:
            self.start()
        self._row += 1
        self.count += 1
        for index, column in enumerate(self._columns):
            if cell := cell_of(row.get(column.name), column):
                self._write(index, cell.value, self._style(cell.format))
                self._widths[index] = max(self._widths[index], cell.width)

    def finish(self) -> None:
        if not self._sheet:
            return
        for index, (column, width) in enumerate(zip(self._columns, self._widths, strict=True)):
            options = {"hidden": column.name == KEY}
            self._sheet.set_column(index, index, min(width + 3, _WIDEST), self._style(GENERAL), options)
        self._sheet.autofilter(0, 0, self._row, max(len(self._columns) - 1, 0))

    def start(self) -> None:
        self.finish()
        number = self.count // (MAX_ROWS - 1) + 1
        self._sheet = self._book.add_worksheet(f"{self._name} {number}" if self.count else self._name)
        self._sheet.freeze_panes(1, 0)
        self._row: int = 0
        self._widths: list[int] = [len(column.name) + 1 for column in self._columns]
        for index, column in enumerate(self._columns):
            self._write(index, str(scalar(column.name)), self._bold)

    def _write(self, index: int, value: object, style: Any) -> None:
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, index, value)
        elif not isinstance(value, str):
            self._sheet.write_number(self._row, index, value, style)
        elif value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter would take this for its own markup and copy it into the file unescaped.
            self._sheet.write_rich_string(self._row, index, value[0], value[1], value[2:], style)
        else:
            self._sheet.write_string(self._row, index, value, style)
