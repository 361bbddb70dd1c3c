"""How much a model is asked to think, against servers that refuse levels in the real ones' words."""

import json
import math

import pytest

import cotejar
from cotejar.models.hosted.providers import Tuning
from cotejar.models.registry import open_model
from tests.support.asking import ORDER, ask_all, request
from tests.support.cli import cotejar as command
from tests.support.orders import FIELDS, orders_in, pile, reader
from tests.support.providers import always_thinking_claude, reasoning_gpt
from tests.support.scripted import Fault, Raw, Say

SWITCH = {"chat_template_kwargs": {"enable_thinking": False}}
_USUAL = {
    "model",
    "messages",
    "system",
    "max_tokens",
    "temperature",
    "options",
    "plugins",
    "truncate",
    "shift",
    "stream",
}


def about_thinking(received):
    return {name: value for name, value in received.body.items() if name not in _USUAL}


@pytest.mark.parametrize(
    ("spec", "effort", "fields"),
    [
        ("openai:gpt-6-luna", None, {"reasoning_effort": "none"}),
        ("openai:gpt-4o-mini", None, {}),
        ("openai:gpt-6-luna", "default", {}),
        ("openai:gpt-6-luna", "high", {"reasoning_effort": "high"}),
        ("openai:Qwen/Qwen3-8B", None, {"reasoning_effort": "none", **SWITCH}),
        ("openai:gpt-6.2-sol", None, {"reasoning_effort": "low"}),
        ("gemini:gemini-3.5-flash", None, {"reasoning_effort": "minimal"}),
        ("openrouter:openai/gpt-oss-20b", None, {"reasoning": {"effort": "low"}}),
        ("ollama:qwen3:4b", None, {"think": False}),
        ("ollama:x", "max", {"think": "high"}),
        ("anthropic:claude-haiku-4-5", None, {}),
        ("anthropic:claude-haiku-5-5", None, {"thinking": {"type": "disabled"}}),
        ("anthropic:claude-haiku-4-5", "medium", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("anthropic:claude-opus-5", "max", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}),
    ],
)
def test_a_level_in_each_providers_words(server, spec, effort, fields):
    server.script("[]")
    cotejar.chat_json("a", model=spec, base_url=server.url, reasoning_effort=effort)
    assert about_thinking(server.requests[0]) == fields


def test_the_least_that_a_model_takes_is_found_once(server):
    server.script(reasoning_gpt(lambda _: "ok"))
    replies = ask_all(open_model("openai:gpt-7", base_url=server.url), *[request(schema=ORDER)] * 2)
    assert [(reply.text, reply.usage.calls) for reply in replies] == [("ok", 1)] * 2
    assert [each.body["reasoning_effort"] for each in server.requests] == ["none", "minimal", "low", "low", "low"]
    assert "response_format" in server.requests[-1].body


def test_claude_keeps_its_schema_while_it_refuses_to_stop_thinking(server):
    server.script(always_thinking_claude(lambda _: "ok"))
    ask_all(open_model("anthropic:claude-opus-6", base_url=server.url), *[request(schema=ORDER)] * 2)
    last = server.requests[-1].body["output_config"]
    assert (len(server.requests), last["effort"], last["format"]["type"]) == (4, "low", "json_schema")


@pytest.mark.parametrize(
    ("spec", "field", "fault"),
    [
        ("openai:x", "reasoning_effort", Fault(400, "Unrecognized request argument supplied: reasoning_effort")),
        ("gemini:x", "reasoning_effort", Fault(400, "Request contains an invalid argument.")),
        ("ollama:x", "think", Raw({"error": '"x" does not support thinking'}, 400)),
    ],
)
def test_a_level_that_was_asked_for_and_refused_is_told_once(server, caplog, spec, field, fault):
    server.script(lambda received: fault if field in received.body else "ok")
    replies = ask_all(open_model(spec, base_url=server.url, tuning=Tuning("max")), *[request(schema=ORDER)] * 2)
    assert ([reply.text for reply in replies], len(server.requests)) == (["ok", "ok"], 3)
    assert server.requests[0].body.keys() - server.requests[-1].body.keys() == {field}
    assert caplog.text.count("doesn't take --reasoning-effort max") == 1


def test_the_template_is_still_told_where_the_server_knows_only_levels(server):
    refusal = Fault(
        400, "[{'loc': ('body', 'reasoning_effort'), 'msg': \"Input should be 'low', 'medium' or 'high'\"}]"
    )
    server.script(lambda received: "ok" if received.body["reasoning_effort"] == "low" else refusal)
    ask_all(open_model("openai:qwen3", base_url=server.url), request(), request())
    assert about_thinking(server.requests[-1]) == {"reasoning_effort": "low", **SWITCH}


COUNTED = {"choices": [{"message": {"content": "a"}}], "usage": {"completion_tokens_details": {"reasoning_tokens": 9}}}


@pytest.mark.parametrize("thought", [Say("a", reasoning="hm"), Say("<think>hm</think>a"), Raw(COUNTED)])
@pytest.mark.parametrize(
    ("tuning", "then"), [(None, "none"), (Tuning("default"), None), (Tuning(None, {"thinking_token_budget": 9}), None)]
)
def test_an_unknown_model_that_thinks_is_told_not_to_unless_the_user_has_said(server, thought, tuning, then):
    server.script(thought, "b")
    ask_all(open_model("openai:ours", base_url=server.url, tuning=tuning), request(), request())
    assert [each.body.get("reasoning_effort") for each in server.requests] == [None, then]


def test_the_default_keeps_released_keys_and_a_stated_level_has_its_own(server):
    server.script(reader)
    options = server.options | {"model": "openai:gpt-6-luna"}
    assert open_model(options["model"], base_url=server.url).endpoint == server.url
    for effort, calls in ((None, 1), ("high", 1), ("low", 1), (" High", 0), (None, 0)):
        assert cotejar.extract(pile(1), FIELDS, reasoning_effort=effort, **options).summary.usage.calls == calls


def sure(received):
    text = json.dumps(orders_in(received.last))
    return Say(text, logprobs=[(text, math.log(0.9))], delay=0.02)


@pytest.mark.parametrize(
    ("spec", "answer", "paid"),
    [("openai:gpt-6.2-sol", reasoning_gpt(sure), 0), ("anthropic:x", sure, 0), ("openai:x", reader, 1)],
)
def test_a_threshold_stops_at_the_first_reply_without_probabilities(server, spec, answer, paid):
    server.script(answer)
    summary = cotejar.extract(pile(30), FIELDS, min_confidence=0.8, model=spec, base_url=server.url).summary
    assert (summary.usage.calls, summary.pending) == (paid, 30 - paid)
    assert len(server.requests) <= 4
    assert "--min-confidence" in summary.pending_cause


def test_and_the_command_fails(server, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(pile(3)))
    server.script(reader)
    done = command("extract", tmp_path / "in.txt", "--fields", FIELDS, "--min-confidence", 0.8, "--json", *server.args)
    assert (done.returncode, "probabilities" in done.json["error"]) == (1, True)


@pytest.mark.parametrize(("answer", "threshold"), [(sure, 0.8), (lambda one: Say(sure(one).text, delay=0.02), 0)])
def test_with_probabilities_or_no_threshold_calls_go_side_by_side(server, answer, threshold):
    server.script(answer)
    assert cotejar.extract(pile(9), FIELDS, min_confidence=threshold, **server.options).summary.saved == 9
    assert server.most_in_flight > 1
