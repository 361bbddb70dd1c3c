"""Dates that count from the reference date: "mañana", "next Friday", "en 3 días", "el día 15"."""

import calendar
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta

from cotejar.text.dates.named import DAY, WrittenDate, day_number, real_date
from cotejar.text.folding import Folded
from cotejar.text.numbers.spelled import PAD
from cotejar.text.spans import Claims

WEEKDAYS = {"tues": 1, "thurs": 3, "fri": 4} | {
    name: number
    for names in (
        "lunes martes miercoles jueves viernes sabado domingo",
        "monday tuesday wednesday thursday friday saturday sunday",
    )
    for number, name in enumerate(names.split())
}
_WEEKDAY = "|".join(WEEKDAYS)
_OFFSETS = {
    r"pasado\s+manana|day after tomorrow": 2,
    r"anteayer|antier|anteanoche|antes de ayer|day before yesterday": -2,
    r"hoy|today|tonight|esta (?:misma )?(?:manana|tarde|noche)|this (?:morning|afternoon|evening)": 0,
    r"ayer|anoche|yesterday|last night": -1,
    # After an article, "mañana" is the morning.
    r"(?:la|una|1\0+|cada|media|misma|toda|turno de|horario de)\s+manana": None,
    r"manana|tomorrow": 1,
}
_NAMED = re.compile(rf"\b(?:{'|'.join(f'({words})' for words in _OFFSETS)})\b")
_NEXT_WEEK = r"next week|(?:la )?(?:semana que viene|proxima semana|semana proxima)"
_LAST_WEEK = r"last week|(?:la )?semana pasada"
_ON_WEEKDAY = re.compile(
    rf"\b(?:(?P<next_week>{_NEXT_WEEK}),? (?:on |el )?|(?P<last_week>{_LAST_WEEK}),? (?:on |el )?"
    r"|(?P<next>next|proximo) |(?P<last>last|pasado) )?"
    rf"(?P<weekday>{_WEEKDAY})\b(?: (?:de |of )?(?:(?P<next_week2>{_NEXT_WEEK})|(?P<last_week2>{_LAST_WEEK}))"
    r"| (?P<next2>que viene|proximo)| (?P<last2>pasado))?"
)
_COUNTED = re.compile(
    r"\b(?:(?P<ahead>en|dentro de|in|within) |(?P<back>hace) )?(?<![\d.,/-])"
    rf"(?P<count>\d{{1,3}}{PAD}*|an?|1{PAD}+ par de|a couple of) "
    r"(?P<unit>dia|day|semana|week|mes|month|ano|year)(?:e?s)?\b"
    r"(?: (?P<ago>ago)\b| (?P<hence>from (?:now|today))\b)?(?! y medi| and a half| from )"
)
_OF_MONTH = re.compile(
    rf"\b(?:(?P<weekday>{_WEEKDAY}),? (?:the |dia )?|el (?:dia )?|the (?=\d+[a-z]))(?P<day>{DAY})"
    r"(?P<month> (?:of next month|del (?:mes que viene|proximo mes))| (?:of this month|de este mes))?"
    r"(?= ?(?:$|[\n.,;!?)](?!\d))| (?:a|al|at|y|and|por|para|in|for|sin|please|en)\b)"
)
_MONTH_END = re.compile(r"\b(?:fin(?:al)? de(?:l| este)? mes|end of (?:the |this )?month)\b")
_PAST_TENSE = re.compile(
    r"\b(?:\w+(?:ó|aron|ieron)|\w{3,}ed|fue|hubo|hice|hizo|pedí|compré|vino|desde"
    r"|was|were|did|sent|bought|came|paid|since)\b"
    r"(?![^.!?]*\b(?:para|for|by|until|hasta)\b)[^.!?]*$",
    re.IGNORECASE,
)
_BESIDE = re.compile(r",? (?:the |el |dia )?")

_Resolver = Callable[[re.Match[str], date, bool], list[date]]


def find_relative_dates(text: Folded, figures: str, reference: date | None, dated: Claims) -> Iterator[WrittenDate]:
    """`dated` holds the dates that name their month; it gains those found here."""
    kinds: list[tuple[re.Pattern[str], _Resolver]] = [
        (_COUNTED, _counted),
        (_OF_MONTH, _of_month),
        (_ON_WEEKDAY, _on_weekday),
        (_NAMED, _named),
        (_MONTH_END, _month_end),
    ]
    for pattern, resolve in kinds:
        for match in pattern.finditer(figures):
            start, end = match.span()
            # The weekday of "Tuesday, August 21st" is no date of its own.
            beside = _BESIDE.match(figures, end) if pattern is _ON_WEEKDAY else None
            if beside and not dated.is_free(beside.end(), beside.end() + 1):
                continue
            is_past = bool(start and _PAST_TENSE.search(text.as_written(max(0, start - 60), start)))
            try:
                days = resolve(match, reference or date.today(), is_past)
            except (OverflowError, ValueError):  # Past the ends of the calendar.
                continue
            if days and dated.take(start, end):
                is_certain = pattern is _OF_MONTH and bool(match["weekday"] or match["month"] or "dia" in match[0])
                yield WrittenDate(start, end, tuple(days) if reference else (), is_certain=is_certain)


def _named(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    offset = next(days for days, words in zip(_OFFSETS.values(), match.groups(), strict=True) if words)
    return [] if offset is None else [today + timedelta(offset)]


def _on_weekday(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    this_week = WEEKDAYS[match["weekday"]] - today.weekday()
    coming, previous = this_week % 7 or 7, this_week % 7 - 7
    if match["next_week"] or match["next_week2"]:
        offsets = [this_week + 7]
    elif match["last_week"] or match["last_week2"]:
        offsets = [this_week - 7]
    elif match["next"] or match["next2"]:
        offsets = [coming, this_week + 7]
    elif match["last"] or match["last2"]:
        offsets = [previous, this_week - 7]
    else:
        offsets = [coming, *([0] if this_week == 0 else []), *([previous] if is_past else [])]
    return [today + timedelta(offset) for offset in offsets]


def _counted(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    is_back = match["back"] or match["ago"]
    if not (is_back or match["ahead"] or match["hence"]):
        return []
    words = match["count"].rstrip(PAD)
    count = (int(words) if words.isdigit() else 2 if " " in words else 1) * (-1 if is_back else 1)
    if days := {"dia": 1, "day": 1, "semana": 7, "week": 7}.get(match["unit"]):
        return [today + timedelta(count * days)]
    last = last_of_month(today, count * (12 if match["unit"] in ("ano", "year") else 1))
    return [last.replace(day=min(today.day, last.day))]


def _of_month(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    day = day_number(match["day"])
    if match["month"]:
        offsets = [0 if re.search("this|este", match["month"]) else 1]
    elif match["weekday"]:
        offsets = [-1, 0, 1] if is_past else [0, 1]
    elif day < today.day:
        offsets = [0, 1] if is_past else [1]
    else:
        offsets = [-1, 0] if is_past else [0]
    months = [last_of_month(today, offset) for offset in offsets]
    days = [found for month in months for found in real_date(month.year, month.month, day)]
    return [found for found in days if not match["weekday"] or found.weekday() == WEEKDAYS[match["weekday"]]]


def _month_end(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    return [last_of_month(today, 0)]


def last_of_month(today: date, months_ahead: int) -> date:
    year, month = divmod(today.year * 12 + today.month - 1 + months_ahead, 12)
    return date(year, month + 1, calendar.monthrange(year, month + 1)[1])
