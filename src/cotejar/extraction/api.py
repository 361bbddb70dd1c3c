"""Extraction from Python."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast, overload

from cotejar.errors import InputError
from cotejar.extraction.job import ExtractionJob
from cotejar.extraction.result import Extraction, index_of
from cotejar.extraction.setup import loaded, read_options
from cotejar.inputs import api as reading
from cotejar.inputs.objects import Texts, given_texts
from cotejar.inputs.table import ReadOptions
from cotejar.messages import joined, tr
from cotejar.options import ExtractOptions, FilePath, InputOptions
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


@overload
def extract(texts: Texts, schema: type[M], **options: Unpack[ExtractOptions]) -> Extraction[M]: ...
@overload
def extract(
    texts: Texts, schema: Mapping[str, Any] | str | Path, **options: Unpack[ExtractOptions]
) -> Extraction[dict[str, Any]]: ...
def extract(texts: Texts, schema: SchemaSource, **options: Unpack[ExtractOptions]) -> Extraction[Any]:
    """Turn texts into checked records. An outage or a spent budget raises nothing: it leaves texts `pending`."""
    return run_sync(aextract(texts, cast("type[Any]", schema), **options))


@overload
async def aextract(texts: Texts, schema: type[M], **options: Unpack[ExtractOptions]) -> Extraction[M]: ...
@overload
async def aextract(
    texts: Texts, schema: Mapping[str, Any] | str | Path, **options: Unpack[ExtractOptions]
) -> Extraction[dict[str, Any]]: ...
async def aextract(texts: Texts, schema: SchemaSource, **options: Unpack[ExtractOptions]) -> Extraction[Any]:
    """`extract` for a running event loop."""
    job = ExtractionJob(schema, options)
    outcomes: list[Outcome[Any]] = []
    await job.run(given_texts(texts, job.day), outcomes.append, is_live=isinstance(texts, Iterator))
    if (summary := job.summary).pending:
        counts = tr("{pending} of {texts} texts are pending.", pending=summary.pending, texts=summary.texts)
        log.warning(joined(" ", [counts, str(summary.pending_cause)]))
    inputs = texts.inputs if isinstance(texts, _TextsInFiles) else ()
    same: dict[str, Any] = {name: value for name, value in options.items() if name not in ("learn", "save_reader")}
    return Extraction(outcomes, summary, job.task, inputs, index_of(texts), partial(extract, schema=schema, **same))


def read_texts(*inputs: FilePath, **options: Unpack[InputOptions]) -> Iterable[Text]:
    """The texts of files and folders, read as they are needed. The options are the command's, such as `sheet`."""
    return _TextsInFiles([os.fspath(name) for name in inputs], read_options(options))


@dataclass(frozen=True, slots=True)
class _TextsInFiles:
    inputs: Sequence[str]
    options: ReadOptions

    def __iter__(self) -> Iterator[Text]:
        return reading.read_texts(self.inputs, self.options, log.warning)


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
        if ExtractionJob(self._schema, self._options).learning:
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
