import copy
from itertools import pairwise

import pytest

import cotejar
from tests.support.planning import example, planner

VILLAINS = ("Doctor Light", "Solomon Grundy", "The Shade")
ALONE, ALONE_CONSTRAINTS = example("villains")
HELPED, HELPED_CONSTRAINTS = example("villains-with-superman")
MEETING = (
    "Schedule a meeting for Eva and Tom for half an hour, between 9:00 and 13:00 on Monday or Tuesday.\n"
    "Eva is busy on Monday from 9:00 to 10:00, 10:00 to 10:30 and 10:30 to 11:00, Tuesday from 9:00 to 9:30.\n"
    "Tom can't meet on Monday after 11:00."
)


def span(day, start=None, end=None):
    return {"day": day, "from": start, "to": end}


MEETING_CONSTRAINTS = {
    "resources": [
        {
            "name": "Eva",
            "busy": [
                *(span("Monday", *times) for times in (("09:00", "10:00"), ("10:00", "10:30"), ("10:30", "11:00"))),
                span("Tuesday", "09:00", "09:30"),
            ],
        },
        {"name": "Tom", "busy": [span("Monday", "11:00")]},
    ],
    "tasks": [{"name": "meeting", "participants": ["Eva", "Tom"], "hours": 0.5}],
    "windows": [span("Monday", "09:00", "13:00"), span("Tuesday", "09:00", "13:00")],
}


@pytest.fixture(params=["given", "extracted"])
def planned(request, server):
    def planned(mission, constraints, **replies):
        server.script(planner(constraints=constraints, **replies))
        result = cotejar.plan(mission, constraints=constraints if request.param == "given" else None, **server.options)
        assert result.constraints_source == request.param, result.reason
        assert (result.flow.calls, result.extraction.calls) == (4, int(request.param == "extracted"))
        return result

    return planned


def test_without_superman_light_is_short_whatever_the_synthesis_says(planned, server):
    result = planned(ALONE, ALONE_CONSTRAINTS, synthesis="The mission is feasible: Batman brings a torch.")
    assert (result.verdict, result.schedule) == ("infeasible", ()), result.reason
    assert result.deficits == (cotejar.Deficit("light", 2, VILLAINS),)
    assert result.changes == ("Give Green Lantern 2 hours more.",)
    assert (len(result.conflicts), result.conflicts[-1]) == (4, "Green Lantern has 4 hours.")
    assert "2 hours of light short" in server.requests[-1].last
    assert "can be done" in result.disagreements[0]


def test_with_superman_there_is_a_schedule(planned):
    result = planned(HELPED, HELPED_CONSTRAINTS, synthesis="It is impossible.")
    assert result.verdict == "feasible", result.reason
    assert sorted(row.task for row in result.schedule) == list(VILLAINS)
    assert {row.resource for row in result.schedule} == {"Green Lantern", "Superman"}
    assert [(row.start, row.end) for row in result.schedule] == [(0, 2), (0, 2), (2, 4)]
    assert result.disagreements


def test_a_meeting_gets_its_earliest_slot(planned):
    result = planned(MEETING, MEETING_CONSTRAINTS)
    assert {(row.start, row.end) for row in result.schedule} == {("Tuesday 09:30", "Tuesday 10:00")}, result.reason


@pytest.mark.parametrize(
    ("name", "synthesis", "flagged"),
    [
        ("villains", "It can't be done: 2 hours short. If Superman came, it is feasible.", False),
        ("villains", "La misión no es viable.", False),
        ("villains", "Green Lantern stops all three.", True),
        ("turnos", "Marta lleva la ventanilla de mañana. Sin Luis sería imposible.", False),
        ("turnos", "Luis lleva la ventanilla de mañana.", True),
    ],
)
def test_only_prose_that_disagrees_is_flagged(server, name, synthesis, flagged):
    mission, constraints = example(name)
    server.script(planner(synthesis=synthesis))
    assert bool(cotejar.plan(mission, constraints=constraints, **server.options).disagreements) == flagged


def edited(constraints, edit):
    edit(constraints := copy.deepcopy(constraints))
    return constraints


