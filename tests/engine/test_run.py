import asyncio
import gc
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from cotejar.core.errors import BudgetExceeded, InputError, StorageError
from cotejar.core.model import Reply, Stop, Usage
from cotejar.engine.run import open_run
from tests.engine.asking import answer_or_error, ask_all, ask_in_turn, echo, question, said
from tests.support.scripted import Fault, Say, ScriptedServer

GONE = Fault(503, retry_after=600)


def test_a_rerun_pays_only_for_what_is_new(server):
    server.script(echo)
    _, first = ask_all(range(5), **server.options)
    answers, second = ask_all(range(7), **server.options)
    assert said(answers) == [f"re {number}" for number in range(7)]
    assert [answer.from_ledger for answer in answers] == [True] * 5 + [False] * 2
    assert (first.usage.calls, second.usage.calls, len(server.requests)) == (5, 2, 7)
    assert second.usage_by_model == {"openai:test": second.usage}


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


@pytest.mark.parametrize("ask", [ask_all, ask_in_turn])
def test_identical_requests_are_asked_once_and_a_fresh_reply_replaces_the_old(server, ask):
    server.script("old", "new")
    assert said(ask("qqq", **server.options)[0]) == ["old"] * 3
    assert said(ask("qqq", fresh=True, **server.options)[0]) == ["new"] * 3
    assert said(ask("q", **server.options)[0]) == ["new"]
    assert len(server.requests) == 2


def test_a_failed_call_is_not_stored_and_does_not_erase_an_older_reply(server):
    server.script(Fault(404), "answer", Fault(404))
    results = [ask_all("q", fresh=fresh, **server.options)[0][0] for fresh in (False, False, True, False)]
    assert said(results) == ["ModelError", "answer", "ModelError", "answer"]


def test_concurrency_is_reached_and_not_passed(server):
    server.script(lambda request: Say("ok", delay=0.1))
    ask_all(range(9), concurrency=3, **server.options)
    assert server.most_in_flight == 3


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


def test_nothing_more_is_paid_once_the_ledger_stops_taking_replies(server, tmp_path):
    server.script(echo)
    ask_all("a", **server.options)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
        ledger.execute("CREATE TRIGGER full BEFORE INSERT ON replies BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    results, _ = ask_all("bcd", concurrency=1, **server.options)
    assert all(isinstance(result, StorageError) for result in results)
    assert len(server.requests) == 2


def test_ledger_hits_are_recorded_too_and_replay_is_free_and_says_so(server, tmp_path):
    server.script(echo)
    recording = tmp_path / "replies.jsonl"
    ask_all("a", **server.options)
    ask_in_turn("aba", record=recording, **server.options)
    results, run = ask_all("abc", model=f"replay:{recording}", max_calls=0, max_cost=0)
    assert said(results) == ["re a", "re b", "ReplayMiss"]
    assert results[0].recorded
    assert run.usage == Usage()


def test_a_prompt_that_was_too_long_is_too_long_again_on_replay(server, tmp_path):
    server.script(Fault(400, code="context_length_exceeded"))
    ask_all("a", record=tmp_path / "replies.jsonl", **server.options)
    assert said(ask_all("a", model=f"replay:{tmp_path / 'replies.jsonl'}")[0]) == ["PromptTooLong"]


def test_a_recording_that_cannot_be_written_is_refused_before_any_call(server, tmp_path):
    with pytest.raises(InputError, match="recording"):
        ask_all("a", record=tmp_path, **server.options)
    assert not server.requests


def test_the_ledger_is_never_taken_for_the_recording(server, tmp_path):
    with pytest.raises(InputError, match="--record"):
        ask_all("a", record=tmp_path / "ledger.sqlite", **server.options)


def test_a_fallback_says_so_and_never_stands_in_for_the_live_model_later(server, tmp_path):
    recording = tmp_path / "replies.jsonl"
    server.script("recorded", GONE, "live")
    ask_all("a", record=recording, ledger=tmp_path / "other.sqlite", **server.options)
    options = server.options | {"fallback": f"replay:{recording}"}
    (during,), _ = ask_all("a", **options)
    (after,), _ = ask_all("a", **options)
    assert (during.reply.text, during.fallback, during.recorded) == ("recorded", True, True)
    assert during.model == options["fallback"]
    assert (after.reply.text, after.fallback, after.recorded) == ("live", False, False)


def test_a_wrong_key_is_not_hidden_by_the_fallback(server):
    server.script(Fault(401), "from the fallback")
    assert said(ask_all("a", fallback="openai:spare", **server.options)[0]) == ["AuthenticationFailed"]


@pytest.mark.parametrize(
    ("main", "second", "shares"),
    [("openai:a", "openai:b", True), ("local", "openai:b", True), ("ollama:a", "openai:b", False)],
)
def test_base_url_reaches_a_second_model_only_of_its_own_provider(server, main, second, shares):
    async def job():
        async with open_run("test", {"model": main, "base_url": server.url}) as run:
            return run.open_model(second).endpoint

    assert (asyncio.run(job()) == server.url) == shares


def test_base_url_without_a_model_is_refused_instead_of_starting_the_embedded_one(server):
    (error,), _ = ask_all("a", base_url=server.url, max_calls=0)
    assert isinstance(error, InputError)
    assert "--model openai:NAME" in str(error)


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
                run.entries.set_status("unfinished")  # or the outcomes that wait for a timed write would count
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
            # A leak grows in every batch. sqlite3's list of used cursors fills and empties.
            return min(sizes[2] - sizes[1], sizes[3] - sizes[2])

    tracemalloc.start()
    try:
        assert asyncio.run(job()) < 400 * 40
    finally:
        tracemalloc.stop()
