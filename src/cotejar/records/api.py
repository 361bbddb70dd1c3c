"""Extraction from Python."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from cotejar.core.texts import Text
from cotejar.engine.options import RunOptions, run_options_in
from cotejar.engine.sync import run_sync
from cotejar.files import reading
from cotejar.records.given import Texts, given_day, given_texts
from cotejar.records.job import ErrorLimit, error_limit, learning_of, run_extraction
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.records.output.extraction import Extraction, FilePath
from cotejar.records.output.frames import index_of
from cotejar.records.preparing import TaskOptions, take_task
from cotejar.records.run.engines import Engine, EngineOptions
from cotejar.records.task import CaseSource, Task
from cotejar.schemas.loading import SchemaSource

if TYPE_CHECKING:
    from pydantic import BaseModel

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
