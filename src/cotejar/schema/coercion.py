"""The differences between a reply and its schema that need no second call, since mending them changes no fact."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from cotejar.model import JsonSchema
from cotejar.schema.schema import Field, Schema
from cotejar.schema.shapes import Path, field_name

_MOST_PATHS = 50_000


def tidy(record: dict[str, Any], schema: Schema) -> tuple[dict[str, Any], dict[Path, Any]]:
    """The record, and the values it had under unknown keys where a known key was absent: perhaps misnamed ones."""
    tidier = _Tidier(schema)
    return schema.normalise(tidier.tidy(schema.normalise(record), schema.decoding, ())), tidier.strays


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


class _Tidier:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.strays: dict[Path, Any] = {}

    def tidy(self, value: Any, form: JsonSchema, path: Path) -> Any:
        if value is None or (isinstance(value, str) and not value.strip()):
            return self._nothing(path)
        if isinstance(value, list):
            return [self.tidy(item, self._item_form(form, index), (*path, index)) for index, item in enumerate(value)]
        return self._object(value, form, path) if isinstance(value, dict) else value

    def _nothing(self, path: Path) -> Any:
        """A flag that nothing mentions is false and a list is empty; any other value stays missing."""
        field = self._schema.field_at(path)
        if field.nullable or not field.required or isinstance(path[-1], int):
            return None
        return False if field.kinds == {"boolean"} else [] if field.kinds == {"array"} else None

    def _item_form(self, form: JsonSchema, index: int) -> JsonSchema:
        for branch in _branches(form, self._schema):
            if index < len(branch.get("prefixItems", ())):
                return dict(branch["prefixItems"][index])
            if "items" in branch:
                return dict(branch["items"])
        return {}

    def _object(self, value: dict[str, Any], form: JsonSchema, path: Path) -> dict[str, Any]:
        forms = _branches(form, self._schema)
        listed = [branch["properties"] for branch in forms if "properties" in branch]
        free = [branch["additionalProperties"] for branch in forms if branch.get("additionalProperties")]
        if free or not listed:
            inner = free[0] if free and isinstance(free[0], dict) else {}
            return {key: self.tidy(item, inner, (*path, key)) for key, item in value.items()}
        known = max(listed, key=lambda properties: len(properties.keys() & value.keys()))
        record = {}
        for key, inner in known.items():
            if key in value:
                record[key] = self.tidy(value[key], inner, (*path, key))
            elif (field := self._schema.field_at((*path, key))).required and field.nullable:
                record[key] = None
        if known.keys() - value.keys():
            at = tuple(step for step in path if isinstance(step, str))
            unknown = (key for key in value if key not in known and (*at, key) not in self._schema.added)
            self.strays |= {(*path, key): value[key] for key in unknown if value[key] is not None}
        return record


def _branches(form: JsonSchema, schema: Schema) -> list[JsonSchema]:
    """The alternatives at one place of `schema.decoding`."""
    if "$ref" in form:
        return _branches(schema.decoding["$defs"][form["$ref"].rpartition("/")[2]], schema)
    return [inner for branch in form["anyOf"] for inner in _branches(branch, schema)] if "anyOf" in form else [form]
