"""Fits a tagger to marked texts, by the likelihood of their spans and answers."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from cotejar.models.encoder.weights import LAYERS
from cotejar.readers.learnt.tagger import (
    END,
    FADING,
    INSIDE,
    MEAN_WEIGHT,
    START,
    Features,
    Floats,
    Lattice,
    ScoreLayout,
    Stretch,
    Tagger,
    Whole,
    context_of,
    pooled,
    softmax,
)

# Of the search for the weights.
_MEMORY = 6
_SUFFICIENT_FALL = 1e-4
_HALVINGS = 20
_SETTLED = 1e-3


_STEPS = 40
_DECAY = 0.4
# What is right must win by this much. Without it, rare slots are found too seldom in new texts.
_SPAN_MARGIN = 3.0
_ANSWER_MARGIN = 1.0
# A key of one word alone teaches next to nothing, and would keep a trace of that text.
_LEAST_USES = 2
_RULED_OUT = -1e3
_DIRECTIONS, _SAMPLED_WORDS = 80, 6000


@dataclass(slots=True)
class Marked:
    features: Features
    # For each value, its slot and the places where it may stand. Those of two values never overlap.
    spans: list[tuple[int, list[Stretch]]] = field(default_factory=list)
    # Slots of which this text teaches nothing.
    unknown: set[int] = field(default_factory=set)
    # The right option of each question that is asked of a stretch.
    answers: dict[Stretch, dict[int, int]] = field(default_factory=dict)
    weight: float = 1.0


def fit(texts: Sequence[Marked], layout: ScoreLayout, priors: Mapping[int, Floats], basis: Floats | None) -> Tagger:
    """`priors` are the weights of some keys before any label. The texts' vectors are in `basis`, if there is one."""
    vectors = np.concatenate([text.features.vectors for text in texts], dtype=np.float32)
    centre = vectors.mean(axis=0)
    vectors -= centre
    given = [text.features.keys for text in texts]
    keys, present = _keys_present(given)
    misfit, width, count = _Misfit(texts, layout), vectors.shape[1], layout.columns
    lent, before = context_of(vectors), _words_before([len(one) for one in given])
    # The rows of the weights: the bias, each word's own vector, those before it, those after it, and the keys.
    cuts = np.cumsum([1, width, lent.shape[1], lent.shape[1]])
    start = np.zeros((cuts[-1] + len(keys), count), np.float32)
    for key, prior in priors.items():
        start[cuts[-1] + np.flatnonzero(keys == key), : len(prior)] = prior
    start[0, : 2 * layout.slots] = -2

    def loss(point: Floats) -> tuple[float, Floats]:
        bias, dense, left, right, sparse = np.split(start + point.reshape(start.shape), cuts)
        around = lent @ np.hstack([left, right])
        around = before @ around[:, :count] + before.T @ around[:, count:]
        value, slope = misfit(vectors @ dense + around + present @ sparse + bias)
        # Smaller numbers would be subnormal, which processors multiply a hundred times more slowly.
        slope[np.abs(slope) < 1e-12] = 0
        of_context = np.split((np.hstack([before.T @ slope, before @ slope]).T @ lent).T, 2, axis=1)
        gradient = np.concatenate([slope.sum(axis=0)[None], (slope.T @ vectors).T, *of_context, present.T @ slope])
        return value + _DECAY / 2 * float(point @ point), gradient.ravel() + _DECAY * point

    with np.errstate(all="ignore"):  # a step that overflows is halved
        weights = start + minimise(loss, np.zeros(start.size, np.float32), _STEPS).reshape(start.shape)
    bias, dense, left, right, sparse = np.split(weights, cuts)
    context = np.hstack([left, right])
    bias, lent_bias = bias[0] - centre @ dense, -context_of(centre) @ context
    if basis is not None:
        dense, context = basis @ dense, context_of(context_of(basis).T).T @ context
    # At the precision of the file, so that a reader is the same once it is saved.
    dense, sparse, context = (
        one.astype(np.float16).astype(np.float32) for one in (dense, sparse, np.vstack([context, lent_bias]))
    )
    return Tagger(layout, dense, bias, keys, sparse, context)


def basis_of(texts: Sequence[Features]) -> Floats:
    """The main directions of each layer's vectors. A fit on these alone takes a fraction of the time and memory."""
    step = 1 + sum(len(text.vectors) for text in texts) // _SAMPLED_WORDS
    words = np.concatenate([text.vectors[at % step :: step] for at, text in enumerate(texts)], dtype=np.float32)
    layers = np.split(words - words.mean(axis=0), len(LAYERS), axis=1)
    basis: Floats = block_diag(*(np.linalg.eigh(one.T @ one)[1][:, -_DIRECTIONS:] for one in layers))
    return basis


def _keys_present(given: Sequence[Whole]) -> tuple[Whole, csr_array]:
    """The keys worth a weight, and which of them each word has."""
    keys, columns, counts = np.unique(np.concatenate(given, axis=None), return_inverse=True, return_counts=True)
    ends = np.cumsum([0, *(one.shape[1] for one in given for _ in range(len(one)))])
    kept = counts >= min(_LEAST_USES, counts.max())
    return keys[kept], csr_array((np.ones(len(columns), np.float32), columns, ends))[:, kept]


