"""What a document's other objects, and its schema, say of a join that no overlap proves."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import jiter

from cotejar.core.errors import SchemaError
from cotejar.core.model import JsonSchema
from cotejar.partial.closing import JsonPath, close_scanned, opening_quote
from cotejar.partial.joining import Joined, Weight
from cotejar.partial.scanning import Status, scan
from cotejar.schemas.paths import field_name, walk
from cotejar.schemas.schema import Schema

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class Evidence:
    """A model that ignores the anchor may also skip, or repeat, a stretch. That shows in the keys around the cut."""

    def __init__(self, cut: Joined, schema: JsonSchema | None) -> None:
        self._cut = cut
        self._document = schema

    def weigh(self, joined: Joined) -> Weight:
        if _repeats_a_key(joined.text) and not _repeats_a_key(self._cut.text):
            return Weight.AGAINST
        return max(self._weights(joined), default=Weight.NOTHING)

    def _weights(self, joined: Joined) -> Iterator[Weight]:
        after = close_scanned(joined.text, joined.scan)
        still_open = {container.path for container in after.open}
        schema = self._schema if self._schema and _is_meant_for(self._schema, after.value) else None
        for path, members in _objects_along(self._place, after.value):
            siblings = self._siblings(path)
            declared = schema.keys_at(path) if schema else {}
            usual = [key for key in siblings[0] if all(key in other for other in siblings)] if siblings else []
            if _lacks(members, usual, is_open=path in still_open):
                # One object is no pattern.
                yield Weight.AGAINST if len(siblings) > 1 else Weight.ODD
            if path not in still_open and any(declared[key] for key in declared.keys() - members.keys()):
                yield Weight.ODD
            if path == self._place:
                yield self._weigh_cut_key(joined.text, {*declared, *(key for other in siblings for key in other)})
        if schema and joined.scan.status is Status.COMPLETE and self._place:
            problems = schema.problems(joined.scan.value)
            yield Weight.ODD if any(problem.path == self._place for problem in problems) else Weight.NOTHING

    def _weigh_cut_key(self, text: str, known: set[str]) -> Weight:
        cut = self._cut.text
        if not known or not self._cut.scan.in_string:
            return Weight.NOTHING
        quote = opening_quote(cut, len(cut))
        whole = _STRING.match(text, quote)
        if not whole or (key := scan(whole[0]).value) in known:
            return Weight.NOTHING
        begun, added = cut[quote + 1 :], text[len(cut) : whole.end() - 1]
        is_spliced = any((begun and one.startswith(begun)) or one == added or one.endswith(key) for one in known)
        return Weight.AGAINST if is_spliced else Weight.ODD

    def _siblings(self, path: JsonPath) -> list[dict[str, Any]]:
        """The whole objects in the same role, that have every key which the one at `path` had before the cut."""
        written = self._objects.get(path, {}).keys()
        return [
            other
            for place, other in self._objects.items()
            if len(place) == len(path)
            and place != path
            and (field_name(place) == field_name(path) or (place[:-1] == path[:-1] and len(written) > 0))
            and other.keys() >= written
        ]

    @cached_property
    def _before(self) -> tuple[Any, JsonPath]:
        closed = close_scanned(self._cut.text, self._cut.scan)
        return closed.value, closed.dropped.path if closed.dropped else closed.open[-1].path if closed.open else ()

    @property
    def _place(self) -> JsonPath:
        """Of the value that was cut; of its object, if a key was."""
        return self._before[1]

    @cached_property
    def _objects(self) -> dict[JsonPath, dict[str, Any]]:
        return {path: value for path, value in walk(self._before[0]) if isinstance(value, dict)}

    @cached_property
    def _schema(self) -> Schema | None:
        with suppress(SchemaError):
            return Schema(self._document) if self._document else None
        return None


def _is_meant_for(schema: Schema, value: object) -> bool:
    """A server may ignore the schema, and give a bare record where it asks for a list of them."""
    return not schema.fields or (isinstance(value, dict) and not value.keys().isdisjoint(schema.fields))


def _objects_along(path: JsonPath, value: Any) -> Iterator[tuple[JsonPath, dict[str, Any]]]:
    with suppress(LookupError, TypeError):
        for depth in range(len(path) + 1):
            value = value[path[depth - 1]] if depth else value
            if isinstance(value, dict):
                yield path[:depth], value


def _lacks(members: dict[str, Any], usual: list[str], *, is_open: bool) -> bool:
    """An object that is still open lacks only the keys that it has gone past."""
    present = [key in members for key in usual]
    return present != sorted(present, reverse=True) if is_open else not all(present)


def _repeats_a_key(text: str) -> bool:
    try:
        jiter.from_json(text.encode("utf-8", "surrogatepass"), partial_mode=True, catch_duplicate_keys=True)
    except ValueError as error:
        return "duplicate key" in str(error)
    return False
