"""A catalogue: any table, whose rows a field's values name."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize

from cotejar.checks.names import CANDIDATES, Meanings, NameIndex, RowMatch, code_of, denies
from cotejar.errors import InputError
from cotejar.inputs.api import read_tables
from cotejar.inputs.objects import is_frame
from cotejar.inputs.table import ReadOptions, Warn, as_text
from cotejar.messages import tr
from cotejar.schema.expressions import Remark
from cotejar.text.numbers import readings
from cotejar.text.phrases import base_forms

CatalogueSource: TypeAlias = "Catalogue | str | os.PathLike[str] | Iterable[Mapping[str, Any] | str]"

MAX_ROWS = 1_000_000
# A match by meaning alone must be this near, and this much nearer than any other row. See docs/measurements.md.
_NEAR, _NEARER = 0.75, 0.2
# Among fewer rows, being the nearest shows little.
_LEAST_RIVALS = 5
# In a column that names its rows, few cells are the same; in one of families or units, most are.
_LEAST_DISTINCT = 0.6
_OTHER_NAMES = re.compile(r"[;|\n]")
_UNIT = r"([$€£¥%]|[^\W\d]{3,}\.?)?"
_AMOUNT = re.compile(rf"([-−]?){_UNIT} ?([-−]?)([.,]?\d(?:[\d.,' ]*\d)?)(?:[eE]([-+]\d\d))? ?{_UNIT}")
_UNITS = frozenset("$€£¥%")
_DASHES = ("", "-", "–", "—")
# A column of whole numbers that are all this long holds bar codes or telephones.
_CODE_DIGITS = 9
_EXACT_DIGITS = 15


class Catalogue:
    def __init__(self, rows: Sequence[Mapping[str, Any]], name: str, chosen: Mapping[str, int] | None = None) -> None:
        self._rows, self._name = rows, name
        self.columns = list(dict.fromkeys(column for row in rows for column in row))
        # The rows that people chose, by the value that they chose them for.
        self._chosen = dict(chosen or {})
        self._search = lru_cache(maxsize=4096)(self._search_anew)

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalogue, (self._rows, self._name, self._chosen)

    @property
    def fingerprint(self) -> str:
        return json.dumps([self._digest, self._chosen])

    @cached_property
    def key_column(self) -> str:
        """The one that best tells its rows apart."""
        return max(self._naming, key=self._naming.__getitem__)

    def find(self, value: str) -> RowMatch:
        chosen = self._chosen.get(code_of(value))
        return self._search(value) if chosen is None else RowMatch(chosen)

    def row_for(self, value: str) -> Mapping[str, Any] | None:
        row = self.find(value).row
        return None if row is None else self._rows[row]

    def described(self, row: int) -> str:
        return " · ".join(filter(None, (as_text(self._rows[row].get(column)) for column in list(self._naming)[:3])))

    def key_of(self, row: int) -> str:
        return as_text(self._rows[row].get(self.key_column))

    def choose(self, value: str, cells: Mapping[str, Any]) -> bool:
        """Take a person's word that `value` names the row with these cells, if there is one."""
        for column in self._naming:
            if cells.get(column) is not None and len(rows := self._index.exactly(as_text(cells[column]))) == 1:
                self._chosen[code_of(value)] = rows.pop()
                return True
        return False

    def _search_anew(self, value: str) -> RowMatch:
        found = self._index.find(value)
        # Where rows have some of its words, the others say what differs, such as a colour or a size.
        if found.row is not None or found.shares_words or any(map(str.isdigit, value)):
            return found
        if (nearness := self._meanings.nearness([value])) is None:
            return found
        by_row: dict[int, float] = {}
        for at in nearness[0].argsort()[::-1][: 8 * _LEAST_RIVALS]:
            by_row.setdefault(self._worded[at][0], float(nearness[0][at]))
        if len(by_row) >= _LEAST_RIVALS:
            (row, near), (_, second), *_ = by_row.items()
            # To the encoder, "with sugar" is very near "without sugar".
            agree = denies(value) == denies(self._worded[nearness[0].argmax()][1])
            if near >= _NEAR and near - second >= _NEARER and agree:
                return RowMatch(row)
        return RowMatch(None, list(by_row)[:CANDIDATES])

    @cached_property
    def _naming(self) -> dict[str, int]:
        """The columns that can name a row, each with how many it tells apart."""
        naming = {}
        for column in self.columns:
            cells = [cell for row in self._rows if (cell := row.get(column)) not in (None, "")]
            if cells and not any(isinstance(cell, float | bool | dict | list) for cell in cells):
                naming[column] = len(set(cells)), len(cells)
        distinct = {column: count for column, (count, filled) in naming.items() if count >= _LEAST_DISTINCT * filled}
        # Rows that share a name differ in size or colour, and a value that gives only the name is in doubt.
        return distinct or {column: count for column, (count, _) in naming.items()} or {self.columns[0]: 1}

    @cached_property
    def _index(self) -> NameIndex:
        cells = ((at, as_text(row.get(column))) for at, row in enumerate(self._rows) for column in self._naming)
        return NameIndex((at, name.strip()) for at, cell in cells for name in _OTHER_NAMES.split(cell) if name.strip())

    @cached_property
    def _worded(self) -> list[tuple[int, str]]:
        return [(name.row, name.text) for name in self._index.names if re.search(r"[^\W\d]{4}", name.text)]

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings([text for _, text in self._worded])

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(json.dumps(self._rows, default=str).encode()).hexdigest()


