"""The verdict on a set of constraints, in the terms of a result."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from cotejar.errors import InputError
from cotejar.planner.problem import Problem, Rule, Schedule, Span, duration, listed, say
from cotejar.planner.results import Assignment, Deficit, PlanVerdict
from cotejar.planner.solver import Repair

# JOINED: Rules, changes and schedules in plain words.

_TIMELINE_WIDTH, _LONGEST_LABEL = 48, 28


def in_words(problem: Problem, rule: Rule) -> str:
    if rule.kind == "task":
        job = problem.jobs[rule.owner]
        who = [*job.participants, *(say("{} ({})", "{} ({})", need, _holders(problem, need)) for need in job.needs)]
        return say("{} takes {} in one go", "{} lleva {} de un tirón", job.name, duration(job.minutes)) + (
            say(", with {}.", ", con {}.", listed(who)) if who else "."
        )
    if rule.kind == "after":
        return say("{} comes after {}.", "{} va después de {}.", rule.owner, problem.jobs[rule.owner].after[rule.place])
    if rule.kind == "hours":
        return say("{} has {}.", "{} tiene {}.", rule.owner, duration(problem.resources[rule.owner].minutes or 0))
    if rule.kind == "busy":
        return say(
            "{} is busy from {}.",
            "{} no puede de {}.",
            rule.owner,
            problem.clock.span(*problem.resources[rule.owner].busy[rule.place]),
        )
    spans = listed((problem.clock.span(*span) for span in problem.spans_of(rule)), "or")
    if rule.kind == "available":
        return say("{} is available only from {}.", "{} solo puede de {}.", rule.owner, spans)
    return say("{} must fall within {}.", "{} debe ir de {}.", rule.owner or say("Every task", "Toda tarea"), spans)


def all_in_words(problem: Problem) -> list[str]:
    unlimited = [name for name, resource in problem.resources.items() if resource.minutes is None]
    is_partial = 0 < len(unlimited) < len(problem.resources)
    return [
        *(in_words(problem, rule) for rule in problem.rules()),
        *(say("{} has no limit of hours.", "{} no tiene límite de horas.", name) for name in unlimited if is_partial),
    ]


def _holders(problem: Problem, need: str) -> str:
    return (
        say("from {}", "de {}", listed(able, "or"))
        if (able := problem.able(need))
        else say("which nobody has", "que nadie tiene")
    )


def changes_in_words(repair: Repair) -> Iterator[str]:
    problem, show = repair.problem, repair.problem.clock.span
    for need, name in repair.unmet:
        yield say(
            "Find someone else with {} for {}, for {}.",
            "Busca a alguien más con {} para {}, durante {}.",
            need,
            name,
            duration(problem.jobs[name].minutes),
        )
    for (rule, index), (_, extra) in repair.bends.items():
        if rule.kind == "hours":
            yield say("Give {} {} more.", "Da a {} {} más.", rule.owner, duration(extra))
        elif rule.kind == "busy":
            busy, left = problem.resources[rule.owner].busy[rule.place], repair.bent(rule, index)
            yield say("Free {} from {}", "Libera a {} de {}", rule.owner, show(*busy)) + (
                say(", but for {}.", ", salvo de {}.", show(*left)) if left.start < left.end else "."
            )
        else:
            subject = (
                say("{}'s availability", "la disponibilidad de {}", rule.owner)
                if rule.kind == "available"
                else say("the window of {}", "la franja de {}", rule.owner or say("all tasks", "todas las tareas"))
            )
            narrow, wide = problem.spans_of(rule)[index], repair.bent(rule, index)
            yield say(
                "Widen {}, {}, so that it is {}.",
                "Amplía {}, de {}, para que vaya de {}.",
                subject,
                show(*narrow),
                show(*wide),
            )


def _rows(problem: Problem, schedule: Schedule) -> Iterator[tuple[str, list[str], Span]]:
    for name, booking in sorted(schedule.items(), key=lambda item: item[1].start):
        job = problem.jobs[name]
        yield name, [*job.participants, *filter(None, booking.crew)], Span(booking.start, booking.start + job.minutes)


def assignments(problem: Problem, schedule: Schedule) -> Iterator[Assignment]:
    for name, crew, span in _rows(problem, schedule):
        for who in crew or (None,):
            yield Assignment(name, who, problem.clock.value(span.start), problem.clock.value(span.end))


def timeline(problem: Problem, schedule: Schedule) -> str:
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


# JOINED: The verdict on a set of constraints, in the terms of a result.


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
    warnings: tuple[str, ...] = ()
    resources: tuple[str, ...] = field(default=())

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


def deficit_in_words(deficit: Deficit) -> str:
    return f"{deficit.hours:g} hour{'s' * (deficit.hours != 1)} of {deficit.needs} short, for {listed(deficit.tasks)}."


def unsolved(problem: Problem, constraints: dict[str, Any], source: Literal["given", "extracted"]) -> Verification:
    rules, resources = tuple(all_in_words(problem)), tuple(problem.resources)
    return Verification(constraints=constraints, constraints_source=source, rules=rules, resources=resources)


def unusable(drawn: dict[str, Any], error: InputError) -> Verification:
    english = "The constraints drawn from the mission can't be used. {}"
    reason = say(english, "Las condiciones sacadas de la misión no sirven. {}", error)
    return Verification(reason=reason, constraints=drawn, constraints_source="extracted")


async def verify(problem: Problem, start: Verification, seconds: float) -> Verification:
    from cotejar.planner.solver import solve

    solution = await solve(problem, seconds)
    if schedule := solution.schedule:
        rows, drawn = tuple(assignments(problem, schedule)), timeline(problem, schedule)
        return replace(start, verdict="feasible", schedule=rows, timeline=drawn, warnings=solution.caveats)
    if not solution.conflict:
        return replace(start, reason=solution.doubt)
    return replace(
        start,
        verdict="infeasible",
        conflicts=tuple(in_words(problem, rule) for rule in solution.conflict),
        deficits=tuple(solution.repair.deficits()) if solution.repair else (),
        changes=tuple(changes_in_words(solution.repair)) if solution.repair else (),
        warnings=solution.caveats,
    )
