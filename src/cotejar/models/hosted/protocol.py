"""What every protocol module provides, and what they share: levels of thinking, and the schemas that servers take."""

import re
from collections.abc import Set
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Protocol

from cotejar.model import JsonSchema, Request, Stop
from cotejar.models.hosted.providers import Address

# Levels of thinking are in OpenAI's words, which each protocol translates.
# What to ask of a model that refuses a level. After these, it is asked for none in particular.
NEXT_BEST = {"none": "minimal", "minimal": "low", "max": "xhigh", "xhigh": "high"}

# The families that think unless they are told not to, by the least that each takes. The first that matches holds.
_LEAST = {
    "low": r"gpt-oss|\bo[1-9](-|$)|gpt-6.*-astra|gpt-6\.\d-sol|claude-(fable|mythos|opus-5[-.][5-9]|sonnet-5[-.][6-9])",
    "minimal": r"gemini-(2\.5-pro|[3-9])|claude-sonnet-5[-.]5",
    "none": r"gpt-[5-9]|claude-[a-z]+-[5-9]|gemini-2\.5|qwen-?3|deepseek-r|gemma-?4|magistral",
}

_KEPT = ("type", "enum", "const", "description", "$ref")
_NO_EQUIVALENT = {"allOf", "prefixItems", "patternProperties", "if", "dependentSchemas", "$dynamicRef"}
# Anthropic's limits for a whole schema. To get under them a field would have to lose its null, and the model would
# then make a value up, or become optional, which Claude may skip though the text has it.
_MOST_UNIONS, _MOST_OPTIONAL = 16, 24


class Feature(Enum):
    """A part of a request that can be done without if the server refuses it."""

    SCHEMA = auto()
    TEMPERATURE = auto()
    LOGPROBS = auto()
    MAX_TOKENS = auto()  # the cap under its older name; without it, the cap goes under the newer one
    CAP = auto()
    REASONING = auto()
    TEMPLATE_SWITCH = auto()  # how the chat templates of open models turn thinking off
    CACHE = auto()


@dataclass(frozen=True, slots=True)
class CallPlan:
    """How one request is put to a server."""

    model: str
    options: frozenset[Feature]
    effort: str  # with REASONING
    shared_turns: int  # with CACHE
    context: int  # for Ollama

    def without(self, options: Set[Feature]) -> "CallPlan":
        return replace(self, options=self.options - options)


@dataclass(frozen=True, slots=True)
class Tokens:
    """Counts as the server gave them, 0 where it gave none. `input` includes the cached ones."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, slots=True)
class WireReply:
    """A reply as the server told it."""

    content: str = field(repr=False)
    stop: Stop | None  # None if the server gave up on it
    tokens: Tokens
    reasoning: str = field(default="", repr=False)
    logprobs: tuple[tuple[bytes, float], ...] = field(default=(), repr=False)
    reasoning_tokens: int = 0  # some servers count them and show none


class Wire(Protocol):
    ROUTE: str

    def write(self, request: Request, plan: CallPlan, address: Address) -> dict[str, Any]:
        """The body, but for the model's name and the provider's fixed fields."""

    def read(self, body: Any) -> WireReply:
        """Raises ValueError for a body of another shape."""


def least_effort(model: str) -> str | None:
    """A first guess, which saves refused requests. What the server says decides."""
    return next((effort for effort, names in _LEAST.items() if re.search(names, model, re.IGNORECASE)), None)


@dataclass(frozen=True, slots=True)
class Subset:
    schema: JsonSchema
    all_required: bool  # as OpenAI's strict mode demands


def subset(schema: JsonSchema, *, for_anthropic: bool = False, for_any_host: bool = False) -> Subset | None:
    """A schema reduced to the keywords that every provider's constrained decoding takes.

    Only the shape is kept. A range or pattern would make the model bend a value to fit, and callers validate anyway.
    None where the result would forbid an answer that the caller wants, such as a map with free keys.
    """
    reducer = _Reducer(for_anthropic, for_any_host)
    try:
        reduced = reducer.reduce(schema)
    except _Inexpressible:
        return None
    if for_anthropic and (reducer.unions > _MOST_UNIONS or reducer.optional > _MOST_OPTIONAL):
        return None
    return Subset(reduced, not reducer.optional)


class _Inexpressible(Exception):
    pass


class _Reducer:
    def __init__(self, for_anthropic: bool, for_any_host: bool) -> None:
        self._for_anthropic = for_anthropic
        self._for_any_host = for_any_host
        self.optional = 0
        self.unions = 0

    def reduce(self, node: Any) -> JsonSchema:
        if not isinstance(node, dict) or node.keys() & _NO_EQUIVALENT:
            raise _Inexpressible
        reduced = self._own_keywords(node)
        self.unions += "anyOf" in reduced or isinstance(reduced.get("type"), list)
        if "$defs" in node and not self._for_anthropic:
            reduced["$defs"] = {name: self.reduce(child) for name, child in node["$defs"].items()}
        return reduced

    def _own_keywords(self, node: JsonSchema) -> JsonSchema:
        reduced = {keyword: node[keyword] for keyword in _KEPT if keyword in node}
        if "$ref" in node:
            # Callers inline what isn't recursive, and Anthropic takes no recursion.
            if self._for_anthropic or not (node["$ref"] == "#" or node["$ref"].startswith("#/$defs/")):
                raise _Inexpressible
            return {"$ref": node["$ref"]}
        if "enum" in node or "const" in node:
            return self._literals(reduced)
        if "properties" in node:
            return {"type": "object"} | reduced | self._members(node)
        if branches := node.get("anyOf") or node.get("oneOf"):
            reduced.pop("type", None)
            return reduced | {"anyOf": [self.reduce(branch) for branch in branches]}
        kinds = node.get("type", ())
        if not kinds or "object" in kinds:
            raise _Inexpressible
        return reduced | {"items": self.reduce(node.get("items"))} if "array" in kinds else reduced

    def _literals(self, reduced: JsonSchema) -> JsonSchema:
        if any(isinstance(value, dict | list) for value in reduced.get("enum", [reduced.get("const")])):
            raise _Inexpressible
        if self._for_anthropic:
            reduced.pop("type", None)  # as its SDK does
        elif self._for_any_host and None in reduced.get("enum", ()) and isinstance(reduced.get("type"), list):
            # Several hosts hold each choice against the list of types, as if that were one type.
            kinds, choices = [kind for kind in reduced["type"] if kind != "null"], reduced["enum"]
            if len(kinds) == 1 and (stated := [choice for choice in choices if choice is not None]):
                del reduced["type"], reduced["enum"]
                reduced["anyOf"] = [{"type": kinds[0], "enum": stated}, {"type": "null"}]
        return reduced

    def _members(self, node: JsonSchema) -> JsonSchema:
        properties, required = node["properties"], set(node.get("required", ()))
        if node.get("additionalProperties", False) is not False or not properties or required - properties.keys():
            raise _Inexpressible
        self.optional += len(properties) - len(required)
        return {
            "properties": {name: self.reduce(child) for name, child in properties.items()},
            "required": [name for name in properties if name in required],
            "additionalProperties": False,
        }
