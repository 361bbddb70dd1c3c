import asyncio
import json
import random

import pytest

from cotejar import BudgetExceeded
from cotejar.jsoncut.continuation import ask_json
from cotejar.model import Message, Request, Stop
from cotejar.run import open_run
from tests.jsoncut.documents import json_in
from tests.jsoncut.misbehaving import MAY_FAIL, MUST_JOIN, playing, reworded
from tests.support.scripted import Fault, Say

SCHEMA = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "quantity": {"type": "integer"}},
    "required": ["item", "quantity"],
    "additionalProperties": False,
}
REQUEST = Request((Message("user", "Order 125 pencils."),), 500, schema=SCHEMA)
CUT = Say('{"item": "pencils", "quantity": 12', stop="length")
VARIED = json.dumps(
    {
        "name": "Ana Pérez",
        "note": 'hello  bookkeeper, run ```sh\nls "x"\n``` ok... 😀',
        "counts": [0, 0, 0, 11, 111, 1.11],
        "grid": [[1, 2], [1, 2]],
        "inner": {"name": None, "ok": True},
    },
    ensure_ascii=False,
)
REPETITIVE = json.dumps([{"item": "pencil box", "n": 1}] * 4 + [[0] * 12, "ha" * 15])


def ask(request=REQUEST, **options):
    async def job():
        async with open_run("test", options) as run:
            return await ask_json(run.model, request, step="test")

    return asyncio.run(job())


def replies_at_many_cuts(server, behaviour, document):
    async def job():
        async with open_run("test", {**server.options, "fresh": True}) as run:
            for cut in random.Random(len(document)).sample(range(1, len(document)), 14):
                server.script(Say(document[:cut], stop="length"), playing(behaviour, document))
                request = Request((Message("user", f"Write document {cut}."),), 500, wants_json=True)
                yield document[:cut], (await ask_json(run.model, request, step="test")).reply

    async def collect():
        return [pair async for pair in job()]

    return asyncio.run(collect())


@pytest.mark.parametrize("name", MUST_JOIN)
def test_these_replies_give_the_original_back(server, name):
    for given, reply in replies_at_many_cuts(server, MUST_JOIN[name], VARIED):
        assert (reply.stop, json.loads(reply.text)) == (Stop.END, json.loads(VARIED)), given
        assert reply.text.startswith(given)


@pytest.mark.parametrize("name", [*MUST_JOIN, *MAY_FAIL])
def test_no_reply_gives_a_wrong_join(server, name):
    for document in (VARIED, REPETITIVE) if name in MAY_FAIL else (REPETITIVE,):
        # A restart that agrees with the little that was written is a fair continuation, whatever follows.
        fair = [json.loads(document), json.loads(reworded(document)) if "different" in name else None]
        for given, reply in replies_at_many_cuts(server, {**MUST_JOIN, **MAY_FAIL}[name], document):
            assert reply.text.startswith(given)
            assert reply.stop is Stop.LENGTH or json.loads(reply.text) in fair, given


def test_the_rest_is_asked_for_in_a_user_turn_without_the_schema(server):
    server.script(CUT, "5}")
    reply = ask(**server.options).reply
    assert (reply.text, reply.stop, reply.usage.calls) == (CUT.text + "5}", Stop.END, 2)
    first, second = server.requests
    assert "response_format" in first.body
    assert "response_format" not in second.body
    assert second.messages[:2] == [("user", "Order 125 pencils."), ("assistant", CUT.text)]
    assert second.messages[2][0] == "user"


def test_a_second_run_pays_for_no_round_again(server):
    server.script(CUT, "5}")
    first, second = ask(**server.options), ask(**server.options)
    assert (second.reply, second.from_ledger, len(server.requests)) == (first.reply, True, 2)


def test_rounds_stay_within_the_budget(server):
    server.script(CUT, "5}")
    with pytest.raises(BudgetExceeded):
        ask(**server.options, max_calls=1)
    assert ask(**server.options, max_calls=1).reply.text == CUT.text + "5}"


def test_a_model_that_never_ends_is_given_up_on_and_nothing_is_closed(server):
    server.script(Say("[1", stop="length"), lambda _: Say(f", {len(server.requests)}", stop="length"))
    reply = ask(**server.options).reply
    assert (reply.stop, len(server.requests)) == (Stop.LENGTH, 17)
    assert reply.text.endswith(", 17")


