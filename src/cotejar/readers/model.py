"""What the readers that ask a language model share: its examples, chunks that fit it, and the drafts in its reply."""

import asyncio
import json
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from cotejar.checks.decide import Reading
from cotejar.checks.draft import Draft, Grounding, make_draft, repeats
from cotejar.errors import PromptTooLong
from cotejar.labels.examples import with_chosen_examples, without_private
from cotejar.ledger.crashes import marked
from cotejar.messages import tr, trc
from cotejar.model import Model, Reply, Request, Stop, estimate_input_tokens
from cotejar.outcome import Kind, Reason
from cotejar.readers.base import BaseReader, side_by_side
from cotejar.readers.chat.replies import read_records
from cotejar.readers.chunks import Chunk, split
from cotejar.readers.remainder import Remainder
from cotejar.schema.schema import SchemaProblem
from cotejar.schema.shapes import Path
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.source import Source

STEP = "extract"

# In characters. With `many` the reply grows with the chunk, and models skip records in long lists.
_CHUNK_FOR_ONE, _CHUNK_FOR_MANY, _LEAST_CHUNK = 48_000, 12_000, 300
# Fewer than in most text, so that a chunk seldom turns out too long.
_CHARACTERS_PER_TOKEN = 2.5
PROMPT_TOO_LONG = Kind("prompt_too_long", Reason.TOO_LONG, trc("prompt_too_long", "{message}"))
CUT = Kind(
    "cut", Reason.TRUNCATED, tr("the reply was cut and could not be finished"), hint=tr("; see --max-output-tokens")
)
ONLY_REASONING = Kind(
    "only_reasoning",
    Reason.TRUNCATED,
    tr("reasoning used up the output tokens before any answer"),
    hint=tr("; see --max-output-tokens"),
)
REFUSED = Kind("refused", Reason.REFUSED, tr("the model refused to answer"))
FILTERED = Kind("filtered", Reason.REFUSED, tr("the provider's content filter stopped the reply"))
UNREADABLE = Kind("unreadable", Reason.INVALID, trc("unreadable", "{fault}"))
SEVERAL = Kind(
    "several",
    Reason.INVALID,
    tr("the text holds {count} records"),
    hint=tr("; pass --many to save them all"),
    final=True,
)
UNUSABLE = {Stop.LENGTH: CUT, Stop.REASONING: ONLY_REASONING, Stop.REFUSAL: REFUSED, Stop.FILTER: FILTERED}


