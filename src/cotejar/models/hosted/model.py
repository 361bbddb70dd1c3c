"""A model behind an HTTP server."""

import codecs
import json
import logging
import re
from collections.abc import Mapping, Set
from contextlib import suppress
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
from cotejar.models.hosted.failures import Failure, failure_in
from cotejar.models.hosted.protocols import MISSHAPEN, PROTOCOLS, CallPlan, Completion, Feature, OpenAi, Protocol
from cotejar.models.hosted.providers import Address, Prices, Tokens, Tuning
from cotejar.models.hosted.transport import Response, Transport
from cotejar.util.values import SURROGATE

log = logging.getLogger(__name__)

FILTERED = Reply("", Stop.FILTER, Usage(calls=1))

_PROVIDERS_OWN = "default"  # as a level of thinking
# The families that think unless they are told not to, by the least that each takes. The first that matches holds.
# It is a first guess, which saves refused requests: what the server says decides.
_LEAST_EFFORT = {
    "low": r"gpt-oss|\bo[1-9](-|$)|gpt-6.*-astra|gpt-6\.\d-sol|claude-(fable|mythos|opus-5[-.][5-9]|sonnet-5[-.][6-9])",
    "minimal": r"gemini-(2\.5-pro|[3-9])|claude-sonnet-5[-.]5",
    "none": r"gpt-[5-9]|claude-[a-z]+-[5-9]|gemini-2\.5|qwen-?3|deepseek-r|gemma-?4|magistral",
}
# What to ask of a model that refuses a level. After these, it is asked for none in particular.
_NEXT_EFFORT = {"none": "minimal", "minimal": "low", "max": "xhigh", "xhigh": "high"}
_ABOUT_THINKING = re.compile(r'(think|reasoning|effort)\w*": ')
_CLOSED_WEIGHTS = re.compile(r"gpt-\d|claude|gemini", re.IGNORECASE)
_LEAST_CACHED_TOKENS = 512  # no Claude model caches fewer
_LEAST_OLLAMA_CONTEXT = 8192
_SMALLEST_CONTEXT = 1024  # a count below this is no context size: the server is not counting the whole prompt

_THINKING = re.compile(r"\s*<(think|thinking|thought)>.*?(</\1>\s*|\Z)", re.DOTALL)
# Some chat templates open the block themselves. The line break shows that the tag is not inside a JSON string.
_THINKING_OPENED_BY_TEMPLATE = re.compile(r"(?!\s*[{\[`]).*?</think>[ \t]*\r?\n\s*", re.DOTALL)


