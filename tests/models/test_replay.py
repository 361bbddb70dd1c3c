import json
import stat
from pathlib import Path

import pytest

from cotejar import InputError, PromptTooLong, ReplayMiss, Usage, chat_json, extract
from cotejar.errors import PrefillRefused
from cotejar.model import Message, Reply, Request, Stop, Traits
from cotejar.models.registry import open_model
from tests.support.asking import ask_all
from tests.support.scripted import Fault, Say

# Written by the first release. Never regenerate it.
FORMAT_1 = Path(__file__).with_name("recording-format-1.jsonl")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "replies.jsonl"


def record(path, *texts, answer=str.upper):
    def model(messages):
        return json.dumps([answer(messages[-1]["content"])], ensure_ascii=False)

    for text in texts:
        chat_json(text, model=model, record=path, ledger=False)


def replay(path, *texts, ledger=False):
    return [(chat_json(text, model=f"replay:{path}", ledger=ledger).value or [None])[0] for text in texts]


def test_format_1_still_opens():
    model = open_model(f"replay:{FORMAT_1}")
    assert model.traits == Traits(embedded=True, prefill=True, context_tokens=8192, recorded=True)
    whole, cut = ask_all(
        model,
        Request((Message("user", "12 lápices"),), 64, {"type": "object", "properties": {"item": {}}}, logprobs=True),
        Request((Message("system", "JSON"), Message("user", "3 tizas")), 4, wants_json=True, prefill="{", sample=1),
    )
    assert whole == Reply('{"item":"lápices"}', Stop.END, Usage(1, 9, 5, 0), (('{"item":', -0.5), ('"lápices"}', -1)))
    assert cut == Reply('"item', Stop.LENGTH, Usage(1, 12, 4, 0))


def test_format_1_holds_refusals_too():
    long, started = (Request((Message("user", "x"),), 1, prefill=prefill) for prefill in ("", "{"))
    errors = ask_all(open_model(f"replay:{FORMAT_1}"), long, started)
    assert [type(error) for error in errors] == [PromptTooLong, PrefillRefused]


def test_a_prompt_that_was_too_long_is_so_again(path, server):
    server.script(Fault(400, code="context_length_exceeded"))
    chat_json("a", record=path, **server.options)
    assert "didn't fit the context of the recorded model" in chat_json("a", model=f"replay:{path}").error


def test_a_refused_prefill_is_refused_again(path, server):
    def answer(received):
        return Fault(400, "No prefill") if received.prefill else '["tizas", "gomas"]'

    server.script(Say('["tizas", "go', stop="length"), answer)
    first = chat_json("a", record=path, model="anthropic:claude-haiku-4-5", base_url=server.url)
    assert '"no_prefill"' in path.read_text()
    assert chat_json("a", model=f"replay:{path}").value == first.value == ["tizas", "gomas"]


def test_replies_are_matched_by_request_not_by_order(path):
    record(path, "a", "ñ\u2028", "c")
    assert replay(path, "c", "a", "ñ\u2028", "a") == ["C", "A", "Ñ\u2028", "A"]


def test_half_a_character_is_recorded(path):
    record(path, "c\ud83d")
    assert '"C\\ud83d' in path.read_text()


def test_a_miss_is_an_error_without_the_text(path):
    record(path, "a")
    with pytest.raises(ReplayMiss) as caught:
        extract(["Remedios"], "name:str", model=f"replay:{path}")
    assert "Remedios" not in str(caught.value)


def test_the_file_is_private_and_holds_no_prompt(path):
    record(path, "remedios")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "remedios" not in path.read_text()
    path.chmod(0o644)
    record(path, "b")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_recording_again_adds_only_what_is_new(path):
    record(path, "a", "b", "a")
    record(path, "b", "c")
    assert len(path.read_text().splitlines()) == 3


def test_a_new_answer_supersedes_the_old_one_also_where_the_ledger_has_that(path, tmp_path):
    record(path, "a")
    assert replay(path, "a", ledger=tmp_path / "ledger") == ["A"]
    record(path, "a", answer=lambda _: "better")
    assert replay(path, "a", ledger=tmp_path / "ledger") == ["better"]


def test_a_line_torn_anywhere_loses_only_itself(path):
    record(path, "a", "b")
    whole = path.read_bytes()
    for cut in range(whole.index(b"\n") + 1, len(whole) - 1, 17):
        path.write_bytes(whole[:cut])
        assert replay(path, "a", "b") == ["A", None]
        record(path, "b")
        assert replay(path, "a", "b") == ["A", "B"]


def test_two_runs_share_a_file(path):
    def while_another_run_records(text):
        record(path, "b")
        return text.upper()

    record(path, "a", answer=while_another_run_records)
    assert replay(path, "a", "b") == ["A", "B"]


@pytest.mark.parametrize("ending", [b"\r\n\r\n", b"\r", b",\n"])
def test_a_recording_saved_again_by_an_editor_still_opens(path, ending):
    record(path, "a", "b")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", ending))
    assert replay(path, "a", "b") == ["A", "B"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\nRemedios\n", "line 1"),
        ('{"text": "Remedios"}\n', "line 1"),
        ('\n{"cotejar_recording":1,"reply":"Remedios"}\n', "line 2"),
        ('{"cotejar_recording":2}\n', "newer Cotejar"),
    ],
)
def test_any_other_file_is_refused_and_left_alone(tmp_path, content, message):
    path = tmp_path / "other.jsonl"
    path.write_text(content)
    for use in (record, replay):
        with pytest.raises(InputError, match=message) as caught:
            use(path, "a")
        assert "Remedios" not in str(caught.value)
        assert caught.value.__context__ is None
    assert path.read_text() == content


def test_a_bad_path_is_found_at_once(tmp_path):
    with pytest.raises(InputError, match="can't be written"):
        record(tmp_path, "a", answer=pytest.fail)
    with pytest.raises(InputError, match="No such file"):
        replay(tmp_path / "missing.jsonl", "a")
