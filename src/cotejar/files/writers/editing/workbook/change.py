"""One sheet with rows added, changed and removed. No formula is rewritten, so nothing moves that one may refer to."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from typing import Any

from cotejar.core.errors import StorageError
from cotejar.files.table import Warn
from cotejar.files.writers import xlsx
from cotejar.files.writers.cells import KEY, Row, WriteRow, whole_characters
from cotejar.files.writers.editing.contract import Edits
from cotejar.files.writers.editing.workbook.package import Package, add_child
from cotejar.files.writers.editing.workbook.sheet import (
    Area,
    Line,
    Sheet,
    column_letters,
    escaped,
    formula_of,
    formulas,
    put_value,
)
from cotejar.files.writers.editing.workbook.stale import StaleResults
from cotejar.files.writers.editing.workbook.styles import Styles
from cotejar.files.writers.editing.workbook.survey import Header, Survey, array_area

# What is tied to a cell by its address.
_TIED = ("mergeCells", "hyperlinks", "drawing", "legacyDrawing", "conditionalFormatting", "dataValidations", "extLst")
# The first choice passes over texts, sheets' names and columns' names.
_RELATIVE_ROW = re.compile(r""""[^"]*"|'[^']*'|\[[^]]*]|(?<![\w.])(\$?[A-Z]{1,3})(\d+)(?![\w(!\[])""")
_SINGLE_CELL = re.compile(r"(?<![\w:$])\$?[A-Z]{1,3}\$?\d+(?![\w:(])")


