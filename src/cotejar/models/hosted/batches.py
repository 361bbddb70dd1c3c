"""The providers' batch APIs. A request's id there is its key in the ledger, so a result says what it answers."""

import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

import aiohttp

from cotejar.errors import ModelError, ModelUnavailable
from cotejar.messages import tr
from cotejar.model import Request
from cotejar.models.hosted.failures import failure_in
from cotejar.models.hosted.providers import Address
from cotejar.models.hosted.transport import Response, Transport

_CLOCK_SKEW = 300  # seconds, between this machine and the provider
_SECONDS_FOR_A_TRANSFER = 600


class NoSuchBatch(ModelError):
    """The provider doesn't know the batch: it is too old, or of another account."""


class Progress(NamedTuple):
    has_ended: bool
    done: int
    refusal: str | None = None  # why none of its requests was run


class BatchApi(ABC):
    """Each method makes one attempt, and raises one of `MISSHAPEN` for an answer of another shape."""

    MAX_REQUESTS: ClassVar[int]
    MAX_BYTES: ClassVar[int]
    # A request's line, given its key and its body.
    LINE: ClassVar[bytes]

    def __init__(self, name: str, address: Address) -> None:
        self._name, self._address = name, address
        self.transport = Transport(address, _SECONDS_FOR_A_TRANSFER)

    @abstractmethod
    async def create(self, lines: Iterable[bytes], tag: str) -> str:
        """Start a batch, and return its id."""

    @abstractmethod
    def find(self, tag: str, since: float, count: int) -> AsyncIterator[str]:
        """The batches that `create` may have started though its answer was lost, newest first."""

    @abstractmethod
    async def progress(self, id: str) -> Progress: ...

    @abstractmethod
    def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        """In any order. A request that expired or was cancelled has none."""

    def unusable(self) -> ModelUnavailable:
        return ModelUnavailable(tr("{url} gave no usable answer about a batch.", url=self._address.url))

    async def _fetch(self, route: str, content: Any = None, **options: Any) -> Any:
        response, request = await self.transport.send(route, content, **options), Request((), 1)
        if response.status == 200:
            return response.body
        if response.status == 404:
            raise NoSuchBatch(tr("{url} has no such batch, or no batch API.", url=self._address.url))
        failure = failure_in(response, request)
        raise failure.error(self._name, self._address, request) if failure else self.unusable()

    async def _listed(self, route: str, cursor: str) -> AsyncIterator[Any]:
        query = {"limit": "100"}
        while (page := await self._fetch(route, query=query))["data"]:
            for batch in page["data"]:
                yield batch
            if not page.get("has_more"):
                return
            query[cursor] = page["data"][-1]["id"]

    async def _lines(self, route: str) -> AsyncIterator[Any]:
        rest = b""
        async for piece in await self._fetch(route, stream="*"):
            *lines, rest = (rest + piece).split(b"\n")
            for line in filter(bytes.strip, lines):
                yield json.loads(line)
        if rest.strip():
            yield json.loads(rest)


class AnthropicBatches(BatchApi):
    MAX_REQUESTS, MAX_BYTES = 100_000, 255_000_000
    LINE = b'{"custom_id": "%b", "params": %b}\n'
    _ROUTE = "/v1/messages/batches"

    async def create(self, lines: Iterable[bytes], tag: str) -> str:
        content = io.BytesIO(b'{"requests":[%b]}' % b",".join(line.rstrip() for line in lines))
        return str((await self._fetch(self._ROUTE, content))["id"])

    async def find(self, tag: str, since: float, count: int) -> AsyncIterator[str]:
        """A batch takes no tag, so it is known by its time and size. Results of a wrong one would match no key."""
        async for batch in self._listed(self._ROUTE, "after_id"):
            if datetime.fromisoformat(batch["created_at"]).timestamp() < since - _CLOCK_SKEW:
                return
            if sum(batch["request_counts"].values()) == count:
                yield batch["id"]

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(f"{self._ROUTE}/{id}")
        ended = sum(count for state, count in batch["request_counts"].items() if state != "processing")
        return Progress(batch["processing_status"] == "ended", ended)

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        async for line in self._lines(f"{self._ROUTE}/{id}/results"):
            # An error names its type, and is read as any that comes inside an HTTP 200.
            if body := line["result"].get("message") or line["result"].get("error"):
                yield line["custom_id"], Response(200, {}, body)


class OpenAiBatches(BatchApi):
    """A file of requests in, and files of results and errors out."""

    MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000
    LINE = b'{"custom_id": "%b", "method": "POST", "url": "/v1/chat/completions", "body": %b}\n'

    async def create(self, lines: Iterable[bytes], tag: str) -> str:
        content, form = io.BytesIO(), aiohttp.FormData({"purpose": "batch"})
        content.writelines(lines)
        content.seek(0)
        form.add_field("file", content, filename="cotejar.jsonl")
        order = {
            "input_file_id": (await self._fetch("/files", form))["id"],
            "endpoint": "/v1/chat/completions",
            "completion_window": "24h",
            "metadata": {"cotejar": tag},
        }
        return str((await self._fetch("/batches", json.dumps(order).encode()))["id"])

    async def find(self, tag: str, since: float, count: int) -> AsyncIterator[str]:
        async for batch in self._listed("/batches", "after"):
            if (batch.get("metadata") or {}).get("cotejar") == tag:
                yield batch["id"]
            if batch["created_at"] < since - _CLOCK_SKEW:
                return

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(f"/batches/{id}")
        counts, errors = batch.get("request_counts") or {}, (batch.get("errors") or {}).get("data") or []
        # Only the code: the message may quote a request.
        code = next((one["code"] for one in errors if re.fullmatch(r"[a-z_]{1,60}", one.get("code") or "")), None)
        return Progress(
            batch["status"] in ("completed", "failed", "expired", "cancelled"),
            counts.get("completed", 0) + counts.get("failed", 0),
            (code or tr("no reason given")) if batch["status"] == "failed" else None,
        )

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        batch = await self._fetch(f"/batches/{id}")
        for file in filter(None, [batch.get("output_file_id"), batch.get("error_file_id")]):
            async for line in self._lines(f"/files/{file}/content"):
                if response := line.get("response"):
                    yield line.get("custom_id") or "", Response(response["status_code"], {}, response.get("body"))


BATCH_APIS: dict[str, type[BatchApi]] = {"openai": OpenAiBatches, "anthropic": AnthropicBatches}
