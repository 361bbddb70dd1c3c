"""The HTTP application, the guard in front of its routes, and the server that runs it."""

import asyncio
import hmac
import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, nullcontext
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, get_args

import uvicorn
from babel.messages.pofile import read_po
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cotejar.errors import InputError
from cotejar.inputs.stream import no_room
from cotejar.messages import Language, joined, tr
from cotejar.sandbox.base import MEGABYTE
from cotejar.sandbox.registry import open_sandbox
from cotejar.server.replies import THE_BODY, Refusal, as_refusal, asked_language, busy, error_reply, reply
from cotejar.server.routes import answers, chat, jobs, records, teaching
from cotejar.server.service import Service
from cotejar.server.settings import MAX_JSON_BYTES, ServiceSettings, address_of, is_loopback
from cotejar.util.token import CHALLENGE_HEADER, PROOF_HEADER, proof

_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {file.relative_to(_PAGE).as_posix(): file for file in _PAGE.rglob("*.*")}
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

_MOST_REQUESTS = 512
# These routes hold whole files in memory, so few are answered at once. More wait in the temporary folder.
_WITH_FILES = re.compile(r"/api/(extract|preview|code|learn|fill|suggest|jobs/[^/]+/(download|rows/[^/]+/parts/.*))")
_FILES_AT_ONCE, _FILES_WAITING = 4, 32
_WHERE_THE_TOKEN_IS = tr(
    "Send the token as Authorization: Bearer TOKEN. It is the service's COTEJAR_TOKEN, or else ends the link that "
    "'cotejar serve' printed."
)
_HOST = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
SECONDS_OF_SILENCE = 30.0
# Past that first allowance, a body has to average this.
_SLOWEST_BYTES_A_SECOND = 1000
_IN_MEMORY = MEGABYTE // 4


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
    for module in (chat, answers, jobs, records, teaching):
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


class Guard:
    """What every request passes before a route sees it, and what every reply is sent with."""

    def __init__(self, app: ASGIApp, settings: ServiceSettings) -> None:
        self._app = app
        self._settings = settings
        self._is_public = not is_loopback(settings.host)
        own = [settings.host, socket.gethostname()] if self._is_public else []
        self._names = {name.lower() for name in (*settings.allow_host, *own)}
        self._at_once = 0
        self._bodies = Bodies(_FILES_WAITING * settings.max_upload_mb * MEGABYTE)
        self._turn = asyncio.Semaphore(_FILES_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_safely(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun, message["headers"] = True, [*message["headers"], *_HEADERS]
            await send(message)

        self._at_once += 1
        try:
            headers = Headers(scope=scope)
            asked = headers.get("X-Cotejar-Language", "").lower()[:2]
            asked_language.set(next((code for code in get_args(Language) if code == asked), None))
            self._admit(headers, scope)
            most, has_files = self._settings.max_upload_mb * MEGABYTE, _WITH_FILES.fullmatch(scope["path"])
            most = most if has_files else min(most, MAX_JSON_BYTES)
            if int(headers.get("content-length", 0)) > most:
                raise _too_large(most)
            async with self._bodies.received(receive, most) as whole, self._turn if has_files else nullcontext():
                await self._app(scope, whole, send_safely)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = as_refusal(error)
            if not has_begun:
                await error_reply(refusal, scope["path"])(scope, receive, send_safely)
        finally:
            self._at_once -= 1

    def _admit(self, headers: Headers, scope: Scope) -> None:
        is_api = scope["path"].startswith(("/api", "/v1"))
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            raise Refusal(403, tr("The Host header names another site. The operator can allow it with --allow-host."))
        origin = headers.get("origin", "").lower()
        foreign_page = is_api and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if foreign_page or origin not in ("", f"http://{host}", f"https://{host}"):
            raise Refusal(403, tr("Requests from the pages of other sites are refused."))
        if is_api and (token := self._settings.token):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
                told = {"WWW-Authenticate": "Bearer"}
                if (challenge := headers.get(CHALLENGE_HEADER)) and is_loopback(scope["server"][0]):
                    told[PROOF_HEADER] = proof(token, challenge, scope["server"])
                raise Refusal(401, _WHERE_THE_TOKEN_IS, told)
        if self._at_once > _MOST_REQUESTS:
            raise busy(tr("The service is answering {most} requests already.", most=_MOST_REQUESTS))

    def _is_own(self, host: str) -> bool:
        """A name could be one that another site has pointed here. An address can't."""
        if not (found := _HOST.fullmatch(host)):
            return False
        name = found[1] or found[2]
        return is_loopback(name) or name in self._names or (self._is_public and address_of(name) is not None)


class Bodies:
    """Takes in a whole body before a route sees it, so that a slow sender keeps nobody else waiting."""

    def __init__(self, room: int) -> None:
        """`room` is the bytes of the temporary folder that all bodies may fill together."""
        self._room = room
        self._sizes: dict[IO[bytes], int] = {}  # of those that are too large to stay in memory

    @asynccontextmanager
    async def received(self, receive: Receive, most: int) -> AsyncIterator[Receive]:
        """Gives a `receive` that never waits for the body."""
        with SpooledTemporaryFile(_IN_MEMORY) as body:
            try:
                size = await self._take_in(receive, body, most)
                body.seek(0)
                ends = iter(range(MEGABYTE, max(size, 1) + MEGABYTE, MEGABYTE))

                async def replay() -> Message:
                    if (end := next(ends, None)) is None:
                        return await receive()
                    return {"type": "http.request", "body": body.read(MEGABYTE), "more_body": end < size}

                yield replay
            finally:
                self._sizes.pop(body, None)

    async def _take_in(self, receive: Receive, body: IO[bytes], most: int) -> int:
        now, size = asyncio.get_running_loop().time, 0
        began = now()
        try:
            async with asyncio.timeout(SECONDS_OF_SILENCE) as limit:
                async for piece in Request({"type": "http"}, receive).stream():
                    if (size := size + len(piece)) > most:
                        raise _too_large(most)
                    if size > _IN_MEMORY:
                        self._sizes[body] = size
                        if sum(self._sizes.values()) > self._room:
                            raise busy(tr("Too many files are being uploaded at once. Try again in a moment."))
                    body.write(piece)
                    limit.reschedule(min(now(), began + size / _SLOWEST_BYTES_A_SECOND) + SECONDS_OF_SILENCE)
        except TimeoutError:
            raise Refusal(408, tr("The upload stalled. Send it again."), {"Connection": "close"}) from None
        except OSError as error:
            raise no_room(error.strerror) from None
        return size


def _too_large(most: int) -> Refusal:
    return Refusal(413, tr("The request is over this route's limit of {megabytes} MB.", megabytes=most // MEGABYTE))