@pytest.mark.parametrize(
    ("first", "stop"),
    [
        (Say(CUT.text, stop="filter"), Stop.FILTER),
        (Say("No.", stop="refusal"), Stop.REFUSAL),
        (Say("", stop="length", reasoning="Let me see"), Stop.REASONING),
        (Say('{"item": oops, "quan', stop="length"), Stop.LENGTH),
        (Say('It might be {"item": "pens"} but on reflec', stop="length"), Stop.LENGTH),
        (Say('{"item": "pencils"}\nI hope that th', stop="length"), Stop.END),
        (Say('```json\n{"item": "pencils"\n```'), Stop.END),
    ],
)
def test_only_a_cut_is_continued(server, first, stop):
    server.script(first)
    assert (ask(**server.options).reply.stop, len(server.requests)) == (stop, 1)


def test_a_filter_during_a_round_ends_it(server):
    server.script(CUT, Say("5}", stop="filter"))
    assert (ask(**server.options).reply.stop, len(server.requests)) == (Stop.FILTER, 2)


def test_a_round_that_no_longer_fits_leaves_the_reply_cut(server):
    server.script(CUT, Fault(400, "maximum context length exceeded", code="context_length_exceeded"))
    assert ask(**server.options).reply.stop is Stop.LENGTH


def test_a_cut_reported_as_finished_is_continued(server):
    server.script(CUT.text, "5}")
    assert ask(**server.options).reply.text == CUT.text + "5}"


def test_a_reply_that_claims_to_be_finished_gets_one_try_and_goes_back_as_it_was(server):
    server.script(CUT.text, "I have nothing to add.")
    reply = ask(**server.options).reply
    assert (reply.text, reply.stop, reply.usage.calls) == (CUT.text, Stop.END, 2)


@pytest.mark.parametrize(("rest", "whole"), [("5", "125"), ("", "12")])
def test_a_bare_number_at_the_limit_is_not_taken_as_whole(server, rest, whole):
    server.script(Say("12", stop="length"), rest)
    reply = ask(**server.options).reply
    assert (reply.text, reply.stop, reply.usage.calls) == (whole, Stop.END, 2)


def test_a_cut_inside_a_fence_and_inside_a_character(server):
    server.script(Say('Here:\n```json\n{"item": "l\ufffd', stop="length"), 'ápices"}\n```')
    assert json_in(ask(**server.options).reply.text) == '{"item": "lápices"}'


@pytest.fixture
def prefilling(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    return {"model": "anthropic:claude-haiku-4-5", "base_url": server.url}


def test_prefill_is_used_where_it_works(server, prefilling):
    server.script(CUT, "2}")
    assert ask(**prefilling).reply.text == CUT.text + "2}"
    assert server.requests[1].prefill == CUT.text
    assert "output_config" not in server.requests[1].body


def test_a_refused_prefill_becomes_a_user_turn(server, prefilling):
    server.script(CUT, Fault(400, "This model does not support assistant message prefill."), "5}")
    assert ask(**prefilling).reply.text == CUT.text + "5}"
    assert not server.requests[2].prefill


@pytest.mark.parametrize(
    ("cut", "rest", "prefill"), [('{"item": ', '"pens"}', '{"item":'), ('{"item": "red ', 'pens"}', "")]
)
def test_no_prefill_ends_in_white_space_and_none_of_it_is_lost(server, prefilling, cut, rest, prefill):
    server.script(Say(cut, stop="length"), rest)
    assert (ask(**prefilling).reply.text, server.requests[1].prefill) == (cut + rest, prefill)


@pytest.mark.embedded
def test_the_embedded_model_capped_at_a_few_tokens_writes_its_uncapped_record():
    messages = (Message("user", "Give the item and quantity as JSON: We need 125 paintbrushes."),)

    async def job():
        async with open_run("test", {"model": "local:HuggingFaceTB/SmolLM2-135M-Instruct"}) as run:
            return [(await ask_json(run.model, Request(messages, cap, SCHEMA), step="test")).reply for cap in (200, 3)]

    uncapped, capped = asyncio.run(job())
    assert (capped.text, capped.stop) == (uncapped.text, Stop.END)
    assert capped.usage.calls > 3


@pytest.mark.parametrize(("most_tokens", "caps"), [(300, [300]), (1200, [500, 500, 500])])
def test_a_reply_that_never_ends_is_given_up_at_its_bound(server, most_tokens, caps):
    pieces = (f"{number}00001, " for number in range(1, 99))
    server.script(Say("[", stop="length"), lambda request: Say(next(pieces), stop="length"))

    async def job():
        async with open_run("test", server.options) as run:
            return await ask_json(run.model, REQUEST, step="test", most_tokens=most_tokens)

    assert asyncio.run(job()).reply.stop is Stop.LENGTH
    assert [request.cap for request in server.requests] == caps
