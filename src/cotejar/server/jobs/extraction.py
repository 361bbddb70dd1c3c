"""An extraction job: its input is read into rows when it is submitted, and each start takes the pending ones."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from cotejar.errors import InputError, StorageError
from cotejar.extraction.job import ExtractionJob
from cotejar.inputs.dates import parse_date
from cotejar.inputs.objects import given_texts
from cotejar.inputs.table import LISTED_NAMES, Warn
from cotejar.labels.answers import Answers
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import RunOptions
from cotejar.outcome import Outcome
from cotejar.outputs.duplicates import Judge, Sameness, duplicate
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.unique import Unique
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path
from cotejar.server.jobs.documents import keep_documents
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.store import JobStore
from cotejar.server.jobs.tasks import NO_LABELS, TaskStore, taught_reader
from cotejar.server.jobs.uploads import kept_columns, task_of, texts_in_files
from cotejar.server.requests import ExtractRequest
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.util.files import scratch_folder
from cotejar.util.values import first_few

MAX_TEXTS = 1_000_000
# Among a job's files, the reader that `learn` ended with.
READER = "reader"
# In a job's result, the ids of the texts that a person said are no duplicates.
LET_IN = "let_in"
_SECONDS_BETWEEN_WRITES = 0.1
_NAMED_FILES = 3
_TOLD = ("advice", "drift", "learning", "unchecked_note")
_DEEPEST_FORM = 3


def receive(store: JobStore, id: str, request: ExtractRequest) -> None:
    tasks, warnings = TaskStore(store.database), list[str]()
    request = tasks.completed(request)
    task = task_of(request)
    TableLayout.of(task, kept_columns(request))
    answers = Answers(store.database, task, id)
    _check_readers(request, answers)
    name = " · ".join(filter(None, [request.task, first_few([file.base_name for file in request.files], _NAMED_FILES)]))
    store.receive(id, "extract", name, request.model_dump(by_alias=True, exclude={"files", "texts"}))
    day = parse_date(request.reference_date, request.date_order, "referenceDate") if request.reference_date else None
    pasted = given_texts([one if isinstance(one, str) else one.model_dump() for one in request.texts], day)
    with closing(texts_in_files(request, warnings.append)) as read:
        texts = islice(chain(read, pasted), min(request.limit or 10**9, MAX_TEXTS + 1))
        count = _add_distinct(JobRows(store.database, id), texts, answers, warnings.append)
    if not 0 < count <= MAX_TEXTS:
        limit = tr("A job takes from 1 to {most:,} texts, in `files` or `texts`.", most=MAX_TEXTS)
        too_many = tr("There are over a million messages. Split them.")
        raise InputError(limit.on_page(too_many if count else tr("There is no message: the files are empty.")))
    store.set_warnings(id, warnings)
    if request.task:
        tasks.redefine(answers.store.name, request)
    keep_documents(store, id, request.files)
    store.add_to_result(
        id,
        **forms_of(task.schema),
        task=answers.store.name,
        reader=request.reader is True,
        **request.model_dump(include={"many", "limit", "keep_doubtful"}),
    )


def _add_distinct(rows: JobRows, texts: Iterable[Text], answers: Answers, warn: Warn) -> int:
    """As the command does, it leaves out a text that comes twice, and holds one that may. Returns how many came."""
    held: list[tuple[int, Outcome[Any]]] = []
    repeated: list[str] = []

    def distinct(judge: Judge) -> Iterator[Text]:
        for at, (text, verdict, other) in enumerate(judge.judged(texts)):
            if other and verdict is Sameness.SAME:
                repeated.append(f"{text.id} ({other.id})")
                continue
            if other:
                held.append((at - len(repeated), duplicate(text, other.id)))
            yield text

    with closing(Judge()) as judge:
        count = rows.add(distinct(judge), answers)
    rows.settle(held)
    if repeated:
        which = first_few(repeated, LISTED_NAMES)
        warn(tr("{count:,} message(s) come twice and are read once: {which}.", count=len(repeated), which=which))
    return count + len(repeated)


def _check_readers(request: ExtractRequest, answers: Answers) -> None:
    if request.model_type == NO_MODEL and not request.reader:
        raise InputError(tr("`modelType` none leaves nobody to read the texts. Add a `reader`."))
    if request.reader is True and answers.store.is_empty:
        raise InputError(NO_LABELS)


def forms_of(schema: Schema) -> dict[str, Any]:
    """What the page needs to offer a column and a control for each field, without following references."""
    fields = {name: _form(schema, (name,)) for name in schema.fields}
    return {"schema": schema.json, "fields": fields, "columns": schema.columns}


def _form(schema: Schema, path: Path) -> dict[str, Any]:
    field = schema.field_at(path)
    kinds = ["number"] if field.kinds == {"number", "integer"} else [*field.kinds] if len(field.kinds) == 1 else []
    is_optional = field.nullable or not field.required
    form = {"type": kinds + ["null"] * is_optional, "enum": field.choices, "format": field.format}
    if len(path) > _DEEPEST_FORM or field.ordered:
        return form
    if kinds == ["array"]:
        return form | {"items": _form(schema, (*path, 0))}
    keys = schema.keys_at(path) if kinds == ["object"] else {}
    return form | ({"fields": {key: _form(schema, (*path, key)) for key in keys}} if keys else {})


async def work(store: JobStore, id: str, request: ExtractRequest, options: RunOptions) -> str | None:
    """What kept it from being done, if anything."""
    task, rows = await asyncio.to_thread(_prepared, store, id, request), JobRows(store.database, id)
    # Learning goes through every text again, so that it comes to the same reader. The replies are in the ledger.
    settling = _Settling(rows, None if request.learn else "pending")
    let_in = (store.view(id).result or {}).get(LET_IN, ())
    unique = Unique(task.schema, lambda text: text.id in let_in)
    for row in rows.each("saved") if task.schema.unique and not request.learn else ():
        for record in row.outcome.records:
            unique.note(record.data, row.outcome.id, row.outcome.text.identity)
    with scratch_folder() if request.learn else nullcontext() as folder:
        job = ExtractionJob(task, {**options, "learn": request.learn, "save_reader": folder and folder / READER})
        try:
            await job.run(settling.texts(), settling.add, unique=unique)
        finally:
            settling.write()
            if request.learn:
                rows.restart_outcomes()
        if folder and (folder / READER).exists():
            store.add_file(id, READER, (folder / READER).read_bytes())
            store.add_to_result(id, learnt=True)
    told = {name: value for name, value in job.summary.as_json().items() if name in _TOLD}
    store.add_to_result(id, **told, **({"read_by": rows.read_by()} if request.reader or request.learn else {}))
    # A person may have answered meanwhile for the text that failed.
    return job.summary.pending_cause if rows.counts()["pending"] else None


async def read(
    store: JobStore, id: str, request: ExtractRequest, texts: list[Text], options: RunOptions
) -> list[Outcome[Any]]:
    """Texts that are no rows of the job."""
    task, outcomes = await asyncio.to_thread(_prepared, store, id, request), list[Outcome[Any]]()
    await ExtractionJob(task, {**options}).run(texts, outcomes.append)
    return outcomes


def _prepared(store: JobStore, id: str, request: ExtractRequest) -> Task:
    task = task_of(request)
    if request.reader is not True:
        return task
    with closing(Database(store.database.path, is_checked=True)) as database:
        return replace(task, reader=taught_reader(database, task, request, id))


class _Settling:
    """Gives a run its rows, and writes their outcomes back a few at a time."""

    def __init__(self, rows: JobRows, status: str | None) -> None:
        self._rows = rows
        self._status = status
        self._positions: deque[int] = deque()
        self._settled: list[tuple[int, Outcome[Any]]] = []
        self._timer: asyncio.TimerHandle | None = None

    def texts(self) -> Iterator[Text]:
        for row in self._rows.each(self._status):
            self._positions.append(row.position)
            yield row.outcome.text

    def add(self, outcome: Outcome[Any]) -> None:
        self._settled.append((self._positions.popleft(), outcome))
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
