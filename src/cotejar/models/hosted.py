"""A model behind an HTTP server."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cotejar.core.errors import ModelUnavailable, PrefillRefused, PromptTooLong
from cotejar.core.model import Reply, Request, Stop, Traits, Usage
from cotejar.core.tokens import estimate_input_tokens, estimate_tokens
from cotejar.models.address import Address
from cotejar.models.answer import reply_from
from cotejar.models.failures import Failure, failure_in
from cotejar.models.prices import Prices
from cotejar.models.transport import Response, Transport
from cotejar.models.wire import anthropic, ollama, openai
from cotejar.models.wire.protocol import Completion, Option, Wire

_WIRES: dict[str, Wire] = {"openai": openai, "anthropic": anthropic, "ollama": ollama}
# A count below this is no context size: the server is not counting the whole prompt.
_SMALLEST_CONTEXT = 1024


class HostedModel:
    def __init__(self, name: str, model: str, address: Address, transport: Transport) -> None:
        self.name = name
        self.endpoint = address.url
        self.traits = Traits(prefill=address.provider.protocol == "anthropic" and anthropic.takes_prefill(model))
        self._model = model
        self.address = address
        self._wire = _WIRES[address.provider.protocol]
        self._transport = transport
        self._prices = Prices(address, model)
        self.refused: set[Option] = set()
        self._accepted: set[Option] = set()

    async def complete(self, request: Request) -> Reply:
        # Each call steps down from what it sent itself, whatever calls beside it have learnt meanwhile.
        options = self.options_for(request)
        dropped: set[Option] = set()
        while True:
            response = await self._transport.post(self._wire.ROUTE, self.body(request, options))
            failure = failure_in(response, request)
            if failure is None:
                break
            if failure.filtered:
                return Reply("", Stop.FILTER, Usage(calls=1))
            suspects = self._suspects(failure, request, options)
            if not suspects:
                raise failure.error(self.name, self.address, request)
            options -= suspects
            dropped |= suspects
        # Only an answer proves that the options were to blame.
        self.refused |= dropped
        self._accepted |= options
        return self.reply_in(response.body, request)

    async def forward(self, body: Mapping[str, Any]) -> Response:
        """Send a request of OpenAI's chat completions as it is. Anthropic and Ollama take those too, under /v1."""
        provider = self.address.provider
        own = provider.protocol == "openai"
        whole = {**body, "model": self._model, **(provider.fixed_fields if own else {})}
        return await self._transport.post("/v1" * (not own) + openai.ROUTE, whole, stream=bool(body.get("stream")))

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._prices.most(input_tokens, output_tokens)

    async def aclose(self) -> None:
        await self._transport.aclose()

    def options_for(self, request: Request) -> set[Option]:
        # Other servers would answer a prefill with a new turn, and Anthropic refuses one that ends in white space.
        if request.prefill and (not self.traits.prefill or request.prefill[-1].isspace()):
            raise PrefillRefused(f"{self.name} can't continue this reply from where it stops.")
        provider = self.address.provider
        wanted = {
            # A schema describes a whole document, not the rest of one.
            Option.SCHEMA: request.schema is not None and not request.prefill,
            Option.TEMPERATURE: provider.takes_temperature and request.sample == 0,
            Option.LOGPROBS: provider.takes_logprobs and request.logprobs,
            Option.MAX_TOKENS: provider.cap_field == "max_tokens",
        }
        return {option for option, sent in wanted.items() if sent} - self.refused

    def body(self, request: Request, options: set[Option]) -> dict[str, Any]:
        fields = self._wire.write(request, options, self.address)
        return {"model": self._model, **fields, **self.address.provider.fixed_fields}

    def _suspects(self, failure: Failure, request: Request, options: set[Option]) -> set[Option]:
        """The options to try without: those the server names or, if it names none, the untried ones it may not know."""
        body = self.body(request, options)
        sent = {option for option in options if self.body(request, options - {option}) != body}
        untried = sent - self._accepted
        named = failure.blames(untried if failure.status >= 500 else sent)
        return named or (untried & {Option.SCHEMA, Option.LOGPROBS} if failure.unexplained else set())

    def reply_in(self, body: Any, request: Request, wire: Wire | None = None) -> Reply:
        completion = self._read(body, wire or self._wire)
        if completion.stop is None:
            raise ModelUnavailable(f"{self.name} at {self.endpoint} gave up in the middle of a reply.")
        tokens = completion.tokens
        if not self.address.official and tokens.input >= _SMALLEST_CONTEXT and tokens.input < _fewest_tokens(request):
            raise PromptTooLong(
                f"{self.name} at {self.endpoint} read only {tokens.input} tokens of a longer prompt. "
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
        raise ModelUnavailable(f"{self.endpoint} sent something that is not a model's reply. Check --base-url.")


def _fewest_tokens(request: Request) -> int:
    """A count that tokenizers pass by a wide margin: they spend a token on each word, and one on about four letters."""
    words = [word for message in request.messages for word in message.content.split()]
    return min(len(words), sum(map(len, words)) // 5)
