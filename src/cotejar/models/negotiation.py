"""What one server turns out to take. A refused request costs nothing, so it is sent again with less."""

import json
import logging
import re
from collections.abc import Set
from dataclasses import replace
from typing import Any

from cotejar.core.errors import NoProbabilities, PrefillRefused
from cotejar.core.model import Request
from cotejar.core.tokens import estimate_input_tokens, estimate_tokens, most_input_tokens
from cotejar.models.address import Address
from cotejar.models.failures import Failure
from cotejar.models.tuning import Tuning, merged
from cotejar.models.wire import anthropic
from cotejar.models.wire.protocol import Option, Plan, Wire
from cotejar.models.wire.reasoning import NEXT_BEST, PROVIDERS_OWN, least_effort

log = logging.getLogger(__name__)

_ABOUT_THINKING = re.compile(r'(think|reasoning|effort)\w*": ')
_CLOSED_WEIGHTS = re.compile(r"gpt-\d|claude|gemini", re.IGNORECASE)
# No Claude model caches fewer.
_LEAST_CACHED_TOKENS = 512
_LEAST_OLLAMA_CONTEXT = 8192


class Negotiation:
    def __init__(self, name: str, model: str, address: Address, wire: Wire, tuning: Tuning) -> None:
        self._name, self._model, self._address, self._wire, self._tuning = name, model, address, wire, tuning
        self.takes_prefill = address.provider.protocol == "anthropic" and anthropic.is_up_to_4_5(model)
        self._refused: set[Option] = set()
        self._accepted: set[Option] = set()
        self._wants_least = not (tuning.reasoning_effort or _ABOUT_THINKING.search(json.dumps(tuning.extra_body)))
        asked = None if tuning.reasoning_effort == PROVIDERS_OWN else tuning.reasoning_effort
        self._effort = least_effort(model) if self._wants_least else asked
        self._previous: Request | None = None
        self._context = 0  # the largest that Ollama has loaded the model with
        self._idle_cap: int | None = None  # one that is past the server's context, and so limits nothing

    def plan_for(self, request: Request) -> Plan:
        # Other servers would answer a prefill with a new turn, and Anthropic refuses one that ends in white space.
        if request.prefill and (not self.takes_prefill or request.prefill[-1].isspace()):
            raise PrefillRefused(f"{self._name} can't continue this reply from where it stops.")
        provider, shared = self._address.provider, self._shared_turns(request)
        is_open = provider.name == "openai" and not self._address.official and not _CLOSED_WEIGHTS.search(self._model)
        wants_none = self._effort is not None and self._tuning.reasoning_effort in (None, "none")
        wanted = {
            # A schema describes a whole document, not the rest of one.
            Option.SCHEMA: request.schema is not None and not request.prefill,
            Option.TEMPERATURE: provider.takes_temperature and request.sample == 0,
            Option.LOGPROBS: provider.takes_logprobs and request.logprobs,
            Option.MAX_TOKENS: provider.cap_field == "max_tokens",
            Option.CAP: self._idle_cap is None or request.max_output_tokens < self._idle_cap,
            Option.REASONING: self._effort is not None,
            Option.TEMPLATE_SWITCH: is_open and wants_none,
            Option.CACHE: shared > 0,
        }
        options = frozenset(option for option, sent in wanted.items() if sent) - self._refused
        if request.needs_logprobs and Option.LOGPROBS not in options:
            raise NoProbabilities.of(self._name)
        context = self._context_for(estimate_input_tokens(request) * 3 // 2 + request.max_output_tokens)
        return Plan(self._model, options, self._effort or "", shared, context)

    def body(self, request: Request, plan: Plan) -> dict[str, Any]:
        return self.completed(self._wire.write(request, plan, self._address))

    def completed(self, fields: dict[str, Any]) -> dict[str, Any]:
        """With the model's name, the user's own fields, and those without which the provider can't be trusted."""
        body = {**merged(fields, self._tuning.extra_body), "model": self._model}
        for name, value in self._address.provider.fixed_fields.items():
            body[name] = [*body[name], *value] if isinstance(body.get(name), list) else value
        return body

    def after(self, failure: Failure, request: Request, plan: Plan) -> Plan | None:
        """What to try next, if anything may help."""
        if failure.too_long:
            return self._with_more_room(failure, request, plan)
        body = self.body(request, plan)
        sent = {option for option in plan.options if self.body(request, plan.without({option})) != body}
        untried = sent - self._accepted
        named = failure.blames(untried if failure.status >= 500 else sent)
        if request.needs_logprobs and Option.LOGPROBS in named:
            raise NoProbabilities.of(self._name)
        if named == {Option.REASONING} and plan.effort in NEXT_BEST and not failure.unknown_field:
            return replace(plan, effort=NEXT_BEST[plan.effort])
        if failure.unexplained:
            # First those that a server is least likely to know.
            unusual = untried & {Option.REASONING, Option.TEMPLATE_SWITCH, Option.CACHE}
            named = named or unusual or untried & {Option.SCHEMA, Option.LOGPROBS}
        return plan.without(named) if named else None

    def lacks_memory(self, failure: Failure, plan: Plan) -> bool:
        """Whether Ollama can't load the model with the larger context that this one request needs."""
        return failure.out_of_memory and plan.context > max(self._context, _LEAST_OLLAMA_CONTEXT)

    def settle(self, first: Plan, answered: Plan) -> None:
        """Only an answer proves that what was left out on the way was to blame."""
        self.refuse(first.options - answered.options - {Option.CAP})
        self._accepted |= answered.options
        self._context = max(self._context, answered.context)
        if answered.effort != first.effort and Option.REASONING in answered.options:
            self._tell_of_effort(answered.effort)
            self._effort = answered.effort

    def refuse(self, options: Set[Option]) -> None:
        if Option.REASONING in options - self._refused:
            self._tell_of_effort(PROVIDERS_OWN)
        self._refused |= options

    def saw_thinking(self) -> None:
        if self._wants_least and self._effort is None:
            self._effort = "none"

    def is_proven(self, plan: Plan) -> bool:
        return plan.options - {Option.CACHE} <= self._accepted

    def _tell_of_effort(self, taken: str) -> None:
        if (asked := self._tuning.reasoning_effort) and taken != self._effort:
            log.warning("%s doesn't take --reasoning-effort %s. Going on with %s.", self._name, asked, taken)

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

    def _with_more_room(self, failure: Failure, request: Request, plan: Plan) -> Plan | None:
        if 0 < plan.context < most_input_tokens(request):
            larger = replace(plan, context=plan.context * 2)
            return larger if self.body(request, larger) != self.body(request, plan) else None
        cap = request.max_output_tokens
        if self._address.provider.protocol == "openai" and Option.CAP in plan.options and failure.counts(cap):
            # vLLM refuses a cap that passes the context. With none it stops there, which is short of the cap.
            if failure.context_tokens and failure.context_tokens <= cap:
                self._idle_cap = failure.context_tokens
            return plan.without({Option.CAP})
        return None
