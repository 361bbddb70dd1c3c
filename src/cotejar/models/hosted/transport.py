"""HTTP to a provider. What the client raises quotes the address or the reply, so none of it gets out."""

import asyncio
import io
import json
import os
import ssl
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from cotejar.errors import InputError, ModelUnavailable
from cotejar.messages import Phrase, listed, tr
from cotejar.models.hosted.providers import Address

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")
PROXY_LOGIN = "HTTPS_PROXY=http://USER:PASSWORD@proxy:3128"


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: Any = field(repr=False)  # the parsed JSON, or else the text


class Transport:
    """Plain aiohttp: a provider's SDK takes more CPU for a call than all the checks on its reply."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._address = address
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        self._in_flight = self._most_in_flight = self._answers = 0
        self._answered_at = 0.0

    async def send(
        self, route: str, content: Any = None, *, query: Mapping[str, str] | None = None, stream: str = ""
    ) -> Response:
        """A GET, or a POST of `content`, which is JSON or aiohttp's form.

        An answer of the type `stream`, or of any with *, has an iterator of its bytes as its body.
        """
        self._in_flight += 1
        self._most_in_flight = max(self._most_in_flight, self._in_flight)
        try:
            response = await self._in_time(self._send(route, content, query or {}, stream))
        finally:
            self._in_flight -= 1
        if response.status == 200:
            self._answers += 1
            self._answered_at = asyncio.get_running_loop().time()
        return response

    async def aclose(self) -> None:
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    async def _send(self, route: str, content: Any, query: Mapping[str, str], stream: str) -> Response:
        self._session = self._session or self._open()
        is_json = isinstance(content, bytes | io.BytesIO)
        response = await self._session.request(
            "GET" if content is None else "POST",
            self._address.url + route,
            params={**self._address.query, **query},
            data=content,
            # Not the session's headers, which aiohttp also sends to a proxy, in clear.
            headers={**self._headers, "Content-Type": "application/json"} if is_json else self._headers,
            proxy=self._proxy,
            allow_redirects=False,  # a redirect would carry the texts to a server that nobody named
        )
        if stream and response.status == 200 and stream in ("*", response.content_type):
            return Response(response.status, response.headers, self._pieces(response))
        body = (await response.read()).decode("utf-8", "replace")
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
        return Response(response.status, response.headers, body)

    async def _pieces(self, response: "aiohttp.ClientResponse") -> AsyncIterator[bytes]:
        async with response:
            while piece := await self._in_time(response.content.readany()):
                yield piece

    async def _in_time(self, work: Awaitable[T]) -> T:
        """Time in a queue behind our own calls doesn't count: Ollama and others answer one at a time."""
        import aiohttp

        loop, before = asyncio.get_running_loop(), self._answers
        alarm: asyncio.TimerHandle

        def check() -> None:
            nonlocal alarm
            # A call that many later ones have overtaken is in no queue.
            is_queued = 0 < self._answers - before < 2 * self._most_in_flight
            if is_queued and (due := self._answered_at + self._timeout) > loop.time():
                alarm = loop.call_at(due, check)
            else:
                limit.reschedule(loop.time())

        alarm = loop.call_later(self._timeout, check)
        try:
            async with asyncio.timeout(None) as limit:
                return await work
        except TimeoutError:
            message = tr("{url} gave no answer in {detail:g} s (see --timeout).")
            message = message.on_page(tr("{url} gave no answer in time."))
            detail: object = self._timeout
        except aiohttp.ClientError as error:
            message, detail = _explained(error)
        finally:
            alarm.cancel()
        raise ModelUnavailable(message.format(url=self._address.url, detail=detail))

    def _open(self) -> "aiohttp.ClientSession":
        import aiohttp

        self._headers, self._proxy = self._address.headers(), proxy_for(self._address.url)
        uses_tls = any(url.startswith("https:") for url in (self._address.url, self._proxy or ""))
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=_trusted_certificates() if uses_tls else True),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
        )


def is_this_machine(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    with suppress(ValueError):
        address = ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        # OLLAMA_HOST is often 0.0.0.0, since the server reads it too.
        return address.is_loopback or address.is_unspecified
    return host.rpartition(".")[2] == "localhost"


def proxy_for(url: str) -> str | None:
    """As the environment or the system's settings say, but never for this machine."""
    parts = urlsplit(url)
    if is_this_machine(url) or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    source = parts.scheme if proxies.get(parts.scheme) else "all"
    proxy = proxies.get(source, "").strip()
    if not proxy or any(_is_in(parts.hostname or "", network) for network in proxies.get("no", "").split(",")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):  # its message quotes the address, which may hold a password
        if (named := urlsplit(proxy)).scheme in ("http", "https") and named.hostname and named.port != 0:
            return proxy
    message = tr(
        "{source}_PROXY must be an HTTP proxy, such as http://proxy:3128; SOCKS is not supported. "
        "To go without it, add {hostname} to NO_PROXY."
    )
    raise InputError(message.format(source=source.upper(), hostname=parts.hostname))


def _is_in(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(network.strip(), strict=False)
    return False


def _trusted_certificates() -> ssl.SSLContext:
    """Those of SSL_CERT_FILE or SSL_CERT_DIR, else the system's."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError:
        message = tr("SSL_CERT_FILE names {path}, which is no readable file of PEM certificates.")
        raise InputError(message.format(path=os.environ.get("SSL_CERT_FILE"))) from None


def _explained(error: BaseException) -> tuple[Phrase, object]:
    """A message that is yet to be given its `url`, and its `detail`."""
    import aiohttp

    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        advice = tr("{url} has a certificate that is not trusted. If your company has its own CA, name it in {detail}.")
        return advice, "SSL_CERT_FILE"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        variables = listed(["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"])
        return tr("{url} could not be reached, since the proxy doesn't answer. Check {detail}."), variables
    if isinstance(error, aiohttp.ClientHttpProxyError):
        login = tr("407: it wants a login, as in {example}", example=PROXY_LOGIN)
        status = login if error.status == 407 else error.status
        return tr("{url} could not be reached, since the proxy answered HTTP {detail}."), status
    while error.__cause__ is not None:
        error = error.__cause__
    return tr("{url} could not be reached, or dropped the connection ({detail})."), type(error).__name__
