"""OpenAI's chat completions, with cut JSON completed. The service understands as little of a request as it can."""

import asyncio
import json
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from cotejar import CotejarError, InputError, ModelError, PromptTooLong, SchemaError, Status
from cotejar.jsoncut.api import finish_json
from cotejar.jsoncut.continuation import is_cut, written
from cotejar.jsoncut.unwrap import Standing, locate
from cotejar.messages import tr
from cotejar.model import Message, Model, Reply, Request, Stop, Usage, most_input_tokens
from cotejar.models.hosted import transport
from cotejar.models.hosted.failures import failure_in
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.protocols import OpenAi
from cotejar.models.hosted.providers import PROVIDERS
from cotejar.run import Run, open_run
from cotejar.schema.schema import Schema
from cotejar.server.replies import EVENTS, event, reply
from cotejar.server.routing import Route, TheService
from cotejar.server.settings import ServiceSettings

router = APIRouter(prefix="/v1", tags=["OpenAI"], route_class=Route)

# A gateway would obey fields such as api_base or models, so only those of OpenAI and some of sampling are passed on.
_PASSED_FIELDS = frozenset(
    """audio frequency_penalty function_call functions logit_bias logprobs metadata modalities moderation
    parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention
    reasoning_effort safety_identifier seed service_tier stop store stream_options temperature tool_choice tools
    top_logprobs top_p user verbosity web_search_options top_k min_p repetition_penalty""".split()  # noqa: SIM905
)
_NEED_A_PROVIDER = ("tools", "functions", "audio", "logprobs", "stop", "web_search_options")
_DONE = b"data: [DONE]\n\n"

_AFTER_EVENT = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)")
_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)

Chunk = dict[str, Any]
_Count = Annotated[StrictInt, Field(ge=1, le=10**9)]


