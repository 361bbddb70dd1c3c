import json

import openai
import pytest

from tests.support.continuing import cut_then_finished
from tests.support.embedded import SMALL
from tests.support.scripted import Fault, Raw, Say
from tests.support.service import Served

WHOLE = '{"colours": ["red", "green", "blue"]}'
ASK = [{"role": "user", "content": "Colours, please."}]
TOOLS = [{"type": "function", "function": {"name": "paint", "parameters": {"type": "object"}}}]


def create(served, **request):
    with openai.OpenAI(base_url=f"{served.url}/v1", api_key="the-callers", max_retries=0) as client:
        answer = client.chat.completions.create(**{"model": "test", "messages": ASK} | request)
        return list(answer) if request.get("stream") else answer


def events(*deltas):
    chunks = ({"id": "1", "choices": [{"index": 0, "delta": {"content": delta}}]} for delta in deltas)
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)


@pytest.mark.parametrize(("before", "after"), [("", ""), ("Here:\n```json\n", "\n```")])
def test_cut_json_is_completed_and_usage_summed(service, model, before, after):
    model.script(
        Say(before + WHOLE[:20], "length", input_tokens=10, output_tokens=7),
        Say(WHOLE[20:], input_tokens=30, output_tokens=5),
    )
    answer = create(service, max_tokens=7, temperature=0.5)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (before + WHOLE + after, "stop")
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens, answer.usage.total_tokens) == (40, 12, 52)
    assert model.requests[0].body == {"model": "test", "messages": ASK, "max_tokens": 7, "temperature": 0.5}
    assert "authorization" not in model.requests[0].headers


def test_json_that_cannot_be_finished_stays_cut(service, model):
    model.script(Say(WHOLE[:20], "length"), lambda _: "Sorry, I lost the thread.")
    choice = create(service).choices[0]
    assert (choice.message.content, choice.finish_reason) == (WHOLE[:20], "length")


def test_a_continuation_that_breaks_the_schema_is_not_given(service, model):
    model.script(cut_then_finished(WHOLE, 20))
    schema = {"name": "one", "schema": {"properties": {"colours": {"maxItems": 1}}}}
    assert (
        create(service, response_format={"type": "json_schema", "json_schema": schema}).choices[0].finish_reason
        == "length"
    )


def test_other_replies_pass_through_and_are_asked_afresh(service, model):
    model.script(Say("As I was say", "length"), Say("Another."))
    choices = [create(service).choices[0] for _ in range(2)]
    assert [(one.message.content, one.finish_reason) for one in choices] == [
        ("As I was say", "length"),
        ("Another.", "stop"),
    ]


def test_tool_calls_pass_through(service, model):
    call = {"id": "c1", "type": "function", "function": {"name": "paint", "arguments": '{"colour": "re'}}
    sent = {"id": "7", "choices": [{"finish_reason": "length", "message": {"content": "[", "tool_calls": [call]}}]}
    model.script(Raw(sent))
    assert create(service, tools=TOOLS).to_dict() == sent
    assert [request.body["tools"] for request in model.requests] == [TOOLS]


def test_streams_pass_through(service, model):
    model.script(Raw(events('{"a', '": 1') + "data: [DONE]\n\n", headers={"Content-Type": "text/event-stream"}))
    assert [chunk.choices[0].delta.content for chunk in create(service, stream=True)] == ['{"a', '": 1']


def test_a_stream_that_breaks_is_an_error(service, model):
    headers = {"Content-Type": "text/event-stream", "Content-Length": "9999", "Connection": "close"}
    model.script(Raw(events("Hel"), headers=headers))
    with pytest.raises(openai.APIError, match="dropped"):
        create(service, stream=True)


def test_the_caller_reads_faults_of_its_request_but_not_those_of_the_key(service, model):
    model.script(Fault(400, "tools[0] is wrong"), Fault(401, "sk-operator is wrong"))
    with pytest.raises(openai.BadRequestError, match=r"tools\[0\]"):
        create(service)
    with pytest.raises(openai.InternalServerError, match="key is wrong") as raised:
        create(service)
    assert "sk-operator" not in str(raised.value)


