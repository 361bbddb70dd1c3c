import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import cotejar
from cotejar import ProgramOutput
from cotejar.agent.agreement import gist_of
from cotejar.agent.checks import WorkedExamples
from cotejar.util.files import scratch_folder
from tests.support.cli import cotejar as command
from tests.support.written import javascript, python

pytestmark = pytest.mark.usefixtures("bubblewrap")


def examples_in(text):
    return WorkedExamples(text).found


def printing(*values):
    return [python(f"print({value!r})") for value in values]


def agree(one, other, task="Add up."):
    """Each is what was printed, perhaps with the files. The program spells out two labels, "Saved" and its columns."""
    outputs = [
        ProgramOutput(*given) if isinstance(given, tuple) else ProgramOutput(given, {}) for given in (one, other)
    ]
    code = "print('Total:', 'La suma es:', 'Saved', 'The best is', table[['zona', 'n', 'name', 'km']])"
    first, second = (gist_of(output, code, task, {}) for output in outputs)
    return first.agrees_with(second) and second.agrees_with(first) and not first.unread


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("42\n", "42.0"),
        ("Total: 1,234.50", "La suma es: 1234.5"),
        ("3.14", "3.14159"),
        ("0.3", "0.30000000000000004"),
        ("[True, 'a', None]", '[true,"a",null]'),
        ('{"a": 1, "b": 2}', '{\n "b": 2,\n "a": 1\n}'),
        ("zona\nNorte  5.5\nSur  7.0\nName: km, dtype: float64", "| Sur | 7 |\n|---|---|\n| Norte | 5.50 |"),
        (("Saved /output/a.csv", {"a.csv": b"n;km\nAna;3\nEva;4"}), ("", {"b.csv": b"name,km\nAna,3\nEva,4\n"})),
    ],
)
def test_layout_is_no_disagreement(one, other):
    assert agree(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("42", "-42"),
        ("3", "3.14"),
        ("3.1", "3.14"),
        ("0.0", "0.004"),
        ("007", "7"),
        ("10000000000000001", "10000000000000002"),
        ("Ana: 42", "Luis: 42"),
        ("7 is prime", "7 is not prime"),
        ("abc", "ABC"),
        ("(()", "())"),
        ("[1, 2]", "[2, 1]"),
        ("1\n2", "2\n1"),
        ("[1]", "[true]"),
        ("Ana 1\nEva 2", "Ana 2\nEva 1"),
        ("Best: Ana\nAna 1\nEva 2", "Best: Eva\nAna 1\nEva 2"),
        ("The best is Ana\nAna 1\nEva 2", "The best is Eva\nAna 1\nEva 2"),
        ("The best is S\nS 1\nT 2", "The best is T\nS 1\nT 2"),
        (("Ana. Saved a.csv", {"a.csv": b"1"}), ("Eva. Saved a.csv", {"a.csv": b"1"})),
        (("7", {"a.csv": b"1"}), ("7", {"a.csv": b"2"})),
        (("7", {"a.csv": b"1"}), "7"),
        (("7", {"a.png": b"\x89PNG1"}), ("7", {"b.png": b"\x89PNG2"})),
        (("Done", {"a.png": b"\x89PNG1"}), ("Done", {"a.png": b"\x89PNG2"})),
        (("7", {"a.xlsx": b"PK\xff1"}), ("7", {"a.xlsx": b"PK\xff2"})),
    ],
)
def test_another_answer_or_one_that_cant_be_read_is_no_agreement(one, other):
    assert not agree(one, other)


def test_the_order_of_rows_counts_where_the_task_is_about_it():
    assert not agree("Ana 1\nEva 2", "Eva 2\nAna 1", "Ordena por km.")


def test_running_verifies_nothing_and_a_check_does(server):
    server.script(*printing(42))
    assert not cotejar.code("Add up.", **server.options).verified
    assert cotejar.code("Add up.", checks=lambda output: output.text == "42\n", **server.options).verified
    assert not cotejar.code("Add up.", output_schema={"type": "integer"}, **server.options).verified


def test_programs_that_agree_are_written_apart_and_a_rerun_costs_nothing(server):
    server.script(python("print(6 * 7)"), python("1/0"), javascript("console.log(42)"))
    result = cotejar.code("Add up.", agree=2, **server.options)
    assert (result.status, result.verified, result.response, result.final_code) == (
        "success",
        True,
        "42",
        "print(6 * 7)",
    )
    assert server.requests[0].prompt != server.requests[1].prompt
    assert not any("42" in request.prompt or "6 * 7" in request.prompt for request in server.requests)
    again = cotejar.code("Add up.", agree=2, **server.options)
    assert (again.verified, again.usage.calls) == (True, 0)


def test_a_third_program_settles_a_disagreement_which_is_told(server):
    server.script(*printing(41, 42, 42))
    result = cotejar.code("Add up.", agree=2, **server.options)
    assert (result.verified, result.response, result.execution_output) == (True, "42", "42\n")
    assert "41" in result.warnings[0]


