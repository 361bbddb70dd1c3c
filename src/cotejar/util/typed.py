"""Dataclasses from their JSON. Pydantic does this too, but loading it would be a tenth of a short command's time."""

from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

_hints = cache(get_type_hints)


def typed(value: Any, hint: Any) -> Any:
    """Raises `TypeError`, `ValueError` or `KeyError` where the value doesn't fit."""
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind is UnionType:
        return typed(value, next((one for one in inner if isinstance(value, get_origin(one) or one)), inner[0]))
    if isinstance(value, dict) and is_dataclass(hint):
        return kind(**{name: typed(one, _hints(kind)[name]) for name, one in value.items()})
    if isinstance(value, dict) and kind is dict:
        return {name: typed(one, inner[1]) for name, one in value.items()}
    if isinstance(value, list) and hasattr(kind, "_fields"):
        return kind(*map(typed, value, _hints(kind).values()))
    if isinstance(value, list) and (kind is list or ... in inner):
        return kind(typed(one, inner[0]) for one in value)
    if isinstance(value, list) and kind is tuple:
        return tuple(typed(*pair) for pair in zip(value, inner, strict=True))
    if kind is float and isinstance(value, int):
        return float(value)
    if kind is Any or (value in inner if kind is Literal else isinstance(value, kind)):
        return value
    raise TypeError(hint)
