"""OpenAI's chat completions, with cut JSON completed."""

import asyncio
import json
import secrets
import time
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from cotejar.errors import CotejarError, InputError
from cotejar.messages import tr
from cotejar.model import Message, Model, Reply, Stop, Usage
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.providers import PROVIDERS
from cotejar.options import RunOptions
from cotejar.run import Run, open_run
from cotejar.server.bodies import documented, parse, validated
from cotejar.server.chat import PASSED_FIELDS, ChatRequest, Completed, complete_json
from cotejar.server.relay import DONE, EVENTS, Relay, Stream, event
from cotejar.server.replies import reply
from cotejar.server.settings import ServiceSettings
from cotejar.server.state import service_of

router = APIRouter(prefix="/v1", tags=["OpenAI"])


@router.get("/models")
async def models(request: Request) -> Response:
    """List the models that are enabled by name."""
    names = [name for name in service_of(request).settings.models if not name.endswith("*")]
    listed = [{"id": name, "object": "model", "created": 0, "owned_by": "cotejar"} for name in names]
    return reply({"object": "list", "data": listed})


@router.post("/chat/completions", openapi_extra=documented(ChatRequest), responses={200: {"content": {EVENTS: {}}}})
async def chat_completions(request: Request) -> Response:
    """OpenAI's route. Cut JSON is completed, in a stream too, and usage summed. Other replies pass through."""
    service, body = service_of(request), parse(await request.body())
    chat = validated(body, ChatRequest)
    if unknown := (chat.model_extra or {}).keys() - PASSED_FIELDS:
        raise InputError(tr("The field {name!r} is not one of OpenAI's, and is not passed on.", name=min(unknown)[:40]))
    effort = {"reasoning_effort": body.get("reasoning_effort")}
    options = service.settings.run_options(_model(service.settings, chat.model), effort)
    return _Answering(request, chat, body, options)


class _Answering(Response):
    """It does the work as it is sent, since a stream's run has to outlast the first chunk."""

    def __init__(self, request: Request, chat: ChatRequest, body: dict[str, Any], options: RunOptions) -> None:
        super().__init__()
        self._request, self._chat, self._body, self._options = request, chat, body, options

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        chat = self._chat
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

        with service_of(self._request).hosting(uses_ledger=False):
            async with open_run("chat", self._options) as run:
                await run.model.on_reachable(answer)

    async def _relayed(self, run: Run, model: Model, bare: HostedModel, stream: Stream) -> Response | None:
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
            first = (await model.around(relay).ask(claimed, step="chat")).reply
        except CotejarError as error:
            if not stream.has_begun:
                raise
            stream.fail(error)
        # What a model said of an image can't be continued without the image.
        if stream.has_begun:
            if stream.may_be_continued and chat.is_text:
                _end_stream(stream, await complete_json(model, request, first, schema), first, run.usage)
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
            raise InputError(
                tr("{name} takes text alone: no tools, images, stop sequences, logprobs or n above 1.", name=model.name)
            )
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
        return Response(event(chunk | {"usage": _usage(run.usage)}) + DONE, media_type=EVENTS)


def _model(settings: ServiceSettings, given: str | None) -> str:
    kind, _, name = (given or "").partition(":")
    if kind in (*PROVIDERS, "local", "replay"):
        return settings.model(kind, name)
    # An existing client knows no other name than a provider's, which for an embedded model says nothing.
    is_hosted = settings.models[0].partition(":")[0] in PROVIDERS
    return settings.model(None, given if is_hosted else None)


def _end_stream(stream: Stream, done: Completed, first: Reply, usage: Usage) -> None:
    # The caller has had the reasoning too, which the run's reply leaves out.
    reasoning = stream.text.removesuffix(first.text)
    if done.continued and (reasoning + done.text).startswith(stream.text_sent):
        stream.end_with(reasoning + done.text, _ending(first.stop, done), _usage(usage))
    elif done.continued or done.error:
        stream.end_with(stream.text, {"finish_reason": "length"}, _usage(usage))


def _ending(stop: Stop, done: Completed) -> dict[str, Any]:
    reason = "content_filter" if stop in (Stop.REFUSAL, Stop.FILTER) else "length" if done.is_cut else "stop"
    return {"finish_reason": reason} | ({"proven": done.proven} if done.continued else {})


def _usage(usage: Usage) -> dict[str, int]:
    read, written = usage.input_tokens, usage.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
