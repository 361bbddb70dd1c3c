"""A model behind an HTTP server."""

import codecs
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cotejar.core.errors import ModelError, ModelUnavailable, PromptTooLong
from cotejar.core.model import Model, Reply, Request, Stop, Traits, Usage
from cotejar.core.tokens import estimate_input_tokens, estimate_tokens
from cotejar.models.address import Address
from cotejar.models.failures import Failure, failure_in
from cotejar.models.negotiation import Negotiation
from cotejar.models.prices import Prices
from cotejar.models.transport import Response, Transport
from cotejar.models.tuning import Tuning
from cotejar.models.wire import anthropic, ollama, openai
from cotejar.models.wire.protocol import Completion, Plan, Wire
from cotejar.models.wire.reasoning import PROVIDERS_OWN
from cotejar.partial.scanning import Status, scan

_WIRES: dict[str, Wire] = {"openai": openai, "anthropic": anthropic, "ollama": ollama}
# A count below this is no context size: the server is not counting the whole prompt.
_SMALLEST_CONTEXT = 1024

_THINKING = re.compile(r"\s*<(think|thinking|thought)>.*?(</\1>\s*|\Z)", re.DOTALL)
# Some chat templates open the block themselves. The line break shows that the tag is not inside a JSON string.
_THINKING_OPENED_BY_TEMPLATE = re.compile(r"(?!\s*[{\[`]).*?</think>[ \t]*\r?\n\s*", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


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


def with_answer_in_place(completion: Completion, request: Request) -> Completion:
    """LM Studio holds a model's thinking to the schema, so the answer comes as reasoning, with nothing else in it."""
    is_bare = completion.reasoning.lstrip().startswith(("{", "[")) and not completion.content.strip()
    if is_bare and (request.schema or request.wants_json) and not request.prefill:
        status = scan(completion.reasoning).status
        if status is Status.COMPLETE or (status is Status.TRUNCATED and completion.stop is Stop.LENGTH):
            return replace(completion, content=completion.reasoning, reasoning="", reasoning_tokens=0)
    return completion


def has_thought(completion: Completion) -> bool:
    return bool(completion.reasoning.strip() or completion.reasoning_tokens or _THINKING.match(completion.content))


def reply_from(completion: Completion, stop: Stop, request: Request, usage: Usage) -> Reply:
    # Half an emoji, which a cut can leave, can't be stored as UTF-8.
    content = _SURROGATE.sub("\ufffd", completion.content)
    thinking = None if request.prefill else _THINKING.match(content) or _THINKING_OPENED_BY_TEMPLATE.match(content)
    text = content[thinking.end() :] if thinking else content
    # Gateways have been seen to report a cut reply as finished.
    if stop is Stop.END and completion.tokens.output == request.max_output_tokens:
        stop = Stop.LENGTH
    # White space is progress in the middle of a document, but not before its start.
    starts_document = (request.schema or request.wants_json) and not request.prefill
    if stop is Stop.LENGTH and not (text.strip() if starts_document or completion.reasoning else text):
        stop = Stop.REASONING
    return Reply(text, stop, usage, _pieces(completion.logprobs, text) if request.logprobs else ())


def _pieces(tokens: tuple[tuple[bytes, float], ...], text: str) -> tuple[tuple[str, float], ...]:
    """The tokens that spell `text`, or none if they don't. Tokens that share a character become one piece."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoded, carried = [], 0.0
    for token, logprob in tokens:
        carried += logprob
        if piece := decoder.decode(token):
            decoded.append((piece, carried))
            carried = 0.0
    start = "".join(piece for piece, _ in decoded).rfind(text)
    if start < 0:
        return ()
    pieces, position = [], -start
    for piece, logprob in decoded:
        if within := text[max(position, 0) : max(position + len(piece), 0)]:
            pieces.append((within, logprob))
        position += len(piece)
    return tuple(pieces)
