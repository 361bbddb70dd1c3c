import pytest

from cotejar.errors import InputError
from cotejar.label import load_labels

FIRST = '{"id": 7, "text": "3 lápices", "expected": {"item": "lápices"}}'
SECOND = '{"Text": "hola", "Expected": null}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("content", [f"{FIRST}\r\n{SECOND}\r\n\r\n", f"[\n{FIRST},\n{SECOND}\n]"])
def test_lines_or_a_list(save, content, encoding):
    labels = load_labels(save("c.jsonl", content, encoding), exact=True)
    assert [(one.id, one.text, one.expected) for one in labels] == [
        ("7", "3 lápices", {"item": "lápices"}),
        ("c.jsonl:2", "hola", None),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "a"}', 'needs an "expected"'),
        ('{"text": "a", "expected": "b"}', 'needs an "expected"'),
        ('{"expected": null}', 'needs a "text"'),
        ('"a"', "is not an object"),
        ('{"text": ', "is not valid JSON"),
    ],
)
def test_a_fault_names_its_line(save, line, cause):
    with pytest.raises(InputError, match=f"c.jsonl, line 2, {cause}"):
        load_labels(save("c.jsonl", f"{FIRST}\n{line}\n"), exact=True)


def test_no_cases(save, tmp_path):
    with pytest.raises(InputError, match="is empty"):
        load_labels(save("c.jsonl", "\n"), exact=True)
    with pytest.raises(InputError, match="Can't read"):
        load_labels(tmp_path / "missing.jsonl", exact=True)
