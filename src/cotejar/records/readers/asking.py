"""One model's reading of one text: in chunks if it is long, each asked in a chat or on a form, and repaired."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cotejar.core.errors import PromptTooLong
from cotejar.core.model import Message, Model, Request, Traits
from cotejar.core.texts import Text
from cotejar.core.tokens import estimate_input_tokens, estimate_tokens
from cotejar.engine.continuation import ask_json
from cotejar.engine.deaths import as_part
from cotejar.engine.gateway import Answer, Gateway
from cotejar.engine.refine import Checked, refine
from cotejar.records.checks.decide import Reading
from cotejar.records.objections import Kind, Reason
from cotejar.records.outcomes import Outcome
from cotejar.records.readers.assembly import Part, assemble
from cotejar.records.readers.chat.disclosure import disclose
from cotejar.records.readers.chat.judging import Judge
from cotejar.records.readers.chat.prompt import repair_feedback
from cotejar.records.readers.chunks import Chunk, split_text
from cotejar.records.readers.form.request import has_form
from cotejar.records.task import Task
from cotejar.text.folding import Folded
from cotejar.text.identifiers import find_identifiers
from cotejar.text.source import Source

STEP = "extract"

# In characters. With `many` the reply grows with the chunk, and models skip records in long lists.
_CHUNK_FOR_ONE, _CHUNK_FOR_MANY, _LEAST_CHUNK = 48_000, 12_000, 300
# Fewer than in most text, so that a chunk seldom turns out too long.
_CHARACTERS_PER_TOKEN = 2.5
PROMPT_TOO_LONG = Kind("prompt_too_long", Reason.TOO_LONG, "{message}", "el mensaje es demasiado largo para el modelo")


async def ask_model(run: Gateway, task: Task, text: Text, model: Model) -> Outcome[Any]:
    return (await read_text(run, task, Source.of(text), model)).outcome(text)


def threshold_for(task: Task, traits: Traits) -> float:
    if task.min_confidence is not None:
        return task.min_confidence
    return traits.form_threshold if has_form(task, traits) else 0.0


async def read_text(run: Gateway, task: Task, source: Source, model: Model, then: Sequence[Message] = ()) -> Reading:
    """`then` are further turns of the chat, for a second reading."""
    size = chunk_size(task, source.origin, model.traits, run.max_output_tokens)
    while True:
        chunks = split(source, size)
        try:
            drafts, failures = assemble(task, source, await _ask_chunks(run, task, model, source, chunks, then))
            break
        except PromptTooLong as error:
            size = min(size, len(source.text)) // 2
            if size < _LEAST_CHUNK or len(split(source, size)) == len(chunks):
                drafts, failures = [], [PROMPT_TOO_LONG.at(message=str(error))]
                break
    threshold, fallback, recorded = threshold_for(task, model.traits), model is run.fallback, model.traits.recorded
    return Reading(task, source, drafts, failures, threshold, model=model.name, fallback=fallback, recorded=recorded)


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
    run: Gateway, task: Task, model: Model, source: Source, chunks: list[Chunk], then: Sequence[Message]
) -> list[Part]:
    slots = asyncio.Semaphore(run.concurrency)

    async def ask_chunk(chunk: Chunk) -> Part:
        async with slots:
            seen = source if len(chunks) == 1 else Source(chunk.text, source.reference_date)
            return await _ask_chunk(run, task, model, chunk, seen, len(chunks) > 1, then)

    # The first goes alone: if it is too long, the others are not paid for.
    parts = [await ask_chunk(chunks[0])]
    for result in await asyncio.gather(*(as_part(ask_chunk(one)) for one in chunks[1:]), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        parts.append(result)
    return parts


async def _ask_chunk(
    run: Gateway, task: Task, model: Model, chunk: Chunk, source: Source, partial: bool, then: Sequence[Message]
) -> Part:
    shown = disclose(task, source.origin, model.traits)
    judge = Judge(task, source, shown.restore, partial=partial)

    async def ask(request: Request) -> Answer:
        most = _longest_reply(task, source.origin) if model.traits.embedded and not request.form else None
        return await ask_json(run, request, step=STEP, model=model, most_tokens=most)

    def check(answer: Answer) -> Checked[None]:
        judge.hear(answer.reply, on_form=bool(request.form))
        complaints = judge.complaints
        return Checked(None, shown.mask(repair_feedback(complaints)) if complaints else None)

    request = shown.request(run.max_output_tokens)
    if then and not request.form and not partial:
        turns = (replace(turn, content=shown.mask(turn.content)) for turn in then)
        request = replace(request, messages=(*request.messages, *turns))
    # What was chosen on a form has no fault of form to mend.
    await refine(request, ask, check, retries=0 if request.form else task.repairs)
    return Part(chunk, judge.drafts, judge.failures)


def _longest_reply(task: Task, text: Text) -> int:
    """In tokens. Past this a small model is repeating itself, and would go on to the end of its context."""
    return 200 + 20 * len(task.schema.fields) + (20 if task.many else 6) * estimate_tokens(text.text)
