"""Excel and OpenDocument workbooks.

calamine reads `.xlsx` and `.xlsb`, but tells no number formats, and holds a sheet as one rectangle, which a stray cell
in XFD5000 would make gigabytes large. So an `.xlsx` sheet is surveyed first, and `.xls` and `.ods` are read otherwise.
"""

import io
import posixpath
import re
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from lxml import etree

from cotejar.errors import InputError
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_LINE, MEGABYTE, ReadOptions, Table, Warn, as_text, as_unreadable, too_large
from cotejar.inputs.tables.grid import MAX_COLUMNS, Line, grid_table
from cotejar.inputs.texts import listing, matching
from cotejar.messages import tr

# Counting the empty ones between the first and the last, which take memory too.
_FEW_CELLS, _MOST_SPARSE_CELLS, _SPARSEST = 2_000_000, 20_000_000, 100
_WIDEST_GAP, _MOST_SPACES = 3, 1000
_PAST_YEAR_9999 = 2_957_000
_FORMAT_PIECE = re.compile(r'"([^"]*)"|\\(.)|([-/ ()])|([0#])')

# A cell that holds something: what stands before its column, its column, its row, and the rest of its tag.
_CELL = re.compile(rb"""(<(?:\w+:)?c\s(?:[^<>]*?\s)??r=["'])([A-Z]{1,3})(\d{1,7})([^<>]*+)(?<!/)>""")
_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is)(?:\s[^<>]*)?(?<!/)>")
_STYLE = re.compile(rb"""\ss=["'](\d+)""")
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})""")

_ODS_MARKS = {"text:s": " ", "text:tab": "\t", "text:line-break": "\n"}
_ODS_DURATION = re.compile(r"PT(\d+)H(\d+)M([\d.]+)S")
_ODS_CODE = re.compile(r"[^\d.,]*0\d[\d /-]*")


class _Code(NamedTuple):
    """A number that its format makes a code, such as 00042."""

    number: object
    text: str


class _Cells(NamedTuple):
    rows: Iterable[tuple[int, list[object]]] = ()  # by their number; from column A, all as long, and "" where empty
    first_column: int = 0
    merges: Sequence[tuple[int, int, int]] = ()  # the first row, the last row and the column of each


@dataclass
class InputSheet:
    """Its values by their column, with rows that are alike kept once, under the range of their numbers."""

    file: str
    name: str = ""
    is_hidden: bool = False
    rows: list[tuple[range, dict[int, object]]] = field(default_factory=list)
    merges: list[tuple[int, int, int]] = field(default_factory=list)

    def has_cells(self) -> bool:
        return bool(self.rows)

    def cells(self) -> _Cells:
        columns = {column for _, row in self.rows for column in row}
        height = sum(len(numbers) for numbers, _ in self.rows)
        places = _places(columns, closed_up=height * max(columns, default=0) > _FEW_CELLS)
        if height * (width := max(places.values(), default=-1) + 1) > _MOST_SPARSE_CELLS:
            raise _too_many_cells(self.file)
        at = {place: column for column, place in places.items()}
        order = [at.get(place, -1) for place in range(width)]
        rows = ((number, [row.get(column, "") for column in order]) for numbers, row in self.rows for number in numbers)
        return _Cells(rows, min(at, default=0), _moved_merges(self.merges, places))


def read_workbook(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    with opened_workbook(source) as sheets:
        by_name = {sheet.name: sheet for sheet in sheets}
        names = tuple(sheet.name for sheet in sheets if sheet.has_cells())
        chosen = matching(options.sheet, by_name) if options.sheet else names[:1]
        if options.sheet and len(chosen) != 1:
            message = tr("{file} has no sheet {name!r}. Its sheets are {names}.")
            raise InputError(message.format(file=source.name, name=options.sheet, names=listing(list(by_name))))
        cells = by_name[chosen[0]].cells() if chosen else _Cells()
    if len(names) > 1 and not options.sheet:
        message = tr("{name}: only sheet {sheet!r} is read, not {others}. Choose another with --sheet.")
        warn(message.format(name=source.name, sheet=names[0], others=listing(names[1:])))
    how = tr("workbook, sheet {name!r}", name=chosen[0]) if chosen else tr("workbook")
    table = grid_table(source.name, how, _as_shown(cells), options, warn)
    return replace(table, sheet=next(iter(chosen), None), sheets=names)


def workbook_text(source: InputFile) -> str:
    """Every sheet that a person would see: a line for each row, with tabs between its cells."""
    with opened_workbook(source) as sheets:
        seen = [sheet for sheet in sheets if not sheet.is_hidden and sheet.has_cells()]
        lines, size = [], 0
        for sheet in seen:
            lines += ["", f"{sheet.name}:"] * (len(seen) > 1)
            for _, cells in _as_shown(sheet.cells()):
                if line := "\t".join(" ".join(as_text(value).split()) for value in cells).rstrip():
                    lines.append(line)
                if (size := size + len(line)) > MAX_LINE:
                    raise too_large(source.name, MAX_LINE)
    return "\n".join(lines)


@contextmanager
def opened_workbook(source: InputFile) -> Iterator[list[InputSheet]]:
    """Its sheets, the hidden ones last."""
    source.check_whole()
    members = {member.filename for member in source.members()}
    with as_unreadable(tr("{name} is damaged, has a password, or is not a workbook.", name=source.name)):
        read = _ods_sheets if "content.xml" in members else _excel_sheets if members else _xls_sheets
        yield sorted(read(source), key=lambda sheet: sheet.is_hidden)


def stored_lines(sheet: InputSheet) -> Iterator[Line]:
    """As pandas would find them: from column A, with no regard to formats or merged cells."""
    for number, cells in sheet.cells().rows:
        yield number, [_as_json(value.number if isinstance(value, _Code) else value) for value in cells]


@cache
def column_index(letters: str) -> int:
    return (column_index(letters[:-1]) + 1) * 26 + ord(letters[-1]) - ord("A") if letters else -1


@cache
def column_letters(index: int) -> str:
    return column_letters(index // 26 - 1) + chr(ord("A") + index % 26) if index >= 0 else ""


def _as_shown(sheet: _Cells) -> Iterator[Line]:
    """A merged cell's value holds for each of its rows, but makes no row of one that has nothing else."""
    starting, held = defaultdict(list), list[tuple[int, int, object]]()
    for top, bottom, column in sheet.merges:
        starting[top].append((bottom, column))
    for number, cells in sheet.rows:
        held = [merge for merge in held if number <= merge[0]]
        for _, column, value in held:
            cells[column] = value
        held += [(bottom, column, cells[column]) for bottom, column in starting.get(number, ()) if column < len(cells)]
        yield number, [*map(_as_json, cells[sheet.first_column :])]


