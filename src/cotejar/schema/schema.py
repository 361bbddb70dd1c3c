"""A schema as the rest of Cotejar sees it, whatever it was written in."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial, reduce
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from cotejar.errors import SchemaError
from cotejar.messages import tr
from cotejar.model import JsonSchema
from cotejar.schema.decoding import decoding_form
from cotejar.schema.shapes import (
    Path,
    Shapes,
    Variant,
    Variants,
    children,
    fitting,
    is_nullable,
    members,
    resolve_references,
    show_path,
    subschemas,
    walk,
)
from cotejar.schema.unions import Branching, branches_meant

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

    from cotejar.schema.rules import Additions, Arithmetic, RuleVerdict


MAX_SCHEMA_CHARACTERS = 1_000_000
MAX_SCHEMA_DEPTH = 100
# Past this, a float no longer says which integer was written.
_EXACT_INTEGERS = 2**53
# Each try of a branch that fails is kept, with a copy of the value.
_EXPLAINED_TRIES = 2_000
MAX_VALUE_DEPTH = 64
_MAX_MESSAGE = 500
_SURROGATE = re.compile("[\ud800-\udfff]")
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


class Schema:
    def __init__(
        self,
        document: Mapping[str, Any],
        additions: "Additions | None" = None,
        formats: dict[str, Callable[[str], bool]] | None = None,
    ) -> None:
        self.json = _plain_copy(document)
        self._formats = formats
        self._validator = _compile(self.json, formats)
        root = Shapes(self.json).of([self.json])
        self._variants: Variants = root.variants
        self._additions = additions
        self._arithmetic = _arithmetic_of(self.json, root.variants, additions)
        # The keys that are worked out and not read, each with the fields that lead to its object.
        self.added = tuple(self._arithmetic.added) if self._arithmetic else ()
        self.decoding = decoding_form(root)
        names = dict.fromkeys(name for variant in self._variants for name in variant.properties)
        self.fields = {name: self.field_at((name,)) for name in names}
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
        formats: dict[str, Callable[[str], bool]] = {
            name: partial(_is_local_or_zoned, name) for name in ("date-time", "time")
        }
        return self if self._formats else Schema(self.json, self._additions, formats)

    @property
    def fingerprint(self) -> str:
        given = self._additions
        added = given and [given.rules, given.computed, given.lookups]
        return json.dumps([self.json, added], default=attrgetter("fingerprint"))

    def field_at(self, path: Path) -> Field:
        """What the schema says of a place, such as `("lines", 0, "item")`."""
        variants: Variants = self._variants
        found = _describe(tuple(variants), required=True, derived=False)
        for step in path:
            required = _requires(variants, step)
            variants = children(variants, step)
            found = _describe(tuple(variants), required=required, derived=found.derived)
        return found

    def keys_at(self, path: Path) -> dict[str, bool]:
        """The keys that are declared for the object at a place, and whether each is required."""
        variants: Variants = reduce(children, path, self._variants)
        return {name: _requires(variants, name) for variant in variants for name in variant.properties}

    def problems(self, value: object) -> list[SchemaProblem]:
        """Everything that keeps the value from being valid; nothing for a valid one."""
        if problem := json_problem(value):
            return [problem]
        if not self._arithmetic or not self.added:
            return self._problems(value)
        whole, worked = self._arithmetic.completed(value, only_declared=True)
        problems = self._problems(whole)
        # A fault in what is read comes first, and may well be the cause of one in what is worked out.
        if in_what_is_read := [problem for problem in problems if problem.path not in worked]:
            return in_what_is_read
        failed = (path for path in worked if not worked[path])
        unworkable = [SchemaProblem.at(path, "x-compute", "it can't be worked out", mendable=False) for path in failed]
        return unworkable + [replace(problem, mendable=False) for problem in problems if worked[problem.path]]

    def verdicts(self, value: object) -> "Iterable[RuleVerdict]":
        """On each of its rules, for a valid value."""
        return self._arithmetic.verdicts(value) if self._arithmetic else ()

    def completed(self, value: Any, *, only_declared: bool = False) -> Any:
        """With its computed fields and its catalogues' columns, or only those that the schema itself declares."""
        if not self._arithmetic or not self.added:
            return value
        return self._arithmetic.completed(value, only_declared=only_declared)[0]

    def _problems(self, value: object) -> list[SchemaProblem]:
        if self._validator.is_valid(value):
            return []
        return [
            # A flag that nothing mentions is false, so asking again invents nothing.
            replace(problem, message=f"{problem.message}; it is false unless the text says otherwise", mendable=True)
            if problem.keyword == "null" and self.field_at(problem.path).kinds == {"boolean"}
            else problem
            for problem in self._explain(value)
        ]

    def _explain(self, value: object) -> list[SchemaProblem]:
        if self._branching.excess(value) <= _EXPLAINED_TRIES:
            problems = _problems_in(self._validator.iter_errors(value))
        else:
            meant = _validator_for(branches_meant(value, self._variants), self._formats)
            problems = _problems_in(meant.iter_errors(value))
        return problems or [
            SchemaProblem.at((), "anyOf", "it fits none of the forms that the schema allows", mendable=False)
        ]

    @cached_property
    def _branching(self) -> Branching:
        return Branching(self.json)

    def normalise(self, value: Any) -> Any:
        """A copy without the differences of form that need no second reply. It never changes a fact or a type."""
        return _normalise(value, self._variants, MAX_VALUE_DEPTH)

    def build(self, value: Any) -> Any:
        """What a program gets for a valid value: an instance of the Pydantic model, or the value itself."""
        return self.completed(value)

    def dump(self, value: Any, built: Any = None) -> Any:
        """What a file gets for a value, perhaps `built` already: JSON, after a model's validators and defaults."""
        return self.completed(value)

    def leaves(self, value: object) -> Iterator[Leaf]:
        """Every scalar of the value but the nulls, in order."""
        return _leaves(value, (), self._variants, required=True, derived=False)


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
    copy: JsonSchema = json.loads(text)
    return copy


