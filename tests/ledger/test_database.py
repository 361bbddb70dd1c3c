import asyncio
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cotejar import InputError, StorageError, Usage, chat_json
from cotejar.ledger import database
from cotejar.ledger.database import Database
from cotejar.ledger.history import History
from cotejar.model import Reply, Stop
from cotejar.run import open_run
from tests.run.asking import question

WRITER = """
import os, sys
from cotejar import extract

texts = [f"{os.getpid()} {number}" for number in range(200)]
print("ready", flush=True)
sys.stdin.read()
extract(texts, "item:str", model=lambda _: "null")
"""


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def format_1(path):
    execute(path, Path(__file__).with_name("format1.sql").read_text(encoding="utf-8"))


def newer(path):
    format_1(path)
    execute(path, "PRAGMA user_version = 99")


def damaged(path):
    format_1(path)
    content = path.read_bytes()
    path.write_bytes(content[:8192] + b"\xff" * (len(content) - 8192))


def cut(path):
    format_1(path)
    path.write_bytes(path.read_bytes()[:6000])


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("later", [(), (("ALTER TABLE runs ADD COLUMN note TEXT",),)], ids=["today", "migrated"])
def test_a_format_1_ledger_still_answers(tmp_path, monkeypatch, later):
    monkeypatch.setattr(database, "MIGRATIONS", database.MIGRATIONS + later)
    format_1(tmp_path / "ledger.sqlite")

    async def job():
        async with open_run("test", {"model": "openai:gpt-4o", "max_calls": 0}) as run:
            return await run.model.ask(question("12 lápices", schema={"type": "object"}), step="extract")

    logprobs = (('{"item": "', -0.01), ('lápices"}', -0.5))
    assert asyncio.run(job()).reply == Reply('{"item": "lápices"}', Stop.END, Usage(1, 20, 8, 0.00013), logprobs)
    with closing(Database(tmp_path / "ledger.sqlite")) as opened:
        assert {"rejected": 1, "saved": 1} in [run.counts for run in History(opened).runs()]
        assert opened.select("PRAGMA user_version")[0][0] == len(database.MIGRATIONS)


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    path = tmp_path / "ledger.sqlite"
    format_1(path)
    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, ("DROP TABLE runs", "DROP TABLE missing")))
        Database(path)
    with closing(Database(path)) as opened:
        assert History(opened).count() == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("id,text\n1,hola\n"), "not a database"),
        (lambda path: path.write_text("x"), "not a Cotejar ledger"),
        (lambda path: execute(path, "CREATE TABLE pupils (name)"), "another program"),
        (newer, "newer Cotejar"),
        (damaged, "damaged|malformed"),
        (cut, "damaged|malformed"),
    ],
)
def test_a_file_that_is_no_sound_ledger_is_refused_and_left_alone(server, tmp_path, make, cause):
    path = tmp_path / "ledger.sqlite"
    make(path)
    before = path.read_bytes(), mode(path)
    with pytest.raises(InputError, match=cause):
        chat_json("a", **server.options)
    assert (path.read_bytes(), mode(path)) == before
    assert list(tmp_path.iterdir()) == [path]
    assert not server.requests


@pytest.mark.parametrize("name", [".", "file/ledger.sqlite", "x" * 300, "loop"])
def test_a_place_that_cannot_hold_a_ledger_is_refused(server, tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(StorageError, match="--ledger"):
        chat_json("a", ledger=tmp_path / name, **server.options)
    assert not server.requests


def test_the_ledger_its_log_and_new_folders_are_private(tmp_path):
    folder = tmp_path / "data" / "cotejar"
    umask = os.umask(0)
    try:
        with closing(Database(folder / "ledger.sqlite")):
            assert [mode(file) for file in folder.iterdir()] == [0o600] * 3
    finally:
        os.umask(umask)
    assert mode(folder) == mode(folder.parent) == 0o700


@pytest.mark.parametrize("make", [Path.touch, format_1])
def test_a_ledger_that_others_could_read_is_made_private(tmp_path, make):
    path = tmp_path / "ledger.sqlite"
    make(path)
    path.chmod(0o644)
    with closing(Database(path)):
        assert [mode(file) for file in tmp_path.iterdir()] == [0o600] * 3


def test_processes_can_create_and_fill_one_ledger_together(tmp_path):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0] * 3
    with closing(Database(tmp_path / "ledger.sqlite")) as opened:
        assert [(run.status, run.replies) for run in History(opened).runs()] == [("done", 200)] * 3


def test_forgetting_says_so_when_a_reader_keeps_old_pages_alive(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
    chat_json("a", model=lambda _: "[1]")
    path = tmp_path / "ledger.sqlite"
    with closing(Database(path)) as opened, closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM runs").fetchall()
        with pytest.raises(StorageError, match="traces"):
            History(opened).forget(None)
