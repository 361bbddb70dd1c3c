"""Where a sheet's table is, and where it has room."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from cotejar.files.writers.cells import KEY, Column
from cotejar.files.writers.editing.contract import TOP_ROWS, header_index, named
from cotejar.files.writers.editing.workbook.sheet import Area, Sheet, formula_of, has_formula
from cotejar.files.writers.xlsx import MAX_COLUMNS, MAX_ROWS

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


class Survey:
    """What stands in a sheet's rows, under and beside the records."""

    def __init__(
        self, sheet: Sheet, header: Header, own: set[int], table: Area | None, has_totals: bool, others: Sequence[Area]
    ) -> None:
        """`own` are the columns that are written. `table` is the records' Excel table, and `others` the rest."""
        self._own, self._others = own, others
        self._key = header.names.index(KEY) if KEY in header.names else None
        self.frame = sheet.frame()
        merged = [Area.of(one.get("ref", "")) for one in self.frame.iterfind("{*}mergeCells/{*}mergeCell")]
        self._merged = {(area.left, area.top) for area in merged}
        # What no new cell may fall in, though it may look empty.
        self.blocks = [area for area in (*merged, *others) if area.bottom >= header.number]
        beside = {index for area in others if own.isdisjoint(area.columns) for index in area.columns}
        left, right = min(own, default=0), max(own, default=MAX_COLUMNS)
        while left - 1 in header.filled and left - 1 not in beside:
            left -= 1
        while right + 1 in header.filled and right + 1 not in beside:
            right += 1
        self.columns = range(left, right + 1)
        # Those and the next. What stands further off is something else.
        self.span = set(range(left - 1, right + 2)) - beside
        self.taken_columns = set(header.filled)
        self.last = self.last_record = header.number  # the last row that is taken, outside the blocks
        # The same within the Excel table, which takes in the records right under it, and the next row that is taken.
        self.last_in_table, self.first_under_table = header.number, MAX_ROWS + 1
        # By column, the style of the last number in a record, and the last record's cell if it is an array formula.
        self.number_styles: dict[int, int] = {}
        self.arrays: dict[int, Any] = {}
        self._read(sheet, header, table, has_totals)
        self.taken_columns.update(index for area in self.blocks for index in area.columns)

    def room(self, after: int, count: int) -> int:
        """The first row from `after` on, under which `count` rows meet no block."""
        for block in sorted(self.blocks, key=lambda area: area.top):
            if count and block.overlaps(Area(self.columns[0], after + 1, self.columns[-1], after + count)):
                after = block.bottom + (block in self._others)  # or they would pass for that table's
        return after

    def _read(self, sheet: Sheet, header: Header, table: Area | None, has_totals: bool) -> None:
        bottom = table.bottom - has_totals if table else MAX_ROWS
        record_form = None
        for number, xml in sheet.rows():
            if number <= header.number:
                continue
            # Most rows differ from the record above only in their values, and need no parsing.
            form = b"".join(_CELL_TAG.findall(xml)).replace(b'%d"' % number, b"")
            if form == record_form and not has_formula(xml) and number <= bottom and not self._others:
                self.last = self.last_record = self.last_in_table = number
                continue
            cells = self._cells(sheet, number, xml)
            if table and has_totals and number == table.bottom:
                cells = {index: cell for index, cell in cells.items() if index not in table.columns}
            if self._own.isdisjoint(cells) and all(_waits_for_a_record(cell, number) for cell in cells.values()):
                continue
            self.last = number
            filled = self._own.intersection(cells)
            is_record = bool(filled) and all(formula_of(cells[index]) is None for index in filled)
            if number > bottom:
                # Outside the table, a word or two are a note.
                is_record = is_record and (self._key in filled or 2 * len(filled) > len(self._own))
                bottom += is_record and not has_totals and number == bottom + 1
            if number <= bottom:
                self.last_in_table = number
            else:
                self.first_under_table = min(self.first_under_table, number)
            if is_record:
                self.last_record, record_form = number, form
            if is_record and number <= bottom:
                numbers = (index for index, cell in cells.items() if cell.get("t", "n") == "n")
                self.number_styles.update((index, int(cells[index].get("s", 0))) for index in numbers)
                self.arrays = {index: cell for index, cell in cells.items() if array_area(cell)}

    def _cells(self, sheet: Sheet, number: int, xml: bytes) -> dict[int, Any]:
        """Those in the span that hold something, and are no block's."""
        cells = {index: cell for index, cell in sheet.line(xml).cells.items() if len(cell)}
        self.taken_columns.update(cells)
        if has_formula(xml):
            self.blocks += [area for area in map(array_area, cells.values()) if area and area.bottom > number]
        foreign = {index for area in self._others if area.top <= number <= area.bottom for index in area.columns}
        return {
            index: cell
            for index, cell in cells.items()
            if index in self.span and index not in foreign and (index, number) not in self._merged
        }


def array_area(cell: Any) -> Area | None:
    """The cells that its formula fills, if that is an array formula."""
    formula = formula_of(cell)
    return Area.of(formula.get("ref", "")) if formula is not None and formula.get("t") == "array" else None


def _waits_for_a_record(cell: Any, number: int) -> bool:
    """A formula that was filled down past the rows that there are."""
    formula = formula_of(cell)
    return formula is not None and (
        not formula.text or bool(re.search(rf"[A-Z]{number}\b|\[#This Row\]", formula.text))
    )
