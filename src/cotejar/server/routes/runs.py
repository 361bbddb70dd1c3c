"""The ledger's runs, those of the command line too, and what the service offers."""

from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from textwrap import shorten
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from cotejar.errors import InputError
from cotejar.ledger.database import Database
from cotejar.ledger.history import History, PastRun
from cotejar.messages import tr
from cotejar.model import Usage
from cotejar.models.hosted.providers import PROVIDERS
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.jobs.rows import JobRows
from cotejar.server.replies import attachment, reply
from cotejar.server.routes.jobs import Limit, Offset
from cotejar.server.state import service_of

A_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"application/octet-stream": {}}}}}

_NO_SUCH_RUN = tr("There is no such run.")
_LONGEST_NAME = 80

router = APIRouter(prefix="/api", tags=["Runs"])


@router.get("/service", response_model=replies.Offer)
async def offer(request: Request) -> Response:
    """Say what this service allows."""
    settings = service_of(request).settings
    asked = settings.models[0], settings.run.fallback or ""
    return reply(
        replies.Offer(
            version=version("cotejar"),
            models=settings.models,
            embedded=not any(spec.partition(":")[0].strip().lower() in PROVIDERS for spec in asked),
            code=settings.code,
            max_upload_mb=settings.max_upload_mb,
        )
    )


@router.get("/runs", response_model=replies.PastRuns)
async def runs(
    request: Request,
    limit: Limit = 20,
    offset: Offset = 0,
    unstarted: Annotated[bool, Query(description="Put first the jobs that have no run yet")] = False,
) -> Response:
    """List runs, newest first."""

    def read(database: Database) -> replies.PastRuns:
        history = History(database)
        listed = [*(_unstarted(database) if unstarted and not offset else ()), *history.runs(limit, offset)]
        return replies.PastRuns(total=history.count(), runs=[_shown(database, run) for run in listed])

    return reply(await service_of(request).in_thread(read))


@router.get("/runs/{id}", response_model=replies.PastRun)
async def run(request: Request, id: str) -> Response:
    """Get what a run paid, by step, and a code task's attempts or a plan's schedule."""

    def read(database: Database) -> replies.PastRun:
        history, found = History(database), _run(database, id)
        return _shown(database, found, report=history.report(found.id), steps=history.steps(found.id))

    return reply(await service_of(request).in_thread(read))


@router.delete("/runs/{id}", status_code=204)
async def erase(request: Request, id: str) -> Response:
    """Erase a run by its whole id, be it a job or the command's, with the replies that no other run used."""
    service = service_of(request)
    if service.jobs.status(id) is None and _run(service.database, id).id != id:
        raise Refusal(404, _NO_SUCH_RUN)
    await service.erase(id)
    return Response(status_code=204)


@router.get("/jobs/{id}/files/{name:path}", **A_FILE)
@router.get("/runs/{id}/files/{name:path}", **A_FILE)
async def file(request: Request, id: str, name: str) -> Response:
    """Download a file that a code task made."""
    content = await service_of(request).in_thread(lambda database: History(database).file(id, name))
    if content is None:
        raise Refusal(404, tr("There is no such file."))
    return Response(content, headers=attachment(name))


def _run(database: Database, id: str) -> PastRun:
    try:
        return History(database).run(id)
    except InputError:
        raise Refusal(404, _NO_SUCH_RUN) from None


def _unstarted(database: Database) -> list[PastRun]:
    rows = database.select(
        "SELECT id, kind, created FROM jobs WHERE status != 'receiving' AND id NOT IN (SELECT id FROM runs) "
        "ORDER BY created DESC"
    )
    return [
        PastRun(id, kind, "", datetime.fromtimestamp(at, UTC), "unfinished", 0, Usage(), 0, {}) for id, kind, at in rows
    ]


def _shown(database: Database, run: PastRun, **details: Any) -> replies.PastRun:
    query = "SELECT name, status, json_extract(result, '$.limit') FROM jobs WHERE id = ? AND status != 'receiving'"
    name, status, limit = next(iter(database.select(query, run.id)), None) or (_about(database, run), None, None)
    counts = run.counts
    if status and run.job == "extract":
        now = JobRows(database, run.id).counts()
        counts = {one: now[one] for one in ("saved", "rejected", "pending") if now[one]}
    return replies.PastRun(
        started=run.started.isoformat(timespec="seconds"),
        **{name: getattr(run, name) for name in ("id", "job", "model", "status", "seconds")},
        name=name,
        trial=bool(limit),
        job_status=status,
        counts=counts,
        **asdict(run.usage),
        **details,
    )


def _about(database: Database, run: PastRun) -> str:
    """What tells a run of the command from the next: the file that it read, or the start of its answer."""
    if report := History(database).report(run.id):
        answer = [attempt["output"] for attempt in report.get("attempts", ())[-1:]]
        names = [*(row["task"] for row in report.get("schedule", ())), *report.get("files", ())] or answer
    else:
        ids = database.select("SELECT id FROM outcomes WHERE run = ? ORDER BY rowid LIMIT 1", run.id)
        names = [id.rpartition(":")[0] or id for (id,) in ids]
    return shorten(", ".join(dict.fromkeys(names))[:1000], _LONGEST_NAME, placeholder="…")
