"""The solver against trying everything, on seeded small problems."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from cotejar.planner.checker import faults
from cotejar.planner.constraints import read_problem
from cotejar.planner.problem import Booking, Constraint
from cotejar.planner.solver import Encoding, Search
from cotejar.planner.verification import changes_in_words
from tests.support.planning import example

LAST_HOUR = 5


def random_problem(rng):
    def sometimes(key, make):
        return {key: make()} if rng.random() < 0.4 else {}

    def spans():
        return [sorted(rng.sample(range(LAST_HOUR + 1), 2)) for _ in range(rng.randint(1, 2))]

    resources = [
        {"name": name, "skills": rng.sample("xy", rng.randint(1, 2))}
        | sometimes("hours", lambda: rng.randint(1, 4))
        | sometimes("available", spans)
        | sometimes("busy", spans)
        for name in "AB"
    ]
    tasks = [
        {"name": f"t{index}", "hours": rng.randint(1, 2)}
        | rng.choice([{"needs": "x"}, {"needs": "y"}, {"needs": "y"}, {"needs": ["x", "y"]}, {"participants": ["A"]}])
        | sometimes("windows", spans)
        | ({"after": [f"t{rng.randrange(index)}"]} if index and rng.random() < 0.3 else {})
        for index in range(rng.randint(1, 3))
    ]
    return read_problem({"resources": resources, "tasks": tasks} | sometimes("windows", lambda: [[0, LAST_HOUR]]))


def finish(problem, schedule):
    return max(booking.start + problem.jobs[name].minutes for name, booking in schedule.items())


def earliest_by_brute_force(problem):
    """Task by task, keeping every partial schedule that the checker accepts."""
    hours = range(LAST_HOUR + sum(job.minutes for job in problem.jobs.values()) // 60)
    schedules, jobs = [{}], {}
    for name, job in problem.jobs.items():
        jobs[name] = job
        bookings = [
            Booking(60 * hour, crew) for hour in hours for crew in itertools.product(*map(problem.able, job.needs))
        ]
        longer = (schedule | {name: booking} for schedule in schedules for booking in bookings)
        schedules = [schedule for schedule in longer if not faults(replace(problem, jobs=jobs), schedule)]
    return min((finish(problem, schedule) if schedule else 0 for schedule in schedules), default=None)


def with_only(problem, rules):
    def kept(kind, owner, value, nothing):
        return value if Constraint(kind, owner) in rules else nothing

    resources = {
        name: replace(
            one,
            minutes=kept("hours", name, one.minutes, None),
            available=kept("available", name, one.available, ()),
            busy=tuple(span for index, span in enumerate(one.busy) if Constraint("busy", name, index) in rules),
        )
        for name, one in problem.resources.items()
    }
    jobs = {
        name: replace(
            job,
            windows=kept("windows", name, job.windows, ()),
            after=tuple(one for one in kept("after", name, job.after, ()) if Constraint("task", one) in rules),
        )
        for name, job in problem.jobs.items()
        if Constraint("task", name) in rules
    }
    return replace(problem, resources=resources, jobs=jobs, windows=kept("all windows", "", problem.windows, ()))


def test_it_agrees_with_brute_force():
    seen = Counter()
    for seed in range(150):
        problem = random_problem(random.Random(seed))
        solution, best = Search(problem, 60).solution(), earliest_by_brute_force(problem)
        seen[best is None] += 1
        assert not solution.caveats, seed
        if best is not None:
            assert finish(problem, solution.schedule) == best, seed
            continue
        conflict = set(solution.conflict)
        assert earliest_by_brute_force(with_only(problem, conflict)) is None, seed
        assert all(earliest_by_brute_force(with_only(problem, conflict - {rule})) is not None for rule in conflict), (
            seed
        )
        assert solution.repair.deficits(), seed
    assert min(seen[True], seen[False]) > 40


def task(name, hours, **more):
    return {"name": name, "hours": hours, "needs": "x", **more}


@pytest.mark.parametrize(
    ("resources", "tasks", "deficit", "change"),
    [
        ([], [task("a", 2)], ("x", 2), "Find someone else with x for a, for 2 hours."),
        ([{"hours": 3}, {"hours": 3}], [task(name, 2) for name in "abc"], ("x", 1), "1 hour more."),
        ([{"available": [0, 4]}], [task(name, 2) for name in "abc"], ("x", 2), "so that it is hour 0 to 6."),
        ([{}], [task("a", 2, windows=[0, 3]), task("b", 2, windows=[0, 3])], ("time", 1), "hour 0 to 4."),
        ([{"busy": "9:30-12:00"}], [task("a", 1, windows="9:00-11:00")], ("x", 0.5), "but for 10:00 to 12:00."),
    ],
)
def test_the_deficit_is_the_least_that_would_do(resources, tasks, deficit, change):
    people = [{"name": f"R{index}", "skills": "x", **more} for index, more in enumerate(resources)]
    repair = Search(read_problem({"resources": people, "tasks": tasks}), 60).solution().repair
    assert [(each.needs, each.hours) for each in repair.deficits()] == [deficit]
    [said] = changes_in_words(repair)
    assert said.endswith(change)


def test_a_schedule_that_the_checker_refuses_is_no_answer(monkeypatch):
    monkeypatch.setattr(Encoding, "_keep_apart", lambda *_: None)
    problem = read_problem({"resources": [{"name": "A", "skills": "x", "busy": [0, 1]}], "tasks": [task("a", 1)]})
    solution = Search(problem, 60).solution()
    assert (solution.schedule, solution.conflict) == (None, ())
    assert "independent check" in solution.doubt


def test_a_time_out_is_no_answer():
    solution = Search(read_problem(example("turnos")[1]), 1e-9).solution()
    assert (solution.schedule, solution.conflict) == (None, ())
    assert "neither" in solution.doubt
