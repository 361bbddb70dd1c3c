"""One sheet with rows added, changed and removed. No formula is rewritten, so nothing moves that one may refer to."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain, count, starmap
from operator import itemgetter
from typing import Any, NamedTuple

from cotejar.errors import StorageError
from cotejar.inputs.stream import Spool
from cotejar.inputs.table import Warn
from cotejar.inputs.tables.workbook import column_index, column_letters
from cotejar.messages import tr
from cotejar.outputs.tables.base import Edits
from cotejar.outputs.tables.cells import KEY, MAX_COLUMNS, MAX_ROWS, Row, whole_characters
from cotejar.outputs.tables.workbook import values
from cotejar.outputs.tables.workbook.package import Package, RowXml, Run, SheetXml, add_child, formula_of, has_formula
from cotejar.sheet.table import REVIEW

_SHORT_RANGE = tr("A formula's range {address} leaves out new rows. Extend it, or use the table or whole columns.")
# What is tied to a cell by its address.
_TIED = ("mergeCells", "hyperlinks", "drawing", "legacyDrawing", "conditionalFormatting", "dataValidations", "extLst")
# The first choice passes over texts, sheets' names and columns' names.
_RELATIVE_ROW = re.compile(r""""[^"]*"|'[^']*'|\[[^]]*]|(?<![\w.])(\$?[A-Z]{1,3})(\d+)(?![\w(!\[])""")
_RANGE = re.compile(r"(?:('(?:[^']|'')*'|[\w.]+)!|(?<![\w$!]))(\$?[A-Z]{1,3}\$?\d+:\$?[A-Z]{1,3}\$?\d+)")
_SINGLE_CELL = re.compile(r"(?<![\w:$])\$?[A-Z]{1,3}\$?\d+(?![\w:(])")
_ADDRESS = re.compile(r"\$?([A-Z]+)\$?(\d+)")
_NAME, _QUOTED_SHEETS = re.compile(r"[\w.\\?]+"), re.compile(r"'((?:[^']|'')*)'!")
_TEXT = re.compile(r'"[^"]*"')
_OTHER_SHEETS = re.compile(r"('[^']*'|[\w.]+)![$\w:]+")
_THIS_ROW = re.compile(r"[\w.]*\[\[#This Row\],(\[[^]]*\]:?)+\]")
_ROW_OF_A_CELL = re.compile(r"(?<![\w.])\$?[A-Z]{1,3}\$?(\d+)(?![\w(])")
_OF_MANY_ROWS = re.compile(r"\[|[A-Z]:\$?[A-Z]+\b(?!\$)|\b(INDIRECT|OFFSET)\(")


class Header(NamedTuple):
    number: int = 1
    names: Sequence[str] = ()
    filled: Collection[int] = ()


