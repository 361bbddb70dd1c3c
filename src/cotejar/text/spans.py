"""Places in a text."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Span = tuple[int, int]
Quality = Literal["exact", "near"]


@dataclass(frozen=True, slots=True)
class Match:
    """Where a value stands: `text[start:end]` of the original string."""

    start: int
    end: int
    quality: Quality = "exact"

    @property
    def span(self) -> Span:
        return self.start, self.end


class Occurrences:
    """The places where one value stands, the best first. They are looked for only as far as they are asked for."""

    def __init__(self, matches: Iterable[Match] = ()) -> None:
        self._waiting = iter(matches)
        self._found: list[Match] = []
        self._ends: set[int] = set()

    def __iter__(self) -> Iterator[Match]:
        index = 0
        while index < len(self._found) or self._find_another():
            yield self._found[index]
            index += 1

    def __bool__(self) -> bool:
        return bool(self._found) or self._find_another()

    @cached_property
    def in_order(self) -> list[Match]:
        return sorted(self, key=lambda match: match.end)

    def at(self, start: int, end: int) -> Match | None:
        """The first that overlaps this stretch."""
        index = bisect_right(self.in_order, start, key=lambda match: match.end)
        return next((match for match in self.in_order[index : index + 1] if match.start < end), None)

    def _find_another(self) -> bool:
        match = next((match for match in self._waiting if match.end not in self._ends), None)
        if match:
            self._found.append(match)
            self._ends.add(match.end)
        return match is not None


class Claims:
    """The stretches of a text that are taken, each to be read whole or not at all."""

    def __init__(self, length: int, spans: Iterable[Span] = ()) -> None:
        self._taken = bytearray(length + 1)
        self._inner = bytearray(length + 1)
        for span in spans:
            self.add(*span)

    def add(self, start: int, end: int) -> None:
        self._taken[start:end] = b"\1" * (end - start)
        self._inner[start + 1 : end] = b"\1" * (end - start - 1)

    def is_free(self, start: int, end: int) -> bool:
        return self._taken.find(1, start, end) < 0

    def take(self, start: int, end: int) -> bool:
        """Claim the stretch unless a part of it is taken already."""
        free = self.is_free(start, end)
        if free:
            self.add(start, end)
        return free

    def is_cut_by(self, start: int, end: int) -> bool:
        return bool(self._inner[start] or self._inner[end])
