"""A text's words as the bytes that tokens are made of. Case is ignored, as far as ASCII goes."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from cotejar.core.form import Span


class Words:
    def __init__(self, text: str, words: Sequence[Span]) -> None:
        self.text = text
        self._bytes = text.encode("utf-8", "replace")
        self._lower = self._bytes.lower()
        self._offsets = [0, *accumulate(len(character.encode("utf-8", "replace")) for character in text)]
        self.starts = [self._offsets[start] for start, _ in words]
        self._ends = [self._offsets[end] for _, end in words]

    def beginning(self, starts: Sequence[int], written: bytes) -> tuple[int, ...]:
        """Those of the starts at which the text goes on as written."""
        return tuple(start for start in starts if self._lower.startswith(written.lower(), start))

    def ending(self, starts: Sequence[int], written: bytes) -> tuple[int, ...]:
        """Those of them at which it makes whole words."""
        return tuple(start for start in starts if written and self._word_end(start, written) == start + len(written))

    def copied(self, starts: Sequence[int], written: bytes, *, finish_word: bool) -> bytes:
        """As the text spells it: to the end of its word if asked and if all starts agree, else of its character."""
        whole = [self._bytes[start : self._word_end(start, written)] for start in starts]
        if finish_word and len({words.lower() for words in whole}) == 1:
            return whole[0]
        return self._bytes[starts[0] : self._offsets[bisect_left(self._offsets, starts[0] + len(written))]]

    def place(self, start: int, length: int) -> Span:
        """In characters. A copy that has yet to begin is at its first one."""
        return bisect_left(self._offsets, start), bisect_left(self._offsets, start + max(length, 1))

    def _word_end(self, start: int, written: bytes) -> int:
        index = bisect_left(self._ends, start + len(written))
        return self._ends[index] if index < len(self._ends) else len(self._bytes) + 1
