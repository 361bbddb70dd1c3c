"""A model's draft, right or wrong, held against the mission's words. It is scripted, but for the last two tests."""

from pathlib import Path

import pytest

import cotejar
from tests.support.embedded import SMALL
from tests.support.planning import example, planner

ASKED = "Find an hour for Eva and Tom on Monday or Tuesday, from 9:00 to 17:00. "
JOBS = "Sanding takes 2 hours. Painting takes 3 hours. "


def span(start=None, end=None, day=None):
    return {"day": day, "from": start, "to": end}


@pytest.fixture
def read(server):
    def read(mission, people, tasks, **more):
        """People and tasks are by name: their hours, or all their keys."""
        resources, tasks = (
            [{"name": name} | (keys if isinstance(keys, dict) else {"hours": keys}) for name, keys in items.items()]
            for items in (people, tasks)
        )
        server.script(planner(constraints={"resources": resources, "tasks": tasks, **more}))
        return cotejar.plan(mission, **server.options)

    return read


@pytest.fixture
def meeting(read):
    def meeting(sentence, **eva):
        windows = [span("9:00", "17:00", day) for day in ("Monday", "Tuesday")]
        task = {"meeting": {"hours": 1, "participants": ["Eva", "Tom"]}}
        return read(ASKED + sentence, {"Eva": eva, "Tom": {}}, task, windows=windows)

    return meeting


@pytest.fixture
def jobs(read):
    return lambda rest, people, **tasks: read(JOBS + rest, people, {"Sanding": 2, "Painting": 3} | tasks)


@pytest.mark.parametrize(
    ("sentence", "state", "drafted", "spans"),
    [
        (
            "Eva is busy on Monday 9:30-10:00, 14:00 to 15:00, Tuesday 9-11am.",
            "busy",
            [span("9:30", "10:00", "Monday"), span("14:00", "15:00", "Monday"), span("9:00", "11:00", "Tuesday")],
            ["Monday 9:30-10:00", "Monday 14:00-15:00", "Tuesday 9:00-11:00"],
        ),
        ("Eva can't before 10.", "busy", [span(None, "10:00")], ["Monday 0:00-10:00", "Tuesday 0:00-10:00"]),
        ("Eva is out from 3 to 4 on Tuesday.", "busy", [span("3:00", "4:00", "Tuesday")], ["Tuesday 15:00-16:00"]),
        ("Eva is away on Tuesday.", "busy", [], ["Tuesday 0:00-24:00"]),
        ("Eva is free on Monday between 11 and 1.", "available", [span("11:00", "13:00")], ["Monday 11:00-13:00"]),
        (
            "Eva solo puede el martes a partir de las 4 de la tarde.",
            "available",
            [span("16:00", None, "martes")],
            ["Tuesday 16:00-24:00"],
        ),
        ("Eva teaches on Monday from 9 to 10.", "busy", [span("9:00", "10:00", "Monday")], ["Monday 9:00-10:00"]),
    ],
)
def test_times_are_those_of_the_sentence(meeting, sentence, state, drafted, spans):
    result = meeting(sentence, **{state: drafted})
    assert result.verdict == "feasible", result.reason
    assert result.constraints["resources"][0][state] == spans
    assert result.constraints["windows"] == ["Monday 9:00-17:00", "Tuesday 9:00-17:00"]


@pytest.mark.parametrize(
    ("sentence", "eva", "start"),
    [
        ("Eva has no meetings.", {}, "Monday 09:00"),
        ("Eva arrives at 11:00.", {"available": [span("11:00")]}, "Monday 11:00"),
        ("Eva turns up at 11:00.", {"available": [span("11:00")]}, "Monday 11:00"),
        ("Eva no aparece hasta las 11:00.", {"available": [span("11:00")]}, "Monday 11:00"),
        (
            "Eva is busy from 9 to 10. She also teaches from 10 to 12.",
            {"busy": [span("9:00", "10:00"), span("10:00", "12:00")]},
            "Monday 12:00",
        ),
        ("Eva is on holiday on Monday.", {"busy": [span(day="Monday")]}, "Tuesday 09:00"),
        ("Eva is away on Monday and on Tuesday until 11:00.", {}, "Tuesday 11:00"),
        (
            "Eva is free from 9 to 13, except from 9 to 11.",
            {"available": [span("9:00", "13:00")], "busy": [span("9:00", "11:00")]},
            "Monday 11:00",
        ),
    ],
)
def test_a_meeting_gets_its_earliest_slot(meeting, sentence, eva, start):
    result = meeting(sentence, **eva)
    assert {(row.resource, row.start) for row in result.schedule} == {("Eva", start), ("Tom", start)}, result.reason


