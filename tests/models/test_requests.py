"""What is sent to each provider, and what is left out once a server has refused it."""

import json
from dataclasses import replace

import pytest

from cotejar import ModelError, ModelUnavailable
from cotejar.errors import PrefillRefused
from cotejar.model import Message, Request
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.providers import PROVIDERS, locate
from cotejar.models.hosted.transport import Transport
from cotejar.models.registry import open_model
from tests.support.asking import ORDER, ask, ask_all, request
from tests.support.scripted import Fault, Say


@pytest.fixture
def sent(server, monkeypatch):
    """The body that a provider's own service would get."""

    def send(name, one):
        monkeypatch.setenv(PROVIDERS[name].key_variables[0], "key")
        address = replace(locate(PROVIDERS[name], None), url=server.url)
        server.script("ok")
        ask(HostedModel(f"{name}:x", "x", address, Transport(address, 5)), one)
        return server.requests[-1].body

    return send


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("openai", {"max_completion_tokens", "temperature", "logprobs", "response_format"}),
        ("gemini", {"max_tokens", "response_format"}),
        ("openrouter", {"max_tokens", "temperature", "logprobs", "response_format", "plugins"}),
        ("anthropic", {"max_tokens", "system", "output_config"}),
        ("ollama", {"options", "logprobs", "format", "truncate", "shift", "stream"}),
    ],
)
def test_each_provider_gets_the_fields_it_takes(sent, server, name, fields):
    assert set(sent(name, request(schema=ORDER, logprobs=True))) == fields | {"model", "messages"}
    assert server.requests[0].cap == 100
    assert server.requests[0].messages == [(message.role, message.content) for message in request().messages]


def test_servers_that_would_cut_a_prompt_are_told_not_to(sent):
    assert {"id": "context-compression", "enabled": False} in sent("openrouter", request())["plugins"]
    ollama = sent("ollama", request())
    assert (ollama["truncate"], ollama["shift"]) == (False, False)


def test_nothing_is_asked_that_the_request_does_not_want(sent):
    assert set(sent("openai", request(sample=1, wants_json=True))) == {"model", "messages", "max_completion_tokens"}


def test_strict_mode_is_used_only_where_it_keeps_the_meaning(sent):
    assert sent("openai", request(schema=ORDER))["response_format"]["json_schema"]["strict"] is True
    optional = sent("openai", request(schema=ORDER | {"required": ["item"]}))["response_format"]["json_schema"]
    assert (optional["strict"], optional["schema"]["required"]) == (False, ["item"])
    assert "response_format" not in sent("openai", request(schema={"type": "array", "items": ORDER}))


def test_anthropic_gets_no_blank_turn(sent):
    turns = (Message("user", "Hi"), Message("assistant", ""), Message("user", "Again"))
    assert all(turn["content"] for turn in sent("anthropic", Request(turns, 30_000))["messages"])


def refusing(field, fault):
    return lambda received: fault if field in received.body else "ok"


