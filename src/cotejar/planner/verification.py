"""The verdict on a set of constraints, with its rules, changes and schedule in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal

from cotejar.errors import InputError
from cotejar.messages import joined, listed, tr
from cotejar.planner.problem import Constraint, Problem, Schedule, Span, duration
from cotejar.planner.results import Assignment, Deficit, PlanVerdict
from cotejar.planner.solver import Repair, solve

_TIMELINE_WIDTH, _LONGEST_LABEL = 48, 28
_WIDEN = {
    "available": tr("Widen {name}'s availability, {old}, so that it is {new}."),
    "windows": tr("Widen the window of {name}, {old}, so that it is {new}."),
    "all windows": tr("Widen the window of all tasks, {old}, so that it is {new}."),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Verification:
    verdict: PlanVerdict = "unchecked"
    reason: str | None = None
    schedule: tuple[Assignment, ...] = ()
    timeline: str = ""
    deficits: tuple[Deficit, ...] = ()
    conflicts: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    constraints: dict[str, Any] | None = None
    constraints_source: Literal["given", "extracted"] | None = None
    rules: tuple[str, ...] = ()
    quotes: tuple[tuple[str, ...], ...] = ()
    warnings: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()

    def withheld(self, reason: str) -> "Verification":
        """The same constraints, with no verdict."""
        kept = {name: getattr(self, name) for name in ("constraints", "constraints_source", "rules", "quotes")}
        return Verification(**kept, reason=reason, warnings=self.warnings)

    def in_short(self) -> str:
        """The solver's answer in plain sentences, for a verdict."""
        if self.verdict == "infeasible":
            return joined(" ", [tr("The mission can't be done."), *map(deficit_in_words, self.deficits), *self.changes])
        sentences = [tr("The mission can be done.")]
        for (task, start, end), rows in groupby(self.schedule, key=lambda row: (row.task, row.start, row.end)):
            span = tr("{start} to {end}") if isinstance(start, str) else tr("hour {start:g} to {end:g}")
            who = listed(row.resource or tr("nobody") for row in rows)
            sentences.append(
                tr("{task}: {who}, from {span}.", task=task, who=who, span=span.format(start=start, end=end))
            )
        return joined(" ", sentences)

    def for_the_synthesis(self) -> str:
        if self.verdict == "unchecked":
            return "No solver has checked this mission, so don't claim that the plan is proven."
        if self.verdict == "feasible":
            rows = [
                f"{row.task}: {row.resource or 'nobody needed'}, from {row.start} to {row.end}" for row in self.schedule
            ]
            return "\n- ".join(["A solver proved the mission feasible. Keep to its schedule:", *rows])
        lines = [
            *self.conflicts,
            *map(deficit_in_words, self.deficits),
            *(f"What would mend it: {change}" for change in self.changes),
        ]
        return "\n- ".join(["A solver proved the mission infeasible. Say so, and explain why:", *lines])


def unsolved(problem: Problem, constraints: dict[str, Any], source: Literal["given", "extracted"]) -> Verification:
    rules, resources = tuple(_all_in_words(problem)), tuple(problem.resources)
    quotes = ((),) * len(rules)
    return Verification(
        constraints=constraints, constraints_source=source, rules=rules, quotes=quotes, resources=resources
    )


def unusable(drawn: dict[str, Any], error: InputError) -> Verification:
    reason = tr("The constraints drawn from the mission can't be used. {error}", error=error)
    return Verification(reason=reason, constraints=drawn, constraints_source="extracted")


async def verify(problem: Problem, start: Verification, seconds: float) -> Verification:
    solution = await solve(problem, seconds)
    if schedule := solution.schedule:
        rows, drawn = tuple(_assignments(problem, schedule)), _timeline(problem, schedule)
        return replace(start, verdict="feasible", schedule=rows, timeline=drawn, warnings=solution.caveats)
    if not solution.conflict:
        return replace(start, reason=solution.doubt)
    return replace(
        start,
        verdict="infeasible",
        conflicts=tuple(_in_words(problem, rule) for rule in solution.conflict),
        deficits=tuple(solution.repair.deficits()) if solution.repair else (),
        changes=tuple(changes_in_words(solution.repair)) if solution.repair else (),
        warnings=solution.caveats,
    )


