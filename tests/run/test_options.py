import pytest

from cotejar import InputError, RunOptions, chat_json, extract
from tests.support.cli import cotejar


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, -1) for name in ("max_calls", "max_tokens", "max_cost", "deadline")],
        *[(name, 0) for name in ("concurrency", "timeout", "max_output_tokens")],
        *[
            (name, float(value))
            for name in ("timeout", "max_cost", "deadline", "max_calls")
            for value in ("nan", "inf")
        ],
        ("concurrency", True),
        ("concurrency", 10**6),
        ("max_calls", 2.5),
        ("max_cost", "1"),
        ("model", " "),
        ("fallback", 3),
        ("ledger", ""),
        ("record", 3),
        ("fresh", "no"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name.replace("_", "-")):
        chat_json("q", **{name: value})


def test_an_unknown_option_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'max_calls'"):
        chat_json("q", max_call=3)


def test_none_means_the_default(server):
    server.script("[1]")
    chat_json("q", **server.options)
    again = chat_json("q", **dict.fromkeys(RunOptions.__annotations__) | server.options)
    assert (again.value, again.usage.calls) == ([1], 0)


def test_an_option_beats_the_environment_which_beats_the_default(server, monkeypatch, tmp_path):
    server.script(lambda _: "[1]")
    monkeypatch.delenv("COTEJAR_LEDGER")
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert extract([], "item:str").outcomes == []
    assert cotejar("runs", "list", "--json").json["runs"][0]["model"] == "local"
    assert list(tmp_path.rglob("cotejar/ledger.sqlite"))
    monkeypatch.setenv("COTEJAR_MODEL", "openai:a")
    monkeypatch.setenv("COTEJAR_LEDGER", "~/a.db")
    assert chat_json("q", base_url=server.url).model == "openai:a"
    assert chat_json("q", base_url=server.url, model="openai:b", ledger=tmp_path / "b.db").model == "openai:b"
    assert {path.name for path in tmp_path.glob("*.db")} == {"a.db", "b.db"}
