"""Times as people write them: hours from the start, times of one day, or times of the week."""

import re
from dataclasses import dataclass
from typing import Literal

from cotejar.files.columns import fold
from cotejar.planning.problem.saying import say

DAY = 24 * 60
Style = Literal["hours", "day", "week"]

_ENGLISH = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SPANISH = ("lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo")
WEEKDAYS = {fold(name): index for names in (_ENGLISH, _SPANISH) for index, name in enumerate(names)}
_TIME = re.compile(r"(\d{1,2})(?::([0-5]\d)(?::00)?)? ?(?:([ap])\.? ?m\.?|h)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Clock:
    style: Style = "hours"
    spanish: bool = False

    def value(self, minute: int) -> float | str:
        """As a result gives a time: a number of hours, or a text."""
        if self.style == "hours":
            return hours(minute)
        day, time = minute // DAY, f"{minute % DAY // 60:02}:{minute % 60:02}"
        if self.style == "day":
            return f"{time} ({day:+} day)" if day else time
        return f"{day_name(day % 7, spanish=self.spanish)} {time}" + f" ({day // 7:+} week)" * bool(day // 7)

    def span(self, start: int, end: int) -> str:
        if self.style == "hours":
            return say("hour {:g} to {:g}", "la hora {:g} a la {:g}", hours(start), hours(end))
        last = Clock("day").value(end % DAY) if start // DAY == end // DAY else self.value(end)
        return say("{} to {}", "{} a {}", self.value(start), last)


def hours(minutes: int) -> float:
    return minutes // 60 if minutes % 60 == 0 else round(minutes / 60, 4)


def duration(minutes: int) -> str:
    if minutes % 30 or 0 < minutes < 60:
        return say("{} minute{}", "{} minuto{}", minutes, "s" * (minutes != 1))
    return say("{:g} hour{}", "{:g} hora{}", hours(minutes), "s" * (minutes != 60))


def weekday(name: str) -> int | None:
    return WEEKDAYS.get(fold(name))


def day_name(day: int, *, spanish: bool) -> str:
    return (_SPANISH if spanish else _ENGLISH)[day]


def is_spanish_day(name: str) -> bool:
    return fold(name) in map(fold, _SPANISH)


def time_of_day(minute: int) -> str:
    return f"{minute // 60}:{minute % 60:02}"


def minute_of_day(text: str) -> int | None:
    match = _TIME.fullmatch(text.strip())
    if not match or (match[3] and not 1 <= int(match[1]) <= 12):
        return None
    hour = int(match[1]) % 12 + 12 * (match[3].lower() == "p") if match[3] else int(match[1])
    minute = 60 * hour + int(match[2] or 0)
    return minute if minute <= DAY else None