class ChatMessage(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: str
    content: str | list[dict[str, Any]] | None = None

    @property
    def is_text(self) -> bool:
        parts = self.content if isinstance(self.content, list) else []
        return all(part.get("type") == "text" and isinstance(part.get("text"), str) for part in parts)

    def as_message(self) -> Message:
        content = self.content or ""
        text = content if isinstance(content, str) else "\n".join(str(part.get("text", "")) for part in content)
        if calls := (self.model_extra or {}).get("tool_calls"):
            text += f"\nTool calls: {calls}"
        role: Any = "system" if self.role == "developer" else self.role
        is_known = role in ("system", "assistant", "user")
        return Message(role, text) if is_known else Message("user", f"Result of a tool: {text}")


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: str | None = Field(None, max_length=250)
    messages: list[ChatMessage] = Field(min_length=1, examples=[[{"role": "user", "content": "Colours, as JSON."}]])
    stream: StrictBool | None = None
    n: Annotated[StrictInt, Field(ge=1, le=128)] | None = None
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    response_format: dict[str, Any] | None = None

    @property
    def cap(self) -> int | None:
        return max(self.max_completion_tokens or 0, self.max_tokens or 0) or None

    @property
    def is_text(self) -> bool:
        return all(message.is_text for message in self.messages)

    @property
    def is_plain(self) -> bool:
        """Whether any model can answer it."""
        return self.is_text and (self.n or 1) == 1 and not any(map((self.model_extra or {}).get, _NEED_A_PROVIDER))

    def schema_of_reply(self) -> Schema | None:
        match self.response_format:
            case {"type": "json_schema", "json_schema": {"schema": dict(document)}}:
                with suppress(SchemaError):  # the provider is the judge of that
                    return Schema(document)
        return None

    def as_request(self, default_cap: int, schema: Schema | None) -> Request:
        return Request(
            tuple(message.as_message() for message in self.messages),
            self.cap or default_cap,
            schema=schema.json if schema else None,
            wants_json=(self.response_format or {}).get("type") in ("json_object", "json_schema"),
        )


@dataclass(frozen=True, slots=True)
class Completed:
    text: str = field(repr=False)
    is_cut: bool
    continued: bool = False
    # Why JSON that was cut is cut still.
    error: str | None = None
    proven: bool = True


async def complete_json(model: Model, request: Request, reply: Reply, schema: Schema | None = None) -> Completed:
    """Finishes a reply if it is JSON that was cut, and leaves any other as it is."""
    text = written(reply)
    found = locate(text)
    before, given, after = text[: found.start], text[found.start : found.end], text[found.end :]
    # Brackets in a sentence are prose.
    is_json = given.lstrip().startswith(("{", "[")) and found.standing >= Standing.INLINE_OBJECT
    if not is_json or not is_cut(text, found, reply.stop):
        is_whole = is_json and found.scan.status is Status.COMPLETE and not (before + after).strip()
        return Completed(reply.text, reply.stop in (Stop.LENGTH, Stop.REASONING) and not is_whole)
    result = await finish_json(model, request, given, reply.stop, schema)
    if result.error:
        return Completed(reply.text, True, error=result.error)
    fence = "\n```" * (before.count("```") % 2)
    return Completed(before + result.text + fence, False, continued=True, proven=result.proven)


@router.get("/models")
async def models(service: TheService) -> dict[str, Any]:
    """List the models that are enabled by name."""
    names = [name for name in service.settings.models if not name.endswith("*")]
    listed = [{"id": name, "object": "model", "created": 0, "owned_by": "cotejar"} for name in names]
    return {"object": "list", "data": listed}


@router.post("/chat/completions", responses={200: {"content": {EVENTS: {}}}, "4XX": {"description": "OpenAI's error"}})
async def chat_completions(request: fastapi.Request, body: ChatRequest) -> Response:
    """OpenAI's route. Cut JSON is completed, in a stream too, and usage summed. Other replies pass through."""
    if unknown := (body.model_extra or {}).keys() - _PASSED_FIELDS:
        raise InputError(tr("The field {name!r} is not one of OpenAI's, and is not passed on.", name=min(unknown)[:40]))
    return _Answering(request, body)


class _Answering(Response):
    """It does the work as it is sent, since a stream's run has to outlast the first chunk."""

    def __init__(self, request: fastapi.Request, chat: ChatRequest) -> None:
        super().__init__()
        self._request, self._chat = request, chat

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        chat, service = self._chat, scope["app"].state.service
        self._body = await self._request.json()
        effort = {"reasoning_effort": self._body.get("reasoning_effort")}
        options = service.settings.run_options(_model(service.settings, chat.model), effort)
        self._schema = await asyncio.to_thread(chat.schema_of_reply) if chat.response_format else None

        async def answer(model: Model) -> None:
            marks = {"Fallback": model.is_fallback, "Recorded": model.traits.recorded}
            headers = {f"X-Cotejar-{name}": "true" for name, is_so in marks.items() if is_so}
            bare = model.bare
            if isinstance(bare, HostedModel) and (bare.address.provider.protocol == "openai" or not chat.is_plain):
                response = await self._relayed(run, model, bare, Stream(self._request, send, headers))
            else:
                response = await self._asked(run, model)
            if response:
                response.headers.update(headers)
                await response(scope, receive, send)

        with service.hosting(uses_ledger=False):
            async with open_run("chat", options) as run:
                await run.model.on_reachable(answer)

    async def _relayed(self, run: Run, model: Model, bare: HostedModel, stream: "Stream") -> Response | None:
        """None where the reply went to `stream`."""
        chat, body, schema = self._chat, self._body, self._schema
        request = chat.as_request(model.max_output_tokens, schema)
        claimed = replace(request, max_output_tokens=request.max_output_tokens * (chat.n or 1))
        if run.counts_tokens:
            # A budget can be kept only for a reply with a cap, and must count the tools and images too.
            body = body if chat.cap else body | {bare.address.provider.cap_field: request.max_output_tokens}
            claimed = replace(claimed, messages=(Message("user", json.dumps(body)),))
        relay = Relay(bare, body, stream)
        try:
            first = (await model.ask(replace(claimed, sent_by=relay.complete), step="chat")).reply
        except CotejarError as error:
            if not stream.has_begun:
                raise
            stream.fail(error)
        # What a model said of an image can't be continued without the image.
        if stream.has_begun:
            if stream.may_be_continued and chat.is_text:
                stream.end_with(await complete_json(model, request, first, schema), first, run.usage)
            await stream.close()
            return None
        status, sent = relay.response.status, relay.response.body
        if status != 200:
            return reply(sent if isinstance(sent, dict | list) else {"error": {"message": str(sent)}}, status)
        choice = sent["choices"][0]
        message = choice.get("message") or {}
        if len(sent["choices"]) > 1 or message.get("tool_calls") or message.get("function_call") or not chat.is_text:
            return reply(sent)
        done = await complete_json(model, request, first, schema)
        if done.continued:
            choice |= {"message": message | {"content": done.text}, "logprobs": None} | _ending(first.stop, done)
        elif done.error:
            choice["finish_reason"] = "length"
        return reply(sent | {"usage": _usage(run.usage)} if run.usage.calls > 1 else sent)

    async def _asked(self, run: Run, model: Model) -> Response:
        chat, schema = self._chat, self._schema
        if not chat.is_plain:
            fault = tr("{name} takes text alone: no tools, images, stop sequences, logprobs or n above 1.")
            raise InputError(fault.format(name=model.name))
        request = chat.as_request(model.max_output_tokens, schema)
        first = (await model.ask(request, step="chat")).reply
        done = await complete_json(model, request, first, schema)
        heading = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model.name}
        message = {"role": "assistant", "content": done.text}
        ending = {"index": 0} | _ending(first.stop, done)
        if not chat.stream:
            choices = [ending | {"message": message}]
            return reply(heading | {"object": "chat.completion", "choices": choices, "usage": _usage(run.usage)})
        chunk = heading | {"object": "chat.completion.chunk", "choices": [ending | {"delta": message}]}
        return Response(event(chunk | {"usage": _usage(run.usage)}) + _DONE, media_type=EVENTS)


