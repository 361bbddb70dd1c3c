"""A long text as overlapping chunks that each fit a prompt."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cotejar.engine.deaths import marked
from cotejar.text.folding import Folded
from cotejar.text.identifiers import find_identifiers
from cotejar.text.source import Source
from cotejar.text.spans import Span

# Each ends where a chunk may end or begin; the most natural come first.
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r]*\n|\f",
        r"\n",
        r"[.!?…]\s|[。！？]",
        r"[,;:]\s|[、，；]",
        r"\s",
        r"[;|]|,(?!\d)",
    )
)
_ANY_BOUNDARY = re.compile("|".join(boundary.pattern for boundary in _BOUNDARIES))
# Digits that a space or a sign joins, as in "1 500" or "12 / 03".
_SPACED_DIGITS = re.compile(r"\d(?:[^\S\n]| ?[/:-] ?)(?=\d)")


@dataclass(frozen=True, slots=True)
class Chunk:
    start: int  # in the original
    text: str = field(repr=False)

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@marked
def split(source: Source, size: int) -> list[Chunk]:
    if len(source.text) <= size:
        return [Chunk(0, source.text)]
    # Half of a phone number would not be recognised, and so would go out unmasked.
    folded = Folded(source.text)
    whole = [folded.locate(start, end) for start, end, _ in find_identifiers(folded)]
    whole += [(number.start, number.end) for number in source.numbers]
    return split_text(source.text, size, whole=whole)


def split_text(text: str, size: int, *, whole: Iterable[Span] = ()) -> list[Chunk]:
    """Chunks of at most `size` characters, each repeating up to a quarter of that from the one before.

    No chunk begins or ends inside a word, a number in digits or one of the spans in `whole`, such as numbers in
    words. A chunk is longer than `size` only where it holds one of those that is.
    """
    cutter = _Cutter(text, whole)
    chunks: list[Chunk] = []
    start = covered = 0
    while len(text) - start > size:
        end = cutter.last(max(start + size // 2, covered), start + size)
        end = end or cutter.last(covered, start + size) or cutter.next(start + size)
        if end == len(text):
            break
        chunks.append(Chunk(start, text[start:end]))
        # Never reaching back to the chunk before, so that only neighbours share text.
        earliest = max(end - size // 4, covered)
        start, covered = cutter.first(earliest, end - size // 16) or cutter.first(earliest, end) or end, end
    return [*chunks, Chunk(start, text[start:])]


class _Cutter:
    def __init__(self, text: str, whole: Iterable[Span]) -> None:
        self._text = text
        self._inside = bytearray(len(text) + 1)
        spaced = ((found.start(), found.end() + 1) for found in _SPACED_DIGITS.finditer(text))
        for start, end in (*spaced, *whole):
            self._inside[start + 1 : end] = b"\1" * (end - start - 1)

    def first(self, low: int, high: int) -> int | None:
        """The earliest of the most natural cuts after `low` and up to `high`."""
        return min(self._best(low, high), default=None)

    def last(self, low: int, high: int) -> int | None:
        return max(self._best(low, high), default=None)

    def next(self, low: int) -> int:
        """The first cut of any kind, or else the end of the text."""
        return next(self._cuts(_ANY_BOUNDARY, low, len(self._text)), len(self._text))

    def _best(self, low: int, high: int) -> list[int]:
        return next(filter(None, (list(self._cuts(boundary, low, high)) for boundary in _BOUNDARIES)), [])

    def _cuts(self, boundary: re.Pattern[str], low: int, high: int) -> Iterator[int]:
        return (found.end() for found in boundary.finditer(self._text, low, high) if not self._inside[found.end()])
