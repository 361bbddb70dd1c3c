import json

import pytest

from cotejar import InputError

ROWS = [{"id": 1, "text": "3 lápices"}, {"id": 2.0, "text": "4 gomas"}]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        "\ufeff" + json.dumps(ROWS, indent=2),
        "\r\n\r\n".join(map(json.dumps, ROWS)),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps({"message": "ok", "errors": [], "data": {"items": ROWS}}),
        json.dumps([["id", "text"], *(list(row.values()) for row in ROWS)]),
        json.dumps([{"id": row["id"], "mail": {"body": row["text"]}} for row in ROWS]),
        json.dumps([ROWS[0], {"ID": 2, "Text": "4 gomas"}]),
    ],
)
def test_shapes(save, read, name, content):
    texts = read(save(name, content), id_column="id")
    assert [(text.id, text.text) for text in texts] == [("1", "3 lápices"), ("2", "4 gomas")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('["a", "b"]', ["a", "b"]),
        ('{"text": "a", "reply": {"text": "b"}}', ["a"]),
        ('{"mensajes": ["a", "b"], "tags": ["x"]}', ["a", "b"]),
        ('{"text": "a", "tags": ["x", "y"]}', ["a"]),
        ('[{"text": null}, {"id": 2}, {"text": 12}, "a", {}, null]', ["", "", "12", "a", "", ""]),
        ('{"mensaje": "a"}\n"b"\n', ["a", "b"]),
        ('{"text": "half \\ud83d"}', ["half \ufffd"]),
        ('{"text": "a\u2028b"}\n{"text": "c"}', ["a\u2028b", "c"]),
    ],
)
def test_odd_rows_are_not_lost(save, messages, content, expected):
    assert messages(save("a.json", content)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"text": "a"}\n\n{"text": "secreto",\n', "line 3, is not valid JSON: it ends"),
        ('[\n{"text": "secreto"},\n]', "line 3.*comma"),
        ('// note\n["secreto"]', "line 1.*comments"),
        ('{"text": "secreto", "text": "b"}', "one key two values"),
        ('{"a": [{"text": "secreto"}], "b": [{"text": "y"}]}', "several lists: 'a', 'b'"),
        ("[" * 101 + "]" * 101, "100 levels"),
        pytest.param("[" * 100_000, "100 levels", id="very deep"),
    ],
)
def test_faults_name_their_place_and_not_the_text(save, read, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(save("a.jsonl", content))
    assert "secreto" not in str(error.value)