class SheetChange:
    def __init__(
        self, package: Package, styles: Styles, name: str, header: Header | None, edits: Edits, epoch: datetime
    ) -> None:
        """A sheet with no `header` is empty."""
        self._package, self._styles, self._name, self._edits, self._epoch = package, styles, name, edits, epoch
        self._sheet = Sheet(package, package.sheets[name])
        self.stale = StaleResults(package, name)
        self._header = header = header or Header(1, (), frozenset())
        self._at = {one.name: header.names.index(one.name) for one in edits.columns if one.name in header.names}
        self._own = set(self._at.values())
        tables = list(map(package.change, package.related(self._sheet.part, "table").values()))
        self._table = table = next(filter(self._is_ours, tables), None)
        self._area = None if table is None else Area.of(table.get("ref"))
        self._has_totals = table is not None and table.get("totalsRowCount", "0") != "0"
        others = [Area.of(one.get("ref")) for one in tables if one is not table]
        self._found = found = Survey(self._sheet, header, self._own, self._area, self._has_totals, others)
        self._frame = found.frame
        self._new_columns = self._place_new_columns()
        self._column_styles = {
            index: int(one.get("style", 0)) for index in self._at.values() for one in self._cols(index)
        }
        dropped = sum(change is None for change in edits.change.values())
        self._closes_gaps = bool(dropped) and self._is_plain()
        self._removed = dropped * self._closes_gaps
        # The new rows go under row `_last`, in the Excel table if it has room to grow, or else under all that is there.
        self._fills_table = self._table_has_room()
        under = max(found.last, self._area.bottom if self._area else 0)
        self._last = found.last_in_table if self._fills_table else found.room(under, len(edits.add))
        self._end = self._last - self._removed + len(edits.add)
        self._totals = self._area if self._has_totals and self._fills_table else None
        self._calculated = self._calculated_columns() if self._fills_table else {}
        if self._end + bool(self._totals) > xlsx.MAX_ROWS:
            raise StorageError(f"The sheet {name!r} has no room for more rows. Name a new one with --table.")

    def pieces(self, keep_long: WriteRow, warn: Warn) -> Iterator[bytes]:
        if self._edits.add and self._table is not None and not self._fills_table:
            warn(
                f"The table {self._table.get('displayName')!r} has no room to grow, so the new rows are under row"
                f" {self._last}, outside it, and its totals leave them out. Move what stands under the table to"
                " another place, and the rows into the table."
            )
        elif self._edits.add and self._table is None and self._last > self._found.last_record:
            warn(f"The new rows are under row {self._last}, which is not a record. Check any total above them.")
        self._stretch()
        return self._sheet.around(self._frame, self._rows(keep_long))

    def _rows(self, keep_long: WriteRow) -> Iterator[bytes]:
        last, old = self._last, chain(self.stale.in_own_sheet(self._sheet), [(xlsx.MAX_ROWS + 1, b"")])
        number, xml = next(old)
        if not self._header.names:
            yield self._with_header(self._sheet.line(xml if number == 1 else None)).xml(1)
            number, xml = next(old) if number == 1 else (number, xml)
        gone = 0
        while number <= last:
            if self._closes_gaps and self._edits.change.get(number, {}) is None:
                gone += 1
            else:
                yield self._changed(number, xml, gone)
            number, xml = next(old)
        rest = chain([(number, xml)], old)
        yield from self._below(((n - gone, x) for n, x in rest if x), last - gone, keep_long)

    def _changed(self, number: int, xml: bytes, gone: int) -> bytes:
        change = self._edits.change.get(number, {})
        is_new_header = number == self._header.number and self._new_columns
        if change == {} and not gone and not is_new_header:
            return xml
        line = self._sheet.line(xml)
        if change is None:
            for index, cell in line.cells.items():
                if index in self._found.span and formula_of(cell) is None:
                    put_value(cell, None)
        elif is_new_header:
            self._with_header(line)
        else:
            self._fill(line, change)
        return line.xml(number - gone)

    def _below(self, old: Iterator[tuple[int, bytes]], last: int, keep_long: WriteRow) -> Iterator[bytes]:
        """The rows after the last that is taken, which may be there already with formats or formulas."""
        new, columns = iter(self._edits.add), self._edits.columns
        totals_from = self._totals.bottom if self._totals and self._totals.bottom <= self._end else None
        totals: dict[int, Any] = {}
        waiting = next(old, None)
        for number in range(last + 1, self._end + 1 + bool(totals_from)):
            line = self._sheet.line(waiting[1] if waiting and waiting[0] == number else None)
            waiting = next(old, None) if waiting and waiting[0] == number else waiting
            if self._totals and number == totals_from:
                inside = [index for index in line.cells if self._totals.left <= index <= self._totals.right]
                totals = {index: line.cells.pop(index) for index in inside}
                self._package.drop_calculation_chain()
            if number > self._end:
                line.cells |= totals
                for index in (index for index, cell in totals.items() if array_area(cell)):
                    formula_of(totals[index]).set("ref", f"{column_letters(index)}{number}")
            else:
                self._fill(line, xlsx.shortened(next(new), columns, number - self._header.number, keep_long))
                self._calculate(line, number)
            yield line.xml(number, shown=True)
        for number, xml in chain([waiting] if waiting else [], old):
            yield self._sheet.line(xml).xml(number) if self._removed else self._changed(number, xml, 0)

    def _fill(self, line: Line, row: Row) -> None:
        for column in self._edits.columns:
            if new := xlsx.cell_of(row.get(column.name), column, self._epoch):
                index = self._at[column.name]
                cell = line.cell(index)
                put_value(cell, new.value)
                cell.set("s", str(self._style(index, int(cell.get("s", self._column_styles.get(index, 0))), new)))

    def _style(self, index: int, style: int, new: xlsx.Cell) -> int:
        """The column's look, with the format of the numbers above. A row's own colour may mean "done", so not that."""
        if not isinstance(new.value, str | bool) and isinstance(new.format, int):
            for like in (style, self._found.number_styles.get(index, 0)):
                chosen, is_day = self._styles.format_of(like), new.format == xlsx.DAY
                if chosen not in (xlsx.GENERAL, xlsx.INTEGER, xlsx.TEXT) and self._styles.shows_date(like) == is_day:
                    return self._styles.with_format(style, chosen)
        return self._styles.with_format(style, new.format)

    def _calculate(self, line: Line, number: int) -> None:
        """A table's calculated columns, as Excel would fill them."""

        def moved(found: re.Match[str]) -> str:
            return f"{found[1]}{int(found[2]) + number - self._header.number - 1}" if found[1] else found[0]

        for index, formula in self._calculated.items():
            if not len(cell := line.cell(index)):
                (written := add_child(cell, "f")).text = _RELATIVE_ROW.sub(moved, formula.text)
                above = self._found.arrays.get(index)
                if above is not None or formula.get("array") in ("1", "true"):
                    written.attrib.update({"t": "array", "ref": f"{column_letters(index)}{number}"})
                if above is not None and above.get("cm"):
                    cell.set("cm", above.get("cm"))  # the mark of a dynamic array
                shown_as = self._styles.format_of(self._found.number_styles.get(index, 0))
                cell.set("s", str(self._styles.with_format(int(cell.get("s", 0)), shown_as)))

    def _with_header(self, line: Line) -> Line:
        like = line.cells.get(max(self._own, default=-1))
        for name in self._new_columns:
            put_value(cell := line.cell(self._at[name]), whole_characters(name))
            cell.set("s", "0" if like is None else like.get("s", "0"))
        return line

    def _place_new_columns(self) -> list[str]:
        """In the first empty columns to the right, so that sorting takes them along."""
        start = max(self._own or self._header.filled, default=-1) + 1
        free = (index for index in count(start) if index not in self._found.taken_columns)
        new = [column.name for column in self._edits.columns if column.name not in self._at]
        self._at.update(zip(new, free, strict=False))
        if max(self._at.values()) >= xlsx.MAX_COLUMNS:
            raise StorageError(f"The sheet {self._name!r} has no room for more columns.")
        return new

    def _stretch(self) -> None:
        """The sheet's extent, its filter and its table take in the new rows and columns."""
        frame = self._frame
        if (extent := frame.find("{*}dimension")) is not None:
            old = Area.of(extent.get("ref", ""))
            bottom = max(old.bottom - self._removed, self._end + bool(self._totals))
            extent.set("ref", Area(0, 1, max(old.right, *self._at.values()), bottom).spelled())
        if KEY in self._new_columns and not self._cols(self._at[KEY]):
            self._hide(self._at[KEY])
        if (filtered := frame.find("{*}autoFilter")) is not None and self._is_ours(filtered):
            old = Area.of(filtered.get("ref"))
            area = self._grown(old, self._end)
            if any(block.top > old.bottom and block.overlaps(area) for block in self._found.blocks):
                area = self._grown(old, 0)
            filtered.set("ref", area.spelled())
            position = str(self._package.sheet_names.index(self._name))
            for name in self._package.change(self._package.book).iter("{*}definedName"):
                if (name.get("name"), name.get("localSheetId")) == ("_xlnm._FilterDatabase", position):
                    name.text = f"{name.text.rpartition('!')[0]}!{area.spelled('$')}"
        if self._table is not None:
            self._stretch_table(self._table)

    def _stretch_table(self, table: Any) -> None:
        old = Area.of(table.get("ref"))
        # A table has at least one row.
        bottom = max(self._end, old.top + 1) if self._fills_table else 0
        area = self._grown(replace(old, bottom=old.bottom - self._has_totals), bottom)
        table.set("ref", replace(area, bottom=area.bottom + self._has_totals).spelled())
        for filtered in table.iterfind("{*}autoFilter"):
            filtered.set("ref", area.spelled())
        listed = table.find("{*}tableColumns")
        for name in self._new_columns[: area.right - old.right]:
            number = max(int(column.get("id")) for column in listed) + 1
            add_child(listed, "tableColumn", id=str(number), name=escaped(whole_characters(name)))
            listed.set("count", str(len(listed)))

    def _grown(self, area: Area, bottom: int) -> Area:
        right = area.right
        for name in self._new_columns:
            if self._at[name] != right + 1:
                break
            right += 1
        return replace(area, right=right, bottom=max(area.bottom - self._removed, bottom))

    def _cols(self, index: int) -> list[Any]:
        listed = self._frame.iterfind("{*}cols/{*}col")
        return [one for one in listed if int(one.get("min")) <= index + 1 <= int(one.get("max"))]

    def _hide(self, index: int) -> None:
        if (listed := self._frame.find("{*}cols")) is None:
            self._frame.find("{*}sheetData").addprevious(listed := add_child(self._frame, "cols"))
        add_child(listed, "col", min=str(index + 1), max=str(index + 1), width="30", hidden="1")
        listed[:] = sorted(listed, key=lambda one: int(one.get("min")))

    def _is_ours(self, element: Any) -> bool:
        area = Area.of(element.get("ref", ""))
        return area.top == self._header.number and any(area.left <= index <= area.right for index in self._own)

    def _table_has_room(self) -> bool:
        """Its total row makes way for new rows, unless a formula refers to one of its cells by address."""
        if not (area := self._area):
            return False
        found = self._found
        bottom = found.last_in_table - self._removed + len(self._edits.add) + self._has_totals
        if bottom <= area.bottom:
            return True
        gained = replace(area, top=area.bottom + 1, bottom=bottom)
        if bottom >= found.first_under_table or any(map(gained.overlaps, found.blocks)):
            return False
        totals = replace(area, top=area.bottom)
        cells = (Area.of(address) for formula in self._formulas() for address in _SINGLE_CELL.findall(formula))
        return not (self._has_totals and any(map(totals.overlaps, cells)))

    def _calculated_columns(self) -> dict[int, Any]:
        table: Any = self._table
        columns = enumerate(table.iterfind("{*}tableColumns/{*}tableColumn"), Area.of(table.get("ref")).left)
        found = ((index, one.find("{*}calculatedColumnFormula")) for index, one in columns)
        return {index: formula for index, formula in found if formula is not None and formula.text}

    def _is_plain(self) -> bool:
        """Then rows can move up into a gap."""
        found = self._found
        is_tied = any(self._frame.find(f"{{*}}{name}") is not None for name in _TIED)
        has_more = found.blocks or found.taken_columns - found.span or found.last > found.last_in_table
        return not (is_tied or has_more or self._has_totals) and next(self._formulas(), None) is None

    def _formulas(self) -> Iterator[str]:
        for name in self._package.tree(self._package.book).iter("{*}definedName"):
            if not name.get("name").startswith("_xlnm."):
                yield name.text or ""
        for part in self._package.sheets.values():
            yield from formulas(Sheet(self._package, part))
