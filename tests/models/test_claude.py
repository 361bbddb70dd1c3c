"""What is particular to Claude, at Anthropic and through OpenRouter."""

import json
from typing import get_args

import pytest
from anthropic.types import Model

from cotejar.model import Message, Request
from cotejar.models.registry import open_model
from tests.support.asking import ask, ask_all, request
from tests.support.scripted import Fault

SPECS = ["anthropic:claude-haiku-4-5", "openrouter:anthropic/claude-haiku-4.5"]
RULES = Message("system", "Copy the values as they stand. " * 100)
EXAMPLE = (Message("user", "4 gomas"), Message("assistant", "{}"))


def schema_sent(server, spec, properties, required=True):
    server.script("ok")
    schema = {"type": "object", "properties": properties, "required": [*properties] * required}
    ask(open_model(spec, base_url=server.url), request(schema=schema))
    body = server.requests[-1].body
    return (body.get("output_config", {}).get("format") or body.get("response_format", {}).get("json_schema", {})).get(
        "schema"
    )


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize(
    ("field", "required", "most"),
    [
        ({"type": ["string", "null"]}, True, 16),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, True, 16),
        ({"type": "string"}, False, 24),
    ],
)
def test_a_schema_past_the_limits_is_not_sent(server, spec, field, required, most):
    assert schema_sent(server, spec, {f"f{n}": field for n in range(most)}, required)
    assert schema_sent(server, spec, {f"f{n}": field for n in range(most + 1)}, required) is None


@pytest.mark.parametrize(
    ("spec", "sent"),
    [
        (SPECS[1], {"enum": ["S", None]}),
        ("openrouter:auto", {"anyOf": [{"type": "string", "enum": ["S"]}, {"type": "null"}]}),
    ],
)
def test_no_choice_stands_beside_a_list_of_types_on_openrouter(server, spec, sent):
    schema = schema_sent(server, spec, {"size": {"type": ["string", "null"], "enum": ["S", None]}})
    assert schema["properties"]["size"] == sent


def marked(received):
    turns = [received.body.get("system"), *(turn["content"] for turn in received.body["messages"])]
    return [turn[0]["text"] for turn in turns if isinstance(turn, list) and turn[0]["cache_control"]]


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("opening", [(RULES,), (RULES, *EXAMPLE)])
def test_the_shared_turns_are_marked_for_the_cache_and_no_text_is(server, spec, opening):
    server.script(lambda _: "ok")
    first, second = (Request((*opening, Message("user", text)), 100) for text in "ab")
    repair = Request((*first.messages, Message("assistant", "{"), Message("user", "Again")), 100)
    ask_all(open_model(spec, base_url=server.url), first, second, repair, request())
    assert [marked(each) for each in server.requests] == [[opening[-1].content]] * 3 + [[]]
    assert server.requests[0].messages == [(turn.role, turn.content) for turn in first.messages]


def test_a_gateway_that_refuses_the_mark_goes_without(server):
    refusal = Fault(400, "system.0.cache_control: Extra inputs are not permitted")
    server.script(lambda received: refusal if "cache_control" in json.dumps(received.body) else "ok")
    ask_all(open_model(SPECS[0], base_url=server.url), *[Request((RULES, Message("user", "a")), 100)] * 2)
    assert [bool(marked(each)) for each in server.requests] == [True, False, False]


@pytest.mark.parametrize("name", get_args(get_args(Model)[0]))
def test_every_model_that_the_sdk_lists_has_a_price(name):
    assert open_model(f"anthropic:{name}").price(1000, 1000) > 0
