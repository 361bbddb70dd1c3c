"""What became of one text."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, Literal, TypeVar

from cotejar.core.texts import Text

T = TypeVar("T")


class Reason(StrEnum):
    """Why a text, or one of its records, was not saved."""

    NO_RECORD = "no_record"
    INVALID = "invalid"
    NOT_IN_SOURCE = "not_in_source"
    UNCERTAIN = "uncertain"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    TOO_LONG = "too_long"
    EMPTY = "empty"


@dataclass(frozen=True, slots=True)
class Record(Generic[T]):
    """A record that passed every check."""

    # An instance of the Pydantic model, or `data` itself for any other schema.
    value: T = field(repr=False)
    # The same as plain JSON values, which is what a file gets.
    data: dict[str, Any] = field(repr=False)
    evidence: dict[str, Any] = field(repr=False)
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Rejection:
    reason: Reason
    # May quote the text, so it goes to the rejects file and the terminal, never to a log.
    detail: str = field(repr=False)
    field: str | None = None
    # The text itself decided the matter, so another model could only get round it by being wrong.
    final: bool = False


@dataclass(frozen=True, slots=True)
class Outcome(Generic[T]):
    """With `many`, a text can have both: the records that passed, and a rejection for each one that did not."""

    text: Text
    records: tuple[Record[T], ...] = ()
    rejections: tuple[Rejection, ...] = ()
    # What kept the text from an answer.
    pending: str | None = None
    # The model whose reply settled it.
    model: str | None = None
    escalated: bool = False
    fallback: bool = False
    recorded: bool = False
    # A person settled it, on the service's page.
    corrected: bool = False

    @property
    def id(self) -> str:
        return self.text.id

    @property
    def status(self) -> Literal["saved", "rejected", "pending"]:
        if self.pending is not None:
            return "pending"
        return "saved" if self.records else "rejected"

    @property
    def reason(self) -> Reason | None:
        return self.rejections[0].reason if self.rejections else None

    @property
    def field(self) -> str | None:
        return self.rejections[0].field if self.rejections else None

    @property
    def detail(self) -> str | None:
        return self.rejections[0].detail if self.rejections else None
