"""An extraction job: its input is read into rows when it is submitted, and each start takes the pending ones."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cotejar.core.errors import InputError, StorageError
from cotejar.core.texts import Text
from cotejar.engine.options import RunOptions
from cotejar.files.dates import parse_date
from cotejar.files.reading import ReadOptions, read_texts
from cotejar.files.table import Warn
from cotejar.records.given import given_texts
from cotejar.records.job import run_extraction
from cotejar.records.labels.answers import Answers
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.records.output.saving import Layout
from cotejar.records.preparing import TaskOptions, prepare_task
from cotejar.records.task import Task
from cotejar.schemas.fields import parse_fields
from cotejar.schemas.schema import Field
from cotejar.service.jobs.rows import JobRows
from cotejar.service.jobs.store import JobStore
from cotejar.service.jobs.uploads import by_name, write_files
from cotejar.service.requests import ExtractRequest

MAX_TEXTS = 1_000_000
_SECONDS_BETWEEN_WRITES = 0.1


def task_of(request: ExtractRequest) -> Task:
    # Never a string as the schema, which could name a file or a module.
    if (request.fields is None) == (request.json_schema is None):
        raise InputError("Say what to extract with either `fields` or `schema`.")
    schema = parse_fields(request.fields or "") if request.json_schema is None else request.json_schema
    return prepare_task(schema, **request.model_dump(include=set(TaskOptions.__annotations__)))


def reading_of(request: ExtractRequest) -> ReadOptions:
    given = request.model_dump(include={each.name for each in fields(ReadOptions)})
    return replace(ReadOptions(**given), keep_columns=tuple(dict.fromkeys(request.keep_columns)))


@contextmanager
def uploaded(request: ExtractRequest) -> Iterator[list[str]]:
    """The paths of its files, for as long as they are read."""
    with TemporaryDirectory(prefix="cotejar-") as folder:
        yield [str(path) for path in write_files(by_name(request.files).items(), Path(folder))]


def receive(store: JobStore, id: str, request: ExtractRequest, warn: Warn) -> None:
    task, reading = task_of(request), reading_of(request)
    Layout(task.schema, reading.keep_columns)
    names = [file.base_name for file in request.files]
    name = ", ".join(names[:3]) + ", …" * (len(names) > 3)
    store.receive(id, "extract", name, request.model_dump(by_alias=True, exclude={"files", "texts"}))
    day = parse_date(request.reference_date, request.date_order, "referenceDate") if request.reference_date else None
    pasted = given_texts([one if isinstance(one, str) else one.model_dump() for one in request.texts], day)
    with uploaded(request) as paths:
        texts = islice(chain(read_texts(paths, reading, warn), pasted), min(request.limit or 10**9, MAX_TEXTS + 1))
        count = JobRows(store.database, id).add(texts, Answers(store.database, task, id))
    if not 0 < count <= MAX_TEXTS:
        raise InputError(f"A job takes from 1 to {MAX_TEXTS:,} texts, in `files` or `texts`.")
    forms = {name: _form(field) for name, field in task.schema.fields.items()}
    store.set_result(id, {"schema": task.schema.json, "fields": forms, "many": task.many, "limit": request.limit})


def _form(field: Field) -> dict[str, Any]:
    """What the page needs to offer a control for it, without following references."""
    kinds = ["number"] if field.kinds == {"number", "integer"} else [*field.kinds] if len(field.kinds) == 1 else []
    is_optional = field.nullable or not field.required
    return {"type": kinds + ["null"] * is_optional, "enum": field.choices, "format": field.format}


async def work(store: JobStore, id: str, request: ExtractRequest, options: RunOptions) -> str | None:
    """What kept it from being done, if anything."""
    task, rows, summary = task_of(request), JobRows(store.database, id), Summary()
    settling = _Settling(rows)
    try:
        await run_extraction(task, settling.texts(), None, options, summary, settling.add)
    finally:
        settling.write()
    store.set_result(id, (store.view(id).result or {}) | {"advice": summary.advice})
    return summary.pending_cause


class _Settling:
    def __init__(self, rows: JobRows) -> None:
        self._rows = rows
        self._positions: deque[int] = deque()
        self._settled: list[tuple[int, Outcome[Any]]] = []
        self._timer: asyncio.TimerHandle | None = None

    def texts(self) -> Iterator[Text]:
        for row in self._rows.each("pending"):
            self._positions.append(row.position)
            yield row.outcome.text

    def add(self, outcome: Outcome[Any]) -> None:
        position = self._positions.popleft()
        if outcome.status != "pending":
            self._settled.append((position, outcome))
            self._timer = self._timer or asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_WRITES, self._on_time)

    def write(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._rows.settle(self._settled)
        self._settled = []

    def _on_time(self) -> None:
        # They stay for the next write, and the last one tells of the error.
        with suppress(StorageError):
            self.write()
