"""A schema as the rest of Cotejar sees it, whatever it was written in."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial, reduce
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from cotejar.errors import SchemaError
from cotejar.messages import tr
from cotejar.model import JsonSchema
from cotejar.schema.decoding import decoding_form
from cotejar.schema.shapes import (
    Forms,
    Path,
    Variants,
    branches_meant,
    children,
    excess_tries,
    fitting,
    is_nullable,
    members,
    show_path,
    subschemas,
    walk,
)
from cotejar.util.values import SURROGATE

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

    from cotejar.schema.rules import Additions, Arithmetic, RuleVerdict

# The checks that take the place of JSON Schema's own for some formats.
Formats = dict[str, Callable[[str], bool]]

MAX_SCHEMA_CHARACTERS = 1_000_000
MAX_SCHEMA_DEPTH = 100
# Each try of a branch that fails is kept, with a copy of the value.
_EXPLAINED_TRIES, _EXPLAINED_DEPTH = 2_000, 10
MAX_VALUE_DEPTH = 64
_MAX_MESSAGE = 500
_FORM_KEYWORDS = {"type", "pattern", "uniqueItems", "falseSchema", "propertyNames", "unevaluatedProperties"}
_FORMAT_SPELLINGS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ss±hh:mm", "time": "hh:mm:ss±hh:mm"}


@dataclass(frozen=True, slots=True)
class SchemaProblem:
    """What is wrong with a value, in words that a model can act on."""

    path: Path
    # A JSON Schema keyword; "null" for a value that the schema needs and the reply left null; "validator".
    keyword: str
    # It quotes the value, so it is for the model and the rejects file and never for a log or an exception.
    message: str = field(repr=False)
    # A matter of form. Where the value itself breaks a rule, a second reply could only pass by changing the facts.
    mendable: bool

    @classmethod
    def at(cls, path: Path, keyword: str, complaint: str, *, mendable: bool) -> "SchemaProblem":
        """A problem whose message names its place."""
        message = f"{show_path(path)}: {complaint}" if path else complaint
        if len(message) > _MAX_MESSAGE:
            message = f"{message[: _MAX_MESSAGE // 2]} … {message[-_MAX_MESSAGE // 2 :]}"
        return cls(path, keyword, message, mendable)


@dataclass(frozen=True, slots=True)
class Field:
    kinds: frozenset[str]  # JSON Schema's type names, without "null"
    choices: tuple[Any, ...] | None = None  # without null
    format: str | None = None
    nullable: bool = False
    required: bool = False
    derived: bool = False  # not copied from the text, so not looked for in it
    description: str | None = None
    ordered: bool = False  # a tuple, whose items have their own places
    defaults: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True)
class Leaf:
    path: Path
    value: str | int | float | bool = field(repr=False)
    field: Field


class Shape:
    """What the schema says of one place. Every record asks for the same places, so they are made once."""

    def __init__(self, variants: Variants, required: bool, within_derived: bool, nullable: bool) -> None:
        self.variants, self._within_derived = variants, within_derived
        valued = [variant for variant in variants if variant.kinds != {"null"}]
        is_listed = bool(valued) and all(variant.choices is not None for variant in valued)
        choices = (choice for variant in valued for choice in variant.choices or () if choice is not None)
        formats = {variant.first("format") for variant in valued}
        self.field = Field(
            kinds=frozenset(kind for variant in valued for kind in variant.kinds) - {"null"},
            choices=tuple(choices) if is_listed else None,
            format=formats.pop() if len(formats) == 1 else None,
            nullable=nullable or is_nullable(variants),
            required=required,
            derived=within_derived or (bool(valued) and all(variant.first("x-derived") for variant in valued)),
            description=next(filter(None, (variant.first("description") for variant in variants)), None),
            ordered=any(variant.first_items for variant in valued),
            defaults=tuple(default for variant in variants for default in variant.all("default")),
        )

    @lru_cache(maxsize=4096)  # noqa: B019 - it is bounded
    def child(self, step: str | int) -> "Shape":
        objects = (variant for variant in self.variants if "object" in variant.kinds)
        required = isinstance(step, int) or all(step in variant.required for variant in objects)
        return _shape(children(self.variants, step), required, self.field.derived, False)

    def fitted(self, value: object, among: Variants | None = None) -> "Shape":
        """With only the variants that the value belongs to."""
        if len(self.variants) == 1:
            return self
        fit = fitting(among or self.variants, value)
        return _shape(fit, self.field.required, self._within_derived, self.field.nullable)


_shape = lru_cache(maxsize=1024)(Shape)


class Schema:
    def __init__(
        self,
        document: Mapping[str, Any],
        additions: "Additions | None" = None,
        formats: Formats | None = None,
    ) -> None:
        self.json = _plain_copy(document)
        self._formats, self._additions = formats, additions
        # First, because it names the place of a bad reference and the validator doesn't.
        forms = Forms(self.json)
        self._validator = _compile(self.json, formats)
        root = forms.of([self.json])
        self._arithmetic = _arithmetic_of(self.json, root, additions)
        self.shape = Shape(root, True, False, False)
        # The keys that are worked out and not read, each with the fields that lead to its object.
        self.added = tuple(self._arithmetic.added) if self._arithmetic else ()
        self.decoding = decoding_form(root)
        self.fields = {name: self.field_at((name,)) for name in self.keys_at(())}
        self.columns = (*self.fields, *(path[0] for path in self.added if len(path) == 1))
        # The fields that tell one record from another.
        self.unique = self._known_columns((additions and additions.unique) or self.json.get("x-unique", ()))
        self.is_invoice = self.json.get("x-document") == "invoice"

    def _known_columns(self, given: Any) -> tuple[str, ...]:
        listed = given if isinstance(given, list | tuple) else [given]
        names = tuple(name.strip() for one in listed for name in str(one).split(","))
        for name in names:
            if name not in self.columns or (name in self.fields and self.fields[name].kinds <= {"array", "object"}):
                raise SchemaError(tr("Records can't be unique by {name!r}, which is no field of one value.", name=name))
        return names

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.json, self._additions, self._formats)

    def extended(self, additions: "Additions") -> "Schema":
        return Schema(self.json, additions, self._formats)

    def with_local_times(self) -> "Schema":
        """JSON Schema's formats demand a time zone, which a message seldom gives."""
        formats: Formats = {name: partial(_is_local_or_zoned, name) for name in ("date-time", "time")}
        return self if self._formats else Schema(self.json, self._additions, formats)

    @property
    def fingerprint(self) -> str:
        given = self._additions
        added = given and [given.rules, given.computed, given.lookups]
        return json.dumps([self.json, added], default=attrgetter("fingerprint"))

    def field_at(self, path: Path) -> Field:
        """What the schema says of a place, such as `("lines", 0, "item")`."""
        return reduce(Shape.child, path, self.shape).field

    def keys_at(self, path: Path) -> dict[str, bool]:
        """The keys that are declared for the object at a place, and whether each is required."""
        shape = reduce(Shape.child, path, self.shape)
        return {name: shape.child(name).field.required for variant in shape.variants for name in variant.properties}

    def problems(self, value: object) -> list[SchemaProblem]:
        """Everything that keeps the value from being valid; nothing for a valid one."""
        if problem := json_problem(value):
            return [problem]
        if not self._arithmetic or not self.added:
            return self._problems(value)
        whole = self._arithmetic.work_out(value, only_declared=True)
        problems, worked = self._problems(whole.value), whole.added
        # A fault in what is read comes first, and may well be the cause of one in what is worked out.
        if in_what_is_read := [problem for problem in problems if problem.path not in worked]:
            return in_what_is_read
        failed = (path for path in worked if not worked[path])
        unworkable = [SchemaProblem.at(path, "x-compute", "it can't be worked out", mendable=False) for path in failed]
        return unworkable + [replace(problem, mendable=False) for problem in problems if worked[problem.path]]

    def verdicts(self, value: object) -> "Iterable[RuleVerdict]":
        """On each of its rules, for a valid value."""
        return self._arithmetic.work_out(value).verdicts() if self._arithmetic else ()

    def completed(self, value: Any, *, only_declared: bool = False) -> Any:
        """With its computed fields and its catalogues' columns, or only those that the schema itself declares."""
        if not self._arithmetic or not self.added:
            return value
        return self._arithmetic.work_out(value, only_declared=only_declared).value

    def _problems(self, value: object) -> list[SchemaProblem]:
        if self._validator.is_valid(value):
            return []
        validator, variants = self._validator, self.shape.variants
        if excess_tries(value, variants) > _EXPLAINED_TRIES or any(len(at) > _EXPLAINED_DEPTH for at, _ in walk(value)):
            validator = _validator_for(branches_meant(value, variants), self._formats)
        return [
            # A flag that nothing mentions is false, so asking again invents nothing.
            replace(problem, message=f"{problem.message}; it is false unless the text says otherwise", mendable=True)
            if problem.keyword == "null" and self.field_at(problem.path).kinds == {"boolean"}
            else problem
            for problem in _problems_in(validator.iter_errors(value))
        ] or [SchemaProblem.at((), "anyOf", "it fits none of the forms that the schema allows", mendable=False)]

    def build(self, value: Any) -> Any:
        """What a program gets for a valid value: an instance of the Pydantic model, or the value itself."""
        return self.completed(value)

    def dump(self, value: Any, built: Any = None) -> Any:
        """What a file gets for a value, perhaps `built` already: JSON, after a model's validators and defaults."""
        return self.completed(value)

    def leaves(self, value: object) -> Iterator[Leaf]:
        """Every scalar of the value but the nulls, in order."""
        return _leaves(value, (), self.shape)


