"""The three protocols that hosted models speak: how each writes a request, and how it reads a reply."""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, ClassVar, NamedTuple

from cotejar.model import JsonSchema, Request, Stop
from cotejar.models.hosted.providers import Address, Tokens

# What reading a body raises when it is not of the protocol's shape. The error may quote the body.
MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

_PLACEHOLDER = secrets.token_hex(16)


class Feature(StrEnum):
    """A part of a request that can be done without if the server refuses it. Open batches store these names."""

    SCHEMA = auto()
    TEMPERATURE = auto()
    LOGPROBS = auto()
    MAX_TOKENS = auto()  # the cap under its older name; without it, the cap goes under the newer one
    CAP = auto()
    REASONING = auto()
    TEMPLATE_SWITCH = auto()  # how the chat templates of open models turn thinking off
    CACHE = auto()


class CallPlan(NamedTuple):
    """How one request is put to a server."""

    features: frozenset[Feature]
    effort: str  # with REASONING; in OpenAI's words, which each protocol translates
    shared_turns: int  # with CACHE
    context: int  # for Ollama

    def without(self, features: Set[Feature]) -> "CallPlan":
        return self._replace(features=self.features - features)


@dataclass(slots=True)
class Completion:
    """A reply as the server told it."""

    content: str = field(repr=False)
    stop: Stop | None  # None if the server gave up on it
    tokens: Tokens
    reasoning: str = field(repr=False)
    logprobs: list[tuple[bytes, float]] = field(default_factory=list, repr=False)
    reasoning_tokens: int = 0  # some servers count them and show none


class Protocol(ABC):
    """One model's requests and replies."""

    ROUTE: ClassVar[str]
    takes_prefill = False

    def __init__(self, model: str, address: Address, extra_body: Mapping[str, Any]) -> None:
        self.model, self._address, self._extra_body = model, address, extra_body
        self.is_claude = "claude" in model.lower()
        self._written_for: tuple[object, ...] = ()
        self._schema: JsonSchema | None = None
        self._template: list[bytes] = []

    @abstractmethod
    def _fields(self, request: Request, plan: CallPlan) -> dict[str, Any]: ...

    @staticmethod
    @abstractmethod
    def read(body: Any) -> Completion:
        """Raises one of `MISSHAPEN` for a body of another shape."""

    def write(self, request: Request, plan: CallPlan) -> bytes:
        """The texts of a pile differ only in their last turn, so the JSON around it is written once."""
        *opening, last = request.messages
        if not last.content.strip():
            return self.encode(self._fields(request, plan))
        wanted = (plan, opening, last.role, request.max_output_tokens, request.prefill)
        # Equal schemas may have their properties in different orders.
        if wanted != self._written_for or request.schema is not self._schema:
            blank = replace(request, messages=(*opening, replace(last, content=_PLACEHOLDER)))
            self._template = self.encode(self._fields(blank, plan)).split(_PLACEHOLDER.encode())
            self._written_for, self._schema = wanted, request.schema
        return json.dumps(last.content)[1:-1].encode().join(self._template)

    def encode(self, fields: dict[str, Any]) -> bytes:
        """With the model's name, the user's own fields, and those without which the provider can't be trusted."""
        body = {**_merged(fields, self._extra_body), "model": self.model}
        for name, value in self._address.provider.fixed_fields.items():
            body[name] = [*body[name], *value] if isinstance(body.get(name), list) else value
        return json.dumps(body).encode()


