import pytest

import cotejar
from cotejar import verdicts as stored
from cotejar.pipeline import Pipeline
from tests.support.cli import cotejar as command
from tests.support.orders import FIELDS, order, reader

TEXTS = ["4 gomas", "Hola", "50 folios"]


@pytest.fixture
def checked(monkeypatch):
    """The texts that went through the checks."""
    texts, settle = [], Pipeline.settle
    monkeypatch.setattr(Pipeline, "settle", lambda self, text: texts.append(text.text) or settle(self, text))
    return texts


def test_a_replay_skips_the_checks_until_they_change(server, checked, monkeypatch):
    server.script(reader)
    first, second = (cotejar.extract(TEXTS, FIELDS, **server.options) for _ in range(2))
    assert (second.outcomes, checked) == (first.outcomes, TEXTS)
    assert cotejar.extract(TEXTS, FIELDS, repairs=2, **server.options).outcomes == first.outcomes
    monkeypatch.setattr(stored, "_code_digest", lambda: "a later release")
    assert cotejar.extract(TEXTS, FIELDS, **server.options).outcomes == first.outcomes
    assert (checked, len(server.requests)) == (TEXTS * 3, 3)


def test_a_newer_reply_outdates_a_verdict(server):
    server.script(order("gomas", 4), order("gomas de borrar", 4))
    cotejar.extract("4 gomas de borrar", FIELDS, **server.options)
    cotejar.extract("4 gomas de borrar", FIELDS, fresh=True, repairs=2, **server.options)
    assert cotejar.extract("4 gomas de borrar", FIELDS, **server.options).records == [order("gomas de borrar", 4)]


def test_a_replayed_run_keeps_its_replies_and_forgetting_erases_verdicts(server, tmp_path):
    server.script(reader)
    first, second = (cotejar.extract(TEXTS, FIELDS, **server.options).summary.run for _ in range(2))
    assert command("runs", "forget", first, "--json").json["kept_for"] == [second]
    command("runs", "forget", second)
    assert b"gomas" not in (tmp_path / "ledger.sqlite").read_bytes()


def test_no_verdict_holds_what_was_masked(server, tmp_path):
    server.script({"mail": "[EMAIL_X1]"})
    assert cotejar.extract("Soy ana@example.com", "mail:str", **server.options).records == [{"mail": "ana@example.com"}]
    assert b"ana@" not in (tmp_path / "ledger.sqlite").read_bytes()
