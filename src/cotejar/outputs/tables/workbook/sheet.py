"""A worksheet's XML, one row at a time, and the formulas in it."""

import html
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from lxml import etree

from cotejar.inputs.table import MAX_WHOLE_BYTES
from cotejar.messages import tr
from cotejar.outputs.tables.cells import whole_characters
from cotejar.outputs.tables.workbook.package import Package, add_child, parse

_CHUNK = 1 << 18
_CDATA_OR_COMMENT = re.compile(rb"<!(?:\[CDATA\[(.*?)]]>|--.*?-->)", re.DOTALL)
_NUMBER = re.compile(rb"""[^>]*?\sr\s*=\s*["'](\d+)""")
# A search is quickest from a rare character.
_FORMULA = re.compile(rb"f(?<=[<:]f)[\s/>]")
_DECLARATION = re.compile(rb"!(?<=<!)")
_TOKEN = re.compile(r"[\w.]+|\S")
_ADDRESS = re.compile(r"\$?([A-Z]+)\$?(\d+)")
# How a workbook spells the characters that XML can't hold.
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_TEXT = re.compile(r'"[^"]*"')
_OTHER_SHEETS = re.compile(r"('[^']*'|[\w.]+)![$\w:]+")
_THIS_ROW = re.compile(r"[\w.]*\[\[#This Row\],(\[[^]]*\]:?)+\]")
_ROW_OF_A_CELL = re.compile(r"(?<![\w.])\$?[A-Z]{1,3}\$?(\d+)(?![\w(])")
_OF_MANY_ROWS = re.compile(r"\[|[A-Z]:\$?[A-Z]+\b(?!\$)|\b(INDIRECT|OFFSET)\(")


@dataclass(frozen=True, slots=True)
class Area:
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


@cache
def column_index(letters: str) -> int:
    return (column_index(letters[:-1]) + 1) * 26 + ord(letters[-1]) - ord("A") if letters else -1


