"""The real command, stopped by real signals."""

import json
import re
import signal

import pytest

from tests.support.cli import cotejar, start_cotejar
from tests.support.scripted import Say

TEXTS, ANSWERED, IN_FLIGHT = 30, 10, 4


def record(request):
    return json.dumps({"quantity": int(re.findall(r"(\d+) tizas", request.last)[-1])})


@pytest.mark.parametrize(
    ("stop", "status", "listed"), [(signal.SIGKILL, -signal.SIGKILL, "unfinished"), (signal.SIGINT, 130, "interrupted")]
)
def test_the_same_command_repeats_only_the_calls_in_flight(server, tmp_path, stop, status, listed):
    (tmp_path / "in.csv").write_text("text\n" + "".join(f"Enviad {n + 2} tizas\n" for n in range(TEXTS)))
    command = ["extract", "in.csv", "--fields", "quantity:int", "--concurrency", IN_FLIGHT, "--json", *server.args]
    server.script(*[record] * ANSWERED, lambda request: Say(record(request), delay=60))
    with start_cotejar(*command, cwd=tmp_path) as process:
        try:
            server.wait_for(ANSWERED + IN_FLIGHT)
        finally:
            process.send_signal(stop)
        out, err = process.communicate(timeout=30)
    assert process.returncode == status
    assert "Traceback" not in err
    if stop == signal.SIGINT:
        assert json.loads(out)["calls"] == ANSWERED
        assert "not in records.json yet. The replies are in the ledger" in err
        assert (json.loads(out)["output"], json.loads(out)["ledger"]) == (None, str(tmp_path / "ledger.sqlite"))
    (run,) = cotejar("runs", "list", "--json").json["runs"]
    assert (run["status"], run["calls"]) == (listed, ANSWERED)

    server.script(record)
    result = cotejar(*command, cwd=tmp_path).json
    assert (result["saved"], result["calls"]) == (TEXTS, TEXTS - ANSWERED)
    assert len(server.requests) == TEXTS + IN_FLIGHT
