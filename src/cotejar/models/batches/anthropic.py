"""Anthropic's message batches."""

from collections.abc import AsyncIterator
from typing import IO, Any

import anthropic
from anthropic.types.messages import MessageBatch

from cotejar.models.address import Address
from cotejar.models.batches.contract import CLOCK_SKEW, BatchApi, Progress, Unprintable
from cotejar.models.failures import STATUS_OF_TYPE
from cotejar.models.transport import Response


class AnthropicBatches(BatchApi):
    MAX_REQUESTS, MAX_BYTES = 100_000, 255_000_000

    def __init__(self, name: str, address: Address) -> None:
        super().__init__(name, address, anthropic)
        self._client = anthropic.AsyncAnthropic(open_telemetry=False, **self._client_settings())

    def entry(self, key: str, body: dict[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "params": body}

    async def create(self, lines: IO[bytes], tag: str) -> str:
        content = Unprintable(b'{"requests":[%b]}' % lines.read().rstrip().replace(b"\n", b","))
        with self._own_errors():
            return (await self._client.post("/v1/messages/batches", cast_to=MessageBatch, content=content)).id

    async def find(self, tag: str, since: float, count: int) -> list[str]:
        """A batch takes no tag, so it is known by its time and size. Results of a wrong one would match no key."""
        found = []
        with self._own_errors():
            async for batch in self._client.messages.batches.list(limit=100):
                if batch.created_at.timestamp() < since - CLOCK_SKEW:
                    break
                found += [batch.id] * (_ended(batch) + batch.request_counts.processing == count)
        return found

    async def progress(self, id: str) -> Progress:
        with self._own_errors():
            batch = await self._client.messages.batches.retrieve(id)
            return Progress(batch.processing_status == "ended", _ended(batch))

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        with self._own_errors():
            async for line in await self._client.messages.batches.results(id):
                if line.result.type == "succeeded":
                    yield line.custom_id, Response(200, {}, line.result.message.to_dict(warnings=False))
                elif line.result.type == "errored":
                    status = STATUS_OF_TYPE.get(line.result.error.error.type, 500)
                    yield line.custom_id, Response(status, {}, line.result.error.to_dict(warnings=False))

    async def aclose(self) -> None:
        await self._client.close()


def _ended(batch: MessageBatch) -> int:
    counts = batch.request_counts
    return counts.succeeded + counts.errored + counts.expired + counts.canceled
