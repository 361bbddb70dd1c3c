"""Excel workbooks."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cotejar.core.errors import StorageError
from cotejar.files.table import Warn
from cotejar.files.writers.cells import Column, WriteRow, scalar

# Excel's limits.
MAX_ROWS = 1_048_576
MAX_CELL = 32_767
MAX_DIGITS = 15
_MAX_COLUMNS = 16_384

_PIECE = MAX_CELL // 2 - 100  # Excel counts an emoji as two characters
_WIDEST = 60
_LONG_VALUES = "long values"


@contextmanager
def workbook(path: Path, columns: Sequence[Column], warn: Warn) -> Iterator[WriteRow]:
    import xlsxwriter

    if len(columns) > _MAX_COLUMNS:
        raise StorageError(f"A sheet can't hold more than {_MAX_COLUMNS:,} columns.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        records = _Sheets(book, "records", [column.name for column in columns])
        long_values = None

        def write(row: Mapping[str, object]) -> None:
            nonlocal long_values
            cells = [scalar(row.get(column.name)) for column in columns]
            for index, value in enumerate(cells):
                if isinstance(value, str) and len(value.encode("utf-16-le")) > 2 * MAX_CELL:
                    long_values = long_values or _Sheets(book, _LONG_VALUES, ["record", "column", "part", "value"])
                    for part, start in enumerate(range(0, len(value), _PIECE), 1):
                        long_values.add([records.count + 1, columns[index].name, part, value[start : start + _PIECE]])
                    cells[index] = f"{value[:_PIECE]}… [whole in sheet '{_LONG_VALUES}', record {records.count + 1}]"
            records.add(cells)

        try:
            yield write
        finally:
            records.finish()
            if long_values:
                long_values.finish()
            try:
                book.close()  # also after a failure: nothing else closes its scratch files
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
    if long_values:
        warn(f"Some values are too long for a cell; they are whole in the sheet '{_LONG_VALUES}'.")
    if records.count >= MAX_ROWS:
        warn("The rows don't fit one sheet and go on in the next.")


class _Sheets:
    """Rows under a header, on as many sheets as they need."""

    def __init__(self, book: Any, name: str, header: Sequence[str]) -> None:
        self._book, self._name, self._header = book, name, header
        self._bold = book.add_format({"bold": True, "num_format": "@"})
        self._text = book.add_format({"num_format": "@"})  # stays text when someone edits the cell
        self._long_text = book.add_format()  # older versions show a long cell of text format as ####
        self._integer = book.add_format({"num_format": "0"})  # not 6E+11
        self.count = 0
        self._start(name)

    def add(self, cells: Sequence[object]) -> None:
        if self._row == MAX_ROWS - 1:
            self.finish()
            self._start(f"{self._name} {self.count // (MAX_ROWS - 1) + 1}")
        self._row += 1
        self.count += 1
        for index, value in enumerate(cells):
            if value is not None:
                self._write(index, value)
                self._widths[index] = max(self._widths[index], len(str(value)))

    def finish(self) -> None:
        for index, width in enumerate(self._widths):
            self._sheet.set_column(index, index, min(width + 3, _WIDEST))
        self._sheet.autofilter(0, 0, self._row, max(len(self._header) - 1, 0))

    def _start(self, name: str) -> None:
        self._sheet = self._book.add_worksheet(name)
        self._sheet.freeze_panes(1, 0)
        self._row = 0
        self._widths = [len(label) + 1 for label in self._header]
        for index, label in enumerate(self._header):
            self._write_text(index, str(scalar(label)), self._bold)

    def _write(self, index: int, value: object) -> None:
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, index, value)
        elif isinstance(value, float):
            self._sheet.write_number(self._row, index, value)
        elif isinstance(value, int) and abs(value) < 10**MAX_DIGITS:
            self._sheet.write_number(self._row, index, value, self._integer)
        else:
            self._write_text(index, str(value), self._text if len(str(value)) < 256 else self._long_text)

    def _write_text(self, index: int, text: str, style: Any) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup and copy it into the file unescaped.
            self._sheet.write_rich_string(self._row, index, text[0], text[1], text[2:], style)
        else:
            self._sheet.write_string(self._row, index, text, style)
