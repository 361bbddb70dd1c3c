"""L-BFGS in 32 bits. SciPy's works in 64, and its bookkeeping on this many weights costs more than the loss."""

from collections import deque
from collections.abc import Callable

import numpy as np

from cotejar.records.readers.learnt.tagger.lattice import Floats

_MEMORY = 6
_SUFFICIENT_FALL = 1e-4
_HALVINGS = 20
_SETTLED = 1e-3


def minimise(loss: Callable[[Floats], tuple[float, Floats]], point: Floats, steps: int) -> Floats:
    """`loss` gives its value and its gradient."""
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
