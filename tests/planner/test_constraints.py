import pytest

from cotejar import InputError, plan
from cotejar.planner.constraints import read_problem


def with_task(**task):
    return {"resources": [{"name": "Ana", "skills": ["Gestión"]}], "tasks": [{"name": "a", "hours": 1} | task]}


@pytest.mark.parametrize(
    "windows",
    [
        "Tuesday 9:00-14:00",
        ["MARTES, 9 a 14h"],
        ["tuesday 9am to 2 p.m."],
        [{"day": "martes", "from": "09:00", "to": "14:00"}],
        ["Tuesday 11:00–14:00", "Tuesday 9:00-11:00"],
    ],
)
def test_a_span_can_be_written_in_several_ways(windows):
    assert read_problem(with_task(windows=windows)).rules[1].spans == ((33 * 60, 38 * 60),)


def test_a_night_runs_into_the_next_day():
    problem = read_problem(with_task(windows="22:00-6:00"))
    assert problem.clock.span(*problem.rules[1].spans[0]) == "22:00 to 06:00 (+1 day)"


def test_case_accents_and_a_decimal_comma_make_no_difference():
    job = read_problem(with_task(Needs="gestion", participants="ANA", hours="1,5")).tasks["a"]
    assert (job.needs, job.participants, job.minutes) == (("Gestión",), ("Ana",), 90)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"window": [0, 1]}, "Did you mean 'windows'"),
        ({"hours": None}, "needs its hours"),
        ({"hours": -1}, "must be a number"),
        ({"hours": float("nan")}, "must be a number"),
        ({"hours": True}, "must be a number"),
        ({"hours": 0.33}, "whole number of minutes"),
        ({"participants": ["Eva"]}, "don't list"),
        ({"after": "a"}, "circle"),
        ({"windows": []}, "always or never"),
        ({"windows": ()}, "always or never"),
        ({"windows": "9:00-5:00"}, "24-hour"),
        ({"windows": "9:00-25:00"}, "not like 9:30"),
        ({"windows": "2026-01-05 9:00-10:00"}, "must be like"),
        ({"windows": [[0, 1], "9:00-10:00"]}, "in one way"),
        ({"windows": ["Monday", "9:00-10:00"]}, "in one way"),
    ],
)
def test_what_cant_be_read_one_way_is_refused(server, task, message):
    with pytest.raises(InputError, match=message):
        plan("Work.", constraints=with_task(**task), **server.options)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"tasks": [], "tasks": []}', "twice"), ("[1]", "an object"), ("{", "line 1"), ("[" * 9999, "deep")],
)
def test_a_bad_file_is_refused(server, tmp_path, text, message):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(InputError, match=message):
        plan("Work.", constraints=tmp_path / "c.json", **server.options)