def test_two_among_many_that_differ_are_no_agreement_and_no_file_is_saved(server):
    server.script(*(python(f"print({n}); open('/output/a', 'w').write('a')") for n in (41, 42, 43, 41, 44)))
    done = command("code", "Add up.", "--agree", 2, "--max-iterations", 4, "--json", *server.args)
    assert (done.returncode, done.json["status"], done.json["verified"]) == (1, "failed", False)
    assert all(answer in done.json["response"] for answer in ("41", "42", "43"))
    assert not Path("output").exists()


def test_a_random_answer_does_not_agree_with_its_twin(server):
    server.script(*[python("import os; print(os.urandom(8).hex())")] * 2)
    assert cotejar.code("Draw.", agree=2, max_iterations=1, **server.options).status == "failed"


def test_an_agreement_that_was_demanded_is_not_waived(server):
    server.script(*printing(42), python("1/0"))
    result = cotejar.code("Add up.", agree=2, max_iterations=1, **server.options)
    assert (result.status, result.response) == ("failed", "Only 1 of the 2 programs that have to agree gave an answer.")


@pytest.mark.parametrize("count", [0, 11, True, "2"])
def test_a_bad_count_is_refused(count):
    with pytest.raises(cotejar.InputError, match="--agree"):
        cotejar.code("Add up.", agree=count)


@pytest.mark.parametrize(
    ("programs", "options", "status", "verified"),
    [
        (["print(42)", "print(42.0)"], {}, "success", True),
        (["print(41)", "print(42)"], {}, "failed", False),
        (["print(42)", "1/0"], {}, "success", False),
        (["print(0)", "print(0)"], {}, "success", False),
        (["print([False, False])", "print([False, False])"], {}, "success", False),
        (["print(42)"], {"max_calls": 1}, "success", False),
        (["print(42)"], {"agree": 1}, "success", False),
        # The first and third programs come from one prompt.
        (["print(41)", "print(42)", "print(41)"], {}, "failed", False),
        (["print(41)", "print(42)", "print(42)"], {}, "success", True),
        (["print(41)", "print(42)", "print(41)", "print(41)"], {}, "success", True),
    ],
)
def test_the_embedded_model_seeks_agreement_unasked(embedded, programs, options, status, verified):
    embedded(*(f"\n{program}" for program in programs))
    result = cotejar.code("Add up.", max_iterations=max(len(programs), 2), **options)
    assert (result.status, result.verified, result.usage.calls) == (status, verified, len(programs))


@pytest.mark.parametrize(
    "text",
    [
        ">>> area(2, [3])\n6",
        "area(2, [3]) == 6",
        "    * area(2, [3]) ➞ 6",
        "For example, `area(2, [3])` should return `6`.",
        "area(2, [3])  # devuelve 6",
        ">>> area(2, [3]) => 6",
    ],
)
def test_worked_examples_are_read_as_people_write_them(text):
    assert [(one.name, one.arguments, one.expected) for one in examples_in(text)] == [("area", [2, [3]], 6)]


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ('Input: w = [1, 2], h = "a b"\n\nOutput: 3', [[1, 2], "a b"], 3),
        ("Input: h=1, w=2 Output: true", [2, 1], True),
        ("Input: 3, 4\nOutput: [1]", [3, 4], [1]),
        ('For w = 5, h = 2, it is ten, so the output should be "10".', [5, 2], "10"),
        ("For w = 1 and h = 2 the output should be area(w, h) = 3", [1, 2], 3),
        ("Para w = 3 y h = 4.5, el resultado debe ser 13.5.", [3, 4.5], 13.5),
    ],
)
def test_worked_examples_may_name_the_parameters(text, arguments, expected):
    (example,) = examples_in(f"Write a function area(w, h).\n{text}")
    assert (example.name, example.arguments, example.expected) == ("area", arguments, expected)


def test_a_word_without_quotes_is_a_text_unless_it_stands_for_any():
    found = examples_in("def is_code(text):\nis_code(ab12) => True\nis_code(text) -> 0\nis_code(x) == 1")
    assert [one.arguments for one in found] == [["ab12"]]


@pytest.mark.parametrize(
    "text",
    [
        "For n = 1, 2 or 3 the result is 4",
        "For n = 2 * 3 the result is 4",
        "For n = 3 the result is the sum",
        "For n > 3 the result is 0",
        "Input: n\nOutput: 1",
    ],
)
def test_a_rule_is_no_worked_example(text):
    assert examples_in(f"Write a function f(n).\n{text}") == []


def test_what_is_not_plain_values_is_no_example():
    assert examples_in("area(w, h) == 6\nf(__import__('os')) -> 1\nf(1) = f(0) + 1\nf(2) returns the area") == []


