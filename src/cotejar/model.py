"""What is said to a model, what it answers, and the interface between the two."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from cotejar.errors import ModelUnavailable

if TYPE_CHECKING:
    from cotejar.readers.form.form import Form

T = TypeVar("T")
JsonSchema = dict[str, Any]
# A model's name, or a function from messages, each with its "role" and "content", to the text of the reply.
ModelSpec = str | Callable[[list[dict[str, str]]], str | Awaitable[str]]

DEFAULT_CONCURRENCY = 8
# Reasoning counts against the cap, and can take thousands of tokens before the answer starts.
DEFAULT_MAX_OUTPUT_TOKENS = 4096

_KEY_VERSION = 1

_MESSAGE_OVERHEAD = 5  # in tokens

# Set for a text that is read by itself. Somebody waits for it, so a failing call is given up in seconds.
is_urgent: ContextVar[bool] = ContextVar("is_urgent", default=False)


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
    form: "Form | None" = None
    # For the embedded model only, which ends its reply once it has written this.
    end_after: str = ""
    # A reply without `logprobs` is of no use, so a model that has none is not paid again. No part of the key.
    needs_logprobs: bool = field(default=False, compare=False)
    # Makes each attempt in the place of the provider's `complete`, under the run's budget and retries all the same.
    sent_by: Callable[["Request"], Awaitable["Reply"]] | None = field(default=None, compare=False)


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

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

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


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply, and where it came from."""

    reply: Reply  # its usage is what it cost when it was made, also when it comes from the ledger
    model: str
    fallback: bool = False
    recorded: bool = False
    from_ledger: bool = False
    entry: int | None = None  # the reply's id in the ledger


class Model(ABC):
    """A provider writes `complete`, and a job calls `ask`. Between the two, a run puts its wrappers."""

    name: str  # as `--model` spells it
    # What else tells this model from another of its name: a URL without credentials, a fingerprint, or both.
    endpoint: str = ""
    traits: Traits = Traits()
    max_output_tokens: int = DEFAULT_MAX_OUTPUT_TOKENS
    concurrency: int = DEFAULT_CONCURRENCY
    fallback: "Model | None" = None  # takes over when this one can't be reached
    is_fallback: bool = False

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Make one attempt, with no retries. Failures are `ModelError`s."""

    async def ask(self, request: Request, *, step: str) -> Answer:
        """`step` names the part of the job that asks. It is part of the reply's key in the ledger."""
        return self.answer_of(await self.complete(request))

    async def recall(self, request: Request, *, step: str) -> Answer | None:
        """What `ask` would answer without a call."""
        return None

    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        """Store part of a larger reply as the answer to `request`. It adds nothing to the usage."""
        return

    async def on_reachable(self, work: Callable[["Model"], Awaitable[T]]) -> T:
        """Do `work` with this model, or else all of it again with its fallback: a request is written for one model."""
        try:
            return await work(self)
        except ModelUnavailable:
            if self.fallback is None:
                raise
        return await work(self.fallback)

    def answer_of(self, reply: Reply, *, from_ledger: bool = False, entry: int | None = None) -> Answer:
        return Answer(reply, self.name, self.is_fallback, self.traits.recorded, from_ledger, entry)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """The cost in US dollars of so many tokens, or None where it is unknown."""
        return 0.0

    @property
    def bare(self) -> "Model":
        """The provider's own model, without any wrapper."""
        return self

    async def aclose(self) -> None:
        return


_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def request_key(request: Request) -> str:
    """The name under which the reply is stored. Ledgers and recordings depend on it never changing.

    Fields at their default are left out, so adding one changes no stored key.
    """
    keyed = (one for one in fields(request) if one.compare)
    stated = {one.name: value for one in keyed if (value := getattr(request, one.name)) != one.default}
    stated["messages"] = [(message.role, message.content) for message in request.messages]
    if request.schema:
        stated["schema"] = _with_property_order(request.schema)
    if request.form:
        stated["form"] = _with_property_order(asdict(request.form))
    return f"{_KEY_VERSION}:{hashlib.sha256(_canonical(stated).encode('ascii')).hexdigest()}"


def _with_property_order(value: object, under: str = "") -> object:
    """Shield a schema's properties from sorting: a model writes them in the order given."""
    if isinstance(value, dict):
        inner = {key: one if isinstance(one, str) else _with_property_order(one, key) for key, one in value.items()}
        return [*inner.items()] if under == "properties" else inner
    return [*map(_with_property_order, value)] if isinstance(value, (list, tuple)) else value


def estimate_tokens(text: str) -> int:
    """A likely count for Spanish or English prose and JSON."""
    return round(len(text.encode("utf-8", "surrogatepass")) / 3.5)


def estimate_input_tokens(request: Request) -> int:
    return sum(estimate_tokens(part) + _MESSAGE_OVERHEAD for part in _parts(request))


def most_input_tokens(request: Request) -> int:
    """A count that no tokenizer passes, since a token is at least one byte."""
    return sum(len(part.encode("utf-8", "surrogatepass")) + _MESSAGE_OVERHEAD for part in _parts(request))


def _parts(request: Request) -> list[str]:
    schema = [json.dumps(request.schema)] if request.schema else []
    return [*(message.content for message in request.messages), request.prefill, *schema]
