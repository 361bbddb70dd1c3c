"""Where a sheet's table is, and where it has room."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from cotejar.files.writers.cells import Column
from cotejar.files.writers.editing.contract import TOP_ROWS, header_index, named
from cotejar.files.writers.editing.workbook.sheet import Area, Sheet, formula_of, has_formula
from cotejar.files.writers.xlsx import MAX_COLUMNS

Shared = Callable[[int], str]

_CELL_TAG = re.compile(rb"<(?:\w+:)?c\b[^>]*>(?:</)?")


@dataclass(frozen=True, slots=True)
class Header:
    number: int
    names: Sequence[str]
    filled: frozenset[int]


def find_header(sheet: Sheet, columns: Sequence[Column], shared: Shared) -> Header | None:
    top = [(number, sheet.line(xml).values(shared)) for number, xml in islice(sheet.rows(), TOP_ROWS)]
    cells = [[values.get(index) for index in range(max(values, default=-1) + 1)] for _, values in top]
    at = header_index(cells, columns)
    return None if at is None else Header(top[at][0], named(cells[at], columns), frozenset(top[at][1]))


@dataclass(slots=True)
class Survey:
    last: int  # the last row that is taken
    last_record: int
    taken_columns: set[int]
    # The table's columns, and the next. What stands further off is something else.
    span: range
    # By column, the style of the last number in a record.
    number_styles: dict[int, int] = field(default_factory=dict)


def survey(sheet: Sheet, header: Header, own: set[int], totals: Area | None) -> Survey:
    """`own` are the columns that are written. The last row of `totals` is a table's total row, which can be moved."""
    left, right = min(own, default=0), max(own, default=MAX_COLUMNS)
    while left - 1 in header.filled:
        left -= 1
    while right + 1 in header.filled:
        right += 1
    found = Survey(header.number, header.number, set(header.filled), range(left - 1, right + 2))
    record_form = None
    for number, xml in sheet.rows():
        if number <= header.number:
            continue
        # Most rows differ from the record above only in their values, and need no parsing.
        form = b"".join(_CELL_TAG.findall(xml)).replace(b'%d"' % number, b"")
        if form == record_form and not has_formula(xml) and not (totals and number == totals.bottom):
            found.last = found.last_record = number
            continue
        cells = {index: cell for index, cell in sheet.line(xml).cells.items() if len(cell)}
        found.taken_columns.update(cells)
        cells = {index: cell for index, cell in cells.items() if index in found.span}
        if totals and number == totals.bottom:
            cells = {index: cell for index, cell in cells.items() if not totals.left <= index <= totals.right}
        if not own.isdisjoint(cells) or not all(_waits_for_a_record(cell, number) for cell in cells.values()):
            found.last = number
        if (filled := own.intersection(cells)) and all(formula_of(cells[index]) is None for index in filled):
            found.last_record, record_form = number, form
            numbers = (index for index, cell in cells.items() if cell.get("t", "n") == "n")
            found.number_styles.update((index, int(cells[index].get("s", 0))) for index in numbers)
    return found


def _waits_for_a_record(cell: Any, number: int) -> bool:
    """A formula that was filled down past the rows that there are."""
    formula = formula_of(cell)
    return formula is not None and (
        not formula.text or bool(re.search(rf"[A-Z]{number}\b|\[#This Row\]", formula.text))
    )
