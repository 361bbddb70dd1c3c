"""Reads the spans of time in a constraints file, which must all count time in one way."""

import re
from collections.abc import Iterable
from typing import Any

from cotejar.core.errors import InputError
from cotejar.planning.problem.clock import DAY, Clock, Style, is_spanish_day, minute_of_day, weekday
from cotejar.planning.problem.rules import Span

MAX_HOURS = 100_000
_TIME = r"\d[\d:]*(?: ?(?:[ap]\.? ?m\.?|h))?"
_WRITTEN = re.compile(rf"(?P<day>[^\W\d]+)?,? ?(?:(?P<from>{_TIME}) ?(?:[-–]|to|a) ?(?P<to>{_TIME}))?", re.IGNORECASE)
_STYLES = {"hours": "hours from the start", "day": "times with no weekday", "week": "weekdays"}


def minutes_of(amount: Any, where: str, *, per: int = 60) -> int:
    """From a number of hours, or with `per` 1, of minutes."""
    if isinstance(amount, str) and re.fullmatch(r"\d{1,6}(?:[.,]\d{1,2})?", amount.strip()):
        amount = float(amount.replace(",", "."))
    if type(amount) not in (int, float) or not 0 <= amount * per <= MAX_HOURS * 60:
        raise InputError(f"{where} must be a number from 0 to {MAX_HOURS * 60 // per:,}.")
    if abs(amount * per - round(amount * per)) > 0.01:
        raise InputError(f"{where} is not a whole number of minutes.")
    return round(float(amount) * per)


def merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Whoever is free from 9 to 11 and from 11 to 13 is free from 10 to 12."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return tuple(result)


class SpanReader:
    def __init__(self) -> None:
        self._first_of: dict[Style, str] = {}
        self._spanish = False

    @property
    def clock(self) -> Clock:
        return Clock(next(iter(self._first_of), "hours"), self._spanish)

    def read_all(self, given: Any, where: str) -> tuple[Span, ...]:
        is_one = not isinstance(given, list | tuple) or (len(given) == 2 and type(given[0]) in (int, float))
        listed = [] if given is None else [given] if is_one else given
        return tuple(self._read(each, f"{where}[{index}]") for index, each in enumerate(listed))

    def _read(self, given: Any, where: str) -> Span:
        if isinstance(given, str) and (written := _WRITTEN.fullmatch(" ".join(given.split()))):
            given = written.groupdict()
        elif isinstance(given, list | tuple) and len(given) == 2:
            given = {"from": given[0], "to": given[1]}
        if not isinstance(given, dict) or given.keys() - {"day", "from", "to"}:
            raise InputError(
                f'{where} must be like "9:00-14:00", "Monday 9:00-14:00", or [0, 8] in hours from the start.'
            )
        day, start, end = (given.get(key) for key in ("day", "from", "to"))
        if day is None and (start is None or end is None):
            raise InputError(f"{where} needs both its start and its end.")
        if day is None and not isinstance(start, str) and not isinstance(end, str):
            self._note("hours", where)
            span = Span(minutes_of(start, where), minutes_of(end, where))
        else:
            span = self._on_the_clock(day, "0" if start is None else start, "24" if end is None else end, where)
        if span.start >= span.end:
            raise InputError(f"{where} must end after it starts.")
        return span

    def _on_the_clock(self, day: Any, start: Any, end: Any, where: str) -> Span:
        index = 0 if day is None else weekday(str(day))
        first, last = minute_of_day(str(start)), minute_of_day(str(end))
        if index is None:
            raise InputError(f"{where} must name a weekday in full, in English or Spanish. Dates are not read.")
        if first is None or last is None:
            raise InputError(f"{where} has a time that is not like 9:30, 17:00 or 5 pm.")
        # "22:00-6:00" runs into the next day, but "9:00-5:00" more likely lacks its pm.
        if last < first <= 12 * 60 and last:
            raise InputError(f"{where} ends before it starts. Write its times on the 24-hour clock.")
        self._note("day" if day is None else "week", where)
        self._spanish |= day is not None and is_spanish_day(str(day))
        return Span(index * DAY + first, index * DAY + last + DAY * (last < first))

    def _note(self, style: Style, where: str) -> None:
        self._first_of.setdefault(style, where)
        if len(self._first_of) > 1:
            both = " and ".join(f"{place} has {_STYLES[kind]}" for kind, place in self._first_of.items())
            raise InputError(f"{both}. Write all the times in one way.")
