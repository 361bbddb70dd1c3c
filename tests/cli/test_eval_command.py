import json
import re

import pytest

from tests.support.cli import cotejar

FIELDS = ("--fields", "item:str, quantity:int 1..20")
ROWS = [
    ("3 tizas", {"item": "tizas", "quantity": 3}, {"item": "tizas", "quantity": 3}),
    ("4 gomas y reglas", {"item": "gomas", "quantity": 4}, {"item": "reglas", "quantity": 4}),
    ("5 folios", {"item": "folios", "quantity": 5}, None),
    ("Buenos días", None, None),
]


@pytest.fixture
def cases(tmp_path, server):
    server.script(lambda request: next(reply for text, _, reply in ROWS if text in request.last))
    path = tmp_path / "cases.jsonl"
    lines = [{"id": f"[red]\x1b{n}", "text": text, "expected": label} for n, (text, label, _) in enumerate(ROWS)]
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def test_the_report_for_people_and_then_for_programs_without_paying_again(server, cases):
    shown = cotejar("eval", cases, *FIELDS, "--max-error-rate", 0.05, *server.args)
    assert shown.returncode == 0
    assert re.search(r"wrong +1 +50\.0% +1\.3% to 98\.7% +2 saved records", shown.stdout)
    assert re.search(r'\[red\]\\u001b1 +wrong +\{"item": "gomas"\} +\{"item": "reglas"\}', shown.stdout)
    assert "too few" in shown.stdout

    found = cotejar("eval", cases, *FIELDS, "--max-error-rate", 0.05, *server.args, "--json").json
    counts = {"texts": 4, "with_record": 3, "right": 1, "wrong": 1, "missed": 1, "calls": 0}
    assert {name: found[name] for name in counts} == counts
    assert found["error_rate"]["low"] < found["error_rate"]["value"] == 0.5
    assert found["calibration"]["verdict"] == "too_few_cases"
    assert [mistake["verdict"] for mistake in found["mistakes"]] == ["wrong", "missed"]


def test_a_spent_budget_is_not_done_and_scores_only_what_was_answered(server, cases):
    done = cotejar("eval", cases, *FIELDS, *server.args, "--max-calls", 1, "--concurrency", 1, "--json")
    assert done.returncode == 1
    assert (done.json["right"], done.json["missed"], done.json["pending"]) == (1, 0, 3)
    assert "pending and not scored" in done.json["error"]


def test_without_a_schema_it_is_bad_usage(cases):
    done = cotejar("eval", cases, "--json")
    assert done.returncode == 2
    assert "--schema" in done.json["error"]
