"""The reader of a task's labels as they are now. It is learnt again only when they or the fields have changed."""

import hashlib
import json
import threading
from typing import TYPE_CHECKING, Any

from cotejar.core.phrases import Phrase
from cotejar.engine.ledger.database import Database
from cotejar.records.labels.answers import Answers
from cotejar.records.task import Task
from cotejar.service.requests import Definition
from cotejar.service.teaching.tasks import TaskStore

if TYPE_CHECKING:
    from cotejar.records.readers.learnt.reader import Reader
    from cotejar.records.readers.learnt.report import Report

NO_LABELS = Phrase("The task has no labels to learn from.", "A esta tarea aún no se le ha enseñado nada.")

# Learning takes every core, and whoever waited for it may find that its work is done.
_ONE_AT_A_TIME = threading.Lock()


def state_of(answers: Answers, task: Task) -> str:
    """It changes with anything that a reader is learnt from."""
    from cotejar.models.encoder.weights import chosen_encoder

    labels = answers.store.state
    return hashlib.sha256(json.dumps([labels, task.schema.json, task.many, chosen_encoder()]).encode()).hexdigest()


def taught_reader(database: Database, task: Task, request: Definition) -> "Reader":
    """Blocks. `request` is kept as the task's definition, if it has none."""
    from cotejar.records.learning.api import learn_from
    from cotejar.records.readers.learnt.reader import Reader

    tasks, answers = TaskStore(database), Answers(database, task, "learn")
    name = answers.store.name
    with _ONE_AT_A_TIME:
        state = state_of(answers, task)
        if kept := tasks.reader(name, state):
            return Reader.from_bytes(kept)
        labels, notes = answers.all(), list[str]()
        tasks.define(name, request, replace=False)
        reader = learn_from(labels, task, None, None, notes.append)
        answers.store.note_use("learn", labels)
        tasks.keep_reader(name, state, reader.to_bytes(), _meter(reader.report, notes))
        return reader


def _meter(report: "Report", notes: list[str]) -> dict[str, Any]:
    is_known = not report.too_few_labels
    rights = {name: 1 - one.wrong_drafts / max(report.records, 1) for name, one in report.fields.items()}
    return {
        "settled": report.settled if is_known else None,
        "wrong": report.error_rate if is_known else None,
        "tested": report.saved,
        "fields": {name: max(right, 0) for name, right in rights.items() if is_known},
        "notes": [*report.warnings, *notes],
    }