def _model(settings: ServiceSettings, given: str | None) -> str:
    kind, _, name = (given or "").partition(":")
    if kind in (*PROVIDERS, "local", "replay"):
        return settings.model(kind, name)
    # An existing client knows no other name than a provider's, which for an embedded model says nothing.
    is_hosted = settings.models[0].partition(":")[0] in PROVIDERS
    return settings.model(None, given if is_hosted else None)


def _ending(stop: Stop, done: Completed) -> dict[str, Any]:
    reason = "content_filter" if stop in (Stop.REFUSAL, Stop.FILTER) else "length" if done.is_cut else "stop"
    return {"finish_reason": reason} | ({"proven": done.proven} if done.continued else {})


def _usage(usage: Usage) -> dict[str, int]:
    read, written = usage.input_tokens, usage.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


class Relay:
    """A caller's own request as a model's one call, so that it has the run's budget, pace and retries."""

    response: transport.Response  # what the provider last sent

    def __init__(self, model: HostedModel, body: Mapping[str, Any], stream: "Stream") -> None:
        self._model, self._body, self._stream = model, body, stream

    async def complete(self, request: Request) -> Reply:
        self.response = response = await self._model.forward(self._body)
        if isinstance(response.body, AsyncIterator):
            await self._stream.pass_on(response.body)
            return self._streamed(request)
        if (failure := failure_in(response, request)) is None:
            return self._model.reply_in(response.body, request, OpenAi)
        error = failure.error(self._model.name, self._model.address, request)
        # A fault in the request is the caller's to read. One about the key or the account is the operator's.
        if type(error) in (ModelError, PromptTooLong) and 400 <= response.status < 500:
            return Reply("", Stop.REFUSAL, Usage(calls=1))
        raise error

    def _streamed(self, request: Request) -> Reply:
        try:
            return self._model.reply_in(self._stream.as_one_reply(), request, OpenAi)
        except ModelError:
            # The caller has the reply, whatever it is worth, so it is never asked for again.
            self._stream.may_be_continued = False
            return Reply("", Stop.END, Usage(1, most_input_tokens(request), request.max_output_tokens, None))


