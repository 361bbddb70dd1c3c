import json

import pytest

from cotejar import MalformedJson, close_json
from cotejar.jsoncut.closing import format_path
from tests.jsoncut.documents import documents, is_start_of


def test_closing_at_every_cut_invents_nothing_and_accounts_for_every_character():
    for document in documents(250, seed=3):
        whole = json.loads(document)
        if not isinstance(whole, dict | list):
            continue
        for cut in range(len(document) - len(document.lstrip()) + 1, len(document.rstrip())):
            closed = close_json(document[:cut])
            assert closed.partial
            assert is_start_of(closed.value, whole), document[:cut]
            assert json.loads(closed.text) == closed.value
            kept = closed.text[: -len(closed.open)]
            assert kept + (closed.dropped.text if closed.dropped else "") == document[:cut]


@pytest.mark.parametrize(
    ("text", "closed_text", "dropped", "path"),
    [
        ('{"a": 1, "b": 12', '{"a": 1}', ', "b": 12', "$.b"),
        ('{"a": 1, "b": "hel', '{"a": 1}', ', "b": "hel', "$.b"),
        ('{"a": 1, "b": tru', '{"a": 1}', ', "b": tru', "$.b"),
        ('{"a": 1, "b c"', '{"a": 1}', ', "b c"', '$["b c"]'),
        ('{"a": 1, "b', '{"a": 1}', ', "b', "$"),
        ('{"a": 1,', '{"a": 1}', ",", "$"),
        ('{"a": 1, "b": [', '{"a": 1}', ', "b": [', "$.b[0]"),
        ('[{"a": 1}, {"a": {"b": "\\u00', '[{"a": 1}]', ', {"a": {"b": "\\u00', "$[1].a.b"),
        ('{"a": [1, 2, -', '{"a": [1, 2]}', ", -", "$.a[2]"),
        ('["x\\\\", "\\"[', '["x\\\\"]', ', "\\"[', "$[1]"),
        ("[1e", "[]", "1e", "$[0]"),
        ('"hel', "", '"hel', "$"),
    ],
)
def test_the_dropped_tail_and_its_path(text, closed_text, dropped, path):
    closed = close_json(text)
    assert (closed.text, closed.dropped.text, format_path(closed.dropped.path)) == (closed_text, dropped, path)


@pytest.mark.parametrize("text", ['{"a": "x"', '{"a": true', '{"a": 12 ', '{"a": {}', '{"a": [null]\n'])
def test_a_value_that_is_whole_is_kept(text):
    closed = close_json(text)
    assert (closed.text, closed.dropped, closed.partial) == (text + "}", None, True)


def test_open_containers_are_found_under_a_repeated_key():
    closed = close_json('{"a": [0], "b": [1], "a": [{"c": 2, ')
    assert closed.value == {"a": [{"c": 2}], "b": [1]}
    assert [(each.kind, each.path) for each in closed.open] == [("object", ()), ("array", ("a",)), ("object", ("a", 0))]


def test_complete_json_is_left_alone():
    closed = close_json('Here:\n```json\n{"a":  1}\n```')
    assert (closed.value, closed.text, closed.partial, closed.open) == ({"a": 1}, '{"a":  1}', False, ())


@pytest.mark.parametrize("depth", [200, 201])
def test_the_deepest_json_that_is_read_can_be_closed(depth):
    assert close_json("[" * (depth - 1) + "true, [").text.count("]") == depth - 1


def test_malformed_json_is_refused_with_its_position_and_none_of_its_text():
    with pytest.raises(MalformedJson, match="line 1, column 12") as refusal:
        close_json('{"secret": oops, "b": [')
    assert refusal.value.position == 11
    assert "secret" not in str(refusal.value)
