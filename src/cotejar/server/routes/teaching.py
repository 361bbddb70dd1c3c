"""Named tasks, their labels and readers, and teaching on a job's texts."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from cotejar.errors import InputError
from cotejar.label import load_labels
from cotejar.labels.answers import Answers
from cotejar.labels.store import LabelStore
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.models.registry import NO_MODEL
from cotejar.server import replies
from cotejar.server.bodies import documented, read_body
from cotejar.server.errors import Refusal
from cotejar.server.jobs.extraction import READER
from cotejar.server.jobs.lessons import selected_value
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.store import ACTIVE
from cotejar.server.jobs.tasks import NO_LABELS, TaskStore, taught_reader
from cotejar.server.jobs.uploads import labels_in_files, task_of
from cotejar.server.replies import attachment, reply
from cotejar.server.requests import Definition, LearnRequest, RereadRequest
from cotejar.server.routes.jobs import Position
from cotejar.server.routes.rows import labels_file
from cotejar.server.routes.runs import A_FILE
from cotejar.server.state import service_of

router = APIRouter(prefix="/api", tags=["Teaching"])

# In the query, since a name may hold a slash.
TaskName = Annotated[str, Query(max_length=2000)]


@router.get("/tasks", response_model=replies.Tasks)
async def tasks(request: Request) -> Response:
    """List the named tasks, each with its count of labels and how well its reader does."""
    return reply(replies.Tasks(tasks=await service_of(request).in_thread(lambda database: TaskStore(database).all())))


@router.get("/task", response_model=Definition)
async def task(request: Request, name: TaskName) -> Response:
    """Get a task's fields and options, as its last job or lesson gave them."""
    return reply(TaskStore(service_of(request).database).definition(name).model_dump(by_alias=True))


@router.delete("/task", status_code=204)
async def erase(request: Request, name: TaskName) -> Response:
    """Erase a task, with its labels and its reader. Its jobs stay."""
    await service_of(request).in_thread(lambda database: TaskStore(database).erase(name))
    return Response(status_code=204)


@router.get("/task/labels", **A_FILE)
async def labels(request: Request, name: TaskName) -> Response:
    """Download a task's labels, as JSON Lines for `cotejar learn`, --examples and eval."""
    listed = await service_of(request).in_thread(
        lambda database: LabelStore(database, TaskStore(database).view(name).name).all()
    )
    return labels_file((label for label in listed if label.is_right), name.replace("/", " "))


@router.get("/task/reader", **A_FILE)
async def reader(request: Request, name: TaskName) -> Response:
    """Download the reader of a task's labels as they are, for --reader."""

    def learnt(database: Database) -> bytes:
        given, described = TaskStore(database).task(name)
        if not any(label.records for label in Answers(database, described, "learn").all()):
            raise Refusal(404, NO_LABELS)
        return taught_reader(database, described, given, "learn").to_bytes()

    content = await service_of(request).in_thread(learnt)
    return Response(content, headers=attachment(f"{name.replace('/', ' ')}.reader"))


@router.post("/learn", response_model=replies.Learnt, openapi_extra=documented(LearnRequest, as_form=True))
async def learn(request: Request) -> Response:
    """Add labels to a task, from tables or JSON Lines, and learn its reader from all that it has."""
    service = service_of(request)

    def work(database: Database, given: LearnRequest) -> replies.Learnt:
        store, warnings = TaskStore(database), list[str]()
        body = store.completed(given)
        described = task_of(body)
        kept = Answers(database, described, "learn").store
        found = [*labels_in_files(body, described.schema, warnings.append)]
        found += load_labels([label.model_dump() for label in body.labels], described.schema)
        if not found and kept.is_empty:
            raise InputError(NO_LABELS)
        store.redefine(kept.name, body)
        kept.add(found)
        taught_reader(database, described, body, "learn" if found else None)
        return replies.Learnt(
            **dict(store.view(kept.name)),
            added=len(found),
            no_record=sum(not one.records for one in found),
            warnings=warnings[:20],
        )

    async with service.uploads:
        body = await read_body(request, LearnRequest)
        return reply(await service.in_thread(lambda database: work(database, body)))


@router.get("/jobs/{id}/reader", **A_FILE)
async def learnt_reader(request: Request, id: str) -> Response:
    """Download the reader that a job with `learn` ended with, for --reader."""
    store = service_of(request).jobs
    store.head(id, "extract")
    if not (content := store.file(id, READER)):
        raise Refusal(404, tr("The job has learnt no reader."))
    return Response(content, headers=attachment(f"{id}.reader"))


@router.get("/jobs/{id}/lesson", response_model=replies.Lesson)
async def lesson(request: Request, id: str, skip: Annotated[list[int], Query(max_length=1000)] = []) -> Response:  # noqa: B006
    """Get the texts most worth labelling, with the reader's guess. Label one by correcting its row."""
    service = service_of(request)
    return reply(service.lessons.next(id, *await service.extraction(id), set(skip)))


@router.get("/jobs/{id}/rows/{position}/value", response_model=replies.Value)
async def value(
    request: Request, id: str, position: Position, field: TaskName, words: Annotated[str, Query(max_length=2000)]
) -> Response:
    """Get the value that some words of a text give a field, such as 6 for "media docena"."""
    service = service_of(request)
    schema = (await service.extraction(id))[1].schema
    text = JobRows(service.database, id).at(position).outcome.text
    return reply(replies.Value(value=selected_value(words, field, schema, text)))


@router.post("/jobs/{id}/reread", response_model=replies.Job, openapi_extra=documented(RereadRequest))
async def reread(request: Request, id: str) -> Response:
    """Have the task's reader, as taught so far, read the job's pending and rejected texts. Its audit starts anew."""
    service, body = service_of(request), await read_body(request, RereadRequest)
    given, described = await service.extraction(id)
    is_taught = any(label.records for label in Answers(service.database, described, id).all())
    if not is_taught and not body.model:
        raise InputError(NO_LABELS)
    if service.jobs.status(id) in ACTIVE:
        raise Refusal(409, tr("The job is still at work."))
    model = given.model_dump(by_alias=True, include={"model_type", "model_id", "escalate"})
    if not body.model:
        model = {"modelType": NO_MODEL, "modelId": None, "escalate": None}
    elif given.model_type == NO_MODEL:
        model["modelType"] = None
    with service.runner.place_in_queue():
        service.jobs.change_request(id, {"reader": is_taught, "learn": False, **model})
        service.jobs.add_to_result(id, reader=is_taught)
        JobRows(service.database, id).unsettle()
    service.lessons.forget(id)
    service.runner.resume(id)
    return reply(service.jobs.view(id))
