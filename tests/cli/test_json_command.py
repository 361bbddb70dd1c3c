import json

import pytest

from tests.support.cli import cotejar
from tests.support.scripted import Fault

CUT = '{"item": "lápices", "sizes": [1, 12'


def test_check_tells_the_verdict_and_the_place():
    done = cotejar("json", "check", "-", stdin='{\n  "a": oops')
    assert (done.returncode, done.stdout) == (0, "malformed at line 2, column 8 (position 9): expected value\n")
    verdict = cotejar("json", "check", "-", "--json", stdin=CUT).json
    assert (verdict["status"], verdict["position"]) == ("truncated", len(CUT))


def test_close_prints_json_for_a_pipe_and_the_loss_for_a_person():
    done = cotejar("json", "close", "-", stdin=CUT)
    assert (done.returncode, done.stdout) == (0, '{"item": "lápices", "sizes": [1]}\n')
    assert "Dropped at $.sizes[1]: , 12" in done.stderr


@pytest.mark.parametrize(
    "saved",
    [
        (CUT + "\n").encode(),
        (CUT + "\r\n").encode("utf-16"),
        CUT.encode("utf-8-sig"),
        (CUT[:-2] + '"cut\n').encode(),
        (CUT[:-2] + '"ñ').encode()[:-1],
    ],
    ids=["line break after a number", "UTF-16", "BOM", "line break in a string", "cut inside a character"],
)
def test_a_file_is_read_as_people_save_it(tmp_path, saved):
    (tmp_path / "cut.json").write_bytes(saved)
    result = cotejar("json", "close", tmp_path / "cut.json", "--json").json
    assert (result["value"], result["dropped"]["path"]) == ({"item": "lápices", "sizes": [1]}, ["sizes", 1])
    assert result["open"] == [{"kind": "object", "path": []}, {"kind": "array", "path": ["sizes"]}]


@pytest.mark.parametrize(
    ("source", "stdin", "status", "message"),
    [
        ("-", '{"a": oops', 2, "position 6"),
        ("-", "[" * 5000, 2, "200 levels"),
        ("-", CUT.encode("cp1252"), 2, "not UTF-8"),
        ("-", "[1e999,", 2, "too large"),
        ("-", '"half a str', 1, "no whole value"),
        ("missing.json", "", 2, "missing.json"),
    ],
    ids=["malformed", "deep", "encoding", "infinite", "nothing whole", "missing"],
)
def test_what_can_not_be_closed_says_why(source, stdin, status, message):
    done = cotejar("json", "close", source, "--json", stdin=stdin)
    assert (done.returncode, done.json.get("value")) == (status, None)
    assert message in done.json["error"]


def test_continue_joins_and_counts(server, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps({"required": ["sizes"]}))
    server.script("5]}")
    done = cotejar("json", "continue", "-", "--schema", tmp_path / "schema.json", "--json", *server.args, stdin=CUT)
    expected = {"text": CUT + "5]}", "method": "continued", "partial": False, "dropped": None, "open": [], "calls": 1}
    assert (done.returncode, {name: done.json[name] for name in expected}) == (0, expected)


def test_a_failed_continuation_exits_1_with_the_closed_value(server):
    server.script(Fault(401))
    done = cotejar("json", "continue", "-", "--json", *server.args, stdin=CUT)
    assert (done.returncode, done.json["partial"], done.json["value"]["sizes"]) == (1, True, [1])
    assert "lápices" not in done.json["error"] + done.stderr
