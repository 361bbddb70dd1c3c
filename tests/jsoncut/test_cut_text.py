import pytest
from pydantic import BaseModel, Field

from cotejar import InputError, MalformedJson, continue_json
from tests.support.scripted import Fault, Say

CUT = '{"item": "pencils", "quantity": 1'


class Order(BaseModel):
    item: str
    quantity: int = Field(le=20)


@pytest.mark.parametrize(
    ("text", "options", "rest", "method", "value"),
    [
        ('{"a": 1}', {"strategy": "continue"}, None, "none", {"a": 1}),
        ('{"a": "x"', {}, None, "closed", {"a": "x"}),
        ('{"a": "x"', {"strategy": "continue"}, ', "b": 2}', "continued", {"a": "x", "b": 2}),
        ('{"a": 1', {}, "2}", "continued", {"a": 12}),
        ('{"a": "x",', {}, ' "b": 2}', "continued", {"a": "x", "b": 2}),
        ('{"a": ["x"', {}, ', "y"]}', "continued", {"a": ["x", "y"]}),
        ('{"item": "x"', {"schema": Order}, ', "quantity": 2}', "continued", {"item": "x", "quantity": 2}),
        ('{"a": ["x", 1', {"strategy": "close"}, None, "closed", {"a": ["x"]}),
    ],
)
def test_auto_closes_only_where_that_loses_nothing(server, text, options, rest, method, value):
    server.script(rest)
    result = continue_json(text, **options, **server.options)
    assert (result.method, result.value, result.error, result.partial) == (method, value, None, method == "closed")
    assert result.usage.calls == len(server.requests) == (rest is not None)


def test_the_prompt_and_schema_reach_the_model(server):
    server.script("2}")
    result = continue_json(CUT, schema=Order, prompt="Order twelve pencils.", **server.options)
    assert (result.text, result.model) == (CUT + "2}", "openai:test")
    assert "Order twelve pencils." in server.requests[0].prompt
    assert '"quantity"' in server.requests[0].messages[0][1]


@pytest.mark.parametrize(
    ("steps", "options", "error"),
    [
        (["25}"], {"schema": Order}, "breaks the schema at quantity"),
        (["No.", "No!", "No?"], {}, "does not fit"),
        ([Say("No.", stop="refusal")], {}, "refused"),
        ([Say("", stop="length", reasoning="Hmm")], {}, "before answering"),
        ([Say("2", stop="length")], {"max_rounds": 1}, "still cut"),
        ([Fault(401)], {}, "key"),
        ([], {"max_calls": 0}, "max-calls"),
    ],
)
def test_a_failure_gives_its_reason_and_the_closed_value(server, steps, options, error):
    server.script(*steps)
    result = continue_json(CUT, **options, **server.options)
    assert error in result.error
    assert (result.value, result.method, result.partial) == ({"item": "pencils"}, "closed", True)
    assert result.dropped.path == ("quantity",)
    assert "pencils" not in repr(result)


def test_what_earlier_rounds_added_is_kept_on_failure(server):
    server.script(Say('2, "note": "ur', stop="length"), Fault(401))
    assert continue_json(CUT, **server.options).value == {"item": "pencils", "quantity": 12}


def test_a_bad_reply_is_asked_for_again(server):
    server.script("What do you mean?", "2}")
    assert continue_json(CUT, **server.options).text == CUT + "2}"


def test_the_same_doubtful_reply_twice_decides_nothing(server):
    server.script(lambda _: " [1, 2], [3]]")
    result = continue_json('["grid", [[1, 2]], [1, 2],', **server.options)
    assert (result.partial, result.value) == (True, ["grid", [[1, 2]], [1, 2]])


@pytest.mark.parametrize("text", ['{"item": "x", "quantity": 50}', '{"item": "x", "quan'])
def test_the_schema_holds_without_a_model_too(text):
    assert "breaks the schema" in continue_json(text, schema=Order, strategy="close").error


def test_a_recorded_fallback_says_so(server, tmp_path):
    server.script("2}", Fault(503, retry_after=600))
    recording = tmp_path / "replies.jsonl"
    continue_json(CUT, record=recording, **server.options)
    result = continue_json(CUT, fallback=f"replay:{recording}", fresh=True, **server.options)
    assert (result.text, result.fallback, result.recorded) == (CUT + "2}", True, True)


def test_malformed_json_costs_no_call(server):
    with pytest.raises(MalformedJson):
        continue_json('{"a": oops', **server.options)
    assert not server.requests


@pytest.mark.parametrize(
    ("text", "options"), [(" ", {}), ("[", {"strategy": "mend"}), ("[", {"max_rounds": 0}), ("[]", {"modle": "local"})]
)
def test_bad_arguments_are_refused(text, options):
    with pytest.raises(InputError):
        continue_json(text, **options)
