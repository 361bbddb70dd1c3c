"""Dates that name their day and month, in Spanish and English."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from cotejar.core.notation import DateOrder
from cotejar.text.folding import Folded
from cotejar.text.numbers.spelled import PAD
from cotejar.text.spans import Claims, Quality


class WrittenDate(NamedTuple):
    start: int
    end: int
    # Every day that the words can mean; none when that takes a reference date and there is none.
    readings: tuple[date, ...]
    quality: Quality = "exact"
    # False for "3/4" or "en 3 días", whose digits are an amount too.
    is_certain: bool = True
    needs_reference: bool = True

    def moved(self, start: int, end: int) -> "WrittenDate":
        return self._replace(start=start, end=end)


_SPANISH_MONTHS = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
_ENGLISH_MONTHS = "january february march april may june july august september october november december"
MONTHS = {"setiembre": 9, "sept": 9} | {
    form: number
    for names in (_SPANISH_MONTHS, _ENGLISH_MONTHS)
    for number, name in enumerate(names.split(), 1)
    for form in (name, name[:3])
}

OPENS = r"(?<![^\W_])(?<!\d[.,:/])"
DAY = rf"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|\.?°|ro|ero)?{PAD}*(?![^\W_]|{PAD}|[.:]\d)"
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})(?![a-z])"
_YEAR = rf"(?:\.?(?:,? del?(?: ano)? |,? of |,\s*|\s+|[/-])(?P<year>(?:1[89]|2[01])\d\d){PAD}*(?![.,:]?\d))?"
_DAY_FIRST = re.compile(
    rf"(?:\b(?:del|el|los|dias|from|the) (?P<other>{DAY}) (?:al|y|y el|to|to the|and|and the) "
    rf"|{OPENS}(?P<low>{DAY})-|{OPENS})"
    rf"(?P<day>{DAY}|primero|\d\d?(?=[a-z]{{3}}\d))(?P<link>\s+(?:de|of)\s+|\s*|[/-]){_MONTH}"
    rf"(?:[/-](?P<short>\d\d)\b(?![:.]\d)|{_YEAR})"
)
_MONTH_FIRST = re.compile(
    rf"\b{_MONTH}\.?\s+(?:the )?(?P<day>{DAY})(?:(?: ?- ?| to (?=\d+(?:st|nd|rd|th)))(?P<other>{DAY}))?"
    rf"(?! ?[ap]\.?m\b){_YEAR}"
)
_IN_DIGITS = re.compile(
    rf"{OPENS}(?:(?P<iso>\d{{4}})([/.-])(?P<month>\d\d?)\2(?P<day>\d\d?)"
    r"|(?P<first>\d\d?)(?:( ?[/.-] ?)(?P<second>\d\d?)\6(?P<year>\d{4}|\d\d)|/(?P<last>\d\d?)))(?![./]?\d|[a-su-z])"
)
_VERB_AFTER_MAY = re.compile(r" (?:be|have|not|need|come|do|also|want|work|arrive|go|get)\b")
_NEXT_YEAR = re.compile(r",? (?:(?:of )?next year|del (?:ano que viene|proximo ano|ano proximo))")
_LAST_YEAR = re.compile(r",? (?:(?:of )?last year|del ano pasado)")
_RANGE_LINK = re.compile(r" ?(?:-|al|a|hasta el|y|y el|to|and|until) ?")
_WORD_FOLLOWS = re.compile(r" (?!(?:a|al|y|en|por|para)\b)[a-z]")
_HALF_A_YEAR = 183


class _Parts(NamedTuple):
    start: int
    end: int
    year: int | None
    # Both orders where the text doesn't tell the day from the month.
    months_and_days: tuple[tuple[int, int], ...]
    is_certain: bool = True


def find_dates(text: Folded, figures: str, reference: date | None, order: DateOrder | None) -> list[WrittenDate]:
    """`figures` is the folded text with its number words as digits."""
    claims = Claims(len(figures))
    every = (*_in_digits(text, order), *_day_first(figures), *_month_first(figures))
    parts = sorted((part for part in every if claims.take(part.start, part.end)), key=lambda part: part.start)
    found = []
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        year = part.year
        if year is None and following and _RANGE_LINK.fullmatch(figures, part.end, following.start) and following.year:
            year = following.year - (part.months_and_days > following.months_and_days)
        elif year is None and reference and _NEXT_YEAR.match(figures, part.end):
            year = reference.year + 1
        elif year is None and reference and _LAST_YEAR.match(figures, part.end):
            year = reference.year - 1
        days = tuple(
            day
            for pair in part.months_and_days
            for day in (real_date(year, *pair) if year else yearless_days(*pair, reference))
        )
        is_sure = len(part.months_and_days) == 1 and bool(year or reference)
        quality: Quality = "exact" if is_sure else "near"
        found.append(WrittenDate(part.start, part.end, days, quality, part.is_certain, needs_reference=not year))
    return found


def real_date(year: int, month: int, day: int) -> list[date]:
    """The date, if the calendar has it."""
    try:
        return [date(year, month, day)]
    except ValueError:
        return []


def yearless_days(month: int, day: int, reference: date | None) -> list[date]:
    """This year's, the next to come, or one of the last half year."""
    today = reference or date.today()
    around = [found for offset in (-1, 0, 1) for found in real_date(today.year + offset, month, day)]
    if reference is None:
        return around
    return [found for found in around if found.year == today.year or -_HALF_A_YEAR <= (found - today).days < 365]