FREE, BUSY = ({state: [span("9:00", "10:00")]} for state in ("available", "busy"))


@pytest.mark.parametrize(
    ("sentence", "eva"),
    [
        ("Eva is busy from 9 to 10.", FREE),
        ("Eva only works from 9 to 10.", BUSY),
        ("Eva is in town from 9 to 10.", {}),
        ("Eva only works afternoons.", {}),
        ("Eva arrives at 11:00.", {"available": [span(None, "11:00")]}),
        ("Eva has the dentist at 11:00.", {}),
        ("Eva is busy.", {}),
        ("Eva is on site from 9 to 10.", {}),
        ("Eva is off site from 9 to 10.", FREE),
        ("Eva works the bar from 9 to 10.", FREE),
        ("The hall is being waxed from 10 to 12.", {}),
        ("Eva is busy from Monday to Wednesday.", {}),
        ("Tom has resigned.", {}),
        ("Everyone but Eva is free from 9 to 10.", FREE),
        ("Ni Eva ni Tom pueden de 9 a 10.", FREE),
        ("Eva doesn't think that she really can from 9 to 10.", FREE),
        ("Eva is busy from 9:00 to 10:00 PST.", BUSY),
        ("Eva's class from 9 to 10 is cancelled.", BUSY),
        ("Make it two meetings.", {}),
        ("It is held daily.", {}),
        ("They must not be in one room.", {}),
        ("Pau must come too.", {}),
    ],
)
def test_what_could_be_read_in_two_ways_is_quoted(meeting, sentence, eva):
    result = meeting(sentence, **eva)
    assert result.verdict == "unchecked"
    assert sentence in result.reason


PAINTER = {"Painting": {"hours": 3, "needs": "painter"}}


@pytest.mark.parametrize(
    ("rest", "people", "tasks", "end"),
    [
        ("Eva has 5 hours.", {"Eva": 5}, {}, 5),
        ("Eva has at most 4 hours.", {"Eva": 4}, {}, None),
        ("Oiling takes 1 hour and 15 minutes. Eva has 6 hours.", {"Eva": 6}, {"Oiling": 1.25}, None),
        ("Oiling takes twice that. Eva has 10 hours.", {"Eva": 10}, {"Oiling": 6}, None),
        ("Oiling takes an hour less than sanding. Eva has 6 hours.", {"Eva": 6}, {"Oiling": 1}, 6),
        ("Eva has 6 hours, but 2 are taken.", {"Eva": 4}, {}, None),
        ("Eva has 3 hours and Tom 2.", {"Eva": 3, "Tom": 2}, {}, 3),
        ("Eva and Tom have 3 hours each. Painting comes after sanding.", {"Eva": 3, "Tom": 3}, {}, 5),
        (
            "Painting needs a painter. Eva is a painter and has 2 hours. Tom has 9 hours.",
            {"Eva": 2, "Tom": 9},
            {},
            None,
        ),
        ("Painting needs a painter. Eva is a painter, with 3 hours. Tom has 9.", {"Eva": 3, "Tom": 9}, PAINTER, 3),
        ("Painting needs two people. Eva has 9 hours.", {"Eva": 9}, {}, None),
        ("Only Eva can do the painting. Eva has 2 hours. Tom has 9 hours.", {"Eva": 2, "Tom": 9}, {}, None),
        ("Eva works from 9:00 to 13:00.", {"Eva": {"available": [span("9:00", "13:00")]}}, {}, None),
        ("Eva works from 9:00 to 14:00.", {"Eva": {"available": [span("9:00", "14:00")]}}, {}, "14:00"),
        ("Eva has 5 hours. Tom has 5 hours. Tom is off sick.", {"Eva": 5, "Tom": 5}, {}, 5),
        ("Eva has 4 hours. There is one ladder.", {"Eva": 4}, {}, None),
    ],
)
def test_hours_skills_crews_and_order_decide_the_verdict(jobs, rest, people, tasks, end):
    result = jobs(rest, people, **tasks)
    assert result.verdict == ("feasible" if end else "infeasible"), result.reason
    assert max((row.end for row in result.schedule), default=None) == end


