"""The editor of `.xlsx` files. A new one is written by XlsxWriter, which makes the parts that a workbook needs."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache, cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from lxml import etree

from cotejar.errors import CotejarError, InputError, StorageError
from cotejar.inputs.stream import PAGE_SIZE, Spool
from cotejar.inputs.tables.grid import unnamed
from cotejar.inputs.tables.workbook import column_letters
from cotejar.messages import tr
from cotejar.outputs.tables.base import TOP_ROWS, Edits, FileEditor, Place, header_index, named, no_header, unreadable
from cotejar.outputs.tables.cells import KEY, MAX_COLUMNS, MAX_ROWS, Column, Row, Style, whole_characters
from cotejar.outputs.tables.workbook import values
from cotejar.outputs.tables.workbook.change import Header, SheetChange
from cotejar.outputs.tables.workbook.package import ListXml, Package, SheetXml, has_formula, local_name
from cotejar.outputs.tables.workbook.values import LONG_COLUMNS, LONG_VALUES, Styles, text_of, value_of

_DAMAGE = (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, ValueError, LookupError, TypeError, EOFError)
# All that Cotejar writes, or that a spreadsheet adds by itself on saving. Anything else is a person's.
_USUAL_PART = re.compile(
    r"\[Content_Types]\.xml|.*(\.rels|/)|docProps/.*|xl/(workbook|styles|sharedStrings)\.xml"
    r"|xl/(theme|worksheets|printerSettings)/[^/]*"
)
_USUAL_ELEMENT = re.compile(
    "worksheet|sheetPr|outlinePr|pageSetUpPr|dimension|sheetViews?|pane|selection|sheetFormatPr|cols?|sheetData"
    "|autoFilter|phoneticPr|printOptions|pageMargins|pageSetup|headerFooter"
)
_STYLE = re.compile(rb"""<(?:\w+:)?(?:c|row)\s[^>]*?\bs=["'](\d+)""")
_MARKED_ROW = re.compile(rb"""<(?:\w+:)?(?:row\s[^>]*?\b(?:hidden|outlineLevel)=["'][1-9t]|rPr\b)""")
_SHEET_NAME = re.compile(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,28}(?<!')")
_LAST_DAY = 2_950_000
# Text that stands in the XML just as it reads, and a cell that holds such text or a shared one. All else is parsed.
_PLAIN_TEXT = rb'<t(?: xml:space="preserve")?>([^<&\r_]*(?:_(?!x)[^<&\r_]*)*)</t>'
_PLAIN_CELL = rb'%%b(?<=<c r="%%b)\d+"(?: s="\d+")? t="(?:s"><v>(\d+)</v>|inlineStr"><is>%b</is>)' % _PLAIN_TEXT
_SHARED = re.compile(rb"<si>%b</si>|(<((?:[\w.-]+:)?si)\b(?:[^>]*/>|.*?</\3\s*>))" % _PLAIN_TEXT, re.DOTALL)
_RICH_TEXT = re.compile(rb"<(?:[\w.-]+:)?r[\s/>]")
_WIDEST = 60


class Workbook(FileEditor):
    has_tables = True

    @classmethod
    def check(cls, path: Path, style: Style, *, is_replaced: bool) -> None:
        if not _SHEET_NAME.fullmatch(name := style.table_name) or name.casefold() == LONG_VALUES:
            wrong = tr("{name!r} can't name a sheet: use up to 28 characters, and none of [ ] : * ? / \\.", name=name)
            raise InputError(wrong)

    def names(self) -> list[str]:
        if self.is_empty:
            return []
        with self._opened() as (_, _, header):
            return [header.names[index] for index in header.filled]

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        """With the rows that were moved to another sheet."""
        if self.is_empty:
            return
        with self._opened() as (book, ours, header):
            yield from book.rows(ours, header)
            for name in book.package.sheets if not self.style.table else ():
                if name not in (ours, LONG_VALUES):
                    # Cells that were pasted with no header stand as they did in ours.
                    other = book.header(name, self.columns) or header._replace(number=0)
                    yield from ((None, row) for _, row in book.rows(name, other))

    def formulas(self) -> Mapping[Place, set[str]]:
        with self._opened() as (book, ours, header):
            sheet, names = SheetXml(book.package, ours), header.names
            rows = ((number, sheet.line(xml).formulas) for number, xml in sheet.rows() if has_formula(xml))
            return {number: {names[at] for at in own if at < len(names)} for number, own in rows}

    def holds_more(self) -> bool:
        if self.is_empty:
            return False
        with self._opened() as (book, ours, header):
            package = book.package
            return (
                (header.number > 1 or not header.names)
                or bool(set(package.sheet_names) - {ours, LONG_VALUES})
                or not all(map(_USUAL_PART.fullmatch, package.parts))
                or any(name.get("name") != "_xlnm._FilterDatabase" for name in package.defined_names())
                or any(_RICH_TEXT.search(chunk) for one in book.text_lists for chunk in one.chunks())
                or _is_marked(SheetXml(package, ours), book.styles, header)
            )

    def write(self, draft: Path, edits: Edits) -> None:
        if (self._write_new if self.is_empty else self._write_changed)(draft, edits):
            too_long = tr("Some values are too long for a cell; they are whole in the sheet {name!r}.")
            self.warn(too_long.format(name=LONG_VALUES))

    def _write_changed(self, draft: Path, edits: Edits) -> Spool[Row]:
        """Gives the values that were too long for a cell."""
        packed = zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with packed, self._opened() as (book, ours, header):
            package = book.package

            def write(name: str, header: Header, edits: Edits) -> SheetChange:
                if name not in package.sheets:
                    package.add_sheet(name)
                change = SheetChange(package, book.styles, name, header, edits, book.epoch)
                package.write(packed, package.sheets[name], change.pieces(self.warn))
                return change

            change = write(ours, header, edits)
            for sheet in (SheetXml(package, name) for name in change.stale.sheets):
                if any(sheet.without_results(*row) != row[1] for row in sheet.rows()):
                    rows = (sheet.without_results(*row) for row in sheet.rows())
                    package.write(packed, sheet.part, sheet.around(sheet.frame(), rows))
            if change.long_values:
                write(*book.ours(LONG_COLUMNS, Style(LONG_VALUES)), Edits(LONG_COLUMNS, change.long_values))
            package.write_the_rest(packed)
        return change.long_values

    def _write_new(self, draft: Path, edits: Edits) -> Spool[Row]:
        """Gives the values that were too long for a cell."""
        import xlsxwriter

        if len(edits.columns) > MAX_COLUMNS:
            raise StorageError(tr("A sheet can't hold more than {most:,} columns.", most=MAX_COLUMNS))
        long_values = Spool[Row]()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
                with xlsxwriter.Workbook(draft, options) as book:
                    _add_sheets(book, self.style.table_name, edits, long_values)
                    if long_values:
                        _add_sheets(book, LONG_VALUES, Edits(LONG_COLUMNS, long_values), Spool())
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
        if len(edits.add) >= MAX_ROWS:
            self.warn(tr("The rows don't fit one sheet and go on in the next."))
        return long_values

    @contextmanager
    def _opened(self) -> Iterator[tuple["_Book", str, Header]]:
        """With the name and the header of the records' sheet."""
        with _reading(self.path), zipfile.ZipFile(self.path) as archive:
            book = _Book(self.path, Package(archive))
            yield book, *book.ours(self.columns, self.style)


def _add_sheets(book: Any, name: str, edits: Edits, long_values: Spool[Row]) -> None:
    """As many as the rows need, each with a header and with columns that fit their cells."""
    columns, rows, bold = edits.columns, enumerate(edits.add, 1), book.add_format({"bold": True, "num_format": "@"})
    # At the top, or LibreOffice shows a message's last line.
    style = cache(lambda shown: book.add_format({"num_format": shown or "General", "valign": "top"}))
    for part, _ in enumerate(range(0, len(edits.add) or 1, MAX_ROWS - 1), 1):
        sheet, at = book.add_worksheet(f"{name} {part}" if part > 1 else name), 0
        widths = [len(column.name) + 1 for column in columns]
        for index, column in enumerate(columns):
            _write_cell(sheet, 0, index, whole_characters(column.name), bold)
        for at, (number, row) in enumerate(islice(rows, MAX_ROWS - 1), 1):
            for index, value in enumerate(values.shortened(row, columns, number, long_values)):
                if cell := values.cell_of(value, columns[index]):
                    _write_cell(sheet, at, index, cell.value, style(cell.format))
                    shown = str(cell.value) if cell.format in values.PLAIN else str(cell.format).ljust(10)
                    widths[index] = max(widths[index], len(shown))
        for index, (column, width) in enumerate(zip(columns, widths, strict=True)):
            sheet.set_column(index, index, min(width + 3, _WIDEST), style(0), {"hidden": column.name == KEY})
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, at, max(len(columns) - 1, 0))


