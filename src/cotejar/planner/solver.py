"""A schedule; or the rules that conflict, and the least that would have to give."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ortools.sat.python import cp_model

from cotejar.messages import tr
from cotejar.planner.checker import faults
from cotejar.planner.problem import Activity, Booking, Constraint, Problem, Resource, Schedule, Span, hours
from cotejar.planner.results import Deficit

Amount = cp_model.IntVar | int

# Improving an answer is bounded by work and not by the clock, so that a rerun gets the same one and pays for no new
# synthesis. A unit of work takes a few seconds.
_WORK_PER_SECOND = 0.05
_SOLVED = (cp_model.OPTIMAL, cp_model.FEASIBLE)


@dataclass(frozen=True, slots=True)
class Solution:
    """With neither a schedule nor a conflict, `doubt` says why."""

    schedule: Schedule | None = None
    conflict: tuple[Constraint, ...] = ()
    repair: "Repair | None" = None
    doubt: str | None = None
    # What there was no time to prove about an answer that holds all the same.
    caveats: tuple[str, ...] = ()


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
        if status not in _SOLVED:
            doubt = tr("The solver found neither a schedule nor a conflict in {seconds:g} s.", seconds=self._seconds)
            return Solution(doubt=doubt)
        schedule = encoding.schedule(self._solver)
        for index, value in enumerate(self._solver.response_proto.solution):
            encoding.model.add_hint(encoding.model.get_int_var_from_proto_index(index), value)
        encoding.finish_earliest()
        status = self._solve(encoding, improving=True)
        if status in _SOLVED:
            schedule = encoding.schedule(self._solver)
        if broken := faults(self._problem, schedule):
            return Solution(doubt=tr("The solver's schedule failed the independent check ({rule}).", rule=broken[0]))
        caveats = () if status == cp_model.OPTIMAL else (tr("A schedule that ends earlier may exist."),)
        return Solution(schedule, caveats=caveats)

    def _explained(self, rules: list[Constraint]) -> Solution:
        encoding = Encoding(self._problem, rules, bending=True)
        encoding.bend_least()
        status = self._solve(encoding, improving=True)
        repair = None
        if status in _SOLVED:
            value = self._solver.value
            bends = {key: (value(early), value(late)) for key, (early, late) in encoding.bends.items()}
            repair = Repair(
                self._problem, {key: bend for key, bend in bends.items() if any(bend)}, encoding.schedule(self._solver)
            )
        if repair and faults(*repair.applied()):
            repair = None
        conflict, caveats = tuple(self._needed([], rules)), []
        if repair is None:
            caveats.append(tr("No change that makes it feasible was found in time."))
        elif status != cp_model.OPTIMAL:
            caveats.append(tr("A smaller change may exist."))
        if not self._is_minimal:
            caveats.append(tr("Some of the conflicting constraints may not be needed."))
        return Solution(conflict=conflict, repair=repair, caveats=tuple(caveats))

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
        self.model = cp_model.CpModel()
        # By rule and by span: the minutes at its start and at its end. Extra hours count as the second.
        self.bends: dict[tuple[Constraint, int], tuple[Amount, Amount]] = {}
        self.unmet: list[cp_model.IntVar] = []
        self._problem = problem
        self._bending = bending
        self._jobs = {rule.owner: problem.jobs[rule.owner] for rule in rules if rule.kind == "task"}
        # Past the last time named, all the tasks fit one after another.
        self.horizon = max((span.end for span in problem.spans), default=0) + sum(
            job.minutes for job in self._jobs.values()
        )
        self._starts = {
            name: self.model.new_int_var(problem.begins, self.horizon - job.minutes, "")
            for name, job in self._jobs.items()
        }
        self._crews: dict[str, list[dict[str, cp_model.IntVar]]] = {}
        self._work: defaultdict[str, list[tuple[Activity, cp_model.IntVar]]] = defaultdict(list)
        for job in self._jobs.values():
            self._staff(job)
        for rule in rules:
            self._demand(rule)
        self._keep_apart(rules)

    def finish_earliest(self) -> None:
        finish = self.model.new_int_var(0, self.horizon, "")
        for name, job in self._jobs.items():
            self.model.add(finish >= self._starts[name] + job.minutes)
        # Implied, but without it the solver can't tell that it has the best.
        for work in self._work.values():
            self.model.add(sum(job.minutes * takes_part for job, takes_part in work) <= finish - self._problem.begins)
        self.model.minimize(finish)

    def bend_least(self) -> None:
        # A new resource is the last resort, and at a tie more hours are simpler than other times.
        minutes = sum(
            (1000 + (rule.kind != "hours")) * (early + late) for (rule, _), (early, late) in self.bends.items()
        )
        self.model.minimize(minutes + 2002 * self.horizon * (len(self.bends) + 1) * sum(self.unmet))

    def schedule(self, solver: cp_model.CpSolver) -> Schedule:
        return {
            name: Booking(
                solver.value(start),
                tuple(
                    next((who for who, chosen in slot.items() if solver.value(chosen)), None)
                    for slot in self._crews[name]
                ),
            )
            for name, start in self._starts.items()
        }

    def _staff(self, job: Activity) -> None:
        model = self.model
        self._crews[job.name] = slots = [
            {name: model.new_bool_var("") for name in self._problem.able(need) if name not in job.participants}
            for need in job.needs
        ]
        for slot in slots:
            nobody = [model.new_bool_var("")] if self._bending and len(slot) < len(slots) else []
            self.unmet += nobody
            model.add_exactly_one([*slot.values(), *nobody])
        for name in job.participants:
            self._work[name].append((job, model.new_constant(1)))
        for name in dict.fromkeys(name for slot in slots for name in slot):
            takes_part = model.new_bool_var("")
            model.add(takes_part == sum(slot[name] for slot in slots if name in slot))
            self._work[name].append((job, takes_part))

    def _demand(self, rule: Constraint) -> None:
        problem, always = self._problem, self.model.new_constant(1)
        if rule.kind == "after":
            earlier = problem.jobs[rule.owner].after[rule.place]
            if rule.owner in self._jobs and earlier in self._jobs:
                self.model.add(self._starts[rule.owner] >= self._starts[earlier] + problem.jobs[earlier].minutes)
        elif rule.kind == "hours":
            worked = sum(job.minutes * takes_part for job, takes_part in self._work[rule.owner])
            self.bends[rule, 0] = 0, self._amount(self.horizon)
            self.model.add(worked <= (problem.resources[rule.owner].minutes or 0) + self.bends[rule, 0][1])
        elif rule.kind == "available":
            self._keep_within(rule, self._work[rule.owner])
        elif rule.kind in ("windows", "all windows"):
            self._keep_within(rule, [(job, always) for job in self._jobs.values() if rule.owner in ("", job.name)])
        elif rule.kind == "busy" and self._bending:
            self._shorten(rule)

    def _keep_within(self, rule: Constraint, work: Sequence[tuple[Activity, cp_model.IntVar]]) -> None:
        spans = self._problem.spans_of(rule)
        for index in range(len(spans)):
            self.bends[rule, index] = self._amount(self.horizon), self._amount(self.horizon)
        room = sum(span.end - span.start + sum(self.bends[rule, index]) for index, span in enumerate(spans))
        for job, takes_part in work:
            choices = [self.model.new_bool_var("") for _ in spans]
            self.model.add(sum(choices) == takes_part)
            for index, (span, chosen) in enumerate(zip(spans, choices, strict=True)):
                early, late = self.bends[rule, index]
                self.model.add(self._starts[job.name] >= span.start - early).only_enforce_if(chosen)
                self.model.add(self._starts[job.name] + job.minutes <= span.end + late).only_enforce_if(chosen)
        # Implied, but a plain shortage of time would otherwise be proved by trying every order.
        for name in {"available": [rule.owner], "all windows": list(self._work)}.get(rule.kind, []):
            self.model.add(sum(job.minutes * takes_part for job, takes_part in self._work[name]) <= room)

    def _shorten(self, rule: Constraint) -> None:
        busy = self._problem.resources[rule.owner].busy[rule.place]
        length = busy.end - busy.start
        self.bends[rule, 0] = head, tail = self._amount(length), self._amount(length)
        for job, takes_part in self._work[rule.owner]:
            before, after, dropped = (self.model.new_bool_var("") for _ in range(3))
            self.model.add(self._starts[job.name] + job.minutes <= busy.start + head).only_enforce_if(before)
            self.model.add(self._starts[job.name] >= busy.end - tail).only_enforce_if(after)
            self.model.add(head + tail >= length).only_enforce_if(dropped)
            self.model.add_bool_or([before, after, dropped]).only_enforce_if(takes_part)

    def _keep_apart(self, rules: Collection[Constraint]) -> None:
        interval = self.model.new_optional_fixed_size_interval_var
        taken = {
            name: [interval(self._starts[job.name], job.minutes, takes_part, "") for job, takes_part in work]
            for name, work in self._work.items()
        }
        for rule in rules:
            if rule.kind == "busy" and not self._bending and rule.owner in taken:
                busy = self._problem.resources[rule.owner].busy[rule.place]
                taken[rule.owner].append(self.model.new_fixed_size_interval_var(busy.start, busy.end - busy.start, ""))
        for intervals in taken.values():
            self.model.add_no_overlap(intervals)

    def _amount(self, most: int) -> Amount:
        return self.model.new_int_var(0, most, "") if self._bending else 0


@dataclass(frozen=True, slots=True)
class Repair:
    """The least change that makes a problem feasible, and what it shows to be lacking."""

    problem: Problem
    bends: dict[tuple[Constraint, int], tuple[int, int]]  # as in `Encoding`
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

    def bent(self, rule: Constraint, index: int) -> Span:
        """A window once widened, or a busy span once shortened."""
        early, late = self.bends.get((rule, index), (0, 0))
        if rule.kind == "busy":
            busy = self.problem.resources[rule.owner].busy[rule.place]
            return Span(busy.start + early, busy.end - late)
        span = self.problem.spans_of(rule)[index]
        return Span(span.start - early, span.end + late)

    def applied(self) -> tuple[Problem, Schedule]:
        """The changed problem and its schedule, for the checker."""

        def widened(rule: Constraint) -> tuple[Span, ...]:
            return tuple(self.bent(rule, index) for index in range(len(self.problem.spans_of(rule))))

        resources = {}
        for name, resource in self.problem.resources.items():
            extra = self.bends.get((Constraint("hours", name), 0), (0, 0))[1]
            busy = (self.bent(Constraint("busy", name, index), 0) for index in range(len(resource.busy)))
            resources[name] = replace(
                resource,
                minutes=None if resource.minutes is None else resource.minutes + extra,
                available=widened(Constraint("available", name)),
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
        jobs = {
            name: replace(job, windows=widened(Constraint("windows", name))) for name, job in self.problem.jobs.items()
        }
        return replace(
            self.problem, resources=resources, jobs=jobs, windows=widened(Constraint("all windows"))
        ), schedule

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
