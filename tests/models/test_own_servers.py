"""Ollama, vLLM and LM Studio, as they behave."""

import asyncio
import time

import pytest

from cotejar import ModelUnavailable, PromptTooLong
from cotejar.model import Stop
from cotejar.models.hosted.providers import Tuning
from cotejar.models.registry import open_model
from tests.run.extracting import ends, extract
from tests.support.asking import ORDER, ask, ask_all, request
from tests.support.orders import reader
from tests.support.providers import ollama, vllm
from tests.support.scripted import Say


def ok(_):
    return "ok"


def test_time_in_a_queue_behind_our_own_calls_is_no_time_out(server):
    server.script(ollama(reader, seconds=0.25))
    done = extract(10, server, model="ollama:x", timeout=1.5)
    assert (ends(done), len(server.requests)) == (["saved"] * 10, 10)


def test_a_call_that_others_overtake_times_out_while_they_go_on(server):
    server.script(lambda received: Say("ok", delay=60 if received.last == "stuck" else 0.02))
    model = open_model("openai:x", base_url=server.url, timeout=1)

    async def others_until_it_ends():
        stuck = asyncio.create_task(model.complete(request("stuck")))
        while not stuck.done() and len(server.requests) < 200:
            await model.complete(request())
        error = stuck.exception()
        await model.aclose()
        return error

    assert type(asyncio.run(others_until_it_ends())) is ModelUnavailable


def test_after_a_time_out_fewer_calls_go_at_once(server):
    serving, counts = set(), []

    def answer(received):
        serving.add(received.last)
        counts.append(len(serving))
        time.sleep(0.1)
        serving.remove(received.last)
        return reader(received)

    server.script(*[Say("late", delay=60)] * 4, answer)
    assert ends(extract(4, server, concurrency=4, timeout=1)) == ["saved"] * 4
    assert max(counts) < 4


def contexts(server):
    return [each.body["options"]["num_ctx"] for each in server.requests]


def test_ollamas_context_holds_the_prompt_and_never_shrinks(server):
    server.script(ollama(ok))
    short, long = request(cap=4096), request("tizas " * 8000, cap=4096)
    assert [each.text for each in ask_all(open_model("ollama:x", base_url=server.url), short, long, short)] == [
        "ok"
    ] * 3
    assert contexts(server) == [8192, 32768, 32768]


def test_it_grows_for_a_text_of_more_tokens_than_were_reckoned(server):
    server.script(ollama(ok, characters_a_token=1))
    assert ask(open_model("ollama:x", base_url=server.url), request("1234567890" * 1200)).text == "ok"
    assert contexts(server) == [8192, 16384]


def test_a_context_that_the_user_sets_is_kept(server):
    server.script(ollama(ok))
    model = open_model("ollama:x", base_url=server.url, tuning=Tuning(None, {"options": {"num_ctx": 2048}}))
    fits, too_long = ask_all(model, request(), request("tizas " * 2000))
    assert (fits.text, type(too_long), contexts(server), server.requests[0].cap) == (
        "ok",
        PromptTooLong,
        [2048] * 2,
        100,
    )


@pytest.mark.parametrize(
    ("memory", "kinds"), [(8192, ["PromptTooLong", "Reply"]), (0, ["PromptTooLong", "ModelUnavailable"])]
)
def test_a_text_whose_context_has_no_room_in_memory_stops_no_other(server, memory, kinds):
    server.script(ollama(ok, memory_for=memory))
    results = ask_all(open_model("ollama:x", base_url=server.url), request("tizas " * 8000), request())
    assert [type(each).__name__ for each in results] == kinds


LIMIT = "This model's maximum context length is {context} tokens"
WORDINGS = [
    LIMIT + ". However, you requested {sum} tokens ({read} in the messages, {cap} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {cap}. "
    + LIMIT
    + " and your request has {read} input tokens",
    LIMIT + ". However, you requested {cap} output tokens and your prompt contains at least {least} input tokens.",
    "max_tokens={cap} cannot be greater than max_model_len=max_total_tokens={context}.",
]


@pytest.mark.parametrize("wording", WORDINGS)
def test_a_cap_past_the_context_is_left_out_once_and_for_all(server, wording):
    server.script(vllm(ok, 4096, wording))
    usual, long = request(cap=4096, schema=ORDER), request("tizas " * 4000, cap=4096)
    *replies, too_long = ask_all(open_model("openai:x", base_url=server.url), usual, usual, request(), long)
    assert ([reply.text for reply in replies], type(too_long)) == (["ok"] * 3, PromptTooLong)
    assert [each.cap for each in server.requests] == [4096, None, None, 100, None]
    assert "response_format" in server.requests[2].body


def test_a_cap_that_only_a_long_text_leaves_no_room_for_holds_for_the_others(server):
    server.script(vllm(ok, 8192, WORDINGS[0]))
    replies = ask_all(open_model("openai:x", base_url=server.url), request("tizas " * 4000, 4096), request(cap=4096))
    assert ([reply.text for reply in replies], [each.cap for each in server.requests]) == (
        ["ok"] * 2,
        [4096, None, 4096],
    )


@pytest.mark.parametrize(
    ("step", "text", "stop"),
    [
        (Say("", reasoning='{\n "item": "tiza"}'), '{\n "item": "tiza"}', Stop.END),
        (Say(None, "length", reasoning='{"item": "ti'), '{"item": "ti', Stop.LENGTH),
        (Say('{"item": "goma"}', reasoning='{"item": "tiza"}'), '{"item": "goma"}', Stop.END),
        (Say("", reasoning='Maybe {"item": "tiza"}'), "", Stop.END),
        (Say("", reasoning='{"item": "tiza"} or rather not'), "", Stop.END),
        (Say("", "length", reasoning="[Thinking] The user"), "", Stop.REASONING),
    ],
)
def test_reasoning_is_the_answer_only_if_it_is_the_json_that_was_asked_for_and_no_more(server, step, text, stop):
    server.script(step)
    reply = ask(open_model("openai:x", base_url=server.url), request(schema=ORDER))
    assert (reply.text, reply.stop) == (text, stop)
