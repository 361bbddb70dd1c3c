"""A catalogue's columns of amounts, however they are written, as numbers."""

import re
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Any, NamedTuple
from unicodedata import normalize

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.files.table import Warn
from cotejar.schemas.expressions import Remark
from cotejar.text.numbers.numerals import readings
from cotejar.text.similarity import base_forms

_UNIT = r"([$€£¥%]|[^\W\d]{3,}\.?)?"
_AMOUNT = re.compile(rf"([-−]?){_UNIT} ?([-−]?)([.,]?\d(?:[\d.,' ]*\d)?)(?:[eE]([-+]\d\d))? ?{_UNIT}")
_UNITS = frozenset("$€£¥%")
_DASHES = ("", "-", "–", "—")
# A column of whole numbers that are all this long holds bar codes or telephones.
_CODE_DIGITS = 9
_EXACT_DIGITS = 15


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


def read_amounts(rows: list[dict[str, Any]], name: str, warn: Warn) -> None:
    """It changes the rows. A column of codes stays as it is written."""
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
        mark = _decimal_mark(amounts.values(), elsewhere, f"{name}, {column[:80]!r}", warn)
        # Whole numbers may still be codes, and name their rows.
        is_whole = all(
            one.digits.isdigit() and not one.unit and one.values[mark] == int(one.values[mark])
            for one in amounts.values()
        )
        kind = int if is_whole else float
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
        first, second = sorted(doubt.values.values())
        raise InputError(
            Phrase(
                f"{where}: {doubt.digits} may be {second} or {first}, since both a comma and a point mark decimals."
                " Write every amount with the same one.",
                f"{where}: {doubt.digits} puede ser {second} o tener decimales, porque unos importes llevan coma y"
                " otros punto. Escríbelos todos igual.",
            )
        )
    mark = min(marks)
    english, spanish = ("decimals", "decimales") if mark in doubt.digits else ("thousands", "miles")
    warn(
        Phrase(
            f"{where}: the mark in {doubt.digits} is taken to be for {english}.",
            f"{where}: se entiende que el signo de {doubt.digits} separa los {spanish}.",
        )
    )
    return mark


def _marks(amounts: Iterable[_Amount]) -> set[str]:
    return {mark for amount in amounts if (mark := amount.decimal_mark)}


def _other(mark: str) -> str:
    return "," if mark == "." else "."
