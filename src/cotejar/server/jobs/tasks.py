"""Named tasks in the ledger: each one's fields, and the reader last learnt from its labels."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from cotejar.errors import InputError
from cotejar.evaluation.calibration import share
from cotejar.label import Label
from cotejar.labels.answers import Answers
from cotejar.labels.store import LabelStore
from cotejar.ledger.database import Database, storable
from cotejar.messages import revived, stored, tr
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.store import HELD
from cotejar.server.jobs.uploads import schema_of, task_of
from cotejar.server.requests import Definition, TaskRequest
from cotejar.task import Task

if TYPE_CHECKING:
    from cotejar.readers.learnt.reader import Reader


R = TypeVar("R", bound=TaskRequest)

_SUMMARY = f"""SELECT name, changed, meter,
    (SELECT json_group_array(key) FROM json_each(request, '$.schema.properties')) AS fields,
    (SELECT count(*) FROM labels WHERE task = tasks.name AND is_right) AS labels,
    (SELECT id FROM jobs WHERE status = '{HELD}' AND json_extract(result, '$.task') = tasks.name
        AND json_extract(result, '$.schema.properties') IS json_extract(tasks.request, '$.schema.properties')
        ORDER BY created DESC) AS lesson
    FROM tasks"""

NO_LABELS = tr("The task has no labels to learn from.")

_PILE = 400
# A field that few labels fill is right by being left empty.
_FEWEST_TO_RATE = 10
# Learning takes every core, and whoever waited for it may find that its work is done.
_ONE_AT_A_TIME = threading.Lock()


class TaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def define(self, name: str, request: Definition, *, replace: bool = False) -> None:
        kept = request.model_dump(by_alias=True, include=Definition.model_fields.keys() - {"fields"})
        kept["schema"] = schema_of(request.fields, request.json_schema)
        otherwise = "UPDATE SET changed = excluded.changed, request = excluded.request" if replace else "NOTHING"
        insert = f"INSERT INTO tasks (name, changed, request) VALUES (?, ?, ?) ON CONFLICT DO {otherwise}"
        with self._database.writing() as connection:
            connection.execute(insert, (name, time.time(), json.dumps(kept)))

    def redefine(self, name: str, request: TaskRequest) -> None:
        """The labels of a renamed field follow it, by way of a spare name, since two fields may swap theirs."""
        store, known = LabelStore(self._database, name), self.view(name).fields if self.has(name) else ()

        def rename(old: str, new: str) -> bool:
            with suppress(InputError):  # no label has it
                return bool(store.rename_field(old, new))
            return False

        fields = schema_of(request.fields, request.json_schema).get("properties", {})
        asked = {old: new for old, new in request.renamed.items() if old in known and new in fields}
        moved = {old: new for old, new in asked.items() if rename(old, f"{old} (renamed)")}
        for old, new in moved.items():
            rename(new, f"{new} (removed)")
            rename(f"{old} (renamed)", new)
        self.define(name, request, replace=True)

    def task(self, name: str) -> tuple[TaskRequest, Task]:
        request = TaskRequest.model_validate(dict(self.definition(name)) | {"task": name})
        return request, task_of(request)

    def definition(self, name: str) -> Definition:
        return Definition.model_validate_json(self._row("SELECT request FROM tasks", name)[0])

    def completed(self, request: R) -> R:
        """A request that names a task and no fields has the task's, with its other options unless it gives them."""
        if not request.task or request.fields is not None or request.json_schema is not None:
            return request
        kept = dict(self.definition(request.task))
        return request.model_copy(update={name: kept[name] for name in kept.keys() - request.model_fields_set})

    def all(self) -> list[replies.Task]:
        """The last used first."""
        return [_shown(row) for row in self._database.select(f"{_SUMMARY} ORDER BY changed DESC")]

    def has(self, name: str) -> bool:
        return bool(self._database.select("SELECT 1 FROM tasks WHERE name = CAST(? AS TEXT)", storable(name)))

    def view(self, name: str) -> replies.Task:
        return _shown(self._row(_SUMMARY, name))

    def reader(self, name: str, taught: str) -> bytes | None:
        """Only if `taught` is what it was learnt from."""
        query = "SELECT reader FROM tasks WHERE name = CAST(? AS TEXT) AND taught = ?"
        return next((row[0] for row in self._database.select(query, storable(name), taught)), None)

    def forget_readers(self, run: str) -> None:
        """Those that learnt from a label which goes with that run."""
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE tasks SET (taught, reader, meter) = (NULL, NULL, NULL) WHERE name IN (SELECT task FROM labels "
                "WHERE run = ?1 AND id NOT IN (SELECT label FROM label_uses WHERE run != ?1))",
                (run,),
            )

    def keep_reader(self, name: str, taught: str, reader: bytes, meter: dict[str, Any]) -> None:
        update = "UPDATE tasks SET taught = ?, reader = ?, meter = ? WHERE name = ?"
        with self._database.writing() as connection:
            connection.execute(update, (taught, reader, json.dumps(stored(meter)), name))

    def erase(self, name: str) -> None:
        LabelStore(self._database, self.view(name).name).forget()

    def _row(self, query: str, name: str) -> Any:
        if rows := self._database.select(f"{query} WHERE name = CAST(? AS TEXT)", storable(name.strip())):
            return rows[0]
        raise Refusal(404, tr("There is no such task."))


def _shown(row: Any) -> replies.Task:
    return replies.Task(
        **{name: row[name] for name in ("name", "labels", "lesson")},
        changed=datetime.fromtimestamp(row["changed"], UTC).isoformat(timespec="seconds"),
        fields=json.loads(row["fields"]),
        meter=json.loads(row["meter"], object_hook=revived) if row["meter"] and row["labels"] else None,
    )


def state_of(answers: Answers, task: Task) -> str:
    """It changes with anything that a reader is learnt from."""
    from cotejar.models.encoder.weights import chosen_encoder

    labels = answers.store.state
    return hashlib.sha256(json.dumps([labels, task.schema.json, task.many, chosen_encoder()]).encode()).hexdigest()


def taught_reader(database: Database, task: Task, request: Definition, user: str | None) -> "Reader":
    """Of the task's labels as they are now. It is learnt again only when they or the fields have changed.

    Blocks. `request` is kept as the task's definition, if it has none. `user` is the job that it is for, or
    "learn". The labels then outlive any other run that they were made in.
    """
    from cotejar.learning.api import learn_from
    from cotejar.readers.learnt.reader import Reader

    tasks, answers = TaskStore(database), Answers(database, task, "learn")
    name = answers.store.name
    with _ONE_AT_A_TIME:
        state, labels, notes = state_of(answers, task), answers.all(), list[str]()
        if user:
            answers.store.note_use(user, labels)
        if kept := tasks.reader(name, state):
            return Reader.from_bytes(kept)
        tasks.define(name, request)
        pile = [row.outcome.text for row in JobRows(database, user or "").sample(_PILE)]
        reader = learn_from(labels, task, None, None, notes.append, pile=pile)
        tasks.keep_reader(name, state, reader.to_bytes(), _meter(reader, labels, notes))
        return reader


def _meter(reader: "Reader", labels: list[Label], notes: list[str]) -> dict[str, Any]:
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
