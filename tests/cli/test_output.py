import json

import pytest

from cotejar import BudgetExceeded, InputError, ModelUnavailable
from cotejar.cli import terminal as output
from tests.run.asking import ask_all
from tests.support.scripted import Fault, Say

HOSTILE = "\x1b]0;x\x07 \x9b2J \u202e \ud83d \r[bold]:smile: ñ"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (InputError("wrong"), 2),
        (BudgetExceeded("spent"), 1),
        (ExceptionGroup("", [ModelUnavailable("down")]), 1),
        (BaseExceptionGroup("", [KeyboardInterrupt()]), 130),
        (KeyboardInterrupt(), 130),
        (ValueError("Remedios"), 1),
    ],
)
def test_a_failure_still_reports_what_was_done_and_paid(server, capsys, error, status):
    server.script(Fault(500), Say("ok", input_tokens=7, output_tokens=3))

    def command():
        ask_all("a", **server.options)
        output.say("for people")
        output.report({"saved": 1})
        raise error

    assert output.conclude(command, as_json=True) == status
    out, err = capsys.readouterr()
    result = json.loads(out)
    expected = {"saved": 1, "calls": 1, "failed_calls": 1, "input_tokens": 7, "output_tokens": 3, "cost": None}
    assert result.items() >= expected.items()
    assert result["error"] in err
    assert "Remedios" not in out + err


@pytest.mark.parametrize("as_json", [False, True])
def test_text_reaches_the_terminal_as_text(capsys, as_json):
    def command():
        output.say(HOSTILE)
        output.print_table([HOSTILE], [[HOSTILE]])
        output.warn(HOSTILE)
        output.report({"text": HOSTILE})
        return 0

    assert output.conclude(command, as_json=as_json) == 0
    out, err = capsys.readouterr()
    assert (out + err).replace("\n", "").isprintable()
    assert (out + err).count("[bold]:smile: ñ") == (2 if as_json else 4)
    if as_json:
        assert json.loads(out)["text"] == HOSTILE