class ModelReader(BaseReader):
    # It knows no more than a learnt reader does, so its answers are weighed against that one's guesses.
    is_peer_of_learnt = False

    def __init__(self, task: Task, model: Model) -> None:
        self.model = model
        # The task as the model is shown it, and as earlier runs may have shown it, whose replies still serve.
        self._choices = with_chosen_examples(allowed := without_private(task, model.traits))
        self.task = self._choices[0]
        if allowed is not task:
            self._choices = with_chosen_examples(task)
        self.threshold = task.min_confidence or 0.0
        identity = [model.name, model.endpoint, model.max_output_tokens]
        self.fingerprint = None if model.traits.recorded else json.dumps(identity)

    @abstractmethod
    def request(self, task: Task, text: Text) -> Request:
        """What the model is sent for one text, or one chunk of it."""

    @abstractmethod
    async def _ask(self, blank: Reading) -> Reading:
        """The reading of a text or chunk that fits in one request."""

    @abstractmethod
    def _confidences(self, records: list[dict[str, Any]], reply: Reply) -> list[dict[Path, float]]: ...

    async def read(self, source: Source) -> Reading:
        return await self.read_rest(source, None)

    async def read_rest(self, source: Source, rest: Remainder | None) -> Reading:
        answered = await self.answered_under(source)
        blank = self.blank(answered or self.task, source)
        size = self.chunk_size(blank.task, source.origin)
        if rest and len(source.text) <= size:
            is_paid_for = self.reuses_answers and (
                answered or await self.model.recall(self.first_request(blank.task, source), step=STEP)
            )
            blank = blank if is_paid_for else replace(blank, rest=rest)
        try:
            return await (self._ask(blank) if len(source.text) <= size else self._ask_chunks(blank, size))
        except PromptTooLong as error:
            return await self._ask_halves(blank, size, error)

    def blank(self, task: Task, source: Source) -> Reading:
        """A reading by this model, with nothing in it yet."""
        name, fallback, recorded = self.model.name, self.model.is_fallback, self.model.traits.recorded
        return Reading(task, source, threshold=self.threshold, model=name, fallback=fallback, recorded=recorded)

    def as_sent(self, text: Text) -> Text:
        return text

    def masks(self, text: Text) -> bool:
        return self.as_sent(text).text != text.text

    async def answered_under(self, source: Source) -> Task | None:
        """The task with the examples under which the text has its answer already, where it has had several choices."""
        for task in self._choices if len(self._choices) > 1 else ():
            if await self.model.recall(self.first_request(task, source), step=STEP):
                return task
        return None

    def first_request(self, task: Task, source: Source) -> Request:
        first = split(source, self.chunk_size(task, source.origin))[0]
        return self.request(task, replace(source.origin, text=first.text))

    def chunk_size(self, task: Task, text: Text) -> int:
        size, context = _CHUNK_FOR_MANY if task.many else _CHUNK_FOR_ONE, self.model.traits.context_tokens
        if context is None or len(text.text) <= _LEAST_CHUNK:
            return size
        opening = estimate_input_tokens(self.request(task, replace(text, text="")))
        room = context - opening - min(self.model.max_output_tokens, context // 4)
        return max(_LEAST_CHUNK, min(size, int(room * _CHARACTERS_PER_TOKEN)))

    async def _ask_chunks(self, blank: Reading, size: int) -> Reading:
        first, *others = split(blank.source, size)
        if not others:
            return await self._ask(blank)
        slots = asyncio.Semaphore(self.model.concurrency)

        async def ask(chunk: Chunk) -> Reading:
            async with slots:
                source = Source.of(replace(blank.source.origin, text=chunk.text, parts=(), doubts=()))
                return await self._ask(replace(blank, source=source, start=chunk.start))

        # The first goes alone: if it is too long, the others are not paid for.
        return replace(blank, chunks=[await ask(first), *await side_by_side(map(ask, others))])

    async def _ask_halves(self, blank: Reading, size: int, error: PromptTooLong) -> Reading:
        """For a text that turned out too long in chunks of `size`."""
        source = blank.source
        half = min(size, len(source.text)) // 2
        if half < _LEAST_CHUNK or len(split(source, half)) == len(split(source, size)):
            return replace(blank, failures=[PROMPT_TOO_LONG.at(message=str(error))])
        try:
            return await self._ask_chunks(replace(blank, rest=None), half)
        except PromptTooLong as again:
            return await self._ask_halves(blank, half, again)

    @marked
    def drafted(self, blank: Reading, reply: Reply, restore: Callable[[Any], Any] | None = None) -> Reading:
        """`restore` puts back the personal data that was masked."""
        if unusable := UNUSABLE.get(reply.stop):
            return replace(blank, failures=[unusable.at()])
        found = read_records(reply.text, blank.task.schema.fields)
        if found.fault and not found.records:
            return replace(blank, failures=[UNREADABLE.at(fault=found.fault)])
        records = [*map(restore, found.records)] if restore else found.records
        confidences = self._confidences(records, reply)
        if blank.rest:
            if self.is_peer_of_learnt and len(records) == 1:
                records[0], confidences[0] = blank.rest.weighed(records[0], confidences[0])
            records = blank.rest.completed(records)
            confidences = confidences or [{} for _ in records]
        drafts = [*_drafts(blank, records, confidences)]
        if len(drafts) > 1 and not blank.task.many:
            return replace(blank, failures=[SEVERAL.at(count=len(drafts))])
        if found.fault:
            ambiguous = SchemaProblem((), "duplicate", found.fault, mendable=True)
            drafts = [replace(draft, problems=[ambiguous, *draft.problems]) for draft in drafts]
        return replace(blank, drafts=drafts)


def _drafts(blank: Reading, records: list[dict[str, Any]], sureness: list[dict[Path, float]]) -> Iterator[Draft]:
    """A record that comes twice counts twice only if the text says it twice: models fall into loops."""
    schema = blank.task.schema
    mentions: dict[str, Iterator[Grounding]] = {}
    for record, confidences in zip(records, sureness, strict=True):
        draft = make_draft(record, schema, blank.source, confidences)
        if (key := repr(draft.data)) not in mentions:
            mentions[key] = repeats(draft.data, schema, draft.grounding)
            yield draft
        elif again := next(mentions[key], None):
            yield replace(draft, grounding=again)