class HostedModel(Model):
    """It finds out what its server takes. A refused request costs nothing, so it is sent again with less."""

    def __init__(
        self, name: str, model: str, address: Address, transport: Transport, tuning: Tuning | None = None
    ) -> None:
        self.name, self.address, self._transport = name, address, transport
        self.tuning = tuning = tuning or Tuning()
        self.endpoint = f"{address.url}#{tuning.fingerprint}".removesuffix("#")
        self.protocol = PROTOCOLS[address.provider.protocol](model, address, tuning.extra_body)
        self.traits = Traits(prefill=self.protocol.takes_prefill)
        self._prices = Prices(address, model, tuning.price)
        provider = address.provider.name
        self._has_cache = provider == "anthropic" or (provider == "openrouter" and self.protocol.is_claude)
        self._is_open = provider == "openai" and not address.official and not _CLOSED_WEIGHTS.search(model)
        self._wants_least = not (tuning.reasoning_effort or _ABOUT_THINKING.search(json.dumps(tuning.extra_body)))

        # What is learnt from the server's answers.
        self._refused: set[Feature] = set()
        self._accepted: set[Feature] = set()
        self._effort = None if tuning.reasoning_effort == _PROVIDERS_OWN else tuning.reasoning_effort
        if self._wants_least:
            self._effort = next((one for one, names in _LEAST_EFFORT.items() if re.search(names, model.lower())), None)
        self._context = _LEAST_OLLAMA_CONTEXT  # the largest that Ollama has loaded the model with
        self._idle_cap: int | None = None  # one that is past the server's context, and so limits nothing
        self._previous: Request | None = None

    async def complete(self, request: Request) -> Reply:
        # Each call steps down from what it sent itself, whatever calls beside it have learnt meanwhile.
        first = plan = self.plan_for(request)
        while True:
            response = await self._transport.send(self.protocol.ROUTE, self.protocol.write(request, plan))
            if (failure := failure_in(response, request)) is None:
                self._learn(first, plan)
                return self.reply_in(response.body, request)
            if failure.filtered:
                return FILTERED
            lesser = (self._with_more_room if failure.too_long else self._with_less)(failure, request, plan)
            if lesser is None:
                raise self._error(failure, request, plan)
            plan = lesser

    async def forward(self, body: Mapping[str, Any]) -> Response:
        """Send a request of OpenAI's chat completions as it is. Anthropic and Ollama take those too, under /v1."""
        effort, stream = self.tuning.reasoning_effort, "text/event-stream" if body.get("stream") else ""
        fields = {**body, "model": self.protocol.model}
        if effort and effort != _PROVIDERS_OWN and "reasoning_effort" not in body:
            fields |= OpenAi.effort_fields(effort, self.address)
        if isinstance(self.protocol, OpenAi):
            return await self._transport.send(OpenAi.ROUTE, self.protocol.encode(fields), stream=stream)
        return await self._transport.send(f"/v1{OpenAi.ROUTE}", json.dumps(fields).encode(), stream=stream)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._prices.most(input_tokens, output_tokens)

    async def aclose(self) -> None:
        await self._transport.aclose()

    def plan_for(self, request: Request) -> CallPlan:
        # Other servers would answer a prefill with a new turn, and Anthropic refuses one that ends in white space.
        if request.prefill and (not self.traits.prefill or request.prefill[-1].isspace()):
            raise PrefillRefused(tr("{name} can't continue this reply from where it stops.", name=self.name))
        provider, shared = self.address.provider, self._shared_turns(request) if self._has_cache else 0
        wanted = {
            # A schema describes a whole document, not the rest of one.
            Feature.SCHEMA: request.schema is not None and not request.prefill,
            Feature.TEMPERATURE: provider.takes_temperature and request.sample == 0,
            Feature.LOGPROBS: provider.takes_logprobs and request.logprobs,
            Feature.MAX_TOKENS: provider.cap_field == "max_tokens",
            Feature.CAP: self._idle_cap is None or request.max_output_tokens < self._idle_cap,
            Feature.REASONING: self._effort,
            Feature.TEMPLATE_SWITCH: self._is_open and self._effort and self.tuning.reasoning_effort in (None, "none"),
            Feature.CACHE: shared,
        }
        features = frozenset(filter(wanted.get, wanted)) - self._refused
        if request.needs_logprobs and Feature.LOGPROBS not in features:
            raise NoProbabilities.of(self.name)
        context = 0
        if provider.protocol == "ollama":
            # It loads the model again for each new size, so that moves in powers of two and never shrinks.
            tokens = estimate_input_tokens(request) * 3 // 2 + request.max_output_tokens
            context = max(self._context, 1 << (tokens - 1).bit_length())
        return CallPlan(features, self._effort or "", shared, context)

    def is_proven(self, plan: CallPlan) -> bool:
        return plan.features - {Feature.CACHE} <= self._accepted

    def refuse(self, features: Set[Feature]) -> None:
        if Feature.REASONING in features - self._refused:
            self._tell_of_effort(_PROVIDERS_OWN)
        self._refused |= features

    def _shared_turns(self, request: Request) -> int:
        """How many first turns are worth a place in Claude's cache: those that the previous request had too."""
        previous, self._previous = (self._previous or request).messages, request
        opening = request.messages[:-1]
        shared = next((at for at, turn in enumerate(opening) if previous[at : at + 1] != (turn,)), len(opening))
        return shared if sum(estimate_tokens(turn.content) for turn in opening[:shared]) >= _LEAST_CACHED_TOKENS else 0

    def _with_less(self, failure: Failure, request: Request, plan: CallPlan) -> CallPlan | None:
        """The plan without what the server may have refused, if that could help."""
        body = self.protocol.write(request, plan)
        sent = {feature for feature in plan.features if self.protocol.write(request, plan.without({feature})) != body}
        untried = sent - self._accepted
        named = failure.blames(untried if failure.status >= 500 else sent)
        if request.needs_logprobs and Feature.LOGPROBS in named:
            raise NoProbabilities.of(self.name)
        if named == {Feature.REASONING} and plan.effort in _NEXT_EFFORT and not failure.unknown_field:
            return plan._replace(effort=_NEXT_EFFORT[plan.effort])
        if failure.unexplained:
            # First those that a server is least likely to know.
            unusual = untried & {Feature.REASONING, Feature.TEMPLATE_SWITCH, Feature.CACHE}
            named = named or unusual or untried & {Feature.SCHEMA, Feature.LOGPROBS}
        return plan.without(named) if named else None

    def _with_more_room(self, failure: Failure, request: Request, plan: CallPlan) -> CallPlan | None:
        if 0 < plan.context < most_input_tokens(request):
            larger = plan._replace(context=plan.context * 2)
            return larger if self.protocol.write(request, larger) != self.protocol.write(request, plan) else None
        cap = request.max_output_tokens
        if isinstance(self.protocol, OpenAi) and Feature.CAP in plan.features and failure.counts(cap):
            # vLLM refuses a cap that passes the context. With none it stops there, which is short of the cap.
            if failure.context_tokens and failure.context_tokens <= cap:
                self._idle_cap = failure.context_tokens
            return plan.without({Feature.CAP})
        return None

    def _learn(self, first: CallPlan, answered: CallPlan) -> None:
        """Only an answer proves that what was left out on the way was to blame."""
        self.refuse(first.features - answered.features - {Feature.CAP})
        self._accepted |= answered.features
        self._context = max(self._context, answered.context)
        if answered.effort != first.effort and Feature.REASONING in answered.features:
            self._tell_of_effort(answered.effort)
            self._effort = answered.effort

    def _tell_of_effort(self, taken: str) -> None:
        if (asked := self.tuning.reasoning_effort) and taken != self._effort:
            message = tr("{model} doesn't take --reasoning-effort {asked}. Going on with {taken}.")
            log.warning(message.format(model=self.name, asked=asked, taken=taken))

    def _error(self, failure: Failure, request: Request, plan: CallPlan) -> ModelError:
        if failure.out_of_memory and plan.context > self._context:
            message = tr("{model} has no memory for the context of {tokens} tokens that it needs.")
            return PromptTooLong(message.format(model=self.name, tokens=plan.context))
        error = failure.error(self.name, self.address, request)
        is_users = self.tuning.extra_body and failure.unexplained
        return ModelError(tr("{error} Check --extra-body.", error=error)) if is_users else error

    def reply_in(self, body: Any, request: Request, protocol: type[Protocol] | None = None) -> Reply:
        """`protocol` is that of a forwarded request."""
        said, url = None, self.address.url
        with suppress(*MISSHAPEN):
            said = (protocol or self.protocol).read(body)
        if said is None:
            raise ModelUnavailable(tr("{url} sent something that is not a model's reply. Check --base-url.", url=url))
        if not self.address.official and _is_answer_in_reasoning(said, request):
            said.content, said.reasoning, said.reasoning_tokens = said.reasoning, "", 0
        has_thought = said.reasoning.strip() or said.reasoning_tokens or _THINKING.match(said.content)
        if has_thought and self._wants_least and self._effort is None:
            self._effort = "none"
        if said.stop is None:
            raise ModelUnavailable(tr("{model} at {url} gave up in the middle of a reply.", model=self.name, url=url))
        read, written, *cached = said.tokens
        if not self.address.official and _is_part_of_prompt(read, request):
            message = tr("{model} at {url} read only {n} tokens of a longer prompt. Give the server a larger context.")
            raise PromptTooLong(message.format(model=self.name, url=url, n=read))
        read = read or estimate_input_tokens(request)
        written = written or min(estimate_tokens(said.reasoning + said.content), request.max_output_tokens)
        usage = Usage(1, read, written, self._prices.cost(Tokens(read, written, *cached)))
        return _reply(said, said.stop, request, usage)


