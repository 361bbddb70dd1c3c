"""Submitting, following and erasing jobs, and the ledger's runs, those of the command line too."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from textwrap import shorten
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from cotejar import InputError, Usage
from cotejar.ledger.database import Database
from cotejar.ledger.history import History, PastRun
from cotejar.messages import tr
from cotejar.server import replies
from cotejar.server.jobs import ACTIVE, RECEIVING, Coding, Extraction, Job, Planning
from cotejar.server.replies import EVENTS, Refusal, attachment, event, reply
from cotejar.server.requests import CodeRequest, ExtractRequest, PlanRequest
from cotejar.server.routing import A_FILE, AnyJob, Limit, Offset, TheService, routes
from cotejar.server.service import Service
from cotejar.server.tasks import forget_readers

router = routes("Jobs and runs")

Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for its end")]
Unstarted = Annotated[bool, Query(description="Put first the jobs that have no run yet")]

_NO_SUCH_RUN = tr("There is no such run.")
_LONGEST_NAME = 80


@router.post("/extract", status_code=202, response_model=replies.Job)
async def extract(service: TheService, body: ExtractRequest) -> Response:
    """Start a job that turns messages into checked records."""
    return _accepted(await service.submit(Extraction, body, start=body.start))


@router.post("/code", status_code=202, response_model=replies.Job)
async def code(service: TheService, body: CodeRequest) -> Response:
    """Start a job that writes a program and runs it in a sandbox. The operator must have enabled it."""
    return _accepted(await service.submit(Coding, body))


@router.post("/plan", status_code=202, response_model=replies.Job)
async def plan(service: TheService, body: PlanRequest) -> Response:
    """Start a job that makes a plan, with a solver's verdict."""
    return _accepted(await service.submit(Planning, body))


def _accepted(job: Job) -> Response:
    return reply(job.view(), 202, {"Location": f"/api/jobs/{job.id}"})


@router.get("/jobs")
async def jobs(service: TheService, limit: Limit = 50, offset: Offset = 0) -> replies.Jobs:
    """List jobs, newest first."""
    query = "SELECT id FROM jobs WHERE status != ? ORDER BY rowid DESC LIMIT ? OFFSET ?"
    ids = service.database.select(query, RECEIVING, limit, offset)
    return replies.Jobs(jobs=[service.job(id).view() for (id,) in ids])


@router.get("/jobs/{id}")
async def job(service: TheService, job: AnyJob, wait: Wait = 0) -> replies.Job:
    """Get a job's status, progress and result."""
    with suppress(TimeoutError):
        async with asyncio.timeout(wait):
            while wait and job.status in ACTIVE:
                await service.wait_a_moment(job)
    return job.view()


@router.get("/jobs/{id}/events", response_class=StreamingResponse, responses={200: {"content": {EVENTS: {}}}})
async def events(service: TheService, job: AnyJob) -> Response:
    """Stream the job as server-sent events, whenever it changes and until it ends."""

    async def changes() -> AsyncIterator[bytes]:
        yield event(last := job.view())
        while last.status in ACTIVE:
            await service.wait_a_moment(job)
            if (view := job.view()) != last:
                yield event(last := view)

    return StreamingResponse(changes(), media_type=EVENTS)


@router.post("/jobs/{id}/cancel")
async def cancel(service: TheService, job: AnyJob) -> replies.Job:
    """Stop a job. What it has settled stays, and it can be resumed."""
    await service.cancel(job)
    return job.view()


@router.post("/jobs/{id}/resume")
async def resume(service: TheService, job: AnyJob) -> replies.Job:
    """Go on with a job that failed or was cancelled, with its budget anew. Code with no attempt left starts afresh."""
    if (job.kind, job.status) == ("code", "failed") and job.result and not job.result["error"]:
        job.start_afresh()
    if job.status != "done":
        service.resume(job)
    return job.view()


@router.delete("/jobs/{id}", status_code=204)
def erase_job(service: TheService, job: AnyJob) -> None:
    """Erase a job that has ended, with its texts, its corrections and the replies that no other run used."""
    erase_run(service, job.id)


@router.delete("/runs/{id}", status_code=204)
def erase_run(service: TheService, id: str) -> None:
    """Erase a run by its whole id, be it a job or the command's, with the replies that no other run used."""
    if not (job := service.find(id)) and _find_run(service.database, id).id != id:
        raise Refusal(404, _NO_SUCH_RUN)
    if job and job.status in ACTIVE:
        raise Refusal(409, tr("The job is still at work. Cancel it first."))
    service.loaded.cache_clear()
    forget_readers(service.database, id)
    History(service.database).forget_exactly([id])


@router.get("/runs")
def runs(service: TheService, limit: Limit = 20, offset: Offset = 0, unstarted: Unstarted = False) -> replies.PastRuns:
    """List runs, newest first."""
    history = History(service.database)
    query = "SELECT id, kind, created FROM jobs WHERE status != ? AND id NOT IN (SELECT id FROM runs) ORDER BY 3 DESC"
    listed = [
        PastRun(id, kind, "", datetime.fromtimestamp(created, UTC), "unfinished", 0, Usage(), 0, {})
        for id, kind, created in (service.database.select(query, RECEIVING) if unstarted and not offset else ())
    ]
    listed += history.runs(limit, offset)
    return replies.PastRuns(total=history.count(), runs=[_run_view(service, run) for run in listed])


@router.get("/runs/{id}")
def run(service: TheService, id: str) -> replies.PastRun:
    """Get what a run paid, by step, and a code task's attempts or a plan's schedule."""
    history, found = History(service.database), _find_run(service.database, id)
    return _run_view(service, found, report=history.report(found.id), steps=history.steps(found.id))


@router.get("/jobs/{id}/files/{name:path}", **A_FILE)
@router.get("/runs/{id}/files/{name:path}", **A_FILE)
def file(service: TheService, id: str, name: str) -> Response:
    """Download a file that a code task made."""
    if (content := History(service.database).file(id, name)) is None:
        raise Refusal(404, tr("There is no such file."))
    return attachment(name, content)


def _find_run(database: Database, id: str) -> PastRun:
    try:
        return History(database).run(id)
    except InputError:
        raise Refusal(404, _NO_SUCH_RUN) from None


def _run_view(service: Service, run: PastRun, **details: Any) -> replies.PastRun:
    job = service.find(run.id)
    if isinstance(job, Extraction):
        now = job.rows.counts()
        details["counts"] = {one: now[one] for one in ("saved", "rejected", "pending") if now[one]}
    return replies.PastRun.of(
        run,
        run.usage,
        name=job.column("name") if job else _name_of_run(service.database, run),
        trial=bool(job and job.column("json_extract(result, '$.limit')")),
        job_status=job and job.status,
        **details,
    )


def _name_of_run(database: Database, run: PastRun) -> str:
    """What tells a run of the command from the next: the file that it read, or the start of its answer."""
    if report := History(database).report(run.id):
        answer = [attempt["output"] for attempt in report.get("attempts", ())[-1:]]
        names = [*(row["task"] for row in report.get("schedule", ())), *report.get("files", ())] or answer
    else:
        ids = database.select("SELECT id FROM outcomes WHERE run = ? ORDER BY rowid LIMIT 1", run.id)
        names = [id.rpartition(":")[0] or id for (id,) in ids]
    return shorten(", ".join(dict.fromkeys(names))[:1000], _LONGEST_NAME, placeholder="…")
