"""Finds the records in a reply, whatever shape, fences or prose they came in."""

import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from cotejar.util.values import SURROGATE

MAX_DEPTH = 64
_MAX_DIGITS = 300
_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep"

# Brackets in prose ("{item}", "[1]") don't match, and what does match has to parse.
_JSON_START = re.compile(r"""\{\s*(?:["'}]|\w+\s*:)|\[\s*(?:[{\]]|null\b|\[\s*[{\]])""")
_NULL = re.compile(r"\bnull\b", re.IGNORECASE)


class Unreadable(Exception):
    """A reply's form is wrong; the message says how, in words for the model."""


@dataclass(frozen=True, slots=True)
class Parsed:
    records: list[dict[str, Any]] = field(default_factory=list, repr=False)
    # Set when the reply must be written again; `records` is then whatever could still be made out.
    fault: str | None = None


def read_records(reply: str, fields: Collection[str]) -> Parsed:
    """No records and no fault means that the model found none."""
    try:
        values = [value for value in json_values(reply) if not _is_schema(value, fields)]
        if not values:
            says_null = not _JSON_START.search(reply) and _says_null(reply, fields)
            return Parsed() if says_null else Parsed(fault="the reply holds no JSON record")
        records: list[dict[str, Any]] = []
        earlier: set[str] = set()
        for value in values:
            # A reply may show the same record twice, as a draft and as the answer.
            found = _records_in(value, fields)
            records += [one for one in found if not earlier or _spelling(one) not in earlier]
            earlier.update(map(_spelling, found) if len(values) > 1 else ())
    except Unreadable as error:
        return Parsed(fault=str(error))
    return Parsed(records, "a key appears more than once, with different values" if is_ambiguous(values) else None)


def json_values(reply: str) -> list[Any]:
    """Every JSON object or list that stands in a reply, in order."""
    values, position = [], 0
    while start := _JSON_START.search(reply, position):
        try:
            value, position = _DECODER.raw_decode(reply, start.start())
        except json.JSONDecodeError as error:
            # Reading on would find the objects inside this one and lose their broken neighbours.
            raise Unreadable(f"the JSON is malformed at line {error.lineno}, column {error.colno}") from None
        except RecursionError:
            raise Unreadable(_TOO_DEEP) from None
        _check(value, MAX_DEPTH)
        values.append(value)
    return values


def _records_in(value: Any, fields: Collection[str]) -> list[dict[str, Any]]:
    """The records of a bare record, a list, or an object that only wraps them; records of nulls are left out."""
    if value is None:
        return []
    if isinstance(value, list):
        return [record for item in value for record in _records_in(item, fields)]
    if not isinstance(value, dict):
        raise Unreadable("a record must be a JSON object")
    if not any(name in fields for name in value):
        wrapped = [item for item in value.values() if isinstance(item, list | dict)]
        if len(wrapped) == 1 and (wrapped[0] or len(value) == 1 or "records" in value):
            return _records_in(wrapped[0], fields)
    if not _holds_nothing(value, fields):
        return [value]
    if any(name not in value for name in fields) and not all(map(_is_blank, value.values())):
        raise Unreadable(f"the values are under other keys than the schema's: {', '.join(fields)}")
    return []


def _spelling(record: dict[str, Any]) -> str:
    return json.dumps(record, sort_keys=True)


def _is_schema(value: Any, fields: Collection[str]) -> bool:
    """The prompt's schema said back, whose "title", "description" or "type" could pass for a field of that name."""
    described = value.get("properties") if isinstance(value, dict) else None
    if not isinstance(described, dict) or not described or not all(isinstance(one, dict) for one in described.values()):
        return False
    return described.keys() == set(fields) or any(_is_schema(one.get("items"), fields) for one in described.values())


def _holds_nothing(record: dict[str, Any], fields: Collection[str]) -> bool:
    values = [record.get(name) for name in fields]
    # A schema of flags alone has "all false" among its real records.
    return all(map(_is_blank, values)) and any(value is not False for value in values)


def _is_blank(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_blank, value.values() if isinstance(value, dict) else value))
    return value is None or value is False or (isinstance(value, str) and not value.strip())


def _says_null(reply: str, fields: Collection[str]) -> bool:
    """True for `null` among prose, but not for one empty line of a record written as `field: value`."""
    names = "|".join(map(re.escape, fields))
    stated = re.search(rf"""\b(?:{names})["'*]*\s*[:=](?!\s*(?:null|false)\b)""", reply, re.IGNORECASE)
    return bool(_NULL.search(reply)) and not stated


class _Repeated(list[Any]):
    """The different values that one key was given."""


def is_ambiguous(value: Any) -> bool:
    """Whether an object within a value from `json_values` gave one key different values."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, _Repeated) or any(map(is_ambiguous, inner))


def _check(value: Any, levels: int) -> None:
    if isinstance(value, str) and SURROGATE.search(value):
        raise Unreadable("a string holds half of a surrogate pair")
    if isinstance(value, dict | list):
        if not levels:
            raise Unreadable(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, levels - 1)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if isinstance(earlier := merged.setdefault(key, value), _Repeated):
            earlier.append(value)
        elif earlier != value:
            merged[key] = _Repeated([earlier, value])
    return merged


def _number(literal: str) -> int | float:
    if not literal[-1].isdigit():
        raise Unreadable(f"{literal} is not a JSON number")
    is_whole = literal.lstrip("-").isdigit()
    if len(literal) > _MAX_DIGITS if is_whole else math.isinf(float(literal)):
        raise Unreadable("a number is too large")
    return int(literal) if is_whole else float(literal)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_number, parse_float=_number, parse_int=_number)
