"""A caller's own request as a model's one call, so that it has the run's budget, pace and retries."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from cotejar.core.errors import ModelError, PromptTooLong
from cotejar.core.model import Reply, Request, Stop, Usage
from cotejar.core.tokens import estimate_input_tokens
from cotejar.models.failures import failure_in
from cotejar.models.hosted import HostedModel
from cotejar.models.transport import Response
from cotejar.models.wire import openai


class Relay:
    """`response` is what the provider last sent."""

    response: Response

    def __init__(self, model: HostedModel, body: Mapping[str, Any]) -> None:
        self.name, self.endpoint, self.traits = model.name, model.endpoint, model.traits
        self._model = model
        self._body = body

    async def complete(self, request: Request) -> Reply:
        self.response = response = await self._model.forward(self._body)
        if isinstance(response.body, AsyncIterator):
            return Reply("", Stop.END, Usage(1, estimate_input_tokens(request), 0, None))
        if (failure := failure_in(response, request)) is None:
            return self._model.reply_in(response.body, request, openai)
        error = failure.error(self.name, self._model.address, request)
        # A fault in the request is the caller's to read. One about the key or the account is the operator's.
        if type(error) in (ModelError, PromptTooLong) and 400 <= response.status < 500:
            return Reply("", Stop.REFUSAL, Usage(calls=1))
        raise error

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._model.price(input_tokens, output_tokens)

    async def aclose(self) -> None:
        pass
