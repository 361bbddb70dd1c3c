"""Which cells of a filled sheet are Cotejar's own, so that a correction is told from them and never written over.

Digests of what was written are kept in the user's state folder. Without them, no cell that has a value is changed.
"""

import hashlib
import re
from collections.abc import Collection, Mapping
from typing import Any

from cotejar.inputs.table import as_text
from cotejar.outputs import memory
from cotejar.sheet.cells import days_in, flag_in, is_empty, numbers_in, time_in
from cotejar.sheet.table import NO_RECORD, REVIEW, STATUS, Sheet, SheetRow

_MOST_KEPT = 1_000_000
_FORMAT = "2"
# A sheet is known again by any of its first texts, wherever they have been sorted to.
_KNOWN_BY = 20


class Authorship:
    def __init__(self, sheet: Sheet) -> None:
        """It tells each of the sheet's rows which of its cells are a person's."""
        self._sheet, self._name = sheet, f"fill {sheet.text_column}"
        self._known = memory.settled(self._name, _FORMAT) if STATUS in sheet.table.columns else set()
        # The columns that were fields, which may have no gaps left to show it, and those that came with the texts.
        self.fields, self.others = (self._columns_that_were(role) for role in ("field", "other"))
        for row in sheet.rows if self._known else ():
            if not row.status:
                row.has_none = _digest(row.cells[sheet.text_column], NO_RECORD) in self._known
            elif self._mark(row.cells) in self._known:
                row.given = {one for one in sheet.columns if self._is_given(row, one)}

    def _columns_that_were(self, role: str) -> list[str]:
        texts = [row.cells[self._sheet.text_column] for row in self._sheet.rows] if self._known else []
        return [one for one in self._sheet.columns if any(_digest(text, one, role) in self._known for text in texts)]

    def _is_given(self, row: SheetRow, column: str) -> bool:
        is_known = any(self._mark(row.cells, column, whose) in self._known for whose in ("ours", "unknown"))
        return not is_known and (column in self.fields or not is_empty(row.cells[column]))

    def is_ours(self, row: SheetRow, column: str) -> bool:
        """Not a value that was replaced once, since a person may have put it back."""
        is_written = bool(row.status) and self._mark(row.cells, column, "ours") in self._known
        return is_written and self._mark(row.cells, column, "kept") not in self._known

    def remember(
        self, changes: Mapping[int, Mapping[str, Any]], written: Mapping[int, Collection[str]], without_record: set[int]
    ) -> None:
        sheet, fields = self._sheet, self._sheet.places
        roles = {one: "other" for one in sheet.columns if not all(is_empty(row.cells[one]) for row in sheet.rows)}
        roles |= dict.fromkeys(fields, "field")
        marks = {
            _digest(row.cells[sheet.text_column], *pair) for row in sheet.rows[:_KNOWN_BY] for pair in roles.items()
        }
        for row in sheet.rows:
            cells = {**row.cells, **changes.get(row.number, {})}
            if row.number in without_record:
                marks.add(_digest(cells[sheet.text_column], NO_RECORD))
            if is_empty(cells.get(STATUS)):
                continue
            marks.add(self._mark(cells))
            for column in fields:
                if column in written.get(row.number, ()) or row.answer is None:
                    marks.add(self._mark(cells, column, "ours"))
                else:
                    marks.add(self._mark(cells, column, "kept" if column in row.given else "unknown"))
                before = cells | {column: row.cells[column]}
                if not is_empty(row.cells[column]) and self._mark(before, column) != self._mark(cells, column):
                    marks.add(self._mark(before, column, "kept"))
        earlier = memory.settled(self._name, _FORMAT)
        memory.settle(self._name, _FORMAT, marks | earlier if len(earlier) < _MOST_KEPT else marks)

    def _mark(self, cells: Mapping[str, Any], column: str | None = None, whose: str = "") -> str:
        row = [cells.get(name) for name in (self._sheet.text_column, STATUS, REVIEW)]
        return _digest(*row, *([column, _plain(cells[column]), whose] if column else ()))


def _plain(cell: object) -> str:
    """The same once a spreadsheet has saved it again in its own way."""
    written = as_text(cell).strip().removeprefix("'")
    if numbers := numbers_in(written) if not any(map(str.isalpha, written)) else None:
        return repr((sorted(one.normalize() for one in numbers), re.findall("[$€£%]", written)))
    if (flag := flag_in(written)) is not None:
        return str(flag)
    if days := days_in(written):
        return f"{days[0]} {time_in(written) or '00:00:00'}"
    return (re.fullmatch(r"[\d:]+\D*", written) and time_in(written)) or written


def _digest(*parts: object) -> str:
    words = "\n".join(" ".join(as_text(part).split()) for part in parts)
    return hashlib.blake2b(words.encode("utf-8", "replace"), digest_size=8).hexdigest()
