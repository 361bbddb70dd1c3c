"""The chooser, which answers the questions that are asked of a whole text.

It is a logistic regression on what the text means and on its runs of letters. Its weights start from what each
option's name means, so that an option needs few labels, or none.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cotejar.models.encoder.weights import LAYERS
from cotejar.readers.learnt.features import MIXER, Page
from cotejar.readers.learnt.tagger import Floats
from cotejar.text.folding import fold

_SHORTEST_RUN, _LONGEST_RUN = 3, 5
# A text's vector is the sentence's, and then the mean of its words' for each layer.
PARTS = 1 + len(LAYERS)
_BUCKETS = 4096
_MOST_LETTERS = 2000
# What the sentence's vector, the mean of its words' vectors and its runs of letters count for.
SHARES = (0.3, 0.25, 0.45)


@dataclass(frozen=True, slots=True)
class Chooser:
    # Of the labels' vectors, and how rare each run of letters is among them.
    centre: Floats
    rarity: Floats
    # A row for each input and one for the bias, a column for each option of each question.
    weights: Floats

    def scores(self, pages: Sequence[Page]) -> Floats:
        inputs = inputs_of(*described(pages), self.centre, self.rarity)
        # Row by row, so that a text's result doesn't depend on its neighbours.
        return np.array([row @ self.weights for row in inputs])


def described(pages: Sequence[Page]) -> tuple[Floats, Floats]:
    """Each text's vectors, and which runs of letters it has."""
    runs = np.zeros((len(pages), _BUCKETS), np.float32)
    for row, page in zip(runs, pages, strict=True):
        # A number says no more than its form, and may be someone's.
        words = re.findall(r"\w+", re.sub(r"\d{3,}", "999", fold(page.source.text[:_MOST_LETTERS])))
        letters = np.frombuffer(f" {' '.join(words)} ".encode("utf-32-le"), np.uint32)
        hashes = letters * MIXER
        for length in range(2, _LONGEST_RUN + 1):
            hashes = (hashes[:-1] + letters[length - 1 :]) * MIXER
            if length >= _SHORTEST_RUN:
                row[(hashes >> 16) % _BUCKETS] = 1
    encodings = (page.encoding for page in pages)
    vectors = [np.concatenate([one.meaning, one.vectors.mean(axis=0, dtype=np.float32)]) for one in encodings]
    return np.array(vectors), runs


def inputs_of(vectors: Floats, runs: Floats, centre: Floats, rarity: Floats) -> Floats:
    parts = *np.split(vectors - centre, [vectors.shape[1] // PARTS], axis=1), runs * rarity
    scaled = [share**0.5 * unit(part) for share, part in zip(SHARES, parts, strict=True)]
    return np.concatenate([*scaled, np.full((len(runs), 1), 0.5)], axis=1, dtype=np.float32)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)
    return scaled