class Stream:
    """A provider's chunks, passed on as they come. Only the end is held back, in case it is a cut."""

    def __init__(self, request: fastapi.Request, send: Send, headers: Mapping[str, str]) -> None:
        self.has_begun = False
        # Whether it is one choice's text, received to its end.
        self.may_be_continued = True
        self._request = request
        self._send = send
        self._headers = StreamingResponse((), headers=headers, media_type=EVENTS).raw_headers
        self._text: list[str] = []
        self._sent = 0  # pieces of the text
        self._other: list[str] = []  # reasoning and tool calls, which are paid for too
        self._held: list[bytes] = []
        self._last: Chunk = {}
        self._finish_reason: str | None = None
        self._usage: Chunk | None = None

    async def pass_on(self, pieces: AsyncIterator[bytes]) -> None:
        self.has_begun = True
        await self._send({"type": "http.response.start", "status": 200, "headers": self._headers})
        rest = b""
        try:
            async for piece in pieces:
                *whole, rest = _AFTER_EVENT.split(rest + piece)
                for one in whole:
                    await self._take(one)
                if await self._request.is_disconnected():
                    self.may_be_continued = False
                    return
            await self._take(rest)
        except ModelError as error:
            # It is not raised: part of the reply is with the caller, so the call can't be made again.
            self.fail(error)
        self.may_be_continued &= self._finish_reason is not None

    def fail(self, error: CotejarError) -> None:
        """Or the client would take the stream for a whole one."""
        self.may_be_continued = False
        self._held = [event({"error": {"message": str(error), "type": "server_error"}})]

    def as_one_reply(self) -> Chunk:
        """The body that the provider would have sent without streaming."""
        message = {"content": "".join(self._text), "reasoning": "".join(self._other)}
        reason = self._finish_reason if self.may_be_continued else "stop"
        return {"choices": [{"message": message, "finish_reason": reason}], "usage": self._usage}

    def end_with(self, done: Completed, first: Reply, usage: Usage) -> None:
        """In place of the provider's ending: the rest of the text, and the usage of all calls."""
        if not (done.continued or done.error):
            return
        received, sent = "".join(self._text), "".join(self._text[: self._sent])
        # The caller has had the reasoning too, which the run's reply leaves out.
        text, ending = received.removesuffix(first.text) + done.text, _ending(first.stop, done)
        if not (done.continued and text.startswith(sent)):
            text, ending = received, {"finish_reason": "length"}
        heading = {key: value for key, value in self._last.items() if key != "usage"}
        delta = {"content": text.removeprefix(sent)} | ({} if self._sent else {"role": "assistant"})
        self._held = [event(heading | {"choices": [{"index": 0, "delta": delta, **ending}]})]
        self._held += [event(heading | {"choices": [], "usage": _usage(usage)})] * (self._usage is not None) + [_DONE]

    async def close(self) -> None:
        await self._send({"type": "http.response.body", "body": b"".join(self._held)})

    async def _take(self, raw: bytes) -> None:
        self._held.append(raw)
        content = ""
        # Whatever isn't a chunk, such as a comment or [DONE], passes as it is.
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            content = self._read(json.loads(b"\n".join(_DATA.findall(raw))))
        if content:
            self._text.append(content)
        # A limit can fall inside a character.
        may_be_cut = self._finish_reason or (self._text and self._text[-1].endswith("\ufffd"))
        if not (may_be_cut and self.may_be_continued):
            await self._send({"type": "http.response.body", "body": b"".join(self._held), "more_body": True})
            self._held, self._sent = [], len(self._text)

    def _read(self, chunk: Chunk) -> str:
        self._usage = chunk.get("usage") or self._usage
        self.may_be_continued &= "error" not in chunk
        content = ""
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            calls = delta.get("tool_calls") or delta.get("function_call")
            self.may_be_continued &= not (calls or choice.get("index"))
            self._other.append(str(calls or delta.get("reasoning") or delta.get("reasoning_content") or ""))
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            self._last = chunk
            content += delta.get("content") or ""
        return content
