"""The verdict on a set of constraints, in the terms of a result."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from cotejar.core.errors import InputError
from cotejar.planning.problem.rules import Problem
from cotejar.planning.problem.saying import listed, say
from cotejar.planning.results import Assignment, Deficit, PlanVerdict
from cotejar.planning.solving.wording import all_in_words, assignments, changes_in_words, in_words, timeline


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
    from cotejar.planning.solving.solver import solve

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
