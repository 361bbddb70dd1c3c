"""One record of a reply, held against the schema and the text."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from cotejar.core.model import Reply
from cotejar.records.checks.grounding import Grounding, ground
from cotejar.records.outcomes import Reason, Rejection
from cotejar.records.tidying import tidy
from cotejar.schemas.paths import Path, field_name, show_path, walk
from cotejar.schemas.problems import Problem
from cotejar.schemas.schema import Schema
from cotejar.text.source import Source

_QUOTED_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Claim:
    """What a model said, with personal data restored and before any validator changed it."""

    data: dict[str, Any] = field(repr=False)
    grounding: Grounding = field(repr=False)
    problems: list[Problem]
    reply: Reply = field(repr=False)

    @property
    def faults_of_form(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.mendable]

    def is_misshapen(self, path: Path) -> bool:
        """Whether a fault of form lies at or above `path`."""
        return any(path[: len(problem.path)] == problem.path for problem in self.faults_of_form if problem.path)


def examine(record: dict[str, Any], schema: Schema, source: Source, reply: Reply) -> Claim:
    data, strays = tidy(record, schema)
    misnamed = [
        Problem.at(path, "additionalProperties", "the schema has no such key", mendable=True)
        for path, value in strays.items()
        if any(stands_in(source, inner) for _, inner in walk(value))
    ]
    return Claim(data, ground(data, schema, source), [*schema.problems(data), *misnamed], reply)


def stands_in(source: Source, value: object) -> bool:
    if isinstance(value, str):
        return bool(source.find_text(value) or source.find_date(value))
    return isinstance(value, int | float) and not isinstance(value, bool) and bool(source.find_number(value))


def ungrounded(claim: Claim) -> Rejection | None:
    """A value of the wrong form is not looked for yet: "3 cajas" for a number may still be mended."""
    missing = [leaf for leaf in claim.grounding.missing if not claim.is_misshapen(leaf.path)]
    if not missing:
        return None
    causes = (f"{show_path(leaf.path)}: {quoted(leaf.value)} {claim.grounding.cause(leaf)}" for leaf in missing)
    return Rejection(Reason.NOT_IN_SOURCE, "; ".join(causes), field_name(missing[0].path))


def invalid(problems: list[Problem]) -> Rejection:
    # A value that is absent or misshapen may be the model's failing; one that breaks a rule is the text's.
    final = any(not problem.mendable and problem.keyword != "null" for problem in problems)
    detail = "; ".join(problem.message for problem in problems)
    return Rejection(Reason.INVALID, detail, field_name(problems[0].path) or None, final=final)


def about(record: dict[str, Any], rejection: Rejection) -> Rejection:
    """Where a text has several records, a rejection must say which it is about."""
    return replace(rejection, detail=f"{rejection.detail}, in {quoted(record)}")


def quoted(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
