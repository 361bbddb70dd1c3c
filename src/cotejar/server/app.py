"""The HTTP application, and the server that runs it."""

import socket
from collections.abc import Callable
from contextlib import aclosing
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from babel.messages.pofile import read_po
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from cotejar.errors import InputError
from cotejar.messages import joined, tr
from cotejar.sandbox.registry import open_sandbox
from cotejar.server.guard import Guard
from cotejar.server.replies import THE_BODY, Refusal, error_reply, reply
from cotejar.server.routes import answers, chat, downloads, jobs, records, teaching
from cotejar.server.service import Service
from cotejar.server.settings import ServiceSettings

_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {file.relative_to(_PAGE).as_posix(): file for file in _PAGE.rglob("*.*")}
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


async def serve(settings: ServiceSettings, on_ready: Callable[[str], None]) -> None:
    if settings.enable_code:
        await open_sandbox(settings.sandbox)
    with _listener(settings.host, settings.port) as listener:
        async with aclosing(Service(settings)) as service:
            config = uvicorn.Config(
                _make_app(service),
                lifespan="off",
                ws="none",
                # Its logs hold addresses, and so texts.
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                # GET /api/continuation has its text in the address.
                h11_max_incomplete_event_size=1 << 20,
                timeout_graceful_shutdown=3,
                timeout_keep_alive=75,
            )
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            on_ready(f"http://{host}:{listener.getsockname()[1]}")
            await uvicorn.Server(config).serve([listener])


def _make_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="Cotejar",
        summary="Checked results from language models.",
        description="Send the service's token as `Authorization: Bearer TOKEN`.",
        version=version("cotejar"),
        # FastAPI's own pages load from other sites, and its spans hold addresses.
        docs_url=None,
        redoc_url=None,
        telemetry=_NO_TELEMETRY,
        redirect_slashes=False,
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse_invalid},
    )
    app.state.service = service
    for module in (chat, answers, jobs, records, downloads, teaching):
        app.include_router(module.router)
    for path in ("/", "/docs", "/page/{name:path}"):
        app.add_route(path, _page_file)
    app.add_middleware(Guard, service.settings)
    return app


async def _page_file(request: Request) -> Response:
    """These hold no data, so they need no token."""
    name = request.path_params.get("name", "docs.html" if request.url.path == "/docs" else "index.html")
    if name == "es.json":
        return reply(_spanish())
    if not (file := _PAGE_FILES.get(name)):
        raise Refusal(404, tr("There is no such file."))
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES.get(file.suffix, "text/plain"))


@cache
def _spanish() -> dict[Any, Any]:
    with (Path(__file__).parents[1] / "locale/es/page/page.po").open("rb") as file:
        return {message.id: message.string for message in read_po(file) if message.id}


async def _refuse(request: Request, error: HTTPException) -> Response:
    return error_reply(Refusal(error.status_code, error.detail, error.headers), request.url.path)


async def _refuse_invalid(request: Request, error: RequestValidationError) -> Response:
    """Names the fields, and never repeats their values."""
    faults = []
    for one in error.errors()[:3]:
        field = ".".join(str(step)[:40] for step in one["loc"][1:7]) or THE_BODY
        fault = tr("there is no such field") if one["type"] == "extra_forbidden" else one["msg"]
        faults.append(joined(": ", [field, fault]))
    return error_reply(Refusal(422, joined("; ", faults) + "."), request.url.path)


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError, UnicodeError) as error:
        message = tr("Can't listen on {host}, port {port} ({error}). Choose another --host or --port.")
        raise InputError(message.format(host=host, port=port, error=error)) from None
    # Its connections inherit this. Without it, the body of each reply waits 40 ms for the head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
