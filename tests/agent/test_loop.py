import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import cotejar
from tests.support.cli import cotejar as command
from tests.support.scripted import Fault, Say
from tests.support.written import javascript, python

pytestmark = pytest.mark.usefixtures("bubblewrap")
GOOD = python("print(42)")
NO_ANSWERS = {
    "silence": (python("x = 1"), "no output"),
    "an empty file": (python("open('/output/a', 'w')"), "no output"),
    "a link": (python("import os; os.symlink('/stdin', '/output/a')"), "regular files"),
    "an exit status": (python("print(41); raise SystemExit(2)"), "exit status 2"),
    "a signal": (python("import os; print(41); os.abort()"), "SIGABRT"),
    "a caught error": (python("try: 1/0\nexcept Exception as e: print('Error:', e)"), "went on"),
    "a thread's error": (python("import threading; threading.Thread(target=lambda: 1/0).start(); print(0)"), "went on"),
    "not a number": (python("print(float('nan'))"), "no answer"),
    "a generator": (python("print(n for n in [1])"), "no answer"),
    "an unsaved chart": (python("print(1)\nif 0: plt.show()"), "nobody can see"),
    "the working folder": (python("open('chart.png', 'w')"), "Only /output and /tmp"),
    "prose": ("I would add them up.", "no program"),
    "two programs": (python("print(1)") + "\nor\n" + python("print(2)"), "several programs"),
    "a cut reply": (Say("```python\nprint(4)", stop="length"), "cut off"),
}


@pytest.mark.parametrize(("reply", "reason"), NO_ANSWERS.values(), ids=NO_ANSWERS)
def test_what_is_no_answer_is_fed_back(server, reply, reason):
    server.script(reply, GOOD)
    result = cotejar.code("Add up.", **server.options)
    assert (result.status, result.response, result.final_code) == ("success", "42", "print(42)")
    assert [attempt.error is None for attempt in result.iteration_history] == [False, True]
    assert reason in server.requests[1].last


def test_at_the_limit_there_is_no_answer_and_no_file(server):
    server.script(*(python(f"open('/output/a', 'w').write('a'); print({n}); {{}}['k']") for n in (771, 772)))
    result = cotejar.code("Add up.", max_iterations=2, **server.options)
    assert (result.status, result.execution_output, result.files) == ("failed", "772\n", ())
    assert result.response == "No answer after 2 attempts. The program failed with exit status 1. KeyError: 'k'"
    assert not Path("output").exists()


@pytest.mark.parametrize("limit", [{"limits": cotejar.SandboxLimits(seconds=0.3)}, {"deadline": 3}])
def test_running_out_of_time_is_a_timeout(server, limit):
    server.script(python("while True: pass"))
    assert cotejar.code("Wait.", max_iterations=1, **limit, **server.options).status == "timeout"


def test_a_failing_program_is_not_run_twice(server):
    server.script(python("1/0"), python("1 / 0  # again"), GOOD)
    history = cotejar.code("Add up.", **server.options).iteration_history
    assert [attempt.executed for attempt in history] == [True, False, True]
    assert "attempt 1" in server.requests[2].last
    assert "ZeroDivisionError" in server.requests[2].last


def test_a_refusal_is_not_argued_with(server):
    server.script(Say("No.", stop="refusal"))
    result = cotejar.code("Add up.", **server.options)
    assert (result.status, len(server.requests)) == ("failed", 1)
    assert "refused" in result.response


def test_a_program_in_the_wrong_language_is_not_run(server):
    server.script(javascript("console.log(1)"), GOOD)
    result = cotejar.code("Add up.", language="python", **server.options)
    assert [attempt.executed for attempt in result.iteration_history] == [False, True]
    assert "Node" not in server.requests[0].prompt


def test_a_stopped_run_goes_on_without_repeating_a_call_or_an_execution(server):
    random = "import os; noise = os.urandom(8).hex(); print(noise); open('/output/n', 'w').write(noise)"
    server.script(python(f"{random}; 1/0"), Fault(401))
    stopped = cotejar.code("Add up.", **server.options)
    assert (stopped.status, len(stopped.iteration_history)) == ("failed", 1)
    assert stopped.error
    server.script(python(random))
    resumed = cotejar.code("Add up.", **server.options)
    assert (resumed.status, resumed.usage.calls) == ("success", 1)
    assert resumed.iteration_history[0].output == stopped.execution_output
    again = cotejar.code("Add up.", output_dir="again", **server.options)
    assert again.usage.calls == 0
    assert again.files[0].read_text() == resumed.execution_output.strip()

    assert command("runs", "forget", "--all").returncode == 0
    assert resumed.execution_output.strip().encode() not in Path("ledger.sqlite").read_bytes()
    with closing(sqlite3.connect("ledger.sqlite")) as ledger:
        assert not ledger.execute("SELECT * FROM files").fetchall()


def test_a_change_deep_in_a_file_runs_the_program_again(server):
    server.script(python("print(sum(map(int, open('n.csv').read().split()[1:])))"))
    for last in (1, 2):
        Path("n.csv").write_text("n\n" + "1\n" * 50 + f"{last}\n")
        assert cotejar.code("Add up.", files=["n.csv"], **server.options).response == str(50 + last)
    assert len(server.requests) == 1


def test_personal_data_reaches_the_program_but_not_the_model(server):
    Path("p.csv").write_text("n,mail,tel\n" + "".join(f"{n},ana{n}@example.org,61234567{n}\n" for n in range(9)))
    server.script(
        python("raise ValueError(open('p.csv').read())"),
        lambda request: python(f"print({request.messages[1][1].split()[-1]!r})"),
    )
    result = cotejar.code("Print ana7@example.org", files=["p.csv"], initial_code="# 612345673", **server.options)
    assert result.response == "ana7@example.org"
    assert "@example" not in server.requests[1].prompt
    assert "6123456" not in server.requests[1].prompt
    assert "names none of the input files" in result.warnings[-1]


def test_a_file_that_was_there_is_never_replaced(server):
    Path("a.csv").write_text("mine")
    server.script(python("open('/output/a.csv', 'w').write('new')"))
    for _ in range(2):
        assert cotejar.code("Tidy.", files=["a.csv"], output_dir=".", **server.options).files == (Path("a (2).csv"),)
    assert Path("a.csv").read_text() == "mine"


def test_a_recording_is_announced_and_its_program_really_runs(server):
    server.script(python("import os; print(os.urandom(8).hex())"))
    live = cotejar.code("Draw.", record="r.jsonl", **server.options)
    replayed = cotejar.code("Draw.", model="replay:r.jsonl", ledger="other.sqlite")
    assert (replayed.recorded, replayed.final_code) == (True, live.final_code)
    assert replayed.response != live.response


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"files": ["nothing.csv"]}, "no such file"),
        ({"files": ["."]}, "is a folder"),
        ({"files": [__file__, Path("test_loop.py")]}, "Two files"),
        ({"initial_code": "base.py"}, "Can't read"),
        ({"max_iterations": 0}, "max-iterations"),
        ({"language": "ruby"}, "--language"),
        ({"sandbox": "none"}, "--sandbox"),
        ({"output_dir": "test_loop.py/a"}, "can't be saved"),
        ({"checks": ["test_loop.py"]}, "not valid Python"),
        ({"iterations": 2}, "no option"),
    ],
)
def test_bad_input_is_refused_before_any_call(server, options, message):
    Path("test_loop.py").write_text("def")
    with pytest.raises(cotejar.InputError, match=message):
        cotejar.code("Add up.", **options, **server.options)
    assert not server.requests
