"""Why a draft is not saved: as data, and in words."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from string import Formatter
from typing import Any

from cotejar.core.phrases import Phrase
from cotejar.schemas.paths import Path, show_path
from cotejar.text.spans import Span

_QUOTED_CHARACTERS = 200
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


KINDS: dict[str, "Kind"] = {}


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of objection, defined beside whatever raises it. Its code is stored and public, so it never changes.

    In a wording, `{name}` is a parameter, `{name!r}` the same as JSON, and `{name!a}` a list of those joined by "and".
    """

    code: str
    reason: Reason
    en: str
    es: str
    # What a terminal adds to the English, such as the option to pass.
    hint: str = ""
    # The text itself decided the matter, so another reader could only get round it by being wrong.
    final: bool = False

    def __post_init__(self) -> None:
        if KINDS.setdefault(self.code, self) != self:
            raise ValueError(f"Two kinds of objection have the code {self.code}.")

    def at(self, path: Path = (), spans: Iterable[Span] = (), **params: Any) -> Objection:
        return Objection(show_path(path), self.code, params, tuple(spans))


def describe(objections: Sequence[Objection], record: object = None) -> Phrase:
    """`record` is named where a text has several. A parameter `part` places an objection in a long text."""
    detail = Phrase(*("; ".join(parts) for parts in zip(*map(_wordings, objections), strict=True)))
    if record is not None and not any("record" in one.params for one in objections):
        detail += Phrase(f", in {quoted(record)}", f", en {quoted(record)}", f", in {quoted(record)}")
    if part := objections[0].params.get("part"):
        start, end = part
        detail += Phrase(f" (in characters {start:,} to {end:,})", f" (caracteres {start} a {end})")
    return detail


def _wordings(objection: Objection) -> tuple[str, str, str]:
    kind, place = KINDS[objection.code], f"{objection.path}: " * bool(objection.path)
    english = place + _ENGLISH.format(kind.en, **objection.params)
    return english + kind.hint, place + _SPANISH.format(kind.es, **objection.params), english


def quoted(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"


class _Words(Formatter):
    def __init__(self, joiner: str) -> None:
        self._joiner = joiner

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion == "a":
            return self._joiner.join(map(quoted, value))
        return quoted(value) if conversion else value


_ENGLISH, _SPANISH = _Words(" and "), _Words(" y ")
