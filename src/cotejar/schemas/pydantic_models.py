"""A Pydantic model as a schema: its JSON Schema judges the form, then the model itself judges the values."""

import json
from collections.abc import Callable
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from pydantic import AliasChoices, BaseModel, PydanticUserError, RootModel
from pydantic.errors import PydanticUndefinedAnnotation
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema, to_jsonable_python

from cotejar.core.errors import InputError, SchemaError
from cotejar.schemas.arithmetic import Additions
from cotejar.schemas.instances import NotAnInstance, RecursiveModel, instance_of
from cotejar.schemas.problems import Problem
from cotejar.schemas.references import subschemas
from cotejar.schemas.schema import Schema

# Pydantic would read "3" as 3, "yes" as true and 86400 as a date, after grounding had looked at something else.
_FORM_KEYWORDS = {"type", "null", "required", "additionalProperties", "enum", "format", "depth", "x-compute"}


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
            raise SchemaError(f"The model {model.__name__} has no JSON Schema: {error.message}") from None
        for node, _, _ in subschemas(document):
            # Under a key that the schema doesn't list, such as a field's other name, a value would go unchecked.
            if "properties" in node:
                node.setdefault("additionalProperties", False)
        # JSON Schema wants a UTC offset, which Pydantic doesn't and a message seldom gives.
        super().__init__(document, additions, formats={"date-time": _parses(datetime), "time": _parses(time)})
        # Without recursion, the limit on a schema's fields also limits the branches that Pydantic tries.
        self._recursive = RecursiveModel(model) if "$defs" in self.decoding else None

    def __reduce__(self) -> tuple[Any, ...]:
        return PydanticSchema, (self.model, self._additions)

    def extended(self, additions: Additions) -> Schema:
        return PydanticSchema(self.model, additions)

    def problems(self, value: object) -> list[Problem]:
        problems = super().problems(value)
        if any(problem.keyword in _FORM_KEYWORDS for problem in problems):
            return problems
        try:
            self._validate(value)
        except NotAnInstance as refusal:
            known = {problem.path: problem for problem in problems}
            return list(dict.fromkeys(known.get(problem.path, problem) for problem in refusal.problems))
        except Exception as error:
            # Pydantic lets anything but a ValueError through, and one odd record must not end the run.
            return [Problem.at((), "validator", f"a validator raised {type(error).__name__}: {error}", mendable=False)]
        return []

    def build(self, value: Any) -> BaseModel:
        try:
            return self._validate(value)
        except Exception as error:
            kind = "ValidationError" if isinstance(error, NotAnInstance) else type(error).__name__
        # Raised out here so that the error, which quotes the value, is not kept as context.
        raise InputError(f"The value is not a valid {self.model.__name__} ({kind}).")

    def dump(self, value: Any) -> Any:
        return self.completed(_as_json(self.build(value)))

    def _validate(self, value: object) -> BaseModel:
        whole = self.completed(value, only_declared=True)
        return self._recursive.instance(whole) if self._recursive else instance_of(self.model, whole)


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