def too_large() -> SchemaError:
    return SchemaError(tr("The schema is longer than {most:,} characters.", most=MAX_SCHEMA_CHARACTERS))


def _validator_for(document: JsonSchema | bool, formats: dict[str, Callable[[str], bool]] | None) -> "Validator":
    import jsonschema_rs

    return jsonschema_rs.validator_for(document, formats=formats, validate_formats=True, offline=True)


@lru_cache
def _format_validator(name: str) -> "Validator":
    return _validator_for({"format": name}, None)


def _is_local_or_zoned(name: str, text: str) -> bool:
    return any(map(_format_validator(name).is_valid, (text, f"{text}Z")))


def _compile(document: JsonSchema, formats: dict[str, Callable[[str], bool]] | None) -> "Validator":
    import jsonschema_rs

    try:
        # First, because it names the place of a bad reference and the validator doesn't.
        resolve_references(document)
        for node, place, _ in subschemas(document):
            if not isinstance(node.get("x-derived", False), bool):
                key = show_path((*place, "x-derived"))
                raise SchemaError(tr("The schema's {key} must be true or false, unquoted.", key=key))
        return _validator_for(document, formats)
    except SchemaError:
        raise
    except jsonschema_rs.ValidationError as error:
        path, why = tuple(error.instance_path), error.message
        if path[-1:] == ("type",):
            why = tr("a type is one of string, integer, number, boolean, object, array and null")
        if not path:
            raise SchemaError(tr("The schema is not valid at its top level: {why}.", why=why)) from None
        raise SchemaError(tr("The schema is not valid at {path}: {why}.", path=show_path(path), why=why)) from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(tr("The schema is not valid: {error}.", error=error)) from None


def _requires(variants: Variants, step: str | int) -> bool:
    return isinstance(step, int) or all(step in variant.required for variant in variants if "object" in variant.kinds)


