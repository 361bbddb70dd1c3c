"""What a text shows of the way it writes dates and numbers in digits. It works on folded text."""

import re
from collections.abc import Collection
from datetime import date
from typing import NamedTuple, TypeVar

from cotejar.text.dates import WEEKDAYS, real_date
from cotejar.text.folding import CURRENCY, LETTER, Language
from cotejar.text.message import UNKNOWN, DateOrder, DecimalMark, Notation
from cotejar.text.times import TIME_CUE

T = TypeVar("T")

# English has no order of its own: Britain puts the day first, and the United States the month.
_OF_LANGUAGE: dict[Language | None, Notation] = {"es": Notation("dmy", "comma"), "en": Notation(None, "point")}
# Money of countries that have the other decimal mark than the language's usual one.
_FOREIGN_MONEY = {
    "es": ("$", "£", "usd", "mxn", "gbp", "dolares", "pesos", "soles", "quetzales"),
    "en": ("€", "eur", "euro", "euros"),
}
# What joins the two ends of a span of hours.
_RANGE_WORDS = {"es": ("de", "a"), "en": ("to", "and")}

MARKS: dict[str, DecimalMark] = {",": "comma", ".": "point"}
TWO_WAY_NUMBER = re.compile(r"(?<!\d)(?<!\d[.,'])[1-9]\d{0,2}([.,])\d{3}(?![.,']?\d)")
TWO_WAY_DATE = re.compile(r"(?<!\d)(?<!\d[/.-])(?:0?[1-9]|1[0-2]) ?[/.-] ?(?:0?[1-9]|1[0-2])(?!\d)")

# Three pairs of digits with dots or dashes are as often a version, a sort code or a phone number.
_FULL_DATE = re.compile(r"(?<![\w/.-])(\d\d?)(?:/(\d\d?)/\d\d|([/.-])(\d\d?)\3(?:19|20)\d\d)(?![/.-]?\d)")
_WEEKDAY_BEFORE = re.compile(rf"\b({'|'.join(WEEKDAYS)}),? $")
_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}([.,])\d{3}(?:(?:\1\d{3}){1,2}|(?:\1\d{3})*(?!\1)[.,]\d+)(?![.,]?\d)")
_DECIMAL = re.compile(
    rf"(?<![\w.,:/-])(?:0|\d+(?=.\d\d?(?!\d)))([.,])(?:\d\d+|\d(?= ?(?:{LETTER}|[{CURRENCY}%])))(?![.,:/-]?\d)"
)
_CLOCK = re.compile(r"(?:[01]?\d|2[0-4])[.,][0-5]\d")
_BEFORE_CLOCK = re.compile(rf"\b(?:{'|'.join([TIME_CUE, *_RANGE_WORDS['es'], *_RANGE_WORDS['en']])}) $")
_AFTER_CLOCK = re.compile(r" ?(?:h|hs|hrs|[ap]\.?m)\b")
_MONEY_AFTER = re.compile(rf" ?(?:[{CURRENCY}]|eur)")
_TOKEN = re.compile(rf"{LETTER}+|\S")


class Shown(NamedTuple):
    """Both, where a text is at odds with itself."""

    date_orders: frozenset[DateOrder]
    decimal_marks: frozenset[DecimalMark]


def shown_by(plain: str) -> Shown:
    """By the dates and numbers that have one reading, such as 25/04/2026 and 12,50."""
    orders: set[DateOrder] = set()
    for found in _FULL_DATE.finditer(plain):
        first, second = int(found[1]), int(found[2] or found[4])
        if 0 < min(first, second) <= 12 < max(first, second) <= 31:
            orders.add("dmy" if first > second else "mdy")
        elif weekday := _WEEKDAY_BEFORE.search(plain, max(0, found.start() - 12), found.start()):
            year = 2000 + int(found[0][-2:])
            days: dict[DateOrder, list[date]] = {
                "dmy": real_date(year, second, first),
                "mdy": real_date(year, first, second),
            }
            fitting = {order for order in days for day in days[order] if day.weekday() == WEEKDAYS[weekday[1]]}
            orders |= fitting if len(fitting) == 1 else set()
    marks = {MARKS[found[1]] for found in _DECIMAL.finditer(plain) if not _is_a_time(found)}
    marks |= {MARKS["." if found[1] == "," else ","] for found in _GROUPED.finditer(plain)}
    return Shown(frozenset(orders), frozenset(marks))


def usual_in(language: Language | None) -> Notation:
    return _OF_LANGUAGE.get(language, UNKNOWN)


def agreed(shown: Collection[T], otherwise: T | None) -> T | None:
    """The one way that is shown. Where both are, nothing weaker can settle it."""
    return otherwise if not shown else next(iter(shown)) if len(shown) == 1 else None


def is_foreign_money(plain: str, start: int, end: int, language: Language | None) -> bool:
    """Then the language says nothing of its mark, and a sum doesn't have three decimals. A rate, "1,459 €/l", may."""
    before, after = _TOKEN.findall(plain[max(0, start - 6) : start]), _TOKEN.findall(plain[end : end + 14])
    names = {name for code, listed in _FOREIGN_MONEY.items() if language in (code, None) for name in listed}
    return "/" not in after[:2] and not names.isdisjoint([*before[-1:], *after[:1]])


def _is_a_time(found: re.Match[str]) -> bool:
    plain, (start, end) = found.string, found.span()
    is_cued = _BEFORE_CLOCK.search(plain, max(0, start - 12), start) or _AFTER_CLOCK.match(plain, end)
    return bool(is_cued and _CLOCK.fullmatch(found[0]) and not _MONEY_AFTER.match(plain, end))
