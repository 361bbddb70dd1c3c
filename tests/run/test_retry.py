import time

import pytest

from cotejar import chat_json
from tests.run.extracting import ends, extract, number_in, reading, unfinished
from tests.support.orders import reader
from tests.support.scripted import Fault, Hangup, Say, ScriptedServer

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.mark.parametrize("fault", [Fault(429), Fault(500), Fault(529), Hangup(), Say("late", delay=30)])
def test_a_passing_fault_is_retried(server, fault):
    server.script(fault, "[1]")
    result = chat_json("a", timeout=0.5, **server.options)
    assert (result.value, result.usage.calls, len(server.requests)) == ([1], 1, 2)


def test_retry_after_holds_back_every_call_to_that_model(server):
    arrivals = []

    def answer(request):
        arrivals.append(time.monotonic())
        return Fault(429, retry_after=0.4) if len(arrivals) == 1 else reader(request)

    server.script(answer)
    assert ends(extract(3, server, concurrency=1)) == ["saved"] * 3
    assert arrivals[1] - arrivals[0] >= 0.4


@pytest.mark.parametrize(("wait", "options", "cause"), [(3600, {}, "3600 s"), (100, {"deadline": 60}, "--deadline")])
def test_a_wait_that_is_too_long_is_not_begun(server, wait, options, cause):
    server.script(Fault(429, retry_after=wait))
    assert ends(extract(3, server, concurrency=1, **options), cause) == [cause] * 3
    assert len(server.requests) == 1


@pytest.mark.parametrize("concurrency", [1, 8])
def test_an_outage_is_given_up_for_all_texts_at_once(server, concurrency):
    server.script(lambda request: Fault(503))
    assert ends(extract(300, server, concurrency=concurrency), "Gave up") == ["Gave up"] * 300
    assert len(server.requests) <= 8 * 10


def test_an_outage_moves_every_text_to_the_fallback(server):
    server.script(lambda request: Fault(503) if request.body["model"] == "test" else reader(request))
    done = extract(20, server, fallback="openai:spare", concurrency=1)
    assert [(one.status, one.fallback, one.model) for one in done.outcomes] == [("saved", True, "openai:spare")] * 20
    assert list(done.summary.usage_by_model) == ["openai:spare"]
    assert len(server.requests) <= 20 + 12


def test_a_server_that_is_not_listening_is_an_outage():
    with ScriptedServer() as closed:
        pass
    assert ends(extract(20, closed), "Gave up") == ["Gave up"] * 20


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("status", [500, 400])
def test_requests_that_always_fail_do_not_stop_the_others(server, concurrency, status):
    server.script(lambda request: Fault(status) if number_in(request) < 2 else reader(request))
    assert [one.status for one in extract(5, server, concurrency=concurrency).outcomes] == ["pending"] * 2 + [
        "saved"
    ] * 3


def test_failing_requests_that_fill_every_slot_do_not_pass_for_an_outage(server):
    server.script(lambda request: Fault(500) if number_in(request) < 12 else reading(delay=0.01)(request))
    assert ends(extract(30, server), "Gave up") == ["Gave up"] * 12 + ["saved"] * 18


def test_a_rate_limit_gets_more_patience_than_an_outage(server):
    server.script(*[Fault(429)] * 8, "[1]")
    assert chat_json("a", **server.options).value == [1]


@pytest.mark.parametrize(("fault", "cause"), [(Fault(401), "key"), (Fault(429, code="insufficient_quota"), "credit")])
def test_a_wrong_key_or_empty_quota_stops_later_calls_but_not_those_in_flight(server, fault, cause):
    server.script(lambda request: fault if number_in(request) == 1 else reading(delay=0.2)(request))
    extract([4], server)
    assert ends(unfinished(5, server, concurrency=2), cause) == ["saved", cause, cause, cause, "saved"]
    assert len(server.requests) == 3
    assert ends(extract(1, server, max_calls=0)) == ["saved"]


def test_a_model_that_refuses_everything_is_not_sent_the_whole_input(server):
    server.script(lambda request: Fault(404))
    assert "--model" in extract(100, server, concurrency=1).outcomes[-1].pending
    assert len(server.requests) == 25
