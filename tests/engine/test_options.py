from pathlib import Path

import pytest

from cotejar.core.errors import InputError
from cotejar.engine.options import RunOptions, Settings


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
        Settings.of({name: value})


def test_an_unknown_option_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'max_calls'"):
        Settings.of({"max_call": 3})


def test_none_means_the_default():
    assert Settings.of(dict.fromkeys(RunOptions.__annotations__)) == Settings.of({})


def test_an_option_beats_the_environment_which_beats_the_default(monkeypatch):
    monkeypatch.delenv("COTEJAR_LEDGER")
    default = Settings.of({})
    assert (default.model, default.ledger.parts[-2:]) == ("local", ("cotejar", "ledger.sqlite"))
    monkeypatch.setenv("COTEJAR_MODEL", "openai:a")
    monkeypatch.setenv("COTEJAR_LEDGER", "~/a.db")
    assert (Settings.of({}).model, Settings.of({}).ledger) == ("openai:a", Path.home() / "a.db")
    given = Settings.of({"model": "openai:b", "ledger": "b.db"})
    assert (given.model, given.ledger) == ("openai:b", Path("b.db"))