class Area(NamedTuple):
    """Columns count from 0, and rows from 1."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, reference: str) -> "Area":
        corners = [(column_index(letters), int(row)) for letters, row in _ADDRESS.findall(reference)] or [(0, 0)]
        return cls(*corners[0], *corners[-1])

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    def overlaps(self, other: "Area") -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom

    def spelled(self, fixed: str = "") -> str:
        corners = ((self.left, self.top), (self.right, self.bottom))
        return ":".join(f"{fixed}{column_letters(column)}{fixed}{row}" for column, row in corners)


class Survey:
    """What stands in a sheet's rows, under and beside the records."""

    def __init__(
        self, sheet: SheetXml, header: Header, own: set[int], tables: Sequence[Any], merged: list[Area]
    ) -> None:
        """`own` are the columns that are written."""
        self._sheet, self._header, self._own = sheet, header, own
        # The records' Excel table, if they have one.
        self.table: Any = next(filter(self.is_ours, tables), None)
        self.area = None if self.table is None else Area.of(self.table.get("ref"))
        self.has_totals = self.table is not None and self.table.get("totalsRowCount", "0") != "0"
        self._others = [Area.of(one.get("ref")) for one in tables if one is not self.table]
        self._merged = {(area.left, area.top) for area in merged}
        # What no new cell may fall in, though it may look empty.
        self.blocks = [area for area in (*merged, *self._others) if area.bottom >= header.number]
        beside = {index for area in self._others if own.isdisjoint(area.columns) for index in area.columns}
        left, right, headed = min(own, default=0), max(own, default=MAX_COLUMNS), set(header.filled) - beside
        while left - 1 in headed:
            left -= 1
        while right + 1 in headed:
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
        self.has_formulas = False
        self._bottom = self.area.bottom - self.has_totals if self.area else MAX_ROWS
        for run in sheet.runs():
            self.has_formulas |= (has_formulas := has_formula(run.xml))
            for number, xml in self._telling_rows(run, has_formulas):
                self._note(number, xml)
        for area in self.blocks:
            self._take(area.columns, area.top)
        self.frame = sheet.frame()

    def is_ours(self, table_or_filter: Any) -> bool:
        area = Area.of(table_or_filter.get("ref", ""))
        return area.top == self._header.number and not self._own.isdisjoint(area.columns)

    def room(self, after: int, count: int) -> int:
        """The first row from `after` on, under which `count` rows meet no block."""
        for block in sorted(self.blocks, key=lambda area: area.top):
            if count and block.overlaps(Area(self.columns[0], after + 1, self.columns[-1], after + count)):
                after = block.bottom + (block in self._others)  # or they would pass for that table's
        return after

    def _note(self, number: int, xml: bytes) -> None:
        cells = self._cells(number, xml)
        if self.area and self.has_totals and number == self.area.bottom:
            cells = {index: cell for index, cell in cells.items() if index not in self.area.columns}
        filled = self._own.intersection(cells)
        if not filled and all(_waits_for_a_record(cell, number) for cell in cells.values()):
            return
        is_record = bool(filled) and all(formula_of(cells[index]) is None for index in filled)
        if number > self._bottom:
            # Outside the table, a word or two are a note.
            has_key = KEY in self._header.names and self._header.names.index(KEY) in filled
            is_record = is_record and (has_key or 2 * len(filled) > len(self._own))
            self._bottom += is_record and not self.has_totals and number == self._bottom + 1
        self.last, self.last_record = number, number if is_record else self.last_record
        if number > self._bottom:
            self.first_under_table = min(self.first_under_table, number)
            return
        self.last_in_table = number
        if is_record:
            self.number_styles |= {at: int(one.get("s", 0)) for at, one in cells.items() if one.get("t", "n") == "n"}
            self.arrays = {index: cell for index, cell in cells.items() if _array_area(cell)}

    def _telling_rows(self, run: Run, has_formulas: bool) -> Iterable[tuple[int, bytes]]:
        """Above a record, a row tells nothing more unless it has a formula, a new column or a column's last number."""
        taken, telling, tells = set(self.taken_from), [], None
        numbers = taken - self.span
        for number, xml in self._sheet.backwards(run):
            if number <= self._header.number or (tells and not tells(xml) and not has_formula(xml)):
                continue
            telling.append((number, xml))
            is_plain = number <= self._bottom and b'c r="' in xml and not has_formula(xml)
            if is_plain and not self._own.isdisjoint(cells := self._cells(number, xml)):
                numbers |= {index for index in taken.intersection(cells) if cells[index].get("t", "n") == "n"}
                tells = _other_cell(self._sheet.prefix, frozenset(numbers), frozenset(taken)).search
                if not (has_formulas or tells(run.xml)):
                    break
        return reversed(telling)

    def _take(self, columns: Iterable[int], number: int) -> None:
        for index in columns:
            self.taken_from[index] = min(number, self.taken_from.get(index, number))

    def _cells(self, number: int, xml: bytes) -> dict[int, Any]:
        """Those in the span that hold something, and are no block's."""
        cells = {index: cell for index, cell in self._sheet.line(xml).cells.items() if len(cell)}
        self._take(cells, number)
        if has_formula(xml):
            self.blocks += [area for area in map(_array_area, cells.values()) if area and area.bottom > number]
        foreign = {index for area in self._others if area.top <= number <= area.bottom for index in area.columns}
        return {at: cells[at] for at in self.span.intersection(cells) - foreign if (at, number) not in self._merged}


