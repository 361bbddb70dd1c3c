"""How inputs are read, and what of them a model would get."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from cotejar.core.model import Message, Model
from cotejar.core.texts import Text
from cotejar.files.reading import TextMaker, read_tables
from cotejar.files.table import ReadOptions, Row, Table, Warn
from cotejar.pipeline import why_not_read
from cotejar.records.measure.estimate import Estimate
from cotejar.records.task import Task
from cotejar.text.masking import Masker
from cotejar.text.source import Source

ROWS_SHOWN, FILES_SHOWN = 5, 10


@dataclass(slots=True)
class FilePreview:
    table: Table
    row_count: int = 0
    rows: list[Row] = field(default_factory=list)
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


def _noted(file: FilePreview, most: int | None) -> Iterator[Row]:
    for row in file.table.rows:
        file.row_count += 1
        if most is None or len(file.rows) < most:
            file.rows.append(row)
        yield row


def _as_sent(text: Text, preview: Preview) -> Text:
    if reader := preview.estimate.reader:
        return reader.as_sent(text)
    return replace(text, text=Masker().mask(text.text)) if preview.masked else text
