"""The cells of an .xlsx or .xlsb workbook.

calamine gives the values, but not how far the cells lie apart or which numbers are shown as codes. It holds a sheet as
one rectangle, so a stray cell in XFD5000 would take gigabytes: such a sheet is handed to it closed up.
"""

import posixpath
import re
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, BinaryIO

from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MEGABYTE
from cotejar.inputs.tables.cells import (
    FEW_CELLS,
    MOST_SPARSE_CELLS,
    SPARSEST,
    InputSheet,
    MergedCell,
    SheetCells,
    closed_up,
    code_format,
    moved,
    shown,
    too_many_cells,
)

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


WORKBOOK, _STYLES = "xl/workbook.xml", "xl/styles.xml"
# A cell that holds something: what stands before its column, its column, its row, and the rest of its tag.
_CELL = re.compile(rb"""(<(?:\w+:)?c\s(?:[^<>]*?\s)??r=["'])([A-Z]{1,3})(\d{1,7})([^<>]*+)(?<!/)>""")
_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is)(?:\s[^<>]*)?(?<!/)>")
_STYLE = re.compile(rb"""\ss=["'](\d+)""")
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})""")


def xlsx_sheets(source: InputFile) -> list[InputSheet]:
    book, package = open_book(source.file), _Package(source)
    return [
        replace(sheet, has_cells=partial(package.has_cells, sheet.name), cells=partial(package.cells, book, sheet.name))
        for sheet in sheets_in(book)
    ]


def open_book(file: BinaryIO) -> "CalamineWorkbook":
    from python_calamine import CalamineWorkbook

    file.seek(0)
    return CalamineWorkbook.from_filelike(file)


def sheets_in(book: "CalamineWorkbook") -> list[InputSheet]:
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum

    def has_cells(name: str) -> bool:
        try:
            return book.get_sheet_by_name(name).start is not None
        except CalamineError:  # which matters only if this sheet is read
            return True

    def cells(name: str) -> SheetCells:
        return _cells_of(book.get_sheet_by_name(name))

    return [
        InputSheet(
            one.name, one.visible != SheetVisibleEnum.Visible, partial(has_cells, one.name), partial(cells, one.name)
        )
        for one in book.sheets_metadata
        if one.typ == SheetTypeEnum.WorkSheet
    ]


def _cells_of(sheet: "CalamineSheet") -> SheetCells:
    if sheet.start is None:
        return SheetCells(iter(()))
    width = sheet.start[1] + sheet.width
    filled = ((number, row) for number, row in enumerate(sheet.iter_rows(), 1) if row.count("") < len(row))
    return SheetCells(((number, [*[""] * (width - len(row)), *row]) for number, row in filled), sheet.start[1])


@dataclass(slots=True)
class _Survey:
    count: int = 0
    rows: set[int] = field(default_factory=set)
    columns: set[int] = field(default_factory=set)
    merges: list[MergedCell] = field(default_factory=list)
    codes: defaultdict[int, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))


class _Package:
    def __init__(self, source: InputFile) -> None:
        self._name, self._archive = source.name, source.archive
        self._spelt = {name.lower().replace("\\", "/"): name for name in self._archive.namelist()}
        links = {link.get("Id"): link.get("Target") for link in self._find("xl/_rels/workbook.xml.rels", "{*}*")}
        self._paths = {
            sheet.get("name"): posixpath.normpath(posixpath.join("/xl", links[link].removeprefix("xl/")))[1:].lower()
            for sheet in self._find(WORKBOOK, "{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id") and link in links
        }

    def has_cells(self, sheet: str) -> bool:
        return any(map(_VALUE.search, self._chunks(sheet)))

    def cells(self, book: "CalamineWorkbook", sheet: str) -> SheetCells:
        survey = self._survey(sheet)
        area = max(survey.rows, default=0) * (max(survey.columns, default=0) + 1)
        if area <= max(FEW_CELLS, 10 * survey.count):
            numbers, places = None, {column: column for column in survey.columns}
            found = _cells_of(book.get_sheet_by_name(sheet))
        else:
            numbers, places = sorted(survey.rows), closed_up(survey.columns)
            if len(numbers) * max(places.values()) > max(MOST_SPARSE_CELLS, SPARSEST * survey.count):
                raise too_many_cells(self._name)
            found = _cells_of(self._closed_up(sheet, {row: at for at, row in enumerate(numbers, 1)}, places))

        def rows() -> Iterator[tuple[int, list[object]]]:
            for at, cells in found.rows:
                number = numbers[at - 1] if numbers else at
                for column, form in survey.codes.get(number, ()):
                    if places[column] < len(cells):
                        cells[places[column]] = shown(cells[places[column]], form)
                yield number, cells

        return SheetCells(rows(), found.first_column, moved(survey.merges, places))

    def _survey(self, sheet: str) -> _Survey:
        survey, forms = _Survey(), self._code_formats()
        for chunk in self._chunks(sheet):
            cells = _CELL.findall(chunk)
            survey.count += len(cells)
            survey.columns.update(map(_column, {cell[1] for cell in cells}))
            survey.rows.update(map(int, {cell[2] for cell in cells}))
            survey.merges += (MergedCell(int(top), int(end), _column(left)) for left, top, end in _MERGE.findall(chunk))
            for before, column, row, after in cells if forms else ():
                if (style := _STYLE.search(before + after)) and int(style[1]) in forms:
                    survey.codes[int(row)].append((_column(column), forms[int(style[1])]))
        return survey

    def _code_formats(self) -> dict[int, str]:
        """By the number of their style."""
        codes = {one.get("numFmtId"): one.get("formatCode", "") for one in self._find(_STYLES, "{*}numFmts/{*}numFmt")}
        styles = enumerate(self._find(_STYLES, "{*}cellXfs/{*}xf"))
        return {number: form for number, style in styles if (form := code_format(codes.get(style.get("numFmtId"), "")))}

    def _closed_up(self, sheet: str, rows: Mapping[int, int], columns: Mapping[int, int]) -> "CalamineSheet":
        from xlsxwriter.utility import xl_col_to_name

        letters = {column: xl_col_to_name(place).encode() for column, place in columns.items()}

        def renamed(cell: re.Match[bytes]) -> bytes:
            return b"%b%b%d%b>" % (cell[1], letters[_column(cell[2])], rows[int(cell[3])], cell[4])

        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
                with copy.open(self._spelt[self._paths[sheet]], "w") as target:
                    target.writelines(_CELL.sub(renamed, chunk) for chunk in self._chunks(sheet))
                for path in self._spelt.keys() - self._paths.values():
                    if path.endswith((".xml", ".rels")):
                        with self._archive.open(self._spelt[path]) as part, copy.open(self._spelt[path], "w") as target:
                            shutil.copyfileobj(part, target)
            return open_book(file).get_sheet_by_name(sheet)

    def _chunks(self, sheet: str) -> Iterator[bytes]:
        """A sheet's XML, never cut inside a tag."""
        with self._archive.open(self._spelt[self._paths[sheet]]) as part:
            rest = b""
            while read := part.read(MEGABYTE):
                data = rest + read
                cut = at if (at := data.rfind(b"<", -1000)) >= 0 else len(data)
                yield data[:cut]
                rest = data[cut:]
            yield rest

    def _find(self, path: str, pattern: str) -> list[Any]:
        from lxml import etree

        if path not in self._spelt:
            return []
        with self._archive.open(self._spelt[path]) as part:
            return list(etree.parse(part, etree.XMLParser(resolve_entities=False, recover=True)).iterfind(pattern))


@cache
def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1
