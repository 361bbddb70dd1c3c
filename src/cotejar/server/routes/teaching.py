"""Named tasks with their labels and readers, and teaching on a job's texts."""

import asyncio
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from itertools import chain
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from fastapi import Depends, Query, Response
from pydantic import Field

from cotejar import InputError, Outcome, Record, Text
from cotejar.inputs.table import Warn
from cotejar.label import Label, load_labels
from cotejar.labels.answers import Answers
from cotejar.learning.suggestions import best_guesses, most_useful
from cotejar.messages import tr
from cotejar.models.registry import NO_MODEL
from cotejar.schema.schema import Schema
from cotejar.server import replies
from cotejar.server.jobs import ACTIVE, READER, Extraction
from cotejar.server.replies import MOST_WARNINGS, Refusal, as_refusal, attachment, localized
from cotejar.server.requests import ApiModel, CorrectionRequest, Definition, LearnRequest, by_name, on_disk
from cotejar.server.routes.records import checked_correction
from cotejar.server.routing import A_FILE, AnExtraction, Position, TheService, WithTask, routes
from cotejar.server.rows import JobRow, JobRows
from cotejar.server.service import STILL_AT_WORK, Service
from cotejar.server.tasks import NO_LABELS, NamedTask, forms_of, state_of, taught_reader, with_kept_fields
from cotejar.sheet.cells import typed
from cotejar.task import Task
from cotejar.text.source import Source

router = routes("Teaching")

# A task's name is in the query, since it may hold a slash.
Words = Annotated[str, Query(max_length=2000)]
Skipped = Annotated[list[int], Query(max_length=1000, default_factory=list)]

_CANDIDATES, _CHOSEN, _SHOWN = 400, 12, 3


class RereadRequest(ApiModel):
    model: bool = Field(False, description="Give the language model what the reader is unsure of")


async def _named(service: TheService, name: Words) -> NamedTask:
    (task := NamedTask(service.database, name)).row("1")  # which refuses an unknown one
    return task


Named = Annotated[NamedTask, Depends(_named)]


@router.get("/tasks")
def tasks(service: TheService) -> replies.Tasks:
    """List the named tasks, the last used first, each with its count of labels and how well its reader does."""
    names = service.database.select("SELECT name FROM tasks ORDER BY changed DESC")
    return replies.Tasks(tasks=[NamedTask(service.database, name).view() for (name,) in names])


@router.get("/task", response_model=Definition)
def task(task: Named) -> dict[str, Any]:
    """Get a task's fields and options, as its last job or lesson gave them."""
    return task.request.model_dump(by_alias=True, include=set(Definition.model_fields))


@router.delete("/task", status_code=204)
def erase(task: Named) -> None:
    """Erase a task, with its labels and its reader. Its jobs stay."""
    task.labels.forget()


@router.get("/task/labels", **A_FILE)
def task_labels(task: Named) -> Response:
    """Download a task's labels, as JSON Lines for `cotejar learn`, --examples and eval."""
    return _labels_file(task.name.replace("/", " "), (label for label in task.labels.all() if label.is_right))


@router.get("/jobs/{id}/examples", **A_FILE)
def examples(job: WithTask) -> Response:
    """Download the corrections and imported labels of this job's task, as JSON Lines for --examples and eval."""
    return _labels_file("examples", (label for label in job.answers.all() if label.by != "audit"))


def _labels_file(stem: str, labels: Iterable[Label]) -> Response:
    lines = "".join(json.dumps(label.as_json(), ensure_ascii=False) + "\n" for label in labels)
    return attachment(f"{stem}.jsonl", lines.encode("utf-8", "backslashreplace"))


@router.get("/task/reader", **A_FILE)
def task_reader(task: Named) -> Response:
    """Download the reader of a task's labels as they are, for --reader."""
    described = task.request.as_task()
    if not any(label.records for label in Answers(task.database, described, "learn").all()):
        raise Refusal(404, NO_LABELS)
    reader = taught_reader(task.database, described, task.request, "learn")
    return attachment(f"{task.name.replace('/', ' ')}.reader", reader.to_bytes())


@router.get("/jobs/{id}/reader", **A_FILE)
def job_reader(job: AnExtraction) -> Response:
    """Download the reader that a job with `learn` ended with, for --reader."""
    if not (content := job.file(READER)):
        raise Refusal(404, tr("The job has learnt no reader."))
    return attachment(f"{job.id}.reader", content)


