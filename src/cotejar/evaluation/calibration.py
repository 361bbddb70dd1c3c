"""The confidence threshold that keeps the share of wrong records under a limit, at 95% confidence.

Each threshold is a hypothesis, "its share of wrong records is at least the limit", with an exact binomial test.
They are tested from the strictest down by the fallback procedure (Wiens, 2003): the 5% chance of a false pass is
divided among them, a threshold that passes hands its part on to the next, and one that fails loses it. A strict
threshold that keeps too few records to pass thus costs only its own part. Most of the risk goes to a few starting
points, where it is enough to matter; the rest is spread thin, so that with enough cases any good threshold passes."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from cotejar.errors import CotejarError, InputError
from cotejar.messages import Phrase, tr

CONFIDENCE = 0.95
# These are fixed before any case is seen, which the guarantee depends on.
THRESHOLDS = (0.999, 0.995, *(hundredths / 100 for hundredths in range(99, -1, -1)))
_STARTS = (0.999, 0.98, 0.9, 0.75, 0.5, 0.0)
_RISK = 1 - CONFIDENCE
_START_RISK = 0.9 * _RISK / len(_STARTS)
_SPREAD_RISK = 0.1 * _RISK / len(THRESHOLDS)
# A good share among fewer records than this is no sign that more cases would pass.
_LEAST_PROMISING = 10
_MOST_RECORDS = 100_000


@dataclass(frozen=True, slots=True)
class Share:
    """`count` of `total`, with its exact (Clopper-Pearson) 95% interval. Of nothing, `value` is None."""

    count: int
    total: int
    value: float | None
    low: float
    high: float


class ErrorRateNotMet(CotejarError):
    """The labelled cases don't show that any threshold keeps to `max_error_rate`, so nothing was made."""


@dataclass(frozen=True, slots=True)
class JudgedRecord:
    """A record that would be saved, and whether it matches its label."""

    confidence: float | None
    right: bool
    # In a cascade, its reader gets the text only at thresholds above this.
    above: float = -1.0


@dataclass(frozen=True, slots=True)
class Point:
    """What is saved when records below the threshold are rejected."""

    threshold: float
    right: int
    wrong: int

    @property
    def saved(self) -> int:
        return self.right + self.wrong


@dataclass(frozen=True, slots=True)
class Calibration:
    max_error_rate: float
    verdict: Literal["met", "too_few_cases", "model_too_weak"]
    # Save the records whose confidence is at least this. None unless the verdict is "met".
    threshold: float | None
    cases: int
    # At the threshold, or else where the model came closest.
    right: int
    wrong: int
    # An estimate, for "too_few_cases".
    cases_needed: int | None = None

    @property
    def met(self) -> bool:
        return self.verdict == "met"

    @property
    def message(self) -> str:
        if self.met and self.threshold:
            message = tr(
                "A threshold of {threshold:g} keeps wrong records under {percent:g}% of those saved, at 95% confidence "
                "({wrong:,} wrong among {saved:,} saved from {cases:,} labelled cases)."
            )
        elif self.met:
            message = tr(
                "Saving all that passes the checks keeps wrong records under {percent:g}% of those saved, at 95% "
                "confidence ({wrong:,} wrong among {saved:,} saved from {cases:,} labelled cases)."
            )
        elif self.verdict == "too_few_cases":
            message = tr(
                "The labelled cases are too few to show wrong records under {percent:g}% of those saved, at 95% "
                "confidence: {cases:,} gave {wrong:,} wrong among {saved:,} saved. "
                "At least {cases_needed:,} or so are needed."
            )
        else:
            message = tr(
                "The model is too weak to keep wrong records under {percent:g}% of those saved, at 95% confidence: "
                "at best {wrong:,} wrong among {saved:,} saved from {cases:,} labelled cases. "
                "Use a stronger model or better examples, or allow a higher rate."
            )
        return self.told_in(message)

    def told_in(self, message: Phrase) -> Phrase:
        return message.format(**asdict(self), percent=self.max_error_rate * 100, saved=self.right + self.wrong)

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "message": self.message}


def share(count: int, total: int) -> Share:
    from scipy.special import betaincinv

    tail = (1 - CONFIDENCE) / 2
    low = float(betaincinv(count, total - count + 1, tail)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - tail)) if count < total else 1.0
    return Share(count, total, count / total if total else None, low, high)


