import time

import pytest

from cotejar.engine import retry
from tests.engine.asking import ask_all, ask_eight_at_a_time, ask_in_turn, echo, said
from tests.support.scripted import Fault, Hangup, Say, ScriptedServer


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    for name in ("FIRST_PAUSE", "LONGEST_PAUSE", "OUTAGE_PATIENCE", "RATE_LIMIT_PATIENCE"):
        monkeypatch.setattr(retry, name, getattr(retry, name) / 40)


@pytest.mark.parametrize("fault", [Fault(429), Fault(500), Fault(529), Hangup(), Say("late", delay=30)])
def test_a_passing_fault_is_retried(server, fault):
    server.script(fault, "answer")
    results, run = ask_all("a", timeout=0.5, **server.options)
    assert said(results) == ["answer"]
    assert (run.usage.calls, len(server.requests)) == (1, 2)


def test_retry_after_holds_back_every_call_to_that_model(server):
    arrivals = []

    def answer(request):
        arrivals.append(time.monotonic())
        return Fault(429, retry_after=0.4) if len(arrivals) == 1 else echo(request)

    server.script(answer)
    assert said(ask_all("abc", concurrency=1, **server.options)[0]) == ["re a", "re b", "re c"]
    assert arrivals[1] - arrivals[0] >= 0.4


@pytest.mark.parametrize(("wait", "options", "cause"), [(3600, {}, "3600 s"), (100, {"deadline": 60}, "--deadline")])
def test_a_wait_that_is_too_long_is_not_begun(server, wait, options, cause):
    server.script(Fault(429, retry_after=wait))
    results, _ = ask_in_turn("abc", **server.options, **options)
    assert said(results) == ["ModelUnavailable"] * 3
    assert cause in str(results[-1])
    assert len(server.requests) == 1


@pytest.mark.parametrize("ask", [ask_all, ask_eight_at_a_time, ask_in_turn])
def test_an_outage_is_given_up_for_all_requests_at_once(server, ask):
    server.script(lambda request: Fault(503))
    assert said(ask(range(300), **server.options)[0]) == ["ModelUnavailable"] * 300
    assert len(server.requests) <= 8 * 10


def test_an_outage_moves_every_request_to_the_fallback(server):
    server.script(lambda request: Fault(503) if request.body["model"] == "test" else echo(request))
    answers, run = ask_in_turn(range(20), fallback="openai:spare", **server.options)
    assert all(answer.fallback and answer.model == "openai:spare" for answer in answers)
    assert list(run.usage_by_model) == ["openai:spare"]
    assert len(server.requests) <= 20 + 12


def test_a_server_that_is_not_listening_is_an_outage():
    with ScriptedServer() as closed:
        pass
    assert said(ask_all(range(20), **closed.options)[0]) == ["ModelUnavailable"] * 20


@pytest.mark.parametrize("ask", [ask_all, ask_in_turn])
@pytest.mark.parametrize("status", [500, 400])
def test_requests_that_always_fail_do_not_stop_the_others(server, ask, status):
    server.script(lambda request: Fault(status) if request.last in "ab" else echo(request))
    results, _ = ask("abcde", **server.options)
    assert [isinstance(result, Exception) for result in results] == [True, True, False, False, False]


def test_failing_requests_that_fill_every_slot_do_not_pass_for_an_outage(server):
    server.script(lambda request: Fault(500) if int(request.last) < 12 else Say("ok", delay=0.01))
    results, _ = ask_eight_at_a_time(range(30), **server.options)
    assert said(results) == ["ModelUnavailable"] * 12 + ["ok"] * 18


def test_a_rate_limit_gets_more_patience_than_an_outage(server):
    server.script(*[Fault(429)] * (retry.MOST_FAULTS + 1), "answer")
    assert said(ask_all("a", **server.options)[0]) == ["answer"]


@pytest.mark.parametrize(
    ("fault", "error"),
    [(Fault(401), "AuthenticationFailed"), (Fault(429, code="insufficient_quota"), "QuotaExhausted")],
)
def test_a_wrong_key_or_empty_quota_stops_later_calls_but_not_those_in_flight(server, fault, error):
    server.script(lambda request: fault if request.last == "b" else Say(echo(request), delay=0.2))
    ask_all("z", **server.options)
    results, _ = ask_all("abcdz", concurrency=2, **server.options)
    assert said(results) == ["re a", error, error, error, "re z"]
    assert len(server.requests) == 3
    assert ask_all("a", max_calls=0, **server.options)[0][0].from_ledger


def test_a_model_that_refuses_everything_is_not_sent_the_whole_input(server):
    server.script(lambda request: Fault(404))
    results, _ = ask_in_turn(range(100), **server.options)
    assert "--model" in str(results[-1])
    assert len(server.requests) == retry.REFUSALS_TO_BLAME_MODEL
