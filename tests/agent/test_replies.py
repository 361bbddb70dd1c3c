import pytest

from cotejar.agent.execution import SourceCode, program_in


@pytest.mark.parametrize(
    "reply",
    [
        "print(1)",
        "```\nprint(1)\n```",
        "Sure: ```Python\r\nprint(1)\r\n```",
        "~~~py\nprint(1)\n~~~",
        "```python\nprint(1)",
        "1. Run:\n   ```python\n   print(1)\n   ```",
        "```bash\npip install x\n```\n```python\nprint(1)\n```\nIt prints:\n```\n1\n```",
        "```python\nprint(1)\n```\nAgain:\n```python\nprint(1)\n```",
    ],
)
def test_the_program_is_found(reply):
    assert program_in(reply, cut=False) == SourceCode("print(1)", "python")


def test_untagged_javascript_is_known():
    assert program_in("```\nconsole.log(1)\n```", cut=False).language == "node"


def test_a_longer_fence_holds_a_shorter():
    code = 'print("""\n```\n""")'
    assert program_in(f"````python\n{code}\n````", cut=False).code == code


def test_a_cut_spoils_only_an_open_block():
    assert program_in("```python\nprint(1)\n```\nThis pri", cut=True) == SourceCode("print(1)", "python")
    assert "cut off" in program_in("```python\nprint(1)\n", cut=True)


@pytest.mark.parametrize("reply", ["", "42", "Sorry", "```python\n```", "```sh\nls\n```"])
def test_an_answer_is_no_program(reply):
    assert "no program" in program_in(reply, cut=False)
