"""Several texts in one call.

A pack only fills the ledger: each text's share of the reply is stored as the answer to that text's own request. The
text then goes the usual way and finds it there, or is asked alone. So no later run depends on how texts were grouped.
"""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any, NamedTuple

from cotejar.checks.decide import check, decide
from cotejar.errors import BudgetExceeded, ModelError
from cotejar.jsoncut.continuation import ask_json
from cotejar.ledger.crashes import SetAside
from cotejar.messages import tr
from cotejar.model import Reply, Request, Stop
from cotejar.outcome import Outcome
from cotejar.pipeline import Pipeline
from cotejar.readers.base import BaseReader
from cotejar.readers.chat.reader import PACK_TAG, ChatReader, Disclosure, build_pack_request, build_request, unused_key
from cotejar.readers.chat.replies import Unreadable, is_ambiguous, json_values
from cotejar.readers.model import STEP
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.source import Source

log = logging.getLogger(__name__)


class _Member(NamedTuple):
    text: Text
    shown: Disclosure
    request: Request


def why_not_packed(task: Task, reader: BaseReader) -> str | None:
    if task.reader:
        return tr("a learnt reader passes its texts on one by one")
    if type(reader) is not ChatReader:
        return tr("the embedded model reads its prompt only once anyway")
    if task.min_confidence is not None:
        return tr("a confidence needs a reply of its own for each text")
    return None


def can_pack(text: Text, size: int) -> bool:
    """A text that holds the tag could pass for the end of its own message and the start of another."""
    lower = text.text.lower()
    return len(text.text) <= size // 2 and f"<{PACK_TAG}" not in lower and f"</{PACK_TAG}" not in lower


def packer_for(pipeline: Pipeline) -> "Packer | None":
    if obstacle := why_not_packed(pipeline.task, reader := pipeline.readers[0]):
        log.warning(tr("--pack is not used: {reason}.", reason=obstacle))
        return None
    assert isinstance(reader, ChatReader)
    return Packer(pipeline, reader)


class Packer:
    def __init__(self, pipeline: Pipeline, reader: ChatReader) -> None:
        self._pipeline, self._reader, self._task, self._model = pipeline, reader, reader.task, reader.model
        # The packs that are out, by each of their texts.
        self.sending: dict[tuple[str, object], asyncio.Task[None]] = {}

    async def send(self, texts: list[Text]) -> None:
        """Start a call for each pack that can be made of them."""
        for members in await self._pipeline.apart(self._grouped(texts)):
            if len(members) > 1:
                sending = asyncio.create_task(self._send(members))
                self.sending |= {_key(member.text): sending for member in members}

    async def settle(self, text: Text) -> Outcome[Any]:
        if sending := self.sending.get(_key(text)):
            await sending
        return await self._pipeline.settle(text)

    async def _grouped(self, texts: list[Text]) -> list[list[_Member]]:
        packs: list[list[_Member]] = [[]]
        for key, text in {_key(text): text for text in texts}.items():
            await asyncio.sleep(0)  # masking a round of long texts takes a while
            size = self._reader.chunk_size(self._task, text)
            with suppress(SetAside), self._pipeline.watching("offer", text.text):
                if key in self.sending or not can_pack(text, size) or not (member := await self._unanswered(text)):
                    continue
                if len(packs[-1]) == self._task.pack or sum(len(one.text.text) for one in [*packs[-1], member]) > size:
                    packs.append([])
                packs[-1].append(member)
        return packs

    async def _unanswered(self, text: Text) -> _Member | None:
        shown = self._reader.disclose(self._task, text)
        request = build_request(shown.task, shown.text, self._model.max_output_tokens)
        if await self._model.recall(request, step=STEP) or await self._reader.answered_under(Source.of(text)):
            return None
        return _Member(text, shown, request)

    async def _send(self, members: list[_Member]) -> None:
        # Whatever went wrong, the texts meet it again one by one, where it is told and a fallback can step in.
        with (
            suppress(ModelError, BudgetExceeded, SetAside),
            self._pipeline.watching("pack", *(member.text.text for member in members)),
        ):
            await self._pipeline.apart(self._ask(members))
        for member in members:
            del self.sending[_key(member.text)]

    async def _ask(self, members: list[_Member]) -> None:
        texts = [member.shown.text for member in members]
        request = build_pack_request(members[0].shown.task, texts, self._model.max_output_tokens)
        async with self._reader.slots:
            answer = await ask_json(self._model, request, step="pack")
        if answer.reply.stop is not Stop.END:
            return
        shares, numbered = _shares(answer.reply.text, self._task, len(members))
        replies = {index: Reply(json.dumps(share, ensure_ascii=False), Stop.END) for index, share in shares.items()}
        settled = {index: reply for index, reply in replies.items() if self._settles(members[index], reply)}
        # Without numbers, one misfit may mean that all are out of step.
        if numbered or len(settled) == len(members):
            for index, reply in settled.items():
                await self._model.remember(members[index].request, reply, step=STEP)

    def _settles(self, member: _Member, reply: Reply) -> bool:
        blank = self._reader.blank(self._task, Source.of(member.text))
        reading = self._reader.drafted(blank, reply, member.shown.restore)
        if not reading.drafts:
            # Several records may be a neighbour's, so that verdict is reached alone.
            return not reading.failures
        return all(one.final and one.field for one in decide(check(reading)).rejections)


def _key(text: Text) -> tuple[str, object]:
    return text.text, text.reference_date


def _shares(reply: str, task: Task, count: int) -> tuple[dict[int, Any], bool]:
    """Each text's part of a reply, by its place in the pack, and whether the reply said whose it is."""
    try:
        values = json_values(reply)
    except Unreadable:
        return {}, False
    entries = values[0] if len(values) == 1 else values
    if isinstance(entries, dict) and len(entries) == 1 and isinstance(inner := next(iter(entries.values())), list):
        entries = inner
    if not isinstance(entries, list) or is_ambiguous(values):
        return {}, False
    number_key = unused_key(PACK_TAG, task.schema)
    if not any(isinstance(entry, dict) and number_key in entry for entry in entries):
        # With `many`, a plain list doesn't show where one text's records end.
        return (dict(enumerate(entries)) if len(entries) == count and not task.many else {}), False
    places = {str(index + 1): index for index in range(count)}
    shares: dict[int, list[Any]] = {}
    for entry in entries:
        place = places.get(str(entry.pop(number_key, None))) if isinstance(entry, dict) else None
        if place is not None and entry:
            shares.setdefault(place, []).append(entry)
    return shares, True
