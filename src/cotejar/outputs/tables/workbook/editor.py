"""The editor of `.xlsx` files."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from lxml import etree

from cotejar.errors import CotejarError, InputError
from cotejar.inputs.stream import Spool
from cotejar.messages import tr
from cotejar.outputs.tables.base import Edits, FileEditor, Place, no_header, unnamed, unreadable
from cotejar.outputs.tables.cells import KEY, Column, Row, Style
from cotejar.outputs.tables.workbook import new as xlsx
from cotejar.outputs.tables.workbook.change import HeaderRow, SheetChange, find_header
from cotejar.outputs.tables.workbook.package import Package, Styles
from cotejar.outputs.tables.workbook.sheet import (
    ListXml,
    SheetXml,
    column_letters,
    formula_of,
    has_formula,
    text_of,
    value_of,
    without_results,
)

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
_PLAIN_STRING = re.compile(rb"<si>%b</si>" % _PLAIN_TEXT)
_PLAIN_CELL = rb'%%b(?<=<c r="%%b)\d+"(?: s="\d+")? t="(?:s"><v>(\d+)</v>|inlineStr"><is>%b</is>)' % _PLAIN_TEXT
_VALUE = re.compile(rb"</(?:\w+:)?(?:v|is)>")
_RICH_TEXT = re.compile(rb"<(?:[\w.-]+:)?r[\s/>]")
_PAGE = 64  # shared strings


class Workbook(FileEditor):
    has_tables = True

    @classmethod
    def check(cls, path: Path, style: Style, *, is_replaced: bool) -> None:
        if not _SHEET_NAME.fullmatch(name := style.table_name) or name.casefold() == xlsx.LONG_VALUES:
            wrong = tr("{name!r} can't name a sheet: use up to 28 characters, and none of [ ] : * ? / \\.", name=name)
            raise InputError(wrong)

    def names(self) -> list[str]:
        if self.is_empty:
            return []
        with self._opened() as book:
            header = book.ours(self.columns, self.style)[1]
            return [header.names[index] for index in sorted(header.filled)] if header else []

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        """With the rows that were moved to another sheet."""
        if self.is_empty:
            return
        with self._opened() as book:
            ours, header = book.ours(self.columns, self.style)
            if header:
                yield from book.rows(ours, header)
            for name in book.package.sheets if not self.style.table else ():
                # Cells that were pasted with no header stand as they did in ours.
                other = book.header(name, self.columns) or (header and replace(header, number=0))
                if other and name not in (ours, xlsx.LONG_VALUES):
                    yield from ((None, row) for _, row in book.rows(name, other))

    def formulas(self) -> Mapping[Place, set[str]]:
        with self._opened() as book:
            ours, header = book.ours(self.columns, self.style)
            sheet, names = book.sheet(ours), dict(enumerate(header.names if header else ()))
            rows = ((number, sheet.line(xml).cells) for number, xml in sheet.rows() if has_formula(xml))
            return {
                number: {names[at] for at in names.keys() & cells.keys() if formula_of(cells[at]) is not None}
                for number, cells in rows
            }

    def holds_more(self) -> bool:
        if self.is_empty:
            return False
        with self._opened() as book:
            package, (ours, header) = book.package, book.ours(self.columns, self.style)
            defined = package.tree(package.book).iter("{*}definedName")
            return (
                not header
                or header.number > 1
                or bool(set(package.sheet_names) - {ours, xlsx.LONG_VALUES})
                or not all(map(_USUAL_PART.fullmatch, package.parts))
                or any(name.get("name") != "_xlnm._FilterDatabase" for name in defined)
                or any(map(_RICH_TEXT.search, book.strings()))
                or book.is_marked(ours, header)
            )

    def write(self, draft: Path, edits: Edits) -> None:
        if self.is_empty:
            # XlsxWriter makes the parts that an empty workbook would need, and fits the columns to their cells.
            xlsx.write_workbook(draft, edits.columns, edits.add, self.style, self.warn)
            return
        with self._opened() as book, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as to:
            package, styles, long_values = book.package, Styles(book.package), Spool[Row]()

            def change(name: str, header: HeaderRow | None, edits: Edits) -> list[str]:
                part = package.sheets.get(name) or package.add_sheet(name)
                changed = SheetChange(package, styles, name, header, edits, book.epoch, long_values.extend)
                package.write(to, part, changed.pieces(self.warn))
                return changed.stale.sheets

            for sheet in map(book.sheet, change(*book.ours(self.columns, self.style), edits)):
                if any(without_results(sheet, *row) != row[1] for row in sheet.rows()):
                    rows = (without_results(sheet, *row) for row in sheet.rows())
                    package.write(to, sheet.part, sheet.around(sheet.frame(), rows))
            if long_values:
                change(*book.ours(xlsx.LONG_COLUMNS, Style(xlsx.LONG_VALUES)), Edits(xlsx.LONG_COLUMNS, long_values))
                self.warn(xlsx.TOO_LONG)
            package.recalculate_on_opening()
            package.write_the_rest(to)

    @contextmanager
    def _opened(self) -> Iterator["_Book"]:
        with _reading(self.path), zipfile.ZipFile(self.path) as archive:
            yield _Book(self.path, Package(archive))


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
        if name in self._columns and (found := self._columns[name].search(self._xml)):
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
        self.epoch = datetime(1904, 1, 1) if is_1904 else xlsx.EPOCH
        parts = package.related(package.book, "sharedStrings").values()
        self._lists = [ListXml(package, part, b"sst", b"sst", b"si") for part in parts]
        # A header needs only the first of them.
        self._read, self._unread = Spool[bytes](page_size=_PAGE), self.strings()
        self._page = lru_cache(32)(self._stored_page)

    def strings(self) -> Iterator[bytes]:
        """The XML of the texts that cells share."""
        return chain.from_iterable(one.items(chunk) for one in self._lists for chunk in one.chunks())

    def sheet(self, name: str) -> SheetXml:
        return SheetXml(self.package, self.package.sheets[name])

    def header(self, name: str, columns: Sequence[Column]) -> HeaderRow | None:
        return find_header(self.sheet(name), columns, self.shared)

    def ours(self, columns: Sequence[Column], style: Style) -> tuple[str, HeaderRow | None]:
        """The sheet of that name, or with none given the first that has the columns. It may be empty, or missing."""
        names = list(self.package.sheets)
        wanted = [name for name in names if name.casefold() == style.table_name.casefold()]
        for name in wanted or (names if not style.table else ()):
            if header := self.header(name, columns):
                return name, header
        for name in wanted or (names if len(names) == 1 and not style.table else ()):
            sheet = self.sheet(name)
            if not any(len(cell) for _, xml in sheet.rows() for cell in sheet.line(xml).cells.values()):
                return name, None
        if wanted:
            lacks = tr(
                "The sheet {name!r} of {path} has no header with the columns that this run writes. Name another sheet "
                "with --table."
            )
            raise no_header(lacks.format(name=wanted[0], path=self.path))
        return style.table_name, None

    def rows(self, name: str, header: HeaderRow) -> Iterator[tuple[int, Row]]:
        sheet, letters = self.sheet(name), (column_letters(index).encode() for index in range(len(header.names)))
        columns = dict(zip(header.names, (re.compile(_PLAIN_CELL % (one, one)) for one in letters), strict=True))
        for number, xml in sheet.rows():
            if number > header.number and (_VALUE.search(xml) or any(map(len, sheet.line(xml).cells.values()))):
                yield number, _LazyRow(self, sheet, columns, xml)

    def value(self, cell: Any) -> object:
        with _reading(self.path):
            value = value_of(cell, self.shared)
            if isinstance(value, float) and 0 < value < _LAST_DAY and cell.get("s") in self._dates:
                return self.epoch + timedelta(seconds=round(value * 86_400))
        return value

    def is_marked(self, name: str, header: HeaderRow) -> bool:
        """Whether the sheet has more than plain values: a colour, a formula, a link, a rule, a hidden row."""
        sheet, styles = self.sheet(name), Styles(self.package)
        in_header, in_rows = styles.of_a_person(in_header=True), styles.of_a_person(in_header=False)
        for number, xml in sheet.rows():
            marks = in_header if number == header.number else in_rows
            if has_formula(xml) or _MARKED_ROW.search(xml) or not marks.isdisjoint(_STYLE.findall(xml)):
                return True
        frame, key = sheet.frame(), header.names.index(KEY) + 1 if KEY in header.names else 0
        columns = [one for one in frame.iter("{*}col") if int(one.get("min")) != key]
        if any(one.get("style", "").encode() in in_rows or one.get("hidden") in ("1", "true") for one in columns):
            return True
        return not all(_USUAL_ELEMENT.fullmatch(etree.QName(one).localname) for one in frame.iter("{*}*"))

    @cached_property
    def _dates(self) -> set[str]:
        return Styles(self.package).of_dates()

    def shared(self, number: int) -> str:
        page, at = self._page(number // _PAGE), number % _PAGE
        if at < len(page) and (found := _PLAIN_STRING.match(page[at])):
            return found[1].decode(errors="replace")
        with _reading(self.path):
            if at >= len(page):
                raise ValueError(tr("a cell's text is missing"))
            return text_of(self._lists[0].element(page[at]))

    def _stored_page(self, number: int) -> list[bytes]:
        with _reading(self.path):
            self._read.extend(islice(self._unread, max((number + 1) * _PAGE - len(self._read), 0)))
        return self._read.page(number) if number < self._read.pages else []
