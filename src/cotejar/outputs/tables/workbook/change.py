"""One sheet with rows added, changed and removed. No formula is rewritten, so nothing moves that one may refer to."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import chain, count, islice
from typing import Any

from cotejar.errors import StorageError
from cotejar.inputs.table import Warn
from cotejar.messages import tr
from cotejar.outputs.tables.base import TOP_ROWS, Edits, header_index, named
from cotejar.outputs.tables.cells import KEY, MAX_COLUMNS, MAX_ROWS, Column, Row, WriteRow, whole_characters
from cotejar.outputs.tables.workbook import new as xlsx
from cotejar.outputs.tables.workbook.package import Package, Styles, add_child
from cotejar.outputs.tables.workbook.sheet import (
    Area,
    RowXml,
    Run,
    SheetXml,
    StaleResults,
    column_letters,
    escaped,
    formula_of,
    formulas,
    has_formula,
    put_value,
)
from cotejar.sheet.table import REVIEW

Shared = Callable[[int], str]

_FORMULA_TEXT = re.compile(rb"<(?:\w+:)?f\b[^>]*>([^<]*)")
# What is tied to a cell by its address.
_TIED = ("mergeCells", "hyperlinks", "drawing", "legacyDrawing", "conditionalFormatting", "dataValidations", "extLst")
# The first choice passes over texts, sheets' names and columns' names.
_RELATIVE_ROW = re.compile(r""""[^"]*"|'[^']*'|\[[^]]*]|(?<![\w.])(\$?[A-Z]{1,3})(\d+)(?![\w(!\[])""")
_RANGE = re.compile(r"(?:('(?:[^']|'')*'|[\w.]+)!|(?<![\w$!]))(\$?[A-Z]{1,3}\$?\d+:\$?[A-Z]{1,3}\$?\d+)")
_SINGLE_CELL = re.compile(r"(?<![\w:$])\$?[A-Z]{1,3}\$?\d+(?![\w:(])")


@dataclass(frozen=True, slots=True)
class HeaderRow:
    number: int
    names: Sequence[str]
    filled: frozenset[int]


def find_header(sheet: SheetXml, columns: Sequence[Column], shared: Shared) -> HeaderRow | None:
    top = [(number, sheet.line(xml).values(shared)) for number, xml in islice(sheet.rows(), TOP_ROWS)]
    cells = [[values.get(index) for index in range(max(values, default=-1) + 1)] for _, values in top]
    at = header_index(cells, columns)
    return None if at is None else HeaderRow(top[at][0], named(cells[at], columns), frozenset(top[at][1]))


