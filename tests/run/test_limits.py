import asyncio
import threading
import time

from cotejar import achat_json
from cotejar.models.wrappers import limits, retry
from tests.run.extracting import ends, extract, reading
from tests.support.orders import reader
from tests.support.scripted import Fault, Say


def test_calls_in_flight_shrink_to_what_the_server_takes_and_grow_back(server, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_PAUSE", 0.005)
    room, refused = threading.Semaphore(3), []

    def answer(request):
        if len(server.requests) > 200:
            return reading(delay=0.1)(request)
        if not room.acquire(blocking=False):
            refused.append(request)
            server.most_in_flight = 0
            return Fault(429)
        time.sleep(0.02)
        room.release()
        return reader(request)

    server.script(answer)
    assert ends(extract(300, server, concurrency=24)) == ["saved"] * 300
    assert len(refused) < 90
    assert server.most_in_flight > 6


def test_requests_a_minute(server, monkeypatch):
    monkeypatch.setattr(limits, "MINUTE", 1.0)
    arrivals = []
    server.script(lambda request: arrivals.append(time.monotonic()) or reader(request))
    began = time.monotonic()
    extract(6, server, rpm=10)
    assert arrivals[-1] - began >= 0.5


def test_tokens_a_minute_count_what_was_used(server):
    server.script(reading(input_tokens=1000, output_tokens=9000))
    done = extract(30, server, tpm=100_000, max_output_tokens=10_000, deadline=3)
    assert (done.summary.usage.calls, set(ends(done, "--deadline"))) == (9, {"saved", "--deadline"})
    assert ends(extract([30], server, tpm=10), "more than --tpm") == ["more than --tpm"]


def test_runs_on_one_ledger_do_not_send_the_same_request_at_once(server):
    server.script(lambda _: Say("[1]", delay=0.2))

    async def both():
        return await asyncio.gather(achat_json("same", **server.options), achat_json("same", **server.options))

    assert ([result.value for result in asyncio.run(both())], len(server.requests)) == ([[1], [1]], 1)