@pytest.mark.parametrize(
    ("spec", "field", "fault"),
    [
        ("openai:x", "response_format", Fault(400, "This response_format type is unavailable now")),
        ("openai:x", "response_format", Fault(422, "Unsupported", param="response_format")),
        ("openai:x", "response_format", Fault(500, "Failed to parse grammar")),
        ("gemini:x", "response_format", Fault(400, "Request contains an invalid argument.")),
        ("openai:x", "temperature", Fault(400, "Unsupported value: 'temperature' does not support 0")),
        ("openai:x", "logprobs", Fault(403, "You are not allowed to request logprobs from this model")),
        ("openai:x", "max_tokens", Fault(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")),
        ("anthropic:x", "output_config", Fault(400, "Schema is too complex for compilation.")),
        ("ollama:x", "format", Fault(500, "invalid JSON schema in format")),
    ],
)
def test_a_refused_field_is_dropped_once_and_for_all(server, spec, field, fault):
    server.script(refusing(field, fault))
    replies = ask_all(open_model(spec, base_url=server.url), *[request(schema=ORDER, logprobs=True)] * 3)
    assert [(reply.text, reply.usage.calls) for reply in replies] == [("ok", 1)] * 3
    first, *rest = server.requests
    assert [set(first.body) - set(later.body) for later in rest] == [{field}] * 3
    assert {received.cap for received in rest} == {100}


def test_calls_in_flight_all_survive_several_refusals(server):
    def answer(received):
        server.wait_for(8)
        refused = [field for field in ("response_format", "temperature") if field in received.body]
        return Fault(400, f"no {refused[0]}", delay=int(received.last) * 0.01) if refused else Say(received.last)

    server.script(answer)
    requests = [request(str(number), schema=ORDER, logprobs=True) for number in range(8)]
    replies = ask_all(open_model("openai:x", base_url=server.url), *requests, together=True)
    assert [reply.text for reply in replies] == [str(number) for number in range(8)]
    assert all(received.body["logprobs"] for received in server.requests)


def test_a_field_is_kept_if_dropping_it_did_not_help(server):
    server.script(Fault(400), Fault(400), "ok")
    error, reply = ask_all(open_model("openai:x", base_url=server.url), *[request(schema=ORDER)] * 2)
    assert (type(error), reply.text) == (ModelError, "ok")
    assert ["response_format" in received.body for received in server.requests] == [True, False, True]


@pytest.mark.parametrize(("fault", "kind"), [(Fault(400), ModelError), (Fault(500, "grammar"), ModelUnavailable)])
def test_a_field_that_has_worked_is_not_blamed_for_a_later_fault(server, fault, kind):
    server.script("ok", fault)
    _, error = ask_all(open_model("openai:x", base_url=server.url), *[request(schema=ORDER)] * 2)
    assert (type(error), len(server.requests)) == (kind, 2)


@pytest.mark.parametrize(
    ("spec", "prefill"),
    [
        ("anthropic:claude-haiku-4-5", True),
        ("anthropic:claude-opus-4-5-20251101", True),
        ("anthropic:claude-sonnet-4-20250514", True),
        ("anthropic:claude-sonnet-4-6", False),
        ("anthropic:claude-haiku-5-5", False),
        ("anthropic:claude-fable-5", False),
        ("openai:claude-haiku-4-5", False),
    ],
)
def test_which_models_take_a_prefill(spec, prefill):
    assert open_model(spec).traits.prefill is prefill


def test_a_prefill_goes_without_the_schema(server):
    server.script(' "tizas"}')
    reply = ask(open_model("anthropic:claude-haiku-4-5", base_url=server.url), request(prefill='{"a":', schema=ORDER))
    assert (reply.text, server.requests[0].prefill) == (' "tizas"}', '{"a":')
    assert "output_config" not in server.requests[0].body


@pytest.mark.parametrize(("spec", "prefill"), [("openai:x", "{"), ("anthropic:claude-haiku-4-5", '"cajas de ')])
def test_a_prefill_that_cannot_be_continued_exactly_costs_no_call(server, spec, prefill):
    with pytest.raises(PrefillRefused):
        ask(open_model(spec, base_url=server.url), request(prefill=prefill))
    assert not server.requests


def test_the_server_may_refuse_a_prefill(server):
    server.script(Fault(400, "Prefilling assistant messages is not supported for this model."))
    with pytest.raises(PrefillRefused):
        ask(open_model("anthropic:claude-haiku-4-5", base_url=server.url), request(prefill="{"))


@pytest.mark.parametrize("spec", ["openai:x", "anthropic:x", "ollama:x"])
def test_a_request_is_written_the_same_whatever_went_before_it(server, spec):
    turned = ORDER | {"properties": dict(reversed(ORDER["properties"].items()))}
    requests = [request(text, schema=ORDER) for text in ("a", '"ñ\\ \ud83d\n', " ", "b")]
    requests += [request(schema=turned), request(cap=50, schema=turned), Request((Message("system", "c"),), 50)]
    server.script(lambda _: "ok")
    ask_all(open_model(spec, base_url=server.url), *requests)
    for one in requests:
        ask(open_model(spec, base_url=server.url), one)
    bodies = [json.dumps(received.body) for received in server.requests]
    assert bodies[:7] == bodies[7:]
    assert (len(set(bodies)), server.requests[1].last) == (7, '"ñ\\ \ud83d\n')
