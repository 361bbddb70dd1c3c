"""What every request passes before a route sees it, and what every reply is sent with."""

import hmac
import ipaddress
import re
import socket

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cotejar.core.access import CHALLENGE_HEADER, PROOF_HEADER, proof
from cotejar.core.phrases import Phrase
from cotejar.sandbox.contract import MEGABYTE
from cotejar.service import language
from cotejar.service.receiving import Bodies, too_large
from cotejar.service.refusal import Refusal, as_refusal, busy
from cotejar.service.replies import error_reply
from cotejar.service.settings import (
    MAX_JSON_BYTES,
    MAX_REQUESTS_AT_ONCE,
    MAX_UPLOADS_WAITING,
    ServiceSettings,
    is_loopback,
)

UPLOAD_ROUTES = ("/api/extract", "/api/preview", "/api/code", "/api/learn")

_WHERE_THE_TOKEN_IS = (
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


class Guard:
    def __init__(self, app: ASGIApp, settings: ServiceSettings) -> None:
        self._app = app
        self._settings = settings
        self._is_public = not is_loopback(settings.host)
        own = [settings.host, socket.gethostname()] if self._is_public else []
        self._names = {name.lower() for name in (*settings.allowed_hosts, *own)}
        self._at_once = 0
        self._bodies = Bodies(MAX_UPLOADS_WAITING * settings.max_upload_mb * MEGABYTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        has_begun = False

        async def send_safely(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun, message["headers"] = True, [*message["headers"], *_HEADERS]
            await send(message)

        self._at_once += 1
        try:
            headers = Headers(scope=scope)
            language.choose(headers)
            self._admit(headers, scope)
            async with self._bodies.received(receive, self._most_bytes(headers, scope["path"])) as whole:
                await self._app(scope, whole, send_safely)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = as_refusal(error)
            if not has_begun:
                await error_reply(refusal, scope["path"])(scope, receive, send_safely)
        finally:
            self._at_once -= 1
        return None

    def _admit(self, headers: Headers, scope: Scope) -> None:
        is_api = scope["path"].startswith(("/api", "/v1"))
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            raise Refusal(403, "The Host header names another site. The operator can allow it with --allow-host.")
        origin = headers.get("origin", "").lower()
        foreign_page = is_api and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if foreign_page or origin not in ("", f"http://{host}", f"https://{host}"):
            raise Refusal(403, "Requests from the pages of other sites are refused.")
        if is_api and (token := self._settings.token):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
                told = {"WWW-Authenticate": "Bearer"}
                if (challenge := headers.get(CHALLENGE_HEADER)) and is_loopback(scope["server"][0]):
                    told[PROOF_HEADER] = proof(token, challenge, scope["server"])
                raise Refusal(401, _WHERE_THE_TOKEN_IS, told)
        if self._at_once > MAX_REQUESTS_AT_ONCE:
            raise busy(
                Phrase(
                    f"The service is answering {MAX_REQUESTS_AT_ONCE} requests already.",
                    "El servicio está ocupado. Inténtalo dentro de un momento.",
                )
            )

    def _is_own(self, host: str) -> bool:
        """A name could be one that another site has pointed here. An address can't."""
        if not (found := _HOST.fullmatch(host)):
            return False
        name = found[1] or found[2]
        try:
            is_address = bool(ipaddress.ip_address(name))
        except ValueError:
            is_address = False
        return is_loopback(name) or name in self._names or (is_address and self._is_public)

    def _most_bytes(self, headers: Headers, path: str) -> int:
        most = self._settings.max_upload_mb * MEGABYTE
        most = most if path in UPLOAD_ROUTES or path.endswith("/download") else min(most, MAX_JSON_BYTES)
        if int(headers.get("content-length", 0)) > most:
            raise too_large(most)
        return most