@pytest.mark.parametrize(
    "rest",
    [
        "Sanding and painting need a licence. Eva has a licence and has 4 hours. Tom has 9 hours.",
        "Sanding needs a licence, and so does painting. Eva has a licence and has 4 hours. Tom has 9 hours.",
        "Both call for a licence. Eva has a licence and has 4 hours. Tom has 9 hours.",
        "A licence is a must. Eva has 4 hours and a licence. Tom has 9 hours.",
        "Eva has 4 hours. Tom has 9 hours, but no licence.",
        "Eva has 4 hours. Tom has 9 hours. Tom can't do the sanding or the painting.",
        "Eva has 4 hours. Tom has 9 hours. Tom is allergic to dust and fumes.",
        "Eva has 4 hours. The apprentice Tom has 9 hours.",
        "Eva does it all. Eva has 4 hours. Tom has 9 hours.",
        "Eva has 4 hours. Tom has 9 hours. He only does the accounts.",
        "It is all for a joiner. Eva is a joiner with 4 hours. Tom, who wants to be a joiner, has 9 hours.",
        "Para todo hace falta carné de obra. Eva tiene carné de obra y 4 horas. Tom tiene carné de moto y 9 horas.",
    ],
)
@pytest.mark.parametrize("sanding", [2, {"hours": 2, "needs": "licence"}, {"hours": 2, "participants": ["Tom"]}])
def test_no_schedule_rests_on_someone_whom_the_mission_may_rule_out(jobs, rest, sanding):
    assert jobs(rest, {"Eva": 4, "Tom": {"hours": 9, "skills": ["licence"]}}, Sanding=sanding).verdict != "feasible"


WORKS = {"Eva": {"available": [span("9:00", "15:00")]}}


@pytest.mark.parametrize(
    ("rest", "people", "reason"),
    [
        ("Eva has 5 hours. The floor needs a sweep too.", {"Eva": 5}, "The floor needs"),
        ("Eva has 4 hours. More hands can be hired.", {"Eva": 4}, "More hands can be hired"),
        ("Eva has 4 hours. Tom has 1 hour.", {"Eva": 4, "Tom": 1}, "changes hands"),
        ("Eva has 3 hours. Sanding is already done.", {"Eva": 3}, "already done"),
        ("Eva has 3 hours. The sanding isn't wanted.", {"Eva": 3}, "isn't wanted"),
        ("Eva has 4 hours. Her brother is happy to help.", {"Eva": 4}, "Her brother"),
        ("Eva and Tom have 5 hours each. Sanding and painting need the ladder.", {"Eva": 5, "Tom": 5}, "the ladder"),
        ("Eva and Tom have 4 hours between them.", {"Eva": 4, "Tom": 4}, "between them"),
        ("Eva works from 9:00 to 15:00. Painting must start by 10:00.", WORKS, "start by"),
        ("Eva works from 9:00 to 15:00. Painting starts at 10:00.", WORKS, "starts"),
        ("Eva works from 9:00 to 15:00 with lunch from 11:00 to 12:00.", WORKS, "with lunch"),
        ("Eva and Tom have 3 hours each. Eva and Tom do the sanding and painting.", {"Eva": 3, "Tom": 3}, "make clear"),
        ("Oiling takes 3 hours. Eva has 5 hours.", {"Eva": 5}, "Oiling takes"),
        ("Eva has 9 hours. Oiling takes 1h30.", {"Eva": 9}, "1h30"),
        ("Eva has 5 hours if it is dry.", {"Eva": 5}, "if it is dry"),
        ("Eva has 5 hours.", {"Eva": 5, "eva": 5}, "twice"),
        ("Eva has 5 hours of classes.", {"Eva": 5}, "of classes"),
        ("Eva is away for 2 hours.", {"Eva": 2}, "is away"),
        ("Eva has 5 hours. Anyone but Eva can do the painting.", {"Eva": 5}, "Anyone but"),
        ("Eva has 4 hours. Zed is around.", {"Eva": 4}, "Zed"),
        ("Eva has 4 hours. Either sanding or painting will do.", {"Eva": 4}, "Either"),
        ("Eva has 4 hours. Zed can come too.", {"Eva": 4}, "Zed"),
    ],
)
def test_what_could_turn_the_verdict_is_named(jobs, rest, people, reason):
    result = jobs(rest, people)
    assert (result.verdict, result.schedule) == ("unchecked", ())
    assert reason in result.reason


