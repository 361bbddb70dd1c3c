"""One model's answer for one text: in chunks if it is long, each asked, judged and repaired."""

import asyncio
from dataclasses import replace
from typing import Any

from cotejar.core.errors import PromptTooLong
from cotejar.core.model import Model, Request, Traits
from cotejar.core.texts import Text
from cotejar.core.tokens import estimate_input_tokens, estimate_tokens
from cotejar.engine.continuation import ask_json
from cotejar.engine.gateway import Answer, Gateway
from cotejar.engine.refine import Checked, refine
from cotejar.records.checks.claims import Claim
from cotejar.records.outcomes import Outcome, Reason, Rejection
from cotejar.records.readers.assembly import Part, assemble
from cotejar.records.readers.chat.disclosure import disclose
from cotejar.records.readers.chat.judging import Judge
from cotejar.records.readers.chat.prompt import repair_feedback
from cotejar.records.readers.chunks import Chunk, split_text
from cotejar.records.readers.confidence import confidence_of, threshold_for
from cotejar.records.task import Task
from cotejar.text.folding import Folded
from cotejar.text.identifiers import find_identifiers
from cotejar.text.source import Source

STEP = "extract"

# In characters. With `many` the reply grows with the chunk, and models skip records in long lists.
_CHUNK_FOR_ONE, _CHUNK_FOR_MANY, _LEAST_CHUNK = 48_000, 12_000, 300
# Fewer than in most text, so that a chunk seldom turns out too long.
_CHARACTERS_PER_TOKEN = 2.5


async def ask_model(run: Gateway, task: Task, text: Text, model: Model) -> Outcome[Any]:
    outcome: Outcome[Any] = Outcome(text, model=model.name, recorded=model.traits.recorded)
    source = Source(text.text, text.reference_date)
    size = chunk_size(task, text, model.traits, run.max_output_tokens)
    while True:
        chunks = split(source, size)
        try:
            parts = await _ask_chunks(run, task, text, model, source, chunks)
        except PromptTooLong as error:
            size = min(size, len(text.text)) // 2
            if size < _LEAST_CHUNK or len(split(source, size)) == len(chunks):
                return replace(outcome, rejections=(Rejection(Reason.TOO_LONG, str(error)),))
        else:
            records, rejections = assemble(task, source, parts, threshold_for(task, model.traits))
            return replace(outcome, records=records, rejections=rejections)


def chunk_size(task: Task, text: Text, traits: Traits, max_output_tokens: int) -> int:
    size = _CHUNK_FOR_MANY if task.many else _CHUNK_FOR_ONE
    if traits.context_tokens is None or len(text.text) <= _LEAST_CHUNK:
        return size
    opening = estimate_input_tokens(disclose(task, replace(text, text=""), traits).request(max_output_tokens))
    room = traits.context_tokens - opening - min(max_output_tokens, traits.context_tokens // 4)
    return max(_LEAST_CHUNK, min(size, int(room * _CHARACTERS_PER_TOKEN)))


def split(source: Source, size: int) -> list[Chunk]:
    if len(source.text) <= size:
        return [Chunk(0, source.text)]
    # Half of a phone number would not be recognised, and so would go out unmasked.
    folded = Folded(source.text)
    whole = [folded.locate(start, end) for start, end, _ in find_identifiers(folded)]
    whole += [(number.start, number.end) for number in source.numbers]
    return split_text(source.text, size, whole=whole)


async def _ask_chunks(
    run: Gateway, task: Task, text: Text, model: Model, source: Source, chunks: list[Chunk]
) -> list[Part]:
    slots = asyncio.Semaphore(run.concurrency)

    async def ask_chunk(chunk: Chunk) -> Part:
        async with slots:
            seen = source if len(chunks) == 1 else Source(chunk.text, text.reference_date)
            return await _ask_chunk(run, task, replace(text, text=chunk.text), model, chunk, seen, len(chunks) > 1)

    # The first goes alone: if it is too long, the others are not paid for.
    parts = [await ask_chunk(chunks[0])]
    for result in await asyncio.gather(*map(ask_chunk, chunks[1:]), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        parts.append(result)
    return parts


async def _ask_chunk(
    run: Gateway, task: Task, text: Text, model: Model, chunk: Chunk, source: Source, partial: bool
) -> Part:
    shown = disclose(task, text, model.traits)
    judge = Judge(task, source, shown.restore, partial=partial)

    async def ask(request: Request) -> Answer:
        most = _longest_reply(task, text) if model.traits.embedded and not request.form else None
        return await ask_json(run, request, step=STEP, model=model, most_tokens=most)

    def check(answer: Answer) -> Checked[None]:
        judge.hear(answer.reply)
        complaints = judge.complaints
        return Checked(None, shown.mask(repair_feedback(complaints)) if complaints else None)

    request = shown.request(run.max_output_tokens)
    # What was chosen on a form has no fault of form to mend.
    await refine(request, ask, check, retries=0 if request.form else task.repairs)
    verdicts = judge.verdicts
    claims = [(one, confidence_of(one)) for one in verdicts if isinstance(one, Claim)]
    return Part(chunk, claims, [one for one in verdicts if isinstance(one, Rejection)])


def _longest_reply(task: Task, text: Text) -> int:
    """In tokens. Past this a small model is repeating itself, and would go on to the end of its context."""
    return 200 + 20 * len(task.schema.fields) + (20 if task.many else 6) * estimate_tokens(text.text)