@lru_cache(64)
def _other_cell(prefix: bytes, anything: frozenset[int], texts: frozenset[int]) -> re.Pattern[bytes]:
    """One that is not plainly empty, in a column of `anything`, or other than a number in a column of `texts`."""
    first, second = ("|".join(map(column_letters, one)).encode() for one in (anything, texts))
    known = rb'(?:%b)\d|(?:%b)\d+"(?: s="\d+")? t="[^n]|[^>]*/>' % (first, second)
    return re.compile(rb'<%bc(?! r="(?:%b))' % (re.escape(prefix), known))


def _array_area(cell: Any) -> Area | None:
    """The cells that its formula fills, if that is an array formula."""
    formula = formula_of(cell)
    return Area.of(formula.get("ref", "")) if formula is not None and formula.get("t") == "array" else None


def _waits_for_a_record(cell: Any, number: int) -> bool:
    """A formula that was filled down past the rows that there are."""
    formula = formula_of(cell)
    return formula is not None and bool(re.search(rf"^$|[A-Z]{number}\b|\[#This Row\]", formula.text or ""))


class StaleResults:
    """Formulas' stored results that a sheet's new rows may make false.

    Excel is asked to work them out again, but LibreOffice, a preview and pandas would show them as they are.
    So they go.
    """

    def __init__(self, package: Package, sheet: str) -> None:
        """`sheets` are the others that depend on that one, however indirectly."""
        self._own, self._shared = sheet.casefold(), set[str]()
        # What each name, sheet and table is worked out from.
        sources: list[tuple[str, Iterable[str]]] = [
            (one.get("name"), [one.text or ""]) for one in package.defined_names()
        ]
        for name, part in package.sheets.items():
            if name != sheet:
                sources.append((name, map(itemgetter(1), SheetXml(package, name).formulas())))
            for table in map(package.tree, package.related(part, "table").values()):
                sources.append((table.get("displayName"), ["'" + name.replace("'", "''") + "'!"]))
        names, users = {self._own, *(name.casefold() for name, _ in sources)}, defaultdict(set)
        for name, formulas in sources:
            for used in chain.from_iterable(_mentions(formula) & names for formula in formulas):
                users[used].add(name.casefold())
        self._elsewhere, waiting = set[str](), [self._own]
        while waiting:
            waiting += (new := users[waiting.pop()] - self._elsewhere - {self._own})
            self._elsewhere |= new
        self.sheets = [name for name in package.sheets if name.casefold() in self._elsewhere]

    def is_in(self, row: RowXml, number: int) -> bool:
        """A row keeps its results if its formulas look only at that row, and at sheets that don't change."""
        return False in [self._is_local(formula, number) for formula in row.formulas.values()]

    def _is_local(self, formula: Any, number: int) -> bool:
        """A formula that is shared by several cells is spelled only in the first."""
        if not formula.text:
            return formula.get("si") not in self._shared
        text = _THIS_ROW.sub("", _TEXT.sub("", formula.text))
        here = _OTHER_SHEETS.sub(lambda found: found[0] if self._own in _mentions(found[0]) else "", text)
        is_local = self._elsewhere.isdisjoint(_mentions(text)) and not _OF_MANY_ROWS.search(here)
        is_local = is_local and all(int(row) == number for row in _ROW_OF_A_CELL.findall(here))
        if not is_local and formula.get("si"):
            self._shared.add(formula.get("si"))
        return is_local


def _mentions(formula: str) -> set[str]:
    """What may be the name of a sheet, a table or a range in it."""
    quoted = (name for found in _QUOTED_SHEETS.findall(formula) for name in found.replace("''", "'").split(":"))
    return {name.casefold() for name in (*_NAME.findall(formula), *quoted)}


