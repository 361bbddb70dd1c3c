"""Values as Excel's cells, and the cell formats that a workbook's sheets share."""

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Any, NamedTuple

from cotejar.inputs.stream import Spool
from cotejar.messages import tr
from cotejar.outputs.tables.cells import MAX_CELL, MAX_DIGITS, PIECE, Column, Row, moment, scalar, whole_characters
from cotejar.outputs.tables.workbook.package import Package, add_child, local_name

LONG_VALUES = "long values"
LONG_COLUMNS = (Column("record", "integer"), Column("column"), Column("part", "integer"), Column("value", "string"))
EPOCH = datetime(1899, 12, 30)

# The number of one of Excel's own formats, or a pattern. Its own day follows the reader's regional settings.
NumberFormat = int | str
GENERAL, INTEGER, DAY, TIME, TEXT = 0, 1, 14, 20, 49
PLAIN = (GENERAL, INTEGER, TEXT)

_MOMENT = "yyyy-mm-dd hh:mm:ss"
_FIRST_YEAR = 1904  # the first that both of Excel's calendars have
_FIRST_OWN_FORMAT = 164
_BUILT_IN_DATES = (14, 15, 16, 17, 22)
_LITERAL = re.compile(r'"[^"]*"|\[[^]]*]|\\.')
# An amber that is in no spreadsheet's palette, so that it is told from a person's.
_DOUBTFUL = "FFFFE49A"
_USUAL_SETTING = re.compile("vertical=(top|bottom)|horizontal=general|locked=(1|true)|.*=(0|false)")
# How a workbook spells the characters that XML can't hold.
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class ExcelCell(NamedTuple):
    value: str | int | float | bool
    format: NumberFormat = GENERAL


def cell_of(value: object, column: Column, epoch: datetime = EPOCH) -> ExcelCell | None:
    """Of a value that is `shortened`."""
    if value is None or isinstance(value, bool | float):
        return None if value is None else ExcelCell(value)
    if isinstance(value, int) and abs(value) < 10**MAX_DIGITS:
        return ExcelCell(value, GENERAL if column.kind == "number" and abs(value) < 10**11 else INTEGER)  # not 6E+11
    may_be_date = column.format in ("date", "date-time") or column.kind == "any"
    if may_be_date and (when := moment(value)) and when.year >= _FIRST_YEAR:
        if not isinstance(when, datetime):
            return ExcelCell((when - epoch.date()).days, DAY)
        # A cell has no time zone, so it holds the time on the writer's clock, and its format shows the offset.
        zone = f' "{when:%z}"' if when.tzinfo else ""
        return ExcelCell((when.replace(tzinfo=None) - epoch) / timedelta(days=1), _MOMENT + zone)
    # Text stays text when someone edits the cell, but older versions show a long cell of that format as ####.
    return ExcelCell(str(value), TEXT if len(str(value)) < 256 else GENERAL)


def time_cell(value: object) -> ExcelCell | None:
    """A time of day, as the share of the day that Excel keeps."""
    clock = re.fullmatch(r"(\d\d):(\d\d):(\d\d)", str(value))
    return clock and ExcelCell((int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])) / 86_400, TIME)


def shortened(row: Row, columns: Sequence[Column], number: int, long_values: Spool[Row]) -> list[object]:
    """The row's values as they fit a cell. A longer one goes to `long_values`, as rows of `LONG_COLUMNS`."""
    values: list[object] = [scalar(row.get(column.name)) for column in columns]
    for at, value in enumerate(values):
        if isinstance(value, str) and len(value) > PIECE and len(value.encode("utf-16-le")) > 2 * MAX_CELL:
            place, pieces = {"record": number, "column": columns[at].name}, re.findall(f"(?s).{{1,{PIECE}}}", value)
            long_values.extend(place | {"part": part, "value": piece} for part, piece in enumerate(pieces, 1))
            values[at] = f"{pieces[0]}… [whole in sheet '{LONG_VALUES}', record {number}]"
    return values


def value_of(cell: Any, shared: Callable[[int], str]) -> object:
    """Of a formula, its stored result."""
    kind = cell.get("t", "n")
    if kind == "inlineStr":
        return text_of(cell)
    value = cell.findtext("{*}v") or None
    if not value or kind not in ("s", "b", "n"):
        return value
    return shared(int(value)) if kind == "s" else value in ("1", "true") if kind == "b" else float(value)


def text_of(element: Any) -> str:
    """Without the reading aids of Japanese."""
    text = "".join(run.text or "" for run in element.iter("{*}t") if not run.getparent().tag.endswith("}rPh"))
    return whole_characters(_ESCAPED.sub(lambda found: chr(int(found[1], 16)), text))


def put_value(cell: Any, value: str | float | bool | None) -> None:
    del cell[:]
    cell.attrib.pop("t", None)
    if isinstance(value, str):
        cell.set("t", "inlineStr")
        run = add_child(add_child(cell, "is"), "t")
        run.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        run.text = escaped(value)
    elif isinstance(value, bool):
        cell.set("t", "b")
        add_child(cell, "v").text = str(int(value))
    elif value is not None:
        add_child(cell, "v").text = str(value)


def escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


class Styles:
    """A style is known by its number. One is added only if there is none like it, since Excel allows only so many."""

    def __init__(self, package: Package) -> None:
        if not (parts := package.related(package.book, "styles")):
            raise ValueError(tr("it has no styles; open it in a spreadsheet and save it"))
        self._root = package.change(next(iter(parts.values())))
        self._styles = self._root.findall("{*}cellXfs/{*}xf")
        self._codes = {int(one.get("numFmtId")): one.get("formatCode") for one in self._root.iterfind("{*}numFmts/*")}
        self.with_format, self.coloured = cache(self._with_format), cache(self._coloured)

    def format_of(self, style: int) -> int:
        number = int(self._styles[style].get("numFmtId", GENERAL))
        # LibreOffice gives even these a number of its own.
        return {"general": GENERAL, "0": INTEGER, "@": TEXT}.get(self._codes.get(number, "").lower(), number)

    def shows_date(self, style: int) -> bool:
        number = self.format_of(style)
        return number in _BUILT_IN_DATES or bool(re.search("(?i)[dy]", _LITERAL.sub("", self._codes.get(number, ""))))

    @cached_property
    def of_dates(self) -> set[str]:
        """The styles that show a date, as cells name them."""
        return {str(style) for style in range(len(self._styles)) if self.shows_date(style)}

    def of_a_person(self, *, in_header: bool) -> set[bytes]:
        """The styles that Cotejar gives no cell, as cells name them."""
        fonts, fills, borders = (self._root.findall(f"{{*}}{name}/*") for name in ("fonts", "fills", "borders"))
        ignored = ("family", "charset", "scheme", *["b"] * in_header)

        def look(font: Any) -> dict[str, object]:
            parts = (part for part in font if local_name(part) not in ignored)
            return {local_name(part): part.get("val") or part.get("rgb") or part.get("theme") for part in parts}

        def is_own(number: int, style: Any) -> bool:
            return (
                (number in (*PLAIN, DAY) or self._codes.get(number, "").startswith(_MOMENT))
                and look(fonts[int(style.get("fontId", 0))]) == look(fonts[0])
                and not any(len(one) or one.get("patternType", "none") != "none" for one in fills[_fill_of(style)])
                and not any(side.get("style") for side in borders[int(style.get("borderId", 0))])
                and all(_USUAL_SETTING.fullmatch("=".join(pair)) for part in style for pair in part.items())
            )

        return {b"%d" % at for at, style in enumerate(self._styles) if not is_own(self.format_of(at), style)}

    def _with_format(self, style: int, number_format: NumberFormat) -> int:
        if isinstance(number_format, str):
            if (formats := self._root.find("{*}numFmts")) is None:
                self._root.insert(0, formats := add_child(self._root, "numFmts"))
            if number_format not in self._codes.values():
                taken = (int(one.get("numFmtId")) for one in self._root.iter("{*}numFmt"))
                self._codes[number := max([_FIRST_OWN_FORMAT - 1, *taken]) + 1] = number_format
                add_child(formats, "numFmt", numFmtId=str(number), formatCode=number_format)
                formats.set("count", str(len(formats)))
            number_format = next(number for number, code in self._codes.items() if code == number_format)
        return self._like(style, numFmtId=str(number_format), applyNumberFormat="1")

    def _coloured(self, style: int, is_doubtful: bool) -> int:
        """With the colour of a doubtful cell, or without it."""
        fills = self._root.find("{*}fills")
        ours = [at for at, one in enumerate(fills) if one.find(f"*/{{*}}fgColor[@rgb='{_DOUBTFUL}']") is not None]
        if is_doubtful == (_fill_of(self._styles[style]) in ours):
            return style
        if not ours:
            ours = [len(fills)]
            add_child(add_child(add_child(fills, "fill"), "patternFill", patternType="solid"), "fgColor", rgb=_DOUBTFUL)
            fills.set("count", str(len(fills)))
        return self._like(style, fillId=str(ours[0] if is_doubtful else 0), applyFill="1")

    def _like(self, style: int, **differences: str) -> int:
        (wanted := deepcopy(self._styles[style])).attrib.update(differences)
        alike = (index for index, other in enumerate(self._styles) if _described(other) == _described(wanted))
        if (index := next(alike, len(self._styles))) == len(self._styles):
            self._styles[-1].addnext(wanted)
            self._styles.append(wanted)
            wanted.getparent().set("count", str(len(self._styles)))
        return index


def _fill_of(style: Any) -> int:
    return int(style.get("fillId", 0))


def _described(style: Any) -> list[object]:
    own = {key: value for key, value in style.items() if not key.startswith("apply")}
    return [own, *((local_name(part), dict(part.attrib)) for part in style)]
