"""Formulas' stored results that new rows may make false.

Excel is asked to work them out again, but LibreOffice, a preview and pandas would show them as they are. So they go.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from cotejar.files.writers.editing.workbook.package import Package
from cotejar.files.writers.editing.workbook.sheet import Sheet, formula_of, formulas, has_formula

_TEXT = re.compile(r'"[^"]*"')
_OTHER_SHEETS = re.compile(r"('[^']*'|[\w.]+)![$\w:]+")
_THIS_ROW = re.compile(r"[\w.]*\[\[#This Row\],(\[[^]]*\]:?)+\]")
_ADDRESS = re.compile(r"(?<![\w.])\$?[A-Z]{1,3}\$?(\d+)(?![\w(])")
_OF_MANY_ROWS = re.compile(r"\[|[A-Z]:\$?[A-Z]+\b(?!\$)|\b(INDIRECT|OFFSET)\(")


class StaleResults:
    def __init__(self, package: Package, sheet: str) -> None:
        """`sheets` are the others that depend on that one, however indirectly."""
        tables = package.related(package.sheets[sheet], "table").values()
        self._names = {sheet, *(package.tree(part).get("displayName") for part in tables)}
        self._shared: set[str] = set()
        defined = package.tree(package.book).findall("{*}definedNames/*")
        known = 0
        while known < len(self._names):
            known, mentions = len(self._names), _any_of(self._names).search
            self._names.update(name.get("name") for name in defined if mentions(name.text or ""))
            others = [(name, part) for name, part in package.sheets.items() if name not in self._names]
            self._names.update(name for name, part in others if any(map(mentions, formulas(Sheet(package, part)))))
        self._elsewhere = _any_of(self._names - {sheet})
        self._own = _any_of([sheet])
        self.sheets = [name for name in package.sheets if name in self._names and name != sheet]

    def in_own_sheet(self, sheet: Sheet) -> Iterator[tuple[int, bytes]]:
        """Its rows. One keeps its results if its formulas look only at that row, and at sheets that don't change."""
        for number, xml in sheet.rows():
            local = [self._is_local(one, number) for one in sheet.line(xml).formulas] if has_formula(xml) else []
            yield number, xml if all(local) else without_results(sheet, number, xml)

    def _is_local(self, formula: Any, number: int) -> bool:
        """A formula that is shared by several cells is spelled only in the first."""
        if not formula.text:
            return formula.get("si") not in self._shared
        text = _THIS_ROW.sub("", _TEXT.sub("", formula.text))
        here = _OTHER_SHEETS.sub(lambda found: found[0] if self._own.match(found[0].lstrip("'")) else "", text)
        is_local = not (self._elsewhere.search(text) or _OF_MANY_ROWS.search(here))
        is_local = is_local and all(int(row) == number for row in _ADDRESS.findall(here))
        if not is_local and formula.get("si"):
            self._shared.add(formula.get("si"))
        return is_local


def without_results(sheet: Sheet, number: int, xml: bytes) -> bytes:
    if not has_formula(xml):
        return xml
    line = sheet.line(xml)
    results = [(cell, cell.find("{*}v")) for cell in line.cells.values() if formula_of(cell) is not None]
    stored = [(cell, result) for cell, result in results if result is not None and result.text]
    for cell, result in stored:
        cell.remove(result)
        cell.attrib.pop("t", None)
    return line.xml(number) if stored else xml


def _any_of(names: Iterable[str]) -> re.Pattern[str]:
    spelled = "|".join(re.escape(name.replace("'", "''")) for name in names) or "(?!)"
    return re.compile(rf"(?<![\w.])(?:{spelled})(?![\w.])", re.IGNORECASE)
