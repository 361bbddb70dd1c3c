"""An extraction job's rows: reading, correcting, auditing and downloading them."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter, Request, Response

from cotejar.engine.ledger.database import Database
from cotejar.files.writing import rejects_path
from cotejar.records.labels.answers import Answers, WrongCorrection
from cotejar.records.outcomes import Reason
from cotejar.records.output.saving import Layout, collect_results
from cotejar.records.task import Task
from cotejar.service import replies
from cotejar.service.bodies import documented, read_body
from cotejar.service.jobs.audit import Audit
from cotejar.service.jobs.extraction import reading_of, task_of
from cotejar.service.jobs.rows import JobRow, JobRows
from cotejar.service.jobs.store import StoredJob
from cotejar.service.refusal import Refusal
from cotejar.service.replies import RowStatus, attachment, reply
from cotejar.service.requests import CorrectionRequest, DealRequest, ExtractRequest, MarkRequest
from cotejar.service.routes.paging import Limit, Offset, Position
from cotejar.service.routes.runs import A_FILE
from cotejar.service.state import Service, service_of

router = APIRouter(prefix="/api/jobs/{id}", tags=["Records"])


@router.get("/rows", response_model=replies.Rows)
async def rows(
    request: Request,
    id: str,
    status: RowStatus | None = None,
    reason: Reason | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """List texts in input order, each with its records, their evidence and its rejections."""
    service, _ = _job(request, id)
    total, found = JobRows(service.database, id).page(status, reason, offset, limit)
    return reply(replies.Rows(total=total, rows=[_shown(row) for row in found]))


@router.put("/rows/{position}/correction", response_model=replies.Row, openapi_extra=documented(CorrectionRequest))
async def correct(request: Request, id: str, position: Position) -> Response:
    """Say what a text holds. It is checked against the schema and the text, and later runs on this ledger use it."""
    (service, job), body = _job(request, id), await read_body(request, CorrectionRequest)
    answers, job_rows = _answers(service, job), JobRows(service.database, id)
    text = job_rows.at(position).outcome.text
    try:
        job_rows.correct(answers, text, answers.checked(text, body.records, confirmed=body.confirm))
    except WrongCorrection as error:
        raise Refusal(422, str(error), reason=error.reason, field=error.field, rule=error.rule) from None
    return reply(_shown(job_rows.at(position)))


@router.delete("/rows/{position}/correction", response_model=replies.Row)
async def take_back(request: Request, id: str, position: Position) -> Response:
    """Take a correction back. If the model never answered for that text, it is asked now."""
    service, job = _job(request, id)
    job_rows = JobRows(service.database, id)
    row = job_rows.at(position)
    if row.by_model.status == "pending" and row.outcome.corrected and job.status == "running":
        raise Refusal(409, "Wait until the job has ended, or cancel it.")
    job_rows.correct(_answers(service, job), row.outcome.text, None)
    if job.status == "done" and job_rows.counts()["pending"]:
        service.jobs.move(id, ["done"], "failed", "A correction was taken back, so its text is pending.")
        service.runner.resume(id)
    return reply(_shown(job_rows.at(position)))


@router.get("/examples", **A_FILE)
async def examples(request: Request, id: str) -> Response:
    """Download the corrections and imported labels of this job's task, as JSON Lines for --examples and eval."""
    service, job = _job(request, id)
    listed = [label.as_json() for label in _answers(service, job).all() if label.by != "audit"]
    lines = "".join(json.dumps(example, ensure_ascii=False) + "\n" for example in listed)
    return Response(lines.encode("utf-8", "backslashreplace"), headers=attachment("examples.jsonl"))


@router.get("/audit", response_model=replies.Audit)
async def audit(request: Request, id: str) -> Response:
    """Get the sample that was dealt, and the error rate among its marked records."""
    return reply(Audit(_job(request, id)[0].database, id).view())


@router.post("/audit", response_model=replies.Audit, openapi_extra=documented(DealRequest))
async def deal(request: Request, id: str) -> Response:
    """Deal more saved records, at random."""
    (service, job), body = _job(request, id), await read_body(request, DealRequest)
    if job.status != "done":
        raise Refusal(409, "The job is not done, so a sample would not stand for all its records.")
    await service.in_thread(lambda database: Audit(database, id).deal(body.size))
    return reply(Audit(service.database, id).view())


@router.put("/audit/{position}/{record}", response_model=replies.Audit, openapi_extra=documented(MarkRequest))
async def mark(request: Request, id: str, position: Position, record: Position) -> Response:
    """Mark a dealt record. A wrong one goes to the rejects, in later runs too; null takes the mark back."""
    (service, job), body = _job(request, id), await read_body(request, MarkRequest)
    sample = Audit(service.database, id)
    sample.mark(position, record, body.right, _answers(service, job))
    return reply(sample.view())


@router.get("/download", **A_FILE)
async def download(
    request: Request,
    id: str,
    format: Literal["json", "jsonl", "csv", "tsv", "xlsx"] = "json",
    table: Literal["records", "rejects"] = "records",
    evidence: bool = False,
) -> Response:
    """Download the records or the rejects, as `cotejar extract` writes them. The name says if texts are pending."""
    service, job = _job(request, id)
    layout = Layout(_task(job).schema, reading_of(ExtractRequest.model_validate(job.request)).keep_columns, evidence)

    def write(database: Database) -> tuple[str, bytes]:
        job_rows = JobRows(database, id)
        with TemporaryDirectory(prefix="cotejar-") as folder, collect_results(layout) as results:
            path = Path(folder, f"records{'.partial' * bool(job_rows.counts()['pending'])}.{format}")
            for row in job_rows.each("saved" if table == "records" else "rejected"):
                results.add(row.outcome)
            results.save(path, [], lambda _: None)
            wanted = path if table == "records" else rejects_path(path)
            return wanted.name, wanted.read_bytes()

    async with service.uploads:
        name, content = await service.in_thread(write)
    return Response(content, headers=attachment(name))


def _job(request: Request, id: str) -> tuple[Service, StoredJob]:
    service = service_of(request)
    return service, service.jobs.get(id, "extract")


def _task(job: StoredJob) -> Task:
    return task_of(ExtractRequest.model_validate(job.request))


def _answers(service: Service, job: StoredJob) -> Answers:
    return Answers(service.database, _task(job), job.id)


def _shown(row: JobRow) -> replies.Row:
    outcome = row.outcome
    return replies.Row(
        position=row.position,
        text=outcome.text.text,
        records=[replies.Record.of(record) for record in outcome.records],
        rejections=[replies.Reject.of(rejection) for rejection in outcome.rejections],
        **{name: getattr(outcome, name) for name in ("id", "status", "corrected", "fallback", "recorded")},
    )
