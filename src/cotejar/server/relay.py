"""A caller's own request as a model's one call, so that it has the run's budget, pace and retries."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

from starlette.requests import Request as HttpRequest
from starlette.responses import StreamingResponse
from starlette.types import Send

from cotejar.errors import CotejarError, ModelError, PromptTooLong
from cotejar.model import Reply, Request, Stop, Usage, most_input_tokens
from cotejar.models.hosted.failures import failure_in
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.protocols import OpenAi
from cotejar.models.hosted.transport import Response
from cotejar.models.wrappers.base import Wrapper
from cotejar.server.replies import EVENTS, event

DONE = b"data: [DONE]\n\n"

_AFTER_EVENT = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)")
_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)

Chunk = dict[str, Any]


class Relay(Wrapper):
    """`response` is what the provider last sent."""

    response: Response

    def __init__(self, model: HostedModel, body: Mapping[str, Any], stream: "Stream") -> None:
        super().__init__(model)
        self._model = model
        self._body = body
        self._stream = stream

    async def complete(self, request: Request) -> Reply:
        self.response = response = await self._model.forward(self._body)
        if isinstance(response.body, AsyncIterator):
            await self._stream.pass_on(response.body)
            return self._streamed(request)
        if (failure := failure_in(response, request)) is None:
            return self._model.reply_in(response.body, request, OpenAi)
        error = failure.error(self.name, self._model.address, request)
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

    def __init__(self, request: HttpRequest, send: Send, headers: Mapping[str, str]) -> None:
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
        message = {"content": self.text, "reasoning": "".join(self._other)}
        reason = self._finish_reason if self.may_be_continued else "stop"
        return {"choices": [{"message": message, "finish_reason": reason}], "usage": self._usage}

    def end_with(self, text: str, ending: Chunk, usage: Chunk) -> None:
        """In place of the provider's ending: what `text` has beyond that which was sent, and the usage of all calls."""
        heading = {key: value for key, value in self._last.items() if key != "usage"}
        delta = {"content": text.removeprefix(self.text_sent)} | ({} if self._sent else {"role": "assistant"})
        self._held = [event(heading | {"choices": [{"index": 0, "delta": delta, **ending}]})]
        self._held += [event(heading | {"choices": [], "usage": usage})] * (self._usage is not None) + [DONE]

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def text_sent(self) -> str:
        return "".join(self._text[: self._sent])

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
