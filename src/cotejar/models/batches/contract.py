"""What both batch APIs offer, and what they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from cotejar.core.errors import ModelError, ModelUnavailable
from cotejar.core.model import Request
from cotejar.models.address import Address
from cotejar.models.failures import failure_in
from cotejar.models.transport import Response, Transport

Shape = TypeVar("Shape", bound=BaseModel)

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


class Identified(BaseModel):
    id: str


Item = TypeVar("Item", bound=Identified)


class Page(BaseModel, Generic[Item]):
    data: list[Item]
    has_more: bool = False


class BatchApi(ABC):
    """Each method makes one attempt. A request's id is its key in the ledger, so a result says what it answers."""

    MAX_REQUESTS: ClassVar[int]
    MAX_BYTES: ClassVar[int]

    def __init__(self, name: str, address: Address) -> None:
        self._name = name
        self._address = address
        self._transport = Transport(address, _SECONDS_FOR_A_TRANSFER)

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

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _fetch(
        self, shape: type[Shape], route: str, content: Any = None, query: Mapping[str, str] | None = None
    ) -> Shape:
        response = await self._transport.send("GET" if content is None else "POST", route, content, query=query)
        return self._read(shape, self._body(response))

    async def _listed(self, page: type[Page[Item]], route: str, cursor: str) -> AsyncIterator[Item]:
        query = {"limit": "100"}
        while (found := await self._fetch(page, route, query=query)).data:
            for item in found.data:
                yield item
            if not found.has_more:
                return
            query[cursor] = found.data[-1].id

    async def _lines(self, shape: type[Shape], route: str) -> AsyncIterator[Shape]:
        rest = b""
        async for piece in self._body(await self._transport.send("GET", route, stream="*")):
            *lines, rest = (rest + piece).split(b"\n")
            for line in filter(bytes.strip, lines):
                yield self._read(shape, line)
        if rest.strip():
            yield self._read(shape, rest)

    def _body(self, response: Response) -> Any:
        if response.status == 200:
            return response.body
        if response.status == 404:
            raise NoSuchBatch(f"{self._address.url} has no such batch, or no batch API.")
        request = Request((), 1)
        failure = failure_in(response, request)
        raise failure.error(self._name, self._address, request) if failure else self._unusable()

    def _read(self, shape: type[Shape], body: Any) -> Shape:
        with suppress(ValueError, RecursionError):  # its message quotes the body
            return shape.model_validate(json.loads(body) if isinstance(body, bytes) else body)
        raise self._unusable()

    def _unusable(self) -> ModelUnavailable:
        return ModelUnavailable(f"{self._address.url} gave no usable answer about a batch.")