@router.post("/learn")
def learn(service: TheService, body: LearnRequest) -> replies.Learnt:
    """Add labels to a task, from tables or JSON Lines, and learn its reader from all that it has."""
    body, warnings = with_kept_fields(service.database, body), list[str]()
    described = body.as_task()
    kept = Answers(service.database, described, "learn").store
    found = [*_labels_in_files(body, described.schema, warnings.append)]
    found += load_labels([label.model_dump() for label in body.labels], described.schema)
    if not found and kept.is_empty:
        raise InputError(NO_LABELS)
    (task := NamedTask(service.database, kept.name)).redefine(body)
    kept.add(found)
    taught_reader(service.database, described, body, "learn" if found else None)
    no_record = sum(not one.records for one in found)
    return replies.Learnt.of(task.view(), added=len(found), no_record=no_record, warnings=warnings[:MOST_WARNINGS])


def _labels_in_files(request: LearnRequest, schema: Schema, warn: Warn) -> Iterator[Label]:
    """With `columns`, each field is read under its column's name."""
    properties, fields = schema.json.get("properties", {}), {column: name for name, column in request.columns.items()}
    if len(fields) < len(request.columns) or request.columns.keys() - properties.keys():
        raise InputError(tr("Each field needs a column of its own, and each chosen column a field."))
    if fields:
        shared = {key: value for key, value in schema.json.items() if key in ("type", "$defs", "definitions")}
        required = [column for column, name in fields.items() if schema.fields[name].required]
        renamed = {column: properties[name] for column, name in fields.items()}
        schema = Schema(shared | {"properties": renamed, "required": required})
    with on_disk(by_name(request.files)) as paths:
        for path in paths:
            for label in load_labels(path, schema, request.reading(), warn, blank_rows=request.blank_rows):
                records = tuple({fields.get(key, key): value for key, value in one.items()} for one in label.records)
                yield replace(label, records=records, fields=tuple(fields.get(key, key) for key in label.fields))


@router.get("/labels")
def labels(service: TheService, task: Words) -> replies.Labels:
    """List a task's labels, in the shape of a job's rows. Those that its reader found suspect come first."""
    named = NamedTask(service.database, task)
    described, meter, doubts = named.request.as_task(), named.view().meter, dict[int, list[str]]()
    for one in meter.suspects if meter else ():
        doubts.setdefault(one["label"], []).extend([one["field"]] if one["field"] else described.schema.fields)
    found = {label.row or 0: label for label in reversed(Answers(service.database, described, "learn").all())}
    rows = []
    for number in dict.fromkeys(filter(found.__contains__, [*doubts, *found])):
        records = tuple(Record(one, one, {"spans": {}, "unchecked": []}) for one in found[number].records)
        outcome = Outcome(Text("", found[number].text), records)
        rows.append(replies.Label.at(number, outcome, suspect=doubts.get(number, [])))
    return replies.Labels(rows=rows, form=forms_of(described))


@router.put("/labels/{number}/correction")
def correct_label(service: TheService, number: Position, body: CorrectionRequest) -> replies.Row:
    """Say what a label's text holds. It is checked as the correction of a row is."""
    task, text, run = _find_label(service, number)
    answers = Answers(service.database, task, run)
    outcome = checked_correction(answers, Outcome(text), body.records, body.confirm)
    # The run that it was made in shows it too, unless the fields have changed since.
    is_alike = (job := service.find(run)) and job.result.get("columns") == list(task.schema.columns)
    JobRows(service.database, run if is_alike else "").correct(answers, text, outcome)
    return replies.Row.at(number, outcome)


@router.delete("/labels/{number}", status_code=204)
def remove_label(service: TheService, number: Position) -> None:
    """Remove a label from its task. The runs that used it keep their rows."""
    task, text, run = _find_label(service, number)
    answers = Answers(service.database, task, run)
    with service.database.writing() as connection:
        answers.remove(connection, text)


def _find_label(service: Service, number: int) -> tuple[Task, Text, Any]:
    """Its task, its text, and the run that it was made in, if any."""
    for name, text, day, run in service.database.select("SELECT task, text, day, run FROM labels WHERE id = ?", number):
        task = NamedTask(service.database, name).request.as_task()
        return task, Text("", text, day and date.fromisoformat(day)), run
    raise Refusal(404, tr("There is no such label."))


@router.get("/labels/{number}/value")
def label_value(service: TheService, number: Position, field: Words, words: Words) -> replies.Value:
    """Get the value that some words of a label's text give a field."""
    task, text, _ = _find_label(service, number)
    return _value_of_words(words, field, task.schema, text)


@router.get("/jobs/{id}/rows/{position}/value")
def row_value(job: WithTask, position: Position, field: Words, words: Words) -> replies.Value:
    """Get the value that some words of a text give a field, such as 6 for "media docena"."""
    return _value_of_words(words, field, job.task.schema, job.rows.at(position).outcome.text)


