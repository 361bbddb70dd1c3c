"""A workbook as the zip archive of XML parts that it is, and a sheet's XML, one row at a time."""

import html
import io
import posixpath
import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from cotejar.inputs.table import MAX_UNPACKED_BYTES, MAX_WHOLE_BYTES
from cotejar.inputs.tables.workbook import column_index, column_letters
from cotejar.messages import tr
from cotejar.outputs.tables.cells import MAX_COLUMNS

_PARSER = etree.XMLParser(resolve_entities=False)
_TYPES = "[Content_Types].xml"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
# Excel mends a workbook whose elements are out of order. These are the ones that come before calcPr.
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
_CHUNK = 1 << 18
_CDATA_OR_COMMENT = re.compile(rb"<!(?:\[CDATA\[(.*?)]]>|--.*?-->)", re.DOTALL)
_NUMBER = re.compile(rb"""[^>]*?\sr\s*=\s*["'](\d+)""")
# A search is quickest from a rare character.
_FORMULA = re.compile(rb"f(?<=[<:]f)[\s/>]")
_DECLARATION = re.compile(rb"!(?<=<!)")
_FORMULA_TEXT = re.compile(rb"<(?:\w+:)?f\b[^>]*>([^<]*)")


def add_child(parent: Any, tag: str, /, **attributes: str) -> Any:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def local_name(element: Any) -> str:
    return str(etree.QName(element).localname)


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(tr("it unpacks to over {most} MB", most=MAX_UNPACKED_BYTES >> 20))
        self._archive, self.parts = archive, {member.filename: member.file_size for member in archive.infolist()}
        self._trees: dict[str, Any] = {}
        self._changed, self._left_out = set[str](), set[str]()
        self._new_sheets: dict[str, bytes] = {}
        [self.book] = self.related("", "officeDocument").values()
        listed, parts = self.tree(self.book).findall("{*}sheets/{*}sheet"), self.related(self.book, "worksheet")
        [self._link] = {key for sheet in listed for key in sheet.attrib if key.endswith("}id")}
        # Each worksheet's part, by the sheet's name. A sheet that is only a chart is among the names alone.
        self.sheets = {one.get("name"): parts[id] for one in listed if (id := one.get(self._link)) in parts}
        self.sheet_names: list[str] = [one.get("name") for one in listed]

    def open(self, part: str) -> IO[bytes]:
        return io.BytesIO(self._new_sheets[part]) if part in self._new_sheets else self._archive.open(part)

    def tree(self, part: str) -> Any:
        if part not in self._trees:
            if self.parts[part] > MAX_WHOLE_BYTES:
                raise ValueError(tr("{part} is over {most} MB", part=part, most=MAX_WHOLE_BYTES >> 20))
            self._trees[part] = etree.fromstring(self._archive.read(part), _PARSER)
        return self._trees[part]

    def change(self, part: str) -> Any:
        """The part's tree, which is saved as it is left."""
        self._changed.add(part)
        return self.tree(part)

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of that kind that it links to, by the link's id."""
        links, folder = self.tree(_links(part)) if _links(part) in self.parts else (), posixpath.dirname(part)
        own = (one for one in links if one.get("Type", "").endswith(f"/{kind}"))
        targets = {one.get("Id"): unquote(one.get("Target")) for one in own}
        return {id: posixpath.normpath(posixpath.join("/", folder, path)).lstrip("/") for id, path in targets.items()}

    def defined_names(self) -> list[Any]:
        return list(self.change(self.book).iter("{*}definedName"))

    def add_sheet(self, name: str) -> None:
        links, folder = self.change(_links(self.book)), posixpath.dirname(self.book)
        paths = (posixpath.join(folder, f"worksheets/sheet{n}.xml") for n in count(1))
        part = self.sheets[name] = next(one for one in paths if one not in self.parts and one not in self._new_sheets)
        id = next(f"rId{n}" for n in count(1) if all(link.get("Id") != f"rId{n}" for link in links))
        kind = f"{etree.QName(self._link).namespace}/worksheet"
        add_child(links, "Relationship", Id=id, Type=kind, Target=f"/{part}")
        add_child(self.change(_TYPES), "Override", PartName=f"/{part}", ContentType=_SHEET_TYPE)
        listed = self.tree(self.book).find("{*}sheets")
        number = max(int(sheet.get("sheetId", 0)) for sheet in listed) + 1
        sheet = add_child(listed, "sheet", name=name, sheetId=str(number), **{self._link: id})
        self._new_sheets[part] = f'<worksheet xmlns="{etree.QName(sheet).namespace}"><sheetData/></worksheet>'.encode()

    def drop_calculation_chain(self) -> None:
        """A list of the cells with formulas, which Excel makes again, but takes for damage if one has moved."""
        for id, part in self.related(self.book, "calcChain").items():
            self._left_out.add(part)
            for owner, key, value in ((_links(self.book), "Id", id), (_TYPES, "PartName", f"/{part}")):
                root = self.change(owner)
                root[:] = [one for one in root if one.get(key) != value]

    def write(self, to: zipfile.ZipFile, part: str, pieces: Iterable[bytes]) -> None:
        """Put these in the place of a part."""
        self._left_out.add(part)
        is_huge = self.parts.get(part, 0) > MAX_UNPACKED_BYTES // 2
        with io.BufferedWriter(to.open(part, "w", force_zip64=is_huge), 1 << 16) as file:
            file.writelines(pieces)

    def write_the_rest(self, to: zipfile.ZipFile) -> None:
        """A spreadsheet is asked to work out the formulas again when it opens the file."""
        book = self.change(self.book)
        if (setting := book.find("{*}calcPr")) is None:
            *_, before = (one for one in book.iterfind("{*}*") if local_name(one) in _BEFORE_CALCULATION)
            before.addnext(setting := add_child(book, "calcPr"))
        setting.set("fullCalcOnLoad", "1")
        for part in [part for part in self.parts if part not in self._left_out]:
            with io.BytesIO(_serialised(self.tree(part))) if part in self._changed else self.open(part) as old:
                self.write(to, part, iter(partial(old.read, _CHUNK), b""))


