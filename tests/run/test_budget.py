from contextlib import closing

import pytest

from cotejar import BudgetExceeded, InputError, Usage
from cotejar.ledger.database import Database
from cotejar.models.wrappers.budget import TotalBudget, Totals
from tests.run.extracting import ends, extract, reading
from tests.support.orders import reader
from tests.support.scripted import Fault, Say, ScriptedServer

# So large that the prompt, which is set aside too, makes no difference.
CAP = {"max_output_tokens": 10_000}


def test_concurrent_calls_stop_exactly_at_max_calls(server):
    server.script(reader)
    done = extract(30, server, max_calls=5, concurrency=16)
    assert ends(done, "--max-calls").count("--max-calls") == 25
    assert done.summary.usage.calls == len(server.requests) == 5


def test_retries_count_against_max_calls(server):
    server.script(lambda request: Fault(500))
    done = extract(2, server, max_calls=3)
    assert ends(done, "--max-calls") == ["--max-calls"] * 2
    assert (len(server.requests), done.summary.usage.calls) == (3, 0)


@pytest.mark.parametrize("limit", ["max_calls", "max_tokens", "deadline"])
def test_ledger_hits_are_served_when_the_budget_is_spent(server, limit):
    server.script(reader)
    extract([1], server)
    flag = "--" + limit.replace("_", "-")
    assert ends(extract(3, server, **{limit: 0}), flag) == [flag, "saved", flag]


def test_replies_that_nearly_fill_their_cap_stay_within_max_tokens(server):
    server.script(reading(input_tokens=500, output_tokens=9900, delay=0.02))
    done = extract(10, server, max_tokens=45_000, **CAP)
    assert done.summary.usage.input_tokens + done.summary.usage.output_tokens == 4 * 10_400
    assert "--max-output-tokens" in done.summary.pending_cause


def test_a_call_waits_for_reservations_that_will_not_be_used(server):
    server.script(reading(input_tokens=5, output_tokens=5, delay=0.02))
    assert ends(extract(10, server, max_tokens=19_000, **CAP)) == ["saved"] * 10
    assert server.most_in_flight == 1


def test_the_budget_does_not_change_the_request(server):
    server.script(reader)
    extract(1, server, max_tokens=12_000, **CAP)
    assert ends(extract(1, server, **CAP)) == ["saved"]
    assert [request.cap for request in server.requests] == [10_000]


def test_a_call_that_timed_out_is_taken_as_billed(server):
    server.script(Say("late", delay=30), reader)
    assert ends(extract(1, server, max_tokens=19_000, timeout=0.2, **CAP), "--max-tokens") == ["--max-tokens"]


def test_cost_stays_within_max_cost(server):
    server.script(reading(input_tokens=5, output_tokens=9900, delay=0.02))
    cost = extract([10], server, model="openai:gpt-4o", **CAP).summary.usage.cost
    done = extract(10, server, model="openai:gpt-4o", max_cost=cost * 3.5, **CAP)
    assert done.summary.usage.cost == pytest.approx(cost * 3)
    assert ends(done, "--max-cost").count("--max-cost") == 7


@pytest.mark.parametrize("models", [{}, {"model": "openai:gpt-4o", "fallback": "openai:test"}])
def test_max_cost_needs_every_price(server, models):
    with pytest.raises(InputError, match="price of openai:test"):
        extract(1, server, max_cost=1, **models)
    assert not server.requests


def test_the_deadline_cuts_a_call_that_hangs(server):
    with ScriptedServer() as warm_up:
        extract(1, warm_up)  # imports the HTTP client, which would use up a short deadline
    server.script(reader, Say("late", delay=60))
    done = extract(3, server, deadline=1.5, concurrency=1)
    assert ends(done, "of --deadline are over") == ["saved", *["of --deadline are over"] * 2]
    assert len(server.requests) == 2


@pytest.mark.parametrize(("per", "has_room"), [("day", True), ("month", True), ("ever", False)])
def test_a_service_s_total_counts_its_period_and_the_calls_in_flight(tmp_path, per, has_room):
    one_call = Usage(1, 50, 10)
    with closing(Database(tmp_path / "ledger")) as database:
        database.write("INSERT INTO spending VALUES ('2020-01-31', 1, 60, 0)")
        budget = TotalBudget(Totals(tokens=100, per=per), database)
        if has_room:
            assert budget.has_room(one_call)
            budget.reserve(one_call)
            assert not budget.has_room(one_call)
            budget.settle(one_call, one_call)
        with pytest.raises(BudgetExceeded, match="40 is left"):
            budget.has_room(one_call)
