"""Exact statistics of a count of successes among independent trials."""

import math
from dataclasses import dataclass

CONFIDENCE = 0.95
_BISECTIONS = 40


@dataclass(frozen=True, slots=True)
class Share:
    """`count` of `total`, with its exact (Clopper-Pearson) 95% interval. Of nothing, `value` is None."""

    count: int
    total: int
    value: float | None
    low: float
    high: float


def share(count: int, total: int) -> Share:
    tail = (1 - CONFIDENCE) / 2
    low, high = 1 - upper_bound(total - count, total, tail), upper_bound(count, total, tail)
    return Share(count, total, count / total if total else None, low, high)


def at_most(count: int, total: int, rate: float) -> float:
    """The chance of `count` or fewer among `total`, for a rate between 0 and 1."""
    if count >= total:
        return 1.0
    if count > total * rate:
        return 1 - at_most(total - count - 1, total, 1 - rate)
    ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
    term = math.exp(ways + count * math.log(rate) + (total - count) * math.log1p(-rate))
    chance = term
    # Below the mean the terms only shrink, so the sum can stop once they no longer count.
    for fewer in range(count, 0, -1):
        term *= fewer * (1 - rate) / ((total - fewer + 1) * rate)
        chance += term
        if term <= chance * 1e-16:
            break
    return chance


def upper_bound(count: int, total: int, tail: float) -> float:
    """The rate at which so low a count has only the chance `tail`."""
    if count >= total:
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if at_most(count, total, middle) > tail else (low, middle)
    return high
