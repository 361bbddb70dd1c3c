"""A schedule; or the rules that conflict, and the least that would have to give."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ortools.sat.python import cp_model

from cotejar.messages import tr
from cotejar.planner.constraints import Constraint, Problem, Span

Amount = cp_model.IntVar | int

# Improving an answer is bounded by work and not by the clock, so that a rerun gets the same one and pays for no new
# synthesis. A unit of work takes a few seconds.
_WORK_PER_SECOND = 0.05
_SOLVED = (cp_model.OPTIMAL, cp_model.FEASIBLE)


class Booking(NamedTuple):
    start: int
    # For each of the task's needs, who meets it. None only beside a conflict, for a need that nobody can meet.
    crew: tuple[str | None, ...]


Schedule = dict[str, Booking]


class Solution(NamedTuple):
    """Beside a conflict, the schedule is that of the least change. With neither of the two, `notes` says why."""

    schedule: Schedule
    conflict: list[Constraint]
    changes: dict[Constraint, Constraint]  # each rule that has to give, and what it becomes
    # What there was no time to prove about an answer that holds all the same.
    notes: list[str]


def faults(problem: Problem, schedule: Schedule) -> Iterator[str]:
    """The kinds of rule that a schedule breaks. This is plain Python, and shares no logic with the solver."""
    times, work = {}, defaultdict[str, list[Span]](list)
    for name, task in problem.tasks.items():
        start, crew = schedule[name]
        times[name] = Span(start, start + task.minutes)
        if start < problem.begins:
            yield "windows"
        if any(who and need not in problem.skills[who] for who, need in zip(crew, task.needs, strict=True)):
            yield "skills"
        for who in filter(None, (*task.participants, *crew)):
            work[who].append(times[name])
    if any(first.end > second.start for spans in work.values() for first, second in pairwise(sorted(spans))):
        yield "overlap"
    for kind, owner, spans, minutes, earlier in problem.rules:
        own = [*times.values()] if kind == "all windows" else [times[owner]] if kind == "windows" else work[owner]
        if kind == "after":
            is_kept = times[earlier].end <= times[owner].start
        elif kind == "hours":
            is_kept = sum(end - start for start, end in own) <= minutes
        elif kind == "busy":
            is_kept = all(min(end, spans[0].end) <= max(start, spans[0].start) for start, end in own)
        else:
            is_kept = not spans or all(any(a <= start and end <= b for a, b in spans) for start, end in own)
        if not is_kept:
            yield kind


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
        encoding = Encoding(self._problem, self._problem.rules)
        if (status := self._solve(encoding)) == cp_model.INFEASIBLE:
            return self._explained()
        if status not in _SOLVED:
            doubt = tr("The solver found neither a schedule nor a conflict in {seconds:g} s.", seconds=self._seconds)
            return Solution({}, [], {}, [doubt])
        schedule = encoding.schedule(self._solver)
        for index, value in enumerate(self._solver.response_proto.solution):
            encoding.model.add_hint(encoding.model.get_int_var_from_proto_index(index), value)
        encoding.finish_earliest()
        if (status := self._solve(encoding, improving=True)) in _SOLVED:
            schedule = encoding.schedule(self._solver)
        unmet = ["skills" for booking in schedule.values() if None in booking.crew]
        if broken := [*faults(self._problem, schedule), *unmet]:
            doubt = tr("The solver's schedule failed the independent check ({rule}).", rule=broken[0])
            return Solution({}, [], {}, [doubt])
        is_earliest = status == cp_model.OPTIMAL
        return Solution(schedule, [], {}, [] if is_earliest else [tr("A schedule that ends earlier may exist.")])

    def _explained(self) -> Solution:
        problem, schedule, changes = self._problem, {}, {}
        encoding = Encoding(problem, problem.rules, bending=True)
        encoding.bend_least()
        notes: list[str] = [tr("No change that makes it feasible was found in time.")]
        if (status := self._solve(encoding, improving=True)) in _SOLVED:
            bent = {rule: encoding.bent(rule, self._solver) for rule in problem.rules}
            if not any(faults(replace(problem, rules=[*bent.values()]), found := encoding.schedule(self._solver))):
                schedule, changes = found, {rule: new for rule, new in bent.items() if new != rule}
                notes = [] if status == cp_model.OPTIMAL else [tr("A smaller change may exist.")]
        conflict = self._needed([], problem.rules)
        if not self._is_minimal:
            notes.append(tr("Some of the conflicting constraints may not be needed."))
        return Solution(schedule, conflict, changes, notes)

    def _needed(self, kept: list[Constraint], rules: list[Constraint]) -> list[Constraint]:
        """Those of `rules` that conflict beside `kept`, none of them spare: Junker's QuickXplain."""
        if len(rules) == 1:
            return rules
        first, second = rules[: len(rules) // 2], rules[len(rules) // 2 :]
        from_second = [] if self._conflicts(kept + first) else self._needed(kept + first, second)
        if from_second and self._conflicts(kept + from_second):
            return from_second
        return self._needed(kept + from_second, first) + from_second

    def _conflicts(self, rules: list[Constraint]) -> bool:
        status = self._solve(Encoding(self._problem, rules)) if time.monotonic() < self._ends_at else cp_model.UNKNOWN
        self._is_minimal &= status != cp_model.UNKNOWN
        return status == cp_model.INFEASIBLE

    def _solve(self, encoding: "Encoding", *, improving: bool = False) -> cp_model.CpSolverStatus:
        self._solver = cp_model.CpSolver()
        settings = self._solver.parameters
        settings.max_time_in_seconds = max(0.0, self._ends_at - time.monotonic())
        # Several strategies, taking turns so that the result doesn't depend on which thread is faster.
        settings.num_workers, settings.interleave_search = 4, True
        settings.catch_sigint_signal = False
        if improving:
            settings.max_deterministic_time = _WORK_PER_SECOND * self._seconds
        return self._solver.solve(encoding.model)


class Encoding:
    """With `bending`, each rule on hours and times gets amounts by which it may give way."""

    def __init__(self, problem: Problem, rules: Collection[Constraint], *, bending: bool = False) -> None:
        self.model, self._problem, self._bending = cp_model.CpModel(), problem, bending
        # For each span of a rule: the minutes at its start and at its end. Extra hours count as the second.
        self._bends: dict[Constraint, list[tuple[Amount, Amount]]] = {}
        self._unmet: list[cp_model.IntVar] = []
        self._lengths = {rule.owner: problem.tasks[rule.owner].minutes for rule in rules if rule.kind == "task"}
        # Past the last time named, all the tasks fit one after another.
        self._horizon = max((span.end for rule in problem.rules for span in rule.spans), default=0)
        self._horizon += sum(self._lengths.values())
        self._starts = {
            task: self.model.new_int_var(problem.begins, self._horizon - minutes, "")
            for task, minutes in self._lengths.items()
        }
        self._ends = {task: start + self._lengths[task] for task, start in self._starts.items()}
        # By resource and by task, whether it takes part.
        self._work = defaultdict[str, dict[str, cp_model.IntVar]](dict)
        self._crews = {task: self._staff(task) for task in self._starts}
        for rule in rules:
            self._demand(rule)
        self._keep_apart(rules)

    def finish_earliest(self) -> None:
        finish = self.model.new_int_var(0, self._horizon, "")
        for end in self._ends.values():
            self.model.add(finish >= end)
        # Implied, but without it the solver can't tell that it has the best.
        for name in self._work:
            self.model.add(self._worked(name) <= finish - self._problem.begins)
        self.model.minimize(finish)

    def bend_least(self) -> None:
        # A new resource is the last resort, and at a tie more hours are simpler than other times.
        costs = [(1000 + (rule.kind != "hours")) * sum(bend) for rule, bends in self._bends.items() for bend in bends]
        self.model.minimize(sum(costs) + 2002 * self._horizon * (len(costs) + 1) * sum(self._unmet))

    def schedule(self, solver: cp_model.CpSolver) -> Schedule:
        def chosen(slot: dict[str, cp_model.IntVar]) -> str | None:
            return next((who for who, is_chosen in slot.items() if solver.value(is_chosen)), None)

        return {
            task: Booking(solver.value(start), tuple(map(chosen, self._crews[task])))
            for task, start in self._starts.items()
        }

    def bent(self, rule: Constraint, solver: cp_model.CpSolver) -> Constraint:
        """With more hours, wider windows or a shorter busy span."""
        sign = -1 if rule.kind == "busy" else 1
        bends = [(sign * solver.value(early), sign * solver.value(late)) for early, late in self._bends.get(rule, ())]
        if rule.kind == "hours":
            return rule._replace(minutes=rule.minutes + bends[0][1])
        spans = (Span(one.start - early, one.end + late) for one, (early, late) in zip(rule.spans, bends, strict=True))
        return rule._replace(spans=tuple(spans))

    def _worked(self, name: str) -> cp_model.LinearExprT:
        return sum(self._lengths[task] * takes_part for task, takes_part in self._work[name].items())

    def _staff(self, task: str) -> list[dict[str, cp_model.IntVar]]:
        """For each of its needs, whether each able resource meets it."""
        model, (_, needs, participants) = self.model, self._problem.tasks[task]
        able = ([name for name in self._problem.able(need) if name not in participants] for need in needs)
        slots = [{name: model.new_bool_var("") for name in names} for names in able]
        for slot in slots:
            nobody = [model.new_bool_var("")] if self._bending and len(slot) < len(slots) else []
            self._unmet += nobody
            model.add_exactly_one([*slot.values(), *nobody])
        for name in participants:
            self._work[name][task] = model.new_constant(1)
        for name in dict.fromkeys(name for slot in slots for name in slot):
            self._work[name][task] = model.new_bool_var("")
            model.add(self._work[name][task] == sum(slot[name] for slot in slots if name in slot))
        return slots

    def _demand(self, rule: Constraint) -> None:
        always = self.model.new_constant(1)
        if rule.kind == "after" and self._starts.keys() >= {rule.owner, rule.earlier}:
            self.model.add(self._starts[rule.owner] >= self._ends[rule.earlier])
        elif rule.kind == "hours":
            self._bends[rule] = [(0, extra := self._amount(self._horizon))]
            self.model.add(self._worked(rule.owner) <= rule.minutes + extra)
        elif rule.kind == "available":
            self._keep_within(rule, self._work[rule.owner])
        elif rule.kind in ("windows", "all windows"):
            self._keep_within(rule, {task: always for task in self._starts if rule.owner in ("", task)})
        elif rule.kind == "busy" and self._bending:
            self._shorten(rule)

    def _keep_within(self, rule: Constraint, work: dict[str, cp_model.IntVar]) -> None:
        self._bends[rule] = bends = [(self._amount(self._horizon), self._amount(self._horizon)) for _ in rule.spans]
        spans = [(one.start - early, one.end + late) for one, (early, late) in zip(rule.spans, bends, strict=True)]
        for task, takes_part in work.items():
            choices = [self.model.new_bool_var("") for _ in spans]
            self.model.add(sum(choices) == takes_part)
            for (start, end), chosen in zip(spans, choices, strict=True):
                self.model.add(self._starts[task] >= start).only_enforce_if(chosen)
                self.model.add(self._ends[task] <= end).only_enforce_if(chosen)
        # Implied, but a plain shortage of time would otherwise be proved by trying every order.
        for name in {"available": [rule.owner], "all windows": list(self._work)}.get(rule.kind, []):
            self.model.add(self._worked(name) <= sum(end - start for start, end in spans))

    def _shorten(self, rule: Constraint) -> None:
        [(start, end)] = rule.spans
        [(head, tail)] = self._bends[rule] = [(self._amount(end - start), self._amount(end - start))]
        for task, takes_part in self._work[rule.owner].items():
            before, after, dropped = (self.model.new_bool_var("") for _ in range(3))
            self.model.add(self._ends[task] <= start + head).only_enforce_if(before)
            self.model.add(self._starts[task] >= end - tail).only_enforce_if(after)
            self.model.add(head + tail >= end - start).only_enforce_if(dropped)
            self.model.add_bool_or([before, after, dropped]).only_enforce_if(takes_part)

    def _keep_apart(self, rules: Collection[Constraint]) -> None:
        interval = self.model.new_optional_fixed_size_interval_var
        taken = {
            name: [interval(self._starts[task], self._lengths[task], does, "") for task, does in work.items()]
            for name, work in self._work.items()
        }
        for rule in rules:
            if rule.kind == "busy" and not self._bending and rule.owner in taken:
                [(start, end)] = rule.spans
                taken[rule.owner].append(self.model.new_fixed_size_interval_var(start, end - start, ""))
        for intervals in taken.values():
            self.model.add_no_overlap(intervals)

    def _amount(self, most: int) -> Amount:
        return self.model.new_int_var(0, most, "") if self._bending else 0