class OpenAi(Protocol):
    """OpenAI's chat completions, which Gemini, OpenRouter, vLLM and llama.cpp speak too."""

    ROUTE = "/chat/completions"
    _STOPS: ClassVar[dict[str, Stop | None]] = {
        **dict.fromkeys(("length", "max_tokens", "model_length"), Stop.LENGTH),
        **dict.fromkeys(("content_filter", "safety", "recitation", "repetition"), Stop.FILTER),
        **dict.fromkeys(("abort", "error", "insufficient_system_resource"), None),
        "refusal": Stop.REFUSAL,
    }

    def _fields(self, request: Request, plan: CallPlan) -> dict[str, Any]:
        features = plan.features
        body: dict[str, Any] = {"messages": _turns(request)}
        if Feature.CAP in features:
            name = "max_tokens" if Feature.MAX_TOKENS in features else "max_completion_tokens"
            body[name] = request.max_output_tokens
        if Feature.CACHE in features:
            last_shared = body["messages"][plan.shared_turns - 1]
            last_shared["content"] = _cached(last_shared["content"])
        if Feature.TEMPERATURE in features:
            body["temperature"] = 0
        if Feature.LOGPROBS in features:
            body["logprobs"] = True
        if Feature.REASONING in features:
            body |= self.effort_fields(plan.effort, self._address)
        if Feature.TEMPLATE_SWITCH in features:
            body["chat_template_kwargs"] = {"enable_thinking": False}
        if Feature.SCHEMA in features:
            provider = self._address.provider.name
            shape = Shape(request.schema, for_claude=self.is_claude, for_any_host=provider == "openrouter")
            is_object = bool(shape.schema and shape.schema.get("type") == "object")
            if is_object or (shape.schema and (provider == "gemini" or not self._address.official)):
                described = {"name": "reply", "strict": is_object and not shape.optional, "schema": shape.schema}
                body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body

    @staticmethod
    def effort_fields(effort: str, address: Address) -> dict[str, Any]:
        is_nested = address.provider.name == "openrouter"
        return {"reasoning": {"effort": effort}} if is_nested else {"reasoning_effort": effort}

    @staticmethod
    def read(body: Any) -> Completion:
        choice, usage = body["choices"][0], _part(body, "usage")
        message, cache = _part(choice, "message"), _part(usage, "prompt_tokens_details")
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part.get("text", "") for part in content if part.get("type", "text") == "text")
        # Gemini adds the cause after a colon.
        reason = (choice.get("finish_reason") or "").partition(":")[0].lower()
        prompt, output = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        if prompt:  # Gemini bills thinking as output but may count it only in the total
            output = max(output, _count(usage, "total_tokens") - prompt)
        cache_read, cache_write = _count(cache, "cached_tokens"), _count(cache, "cache_write_tokens")
        if cache_read + cache_write > prompt:  # a gateway that passes on Anthropic's way of counting
            prompt += cache_read + cache_write
        return Completion(
            content,
            Stop.REFUSAL if message.get("refusal") else OpenAi._STOPS.get(reason, Stop.END),
            Tokens(prompt, output, cache_read, cache_write),
            str(message.get("reasoning") or message.get("reasoning_content") or ""),
            _logprobs(_part(choice, "logprobs").get("content")),
            _count(_part(usage, "completion_tokens_details"), "reasoning_tokens"),
        )


