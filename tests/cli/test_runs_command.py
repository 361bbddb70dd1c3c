import asyncio

import pytest

from cotejar.run import open_run
from tests.run.asking import echo, question
from tests.support.cli import cotejar


@pytest.fixture
def two_runs(server):
    server.script(echo)

    async def job(texts):
        async with open_run("extract", server.options) as run:
            for text in texts:
                await run.model.ask(question(text), step="extract")
            run.note_outcome("a.csv:2", "saved", None)
            run.note_outcome("[red]\x1b[2J", "rejected", "no_record")
            return run.id

    return asyncio.run(job(["tizas", "gomas"])), asyncio.run(job(["tizas"]))


def test_list_gives_the_newest_first_with_what_each_paid(two_runs):
    runs = cotejar("runs", "list", "--json").json["runs"]
    assert [(run["id"], run["calls"], run["replies"]) for run in runs] == [(two_runs[1], 0, 1), (two_runs[0], 2, 2)]
    table = cotejar("runs", "list").stdout
    assert table.index(two_runs[1]) < table.index(two_runs[0])
    assert "1 rejected, 1 saved" in table


def test_show_lists_outcomes_as_plain_text_and_replies_only_when_asked(two_runs):
    shown = cotejar("runs", "show").stdout
    assert two_runs[1] in shown
    assert "[red]\\u001b[2J" in shown
    assert "tizas" not in shown
    result = cotejar("runs", "show", two_runs[0][:7], "--replies", "--json").json
    assert result["outcomes"][0] == {"id": "a.csv:2", "status": "saved", "reason": None}
    assert [reply["text"] for reply in result["replies"]] == ["re tizas", "re gomas"]


def test_forget_names_the_runs_that_still_hold_its_replies(two_runs, tmp_path):
    assert f"cotejar runs forget {two_runs[1]}" in cotejar("runs", "forget", two_runs[0]).stdout
    assert cotejar("runs", "forget", "--all", "--json").json["erased_replies"] == 1
    assert b"tizas" not in (tmp_path / "ledger.sqlite").read_bytes()


@pytest.mark.parametrize("arguments", [["forget"], ["forget", "abc", "--all"], ["forget", "zz"], ["show", "zz"]])
def test_an_unclear_choice_of_runs_is_bad_usage(two_runs, arguments):
    result = cotejar("runs", *arguments)
    assert result.returncode == 2
    assert "cotejar runs list" in result.stderr


def test_looking_creates_no_ledger(tmp_path):
    assert cotejar("runs", "list", "--json").json["runs"] == []
    assert cotejar("runs", "show").returncode == 2
    assert not list(tmp_path.iterdir())
