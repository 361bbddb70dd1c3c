"""The tagger's weights, and the scores that they give a text's words."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cotejar.records.readers.learnt.tagger.lattice import Floats, Whole

# The mean of many words is small, so that its weights would be held back more than the rest.
MEAN_WEIGHT = 2


class Features(NamedTuple):
    """One row a word."""

    vectors: Floats
    # Hashes of what is true of the word and its neighbours.
    keys: Whole


@dataclass(frozen=True, slots=True)
class Layout:
    """The scores' columns: three a slot, then each option's for its best word, then each option's for the mean."""

    slots: int
    # How many options each question has.
    questions: tuple[int, ...]

    @property
    def columns(self) -> int:
        return 3 * self.slots + 2 * sum(self.questions)

    @property
    def options(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(self.questions, initial=0))]

    def split(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        best, mean = 3 * self.slots, 3 * self.slots + sum(self.questions)
        return scores[:, :best].reshape(len(scores), 3, self.slots), scores[:, best:mean], scores[:, mean:]


@dataclass(frozen=True, slots=True)
class Tagger:
    layout: Layout
    dense: Floats
    bias: Floats
    # In order. `sparse` has a row for each.
    keys: Whole
    sparse: Floats

    def scores(self, features: Features) -> Floats:
        rows = np.searchsorted(self.keys, features.keys).clip(max=len(self.keys) - 1)
        known = (self.keys[rows] == features.keys).astype(np.float32)
        scores: Floats = features.vectors.astype(np.float32) @ self.dense + self.bias
        scores += np.einsum("wk,wkc->wc", known, self.sparse[rows])
        return scores


def pooled(best: Floats, mean: Floats, sizes: Whole) -> tuple[Floats, Floats]:
    """Each option's score over stretches of `sizes` rows, and each row's share in the `best` part of it."""
    firsts = np.cumsum(sizes) - sizes
    top = np.maximum.reduceat(best, firsts)
    odds = np.exp(best - np.repeat(top, sizes, axis=0))
    total = np.add.reduceat(odds, firsts)
    scores = top + np.log(total) + MEAN_WEIGHT * np.add.reduceat(mean, firsts) / sizes[:, None]
    return scores, odds / np.repeat(total, sizes, axis=0)


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=np.float64)
    chances: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return chances
