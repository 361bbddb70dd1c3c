"""Tells a text that is unlike those a reader was taught from, where its confidence means nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cotejar.models.encoder.weights import LAYERS
from cotejar.records.readers.learnt.tagger.lattice import Floats

_DIRECTIONS = 24
_MOST_WORDS = 1500
# The share of the labels' own texts that fall within the limit, before the margin.
_USUAL = 0.97
_MARGIN = 1.06


@dataclass(frozen=True, slots=True)
class Familiarity:
    """The mean of the labels' words, and the main directions in which they differ."""

    centre: Floats
    directions: Floats

    @classmethod
    def of(cls, texts: Sequence[Floats]) -> "Familiarity":
        words = _last_layer(np.concatenate(texts))
        words = words[:: 1 + len(words) // _MOST_WORDS]
        centre = words.mean(axis=0)
        _, directions = np.linalg.eigh((words - centre).T @ (words - centre))
        return cls(centre, np.ascontiguousarray(directions[:, -_DIRECTIONS:]))

    def strangeness(self, vectors: Floats) -> float:
        """How much of a text's words those directions leave unexplained."""
        words = _last_layer(vectors) - self.centre
        return float(((words**2).sum() - ((words @ self.directions) ** 2).sum()) / len(words))


def usual_limit(held_out: Sequence[float]) -> float:
    return float(np.quantile(held_out, _USUAL)) * _MARGIN


def _last_layer(vectors: Floats) -> Floats:
    return vectors[:, -vectors.shape[1] // len(LAYERS) :].astype(np.float32)
