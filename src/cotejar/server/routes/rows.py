"""An extraction job's rows: finding, correcting, auditing and downloading them."""

import asyncio
import json
from collections.abc import Iterable
from pathlib import PurePath
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from cotejar.errors import InputError
from cotejar.label import Label
from cotejar.labels.answers import Answers
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.outcome import Outcome, Reason
from cotejar.server import replies
from cotejar.server.bodies import documented, read_body
from cotejar.server.errors import Refusal, page_language
from cotejar.server.jobs.audit import AuditSample
from cotejar.server.jobs.documents import page_of
from cotejar.server.jobs.downloads import Download
from cotejar.server.jobs.extraction import LET_IN
from cotejar.server.jobs.review import checked, review_all, shown
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.search import Wanted
from cotejar.server.jobs.store import JobStore
from cotejar.server.replies import RowStatus, attachment, reply
from cotejar.server.requests import CorrectionRequest, DealRequest, DownloadQuery, Files, MarkRequest, ReviewRequest
from cotejar.server.routes.jobs import Limit, Offset, Position
from cotejar.server.routes.runs import A_FILE
from cotejar.server.state import Service, service_of
from cotejar.text.message import Text

router = APIRouter(prefix="/api/jobs/{id}", tags=["Records"])

Place = Annotated[int, Field(ge=0, le=10**12)]
Words = Annotated[str | None, Query(max_length=200)]
# Proxies limit the size of headers.
_MOST_WARNINGS, _LONGEST_WARNING = 5, 500
_TAKEN_BACK = tr("A correction was taken back, so its text is pending.")
_STILL_RUNNING = tr("Wait until the job has ended, or cancel it.")


class AppendQuery(DownloadQuery):
    let_in: bool = False


def _wanted(
    status: RowStatus | None = None,
    reason: Reason | None = None,
    q: Annotated[Words, Query(description="Words that the text, its id or its values all hold")] = None,
    field: Annotated[
        Words, Query(description="Where to look for `q`; alone, the field that is filled or doubted")
    ] = None,
    confidence_under: Annotated[float | None, Query(alias="confidenceUnder", ge=0, le=1)] = None,
    doubted: Annotated[bool, Query(description="Only those with an objection, as `keepDoubtful` saves them")] = False,
) -> Wanted:
    return Wanted(status, reason, q, field, confidence_under, doubted)


@router.get("/rows", response_model=replies.Rows)
async def rows(
    request: Request,
    id: str,
    wanted: Annotated[Wanted, Depends(_wanted)],
    at: Annotated[list[Place], Query(max_length=200, description="These positions, in place of a search")] = [],  # noqa: B006
    after: Annotated[int | None, Query(ge=0, le=10**12, description="Start after this position")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """List texts in input order, each with its records, their evidence and its rejections."""
    service = _service(request, id)

    def read(database: Database) -> replies.Rows:
        job_rows = JobRows(database, id)
        total, before, found = (len(at), 0, map(job_rows.at, at)) if at else job_rows.page(wanted, after, offset, limit)
        return replies.Rows(total=total, offset=before, rows=[shown(database, id, one) for one in found])

    return reply(await service.in_thread(read) if wanted.is_search else read(service.database))


@router.get("/lines", response_model=replies.Lines)
async def lines(
    request: Request,
    id: str,
    wanted: Annotated[Wanted, Depends(_wanted)],
    sort: Annotated[Words, Query(description="A field")] = None,
    descending: bool = False,
) -> Response:
    """List where every record and rejection of the texts that a search finds stands, in order."""
    found = await _service(request, id).in_thread(
        lambda database: JobRows(database, id).lines(wanted, sort, descending=descending)
    )
    return reply({"lines": found})


@router.get("/rows/{position}", response_model=replies.Row)
async def row(request: Request, id: str, position: Position) -> Response:
    """Get one text as it stands now."""
    database = _service(request, id).database
    return reply(shown(database, id, JobRows(database, id).at(position)))


@router.get("/rows/{position}/parts/{part}", response_model=replies.Page)
async def page(request: Request, id: str, position: Position, part: Position) -> Response:
    """Get the page of a PDF or a scan that gave one of a text's `parts`, with where its words stand."""
    service = _service(request, id)
    text = JobRows(service.database, id).at(position).outcome.text
    async with service.uploads:
        return reply(await service.in_thread(lambda database: page_of(JobStore(database), id, text, part)))


@router.put("/rows/{position}/correction", response_model=replies.Row, openapi_extra=documented(CorrectionRequest))
async def correct(request: Request, id: str, position: Position) -> Response:
    """Say what a text holds. It is checked against the schema and the text, and kept as a label of the job's task."""
    service, body = _service(request, id), await read_body(request, CorrectionRequest)
    answers, job_rows = await _answers(service, id), JobRows(service.database, id)
    outcome = job_rows.at(position).outcome
    job_rows.correct(answers, outcome.text, checked(answers, outcome, body))
    job_rows.let_in(position)
    _end_if_settled(service, id)
    return await row(request, id, position)


@router.post("/review", response_model=replies.Reviewed, openapi_extra=documented(ReviewRequest))
async def review(request: Request, id: str) -> Response:
    """Accept several texts' records and drafts as they are, refuse them, or take either back."""
    service, body = _service(request, id), await read_body(request, ReviewRequest)
    task = (await service.extraction(id))[1]
    if body.verdict == "undo" and service.jobs.status(id) == "running":
        raise Refusal(409, _STILL_RUNNING)
    left = await service.in_thread(
        lambda database: review_all(JobRows(database, id), Answers(database, task, id), body)
    )
    _end_if_settled(service, id)
    _read_pending(service, id, _TAKEN_BACK)
    return reply(replies.Reviewed(left=left))


@router.delete("/rows/{position}/correction", response_model=replies.Row)
async def take_back(request: Request, id: str, position: Position) -> Response:
    """Take a correction back. If no reader ever answered for that text, it is read now."""
    service = _service(request, id)
    answers, job_rows, status = await _answers(service, id), JobRows(service.database, id), service.jobs.status(id)
    found = job_rows.at(position)
    if found.by_model.status == "pending" and found.outcome.corrected and status == "running":
        raise Refusal(409, _STILL_RUNNING)
    job_rows.correct(answers, found.outcome.text, None)
    _read_pending(service, id, _TAKEN_BACK)
    return await row(request, id, position)


@router.post("/rows/{position}/let-in", response_model=replies.Row)
async def let_in(request: Request, id: str, position: Position) -> Response:
    """Say that a text which is held as a duplicate is another one. It is read now."""
    service = _service(request, id)
    job_rows, status = JobRows(service.database, id), service.jobs.status(id)
    if (held := job_rows.at(position).outcome).reason is not Reason.DUPLICATE:
        raise Refusal(409, tr("That text is not held as a duplicate."))
    if status == "running":
        raise Refusal(409, _STILL_RUNNING)
    earlier = (service.jobs.view(id).result or {}).get(LET_IN, ())
    service.jobs.add_to_result(id, **{LET_IN: [*earlier, held.id]})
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


def _end_if_settled(service: Service, id: str) -> None:
    if not JobRows(service.database, id).counts()["pending"]:
        service.jobs.move(id, ["failed"], "done")


def _read_pending(service: Service, id: str, cause: str) -> None:
    """A job that was done goes on. It fails first, so that it says why if the queue is full."""
    if JobRows(service.database, id).counts()["pending"] and service.jobs.move(id, ["done"], "failed", cause):
        service.runner.resume(id)


async def _answers(service: Service, id: str) -> Answers:
    return Answers(service.database, (await service.extraction(id))[1], id)
