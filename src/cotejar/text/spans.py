"""Places in a text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Span = tuple[int, int]
Quality = Literal["exact", "near"]


@dataclass(frozen=True, slots=True)
class Match:
    """Where a value stands: `text[start:end]` of the original string."""

    start: int
    end: int
    quality: Quality = "exact"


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
