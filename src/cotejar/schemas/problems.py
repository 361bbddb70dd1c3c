"""What is wrong with a value, in words that a model can act on, and whether asking again could be honest."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cotejar.schemas.paths import Path, show_path, walk

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError

MAX_VALUE_DEPTH = 64
_MAX_MESSAGE = 500
_SURROGATE = re.compile("[\ud800-\udfff]")
_FORM_KEYWORDS = {"type", "pattern", "uniqueItems", "falseSchema", "propertyNames", "unevaluatedProperties"}
_FORMAT_SPELLINGS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ss±hh:mm", "time": "hh:mm:ss±hh:mm"}


@dataclass(frozen=True, slots=True)
class Problem:
    path: Path
    # A JSON Schema keyword; "null" for a value that the schema needs and the reply left null; "validator".
    keyword: str
    # It quotes the value, so it is for the model and the rejects file and never for a log or an exception.
    message: str = field(repr=False)
    # A matter of form. Where the value itself breaks a rule, a second reply could only pass by changing the facts.
    mendable: bool

    @classmethod
    def at(cls, path: Path, keyword: str, complaint: str, *, mendable: bool) -> "Problem":
        """A problem whose message names its place."""
        message = f"{show_path(path)}: {complaint}" if path else complaint
        if len(message) > _MAX_MESSAGE:
            message = f"{message[: _MAX_MESSAGE // 2]} … {message[-_MAX_MESSAGE // 2 :]}"
        return cls(path, keyword, message, mendable)


def json_problem(value: object) -> Problem | None:
    """What lenient parsers let through and a validator can't judge: it would take NaN for null."""
    for path, inner in walk(value):
        if len(path) > MAX_VALUE_DEPTH:
            return Problem.at(path[:1], "depth", f"nested more than {MAX_VALUE_DEPTH} deep", mendable=False)
        if any(isinstance(text, str) and _SURROGATE.search(text) for text in (inner, *path[-1:])):
            return Problem.at(path[:-1], "type", "a string holds half of a surrogate pair", mendable=True)
        if isinstance(inner, float) and not math.isfinite(inner):
            return Problem.at(path, "type", "not a finite number", mendable=True)
    return None


def explain(errors: Iterable["ValidationError"]) -> list[Problem]:
    problems = list(dict.fromkeys(problem for error in errors for problem in _explain(error)))
    # A null or a value of another type fails "enum" too, which adds nothing.
    mistyped = {problem.path for problem in problems if problem.keyword == "type"}
    return [problem for problem in problems if problem.keyword != "enum" or problem.path not in mistyped]


def _explain(error: "ValidationError") -> Iterator[Problem]:
    path, keyword, facts = tuple(error.instance_path), error.kind.name, error.kind.as_dict()
    if keyword == "required":
        complaint = "this key is missing; give null if the text doesn't state it"
        yield Problem.at((*path, facts["property"]), keyword, complaint, mendable=True)
    elif keyword == "additionalProperties":
        for name in facts["unexpected"]:
            yield Problem.at((*path, name), keyword, "the schema has no such key", mendable=True)
    elif error.instance is None and path:
        yield Problem.at(path, "null", "the schema needs a value here, and none was given", mendable=False)
    elif keyword in ("enum", "const"):
        yield _not_a_choice(error, facts["options"] if keyword == "enum" else [facts["expected_value"]])
    elif keyword == "format":
        spelling = _FORMAT_SPELLINGS.get(facts["format"])
        yield Problem.at(path, keyword, error.message + (f" ({spelling})" if spelling else ""), mendable=True)
    elif keyword in ("anyOf", "oneOf") and facts.get("context") and all(facts["context"]):
        yield from _explain_union(error, facts["context"])
    else:
        yield Problem.at(path, keyword, error.message, mendable=keyword in _FORM_KEYWORDS)


def _not_a_choice(error: "ValidationError", choices: list[object]) -> Problem:
    given, allowed = (json.dumps(value, ensure_ascii=False) for value in (error.instance, choices))
    complaint = f"{given} is not one of {allowed}; give null if none of them is what the text says"
    # A word may be another spelling of a choice; a number that isn't listed is another number.
    return Problem.at(tuple(error.instance_path), "enum", complaint, mendable=isinstance(error.instance, str))


def _explain_union(error: "ValidationError", branches: list[list["ValidationError"]]) -> list[Problem]:
    """The problems of the branch that was meant, so that 50 for an optional 1..20 is still a broken range."""
    path = tuple(error.instance_path)

    def here(branch: list["ValidationError"], keyword: str) -> list["ValidationError"]:
        return [inner for inner in branch if inner.kind.name == keyword and tuple(inner.instance_path) == path]

    typed = [branch for branch in branches if not here(branch, "type")]
    if not typed:
        kinds = dict.fromkeys(kind for branch in branches for kind in here(branch, "type")[0].kind.as_dict()["types"])
        complaint = f"{json.dumps(error.instance, ensure_ascii=False)} is not of type {' or '.join(kinds)}"
        return [Problem.at(path, "type", complaint, mendable=True)]
    constants = [inner.kind.as_dict()["expected_value"] for branch in typed for inner in here(branch, "const")]
    if len(constants) == len(typed):
        return [_not_a_choice(error, constants)]
    return explain(min(typed, key=lambda branch: (sum(inner.kind.name == "const" for inner in branch), len(branch))))
