"""Extraction from Python."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, Unpack, cast, overload

from cotejar.errors import InputError
from cotejar.evaluation.api import raise_mistake
from cotejar.extraction.job import ExtractionJob
from cotejar.extraction.result import Extraction, index_of
from cotejar.extraction.setup import loaded, read_options
from cotejar.inputs import api as files
from cotejar.inputs.objects import Texts, given_texts, is_frame, texts_in_frame
from cotejar.inputs.table import ReadOptions
from cotejar.messages import joined, tr
from cotejar.model import is_urgent
from cotejar.options import ExtractOptions, FilePath, FrameOptions, InputOptions
from cotejar.outcome import Outcome
from cotejar.outputs.layout import full_detail
from cotejar.run import run_resident
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.text.message import Text
from cotejar.util.loops import run_sync

if TYPE_CHECKING:
    from pydantic import BaseModel

M = TypeVar("M", bound="BaseModel")

log = logging.getLogger(__name__)

_COLUMN_OPTIONS = ("text_column", "id_column", "date_column", "keep_columns")


class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...


Rows: TypeAlias = Texts | _Frame
# Its records are dicts.
PlainSchema: TypeAlias = Mapping[str, Any] | str | Path | None


@overload
def extract(texts: Rows, schema: type[M], **options: Unpack[FrameOptions]) -> Extraction[M]: ...
@overload
def extract(texts: Rows, schema: PlainSchema = None, **options: Unpack[FrameOptions]) -> Extraction[dict[str, Any]]: ...
def extract(texts: Rows, schema: "SchemaSource | None" = None, **options: Unpack[FrameOptions]) -> Extraction[Any]:
    """Turn texts into records, each value checked against its text. For one text at a time, see `Extractor`.

        done = cotejar.extract(["Send 4 pencils, please."], Order, model="openai:gpt-6-luna")
        done.records, done.rejects, done.pending

    Args:
        texts: Strings, `Text`s, mappings with a "text", `read_texts(path)`, or a data frame or one of its columns.
            A data frame takes `text_column`, `id_column`, `date_column` and `keep_columns`.
        schema: A Pydantic model, a JSON Schema or its path, or fields such as "item:str, quantity:int".
            A `reader` brings its own.
        **options: Those of `cotejar extract`, with underscores, and `api_key`. `ledger=False` stores nothing.

    Returns:
        One outcome for each text, in order. An outage or a spent budget raises nothing: it leaves texts `pending`.

    Raises:
        InputError: An option, the schema or a text is wrong.
        AuthenticationFailed, ReplayMiss: The key is wrong, or the recording is stale. The error's `result` has the
            work that was finished.
    """
    return run_sync(aextract(texts, cast("type[Any]", schema), **options))


@overload
async def aextract(texts: Rows, schema: type[M], **options: Unpack[FrameOptions]) -> Extraction[M]: ...
@overload
async def aextract(
    texts: Rows, schema: PlainSchema = None, **options: Unpack[FrameOptions]
) -> Extraction[dict[str, Any]]: ...
async def aextract(
    texts: Rows, schema: "SchemaSource | None" = None, **options: Unpack[FrameOptions]
) -> Extraction[Any]:
    """`extract` for async code, with the same arguments, result and errors."""
    rest: Any = dict(options)
    columns: Any = {name: value for name in _COLUMN_OPTIONS if (value := rest.pop(name, None)) is not None}
    job = ExtractionJob(schema, rest)
    if is_frame(texts):
        reading = read_options(columns | {"reference_date": job.day, "date_order": job.task.date_order})
        found = texts_in_frame(texts, reading, log.warning)
    elif columns:
        raise InputError(tr("{name} is for a data frame. For a file, pass it to read_texts.", name=next(iter(columns))))
    else:
        found = given_texts(cast(Texts, texts), job.day)
    outcomes: list[Outcome[Any]] = []
    urgency = is_urgent.set(isinstance(texts, str | Text | Mapping) or (isinstance(texts, Sized) and len(texts) == 1))
    try:
        await job.run(found, outcomes.append, is_live=isinstance(texts, Iterator))
    finally:
        is_urgent.reset(urgency)
    inputs = texts.inputs if isinstance(texts, _TextsInFiles) else ()
    same: dict[str, Any] = {name: value for name, value in rest.items() if name not in ("learn", "save_reader")}
    done = Extraction(outcomes, job.summary, job.task, inputs, index_of(texts), partial(extract, schema=schema, **same))
    raise_mistake(outcomes, done)
    if (summary := job.summary).pending:
        counts = tr("{pending} of {texts} texts are pending.", pending=summary.pending, texts=summary.texts)
        log.warning(joined(" ", [counts, str(summary.pending_cause)]))
    return done


def read_texts(*inputs: FilePath, **options: Unpack[InputOptions]) -> Iterable[Text]:
    """The texts of files and folders, read as they are needed.

        cotejar.extract(cotejar.read_texts("requests.xlsx", text_column="message"), Order)

    The inputs are tables, mail, chats, documents or scans. The options are the command's, such as `sheet`,
    `id_column` and `keep_columns`. A file that can't be used raises `InputError` when its turn comes.
    """
    return _TextsInFiles([os.fspath(name) for name in inputs], read_options(options))


@dataclass(frozen=True, slots=True)
class _TextsInFiles:
    inputs: Sequence[str]
    options: ReadOptions

    def __iter__(self) -> Iterator[Text]:
        return files.read_texts(self.inputs, self.options, log.warning)


class BatchExtractor:
    """Extraction as a function of one batch of rows, for Spark, Dask and their like.

    It is picklable. Each process that calls it uses its own machine's ledger, and loads an embedded model once.
    """

    COLUMNS = ("_id", "status", "records", "reason", "detail", "model")

    def __init__(
        self,
        schema: SchemaSource,
        *,
        text_column: str = "text",
        id_column: str | None = None,
        **options: Unpack[ExtractOptions],
    ) -> None:
        """Files are read and options checked here, so that workers need neither."""
        self._schema: Any = load_record_schema(schema)
        self._columns = {"text": text_column} | ({"id": id_column} if id_column else {})
        self._options = cast(ExtractOptions, loaded(self._schema, options))
        if ExtractionJob(self._schema, self._options).learns:
            raise InputError(tr("Batches can't learn together. Learn a reader first, and pass it as `reader`."))

    def __call__(self, batch: Any) -> Any:
        """One row of `COLUMNS` for each row of a data frame or a mapping of columns, or for each text of a list.

        A pandas data frame gives one, with the same index; anything else gives a dict of lists. Every value is text
        or None, and `records` is a JSON list.
        """
        outcomes = run_resident(aextract(self._texts(batch), self._schema, **self._options)).outcomes
        rows = list(map(_row, outcomes))
        columns = {name: [row[at] for row in rows] for at, name in enumerate(self.COLUMNS)}
        if hasattr(batch, "iloc") and hasattr(batch, "columns"):
            return type(batch)(columns, index=batch.index, dtype=object)
        return columns

    def _texts(self, batch: Any) -> Any:
        names = batch if isinstance(batch, Mapping) else getattr(batch, "column_names", getattr(batch, "columns", None))
        if names is None:
            return batch
        if missing := [column for column in self._columns.values() if column not in names]:
            raise InputError(
                tr("The batch has no column {name!r}. Name it with text_column or id_column.", name=missing[0])
            )
        cells = zip(*(batch[column] for column in self._columns.values()), strict=True)
        return [dict(zip(self._columns, row, strict=True)) for row in cells]


def _row(outcome: Outcome[Any]) -> tuple[str | None, ...]:
    records = json.dumps([record.data for record in outcome.records], ensure_ascii=False)
    detail = full_detail(outcome, outcome.rejections[0]) if outcome.rejections else outcome.pending
    return outcome.id, outcome.status, records, outcome.reason and str(outcome.reason), detail, outcome.model
