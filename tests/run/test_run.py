import subprocess
import sys
import threading

import pytest

from cotejar import InputError, ModelUnavailable, Usage, chat_json
from cotejar.models.embedded.model import LocalModel
from tests.run.extracting import ends, extract, reading, unfinished
from tests.support.orders import reader
from tests.support.scripted import Fault, ScriptedServer


def test_a_rerun_pays_only_for_what_is_new(server):
    server.script(reader)
    first, second = extract(5, server), extract(7, server)
    assert ends(second) == ["saved"] * 7
    assert (first.summary.usage.calls, second.summary.usage.calls, len(server.requests)) == (5, 2, 7)
    assert second.summary.usage_by_model == {"openai:test": second.summary.usage}


def test_a_fresh_reply_replaces_the_old(server):
    server.script('["old"]', '["new"]')
    values = [chat_json("q", fresh=fresh, **server.options).value for fresh in (False, False, True, False)]
    assert (values, len(server.requests)) == ([["old"], ["old"], ["new"], ["new"]], 2)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_identical_texts_are_asked_once_even_afresh(server, concurrency):
    server.script(reader)
    for calls, fresh in enumerate((False, True), 1):
        assert ends(extract([0, 0, 0], server, fresh=fresh, concurrency=concurrency)) == ["saved"] * 3
        assert len(server.requests) == calls


def test_a_failed_call_is_not_stored_and_does_not_erase_an_older_reply(server):
    server.script(Fault(404), "[1]", Fault(404))
    values = [chat_json("q", fresh=fresh, **server.options).value for fresh in (False, False, True, False)]
    assert values == [None, [1], None, [1]]


def test_concurrency_is_reached_and_not_passed(server):
    full = threading.Barrier(3)
    server.script(lambda request: (full.wait(30), reading(delay=0.05)(request))[1])
    extract(9, server, concurrency=3)
    assert server.most_in_flight == 3


def test_ledger_hits_are_recorded_too_and_replay_is_free_and_says_so(server, tmp_path):
    server.script(reader)
    recording = tmp_path / "replies.jsonl"
    extract(1, server)
    extract([0, 1, 0], server, record=recording)
    done = unfinished(3, model=f"replay:{recording}", max_calls=0, max_cost=0)
    assert ends(done, "holds no reply") == ["saved", "saved", "holds no reply"]
    assert (done.outcomes[0].recorded, done.summary.usage) == (True, Usage())
    assert len(recording.read_text().splitlines()) == 2


def test_a_prompt_that_was_too_long_is_too_long_again_on_replay(server, tmp_path):
    server.script(Fault(400, code="context_length_exceeded"))
    chat_json("a", record=tmp_path / "replies.jsonl", **server.options)
    assert "didn't fit the context" in chat_json("a", model=f"replay:{tmp_path / 'replies.jsonl'}").error


@pytest.mark.parametrize(("name", "message"), [("", "recording"), ("ledger.sqlite", "--record")])
def test_a_folder_or_the_ledger_is_refused_as_the_recording_before_any_call(server, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        chat_json("a", record=tmp_path / name, **server.options)
    assert not server.requests


def test_a_fallback_says_so_and_never_stands_in_for_the_live_model_later(server, tmp_path):
    recording = tmp_path / "replies.jsonl"
    server.script('["recorded"]', Fault(503, retry_after=600), '["live"]')
    chat_json("a", record=recording, ledger=tmp_path / "other.sqlite", **server.options)
    options = server.options | {"fallback": f"replay:{recording}"}
    during, after = chat_json("a", **options), chat_json("a", **options)
    assert (during.value, during.fallback, during.recorded) == (["recorded"], True, True)
    assert during.model == options["fallback"]
    assert (after.value, after.fallback, after.recorded) == (["live"], False, False)


def test_a_wrong_key_is_not_hidden_by_the_fallback(server):
    server.script(Fault(401), '["from the fallback"]')
    assert "key" in chat_json("a", fallback="openai:spare", **server.options).error
    assert len(server.requests) == 1


@pytest.mark.parametrize(("main", "shares"), [("openai:a", True), ("ollama:a", False)])
def test_base_url_reaches_a_second_model_only_of_its_own_provider(server, monkeypatch, main, shares):
    server.script(Fault(503, retry_after=600), '["shared"]')
    with ScriptedServer() as usual:
        usual.script('["usual"]')
        monkeypatch.setenv("OPENAI_BASE_URL", usual.url)
        result = chat_json("a", model=main, base_url=server.url, fallback="openai:b")
    assert result.value == ["shared" if shares else "usual"]


def test_base_url_is_for_the_hosted_model_beside_the_embedded_one(server, monkeypatch):
    async def unavailable(self, request):
        raise ModelUnavailable("It is busy.", retry_after=600)

    monkeypatch.setattr(LocalModel, "complete", unavailable)
    server.script("[1]")
    assert chat_json("a", model="local", base_url=server.url, fallback="openai:b").value == [1]


def test_base_url_without_a_model_is_refused_instead_of_starting_the_embedded_one(server):
    with pytest.raises(InputError, match="--model openai:NAME"):
        chat_json("a", base_url=server.url, max_calls=0)


def test_a_run_with_no_language_model_imports_no_wrapper():
    program = """
import sys, cotejar
try:
    cotejar.chat_json("a", model="none")
except cotejar.InputError as error:
    print("--model none" in str(error), [name for name in sys.modules if name.endswith((".wrapper", ".budget"))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True []\n"