class SheetChange:
    def __init__(
        self, package: Package, styles: values.Styles, name: str, header: Header, edits: Edits, epoch: datetime
    ) -> None:
        self._package, self._styles, self._name, self._edits, self._epoch = package, styles, name, edits, epoch
        self._sheet, self._header, self.stale = SheetXml(package, name), header, StaleResults(package, name)
        self.long_values = Spool[Row]()
        self._shared: dict[str, str] = {}  # the formulas that several cells share, by their number
        self._at = {one.name: header.names.index(one.name) for one in edits.columns if one.name in header.names}
        self._last_own = max(self._at.values(), default=None)
        tables = list(map(package.change, package.related(self._sheet.part, "table").values()))
        found = Survey(self._sheet, header, own := set(self._at.values()), tables, [])
        # Merged cells are listed after the rows, and few sheets have any below their header.
        merged = (Area.of(one.get("ref", "")) for one in found.frame.iterfind("{*}mergeCells/{*}mergeCell"))
        below = [area for area in merged if area.bottom >= header.number]
        self._found = found = Survey(self._sheet, header, own, tables, below) if below else found
        dropped = sum(change is None for change in edits.change.values())
        self._removed = dropped if dropped and self._can_close_gaps() else 0
        # The new rows go under row `_last`, in the Excel table if it has room to grow, or else under all that is there.
        self._fills_table, under = self._table_has_room(), max(found.last, found.area.bottom if found.area else 0)
        self._last = found.last_in_table if self._fills_table else found.room(under, len(edits.add))
        self._end = self._last - self._removed + len(edits.add)
        self._totals = found.area if found.has_totals and self._fills_table else None
        self._new_columns = self._place_new_columns()
        self._column_styles = {at: int(one.get("style", 0)) for at in self._at.values() for one in self._cols(at)}
        if self._end + bool(self._totals) > MAX_ROWS:
            full = tr("The sheet {name!r} has no room for more rows. Name a new one with --table.", name=name)
            raise StorageError(full)

    def pieces(self, warn: Warn) -> Iterator[bytes]:
        if self._edits.add and (warning := self._left_out_of_totals()):
            warn(warning)
        self._stretch_ranges()
        return self._sheet.around(self._found.frame, self._rows())

    def _left_out_of_totals(self) -> str | None:
        """Why a total may not count the new rows."""
        found, first = self._found, self._header.number + 1
        if found.area and not self._fills_table:
            return tr(
                "The table {name!r} has no room to grow, so the new rows are under row {last}, outside it, and its "
                "totals leave them out. Move what stands under the table to another place, and the rows into the table."
            ).format(name=found.table.get("displayName"), last=self._last)
        if not found.area and self._last > found.last_record:
            under = tr("The new rows are under row {last}, which is not a record. Check any total above them.")
            return under.format(last=self._last)
        for own_row, formula in self._formulas():
            for sheet, address in _RANGE.findall(formula):
                area = Area.of(address)
                # A running total ends in its own row.
                is_here = self._name.casefold() in _mentions(f"{sheet}!") if sheet else own_row not in (0, area.bottom)
                has_all = area.top <= first and max(area.top + 1, found.last_record) <= area.bottom < self._end
                if is_here and has_all and area.left <= found.columns[-1] and found.columns[0] <= area.right:
                    return _SHORT_RANGE.format(address=address)
        return None

    def _rows(self) -> Iterator[bytes]:
        first_edit = min(map(int, chain(self._edits.change, self._edits.coloured, [self._last + 1])))

        def is_copied(run: Run) -> bool:
            return self._header.number <= run.after < run.last < first_edit and not has_formula(run.xml)

        old, gone = chain(starmap(self._without_stale_results, self._sheet.rows(is_copied)), [(MAX_ROWS + 1, b"")]), 0
        number, xml = next(old)
        if not self._header.names:
            yield self._with_header(self._sheet.line(xml if number == 1 else None)).xml(1)
            number, xml = next(old) if number == 1 else (number, xml)
        while number <= self._last:
            if self._removed and self._edits.change.get(number, {}) is None:
                gone += 1
            else:
                yield self._changed(number, xml, gone)
            number, xml = next(old)
        rest = chain([(number, xml)], old)
        yield from self._new_rows_and_rest(((number - gone, xml) for number, xml in rest if xml), self._last - gone)

    def _without_stale_results(self, number: int, xml: bytes) -> tuple[int, bytes]:
        is_stale = self._found.has_formulas and has_formula(xml) and self.stale.is_in(self._sheet.line(xml), number)
        return number, self._sheet.without_results(number, xml) if is_stale else xml

    def _changed(self, number: int, xml: bytes, gone: int) -> bytes:
        change, doubtful = self._edits.change.get(number, {}), self._edits.coloured.get(number)
        is_new_header = number == self._header.number and self._new_columns
        if change == {} and doubtful is None and not (gone or is_new_header):
            return xml
        line = self._sheet.line(xml)
        if change is None:
            for index in self._found.span.intersection(line.cells) - line.formulas.keys():
                values.put_value(line.cells[index], None)
        elif is_new_header:
            self._with_header(line)
        else:
            self._fill(line, change, number - gone)
            self._drop_results(line, [self._at[name] for name in change if name in self._at])
        for name, index in self._at.items() if doubtful is not None else ():
            if index in line.cells:
                _restyle(line.cells[index], self._styles.coloured, name in (doubtful or ()))
        return line.xml(number - gone)

    def _new_rows_and_rest(self, old: Iterator[tuple[int, bytes]], last: int) -> Iterator[bytes]:
        """The rows after the last that is taken, which may be there already with formats or formulas."""
        new, totals = iter(self._edits.add), dict[int, Any]()
        moved = self._totals if self._totals and self._totals.bottom <= self._end else None
        waiting = next(old, None)
        for number in range(last + 1, self._end + 1 + bool(moved)):
            line = self._sheet.line(waiting[1] if waiting and waiting[0] == number else None)
            waiting = next(old, None) if waiting and waiting[0] == number else waiting
            if moved and number == moved.bottom:
                totals = {index: line.cells.pop(index) for index in moved.columns if index in line.cells}
                self._package.drop_calculation_chain()
            if number > self._end:
                line.cells |= totals
                for index in (index for index, cell in totals.items() if _array_area(cell)):
                    formula_of(totals[index]).set("ref", f"{column_letters(index)}{number}")
            else:
                self._fill(line, next(new), number)
                self._calculate(line, number)
            yield line.xml(number, shown=True)
        for number, xml in chain([waiting] if waiting else [], old):
            yield self._sheet.line(xml).xml(number) if self._removed else self._changed(number, xml, 0)

    def _fill(self, line: RowXml, row: Row, number: int) -> None:
        columns = [column for column in self._edits.columns if column.name in row]
        short = values.shortened(row, columns, number - self._header.number, self.long_values)
        for column, value in zip(columns, short, strict=True):
            index, is_clock = self._at[column.name], self._edits.coloured and column.format == "time"
            if new := (is_clock and values.time_cell(value)) or values.cell_of(value, column, self._epoch):
                values.put_value(cell := line.cell(index), new.value)
                cell.set("s", str(self._style(index, int(cell.get("s", self._column_styles.get(index, 0))), new)))
            elif index in line.cells and formula_of(line.cells[index]) is None:
                values.put_value(line.cells[index], None)

    def _drop_results(self, line: RowXml, changed: list[int]) -> None:
        """Of the row's formulas that may depend on those cells, which would otherwise show what they were before."""
        waiting = line.formulas
        self._shared |= {one.get("si"): one.text for one in waiting.values() if one.text and one.get("si")}
        for source in changed:
            name = re.escape("".join(self._header.names[source : source + 1]))
            mention = re.compile(rf"(?<![A-Z]){column_letters(source)}\$?\d|\[{name}]|[\d\]]:")
            for index, formula in [*waiting.items()]:
                if mention.search(formula.text or self._shared.get(formula.get("si"), "]:")):
                    del waiting[index]
                    line.drop_result(index)
                    changed.append(index)

    def _style(self, index: int, style: int, new: values.ExcelCell) -> int:
        """The column's look, with the format of the numbers above. A row's own colour may mean "done", so not that."""
        if not isinstance(new.value, str | bool) and isinstance(new.format, int):
            for like in (style, self._found.number_styles.get(index, 0)):
                chosen = self._styles.format_of(like)
                if chosen not in values.PLAIN and self._styles.shows_date(like) == (new.format == values.DAY):
                    return self._styles.with_format(style, chosen)
        is_left = self._edits.coloured and new.format in values.PLAIN
        return style if is_left else self._styles.with_format(style, new.format)

    def _calculate(self, line: RowXml, number: int) -> None:
        """A table's calculated columns, as Excel would fill them."""

        def moved(found: re.Match[str]) -> str:
            return f"{found[1]}{int(found[2]) + number - self._header.number - 1}" if found[1] else found[0]

        if not ((found := self._found).area and self._fills_table):
            return
        for index, column in enumerate(found.table.findall("{*}tableColumns/{*}tableColumn"), found.area.left):
            formula = column.find("{*}calculatedColumnFormula")
            if formula is not None and formula.text and not len(cell := line.cell(index)):
                (written := add_child(cell, "f")).text = _RELATIVE_ROW.sub(moved, formula.text)
                above = found.arrays.get(index)
                if above is not None or formula.get("array") in ("1", "true"):
                    written.attrib.update({"t": "array", "ref": f"{column_letters(index)}{number}"})
                if above is not None and above.get("cm"):
                    cell.set("cm", above.get("cm"))  # the mark of a dynamic array
                _restyle(cell, self._styles.with_format, self._styles.format_of(found.number_styles.get(index, 0)))

    def _with_header(self, line: RowXml) -> RowXml:
        style = line.cells[self._last_own].get("s", "0") if self._last_own in line.cells else "0"
        for name in self._new_columns:
            values.put_value(cell := line.cell(self._at[name]), whole_characters(name))
            cell.set("s", style)
        return line

    def _place_new_columns(self) -> list[str]:
        """In the first columns to the right that are empty beside the records, so that sorting takes them along."""
        found, start = self._found, max(self._at.values() or self._header.filled, default=-1) + 1
        last = self._end + self._removed + found.has_totals
        bottom = max(last, found.last_record, found.area.bottom if found.area else 0)
        free = (index for index in count(start) if found.taken_from.get(index, bottom + 1) > bottom)
        new = [column.name for column in self._edits.columns if column.name not in self._at]
        self._at.update(zip(new, free, strict=False))
        if max(self._at.values()) >= MAX_COLUMNS:
            raise StorageError(tr("The sheet {name!r} has no room for more columns.", name=self._name))
        return new

    def _stretch_ranges(self) -> None:
        """The sheet's extent, its filter and its table take in the new rows and columns."""
        found = self._found
        if (extent := found.frame.find("{*}dimension")) is not None:
            old = Area.of(extent.get("ref", ""))
            bottom = max(old.bottom - self._removed, self._end + bool(self._totals))
            extent.set("ref", Area(0, 1, max(old.right, *self._at.values()), bottom).spelled())
        if KEY in self._new_columns and self._at[KEY] not in found.taken_from:
            self._size(self._at[KEY], width="30", hidden="1")
        if REVIEW in self._new_columns and self._edits.coloured:
            self._size(self._at[REVIEW], width="50", customWidth="1")
        for filtered in filter(found.is_ours, found.frame.iterfind("{*}autoFilter")):
            area = self._grown(old := Area.of(filtered.get("ref")), 0 if self._edits.coloured else self._end)
            if any(block.top > old.bottom and block.overlaps(area) for block in found.blocks):
                area = self._grown(old, 0)
            filtered.set("ref", area.spelled())
            position = str(self._package.sheet_names.index(self._name))
            for name in self._package.defined_names():
                if (name.get("name"), name.get("localSheetId")) == ("_xlnm._FilterDatabase", position):
                    name.text = f"{name.text.rpartition('!')[0]}!{area.spelled('$')}"
        if found.area:
            self._stretch_table(found.table, found.area, found.has_totals)

    def _stretch_table(self, table: Any, old: Area, totals: int) -> None:
        # A table has at least one row.
        area = self._grown(old._replace(bottom=old.bottom - totals), max(self._end, old.top + 1) * self._fills_table)
        table.set("ref", area._replace(bottom=area.bottom + totals).spelled())
        for filtered in table.iterfind("{*}autoFilter"):
            filtered.set("ref", area.spelled())
        listed = table.find("{*}tableColumns")
        for name in self._new_columns[: area.right - old.right]:
            number = max(int(column.get("id")) for column in listed) + 1
            add_child(listed, "tableColumn", id=str(number), name=values.escaped(whole_characters(name)))
            listed.set("count", str(len(listed)))

    def _grown(self, area: Area, bottom: int) -> Area:
        new = {self._at[name] for name in self._new_columns}
        right = next(index for index in count(area.right) if index + 1 not in new)
        return area._replace(right=right, bottom=max(area.bottom - self._removed, bottom))

    def _cols(self, index: int) -> list[Any]:
        listed = self._found.frame.iterfind("{*}cols/{*}col")
        return [one for one in listed if int(one.get("min")) <= index + 1 <= int(one.get("max"))]

    def _size(self, index: int, **settings: str) -> None:
        """Unless the column has settings of its own."""
        if (listed := (frame := self._found.frame).find("{*}cols")) is None:
            frame.find("{*}sheetData").addprevious(listed := add_child(frame, "cols"))
        if not self._cols(index):
            add_child(listed, "col", min=str(index + 1), max=str(index + 1), **settings)
            listed[:] = sorted(listed, key=lambda one: int(one.get("min")))

    def _table_has_room(self) -> bool:
        """Its total row makes way for new rows, unless a formula refers to one of its cells by address."""
        found = self._found
        bottom = found.last_in_table - self._removed + len(self._edits.add) + found.has_totals
        if not (area := found.area) or bottom <= area.bottom:
            return bool(area)
        gained, totals = area._replace(top=area.bottom + 1, bottom=bottom), area._replace(top=area.bottom)
        if bottom >= found.first_under_table or any(map(gained.overlaps, found.blocks)):
            return False
        cells = (Area.of(address) for _, formula in self._formulas() for address in _SINGLE_CELL.findall(formula))
        return not (found.has_totals and any(map(totals.overlaps, cells)))

    def _can_close_gaps(self) -> bool:
        found = self._found
        is_tied = any(found.frame.find(f"{{*}}{name}") is not None for name in _TIED)
        has_more = found.blocks or found.taken_from.keys() - found.span or found.last > found.last_in_table
        return not (is_tied or has_more or found.has_totals or any(self._formulas()))

    def _formulas(self) -> Iterator[tuple[int, str]]:
        """Those that may refer to the sheet, each after its row there. One that stands elsewhere has 0."""
        yield from self._sheet.formulas() if self._found.has_formulas else ()
        names = (one for one in self._package.defined_names() if not one.get("name").startswith("_xlnm."))
        yield from ((0, name.text or "") for name in names)
        yield from ((0, text) for name in self.stale.sheets for _, text in SheetXml(self._package, name).formulas())


def _restyle(cell: Any, change: Callable[[int, Any], int], how: object) -> None:
    if (style := change(old := int(cell.get("s", 0)), how)) != old:
        cell.set("s", str(style))
