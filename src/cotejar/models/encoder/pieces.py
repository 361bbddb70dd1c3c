"""A word as the encoder's pieces: SentencePiece's unigram model, one word at a time.

The `tokenizers` library takes 1.4 s and 300 MB to load this vocabulary, and doesn't say which word a piece is of.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_LONGEST_PIECE = 16
_UNKNOWN_SCORE = -30.0
# A longer word is a code or an address, which its start stands for.
_MOST_CHARACTERS = 48
_MOST_PIECES = 12


class Vocabulary:
    def __init__(self, pieces: Sequence[str], scores: Sequence[float]) -> None:
        self._numbers = dict(zip(pieces, range(len(pieces)), strict=True))
        self._scores = scores
        self.first, self.last, self._unknown = (self._numbers[name] for name in ("<s>", "</s>", "<unk>"))
        self.split = lru_cache(maxsize=50_000)(self._split)

    def _split(self, word: str, spaced: bool) -> tuple[int, ...]:
        """The likeliest pieces; `spaced` says that a space comes before the word."""
        text = "▁" * spaced + unicodedata.normalize("NFKC", word)[:_MOST_CHARACTERS]
        best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
        for end in range(1, len(text) + 1):
            ways = [(best[-1][0] + _UNKNOWN_SCORE, end - 1, self._unknown)]
            for start in range(max(0, end - _LONGEST_PIECE), end):
                if (piece := self._numbers.get(text[start:end])) is not None:
                    ways.append((best[start][0] + self._scores[piece], start, piece))
            score, start, piece = max(ways)
            best.append((score, (*best[start][1], piece)))
        return best[-1][1][:_MOST_PIECES]
