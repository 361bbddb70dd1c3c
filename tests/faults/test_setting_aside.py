"""Work that kills the process, as a fault in a library's native code would."""

import asyncio
import json
import signal
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel, field_validator

import cotejar
from cotejar.run import Host, hosted_by
from tests.support.cli import cotejar as command
from tests.support.cli import start_cotejar
from tests.support.orders import FIELDS, pile, reader
from tests.support.scripted import Say
from tests.support.service import Served

FATAL_MODEL = """
import os, signal
from pydantic import BaseModel, field_validator

class Order(BaseModel):
    item: str
    quantity: int

    @field_validator("quantity")
    @classmethod
    def fatal(cls, quantity):
        if quantity == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return quantity
"""
FATAL_STEP = """
import os, signal, sys
from pathlib import Path
from cotejar.ledger.crashes import CrashNotes, subject_of

CrashNotes(Path(sys.argv[1]), sys.argv[2]).name(subject_of(sys.argv[3]))
os.kill(os.getpid(), signal.SIGKILL)
"""


def notes(folder):
    return list(folder.glob("ledger-note-*"))


def die_in(ledger, run, subject):
    assert subprocess.run([sys.executable, "-c", FATAL_STEP, ledger, run, subject]).returncode == -signal.SIGKILL


@pytest.mark.parametrize(("packing", "deaths"), [((), 2), (("--pack", 5), 4)])
def test_a_text_that_killed_the_command_twice_is_set_aside(server, tmp_path, packing, deaths):
    server.script(reader)
    (tmp_path / "orders.py").write_text(FATAL_MODEL)
    (tmp_path / "in.txt").write_text("\n".join(pile(5)), "utf-8")
    args = ("extract", "in.txt", "--schema", "orders.py:Order", "-o", "out.jsonl", "--ledger", "ledger", "--json")
    runs = [command(*args, *packing, *server.args, cwd=tmp_path) for _ in range(deaths + 1)]
    assert [run.returncode for run in runs] == [-signal.SIGKILL] * deaths + [0]
    assert (runs[-1].json["saved"], runs[-1].json["rejected"]) == (4, 1)
    reject = json.loads((tmp_path / "out.rejected.jsonl").read_text("utf-8"))
    assert (reject["_id"], reject["reason"], "set aside" in reject["detail"]) == ("in.txt:3", "invalid", True)


def test_a_text_that_only_waited_when_the_process_was_killed_is_not_blamed(server, tmp_path):
    (tmp_path / "in.txt").write_text(pile(1)[0], "utf-8")
    args = ("extract", "in.txt", "--fields", FIELDS, "-o", "out.jsonl", "--ledger", "ledger", "--json", *server.args)
    server.script(Say("late", delay=60), Say("late", delay=60), reader)
    for asked in (1, 2):
        with start_cotejar(*args, cwd=tmp_path) as process:
            server.wait_for(asked)
            process.kill()
    assert command(*args, cwd=tmp_path).json["saved"] == 1
    assert not notes(tmp_path)


def test_a_job_that_killed_the_service_twice_fails_until_it_is_resumed(server, tmp_path):
    ledger = tmp_path / "ledger"
    server.script(lambda _: Say("late", delay=60))
    with Served(*server.args, "--ledger", ledger) as served:
        fatal, waiting = (served.submit("plan", mission=f"Plan the {what}.") for what in ("fair", "trip"))
        server.wait_for(2)
    id = fatal.rpartition("/")[2]
    for _ in range(2):
        die_in(ledger, id, id)
    with Served(*server.args, "--ledger", ledger) as served:
        assert "set aside" in served.ended(fatal)["error"]
        server.wait_for(3)
        assert served.get(waiting).json()["status"] == "running"
        served.post(f"{fatal}/resume")
        server.wait_for(4)
        assert served.get(fatal).json()["status"] == "running"


@pytest.mark.parametrize("pack", [1, 3])
def test_a_host_answers_while_a_check_runs(server, pack):
    server.script(reader)
    checking, answered, waits = threading.Event(), threading.Event(), []

    class Order(BaseModel):
        item: str

        @field_validator("item")
        @classmethod
        def slow(cls, item):
            checking.set()
            waits.append(answered.wait(5))
            return item

    async def answer_meanwhile():
        await asyncio.to_thread(checking.wait, 30)
        answered.set()

    async def serve():
        with hosted_by(host := Host(checks_apart=True)):
            done, _ = await asyncio.gather(
                cotejar.aextract(pile(3), Order, pack=pack, **server.options), answer_meanwhile()
            )
        await host.pool.aclose()
        return done

    assert asyncio.run(serve()).summary.saved == 3
    assert set(waits) == {True}