def adding(**resource):
    return edited(ALONE_CONSTRAINTS, lambda one: one["resources"].append({"skills": ["light"], **resource}))


# Each of these readings would turn the verdict, or give a schedule that breaks the mission. With no reason,
# the mission's own words put it right.
MISREADINGS = {
    "an invented hero": (ALONE, adding(name="Superman", hours=4), "doesn't name"),
    "invented hours": (
        ALONE,
        edited(ALONE_CONSTRAINTS, lambda one: one["resources"][0].update(hours=9)),
        'the "4 hours"',
    ),
    "another's number": (
        ALONE,
        edited(ALONE_CONSTRAINTS, lambda one: one["resources"][0].update(hours=6)),
        'the "4 hours"',
    ),
    "a dropped limit": (
        ALONE,
        edited(ALONE_CONSTRAINTS, lambda one: one["resources"][0].pop("hours")),
        'the "4 hours"',
    ),
    "a dropped villain": (ALONE, edited(ALONE_CONSTRAINTS, lambda one: one["tasks"].pop()), 'the "6 hours"'),
    "a dropped villain, with no total": (
        ALONE.replace(": 6 hours in all", ""),
        edited(ALONE_CONSTRAINTS, lambda one: one["tasks"].pop()),
        "and The Shade are loose",
    ),
    "a dropped need": (ALONE, edited(ALONE_CONSTRAINTS, lambda one: one["tasks"][0].pop("needs")), None),
    "a hero who is away": (ALONE + "Superman is away.", adding(name="Superman"), None),
    "a hero lent another's hours": (ALONE + "Superman is away.", adding(name="Superman", hours=4), None),
    "a dropped helper": (ALONE + "Superman can give light too.", ALONE_CONSTRAINTS, "Superman can give light too"),
    "a skill made up": (ALONE + "Batman has 3 hours.", adding(name="Batman", hours=3), "stopped with light"),
    "a skill denied": (ALONE + "Batman has 3 hours, but no light.", adding(name="Batman", hours=3), None),
    "a dropped order": (HELPED + "The Shade must fall before Solomon Grundy.", HELPED_CONSTRAINTS, None),
    "one of two orders dropped": (
        HELPED + "The Shade must fall before Solomon Grundy. Doctor Light comes after Solomon Grundy.",
        edited(HELPED_CONSTRAINTS, lambda one: one["tasks"][1].update(after=["The Shade"])),
        None,
    ),
    "a dropped participant": (
        MEETING,
        edited(MEETING_CONSTRAINTS, lambda one: one["tasks"][0].update(participants=["Eva"])),
        None,
    ),
    "a participant named apart": (MEETING + "\nPau must come too.", MEETING_CONSTRAINTS, "Pau must come too"),
    "a dropped head count": (HELPED + "Each fight takes two people.", HELPED_CONSTRAINTS, "takes two people"),
    "a dropped date": (MEETING + "\nEva is away on 5 May.", MEETING_CONSTRAINTS, "Eva"),
    "a dropped deadline": (HELPED + "Finish within 3 hours.", HELPED_CONSTRAINTS, "within 3 hours"),
    "a rule of another kind": (
        HELPED + "Spend little.",
        HELPED_CONSTRAINTS | {"other_rules": ["Spend little"]},
        "can't hold",
    ),
    "a dropped span": (
        MEETING,
        edited(MEETING_CONSTRAINTS, lambda one: one["resources"][0]["busy"].pop(1)),
        "leave out",
    ),
    "another day": (
        MEETING,
        edited(MEETING_CONSTRAINTS, lambda one: one["resources"][0]["busy"][3].update(day="Monday")),
        None,
    ),
    "busy times taken for free ones": (
        MEETING,
        edited(MEETING_CONSTRAINTS, lambda one: one["resources"][0].update(available=one["resources"][0].pop("busy"))),
        "misread",
    ),
    "after taken for before": (
        MEETING,
        edited(MEETING_CONSTRAINTS, lambda one: one["resources"][1].update(busy=[span("Monday", None, "11:00")])),
        "misread",
    ),
    "a dropped day off": (MEETING + "\nEva does not work on Tuesday.", MEETING_CONSTRAINTS, "does not work on Tuesday"),
    "nothing": ("Write a poem.", None, "no_record"),
}