def _as_json(value: object) -> object:
    """A workbook keeps every number as a float, and a day as its midnight."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, _Code):
        return value.text
    if isinstance(value, float) and value.is_integer():
        return int(Decimal(repr(value)))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value) if isinstance(value, date | time | timedelta) else value


@lru_cache(maxsize=256)
def _code_format(form: str) -> str | None:
    """The number format, if it is one that makes a code, such as 00000 or "F-"0000."""
    form = re.sub(r"\[[^]]*\]", "", form).partition(";")[0]
    zeros = [piece[3] for piece in _FORMAT_PIECE.findall(form)].count("0")
    return form if zeros > 1 and not _FORMAT_PIECE.sub("", form) else None


def _as_code(value: object, form: str) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0 or value % 1:
        return value
    pieces = _FORMAT_PIECE.findall(form)
    first = next(at for at, piece in enumerate(pieces) if piece[3])
    digits, written = str(int(value)), []
    for at, (*words, slot) in reversed(list(enumerate(pieces))):
        # The leftmost place takes all the digits that remain.
        taken = "" if not slot else digits if at == first else digits[-1:]
        digits = digits.removesuffix(taken)
        written.append("".join(words) or taken or slot.strip("#"))
    return _Code(value, "".join(reversed(written)).strip())


def _places(columns: Iterable[int], *, closed_up: bool) -> dict[int, int]:
    """Where each column is put. `closed_up`, a stray cell far to the right doesn't widen every row."""
    places, last, place = {}, -1, -1
    for column in sorted(columns):
        place += min(column - last, _WIDEST_GAP + 1) if closed_up else column - last
        places[column], last = place, column
    return places


