import json
import random

import pytest

from cotejar import JsonLimitExceeded, JsonReader, MalformedJson, close_json
from cotejar.jsoncut.scanner import EXTRA_TEXT, scan
from tests.jsoncut.documents import damaged, documents


def read(text, size):
    reader = JsonReader()
    for start in range(0, len(text), size):
        reader.feed(text[start : start + size])
    return reader


def test_after_every_character_the_reader_has_what_closing_gives():
    for document in documents(200, seed=4):
        reader = JsonReader()
        for cut, character in enumerate(document, 1):
            reader.feed(character)
            if document.lstrip()[0] in '[{"':
                assert repr(reader.value) == repr(close_json(document[:cut]).value), document[:cut]
        assert (reader.finish(), reader.value) == ("complete", json.loads(document))


def test_damaged_streams_are_judged_as_a_strict_parser_judges_them():
    rng = random.Random(5)
    seen = set()
    for document in documents(400, seed=5):
        for _ in range(10):
            text = "[" + damaged(document, rng) + rng.choice(["", "]"])
            expected = scan(text)
            if expected.reason == EXTRA_TEXT:
                continue
            try:
                reader = read(text, rng.randrange(1, 12))
                status = reader.finish()
            except MalformedJson:
                status = "malformed"
            seen.add(status)
            assert status == expected.status, text
            assert status != "complete" or reader.value == json.loads(text)
    assert len(seen) == 3


def test_each_value_is_handed_over_once_when_it_is_whole():
    reader = JsonReader()
    assert reader.feed('[{"n": 12') == []
    assert reader.feed('5}, "a') == [((0, "n"), 125), ((0,), {"n": 125})]
    assert reader.status == "truncated"
    assert reader.feed('b"]') == [((1,), "ab"), ((), [{"n": 125}, "ab"])]
    assert reader.status == "complete"


def test_a_bare_number_is_whole_only_when_the_stream_ends():
    reader = read("125", 1)
    assert (reader.status, reader.value) == ("truncated", None)
    assert (reader.finish(), reader.value) == ("complete", 125)


@pytest.mark.parametrize("size", [1, 3, 7, 1000])
@pytest.mark.parametrize(
    "wrapping",
    ["\ufeff{}", "```json\n{}\n```", "As [1] says, it is: {} Bye.", '<think>Maybe:\n{{"b": 2}}</think>\n\n{}'],
)
def test_wrapping_is_skipped(wrapping, size):
    reader = read(wrapping.format('{"a": [1]}'), size)
    assert (reader.finish(), reader.value) == ("complete", {"a": [1]})


@pytest.mark.parametrize(("text", "position"), [('["ñ", oops]', 6), ('["a\\x"]', 4), ("[1]]", 3), ("[1, 2,]", 6)])
def test_a_fault_is_raised_with_its_position_and_stays(text, position):
    reader = JsonReader()
    with pytest.raises(MalformedJson) as fault:
        for character in text:
            reader.feed(character)
    assert (fault.value.position, reader.status) == (position, "malformed")
    with pytest.raises(MalformedJson):
        reader.feed("]")


def test_nesting_has_the_same_limit():
    with pytest.raises(JsonLimitExceeded, match="200 levels"):
        JsonReader().feed("[" * 1000)


@pytest.mark.parametrize("size", [1, 5, 1000])
@pytest.mark.parametrize("remark", ["", " no, that is the room"])
def test_a_draft_that_was_handed_over_as_the_answer_is_owned_up_to(remark, size):
    with pytest.raises(MalformedJson, match="draft"):
        read(f'{{"quantity": 14}}{remark}</think>{{"quantity": 6}}', size)