def at_most(count: int, total: int, rate: float) -> float:
    """The binomial chance of `count` or fewer among `total`."""
    from scipy.special import bdtr

    return float(bdtr(count, total, rate))


def check_error_rate(rate: float) -> None:
    if not (isinstance(rate, int | float) and 1 / _MOST_RECORDS <= rate < 1):
        raise InputError(tr("--max-error-rate is a share above 0 and below 1: write 0.05 for 5%."))


def curve(records: Sequence[JudgedRecord], thresholds: Iterable[float] = THRESHOLDS) -> list[Point]:
    """Right and wrong records at each threshold. One without a confidence passes only a threshold of 0."""
    saved = [record for record in records if record.above < (record.confidence or 0.0)]

    def saved_at(right: bool) -> Callable[[float], int]:
        ends = sorted(record.confidence or 0.0 for record in saved if record.right == right)
        starts = sorted(record.above for record in saved if record.right == right)
        return lambda threshold: bisect_left(starts, threshold) - bisect_left(ends, threshold)

    right, wrong = saved_at(True), saved_at(False)
    return [Point(threshold, right(threshold), wrong(threshold)) for threshold in thresholds]


def calibrate(records: Sequence[JudgedRecord], max_error_rate: float, cases: int) -> Calibration:
    """Choose the lowest threshold that passes, from the records that `cases` labelled texts gave without one."""
    check_error_rate(max_error_rate)
    confident = any(record.confidence is not None for record in records)
    points = curve(records, THRESHOLDS if confident else (0.0,))
    # With few records no part of the risk could pass, but all of it on one threshold may.
    divided = confident and max(point.saved for point in points) >= _flawless_needed(max_error_rate, _START_RISK)
    chosen, risk = None, 0.0
    for point in points if divided else points[-1:]:
        risk += _own_risk(point) if divided else _RISK
        if at_most(point.wrong, point.saved, max_error_rate) <= risk:
            chosen = point
        else:
            risk = 0.0
    if chosen:
        return Calibration(max_error_rate, "met", chosen.threshold, cases, chosen.right, chosen.wrong)
    return _explain_failure(points, max_error_rate, cases)


def _own_risk(point: Point) -> float:
    return _SPREAD_RISK + (_START_RISK if point.threshold in _STARTS else 0.0)


def _explain_failure(points: list[Point], rate: float, cases: int) -> Calibration:
    everything = points[-1]
    telling = [point for point in points if point.saved >= _LEAST_PROMISING] or [everything]
    telling.sort(key=lambda point: point.wrong / max(point.saved, 1))
    # Given just enough cases like these, a threshold is sure of its own part of the risk, or of all if it is alone.
    alone = [everything] if len(points) == 1 or not everything.wrong else []
    records = {point: _records_needed(point, rate, _RISK if point in alone else _own_risk(point)) for point in telling}
    if needs := {point: math.ceil(count * cases / point.saved) for point, count in records.items() if count}:
        point = min(needs, key=needs.__getitem__)
        return Calibration(rate, "too_few_cases", None, cases, point.right, point.wrong, max(needs[point], cases + 1))
    best = telling[0]
    least = _flawless_needed(rate, _RISK)
    surely_over = best.saved > 0 and at_most(best.right, best.saved, 1 - rate) <= _RISK
    if surely_over or cases >= least:
        return Calibration(rate, "model_too_weak", None, cases, best.right, best.wrong)
    needed = math.ceil(least * cases / everything.saved) if everything.saved else least
    return Calibration(rate, "too_few_cases", None, cases, best.right, best.wrong, needed)


def _flawless_needed(rate: float, risk: float) -> int:
    return math.ceil(math.log(risk) / math.log1p(-rate))


def _records_needed(point: Point, rate: float, risk: float) -> int | None:
    """How many records would pass with the share of wrong ones that was seen; None if no likely number would."""
    if point.wrong >= rate * point.saved:
        return None
    total = max(point.saved, _flawless_needed(rate, risk))
    while point.wrong and at_most(math.ceil(total * point.wrong / point.saved), total, rate) > risk:
        total = math.ceil(total * 1.05)
        if total > _MOST_RECORDS:
            return None
    return total