def _arithmetic_of(document: JsonSchema, root: Variants, additions: "Additions | None") -> "Arithmetic | None":
    if not additions and not any("x-rules" in node or "x-compute" in node for node, _, _ in subschemas(document)):
        return None
    from cotejar.schema.rules import Additions, Arithmetic

    return Arithmetic(root, additions or Additions())


def _plain_copy(document: Mapping[str, Any]) -> JsonSchema:
    for count, (path, _) in enumerate(walk(dict(document))):
        if len(path) > MAX_SCHEMA_DEPTH:
            message = tr("The schema nests more than {most} deep, under {path}.")
            raise SchemaError(message.format(most=MAX_SCHEMA_DEPTH, path=show_path(path[:4])))
        if count > MAX_SCHEMA_CHARACTERS:
            raise too_large()
    try:
        text = json.dumps(dict(document), ensure_ascii=False, allow_nan=False)
        text.encode()
    except (TypeError, ValueError) as error:
        raise SchemaError(tr("The schema is not plain JSON: {error}.", error=error)) from None
    if len(text) > MAX_SCHEMA_CHARACTERS:
        raise too_large()
    return dict(json.loads(text))


def too_large() -> SchemaError:
    return SchemaError(tr("The schema is longer than {most:,} characters.", most=MAX_SCHEMA_CHARACTERS))


