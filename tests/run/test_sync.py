import asyncio
import signal
import subprocess
import sys

import pytest

from cotejar import InputError, chat_json

INTERRUPTED_PROGRAM = """
import asyncio, signal
from cotejar.util.loops import run_sync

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
    server.script("[1]")

    async def cell():
        return chat_json("q", **server.options)

    result = asyncio.run(cell())
    assert (result.value, result.usage.calls) == ([1], 1)


def test_an_error_reaches_the_caller_inside_a_running_loop():
    async def cell():
        with pytest.raises(InputError):
            chat_json([])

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