def _full_year(digits: str | None) -> int | None:
    if digits is None:
        return None
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if int(digits) < 50 else 1900)


def day_number(written: str) -> int:
    return 1 if written == "primero" else int(re.sub(r"\D", "", written))


def _in_digits(text: Folded, order: DateOrder | None) -> Iterator[_Parts]:
    for match in _IN_DIGITS.finditer(text.plain):
        if match["iso"]:
            yield _Parts(*match.span(), int(match["iso"]), ((int(match["month"]), int(match["day"])),))
            continue
        first, second = int(match["first"]), int(match["second"] or match["last"])
        orders = [pair for pair in dict.fromkeys([(second, first), (first, second)]) if real_date(2000, *pair)]
        if orders:
            # A fraction has a small denominator and no leading zero.
            is_fraction = not match["year"] and first < second <= 10 and not re.search(r"\b0", match[0])
            kept = {"dmy": orders[:1], "mdy": orders[-1:], None: orders}[order]
            yield _Parts(*match.span(), _full_year(match["year"]), tuple(kept), not is_fraction)


def _day_first(figures: str) -> Iterator[_Parts]:
    for match in _DAY_FIRST.finditer(figures):
        if match["month"] == "may" and not match["link"].strip() and _VERB_AFTER_MAY.match(figures, match.end("month")):
            continue
        yield from _each_day(match, _full_year(match["year"] or match["short"]), match.start("day"))


def _month_first(figures: str) -> Iterator[_Parts]:
    for match in _MONTH_FIRST.finditer(figures):
        # "Para marzo 3 cajas", "a Julio 3 cajas".
        is_spanish = match["month"] == "mar" or match["month"] not in _ENGLISH_MONTHS
        if match["year"] or not is_spanish or not _WORD_FOLLOWS.match(figures, match.end()):
            yield from _each_day(match, _full_year(match["year"]), match.start())


def _each_day(match: re.Match[str], year: int | None, start: int) -> Iterator[_Parts]:
    """A date, and the other day of a range such as "del 3 al 5 de mayo" or "May 3-5"."""
    month = MONTHS[match["month"]]
    end = match.end()
    for group in ("other", "low"):
        if match.groupdict().get(group):
            is_last = match.start(group) > start
            yield _Parts(
                match.start(group), end if is_last else match.end(group), year, ((month, day_number(match[group])),)
            )
            end = match.end("day") if is_last else end
    yield _Parts(start, end, year, ((month, day_number(match["day"])),))