def test_a_field_that_could_redirect_a_gateway_is_refused(service, model):
    with pytest.raises(openai.BadRequestError, match="api_base"):
        create(service, extra_body={"api_base": model.url})
    assert not model.requests


def test_anthropic_answers_an_openai_client(server):
    server.script(cut_then_finished(WHOLE, 20))
    with Served("--model", "anthropic:claude-x", "--base-url", server.url) as served:
        answer, [chunk] = create(served, model="claude-x"), create(served, stream=True)
    assert answer.choices[0].message.content == chunk.choices[0].delta.content == WHOLE
    assert {request.path for request in server.requests} == {"/v1/messages"}


@pytest.mark.parametrize("name", ["anthropic:claude-x", "ollama:small"])
def test_tool_calls_go_to_another_providers_openai_route(server, name):
    call = {"id": "c1", "type": "function", "function": {"name": "paint", "arguments": "{}"}}
    sent = {"id": "7", "choices": [{"finish_reason": "tool_calls", "message": {"content": None, "tool_calls": [call]}}]}
    server.script(Raw(sent))
    with Served("--model", name, "--base-url", server.url) as served:
        assert create(served, model=name, tools=TOOLS).to_dict() == sent
    assert [(request.path, request.body["tools"]) for request in server.requests] == [("/v1/chat/completions", TOOLS)]


@pytest.mark.embedded
def test_the_embedded_model_answers_for_any_name():
    with Served("--model", SMALL) as served:
        answer = create(served, model="gpt-4o", max_tokens=4)
        assert (answer.model, bool(answer.choices[0].message.content)) == (SMALL, True)
        with pytest.raises(openai.BadRequestError, match="no tools"):
            create(served, tools=TOOLS)


def streamed(*deltas, reason="length", usage=None, line="\n"):
    """As OpenAI sends it; the last piece shares a chunk with the reason, as on vLLM."""
    last = {"id": "1", "choices": [{"index": 0, "delta": {"content": deltas[-1]}, "finish_reason": reason}]}
    chunks = [last, *([{"id": "1", "choices": [], "usage": usage}] if usage else [])]
    body = ": waiting\n\n" + events(*deltas[:-1]) + "".join(f"data: {json.dumps(one)}\n\n" for one in chunks)
    return Raw((body + "data: [DONE]\n\n").replace("\n", line), headers={"Content-Type": "text/event-stream"})


def heard(chunks):
    choices = [chunk.choices[0] for chunk in chunks if chunk.choices]
    return "".join(one.delta.content for one in choices), [one.finish_reason for one in choices if one.finish_reason]


@pytest.mark.parametrize("line", ["\n", "\r\n"])
@pytest.mark.parametrize("before", ["", "<think>Say [1].</think>\n"])
def test_streamed_json_is_completed_and_usage_summed(service, model, before, line):
    usage = {"prompt_tokens": 10, "completion_tokens": 7, "total_tokens": 17}
    model.script(
        streamed(before + WHOLE[:9], WHOLE[9:16], WHOLE[16:20], usage=usage, line=line),
        Say(WHOLE, input_tokens=30, output_tokens=5),
    )
    chunks = create(service, stream=True, stream_options={"include_usage": True})
    assert heard(chunks) == (before + WHOLE, ["stop"])
    assert chunks[0].choices[0].delta.content == before + WHOLE[:9]
    assert (chunks[-2].choices[0].proven, chunks[-1].usage.total_tokens) == (True, 52)


def test_half_a_character_is_not_streamed(service, model):
    model.script(streamed('{"a": "l', "\ufffd", ""), 'ápiz"}')
    chunks = create(service, stream=True)
    assert (heard(chunks), chunks[-1].choices[0].proven) == (('{"a": "lápiz"}', ["stop"]), False)


@pytest.mark.parametrize(
    ("text", "reason", "told"),
    [(WHOLE[:20], "stop", "length"), ("As I wa", "length", "length"), (WHOLE, "stop", "stop")],
)
def test_a_stream_that_is_not_completed_ends_as_what_it_is(service, model, text, reason, told):
    model.script(streamed(text[:5], text[5:], reason=reason), lambda _: "Sorry, I lost the thread.")
    assert heard(create(service, stream=True)) == (text, [told])