def _moved_merges(merges: Iterable[tuple[int, int, int]], places: Mapping[int, int]) -> list[tuple[int, int, int]]:
    return [(top, bottom, places[column]) for top, bottom, column in merges if column in places]


def _time_or_span(length: timedelta) -> time | timedelta:
    return length if length.days else (datetime.min + length).time()


def _too_many_cells(name: str) -> InputError:
    return InputError(tr("{name} spans too many cells. Delete stray cells far from the table.", name=name))


def _excel_sheets(source: InputFile) -> Iterator[InputSheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    source.file.seek(0)
    book = CalamineWorkbook.from_filelike(source.file)
    package = _Package(source.archive) if "xl/workbook.xml" in source.archive.namelist() else None
    for one in book.sheets_metadata:
        if one.typ == SheetTypeEnum.WorkSheet:
            is_hidden = one.visible != SheetVisibleEnum.Visible
            yield _ExcelSheet(source.name, one.name, is_hidden, book=book, package=package)


@dataclass
class _ExcelSheet(InputSheet):
    book: Any = None
    package: "_Package | None" = None  # an .xlsb workbook has no XML to survey

    def has_cells(self) -> bool:
        if self.package:
            return any(map(_VALUE.search, self.package.chunks(self.name)))
        with suppress(Exception):  # which matters only if this sheet is read
            return self.book.get_sheet_by_name(self.name).start is not None
        return True

    def cells(self) -> _Cells:
        if not self.package:
            return self._values(self.book)
        count, rows, columns, merges, codes = 0, set[int](), set[int](), list[Any](), defaultdict(list)
        forms = self.package.code_formats()
        for chunk in self.package.chunks(self.name):
            count += len(cells := _CELL.findall(chunk))
            columns.update(column_index(letters.decode()) for letters in {cell[1] for cell in cells})
            rows.update(map(int, {cell[2] for cell in cells}))
            merges += [(int(top), int(end), column_index(left.decode())) for left, top, end in _MERGE.findall(chunk)]
            for before, letters, row, after in cells if forms else ():
                if (style := _STYLE.search(before + after)) and int(style[1]) in forms:
                    codes[int(row)].append((column_index(letters.decode()), forms[int(style[1])]))
        is_sparse = max(rows, default=0) * (max(columns, default=0) + 1) > max(_FEW_CELLS, 10 * count)
        places, numbers = _places(columns, closed_up=is_sparse), sorted(rows) if is_sparse else []
        if len(numbers) * max(places.values(), default=0) > max(_MOST_SPARSE_CELLS, _SPARSEST * count):
            raise _too_many_cells(self.file)
        found = self._values(self.package.closed_up(self.name, numbers, places) if is_sparse else self.book)

        def with_codes(at: int, cells: list[object]) -> tuple[int, list[object]]:
            for column, form in codes.get(number := numbers[at - 1] if is_sparse else at, ()):
                if places[column] < len(cells):
                    cells[places[column]] = _as_code(cells[places[column]], form)
            return number, cells

        return _Cells((with_codes(*row) for row in found.rows), found.first_column, _moved_merges(merges, places))

    def _values(self, book: Any) -> _Cells:
        if (sheet := book.get_sheet_by_name(self.name)).start is None:
            return _Cells()
        width = sheet.start[1] + sheet.width
        filled = ((number, row) for number, row in enumerate(sheet.iter_rows(), 1) if row.count("") < len(row))
        return _Cells(((number, [*[""] * (width - len(row)), *row]) for number, row in filled), sheet.start[1])


class _Package:
    """The XML of an `.xlsx` workbook, with as little regard for how its parts are spelt as calamine has."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._spelt = archive, {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        links = {link.get("Id"): link.get("Target") for link in self._find("xl/_rels/workbook.xml.rels", "{*}*")}
        self._paths = {
            sheet.get("name"): posixpath.normpath(posixpath.join("/xl", links[link].removeprefix("xl/")))[1:].lower()
            for sheet in self._find("xl/workbook.xml", "{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id") and link in links
        }

    def code_formats(self) -> dict[int, str]:
        """By the number of their style."""
        formats, styles = (self._find("xl/styles.xml", f"{{*}}{name}/{{*}}*") for name in ("numFmts", "cellXfs"))
        codes = {one.get("numFmtId"): _code_format(one.get("formatCode", "")) for one in formats}
        return {number: form for number, style in enumerate(styles) if (form := codes.get(style.get("numFmtId")))}

    def chunks(self, sheet: str) -> Iterator[bytes]:
        """A sheet's XML, never cut inside a tag."""
        with self._archive.open(self._spelt[self._paths[sheet]]) as part:
            rest = b""
            while read := part.read(MEGABYTE):
                data = rest + read
                cut = at if (at := data.rfind(b"<", -1000)) >= 0 else len(data)
                yield data[:cut]
                rest = data[cut:]
            yield rest

    def closed_up(self, sheet: str, rows: Sequence[int], columns: Mapping[int, int]) -> Any:
        """A workbook that has only those rows of the sheet, with its columns in their new places."""
        from python_calamine import CalamineWorkbook

        numbers = {row: at for at, row in enumerate(rows, 1)}

        def renamed(cell: re.Match[bytes]) -> bytes:
            letters = column_letters(columns[column_index(cell[2].decode())])
            return b"%b%b%d%b>" % (cell[1], letters.encode(), numbers[int(cell[3])], cell[4])

        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
                with copy.open(self._spelt[self._paths[sheet]], "w") as target:
                    target.writelines(_CELL.sub(renamed, chunk) for chunk in self.chunks(sheet))
                for path in self._spelt.keys() - self._paths.values():
                    if path.endswith((".xml", ".rels")):
                        with self._archive.open(self._spelt[path]) as part, copy.open(self._spelt[path], "w") as target:
                            shutil.copyfileobj(part, target)
            file.seek(0)
            return CalamineWorkbook.from_filelike(file)

    def _find(self, path: str, pattern: str) -> list[Any]:
        if path not in self._spelt:
            return []
        with self._archive.open(self._spelt[path]) as part:
            return list(etree.parse(part, etree.XMLParser(resolve_entities=False, recover=True)).iterfind(pattern))


def _xls_sheets(source: InputFile) -> Iterator[InputSheet]:
    import xlrd

    def value_of(cell: Any) -> object:
        form = forms[cell.xf_index]
        if cell.ctype == xlrd.XL_CELL_DATE and (0 <= cell.value < 1 or "[h" in form.lower()):
            return _time_or_span(timedelta(milliseconds=round(cell.value * 86_400_000)))
        if cell.ctype == xlrd.XL_CELL_DATE and 1 <= cell.value < _PAST_YEAR_9999:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype in (xlrd.XL_CELL_BOOLEAN, xlrd.XL_CELL_ERROR):
            return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else ""
        return _as_code(cell.value, code) if (code := _code_format(form)) else cell.value

    # Some exporters always make a fault in the container.
    options = {"formatting_info": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    book = xlrd.open_workbook(file_contents=source.start(-1), logfile=io.StringIO(), **options)
    forms = [book.format_map[xf.format_key].format_str or "" for xf in book.xf_list]
    for sheet in book.sheets():
        values = ({at: value_of(cell) for at, cell in enumerate(row) if cell.value != ""} for row in sheet.get_rows())
        rows = [(range(number, number + 1), row) for number, row in enumerate(values, 1) if row]
        merges = [(top + 1, end, left) for top, end, left, _ in sheet.merged_cells]
        yield InputSheet(source.name, sheet.name, bool(sheet.visibility), rows, merges)


def _ods_sheets(source: InputFile) -> list[InputSheet]:
    """Only one row at a time is held as elements."""
    builder, parser, sheets, hidden = TreeBuilder(), expat.ParserCreate(), [InputSheet(source.name)], set()
    numbers, held = range(1, 1), 0

    def end(tag: str) -> None:
        nonlocal numbers, held
        element, sheet = builder.end(tag), sheets[-1]
        if tag == "table:table-row":
            numbers = range(numbers.stop, numbers.stop + int(element.get("table:number-rows-repeated", 1)))
            if (held := held + _add_ods_row(sheet, numbers, element)) > _MOST_SPARSE_CELLS:
                raise _too_many_cells(source.name)
            element.clear()
        elif tag == "table:table":
            sheet.name, sheet.is_hidden = element.get("table:name", ""), element.get("table:style-name") in hidden
            sheets.append(InputSheet(source.name))
            numbers = range(1, 1)
        elif tag == "style:style" and any(part.get("table:display") == "false" for part in element):
            hidden.add(element.get("style:name"))

    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = builder.start, end, builder.data
    with source.archive.open("content.xml") as content:
        parser.ParseFile(content)
    return sheets[:-1]


def _add_ods_row(sheet: InputSheet, numbers: range, element: Element) -> int:
    """Gives the number of its cells that are filled."""
    row, column = dict[int, object](), 0
    for cell in element:
        first, column = column, column + int(cell.get("table:number-columns-repeated", 1))
        if (value := _ods_value(cell)) != "":
            if column > MAX_COLUMNS:
                raise _too_many_cells(sheet.file)
            row.update(dict.fromkeys(range(first, column), value))
            if (span := int(cell.get("table:number-rows-spanned", 1))) > 1:
                sheet.merges.append((numbers.start, numbers.start + span - 1, first))
    if row:
        sheet.rows.append((numbers, row))
    return len(row)


def _ods_value(cell: Element) -> object:
    shown = "\n".join(_ods_paragraphs(cell))
    if written := cell.get("office:value"):
        number = float(written)
        is_code = _ODS_CODE.fullmatch(shown) and int(re.sub(r"\D", "", shown)) == number
        return _Code(number, shown) if is_code else number
    if written := cell.get("office:date-value"):
        return datetime.fromisoformat(written)
    if span := _ODS_DURATION.fullmatch(cell.get("office:time-value", "")):
        return _time_or_span(timedelta(hours=int(span[1]), minutes=int(span[2]), seconds=float(span[3])))
    if written := cell.get("office:boolean-value"):
        return written.lower() == "true"
    return cell.get("office:string-value", shown)


def _ods_paragraphs(element: Element) -> Iterator[str]:
    """Not those of a comment or a drawing."""
    for part in element:
        if part.tag.startswith("text:"):
            yield from [_ods_text(part)] if part.tag == "text:p" else _ods_paragraphs(part)


def _ods_text(element: Element) -> str:
    if element.tag in _ODS_MARKS:
        return _ODS_MARKS[element.tag] * min(int(element.get("text:c", 1)), _MOST_SPACES)
    inner = (_ods_text(part) * part.tag.startswith("text:") + (part.tail or "") for part in element)
    return (element.text or "") + "".join(inner)
