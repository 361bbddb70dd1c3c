"""A learnt reader at work on one task's texts."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

from cotejar.checks.decide import Reading
from cotejar.checks.draft import make_draft
from cotejar.errors import InputError
from cotejar.lang import FORMAT_1
from cotejar.ledger.crashes import marked
from cotejar.messages import tr
from cotejar.models.encoder.model import Encoder, open_encoder
from cotejar.models.encoder.weights import chosen_encoder
from cotejar.outcome import Kind, Reason
from cotejar.readers.base import BaseReader
from cotejar.readers.learnt.confidence import Scales
from cotejar.readers.learnt.decoding import Guess
from cotejar.readers.learnt.features import MAX_CHARACTERS, Page, encode_and_remember, encodings_of, is_readable
from cotejar.readers.learnt.fields import Plan, in_taught_order
from cotejar.readers.learnt.tagger import one_blas_thread
from cotejar.task import Task
from cotejar.text.source import Source

if TYPE_CHECKING:
    from cotejar.readers.learnt.reader import Reader as Learnt

_BATCH_CHARACTERS = 12_000
# One is with the encoder while the other's words are turned into records.
_BATCHES = 2
_GATHERING_SECONDS = 0.003

UNFAMILIAR = Kind("unfamiliar", Reason.UNCERTAIN, tr("the text is unlike those that the reader was taught from"))
UNLEARNT = Kind(
    "unlearnt", Reason.UNCERTAIN, tr("the learnt reader can't fill this field, which takes a language model")
)
BEYOND_READER = Kind(
    "too_long_for_reader", Reason.TOO_LONG, tr("a learnt reader takes texts of up to {most:,} characters")
)


class BoundReader(BaseReader):
    """Texts that are asked for together are read together."""

    # The batches that are being read, as many that are being checked, and the next.
    characters_at_once = (2 * _BATCHES + 1) * _BATCH_CHARACTERS

    def __init__(self, learnt: "Learnt", task: Task) -> None:
        self._learnt, self._task = learnt, task
        self.threshold = learnt.threshold if task.min_confidence is None else task.min_confidence
        self.fingerprint = f"learnt {learnt.fingerprint} {self.threshold}"
        self._waiting: deque[tuple[Source, asyncio.Future[Guess]]] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._opened: Encoder | None = None

    async def read(self, source: Source) -> Reading:
        if not is_readable(source.text):
            return self.reading(source, None)
        self._waiting.append((source, seen := asyncio.get_running_loop().create_future()))
        self._workers = {worker for worker in self._workers if not worker.done()}
        if len(self._workers) < _BATCHES:
            self._workers.add(asyncio.create_task(self._work()))
        return self.reading(source, await seen)

    @one_blas_thread()
    def see(self, sources: Sequence[Source]) -> list[Guess | None]:
        """For texts that may soon be met again. None for one that is blank or too long. Blocks."""
        guesser, encoder = self._learnt.guesser, self._encoder()
        pages = [self._page(source) for source in sources if is_readable(source.text)]
        if guesser.chooser:
            encode_and_remember(pages, encoder)
        guesses = iter(guesser.guesses(pages, encoder, self._task.schema))
        return [next(guesses) if is_readable(source.text) else None for source in sources]

    @marked
    def reading(self, source: Source, guess: Guess | None) -> Reading:
        if guess is None and source.text.strip():
            return Reading(self._task, source, (), [BEYOND_READER.at(most=MAX_CHARACTERS)], read_by="reader")
        header, guess = self._learnt.header, guess or Guess()
        unfamiliar = header.limits.are_passed_by(guess.strangeness, bool(guess.records))
        reading = reading_of(self._task, source, guess, header.plan, header.scales, unfamiliar)
        if unfamiliar and self.threshold:
            drafts = [replace(draft, objections=(UNFAMILIAR.at(), *draft.objections)) for draft in reading.drafts]
            reading = replace(reading, drafts=drafts, failures=[] if drafts else [UNFAMILIAR.at()])
        # A threshold that the user gave holds for each field too.
        for_fields = header.report.field_threshold and (self._task.min_confidence or header.report.field_threshold)
        return replace(reading, threshold=self.threshold, field_threshold=for_fields)

    def _page(self, source: Source) -> Page:
        return Page(source if self._learnt.guesser.chooser else Source.of(source.origin, FORMAT_1))

    def _encoder(self) -> Encoder:
        encoder = open_encoder()
        if encoder.digest != self._learnt.header.encoder:
            message = tr(
                "The reader was made with another encoder than {encoder}. "
                "Set COTEJAR_ENCODER as it was then, or teach the reader again."
            )
            shorter = tr("The reader was made with another encoder. Teach it again.")
            raise InputError(message.format(encoder=chosen_encoder()).on_page(shorter))
        return encoder

    def _has_a_batch(self) -> bool:
        return any(size >= _BATCH_CHARACTERS for size in accumulate(len(one.text) for one, _ in self._waiting))

    async def _work(self) -> None:
        while self._waiting:
            # Any pause would let the last batch's checks go first, while the encoder had nothing to do.
            gathered = 0
            while gathered < len(self._waiting) and not self._has_a_batch():
                gathered = len(self._waiting)
                await asyncio.sleep(_GATHERING_SECONDS if gathered > 1 else 0)
            batch, size = [], 0
            while self._waiting and size < _BATCH_CHARACTERS:
                source, future = self._waiting.popleft()
                if not future.cancelled():
                    batch.append((source, future))
                    size += len(source.text)
            await self._answer(batch)

    async def _answer(self, batch: list[tuple[Source, asyncio.Future[Guess]]]) -> None:
        try:
            guesses = await self._guesses([self._page(source) for source, _ in batch])
        except Exception as error:
            for _, future in batch:
                if not future.cancelled():
                    future.set_exception(error)
            return
        for (_, future), guess in zip(batch, guesses, strict=True):
            if not future.cancelled():
                future.set_result(guess)

    async def _guesses(self, pages: list[Page]) -> list[Guess]:
        """Only the encoder runs on other threads. Python on several would spend a third more, on taking turns."""
        guesser, schema = self._learnt.guesser, self._task.schema
        encoder = self._opened = self._opened or await asyncio.to_thread(self._encoder)
        with one_blas_thread():
            await encoder.advance_aside(encodings_of(pages, encoder), 1)
            quick = guesser.quick_guesses(pages, encoder, schema)
            await encoder.advance_aside([page.encoding for page in pages if page not in quick], guesser.stages)
            return guesser.guesses(pages, encoder, schema, quick)


def reading_of(
    task: Task, source: Source, guess: Guess, plan: Plan, scales: Scales, unfamiliar: bool = False
) -> Reading:
    confidences = scales.confidences(guess)
    whole = 0.0 if unfamiliar else confidences[()]
    unlearnt = tuple(UNLEARNT.at((name,)) for name in plan.unlearnt)
    source, drafts = in_taught_order(source, plan), []
    for number, record in enumerate(guess.records):
        own = {path[1:]: one for path, one in confidences.items() if path[:1] == (number,)}
        places = {path[1:]: span for path, span in guess.places.items() if path[0] == number}
        draft = plan.suppliers.vouched(make_draft(record, task.schema, source, {**own, (): whole}, places))
        drafts.append(replace(draft, objections=unlearnt))
    reading = Reading(task, source, drafts, confidence=whole, abstains=True, read_by="reader", unfamiliar=unfamiliar)
    return replace(reading, shortlists=guess.shortlists)
