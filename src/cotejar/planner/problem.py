"""A scheduling problem as the solver and the checker read it. Times and durations are whole minutes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cotejar.inputs.texts import fold
from cotejar.messages import Phrase, bilingual, for_people

# JOINED: The planner's sentences, in English and Spanish.


def say(english: str, spanish: str, *parts: object) -> Phrase:
    """Each `{}` takes a part, in that language if the part is a phrase too."""
    en, es = ([for_people(part, one) if isinstance(part, str) else part for part in parts] for one in ("en", "es"))
    text = english.format(*parts)
    return bilingual(text, spanish.format(*es), None if "--" in text else english.format(*en))


def listed(names: Iterable[str], joiner: str = "and") -> str:
    *first, last = names
    if not first:
        return last
    places = ", ".join(["{}"] * len(first))
    return say(f"{places} {joiner} {{}}", f"{places} {'y' if joiner == 'and' else 'o'} {{}}", *first, last)


# JOINED: Times as people write them: hours from the start, times of one day, or times of the week.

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


# JOINED: A scheduling problem as the solver and the checker read it. Times and durations are whole minutes.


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
class Job:
    """A task of the mission. It is done in one go, by its participants and by one more resource for each need."""

    name: str
    minutes: int
    needs: tuple[str, ...] = ()
    participants: tuple[str, ...] = ()
    windows: tuple[Span, ...] = ()
    after: tuple[str, ...] = ()


class Rule(NamedTuple):
    """One thing that a problem demands, which can be left out or bent by itself."""

    kind: Literal["task", "after", "hours", "windows", "all windows", "available", "busy"]
    owner: str = ""
    place: int = 0  # of the busy span, or of the earlier task in `after`


@dataclass(frozen=True, slots=True)
class Problem:
    resources: dict[str, Resource]
    jobs: dict[str, Job]
    windows: tuple[Span, ...]  # for every task
    clock: Clock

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

    def rules(self) -> Iterator[Rule]:
        for job in self.jobs.values():
            yield Rule("task", job.name)
            yield from (Rule("after", job.name, index) for index in range(len(job.after)))
            if job.windows:
                yield Rule("windows", job.name)
        if self.windows:
            yield Rule("all windows")
        for resource in self.resources.values():
            if resource.minutes is not None:
                yield Rule("hours", resource.name)
            if resource.available:
                yield Rule("available", resource.name)
            yield from (Rule("busy", resource.name, index) for index in range(len(resource.busy)))

    def spans_of(self, rule: Rule) -> tuple[Span, ...]:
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
