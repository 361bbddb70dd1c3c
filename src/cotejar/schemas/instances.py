"""Makes an instance of a Pydantic model, at a cost that unions within unions don't multiply."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from cotejar.schemas.branching import Branching, steps
from cotejar.schemas.paths import Path
from cotejar.schemas.problems import Problem
from cotejar.schemas.references import subschemas
from cotejar.schemas.shapes import Shapes, Variants, children, fitting

# Tries of a union's branches: past the first, a value is built from the inside out; past the second, not at all.
_PLAIN_TRIES = 20_000
MAX_TRIES = 200_000
_MODEL = "x-model"


class NotAnInstance(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__()
        self.problems = problems


def instance_of(model: type[BaseModel], value: object) -> BaseModel:
    with _explaining(value, ()):
        # As JSON, where even a strict model takes a string for a date or an enum.
        return model.model_validate_json(json.dumps(value), by_alias=True, by_name=True)


class _Marking(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {**super().model_schema(schema), _MODEL: schema["cls"]}


class RecursiveModel:
    """Pydantic takes or leaves an instance without looking inside, so the inner objects of a deep value go first."""

    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model
        document = model.model_json_schema(schema_generator=_Marking)
        self._variants = Shapes(document).of([document]).variants
        self._forms = {node[_MODEL]: node for node, _, _ in subschemas(document) if _MODEL in node}
        self._branching = Branching(document, discriminating=True)

    def instance(self, value: object) -> BaseModel:
        if self._branching.excess(value) <= _PLAIN_TRIES:
            return instance_of(self._model, value)
        return self._build(self._model, value, fitting(self._variants, value), ())

    def _build(self, model: type[BaseModel], value: object, variants: Variants, path: Path) -> BaseModel:
        built = self._with_members_built(value, variants, path)
        if self._branching.excess(built, self._forms.get(model)) > MAX_TRIES:
            complaint = "nested too deep for Pydantic to try every branch of its unions; give them a discriminator"
            raise NotAnInstance([Problem.at(path, "depth", complaint, mendable=False)])
        with _explaining(value, path):
            # The JSON Schema has been strict already.
            return model.model_validate(built, strict=False, by_alias=True, by_name=True)

    def _with_members_built(self, value: Any, variants: Variants, path: Path) -> Any:
        members: dict[Any, Any] = {}
        for step, inner in steps(value):
            fit = fitting(children(variants, step), inner)
            model = fit[0].first(_MODEL) if len(fit) == 1 and isinstance(inner, dict) else None
            # A model's own validators would run again on its instance, and might change it twice.
            if model and not model.__pydantic_decorators__.model_validators:
                members[step] = self._build(model, inner, fit, (*path, step))
            else:
                members[step] = self._with_members_built(inner, fit, (*path, step))
        return members if isinstance(value, dict) else list(members.values()) if isinstance(value, list) else value


@contextmanager
def _explaining(value: object, path: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise NotAnInstance([_problem(details, value, path) for details in error.errors(include_url=False)]) from None


def _problem(details: ErrorDetails, value: object, path: Path) -> Problem:
    given = details["input"]
    quoted = f" (given {json.dumps(given, ensure_ascii=False)})" if isinstance(given, str | int | float) else ""
    mendable = details["type"].endswith("_parsing")
    complaint = details["msg"].removeprefix("Value error, ") + quoted
    place = (*path, *_within(value, details["loc"]))
    return Problem.at(place, "format" if mendable else "validator", complaint, mendable=mendable)


def _within(value: Any, location: Path) -> Path:
    """Pydantic's location without the names of union members."""
    path = []
    for step in location:
        steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        if step in steps:
            path.append(step)
            value = value[step]
    return tuple(path)
