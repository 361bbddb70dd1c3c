"""The embedded model's way to a verdict. Its answers are given here, right or wrong, but for two tests."""

import asyncio
import re
from pathlib import Path

import pytest

import cotejar
from cotejar.planner.reading.interview import questions
from cotejar.planner.reading.interview.questions import Answer
from cotejar.planner.reading.interview.verdict import MOST_CHARACTERS, verify_by_asking
from tests.support.embedded import SMALL
from tests.support.planning import example

ASKED = "Find an hour for Eva and Tom on Monday or Tuesday, from 9:00 to 17:00. "
JOBS = "Sanding takes 2 hours. Painting takes 3 hours. "
USUAL = {
    "name": lambda _, name: Answer("person" if name in ("Eva", "Tom", "Pau") else "other", 0.9),
    "length": "job",
    "own_time": "busy",
    "other_time": "window",
    "moment": "other",
    "need": lambda text, _: Answer(words=(found := re.search(r"needs? (?:an? |the )?([\w ]+)", text)) and found[1]),
    "kind_of_need": "trade",
    "skill": "no",
    "role": "does",
    "first": lambda *_: Answer(),
    "rest": "remark",
}


def verified(text, sureness=0.9, **answers):
    answers = {getattr(questions, name.upper()): answer for name, answer in (USUAL | answers).items()}

    async def ask(question, text, focus):
        return answer(text, focus) if callable(answer := answers[question]) else Answer(answer, sureness)

    return asyncio.run(verify_by_asking(ask, text, 30))


def saying(words, kind=None):
    return lambda *_: Answer(kind, 0.9, words)


@pytest.mark.parametrize(
    ("sentence", "state", "spans"),
    [
        (
            "Eva is busy on Monday 9:30-10:00, 14:00 to 15:00, Tuesday 9-11am.",
            "busy",
            ["Monday 9:30-10:00", "Monday 14:00-15:00", "Tuesday 9:00-11:00"],
        ),
        ("Eva can't before 10.", "busy", ["Monday 0:00-10:00", "Tuesday 0:00-10:00"]),
        ("Eva is out from 3 to 4 on Tuesday.", "busy", ["Tuesday 15:00-16:00"]),
        ("Eva is away on Tuesday.", "busy", ["Tuesday 0:00-24:00"]),
        ("Eva is free on Monday between 11 and 1.", "free", ["Monday 11:00-13:00"]),
        ("Eva solo puede el martes a partir de las 4 de la tarde.", "free", ["Tuesday 16:00-24:00"]),
        ("Eva teaches on Monday from 9 to 10, and Tom on Monday from 10 to 11.", "busy", ["Monday 9:00-10:00"]),
    ],
)
def test_times_are_read_from_the_sentence(sentence, state, spans):
    result = verified(ASKED + sentence, own_time=state)
    assert result.verdict == "feasible", result.reason
    assert result.constraints["resources"][0]["busy" if state == "busy" else "available"] == spans
    windows = ["Monday 9:00-17:00", "Tuesday 9:00-17:00"]
    assert result.constraints["tasks"] == [
        {"name": "meeting", "participants": ["Eva", "Tom"], "hours": 1, "windows": windows}
    ]


@pytest.mark.parametrize(
    ("mission", "answers", "start"),
    [
        (ASKED + "Eva has no meetings.", {"rest": "help"}, "Monday 09:00"),
        (ASKED + "Eva arrives at 11:00.", {"moment": "start"}, "Monday 11:00"),
        (ASKED + "Eva is busy from 9 to 10. She also teaches from 10 to 12.", {}, "Monday 12:00"),
        (ASKED + "Eva has a class from 9 to 10 with Tom.", {}, "Monday 10:00"),
        ("Eva and Tom can meet for an hour from 9:00 to 12:00. Tom is busy until 10.", {"role": "can"}, "10:00"),
        (ASKED + "Eva is on holiday on Monday.", {"own_time": lambda *_: Answer("busy", 0.6)}, "Tuesday 09:00"),
        ("We need 90 minutes for Eva and Tom from 13:00 to 18:00.", {"length": "hours"}, "13:00"),
        (ASKED + "The room is painted from 9 to 10.", {"other_time": "blocked"}, "Monday 10:00"),
        ("Find an hour for Eva and Tom from 6pm to 10pm. Eva is busy from 6 to 8.", {}, "20:00"),
        ("Eva y Tom se reúnen el lunes media hora. Tiene que ser de 9 a 14.", {}, "lunes 09:00"),
    ],
)
def test_a_meeting_gets_its_earliest_slot(mission, answers, start):
    result = verified(mission, **answers)
    assert {(row.resource, row.start) for row in result.schedule} == {("Eva", start), ("Tom", start)}, result.reason