def deficit_in_words(deficit: Deficit) -> str:
    amount = tr("1 hour") if deficit.hours == 1 else tr("{hours:g} hours", hours=deficit.hours)
    needs = tr("time") if deficit.needs == "time" else deficit.needs
    return tr("{amount} of {needs} short, for {tasks}.", amount=amount, needs=needs, tasks=listed(deficit.tasks))


def _all_in_words(problem: Problem) -> Iterator[str]:
    yield from (_in_words(problem, rule) for rule in problem.rules())
    unlimited = [name for name, resource in problem.resources.items() if resource.minutes is None]
    if len(unlimited) < len(problem.resources):
        yield from (tr("{name} has no limit of hours.", name=name) for name in unlimited)


def _in_words(problem: Problem, rule: Constraint) -> str:
    name, show = rule.owner, problem.clock.span
    if rule.kind == "task":
        job = problem.jobs[name]
        who = listed([*job.participants, *(_with_holders(problem, need) for need in job.needs)])
        words = tr("{task} takes {time} in one go, with {who}.") if who else tr("{task} takes {time} in one go.")
        return words.format(task=name, time=duration(job.minutes), who=who)
    if rule.kind == "after":
        return tr("{task} comes after {earlier}.", task=name, earlier=problem.jobs[name].after[rule.place])
    if rule.kind == "hours":
        return tr("{name} has {time}.", name=name, time=duration(problem.resources[name].minutes or 0))
    if rule.kind == "busy":
        return tr("{name} is busy from {span}.", name=name, span=show(*problem.resources[name].busy[rule.place]))
    spans = listed((show(*span) for span in problem.spans_of(rule)), "or")
    if rule.kind == "available":
        return tr("{name} is available only from {spans}.", name=name, spans=spans)
    words = tr("{task} must fall within {spans}.") if name else tr("Every task must fall within {spans}.")
    return words.format(task=name, spans=spans)


def _with_holders(problem: Problem, need: str) -> str:
    if able := problem.able(need):
        return tr("{skill} (from {names})", skill=need, names=listed(able, "or"))
    return tr("{skill} (which nobody has)", skill=need)


def changes_in_words(repair: Repair) -> Iterator[str]:
    problem, show = repair.problem, repair.problem.clock.span
    for need, task in repair.unmet:
        time = duration(problem.jobs[task].minutes)
        yield tr("Find someone else with {skill} for {task}, for {time}.", skill=need, task=task, time=time)
    for (rule, index), (_, extra) in repair.bends.items():
        if rule.kind == "hours":
            yield tr("Give {name} {time} more.", name=rule.owner, time=duration(extra))
            continue
        new = repair.bent(rule, index)
        if rule.kind == "busy":
            old, is_freed = problem.resources[rule.owner].busy[rule.place], new.start >= new.end
            words = tr("Free {name} from {old}.") if is_freed else tr("Free {name} from {old}, but for {new}.")
        else:
            old, words = problem.spans_of(rule)[index], _WIDEN[rule.kind]
        yield words.format(name=rule.owner, old=show(*old), new=show(*new))


def _rows(problem: Problem, schedule: Schedule) -> Iterator[tuple[str, list[str], Span]]:
    for name, booking in sorted(schedule.items(), key=lambda item: item[1].start):
        job = problem.jobs[name]
        yield name, [*job.participants, *filter(None, booking.crew)], Span(booking.start, booking.start + job.minutes)


def _assignments(problem: Problem, schedule: Schedule) -> Iterator[Assignment]:
    for name, crew, span in _rows(problem, schedule):
        for who in crew or (None,):
            yield Assignment(name, who, problem.clock.value(span.start), problem.clock.value(span.end))


def _timeline(problem: Problem, schedule: Schedule) -> str:
    rows = list(_rows(problem, schedule))
    first, last = rows[0][2].start, max(span.end for *_, span in rows)
    width = min(max(len(name) for name, *_ in rows), _LONGEST_LABEL)
    opening, closing = (
        f"{problem.clock.value(minute)}{' h' * (problem.clock.style == 'hours')}" for minute in (first, last)
    )
    lines = [f"{'':{width}}  {opening} {closing:>{max(0, _TIMELINE_WIDTH - len(opening) - 1)}}"]
    for name, _, span in rows:
        start, end = (round((minute - first) * _TIMELINE_WIDTH / (last - first)) for minute in span)
        bar = "·" * min(start, _TIMELINE_WIDTH - 1) + "█" * max(1, end - start)
        lines.append(f"{name[:width]:{width}}  {bar:·<{_TIMELINE_WIDTH}}")
    return "\n".join(lines)
