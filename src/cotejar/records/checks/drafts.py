"""A record as a reader gave it, before anything is decided."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cotejar.records.checks.grounding import Grounding, ground, without_unstated_zones
from cotejar.records.objections import Objection
from cotejar.records.tidying import tidy
from cotejar.schemas.paths import Path, walk
from cotejar.schemas.problems import Problem
from cotejar.schemas.schema import Schema
from cotejar.text.source import Source
from cotejar.text.spans import Span


@dataclass(frozen=True, slots=True, eq=False)
class Draft:
    """Its values have their personal data restored, and no validator has changed them."""

    data: dict[str, Any] = field(repr=False)
    # Where each value stands in the text.
    grounding: Grounding = field(repr=False)
    problems: list[Problem]
    # How sure the reader is of a value, and at `()` of the whole. Empty for a reader that can't tell.
    confidences: Mapping[Path, float] = field(default_factory=dict)
    # What the reader itself holds against it.
    objections: tuple[Objection, ...] = ()
    # Read from one chunk of a long text.
    is_partial: bool = False

    @property
    def source(self) -> Source:
        return self.grounding.source

    @property
    def confidence(self) -> float | None:
        return min(self.confidences.values(), default=None)

    def spans(self, path: Path) -> list[Span]:
        """Of the value at `path`, or of those within it."""
        if match := self.grounding.found.get(path):
            return [(match.start, match.end)]
        return [(one.start, one.end) for at, one in self.grounding.found.items() if at[: len(path)] == path]

    @property
    def faults_of_form(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.mendable]

    def is_misshapen(self, path: Path) -> bool:
        """Whether a fault of form lies at or above `path`."""
        return any(path[: len(problem.path)] == problem.path for problem in self.faults_of_form if problem.path)


def make_draft(
    record: dict[str, Any],
    schema: Schema,
    source: Source,
    confidences: Mapping[Path, float] | None = None,
    places: Mapping[Path, Span] | None = None,
) -> Draft:
    """`places` are where the reader says that it took each value, which is believed only if the value stands there."""
    data, strays = tidy(record, schema)
    data = without_unstated_zones(data, schema, source)
    misnamed = [
        Problem.at(path, "additionalProperties", "the schema has no such key", mendable=True)
        for path, value in strays.items()
        if any(stands_in(source, inner) for _, inner in walk(value))
    ]
    return Draft(data, ground(data, schema, source, places), [*schema.problems(data), *misnamed], confidences or {})


def stands_in(source: Source, value: object) -> bool:
    if isinstance(value, str):
        return bool(source.find_text(value) or source.find_date(value))
    return isinstance(value, int | float) and not isinstance(value, bool) and bool(source.find_number(value))
