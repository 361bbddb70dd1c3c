import asyncio

import pytest

from cotejar.core.errors import InputError
from cotejar.engine.run import open_run
from tests.engine.asking import answer_or_error, ask_all, ask_in_turn, echo, said
from tests.support.scripted import Fault, Say, ScriptedServer


def test_concurrent_calls_stop_exactly_at_max_calls(server):
    server.script(echo)
    results, run = ask_all(range(30), max_calls=5, concurrency=16, **server.options)
    assert said(results).count("BudgetExceeded") == 25
    assert run.usage.calls == len(server.requests) == 5


def test_retries_count_against_max_calls(server):
    server.script(lambda request: Fault(500))
    results, run = ask_all("ab", max_calls=3, **server.options)
    assert said(results) == ["BudgetExceeded"] * 2
    assert (len(server.requests), run.usage.calls) == (3, 0)


@pytest.mark.parametrize("limit", ["max_calls", "max_tokens", "deadline"])
def test_ledger_hits_are_served_when_the_budget_is_spent(server, limit):
    server.script(echo)
    ask_all("b", **server.options)
    results, _ = ask_in_turn("abc", **server.options, **{limit: 0})
    stop = "DeadlinePassed" if "deadline" in limit else "BudgetExceeded"
    assert said(results) == [stop, "re b", stop]
    assert "--" + limit.replace("_", "-") in str(results[0])


def test_replies_that_fill_their_cap_stay_within_max_tokens(server):
    server.script(lambda request: Say("x", stop="length", input_tokens=5, output_tokens=100, delay=0.02))
    results, run = ask_all(range(10), max_tokens=450, **server.options)
    assert run.usage.input_tokens + run.usage.output_tokens == 420
    assert "--max-output-tokens" in str(results[-1])


def test_a_call_waits_for_reservations_that_will_not_be_used(server):
    server.script(lambda request: Say("x", input_tokens=5, output_tokens=5, delay=0.02))
    results, _ = ask_all(range(10), max_tokens=210, **server.options)
    assert said(results) == ["x"] * 10
    assert server.most_in_flight == 1


def test_the_budget_does_not_change_the_request(server):
    server.script(echo)
    ask_all("a", max_tokens=120, **server.options)
    assert ask_all("a", **server.options)[0][0].from_ledger
    assert server.requests[0].cap == 100


def test_a_call_that_timed_out_is_taken_as_billed(server):
    server.script(Say("late", delay=30), "in time")
    assert said(ask_all("a", max_tokens=200, timeout=0.2, **server.options)[0]) == ["BudgetExceeded"]


def test_cost_stays_within_max_cost(server):
    server.script(lambda request: Say("x", stop="length", input_tokens=5, output_tokens=1000, delay=0.02))
    options = server.options | {"model": "openai:gpt-4o"}
    _, one = ask_all(["first"], cap=1000, **options)
    results, run = ask_all(range(10), cap=1000, max_cost=one.usage.cost * 3.5, **options)
    assert run.usage.cost == pytest.approx(one.usage.cost * 3)
    assert said(results).count("BudgetExceeded") == 7


@pytest.mark.parametrize("models", [{}, {"model": "openai:gpt-4o", "fallback": "openai:test"}])
def test_max_cost_needs_every_price(server, models):
    with pytest.raises(InputError, match="price of openai:test"):
        ask_all("a", max_cost=1, **server.options | models)
    assert not server.requests


def test_the_deadline_cuts_a_call_that_hangs(server):
    with ScriptedServer() as warm_up:
        ask_all("a", **warm_up.options)  # imports the SDK, which would use up a short deadline
    server.script("quick", Say("late", delay=60))

    async def job():
        async with open_run("test", server.options | {"deadline": 1.5}) as run:
            return [await answer_or_error(run, text) for text in "abc"]

    assert said(asyncio.run(job())) == ["quick", "DeadlinePassed", "DeadlinePassed"]
    assert len(server.requests) == 2
