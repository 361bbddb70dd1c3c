"""The day in a cell or an option."""

import re
from collections.abc import Iterable
from datetime import date

from cotejar.core.errors import InputError
from cotejar.files.table import DateOrder

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[T ,].*)?")
_YEAR_LAST = re.compile(r"(?:[^\W\d]+\.?,? )?((\d\d?)[-/. ](\d\d?)[-/. ](\d{4}|\d\d))(?:[T ,].*)?")
_MONTH_NAME = re.compile(
    r"(?<![a-z])(jan|ene|feb|mar|apr|abr|may|jun|jul|aug|ago|sep|set|oct|nov|dec|dic)", re.IGNORECASE
)
_LONGEST = 80


def order_shown_by(values: Iterable[str]) -> DateOrder | None:
    """The order that a column's plain dates, such as 25/01/2024, all agree on."""
    orders = {order for value in values if len(readings := _readings(value)) == 1 for order in readings}
    return orders.pop() if len(orders) == 1 else None


def parse_date(value: str, order: DateOrder | None, where: str) -> date:
    """Errors quote the value only where it has a date's shape: a wrong column could hold anything."""
    value = " ".join(value.split())
    if numeric := _YEAR_LAST.fullmatch(value):
        readings = _readings(value)
        if order and readings and order not in readings:
            first = "day" if order == "dmy" else "month"
            raise InputError(f"{where}: {numeric[1]} is not a date with the {first} first, as the others are.")
        if not order and len(set(readings.values())) > 1:
            raise InputError(
                f"{where}: {numeric[1]} could be {readings['dmy']} or {readings['mdy']}."
                " Pass --date-order dmy or mdy, or write the year first."
            )
        found = readings.get(order) if order else next(iter(readings.values()), None)
    elif numeric := _YEAR_FIRST.fullmatch(value):
        found = _day(*(int(part) for part in numeric.groups() if part))
    else:
        found = _in_words(value)
    if found is None:
        raise InputError(f"{where} is not a date with a day, a month and a year. Write it like 2024-01-31.")
    return found


def _readings(value: str) -> dict[DateOrder, date]:
    match = _YEAR_LAST.fullmatch(value.strip())
    if not match:
        return {}
    first, second, year = map(int, match.groups()[1:])
    if year < 100:
        year += 2000 if year < 69 else 1900
    both: dict[DateOrder, date | None] = {"dmy": _day(year, second, first), "mdy": _day(year, first, second)}
    return {order: day for order, day in both.items() if day}


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _in_words(value: str) -> date | None:
    if len(value) > _LONGEST or not _MONTH_NAME.search(value):
        return None
    import dateparser

    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "DATE_ORDER": "DMY"}
    if re.match(r"\d{4}", value):
        settings["DATE_ORDER"] = "YMD"
    moment = dateparser.parse(value, languages=["es", "en"], settings=settings)
    return moment.date() if moment else None