def test_a_count_of_what_a_length_is_given_for_is_no_aside(read):
    result = read("There are 6 cars. Washing takes 1 hour a car. Eva has 3 hours.", {"Eva": 3}, {"Washing": 1})
    assert (result.verdict, 'the "6"' in result.reason) == ("unchecked", True)


def test_shifts_of_one_sentence_keep_their_own_times(read):
    mission = "We have two shifts. The early one runs from 6:00 to 12:00, the late one from 12:00 to 18:00. "
    shifts = {"early": {"windows": [span("6:00", "12:00")]}, "late": {"windows": [span("12:00", "18:00")]}}
    result = read(mission + "Eva has 12 hours.", {"Eva": 12}, shifts)
    rows = [(row.task, row.start, row.end) for row in result.schedule]
    assert rows == [("early", "06:00", "12:00"), ("late", "12:00", "18:00")], result.reason


def test_each_constraint_carries_its_words_and_what_has_no_bearing_is_quoted(jobs):
    result = jobs("Eva has 5 hours. The flat is number 14.", {"Eva": 5})
    assert dict(zip(result.rules, result.quotes, strict=True))["Eva has 5 hours."] == ("Eva has 5 hours.",)
    assert 'From: "Painting takes 3 hours."' in result.to_markdown()
    assert (result.verdict, "The flat is number 14" in result.warnings[0]) == ("feasible", True)


def test_a_mission_past_the_embedded_models_limit_is_not_read():
    result = cotejar.plan("Eva " * 1001, model=SMALL, max_calls=0)
    assert "4,000 characters" in result.reason


@pytest.mark.parametrize(
    ("name", "verdict", "opening"),
    [
        ("villains", "infeasible", "The mission can't be done. 2 hours of light short"),
        ("villains-with-superman", "feasible", "The mission can be done."),
        ("turnos", "feasible", "La misión se puede cumplir."),
    ],
)
def test_the_default_models_own_drafts_give_the_examples_their_verdicts(name, verdict, opening):
    """They take half a minute each, so they are recorded: `cotejar plan MISSION --record FILE`."""
    result = cotejar.plan(example(name)[0], model=f"replay:{Path(__file__).with_name('recording.jsonl')}")
    assert (result.verdict, result.error, result.disagreements) == (verdict, None, ()), result.reason
    assert (result.extraction.calls, result.flow.calls, result.steps) == (1, 0, ())
    assert result.final_plan.startswith(opening)
    assert all(f"{row.start}" in result.final_plan and row.task in result.final_plan for row in result.schedule)


@pytest.mark.embedded
def test_a_model_too_small_to_read_a_mission_gives_no_wrong_verdict():
    result = cotejar.plan("Sanding takes 2 hours. Eva has 1 hour.", model=SMALL, max_steps=2, max_output_tokens=24)
    assert (result.error, result.verdict != "feasible") == (None, True)
    assert result.extraction.calls >= 1
