import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

from cotejar.errors import InputError, PrefillRefused, PromptTooLong, ReplayMiss, StorageError
from cotejar.model import Message, Reply, Request, Stop, Traits, Usage
from cotejar.models.recording import Recorder
from cotejar.models.registry import open_model
from tests.support.asking import ask, ask_all, request

# Written by the first release. Never regenerate it.
FORMAT_1 = Path(__file__).with_name("recording-format-1.jsonl")
MODEL = SimpleNamespace(name="local", traits=Traits(embedded=True, prefill=True, context_tokens=8192))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "replies.jsonl"


def record(path, *texts):
    recorder = Recorder(path)
    for text in texts:
        recorder.add(MODEL, request(text), Reply(text.upper(), Stop.END))


def replay(path, *texts):
    return [getattr(reply, "text", None) for reply in ask_all(open_model(f"replay:{path}"), *map(request, texts))]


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


@pytest.mark.parametrize("kind", [PromptTooLong, PrefillRefused])
def test_a_refusal_is_replayed(path, kind):
    Recorder(path).add(MODEL, request(), "too_long" if kind is PromptTooLong else "no_prefill")
    with pytest.raises(kind):
        ask(open_model(f"replay:{path}"))


def test_replies_are_matched_by_request_not_by_order(path):
    record(path, "a", "ñ\u2028", "c\ud83d")
    assert replay(path, "c\ud83d", "a", "ñ\u2028", "a") == ["C\ud83d", "A", "Ñ\u2028", "A"]


def test_a_miss_is_an_error_without_the_text(path):
    record(path, "a")
    with pytest.raises(ReplayMiss) as caught:
        ask(open_model(f"replay:{path}"), request("Remedios"))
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


def test_a_new_answer_supersedes_the_old_one_and_changes_the_endpoint(path):
    record(path, "a")
    before = open_model(f"replay:{path}").endpoint
    Recorder(path).add(MODEL, request("a"), Reply("better", Stop.END))
    assert replay(path, "a") == ["better"]
    assert open_model(f"replay:{path}").endpoint != before


def test_a_line_torn_anywhere_loses_only_itself(path):
    record(path, "a", "b")
    whole = path.read_bytes()
    for cut in range(whole.index(b"\n") + 1, len(whole) - 1, 7):
        path.write_bytes(whole[:cut])
        assert replay(path, "a", "b") == ["A", None]
        record(path, "b")
        assert replay(path, "a", "b") == ["A", "B"]


def test_two_recorders_share_a_file(path):
    first, second = Recorder(path), Recorder(path)
    for recorder, text in ((first, "a"), (second, "b"), (first, "c")):
        recorder.add(MODEL, request(text), Reply(text, Stop.END))
    assert replay(path, "a", "b", "c") == ["a", "b", "c"]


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
    for use in (Recorder, lambda path: open_model(f"replay:{path}")):
        with pytest.raises(InputError, match=message) as caught:
            use(path)
        assert "Remedios" not in str(caught.value)
        assert caught.value.__context__ is None
    assert path.read_text() == content


def test_a_bad_path_is_found_at_once(tmp_path):
    with pytest.raises(StorageError):
        Recorder(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        open_model(f"replay:{tmp_path / 'missing.jsonl'}")
