import os
import subprocess
from importlib.metadata import version

import pytest

from tests.cli.reference import PAGE, reference
from tests.support.cli import COMMAND, cotejar

SLOW_TO_IMPORT = {
    *("aiohttp", "anthropic", "asyncio", "chardet", "dateparser", "genai_prices", "huggingface_hub"),
    *("jsonschema_rs", "numpy", "openai", "phonenumbers", "pyarrow", "pydantic", "rich", "sqlite3", "xllamacpp"),
}


@pytest.mark.parametrize("command", [[], ["extract"]])
def test_help_imports_nothing_slow(command):
    result = cotejar(*command, "--help", env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "extract" in result.stdout
    assert "click" in imported
    assert not imported & SLOW_TO_IMPORT


def test_a_table_in_a_terminal_shows_no_escapes():
    shown = cotejar("preview", "-", stdin="tizas\n", env={"FORCE_COLOR": 1, "TERM": "xterm"}).stdout
    assert "tizas" in shown
    assert "u001b" not in shown


def test_version():
    assert cotejar("--version").stdout == f"cotejar {version('cotejar')}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["extrat"], "extrat"),
        (["extract"], "Missing"),
        (["runs", "list", "--colour"], "--colour"),
        (["extract", "-", "--fields", "item:str", "--max-calls", "many"], "--max-calls"),
        (["extract", "-", "--fields", "item:str", "--max-cost", "nan"], "--max-cost"),
    ],
)
def test_bad_usage_is_status_2_with_the_json_object(arguments, cause, tmp_path):
    result = cotejar(*arguments, "--json", stdin="tizas\n", cwd=tmp_path)
    assert result.returncode == 2
    assert cause in result.json["error"]
    assert result.json.keys() >= {"calls", "input_tokens", "output_tokens", "cost", "seconds"}
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["runs", "list"], ["runs", "list", "--json"]])
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        result = subprocess.run([*COMMAND, *arguments], stdout=closed, stderr=subprocess.PIPE)
    assert result.stderr == b""


def test_a_closed_pipe_does_not_hide_a_failure():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        assert subprocess.run([*COMMAND, "runs", "show", "--json"], stdout=closed, stderr=closed).returncode == 2


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run: python -m tests.cli.reference"
