"""HTTP to a provider. What the client raises quotes the address or the reply, so none of it gets out."""

import asyncio
import json
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from cotejar.core.errors import ModelUnavailable
from cotejar.models.address import Address

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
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

    async def post(self, route: str, body: Mapping[str, Any], *, stream: bool = False) -> Response:
        """With `stream`, an answer that is a stream of events has an iterator of their bytes as its body."""
        return await self._in_time(self._post(route, body, stream))

    async def aclose(self) -> None:
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    async def _post(self, route: str, body: Mapping[str, Any], stream: bool) -> Response:
        self._session = self._session or self._open()
        url, content = self._address.url + route, json.dumps(body).encode("ascii")
        # A redirect would carry the texts to a server that nobody named.
        response = await self._session.post(url, params=self._address.query, data=content, allow_redirects=False)
        if stream and response.status == 200 and response.content_type == "text/event-stream":
            return Response(response.status, response.headers, self._pieces(response))
        async with response:
            return Response(response.status, response.headers, _parsed(await response.read()))

    async def _pieces(self, response: "aiohttp.ClientResponse") -> AsyncIterator[bytes]:
        async with response:
            while piece := await self._in_time(response.content.readany()):
                yield piece

    async def _in_time(self, work: Awaitable[T]) -> T:
        import aiohttp

        try:
            async with asyncio.timeout(self._timeout):
                return await work
        except TimeoutError:
            problem = f"gave no answer in {self._timeout:g} s (see --timeout)"
        except aiohttp.ClientError as error:
            problem = f"could not be reached, or dropped the connection ({root_cause(error)})"
        raise ModelUnavailable(f"{self._address.url} {problem}.")

    def _open(self) -> "aiohttp.ClientSession":
        import aiohttp

        headers = self._address.headers() | {"Content-Type": "application/json"}
        url = urlsplit(self._address.url)
        proxies = {} if urllib.request.proxy_bypass(url.netloc) else urllib.request.getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=_trusted() if url.scheme == "https" else True),
            headers=headers,
            proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy,
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
        )


def _trusted() -> Any:
    """The certificates that the providers' SDKs trust."""
    import httpx2

    return httpx2.create_ssl_context()


def _parsed(content: bytes) -> Any:
    text = content.decode("utf-8", "replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def root_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return type(error).__name__
