import json

import pytest

import cotejar
from tests.jsoncut.misbehaving import MUST_JOIN, playing
from tests.support.scripted import Say

ROWS = [
    {"id": n, "source": f"crm-{n}", "owner": name, "day": f"2026-03-0{n}", "processed_at": f"1{n}:00"}
    for n, name in enumerate(["Ana Ruiz", "Luis Gil", "Eva Sanz", "Mar Soto"], 1)
]
WHOLE = json.dumps(ROWS)
MID_KEY = WHOLE.rindex('"source') + len('"so')
SKIPPING = WHOLE[WHOLE.rindex("processed_at") :]


def continued(server, text, *steps, **options):
    server.script(*steps)
    return cotejar.continue_json(text, strategy="continue", **server.options, **options)


@pytest.mark.parametrize(("behaviour", "proven"), [("obedient", True), ("restart", True), ("bare suffix", False)])
def test_a_join_is_proven_by_an_overlap(server, behaviour, proven):
    result = continued(server, WHOLE[:MID_KEY], playing(MUST_JOIN[behaviour], WHOLE))
    assert (result.text, result.proven, len(server.requests)) == (WHOLE, proven, 1)


def test_one_unproven_round_is_enough(server):
    bare = Say(WHOLE[MID_KEY : MID_KEY + 14], stop="length")
    result = continued(server, WHOLE[:MID_KEY], bare, playing(MUST_JOIN["obedient"], WHOLE))
    assert (result.text, result.proven) == (WHOLE, False)


@pytest.mark.parametrize(
    ("cut", "resumed"),
    [
        (MID_KEY, WHOLE.rindex("processed_at")),
        (WHOLE.rindex("Mar Soto") + 2, WHOLE.rindex("14:00")),
        (WHOLE.index("Eva Sanz") + 2, WHOLE.rindex("crm-4")),
        (WHOLE.rindex('"source'), WHOLE.rindex('"day')),
    ],
)
def test_a_skip_that_the_other_records_show_is_no_success(server, cut, resumed):
    result = continued(server, WHOLE[:cut], lambda _: WHOLE[resumed:])
    assert result.error and result.partial


def test_the_schema_stands_in_for_other_records(server):
    schema = {"type": "object", "properties": {name: {} for name in ROWS[0]}}
    assert continued(server, '{"id": 1, "so', lambda _: 'processed_at": "11:00"}', schema=schema).error


def test_the_other_records_choose_between_two_readings(server):
    from_the_keys_start = WHOLE[MID_KEY - len("so") :]
    result = continued(server, WHOLE[:MID_KEY], from_the_keys_start, lambda _: SKIPPING)
    assert (result.text, result.error, result.proven) == (WHOLE, None, False)


def test_after_a_bad_reply_a_proven_join_is_preferred(server):
    whole = '{"note": "Bring the blue folders and the red pens to room four"}'
    result = continued(server, whole[:28], "I'm sorry, I can't.", 'm four"}', playing(MUST_JOIN["obedient"], whole))
    assert (result.text, result.proven) == (whole, True)


def test_a_record_that_really_differs_is_proven_by_moving_the_cut_back(server):
    whole = json.dumps([*ROWS[:3], {"id": 4, "sorted": True}])
    result = continued(server, whole[:MID_KEY], playing(MUST_JOIN["bare suffix"], whole))
    assert (result.text, result.proven, len(server.requests)) == (whole, True, 2)


def test_reasoning_before_a_continuation_is_not_taken_for_the_string(server):
    def thinks_aloud(request):
        return "so I go on</think>" + playing(MUST_JOIN["bare suffix"], WHOLE)(request)

    assert continued(server, WHOLE[: WHOLE.rindex("Soto")], thinks_aloud).text == WHOLE


@pytest.mark.parametrize("many", [False, True])
def test_a_record_drafted_in_reasoning_is_not_saved(server, many):
    server.script('maybe {"quantity": 14} no, that is the room</think>{"quantity": 6}')
    done = cotejar.extract(["6 tizas para el aula 14"], "quantity:int", many=many, **server.options)
    assert [record.data for record in done.outcomes[0].records] == [{"quantity": 6}]
