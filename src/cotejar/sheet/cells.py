"""What a cell says, however it was typed, and how to type a value as the rest of its column is."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.dates import parse_date
from cotejar.inputs.table import as_text
from cotejar.inputs.texts import name_key
from cotejar.lang import lexicon
from cotejar.schema import shapes
from cotejar.schema.schema import Field, Schema
from cotejar.text.folding import fold
from cotejar.text.numbers import readings
from cotejar.text.source import Source

_TICKS = {"x": True, "1": True, "0": False}
SAYS_NOTHING = {"", "-", "–", "—"}
# With a currency's sign or a unit beside it.
_NUMERAL = r"(?:[A-Z]{2,3} ?)?(-?)[$€£]? ?(-?)(\d[\d.,' ]*?)(?:[eE]([-+]?\d{1,2}))? ?(?:[$€£%]|[^\W\d]+\.?)?"
_DATE_FORMS = [
    mark.join(parts) for year in ("%Y", "%y") for parts in (("%d", "%m", year), ("%m", "%d", year)) for mark in "/-."
]
_NEAR = 0.8


def typed(value: Any, schema: Schema, path: shapes.Path, source: Source) -> Any:
    """A value as someone typed it in a cell, in the type that its field has.

    What can't be read, or can be read in two ways that the text doesn't decide, is left for the schema to refuse.
    """
    if value is None or (isinstance(value, str) and value.strip() in SAYS_NOTHING):
        return None
    if isinstance(value, dict):
        return {key: typed(inner, schema, (*path, key), source) for key, inner in value.items()}
    if isinstance(value, list):
        return [typed(inner, schema, (*path, at), source) for at, inner in enumerate(value)]
    field, written = schema.field_at(path), as_text(value).strip()
    kinds = field.kinds
    if kinds == {"boolean"}:
        return value if (flag := flag_in(written)) is None else flag
    if kinds == {"string"}:
        return _date(written, source) if field.format == "date" else same_as(written, field.choices or ()) or written
    if not isinstance(value, str) or not kinds or "string" in kinds:
        return [typed(value, schema, (*path, 0), source)] if kinds == {"array"} else value
    if kinds <= {"integer", "number"}:
        return _number(written, source)
    with suppress(ValueError, RecursionError):
        if isinstance(inner := json.loads(written), dict | list):
            return typed(inner, schema, path, source)
    items = re.split(r"[;|\n]" if re.search(r"[;|\n]", written) else r",\s|,(?!\d)", written)
    return typed(items, schema, path, source) if kinds == {"array"} else value


def is_empty(cell: object) -> bool:
    return not as_text(cell).strip()


def is_unknown(cell: object) -> bool:
    """Such as "n/a" or "?", which may mean that there is no value, or that nobody has found it."""
    return isinstance(cell, str) and bool(lexicon().regex(r"\?+|<labels.unknown>").fullmatch(name_key(cell)))


def flag_in(written: str) -> bool | None:
    # A cell is in its author's language, which need not be the text's.
    return (_TICKS | lexicon().table("labels.flags")).get(name_key(written))


def numbers_in(written: str) -> set[Decimal]:
    """The readings of a cell that is one numeral."""
    if not (found := re.fullmatch(_NUMERAL, unicodedata.normalize("NFKC", written))):
        return set()
    scale = Decimal(-1 if found[1] or found[2] else 1).scaleb(int(found[4] or 0))
    return {scale * value for language in ("es", "en") for value in readings(re.sub("[ ']", "", found[3]), language)}


@lru_cache(maxsize=4096)
def days_in(written: str) -> Sequence[str]:
    """The readings of a cell that is one date, with the day first and then the month."""
    days = []
    for order in ("dmy", "mdy") if re.search(r"\d", written) else ():
        with suppress(InputError):
            days.append(parse_date(written, order, "").isoformat())
    return [*dict.fromkeys(days)]


def _number(written: str, source: Source) -> Any:
    values = numbers_in(written) if re.search(r"\d", written) else {number.value for number in Source(written).numbers}
    value = _the_one(values, {value for value in values if source.find_number(value)})
    if not isinstance(value, Decimal):
        return written
    return int(value) if value == value.to_integral_value() else float(value)


def _date(written: str, source: Source) -> str:
    days = set(days_in(written))
    return str(_the_one(days, {day for day in days if source.find_date(day)}) or written)


def _the_one(possible: set[Any], stated: set[Any]) -> object:
    return next((next(iter(found)) for found in (possible, stated) if len(found) == 1), None)


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """The same for "Cards", "CARDS " and "Card". A sign is kept, since "A+" is not "A-"."""
    words = lexicon().regex(r"(?<=\w{3})(?:<labels.endings>)\b").sub("", name_key(name))
    return words + "".join(re.findall(r"[+#<>]|-$", name.strip()))


def same_as(written: str, names: Iterable[Any]) -> str | None:
    """The one of the names that it is another spelling of."""
    texts = [name for name in names if isinstance(name, str)]
    for key in (str, name_key, stem):
        if len(alike := [name for name in texts if key(name) == key(written)]) == 1:
            return alike[0]
    return None


def likely_match(written: str, names: Iterable[Any]) -> str | None:
    """The name that it may be a slip or an abbreviation for."""
    own = stem(written)

    def likeness(name: str) -> float:
        other = stem(name)
        if re.findall(r"\d+", own) != re.findall(r"\d+", other):
            return 0
        short, long = sorted((own, other), key=len)
        letters = iter(long)
        is_short_for = own[:1] == other[:1] and len(short) > 2 and all(letter in letters for letter in short)
        return SequenceMatcher(None, own, other).ratio() + _NEAR * (is_short_for and own.count(" ") == other.count(" "))

    best = max((name for name in names if isinstance(name, str)), key=likeness, default=None)
    return best if best is not None and likeness(best) >= _NEAR else None


class Spelling:
    """How one column writes its values, going by the cells that people filled and what they were read as."""

    def __init__(self, field: Field, filled: Sequence[tuple[Any, Any]]) -> None:
        is_listed = field.choices is not None or field.kinds == {"boolean"}
        pairs = Counter((value, cell) for cell, value in filled if is_listed and isinstance(cell, str | int))
        # Words that are copied from a text take the capitals and accents that the column gives them.
        copied = Counter(cell.strip() for cell, _ in filled if isinstance(cell, str) and not field.format)
        self._words = {fold(cell): cell for cell, _ in reversed(copied.most_common())}
        self._listed = {value: cell for (value, cell), _ in reversed(pairs.most_common())}
        self._field = field
        written = [(cell, value) for cell, value in filled if isinstance(cell, str) and cell]
        days = [(cell, day) for cell, value in written if field.format == "date" for day in days_in(as_text(value))]
        forms = Counter(
            form
            for cell, day in days
            for form in ("%Y-%m-%d", "%Y/%m/%d", *_DATE_FORMS)
            if _unpadded(date.fromisoformat(day).strftime(form)) == _unpadded(cell)
        )
        self._date_form = max(forms, key=forms.__getitem__, default="%Y-%m-%d")
        # Of each number that was typed as text: what stands before it, its decimal mark and places, and what follows.
        numerals = (re.fullmatch(r"([^\d-]*)-?[\d.,' ]*?\d(?:([.,])(\d\d?))?(\s?[$€£%]?)", cell) for cell, _ in written)
        self._numerals = [one for one in numerals if one] if 2 * len(written) > len(filled) else []

    def cell(self, value: Any) -> Any:
        if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
            return "; ".join(map(as_text, value))
        if value is None or isinstance(value, dict | list):
            return value
        if value in self._listed:
            return self._listed[value]
        if self._field.format == "date" and (days := days_in(as_text(value))):
            return date.fromisoformat(days[0]).strftime(self._date_form)
        if isinstance(value, str):
            return self._words.get(fold(value), value) if self._field.choices is None else value
        return self._numeral(value) if type(value) in (int, float) and self._numerals else value

    def _numeral(self, value: float) -> str:
        before, places, after = (
            Counter(one[at] or "" if at != 3 else len(one[3] or "") for one in self._numerals).most_common(1)[0][0]
            for at in (1, 3, 4)
        )
        digits = f"{value:.2f}" if places == 2 and round(value, 2) == value else as_text(value)
        has_comma = sum(one[2] == "," for one in self._numerals) > sum(one[2] == "." for one in self._numerals)
        whole, point, rest = digits.partition(".")
        # The thousands are marked as in the cells that have any.
        marks = [re.search(r"\d([.,' ]?)\d{3}(?!\d)", one[0]) for one in self._numerals]
        for mark, _ in Counter(one[1] for one in marks if one).most_common(1):
            whole, has_comma = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", mark, whole), has_comma or mark == "."
        return f"{before}{whole}{point and ',' if has_comma else point}{rest}{after}"


def _unpadded(day: str) -> str:
    return re.sub(r"\b0", "", day)