class Anthropic(Protocol):
    ROUTE = "/v1/messages"
    _STOPS: ClassVar[dict[str, Stop]] = {
        **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "pause_turn"), Stop.LENGTH),
        "refusal": Stop.REFUSAL,
    }
    # These continue a prefill. They take no level of thinking, but a number of tokens within the cap.
    _UP_TO_4_5 = re.compile(r"claude-(3-.+|(haiku|sonnet|opus)-4([-.][0-5])?(-\d{8}|-latest)?)")
    _SHARE_OF_CAP: ClassVar = {"minimal": 0.1, "low": 0.25, "medium": 0.5, "high": 0.75, "xhigh": 0.8, "max": 0.9}
    _LEAST_BUDGET = 1024

    def __init__(self, model: str, address: Address, extra_body: Mapping[str, Any]) -> None:
        super().__init__(model, address, extra_body)
        self.takes_prefill = self._takes_budget = bool(self._UP_TO_4_5.fullmatch(model))

    def _fields(self, request: Request, plan: CallPlan) -> dict[str, Any]:
        turns = _turns(request)
        last_shared = turns[plan.shared_turns - 1] if Feature.CACHE in plan.features else {}
        system = "\n\n".join(turn["content"] for turn in turns if turn["role"] == "system")
        turns = [turn for turn in turns if turn["role"] != "system"]
        for turn in turns:
            # A blank turn is refused, and a repair has to quote a blank reply.
            text = turn["content"] if turn["content"].strip() else "(empty)"
            turn["content"] = _cached(text) if turn is last_shared else text
        if request.prefill:
            turns.append({"role": "assistant", "content": request.prefill})
        body: dict[str, Any] = {"messages": turns, "max_tokens": request.max_output_tokens}
        if system:
            body["system"] = _cached(system) if last_shared.get("role") == "system" else system
        # A reply that is already begun has no place for thinking.
        if Feature.REASONING in plan.features and not request.prefill:
            body |= self._thinking(plan.effort, request.max_output_tokens)
        if Feature.SCHEMA in plan.features and (schema := Shape(request.schema, for_claude=True).schema):
            body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
        return body

    def _thinking(self, effort: str, cap: int) -> dict[str, Any]:
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        if self._takes_budget:
            budget = max(self._LEAST_BUDGET, int(cap * self._SHARE_OF_CAP[effort]))
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        if effort == "minimal":
            return {"thinking": {"type": "between_tools"}}  # and there are no tools
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}

    @staticmethod
    def read(body: Any) -> Completion:
        blocks, reason, usage = body["content"] or [], body.get("stop_reason"), _part(body, "usage")
        cache = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
        text = "".join(block.get("text", "") for block in blocks if block["type"] == "text")
        return Completion(
            # Anthropic says to discard such a reply. As an empty one it is still counted, and the caller asks again.
            "" if reason == "schema_enforcement_failed" else text,
            Anthropic._STOPS.get(reason, Stop.END),
            Tokens(_count(usage, "input_tokens") + sum(cache), _count(usage, "output_tokens"), *cache),
            "".join(block.get("thinking", "") for block in blocks),
        )


class Ollama(Protocol):
    """Ollama's own chat route. Its OpenAI-compatible one can't be told to leave a long prompt uncut."""

    ROUTE = "/api/chat"
    _THINK: ClassVar = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}

    def _fields(self, request: Request, plan: CallPlan) -> dict[str, Any]:
        options = {"num_predict": request.max_output_tokens, "num_ctx": plan.context}
        body: dict[str, Any] = {"messages": _turns(request), "options": options}
        if Feature.REASONING in plan.features:
            body["think"] = self._THINK.get(plan.effort, plan.effort)
        if Feature.TEMPERATURE in plan.features:
            options["temperature"] = 0
        if Feature.LOGPROBS in plan.features:
            body["logprobs"] = True
        if Feature.SCHEMA in plan.features and (schema := Shape(request.schema).schema):
            body["format"] = schema
        return body

    @staticmethod
    def read(body: Any) -> Completion:
        content, thinking = body["message"].get("content") or "", body["message"].get("thinking") or ""
        if not isinstance(content, str):
            raise TypeError
        stop = Stop.LENGTH if body.get("done_reason") == "length" else Stop.END
        tokens = Tokens(_count(body, "prompt_eval_count"), _count(body, "eval_count"))
        is_done = body.get("done", True)
        return Completion(content, stop if is_done else None, tokens, str(thinking), _logprobs(body.get("logprobs")))


PROTOCOLS: dict[str, type[Protocol]] = {"openai": OpenAi, "anthropic": Anthropic, "ollama": Ollama}


def _merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Objects are merged, and a null takes a field away."""
    whole = {name: value for name, value in {**body, **extra}.items() if value is not None or name not in extra}
    nested = (name for name in extra if isinstance(body.get(name), dict) and isinstance(extra[name], dict))
    return whole | {name: _merged(body[name], extra[name]) for name in nested}


def _turns(request: Request) -> list[dict[str, Any]]:
    return [{"role": message.role, "content": message.content} for message in request.messages]


def _cached(text: str) -> list[dict[str, Any]]:
    """As the end of the prefix that Claude's prompt cache keeps."""
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def _part(body: Any, name: str) -> Any:
    return body.get(name) or {}


def _count(usage: Any, name: str) -> int:
    return max(int(usage.get(name) or 0), 0)


