"""What every protocol module provides."""

from collections.abc import Set
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Protocol

from cotejar.core.model import Request, Stop
from cotejar.models.address import Address


class Option(Enum):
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
class Plan:
    """How one request is put to a server."""

    model: str
    options: frozenset[Option]
    effort: str  # with REASONING
    shared_turns: int  # with CACHE
    context: int  # for Ollama

    def without(self, options: Set[Option]) -> "Plan":
        return replace(self, options=self.options - options)


@dataclass(frozen=True, slots=True)
class Tokens:
    """Counts as the server gave them, 0 where it gave none. `input` includes the cached ones."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, slots=True)
class Completion:
    """A reply as the server told it."""

    content: str = field(repr=False)
    stop: Stop | None  # None if the server gave up on it
    tokens: Tokens
    reasoning: str = field(default="", repr=False)
    logprobs: tuple[tuple[bytes, float], ...] = field(default=(), repr=False)
    reasoning_tokens: int = 0  # some servers count them and show none


class Wire(Protocol):
    ROUTE: str

    def write(self, request: Request, plan: Plan, address: Address) -> dict[str, Any]:
        """The body, but for the model's name and the provider's fixed fields."""

    def read(self, body: Any) -> Completion:
        """Raises ValueError for a body of another shape."""
