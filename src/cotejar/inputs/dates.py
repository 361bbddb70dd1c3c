"""The day in a cell or an option."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from cotejar.errors import InputError
from cotejar.inputs.table import ReadOptions
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.text.folding import fold
from cotejar.text.message import DateOrder

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[T ,].*)?")
_YEAR_LAST = re.compile(r"(?:[^\W\d]+\.?,? )?((\d\d?)[-/. ](\d\d?)[-/. ](\d{4}|\d\d))(?:[T ,].*)?")
_LONGEST = 80
_NO_DATE = tr("{where} is not a date with a day, a month and a year. Write it like 2024-01-31.")
_NOT_IN_ORDER = {
    "dmy": tr("{where}: {value} is not a date with the day first, as the others are."),
    "mdy": tr("{where}: {value} is not a date with the month first, as the others are."),
}
_EITHER_ORDER = tr(
    "{where}: {value} could be {dmy} or {mdy}. Pass --date-order dmy or mdy, or write the year first."
).on_page(tr("{where}: {value} could be {dmy} or {mdy}. Write the year first."))


def order_shown_by(values: Iterable[str]) -> DateOrder | None:
    """The order that a column's plain dates, such as 25/01/2024, all agree on."""
    orders = orders_shown_by(values)
    return orders.pop() if len(orders) == 1 else None


def orders_shown_by(values: Iterable[str]) -> set[DateOrder]:
    return {order for value in values if len(readings := _readings(value)) == 1 for order in readings}


def is_numeric_date(value: str) -> bool:
    return bool(_readings(value) or (is_year_first(value) and _year_first(value)))


def is_year_first(value: str) -> bool:
    return bool(re.match(r"\d{4}[-/.]", value))


def first_day(options: ReadOptions) -> date | None:
    return parse_date(str(options.since), options.date_order, "--since") if options.since else None


@lru_cache(1024)
def day_in(value: str, order: DateOrder | None) -> date | None:
    """None also where it could be two days."""
    value = " ".join(value.split())
    if not _YEAR_LAST.fullmatch(value):
        return _year_first(value) or _in_words(value)
    days = {day for own, day in _readings(value).items() if order in (own, None)}
    return days.pop() if len(days) == 1 else None


def parse_date(value: str, order: DateOrder | None, where: str) -> date:
    """Errors quote the value only where it has a date's shape: a wrong column could hold anything."""
    if day := day_in(value, order):
        return day
    readings, message = _readings(value := " ".join(value.split())), _NO_DATE
    if readings:
        message = _NOT_IN_ORDER[order] if order else _EITHER_ORDER
    raise InputError(message.format(where=where, value=_YEAR_LAST.sub(r"\1", value) if readings else "", **readings))


def _readings(value: str) -> dict[DateOrder, date]:
    match = _YEAR_LAST.fullmatch(value.strip())
    if not match:
        return {}
    first, second, year = map(int, match.groups()[1:])
    if year < 100:
        year += 2000 if year < 69 else 1900
    both: dict[DateOrder, date | None] = {"dmy": _day(year, second, first), "mdy": _day(year, first, second)}
    return {order: day for order, day in both.items() if day}


def _year_first(value: str) -> date | None:
    match = _YEAR_FIRST.fullmatch(value)
    return _day(*(int(part) for part in match.groups() if part)) if match else None


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _in_words(value: str) -> date | None:
    month_starts = {month[:3] for month in lexicon().table("dates.months")}
    if len(value) > _LONGEST or month_starts.isdisjoint(re.findall(r"(?<![a-z])[a-z]{3}", fold(value))):
        return None
    import dateparser

    order = "YMD" if re.match(r"\d{4}", value) else "DMY"
    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "DATE_ORDER": order}
    moment = dateparser.parse(value, languages=list(lexicon().codes), settings=settings)
    return moment.date() if moment else None
