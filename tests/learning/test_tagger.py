"""The sums and slopes, against what counting every case gives."""

import math

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from cotejar.learning.training import Marked, _Misfit
from cotejar.readers.learnt.tagger import Lattice, ScoreLayout, likeliest, one_blas_thread, sums_of_each


def every_marking(scores, at=0):
    if at == len(scores):
        yield 0.0, ()
        return
    yield from every_marking(scores, at + 1)
    for end in range(at + 1, len(scores) + 1):
        for slot in range(scores.shape[2]):
            own = scores[at, 0, slot] + scores[at:end, 1, slot].sum() + scores[end - 1, 2, slot]
            yield from ((own + score, ((at, end, slot), *spans)) for score, spans in every_marking(scores, end))


def test_the_lattice_sums_over_every_marking_of_each_text():
    scores = np.random.default_rng(0).normal(size=(8, 3, 2))
    growth = Lattice([3, 1, 4]).sums(scores).growth
    for rows in (slice(0, 3), slice(3, 4), slice(4, 8)):
        total = sum(math.exp(score) for score, _ in every_marking(scores[rows]))
        assert growth[rows].sum() == pytest.approx(math.log(total))


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_marking_that_uses_a_single_slot_once(seed):
    scores = np.random.default_rng(seed).normal(size=(5, 3, 2))
    every = sorted(every_marking(scores), reverse=True)
    score, spans = next(one for one in every if [slot for *_, slot in one[1]].count(0) < 2)
    sums = sums_of_each(np.vstack([scores[::-1], scores]), [5, 5])[1]
    best = next(likeliest(scores, sums, lambda *_: "value", {0}, []))
    assert tuple(tag[:3] for tag in best.tags) == spans
    assert best.chance == pytest.approx(math.exp(score) / sum(math.exp(score) for score, _ in every))


def test_the_slope_is_that_of_the_loss():
    def text(words, **marks):
        return Marked(np.zeros((words, 1)), np.zeros((words, 1), int), **marks)

    layout = ScoreLayout(2, (2, 3))
    first = text(5, spans=[(0, [(0, 2), (3, 4)]), (1, [(4, 5)])], answers={(0, 5): {0: 1}, (1, 4): {1: 2}}, weight=2)
    misfit = _Misfit([first, text(3, unknown={1}, answers={(0, 3): {0: 0}})], layout)
    scores, step = np.random.default_rng(0).normal(size=(2, 8, layout.columns))
    measured = (misfit(scores + 1e-5 * step)[0] - misfit(scores - 1e-5 * step)[0]) / 2e-5
    assert (misfit(scores)[1] * step).sum() == pytest.approx(measured, rel=1e-4)


def test_blas_gets_its_threads_back_when_overlapping_readers_have_all_ended():
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.info():
        pytest.skip("This numpy has no BLAS whose threads can be set.")
    first, second = one_blas_thread(), one_blas_thread()
    with blas.limit(limits=2):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert {one["num_threads"] for one in blas.info()} == {1}
        second.__exit__(None, None, None)
        assert {one["num_threads"] for one in blas.info()} == {2}
