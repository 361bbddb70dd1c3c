"""A model behind an HTTP server."""

import codecs
import json
import logging
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cotejar.errors import ModelError, ModelUnavailable, NoProbabilities, PrefillRefused, PromptTooLong
from cotejar.jsoncut.scanner import Status, scan
from cotejar.messages import tr
from cotejar.model import (
    Model,
    Reply,
    Request,
    Stop,
    Traits,
    Usage,
    estimate_input_tokens,
    estimate_tokens,
    most_input_tokens,
)
from cotejar.models.hosted import anthropic, ollama, openai
from cotejar.models.hosted.failures import Failure, failure_in
from cotejar.models.hosted.prices import Prices
from cotejar.models.hosted.protocol import NEXT_BEST, CallPlan, Feature, Wire, WireReply, least_effort
from cotejar.models.hosted.providers import Address
from cotejar.models.hosted.transport import Response, Transport
from cotejar.options import PROVIDERS_OWN, Tuning, merged

log = logging.getLogger(__name__)

_ABOUT_THINKING = re.compile(r'(think|reasoning|effort)\w*": ')
_CLOSED_WEIGHTS = re.compile(r"gpt-\d|claude|gemini", re.IGNORECASE)
# No Claude model caches fewer.
_LEAST_CACHED_TOKENS = 512
_LEAST_OLLAMA_CONTEXT = 8192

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

    def _error(self, failure: Failure, request: Request, plan: CallPlan) -> ModelError:
        if self.negotiation.lacks_memory(failure, plan):
            message = tr("{model} has no memory for the context of {tokens} tokens that it needs.")
            return PromptTooLong(message.format(model=self.name, tokens=plan.context))
        error = failure.error(self.name, self.address, request)
        if self.tuning.extra_body and failure.unexplained:
            return ModelError(tr("{error} Check --extra-body.", error=error))
        return error

    def reply_in(self, body: Any, request: Request, wire: Wire | None = None) -> Reply:
        completion, url = self._read(body, wire or self._wire), self.address.url
        if not self.address.official:
            completion = _with_answer_in_place(completion, request)
        if _has_thought(completion):
            self.negotiation.saw_thinking()
        if completion.stop is None:
            raise ModelUnavailable(tr("{model} at {url} gave up in the middle of a reply.", model=self.name, url=url))
        tokens = completion.tokens
        if not self.address.official and tokens.input >= _SMALLEST_CONTEXT and tokens.input < _fewest_tokens(request):
            message = tr("{model} at {url} read only {n} tokens of a longer prompt. Give the server a larger context.")
            raise PromptTooLong(message.format(model=self.name, url=url, n=tokens.input))
        tokens = replace(
            tokens,
            input=tokens.input or estimate_input_tokens(request),
            output=tokens.output
            or min(estimate_tokens(completion.reasoning + completion.content), request.max_output_tokens),
        )
        usage = Usage(1, tokens.input, tokens.output, self._prices.cost(tokens))
        return _reply_from(completion, completion.stop, request, usage)

    def _read(self, body: Any, wire: Wire) -> WireReply:
        with suppress(ValueError):  # its message quotes the body
            return wire.read(body)
        raise ModelUnavailable(
            tr("{url} sent something that is not a model's reply. Check --base-url.", url=self.address.url)
        )


