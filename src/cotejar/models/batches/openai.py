"""OpenAI's batches: a file of requests in, files of results and errors out."""

import io
import json
import re
from collections.abc import AsyncIterator
from typing import IO, Any

import aiohttp
from pydantic import BaseModel

from cotejar.models.batches.contract import CLOCK_SKEW, BatchApi, Identified, Page, Progress
from cotejar.models.transport import Response

_ENDPOINT = "/v1/chat/completions"


class _Counts(BaseModel):
    completed: int = 0
    failed: int = 0


class _Error(BaseModel):
    code: str | None = None


class _Errors(BaseModel):
    data: list[_Error] | None = None


class _Batch(Identified):
    status: str
    created_at: float
    metadata: dict[str, Any] | None = None
    request_counts: _Counts | None = None
    errors: _Errors | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None


class _Response(BaseModel):
    status_code: int
    body: Any = None


class _Result(BaseModel):
    custom_id: str | None = None
    response: _Response | None = None


class OpenAiBatches(BatchApi):
    MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000

    def entry(self, key: str, body: dict[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "method": "POST", "url": _ENDPOINT, "body": body}

    async def create(self, lines: IO[bytes], tag: str) -> str:
        form = aiohttp.FormData({"purpose": "batch"})
        # A copy, since aiohttp closes what it has sent.
        form.add_field("file", io.BytesIO(lines.read()), filename="cotejar.jsonl")
        file = await self._fetch(Identified, "/files", form)
        order = {"input_file_id": file.id, "endpoint": _ENDPOINT, "completion_window": "24h"}
        return (
            await self._fetch(Identified, "/batches", json.dumps(order | {"metadata": {"cotejar": tag}}).encode())
        ).id

    async def find(self, tag: str, since: float, count: int) -> list[str]:
        async for batch in self._listed(Page[_Batch], "/batches", "after"):
            if (batch.metadata or {}).get("cotejar") == tag:
                return [batch.id]
            if batch.created_at < since - CLOCK_SKEW:
                break
        return []

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(_Batch, f"/batches/{id}")
        counts, errors = batch.request_counts or _Counts(), (batch.errors or _Errors()).data or []
        # Only the code: the message may quote a request.
        code = next((error.code for error in errors if re.fullmatch(r"[a-z_]{1,60}", error.code or "")), None)
        return Progress(
            batch.status in ("completed", "failed", "expired", "cancelled"),
            counts.completed + counts.failed,
            (code or "no reason given") if batch.status == "failed" else None,
        )

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        batch = await self._fetch(_Batch, f"/batches/{id}")
        for file in filter(None, [batch.output_file_id, batch.error_file_id]):
            async for line in self._lines(_Result, f"/files/{file}/content"):
                if line.response:
                    yield line.custom_id or "", Response(line.response.status_code, {}, line.response.body)
