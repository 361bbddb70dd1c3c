"""Sums over every way of marking spans that don't overlap: a semi-Markov conditional random field.

A span of a slot scores its first word's start, each word's inside and its last word's end. Unmarked words score 0.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Whole = NDArray[np.integer[Any]]
# Words from the first up to, and without, the second.
Stretch = tuple[int, int]

START, INSIDE, END = range(3)
# Keeps products of odds within a float's range.
_WIDEST_SCORE = 60


class Sums(NamedTuple):
    """One row a word."""

    # Their sum over a text's words is the log of the sum over its markings.
    growth: Floats
    # The chance that no span runs on past the word.
    closed: Floats
    # The chance of each of START, INSIDE and END, for each slot.
    chances: Floats


class Lattice:
    """Steps through many texts at once, whose words are the rows of one array."""

    def __init__(self, lengths: Sequence[int]) -> None:
        sizes = np.array(lengths)
        longest_first = np.argsort(-sizes, kind="stable")
        firsts = (np.cumsum(sizes) - sizes)[longest_first]
        counts = [int((sizes > step).sum()) for step in range(sizes.max())]
        self._order = np.concatenate([firsts[:count] + step for step, count in enumerate(counts)])
        self._back = np.argsort(self._order)
        self._steps = [(slice(end - count, end), count) for end, count in zip(np.cumsum(counts), counts, strict=True)]

    def sums(self, scores: Floats) -> Sums:
        """`scores` is [words, 3, slots]."""
        odds = np.exp(scores[self._order].transpose(1, 0, 2).clip(-_WIDEST_SCORE, _WIDEST_SCORE), dtype=np.float64)
        start, inside, end = odds
        running, growth = np.empty_like(start), np.empty((len(start), 1))
        before = np.zeros((self._steps[0][1], start.shape[1]))
        for rows, count in self._steps:
            reached = (start[rows] + before[:count]) * inside[rows]
            growth[rows] = 1 + (reached * end[rows]).sum(axis=1, keepdims=True)
            running[rows] = before = reached / growth[rows]

        inside /= growth
        start *= inside
        onward, closed = np.empty_like(start), np.empty_like(growth)
        after_open, after_closed = np.zeros((self._steps[0][1], start.shape[1])), np.ones((self._steps[0][1], 1))
        for rows, count in reversed(self._steps):
            closed[rows] = after_closed[:count]
            onward[rows] = rest = after_open[:count] + closed[rows] * end[rows]
            after_closed[:count] = closed[rows] / growth[rows] + (rest * start[rows]).sum(axis=1, keepdims=True)
            after_open[:count] = rest * inside[rows]
        chances = np.stack([onward * start, onward * running, running * end * closed], axis=1)
        return Sums(np.log(growth[self._back, 0]), closed[self._back, 0], chances[self._back])


def sums_of_each(texts: Sequence[Floats]) -> list[Sums]:
    """A step costs about as much for many texts as for one."""
    if not texts:
        return []
    lengths = [len(scores) for scores in texts]
    sums = Lattice(lengths).sums(np.concatenate(texts))
    return [Sums(*(part[start:end] for part in sums)) for start, end in pairwise(accumulate(lengths, initial=0))]
