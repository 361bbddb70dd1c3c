"""A scheduling problem as the solver and the checker read it. Times and durations are whole minutes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cotejar.planning.problem.clock import Clock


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
