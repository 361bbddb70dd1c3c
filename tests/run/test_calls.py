"""The ledger's keys, and calls that are shared or cancelled at a moment that no public function can choose."""

import asyncio
import gc
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from cotejar import BudgetExceeded, StorageError, Usage
from cotejar.model import Reply, Stop
from cotejar.run import open_run
from tests.run.asking import answer_or_error, ask_all, echo, question, said
from tests.support.scripted import Fault, Say, ScriptedServer


def test_a_stored_reply_comes_back_whole(server):
    reply = Reply("a\0ñ\ud83d", Stop.LENGTH, Usage(1, 20, 3, None), (("a\0", -0.5), ("ñ\ud83d", float("-inf"))))

    async def job():
        async with open_run("test", server.options) as run:
            assert await run.model.recall(question("q"), step="test") is None
            await run.model.remember(question("q"), reply, step="test")
        async with open_run("test", server.options) as run:
            return (
                await run.model.recall(question("q"), step="test"),
                await run.model.ask(question("q"), step="test"),
                run.usage,
            )

    recalled, asked, usage = asyncio.run(job())
    assert recalled.reply == asked.reply == reply
    assert usage == Usage()
    assert not server.requests


def test_the_key_covers_model_endpoint_request_and_step(server):
    async def job(options, request, step):
        async with open_run("test", options) as run:
            return (await run.model.ask(request, step=step)).from_ledger

    with ScriptedServer() as other:
        server.script(echo)
        other.script(echo)
        cases = [
            (server.options, question("q"), "one"),
            (server.options | {"model": "openai:other"}, question("q"), "one"),
            (other.options, question("q"), "one"),
            (server.options, question("q", sample=1), "one"),
            (server.options, question("q", schema={"type": "object"}), "one"),
            (server.options, question("q"), "two"),
        ]
        assert [asyncio.run(job(*case)) for case in cases * 2] == [False] * 6 + [True] * 6


def test_a_cancelled_caller_leaves_the_paid_reply_in_the_ledger_and_sends_nothing_more(server):
    server.script(lambda request: Say(echo(request), delay=0.2))

    async def job():
        async with open_run("test", server.options | {"concurrency": 1}) as run:
            callers = [asyncio.create_task(answer_or_error(run, text)) for text in "ab"]
            await asyncio.to_thread(server.wait_for, 1)
            for caller in callers:
                caller.cancel()
            await asyncio.sleep(0.3)

    asyncio.run(job())
    assert said(ask_all("ab", max_calls=0, **server.options)[0]) == ["re a", "BudgetExceeded"]
    assert len(server.requests) == 1


def test_cancelling_one_of_two_callers_leaves_the_other_its_answer(server):
    server.script(lambda request: Say(echo(request), delay=0.1))

    async def job():
        async with open_run("test", server.options | {"concurrency": 1}) as run:
            callers = [asyncio.create_task(answer_or_error(run, text)) for text in "abb"]
            await asyncio.to_thread(server.wait_for, 1)
            callers[1].cancel()
            return await callers[2]

    assert asyncio.run(job()).reply.text == "re b"


def test_a_job_that_fails_still_stores_its_calls_in_flight(server):
    server.script(Say("slow", delay=0.2))

    async def job():
        async with open_run("test", server.options) as run, asyncio.TaskGroup() as group:
            group.create_task(answer_or_error(run, "a"))
            await asyncio.to_thread(server.wait_for, 1)
            raise KeyError

    with pytest.raises(ExceptionGroup):
        asyncio.run(job())
    assert said(ask_all("a", max_calls=0, **server.options)[0]) == ["slow"]


def test_a_run_keeps_nothing_per_request(server):
    async def job():
        async with open_run("test", server.options | {"max_calls": 0}) as run:
            sizes = []
            for batch in range(4):
                for number in range(400):
                    request = question(f"{batch} {number}")
                    with pytest.raises(BudgetExceeded):
                        await run.model.ask(request, step="test")
                    await run.model.remember(request, Reply("ok", Stop.END), step="test")
                    await run.model.ask(request, step="test")
                    run.note_outcome(str(number), "saved", None)
                run.entries.flush()  # or the outcomes that wait for a timed write would count
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
            # A leak grows in every batch. sqlite3's list of used cursors fills and empties.
            return min(sizes[2] - sizes[1], sizes[3] - sizes[2])

    tracemalloc.start()
    try:
        assert asyncio.run(job()) < 400 * 40
    finally:
        tracemalloc.stop()


def test_callers_with_the_same_request_share_one_call(server):
    server.script("old", "new")
    for fresh, text in ((False, "old"), (True, "new")):
        answers, _ = ask_all("qqq", fresh=fresh, **server.options)
        assert (said(answers), [answer.from_ledger for answer in answers]) == ([text] * 3, [False, True, True])
    assert len(server.requests) == 2


def test_nothing_more_is_paid_once_the_ledger_stops_taking_replies(server, tmp_path):
    server.script(echo)
    ask_all("a", **server.options)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
        ledger.execute("CREATE TRIGGER full BEFORE INSERT ON replies BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    results, _ = ask_all("bcd", concurrency=1, **server.options)
    assert all(isinstance(result, StorageError) for result in results)
    assert len(server.requests) == 2


def test_an_outage_is_given_up_for_all_callers_at_once(server, quick_retries):
    server.script(lambda request: Fault(503))
    assert said(ask_all(range(300), **server.options)[0]) == ["ModelUnavailable"] * 300
    assert len(server.requests) <= 8 * 10
