"""One POST through a provider's SDK. What the SDK raises quotes the request or the reply, so none of it gets out."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cotejar.core.errors import ModelUnavailable
from cotejar.models.address import Address

# The OpenAI SDK adds headers from OPENAI_* variables, which are no business of another provider.
_NEUTRAL_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: Any = field(repr=False)  # the parsed JSON, or else the text


class _Unprintable(bytes):
    """A request body. The Anthropic SDK writes its repr to the debug log."""

    def __repr__(self) -> str:
        return f"<{len(self)} bytes>"


class Transport:
    def __init__(self, address: Address, timeout: float) -> None:
        self._address = address
        self._timeout = timeout
        self._sdk: Any = None
        self._client: Any = None

    async def post(self, route: str, body: Mapping[str, Any]) -> Response:
        import httpx2

        if self._client is None:
            self._open()
        content = _Unprintable(json.dumps(body).encode("ascii"))
        try:
            async with asyncio.timeout(self._timeout):
                return _read(await self._client.post(route, cast_to=httpx2.Response, content=content))
        except self._sdk.APIStatusError as error:
            return _read(error.response)
        except TimeoutError:
            problem = f"gave no answer in {self._timeout:g} s (see --timeout)"
        except (self._sdk.APIConnectionError, httpx2.HTTPError) as error:
            problem = f"could not be reached, or dropped the connection ({_root_cause(error)})"
        raise ModelUnavailable(f"{self._address.url} {problem}.")

    async def aclose(self) -> None:
        if self._client is not None:
            client, self._client = self._client, None
            await client.close()

    def _open(self) -> None:
        provider = self._address.provider
        authorization = self._address.authorization()

        async def set_credentials(request: Any) -> None:
            if provider.name not in ("openai", "anthropic"):
                for name in set(request.headers) - _NEUTRAL_HEADERS:
                    del request.headers[name]
            request.headers.pop("authorization", None)
            if authorization:
                request.headers["authorization"] = authorization

        settings: dict[str, Any] = {
            "api_key": "unused",  # keeps the SDK from looking for credentials by itself
            "base_url": self._address.url,
            "default_query": self._address.query,
            # The SDK limits each read, not the call, and its aiohttp transport reports a lost connection as a time-out.
            "timeout": None,
            "max_retries": 0,
        }
        # A redirect would carry the texts to a server that nobody named.
        http: dict[str, Any] = {"follow_redirects": False, "event_hooks": {"request": [set_credentials]}}
        if provider.protocol == "anthropic":
            import anthropic

            self._sdk = anthropic
            self._client = anthropic.AsyncAnthropic(
                http_client=anthropic.DefaultAioHttpClient(**http), open_telemetry=False, **settings
            )
        else:
            import openai

            self._sdk = openai
            self._client = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient(**http), **settings)


def _read(response: Any) -> Response:
    try:
        body = json.loads(response.text)
    except (ValueError, RecursionError):
        body = response.text
    return Response(response.status_code, response.headers, body)


def _root_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return type(error).__name__
