"""The providers' batch APIs, and a hosted model's requests and replies as a batch's entries and results."""

import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO, Any, ClassVar, Generic, TypeVar

import aiohttp
from pydantic import BaseModel

from cotejar.errors import ModelError, ModelUnavailable
from cotejar.messages import tr
from cotejar.model import Model, Reply, Request, Stop, Usage
from cotejar.models.hosted.failures import failure_in
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.protocol import Feature
from cotejar.models.hosted.providers import Address
from cotejar.models.hosted.transport import Response, Transport

Shape = TypeVar("Shape", bound=BaseModel)

# Between this machine's clock and the provider's.
_CLOCK_SKEW = 300
_SECONDS_FOR_A_TRANSFER = 600

_ANTHROPIC_ROUTE = "/v1/messages/batches"

_OPENAI_ENDPOINT = "/v1/chat/completions"
# These take every parameter that is sent unasked.
_WITHOUT_REASONING = re.compile(r"openai:(ft:)?gpt-[34]|anthropic:claude-[a-z]+-4-[5-9]")


class NoSuchBatch(ModelError):
    """The provider doesn't know the batch: it is too old, or of another account."""


@dataclass(frozen=True, slots=True)
class Progress:
    has_ended: bool
    done: int
    # Why none of its requests was run.
    refusal: str | None = None


class _Identified(BaseModel):
    id: str


Item = TypeVar("Item", bound=_Identified)


class _Page(BaseModel, Generic[Item]):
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

    async def _listed(self, page: type[_Page[Item]], route: str, cursor: str) -> AsyncIterator[Item]:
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
            raise NoSuchBatch(tr("{url} has no such batch, or no batch API.", url=self._address.url))
        request = Request((), 1)
        failure = failure_in(response, request)
        raise failure.error(self._name, self._address, request) if failure else self._unusable()

    def _read(self, shape: type[Shape], body: Any) -> Shape:
        with suppress(ValueError, RecursionError):  # its message quotes the body
            return shape.model_validate(json.loads(body) if isinstance(body, bytes) else body)
        raise self._unusable()

    def _unusable(self) -> ModelUnavailable:
        return ModelUnavailable(tr("{url} gave no usable answer about a batch.", url=self._address.url))


class _AnthropicBatch(_Identified):
    created_at: datetime
    processing_status: str
    request_counts: dict[str, int]


class _Ending(BaseModel):
    message: Any = None
    error: Any = None


class _AnthropicResult(BaseModel):
    custom_id: str
    result: _Ending


