import asyncio
import signal
import subprocess
import sys

import pytest

from cotejar.engine.meter import watch_meters
from cotejar.engine.run import open_run
from cotejar.engine.sync import run_sync
from tests.engine.asking import question

INTERRUPTED_PROGRAM = """
import asyncio, signal
from cotejar.engine.sync import run_sync

async def job():
    try:
        print("started", flush=True)
        await asyncio.sleep(60)
    finally:
        await asyncio.sleep(0.05)
        print("closed")

async def cell():
    run_sync(job())

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    {start}
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_job_runs_inside_a_running_loop(server):
    server.script("answer")

    async def job():
        async with open_run("test", server.options) as run:
            return await run.model.ask(question("q"), step="test")

    async def cell():
        return run_sync(job())

    with watch_meters(meters := []):
        assert asyncio.run(cell()).reply.text == "answer"
    assert meters[0].usage.calls == 1


def test_an_error_reaches_the_caller_inside_a_running_loop():
    async def job():
        raise LookupError

    async def cell():
        with pytest.raises(LookupError):
            run_sync(job())

    asyncio.run(cell())


@pytest.mark.parametrize(
    "start", ["run_sync(job())", "asyncio.run(cell())", "asyncio.new_event_loop().run_until_complete(cell())"]
)
def test_ctrl_c_closes_the_job_and_is_passed_on(start):
    command = [sys.executable, "-c", INTERRUPTED_PROGRAM.format(start=start)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdout.readline() == "started\n"
        program.send_signal(signal.SIGINT)
        assert program.communicate(timeout=30)[0].split() == ["closed", "interrupted"]
