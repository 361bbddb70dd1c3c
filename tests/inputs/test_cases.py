import pytest

from cotejar.errors import InputError
from cotejar.inputs.objects import Case, read_cases

FIRST = '{"id": 7, "text": "3 lápices", "expected": {"item": "lápices"}}'
SECOND = '{"Text": "hola", "Expected": null}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("content", [f"{FIRST}\r\n{SECOND}\r\n\r\n", f"[\n{FIRST},\n{SECOND}\n]"])
def test_lines_or_a_list(save, content, encoding):
    assert read_cases(save("c.jsonl", content, encoding)) == [
        Case("7", "3 lápices", {"item": "lápices"}),
        Case("c.jsonl:2", "hola", None),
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
        read_cases(save("c.jsonl", f"{FIRST}\n{line}\n"))


def test_no_cases(save, tmp_path):
    with pytest.raises(InputError, match="is empty"):
        read_cases(save("c.jsonl", "\n"))
    with pytest.raises(InputError, match="Can't read"):
        read_cases(tmp_path / "missing.jsonl")
