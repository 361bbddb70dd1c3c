"""A schema's fields as typed columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from cotejar.files.writers.cells import Column, Kind, moment
from cotejar.schemas.paths import Path
from cotejar.schemas.schema import Schema

_EXACT_INTEGERS = 2**53


class SeenTypes:
    """Computed fields and a catalogue's columns have no declared type, so their values tell it."""

    def __init__(self, schema: Schema) -> None:
        self._seen: dict[tuple[str, ...], set[Column]] = {path: set() for path in schema.added if len(path) <= 2}

    def see(self, record: Mapping[str, Any]) -> None:
        for (*within, name), seen in self._seen.items():
            holders = record.get(within[0]) if within else [record]
            for holder in holders if isinstance(holders, list) else ():
                if isinstance(holder, dict) and (value := holder.get(name)) is not None:
                    seen.add(_column_for(name, value))

    def within(self, *fields: str) -> list[Column]:
        own = ((path[-1], seen) for path, seen in self._seen.items() if path[:-1] == fields)
        return [next(iter(seen)) if len(seen) == 1 else Column(name) for name, seen in own]


def columns_of(schema: Schema, added: SeenTypes) -> list[Column]:
    return [*(_with_items(schema, _column(schema, (name,), name), added) for name in schema.fields), *added.within()]


def declared(columns: Sequence[Column], schema: Schema, *within: str) -> list[Column]:
    """Without those that are computed or looked up."""
    own = (column for column in columns if (*within, column.name) not in schema.added)
    return [replace(one, items=tuple(declared(one.items, schema, one.name))) for one in own]


def _with_items(schema: Schema, column: Column, added: SeenTypes) -> Column:
    if column.kind != "array" or schema.fields[column.name].ordered:
        return column
    item = _column(schema, path := (column.name, 0), column.name)
    if item.kind == "object" and (keys := schema.keys_at(path)):
        fields = (*(_column(schema, (*path, key), key) for key in keys), *added.within(column.name))
        return replace(column, items=fields, holds_objects=True)
    return replace(column, items=(item,))


def _column(schema: Schema, path: Path, name: str) -> Column:
    field = schema.field_at(path)
    kind = cast(Kind, next(iter(field.kinds))) if len(field.kinds) == 1 else "any"
    choices = tuple(dict.fromkeys(field.choices or ())) if kind == "string" else ()
    return Column(name, kind, field.format, choices=choices)


def _column_for(name: str, value: object) -> Column:
    if isinstance(value, bool):
        return Column(name, "boolean")
    # Never "integer": tomorrow's value may have decimals.
    if isinstance(value, int | float) and abs(value) < _EXACT_INTEGERS:
        return Column(name, "number")
    if when := moment(value):
        return Column(name, "string", "date-time" if isinstance(when, datetime) else "date")
    return Column(name)