def _write_cell(sheet: Any, row: int, index: int, value: object, style: Any) -> None:
    if not isinstance(value, str):
        (sheet.write_boolean if isinstance(value, bool) else sheet.write_number)(row, index, value, style)
    elif value.startswith("<r>") and value.endswith("</r>"):
        # XlsxWriter would take this for its own markup and copy it into the file unescaped.
        sheet.write_rich_string(row, index, value[0], value[1], value[2:], style)
    else:
        sheet.write_string(row, index, value, style)


def _is_marked(sheet: SheetXml, styles: Styles, header: Header) -> bool:
    """Whether the sheet has more than plain values: a colour, a formula, a link, a rule, a hidden row."""
    in_header, in_rows = styles.of_a_person(in_header=True), styles.of_a_person(in_header=False)
    for number, xml in sheet.rows():
        marks = in_header if number == header.number else in_rows
        if has_formula(xml) or _MARKED_ROW.search(xml) or not marks.isdisjoint(_STYLE.findall(xml)):
            return True
    frame, key = sheet.frame(), header.names.index(KEY) + 1 if KEY in header.names else 0
    columns = [one for one in frame.iter("{*}col") if int(one.get("min")) != key]
    if any(one.get("style", "").encode() in in_rows or one.get("hidden") in ("1", "true") for one in columns):
        return True
    return not all(_USUAL_ELEMENT.fullmatch(local_name(one)) for one in frame.iter("{*}*"))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except CotejarError:
        raise
    except _DAMAGE as error:
        cause = error if type(error) is ValueError else tr("it is not a workbook, is damaged, or has a password")
        raise unreadable(path, str(cause)) from None