def load_catalogue(source: CatalogueSource, warn: Warn) -> Catalogue:
    if isinstance(source, Catalogue):
        return source
    name: str = tr("The catalogue")
    given: Any = source
    if isinstance(source, str | os.PathLike):
        tables = read_tables([Path(source)], ReadOptions(), warn)
        name, given = Path(source).name, (row.cells for table in tables for row in table.rows)
    elif is_frame(given):
        given = _rows_of(given)
    rows: list[dict[str, Any]] = []
    for row in islice(given, MAX_ROWS + 1):
        cells = row.items() if isinstance(row, Mapping) else [("name", row)]
        rows.append({str(column): None if cell == "" or cell != cell else cell for column, cell in cells})
    if not 0 < len(rows) <= MAX_ROWS or not rows[0]:
        raise InputError(tr("{name} must have from 1 to {most:,} rows under its header.", name=name, most=MAX_ROWS))
    _read_amounts(rows, name, warn)
    return Catalogue(rows, name)


def _rows_of(frame: Any) -> Any:
    """Of a pandas, Polars or Arrow table."""
    if hasattr(frame, "iloc"):
        return frame.to_dict("records")
    return frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_pylist()


class _Amount(NamedTuple):
    digits: str
    unit: str
    # By the decimal mark that the file may use. They differ for "1.200" and "1,200".
    values: dict[str, Decimal]

    @property
    def is_ambiguous(self) -> bool:
        return self.values[","] != self.values["."]

    @property
    def decimal_mark(self) -> str | None:
        """The one that it shows the file to use: a comma for "0,40", "1.250,00" and "1.000.000"."""
        marks = re.findall("[.,]", self.digits)
        if not marks or self.is_ambiguous:
            return None
        return marks[-1] if marks.count(marks[-1]) == 1 else _other(marks[-1])