@pytest.mark.parametrize(
    "program",
    [
        lambda sign: python(f"def area(w, h):\n    return w {sign} h\nprint(area(5, 5))\nraise SystemExit"),
        lambda sign: javascript(f"const area = (w, h) => w {sign} h;\nconsole.log(area(5, 5))"),
    ],
    ids=["python", "node"],
)
def test_a_program_that_fails_a_worked_example_is_mended(server, program):
    server.script(program("+"), program("*"))
    result = cotejar.code("Write area(w, h), and print it for 5 and 5.\narea(2, 3) == 6", **server.options)
    assert (result.response, result.verified, result.checks[0].name) == ("25", False, "worked examples")
    assert "area(2, 3) gives 5, and must give 6." in server.requests[1].last


def test_the_embedded_model_cant_escape_the_examples_by_renaming_the_function(embedded):
    embedded("def size(w, h):\n    return w + h\nprint(size(5, 5))")
    task = "Write a function area(w, h), and print it for 5 and 5.\narea(2, 3) == 6"
    result = cotejar.code(task, initial_code="import math", max_iterations=2)
    assert (result.status, result.verified) == ("failed", False)
    assert "no function area" in result.iteration_history[0].error


@pytest.mark.parametrize(
    ("example", "call", "misuse"),
    [
        ("twice(4) == 8", "twice(*data[0])", None),
        ("twice(4) == 8", "twice(data[0])", "twice([5]), but it takes arguments as in twice(4)"),
        ("twice(4) == 8", "twice(str(data[0][0]))", "twice('5'), but"),
        ("", "twice(data[0])", "twice([5]), but it takes arguments as in twice(5)"),
        ("", "twice(data[0][0])", None),
        ("twice([4]) == [4, 4]", "twice(data[0])", None),
        ("twice([4]) == [4, 4]", "twice(data)", "twice([[5], [6]]), but"),
    ],
)
def test_a_right_function_that_is_called_on_the_wrong_thing_is_no_answer(embedded, example, call, misuse):
    Path("n.json").write_text("[[5], [6]]")
    embedded(f"    return n * 2\nprint({call})")
    task = f"Write a function twice(n), and print it for the first case.\n{example}"
    result = cotejar.code(task, files=["n.json"], max_iterations=1)
    assert result.status == ("failed" if misuse else "success")
    assert (misuse or "") in (result.iteration_history[0].error or "")


@pytest.mark.parametrize(
    ("task", "rows", "is_told"),
    [
        ("function area(w, h)\narea(2, 3) == 6", "[[1, 2], [3, 4]]", True),
        ("function gap(p, q)\ngap([0, 0], [3, 4]) == 5", "[[1, 2], [3, 4]]", False),
        ("function gap(p, q)", "[[1, 2], [3, 4]]", False),
        ("function total(xs)\ntotal([1, 2]) == 3", "[[[1, 2]], [[3]]]", True),
        ("function total(xs)\ntotal([1, 2]) == 3", "[[1], [3]]", False),
    ],
)
def test_the_embedded_model_is_told_where_a_files_items_are_arguments(embedded, task, rows, is_told):
    Path("cases.json").write_text(rows)
    requests = embedded("???")
    cotejar.code(task, files=["cases.json"], max_iterations=1)
    assert requests[0].prefill.endswith(task.splitlines()[0].replace("function", "def") + ":\n")
    assert ("(*item)" in requests[0].prefill) == is_told


@pytest.mark.parametrize("task", ["Plot the function sin(x).", "Use the function round(x, 2).\nround(1.2, 2) == 1.2"])
def test_a_function_that_is_only_mentioned_is_not_begun(embedded, task):
    requests = embedded("???")
    cotejar.code(task, max_iterations=1)
    assert "def " not in requests[0].prefill


def test_a_kill_leaves_no_copy_of_the_inputs(server, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    Path("wages.txt").write_text("secret")
    server.script(python("import time; time.sleep(60)"))
    arguments = [sys.executable, "-m", "cotejar", "code", "Wait.", "-f", "wages.txt", *map(str, server.args)]
    environment = os.environ | {"TMPDIR": str(temporary)}

    def wait_for_copies(count):
        deadline = time.monotonic() + 60
        while sum("wages.txt" in files for _, _, files in os.walk(temporary)) != count:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with subprocess.Popen(arguments, env=environment, stdin=subprocess.DEVNULL, start_new_session=True) as run:
        try:
            wait_for_copies(2)
        finally:
            os.killpg(run.pid, signal.SIGKILL)
    wait_for_copies(0)


def test_a_folder_that_nobody_holds_is_swept_and_one_in_use_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    left = tmp_path / "cotejar-held-left"
    left.mkdir()
    with scratch_folder() as first, scratch_folder():
        assert (first.exists(), left.exists()) == (True, False)
    assert not list(tmp_path.glob("cotejar-*"))
