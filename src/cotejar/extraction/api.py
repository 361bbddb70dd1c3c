"""Extraction from Python."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast, overload

from cotejar.errors import InputError
from cotejar.extraction.job import Engine, EngineOptions, ErrorLimit, error_limit, learning_of, run_extraction
from cotejar.extraction.result import Extraction, FilePath, index_of
from cotejar.extraction.setup import TaskOptions, cases_in, loaded, take_task
from cotejar.extraction.summary import Summary
from cotejar.inputs import api as reading
from cotejar.inputs.objects import Texts, given_day, given_texts
from cotejar.messages import tr
from cotejar.options import RunOptions, run_options_in
from cotejar.outcome import Outcome
from cotejar.outputs.layout import full_detail
from cotejar.run import run_resident
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.task import CaseSource, Task
from cotejar.text.message import Text
from cotejar.util.loops import run_sync

if TYPE_CHECKING:
    from pydantic import BaseModel


# JOINED: Extraction from Python.

M = TypeVar("M", bound="BaseModel")

log = logging.getLogger(__name__)


class ExtractOptions(TaskOptions, EngineOptions, RunOptions, total=False):
    reference_date: date | str | None
    max_error_rate: float | None
    cases: "CaseSource | None"
    learn: bool
    save_reader: FilePath | None


@dataclass(frozen=True, slots=True)
class _TextsInFiles:
    inputs: Sequence[str]
    options: reading.ReadOptions

    def __iter__(self) -> Iterator[Text]:
        return reading.read_texts(self.inputs, self.options, _warn)


def read_texts(*inputs: FilePath, keep_columns: Iterable[str] = (), **options: Any) -> Iterable[Text]:
    """The texts of files and folders, read as they are needed. The options are the command's, such as `sheet`."""
    kept = (keep_columns,) if isinstance(keep_columns, str) else tuple(keep_columns)
    return _TextsInFiles([os.fspath(name) for name in inputs], reading.ReadOptions(keep_columns=kept, **options))


@overload
def extract(texts: Texts, schema: type[M], **options: Unpack[ExtractOptions]) -> Extraction[M]: ...
@overload
def extract(
    texts: Texts, schema: Mapping[str, Any] | str | Path, **options: Unpack[ExtractOptions]
) -> Extraction[dict[str, Any]]: ...
def extract(texts: Texts, schema: SchemaSource, **options: Unpack[ExtractOptions]) -> Extraction[Any]:
    """Turn texts into checked records. An outage or a spent budget raises nothing: it leaves texts `pending`."""
    return run_sync(_extract(texts, schema, options))


@overload
async def aextract(texts: Texts, schema: type[M], **options: Unpack[ExtractOptions]) -> Extraction[M]: ...
@overload
async def aextract(
    texts: Texts, schema: Mapping[str, Any] | str | Path, **options: Unpack[ExtractOptions]
) -> Extraction[dict[str, Any]]: ...
async def aextract(texts: Texts, schema: SchemaSource, **options: Unpack[ExtractOptions]) -> Extraction[Any]:
    """`extract` for a running event loop."""
    return await _extract(texts, schema, options)


def prepare(
    schema: SchemaSource, options: ExtractOptions
) -> tuple[Task, date | None, ErrorLimit | None, Engine, RunOptions]:
    rest: dict[str, Any] = dict(options)
    task = take_task(schema, rest)
    where = {name: rest.pop(name) for name in EngineOptions.__annotations__ if name in rest}
    day = given_day(rest.pop("reference_date", None), "reference_date")
    limit = error_limit(task, rest.pop("max_error_rate", None), rest.pop("cases", None), day)
    return task, day, limit, Engine(**where), run_options_in(rest, RunOptions)


async def _extract(texts: Texts, schema: SchemaSource, options: ExtractOptions) -> Extraction[Any]:
    learning = learning_of(options.pop("learn", False), options.pop("save_reader", None))
    task, day, limit, engine, run_options = prepare(schema, options)
    stream = given_texts(texts, day)
    outcomes: list[Outcome[Any]] = []
    summary = Summary()
    await run_extraction(
        task,
        stream,
        limit,
        run_options,
        summary,
        outcomes.append,
        engine=engine,
        learning=learning,
        is_live=isinstance(texts, Iterator),
    )
    if summary.pending:
        log.warning("%d of %d texts are pending. %s", summary.pending, summary.texts, summary.pending_cause)
    inputs = texts.inputs if isinstance(texts, _TextsInFiles) else ()
    return Extraction(outcomes, summary, task, inputs, index_of(texts))


def _warn(message: str) -> None:
    log.warning("%s", message)


# JOINED: Extraction as a function of one batch of rows, for Spark, Dask and their like.


class BatchExtractor:
    """Picklable. Each process that calls it uses its own machine's ledger, and loads an embedded model once."""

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
        if (cases := options.get("cases")) is not None:
            self._options["cases"] = cases_in(cases, self._schema)
        prepare(self._schema, self._options)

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
                tr("The batch has no column {missing!r}. Name it with text_column or id_column.", missing=missing[0])
            )
        cells = zip(*(batch[column] for column in self._columns.values()), strict=True)
        return [dict(zip(self._columns, row, strict=True)) for row in cells]


def _row(outcome: Outcome[Any]) -> tuple[str | None, ...]:
    records = json.dumps([record.data for record in outcome.records], ensure_ascii=False)
    detail = full_detail(outcome, outcome.rejections[0]) if outcome.rejections else outcome.pending
    return outcome.id, outcome.status, records, outcome.reason and str(outcome.reason), detail, outcome.model
