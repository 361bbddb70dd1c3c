"""The solver against trying everything, on seeded small problems."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

import cotejar
from cotejar.planner.constraints import Constraint, read_problem
from cotejar.planner.solver import Booking, Encoding, Search, faults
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
    return max(booking.start + problem.tasks[name].minutes for name, booking in schedule.items())


def earliest_by_brute_force(problem):
    """Task by task, keeping every partial schedule that the checker accepts."""
    hours = range(LAST_HOUR + sum(task.minutes for task in problem.tasks.values()) // 60)
    schedules, later = [{}], {Constraint("task", name) for name in problem.tasks}
    for name, task in problem.tasks.items():
        later.remove(Constraint("task", name))
        so_far = with_only(problem, {*problem.rules} - later)
        crews = [*itertools.product(*map(problem.able, task.needs))]
        longer = (one | {name: Booking(60 * hour, crew)} for one in schedules for hour in hours for crew in crews)
        schedules = [schedule for schedule in longer if not any(faults(so_far, schedule))]
    return min((finish(problem, schedule) if schedule else 0 for schedule in schedules), default=None)


def with_only(problem, rules):
    tasks = {name: task for name, task in problem.tasks.items() if Constraint("task", name) in rules}
    gone = problem.tasks.keys() - tasks
    return replace(problem, tasks=tasks, rules=[rule for rule in rules if gone.isdisjoint([rule.owner, rule.earlier])])


def test_it_agrees_with_brute_force():
    seen = Counter()
    for seed in range(150):
        problem = random_problem(random.Random(seed))
        solution, best = Search(problem, 60).solution(), earliest_by_brute_force(problem)
        seen[best is None] += 1
        assert not solution.notes, seed
        if best is not None:
            assert not solution.conflict, seed
            assert finish(problem, solution.schedule) == best, seed
            continue
        conflict = set(solution.conflict)
        assert earliest_by_brute_force(with_only(problem, conflict)) is None, seed
        assert all(earliest_by_brute_force(with_only(problem, conflict - {rule})) is not None for rule in conflict), (
            seed
        )
        assert solution.changes or any(None in one.crew for one in solution.schedule.values()), seed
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
def test_the_deficit_is_the_least_that_would_do(server, resources, tasks, deficit, change):
    people = [{"name": f"R{index}", "skills": "x", **more} for index, more in enumerate(resources)]
    result = cotejar.plan("Work.", constraints={"resources": people, "tasks": tasks}, max_calls=0, **server.options)
    assert [(each.needs, each.hours) for each in result.deficits] == [deficit]
    [said] = result.changes
    assert said.endswith(change)


def test_a_schedule_that_the_checker_refuses_is_no_answer(monkeypatch, server):
    monkeypatch.setattr(Encoding, "_keep_apart", lambda *_: None)
    constraints = {"resources": [{"name": "A", "skills": "x", "busy": [0, 1]}], "tasks": [task("a", 1)]}
    result = cotejar.plan("Work.", constraints=constraints, max_calls=0, **server.options)
    assert (result.verdict, result.schedule, result.conflicts) == ("unchecked", (), ())
    assert "independent check" in result.reason


def test_a_time_out_is_no_answer(server):
    result = cotejar.plan("Work.", constraints=example("turnos")[1], solver_timeout=1e-9, max_calls=0, **server.options)
    assert (result.verdict, result.schedule, result.conflicts) == ("unchecked", (), ())
    assert "neither" in result.reason
