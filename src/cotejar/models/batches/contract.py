"""What both batch APIs offer, and what they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, ClassVar

import httpx2

from cotejar.core.errors import ModelError, ModelUnavailable
from cotejar.core.model import Request
from cotejar.models.address import Address
from cotejar.models.failures import failure_in
from cotejar.models.network import proxy_for, trusted_certificates
from cotejar.models.transport import Response, root_cause

# Between this machine's clock and the provider's.
CLOCK_SKEW = 300
_SECONDS_FOR_A_TRANSFER = 600


class NoSuchBatch(ModelError):
    """The provider doesn't know the batch: it is too old, or of another account."""


@dataclass(frozen=True, slots=True)
class Progress:
    has_ended: bool
    done: int
    # Why none of its requests was run.
    refusal: str | None = None


class BatchApi(ABC):
    """Each method makes one attempt. A request's id is its key in the ledger, so a result says what it answers."""

    MAX_REQUESTS: ClassVar[int]
    MAX_BYTES: ClassVar[int]

    def __init__(self, name: str, address: Address, sdk: Any) -> None:
        self._name = name
        self._address = address
        self._sdk = sdk

    @abstractmethod
    def entry(self, key: str, body: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    async def create(self, lines: IO[bytes], tag: str) -> str:
        """Start a batch of these entries, one a line, and return its id."""

    @abstractmethod
    async def find(self, tag: str, since: float, count: int) -> list[str]:
        """The batches that `create` may have started though its answer was lost, newest first."""

    @abstractmethod
    async def progress(self, id: str) -> Progress: ...

    @abstractmethod
    def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        """In any order. A request that expired or was cancelled has none."""

    @abstractmethod
    async def aclose(self) -> None: ...

    def _client_settings(self) -> dict[str, Any]:
        own, headers = httpx2.URL(self._address.url), self._address.headers()

        async def set_credentials(request: httpx2.Request) -> None:
            request.headers.pop("authorization", None)
            # Anthropic names the address of the results, which need not be its own.
            if (request.url.scheme, request.url.netloc) == (own.scheme, own.netloc):
                request.headers.update(headers)

        return {
            "api_key": "unused",  # keeps the SDK from looking for credentials by itself
            "base_url": self._address.url,
            "default_query": self._address.query,
            "timeout": _SECONDS_FOR_A_TRANSFER,
            "max_retries": 0,
            "http_client": httpx2.AsyncClient(
                follow_redirects=False,
                event_hooks={"request": [set_credentials]},
                trust_env=False,
                proxy=proxy_for(self._address.url),
                verify=trusted_certificates(),
            ),
        }

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """What the SDK raises quotes the request or the reply."""
        try:
            yield
        except self._sdk.APIStatusError as error:
            if error.status_code == 404:
                raise NoSuchBatch(f"{self._address.url} has no such batch, or no batch API.") from None
            request = Request((), 1)
            failure = failure_in(Response(error.status_code, error.response.headers, error.body), request)
            assert failure
            raise failure.error(self._name, self._address, request) from None
        except (self._sdk.APIError, httpx2.HTTPError, ValueError, AttributeError, TypeError) as error:
            raise ModelUnavailable(f"{self._address.url} gave no usable answer ({root_cause(error)}).") from None


class Unprintable(bytes):
    """A request body. The SDKs write its repr to the debug log."""

    def __repr__(self) -> str:
        return f"<{len(self)} bytes>"


async def json_lines(pieces: AsyncIterator[bytes]) -> AsyncIterator[Any]:
    """Not the SDKs' `iter_lines`, which also ends a line at characters that JSON may hold, such as U+2028."""
    rest = b""
    async for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        for line in filter(bytes.strip, lines):
            yield json.loads(line)
    if rest.strip():
        yield json.loads(rest)