def _validator_for(document: JsonSchema | bool, formats: Formats | None) -> "Validator":
    import jsonschema_rs

    return jsonschema_rs.validator_for(document, formats=formats, validate_formats=True, offline=True)


@lru_cache
def _format_validator(name: str) -> "Validator":
    return _validator_for({"format": name}, None)


def _is_local_or_zoned(name: str, text: str) -> bool:
    return any(map(_format_validator(name).is_valid, (text, f"{text}Z")))


def _compile(document: JsonSchema, formats: Formats | None) -> "Validator":
    import jsonschema_rs

    for node, place, _ in subschemas(document):
        if not isinstance(node.get("x-derived", False), bool):
            key = show_path((*place, "x-derived"))
            raise SchemaError(tr("The schema's {key} must be true or false, unquoted.", key=key))
    try:
        return _validator_for(document, formats)
    except jsonschema_rs.ValidationError as error:
        path, why = tuple(error.instance_path), error.message
        if path[-1:] == ("type",):
            why = tr("a type is one of string, integer, number, boolean, object, array and null")
        if not path:
            raise SchemaError(tr("The schema is not valid at its top level: {why}.", why=why)) from None
        raise SchemaError(tr("The schema is not valid at {path}: {why}.", path=show_path(path), why=why)) from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(tr("The schema is not valid: {error}.", error=error)) from None


def _leaves(value: object, path: Path, shape: Shape) -> Iterator[Leaf]:
    shape = shape.fitted(value)
    if isinstance(value, str | int | float):
        yield Leaf(path, value, shape.field)
    for step, inner in members(value):
        if inner is not None:
            yield from _leaves(inner, (*path, step), shape.child(step))


