"""The HTTP application, and the server that runs it."""

import socket
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import uvicorn
from babel.messages.pofile import read_po
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.sandbox.registry import open_sandbox
from cotejar.server.bodies import invalid
from cotejar.server.errors import Refusal
from cotejar.server.guard import Guard
from cotejar.server.replies import Failure, error_reply, reply
from cotejar.server.routes import chat_completions, jobs, labels, rows, runs, sheets, teaching
from cotejar.server.routes import json as json_routes
from cotejar.server.settings import ServiceSettings
from cotejar.server.state import open_service

# GET /api/continuation has its text in the address.
_LONGEST_HEAD = 1 << 20
_SECONDS_TO_SHUT_DOWN = 3
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {file.relative_to(_PAGE).as_posix(): file for file in _PAGE.rglob("*.*")}
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


async def serve(settings: ServiceSettings, port: int, on_ready: Callable[[str], None]) -> None:
    settings.check()
    if settings.code:
        await open_sandbox(settings.sandbox)
    with _listener(settings.host, port) as listener:
        async with open_service(settings) as service:
            app = _make_app(settings)
            app.state.service = service
            config = uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                # Its logs hold addresses, and so texts.
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                h11_max_incomplete_event_size=_LONGEST_HEAD,
                timeout_graceful_shutdown=_SECONDS_TO_SHUT_DOWN,
                timeout_keep_alive=75,
            )
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            on_ready(f"http://{host}:{listener.getsockname()[1]}")
            await uvicorn.Server(config).serve([listener])


def _make_app(settings: ServiceSettings) -> FastAPI:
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
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse},
    )
    refused: dict[int | str, dict[str, Any]] = {"4XX": {"model": Failure, "description": "Refused, with the reason"}}
    app.include_router(chat_completions.router, responses={"default": {"description": "OpenAI's error"}})
    for module in (json_routes, jobs, rows, teaching, labels, sheets, runs):
        app.include_router(module.router, responses=refused, dependencies=[Depends(_known)])
    for path in ("/", "/docs", "/page/{name:path}"):
        app.add_route(path, _page_file)
    app.add_middleware(Guard, settings)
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


async def _known(request: Request) -> None:
    """A misspelt filter or option in the query would otherwise be ignored."""
    route = request.scope["route"].dependant
    listed = {
        name
        for part in (route, *route.dependencies)
        for field in part.query_params
        for name in _names(field.field_info.annotation) or [field.alias]
    }
    if unknown := request.query_params.keys() - listed:
        raise Refusal(422, tr("{name}: there is no such parameter.", name=min(unknown)[:40]))


def _names(kind: object) -> list[str | None]:
    """Of parameters that are declared as one model."""
    return [name for own, field in getattr(kind, "model_fields", {}).items() for name in (own, field.alias)]


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_reply(Refusal(error.status_code, error.detail, error.headers), request.url.path)
    return error_reply(invalid(cast(RequestValidationError, error).errors()), request.url.path)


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
