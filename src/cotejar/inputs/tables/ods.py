"""OpenDocument spreadsheets. calamine would hide their merged cells and codes, and fill the space up to a far cell."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from xml.parsers import expat

from cotejar.inputs.stream import InputFile
from cotejar.inputs.tables.cells import (
    MOST_SPARSE_CELLS,
    InputSheet,
    MergedCell,
    NumberAsCode,
    SheetCells,
    spread,
    time_or_span,
    too_many_cells,
)

CONTENT = "content.xml"
_CELLS = ("table:table-cell", "table:covered-table-cell")
_MARKS = {"text:s": " ", "text:tab": "\t", "text:line-break": "\n"}
_DURATION = re.compile(r"PT(\d+)H(\d+)M([\d.]+)S")
_CODE = re.compile(r"[^\d.,]*0\d[\d /-]*")
_MOST_COLUMNS, _MOST_SPACES = 16_384, 1000


def ods_sheets(source: InputFile) -> list[InputSheet]:
    reader, parser = _Reader(source.name), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = (
        reader.start,
        reader.end,
        reader.words,
    )
    with source.archive.open(CONTENT) as content:
        parser.ParseFile(content)
    return [InputSheet(table.name, table.is_hidden, table.has_cells, table.cells) for table in reader.tables]


@dataclass(slots=True)
class _Table:
    file: str
    name: str
    is_hidden: bool
    rows: list[tuple[range, dict[int, object]]] = field(default_factory=list)  # rows that are alike are kept once
    merges: list[MergedCell] = field(default_factory=list)

    def has_cells(self) -> bool:
        return bool(self.rows)

    def cells(self) -> SheetCells:
        return spread(self.rows, self.merges, self.file)


class _Reader:
    def __init__(self, file: str) -> None:
        self.tables: list[_Table] = []
        self._file = file
        self._hidden: set[str] = set()
        self._style = ""
        self._numbers = range(1, 1)
        self._row: dict[int, object] = {}
        self._column = self._held = 0
        self._cell: Mapping[str, str] = {}
        self._paragraphs: list[list[str]] = []
        self._open: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(tag)
        if tag == "style:style":
            self._style = attributes.get("style:name", "")
        elif attributes.get("table:display") == "false" and tag == "style:table-properties":
            self._hidden.add(self._style)
        elif tag == "table:table":
            is_hidden = attributes.get("table:style-name") in self._hidden
            self.tables.append(_Table(self._file, attributes.get("table:name", ""), is_hidden))
            self._numbers = range(1, 1)
        elif tag == "table:table-row":
            first = self._numbers.stop
            self._numbers = range(first, first + int(attributes.get("table:number-rows-repeated", 1)))
            self._row, self._column = {}, 0
        elif tag in _CELLS:
            self._cell, self._paragraphs = attributes, []
        elif tag == "text:p" and self._is_in_cell():
            self._paragraphs.append([])
        elif tag in _MARKS:
            self.words(_MARKS[tag] * min(int(attributes.get("text:c", 1)), _MOST_SPACES))

    def words(self, text: str) -> None:
        if self._is_in_cell() and self._paragraphs:
            self._paragraphs[-1].append(text)

    def _is_in_cell(self) -> bool:
        """In a cell's own paragraph, and not in a comment or a drawing."""
        outer = next((tag for tag in reversed(self._open) if not tag.startswith("text:")), "")
        return outer in _CELLS and outer != self._open[-1]

    def end(self, tag: str) -> None:
        self._open.pop()
        if tag == "table:table-row" and self._row:
            self.tables[-1].rows.append((self._numbers, self._row))
        elif tag in _CELLS:
            first = self._column
            self._column += int(self._cell.get("table:number-columns-repeated", 1))
            if (value := _value(self._cell, "\n".join(map("".join, self._paragraphs)))) != "":
                self._held += self._column - first
                if self._held > MOST_SPARSE_CELLS or self._column > _MOST_COLUMNS:
                    raise too_many_cells(self._file)
                self._row.update(dict.fromkeys(range(first, self._column), value))
                if (span := int(self._cell.get("table:number-rows-spanned", 1))) > 1:
                    self.tables[-1].merges.append(
                        MergedCell(self._numbers.start, self._numbers.start + span - 1, first)
                    )


def _value(cell: Mapping[str, str], shown: str) -> object:
    if written := cell.get("office:value"):
        number = float(written)
        is_code = _CODE.fullmatch(shown) and int(re.sub(r"\D", "", shown)) == number
        return NumberAsCode(number, shown) if is_code else number
    if written := cell.get("office:date-value"):
        return datetime.fromisoformat(written)
    if span := _DURATION.fullmatch(cell.get("office:time-value", "")):
        length = timedelta(hours=int(span[1]), minutes=int(span[2]), seconds=float(span[3]))
        return time_or_span(length)
    if written := cell.get("office:boolean-value"):
        return written.lower() == "true"
    return cell.get("office:string-value", shown)
