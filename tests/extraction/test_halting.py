import time

from pydantic import BaseModel

import cotejar
from cotejar.extraction import stream
from cotejar.extraction.stream import TRIED_ONE_IN
from cotejar.pipeline import Pipeline
from tests.support.orders import FIELDS, pile, reader


class Order(BaseModel):
    """Its verdicts are never cached, so a rerun has to find each reply."""

    item: str
    quantity: int


def test_a_spent_budget_leaves_the_rest_pending_without_working_on_it(server, monkeypatch):
    server.script(reader)
    texts, asked, settle = [*pile(3000), " "], [], Pipeline.settle
    cotejar.extract(texts[2500:2503], FIELDS, **server.options)
    monkeypatch.setattr(Pipeline, "settle", lambda *args: asked.append(1) or settle(*args))
    done = cotejar.extract(texts, FIELDS, max_calls=2, **server.options)
    assert (done.summary.saved, done.summary.rejected, done.summary.pending) == (5, 1, 2995)
    assert [outcome.text.text for outcome in done.outcomes] == texts
    assert "--max-calls 2" in done.outcomes[-2].pending
    assert len(asked) < 1000


def test_a_later_stretch_that_the_ledger_can_answer_is_found(server):
    server.script(reader)
    texts = pile(500)
    cotejar.extract(texts[380:], Order, **server.options)
    # One call at a time keeps the pipeline from reading far ahead.
    options = {**server.options, "concurrency": 1}
    assert cotejar.extract(texts, Order, max_calls=0, **options).summary.saved == 120
    assert 120 - TRIED_ONE_IN < cotejar.extract(texts, Order, max_calls=1, **options).summary.saved < 120


def test_a_slow_input_is_read_while_no_call_could_time_out(server, monkeypatch):
    monkeypatch.setattr(stream, "SLOW_READ_SECONDS", 0.02)
    server.script(reader)
    answered_when_read = []

    def scans():
        for text in pile(7):
            time.sleep(0.03)
            answered_when_read.append(len(server.requests))
            yield text

    assert cotejar.extract(scans(), FIELDS, concurrency=3, **server.options).summary.saved == 7
    assert answered_when_read[2:] == [1, 1, 4, 4, 4]
