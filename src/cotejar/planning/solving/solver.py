"""A schedule; or the rules that conflict, and the least that would have to give."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from ortools.sat.python import cp_model

from cotejar.planning.problem.rules import Problem, Rule, Schedule
from cotejar.planning.problem.saying import say
from cotejar.planning.solving.checker import faults
from cotejar.planning.solving.encoding import Encoding
from cotejar.planning.solving.repair import Repair

# Improving an answer is bounded by work and not by the clock, so that a rerun gets the same one and pays for no new
# synthesis. A unit of work takes a few seconds.
_WORK_PER_SECOND = 0.05


@dataclass(frozen=True, slots=True)
class Solution:
    """With neither a schedule nor a conflict, `doubt` says why."""

    schedule: Schedule | None = None
    conflict: tuple[Rule, ...] = ()
    repair: Repair | None = None
    doubt: str | None = None
    # What there was no time to prove about an answer that holds all the same.
    caveats: tuple[str, ...] = field(default=())


async def solve(problem: Problem, seconds: float) -> Solution:
    search = Search(problem, seconds)
    try:
        return await asyncio.to_thread(search.solution)
    finally:
        search.stop()


class Search:
    def __init__(self, problem: Problem, seconds: float) -> None:
        self._problem = problem
        self._seconds = seconds
        self._ends_at = time.monotonic() + seconds
        self._solver = cp_model.CpSolver()
        self._is_minimal = True

    def stop(self) -> None:
        self._ends_at = 0
        self._solver.stop_search()

    def solution(self) -> Solution:
        rules = list(self._problem.rules())
        encoding = Encoding(self._problem, rules)
        status = self._solve(encoding)
        if status == cp_model.INFEASIBLE:
            return self._explained(rules)
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return Solution(
                doubt=say(
                    "The solver found neither a schedule nor a conflict in {:g} s.",
                    "No se encontró ni un horario ni un conflicto en {:g} s.",
                    self._seconds,
                )
            )
        schedule = encoding.schedule(self._solver)
        for index, value in enumerate(self._solver.response_proto.solution):
            encoding.model.add_hint(encoding.model.get_int_var_from_proto_index(index), value)
        encoding.finish_earliest()
        status = self._solve(encoding, improving=True)
        if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            schedule = encoding.schedule(self._solver)
        if broken := faults(self._problem, schedule):
            return Solution(
                doubt=say(
                    "The solver's schedule failed the independent check ({}).",
                    "El horario no pasó la comprobación independiente ({}).",
                    broken[0],
                )
            )
        return Solution(
            schedule,
            caveats=(say("A schedule that ends earlier may exist.", "Puede haber un horario que acabe antes."),)
            * (status != cp_model.OPTIMAL),
        )

    def _explained(self, rules: list[Rule]) -> Solution:
        encoding = Encoding(self._problem, rules, bending=True)
        encoding.bend_least()
        status = self._solve(encoding, improving=True)
        repair = None
        if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            value = self._solver.value
            bends = {key: (value(early), value(late)) for key, (early, late) in encoding.bends.items()}
            repair = Repair(
                self._problem, {key: bend for key, bend in bends.items() if any(bend)}, encoding.schedule(self._solver)
            )
        if repair and faults(*repair.applied()):
            repair = None
        solution = Solution(conflict=tuple(self._needed([], rules)), repair=repair)
        caveats = {
            say(
                "No change that makes it feasible was found in time.",
                "No se encontró a tiempo un cambio que la haga viable.",
            ): repair is None,
            say("A smaller change may exist.", "Puede haber un cambio menor."): repair is not None
            and status != cp_model.OPTIMAL,
            say(
                "Some of the conflicting constraints may not be needed.",
                "Puede que sobre alguna de las condiciones en conflicto.",
            ): not self._is_minimal,
        }
        return replace(solution, caveats=tuple(caveat for caveat, holds in caveats.items() if holds))

    def _needed(self, kept: list[Rule], rules: list[Rule]) -> list[Rule]:
        """Those of `rules` that conflict beside `kept`, none of them spare: Junker's QuickXplain."""
        if len(rules) == 1:
            return rules
        first, second = rules[: len(rules) // 2], rules[len(rules) // 2 :]
        from_second = [] if self._conflicts(kept + first) else self._needed(kept + first, second)
        if from_second and self._conflicts(kept + from_second):
            return from_second
        return self._needed(kept + from_second, first) + from_second

    def _conflicts(self, rules: list[Rule]) -> bool:
        status = self._solve(Encoding(self._problem, rules)) if time.monotonic() < self._ends_at else cp_model.UNKNOWN
        self._is_minimal &= status != cp_model.UNKNOWN
        return status == cp_model.INFEASIBLE

    def _solve(self, encoding: Encoding, *, improving: bool = False) -> cp_model.CpSolverStatus:
        self._solver = cp_model.CpSolver()
        settings = self._solver.parameters
        settings.max_time_in_seconds = max(0.0, self._ends_at - time.monotonic())
        # Several strategies, taking turns so that the result doesn't depend on which thread is faster.
        settings.num_workers, settings.interleave_search = 4, True
        settings.catch_sigint_signal = False
        if improving:
            settings.max_deterministic_time = _WORK_PER_SECOND * self._seconds
        return self._solver.solve(encoding.model)
