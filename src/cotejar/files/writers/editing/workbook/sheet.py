"""A worksheet's XML, one row at a time."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from lxml import etree

from cotejar.files.source import MAX_WHOLE_BYTES
from cotejar.files.writers.cells import whole_characters
from cotejar.files.writers.editing.workbook.package import Package, add_child, parse

_CHUNK = 1 << 18
_DATA = re.compile(rb"<((?:[\w.-]+:)?)sheetData\b[^>]*?(/?)>")
_ROOT = re.compile(rb"<(?:[\w.-]+:)?worksheet\b[^>]*>")
_NUMBER = re.compile(rb"""\sr\s*=\s*["'](\d+)""")
_FORMULA = re.compile(rb"[<:]f[\s/>]")
_ADDRESS = re.compile(r"\$?([A-Z]+)\$?(\d+)")
# How a workbook spells the characters that XML can't hold.
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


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


class Sheet:
    def __init__(self, package: Package, part: str) -> None:
        self._package, self.part = package, part
        with package.open(part) as file:
            start = b""
            while not (data := _DATA.search(start)):
                start = _more(start, file)
        root = _ROOT.search(start)
        if not root:
            raise ValueError(f"{part} is not a worksheet")
        self._root, self._prefix, self._is_empty = root[0], data[1], bool(data[2])
        self._head, self._rows_start = start[: data.start()], data.end()
        self._tail = b""
        self._end = b"</%bworksheet>" % self._prefix

    def rows(self) -> Iterator[tuple[int, bytes]]:
        """Each row's number and XML."""
        opening = re.compile(rb"<%brow\b[^>]*>|</%bsheetData\s*>" % (self._prefix, self._prefix))
        closing = re.compile(rb"</%brow\s*>" % self._prefix)
        with self._package.open(self.part) as file:
            file.read(self._rows_start)
            text, at, number = b"", 0, 0
            while not self._is_empty:
                start = opening.search(text, at)
                end = start and (start if start[0][1:2] == b"/" or start[0][-2:] == b"/>" else closing.search(text, at))
                if not start or not end:
                    text, at = _more(text[at:], file), 0
                    continue
                at = end.end()
                if start[0].startswith(b"</"):
                    break
                number = int(given[1]) if (given := _NUMBER.search(start[0])) else number + 1
                yield number, text[start.start() : at]
            self._tail = text[at:] + file.read(MAX_WHOLE_BYTES)

    def frame(self) -> Any:
        """The sheet without its rows."""
        if not self._tail:
            deque(self.rows(), 0)
        return parse(self._head + b"<%bsheetData/>" % self._prefix + self._tail)

    def around(self, frame: Any, rows: Iterator[bytes]) -> Iterator[bytes]:
        text = etree.tostring(frame, xml_declaration=True, encoding="UTF-8", standalone=True)
        head, tail = text.split(b"<%bsheetData/>" % self._prefix)
        yield head + b"<%bsheetData>" % self._prefix
        yield from rows
        yield b"</%bsheetData>" % self._prefix + tail

    def line(self, xml: bytes | None = None) -> "Line":
        return Line(parse(self._root + (xml or b"<%brow/>" % self._prefix) + self._end)[0])


class Line:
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


def formulas(sheet: Sheet) -> Iterator[str]:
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
        raise ValueError("a sheet is cut short")
    return text + chunk