def _value_of_words(words: str, name: str, schema: Schema, text: Text) -> replies.Value:
    if name not in schema.fields:
        raise InputError(tr("The schema has no field {name!r}.", name=name))
    value = typed(" ".join(words.split()), schema, (name,), Source.of(text))
    if schema.fields[name].format == "date":
        # "Mañana" counts from the text's day.
        days = {day for written in Source(words, text.reference_date).dates for day in written.readings}
        value = days.pop().isoformat() if len(days) == 1 else value
    if any(one.path == (name,) and one.keyword in ("type", "format", "enum") for one in schema.problems({name: value})):
        raise InputError(tr("{field}: “{words}” gives no one value for it. Type it.", field=name, words=words))
    return replies.Value(value=value)


class _Lesson:
    """The reader learns and chooses in the background, so the next text never waits for it."""

    def __init__(self) -> None:
        self.state: str | None = None  # of the labels that the last round began with
        self.round: asyncio.Task[None] | None = None
        self.error: str | None = None
        # The chosen ones first. The same texts serve round after round, since their encodings are remembered.
        self.candidates: list[JobRow] = []
        self.guesses: dict[int, list[Record[Any]]] = {}

    def learn_and_choose(self, job: Extraction) -> None:
        try:
            self._choose(job)
            self.error = None
        except Exception as error:
            self.error = str(as_refusal(error))

    def _choose(self, job: Extraction) -> None:
        labels = job.answers.all()
        known = dict.fromkeys(label.text for label in labels)
        rows = [row for row in self.candidates if row.outcome.text.text not in known]
        if len(rows) < _CANDIDATES // 2:
            rows = [row for row in job.rows.sample(_CANDIDATES) if row.outcome.text.text not in known]
        is_taught = any(label.records for label in labels)
        task = replace(job.task, reader=taught_reader(job.database, job.task, job.given, job.id) if is_taught else None)
        sources = [Source.of(row.outcome.text) for row in rows]
        order = dict.fromkeys([*most_useful(task, [*known], sources, _CHOSEN), *range(len(rows))])
        self.guesses = {
            row.position: [Record(one.data, one.data, one.grounding.evidence(), one.confidence) for one in read.drafts]
            for row, read in zip(rows, best_guesses(task, sources) if is_taught and rows else (), strict=False)
        }
        self.candidates = [rows[at] for at in order]


# Each lasts as long as the service keeps its job loaded.
_lessons = WeakKeyDictionary[Extraction, _Lesson]()


@router.get("/jobs/{id}/lesson")
async def lesson(job: WithTask, skip: Skipped) -> replies.Lesson:
    """Get the texts most worth labelling, with the reader's guess. Label one by correcting its row."""
    lesson, answers, rows = _lessons.setdefault(job, _Lesson()), job.answers, job.rows
    if (not lesson.round or lesson.round.done()) and lesson.state != (state := state_of(answers, job.task)):
        lesson.state, lesson.round = state, asyncio.create_task(asyncio.to_thread(lesson.learn_and_choose, job))
    shown: dict[int, replies.Taught] = {}
    # Texts at random follow, for a person who is quicker than the reader.
    for row in chain((rows.at(one.position) for one in lesson.candidates), rows.sample(len(skip) + _CHOSEN)):
        if row.position not in skip and not row.outcome.corrected and not answers.find(row.outcome.text):
            shown[row.position] = replies.Taught.at(row.position, row.outcome, guess=lesson.guesses.get(row.position))
        if len(shown) == _SHOWN:
            break
    task = NamedTask(job.database, answers.store.name)
    # It may have been erased, and only a new label brings it back.
    if not answers.store.is_empty:
        task.define(job.given)
    view = task.view() if task.exists else replies.Task(name=task.name)
    view.learning, view.error = bool(lesson.round and not lesson.round.done()), lesson.error and localized(lesson.error)
    return replies.Lesson(task=view, rows=[*shown.values()])


@router.post("/jobs/{id}/reread")
async def reread(service: TheService, job: WithTask, body: RereadRequest) -> replies.Job:
    """Have the task's reader, as taught so far, read the job's pending and rejected texts. Its audit starts anew."""
    is_taught = any(label.records for label in job.answers.all())
    if not is_taught and not body.model:
        raise InputError(NO_LABELS)
    if job.status in ACTIVE:
        raise Refusal(409, STILL_AT_WORK)
    model = job.given.model_dump(by_alias=True, include={"model_type", "model_id", "escalate"})
    if not body.model:
        model = {"modelType": NO_MODEL, "modelId": None, "escalate": None}
    elif job.given.model_type == NO_MODEL:
        model["modelType"] = None
    with service.place_in_queue():
        job.change_request(reader=is_taught, learn=False, **model)
        job.add_to_result(reader=is_taught)
        job.rows.unsettle()
    _lessons.pop(job, None)
    service.resume(job)
    return job.view()
