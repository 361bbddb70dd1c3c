"""The least change that makes a problem feasible, and what it shows to be lacking."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from cotejar.planning.problem.clock import hours
from cotejar.planning.problem.rules import Booking, Problem, Resource, Rule, Schedule, Span
from cotejar.planning.results import Deficit


@dataclass(frozen=True, slots=True)
class Repair:
    problem: Problem
    bends: dict[tuple[Rule, int], tuple[int, int]]  # as in `Encoding`
    schedule: Schedule

    @property
    def unmet(self) -> list[tuple[str, str]]:
        """Each need that nobody can meet, with its task."""
        return [
            (need, name)
            for name, booking in self.schedule.items()
            for need, who in zip(self.problem.jobs[name].needs, booking.crew, strict=True)
            if who is None
        ]

    def bent(self, rule: Rule, index: int) -> Span:
        """A window once widened, or a busy span once shortened."""
        early, late = self.bends.get((rule, index), (0, 0))
        if rule.kind == "busy":
            busy = self.problem.resources[rule.owner].busy[rule.place]
            return Span(busy.start + early, busy.end - late)
        span = self.problem.spans_of(rule)[index]
        return Span(span.start - early, span.end + late)

    def applied(self) -> tuple[Problem, Schedule]:
        """The changed problem and its schedule, for the checker."""

        def widened(rule: Rule) -> tuple[Span, ...]:
            return tuple(self.bent(rule, index) for index in range(len(self.problem.spans_of(rule))))

        resources = {}
        for name, resource in self.problem.resources.items():
            extra = self.bends.get((Rule("hours", name), 0), (0, 0))[1]
            busy = (self.bent(Rule("busy", name, index), 0) for index in range(len(resource.busy)))
            resources[name] = replace(
                resource,
                minutes=None if resource.minutes is None else resource.minutes + extra,
                available=widened(Rule("available", name)),
                busy=tuple(span for span in busy if span.start < span.end),
            )
        schedule = {}
        for name, booking in self.schedule.items():
            # No name in a file has a line break.
            crew = tuple(who or f"{name}\n{slot}" for slot, who in enumerate(booking.crew))
            needs = self.problem.jobs[name].needs
            resources |= {
                who: Resource(who, (need,)) for who, need in zip(crew, needs, strict=True) if who not in resources
            }
            schedule[name] = Booking(booking.start, crew)
        jobs = {name: replace(job, windows=widened(Rule("windows", name))) for name, job in self.problem.jobs.items()}
        return replace(self.problem, resources=resources, jobs=jobs, windows=widened(Rule("all windows"))), schedule

    def deficits(self) -> list[Deficit]:
        lacking: Counter[str] = Counter()
        tasks: defaultdict[str, set[str]] = defaultdict(set)
        for need, name in self.unmet:
            lacking[need] += self.problem.jobs[name].minutes
            tasks[need].add(name)
        for resource in self.problem.resources:
            # An extra hour of work in an extra hour of availability is one hour.
            if minutes := max(self._bent_minutes(resource, "hours"), self._bent_minutes(resource, "available", "busy")):
                need, names = self._use_of(resource)
                lacking[need] += minutes
                tasks[need] |= names
        for (rule, _), bend in self.bends.items():
            if rule.kind in ("windows", "all windows"):
                lacking["time"] += sum(bend)
                tasks["time"] |= {rule.owner} if rule.owner else set(self.problem.jobs)
        return [
            Deficit(need, hours(minutes), tuple(name for name in self.problem.jobs if name in tasks[need]))
            for need, minutes in lacking.items()
        ]

    def _bent_minutes(self, owner: str, *kinds: str) -> int:
        return sum(sum(bend) for (rule, _), bend in self.bends.items() if rule.owner == owner and rule.kind in kinds)

    def _use_of(self, resource: str) -> tuple[str, set[str]]:
        """The skills that a resource is used for, or else its own name, and the tasks that compete for it."""
        jobs = self.problem.jobs.values()
        used = {
            need
            for job in jobs
            for need, who in zip(job.needs, self.schedule[job.name].crew, strict=True)
            if who == resource
        }
        names = {job.name for job in jobs if used.intersection(job.needs) or resource in job.participants}
        return " or ".join(sorted(used)) or resource, names
