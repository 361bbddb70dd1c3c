"""OpenAI's batches: a file of requests in, files of results and errors out."""

import re
from collections.abc import AsyncIterator
from typing import IO, Any

import openai

from cotejar.models.address import Address
from cotejar.models.batches.contract import CLOCK_SKEW, BatchApi, Progress, json_lines
from cotejar.models.transport import Response


class OpenAiBatches(BatchApi):
    MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000

    def __init__(self, name: str, address: Address) -> None:
        super().__init__(name, address, openai)
        self._client = openai.AsyncOpenAI(**self._client_settings())

    def entry(self, key: str, body: dict[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "method": "POST", "url": "/v1/chat/completions", "body": body}

    async def create(self, lines: IO[bytes], tag: str) -> str:
        with self._own_errors():
            file = await self._client.files.create(file=("cotejar.jsonl", lines), purpose="batch")
            batch = await self._client.batches.create(
                input_file_id=file.id,
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={"cotejar": tag},
            )
            return batch.id

    async def find(self, tag: str, since: float, count: int) -> list[str]:
        with self._own_errors():
            async for batch in self._client.batches.list(limit=100):
                if (batch.metadata or {}).get("cotejar") == tag:
                    return [batch.id]
                if batch.created_at < since - CLOCK_SKEW:
                    break
        return []

    async def progress(self, id: str) -> Progress:
        with self._own_errors():
            batch = await self._client.batches.retrieve(id)
            counts, errors = batch.request_counts, (batch.errors.data if batch.errors else None) or []
            # Only the code: the message may quote a request.
            code = next((error.code for error in errors if re.fullmatch(r"[a-z_]{1,60}", error.code or "")), None)
            return Progress(
                batch.status in ("completed", "failed", "expired", "cancelled"),
                counts.completed + counts.failed if counts else 0,
                (code or "no reason given") if batch.status == "failed" else None,
            )

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        with self._own_errors():
            batch = await self._client.batches.retrieve(id)
            for file in filter(None, [batch.output_file_id, batch.error_file_id]):
                async with self._client.files.with_streaming_response.content(file) as content:
                    async for line in json_lines(content.iter_bytes()):
                        if response := line.get("response"):
                            yield (
                                str(line.get("custom_id")),
                                Response(int(response.get("status_code")), {}, response.get("body")),
                            )

    async def aclose(self) -> None:
        await self._client.close()
