import pytest

from cotejar import InputError, chat_json
from tests.support.scripted import Fault, Say

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "List three numbers."}]


def test_a_whole_reply_is_unwrapped(server):
    server.script("Sure:\n```json\n[1, 2, 3]\n```")
    result = chat_json("List three numbers.", **server.options)
    assert (result.value, result.text, result.method, result.error) == ([1, 2, 3], "[1, 2, 3]", "none", None)


def test_a_cut_reply_is_continued_and_never_just_closed(server):
    server.script(Say('{"a": "x"', stop="length"), Say(', "b": 1', stop="length"), "2}")
    result = chat_json(MESSAGES, **server.options)
    assert (result.value, result.method, result.partial) == ({"a": "x", "b": 12}, "continued", False)
    assert result.usage.calls == 3
    assert server.requests[2].messages[0][1].startswith("Be brief.")


@pytest.mark.parametrize(
    ("steps", "error", "value"),
    [
        (["I would rather chat."], "no JSON was found", None),
        (["[1, oops]"], "expected value", None),
        (['["a"]'], "breaks the schema at [0]", ["a"]),
        ([Say("No.", stop="refusal")], "refused", None),
        ([Say("[1, 2", stop="filter")], "filter", [1]),
        ([Say("[1, 2", stop="length"), Fault(401)], "key", [1]),
        ([Say("12", stop="length"), Fault(401)], "key", None),
        ([Fault(401)], "key", None),
    ],
)
def test_a_failure_gives_its_reason_and_what_was_whole(server, steps, error, value):
    server.script(*steps)
    result = chat_json(MESSAGES, schema={"items": {"type": "integer"}}, **server.options)
    assert error in result.error
    assert result.value == value


@pytest.mark.parametrize(
    "messages",
    ["", [], None, ["hello"], [{"role": "tool", "content": "x"}], [{"role": "assistant", "content": "[1"}]],
)
def test_bad_messages_are_refused(messages):
    with pytest.raises(InputError):
        chat_json(messages)
