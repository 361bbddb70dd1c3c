"""A scheduling problem as the solver and the checker read it. Times and durations are whole minutes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from babel.dates import get_day_names

from cotejar.lang import lexicon
from cotejar.messages import tr, trn
from cotejar.text.folding import fold

DAY = 24 * 60
# Times as people write them: hours from the start, times of one day, or times of the week.
Style = Literal["hours", "day", "week"]

_TIME = re.compile(r"(\d{1,2})(?::([0-5]\d)(?::00)?)? ?(?:([ap])\.? ?m\.?|h)?", re.IGNORECASE)


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Resource:
    name: str
    skills: tuple[str, ...] = ()
    minutes: int | None = None
    available: tuple[Span, ...] = ()  # none means always
    busy: tuple[Span, ...] = ()


@dataclass(frozen=True, slots=True)
class Activity:
    """A task of the mission. It is done in one go, by its participants and by one more resource for each need."""

    name: str
    minutes: int
    needs: tuple[str, ...] = ()
    participants: tuple[str, ...] = ()
    windows: tuple[Span, ...] = ()
    after: tuple[str, ...] = ()


class Constraint(NamedTuple):
    """One thing that a problem demands, which can be left out or bent by itself."""

    kind: Literal["task", "after", "hours", "windows", "all windows", "available", "busy"]
    owner: str = ""
    place: int = 0  # of the busy span, or of the earlier task in `after`


@dataclass(frozen=True, slots=True)
class Problem:
    resources: dict[str, Resource]
    jobs: dict[str, Activity]
    windows: tuple[Span, ...]  # for every task
    clock: "Clock"

    @property
    def spans(self) -> list[Span]:
        own = [span for resource in self.resources.values() for span in resource.available + resource.busy]
        return [*self.windows, *own, *(span for job in self.jobs.values() for span in job.windows)]

    @property
    def begins(self) -> int:
        """Hours count from 0. On a clock nothing starts before the first time that is named."""
        return 0 if self.clock.style == "hours" else min(span.start for span in self.spans)

    def able(self, need: str) -> list[str]:
        return [resource.name for resource in self.resources.values() if need in resource.skills]

    def rules(self) -> Iterator[Constraint]:
        for job in self.jobs.values():
            yield Constraint("task", job.name)
            yield from (Constraint("after", job.name, index) for index in range(len(job.after)))
            if job.windows:
                yield Constraint("windows", job.name)
        if self.windows:
            yield Constraint("all windows")
        for resource in self.resources.values():
            if resource.minutes is not None:
                yield Constraint("hours", resource.name)
            if resource.available:
                yield Constraint("available", resource.name)
            yield from (Constraint("busy", resource.name, index) for index in range(len(resource.busy)))

    def spans_of(self, rule: Constraint) -> tuple[Span, ...]:
        """Of a rule on when something may happen."""
        if rule.kind == "available":
            return self.resources[rule.owner].available
        return self.jobs[rule.owner].windows if rule.kind == "windows" else self.windows


@dataclass(frozen=True, slots=True)
class Booking:
    start: int
    # For each of the task's needs, who meets it. None only in a repair, for a need that nobody can meet.
    crew: tuple[str | None, ...]


Schedule = dict[str, Booking]


@dataclass(frozen=True, slots=True)
class Clock:
    style: Style = "hours"
    language: str = "en"  # of its weekdays

    def value(self, minute: int) -> float | str:
        """As a result gives a time: a number of hours, or a text."""
        if self.style == "hours":
            return hours(minute)
        day, time = minute // DAY, f"{minute % DAY // 60:02}:{minute % 60:02}"
        if self.style == "day":
            return f"{time} ({day:+} day)" if day else time
        return f"{day_name(day % 7, self.language)} {time}" + f" ({day // 7:+} week)" * bool(day // 7)

    def span(self, start: int, end: int) -> str:
        if self.style == "hours":
            return tr("hour {start:g} to {end:g}", start=hours(start), end=hours(end))
        last = Clock("day").value(end % DAY) if start // DAY == end // DAY else self.value(end)
        return tr("{start} to {end}", start=self.value(start), end=last)


def hours(minutes: int) -> float:
    return minutes // 60 if minutes % 60 == 0 else round(minutes / 60, 4)


def duration(minutes: int) -> str:
    if minutes % 30 or 0 < minutes < 60:
        return trn("{n} minute", "{n} minutes", minutes)
    return tr("1 hour") if minutes == 60 else tr("{hours:g} hours", hours=hours(minutes))


@cache
def weekdays(*languages: str) -> dict[str, int]:
    """By their folded names, from Monday's 0."""
    return {fold(day_name(day, code)): day for code in lexicon(*languages).codes for day in range(7)}


def weekday(name: str, *languages: str) -> int | None:
    return weekdays(*languages).get(fold(name).strip(" .,"))


def day_name(day: int, language: str) -> str:
    return str(get_day_names(locale=language)[day])


def time_of_day(minute: int) -> str:
    return f"{minute // 60}:{minute % 60:02}"


def minute_of_day(text: str) -> int | None:
    match = _TIME.fullmatch(text.strip())
    if not match or (match[3] and not 1 <= int(match[1]) <= 12):
        return None
    hour = int(match[1]) % 12 + 12 * (match[3].lower() == "p") if match[3] else int(match[1])
    minute = 60 * hour + int(match[2] or 0)
    return minute if minute <= DAY else None
