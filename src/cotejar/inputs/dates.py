"""The day in a cell or an option."""

import re
from collections.abc import Iterable
from datetime import date

from cotejar.inputs.table import DateOrder, ReadOptions, refusal
from cotejar.messages import for_people

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[T ,].*)?")
_YEAR_LAST = re.compile(r"(?:[^\W\d]+\.?,? )?((\d\d?)[-/. ](\d\d?)[-/. ](\d{4}|\d\d))(?:[T ,].*)?")
_MONTH_NAME = re.compile(
    r"(?<![a-z])(jan|ene|feb|mar|apr|abr|may|jun|jul|aug|ago|sep|set|oct|nov|dec|dic)", re.IGNORECASE
)
_LONGEST = 80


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


def parse_date(value: str, order: DateOrder | None, where: str) -> date:
    """Errors quote the value only where it has a date's shape: a wrong column could hold anything."""
    value, donde = " ".join(value.split()), for_people(where, "es")
    if numeric := _YEAR_LAST.fullmatch(value):
        readings = _readings(value)
        if order and readings and order not in readings:
            first, primero = ("day", "día") if order == "dmy" else ("month", "mes")
            raise refusal(
                f"{where}: {numeric[1]} is not a date with the {first} first, as the others are.",
                f"{donde}: {numeric[1]} no lleva el {primero} delante, como las demás.",
            )
        if not order and len(set(readings.values())) > 1:
            raise refusal(
                f"{where}: {numeric[1]} could be {readings['dmy']} or {readings['mdy']}."
                " Pass --date-order dmy or mdy, or write the year first.",
                f"{donde}: {numeric[1]} puede ser {readings['dmy']} o {readings['mdy']}. Escribe el año delante.",
            )
        found = readings.get(order) if order else next(iter(readings.values()), None)
    else:
        found = _year_first(value) or _in_words(value)
    if found is None:
        raise refusal(
            f"{where} is not a date with a day, a month and a year. Write it like 2024-01-31.",
            f"{donde} no es una fecha con día, mes y año. Escríbela como 2024-01-31.",
        )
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


def _year_first(value: str) -> date | None:
    match = _YEAR_FIRST.fullmatch(value)
    return _day(*(int(part) for part in match.groups() if part)) if match else None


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
