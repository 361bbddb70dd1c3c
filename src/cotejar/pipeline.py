"""What happens to one text, from top to bottom.

    Is it known already, from a label or a stored verdict?
    If not, for each reader in turn:
        read it, or the fields that a learnt reader left in doubt, and check the drafts
        give the reader the objections, for as long as it can use them
        decide, and stop unless something is left that the next reader might settle

Readers only draft, and the checks only object. Many texts go through here side by side: see `extraction/stream.py`.
"""

import asyncio
import json
from collections.abc import Awaitable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from cotejar.checks.decide import Checked, Reading, check, check_label, decide
from cotejar.errors import BudgetExceeded, ModelError, ModelUnavailable
from cotejar.labels.answers import Answers
from cotejar.ledger.crashes import CrashNotes, SetAside
from cotejar.messages import tr, trc
from cotejar.models.registry import NO_MODEL
from cotejar.outcome import Kind, Objection, Outcome, Reason, Rejection
from cotejar.readers.base import BaseReader, side_by_side
from cotejar.readers.cascade import readers_for
from cotejar.readers.chunks import join_chunks
from cotejar.readers.einvoice import read_exactly
from cotejar.readers.remainder import remainder_of
from cotejar.run import Run
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.source import Source
from cotejar.util.loops import SideLoop, on_loop
from cotejar.verdicts import Verdicts

T = TypeVar("T")

MAX_TEXT_CHARACTERS = 5_000_000

BLANK = Kind("blank", Reason.EMPTY, tr("the text is blank"))
FILE_NOT_READ = Kind("file_not_read", Reason.UNREADABLE, trc("file_not_read", "{why}"), final=True)
TEXT_TOO_LONG = Kind("text_too_long", Reason.TOO_LONG, tr("the text has more than {most:,} characters"))
SET_ASIDE = Kind(
    "set_aside",
    Reason.INVALID,
    tr("the process died twice while it worked on this text, so the text was set aside"),
    hint=tr("; to try again, delete the -note- files beside the ledger"),
)


@dataclass
class Pipeline:
    """It needs only a task and its readers. The rest is what a run adds: see `open_pipeline`."""

    task: Task
    readers: Sequence[BaseReader]
    answers: Answers | None = None
    verdicts: Verdicts | None = None
    crash_notes: CrashNotes | None = None
    # Where texts are checked, if the run's own event loop must stay free.
    loop: asyncio.AbstractEventLoop | None = None

    def recall_from(self, run: Run, answers: Answers | None) -> None:
        """From here on, a person's labels and the stored verdicts settle what they can."""
        self.answers = answers
        # A verdict rests on replies, and a learnt reader gives none.
        if run.entries and (run.model.name != NO_MODEL or self.task.escalate):
            self.verdicts = Verdicts(run.entries, run.settings, self.task, self.readers)

    def known(self, text: Text) -> Outcome[Any] | None:
        """The outcome of a text that needs no reader."""
        if text.fault and not text.text.strip():
            return _with_fault(Outcome(text))
        if self.answers and (labelled := self.answers.find(text)):
            return labelled
        if objection := why_not_read(text):
            return _rejected(text, objection)
        if self.task.schema.is_invoice and (reading := read_exactly(self.task, text)):
            return _with_fault(decide(check_label(reading, "exact")))
        stored = self.verdicts.find(text) if self.verdicts else None
        return stored and _with_fault(stored)

    async def settle(self, text: Text) -> Outcome[Any]:
        """The outcome of a text that is not `known`. It is pending if a model can't answer, or the budget is spent."""
        if self.verdicts:
            self.verdicts.begin()
        try:
            with self.watching("read", text.text):
                outcome = await self.apart(self._pass_along(text))
        except SetAside:
            return _rejected(text, SET_ASIDE.at())
        except (ModelError, BudgetExceeded) as error:
            return Outcome(text, pending=str(error), error=error.with_traceback(None))
        if self.verdicts:
            self.verdicts.keep(outcome)
        return _with_fault(outcome)

    def watching(self, step: str, *texts: str) -> AbstractContextManager[None]:
        """Raises `SetAside` if this work has ended the process before."""
        return self.crash_notes.watching(step, *texts) if self.crash_notes else nullcontext()

    def apart(self, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
        return on_loop(self.loop, work) if self.loop else work

    async def _pass_along(self, text: Text) -> Outcome[Any]:
        source = Source.of(text)
        outcome: Outcome[Any] = Outcome(text)
        rest = None
        for reader in self.readers:
            # A text keeps its slot while it is asked again, so that a budget is spent on finishing texts.
            async with reader.slots:
                try:
                    checked = await check_and_retry(reader, await reader.read_rest(source, rest))
                except ModelUnavailable:
                    if not (fallback := reader.fallback):
                        raise
                    checked = await check_and_retry(fallback, await fallback.read_rest(source, rest))
            outcome = decide(checked, passed_on=outcome)
            if outcome.is_settled:
                break
            rest = remainder_of(checked)
        source.forget()
        return outcome


async def check_and_retry(reader: BaseReader, reading: Reading) -> Checked:
    """Check a reading, and hand the objections back for as long as its reader has another answer to give."""
    if reading.chunks:
        chunks = await side_by_side(check_and_retry(reader, chunk) for chunk in reading.chunks)
        reading = join_chunks(reading, chunks)
    checked = check(reading)
    while again := await reader.read_again(checked):
        # A new answer is checked as the first was, and replaces only what it mends.
        checked = check(reader.amend(checked, await check_and_retry(reader, again)))
    return checked


def why_not_read(text: Text) -> Objection | None:
    if not text.text.strip():
        return BLANK.at()
    return TEXT_TOO_LONG.at(most=MAX_TEXT_CHARACTERS) if len(text.text) > MAX_TEXT_CHARACTERS else None


def _rejected(text: Text, objection: Objection) -> Outcome[Any]:
    return Outcome(text, rejections=(Rejection.of([objection]),))


def _with_fault(outcome: Outcome[Any]) -> Outcome[Any]:
    """A file that could not be read may hold a record, so its text never passes for one that has none."""
    if not (fault := outcome.text.fault):
        return outcome
    unread = Rejection.of([FILE_NOT_READ.at(why=fault)])
    others = (one for one in outcome.rejections if one.reason is not Reason.NO_RECORD)
    return replace(outcome, rejections=(unread, *others))


@contextmanager
def open_pipeline(run: Run, task: Task, readers: Sequence[BaseReader] | None = None) -> Iterator[Pipeline]:
    """A pipeline on a run's models, unless `readers` are given."""
    pipeline = Pipeline(task, readers or readers_of(run, task))
    with ExitStack() as cleanup:
        if run.ledger:
            notes = CrashNotes(run.ledger, run.id, json.dumps(task.schema.json))
            pipeline.crash_notes = cleanup.enter_context(closing(notes))
        if run.host.checks_apart:
            pipeline.loop = cleanup.enter_context(closing(SideLoop())).loop
        yield pipeline


def readers_of(run: Run, task: Task) -> list[BaseReader]:
    return readers_for(task, run.model, run.open_model(task.escalate) if task.escalate else None)
