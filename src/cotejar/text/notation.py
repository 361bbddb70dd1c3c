"""What a text shows of the way it writes dates and numbers in digits. It works on folded text."""

import re
from collections.abc import Collection
from typing import NamedTuple, TypeVar

from cotejar.lang import Lexicon
from cotejar.text.dates import real_date
from cotejar.text.folding import CURRENCY, LETTER, Folded
from cotejar.text.message import MARKS, DateOrder, DecimalMark

T = TypeVar("T")

TWO_WAY_NUMBER = re.compile(r"(?<!\d)(?<!\d[.,'])[1-9]\d{0,2}([.,])\d{3}(?![.,']?\d)")
TWO_WAY_DATE = re.compile(r"(?<!\d)(?<!\d[/.-])(?:0?[1-9]|1[0-2]) ?[/.-] ?(?:0?[1-9]|1[0-2])(?!\d)")

# Three pairs of digits with dots or dashes are as often a version, a sort code or a phone number.
_FULL_DATE = re.compile(r"(?<![\w/.-])(\d\d?)(?:/(\d\d?)/\d\d|([/.-])(\d\d?)\3(?:19|20)\d\d)(?![/.-]?\d)")
_WEEKDAY_BEFORE = r"\b(<dates.weekdays>),? $"
_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}([.,])\d{3}(?:(?:\1\d{3}){1,2}|(?:\1\d{3})*(?!\1)[.,]\d+)(?![.,]?\d)")
_DECIMAL = re.compile(
    rf"(?<![\w.,:/-])(?:0|\d+(?=.\d\d?(?!\d)))([.,])(?:\d\d+|\d(?= ?(?:{LETTER}|[{CURRENCY}%])))(?![.,:/-]?\d)"
)
_CLOCK = re.compile(r"(?:[01]?\d|2[0-4])[.,][0-5]\d")
_BEFORE_CLOCK = r"\b(?:<times.cue>|<times.range>) $"
_AFTER_CLOCK = r" ?(?:<times.hour_signs>|[ap]\.?m)\b"
_MONEY_AFTER = re.compile(rf" ?(?:[{CURRENCY}]|eur)")
_TOKEN = re.compile(rf"{LETTER}+|\S")


class Shown(NamedTuple):
    """Both, where a text is at odds with itself."""

    date_orders: frozenset[DateOrder]
    decimal_marks: frozenset[DecimalMark]


def shown_by(plain: str, lexicon: Lexicon) -> Shown:
    """By the dates and numbers that have one reading, such as 25/04/2026 and 12,50."""
    orders: set[DateOrder] = set()
    for found in _FULL_DATE.finditer(plain):
        first, second = int(found[1]), int(found[2] or found[4])
        if 0 < min(first, second) <= 12 < max(first, second) <= 31:
            orders.add("dmy" if first > second else "mdy")
        elif weekday := lexicon.regex(_WEEKDAY_BEFORE).search(plain, max(0, found.start() - 12), found.start()):
            year, named = 2000 + int(found[0][-2:]), lexicon.table("dates.weekdays")[weekday[1]]
            pairs: dict[DateOrder, tuple[int, int]] = {"dmy": (second, first), "mdy": (first, second)}
            fitting = {order for order in pairs for day in real_date(year, *pairs[order]) if day.weekday() == named}
            orders |= fitting if len(fitting) == 1 else set()
    marks = {MARKS[found[1]] for found in _DECIMAL.finditer(plain) if not _is_a_time(found, lexicon)}
    marks |= {MARKS["." if found[1] == "," else ","] for found in _GROUPED.finditer(plain)}
    return Shown(frozenset(orders), frozenset(marks))


def agreed(shown: Collection[T], otherwise: T | None) -> T | None:
    """The one way that is shown. Where both are, nothing weaker can settle it."""
    return otherwise if not shown else next(iter(shown)) if len(shown) == 1 else None


def is_foreign_money(text: Folded, start: int, end: int) -> bool:
    """Then the language says nothing of its mark, and a sum doesn't have three decimals. A rate, "1,459 €/l", may."""
    before, after = _TOKEN.findall(text.before(start, 6)), _TOKEN.findall(text.plain[end : end + 14])
    names = text.own_lexicon.words("language.foreign_money")
    return "/" not in after[:2] and not names.isdisjoint([*before[-1:], *after[:1]])


def _is_a_time(found: re.Match[str], lexicon: Lexicon) -> bool:
    plain, (start, end) = found.string, found.span()
    follows_a_cue = lexicon.regex(_BEFORE_CLOCK).search(plain, max(0, start - 12), start)
    is_cued = follows_a_cue or lexicon.regex(_AFTER_CLOCK).match(plain, end)
    return bool(is_cued and _CLOCK.fullmatch(found[0]) and not _MONEY_AFTER.match(plain, end))
