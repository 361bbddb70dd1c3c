"""The ledger's runs, those of the command line too, and what the service offers."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response

from cotejar.core.errors import InputError
from cotejar.engine.ledger.database import Database
from cotejar.engine.ledger.history import History, PastRun
from cotejar.service import replies
from cotejar.service.refusal import Refusal
from cotejar.service.replies import attachment, paid, reply
from cotejar.service.routes.paging import Limit, Offset
from cotejar.service.state import service_of

A_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"application/octet-stream": {}}}}}

router = APIRouter(prefix="/api", tags=["Runs"])


@router.get("/service", response_model=replies.Offer)
async def offer(request: Request) -> Response:
    """Say what this service allows."""
    settings = service_of(request).settings
    return reply(
        replies.Offer(
            version=version("cotejar"),
            models=settings.models,
            embedded=settings.models[0].startswith("local"),
            code=settings.code,
            max_upload_mb=settings.max_upload_mb,
        )
    )


@router.get("/runs", response_model=replies.PastRuns)
async def runs(request: Request, limit: Limit = 20, offset: Offset = 0) -> Response:
    """List runs, newest first."""

    def read(database: Database) -> replies.PastRuns:
        history = History(database)
        return replies.PastRuns(total=history.count(), runs=[_shown(run) for run in history.runs(limit, offset)])

    return reply(await service_of(request).in_thread(read))


@router.get("/runs/{id}", response_model=replies.PastRun)
async def run(request: Request, id: str) -> Response:
    """Get what a run paid, by step, and a code task's attempts or a plan's schedule."""

    def read(database: Database) -> replies.PastRun:
        history = History(database)
        try:
            found = history.run(id)
        except InputError:
            raise Refusal(404, "There is no such run.") from None
        return _shown(found, report=history.report(found.id), steps=history.steps(found.id))

    return reply(await service_of(request).in_thread(read))


@router.get("/jobs/{id}/files/{name:path}", **A_FILE)
@router.get("/runs/{id}/files/{name:path}", **A_FILE)
async def file(request: Request, id: str, name: str) -> Response:
    """Download a file that a code task made."""
    content = await service_of(request).in_thread(lambda database: History(database).file(id, name))
    if content is None:
        raise Refusal(404, "There is no such file.")
    return Response(content, headers=attachment(name))


def _shown(run: PastRun, **details: Any) -> replies.PastRun:
    return replies.PastRun(
        started=run.started.isoformat(timespec="seconds"),
        **{name: getattr(run, name) for name in ("id", "job", "model", "status", "seconds", "counts")},
        **paid(run.usage),
        **details,
    )
