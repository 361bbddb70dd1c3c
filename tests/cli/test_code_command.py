from pathlib import Path

from tests.support.cli import cotejar
from tests.support.written import python


def test_piped_data_and_initial_code_lead_to_an_answer(bubblewrap, server):
    Path("base.py").write_text("RATE = 2")
    server.script(python("1/0"), python("import sys; print(sys.stdin.read() == open('stdin.csv').read())"))
    done = cotejar("code", "Compare.", "--initial-code", "base.py", *server.args, stdin="a;b\n1,5;2\n2,5;3\n")
    assert (done.returncode, done.stdout) == (0, "True\n")
    assert "RATE = 2" in server.requests[0].last
    assert all(shown in done.stderr for shown in ("1/0", "ZeroDivisionError", "Attempt 2 succeeded", "nothing checked"))


def test_json_has_the_result_and_standard_error_has_no_text(bubblewrap, server):
    server.script(python("raise ValueError('secreto')"), python("print('secreto'); open('/output/a', 'w').write('a')"))
    done = cotejar("code", "Say it.", "--json", "--expect-file", "a", *server.args)
    result = done.json
    assert (result["status"], result["execution_output"], result["files"]) == ("success", "secreto\n", ["output/a"])
    assert (result["calls"], result["checks"]) == (2, [{"name": "file a", "passed": True, "detail": ""}])
    assert {"attempt", "code", "output", "error"} <= set(result["iteration_history"][0])
    assert "secreto" not in done.stderr


def test_a_failure_exits_with_1_and_a_terminal_obeys_nothing(bubblewrap, server):
    server.script(python("print('\\x1b[2J'); raise ValueError('\\x1b[2J')  # \x1b[2J"))
    done = cotejar("code", "Clear.", "--max-iterations", 1, *server.args)
    assert done.returncode == 1
    assert done.stdout.startswith("Failed: No answer after 1 attempt.")
    assert "\x1b" not in done.stdout + done.stderr


def test_with_no_sandbox_nothing_is_asked_or_run(server, tmp_path):
    done = cotejar("code", "Add up.", "--json", *server.args, env={"PATH": tmp_path})
    assert (done.returncode, done.json["status"], server.requests) == (1, "failed", [])
    assert "Install" in done.json["error"]


def test_doctor_tells_what_can_be_used(bubblewrap):
    done = cotejar("doctor", "--json", env={"OPENAI_API_KEY": "sk-secret"})
    usable = {state["name"]: state["usable"] for state in done.json["models"] + done.json["sandboxes"]}
    assert [usable[name] for name in ("openai", "anthropic", "bubblewrap", "docker")] == [True, False, True, False]
    assert "sk-secret" not in done.stdout