def _words_before(lengths: Sequence[int]) -> csr_array:
    """For each word, what those before it in its text count for."""
    places = np.concatenate([np.arange(length) for length in lengths])
    rows, back = np.nonzero(places[:, None] > np.arange(len(FADING)))
    return csr_array((np.array(FADING, np.float32)[back], (rows, rows - back - 1)), (len(places), len(places)))


class _Misfit:
    """Minus the log-likelihood of the marks, and its slope along each score."""

    def __init__(self, texts: Sequence[Marked], layout: ScoreLayout) -> None:
        self._layout = layout
        self._lengths = np.array([len(text.features.keys) for text in texts])
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._lattice = Lattice(self._lengths.tolist())
        self._weights = np.repeat([text.weight for text in texts], self._lengths)
        self._index_spans(texts)
        self._index_answers(texts)

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        spans, best, mean = self._layout.split(scores)
        spans = spans + self._offsets
        sums = self._lattice.sums(spans)
        placed = (self._places @ spans.ravel())[:, None]
        values, place_shares = pooled(placed, np.zeros_like(placed), self._place_counts)
        options, word_shares = pooled(best[self._rows], mean[self._rows], self._sizes)
        options -= _ANSWER_MARGIN * (self._right > 0)
        chances = np.concatenate([softmax(options[:, one]) for one in self._layout.options], axis=1)
        value = sums.growth @ self._weights - values[:, 0] @ self._value_weights
        value -= (self._right * np.log(chances + 1e-300)).sum()

        wanted = self._places.T @ (place_shares[:, 0] * np.repeat(self._value_weights, self._place_counts))
        of_spans = sums.chances.reshape(len(scores), -1) * self._weights[:, None]
        of_spans -= wanted.reshape(of_spans.shape)
        of_options = (chances * self._asked - self._right).astype(np.float32)
        of_best = np.repeat(of_options, self._sizes, axis=0) * word_shares
        of_mean = np.repeat(MEAN_WEIGHT * of_options / self._sizes[:, None].astype(np.float32), self._sizes, axis=0)
        slopes = [of_spans, self._to_words @ of_best, self._to_words @ of_mean]
        return float(value), np.concatenate(slopes, axis=1, dtype=np.float32)

    def _index_spans(self, texts: Sequence[Marked]) -> None:
        slots = self._layout.slots
        self._offsets = np.zeros((self._lengths.sum(), 3, slots), np.float32)
        cells: list[int] = []
        ends = [0]
        for text, first, length in zip(texts, self._firsts, self._lengths, strict=True):
            self._offsets[first : first + length, START, list(text.unknown)] = _RULED_OUT
            for slot, places in text.spans:
                for start, end in places:
                    parts = [(start, START), *((word, INSIDE) for word in range(start, end)), (end - 1, END)]
                    cells += [((first + word) * 3 + part) * slots + slot for word, part in parts]
                    ends.append(len(cells))
                    self._offsets[[first + start, first + end - 1], [START, END], slot] -= _SPAN_MARGIN
        # A row for each place of each value, which picks out the scores that make it up.
        self._places = csr_array((np.ones(len(cells)), cells, ends), (len(ends) - 1, self._offsets.size))
        self._place_counts = np.array([len(places) for text in texts for _, places in text.spans], int)
        self._value_weights = np.array([text.weight for text in texts for _ in text.spans])

    def _index_answers(self, texts: Sequence[Marked]) -> None:
        asked = [
            (np.arange(first + start, first + end), answers, text)
            for text, first in zip(texts, self._firsts, strict=True)
            for (start, end), answers in text.answers.items()
        ]
        self._rows = np.concatenate([rows for rows, _, _ in asked])
        self._sizes = np.array([len(rows) for rows, _, _ in asked])
        count, options = len(self._rows), self._layout.options
        ones = np.ones(count, np.float32)
        self._to_words = csr_array((ones, (self._rows, np.arange(count))), (self._lengths.sum(), count))
        self._right, self._asked = np.zeros((2, len(asked), sum(self._layout.questions)))
        for row, (_, answers, text) in enumerate(asked):
            for question, option in answers.items():
                if self._layout.questions[question] > 1:
                    self._asked[row, options[question]] = text.weight
                    self._right[row, options[question].start + option] = text.weight


def minimise(loss: Callable[[Floats], tuple[float, Floats]], point: Floats, steps: int) -> Floats:
    """L-BFGS in 32 bits. SciPy's works in 64, and its bookkeeping on this many weights costs more than the loss.

    `loss` gives its value and its gradient.
    """
    value, slope = loss(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for _ in range(steps):
        move = _move(slope, history)
        for _ in range(_HALVINGS):
            new_value, new_slope = loss(new_point := point + move)
            if new_value <= value + _SUFFICIENT_FALL * float(slope @ move):
                break
            move /= 2
        else:
            break
        change = new_slope - slope
        if (curvature := float(move @ change)) > 0:
            history.append((move, change, curvature))
        settled = len(history) == _MEMORY and value - new_value < _SETTLED * value
        point, value, slope = new_point, new_value, new_slope
        if settled:
            break
    return point


def _move(slope: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    move = -slope
    if not history:
        return move / max(float(np.linalg.norm(slope)), 1.0)
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(float(step @ move) / curvature)
        move -= shares[-1] * change
    _, change, curvature = history[-1]
    move *= curvature / float(change @ change)
    for step, change, curvature in history:
        move += (shares.pop() - float(change @ move) / curvature) * step
    return move
