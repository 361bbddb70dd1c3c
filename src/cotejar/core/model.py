"""What is said to a model, what it answers, and the interface between the two."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol

from cotejar.core.form import Form

JsonSchema = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Request:
    messages: tuple[Message, ...]
    max_output_tokens: int
    # The shape of the whole reply, prefill included. A hint only: servers may ignore it, so callers validate.
    schema: JsonSchema | None = None
    # The reply must be JSON of any shape; `schema` implies this.
    wants_json: bool = False
    # The start of the reply, already written. `Reply.text` is then only what follows it, to the byte.
    prefill: str = ""
    # Asks for `Reply.logprobs`, which a model that has none leaves empty.
    logprobs: bool = False
    # Tells a deliberate second sample of the same prompt from the first.
    sample: int = 0
    # For the embedded model only, which then chooses each value instead of writing the reply.
    form: Form | None = None
    # For the embedded model only, which ends its reply once it has written this.
    end_after: str = ""
    # A reply without `logprobs` is of no use, so a model that has none is not paid again. No part of the key.
    needs_logprobs: bool = field(default=False, compare=False)


class Stop(StrEnum):
    """Why a reply ended."""

    END = "end"
    LENGTH = "length"  # cut by a limit with some of the answer written, so it can be continued
    REASONING = "reasoning"  # the limit was spent before any answer
    REFUSAL = "refusal"
    FILTER = "filter"


@dataclass(frozen=True, slots=True)
class Usage:
    """What calls consumed. `input_tokens` includes cached ones; `cost` is in US dollars, None without a price."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


@dataclass(frozen=True, slots=True)
class Reply:
    text: str  # the answer alone, without reasoning text
    stop: Stop
    usage: Usage = field(default_factory=Usage)
    # Consecutive pieces of `text`, each with its natural log-probability.
    logprobs: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True, slots=True)
class Traits:
    """What a job must know about a model to write its request. A recording keeps those of the model it recorded."""

    embedded: bool = False  # runs in this process, so texts go nowhere
    prefill: bool = False  # known to continue `Request.prefill`
    context_tokens: int | None = None  # None where the server refuses a prompt that is too long by itself
    recorded: bool = False  # replies come from a recording, which every result must say
    # The confidence from which a record on a form is saved.
    form_threshold: float = 0.6
    # Which requests the embedded model gets. At 1, as first released: forms for flat schemas only, and one program.
    edition: int = 1


class Model(Protocol):
    @property
    def name(self) -> str:
        """As `--model` spells it."""

    @property
    def endpoint(self) -> str:
        """What else tells this model from another of its name: a URL without credentials, a fingerprint, or both."""

    @property
    def traits(self) -> Traits: ...

    async def complete(self, request: Request) -> Reply:
        """Make one attempt, with no retries. Failures are `ModelError`s."""

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """The cost in US dollars of so many tokens, or None where it is unknown."""

    async def aclose(self) -> None: ...
