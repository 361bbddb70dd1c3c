"""A Pydantic model as a schema: its JSON Schema judges the form, then the model itself judges the values."""

import json
from collections.abc import Callable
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
from cotejar.schema.shapes import Forms, Path, Variants, children, excess_tries, fitting, members, subschemas
from cotejar.util.values import json_number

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
            message = tr("The model {name} has no JSON Schema: {message}", name=model.__name__, message=error.message)
            raise SchemaError(message) from None
        for node, _, _ in subschemas(document):
            # Under a key that the schema doesn't list, such as a field's other name, a value would go unchecked.
            if "properties" in node:
                node.setdefault("additionalProperties", False)
        # JSON Schema wants a UTC offset, which Pydantic doesn't and a message seldom gives.
        super().__init__(document, additions, formats={"date-time": _parses(datetime), "time": _parses(time)})
        # Without recursion, the limit on a schema's fields also limits the branches that Pydantic tries.
        marked = model.model_json_schema(schema_generator=_Marking) if "$defs" in self.decoding else None
        self._recursive = marked and Forms(marked).of([marked])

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
            complaint = f"a validator raised {type(error).__name__}: {error}"
            return [SchemaProblem.at((), "validator", complaint, mendable=False)]
        return []

    def build(self, value: Any) -> Any:
        try:
            return self._validate(value)
        except Exception as error:
            kind = "ValidationError" if isinstance(error, _NotAnInstance) else type(error).__name__
        # Raised out here so that the error, which quotes the value, is not kept as context.
        raise InputError(tr("The value is not a valid {name} ({kind}).", name=self.model.__name__, kind=kind))

    def dump(self, value: Any, built: Any = None) -> Any:
        return self.completed(_as_json(self.build(value) if built is None else built))

    def _validate(self, value: object) -> Any:
        whole = self.completed(value, only_declared=True)
        if self._recursive and excess_tries(whole, self._recursive, discriminating=True) > _PLAIN_TRIES:
            return _built_inside_out(self.model, whole, fitting(self._recursive, whole), ())
        try:
            # As JSON, where even a strict model takes a string for a date or an enum.
            return self.model.model_validate_json(json.dumps(whole), by_alias=True, by_name=True)
        except ValidationError as error:
            raise _NotAnInstance([_problem(details, whole, ()) for details in error.errors()]) from None


class _NotAnInstance(Exception):
    def __init__(self, problems: list[SchemaProblem]) -> None:
        self.problems = problems


class _Marking(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {**super().model_schema(schema), _MODEL: schema["cls"]}


def _built_inside_out(model: type[BaseModel] | None, value: Any, variants: Variants, path: Path) -> Any:
    """Pydantic takes or leaves an instance without looking inside, so the inner objects of a deep value go first."""
    built: Any = value.copy() if isinstance(value, dict | list) else value
    for step, inner in members(value):
        fit = fitting(children(variants, step), inner)
        own = fit[0].first(_MODEL) if len(fit) == 1 and isinstance(inner, dict) else None
        # A model's own validators would run again on its instance, and might change it twice.
        own = None if own and own.__pydantic_decorators__.model_validators else own
        built[step] = _built_inside_out(own, inner, fit, (*path, step))
    if model and excess_tries(built, variants, discriminating=True) > MAX_TRIES:
        complaint = "nested too deep for Pydantic to try every branch of its unions; give them a discriminator"
        raise _NotAnInstance([SchemaProblem.at(path, "depth", complaint, mendable=False)])
    try:
        # The JSON Schema has been strict already.
        return model.model_validate(built, strict=False, by_alias=True, by_name=True) if model else built
    except ValidationError as error:
        raise _NotAnInstance([_problem(details, value, path) for details in error.errors()]) from None


def _problem(details: ErrorDetails, value: object, path: Path) -> SchemaProblem:
    given = details["input"]
    quoted = f" (given {json.dumps(given, ensure_ascii=False)})" if isinstance(given, str | int | float) else ""
    mendable = details["type"].endswith("_parsing")
    complaint = details["msg"].removeprefix("Value error, ") + quoted
    # Pydantic's location also has the names of union members.
    for step in details["loc"]:
        if step in (inner := dict(members(value))):
            path, value = (*path, step), inner[step]
    return SchemaProblem.at(path, "format" if mendable else "validator", complaint, mendable=mendable)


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
        return json_number(value)
    return to_jsonable_python(value, fallback=str)


def _key(name: str, info: FieldInfo) -> str:
    alias = info.validation_alias
    aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in aliases if isinstance(choice, str)), name)