@pytest.mark.parametrize(
    ("sentence", "answers"),
    [
        ("Eva is busy from 9 to 10.", {"own_time": "free"}),
        ("Eva only works from 9 to 13.", {"own_time": "busy"}),
        ("Eva is in town from 9 to 10.", {"sureness": 0.7}),
        ("Eva is busy from 9 to 10.", {"own_time": None}),
        ("Eva is free from 9 to 13, except from 10 to 11.", {"own_time": "free"}),
        ("Eva only works afternoons.", {}),
        ("Eva arrives at 11:00.", {"moment": "end"}),
        ("Eva has the dentist at 11:00.", {}),
        ("Eva is busy.", {}),
        ("Eva works the bar from 9 to 12.", {"own_time": "free"}),
        ("The hall is being waxed from 10 to 12.", {"other_time": "window"}),
        ("Eva is busy 9:00-10:00 on Monday, Tuesday 11:00-12:00.", {}),
        ("Eva is busy from Monday to Wednesday.", {}),
        ("She is busy from 9 to 10.", {}),
        ("Tom has resigned.", {"rest": "rule"}),
        ("Everyone but Eva is free from 9 to 10.", {"own_time": "free"}),
        ("Ni Eva ni Tom pueden de 9 a 10.", {"own_time": "free"}),
        ("Eva doesn't think that she really can from 9 to 10.", {"own_time": "free"}),
        ("Eva is busy from 9:00 to 10:00 PST.", {}),
        ("Eva's class from 9 to 10 is cancelled.", {}),
        ("Make it two meetings.", {}),
        ("It is held daily.", {}),
        ("They must not be in one room.", {}),
        ("Pau must come too.", {}),
        ("Eva is away on Monday and on Tuesday until 11:00.", {}),
    ],
)
def test_what_could_be_read_in_two_ways_is_quoted(sentence, answers):
    result = verified(ASKED + sentence, **answers)
    assert result.verdict == "unchecked"
    assert sentence.rstrip(".") in result.reason


@pytest.mark.parametrize(
    ("rest", "answers", "end"),
    [
        ("Eva has 5 hours.", {}, 5),
        ("Eva has at most 4 hours.", {}, None),
        ("Oiling takes 1 hour and a quarter. Eva has 6 hours.", {}, None),
        ("Oiling takes 1 hour and the gate 2 hours. Eva has 8 hours.", {"length": "other"}, 8),
        ("Painting needs a painter. Eva has 9 hours.", {"length": "wait"}, None),
        ("Eva has 3 hours and Tom 2.", {}, 3),
        ("Eva and Tom have 3 hours each. Painting comes after sanding.", {"first": saying("Sanding")}, 5),
        ("Painting needs a painter. Eva is a painter and has 2 hours. Tom has 9 hours.", {}, None),
        ("Painting needs a painter. Eva is a painter and has 3 hours. Tom has 9 hours.", {}, 3),
        ("Sanding and painting need a licence. Eva has a licence and has 4 hours. Tom has 9 hours.", {}, None),
        ("Eva and Tom have 5 hours each. Sanding and painting need the ladder.", {"kind_of_need": "thing"}, 5),
        ("Painting needs two people. Eva has 9 hours.", {}, None),
        ("Only Eva can do the painting. Eva has 2 hours. Tom has 9 hours.", {}, None),
        ("Eva works from 9:00 to 13:00.", {"own_time": "free"}, None),
        ("Eva works from 9:00 to 14:00.", {"own_time": "free"}, "14:00"),
        ("Eva has 5 hours. Tom has 5 hours. Tom is off sick.", {"rest": "absent"}, 5),
    ],
)
def test_hours_skills_crews_and_order_decide_the_verdict(rest, answers, end):
    result = verified(JOBS + rest, **answers)
    assert result.verdict == ("feasible" if end else "infeasible"), result.reason
    assert max((row.end for row in result.schedule), default=None) == end


