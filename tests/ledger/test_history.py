import asyncio
from contextlib import closing

import pytest

from cotejar.errors import InputError, StorageError
from cotejar.ledger import database
from cotejar.ledger.database import Database
from cotejar.ledger.history import Forgotten, History
from cotejar.model import Reply, Stop
from cotejar.run import open_run
from tests.run.asking import ask_all, echo, question, said

OFFLINE = {"model": "openai:gpt-4o", "max_calls": 0}


@pytest.fixture
def history(tmp_path):
    with closing(Database(tmp_path / "ledger.sqlite")) as opened:
        yield History(opened)


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def test_forgetting_leaves_no_trace_in_the_files(history, tmp_path):
    async def job():
        async with open_run("test", OFFLINE) as one, open_run("test", OFFLINE) as other:
            for number in range(300):
                for run, word in ((one, "Remedios"), (other, "kept")):
                    reply = Reply(f"{word} " * (number * 7 % 900), Stop.END)
                    await run.model.remember(question(f"{word} {number}"), reply, step="test")
                    run.note_outcome(f"{word}:{number}", "saved", None)
            return one.id, other.id

    one, other = asyncio.run(job())
    assert b"Remedios" in stored_bytes(tmp_path)
    assert history.forget([one]) == Forgotten([one], 300, 0, [])
    assert b"Remedios" not in stored_bytes(tmp_path)
    assert one.encode() not in stored_bytes(tmp_path)
    assert len(history.replies(other)) == len(history.outcomes(other)) == 300


def test_a_reply_that_another_run_used_stays_until_that_one_goes(history, server):
    server.script(echo)
    _, first = ask_all("ab", **server.options)
    _, second = ask_all("b", **server.options)
    assert history.forget([first.id[:6].upper()]) == Forgotten([first.id], 1, 1, [second.id])
    assert said(ask_all("ab", max_calls=0, **server.options)[0]) == ["BudgetExceeded", "re b"]
    assert history.forget(None).erased_replies == 1
    assert history.runs() == []


def test_an_unclear_id_erases_nothing(history):
    ids = [ask_all("", **OFFLINE)[1].id for _ in range(17)]
    initials = [id[0] for id in ids]
    for wrong in ("", "%", "zz", max(initials, key=initials.count)):
        with pytest.raises(InputError):
            history.forget([ids[0], wrong])
    assert history.count() == 17


def test_forgetting_says_so_when_a_reader_keeps_old_pages_alive(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
    ask_all("", **OFFLINE)
    path = tmp_path / "ledger.sqlite"
    with closing(Database(path)) as opened, closing(Database(path)) as reader, reader.reading() as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT * FROM runs").fetchall()
        with pytest.raises(StorageError, match="traces"):
            History(opened).forget(None)


def test_a_run_that_is_forgotten_while_it_works_can_be_forgotten_again(history):
    async def job():
        async with open_run("test", OFFLINE) as run:
            history.forget(None)
            await run.model.remember(question("a"), Reply("later", Stop.END), step="test")
            return run.id

    assert history.forget([asyncio.run(job())]).erased_replies == 1


def test_repeated_and_undecodable_ids_are_all_kept(history):
    async def job():
        async with open_run("test", OFFLINE) as run:
            for status in ("saved", "pending"):
                run.note_outcome("caf\udce9.txt", status, None)
            return run.id

    run = history.run(asyncio.run(job()))
    assert run.status == "stopped"
    assert [outcome["id"] for outcome in history.outcomes(run.id)] == ["caf\udce9.txt"] * 2
