import logging

import cotejar
from tests.support import cli
from tests.support.orders import FIELDS, order
from tests.support.scripted import Fault

NAME = "Remedios Olmedo"
TEXTS = [f"{NAME} pide {count} gomas" for count in (1, 2, 50, 4)]


def troubles():
    """Every one of them quotes the text, as servers and models do."""
    busy, refused = Fault(500, NAME, retry_after=0), Fault(400, NAME)
    return busy, order("gomas", 1), f"No JSON for {NAME}", order(NAME, 7), order(NAME, 50), refused


def test_no_log_holds_a_text_even_at_debug_level(server, caplog):
    server.script(*troubles())
    with caplog.at_level(logging.DEBUG):
        done = cotejar.extract(TEXTS, FIELDS, concurrency=1, **server.options)
    assert [outcome.status for outcome in done.outcomes] == ["saved", "rejected", "rejected", "pending"]
    assert caplog.text
    assert NAME not in caplog.text + repr(done) + repr(done.outcomes) + done.summary.pending_cause


def test_nor_does_the_commands_error_output(server, tmp_path):
    server.script(*troubles())
    arguments = ("extract", "-", "--fields", FIELDS, "--concurrency", 1, "--json", *server.args)
    done = cli.cotejar(*arguments, stdin="\n".join(TEXTS), cwd=tmp_path)
    assert (done.returncode, done.json["pending"]) == (1, 1)
    assert done.stderr
    assert NAME not in done.stdout + done.stderr
