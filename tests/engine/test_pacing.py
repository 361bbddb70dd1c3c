import asyncio
import threading
import time

from cotejar.engine import pacing, retry
from cotejar.engine.run import open_run
from tests.engine.asking import answer_or_error, ask_all, echo, said
from tests.support.scripted import Fault, Say


def test_calls_in_flight_shrink_to_what_the_server_takes_and_grow_back(server, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_PAUSE", 0.005)
    room, refused = threading.Semaphore(3), []

    def answer(request):
        if len(server.requests) > 200:
            return Say("ok", delay=0.05)
        if not room.acquire(blocking=False):
            refused.append(request)
            server.most_in_flight = 0
            return Fault(429)
        time.sleep(0.02)
        room.release()
        return "ok"

    server.script(answer)
    answers, _ = ask_all(range(300), concurrency=24, **server.options)
    assert said(answers) == ["ok"] * 300
    assert len(refused) < 90
    assert server.most_in_flight > 6


def test_requests_a_minute(server, monkeypatch):
    monkeypatch.setattr(pacing, "MINUTE", 1.0)
    server.script(echo)
    began = time.monotonic()
    ask_all(range(6), rpm=10, **server.options)
    assert time.monotonic() - began >= 0.5


def test_tokens_a_minute_count_what_was_used(server):
    server.script(lambda _: Say("ok", input_tokens=10, output_tokens=90))
    answers, run = ask_all(range(30), tpm=1000, deadline=3, **server.options)
    assert (run.usage.calls, set(said(answers))) == (9, {"ok", "DeadlinePassed"})
    assert said(ask_all(["x" * 2000], tpm=1000, **server.options)[0]) == ["BudgetExceeded"]


def test_runs_on_one_ledger_do_not_send_the_same_request_at_once(server):
    server.script(lambda _: Say("ok", delay=0.2))

    async def one():
        async with open_run("test", server.options) as run:
            return await answer_or_error(run, "same")

    async def both():
        return await asyncio.gather(one(), one())

    assert (said(asyncio.run(both())), len(server.requests)) == (["ok", "ok"], 1)
