"""Tells a text that is unlike those a reader was taught from, where its confidence means nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cotejar.models.encoder.weights import LAYERS
from cotejar.records.readers.learnt.tagger.lattice import Floats

_DIRECTIONS = 64
_MOST_WORDS = 3000
# The share of the labels' own texts that fall within a limit, before the margin.
_USUAL = 0.98
_MARGIN = 1.25
# However alike the labels are, a few new names don't make a text strange.
_LEAST_LIMIT = 1.9
# Past this many, more words are no more evidence: they are about the same things.
_TELLING_WORDS = 12


class Strangeness(NamedTuple):
    # Of a word's vector, on average, what the labels' words don't explain.
    unexplained: float
    words: int


@dataclass(frozen=True, slots=True)
class Familiarity:
    """The mean of the labels' words, and the main directions in which they differ."""

    centre: Floats
    directions: Floats

    @classmethod
    def of(cls, texts: Sequence[Floats]) -> "Familiarity":
        words = np.concatenate([_early_layer(vectors) for vectors in texts])
        words = words[:: 1 + len(words) // _MOST_WORDS].astype(np.float32)
        centre = words.mean(axis=0)
        _, directions = np.linalg.eigh((words - centre).T @ (words - centre))
        return cls(centre, directions[:, -_DIRECTIONS:].astype(np.float16).astype(np.float32, order="C"))

    def strangeness(self, vectors: Floats) -> Strangeness:
        words = _early_layer(vectors) - self.centre
        return Strangeness(float((words**2).sum() - ((words @ self.directions) ** 2).sum()) / len(words), len(words))


class Limits(NamedTuple):
    usual: float = 0.0
    of_records: float = 1e9
    # Texts with no record are about anything, so theirs is wider.
    of_none: float = 1e9

    @classmethod
    def of(cls, records: Sequence[Strangeness], none: Sequence[Strangeness]) -> "Limits":
        """From labels that were held out."""
        unlimited = cls(float(np.mean([one.unexplained for one in records])))
        narrow, wide = (
            max(float(np.quantile([*map(unlimited.excess, some)], _USUAL)) * _MARGIN, _LEAST_LIMIT)
            for some in (records, [*records, *none])
        )
        return cls(unlimited.usual, narrow, max(narrow, wide))

    def excess(self, one: Strangeness) -> float:
        return (one.unexplained - self.usual) * math.sqrt(min(one.words, _TELLING_WORDS))

    def are_passed_by(self, one: Strangeness, holds_a_record: bool) -> bool:
        return self.excess(one) > (self.of_records if holds_a_record else self.of_none)


def _early_layer(vectors: Floats) -> Floats:
    """The second, which still tells one language from another."""
    width = vectors.shape[1] // len(LAYERS)
    return vectors[:, width : 2 * width]
