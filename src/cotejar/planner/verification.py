"""The solver's verdict on a set of constraints, with its rules, changes and schedule in plain words."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Literal

from cotejar.messages import joined, listed, tr, trn
from cotejar.planner.constraints import Constraint, Document, Problem, hours

if TYPE_CHECKING:
    from cotejar.planner.solver import Schedule, Solution

_TIMELINE_WIDTH, _LONGEST_LABEL = 48, 28
_BENT = {
    "busy": tr("Free {name} from {old}, but for {new}."),
    "available": tr("Widen {name}'s availability, {old}, so that it is {new}."),
    "windows": tr("Widen the window of {name}, {old}, so that it is {new}."),
    "all windows": tr("Widen the window of all tasks, {old}, so that it is {new}."),
}


@dataclass(frozen=True, slots=True)
class Assignment:
    task: str
    resource: str | None  # None for a task that takes nobody
    # Hours from the start, or a text such as "Monday 09:30" where the constraints are on a clock.
    start: float | str
    end: float | str


@dataclass(frozen=True, slots=True)
class Deficit:
    needs: str  # a skill, a resource's name, or "time"
    hours: float
    tasks: tuple[str, ...]

    def in_words(self) -> str:
        amount = tr("1 hour") if self.hours == 1 else tr("{hours:g} hours", hours=self.hours)
        needs = tr("time") if self.needs == "time" else self.needs
        return tr("{amount} of {needs} short, for {tasks}.", amount=amount, needs=needs, tasks=listed(self.tasks))


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification:
    verdict: Literal["feasible", "infeasible", "unchecked"] = "unchecked"
    reason: str | None = None  # why it is unchecked
    schedule: tuple[Assignment, ...] = ()
    timeline: str = ""
    deficits: tuple[Deficit, ...] = ()
    conflicts: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()  # all of them together make it feasible
    constraints: Document | None = None  # as a constraints file has them
    constraints_source: Literal["given", "extracted"] | None = None
    rules: tuple[str, ...] = ()  # the constraints in words
    quotes: tuple[tuple[str, ...], ...] = ()  # for each rule, the sentences that it came from
    warnings: tuple[str, ...] = ()

    def withheld(self, reason: str) -> "Verification":
        """The same constraints, with no verdict."""
        kept = {name: getattr(self, name) for name in ("constraints", "constraints_source", "rules", "quotes")}
        return Verification(**kept, reason=reason, warnings=self.warnings)

    def in_short(self) -> str:
        """The solver's answer in plain sentences, for a verdict."""
        if self.verdict == "infeasible":
            return joined(" ", [tr("The mission can't be done."), *map(Deficit.in_words, self.deficits), *self.changes])
        sentences = [tr("The mission can be done.")]
        for (task, start, end), rows in groupby(self.schedule, key=lambda row: (row.task, row.start, row.end)):
            span = tr("{start} to {end}") if isinstance(start, str) else tr("hour {start:g} to {end:g}")
            who = listed(row.resource or tr("nobody") for row in rows)
            when = span.format(start=start, end=end)
            sentences.append(tr("{task}: {who}, from {span}.", task=task, who=who, span=when))
        return joined(" ", sentences)

    def for_the_synthesis(self) -> str:
        if self.verdict == "unchecked":
            return "No solver has checked this mission, so don't claim that the plan is proven."
        if self.verdict == "feasible":
            rows = [
                f"{one.task}: {one.resource or 'nobody needed'}, from {one.start} to {one.end}" for one in self.schedule
            ]
            return "\n- ".join(["A solver proved the mission feasible. Keep to its schedule:", *rows])
        mends = (f"What would mend it: {change}" for change in self.changes)
        lines = [*self.conflicts, *map(Deficit.in_words, self.deficits), *mends]
        return "\n- ".join(["A solver proved the mission infeasible. Say so, and explain why:", *lines])


def unsolved(problem: Problem, constraints: Document, source: Literal["given", "extracted"]) -> Verification:
    rules = tuple(_in_words(problem, rule) for rule in problem.rules)
    if limited := {rule.owner for rule in problem.rules if rule.kind == "hours"}:
        rules += tuple(tr("{name} has no limit of hours.", name=name) for name in problem.skills if name not in limited)
    return Verification(constraints=constraints, constraints_source=source, rules=rules, quotes=((),) * len(rules))


async def verify(problem: Problem, start: Verification, seconds: float) -> Verification:
    from cotejar.planner.solver import Search  # OR-Tools is an extra, which --no-check does without

    search = Search(problem, seconds)
    try:
        solution = await asyncio.to_thread(search.solution)
    finally:
        search.stop()
    if not solution.schedule and not solution.conflict:
        return replace(start, reason=solution.notes[0])
    solved = replace(start, warnings=tuple(solution.notes))
    if not solution.conflict:
        in_order = dict(sorted(solution.schedule.items(), key=lambda item: item[1].start))
        rows = tuple(_assignments(problem, in_order))
        return replace(solved, verdict="feasible", schedule=rows, timeline=_timeline(problem, in_order))
    conflicts = tuple(_in_words(problem, rule) for rule in solution.conflict)
    deficits, changes = tuple(_deficits(problem, solution)), tuple(_changes(problem, solution))
    return replace(solved, verdict="infeasible", conflicts=conflicts, deficits=deficits, changes=changes)


