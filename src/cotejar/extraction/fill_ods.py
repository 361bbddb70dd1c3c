"""Sets cells of an OpenDocument spreadsheet for `fill`, and leaves the rest of the file as it is."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from lxml import etree

from cotejar.outputs.tables.base import TOP_ROWS, Edits, FileEditor, Place, header_index, named
from cotejar.outputs.tables.cells import Column, Row, moment, scalar

_OFFICE, _TABLE, _TEXT = (f"{{urn:oasis:names:tc:opendocument:xmlns:{one}:1.0}}" for one in ("office", "table", "text"))
_CONTENT = "content.xml"
_ROWS, _COLUMNS = f"{_TABLE}number-rows-repeated", f"{_TABLE}number-columns-repeated"
_STYLE, _FORMULA = f"{_TABLE}style-name", f"{_TABLE}formula"


class OpenDocument(FileEditor):
    def names(self) -> list[str]:
        return self._opened()[2]

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        raise NotImplementedError("A workbook's rows are known by their numbers.")

    def formulas(self) -> Mapping[Place, set[str]]:
        rows, _, names = self._opened()
        return {
            number: {name for name, cell in zip(names, _cells(row, len(names)), strict=True) if cell.get(_FORMULA)}
            for number, row in enumerate(rows, 1)
        }

    def write(self, draft: Path, edits: Edits) -> None:
        rows, header, names = self._opened()
        new = [column.name for column in edits.columns if column.name not in names]
        # A note beyond the header's last column must not fall under a new one.
        names += [""] * (max(len(_values(row)) for row in rows[header:]) - len(names)) + new
        columns, styles = {column.name: column for column in edits.columns}, dict[str, Any]()
        changes = {**edits.change, header + 1: dict(zip(new, new, strict=True))}
        for number, row in enumerate(rows[header:], header + 1):
            change = changes.get(number) or {}
            for name, cell in zip(names, _cells(row, len(names)), strict=True):
                if name in change:
                    _put(cell, change[name], columns[name], styles.get(name))
                elif cell.get(f"{_OFFICE}value-type", "string") != "string":
                    styles[name] = cell.get(_STYLE)
        root = rows[0].getroottree()
        # A formula with no result is worked out when the file is opened.
        for cell in root.iterfind(f".//*[@{_FORMULA}]"):
            _put(cell, None, Column(""), None)
        with zipfile.ZipFile(self.path) as old, zipfile.ZipFile(draft, "w") as copy:
            for member in old.infolist():
                is_changed = member.filename == _CONTENT
                copy.writestr(member, etree.tostring(root, encoding="UTF-8") if is_changed else old.read(member))

    def _opened(self) -> tuple[list[Any], int, list[str]]:
        """The sheet's rows down to its last value, the header's place among them, and its names."""
        with zipfile.ZipFile(self.path) as archive, archive.open(_CONTENT) as content:
            root = etree.parse(content, etree.XMLParser(resolve_entities=False))
        table = next(one for one in root.iter(f"{_TABLE}table") if one.get(f"{_TABLE}name") == self.style.table)
        stored = [*table.iter(f"{_TABLE}table-row")]
        last = max((at for at, row in enumerate(stored) if row.find(f"*/{_TEXT}p") is not None), default=0)
        rows = _single(stored, _ROWS, sum(int(row.get(_ROWS, 1)) for row in stored[: last + 1]))
        top = [*map(_values, rows[:TOP_ROWS])]
        header = header_index(top, self.columns)
        return rows, header or 0, [] if header is None else named(top[header], self.columns)


def _single(elements: Iterable[Any], repeat: str, count: int) -> list[Any]:
    """The first rows or cells, each with an element of its own. A file has one for all that are alike in a run."""
    found: list[Any] = []
    for element in elements:
        for left in reversed(range(int(element.get(repeat, 1)))):
            if len(found) == count:
                return found
            element.attrib.pop(repeat, None)
            found.append(deepcopy(element) if left else element)
            if left:
                element.addprevious(found[-1])
                element.set(repeat, str(left))
    return found


def _cells(row: Any, count: int) -> list[Any]:
    cells = _single([*row], _COLUMNS, count)
    return cells + [etree.SubElement(row, f"{_TABLE}table-cell") for _ in range(count - len(cells))]


def _values(row: Any) -> list[str]:
    """As they are shown, up to the last."""
    shown = [(" ".join("".join(one.itertext()) for one in cell.iterfind(f"{_TEXT}p")), cell) for cell in row]
    last = max((at for at, (text, _) in enumerate(shown) if text), default=-1)
    return [text for text, cell in shown[: last + 1] for _ in range(int(cell.get(_COLUMNS, 1)))]


def _put(cell: Any, value: Any, column: Column, style: str | None) -> None:
    """`style` is that of the numbers above, for a cell that has none."""
    cell[:] = [one for one in cell if one.tag != f"{_TEXT}p"]
    for name in [name for name in cell.attrib if re.search("value(-type)?$", name)]:
        del cell.attrib[name]
    if (value := scalar(value)) is None:
        return
    kind, attribute, stored = "string", "string-value", str(value)
    if isinstance(value, bool):
        kind, attribute, stored = "boolean", "boolean-value", stored.lower()
    elif isinstance(value, int | float):
        kind, attribute = "float", "value"
    elif column.format in ("date", "date-time") and moment(value):
        kind, attribute, stored = "date", "date-value", stored.replace(" ", "T")
    elif column.format == "time" and re.fullmatch(r"\d\d:\d\d:\d\d", stored):
        kind, attribute, stored = "time", "time-value", "PT{}H{}M{}S".format(*stored.split(":"))
    stored = re.sub("[\0-\x08\x0b-\x1f\ufffe\uffff]", "", stored)
    cell.attrib.update({f"{_OFFICE}value-type": kind, f"{_OFFICE}{attribute}": stored})
    etree.SubElement(cell, f"{_TEXT}p").text = stored if kind == "string" else str(value)
    if style and kind != "string" and not cell.get(_STYLE):
        cell.set(_STYLE, style)
