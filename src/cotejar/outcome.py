"""What became of one text: its records, and the objections to what was not saved."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, Literal, Self, TypeVar

from cotejar.errors import CotejarError
from cotejar.messages import Language, Phrase, for_people, joined, tr
from cotejar.schema.shapes import Path, show_path
from cotejar.text.folding import Span
from cotejar.text.message import Text

T = TypeVar("T")
ReadBy = Literal["reader", "model", "xml"]

# Every kind of objection, by its code.
KINDS: dict[str, "Kind"] = {}
_INDEX = re.compile(r"\[\d+\]")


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
    CONTRADICTED = "contradicted"
    INCOMPLETE = "incomplete"
    BROKEN_RULE = "broken_rule"
    NOT_IN_CATALOGUE = "not_in_catalogue"
    UNREADABLE = "unreadable"
    DUPLICATE = "duplicate"


@dataclass(frozen=True, slots=True)
class Objection:
    """One thing that speaks against a draft."""

    path: str  # such as "lines[0].item"; empty for the record as a whole
    code: str
    # JSON values. They may quote the text, so they never go to a log.
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    spans: tuple[Span, ...] = ()

    @property
    def field(self) -> str | None:
        """Its path without list positions, under which rejects are counted."""
        return _INDEX.sub("", self.path).removeprefix(".") or None

    @property
    def paths(self) -> list[str]:
        """Of every value that it is about."""
        values = self.params.get("values")
        return [*values] if isinstance(values, dict) else [self.path] * bool(self.path)

    def as_json(self) -> dict[str, Any]:
        return {"path": self.path, "code": self.code, "params": dict(self.params), "spans": [*map(list, self.spans)]}


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of objection, defined beside whatever raises it. Its code is stored and public, so it never changes.

    Its wording is filled with the objection's parameters.
    """

    code: str
    reason: Reason
    wording: Phrase
    # What a terminal adds, such as the option to pass.
    hint: str = ""
    # The text itself decided the matter, so another reader could only get round it by being wrong.
    final: bool = False

    def __post_init__(self) -> None:
        if KINDS.setdefault(self.code, self) != self:
            raise ValueError(f"Two kinds of objection have the code {self.code}.")

    def at(self, path: Path = (), spans: Iterable[Span] = (), **params: Any) -> Objection:
        return Objection(show_path(path), self.code, params, tuple(spans))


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
    # Of each field, from a reader that can tell. The ledger doesn't keep them.
    confidences: Mapping[str, float] = field(default_factory=dict, repr=False, compare=False)

    @property
    def review(self) -> list[str]:
        """The fields that a person should look at."""
        return _doubted(self.data, self.objections)

    @property
    def sure(self) -> dict[str, Any]:
        return sure_values(self.data, self.objections)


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
    confidences: Mapping[str, float] = dataclasses.field(default_factory=dict, repr=False, compare=False)

    @property
    def review(self) -> list[str]:
        return _doubted(self.draft or {}, self.objections)

    @property
    def sure(self) -> dict[str, Any]:
        return sure_values(self.draft or {}, self.objections)

    @classmethod
    def of(cls, objections: Sequence[Objection], draft: dict[str, Any] | None = None, *, many: bool = False) -> Self:
        """The first objection gives the reason. With `many`, the detail says which record it is about."""
        kinds = [KINDS[one.code] for one in objections]
        reason = kinds[0].reason
        final = any(kind.final for kind in kinds if kind.reason is reason)
        detail = describe(objections, draft if many else None)
        return cls(reason, detail, objections[0].field, final, draft, tuple(objections))

    def worded(self, language: Language) -> str:
        """The detail in English ("en") or Spanish ("es"), for people who have no terminal."""
        return for_people(self.detail, language)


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
    # The code of the text's language, if denials and corrections are not known in it.
    unchecked_language: str | None = None
    # The error that `pending` tells of, where this process met it.
    error: CotejarError | None = dataclasses.field(default=None, compare=False, repr=False)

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


def sure_values(record: Mapping[str, Any], objections: Sequence[Objection]) -> dict[str, Any]:
    """The fields that nothing speaks against. What speaks against the record as a whole leaves none."""
    paths = [path for one in objections for path in one.paths or [""]]
    return {
        name: value
        for name, value in record.items()
        if not any(path in ("", name) or path.startswith((f"{name}.", f"{name}[")) for path in paths)
    }


def _doubted(record: Mapping[str, Any], objections: Sequence[Objection]) -> list[str]:
    named = [path for one in objections for path in one.paths]
    return list(dict.fromkeys(named or record if objections else ()))


def describe(objections: Sequence[Objection], record: object = None) -> Phrase:
    """`record` is named where a text has several. A parameter `part` places an objection in a long text."""
    detail = joined("; ", map(_wording, objections))
    if record is not None and not any("record" in one.params for one in objections):
        detail += tr(", in {record!j}", record=record)
    if part := objections[0].params.get("part"):
        start, end = part
        detail += tr(" (in characters {start:,} to {end:,})", start=start, end=end)
    return detail


def _wording(objection: Objection) -> Phrase:
    kind, place = KINDS[objection.code], f"{objection.path}: " * bool(objection.path)
    wording = place + kind.wording.format(**objection.params)
    return (wording + kind.hint).on_page(wording) if kind.hint else wording
