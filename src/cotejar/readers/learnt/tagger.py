"""The tagger, a semi-Markov conditional random field: its weights, its scores and its likeliest spans.

A span of a slot scores its first word's start, each word's inside and its last word's end. Unmarked words score 0.
"""

import math
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.floating[Any]]
Whole = NDArray[np.integer[Any]]
# Words from the first up to, and without, the second.
Stretch = tuple[int, int]

START, INSIDE, END = range(3)
# Keeps products of odds within a float's range.
_WIDEST_SCORE = 60
# The mean of many words is small, so that its weights would be held back more than the rest.
MEAN_WEIGHT = 2
# What a word counts for at each distance from another.
_FADING = (1.2, 0.55, 0.25, 0.1)

_LEAST_CHANCE = 1e-3
_LONGEST_SPAN = 200
_BEAM = 60
# Of starts, of ends and of spans. A reader that is lost in a long text would otherwise weigh every pair of words.
_MOST_CANDIDATES = 3000

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


class Sums(NamedTuple):
    """One row a word."""

    # Their sum over a text's words is the log of the sum over its markings.
    growth: Floats
    # The chance that no span runs on past the word.
    closed: Floats
    # The chance of each of START, INSIDE and END, for each slot.
    chances: Floats


class Lattice:
    """Sums over every way of marking spans that don't overlap, for many texts whose words are the rows of one array."""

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


def parted(rows: Floats, lengths: Sequence[int]) -> list[Floats]:
    """Each text's rows."""
    return [rows[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def sums_of_each(scores: Floats, lengths: Sequence[int]) -> list[Sums]:
    """A step costs about as much for many texts as for one."""
    return [*map(Sums, *(parted(part, lengths) for part in Lattice(lengths).sums(scores)))]


class Neighbours:
    """Sums over the words on each side of each word, fading with distance. Many texts' words make one array."""

    def __init__(self, lengths: Sequence[int]) -> None:
        places = np.concatenate([np.arange(length) for length in lengths])[:, None]
        self._shares = [(far, np.float32(share) * (places[far:] >= far)) for far, share in enumerate(_FADING, 1)]

    def before(self, rows: Floats) -> Floats:
        total = np.zeros_like(rows)
        for far, shares in self._shares:
            total[far:] += shares * rows[:-far]
        return total

    def after(self, rows: Floats) -> Floats:
        total = np.zeros_like(rows)
        for far, shares in self._shares:
            total[:-far] += shares * rows[far:]
        return total


@dataclass(frozen=True, slots=True)
class ScoreLayout:
    """The scores' columns: three a slot, then each option's for its best word, then each option's for the mean."""

    slots: int
    # How many options each question has; one, for a question that is left to the chooser.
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
    dense: Floats
    bias: Floats
    # In order. `sparse` has a row for each.
    keys: Whole
    sparse: Floats
    # For the `context_of` the words before and of those after, side by side. The last row is their bias.
    context: Floats | None = None

    def scores(self, vectors: Sequence[Floats], keys: Sequence[Whole]) -> Floats:
        """A row for each word of these texts. It looks at as many layers of their vectors as it has weights for."""
        given = np.concatenate(keys, axis=None)
        rows = np.searchsorted(self.keys, given).clip(max=len(self.keys) - 1)
        counts = np.repeat([one.shape[1] for one in keys], [len(one) for one in keys])
        of_keys = self.sparse[rows] * (self.keys[rows] == given)[:, None]
        scores: Floats = np.add.reduceat(of_keys, np.cumsum(counts) - counts) + self.bias
        # Text by text, so that a result doesn't depend on its neighbours.
        vectors = [one[:, : len(self.dense)].astype(np.float32, copy=False) for one in vectors]
        scores += np.concatenate([one @ self.dense for one in vectors])
        if self.context is not None:
            weights, neighbours = self.context[:-1], Neighbours([len(one) for one in keys])
            lent = np.concatenate([context_of(one, len(weights)) @ weights for one in vectors]) + self.context[-1]
            forward, back = np.split(lent, 2, axis=1)
            scores += neighbours.before(forward) + neighbours.after(back)
        return scores


def context_of(vectors: Floats, width: int) -> Floats:
    """What a word lends to its neighbours: the layer, of this width, that starts the later half of its vector."""
    return vectors[..., vectors.shape[-1] // 2 :][..., :width]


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
) -> Iterator[Marking]:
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
            beam.sort(key=itemgetter(0), reverse=True)
            beam = [way for is_open in (0, 1) for way in [one for one in beam if (one[1] > start) == is_open][:_BEAM]]
    beam.sort(key=itemgetter(0), reverse=True)
    return (Marking(math.exp(max(score - total, -300)), tags) for score, _, _, tags in beam[:_BEAM])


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


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the libraries takes longer than reading a text, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The reader's matrices are small, so BLAS's own threads would only spin on the cores that the encoder needs.

    The limit is the whole process's, so the first thread in sets it, and the last one out lifts it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
