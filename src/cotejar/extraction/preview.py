"""How inputs are read, what of them a model would get, and what a run would take, before anything is paid."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from hashlib import blake2b
from typing import Any

from cotejar.extraction.packs import can_pack, why_not_packed
from cotejar.inputs.api import read_tables
from cotejar.inputs.table import InputRow, ReadOptions, Table, Warn
from cotejar.inputs.texts import TextMaker
from cotejar.model import Message, Model, Usage, estimate_input_tokens, estimate_tokens
from cotejar.models.registry import NO_MODEL
from cotejar.pipeline import why_not_read
from cotejar.readers.cascade import model_reader
from cotejar.readers.chat.reader import build_pack_request
from cotejar.readers.chunks import split
from cotejar.task import Task
from cotejar.text.masking import Masker
from cotejar.text.message import Text
from cotejar.text.source import Source

ROWS_SHOWN, FILES_SHOWN = 5, 10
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
        reader, day = self.reader, text.reference_date if self.reader and self.reader.task.has_dates else None
        digest = blake2b(f"{day} {text.text}".encode(), digest_size=12).digest()
        if digest in self._seen:
            self.repeats += 1
            return
        self._seen.add(digest)
        size = reader.chunk_size(reader.task, text) if reader else len(text.text)
        chunks = split(Source(text.text), size)
        self._text_tokens += sum(estimate_tokens(chunk.text) for chunk in chunks)
        if reader and reader.task.pack > 1 and not why_not_packed(reader.task, reader) and can_pack(text, size):
            self._packed += 1
        else:
            self._alone += len(chunks)

    @property
    def usage(self) -> Usage:
        calls, read, written = self._alone, self._text_tokens, 0
        if reader := self.reader:
            task, blank, packs = reader.task, Text("", ""), math.ceil(self._packed / reader.task.pack)
            calls, written = calls + packs, (self._alone + self._packed) * _reply_tokens(task)
            read += self._alone * estimate_input_tokens(reader.request(task, blank))
            read += packs * estimate_input_tokens(build_pack_request(task, [blank] * task.pack, 1))
        left = 0 if self._model.name == NO_MODEL else 1 - self.reader_share
        calls, read, written = (math.ceil(left * count) for count in (calls, read, written))
        # Priced call by call, since some models charge more for each token of a long prompt.
        price = self._model.price(round(read / max(calls, 1)), round(written / max(calls, 1)))
        return Usage(calls, read, written, price and price * calls)


def _reply_tokens(task: Task) -> int:
    if task.examples:
        replies = [json.dumps({"records": example.records}, ensure_ascii=False) for example in task.examples]
        return round(sum(map(estimate_tokens, replies)) / len(replies))
    empty = json.dumps({"records": [dict.fromkeys(task.schema.fields)]})
    return estimate_tokens(empty) + _TOKENS_PER_VALUE * len(task.schema.fields)


@dataclass(slots=True)
class FilePreview:
    table: Table
    row_count: int = 0
    rows: list[InputRow] = field(default_factory=list)
    # The texts of `rows`, as the model would see them; none where the text column is unclear.
    sent: list[Text] = field(default_factory=list)

    @property
    def is_unclear(self) -> bool:
        return self.table.text_column is None and self.row_count > 0


@dataclass(slots=True)
class Preview:
    model: Model
    has_schema: bool
    masked: bool
    estimate: Estimate
    files: list[FilePreview] = field(default_factory=list)
    prompt: tuple[Message, ...] = field(default=(), repr=False)

    def as_json(self) -> dict[str, Any]:
        described = [
            {
                "name": file.table.name,
                "read_as": file.table.how,
                "columns": file.table.columns,
                "text_column": file.table.text_column,
                "candidates": file.table.candidates,
                "row_count": file.row_count,
            }
            for file in self.files
        ]
        text_columns = {file.table.text_column for file in self.files if file.row_count}
        return {
            "rows": [dict(row.cells) for file in self.files for row in file.rows],
            "row_count": sum(file.row_count for file in self.files),
            "text_column": text_columns.pop() if len(text_columns) == 1 else None,
            "candidates": list(dict.fromkeys(name for file in self.files for name in file.table.candidates)),
            "files": described,
            "sent": [{"_id": text.id, "text": text.text} for file in self.files for text in file.sent],
            "masked": self.masked,
            "prompt": [asdict(message) for message in self.prompt],
            "estimate": {
                "model": self.model.name,
                "texts": self.estimate.texts,
                "reader_share": self.estimate.reader_share,
                "includes_prompt": self.has_schema,
                **asdict(self.estimate.usage),
            },
        }


def make_preview(
    inputs: Sequence[str],
    options: ReadOptions,
    task: Task | None,
    model: Model,
    *,
    mask: bool,
    every_row: bool,
    warn: Warn,
) -> Preview:
    preview = Preview(model, task is not None, mask and not model.traits.embedded, Estimate(task, model))
    reader = preview.estimate.reader
    maker = TextMaker(options, warn)
    for table in read_tables(inputs, options, warn):
        file = FilePreview(table)
        rows = _noted(file, None if every_row else ROWS_SHOWN if len(preview.files) < FILES_SHOWN else 0)
        preview.files.append(file)
        if table.text_column is None:
            for _ in rows:
                pass
            continue
        for text in maker.texts(table, rows):
            preview.estimate.add(text)
            if len(file.sent) < len(file.rows):
                file.sent.append(_as_sent(text, preview))
            if reader and not preview.prompt and not why_not_read(text):
                preview.prompt = reader.first_request(reader.task, Source.of(text)).messages
    return preview


def _noted(file: FilePreview, most: int | None) -> Iterator[InputRow]:
    for row in file.table.rows:
        file.row_count += 1
        if most is None or len(file.rows) < most:
            file.rows.append(row)
        yield row


def _as_sent(text: Text, preview: Preview) -> Text:
    if reader := preview.estimate.reader:
        return reader.as_sent(text)
    return replace(text, text=Masker().mask(text.text)) if preview.masked else text
