"""A model behind an HTTP server."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cotejar.core.errors import ModelError, ModelUnavailable, PromptTooLong
from cotejar.core.model import Model, Reply, Request, Stop, Traits, Usage
from cotejar.core.tokens import estimate_input_tokens, estimate_tokens
from cotejar.models.address import Address
from cotejar.models.answer import has_thought, reply_from, with_answer_in_place
from cotejar.models.failures import Failure, failure_in
from cotejar.models.negotiation import Negotiation
from cotejar.models.prices import Prices
from cotejar.models.transport import Response, Transport
from cotejar.models.tuning import Tuning
from cotejar.models.wire import anthropic, ollama, openai
from cotejar.models.wire.protocol import Completion, Plan, Wire
from cotejar.models.wire.reasoning import PROVIDERS_OWN

_WIRES: dict[str, Wire] = {"openai": openai, "anthropic": anthropic, "ollama": ollama}
# A count below this is no context size: the server is not counting the whole prompt.
_SMALLEST_CONTEXT = 1024


class HostedModel(Model):
    def __init__(
        self, name: str, model: str, address: Address, transport: Transport, tuning: Tuning | None = None
    ) -> None:
        self.name = name
        self.address = address
        self.tuning = tuning = tuning or Tuning()
        self.endpoint = f"{address.url}#{tuning.fingerprint}".removesuffix("#")
        self._model = model
        self._wire = _WIRES[address.provider.protocol]
        self._transport = transport
        self._prices = Prices(address, model, tuning.price)
        self.negotiation = Negotiation(name, model, address, self._wire, tuning)
        self.traits = Traits(prefill=self.negotiation.takes_prefill)

    async def complete(self, request: Request) -> Reply:
        # Each call steps down from what it sent itself, whatever calls beside it have learnt meanwhile.
        first = plan = self.negotiation.plan_for(request)
        while True:
            response = await self._transport.post(self._wire.ROUTE, self.negotiation.body(request, plan))
            failure = failure_in(response, request)
            if failure is None:
                break
            if failure.filtered:
                return Reply("", Stop.FILTER, Usage(calls=1))
            if (lesser := self.negotiation.after(failure, request, plan)) is None:
                raise self._error(failure, request, plan)
            plan = lesser
        self.negotiation.settle(first, plan)
        return self.reply_in(response.body, request)

    async def forward(self, body: Mapping[str, Any]) -> Response:
        """Send a request of OpenAI's chat completions as it is. Anthropic and Ollama take those too, under /v1."""
        own, effort = self.address.provider.protocol == "openai", self.tuning.reasoning_effort
        whole = {**body, "model": self._model}
        if effort and effort != PROVIDERS_OWN and "reasoning_effort" not in body:
            whole |= openai.effort_fields(effort, self.address)
        whole = self.negotiation.completed(whole) if own else whole
        return await self._transport.post("/v1" * (not own) + openai.ROUTE, whole, stream=bool(body.get("stream")))

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._prices.most(input_tokens, output_tokens)

    async def aclose(self) -> None:
        await self._transport.aclose()

    def _error(self, failure: Failure, request: Request, plan: Plan) -> ModelError:
        if self.negotiation.lacks_memory(failure, plan):
            return PromptTooLong(f"{self.name} has no memory for the context of {plan.context} tokens that it needs.")
        error = failure.error(self.name, self.address, request)
        return ModelError(f"{error} Check --extra-body.") if self.tuning.extra_body and failure.unexplained else error

    def reply_in(self, body: Any, request: Request, wire: Wire | None = None) -> Reply:
        completion = self._read(body, wire or self._wire)
        if not self.address.official:
            completion = with_answer_in_place(completion, request)
        if has_thought(completion):
            self.negotiation.saw_thinking()
        if completion.stop is None:
            raise ModelUnavailable(f"{self.name} at {self.address.url} gave up in the middle of a reply.")
        tokens = completion.tokens
        if not self.address.official and tokens.input >= _SMALLEST_CONTEXT and tokens.input < _fewest_tokens(request):
            raise PromptTooLong(
                f"{self.name} at {self.address.url} read only {tokens.input} tokens of a longer prompt. "
                "Give the server a larger context."
            )
        tokens = replace(
            tokens,
            input=tokens.input or estimate_input_tokens(request),
            output=tokens.output
            or min(estimate_tokens(completion.reasoning + completion.content), request.max_output_tokens),
        )
        usage = Usage(1, tokens.input, tokens.output, self._prices.cost(tokens))
        return reply_from(completion, completion.stop, request, usage)

    def _read(self, body: Any, wire: Wire) -> Completion:
        with suppress(ValueError):  # its message quotes the body
            return wire.read(body)
        raise ModelUnavailable(f"{self.address.url} sent something that is not a model's reply. Check --base-url.")


def _fewest_tokens(request: Request) -> int:
    """A count that tokenizers pass by a wide margin: they spend a token on each word, and one on about four letters."""
    words = [word for message in request.messages for word in message.content.split()]
    return min(len(words), sum(map(len, words)) // 5)
