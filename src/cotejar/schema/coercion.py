"""The differences between a reply and its schema that need no second call, since mending them changes no fact."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from cotejar.model import JsonSchema
from cotejar.schema.schema import MAX_VALUE_DEPTH, Field, Schema, Shape
from cotejar.schema.shapes import Path, field_name, walk

_MOST_PATHS = 50_000
# Past this, a float no longer says which integer was written.
_EXACT_INTEGERS = 2**53


def tidy(record: dict[str, Any], schema: Schema) -> tuple[dict[str, Any], dict[Path, Any]]:
    """The record, and the values it had under unknown keys where a known key was absent: perhaps misnamed ones."""
    strays: dict[Path, Any] = {}

    def tidied(value: Any, shape: Shape, path: Path) -> Any:
        if value is None or (isinstance(value, str) and not value.strip()):
            return None if isinstance(path[-1], int) else _nothing(shape.field)
        if not isinstance(value, dict | list) or len(path) > MAX_VALUE_DEPTH:
            return _as_declared(value, shape)
        if isinstance(value, list):
            shape = shape.fitted(value)
            return [tidied(item, shape.child(at), (*path, at)) for at, item in enumerate(value)]
        objects = [variant for variant in shape.variants if "object" in variant.kinds]
        if not objects or not all(variant.properties for variant in objects):
            return {key: tidied(inner, shape.fitted(value).child(key), (*path, key)) for key, inner in value.items()}
        shared = {variant: len(variant.properties.keys() & value.keys()) for variant in objects}
        most = max(shared.values())
        return with_known_keys(value, shape.fitted(value, tuple(one for one in objects if shared[one] == most)), path)

    def with_known_keys(value: dict[str, Any], shape: Shape, path: Path) -> dict[str, Any]:
        known, new = shape.variants[0].properties, {}
        for key in known:
            field = (inner := shape.child(key)).field
            is_needed = field.required and not field.nullable
            if key in value:
                own = tidied(value[key], inner, (*path, key)) if is_needed or not _says_nothing(value[key]) else None
                if is_needed or not _says_nothing(own):
                    new[key] = own
            if field.nullable and (field.required or key in value):
                new.setdefault(key, None)
        if any(key not in value or (key not in new and _says_nothing(value[key])) for key in known):
            at = tuple(step for step in path if isinstance(step, str))
            unknown = (key for key in value if key not in known and (*at, key) not in schema.added)
            strays.update({(*path, key): value[key] for key in unknown if value[key] is not None})
        return new

    return tidied(record, schema.shape, ()), strays


def _nothing(field: Field) -> Any:
    """A flag that nothing mentions is false and a list is empty; any other value stays missing."""
    if field.nullable or not field.required:
        return None
    return False if field.kinds == {"boolean"} else [] if field.kinds == {"array"} else None


def _as_declared(value: Any, shape: Shape) -> Any:
    """3 for 3.0, and the one choice that differs from a text only in letter case or outer spaces."""
    kinds = shape.field.kinds
    if isinstance(value, float) and "integer" in kinds and "number" not in kinds:
        return int(value) if value.is_integer() and abs(value) < _EXACT_INTEGERS else value
    if not isinstance(value, str) or any(variant.takes(value) for variant in shape.variants):
        return value
    choices = {choice for variant in shape.variants for choice in variant.choices or () if isinstance(choice, str)}
    alike = [choice for choice in choices if _caseless(choice) == _caseless(value)]
    return alike[0] if len(alike) == 1 else value


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()


def _says_nothing(value: object) -> bool:
    if not isinstance(value, dict):
        return value is None
    return all(inner is None or (isinstance(inner, dict) and bool(inner)) for _, inner in walk(value))


@lru_cache(maxsize=32)
def date_fields(schema: Schema) -> dict[str, str]:
    """The format of each field that holds a date, by name."""
    return {name: field.format for name, field in named_fields(schema) if field.format in ("date", "date-time")}


@lru_cache(maxsize=32)
def named_fields(schema: Schema) -> list[tuple[str, Field]]:
    """Every field, nested ones too, under a name such as `lines.item`."""
    paths = list(islice(_paths(schema, each_branch_once=False), _MOST_PATHS + 1))
    # The members of a recursive union can enclose one another in too many orders to list.
    paths = paths if len(paths) <= _MOST_PATHS else list(_paths(schema, each_branch_once=True))
    named = {field_name(path): path for path in paths}
    return [(name, schema.field_at(path)) for name, path in named.items() if name]


def _paths(schema: Schema, *, each_branch_once: bool) -> Iterator[Path]:
    """Recursion is followed until a branch would stand within itself."""
    entered: set[int] = set()

    def below(form: JsonSchema, path: Path, enclosing: tuple[int, ...]) -> Iterator[Path]:
        yield path
        new = [one for one in _branches(form, schema) if id(one) not in (entered if each_branch_once else enclosing)]
        entered.update(map(id, new))
        for branch in new:
            inner = {**branch.get("properties", {}), **({0: branch["items"]} if "items" in branch else {})}
            for step, child in inner.items():
                yield from below(child, (*path, step), (*enclosing, id(branch)))

    return below(schema.decoding, (), ())


def _branches(form: JsonSchema, schema: Schema) -> list[JsonSchema]:
    """The alternatives at one place of `schema.decoding`."""
    if "$ref" in form:
        return _branches(schema.decoding["$defs"][form["$ref"].rpartition("/")[2]], schema)
    return [inner for branch in form["anyOf"] for inner in _branches(branch, schema)] if "anyOf" in form else [form]
