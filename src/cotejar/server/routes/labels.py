"""A task's labels, one by one. They have the shape of a job's rows, so the page shows them in the same table."""

import json
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from cotejar.label import Label
from cotejar.labels.answers import Answers
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.outcome import Outcome, Record
from cotejar.server import replies
from cotejar.server.bodies import documented, read_body
from cotejar.server.errors import Refusal
from cotejar.server.jobs.extraction import forms_of
from cotejar.server.jobs.lessons import selected_value
from cotejar.server.jobs.review import checked
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.tasks import TaskStore
from cotejar.server.replies import reply
from cotejar.server.requests import CorrectionRequest
from cotejar.server.routes.jobs import Position
from cotejar.server.routes.teaching import TaskName
from cotejar.server.state import service_of
from cotejar.task import Task
from cotejar.text.message import Text

router = APIRouter(prefix="/api/labels", tags=["Teaching"])


@router.get("", response_model=replies.Labels)
async def labels(request: Request, task: TaskName) -> Response:
    """List a task's labels. Those that its reader found suspect come first, with the doubted fields."""

    def read(database: Database) -> replies.Labels:
        tasks = TaskStore(database)
        described, meter = tasks.task(task)[1], tasks.view(task).meter
        doubts: dict[int, list[str]] = {}
        for one in meter.suspects if meter else ():
            doubts.setdefault(one["label"], []).extend([one["field"]] if one["field"] else described.schema.fields)
        found = {label.row: label for label in reversed(Answers(database, described, "learn").all())}
        rows = [
            _shown(found[row], doubts.get(row or 0, [])) for row in dict.fromkeys([*doubts, *found]) if row in found
        ]
        return replies.Labels(rows=rows, form=forms_of(described.schema) | {"many": described.many})

    return reply(await service_of(request).in_thread(read))


@router.put("/{number}/correction", response_model=replies.Row, openapi_extra=documented(CorrectionRequest))
async def correct(request: Request, number: Position) -> Response:
    """Say what a label's text holds. It is checked as the correction of a row is."""
    body = await read_body(request, CorrectionRequest)

    def work(database: Database) -> replies.Row:
        task, text, run = _label(database, number)
        answers = Answers(database, task, run)
        outcome = checked(answers, Outcome(text), body)
        # The run that it was made in shows it too, unless the fields have changed since.
        query = "SELECT id FROM jobs WHERE id = ? AND json_extract(result, '$.columns') = json(?)"
        is_alike = database.select(query, run, json.dumps(task.schema.columns))
        JobRows(database, run if is_alike else "").correct(answers, text, outcome)
        return replies.Row.of(number, outcome)

    return reply(await service_of(request).in_thread(work))


@router.delete("/{number}", status_code=204)
async def remove(request: Request, number: Position) -> Response:
    """Remove a label from its task. The runs that used it keep their rows."""

    def work(database: Database) -> None:
        task, text, run = _label(database, number)
        with database.writing() as connection:
            Answers(database, task, run).remove(connection, text)

    await service_of(request).in_thread(work)
    return Response(status_code=204)


@router.get("/{number}/value", response_model=replies.Value)
async def value(
    request: Request, number: Position, field: TaskName, words: Annotated[str, Query(max_length=2000)]
) -> Response:
    """Get the value that some words of a label's text give a field."""
    task, text, _ = await service_of(request).in_thread(lambda database: _label(database, number))
    return reply(replies.Value(value=selected_value(words, field, task.schema, text)))


def _label(database: Database, number: int) -> tuple[Task, Text, Any]:
    """Its task, its text, and the run that it was made in, if any."""
    for name, text, day, run in database.select("SELECT task, text, day, run FROM labels WHERE id = ?", number):
        return TaskStore(database).task(name)[1], Text("", text, day and date.fromisoformat(day)), run
    raise Refusal(404, tr("There is no such label."))


def _shown(label: Label, doubted: list[str]) -> replies.Label:
    records = tuple(Record(one, one, {"spans": {}, "unchecked": []}) for one in label.records)
    return replies.Label.of(label.row or 0, Outcome(Text("", label.text), records), suspect=doubted)
