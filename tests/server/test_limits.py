import asyncio
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from cotejar.server import app as receiving
from cotejar.server.replies import Refusal
from tests.support.orders import FIELDS, pile, reader
from tests.support.scripted import Say
from tests.support.service import Served

CHAT = {"messages": [{"role": "user", "content": "Hola"}]}


def test_stalled_uploads_keep_no_job_waiting(service, model):
    model.script(reader)
    with ExitStack() as stalled:
        for _ in range(8):
            line = stalled.enter_context(socket.create_connection(("127.0.0.1", urlsplit(service.url).port)))
            line.sendall(b"POST /api/extract HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000\r\n\r\n{")
        response = service.http.post("/api/extract", json={"texts": pile(1), "fields": FIELDS}, timeout=20)
        assert service.ended(response.headers["Location"])["result"]["saved"] == 1


def sending(*pieces, pause=0.0):
    left = list(pieces)

    async def receive():
        await asyncio.sleep(pause)
        return {"type": "http.request", "body": left.pop(0), "more_body": bool(left)}

    return receive


@pytest.mark.parametrize("pause", [60, 0.02], ids=["silent", "dripping"])
def test_a_body_that_stalls_is_refused(monkeypatch, pause):
    monkeypatch.setattr(receiving, "SECONDS_OF_SILENCE", 0.05)

    async def upload():
        async with receiving.Bodies(10**6).received(sending(*[b" "] * 100, pause=pause), 10**6):
            pass

    with pytest.raises(Refusal) as refused:
        asyncio.run(upload())
    assert refused.value.status == 408


def test_bodies_share_the_room_on_disk_and_give_it_back():
    bodies, half = receiving.Bodies(3_000_000), bytes(range(250)) * 4000

    async def upload():
        async with bodies.received(sending(half, half), 10**7) as receive:
            with pytest.raises(Refusal, match="Too many"):
                async with bodies.received(sending(half, half), 10**7):
                    pass
            return [await receive(), await receive()]

    for _ in range(2):
        first, last = asyncio.run(upload())
        assert (first["body"] + last["body"], first["more_body"], last["more_body"]) == (2 * half, True, False)


def test_one_budget_holds_for_all_jobs_and_routes_and_outlasts_a_restart(server):
    server.script(reader)
    with Served(*server.args, "--total-calls", 7) as served:
        assert served.post("/v1/chat/completions", **CHAT).status_code == 200
        jobs = [served.submit(texts=pile(4, 4 * n), fields=FIELDS) for n in range(3)]
        ended = [served.ended(job) for job in jobs]
        assert (sum(job["result"]["saved"] for job in ended), len(server.requests)) == (6, 7)
        assert "--total-calls 7" in ended[-1]["error"]
    with Served(*server.args, "--total-calls", 9) as served:
        assert [served.post("/v1/chat/completions", **CHAT).status_code for _ in range(3)] == [200, 200, 402]


def test_calls_at_once_cannot_pass_the_total_cost_together(server):
    server.script(lambda _: Say("null", delay=0.05, input_tokens=100, output_tokens=1000))
    prices = ("--price", "0,1000", "--max-output-tokens", 1000)
    with Served(*server.args, *prices, "--total-cost", 3.5) as served:
        jobs = [served.submit(texts=pile(4, 4 * n), fields=FIELDS) for n in range(2)]
        assert sum(served.ended(job)["calls"] for job in jobs) == len(server.requests) == 3