def _serialised(root: Any) -> bytes:
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True))


def _links(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", f"{posixpath.basename(part)}.rels")


class ListXml:
    """A part that is mostly one long list, cut into its items without being parsed."""

    def __init__(self, package: Package, part: str, root: bytes, holder: bytes, item: bytes) -> None:
        self._package, self.part = package, part
        with package.open(part) as file:
            start = b""
            while not (data := re.search(rb"<((?:[\w.-]+:)?)%b\b[^>]*?(/?)>" % holder, start)):
                start = _read_more(start, file)
        if not (opening := re.search(rb"<((?:[\w.-]+:)?%b)\b[^>]*>" % root, start)):
            raise ValueError(tr("{part} is not a worksheet", part=part))
        self._root, self._end = opening[0], b"</%b>" % opening[1]
        self.prefix, self._is_empty = data[1], bool(data[2])
        self._item, self._list_end = b"<" + self.prefix + item, b"</" + self.prefix + holder
        self._head, self._start, self._tail = start[: data.start()], data.end(), b""

    def element(self, xml: bytes) -> Any:
        return etree.fromstring(self._root + xml + self._end, _PARSER)[0]

    def chunks(self) -> Iterator[bytes]:
        """Each has some hundreds of whole items."""
        with self._package.open(self.part) as file:
            file.read(self._start)
            text, end = b"", 0 if self._is_empty else -1
            while end < 0:
                text = sure = _read_more(text, file)
                if _DECLARATION.search(text):  # once these are plain text, every "<" opens a tag
                    text = _CDATA_OR_COMMENT.sub(lambda one: html.escape((one[1] or b"").decode()).encode(), text)
                    sure = text.partition(b"<!")[0]
                end = sure.find(self._list_end)
                cut = end if end >= 0 else max(sure.rfind(self._item), 0)
                yield text[:cut]
                text = text[cut:]
            text += file.read(MAX_WHOLE_BYTES)
            self._tail = text if self._is_empty else text.partition(b">")[2]


class Run(NamedTuple):
    """The rows that follow row `after`, up to `last`."""

    after: int
    last: int
    xml: bytes


class SheetXml(ListXml):
    def __init__(self, package: Package, name: str) -> None:
        super().__init__(package, package.sheets[name], b"worksheet", b"sheetData", b"row")

    def runs(self) -> Iterator[Run]:
        last = 0
        for xml in self.chunks():
            if (at := xml.rfind(self._item)) >= 0:
                after, given = last, _NUMBER.match(xml, at)
                yield Run(after, last := int(given[1]) if given else self._numbered(after, 0, xml)[-1][0], xml)

    def rows(self, is_copied: Callable[[Run], bool] = lambda _: False) -> Iterator[tuple[int, bytes]]:
        """Each row's number and XML. A run that `is_copied` comes whole, as if it were its last row."""
        return chain.from_iterable([run[1:]] if is_copied(run) else self._numbered(*run) for run in self.runs())

    def backwards(self, run: Run) -> Iterator[tuple[int, bytes]]:
        yield run.last, run.xml[(at := run.xml.rfind(self._item)) :]
        yield from reversed(self._numbered(run.after, run.last - 1, run.xml[:at]))

    def _numbered(self, number: int, last: int, chunk: bytes) -> list[tuple[int, bytes]]:
        """The rows after that `number`. If they are as many as lead to the `last`, none has to be asked for its own."""
        rows = [self._item + rest for rest in chunk.split(self._item)[1:]]
        if len(rows) == last - number:
            return list(enumerate(rows, number + 1))
        return [(number := int(given[1]) if (given := _NUMBER.match(xml)) else number + 1, xml) for xml in rows]

    def formulas(self) -> Iterator[tuple[int, str]]:
        """Each after the number of its row."""
        rows = (row for row in self.rows(lambda run: not has_formula(run.xml)) if has_formula(row[1]))
        return ((number, html.unescape(text.decode())) for number, xml in rows for text in _FORMULA_TEXT.findall(xml))

    def without_results(self, number: int, xml: bytes) -> bytes:
        """The row, with no stored result of a formula."""
        cells = (line := self.line(xml)).formulas if has_formula(xml) else {}
        stored = [index for index in cells if line.cells[index].findtext("{*}v")]
        for index in stored:
            line.drop_result(index)
        return line.xml(number) if stored else xml

    def frame(self) -> Any:
        """The sheet without its rows."""
        if not self._tail:
            deque(self.chunks(), 0)
        return etree.fromstring(self._head + b"<%bsheetData/>" % self.prefix + self._tail, _PARSER)

    def around(self, frame: Any, rows: Iterator[bytes]) -> Iterator[bytes]:
        head, tail = _serialised(frame).split(b"<%bsheetData/>" % self.prefix)
        yield head + b"<%bsheetData>" % self.prefix
        yield from rows
        yield b"</%bsheetData>" % self.prefix + tail

    def line(self, xml: bytes | None = None) -> "RowXml":
        return RowXml(self.element(xml or self._item + b"/>"))


class RowXml:
    """One row, as elements."""

    def __init__(self, element: Any) -> None:
        self._element = element
        self.cells: dict[int, Any] = {}
        index = -1
        for cell in element.iterchildren("{*}c"):
            index = column_index(address.rstrip("0123456789")) if (address := cell.get("r")) else index + 1
            if not 0 <= index < MAX_COLUMNS:  # a damaged address
                raise IndexError(address)
            self.cells[index] = cell

    @property
    def formulas(self) -> dict[int, Any]:
        return {index: formula for index, cell in self.cells.items() if (formula := formula_of(cell)) is not None}

    def cell(self, index: int) -> Any:
        if index not in self.cells:
            self.cells[index] = add_child(self._element, "c")
        return self.cells[index]

    def drop_result(self, index: int) -> None:
        del self.cells[index][1:]
        self.cells[index].attrib.pop("t", None)

    def xml(self, number: int, *, shown: bool = False) -> bytes:
        row = self._element
        row.set("r", str(number))
        for name in ("spans", *["hidden"] * shown):
            row.attrib.pop(name, None)
        for index, cell in self.cells.items():
            cell.set("r", f"{column_letters(index)}{number}")
        row[:] = [*(self.cells[index] for index in sorted(self.cells)), *row.findall("{*}extLst")]
        # Cut from its parent's text, or each row would declare the namespaces again.
        text: bytes = etree.tostring(row.getparent(), encoding="UTF-8")
        return text[text.index(b">") + 1 : text.rindex(b"<")]


def has_formula(xml: bytes) -> bool:
    return bool(_FORMULA.search(xml))


def formula_of(cell: Any) -> Any:
    return cell[0] if len(cell) and cell[0].tag.endswith("}f") else None


def _read_more(text: bytes, file: Any) -> bytes:
    chunk: bytes = file.read(max(_CHUNK, len(text)))
    if not chunk or len(text) > MAX_WHOLE_BYTES:
        raise ValueError(tr("a sheet is cut short"))
    return text + chunk
