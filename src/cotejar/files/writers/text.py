"""JSON, JSON Lines and CSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cotejar.files.table import Warn
from cotejar.files.writers.cells import Column, Row, Style, WriteRow, json_text, scalar
from cotejar.files.writers.xlsx import MAX_CELL, MAX_DIGITS, MAX_ROWS

# Where a spreadsheet could start a formula: at the start of a cell and, where Excel is set to split lines at
# semicolons and so pays no heed to the quotes, after one of those or a line break.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@＝＋－＠]|[\t\r])|(?<=;)(?="*[=+\-@])|(?<=[\n\r])(?="*=)')
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)*")
_CHANGED_BY_EXCEL = re.compile(rf"0\d+|-?\d{{{MAX_DIGITS + 1},}}")
_SPANISH_FLAGS = ("FALSO", "VERDADERO")


@contextmanager
def json_lines(path: Path, columns: Sequence[Column], style: Style, warn: Warn) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        yield lambda row: file.write(json_object(row, columns) + "\n")


@contextmanager
def json_list(path: Path, columns: Sequence[Column], style: Style, warn: Warn) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        empty = True

        def write(row: Row) -> None:
            nonlocal empty
            file.write(("[\n  " if empty else ",\n  ") + json_object(row, columns))
            empty = False

        yield write
        file.write("[]\n" if empty else "\n]\n")


def json_object(row: Row, columns: Sequence[Column]) -> str:
    """The columns come first. A key that the row lacks stays out, since a schema may not allow it to be null."""
    return json_text({**{column.name: None for column in columns if column.name in row}, **row})


@contextmanager
def delimited(
    path: Path, columns: Sequence[Column], style: Style, warn: Warn, separator: str | None = None
) -> Iterator[WriteRow]:
    cells = TextCells(columns, style.spanish_csv)
    # Excel takes a file for UTF-8 only if it has a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator or (";" if style.spanish_csv else ","))
        writer.writerow(text_cell(column.name) for column in columns)
        yield lambda row: writer.writerow(cells.of(row))
    cells.warn_of_excel(warn)


class TextCells:
    """Spells rows, and notes what Excel would make of them."""

    def __init__(self, columns: Sequence[Column], spanish: bool) -> None:
        self._columns, self._spanish = columns, spanish
        self._at_risk: dict[str, None] = {}
        self._count = 1

    def of(self, row: Row) -> list[str]:
        cells = [text_cell(row.get(column.name)) for column in self._columns]
        for index, (column, cell) in enumerate(zip(self._columns, cells, strict=True)):
            if len(cell) > MAX_CELL or _CHANGED_BY_EXCEL.fullmatch(cell):
                self._at_risk[repr(column.name)] = None
            if self._spanish and isinstance(value := row.get(column.name), bool | float):
                cells[index] = _SPANISH_FLAGS[value] if isinstance(value, bool) else cell.replace(".", ",")
        self._count += 1
        return cells

    def warn_of_excel(self, warn: Warn) -> None:
        if self._at_risk:
            names = ", ".join(self._at_risk)
            warn(f"Excel would drop leading zeros or cut long values in {names}. For Excel, write .xlsx.")
        if self._count > MAX_ROWS:
            warn(f"Excel would show only the first {MAX_ROWS:,} rows. For Excel, write .xlsx.")


def text_cell(value: object) -> str:
    value = scalar(value)
    if not isinstance(value, str):
        return "" if value is None else json_text(value)
    return value if _NEGATIVE_NUMBER.fullmatch(value) else _FORMULA_START.sub("'", value)
