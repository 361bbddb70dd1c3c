"""`--learn`: the model reads the first texts, and a reader that is taught from its records takes over.

The pile goes in rounds of fixed sizes. A round's reader is taught from the rounds before it, and its sample is chosen
by hash. Nothing depends on timing, so a stopped run asks the same questions again, and the ledger has their answers.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from cotejar.evaluation.scores import score_text
from cotejar.extraction.job import Engine
from cotejar.extraction.stream import stream
from cotejar.extraction.summary import AIM, ReaderAgreement
from cotejar.label import Label
from cotejar.labels.answers import Answers
from cotejar.learning.api import usable
from cotejar.learning.teach import teach
from cotejar.messages import joined, tr
from cotejar.outcome import Outcome, Reason
from cotejar.pipeline import open_pipeline
from cotejar.readers.learnt.features import is_readable
from cotejar.readers.learnt.reader import text_hash
from cotejar.readers.learnt.report import LEAST_RECORDS
from cotejar.run import Run
from cotejar.task import Task
from cotejar.text.message import Text

log = logging.getLogger(__name__)

_FIRST_ROUNDS, _ROUND = (60, 60, 80, 100, 150), 250
_ROUND_CHARACTERS = 2_000_000
# One text in this many is checked. If two of them differ, as many again are.
_ONE_IN, _LEAST_SAMPLE = 25, 5
# It is taught again once it has this many times the labels, or this many new ones.
_GROWTH, _NEW_LABELS = 1.4, 1000
_MOST_LABELS = 3000
_A_PERSON_COUNTS = 4.0
# With more of a round pending than this, the model is out of reach or of budget.
_MOST_PENDING = 0.05

_Settled = dict[int, Outcome[Any]]


class Apprentice:
    def __init__(
        self, run: Run, task: Task, answers: Answers | None, agreement: ReaderAgreement, save_as: Path | None
    ) -> None:
        self._run, self._agreement, self._save_as = run, agreement, save_as
        self._task, self._reader = replace(task, reader=None), task.reader
        self._answers = answers
        labels = usable([*task.examples, *(answers.all() if answers else ())], task, log.warning)
        self._of_people = {label.text: replace(label, weight=_A_PERSON_COUNTS) for label in labels}
        self._of_model: dict[str, Label] = {}
        self._new_labels = len(self._of_people)

    async def outcomes(self, texts: Iterable[Text]) -> AsyncGenerator[Outcome[Any]]:
        waiting = iter(texts)
        for size in chain(_FIRST_ROUNDS, repeat(_ROUND)):
            if not (batch := [*_some(waiting, size)]):
                break
            if self._new_labels >= min((_GROWTH - 1) * self._agreement.labels, _NEW_LABELS):
                await self._teach(least=LEAST_RECORDS)
            causes = []
            async with aclosing(self._round(batch)) as outcomes:
                async for outcome in outcomes:
                    causes += [outcome.pending] if outcome.pending else []
                    yield outcome
            if len(causes) > _MOST_PENDING * len(batch):
                # The reader would go on unchecked, and be another one than when the run is resumed.
                for text in waiting:
                    yield Outcome(text, pending=causes[0])
                return
        if self._save_as:
            await self._save(self._save_as)

    async def _round(self, texts: Sequence[Text]) -> AsyncGenerator[Outcome[Any]]:
        read = await self._read(texts)
        sure = {at: one for at, one in read.items() if one.is_settled}
        checked, fallen = await self._check(sure)
        self._agreement.handed_back += len(sure.keys() - checked) * fallen
        for outcome in checked.values():
            self._note(outcome, 1 if fallen else len(sure) / len(checked))
        settled = checked if fallen else sure | checked
        async with aclosing(self._ask(text for at, text in enumerate(texts) if at not in settled)) as asked:
            for at in range(len(texts)):
                if at not in settled:
                    self._note(outcome := await anext(asked), 1)
                    settled[at] = replace(outcome, unfamiliar=at in read and read[at].unfamiliar)
                yield settled[at]

    async def _read(self, texts: Sequence[Text]) -> _Settled:
        """By the reader alone. A text that a person or the model has answered keeps that answer."""
        if self._reader is None or self._reader.threshold >= 1:
            return {}
        fresh = {
            at: text
            for at, text in enumerate(texts)
            if is_readable(text.text)
            and not (self._answers and (text.text in self._of_model or self._answers.find(text)))
        }
        task = replace(self._task, reader=self._reader, min_confidence=None, pack=1)
        with open_pipeline(self._run, task, [self._reader.bound(task)]) as pipeline:
            async with aclosing(stream(pipeline, fresh.values(), self._run.settings.concurrency)) as read:
                return dict(zip(fresh, [outcome async for outcome in read], strict=True))

    async def _check(self, sure: _Settled) -> tuple[_Settled, bool]:
        """The model's outcomes for a sample of what the reader settled, and whether agreement has fallen."""
        distinct = {one.text.text: at for at, one in sure.items()}
        order = [distinct[text] for text in sorted(distinct, key=text_hash)]
        size = max(len(order) // _ONE_IN, _LEAST_SAMPLE)
        checked: _Settled = {}
        agreements: list[bool] = []
        for sample in (order[:size], order[size : 2 * size]):
            async with aclosing(self._ask(sure[at].text for at in sample)) as asked:
                checked |= dict(zip(sample, [outcome async for outcome in asked], strict=True))
            agreements += [self._agree(sure[at], checked[at]) for at in sample if _can_teach(checked[at])]
            if agreements.count(False) < 2:
                break
        self._agreement.note(agreements)
        unchecked = all(outcome.pending for outcome in checked.values())
        return checked, bool(checked) and (unchecked or self._agreement.has_fallen(agreements))

    def _agree(self, ours: Outcome[Any], theirs: Outcome[Any]) -> bool:
        score = score_text([one.data for one in ours.records], [one.data for one in theirs.records], self._task.schema)
        return all(score.right) and not score.missed

    def _ask(self, texts: Iterable[Text]) -> AsyncGenerator[Outcome[Any]]:
        return Engine().outcomes(self._run, self._task, texts, self._answers)

    def _note(self, outcome: Outcome[Any], stands_for: float) -> None:
        # What a person marked wrong teaches nothing.
        outcome = self._answers.applied_to(outcome) if self._answers else outcome
        text, fields = outcome.text, tuple(self._task.schema.fields)
        is_new = text.text not in self._of_people and text.text not in self._of_model
        if is_new and _can_teach(outcome) and is_readable(text.text):
            records = tuple({name: record.data.get(name) for name in fields} for record in outcome.records)
            self._of_model[text.text] = Label(text.text, records, fields, text.reference_date, stands_for=stands_for)
            self._new_labels += 1
            if len(self._of_model) > _MOST_LABELS:
                del self._of_model[next(iter(self._of_model))]

    async def _teach(self, least: int) -> None:
        labels, stopped = [*self._of_people.values(), *self._of_model.values()], threading.Event()
        if sum(bool(one.records) for one in labels) < least:
            return

        def on_step(done: int, total: int) -> None:
            if stopped.is_set():
                raise asyncio.CancelledError

        try:
            reader = await asyncio.to_thread(teach, self._task, labels, aim=AIM, with_half=False, on_step=on_step)
        finally:
            stopped.set()
        given = None if self._agreement.times_taught or self._agreement.handed_back else self._reader
        if given is None or reader.report.settled > given.report.settled:
            if not self._agreement.times_taught and reader.report.unlearnt:
                log.warning(joined(" ", reader.report.about_unlearnt))
            self._reader = reader
            self._agreement.note_reader(len(labels))
        self._agreement.labels, self._new_labels = len(labels), 0

    async def _save(self, path: Path) -> None:
        if self._new_labels:
            await self._teach(least=1)
        if self._reader:
            self._reader.save(path)
            self._agreement.saved_as = str(path)
        else:
            log.warning(tr("No reader was saved: the model gave no checked record to learn from."))


def _some(texts: Iterator[Text], count: int) -> Iterator[Text]:
    characters = 0
    while count and characters < _ROUND_CHARACTERS and (text := next(texts, None)) is not None:
        count, characters = count - 1, characters + len(text.text)
        yield text


def _can_teach(outcome: Outcome[Any]) -> bool:
    """Whether it is a whole answer to which no check objected."""
    if outcome.records:
        return not outcome.rejections and not any(record.objections for record in outcome.records)
    return [rejection.reason for rejection in outcome.rejections] == [Reason.NO_RECORD]
