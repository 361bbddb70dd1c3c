"""What every reader must do. A new reader is one more entry of `READERS`."""

import asyncio

import pytest

from cotejar.core.texts import Text
from cotejar.engine.run import open_run
from cotejar.records.outcomes import Record
from cotejar.records.readers.choosing import choose_readers
from cotejar.records.task import make_task
from cotejar.text.source import Source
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
    """The reader's fingerprint, and its readings of each pile, whose texts are read side by side."""

    async def job():
        async with open_run("test", options) as run:
            readers = choose_readers(run, task)
            one = readers if len(readers.readers) > 1 else readers.readers[0]
            sources = ([Source.of(Text("", text)) for text in pile] for pile in piles)
            return one.fingerprint, [await asyncio.gather(*map(one.read, pile)) for pile in sources]

    return asyncio.run(job())


@pytest.mark.parametrize("make", READERS)
def test_a_reader_keeps_the_contract(make, server):
    own, options = make(server)
    task = make_task(FIELDS, **own)
    fingerprint, (together, *alone) = read(task, options, TEXTS, *([text] for text in TEXTS))
    assert fingerprint
    assert fingerprint == read(task, options)[0]
    assert any(reading.drafts for reading in together)
    for text, reading, [again] in zip(TEXTS, together, alone, strict=True):
        assert reading.source.text == text
        assert reading.results, "every text is saved or rejected"
        assert reading.results == again.results, "its neighbours change nothing"
        for draft in reading.drafts:
            assert draft.data.keys() <= task.schema.fields.keys()
            assert all(0 <= confidence <= 1 for confidence in draft.confidences.values())
            assert all(0 <= start < end <= len(text) for start, end in draft.spans(()))
        for result in reading.results:
            if isinstance(result, Record):
                assert not task.schema.problems(result.data)
                assert {"item", "quantity"} <= result.evidence["spans"].keys()
            else:
                assert result.objections
                assert result.worded("es") != result.worded("en")
