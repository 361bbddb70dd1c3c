"""A Pydantic model as a schema: its JSON Schema judges the form, then the model itself judges the values."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from pydantic import AliasChoices, BaseModel, GetJsonSchemaHandler, PydanticUserError, RootModel, ValidationError
from pydantic.errors import PydanticUndefinedAnnotation
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema, to_jsonable_python

from cotejar.errors import InputError, SchemaError
from cotejar.messages import tr
from cotejar.schema.rules import Additions
from cotejar.schema.schema import Schema, SchemaProblem
from cotejar.schema.shapes import Path, Shapes, Variants, children, fitting, members, subschemas
from cotejar.schema.unions import Branching

# Tries of a union's branches: past the first, a value is built from the inside out; past the second, not at all.
_PLAIN_TRIES = 20_000
MAX_TRIES = 200_000
_MODEL = "x-model"

_FORM_KEYWORDS = {"type", "null", "required", "additionalProperties", "enum", "format", "depth", "x-compute"}


class Derived:
    """Marks a field that the model works out, such as a summary, so that its value is not looked for in the text.

    Write `summary: Annotated[str, cotejar.Derived]`. The field's type and limits still hold.
    """

    @staticmethod
    def __get_pydantic_json_schema__(schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return {**handler(schema), "x-derived": True}


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """A number and never a string, so that an amount is grounded as a number."""
        form = super().decimal_schema(schema)
        return next((branch for branch in form.get("anyOf", ()) if branch.get("type") == "number"), form)


class PydanticSchema(Schema):
    def __init__(self, model: type[BaseModel], additions: Additions | None = None) -> None:
        self.model = model
        try:
            document = model.model_json_schema(schema_generator=_Generator)
        except (PydanticUserError, PydanticUndefinedAnnotation) as error:
            raise SchemaError(
                tr("The model {name} has no JSON Schema: {message}", name=model.__name__, message=error.message)
            ) from None
        for node, _, _ in subschemas(document):
            # Under a key that the schema doesn't list, such as a field's other name, a value would go unchecked.
            if "properties" in node:
                node.setdefault("additionalProperties", False)
        # JSON Schema wants a UTC offset, which Pydantic doesn't and a message seldom gives.
        super().__init__(document, additions, formats={"date-time": _parses(datetime), "time": _parses(time)})
        # Without recursion, the limit on a schema's fields also limits the branches that Pydantic tries.
        self._recursive = _RecursiveModel(model) if "$defs" in self.decoding else None

    def __reduce__(self) -> tuple[Any, ...]:
        return PydanticSchema, (self.model, self._additions)

    def extended(self, additions: Additions) -> Schema:
        return PydanticSchema(self.model, additions)

    def problems(self, value: object) -> list[SchemaProblem]:
        problems = super().problems(value)
        if any(problem.keyword in _FORM_KEYWORDS for problem in problems):
            return problems
        try:
            self._validate(value)
        except _NotAnInstance as refusal:
            known = {problem.path: problem for problem in problems}
            return list(dict.fromkeys(known.get(problem.path, problem) for problem in refusal.problems))
        except Exception as error:
            # Pydantic lets anything but a ValueError through, and one odd record must not end the run.
            return [
                SchemaProblem.at((), "validator", f"a validator raised {type(error).__name__}: {error}", mendable=False)
            ]
        return []

    def build(self, value: Any) -> BaseModel:
        try:
            return self._validate(value)
        except Exception as error:
            kind = "ValidationError" if isinstance(error, _NotAnInstance) else type(error).__name__
        # Raised out here so that the error, which quotes the value, is not kept as context.
        raise InputError(tr("The value is not a valid {name} ({kind}).", name=self.model.__name__, kind=kind))

    def dump(self, value: Any, built: Any = None) -> Any:
        return self.completed(_as_json(self.build(value) if built is None else built))

    def _validate(self, value: object) -> BaseModel:
        whole = self.completed(value, only_declared=True)
        return self._recursive.instance(whole) if self._recursive else _instance_of(self.model, whole)


class _NotAnInstance(Exception):
    def __init__(self, problems: list[SchemaProblem]) -> None:
        super().__init__()
        self.problems = problems


def _instance_of(model: type[BaseModel], value: object) -> BaseModel:
    with _explaining(value, ()):
        # As JSON, where even a strict model takes a string for a date or an enum.
        return model.model_validate_json(json.dumps(value), by_alias=True, by_name=True)


class _Marking(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {**super().model_schema(schema), _MODEL: schema["cls"]}


class _RecursiveModel:
    """Pydantic takes or leaves an instance without looking inside, so the inner objects of a deep value go first."""

    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model
        document = model.model_json_schema(schema_generator=_Marking)
        self._variants = Shapes(document).of([document]).variants
        self._forms = {node[_MODEL]: node for node, _, _ in subschemas(document) if _MODEL in node}
        self._branching = Branching(document, discriminating=True)

    def instance(self, value: object) -> BaseModel:
        if self._branching.excess(value) <= _PLAIN_TRIES:
            return _instance_of(self._model, value)
        return self._build(self._model, value, fitting(self._variants, value), ())

    def _build(self, model: type[BaseModel], value: object, variants: Variants, path: Path) -> BaseModel:
        built = self._with_members_built(value, variants, path)
        if self._branching.excess(built, self._forms.get(model)) > MAX_TRIES:
            complaint = "nested too deep for Pydantic to try every branch of its unions; give them a discriminator"
            raise _NotAnInstance([SchemaProblem.at(path, "depth", complaint, mendable=False)])
        with _explaining(value, path):
            # The JSON Schema has been strict already.
            return model.model_validate(built, strict=False, by_alias=True, by_name=True)

    def _with_members_built(self, value: Any, variants: Variants, path: Path) -> Any:
        built: dict[Any, Any] = {}
        for step, inner in members(value):
            fit = fitting(children(variants, step), inner)
            model = fit[0].first(_MODEL) if len(fit) == 1 and isinstance(inner, dict) else None
            # A model's own validators would run again on its instance, and might change it twice.
            if model and not model.__pydantic_decorators__.model_validators:
                built[step] = self._build(model, inner, fit, (*path, step))
            else:
                built[step] = self._with_members_built(inner, fit, (*path, step))
        return built if isinstance(value, dict) else list(built.values()) if isinstance(value, list) else value


@contextmanager
def _explaining(value: object, path: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise _NotAnInstance([_problem(details, value, path) for details in error.errors(include_url=False)]) from None


def _problem(details: ErrorDetails, value: object, path: Path) -> SchemaProblem:
    given = details["input"]
    quoted = f" (given {json.dumps(given, ensure_ascii=False)})" if isinstance(given, str | int | float) else ""
    mendable = details["type"].endswith("_parsing")
    complaint = details["msg"].removeprefix("Value error, ") + quoted
    place = (*path, *_within(value, details["loc"]))
    return SchemaProblem.at(place, "format" if mendable else "validator", complaint, mendable=mendable)


def _within(value: Any, location: Path) -> Path:
    """Pydantic's location without the names of union members."""
    path = []
    for step in location:
        steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        if step in steps:
            path.append(step)
            value = value[step]
    return tuple(path)


def _parses(kind: type[datetime] | type[time]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            kind.fromisoformat(text)
        except ValueError:
            return False
        # Pydantic reads bare digits as a Unix time.
        return not text.isdigit()

    return check


def _as_json(value: Any) -> Any:
    """Unlike `model_dump`, this keeps the schema's keys and types: its aliases, and numbers for Decimals."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, RootModel):
        return _as_json(value.root)
    if isinstance(value, BaseModel):
        fields = {_key(name, info): getattr(value, name) for name, info in type(value).model_fields.items()}
        return _as_json({**fields, **(value.model_extra or {})})
    if isinstance(value, dict):
        return {str(to_jsonable_python(key)): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(inner) for inner in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_as_json, value), key=json.dumps)
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return to_jsonable_python(value, fallback=str)


def _key(name: str, info: FieldInfo) -> str:
    alias = info.validation_alias
    aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in aliases if isinstance(choice, str)), name)
