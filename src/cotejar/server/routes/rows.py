"""An extraction job's rows: finding, correcting, auditing and downloading them."""

import asyncio
import json
from collections.abc import Iterable
from pathlib import PurePath
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from cotejar.errors import InputError
from cotejar.label import Label
from cotejar.labels.answers import Answers, WrongCorrection
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.outcome import Outcome, Reason
from cotejar.server import replies
from cotejar.server.bodies import documented, read_body
from cotejar.server.errors import Refusal, page_language
from cotejar.server.jobs.audit import AuditSample
from cotejar.server.jobs.downloads import Download
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.search import Wanted
from cotejar.server.replies import RowStatus, attachment, reply
from cotejar.server.requests import CorrectionRequest, DealRequest, DownloadQuery, Files, MarkRequest
from cotejar.server.routes.jobs import Limit, Offset, Position
from cotejar.server.routes.runs import A_FILE
from cotejar.server.state import Service, service_of
from cotejar.text.message import Text

router = APIRouter(prefix="/api/jobs/{id}", tags=["Records"])

Words = Annotated[str | None, Query(max_length=200)]
# Proxies limit the size of headers.
_MOST_WARNINGS, _LONGEST_WARNING = 5, 500
_STILL_RUNNING = tr("Wait until the job has ended, or cancel it.")


class AppendQuery(DownloadQuery):
    let_in: bool = False


