"""From held-out guesses to a confidence that means what it says, and the threshold on it."""

from collections.abc import Sequence

import numpy as np

from cotejar.records.readers.learnt.knowledge import Scale, log_odds

DEFAULT_ERROR_RATE = 0.05
# What nothing reaches.
NEVER = 1.0

# The scale that most tasks turn out to have, and how many guesses' worth of doubt it takes to move each part of it.
_USUAL = np.array([0.65, -0.25])
_FIRMNESS = np.diag([20.0, 1.5])
_LEAST_SLOPE = 0.1
_NEWTON_STEPS = 20
# A guess that is likelier wrong than right is never worth saving, however good the others are.
_LOWEST = 0.5
# A share among fewer records than this shows nothing.
LEAST_RECORDS = 20


def fit_scale(chances: Sequence[float], right: Sequence[bool]) -> Scale:
    """Logistic regression on the chance's log-odds."""
    inputs, weights = np.array([[log_odds(chance), 1] for chance in chances]).reshape(-1, 2), _USUAL
    for _ in range(_NEWTON_STEPS):
        expected = 1 / (1 + np.exp(-inputs @ weights))
        slope = inputs.T @ (expected - np.array(right)) + _FIRMNESS @ (weights - _USUAL)
        curvature = (inputs.T * expected * (1 - expected)) @ inputs + _FIRMNESS
        weights = weights - np.linalg.solve(curvature, slope).clip(-0.5, 0.5)
    return Scale(round(max(float(weights[0]), _LEAST_SLOPE), 4), round(float(weights[1]), 4))


def aimed_threshold(confidences: Sequence[float], weights: Sequence[float], error_rate: float) -> float:
    """The lowest at which the records above it are expected to be no more wrong than this.

    Counting the wrong ones instead would let the two or three nearest the threshold decide it.
    """
    order = np.argsort(confidences)[::-1]
    ordered, counts = np.array(confidences)[order], np.array(weights)[order]
    within = np.cumsum((1 - ordered) * counts) <= error_rate * np.cumsum(counts)
    if len(ordered) < LEAST_RECORDS or not within.any():
        return NEVER
    return _LOWEST if within.all() else max(float(ordered[within][-1]), _LOWEST)