def _duration(minutes: int) -> str:
    if minutes % 30 or 0 < minutes < 60:
        return trn("{n} minute", "{n} minutes", minutes)
    return tr("1 hour") if minutes == 60 else tr("{hours:g} hours", hours=hours(minutes))


def _in_words(problem: Problem, rule: Constraint) -> str:
    name, spans = rule.owner, listed((problem.clock.span(*span) for span in rule.spans), "or")
    if rule.kind == "task":
        task = problem.tasks[name]
        who = listed([*task.participants, *(_with_holders(problem, need) for need in task.needs)])
        words = tr("{task} takes {time} in one go, with {who}.") if who else tr("{task} takes {time} in one go.")
        return words.format(task=name, time=_duration(task.minutes), who=who)
    return {
        "after": tr("{task} comes after {earlier}.", task=name, earlier=rule.earlier),
        "windows": tr("{task} must fall within {spans}.", task=name, spans=spans),
        "all windows": tr("Every task must fall within {spans}.", spans=spans),
        "hours": tr("{name} has {time}.", name=name, time=_duration(rule.minutes)),
        "available": tr("{name} is available only from {spans}.", name=name, spans=spans),
        "busy": tr("{name} is busy from {span}.", name=name, span=spans),
    }[rule.kind]


def _with_holders(problem: Problem, need: str) -> str:
    if able := problem.able(need):
        return tr("{skill} (from {names})", skill=need, names=listed(able, "or"))
    return tr("{skill} (which nobody has)", skill=need)


def _needs_met_by(who: str | None, problem: Problem, schedule: "Schedule") -> Iterator[tuple[str, str]]:
    """Each with its task."""
    for task, booking in schedule.items():
        for need, one in zip(problem.tasks[task].needs, booking.crew, strict=True):
            if one == who:
                yield need, task


def _changes(problem: Problem, solution: "Solution") -> Iterator[str]:
    for need, task in _needs_met_by(None, problem, solution.schedule):
        time = _duration(problem.tasks[task].minutes)
        yield tr("Find someone else with {skill} for {task}, for {time}.", skill=need, task=task, time=time)
    for rule, bent in solution.changes.items():
        if rule.kind == "hours":
            yield tr("Give {name} {time} more.", name=rule.owner, time=_duration(bent.minutes - rule.minutes))
        for old, new in zip(rule.spans, bent.spans, strict=True):
            if old != new:
                words = tr("Free {name} from {old}.") if new.start >= new.end else _BENT[rule.kind]
                yield words.format(name=rule.owner, old=problem.clock.span(*old), new=problem.clock.span(*new))


def _deficits(problem: Problem, solution: "Solution") -> Iterator[Deficit]:
    """What the least change shows to be lacking."""
    lacking, tasks = Counter[str](), defaultdict[str, set[str]](set)
    for need, task in _needs_met_by(None, problem, solution.schedule):
        lacking[need] += problem.tasks[task].minutes
        tasks[need].add(task)
    given = Counter[tuple[str, str]]()
    for rule, bent in solution.changes.items():
        old, new = (one.minutes + sum(end - start for start, end in one.spans) for one in (rule, bent))
        given[rule.kind, rule.owner] += abs(new - old)
    for name in problem.skills:
        # An extra hour of work in an extra hour of availability is one hour.
        if minutes := max(given["hours", name], given["available", name] + given["busy", name]):
            used = {need for need, _ in _needs_met_by(name, problem, solution.schedule)}
            lacking[need := " or ".join(sorted(used)) or name] += minutes
            tasks[need] |= {
                task for task, one in problem.tasks.items() if used & {*one.needs} or name in one.participants
            }
    for (kind, task), minutes in given.items():
        if kind in ("windows", "all windows"):
            lacking["time"] += minutes
            tasks["time"] |= {task} if task else {*problem.tasks}
    for need, minutes in lacking.items():
        yield Deficit(need, hours(minutes), tuple(task for task in problem.tasks if task in tasks[need]))


def _assignments(problem: Problem, schedule: "Schedule") -> Iterator[Assignment]:
    for name, (start, crew) in schedule.items():
        task = problem.tasks[name]
        for who in (*task.participants, *crew) or (None,):
            yield Assignment(name, who, problem.clock.value(start), problem.clock.value(start + task.minutes))


def _timeline(problem: Problem, schedule: "Schedule") -> str:
    spans = {name: (start, start + problem.tasks[name].minutes) for name, (start, _) in schedule.items()}
    first, last = min(start for start, _ in spans.values()), max(end for _, end in spans.values())
    width, unit = min(max(map(len, spans)), _LONGEST_LABEL), " h" * (problem.clock.style == "hours")
    opening, closing = (f"{problem.clock.value(minute)}{unit}" for minute in (first, last))
    lines = [f"{'':{width}}  {opening} {closing:>{max(0, _TIMELINE_WIDTH - len(opening) - 1)}}"]
    for name, span in spans.items():
        start, end = (round((minute - first) * _TIMELINE_WIDTH / (last - first)) for minute in span)
        bar = "·" * min(start, _TIMELINE_WIDTH - 1) + "█" * max(1, end - start)
        lines.append(f"{name[:width]:{width}}  {bar:·<{_TIMELINE_WIDTH}}")
    return "\n".join(lines)