class Negotiation:
    """What one server turns out to take. A refused request costs nothing, so it is sent again with less."""

    def __init__(self, name: str, model: str, address: Address, wire: Wire, tuning: Tuning) -> None:
        self._name, self._model, self._address, self._wire, self._tuning = name, model, address, wire, tuning
        self.takes_prefill = address.provider.protocol == "anthropic" and anthropic.is_up_to_4_5(model)
        self._refused: set[Feature] = set()
        self._accepted: set[Feature] = set()
        self._wants_least = not (tuning.reasoning_effort or _ABOUT_THINKING.search(json.dumps(tuning.extra_body)))
        asked = None if tuning.reasoning_effort == PROVIDERS_OWN else tuning.reasoning_effort
        self._effort = least_effort(model) if self._wants_least else asked
        self._previous: Request | None = None
        self._context = 0  # the largest that Ollama has loaded the model with
        self._idle_cap: int | None = None  # one that is past the server's context, and so limits nothing

    def plan_for(self, request: Request) -> CallPlan:
        # Other servers would answer a prefill with a new turn, and Anthropic refuses one that ends in white space.
        if request.prefill and (not self.takes_prefill or request.prefill[-1].isspace()):
            raise PrefillRefused(tr("{name} can't continue this reply from where it stops.", name=self._name))
        provider, shared = self._address.provider, self._shared_turns(request)
        is_open = provider.name == "openai" and not self._address.official and not _CLOSED_WEIGHTS.search(self._model)
        wants_none = self._effort is not None and self._tuning.reasoning_effort in (None, "none")
        wanted = {
            # A schema describes a whole document, not the rest of one.
            Feature.SCHEMA: request.schema is not None and not request.prefill,
            Feature.TEMPERATURE: provider.takes_temperature and request.sample == 0,
            Feature.LOGPROBS: provider.takes_logprobs and request.logprobs,
            Feature.MAX_TOKENS: provider.cap_field == "max_tokens",
            Feature.CAP: self._idle_cap is None or request.max_output_tokens < self._idle_cap,
            Feature.REASONING: self._effort is not None,
            Feature.TEMPLATE_SWITCH: is_open and wants_none,
            Feature.CACHE: shared > 0,
        }
        options = frozenset(option for option, sent in wanted.items() if sent) - self._refused
        if request.needs_logprobs and Feature.LOGPROBS not in options:
            raise NoProbabilities.of(self._name)
        context = self._context_for(estimate_input_tokens(request) * 3 // 2 + request.max_output_tokens)
        return CallPlan(self._model, options, self._effort or "", shared, context)

    def body(self, request: Request, plan: CallPlan) -> dict[str, Any]:
        return self.completed(self._wire.write(request, plan, self._address))

    def completed(self, fields: dict[str, Any]) -> dict[str, Any]:
        """With the model's name, the user's own fields, and those without which the provider can't be trusted."""
        body = {**merged(fields, self._tuning.extra_body), "model": self._model}
        for name, value in self._address.provider.fixed_fields.items():
            body[name] = [*body[name], *value] if isinstance(body.get(name), list) else value
        return body

    def after(self, failure: Failure, request: Request, plan: CallPlan) -> CallPlan | None:
        """What to try next, if anything may help."""
        if failure.too_long:
            return self._with_more_room(failure, request, plan)
        body = self.body(request, plan)
        sent = {option for option in plan.options if self.body(request, plan.without({option})) != body}
        untried = sent - self._accepted
        named = failure.blames(untried if failure.status >= 500 else sent)
        if request.needs_logprobs and Feature.LOGPROBS in named:
            raise NoProbabilities.of(self._name)
        if named == {Feature.REASONING} and plan.effort in NEXT_BEST and not failure.unknown_field:
            return replace(plan, effort=NEXT_BEST[plan.effort])
        if failure.unexplained:
            # First those that a server is least likely to know.
            unusual = untried & {Feature.REASONING, Feature.TEMPLATE_SWITCH, Feature.CACHE}
            named = named or unusual or untried & {Feature.SCHEMA, Feature.LOGPROBS}
        return plan.without(named) if named else None

    def lacks_memory(self, failure: Failure, plan: CallPlan) -> bool:
        """Whether Ollama can't load the model with the larger context that this one request needs."""
        return failure.out_of_memory and plan.context > max(self._context, _LEAST_OLLAMA_CONTEXT)

    def settle(self, first: CallPlan, answered: CallPlan) -> None:
        """Only an answer proves that what was left out on the way was to blame."""
        self.refuse(first.options - answered.options - {Feature.CAP})
        self._accepted |= answered.options
        self._context = max(self._context, answered.context)
        if answered.effort != first.effort and Feature.REASONING in answered.options:
            self._tell_of_effort(answered.effort)
            self._effort = answered.effort

    def refuse(self, options: Set[Feature]) -> None:
        if Feature.REASONING in options - self._refused:
            self._tell_of_effort(PROVIDERS_OWN)
        self._refused |= options

    def saw_thinking(self) -> None:
        if self._wants_least and self._effort is None:
            self._effort = "none"

    def is_proven(self, plan: CallPlan) -> bool:
        return plan.options - {Feature.CACHE} <= self._accepted

    def _tell_of_effort(self, taken: str) -> None:
        if (asked := self._tuning.reasoning_effort) and taken != self._effort:
            message = tr("{model} doesn't take --reasoning-effort {asked}. Going on with {taken}.")
            log.warning(message.format(model=self._name, asked=asked, taken=taken))

    def _shared_turns(self, request: Request) -> int:
        """How many first turns are worth a place in Claude's cache: those that the previous request had too."""
        provider = self._address.provider
        if not (provider.name == "anthropic" or (provider.name == "openrouter" and anthropic.is_claude(self._model))):
            return 0
        previous, self._previous = (self._previous or request).messages, request
        opening = request.messages[:-1]
        shared = next((at for at, turn in enumerate(opening) if previous[at : at + 1] != (turn,)), len(opening))
        return shared * (sum(estimate_tokens(turn.content) for turn in opening[:shared]) >= _LEAST_CACHED_TOKENS)

    def _context_for(self, tokens: int) -> int:
        """Ollama loads the model again for each new size, so it moves in powers of two and never shrinks."""
        if self._address.provider.protocol != "ollama":
            return 0
        return max(self._context, _LEAST_OLLAMA_CONTEXT, 1 << (tokens - 1).bit_length())

    def _with_more_room(self, failure: Failure, request: Request, plan: CallPlan) -> CallPlan | None:
        if 0 < plan.context < most_input_tokens(request):
            larger = replace(plan, context=plan.context * 2)
            return larger if self.body(request, larger) != self.body(request, plan) else None
        cap = request.max_output_tokens
        if self._address.provider.protocol == "openai" and Feature.CAP in plan.options and failure.counts(cap):
            # vLLM refuses a cap that passes the context. With none it stops there, which is short of the cap.
            if failure.context_tokens and failure.context_tokens <= cap:
                self._idle_cap = failure.context_tokens
            return plan.without({Feature.CAP})
        return None


def _fewest_tokens(request: Request) -> int:
    """A count that tokenizers pass by a wide margin: they spend a token on each word, and one on about four letters."""
    words = [word for message in request.messages for word in message.content.split()]
    return min(len(words), sum(map(len, words)) // 5)


def _with_answer_in_place(completion: WireReply, request: Request) -> WireReply:
    """LM Studio holds a model's thinking to the schema, so the answer comes as reasoning, with nothing else in it."""
    is_bare = completion.reasoning.lstrip().startswith(("{", "[")) and not completion.content.strip()
    if is_bare and (request.schema or request.wants_json) and not request.prefill:
        status = scan(completion.reasoning).status
        if status is Status.COMPLETE or (status is Status.TRUNCATED and completion.stop is Stop.LENGTH):
            return replace(completion, content=completion.reasoning, reasoning="", reasoning_tokens=0)
    return completion


def _has_thought(completion: WireReply) -> bool:
    return bool(completion.reasoning.strip() or completion.reasoning_tokens or _THINKING.match(completion.content))


def _reply_from(completion: WireReply, stop: Stop, request: Request, usage: Usage) -> Reply:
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
