"""Lets a module keep what it has worked out about a text with the text, which knows nothing of that module."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

_Side = TypeVar("_Side")


class Sided:
    def __init__(self) -> None:
        self._sides: dict[object, Any] = {}

    def side(self, make: Callable[[Self], _Side]) -> _Side:
        """What `make` gives for this object, made once."""
        if make not in self._sides:
            self._sides[make] = make(self)
        made: _Side = self._sides[make]
        return made