def _read_amounts(rows: list[dict[str, Any]], name: str, warn: Warn) -> None:
    """Turns columns of amounts into numbers, in place. A column of codes stays as it is written."""
    columns = {}
    for place, column in enumerate(dict.fromkeys(column for row in rows for column in row)):
        cells = [cell for row in rows if (cell := row.get(column)) is not None and str(cell).strip() not in _DASHES]
        amounts = {cell: amount for cell in cells if isinstance(cell, str) and (amount := _amount(cell))}
        numbers = sum(cell in amounts if isinstance(cell, str) else type(cell) in (int, float) for cell in cells)
        units = {amount.unit for amount in amounts.values()} - {""}
        is_key = place == 0 and len(set(map(str, cells))) == len(cells)
        # Prices in several currencies can't be added up, so they stay as text.
        if 2 * numbers >= len(cells) and len(units) < 2 and not _are_codes(amounts.values(), is_key=is_key):
            columns[column] = amounts
    elsewhere = _marks(amount for amounts in columns.values() for amount in amounts.values())
    for column, amounts in columns.items():
        mark = _decimal_mark(amounts.values(), elsewhere, tr("{name}, {column!r}", name=name, column=column[:80]), warn)
        # Whole numbers may still be codes, and name their rows.
        are_plain = all(one.digits.isdigit() and not one.unit for one in amounts.values())
        kind = int if are_plain and all(float(one.values[mark]).is_integer() for one in amounts.values()) else float
        for row in rows:
            if isinstance(cell := row.get(column), str):
                words = None if cell.strip() in _DASHES else Remark(cell)
                row[column] = kind(amounts[cell].values[mark]) if cell in amounts else words


def _amount(cell: str) -> _Amount | None:
    found = _AMOUNT.fullmatch(normalize("NFKC", cell).strip())
    if not found:
        return None
    minus, before, inner_minus, digits, exponent, after = found.groups("")
    word = (before or after).casefold().rstrip(".")
    unit = "".join(base_forms(word) & _UNITS) if word else ""
    scale = Decimal(-1 if minus or inner_minus else 1).scaleb(int(exponent or 0))
    spanish, english = readings(digits, "es"), readings(digits, "en")
    if not spanish or not english or (word and not unit) or (before and after):
        return None
    return _Amount(digits.replace(" ", ""), unit, {",": scale * spanish[-1], ".": scale * english[-1]})


def _are_codes(amounts: Collection[_Amount], *, is_key: bool) -> bool:
    if any(amount.unit or amount.decimal_mark for amount in amounts):
        return False
    digits = [amount.digits for amount in amounts]
    is_long = bool(digits) and (min(map(len, digits)) >= _CODE_DIGITS or max(map(len, digits)) > _EXACT_DIGITS)
    return is_key or is_long or any(re.match(r"0\d", one) for one in digits)


def _decimal_mark(amounts: Collection[_Amount], elsewhere: set[str], where: str, warn: Warn) -> str:
    """That of the column, else that of the other columns. With neither, three digits after a mark are thousands."""
    doubt, own = next((amount for amount in amounts if amount.is_ambiguous), None), _marks(amounts)
    if doubt is None or len(own) == 1:
        return min(own, default=".")
    written = {one.digits[-4] for one in amounts if one.is_ambiguous}
    as_thousands = set(map(_other, written))
    # Beside 950, the mark of 1.200 is for thousands, whatever the other columns do.
    has_hundreds = any(one.digits.isdigit() and len(one.digits) == 3 for one in amounts)
    marks = own or (as_thousands if has_hundreds or not elsewhere else elsewhere)
    if len(marks) > 1:
        message = tr(
            "{where}: {digits} may be {large} or {small}, since both a comma and a point mark decimals. Write every "
            "amount with the same one."
        )
        small, large = sorted(doubt.values.values())
        raise InputError(message.format(where=where, digits=doubt.digits, large=large, small=small))
    if (mark := min(marks)) in doubt.digits:
        warn(tr("{where}: the mark in {digits} is taken to be for decimals.", where=where, digits=doubt.digits))
    else:
        warn(tr("{where}: the mark in {digits} is taken to be for thousands.", where=where, digits=doubt.digits))
    return mark


def _marks(amounts: Iterable[_Amount]) -> set[str]:
    return {mark for amount in amounts if (mark := amount.decimal_mark)}


def _other(mark: str) -> str:
    return "," if mark == "." else "."