# The tasks in the order of their starts, and for a meeting who is there and when.
PUT_RIGHT = {
    **dict.fromkeys(["a dropped need", "a hero who is away", "a hero lent another's hours", "a skill denied"], ()),
    "a dropped order": ("The Shade", "Solomon Grundy"),
    "one of two orders dropped": ("The Shade", "Solomon Grundy", "Doctor Light"),
    **dict.fromkeys(["a dropped participant", "another day"], ("meeting",)),
}


@pytest.mark.parametrize("name", PUT_RIGHT)
def test_a_misreading_that_the_words_settle_gets_the_true_verdict(server, name):
    mission, constraints, _ = MISREADINGS[name]
    server.script(planner(constraints=constraints))
    result, order = cotejar.plan(mission, **server.options), PUT_RIGHT[name]
    assert result.verdict == ("feasible" if order else "infeasible"), result.reason
    rows = {row.task: row for row in result.schedule}
    assert all(rows[first].end <= rows[second].start for first, second in pairwise(order))
    if "meeting" in order:
        assert {(row.resource, row.start) for row in result.schedule} == {
            (one, "Tuesday 09:30") for one in ("Eva", "Tom")
        }


@pytest.mark.parametrize("name", [name for name in MISREADINGS if name not in PUT_RIGHT])
def test_any_other_misreading_is_unchecked(server, name):
    mission, constraints, reason = MISREADINGS[name]
    server.script(planner(constraints=constraints))
    result = cotejar.plan(mission, **server.options)
    assert (result.verdict, result.schedule, result.error) == ("unchecked", (), None)
    assert reason in result.reason
    assert "No solver has checked" in server.requests[-1].last


@pytest.mark.parametrize(
    ("mission", "eva", "start"),
    [
        ("Eva y Tom: reunión de media hora el lunes, de 9 a 13. Eva no puede antes de las 10.", [(None, "10:00")], 10),
        (
            "Eva y Tom: reunión de media hora el lunes, de 9 a 13. Eva: 9:00-10:00, 10:00-11:00.",
            [("9:00", "10:00"), ("10:00", "11:00")],
            11,
        ),
    ],
)
def test_a_right_reading_passes_however_its_times_are_written(server, mission, eva, start):
    constraints = {
        "resources": [{"name": "Eva", "busy": [span("lunes", *times) for times in eva]}, {"name": "Tom"}],
        "tasks": [{"name": "reunión", "participants": ["Eva", "Tom"], "hours": 0.5}],
        "windows": [span("lunes", "9:00", "13:00")],
    }
    server.script(planner(constraints=constraints))
    result = cotejar.plan(mission, **server.options)
    assert {row.start for row in result.schedule} == {f"lunes {start}:00"}, result.reason


@pytest.mark.parametrize(
    "aside", ["The damage is 900 euros", "They were last seen at pier 17", "The city is 200 years old"]
)
@pytest.mark.parametrize(("name", "verdict"), [("villains", "infeasible"), ("villains-with-superman", "feasible")])
def test_a_number_with_no_bearing_is_quoted_beside_the_verdict(server, name, verdict, aside):
    mission, constraints = example(name)
    server.script(planner(constraints=constraints))
    result = cotejar.plan(f"{mission}{aside}.", **server.options)
    assert result.verdict == verdict, result.reason
    assert aside in result.warnings[0]


@pytest.mark.parametrize("hours", [1e308, -1e308])
def test_a_drafted_length_past_any_number_gives_no_verdict(server, hours):
    server.script(
        planner(constraints={"resources": [{"name": "Eva"}], "tasks": [{"name": "Painting", "hours": hours}]})
    )
    result = cotejar.plan("Painting takes 2 hours. Eva paints.", **server.options)
    assert result.verdict == "unchecked"
    assert '"2 hours"' in result.reason