def json_problem(value: object, path: Path = ()) -> SchemaProblem | None:
    """What lenient parsers let through and a validator can't judge: it would take NaN for null."""
    if len(path) > MAX_VALUE_DEPTH:
        return SchemaProblem.at(path[:1], "depth", f"nested more than {MAX_VALUE_DEPTH} deep", mendable=False)
    for text in (value, *path[-1:]):
        if isinstance(text, str) and not text.isascii() and SURROGATE.search(text):
            return SchemaProblem.at(path[:-1], "type", "a string holds half of a surrogate pair", mendable=True)
    if isinstance(value, float) and not math.isfinite(value):
        return SchemaProblem.at(path, "type", "not a finite number", mendable=True)
    for step, inner in members(value):
        if problem := json_problem(inner, (*path, step)):
            return problem
    return None


def _problems_in(errors: Iterable["ValidationError"]) -> list[SchemaProblem]:
    problems = list(dict.fromkeys(problem for error in errors for problem in _problems_of(error)))
    # A null or a value of another type fails "enum" too, which adds nothing.
    mistyped = {problem.path for problem in problems if problem.keyword == "type"}
    return [problem for problem in problems if problem.keyword != "enum" or problem.path not in mistyped]


def _problems_of(error: "ValidationError") -> Iterator[SchemaProblem]:
    path, keyword, facts = tuple(error.instance_path), error.kind.name, error.kind.as_dict()
    if keyword == "required":
        complaint = "this key is missing; give null if the text doesn't state it"
        yield SchemaProblem.at((*path, facts["property"]), keyword, complaint, mendable=True)
    elif keyword == "additionalProperties":
        for name in facts["unexpected"]:
            yield SchemaProblem.at((*path, name), keyword, "the schema has no such key", mendable=True)
    elif error.instance is None and path:
        yield SchemaProblem.at(path, "null", "the schema needs a value here, and none was given", mendable=False)
    elif keyword in ("enum", "const"):
        yield _not_a_choice(error, facts["options"] if keyword == "enum" else [facts["expected_value"]])
    elif keyword == "format":
        spelling = _FORMAT_SPELLINGS.get(facts["format"])
        yield SchemaProblem.at(path, keyword, error.message + (f" ({spelling})" if spelling else ""), mendable=True)
    elif keyword in ("anyOf", "oneOf") and facts.get("context") and all(facts["context"]):
        yield from _problems_of_union(error, facts["context"])
    else:
        yield SchemaProblem.at(path, keyword, error.message, mendable=keyword in _FORM_KEYWORDS)


def _not_a_choice(error: "ValidationError", choices: list[object]) -> SchemaProblem:
    given, allowed = (json.dumps(value, ensure_ascii=False) for value in (error.instance, choices))
    complaint = f"{given} is not one of {allowed}; give null if none of them is what the text says"
    # A word may be another spelling of a choice; a number that isn't listed is another number.
    return SchemaProblem.at(tuple(error.instance_path), "enum", complaint, mendable=isinstance(error.instance, str))


def _problems_of_union(error: "ValidationError", branches: list[list["ValidationError"]]) -> list[SchemaProblem]:
    """The problems of the branch that was meant, so that 50 for an optional 1..20 is still a broken range."""
    path = tuple(error.instance_path)

    def here(branch: list["ValidationError"], keyword: str) -> list["ValidationError"]:
        return [inner for inner in branch if inner.kind.name == keyword and tuple(inner.instance_path) == path]

    typed = [branch for branch in branches if not here(branch, "type")]
    if not typed:
        kinds = dict.fromkeys(kind for branch in branches for kind in here(branch, "type")[0].kind.as_dict()["types"])
        complaint = f"{json.dumps(error.instance, ensure_ascii=False)} is not of type {' or '.join(kinds)}"
        return [SchemaProblem.at(path, "type", complaint, mendable=True)]
    constants = [inner.kind.as_dict()["expected_value"] for branch in typed for inner in here(branch, "const")]
    if len(constants) == len(typed):
        return [_not_a_choice(error, constants)]
    return _problems_in(
        min(typed, key=lambda branch: (sum(inner.kind.name == "const" for inner in branch), len(branch)))
    )
