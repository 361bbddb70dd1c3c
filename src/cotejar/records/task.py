"""What to extract, and by which rules."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypedDict, Unpack

from cotejar.core.errors import InputError
from cotejar.files.cases import Case, read_cases
from cotejar.records.tidying import tidy
from cotejar.schemas.loading import SchemaSource, load_record_schema
from cotejar.schemas.paths import show_path
from cotejar.schemas.schema import Schema

MAX_REPAIRS = 10
MAX_PACK = 100

CaseSource: TypeAlias = "str | os.PathLike[str] | Iterable[Case | Mapping[str, Any] | tuple[str, Any]]"


@dataclass(frozen=True, slots=True)
class Example:
    text: str = field(repr=False)
    records: tuple[dict[str, Any], ...] = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    schema: Schema
    examples: tuple[Example, ...] = ()
    instructions: str | None = field(default=None, repr=False)
    repairs: int = 1
    many: bool = False
    mask: bool = True
    pack: int = 1
    escalate: str | None = None
    # Any threshold, 0 included, makes hosted models give their token probabilities.
    min_confidence: float | None = None

    def __post_init__(self) -> None:
        _check_count("--repairs", self.repairs, 0, MAX_REPAIRS)
        _check_count("--pack", self.pack, 1, MAX_PACK)
        check_share("--min-confidence", self.min_confidence)
        for name, text in (("--instructions", self.instructions), ("--escalate", self.escalate)):
            if not isinstance(text, str | None):
                raise InputError(f"{name} must be text.")


class TaskOptions(TypedDict, total=False):
    instructions: str | None
    repairs: int
    many: bool
    mask: bool
    pack: int
    escalate: str | None
    min_confidence: float | None


def make_task(schema: SchemaSource, examples: "CaseSource | None" = None, **options: Unpack[TaskOptions]) -> Task:
    loaded = load_record_schema(schema)
    cases = [] if examples is None else load_cases(examples)
    return Task(loaded, tuple(_example(case, loaded, options.get("many", False)) for case in cases), **options)


def load_cases(source: CaseSource) -> list[Case]:
    """From a file, or from `{"text", "expected"}` mappings or `(text, expected)` pairs."""
    if isinstance(source, str | os.PathLike):
        return read_cases(os.fspath(source))
    return [_case(given, str(number)) for number, given in enumerate(source, 1)]


def check_share(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
        raise InputError(f"{name} is a share from 0 to 1, such as 0.05 for 5%.")


def _check_count(name: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}.")


def _case(given: object, number: str) -> Case:
    match given:
        case Case():
            return given
        case {"text": str(text), "expected": expected} | (str(text), expected):
            return Case(number, text, _plain(expected))
    raise InputError(f'Example or case {number} must be {{"text": ..., "expected": ...}} or a pair of the two.')


def _plain(expected: Any) -> Any:
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    try:
        return to_jsonable_python(expected, by_alias=True)
    except (PydanticSerializationError, ValueError):
        raise InputError("An example or case expects a value that JSON can't hold.") from None


def _example(case: Case, schema: Schema, many: bool) -> Example:
    expected = [] if case.expected is None else case.expected if isinstance(case.expected, list) else [case.expected]
    if len(expected) > 1 and not many:
        raise InputError(f"Example {case.id} holds several records. Add --many, or leave that example out.")
    records = []
    for record in expected:
        if not isinstance(record, dict):
            raise InputError(f"Example {case.id} must expect a record, a list of records or null.")
        data, strays = tidy(record, schema)
        # A null where a value is required shows the model not to invent one.
        faults = [(problem.path, problem.keyword) for problem in schema.problems(data) if problem.keyword != "null"]
        for path, rule in [*((path, "no such field") for path in strays), *faults]:
            raise InputError(f"Example {case.id} doesn't fit the schema at {show_path(path) or 'its top'} ({rule}).")
        records.append({name: data.get(name) for name in schema.fields})
    return Example(case.text, tuple(records))