@pytest.mark.parametrize(
    ("rest", "answers", "reason"),
    [
        ("Eva has 5 hours. The floor needs a sweep too.", {"rest": "job", "need": saying(None)}, "The floor needs"),
        ("Eva has 4 hours. More hands can be hired.", {"rest": "help"}, "More hands can be hired"),
        ("Eva has 5 hours. Painting comes after sanding.", {"first": saying("Painting")}, "comes after sanding"),
        ("Eva has 4 hours. Tom has 1 hour.", {}, "changes hands"),
        ("Eva has 3 hours. Sanding is already done.", {}, "already done"),
        ("Eva has 3 hours. The sanding isn't wanted.", {"rest": "rule"}, "isn't wanted"),
        ("Eva has 4 hours. Her brother is happy to help.", {}, "Her brother"),
        ("Eva and Tom have 5 hours each. Sanding and painting need the ladder.", {"need": saying(None)}, "the ladder"),
        ("Eva works from 9:00 to 15:00. Painting must start by 10:00.", {"own_time": "free"}, "start by"),
        ("Eva works from 9:00 to 15:00. Painting starts at 10:00.", {"own_time": "free", "moment": "start"}, "starts"),
        ("Eva works from 9:00 to 15:00 with lunch from 11:00 to 12:00.", {"own_time": "free"}, "with lunch"),
        ("Eva and Tom have 3 hours each. Eva and Tom do the sanding and the painting.", {}, "doesn't make clear"),
        ("Zed has 1 hour.", {"length": saying("Zed", "job")}, "Zed has 1 hour"),
        ("Only Eva comes. Eva has 5 hours.", {"rest": "absent"}, "Only Eva comes"),
        ("Oiling takes 1 hour of a joiner's. Eva is a joiner. Tom has 9 hours.", {"rest": "help"}, "joiner"),
        ("Oiling takes 3 hours, and the tour, from 11:00 to 12:00. Eva has 9 hours.", {"rest": "job"}, "the tour"),
        ("Eva has 9 hours. Oiling takes 1h30.", {}, "1h30"),
        ("Eva has 5 hours if it is dry.", {}, "if it is dry"),
    ],
)
def test_what_could_turn_the_verdict_is_named(rest, answers, reason):
    result = verified(JOBS + rest, **answers)
    assert (result.verdict, result.schedule) == ("unchecked", ())
    assert reason in result.reason


def test_shifts_of_one_sentence_keep_their_own_names_and_times():
    mission = "We have two shifts. The early one runs from 6:00 to 12:00, the late one from 12:00 to 18:00. "
    result = verified(mission + "Eva has 12 hours.", rest="job", other_time=saying("The early one", "shift"))
    assert [(row.start, row.end) for row in result.schedule] == [("06:00", "12:00"), ("12:00", "18:00")], result.reason
    assert [row.task.split()[0] for row in result.schedule] == ["early", "late"]


def test_a_shift_beside_a_task_is_not_that_tasks_window():
    mission = "Oiling takes 3 hours, and the tour is from 11:00 to 12:00. Eva works from 9:00 to 15:00."
    result = verified(mission, own_time="free", other_time=saying("the tour", "shift"))
    assert [(row.task, row.start) for row in result.schedule] == [("tour", "11:00"), ("Oiling", "12:00")], result.reason


def test_hours_that_a_task_needs_are_nobodys_own():
    result = verified("Oiling needs 3 hours. Eva has 2 hours.", length=saying("Oiling", "hours"))
    assert result.verdict == "infeasible", result.reason


def test_a_doubt_that_cannot_turn_the_verdict_does_not_withhold_it():
    assert verified(JOBS + "Eva has 4 hours. There is one ladder.", rest="rule").verdict == "infeasible"


def test_a_number_with_no_bearing_is_quoted_beside_the_verdict():
    result = verified(JOBS + "Eva has 5 hours. The flat is number 14.")
    assert result.verdict == "feasible"
    assert "The flat is number 14" in result.warnings[0]


def test_a_mission_past_the_limit_is_asked_nothing():
    result = asyncio.run(verify_by_asking(None, "Eva " * MOST_CHARACTERS, 30))
    assert "4,000 characters" in result.reason


def test_the_default_models_own_answers_give_the_examples_deficit():
    """Reading the questions' openings takes minutes, so these are recorded: `cotejar plan MISSION --record FILE`."""
    recording = Path(__file__).with_name("villains-recording.jsonl")
    result = cotejar.plan(example("villains")[0], model=f"replay:{recording}")
    assert (result.verdict, result.error) == ("infeasible", None), result.reason
    assert result.deficits == (cotejar.Deficit("light", 2, ("Doctor Light", "Solomon Grundy", "The Shade")),)
    assert (result.flow.calls, result.steps, result.warnings) == (1, (), ())


@pytest.mark.embedded
def test_a_model_too_small_for_the_questions_gives_no_wrong_verdict():
    result = cotejar.plan("Sanding takes 2 hours. Eva has 1 hour.", model=SMALL, max_steps=2, max_output_tokens=24)
    assert (result.error, result.verdict != "feasible") == (None, True)
    assert result.extraction.calls >= 3