class AnthropicBatches(BatchApi):
    MAX_REQUESTS, MAX_BYTES = 100_000, 255_000_000

    def entry(self, key: str, body: dict[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "params": body}

    async def create(self, lines: IO[bytes], tag: str) -> str:
        content = io.BytesIO(b'{"requests":[%b]}' % lines.read().rstrip().replace(b"\n", b","))
        return (await self._fetch(_Identified, _ANTHROPIC_ROUTE, content)).id

    async def find(self, tag: str, since: float, count: int) -> list[str]:
        """A batch takes no tag, so it is known by its time and size. Results of a wrong one would match no key."""
        found = []
        async for batch in self._listed(_Page[_AnthropicBatch], _ANTHROPIC_ROUTE, "after_id"):
            if batch.created_at.timestamp() < since - _CLOCK_SKEW:
                break
            found += [batch.id] * (sum(batch.request_counts.values()) == count)
        return found

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(_AnthropicBatch, f"{_ANTHROPIC_ROUTE}/{id}")
        ended = sum(count for state, count in batch.request_counts.items() if state != "processing")
        return Progress(batch.processing_status == "ended", ended)

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        async for line in self._lines(_AnthropicResult, f"{_ANTHROPIC_ROUTE}/{id}/results"):
            # An error names its type, and is read as any that comes inside an HTTP 200.
            if body := line.result.message or line.result.error:
                yield line.custom_id, Response(200, {}, body)


class _Counts(BaseModel):
    completed: int = 0
    failed: int = 0


class _Error(BaseModel):
    code: str | None = None


class _Errors(BaseModel):
    data: list[_Error] | None = None


class _OpenaiBatch(_Identified):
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


class _OpenaiResult(BaseModel):
    custom_id: str | None = None
    response: _Response | None = None


class OpenAiBatches(BatchApi):
    """A file of requests in, and files of results and errors out."""

    MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000

    def entry(self, key: str, body: dict[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "method": "POST", "url": _OPENAI_ENDPOINT, "body": body}

    async def create(self, lines: IO[bytes], tag: str) -> str:
        form = aiohttp.FormData({"purpose": "batch"})
        # A copy, since aiohttp closes what it has sent.
        form.add_field("file", io.BytesIO(lines.read()), filename="cotejar.jsonl")
        file = await self._fetch(_Identified, "/files", form)
        order = {"input_file_id": file.id, "endpoint": _OPENAI_ENDPOINT, "completion_window": "24h"}
        return (
            await self._fetch(_Identified, "/batches", json.dumps(order | {"metadata": {"cotejar": tag}}).encode())
        ).id

    async def find(self, tag: str, since: float, count: int) -> list[str]:
        async for batch in self._listed(_Page[_OpenaiBatch], "/batches", "after"):
            if (batch.metadata or {}).get("cotejar") == tag:
                return [batch.id]
            if batch.created_at < since - _CLOCK_SKEW:
                break
        return []

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(_OpenaiBatch, f"/batches/{id}")
        counts, errors = batch.request_counts or _Counts(), (batch.errors or _Errors()).data or []
        # Only the code: the message may quote a request.
        code = next((error.code for error in errors if re.fullmatch(r"[a-z_]{1,60}", error.code or "")), None)
        return Progress(
            batch.status in ("completed", "failed", "expired", "cancelled"),
            counts.completed + counts.failed,
            (code or tr("no reason given")) if batch.status == "failed" else None,
        )

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        batch = await self._fetch(_OpenaiBatch, f"/batches/{id}")
        for file in filter(None, [batch.output_file_id, batch.error_file_id]):
            async for line in self._lines(_OpenaiResult, f"/files/{file}/content"):
                if line.response:
                    yield line.custom_id or "", Response(line.response.status_code, {}, line.response.body)


_APIS: dict[str, type[BatchApi]] = {"openai": OpenAiBatches, "anthropic": AnthropicBatches}


class BatchedModel:
    SHARE_OF_PRICE = 0.5

    def __init__(self, model: HostedModel, api: BatchApi) -> None:
        self.name, self.model, self.api = model.name, model, api

    @classmethod
    def of(cls, model: Model) -> "BatchedModel | None":
        """None for a model whose provider has no batch API that is known here."""
        if isinstance(model, HostedModel) and (api := _APIS.get(model.address.provider.name)):
            return cls(model, api(model.name, model.address))
        return None

    def needs_trial(self, request: Request) -> bool:
        """Whether it would carry a parameter that the model may refuse, which in a batch takes a day to learn."""
        tuning, negotiation = self.model.tuning, self.model.negotiation
        if _WITHOUT_REASONING.match(self.name) and not (tuning.reasoning_effort or tuning.extra_body):
            return False
        return not negotiation.is_proven(negotiation.plan_for(request))

    def entry(self, key: str, request: Request) -> tuple[bytes, str]:
        """Its line, and the outline by which its result is read later. That is stored, so it holds no text."""
        plan = self.model.negotiation.plan_for(request)
        outline = {
            "max_output_tokens": request.max_output_tokens,
            "wants_json": bool(request.schema or request.wants_json),
            "prefill": "…" * bool(request.prefill),
            "logprobs": request.logprobs,
            "options": [option.name for option in plan.options],
        }
        entry = self.api.entry(key, self.model.negotiation.body(request, plan))
        return json.dumps(entry).encode() + b"\n", json.dumps(outline)

    def reply_in(self, response: Response, outline: dict[str, Any]) -> Reply:
        options = [Feature[name] for name in outline.pop("options")]
        request = Request((), **outline)
        if (failure := failure_in(response, request)) is None:
            reply = self.model.reply_in(response.body, request)
            return replace(
                reply, usage=replace(reply.usage, cost=reply.usage.cost and reply.usage.cost * self.SHARE_OF_PRICE)
            )
        if failure.filtered:
            return Reply("", Stop.FILTER, Usage(calls=1))
        if blamed := failure.blames(options):
            self.model.negotiation.refuse(blamed)
            raise ModelUnavailable(tr("{name} refused a parameter of the request.", name=self.name))
        raise failure.error(self.name, self.model.address, request)
