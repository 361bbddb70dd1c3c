"""What became of one text."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Self, TypeVar

from cotejar.core.phrases import Language, worded
from cotejar.core.texts import Text
from cotejar.records import objections as wording
from cotejar.records.objections import KINDS, Objection
from cotejar.records.objections import Reason as Reason

T = TypeVar("T")
ReadBy = Literal["reader", "model"]


@dataclass(frozen=True, slots=True)
class Record(Generic[T]):
    """A record that passed every check, unless `review` names fields."""

    # An instance of the Pydantic model, or `data` itself for any other schema.
    value: T = field(repr=False)
    # The same as plain JSON values, which is what a file gets.
    data: dict[str, Any] = field(repr=False)
    evidence: dict[str, Any] = field(repr=False)
    confidence: float | None = None
    # Under `keep_doubtful`, what spoke against it.
    objections: tuple[Objection, ...] = ()

    @property
    def review(self) -> list[str]:
        """The fields that a person should look at."""
        named = [path for one in self.objections for path in one.paths]
        return list(dict.fromkeys(named or self.data if self.objections else ()))


@dataclass(frozen=True, slots=True)
class Rejection:
    reason: Reason
    # May quote the text, so it goes to the rejects file and the terminal, never to a log.
    detail: str = field(repr=False)
    field: str | None = None
    # The text itself decided the matter, so another model could only get round it by being wrong.
    final: bool = False
    # The record as it was read.
    draft: dict[str, Any] | None = dataclasses.field(default=None, repr=False)
    objections: tuple[Objection, ...] = ()

    @classmethod
    def of(cls, objections: Sequence[Objection], draft: dict[str, Any] | None = None, *, many: bool = False) -> Self:
        """The first objection gives the reason. With `many`, the detail says which record it is about."""
        kinds = [KINDS[one.code] for one in objections]
        reason = kinds[0].reason
        final = any(kind.final for kind in kinds if kind.reason is reason)
        detail = wording.describe(objections, draft if many else None)
        return cls(reason, detail, objections[0].field, final, draft, tuple(objections))

    def worded(self, language: Language) -> str:
        """The detail in English ("en") or Spanish ("es"), for people who have no terminal."""
        return worded(self.detail, language)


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
    # A person's label settled it.
    corrected: bool = False
    # Whether a learnt reader or a language model settled it.
    read_by: ReadBy | None = None
    # The learnt reader found the text unlike those that it was taught from.
    unfamiliar: bool = False

    @property
    def id(self) -> str:
        return self.text.id

    @property
    def status(self) -> Literal["saved", "rejected", "pending"]:
        if self.pending is not None:
            return "pending"
        return "saved" if self.records else "rejected"

    @property
    def is_settled(self) -> bool:
        """Whether another reader could add nothing: whatever was refused, the text itself is the cause."""
        return all(KINDS[one.code].final for record in self.records for one in record.objections) and all(
            one.final or one.reason is Reason.NO_RECORD for one in self.rejections
        )

    @property
    def reason(self) -> Reason | None:
        return self.rejections[0].reason if self.rejections else None

    @property
    def field(self) -> str | None:
        return self.rejections[0].field if self.rejections else None

    @property
    def detail(self) -> str | None:
        return self.rejections[0].detail if self.rejections else None