def _logprobs(entries: Any) -> list[tuple[bytes, float]]:
    return [
        (bytes([*(entry.get("bytes") or entry.get("token", "").encode(errors="replace"))]), float(entry["logprob"]))
        for entry in entries or ()
        if entry.get("logprob") is not None
    ]


class _Inexpressible(Exception):
    pass


class Shape:
    """A schema reduced to the keywords that every provider's constrained decoding takes.

    A range or pattern would make the model bend a value to fit, and callers validate anyway. `schema` is None where
    the result would forbid an answer that the caller wants, such as a map with free keys.
    """

    _KEPT = ("type", "enum", "const", "description")
    _NO_EQUIVALENT = ("allOf", "prefixItems", "patternProperties", "if", "dependentSchemas", "$dynamicRef")
    # Claude's limits for a whole schema. To get under them a field would have to lose its null, and the model would
    # then make a value up, or become optional, which Claude may skip though the text has it.
    _MOST_UNIONS, _MOST_OPTIONAL = 16, 24

    def __init__(self, whole: JsonSchema | None, *, for_claude: bool = False, for_any_host: bool = False) -> None:
        self._for_claude, self._for_any_host = for_claude, for_any_host
        self.optional = self._unions = 0  # OpenAI's strict mode takes no optional field
        try:
            self.schema: JsonSchema | None = self._reduce(whole)
        except _Inexpressible:
            self.schema = None
        if for_claude and (self._unions > self._MOST_UNIONS or self.optional > self._MOST_OPTIONAL):
            self.schema = None

    def _reduce(self, node: Any) -> JsonSchema:
        if not isinstance(node, dict) or node.keys() & self._NO_EQUIVALENT:
            raise _Inexpressible
        reduced, kinds = {keyword: node[keyword] for keyword in self._KEPT if keyword in node}, node.get("type", ())
        if "$ref" in node:
            # Callers inline what isn't recursive, and Claude takes no recursion.
            if self._for_claude or not (node["$ref"] == "#" or node["$ref"].startswith("#/$defs/")):
                raise _Inexpressible
            reduced = {"$ref": node["$ref"]}
        elif "enum" in node or "const" in node:
            self._fit_choices(reduced)
        elif "properties" in node:
            reduced = {"type": "object"} | reduced | self._members(node)
        elif branches := node.get("anyOf") or node.get("oneOf"):
            reduced.pop("type", None)
            reduced["anyOf"] = [self._reduce(branch) for branch in branches]
        elif not kinds or "object" in kinds:
            raise _Inexpressible
        elif "array" in kinds:
            reduced["items"] = self._reduce(node.get("items"))
        self._unions += "anyOf" in reduced or isinstance(reduced.get("type"), list)
        if "$defs" in node and not self._for_claude:
            reduced["$defs"] = {name: self._reduce(child) for name, child in node["$defs"].items()}
        return reduced

    def _fit_choices(self, reduced: JsonSchema) -> None:
        choices = reduced.get("enum", ())
        if any(isinstance(value, dict | list) for value in (*choices, reduced.get("const"))):
            raise _Inexpressible
        if self._for_claude:
            reduced.pop("type", None)  # as its SDK does
        elif self._for_any_host and None in choices and isinstance(reduced.get("type"), list):
            # Several hosts hold each choice against the list of types, as if that were one type.
            kinds = [kind for kind in reduced["type"] if kind != "null"]
            if len(kinds) == 1 and (stated := [choice for choice in choices if choice is not None]):
                del reduced["type"], reduced["enum"]
                reduced["anyOf"] = [{"type": kinds[0], "enum": stated}, {"type": "null"}]

    def _members(self, node: JsonSchema) -> JsonSchema:
        properties, required = node["properties"], set(node.get("required", ()))
        if node.get("additionalProperties", False) is not False or not properties or required - properties.keys():
            raise _Inexpressible
        self.optional += len(properties) - len(required)
        return {
            "properties": {name: self._reduce(child) for name, child in properties.items()},
            "required": [name for name in properties if name in required],
            "additionalProperties": False,
        }
