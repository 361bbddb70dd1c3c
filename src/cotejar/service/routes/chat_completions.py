"""OpenAI's chat completions, with cut JSON completed."""

import json
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from cotejar.core.errors import InputError, ModelError
from cotejar.core.model import Message, Model, Stop, Usage
from cotejar.engine.run import Run, open_run
from cotejar.models.hosted import HostedModel
from cotejar.models.providers import PROVIDERS
from cotejar.service.bodies import documented, invalid, parse
from cotejar.service.chat_request import PASSED_FIELDS, ChatRequest
from cotejar.service.completing import Completed, complete_json
from cotejar.service.relay import Relay
from cotejar.service.replies import as_json, reply
from cotejar.service.settings import ServiceSettings
from cotejar.service.state import service_of

router = APIRouter(prefix="/v1", tags=["OpenAI"])

_EVENTS = "text/event-stream"


@router.get("/models")
async def models(request: Request) -> Response:
    """List the models that are enabled by name."""
    names = [name for name in service_of(request).settings.models if not name.endswith("*")]
    listed = [{"id": name, "object": "model", "created": 0, "owned_by": "cotejar"} for name in names]
    return reply({"object": "list", "data": listed})


@router.post("/chat/completions", openapi_extra=documented(ChatRequest), responses={200: {"content": {_EVENTS: {}}}})
async def chat_completions(request: Request) -> Response:
    """OpenAI's route. Cut JSON is completed and usage summed; other replies, tool calls and streams pass through."""
    service, body = service_of(request), parse(await request.body())
    try:
        chat = ChatRequest.model_validate(body)
    except ValidationError as error:
        raise invalid(error.errors()) from None
    if unknown := sorted((chat.model_extra or {}).keys() - PASSED_FIELDS):
        raise InputError(f"The field {unknown[0][:40]!r} is not one of OpenAI's, and is not passed on.")
    options = service.settings.run_options(_model(service.settings, chat.model))
    with service.hosting(uses_ledger=False):
        async with open_run("chat", options) as run:

            async def answer(model: Model) -> Response:
                if isinstance(model, HostedModel) and (
                    model.address.provider.protocol == "openai" or not chat.is_plain
                ):
                    response = await _relayed(run, model, chat, body)
                else:
                    response = await _asked(run, model, chat)
                marks = {"Fallback": model is not run.model, "Recorded": model.traits.recorded}
                response.headers.update({f"X-Cotejar-{name}": "true" for name, is_so in marks.items() if is_so})
                return response

            return await run.on_reachable(answer)


def _model(settings: ServiceSettings, given: str | None) -> str:
    kind, _, name = (given or "").partition(":")
    if kind in (*PROVIDERS, "local", "replay"):
        return settings.model(kind, name)
    # An existing client knows no other name than a provider's, which for an embedded model says nothing.
    is_hosted = settings.models[0].partition(":")[0] in PROVIDERS
    return settings.model(None, given if is_hosted else None)


async def _relayed(run: Run, model: HostedModel, chat: ChatRequest, body: dict[str, Any]) -> Response:
    schema = chat.schema_of_reply()
    request = chat.as_request(run.max_output_tokens, schema)
    claimed = replace(request, max_output_tokens=request.max_output_tokens * (chat.n or 1))
    if run.settings.max_tokens is not None or run.settings.max_cost is not None:
        # A budget can be kept only for a reply with a cap, and must count the tools and images too.
        body = body if chat.cap else body | {model.address.provider.cap_field: request.max_output_tokens}
        claimed = replace(claimed, messages=(Message("user", json.dumps(body)),))
    relay = Relay(model, body)
    first = (await run.ask(claimed, step="chat", model=relay)).reply
    status, sent = relay.response.status, relay.response.body
    if isinstance(sent, AsyncIterator):
        return StreamingResponse(_passed_on(sent), media_type=_EVENTS)
    if status != 200:
        return reply(sent if isinstance(sent, dict | list) else {"error": {"message": str(sent)}}, status)
    choice = sent["choices"][0]
    message = choice.get("message") or {}
    # What a model said of an image can't be continued without the image.
    if len(sent["choices"]) > 1 or message.get("tool_calls") or message.get("function_call") or not chat.is_text:
        return reply(sent)
    done = await complete_json(run, model, request, first, schema)
    if done.continued:
        choice |= {"message": message | {"content": done.text}, "finish_reason": "stop", "logprobs": None}
    elif done.error:
        choice["finish_reason"] = "length"
    return reply(sent | {"usage": _usage(run.usage)} if run.usage.calls > 1 else sent)


async def _passed_on(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    try:
        async for piece in pieces:
            yield piece
    except ModelError as error:
        # Or the client would take the stream for a whole one.
        yield b"\n\n" + _event({"error": {"message": str(error), "type": "server_error"}})


async def _asked(run: Run, model: Model, chat: ChatRequest) -> Response:
    if not chat.is_plain:
        raise InputError(f"{model.name} takes text alone: no tools, images, stop sequences, logprobs or n above 1.")
    schema = chat.schema_of_reply()
    request = chat.as_request(run.max_output_tokens, schema)
    first = (await run.ask(request, step="chat", model=model)).reply
    done = await complete_json(run, model, request, first, schema)
    heading = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model.name}
    message = {"role": "assistant", "content": done.text}
    ending = {"index": 0, "finish_reason": _finish_reason(first.stop, done)}
    if not chat.stream:
        choices = [ending | {"message": message}]
        return reply(heading | {"object": "chat.completion", "choices": choices, "usage": _usage(run.usage)})
    chunk = heading | {"object": "chat.completion.chunk", "choices": [ending | {"delta": message}]}
    return Response(_event(chunk | {"usage": _usage(run.usage)}) + b"data: [DONE]\n\n", media_type=_EVENTS)


def _finish_reason(stop: Stop, done: Completed) -> str:
    return "content_filter" if stop in (Stop.REFUSAL, Stop.FILTER) else "length" if done.is_cut else "stop"


def _usage(usage: Usage) -> dict[str, int]:
    read, written = usage.input_tokens, usage.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _event(content: object) -> bytes:
    return b"data: " + as_json(content) + b"\n\n"
