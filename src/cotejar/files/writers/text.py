"""JSON, JSON Lines and CSV."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from cotejar.files.table import Warn
from cotejar.files.writers.cells import Column, WriteRow, json_text, scalar
from cotejar.files.writers.xlsx import MAX_CELL, MAX_DIGITS, MAX_ROWS

# Where a spreadsheet could start a formula: at the start of a cell and, where Excel is set to split lines at
# semicolons and so pays no heed to the quotes, after one of those or a line break.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@＝＋－＠]|[\t\r])|(?<=;)(?="*[=+\-@])|(?<=[\n\r])(?="*=)')
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)*")
_CHANGED_BY_EXCEL = re.compile(rf"0\d+|-?\d{{{MAX_DIGITS + 1},}}")


@contextmanager
def json_lines(path: Path, columns: Sequence[Column], warn: Warn) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        yield lambda row: file.write(_object(row, columns) + "\n")


@contextmanager
def json_list(path: Path, columns: Sequence[Column], warn: Warn) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        empty = True

        def write(row: Mapping[str, object]) -> None:
            nonlocal empty
            file.write(("[\n  " if empty else ",\n  ") + _object(row, columns))
            empty = False

        yield write
        file.write("[]\n" if empty else "\n]\n")


def _object(row: Mapping[str, object], columns: Sequence[Column]) -> str:
    """The columns come first. A key that the row lacks stays out, since a schema may not allow it to be null."""
    return json_text({column.name: None for column in columns if column.name in row} | dict(row))


@contextmanager
def delimited(path: Path, columns: Sequence[Column], warn: Warn, separator: str = ",") -> Iterator[WriteRow]:
    at_risk: dict[str, None] = {}
    count = 1
    # Excel takes a file for UTF-8 only if it has a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(_cell(column.name) for column in columns)

        def write(row: Mapping[str, object]) -> None:
            nonlocal count
            cells = [_cell(row.get(column.name)) for column in columns]
            for column, cell in zip(columns, cells, strict=True):
                if len(cell) > MAX_CELL or _CHANGED_BY_EXCEL.fullmatch(cell):
                    at_risk[repr(column.name)] = None
            writer.writerow(cells)
            count += 1

        yield write
    if at_risk:
        warn(f"Excel would drop leading zeros or cut long values in {', '.join(at_risk)}. For Excel, write .xlsx.")
    if count > MAX_ROWS:
        warn(f"Excel would show only the first {MAX_ROWS:,} rows. For Excel, write .xlsx.")


def _cell(value: object) -> str:
    value = scalar(value)
    if not isinstance(value, str):
        return "" if value is None else json_text(value)
    return value if _NEGATIVE_NUMBER.fullmatch(value) else _FORMULA_START.sub("'", value)