def _starts_document(request: Request) -> bool:
    return bool(request.schema or request.wants_json) and not request.prefill


def _is_part_of_prompt(tokens: int, request: Request) -> bool:
    """Whether a count is well below any tokenizer's, which spends a token on each word and on about four letters."""
    if not _SMALLEST_CONTEXT <= tokens < sum(len(message.content) for message in request.messages) // 5:
        return False
    words = [word for message in request.messages for word in message.content.split()]
    return tokens < min(len(words), sum(map(len, words)) // 5)


def _is_answer_in_reasoning(said: Completion, request: Request) -> bool:
    """LM Studio holds a model's thinking to the schema, so the answer comes as reasoning, with nothing else in it."""
    if not said.reasoning.lstrip().startswith(("{", "[")) or said.content.strip() or not _starts_document(request):
        return False
    status = scan(said.reasoning).status
    return status is Status.COMPLETE or (status is Status.TRUNCATED and said.stop is Stop.LENGTH)


def _reply(said: Completion, stop: Stop, request: Request, usage: Usage) -> Reply:
    # Half an emoji, which a cut can leave, can't be stored as UTF-8.
    content = SURROGATE.sub("\ufffd", said.content)
    thinking = None if request.prefill else _THINKING.match(content) or _THINKING_OPENED_BY_TEMPLATE.match(content)
    text = content[thinking.end() :] if thinking else content
    # Gateways have been seen to report a cut reply as finished.
    if stop is Stop.END and said.tokens.output == request.max_output_tokens:
        stop = Stop.LENGTH
    # White space is progress in the middle of a document, but not before its start.
    if stop is Stop.LENGTH and not (text.strip() if _starts_document(request) or said.reasoning else text):
        stop = Stop.REASONING
    return Reply(text, stop, usage, _pieces(said.logprobs, text) if request.logprobs else ())


def _pieces(tokens: list[tuple[bytes, float]], text: str) -> tuple[tuple[str, float], ...]:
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
