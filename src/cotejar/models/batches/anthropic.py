"""Anthropic's message batches."""

import io
from collections.abc import AsyncIterator
from datetime import datetime
from typing import IO, Any

from pydantic import BaseModel

from cotejar.models.batches.contract import CLOCK_SKEW, BatchApi, Identified, Page, Progress
from cotejar.models.transport import Response

_ROUTE = "/v1/messages/batches"


class _Batch(Identified):
    created_at: datetime
    processing_status: str
    request_counts: dict[str, int]


class _Ending(BaseModel):
    message: Any = None
    error: Any = None


class _Result(BaseModel):
    custom_id: str
    result: _Ending


class AnthropicBatches(BatchApi):
    MAX_REQUESTS, MAX_BYTES = 100_000, 255_000_000

    def entry(self, key: str, body: dict[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "params": body}

    async def create(self, lines: IO[bytes], tag: str) -> str:
        content = io.BytesIO(b'{"requests":[%b]}' % lines.read().rstrip().replace(b"\n", b","))
        return (await self._fetch(Identified, _ROUTE, content)).id

    async def find(self, tag: str, since: float, count: int) -> list[str]:
        """A batch takes no tag, so it is known by its time and size. Results of a wrong one would match no key."""
        found = []
        async for batch in self._listed(Page[_Batch], _ROUTE, "after_id"):
            if batch.created_at.timestamp() < since - CLOCK_SKEW:
                break
            found += [batch.id] * (sum(batch.request_counts.values()) == count)
        return found

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(_Batch, f"{_ROUTE}/{id}")
        ended = sum(count for state, count in batch.request_counts.items() if state != "processing")
        return Progress(batch.processing_status == "ended", ended)

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        async for line in self._lines(_Result, f"{_ROUTE}/{id}/results"):
            # An error names its type, and is read as any that comes inside an HTTP 200.
            if body := line.result.message or line.result.error:
                yield line.custom_id, Response(200, {}, body)