@router.get("/rows", response_model=replies.Rows)
async def rows(
    request: Request,
    id: str,
    status: RowStatus | None = None,
    reason: Reason | None = None,
    q: Annotated[Words, Query(description="Words that the text, its id or its values all hold")] = None,
    field: Annotated[
        Words, Query(description="Where to look for `q`; alone, the field that is filled or doubted")
    ] = None,
    confidence_under: Annotated[float | None, Query(alias="confidenceUnder", ge=0, le=1)] = None,
    doubted: Annotated[bool, Query(description="Only those with an objection, as `keepDoubtful` saves them")] = False,
    after: Annotated[int | None, Query(ge=0, le=10**12, description="Start after this position")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """List texts in input order, each with its records, their evidence and its rejections."""
    service, wanted = _service(request, id), Wanted(status, reason, q, field, confidence_under, doubted)

    def read(database: Database) -> replies.Rows:
        total, before, found = JobRows(database, id).page(wanted, after, offset, limit)
        return replies.Rows(
            total=total, offset=before, rows=[replies.Row.of(one.position, one.outcome) for one in found]
        )

    return reply(await service.in_thread(read) if wanted.is_search else read(service.database))


@router.get("/rows/{position}", response_model=replies.Row)
async def row(request: Request, id: str, position: Position) -> Response:
    """Get one text as it stands now."""
    return reply(replies.Row.of(position, JobRows(_service(request, id).database, id).at(position).outcome))


@router.put("/rows/{position}/correction", response_model=replies.Row, openapi_extra=documented(CorrectionRequest))
async def correct(request: Request, id: str, position: Position) -> Response:
    """Say what a text holds. It is checked against the schema and the text, and kept as a label of the job's task."""
    service, body = _service(request, id), await read_body(request, CorrectionRequest)
    answers, job_rows = await _answers(service, id), JobRows(service.database, id)
    text = job_rows.at(position).outcome.text
    try:
        job_rows.correct(answers, text, answers.checked(text, body.records, confirmed=body.confirm))
    except WrongCorrection as error:
        told = {"reason": error.reason, "field": error.field, "rule": error.rule}
        raise Refusal(422, str(error), None, **told, confirmable=error.reason is not Reason.INVALID) from None
    job_rows.let_in(position)
    if not job_rows.counts()["pending"]:
        service.jobs.move(id, ["failed"], "done")
    return await row(request, id, position)


@router.delete("/rows/{position}/correction", response_model=replies.Row)
async def take_back(request: Request, id: str, position: Position) -> Response:
    """Take a correction back. If no reader ever answered for that text, it is read now."""
    service = _service(request, id)
    answers, job_rows, status = await _answers(service, id), JobRows(service.database, id), service.jobs.status(id)
    found = job_rows.at(position)
    if found.by_model.status == "pending" and found.outcome.corrected and status == "running":
        raise Refusal(409, _STILL_RUNNING)
    job_rows.correct(answers, found.outcome.text, None)
    _read_pending(service, id, tr("A correction was taken back, so its text is pending."))
    return await row(request, id, position)


@router.post("/rows/{position}/let-in", response_model=replies.Row)
async def let_in(request: Request, id: str, position: Position) -> Response:
    """Say that a text which is held as a duplicate is another one. It is read now."""
    service = _service(request, id)
    job_rows, status = JobRows(service.database, id), service.jobs.status(id)
    if job_rows.at(position).outcome.reason is not Reason.DUPLICATE:
        raise Refusal(409, tr("That text is not held as a duplicate."))
    if status == "running":
        raise Refusal(409, _STILL_RUNNING)
    job_rows.let_in(position)
    _read_pending(service, id, tr("A text was let in, and is pending."))
    return await row(request, id, position)


@router.get("/examples", **A_FILE)
async def examples(request: Request, id: str) -> Response:
    """Download the corrections and imported labels of this job's task, as JSON Lines for --examples and eval."""
    labels = (await _answers(_service(request, id), id)).all()
    return labels_file((label for label in labels if label.by != "audit"), "examples")


@router.get("/audit", response_model=replies.Audit)
async def audit(request: Request, id: str) -> Response:
    """Get the sample that was dealt, and the error rate among its marked records."""
    return reply(AuditSample(_service(request, id).database, id).view())


@router.post("/audit", response_model=replies.Audit, openapi_extra=documented(DealRequest))
async def deal(request: Request, id: str) -> Response:
    """Deal more saved records, at random."""
    service, body = _service(request, id), await read_body(request, DealRequest)
    if service.jobs.status(id) != "done":
        raise Refusal(409, tr("The job is not done, so a sample would not stand for all its records."))
    await service.in_thread(lambda database: AuditSample(database, id).deal(body.size))
    return await audit(request, id)


@router.put("/audit/{position}/{record}", response_model=replies.Audit, openapi_extra=documented(MarkRequest))
async def mark(request: Request, id: str, position: Position, record: Position) -> Response:
    """Mark a dealt record. A wrong one goes to the rejects, with its twins and in later runs; null takes that back."""
    service, body = _service(request, id), await read_body(request, MarkRequest)
    AuditSample(service.database, id).mark(position, record, body.right, await _answers(service, id))
    return await audit(request, id)


@router.get("/download", **A_FILE)
async def download(request: Request, id: str, query: Annotated[DownloadQuery, Query()]) -> Response:
    """Download the records or the rejects, as `cotejar extract` writes them. The name says if texts are pending."""
    service, spoken = service_of(request), page_language()
    given, task = await service.extraction(id)
    title = given.task or (PurePath(service.jobs.head(id).name.partition(", ")[0]).stem if spoken else "")
    async with service.uploads:
        name, content = await service.in_thread(
            lambda database: Download(database, id, given, task, query, spoken or "en").new(title)
        )
    return Response(content, headers=attachment(name))


@router.post("/download", **A_FILE, openapi_extra=documented(Files, as_form=True))
async def append(request: Request, id: str, query: Annotated[AppendQuery, Query()]) -> Response:
    """Send an earlier table, and get it back with the records that it lacked. All else in it stays.

    Those that may be there already are left out, unless `letIn` is true. The headers `X-Cotejar-Added`,
    `-Already-There` and `-Duplicates` count them, and `X-Cotejar-Warnings` is a JSON list.
    """
    service, spoken, warnings = service_of(request), page_language() or "en", list[str]()
    given, task = await service.extraction(id)
    loop = asyncio.get_running_loop()

    def read(texts: list[Text]) -> list[Outcome[Any]]:
        return asyncio.run_coroutine_threadsafe(service.runner.read(id, given, texts), loop).result()

    async with service.uploads:
        if len(files := (await read_body(request, Files)).files) != 1:
            raise InputError(tr("Send the one table to add to in `files`."))
        saved, content = await service.in_thread(
            lambda database: Download(database, id, given, task, query, spoken).added_to(
                files[0], warnings.append, let_in=query.let_in, read=read
            )
        )
    told = {
        "X-Cotejar-Added": str(saved.added),
        "X-Cotejar-Already-There": str(saved.already_there),
        "X-Cotejar-Duplicates": str(saved.duplicates),
        "X-Cotejar-Warnings": json.dumps([warning[:_LONGEST_WARNING] for warning in warnings[-_MOST_WARNINGS:]]),
    }
    return Response(content, headers=attachment(files[0].base_name) | told)


def labels_file(labels: Iterable[Label], stem: str) -> Response:
    lines = "".join(json.dumps(label.as_json(), ensure_ascii=False) + "\n" for label in labels)
    return Response(lines.encode("utf-8", "backslashreplace"), headers=attachment(f"{stem}.jsonl"))


def _service(request: Request, id: str) -> Service:
    """Once it is known to have that extraction."""
    service = service_of(request)
    service.jobs.head(id, "extract")
    return service


def _read_pending(service: Service, id: str, cause: str) -> None:
    """A job that was done goes on. It fails first, so that it says why if the queue is full."""
    if JobRows(service.database, id).counts()["pending"] and service.jobs.move(id, ["done"], "failed", cause):
        service.runner.resume(id)


async def _answers(service: Service, id: str) -> Answers:
    return Answers(service.database, (await service.extraction(id))[1], id)
