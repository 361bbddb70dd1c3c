"""What a cell says, however it was typed, and how to type a value as the rest of its column is."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

from cotejar.inputs.dates import day_in
from cotejar.inputs.table import as_text
from cotejar.inputs.texts import name_key
from cotejar.lang import lexicon
from cotejar.schema.schema import Field, Schema
from cotejar.schema.shapes import Path
from cotejar.text.folding import fold
from cotejar.text.numbers import readings
from cotejar.text.source import Source
from cotejar.util.values import json_number

T = TypeVar("T")

SAYS_NOTHING = {"", "-", "–", "—"}
_TICKS = dict.fromkeys("x1✓✔☑✅", True) | dict.fromkeys("0☐", False)
# With a currency or a unit beside it.
_NUMERAL = r"(?:[A-Z]{2,3} ?)?(-?)[$€£]? ?(-?)(\d[\d.,' ]*?)(?:[eE]([-+]?\d{1,2}))? ?(?:[$€£%]|[^\W\d]+\.?)?"
_CLOCK = re.compile(r"(?<![\d:+-])([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?\s*(?:([ap])\.?\s?m\.?|h)?$", re.IGNORECASE)
_CURRENCY = re.compile("[$€£]")
_NEAR = 0.8
# The share of a column's cells that sets its capitals.
_MOSTLY = 0.9
# The cells that a column's spelling of dates and numbers is taken from.
_SHOWN = 60
_MOST_PIECES = 20


def typed(value: Any, schema: Schema, path: Path, source: Source) -> Any:
    """A value as someone typed it in a cell, in the type that its field has.

    What can't be read, or can be read in two ways that the text doesn't decide, is left for the schema to refuse.
    """
    if isinstance(value, dict):
        return {key: typed(inner, schema, (*path, key), source) for key, inner in value.items()}
    if isinstance(value, list):
        return [typed(inner, schema, (*path, at), source) for at, inner in enumerate(value)]
    field, written = schema.field_at(path), as_text(value).strip()
    kinds = field.kinds
    if written in SAYS_NOTHING:
        return None
    if kinds == {"boolean"}:
        return value if (flag := flag_in(written)) is None else flag
    if kinds == {"string"} and field.format == "date":
        return _the_one(days_in(written), source.find_date) or written
    if kinds == {"string"}:
        return same_as(written, field.choices or ()) or written
    if not isinstance(value, str) or not kinds or "string" in kinds:
        return [typed(value, schema, (*path, 0), source)] if kinds == {"array"} else value
    if kinds <= {"integer", "number"}:
        found = numbers_in(written) if re.search(r"\d", written) else {one.value for one in Source(written).numbers}
        return written if (number := _the_one([*found], source.find_number)) is None else json_number(number)
    with suppress(ValueError, RecursionError):
        if isinstance(inner := json.loads(written), dict | list):
            return typed(inner, schema, path, source)
    return typed(items_in(written), schema, path, source) if kinds == {"array"} else value


def items_in(written: str) -> list[str]:
    """Of a cell that lists several."""
    items = re.split(r"[;|\n]" if re.search(r"[;|\n]", written) else r",\s|,(?!\d)", written)
    return [item.strip() for item in items if item.strip()]


def _the_one(possible: Sequence[T], is_stated: Any) -> T | None:
    found = possible if len(possible) == 1 else [*filter(is_stated, possible)]
    return found[0] if len(found) == 1 else None


def is_empty(cell: object) -> bool:
    return not as_text(cell).strip()


def is_unknown(written: str) -> bool:
    """Such as "n/a" or "?", which may mean that there is no value, or that nobody has found it."""
    return bool(lexicon().regex(r"\?+|<labels.unknown>").fullmatch(name_key(written)))


def flag_in(written: str) -> bool | None:
    # A cell is in its author's language, which need not be the text's.
    key = name_key(written)
    return _TICKS.get(key, lexicon().table("labels.flags").get(key))


def numbers_in(written: str) -> set[Decimal]:
    """The readings of a cell that is one numeral."""
    if not (found := re.fullmatch(_NUMERAL, unicodedata.normalize("NFKC", written))):
        return set()
    scale = Decimal(-1 if found[1] or found[2] else 1).scaleb(int(found[4] or 0))
    return {scale * value for language in ("es", "en") for value in readings(re.sub("[ ']", "", found[3]), language)}


def is_figure(written: str) -> bool:
    """A number or an amount of money. A code has a leading zero or letters, and a unit is part of its value."""
    bare = lexicon().regex(r"(?i)(?<![^\W\d])(?:<labels.money>)\b|(?<=\d)e(?=[-+])").sub("", written)
    return bool(numbers_in(written)) and not re.search(r"^0\d|[^\W\d]", bare)


@lru_cache(maxsize=4096)
def days_in(written: str, order: str | None = None) -> Sequence[str]:
    """The readings of a cell that is one date. Of two, `order` says which is meant."""
    orders = ("dmy", "mdy") if re.search(r"\d", written) else ()
    days = {tried: day.isoformat() for tried in orders if (day := day_in(written, tried))}
    return [days[order]] if order in days else [*dict.fromkeys(days.values())]


def time_in(written: str) -> str | None:
    """The time of day that a cell ends in."""
    if not (found := _CLOCK.search(written)):
        return None
    hour, minute, second, half = found.groups("")
    return time(int(hour) % 12 + 12 * (half in "pP") if half else int(hour), int(minute), int(second or 0)).isoformat()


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
    """How one column writes its values, going by each cell that people filled and the value that it was read as."""

    def __init__(self, field: Field, filled: Sequence[tuple[Any, Any]]) -> None:
        self._format = field.format
        self._is_copied = not field.choices
        words = Counter((self._key(value), cell) for cell, value in filled if isinstance(value, str | bool))
        self._usual = dict(pair for pair, _ in reversed(words.most_common()))
        copied = [as_text(cell) for value, cell in words.elements() if self._is_copied and isinstance(value, str)]
        self._shouts, self._titles = (
            sum(map(is_so, copied)) > _MOSTLY * len(copied) for is_so in (str.isupper, str.istitle)
        )
        # A phone or a code has no spaces where the column's have none, and is a number where they are.
        self._digits = _commonest(as_text(cell).isdigit() and type(cell) for cell, _ in filled if not is_empty(cell))
        typed_in = [(cell, value) for cell, value in filled if isinstance(cell, str) and cell]
        # In a workbook a number is no text, and its format does the spelling.
        are_texts = 2 * len(typed_in) > sum(not is_empty(cell) for cell, _ in filled)
        shown = typed_in[:_SHOWN]
        figures = [(cell, value) for cell, value in shown if type(value) in (int, float) and is_figure(cell)]
        self._numerals = _Numerals(figures if are_texts else ())
        self._separator = _commonest(one for cell, _ in shown for one in re.findall(r"; ?|, | ?\| ?", cell)) or "; "
        self._template = _commonest(one for cell, day in shown for one in _templates(cell, _parts(day, field.format)))

    def cell(self, value: Any, text: str) -> Any:
        """For a value that was read from that text."""
        if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
            return self._separator.join(map(as_text, value))
        if self._template and (parts := _parts(value, self._format)):
            return self._template.format_map(parts)
        if self._digits and isinstance(value, str) and re.fullmatch(r"[1-9][\d .-]{7,17}", value):
            return self._digits(re.sub(r"\D", "", value))
        if isinstance(value, str):
            value = value.upper() if self._shouts else value.title() if self._titles and value.islower() else value
        if isinstance(value, str | bool):
            return self._usual.get(self._key(value), value)
        return self._numerals.cell(value, text) if isinstance(value, int | float) else value

    def _key(self, value: str | bool) -> str | bool:
        """Words that are copied from a text take the capitals and accents that the column gives them."""
        return fold(value) if isinstance(value, str) and self._is_copied else value


class _Numerals:
    """How a column writes the numbers that are typed in it as text."""

    def __init__(self, figures: Sequence[tuple[str, float]]) -> None:
        def usual(pattern: str, least: int = 0) -> str | None:
            found = (re.search(pattern, cell) for cell, value in figures if abs(value) >= least)
            return _commonest(one[1] for one in found if one)

        self._before, self._after = usual(r"^([^\d-]*)") or "", usual(r"(\D*)$") or ""
        self._thousands = usual(r"\d([.,'\s]?)\d{3}(?!\d)", least=1000) or ""
        self._mark = usual(r"([.,])\d\d?\D*$") or {".": ",", ",": "."}.get(self._thousands)
        places = Counter(len(one) for cell, _ in figures for one in re.findall(r"[.,](\d\d?)\D*$", cell))
        # Whether it writes 2.5 as 2.50, and 2 as 2.00.
        self._pads_fractions, self._pads_wholes = places[2] > places[1], 2 * places[2] > len(figures)

    def cell(self, value: float, text: str) -> str | float:
        if not (self._mark or self._before or self._after or self._thousands):
            return value
        has_cents = round(value, 2) == value and (self._pads_fractions if value % 1 else self._pads_wholes)
        digits = f"{value:,.2f}" if has_cents else f"{json_number(Decimal(str(value))):,}"
        cell = self._before + digits.translate({ord(","): self._thousands, ord("."): self._mark or "."}) + self._after
        # A text that names one currency has the last word on which it is.
        signs = {*_CURRENCY.findall(text)}
        return _CURRENCY.sub(signs.pop(), cell) if len(signs) == 1 else cell


def _commonest(values: Iterable[T]) -> T | None:
    return next((value for value, _ in Counter(values).most_common(1)), None)


def _parts(value: Any, format: str | None) -> dict[str, str]:
    """Each way of writing each part of a date or a time, under a name that starts with the part's letter."""
    parts = {}
    with suppress(ValueError, TypeError):
        if format in ("date", "date-time"):
            from babel.dates import get_day_names, get_month_names

            day = date.fromisoformat(value[:10])
            parts = {"dd": f"{day:%d}", "d": f"{day.day}", "mm": f"{day:%m}", "m": f"{day.month}"}
            parts |= {"yyyy": f"{day:%Y}", "yy": f"{day:%y}"}
            for code in lexicon().codes:
                month, weekday = get_month_names(locale=code)[day.month], get_day_names(locale=code)[day.weekday()]
                parts |= {f"month_{code}": month, f"m_{code}": month[:3], f"weekday_{code}": weekday}
                parts[f"w_{code}"] = weekday[:3]
        if format in ("time", "date-time"):
            clock = time.fromisoformat(value) if format == "time" else datetime.fromisoformat(value)
            parts |= {"HH": f"{clock:%H}", "H": f"{clock.hour}", "MM": f"{clock:%M}", "SS": f"{clock:%S}"}
            parts |= {"H12": str(clock.hour % 12 or 12), "PM": "PM" if clock.hour >= 12 else "AM"}
        return parts
    return {}


def _templates(cell: str, parts: dict[str, str]) -> Iterator[str]:
    """Such as "{d} de {month_es} de {yyyy}": those that give the cell, and use each part once."""
    options = [
        [f"{{{name}}}" for name, part in parts.items() if part == piece]
        or [f"{{{name}}}" for name, part in parts.items() if part.casefold() == piece.casefold()]
        or [piece] * (not re.search(r"[\d{}]", piece))
        for piece in re.findall(r"\d+|[^\W\d]+|\W+", cell)
    ]
    for template in map("".join, product(*options)) if parts and len(options) <= _MOST_PIECES else ():
        used = re.findall(r"{(.)", template)
        # The weekday and the seconds may be left out, and so may AM or PM on a clock of 24 hours.
        optional = {"w", "S"} if "H12" in template else {"w", "S", "P"}
        if len({*used}) == len(used) and {name[0] for name in parts} - {*used} <= optional:
            yield template