def _is_derived(variants: Variants) -> bool:
    valued = [variant for variant in variants if variant.kinds != {"null"}]
    return bool(valued) and all(variant.first("x-derived") is True for variant in valued)


@lru_cache(maxsize=1024)
def _describe(variants: tuple[Variant, ...], *, required: bool, derived: bool, nullable: bool = False) -> Field:
    valued = [variant for variant in variants if variant.kinds != {"null"}]
    listed = bool(valued) and all(variant.choices is not None for variant in valued)
    choices = (choice for variant in valued for choice in variant.choices or () if choice is not None)
    formats = {variant.first("format") for variant in valued}
    return Field(
        kinds=frozenset(kind for variant in valued for kind in variant.kinds) - {"null"},
        choices=tuple(choices) if listed else None,
        format=formats.pop() if len(formats) == 1 else None,
        nullable=nullable or is_nullable(variants),
        required=required,
        derived=derived or _is_derived(variants),
        description=next(filter(None, (variant.first("description") for variant in variants)), None),
        ordered=any(variant.first_items for variant in valued),
        defaults=tuple(default for variant in variants for default in variant.all("default")),
    )


def _leaves(value: object, path: Path, variants: Variants, required: bool, derived: bool) -> Iterator[Leaf]:
    fit = fitting(variants, value)
    if isinstance(value, dict | list):
        derived = _describe(tuple(fit), required=required, derived=derived).derived
        for step, inner in members(value):
            if inner is not None:
                yield from _leaves(inner, (*path, step), children(fit, step), _requires(fit, step), derived)
    elif isinstance(value, str | int | float):
        nullable = len(fit) < len(variants) and is_nullable(variants)
        yield Leaf(path, value, _describe(tuple(fit), required=required, derived=derived, nullable=nullable))


def _normalise(value: Any, variants: Variants, depth_left: int) -> Any:
    if isinstance(value, str):
        return _as_listed(value, variants)
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_INTEGERS:
        kinds = {kind for variant in variants for kind in variant.kinds}
        return int(value) if "integer" in kinds and "number" not in kinds else value
    if not isinstance(value, dict | list) or depth_left < 0:
        return value
    fit = fitting(variants, value)
    if isinstance(value, list):
        return [_normalise(item, children(fit, index), depth_left - 1) for index, item in enumerate(value)]
    record = {}
    for key, inner in value.items():
        allowed = children(fit, key)
        is_empty = _says_nothing(inner) and any(key in variant.properties for variant in fit)
        if not is_empty or (_requires(fit, key) and not is_nullable(allowed)):
            record[key] = _normalise(inner, allowed, depth_left - 1)
        elif is_nullable(allowed):
            record[key] = None
    return record


def _says_nothing(value: object) -> bool:
    if not isinstance(value, dict):
        return value is None
    return all(inner is None or (isinstance(inner, dict) and bool(inner)) for _, inner in walk(value))


def _as_listed(text: str, variants: Variants) -> str:
    """The one choice that differs from `text` only in letter case or outer spaces, or else `text`."""
    if any(variant.takes(text) for variant in variants):
        return text
    choices = {choice for variant in variants for choice in variant.choices or () if isinstance(choice, str)}
    alike = [choice for choice in choices if _caseless(choice) == _caseless(text)]
    return alike[0] if len(alike) == 1 else text


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()


def json_problem(value: object) -> SchemaProblem | None:
    """What lenient parsers let through and a validator can't judge: it would take NaN for null."""
    for path, inner in walk(value):
        if len(path) > MAX_VALUE_DEPTH:
            return SchemaProblem.at(path[:1], "depth", f"nested more than {MAX_VALUE_DEPTH} deep", mendable=False)
        for text in (inner, *path[-1:]):
            if isinstance(text, str) and not text.isascii() and _SURROGATE.search(text):
                return SchemaProblem.at(path[:-1], "type", "a string holds half of a surrogate pair", mendable=True)
        if isinstance(inner, float) and not math.isfinite(inner):
            return SchemaProblem.at(path, "type", "not a finite number", mendable=True)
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
