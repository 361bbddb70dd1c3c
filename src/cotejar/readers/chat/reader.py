"""A language model that writes its records as JSON, and can be told what is wrong with them."""

import json
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from cotejar.checks.decide import Checked, Reading
from cotejar.errors import PromptTooLong
from cotejar.jsoncut.continuation import ask_json
from cotejar.labels.examples import without_private
from cotejar.ledger.crashes import marked
from cotejar.model import Answer, Message, Reply, Request, estimate_tokens
from cotejar.models.wrappers.base import Wrapper
from cotejar.outcome import describe
from cotejar.readers.chat.amendments import Repairs, broken_rules, with_rules_kept
from cotejar.readers.chat.prompt import build_request, repair_feedback, rules_feedback
from cotejar.readers.model import STEP, ModelReader
from cotejar.schema.shapes import Path
from cotejar.task import Task
from cotejar.text.masking import Masker
from cotejar.text.message import Text


@dataclass(frozen=True, slots=True)
class Disclosure:
    """What the model gets to see. Each text has stand-ins of its own, so that its request depends on no other."""

    task: Task
    text: Text
    mask: Callable[[str], str] = str
    restore: Callable[[Any], Any] = lambda value: value


class _Chat(NamedTuple):
    """A reading's notes: the last request and its reply, and what may still be asked."""

    shown: Disclosure
    request: Request
    reply: Reply
    repairs: Repairs
    is_reread: bool
    is_repair: bool = False


class _NotStored(Exception):
    pass


class _LedgerOnly(Wrapper):
    async def ask(self, request: Request, *, step: str) -> Answer:
        if answer := await self.recall(request, step=step):
            return answer
        raise _NotStored


class ChatReader(ModelReader):
    def request(self, task: Task, text: Text) -> Request:
        return self._request(self.disclose(task, text))

    def as_sent(self, text: Text) -> Text:
        return self.disclose(self.task, text).text

    @marked
    def disclose(self, task: Task, text: Text) -> Disclosure:
        if not task.mask:
            return Disclosure(task, text)
        masked_task, primed = _masked(task)
        masker = primed.copy()
        if (masked := masker.mask(text.text)) != text.text:
            text = replace(text, text=masked)
        return Disclosure(masked_task, text, masker.mask, masker.restore)

    async def _ask(self, blank: Reading, *turns: Message) -> Reading:
        shown = self.disclose(blank.rest.narrowed(blank.task) if blank.rest else blank.task, blank.source.origin)
        request = _continued(self._request(shown), *(replace(one, content=shown.mask(one.content)) for one in turns))
        try:
            reply = (await self._send(blank, request)).reply
        except _NotStored:
            return await self._ask(replace(blank, task=self.task), *turns)
        chat = _Chat(shown, request, reply, Repairs(blank.task.schema, blank.task.repairs), is_reread=bool(turns))
        return self.drafted(replace(blank, notes=chat), reply, shown.restore)

    async def read_again(self, checked: Checked) -> Reading | None:
        """Faults of form go back first. Then a broken rule does, once: a misread value is likelier than a wrong sum."""
        reading = checked.reading
        chat: _Chat | None = reading.notes
        if chat is None or chat.is_repair or not (checked.failures or any(checked.objections)):
            return None
        blank = replace(reading, drafts=(), failures=(), notes=None)
        if complaints := chat.repairs.complaints(checked):
            return await self._repair(blank, chat, complaints)
        if not chat.is_reread and (broken := broken_rules(checked)):
            said = json.dumps([draft.data for draft in reading.drafts], ensure_ascii=False)
            rules = [describe(broken[at], reading.drafts[at].data if reading.task.many else None) for at in broken]
            with suppress(PromptTooLong):
                return await self._ask(blank, Message("assistant", said), Message("user", rules_feedback(rules)))
        return None

    async def _repair(self, blank: Reading, chat: _Chat, complaints: list[str]) -> Reading:
        # Some providers refuse a turn with nothing in it.
        said = Message("assistant", chat.reply.text.strip() or "(no reply)")
        request = _continued(chat.request, said, Message("user", chat.shown.mask(repair_feedback(complaints))))
        chat.repairs.earlier.append(chat.shown.restore(chat.reply.text))
        try:
            reply = (await self._send(blank, request)).reply
        except _NotStored:
            return await self._ask(replace(blank, task=self.task))
        except PromptTooLong as error:
            return await self._ask_halves(blank, len(blank.source.text), error)
        notes = chat._replace(request=request, reply=reply, is_repair=True)
        return self.drafted(replace(blank, notes=notes), reply, chat.shown.restore)

    @marked
    def amend(self, before: Checked, again: Checked) -> Reading:
        chat: _Chat | None = again.reading.notes
        if chat and chat.is_repair:
            return replace(chat.repairs.applied(before, again, chat.reply), notes=chat._replace(is_repair=False))
        if chat and chat.is_reread:
            return replace(before.reading, drafts=with_rules_kept(before, again), notes=None)
        return again.reading  # it had to start anew

    def _send(self, blank: Reading, request: Request) -> Awaitable[Answer]:
        """A prompt with labels that must stay on this machine is only looked up in the ledger."""
        may_go = without_private(blank.task, self.model.traits) is blank.task
        model = self.model if may_go else _LedgerOnly(self.model)
        return ask_json(model, request, step=STEP, most_tokens=self._longest_reply(blank))

    def _request(self, shown: Disclosure) -> Request:
        return build_request(shown.task, shown.text, self.model.max_output_tokens)

    def _longest_reply(self, blank: Reading) -> int | None:
        return None

    def _confidences(self, records: list[dict[str, Any]], reply: Reply) -> list[dict[Path, float]]:
        """A reply that was written is as sure as its least likely piece."""
        logprobs = [logprob for _, logprob in reply.logprobs]
        return [{(): math.exp(min(0.0, *logprobs))} if logprobs else {}] * len(records)


class EmbeddedChatReader(ChatReader):
    """For a schema that has no form. Texts go nowhere, so nothing is masked. A small model gets the plainer task."""

    def disclose(self, task: Task, text: Text) -> Disclosure:
        return Disclosure(task, text)

    def _request(self, shown: Disclosure) -> Request:
        request = build_request(shown.task, shown.text, self.model.max_output_tokens, listed=shown.task.many)
        return replace(request, logprobs=True)

    def _longest_reply(self, blank: Reading) -> int:
        """In tokens. Past this a small model is repeating itself, and would go on to the end of its context."""
        task = blank.task
        return 200 + 20 * len(task.schema.fields) + (20 if task.many else 6) * estimate_tokens(blank.source.text)


def _continued(request: Request, *turns: Message) -> Request:
    return replace(request, messages=(*request.messages, *turns)) if turns else request


@lru_cache(maxsize=32)
def _masked(task: Task) -> tuple[Task, Masker]:
    masker = Masker()
    examples = tuple(
        replace(example, text=masker.mask(example.text), records=tuple(_masked_value([*example.records], masker)))
        for example in task.examples
    )
    return replace(task, examples=examples, instructions=task.instructions and masker.mask(task.instructions)), masker


def _masked_value(value: Any, masker: Masker) -> Any:
    if isinstance(value, dict):
        return {key: _masked_value(inner, masker) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked_value(inner, masker) for inner in value]
    if isinstance(value, str | int) and (masked := masker.mask(str(value))) != str(value):
        return masked
    return value
