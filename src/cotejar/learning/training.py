"""Fits a tagger to marked texts, by the likelihood of their spans and answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.sparse import csr_array

from cotejar.models.encoder.weights import LAYERS
from cotejar.readers.learnt.features import keys_of_readings
from cotejar.readers.learnt.fields import Plan
from cotejar.readers.learnt.tagger import (
    END,
    INSIDE,
    MEAN_WEIGHT,
    START,
    Floats,
    Lattice,
    Neighbours,
    ScoreLayout,
    Stretch,
    Tagger,
    Whole,
    context_of,
    pooled,
    softmax,
)

_STEPS = 25
_DECAY = 0.8
# What is right must win by this much, and by more for the log of how much rarer its slot is than the commonest.
# Without that, rare slots are found too seldom in new texts.
_SPAN_MARGIN, _RARE_MARGIN = 2.0, 0.5
_ANSWER_MARGIN = 1.0
# A key of one word alone teaches next to nothing, and would keep a trace of that text.
_LEAST_USES = 2
# What a word that the checks read as a number, date or time scores for a slot of that kind, and what others do.
_OF_ITS_KIND, _OF_ANOTHER_KIND = 1.0, -2.0
_RULED_OUT = -1e3
_DIRECTIONS, _SAMPLED_WORDS = 80, 6000


@dataclass(slots=True)
class Marked:
    # A row for each word.
    vectors: Floats
    keys: Whole
    # For each value, its slot and the places where it may stand. Those of two values never overlap.
    spans: list[tuple[int, list[Stretch]]] = field(default_factory=list)
    # Slots of which this text teaches nothing.
    unknown: set[int] = field(default_factory=set)
    # The right option of each question that is asked of a stretch.
    answers: dict[Stretch, dict[int, int]] = field(default_factory=dict)
    weight: float = 1.0

    @property
    def of_whole_text(self) -> dict[int, int]:
        return self.answers[0, len(self.keys)]


def fit(texts: Sequence[Marked], plan: Plan, layers: int, basis: Floats | None = None) -> Tagger:
    """On the first `layers` of the texts' vectors, which are in `basis` if there is one."""
    layout, neighbours = plan.layout, Neighbours([len(text.keys) for text in texts])
    width, count = texts[0].vectors.shape[1] // len(LAYERS), layout.columns
    vectors = np.concatenate([text.vectors[:, : layers * width] for text in texts], dtype=np.float32)
    centre = vectors.mean(axis=0)
    vectors -= centre
    keys, present = _keys_present([text.keys for text in texts])
    misfit, lent = _Misfit(texts, layout), context_of(vectors, width)
    # The rows of the weights: the bias, each word's own vector, those before it, those after it, and the keys.
    cuts = np.cumsum([1, layers * width, width, width])
    start = np.zeros((cuts[-1] + len(keys), count), np.float32)
    # Before any label, a number, a day or a time is sought among those that the text holds.
    for key, kind in keys_of_readings().items():
        for at, slot in enumerate(plan.slots):
            if slot.kind in ("number", "date", "time"):
                prior = _OF_ITS_KIND if slot.kind == kind else _OF_ANOTHER_KIND
                start[cuts[-1] + np.flatnonzero(keys == key), INSIDE * layout.slots + at] = prior
    start[0, : 2 * layout.slots] = -2

    def loss(change: Floats) -> tuple[float, Floats]:
        bias, dense, left, right, sparse = np.split(start + change, cuts)
        around = lent @ np.hstack([left, right])
        around = neighbours.before(around[:, :count]) + neighbours.after(around[:, count:])
        value, slope = misfit(vectors @ dense + around + present @ sparse + bias)
        # Smaller numbers would be subnormal, which processors multiply a hundred times more slowly.
        slope[np.abs(slope) < 1e-12] = 0
        of_context = np.split((np.hstack([neighbours.after(slope), neighbours.before(slope)]).T @ lent).T, 2, axis=1)
        return value, np.concatenate([slope.sum(axis=0)[None], (slope.T @ vectors).T, *of_context, present.T @ slope])

    bias, dense, left, right, sparse = np.split(start + minimise(loss, start.shape, _DECAY, _STEPS), cuts)
    context = np.hstack([left, right])
    bias, lent_bias = bias[0] - centre @ dense, -context_of(centre, width) @ context
    if basis is not None:
        dense, context = basis @ dense, context_of(context_of(basis, width).T, len(basis) // layers).T @ context
    # At the precision of the file, so that a reader is the same once it is saved.
    dense, sparse, context = (
        one.astype(np.float16).astype(np.float32) for one in (dense, sparse, np.vstack([context, lent_bias]))
    )
    return Tagger(dense, bias, keys, sparse, context)


def basis_of(texts: Sequence[Marked]) -> Floats:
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


class _Misfit:
    """Minus the log-likelihood of the marks, and its slope along each score."""

    def __init__(self, texts: Sequence[Marked], layout: ScoreLayout) -> None:
        self._layout = layout
        self._lengths = np.array([len(text.keys) for text in texts])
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
        uses = np.bincount([slot for text in texts for slot, _ in text.spans], minlength=slots) + 1
        margins = _SPAN_MARGIN + _RARE_MARGIN * np.log(uses.max(initial=1) / uses)
        cells: list[int] = []
        ends = [0]
        for text, first, length in zip(texts, self._firsts, self._lengths, strict=True):
            self._offsets[first : first + length, START, list(text.unknown)] = _RULED_OUT
            for slot, places in text.spans:
                for start, end in places:
                    parts = [(start, START), *((word, INSIDE) for word in range(start, end)), (end - 1, END)]
                    cells += [((first + word) * 3 + part) * slots + slot for word, part in parts]
                    ends.append(len(cells))
                    self._offsets[[first + start, first + end - 1], [START, END], slot] -= margins[slot]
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


def minimise(
    loss: Callable[[Floats], tuple[float, Floats]], shape: tuple[int, ...], decay: float, steps: int
) -> Floats:
    """The weights with the least loss, held near 0 by `decay`. `loss` gives its value and its gradient."""

    def held(point: Floats) -> tuple[float, Floats]:
        value, slope = loss(point.astype(np.float32).reshape(shape))
        return value + decay / 2 * float(point @ point), slope.ravel() + decay * point

    options = {"maxiter": steps, "maxcor": 6, "ftol": 1e-3}
    with np.errstate(all="ignore"):  # a step that overflows is shortened
        found: Floats = minimize(held, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options).x
    return found.astype(np.float32).reshape(shape)