class Survey:
    """What stands in a sheet's rows, under and beside the records."""

    def __init__(
        self,
        sheet: SheetXml,
        header: HeaderRow,
        own: set[int],
        table: Area | None,
        has_totals: bool,
        others: Sequence[Area],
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
        self.taken_from = dict.fromkeys(header.filled, header.number)  # by column, the first row that is taken
        self.last = self.last_record = header.number  # the last row that is taken, outside the blocks
        # The same within the Excel table, which takes in the records right under it, and the next row that is taken.
        self.last_in_table, self.first_under_table = header.number, MAX_ROWS + 1
        # By column, the style of the last number in a record, and the last record's cell if it is an array formula.
        self.number_styles: dict[int, int] = {}
        self.arrays: dict[int, Any] = {}
        # The ranges in the sheet's formulas that start at the first record, other than running totals.
        self.ranges: dict[str, None] = {}
        self._read(sheet, header, table, has_totals)
        for area in self.blocks:
            self._take(area.columns, area.top)

    def room(self, after: int, count: int) -> int:
        """The first row from `after` on, under which `count` rows meet no block."""
        for block in sorted(self.blocks, key=lambda area: area.top):
            if count and block.overlaps(Area(self.columns[0], after + 1, self.columns[-1], after + count)):
                after = block.bottom + (block in self._others)  # or they would pass for that table's
        return after

    def _read(self, sheet: SheetXml, header: HeaderRow, table: Area | None, has_totals: bool) -> None:
        bottom = table.bottom - has_totals if table else MAX_ROWS
        for number, xml in chain.from_iterable(self._telling(sheet, run, header, bottom) for run in sheet.runs()):
            if has_formula(xml):
                self._note_ranges(xml, number, header)
            if number <= header.number:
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
                self.last_record = number
            if is_record and number <= bottom:
                numbers = (index for index, cell in cells.items() if cell.get("t", "n") == "n")
                self.number_styles.update((index, int(cells[index].get("s", 0))) for index in numbers)
                self.arrays = {index: cell for index, cell in cells.items() if array_area(cell)}

    def _telling(self, sheet: SheetXml, run: Run, header: HeaderRow, bottom: int) -> list[tuple[int, bytes]]:
        """Above a record, a row tells nothing more unless it has a formula, a new column or a column's last number."""
        taken, telling, tells = set(self.taken_from), [], None
        numbers = taken - self.span
        for number, xml in sheet.backwards(run):
            if tells and not tells(xml) and not has_formula(xml):
                continue
            telling.append((number, xml))
            if header.number < number <= bottom and b'c r="' in xml and not has_formula(xml):
                cells = self._cells(sheet, number, xml)
                if not self._own.isdisjoint(cells):
                    numbers |= {index for index in taken.intersection(cells) if cells[index].get("t", "n") == "n"}
                    tells = _other_cell(sheet.prefix, frozenset(numbers), frozenset(taken)).search
                    if not tells(run.xml) and not has_formula(run.xml):
                        break
        return telling[::-1]

    def _take(self, columns: Iterable[int], number: int) -> None:
        for index in columns:
            self.taken_from[index] = min(number, self.taken_from.get(index, number))

    def _note_ranges(self, xml: bytes, number: int, header: HeaderRow) -> None:
        for sheet, address in _RANGE.findall(" ".join(found.decode() for found in _FORMULA_TEXT.findall(xml))):
            area = Area.of(address)
            if not sheet and area.top <= header.number + 1 and area.bottom != number:
                self.ranges[address] = None

    def _cells(self, sheet: SheetXml, number: int, xml: bytes) -> dict[int, Any]:
        """Those in the span that hold something, and are no block's."""
        cells = {index: cell for index, cell in sheet.line(xml).cells.items() if len(cell)}
        self._take(cells, number)
        if has_formula(xml):
            self.blocks += [area for area in map(array_area, cells.values()) if area and area.bottom > number]
        foreign = {index for area in self._others if area.top <= number <= area.bottom for index in area.columns}
        return {
            index: cell
            for index, cell in cells.items()
            if index in self.span and index not in foreign and (index, number) not in self._merged
        }


@lru_cache(64)
def _other_cell(prefix: bytes, anything: frozenset[int], texts: frozenset[int]) -> re.Pattern[bytes]:
    """One that is not plainly empty, in a column of `anything`, or other than a number in a column of `texts`."""
    first, second = ("|".join(map(column_letters, one)).encode() for one in (anything, texts))
    known = rb'(?:%b)\d|(?:%b)\d+"(?: s="\d+")? t="[^n]|[^>]*/>' % (first, second)
    return re.compile(rb'<%bc(?! r="(?:%b))' % (re.escape(prefix), known))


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


class SheetChange:
    def __init__(
        self,
        package: Package,
        styles: Styles,
        name: str,
        header: HeaderRow | None,
        edits: Edits,
        epoch: datetime,
        keep_long: WriteRow,
    ) -> None:
        """A sheet with no `header` is empty. `keep_long` is given the values that don't fit a cell."""
        self._keep_long = keep_long
        self._shared: dict[str, str] = {}  # the formulas that several cells share, by their number
        self._package, self._styles, self._name, self._edits, self._epoch = package, styles, name, edits, epoch
        self._sheet = SheetXml(package, package.sheets[name])
        self.stale = StaleResults(package, name)
        self._header = header = header or HeaderRow(1, (), frozenset())
        self._at = {one.name: header.names.index(one.name) for one in edits.columns if one.name in header.names}
        self._own = set(self._at.values())
        tables = list(map(package.change, package.related(self._sheet.part, "table").values()))
        self._table = table = next(filter(self._is_ours, tables), None)
        self._area = None if table is None else Area.of(table.get("ref"))
        self._has_totals = table is not None and table.get("totalsRowCount", "0") != "0"
        others = [Area.of(one.get("ref")) for one in tables if one is not table]
        self._found = found = Survey(self._sheet, header, self._own, self._area, self._has_totals, others)
        self._frame = found.frame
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
        self._new_columns = self._place_new_columns()
        self._column_styles = {
            index: int(one.get("style", 0)) for index in self._at.values() for one in self._cols(index)
        }
        if self._end + bool(self._totals) > MAX_ROWS:
            full = tr("The sheet {name!r} has no room for more rows. Name a new one with --table.", name=name)
            raise StorageError(full)

    def pieces(self, warn: Warn) -> Iterator[bytes]:
        if self._edits.add and (warning := self._left_out_of_totals()):
            warn(warning)
        self._stretch()
        return self._sheet.around(self._frame, self._rows())

    def _left_out_of_totals(self) -> str | None:
        """Why a total may not count the new rows."""
        if self._table is not None and not self._fills_table:
            return tr(
                "The table {name!r} has no room to grow, so the new rows are under row {last}, outside it, and its "
                "totals leave them out. Move what stands under the table to another place, and the rows into the table."
            ).format(name=self._table.get("displayName"), last=self._last)
        if self._table is None and (last := self._last) > self._found.last_record:
            return tr(
                "The new rows are under row {last}, which is not a record. Check any total above them.", last=last
            )
        short = tr("A formula's range {address} leaves out new rows. Extend it, or use the table or whole columns.")
        return next((short.format(address=address) for address in self._ranges_left_behind()), None)

    def _rows(self) -> Iterator[bytes]:
        last = self._last
        first_edit = min(map(int, chain(self._edits.change, self._edits.coloured, [last + 1])))
        rows = self.stale.in_own_sheet(
            self._sheet, lambda run: self._header.number <= run.after < run.last < first_edit
        )
        old = chain(rows, [(MAX_ROWS + 1, b"")])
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
        yield from self._below(((n - gone, x) for n, x in rest if x), last - gone)

    def _changed(self, number: int, xml: bytes, gone: int) -> bytes:
        change = self._edits.change.get(number, {})
        is_new_header = number == self._header.number and self._new_columns
        if change == {} and not gone and not is_new_header and number not in self._edits.coloured:
            return xml
        line = self._sheet.line(xml)
        if change is None:
            for index, cell in line.cells.items():
                if index in self._found.span and formula_of(cell) is None:
                    put_value(cell, None)
        elif is_new_header:
            self._with_header(line)
        else:
            self._fill(line, change, number - gone)
            self._colour(line, self._edits.coloured.get(number))
            self._drop_results(line, [self._at[name] for name in change if name in self._at])
        return line.xml(number - gone)

    def _below(self, old: Iterator[tuple[int, bytes]], last: int) -> Iterator[bytes]:
        """The rows after the last that is taken, which may be there already with formats or formulas."""
        new = iter(self._edits.add)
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
                self._fill(line, next(new), number)
                self._calculate(line, number)
            yield line.xml(number, shown=True)
        for number, xml in chain([waiting] if waiting else [], old):
            yield self._sheet.line(xml).xml(number) if self._removed else self._changed(number, xml, 0)

    def _fill(self, line: RowXml, row: Row, number: int) -> None:
        columns = [column for column in self._edits.columns if column.name in row]
        short = xlsx.shortened(row, columns, number - self._header.number, self._keep_long)
        for column in columns:
            index = self._at[column.name]
            if new := xlsx.cell_of(short[column.name], column, self._epoch):
                cell = line.cell(index)
                put_value(cell, new.value)
                cell.set("s", str(self._style(index, int(cell.get("s", self._column_styles.get(index, 0))), new)))
            elif index in line.cells and formula_of(line.cells[index]) is None:
                put_value(line.cells[index], None)

    def _drop_results(self, line: RowXml, changed: list[int]) -> None:
        """Of the row's formulas that may depend on those cells, which would otherwise show what they were before."""
        waiting = {index: formula for index, cell in line.cells.items() if (formula := formula_of(cell)) is not None}
        self._shared |= {one.get("si"): one.text for one in waiting.values() if one.text and one.get("si")}
        for source in changed:
            name = re.escape("".join(self._header.names[source : source + 1]))
            mention = re.compile(rf"(?<![A-Z]){column_letters(source)}\$?\d|\[{name}]|[\d\]]:")
            for index, formula in [*waiting.items()]:
                if mention.search(formula.text or self._shared.get(formula.get("si"), "]:")):
                    line.cells[index][:] = [waiting.pop(index)]
                    line.cells[index].attrib.pop("t", None)
                    changed.append(index)

    def _colour(self, line: RowXml, doubtful: Collection[str] | None) -> None:
        for name, index in self._at.items() if doubtful is not None else ():
            if (cell := line.cells.get(index)) is not None:
                old = int(cell.get("s", 0))
                if (style := self._styles.coloured(old, name in (doubtful or ()))) != old:
                    cell.set("s", str(style))

    def _style(self, index: int, style: int, new: xlsx.ExcelCell) -> int:
        """The column's look, with the format of the numbers above. A row's own colour may mean "done", so not that."""
        if not isinstance(new.value, str | bool) and isinstance(new.format, int):
            for like in (style, self._found.number_styles.get(index, 0)):
                chosen, is_day = self._styles.format_of(like), new.format == xlsx.DAY
                if chosen not in (xlsx.GENERAL, xlsx.INTEGER, xlsx.TEXT) and self._styles.shows_date(like) == is_day:
                    return self._styles.with_format(style, chosen)
        if self._edits.coloured and new.format in (xlsx.GENERAL, xlsx.INTEGER, xlsx.TEXT):
            return style
        return self._styles.with_format(style, new.format)

    def _calculate(self, line: RowXml, number: int) -> None:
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

    def _with_header(self, line: RowXml) -> RowXml:
        like = line.cells.get(max(self._own, default=-1))
        for name in self._new_columns:
            put_value(cell := line.cell(self._at[name]), whole_characters(name))
            cell.set("s", "0" if like is None else like.get("s", "0"))
        return line

    def _place_new_columns(self) -> list[str]:
        """In the first columns to the right that are empty beside the records, so that sorting takes them along."""
        start = max(self._own or self._header.filled, default=-1) + 1
        bottom = max(
            self._end + self._removed + self._has_totals,
            self._found.last_record,
            self._area.bottom if self._area else 0,
        )
        free = (index for index in count(start) if self._found.taken_from.get(index, bottom + 1) > bottom)
        new = [column.name for column in self._edits.columns if column.name not in self._at]
        self._at.update(zip(new, free, strict=False))
        if max(self._at.values()) >= MAX_COLUMNS:
            raise StorageError(tr("The sheet {name!r} has no room for more columns.", name=self._name))
        return new

    def _stretch(self) -> None:
        """The sheet's extent, its filter and its table take in the new rows and columns."""
        frame = self._frame
        if (extent := frame.find("{*}dimension")) is not None:
            old = Area.of(extent.get("ref", ""))
            bottom = max(old.bottom - self._removed, self._end + bool(self._totals))
            extent.set("ref", Area(0, 1, max(old.right, *self._at.values()), bottom).spelled())
        if KEY in self._new_columns and not (self._cols(self._at[KEY]) or self._at[KEY] in self._found.taken_from):
            self._size(self._at[KEY], width="30", hidden="1")
        if REVIEW in self._new_columns and self._edits.coloured and not self._cols(self._at[REVIEW]):
            self._size(self._at[REVIEW], width="50", customWidth="1")
        if (filtered := frame.find("{*}autoFilter")) is not None and self._is_ours(filtered):
            old = Area.of(filtered.get("ref"))
            area = self._grown(old, 0 if self._edits.coloured else self._end)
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

    def _size(self, index: int, **settings: str) -> None:
        if (listed := self._frame.find("{*}cols")) is None:
            self._frame.find("{*}sheetData").addprevious(listed := add_child(self._frame, "cols"))
        add_child(listed, "col", min=str(index + 1), max=str(index + 1), **settings)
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

    def _ranges_left_behind(self) -> Iterator[str]:
        """Those that take in every record that there was, as a total does, and stop short of the new ones."""
        found = self._found
        elsewhere = (formulas(SheetXml(self._package, self._package.sheets[name])) for name in self.stale.sheets)
        spelled = (
            *found.ranges,
            *(
                area
                for formula in chain(self._defined(), *elsewhere)
                for sheet, area in _RANGE.findall(formula)
                if sheet.strip("'").replace("''", "'") == self._name
            ),
        )
        for address, area in zip(spelled, map(Area.of, spelled), strict=True):
            covers = area.top <= self._header.number + 1 and found.last_record <= area.bottom < self._end
            if covers and area.top < area.bottom and not set(found.columns).isdisjoint(area.columns):
                yield address

    def _calculated_columns(self) -> dict[int, Any]:
        table: Any = self._table
        columns = enumerate(table.iterfind("{*}tableColumns/{*}tableColumn"), Area.of(table.get("ref")).left)
        found = ((index, one.find("{*}calculatedColumnFormula")) for index, one in columns)
        return {index: formula for index, formula in found if formula is not None and formula.text}

    def _is_plain(self) -> bool:
        """Then rows can move up into a gap."""
        found = self._found
        is_tied = any(self._frame.find(f"{{*}}{name}") is not None for name in _TIED)
        has_more = found.blocks or found.taken_from.keys() - found.span or found.last > found.last_in_table
        return not (is_tied or has_more or self._has_totals) and next(self._formulas(), None) is None

    def _defined(self) -> list[str]:
        """What the names that people gave stand for."""
        names = self._package.tree(self._package.book).iter("{*}definedName")
        return [name.text or "" for name in names if not name.get("name").startswith("_xlnm.")]

    def _formulas(self) -> Iterator[str]:
        yield from self._defined()
        for part in self._package.sheets.values():
            yield from formulas(SheetXml(self._package, part))
