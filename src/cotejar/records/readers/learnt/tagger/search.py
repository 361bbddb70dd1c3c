"""The likeliest ways of marking one text's spans."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotejar.records.readers.learnt.tagger.lattice import END, INSIDE, START, Floats, Sums

_LEAST_CHANCE = 1e-3
_LONGEST_SPAN = 200
_BEAM = 60
# Of starts, of ends and of spans. A reader that is lost in a long text would otherwise weigh every pair of words.
_MOST_CANDIDATES = 3000


class Tag(NamedTuple):
    start: int
    end: int
    slot: int
    value: Any


class Marking(NamedTuple):
    chance: float
    tags: tuple[Tag, ...]


def likeliest(
    scores: Floats, sums: Sums, value_of: Callable[[int, int, int], Any], single: Collection[int], needed: list[int]
) -> list[Marking]:
    """The best first. A span counts only if it has a value, and a `single` slot takes one span at most.

    The best spans of a `needed` slot are weighed however unlikely they are.
    """
    total, spans = _likely_spans(scores, sums, needed)
    # Each is a score, the word where its last span ends, its single slots as bits, and its tags.
    beam: list[tuple[float, int, int, tuple[Tag, ...]]] = [(0.0, 0, 0, ())]
    for start, end, slot, score in sorted(spans):
        if (value := value_of(start, end, slot)) is None:
            continue
        tag, bit = Tag(start, end, slot, value), (slot in single) << slot
        beam += [
            (so_far + score, end, used | bit, (*tags, tag))
            for so_far, reach, used, tags in beam
            if reach <= start and not used & bit
        ]
        if len(beam) > 3 * _BEAM:
            # Those that end before this span have yet to meet its rivals, so they don't compete with the others.
            beam.sort(key=lambda way: -way[0])
            beam = [way for is_open in (0, 1) for way in [one for one in beam if (one[1] > start) == is_open][:_BEAM]]
    beam.sort(key=lambda way: -way[0])
    return [Marking(math.exp(max(score - total, -300)), tags) for score, _, _, tags in beam[:_BEAM]]


def _likely_spans(scores: Floats, sums: Sums, needed: list[int]) -> tuple[float, Iterator[tuple[int, int, int, float]]]:
    """The log of the sum over all markings, and the start, end, slot and score of each span worth weighing."""
    inside = np.cumsum(scores[:, INSIDE], axis=0, dtype=np.float64)
    opening, closing = scores[:, START] + scores[:, INSIDE] - inside, scores[:, END] + inside
    grown = np.cumsum(sums.growth)
    least = np.full(scores.shape[2], _LEAST_CHANCE)
    least[needed] *= sums.chances[:, START, needed].max(axis=0)
    firsts, slots = np.nonzero(_best(sums.chances[:, START], least))
    lasts, their_slots = np.nonzero(_best(sums.chances[:, END], least))
    lengths = lasts - firsts[:, None]
    left, right = np.nonzero((slots[:, None] == their_slots) & (lengths >= 0) & (lengths < _LONGEST_SPAN))
    first, last, slot = firsts[left], lasts[right], slots[left]
    score = opening[first, slot] + closing[last, slot]
    chance = np.exp(score + grown[first] - sums.growth[first] - grown[last]) * sums.closed[last]
    kept = _best(chance, least[slot])
    return float(grown[-1]), zip(*(part[kept].tolist() for part in (first, last + 1, slot, score)), strict=True)


def _best(chances: Floats, least: Floats) -> NDArray[np.bool_]:
    kept = chances > least
    if kept.sum() > _MOST_CANDIDATES:
        kept.flat[np.argsort(chances, axis=None)[:-_MOST_CANDIDATES]] = False
    return kept
