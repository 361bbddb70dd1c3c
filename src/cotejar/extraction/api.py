"""Extraction of a pile from Python, and what it gives back."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar, Unpack, cast, overload

from cotejar.errors import InputError
from cotejar.evaluation.api import raise_mistake
from cotejar.extraction.job import ExtractionJob
from cotejar.extraction.setup import loaded, read_options
from cotejar.extraction.summary import Summary
from cotejar.inputs import api as files
from cotejar.inputs.objects import Texts, given_texts, is_frame, texts_in_frame
from cotejar.inputs.table import ReadOptions
from cotejar.messages import Language, joined, tr
from cotejar.model import is_urgent
from cotejar.options import ExtractOptions, FilePath, FrameOptions, InputOptions
from cotejar.outcome import Outcome
from cotejar.outputs.layout import MARKS, SeenTypes, TableLayout, full_detail
from cotejar.outputs.merge import Repeats
from cotejar.outputs.sink import Destination, Sink
from cotejar.outputs.tables.cells import Column, moment
from cotejar.run import run_resident
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.util.extras import require
from cotejar.util.loops import run_sync

if TYPE_CHECKING:
    from pandas import DataFrame
    from pydantic import BaseModel

T = TypeVar("T")
M = TypeVar("M", bound="BaseModel")

log = logging.getLogger(__name__)

_COLUMN_OPTIONS = ("text_column", "id_column", "date_column", "keep_columns")
_DTYPES = {"integer": "Int64", "number": "Float64", "boolean": "boolean", "string": "string"}


class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...


Rows: TypeAlias = Texts | _Frame
# Its records are dicts.
PlainSchema: TypeAlias = Mapping[str, Any] | str | Path | None


@dataclass(frozen=True, slots=True)
class Extraction(Generic[T]):
    """One outcome for each text, in input order."""

    outcomes: list[Outcome[T]] = field(repr=False)
    summary: Summary
    _task: Task = field(repr=False)
    _inputs: Sequence[FilePath] = field(repr=False)
    _index: Any = field(default=None, repr=False, compare=False)
    # Extracts more texts with the same schema and options.
    _again: "Callable[[list[Text]], Extraction[Any]] | None" = field(default=None, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the options, which may hold a key."""
        return Extraction, (self.outcomes, self.summary, self._task, self._inputs, self._index)

    @property
    def records(self) -> list[T]:
        return [record.value for outcome in self.outcomes for record in outcome.records]

    @property
    def rejects(self) -> list[Outcome[T]]:
        """The texts with a rejection, which under `many` may have saved records too."""
        return [outcome for outcome in self.outcomes if outcome.rejections]

    @property
    def pending(self) -> list[Outcome[T]]:
        return [outcome for outcome in self.outcomes if outcome.status == "pending"]

    def save(
        self,
        path: FilePath,
        *,
        evidence: bool = False,
        append: bool = False,
        table: str | None = None,
        rows_from: str | None = None,
        with_text: bool = False,
        spanish_csv: bool = False,
        language: Language = "en",
        let_in: bool = False,
        on_already_there: Callable[[str, str], None] | None = None,
    ) -> Path | None:
        """Write the records and the rejects as the command does, to a file or to the URL of a database.

        `on_already_there` is given the id of each text that is left out, and the `_id` of its row.
        Returns the file that the records went to, if any.
        """
        layout = self._layout(evidence=evidence, rows_from=rows_from, with_text=with_text, language=language)
        destination, inputs = Destination(path, append, table, spanish_csv), [os.fspath(name) for name in self._inputs]
        again = self._again
        sink = Sink(destination, layout, inputs, log.warning, Repeats(on_already_there, let_in))
        sink.take(self.outcomes, (lambda texts: again(texts).outcomes) if again else None)
        saved = sink.save()
        if append:
            told = tr("Added {added} rows to {output}; {there} texts were there already.")
            log.info(told.format(added=saved.added, output=sink.name, there=saved.already_there))
        return saved.output if isinstance(saved.output, Path) else None

    def to_pandas(
        self, *, rejects: bool = False, evidence: bool = False, rows_from: str | None = None, with_text: bool = False
    ) -> "DataFrame":
        """The rows that `save` writes, typed by the schema, each under its text's index or else its position."""
        types = SeenTypes(self._task.schema)
        for record in (record for outcome in self.outcomes for record in outcome.records):
            types.see(record.data)
        layout = self._layout(evidence=evidence, rows_from=rows_from, with_text=with_text, types=types)
        rows_of = layout.reject_rows if rejects else layout.record_rows
        found = [(position, row) for position, outcome in enumerate(self.outcomes) for row in rows_of(outcome)]
        marks = [mark for mark in MARKS if any(mark.name in row for _, row in found)]
        columns = [*(layout.reject_columns if rejects else layout.record_columns), *marks]
        pandas = require("pandas", "pandas", "to_pandas()")
        series = {one.name: _series(pandas, one, [row.get(one.name) for _, row in found]) for one in columns}
        positions = pandas.Index([position for position, _ in found], dtype="int64")
        return pandas.DataFrame(series).set_axis(positions if self._index is None else self._index.take(positions))

    def _layout(self, **options: Any) -> TableLayout:
        kept = list(dict.fromkeys(name for outcome in self.outcomes for name in outcome.text.kept))
        return TableLayout.of(self._task, kept, **options)


def _series(pandas: Any, column: Column, values: list[Any]) -> Any:
    plain = pandas.Series(values, dtype=object)
    try:
        if column.kind == "string" and column.format in ("date", "date-time"):
            days = [value and (moment(value) or value) for value in values]
            zoned = any(getattr(day, "tzinfo", None) for day in days)
            return pandas.Series(days, dtype="datetime64[us, UTC]" if zoned else "datetime64[us]")
        if column.choices and column.kind == "string" and {*values} <= {None, *column.choices}:
            return plain.astype(pandas.CategoricalDtype(column.choices))
        if column.kind in _DTYPES:
            return plain.astype(_DTYPES[column.kind])
    except (OverflowError, TypeError, ValueError):
        return plain  # such as a number past 64 bits, which stays whole
    return plain.astype("Float64") if {*map(type, values)} - {type(None)} == {float} else plain.convert_dtypes()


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
    pandas = sys.modules.get("pandas")
    index = texts.index if pandas and isinstance(texts, pandas.Series | pandas.DataFrame) else None
    same: dict[str, Any] = {name: value for name, value in rest.items() if name not in ("learn", "save_reader")}
    done = Extraction(outcomes, job.summary, job.task, inputs, index, partial(extract, schema=schema, **same))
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
