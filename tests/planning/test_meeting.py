"""The embedded model's way to a meeting's constraints. Its answers are given here, right or wrong, but for one test."""

import asyncio

import pytest

import cotejar
from cotejar.planning.reading.meeting import is_one_meeting, read_meeting
from cotejar.planning.reading.questions import BUSY_OR_FREE, WHO_MEETS
from cotejar.planning.reading.written_spans import Unclear

ASKED = "Find an hour for Eva and Tom on Monday or Tuesday, from 9:00 to 17:00. "


def read(text, state="busy", sureness=0.9, kind="remark", people="Eva and Tom"):
    async def ask(question, _):
        return (people if question is WHO_MEETS else state if question is BUSY_OR_FREE else kind), sureness

    return asyncio.run(read_meeting(ask, text))


def written(spans):
    return ", ".join(f"{span.get('day', '')[:3]} {span['from']}-{span['to']}".strip() for span in spans)


@pytest.mark.parametrize(
    ("sentence", "state", "spans"),
    [
        ("Eva is busy on Monday 9:30-10:00, 14:00 to 15:00, Tuesday 9-11am.", "busy", None),
        ("Eva can't before 10.", "busy", "Mon 0:00-10:00, Tue 0:00-10:00"),
        ("Eva is out from 3 to 4 on Tuesday.", "busy", "Tue 15:00-16:00"),
        ("Eva is away on Tuesday.", "busy", "Tue 0:00-24:00"),
        ("Eva is free on Monday between 11 and 1.", "free", "Mon 11:00-13:00"),
        ("Eva solo puede el martes a partir de las 4 de la tarde.", "free", "Tue 16:00-24:00"),
        ("Eva teaches on Monday from 9 to 10, and Tom on Monday from 10 to 11.", "busy", "Mon 9:00-10:00"),
    ],
)
def test_times_are_read_from_the_sentence(sentence, state, spans):
    meeting = read(ASKED + sentence, state)
    eva = meeting["resources"][0]
    assert written(eva["busy" if state == "busy" else "available"]) == (
        spans or "Mon 9:30-10:00, Mon 14:00-15:00, Tue 9:00-11:00"
    )
    assert written(meeting["windows"]) == "Mon 9:00-17:00, Tue 9:00-17:00"
    assert meeting["tasks"] == [{"name": "meeting", "participants": ["Eva", "Tom"], "minutes": 60}]


@pytest.mark.parametrize("sentence", ["Eva has no meetings.", "Eva no tiene nada."])
def test_an_empty_calendar_is_no_limit(sentence):
    assert read(ASKED + sentence)["resources"][0] == {"name": "Eva"}


def test_an_hour_with_no_pm_goes_with_the_meetings_hours():
    meeting = read("Find an hour for Eva and Tom from 6pm to 10pm. Eva is busy from 7 to 8.")
    assert written(meeting["resources"][0]["busy"]) == "19:00-20:00"


def test_the_model_is_shown_accents_and_spaces_in_their_usual_form():
    shown = []

    async def ask(_, text):
        shown.append(text)
        return None, 0.0

    asyncio.run(read_meeting(ask, "Jose\u0301 y\u00a0Eva, una hora de 9 a 12."))
    assert shown == ["José y Eva, una hora de 9 a 12."]


def test_days_and_hours_may_come_in_two_sentences():
    meeting = read("Eva y Tom se ven el lunes media hora. Tiene que ser de 9 a 14.", kind="request", people="Eva y Tom")
    assert written(meeting["windows"]) == "lun 9:00-14:00"


@pytest.mark.parametrize(
    ("sentence", "answers"),
    [
        ("Eva is busy from 9 to 10.", {"state": "free"}),
        ("Eva only works from 9 to 13.", {"state": "busy"}),
        ("Eva is in town from 9 to 10.", {"sureness": 0.7}),
        ("Eva is busy from 9 to 10.", {"state": None}),
        ("Eva is free from 9 to 13, except from 10 to 11.", {"state": "free"}),
        ("Eva only works afternoons.", {}),
        ("Eva arrives at 11:00.", {}),
        ("Eva is busy.", {}),
        ("Eva is away on Monday and on Tuesday until 11:00.", {}),
        ("Eva is busy 9:00-10:00 on Monday, Tuesday 11:00-12:00.", {}),
        ("Eva is busy from Monday to Wednesday.", {}),
        ("Eva has a call from 9 to 10 with Tom.", {}),
        ("Eva is free on Monday.", {"state": "free"}),
        ("She is busy from 9 to 10.", {"kind": "request"}),
        ("The room is painted from 9 to 10.", {"kind": "request"}),
        ("Pau teaches from 9 to 10.", {}),
        ("Tom has resigned.", {"kind": "obstacle"}),
        ("Everyone but Eva is free from 9 to 10.", {"state": "free"}),
        ("Ni Eva ni Tom pueden de 9 a 10.", {"state": "free"}),
        ("Eva doesn't think that she really can from 9 to 10.", {"state": "free"}),
        ("Eva is busy from 9:00 to 10:00 PST.", {}),
        ("Eva's class from 9 to 10 is cancelled.", {}),
        ("Make it two meetings.", {"kind": "request"}),
        ("It is held daily.", {"kind": "request"}),
        ("They must not be in one room.", {}),
    ],
)
def test_what_could_be_read_in_two_ways_is_named(sentence, answers):
    with pytest.raises(Unclear, match=sentence):
        read(ASKED + sentence, **answers)


def test_other_missions_are_left_to_the_whole_schema():
    assert is_one_meeting(ASKED)
    assert not is_one_meeting("The gate takes 2 hours from 9:00. Omar has 5 hours.")
    assert read("The gate takes 2 hours, from 9:00 to 17:00.", people=None) is None


@pytest.mark.embedded
def test_the_embedded_model_finds_a_slot():
    mission = (
        "Eva y Tom necesitan media hora el lunes de 9 a 13. Eva está ocupada de 9 a 11. Tom no puede hasta las 12."
    )
    result = cotejar.plan(mission, model="local:small", max_steps=2, max_output_tokens=24)
    assert {(row.resource, row.start) for row in result.schedule} == {("Eva", "lunes 12:00"), ("Tom", "lunes 12:00")}
