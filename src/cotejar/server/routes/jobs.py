"""Submitting, following, cancelling and erasing jobs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from cotejar.errors import InputError
from cotejar.extraction.preview import make_preview
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.models.registry import open_model
from cotejar.run import new_run_id
from cotejar.server import replies
from cotejar.server.bodies import documented, read_body
from cotejar.server.errors import said
from cotejar.server.jobs import coding, extraction, planning
from cotejar.server.jobs.store import ACTIVE, HELD, RECEIVING, JobStore
from cotejar.server.jobs.uploads import reading_of, task_of, uploaded
from cotejar.server.relay import EVENTS, event
from cotejar.server.replies import reply
from cotejar.server.requests import CodeRequest, ExtractRequest, JobRequest, PlanRequest
from cotejar.server.state import service_of

# The numbers that routes take in their address.
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**12)]
Position = Annotated[int, Path(ge=0, le=10**12)]


T = TypeVar("T", bound=JobRequest)

router = APIRouter(prefix="/api", tags=["Jobs"])

_SECONDS_BETWEEN_LOOKS = 0.1


def _submits(shape: type[JobRequest]) -> dict[str, Any]:
    return {"status_code": 202, "response_model": replies.Job, "openapi_extra": documented(shape, as_form=True)}


@router.post("/extract", **_submits(ExtractRequest))
async def extract(request: Request) -> Response:
    """Start a job that turns messages into checked records."""
    return await _submit(request, ExtractRequest, extraction.receive)


@router.post("/code", **_submits(CodeRequest))
async def code(request: Request) -> Response:
    """Start a job that writes a program and runs it in a sandbox. The operator must have enabled it."""
    coding.require_enabled(service_of(request).settings)
    return await _submit(request, CodeRequest, coding.receive)


@router.post("/plan", **_submits(PlanRequest))
async def plan(request: Request) -> Response:
    """Start a job that makes a plan, with a solver's verdict."""
    return await _submit(request, PlanRequest, planning.receive)


@router.post("/preview", openapi_extra=documented(ExtractRequest, as_form=True))
async def preview(request: Request) -> Response:
    """Show how `files` are read, as `cotejar preview --json` does. It calls no model and keeps nothing."""
    service = service_of(request)

    def read(body: ExtractRequest) -> dict[str, Any]:
        if not body.files:
            raise InputError(tr("Send the files to look at in `files`."))
        options, warnings = service.options_for(body), list[str]()
        model = open_model(options["model"] or "", base_url=options.get("base_url"))
        task = task_of(body) if body.fields or body.json_schema else None
        with uploaded(body.files) as files:
            paths, reading = [*map(str, files)], reading_of(body)
            found = make_preview(paths, reading, task, model, mask=body.mask, every_row=False, warn=warnings.append)
        shown = found.as_json()
        for described, file in zip(shown["files"], found.files, strict=True):
            described |= {name: getattr(file.table, name) for name in ("has_header", "sheet", "sheets")}
            described |= {"read_as": said(file.table.how), "is_mail": bool(file.table.aliases)}
        return shown | {"warnings": [*map(said, warnings[:20])]}

    async with service.uploads:
        return reply(await asyncio.to_thread(read, await read_body(request, ExtractRequest)))


@router.get("/jobs", response_model=replies.Jobs)
async def jobs(request: Request, limit: Limit = 50, offset: Offset = 0) -> Response:
    """List jobs, newest first."""
    store = service_of(request).jobs
    return reply(replies.Jobs(jobs=[store.view(id) for id in store.newest(limit, offset)]))


@router.get("/jobs/{id}", response_model=replies.Job)
async def job(
    request: Request, id: str, wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for its end")] = 0
) -> Response:
    """Get a job's status, progress and result."""
    store, until = service_of(request).jobs, asyncio.get_running_loop().time() + wait
    while (view := store.view(id)).status in ACTIVE and asyncio.get_running_loop().time() < until:  # noqa: ASYNC110
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    return reply(view)


@router.get("/jobs/{id}/events", response_class=StreamingResponse, responses={200: {"content": {EVENTS: {}}}})
async def events(request: Request, id: str) -> Response:
    """Stream the job as server-sent events, whenever it changes and until it ends."""
    store = service_of(request).jobs
    store.view(id)

    async def changes() -> AsyncIterator[bytes]:
        last = None
        while last is None or last.status in ACTIVE:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS if last else 0)
            if (view := store.view(id)) != last:
                yield event(last := view)

    return StreamingResponse(changes(), media_type=EVENTS)


@router.post("/jobs/{id}/cancel", response_model=replies.Job)
async def cancel(request: Request, id: str) -> Response:
    """Stop a job. What it has settled stays, and it can be resumed."""
    service = service_of(request)
    service.jobs.head(id)
    await service.runner.cancel(id)
    return reply(service.jobs.view(id))


@router.post("/jobs/{id}/resume", response_model=replies.Job)
async def resume(request: Request, id: str) -> Response:
    """Go on with a job that failed or was cancelled, with its budget anew.

    A code task that used all its attempts starts afresh.
    """
    service = service_of(request)
    job = service.jobs.view(id)
    if (job.kind, job.status) == ("code", "failed") and job.result and not job.result["error"]:
        service.jobs.start_afresh(id)
    if job.status != "done":
        service.runner.resume(id)
    return reply(service.jobs.view(id))


@router.delete("/jobs/{id}", status_code=204)
async def erase(request: Request, id: str) -> Response:
    """Erase a job that has ended, with its texts, its corrections and the replies that no other run used."""
    service = service_of(request)
    service.jobs.head(id)
    await service.erase(id)
    return Response(status_code=204)


async def _submit(request: Request, shape: type[T], receive: Callable[[JobStore, str, T], None]) -> Response:
    service, id = service_of(request), new_run_id()
    with service.runner.place_in_queue():
        async with service.uploads:
            body = await read_body(request, shape)
            # Stored by name, since a later operator may make another one the default.
            body.model_type, _, body.model_id = str(service.runner.options_for(body)["model"] or "").partition(":")
            starts = not isinstance(body, ExtractRequest) or body.start

            def store_input(database: Database) -> None:
                store = JobStore(database)
                try:
                    receive(store, id, body)
                except BaseException:
                    store.discard(id)
                    raise
                store.move(id, [RECEIVING], "queued" if starts else HELD)

            await service.in_thread(store_input)
    if starts:
        service.runner.add(id)
    return reply(service.jobs.view(id), 202, {"Location": f"/api/jobs/{id}"})
