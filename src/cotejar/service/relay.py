"""A caller's own request as a model's one call, so that it has the run's budget, pace and retries."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from cotejar.core.errors import ModelError, PromptTooLong
from cotejar.core.model import Reply, Request, Stop, Usage
from cotejar.core.tokens import most_input_tokens
from cotejar.models.failures import failure_in
from cotejar.models.hosted import HostedModel
from cotejar.models.transport import Response
from cotejar.models.wire import openai
from cotejar.models.wrapper import Wrapper
from cotejar.service.streaming import Stream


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
