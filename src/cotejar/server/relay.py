"""A caller's own request as a model's one call, so that it has the run's budget, pace and retries."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cotejar.errors import BudgetExceeded, ModelError, PromptTooLong
from cotejar.jsoncut.api import with_model
from cotejar.jsoncut.continuation import Finisher, is_cut, patience, written
from cotejar.jsoncut.joins import Joined
from cotejar.jsoncut.scanner import Status
from cotejar.jsoncut.unwrap import Standing, locate
from cotejar.model import Model, Reply, Request, Stop, Usage, most_input_tokens
from cotejar.models.hosted import openai
from cotejar.models.hosted.failures import failure_in
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.transport import Response
from cotejar.models.wrappers.base import Wrapper
from cotejar.schema.schema import Schema
from cotejar.server.streaming import Stream

# JOINED: A caller's own request as a model's one call, so that it has the run's budget, pace and retries.


class Relay(Wrapper):
    """`response` is what the provider last sent."""

    response: Response

    def __init__(self, model: HostedModel, body: Mapping[str, Any], stream: Stream) -> None:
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
            return self._model.reply_in(response.body, request, openai)
        error = failure.error(self.name, self._model.address, request)
        # A fault in the request is the caller's to read. One about the key or the account is the operator's.
        if type(error) in (ModelError, PromptTooLong) and 400 <= response.status < 500:
            return Reply("", Stop.REFUSAL, Usage(calls=1))
        raise error

    def _streamed(self, request: Request) -> Reply:
        try:
            return self._model.reply_in(self._stream.as_one_reply(), request, openai)
        except ModelError:
            # The caller has the reply, whatever it is worth, so it is never asked for again.
            self._stream.may_be_continued = False
            return Reply("", Stop.END, Usage(1, most_input_tokens(request), request.max_output_tokens, None))


# JOINED: Finishes a chat's reply if it is JSON that was cut, and leaves any other as it is.


@dataclass(frozen=True, slots=True)
class Completed:
    text: str = field(repr=False)
    is_cut: bool
    continued: bool = False
    # Why JSON that was cut is cut still.
    error: str | None = None
    proven: bool = True


async def complete_json(model: Model, request: Request, reply: Reply, schema: Schema | None = None) -> Completed:
    text = written(reply)
    found = locate(text)
    before, given, after = text[: found.start], text[found.start : found.end], text[found.end :]
    # Brackets in a sentence are prose.
    is_json = given.lstrip().startswith(("{", "[")) and found.standing >= Standing.INLINE_OBJECT
    if not is_json or not is_cut(text, found, reply.stop):
        is_whole = is_json and found.scan.status is Status.COMPLETE and not (before + after).strip()
        return Completed(reply.text, reply.stop in (Stop.LENGTH, Stop.REASONING) and not is_whole)
    finisher = Finisher(model, request, Joined(given, found.scan), step="chat")
    try:
        result = await with_model(finisher, schema, max_rounds=None, max_setbacks=patience(reply.stop))
    except (ModelError, BudgetExceeded) as error:
        return Completed(reply.text, True, error=str(error))
    if result.error:
        return Completed(reply.text, True, error=result.error)
    return Completed(
        before + result.text + "\n```" * (before.count("```") % 2), False, continued=True, proven=result.proven
    )
