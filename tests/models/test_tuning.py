"""--extra-body, --http-header and --price."""

import logging

import pytest

import cotejar
from cotejar.models.registry import options_with_model
from cotejar.options import Settings
from tests.run.extracting import ends, extract, reading
from tests.support.cli import cotejar as command
from tests.support.orders import FIELDS, pile, reader
from tests.support.scripted import Fault, ScriptedServer


def test_they_reach_the_server_and_nothing_that_is_kept_or_shown(server, tmp_path):
    server.script(reader)
    args = ["--http-header", "X-Team: hunter2", "--http-header", "authorization:Token hunter2:a", "--json"]
    args += ["--extra-body", '{"seed": 7, "gateway": "hunter2", "temperature": null}', "--record", "kept.jsonl"]
    (tmp_path / "in.txt").write_text(pile(1)[0])
    done = command("extract", "in.txt", "--fields", FIELDS, *server.args, *args, cwd=tmp_path)
    [received] = server.requests
    assert (received.headers["x-team"], received.headers["authorization"]) == ("hunter2", "Token hunter2:a")
    assert (done.json["saved"], received.body["seed"], "temperature" in received.body) == (1, 7, False)
    kept = {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert {"kept.jsonl", "ledger.sqlite"} <= kept.keys()
    assert b"hunter2" not in b"".join(kept.values()) + (done.stdout + done.stderr).encode()


def test_nor_a_log_or_an_error(server, caplog):
    caplog.set_level(logging.DEBUG)
    server.script(lambda received: Fault(400, f"{received.body} {received.headers}"))
    options = {"extra_body": {"gateway": "hunter2"}, "http_header": {"X-Team": "hunter2"}, **server.options}
    error = cotejar.chat_json("a", **options).error
    assert error
    assert "hunter2" not in f"{error} {caplog.text} {Settings.of(options)}"


def test_only_what_can_change_a_reply_is_asked_anew(server):
    server.script(reader)
    steps = [
        ({}, 1),
        ({"http_header": "X-Team: a", "extra_body": {"api_key": "a", "user": "ana"}, "price": (1, 2)}, 0),
        ({"extra_body": {"seed": 1, "top_p": 1}}, 1),
        ({"extra_body": '{"top_p": 1, "seed": 1}'}, 0),
        ({"extra_body": {"seed": 2, "top_p": 1}}, 1),
    ]
    for options, calls in steps:
        assert cotejar.extract(pile(1), FIELDS, **server.options, **options).summary.usage.calls == calls


def test_another_provider_gets_neither(server, monkeypatch):
    server.script(Fault(503, retry_after=9999))
    own = {"http_header": ["X-Team: a"], "extra_body": {"seed": 1}, "price": "1,2", **server.options}
    with ScriptedServer() as other:
        other.script("[1]", "[2]")
        monkeypatch.setenv("OLLAMA_HOST", other.url)
        assert cotejar.chat_json("a", fallback="ollama:x", **own).value == [1]
        assert cotejar.chat_json("b", **options_with_model(own, "openai:test", "ollama:x")).value == [2]
    assert [("x-team" in one.headers, "seed" in one.body) for one in other.requests] == [(False, False)] * 2


def test_they_go_with_the_address_though_another_provider_is_opened_first(server):
    server.script(reader)
    options = {"model": "none", "fallback": "ollama:x", "base_url": server.url, "http_header": "A: b"}
    cotejar.extract(pile(1), FIELDS, escalate="openai:x", **options)
    assert server.requests[0].headers["a"] == "b"


def test_what_keeps_a_prompt_whole_cant_be_undone(server):
    server.script("[]")
    cotejar.chat_json("a", model="openrouter:x", base_url=server.url, extra_body={"plugins": [{"id": "web"}]})
    assert [plugin["id"] for plugin in server.requests[0].body["plugins"]][:2] == ["web", "context-compression"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("extra_body", value) for value in ("{hunter2: 1}", '["hunter2"]', "null", '{"a": NaN}', {"a": b"hunter2"})),
        *(("extra_body", value) for value in ({"stream": True}, {"max_tokens": 9}, {"options": {"num_predict": 9}})),
        *(("http_header", value) for value in ("hunter2", "A: hunter2\r\nB: c", "A b: hunter2", {"A": 1}, "A: ñ")),
        ("http_header", "content-length: 1"),
        ("reasoning_effort", "lots"),
        *(("price", value) for value in ("1", "1,5,2", "-1,2", "nan,1", 3)),
    ],
)
def test_a_bad_value_is_refused_without_quoting_it(name, value):
    with pytest.raises(cotejar.InputError, match=f"--{name.replace('_', '-')}") as error:
        cotejar.chat_json("a", **{name: value})
    assert ("hunter2" in str(error.value), error.value.__context__) == (False, None)


def test_they_are_not_ignored_for_the_embedded_model():
    with pytest.raises(cotejar.InputError, match="for a hosted model"):
        cotejar.chat_json("a", model="local", http_header="A: b")


def test_a_stated_price_lets_a_budget_hold(server):
    server.script(reading(input_tokens=10, output_tokens=9000))
    done = extract(3, server, price="$10, $100", max_cost=2.5, max_output_tokens=10_000, concurrency=1)
    assert ends(done, "--max-cost") == ["saved", "saved", "--max-cost"]
    assert done.summary.usage.cost == pytest.approx(2 * (10 * 10 + 9000 * 100) / 1e6)