def column_letters(index: int) -> str:
    return column_letters(index // 26 - 1) + chr(ord("A") + index % 26) if index >= 0 else ""


class ListXml:
    """A part that is mostly one long list, cut into its items without being parsed."""

    def __init__(self, package: Package, part: str, root: bytes, holder: bytes, item: bytes) -> None:
        self._package, self.part = package, part
        with package.open(part) as file:
            start = b""
            while not (data := re.search(rb"<((?:[\w.-]+:)?)%b\b[^>]*?(/?)>" % holder, start)):
                start = _more(start, file)
        if not (opening := re.search(rb"<((?:[\w.-]+:)?%b)\b[^>]*>" % root, start)):
            raise ValueError(tr("{part} is not a worksheet", part=part))
        self._root, self._end = opening[0], b"</%b>" % opening[1]
        self.prefix, self._is_empty = data[1], bool(data[2])
        self._item, self._list_end = b"<" + self.prefix + item, b"</" + self.prefix + holder
        self._head, self._start, self._tail = start[: data.start()], data.end(), b""

    def items(self, chunk: bytes) -> list[bytes]:
        return [self._item + rest for rest in chunk.split(self._item)[1:]]

    def element(self, xml: bytes) -> Any:
        return parse(self._root + xml + self._end)[0]

    def chunks(self) -> Iterator[bytes]:
        """Each has some hundreds of whole items."""
        with self._package.open(self.part) as file:
            file.read(self._start)
            text, end = b"", 0 if self._is_empty else -1
            while end < 0:
                text = sure = _more(text, file)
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
    def __init__(self, package: Package, part: str) -> None:
        super().__init__(package, part, b"worksheet", b"sheetData", b"row")

    def runs(self) -> Iterator[Run]:
        last = 0
        for xml in self.chunks():
            if (at := xml.rfind(self._item)) >= 0:
                after, given = last, _NUMBER.match(xml, at)
                yield Run(after, last := int(given[1]) if given else self._numbered(after, xml)[-1][0], xml)

    def rows(self, is_copied: Callable[[Run], bool] = lambda _: False) -> Iterator[tuple[int, bytes]]:
        """Each row's number and XML. A run that `is_copied` comes whole, as if it were its last row."""
        for run in self.runs():
            yield from [(run.last, run.xml)] if is_copied(run) else self._numbered(run.after, run.xml)

    def backwards(self, run: Run) -> Iterator[tuple[int, bytes]]:
        yield run.last, run.xml[(at := run.xml.rfind(self._item)) :]
        yield from reversed(self._numbered(run.after, run.xml[:at]))

    def _numbered(self, last: int, chunk: bytes) -> list[tuple[int, bytes]]:
        return [(last := int(r[1]) if (r := _NUMBER.match(xml)) else last + 1, xml) for xml in self.items(chunk)]

    def frame(self) -> Any:
        """The sheet without its rows."""
        if not self._tail:
            deque(self.chunks(), 0)
        return parse(self._head + b"<%bsheetData/>" % self.prefix + self._tail)

    def around(self, frame: Any, rows: Iterator[bytes]) -> Iterator[bytes]:
        text = etree.tostring(frame, xml_declaration=True, encoding="UTF-8", standalone=True)
        head, tail = text.split(b"<%bsheetData/>" % self.prefix)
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
            self.cells[index] = cell

    @property
    def formulas(self) -> list[Any]:
        return [formula for cell in self.cells.values() if (formula := formula_of(cell)) is not None]

    def cell(self, index: int) -> Any:
        if index not in self.cells:
            self.cells[index] = add_child(self._element, "c")
        return self.cells[index]

    def values(self, shared: Callable[[int], str]) -> dict[int, object]:
        found = ((index, value_of(cell, shared)) for index, cell in self.cells.items())
        return {index: value for index, value in found if value not in (None, "")}

    def xml(self, number: int, *, shown: bool = False) -> bytes:
        row = self._element
        row.set("r", str(number))
        for name in ("spans", *["hidden"] * shown):
            row.attrib.pop(name, None)
        for index, cell in self.cells.items():
            cell.set("r", f"{column_letters(index)}{number}")
        others = row.findall("{*}extLst")
        row[:] = [*(self.cells[index] for index in sorted(self.cells)), *others]
        # Cut from its parent's text, or each row would declare the namespaces again.
        text: bytes = etree.tostring(row.getparent(), encoding="UTF-8")
        return text[text.index(b">") + 1 : text.rindex(b"<")]


def has_formula(row: bytes) -> bool:
    return bool(_FORMULA.search(row))


def formulas(sheet: SheetXml) -> Iterator[str]:
    return (one.text or "" for _, xml in sheet.rows() if has_formula(xml) for one in sheet.line(xml).formulas)


def formula_of(cell: Any) -> Any:
    return cell[0] if len(cell) and cell[0].tag.endswith("}f") else None


def value_of(cell: Any, shared: Callable[[int], str]) -> object:
    """Of a formula, its stored result."""
    kind = cell.get("t", "n")
    if kind == "inlineStr":
        return text_of(cell)
    value = next((one.text for one in cell if one.tag.endswith("}v")), None)
    if not value or kind not in ("s", "b", "n"):
        return value
    return shared(int(value)) if kind == "s" else value in ("1", "true") if kind == "b" else float(value)


def text_of(element: Any) -> str:
    """Without the reading aids of Japanese."""
    text = "".join(run.text or "" for run in element.iter("{*}t") if not run.getparent().tag.endswith("}rPh"))
    return _ESCAPED.sub(_unescaped, text) if "_x" in text else text


def put_value(cell: Any, value: str | float | bool | None) -> None:
    del cell[:]
    cell.attrib.pop("t", None)
    if isinstance(value, str):
        cell.set("t", "inlineStr")
        run = add_child(add_child(cell, "is"), "t")
        run.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        run.text = escaped(value)
    elif value is not None:
        add_child(cell, "v").text = str(int(value) if isinstance(value, bool) else value)
        if isinstance(value, bool):
            cell.set("t", "b")


def escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _unescaped(found: re.Match[str]) -> str:
    return whole_characters(chr(int(found[1], 16)))


def _more(text: bytes, file: Any) -> bytes:
    chunk: bytes = file.read(max(_CHUNK, len(text)))
    if not chunk or len(text) > MAX_WHOLE_BYTES:
        raise ValueError(tr("a sheet is cut short"))
    return text + chunk


class StaleResults:
    """Formulas' stored results that new rows may make false.

    Excel is asked to work them out again, but LibreOffice, a preview and pandas would show them as they are.
    So they go.
    """

    def __init__(self, package: Package, sheet: str) -> None:
        """`sheets` are the others that depend on that one, however indirectly."""
        self._shared: set[str] = set()
        uses: dict[str, list[Iterable[str]]] = defaultdict(list)
        for name, part in package.sheets.items():
            uses[name].append(formulas(SheetXml(package, part)) if name != sheet else ())
            for table in package.related(part, "table").values():
                uses[package.tree(table).get("displayName")].append([name.replace("'", "''")])
        for defined in package.tree(package.book).iterfind("{*}definedNames/*"):
            uses[defined.get("name")].append([defined.text or ""])
        mentions, users = _finder(uses), defaultdict(set)
        for name, texts in uses.items():
            for used in chain.from_iterable(map(mentions, chain(*texts))):
                users[used].add(name)
        stale, waiting = {sheet}, [sheet]
        while waiting:
            waiting += (new := users[waiting.pop()] - stale)
            stale |= new
        self._elsewhere, self._own = _finder(stale - {sheet}), _finder([sheet])
        self.sheets = [name for name in package.sheets if name in stale and name != sheet]

    def in_own_sheet(self, sheet: SheetXml, is_copied: Callable[[Run], bool]) -> Iterator[tuple[int, bytes]]:
        """Its rows. One keeps its results if its formulas look only at that row, and at sheets that don't change."""
        for number, xml in sheet.rows(lambda run: is_copied(run) and not has_formula(run.xml)):
            stale = has_formula(xml) and [one for one in sheet.line(xml).formulas if not self._is_local(one, number)]
            yield number, without_results(sheet, number, xml) if stale else xml

    def _is_local(self, formula: Any, number: int) -> bool:
        """A formula that is shared by several cells is spelled only in the first."""
        if not formula.text:
            return formula.get("si") not in self._shared
        text = _THIS_ROW.sub("", _TEXT.sub("", formula.text))
        here = _OTHER_SHEETS.sub(lambda found: found[0] if self._own(found[1]) else "", text)
        is_local = not (self._elsewhere(text) or _OF_MANY_ROWS.search(here))
        is_local = is_local and all(int(row) == number for row in _ROW_OF_A_CELL.findall(here))
        if not is_local and formula.get("si"):
            self._shared.add(formula.get("si"))
        return is_local


def without_results(sheet: SheetXml, number: int, xml: bytes) -> bytes:
    if not has_formula(xml):
        return xml
    line = sheet.line(xml)
    results = [(cell, cell.find("{*}v")) for cell in line.cells.values() if formula_of(cell) is not None]
    stored = [(cell, result) for cell, result in results if result is not None and result.text]
    for cell, result in stored:
        cell.remove(result)
        cell.attrib.pop("t", None)
    return line.xml(number) if stored else xml


def _finder(names: Iterable[str]) -> Callable[[str], list[str]]:
    """Of those names in a formula, in a time that doesn't grow with their number."""
    spelled = defaultdict(list)
    for name in names:
        spelled[tuple(_TOKEN.findall(name.replace("'", "''").casefold()))].append(name)
    lengths = set(map(len, spelled))

    def find(formula: str) -> list[str]:
        tokens = tuple(_TOKEN.findall(formula.casefold()))
        return [name for n in lengths for at in range(len(tokens)) for name in spelled.get(tokens[at : at + n], ())]

    return find
