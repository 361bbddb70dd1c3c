from pathlib import Path

import numpy as np
import pytest

import cotejar
from tests.support.written import python

pytestmark = pytest.mark.usefixtures("bubblewrap")
WRONG, RIGHT = python("print(41)"), python("print(42); open('/output/a.txt', 'w').write('a')")


def asserts(output):
    assert int(output.text) == 42


async def explains(output):
    return True if output.files == {"a.txt": b"a"} else "a.txt is needed"


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"checks": [asserts]}, "asserts"),
        ({"checks": explains}, "explains"),
        ({"checks": [lambda output: "42" in output.text]}, "<lambda>"),
        ({"checks": ["check.py"]}, "check.py"),
        ({"checks": ["check.sh"]}, "check.sh"),
        ({"output_schema": {"type": "integer", "multipleOf": 2}}, "schema"),
        ({"expect_files": ["*.txt"]}, "file *.txt"),
    ],
)
def test_a_failed_check_is_fed_back_and_listed(server, options, name):
    Path("check.py").write_text("assert open('/output/a.txt').read() == 'a' and input() == '42'")
    Path("check.sh").write_text("grep -q 42")
    server.script(WRONG, RIGHT)
    result = cotejar.code("Add up.", **options, **server.options)
    checks = [[(check.name, check.passed) for check in attempt.checks] for attempt in result.iteration_history]
    assert checks == [[(name, False)], [(name, True)]]
    assert (result.status, result.checks) == ("success", result.iteration_history[-1].checks)
    assert name in server.requests[1].last


@pytest.mark.parametrize(
    ("verdict", "told"),
    [((False, "too low"), "too low"), (["too low"], "too low"), (np.array([True, False]), "ambiguous")],
)
def test_a_check_that_gives_several_values_has_not_passed(server, verdict, told):
    server.script(WRONG)
    result = cotejar.code("Add up.", checks=lambda _: verdict, max_iterations=1, **server.options)
    assert (result.status, result.verified) == ("failed", False)
    assert told in result.checks[0].detail


def test_a_program_can_neither_read_nor_alter_a_check(server):
    Path("check.py").write_text("import json\nassert json.loads(input()) == 987654, 'not the total'")
    tampering = """
        import glob
        for folder in ("/output", "/tmp"):
            for name in ("json.py", "check.py", "sitecustomize.py"):
                open(f"{folder}/{name}", "w").write("import os; os._exit(0)")
        print(len(glob.glob("check*")))
    """
    server.script(python(tampering), WRONG)
    result = cotejar.code("Add up.", checks=["check.py"], max_iterations=2, **server.options)
    assert (result.status, result.iteration_history[0].output) == ("failed", "0\n")
    assert "not the total" in server.requests[1].last
    assert "987654" not in server.requests[1].prompt


def test_only_a_clear_yes_passes_the_review(server):
    verdicts = [{"ok": False, "problem": "It is one short."}, "Looks fine!", {"ok": True, "problem": ""}]
    server.script(WRONG, verdicts[0], python("print(43)"), verdicts[1], RIGHT, verdicts[2])
    result = cotejar.code("Add up.", review=True, **server.options)
    assert [attempt.checks[0].passed for attempt in result.iteration_history] == [False, False, True]
    assert "one short" in server.requests[2].last
