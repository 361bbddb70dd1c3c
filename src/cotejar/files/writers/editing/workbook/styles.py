"""The cell formats of a workbook."""

import re
from copy import deepcopy
from typing import Any

from lxml import etree

from cotejar.files.writers.editing.workbook.package import Package, add_child
from cotejar.files.writers.xlsx import DAY, GENERAL, INTEGER, MOMENT, TEXT, NumberFormat

_FIRST_OWN_FORMAT = 164
_BUILT_IN_DATES = (14, 15, 16, 17, 22)
_USUAL_SETTINGS = {
    ("vertical", "top"),
    ("vertical", "bottom"),
    ("horizontal", "general"),
    ("locked", "1"),
    ("locked", "true"),
}
_LITERAL = re.compile(r'"[^"]*"|\[[^]]*]|\\.')


class Styles:
    def __init__(self, package: Package) -> None:
        parts = list(package.related(package.book, "styles").values())
        if not parts:
            raise ValueError("it has no styles; open it in a spreadsheet and save it")
        self._root = package.change(parts[0])
        self._listed = self._root.find("{*}cellXfs")
        self._styles = self._listed.findall("{*}xf")
        self._codes = {int(one.get("numFmtId")): one.get("formatCode") for one in self._root.iterfind("{*}numFmts/*")}
        self._made: dict[tuple[int, NumberFormat], int] = {}

    def format_of(self, style: int) -> int:
        number = int(self._styles[style].get("numFmtId", GENERAL))
        # LibreOffice gives even these a number of its own.
        return {"general": GENERAL, "0": INTEGER, "@": TEXT}.get(self._codes.get(number, "").lower(), number)

    def shows_date(self, style: int) -> bool:
        number = self.format_of(style)
        return number in _BUILT_IN_DATES or bool(re.search("(?i)[dy]", _LITERAL.sub("", self._codes.get(number, ""))))

    def of_dates(self) -> set[str]:
        """The styles that show a date, as cells name them."""
        return {str(style) for style in range(len(self._styles)) if self.shows_date(style)}

    def of_a_person(self, *, in_header: bool) -> set[bytes]:
        """The styles that Cotejar gives no cell, as cells name them."""
        fonts, fills, borders = (self._root.findall(f"{{*}}{name}/*") for name in ("fonts", "fills", "borders"))

        def look(font: Any) -> set[tuple[str, str]]:
            parts = ((etree.QName(part).localname, part) for part in font)
            told = {(name, part.get("val") or part.get("rgb") or part.get("theme") or "") for name, part in parts}
            return {one for one in told if one[0] not in ("family", "charset", "scheme", *["b"] * in_header)}

        def is_own(index: int, style: Any) -> bool:
            number = self.format_of(index)
            settings = {pair for part in style for pair in part.items() if pair[1] not in ("0", "false")}
            return (
                (number in (GENERAL, INTEGER, DAY, TEXT) or self._codes.get(number, "").startswith(MOMENT))
                and look(fonts[int(style.get("fontId", 0))]) == look(fonts[0])
                and all(
                    fill.get("patternType") in (None, "none") and not len(fill)
                    for fill in fills[int(style.get("fillId", 0))]
                )
                and not any(side.get("style") for side in borders[int(style.get("borderId", 0))])
                and settings <= _USUAL_SETTINGS
            )

        return {b"%d" % index for index, style in enumerate(self._styles) if not is_own(index, style)}

    def with_format(self, style: int, number_format: NumberFormat) -> int:
        """A style that differs in that alone. It is added only if there is none, since Excel's number is limited."""
        if (style, number_format) not in self._made:
            wanted = deepcopy(self._styles[style])
            wanted.set("numFmtId", str(self._numbered(number_format)))
            wanted.set("applyNumberFormat", "1")
            alike = (index for index, other in enumerate(self._styles) if _described(other) == _described(wanted))
            index = self._made[style, number_format] = next(alike, len(self._styles))
            if index == len(self._styles):
                self._styles.append(wanted)
                self._listed.append(wanted)
                self._listed.set("count", str(len(self._styles)))
        return self._made[style, number_format]

    def _numbered(self, number_format: NumberFormat) -> int:
        if isinstance(number_format, int):
            return number_format
        if (formats := self._root.find("{*}numFmts")) is None:
            self._root.insert(0, formats := add_child(self._root, "numFmts"))
        for known in formats:
            if known.get("formatCode") == number_format:
                return int(known.get("numFmtId"))
        number = max([_FIRST_OWN_FORMAT - 1, *(int(one.get("numFmtId")) for one in self._root.iter("{*}numFmt"))]) + 1
        add_child(formats, "numFmt", numFmtId=str(number), formatCode=number_format)
        formats.set("count", str(len(formats)))
        return number


def _described(style: Any) -> list[object]:
    own = {key: value for key, value in style.items() if not key.startswith("apply")}
    return [own, *((etree.QName(part).localname, dict(part.attrib)) for part in style)]