class _LazyRow(Mapping[str, object]):
    """Of most rows only the key and the id are asked for, and those are found without parsing."""

    def __init__(self, book: "_Book", sheet: SheetXml, columns: dict[str, re.Pattern[bytes]], xml: bytes) -> None:
        self._book, self._sheet, self._columns, self._xml = book, sheet, columns, xml

    @cached_property
    def _cells(self) -> dict[str, Any]:
        with _reading(self._book.path):
            cells, names = self._sheet.line(self._xml).cells.items(), list(self._columns)
        return {names[index] if index < len(names) else unnamed(index): cell for index, cell in cells}

    def get(self, name: str, default: Any = None) -> Any:
        if (plain := self._columns.get(name)) and (found := plain.search(self._xml)):
            return self._book.shared(int(found[1])) if found[1] else found[2].decode(errors="replace")
        return super().get(name, default)

    def __getitem__(self, name: str) -> object:
        return self._book.value(self._cells[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


class _Book:
    def __init__(self, path: Path, package: Package) -> None:
        self.path, self.package = path, package
        settings = package.tree(package.book).find("{*}workbookPr")
        is_1904 = settings is not None and settings.get("date1904") in ("1", "true")
        self.epoch = datetime(1904, 1, 1) if is_1904 else values.EPOCH
        parts = package.related(package.book, "sharedStrings").values()
        self.text_lists = [ListXml(package, part, b"sst", b"sst", b"si") for part in parts]
        # The texts that cells share are read as far as they are needed: a header needs only the first of them.
        self._read, self._unread = Spool[str](), chain.from_iterable(self._texts())
        self._page = lru_cache(32)(self._stored_page)

    @cached_property
    def styles(self) -> Styles:
        return Styles(self.package)

    def header(self, name: str, columns: Sequence[Column]) -> Header | None:
        sheet, top = SheetXml(self.package, name), {}
        for number, xml in islice(sheet.rows(), TOP_ROWS):
            cells = ((index, value_of(cell, self.shared)) for index, cell in sheet.line(xml).cells.items())
            top[number] = {index: value for index, value in cells if value not in (None, "")}
        lines = [[row.get(index) for index in range(max(row, default=-1) + 1)] for row in top.values()]
        at = header_index(lines, columns)
        return None if at is None else Header(number := [*top][at], named(lines[at], columns), sorted(top[number]))

    def ours(self, columns: Sequence[Column], style: Style) -> tuple[str, Header]:
        """The sheet of that name, or with none given the first that has the columns. It may be empty, or missing."""
        names = list(self.package.sheets)
        wanted = [name for name in names if name.casefold() == style.table_name.casefold()]
        for name in wanted or (names if not style.table else ()):
            if header := self.header(name, columns):
                return name, header
        for name in wanted or (names if len(names) == 1 and not style.table else ()):
            sheet = SheetXml(self.package, name)
            if not any(len(cell) for _, xml in sheet.rows() for cell in sheet.line(xml).cells.values()):
                return name, Header()
        if wanted:
            lacks = tr(
                "The sheet {name!r} of {path} has no header with the columns that this run writes. Name another sheet "
                "with --table."
            )
            raise no_header(lacks.format(name=wanted[0], path=self.path))
        return style.table_name, Header()

    def rows(self, name: str, header: Header) -> Iterator[tuple[int, Row]]:
        if not header.names:
            return
        sheet, letters = SheetXml(self.package, name), (column_letters(at).encode() for at in range(len(header.names)))
        columns = dict(zip(header.names, (re.compile(_PLAIN_CELL % (one, one)) for one in letters), strict=True))
        for number, xml in sheet.rows():
            has_values = b"v>" in xml or b"is>" in xml or any(map(len, sheet.line(xml).cells.values()))
            if has_values and number > header.number:
                yield number, _LazyRow(self, sheet, columns, xml)

    def value(self, cell: Any) -> object:
        with _reading(self.path):
            value = value_of(cell, self.shared)
            if isinstance(value, float) and 0 < value < _LAST_DAY and cell.get("s") in self.styles.of_dates:
                return self.epoch + timedelta(seconds=round(value * 86_400))
        return value

    def shared(self, number: int) -> str:
        if len(page := self._page(number // PAGE_SIZE)) <= number % PAGE_SIZE:
            raise unreadable(self.path, tr("a cell's text is missing"))
        return page[number % PAGE_SIZE]

    def _stored_page(self, number: int) -> list[str]:
        with _reading(self.path):
            self._read.extend(islice(self._unread, max((number + 1) * PAGE_SIZE - len(self._read), 0)))
        return self._read.page(number)

    def _texts(self) -> Iterator[list[str]]:
        for one in self.text_lists:
            for found in map(_SHARED.findall, one.chunks()):
                yield [text_of(one.element(other)) if other else plain.decode() for plain, other, _ in found]
