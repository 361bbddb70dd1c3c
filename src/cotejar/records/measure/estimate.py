"""What a run would take, before anything is paid."""

import json
import math
from dataclasses import replace
from hashlib import blake2b

from cotejar.core.model import DEFAULT_MAX_OUTPUT_TOKENS, Model, Usage
from cotejar.core.texts import Text
from cotejar.core.tokens import estimate_input_tokens, estimate_tokens
from cotejar.models.absent import NO_MODEL
from cotejar.pipeline import why_not_read
from cotejar.records.readers.cascade import model_reader
from cotejar.records.readers.chat.prompt import build_pack_request
from cotejar.records.readers.chunks import split
from cotejar.records.run.packs import can_pack, why_not_packed
from cotejar.records.task import Task
from cotejar.text.source import Source

_TOKENS_PER_VALUE = 3


class Estimate:
    """One record a text, with no repairs, no reasoning and nothing in the ledger. Without a task, the texts alone."""

    def __init__(self, task: Task | None, model: Model) -> None:
        self.reader = task and model_reader(task, model)
        self._model = model
        self._seen: set[bytes] = set()
        self._alone = self._packed = self._text_tokens = 0
        self.texts = self.repeats = self.unasked = 0
        # What a learnt reader settled in cross-validation, and so is expected to settle here.
        self.reader_share: float = task.reader.report.settled if task and task.reader else 0.0

    def add(self, text: Text) -> None:
        self.texts += 1
        if why_not_read(text):
            self.unasked += 1
            return
        day = text.reference_date if self.reader and self.reader.task.has_dates else None
        digest = blake2b(f"{day} {text.text}".encode(), digest_size=12).digest()
        if digest in self._seen:
            self.repeats += 1
            return
        self._seen.add(digest)
        pieces = [text.text]
        if reader := self.reader:
            task = reader.task
            size = reader.chunk_size(task, text)
            if task.pack > 1 and not why_not_packed(task, reader) and can_pack(text, size):
                self._packed += 1
                self._text_tokens += estimate_tokens(text.text)
                return
            pieces = [chunk.text for chunk in split(Source(text.text), size)]
        self._alone += len(pieces)
        self._text_tokens += sum(map(estimate_tokens, pieces))

    @property
    def usage(self) -> Usage:
        usage = Usage(self._alone, self._text_tokens)
        if reader := self.reader:
            task, blank = reader.task, Text("", "")
            packs = math.ceil(self._packed / task.pack)
            prompts = self._alone * estimate_input_tokens(reader.request(task, blank))
            prompts += packs * estimate_input_tokens(
                build_pack_request(task, [blank] * task.pack, DEFAULT_MAX_OUTPUT_TOKENS)
            )
            usage += Usage(packs, prompts, (self._alone + self._packed) * _reply_tokens(task))
        left = 0 if self._model.name == NO_MODEL else 1 - self.reader_share
        usage = Usage(*(math.ceil(left * count) for count in (usage.calls, usage.input_tokens, usage.output_tokens)))
        # Priced call by call, since some models charge more for each token of a long prompt.
        calls = max(usage.calls, 1)
        price = self._model.price(round(usage.input_tokens / calls), round(usage.output_tokens / calls))
        return replace(usage, cost=None if price is None else price * usage.calls)


def _reply_tokens(task: Task) -> int:
    if task.examples:
        replies = [json.dumps({"records": example.records}, ensure_ascii=False) for example in task.examples]
        return round(sum(map(estimate_tokens, replies)) / len(replies))
    empty = json.dumps({"records": [dict.fromkeys(task.schema.fields)]})
    return estimate_tokens(empty) + _TOKENS_PER_VALUE * len(task.schema.fields)
