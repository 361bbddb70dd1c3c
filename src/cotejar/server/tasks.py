"""Named tasks in the ledger: each one's fields, and the reader last learnt from its labels."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from typing import Any, TypeVar

from cotejar.errors import InputError
from cotejar.evaluation.calibration import share
from cotejar.label import Label
from cotejar.labels.answers import Answers
from cotejar.labels.store import LabelStore
from cotejar.learning.api import learn_from
from cotejar.ledger.database import Database
from cotejar.messages import revived, stored, tr
from cotejar.models.encoder.weights import chosen_encoder
from cotejar.readers.learnt.reader import Reader
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path
from cotejar.server import replies
from cotejar.server.replies import Refusal
from cotejar.server.requests import Definition, TaskRequest
from cotejar.server.rows import JobRows
from cotejar.task import Task

R = TypeVar("R", bound=TaskRequest)

NO_LABELS = tr("The task has no labels to learn from.")

_SUMMARY = """name, changed, meter,
    (SELECT json_group_array(key) FROM json_each(request, '$.schema.properties')) AS fields,
    (SELECT count(*) FROM labels WHERE task = tasks.name AND is_right) AS labels,
    (SELECT id FROM jobs WHERE status = 'held' AND json_extract(result, '$.task') = tasks.name
        AND json_extract(result, '$.schema.properties') IS json_extract(tasks.request, '$.schema.properties')
        ORDER BY created DESC) AS lesson"""
_PILE = 400
_DEEPEST_FORM = 3
# A field that few labels fill is right by being left empty.
_FEWEST_TO_RATE = 10
# Learning takes every core, and whoever waited for it may find that its work is done.
_ONE_AT_A_TIME = threading.Lock()


class NamedTask:
    def __init__(self, database: Database, name: str) -> None:
        self.database, self.name = database, name.strip()
        self.labels = LabelStore(database, self.name)

    @property
    def exists(self) -> bool:
        return bool(self.database.select("SELECT 1 FROM tasks WHERE name = ?", self.name))

    @property
    def request(self) -> TaskRequest:
        """Its fields and options, as its last job or lesson gave them."""
        return TaskRequest.model_validate(json.loads(self.row("request")[0]) | {"task": self.name})

    def row(self, columns: str) -> Any:
        if rows := self.database.select(f"SELECT {columns} FROM tasks WHERE name = ?", self.name):
            return rows[0]
        raise Refusal(404, tr("There is no such task."))

    def view(self) -> replies.Task:
        row = dict(self.row(_SUMMARY))
        meter = json.loads(row["meter"], object_hook=revived) if row["meter"] and row["labels"] else None
        return replies.Task.of(**row | {"fields": json.loads(row["fields"]), "meter": meter})

    def define(self, request: Definition, *, replace: bool = False) -> None:
        kept = request.model_dump(by_alias=True, include=Definition.model_fields.keys() - {"fields"})
        otherwise = "UPDATE SET changed = excluded.changed, request = excluded.request" if replace else "NOTHING"
        insert = f"INSERT INTO tasks (name, changed, request) VALUES (?, ?, ?) ON CONFLICT DO {otherwise}"
        self.database.write(insert, self.name, time.time(), json.dumps(kept | {"schema": request.as_schema()}))

    def redefine(self, request: TaskRequest) -> None:
        """The labels of a renamed field follow it, by way of a spare name, since two fields may swap theirs."""

        def rename(old: str, new: str) -> bool:
            with suppress(InputError):  # no label has it
                return bool(self.labels.rename_field(old, new))
            return False

        known, fields = self.view().fields if self.exists else (), request.as_schema().get("properties", {})
        asked = {old: new for old, new in request.renamed.items() if old in known and new in fields}
        moved = {old: new for old, new in asked.items() if rename(old, f"{old} (renamed)")}
        for old, new in moved.items():
            rename(new, f"{new} (removed)")
            rename(f"{old} (renamed)", new)
        self.define(request, replace=True)


def with_kept_fields(database: Database, request: R) -> R:
    """A request that names a task and no fields has the task's, with its other options unless it gives them."""
    if not request.task or request.has_schema:
        return request
    kept, missing = NamedTask(database, request.task).request, Definition.model_fields.keys() - request.model_fields_set
    return request.model_copy(update={name: getattr(kept, name) for name in missing})


def forms_of(task: Task) -> dict[str, Any]:
    """What the page needs to offer a column and a control for each field, without following references."""
    fields = {name: _form(task.schema, (name,)) for name in task.schema.fields}
    return {"schema": task.schema.json, "fields": fields, "columns": task.schema.columns, "many": task.many}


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


def state_of(answers: Answers, task: Task) -> str:
    """It changes with anything that a reader is learnt from."""
    labels = answers.store.state
    return hashlib.sha256(json.dumps([labels, task.schema.json, task.many, chosen_encoder()]).encode()).hexdigest()


def taught_reader(database: Database, task: Task, request: Definition, user: str | None) -> Reader:
    """Of the task's labels as they are. It is learnt again only when they or the fields have changed.

    Blocks. `request` is kept as the task's definition, if it has none. `user` is the job that it is for, or
    "learn". The labels then outlive any other run that they were made in.
    """
    answers = Answers(database, task, "learn")
    name = answers.store.name
    with _ONE_AT_A_TIME:
        state, labels, notes = state_of(answers, task), answers.all(), list[str]()
        if user:
            answers.store.note_use(user, labels)
        for (kept,) in database.select("SELECT reader FROM tasks WHERE name = ? AND taught = ?", name, state):
            return Reader.from_bytes(kept)
        NamedTask(database, name).define(request)
        pile = [row.outcome.text for row in JobRows(database, user or "").sample(_PILE)]
        reader = learn_from(labels, task, None, None, notes.append, pile=pile)
        learnt = state, reader.to_bytes(), json.dumps(stored(_meter(reader, labels, notes)))
        database.write("UPDATE tasks SET (taught, reader, meter) = (?, ?, ?) WHERE name = ?", *learnt, name)
        return reader


def forget_readers(database: Database, run: str) -> None:
    """Those that learnt from a label which goes with that run."""
    database.write(
        "UPDATE tasks SET (taught, reader, meter) = (NULL, NULL, NULL) WHERE name IN (SELECT task FROM labels "
        "WHERE run = ?1 AND id NOT IN (SELECT label FROM label_uses WHERE run != ?1))",
        run,
    )


def _meter(reader: Reader, labels: list[Label], notes: list[str]) -> dict[str, Any]:
    report = reader.report
    is_known = not report.too_few_labels
    settled = share(round(report.settled * report.labels), report.labels)
    taught = {name: one for name, one in report.fields.items() if one.labelled >= _FEWEST_TO_RATE and is_known}
    return {
        "settled": report.settled if is_known else None,
        "range": (settled.low, settled.high) if is_known else None,
        "wrong": report.error_rate if is_known else None,
        "tested": report.saved,
        "fields": {name: max(1 - one.wrong_drafts / max(report.records, 1), 0) for name, one in taught.items()},
        "notes": [*report.warnings, *notes],
        "suspects": [{"label": labels[one.row - 1].row, "field": one.field} for one in reader.suspects],
    }
