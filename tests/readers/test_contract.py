"""What every reader must do. A new reader is one more entry of `READERS`."""

import asyncio

import pytest

from cotejar import Text
from cotejar.checks.decide import Reading
from cotejar.checks.draft import make_draft
from cotejar.pipeline import Pipeline, open_pipeline
from cotejar.readers.base import BaseReader
from cotejar.run import open_run
from cotejar.task import make_task
from tests.support.embedded import SMALL
from tests.support.lessons import taught
from tests.support.orders import FIELDS, order, reader

TEXTS = ["Mandad 4 gomas.", "¿Hay reunión hoy?", "Para el aula de música, 12 tizas.", "🙂"]


def chat(server):
    server.script(reader)
    return {}, server.options


def form(server):
    return {}, {"model": SMALL}


def cascade(server):
    server.script(lambda request: reader(request) if request.body["model"] == "strong" else order("sillas", 9))
    return {"escalate": "openai:strong"}, server.options


def learnt(server):
    return {"reader": taught()}, {"model": "none"}


READERS = [chat, cascade, learnt, pytest.param(form, marks=pytest.mark.embedded)]


def read(task, options, *piles):
    """The readers' fingerprints, their drafts, and the outcomes of each pile, whose texts are read side by side."""

    async def job():
        async with open_run("test", options) as run:
            with open_pipeline(run, task) as pipeline:
                checked = []
                for one in pipeline.readers:  # each is offered whatever was made of its reading
                    one.read_again = lambda made, again=one.read_again: checked.append(made) or again(made)
                outcomes = [await asyncio.gather(*(pipeline.settle(Text("", one)) for one in pile)) for pile in piles]
                drafts = [draft for one in checked for draft in one.reading.drafts]
                return [one.fingerprint for one in pipeline.readers], drafts, outcomes

    return asyncio.run(job())


@pytest.mark.parametrize("make", READERS)
def test_a_reader_keeps_the_contract(make, server):
    own, options = make(server)
    task = make_task(FIELDS, **own)
    fingerprints, drafts, (together, *alone) = read(task, options, TEXTS, *([text] for text in TEXTS))
    assert all(fingerprints)
    assert fingerprints == read(task, options)[0]
    assert drafts
    for draft in drafts:
        assert draft.data.keys() <= task.schema.fields.keys()
        assert all(0 <= confidence <= 1 for confidence in draft.confidences.values())
        assert all(0 <= start < end <= len(draft.source.text) for start, end in draft.spans(()))
    for text, outcome, [again] in zip(TEXTS, together, alone, strict=True):
        assert outcome.text.text == text
        assert outcome.records or outcome.rejections, "every text is saved or rejected"
        assert outcome == again, "its neighbours change nothing"
        for record in outcome.records:
            assert not task.schema.problems(record.data)
            assert {"item", "quantity"} <= record.evidence["spans"].keys()
        for rejection in outcome.rejections:
            assert rejection.objections
            assert rejection.worded("es") != rejection.worded("en")


class Guesser(BaseReader):
    """All that a new reader needs. It tries its next record for as long as there are objections."""

    fingerprint = "guesser"

    def __init__(self, task, *records):
        self.task, self.records, self.told = task, list(records), []

    async def read(self, source):
        return Reading(self.task, source, [make_draft(self.records.pop(0), self.task.schema, source)])

    async def read_again(self, checked):
        self.told += [objection.code for objection in checked.objections[0]]
        return await self.read(checked.reading.source) if checked.objections[0] and self.records else None


def test_a_reader_is_given_the_objections_and_then_the_next_reader_the_text():
    task = make_task(FIELDS)
    first, second = Guesser(task, order("tizas", 4), order("gomas", 5)), Guesser(task, order("gomas", 4))
    outcome = asyncio.run(Pipeline(task, [first, second, Guesser(task)]).settle(Text("", TEXTS[0])))
    assert list(dict.fromkeys(first.told)) == ["text_not_found", "number_not_found"]
    assert ([record.data for record in outcome.records], outcome.escalated) == ([order("gomas", 4)], True)
