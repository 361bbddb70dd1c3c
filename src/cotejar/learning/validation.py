"""Cross-validation: each label is read by a reader that was taught without it.

From those trials come a confidence that means what it says, and the threshold on it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cotejar.checks.decide import check
from cotejar.evaluation.calibration import Calibration, ErrorRateNotMet, JudgedRecord, calibrate
from cotejar.evaluation.scores import TextScore, score_text
from cotejar.label import Label
from cotejar.messages import joined, tr
from cotejar.readers.learnt.alignment import Placement, filled_in
from cotejar.readers.learnt.binding import reading_of
from cotejar.readers.learnt.decoding import Guess, Scale, assemble, log_odds
from cotejar.readers.learnt.features import Familiarity, Limits, Strangeness
from cotejar.readers.learnt.fields import Plan, in_record
from cotejar.readers.learnt.reader import text_hash
from cotejar.readers.learnt.report import FieldResult, Report
from cotejar.readers.learnt.tagger import Features, Tagger
from cotejar.schema.shapes import field_name
from cotejar.task import Task

DEFAULT_ERROR_RATE = 0.05
# What nothing reaches.
_NEVER = 1.0

# The scale that most tasks turn out to have, and how many guesses' worth of doubt it takes to move each part of it.
_USUAL = np.array([0.65, -0.25])
_FIRMNESS = np.diag([20.0, 1.5])
_LEAST_SLOPE = 0.1
_NEWTON_STEPS = 20
# A guess that is likelier wrong than right is never worth saving, however good the others are.
_LOWEST = 0.5
# A share among fewer records than this shows nothing.
LEAST_RECORDS = 20
_FOLDS = 5
# With more labels than this, fewer folds tell as much.
_MANY_LABELS, _FEWER_FOLDS = 600, 3


class Fitted(NamedTuple):
    plan: Plan
    tagger: Tagger
    familiarity: Familiarity


@dataclass(frozen=True, slots=True)
class Trial:
    """One label, as it was read by a reader that had not seen it."""

    label: Label
    guess: Guess
    strangeness: Strangeness
    # Of all its drafts, and of those that passed the checks.
    drafted: TextScore
    passed: TextScore
    # The checks objected to nothing.
    is_clean: bool

    @property
    def is_right(self) -> bool:
        return all(self.drafted.right) and not self.drafted.missed


class Split(NamedTuple):
    taught: list[int]
    held_out: list[int]
    is_half: bool


def splits_of(labels: Sequence[Label], with_half: bool) -> Iterator[Split]:
    """A text is held out once, however often it comes, and never together with a copy that was taught."""
    hashes = [text_hash(label.text) for label in labels]
    first = {one: at for at, one in reversed(list(enumerate(hashes)))}
    rank = {one: place for place, one in enumerate(sorted(first))}
    folds = _FEWER_FOLDS if len(first) > _MANY_LABELS else _FOLDS
    for fold in range(folds if len(first) >= folds else 0):
        held_out = [at for one, at in first.items() if rank[one] % folds == fold]
        taught = [at for at, one in enumerate(hashes) if rank[one] % folds != fold]
        yield Split(taught, held_out, False)
        if with_half and len(first) >= LEAST_RECORDS:
            yield Split([at for at in taught if rank[hashes[at]] // folds % 2], held_out, True)


def trials_of(held_out: Sequence[Placement], features: Sequence[Features], fitted: Fitted, task: Task) -> list[Trial]:
    scores = [fitted.tagger.scores(one) for one in features]
    guesses = assemble([one.page for one in held_out], scores, fitted.plan, task.schema)
    return [_trial(*text, fitted, task) for text in zip(held_out, features, guesses, strict=True)]


def _trial(placed: Placement, features: Features, guess: Guess, fitted: Fitted, task: Task) -> Trial:
    """A field that can't be learnt is left out, to show how the others would do."""
    reading = reading_of(task, placed.page.source, guess, replace(fitted.plan, unlearnt={}), Scale(), 0)
    unlearnt = {name.partition(".")[0] for name in fitted.plan.unlearnt}
    scored = [name for name in task.schema.fields if name in placed.label.fields and name not in unlearnt]
    expected = [{name: one.get(name) for name in scored} for one in placed.label.records]
    checked = check(reading)
    passed = [
        draft.data
        for draft, objections in checked.drafts
        if not objections or fitted.plan.unlearnt or (task.keep_doubtful and not draft.problems)
    ]
    return Trial(
        placed.label,
        guess,
        fitted.familiarity.strangeness(features.vectors),
        score_text([draft.data for draft in reading.drafts], expected, task.schema),
        score_text(passed, expected, task.schema),
        len(passed) == len(reading.drafts) + len(checked.failures),
    )


class Validation:
    """What the trials say: the scales, the limit on strangeness and the threshold."""

    def __init__(self, trials: Sequence[Trial], aim: float, max_error_rate: float | None) -> None:
        self._trials = trials
        records, none = ([one.strangeness for one in trials if bool(one.label.records) == held] for held in (1, 0))
        self.limits = Limits.of(records, none) if len(records) >= LEAST_RECORDS else Limits()
        passing = [trial for trial in trials if trial.passed.right]
        self.of_records = _fit_scale(
            [trial.guess.chance for trial in passing],
            [all(trial.passed.right) and not (trial.is_clean and trial.passed.missed) for trial in passing],
        )
        empty = [trial for trial in trials if not trial.guess.records]
        self.of_none = _fit_scale([trial.guess.chance for trial in empty], [trial.is_right for trial in empty])
        judged = [JudgedRecord(self._confidence(trial), right) for trial in passing for right in trial.passed.right]
        self.threshold = _aimed_threshold(
            [*map(self._confidence, passing)], [one.label.stands_for for one in passing], aim
        )
        if max_error_rate is not None:
            calibration = calibrate(judged, max_error_rate, len(trials))
            if calibration.threshold is None:
                raise ErrorRateNotMet(_not_met(calibration))
            # Never 0, which would let in texts that are unlike the labels.
            self.threshold = max(calibration.threshold, 0.01)
        self._sure = [trial for trial in trials if self._confidence(trial) >= self.threshold]

    def report(self, labels: Sequence[Label], task: Task, plan: Plan, half: Sequence[Trial]) -> Report:
        trials, sure = self._trials, [one for one in self._sure if not (plan.unlearnt and one.guess.records)]
        labelled = Counter(
            name
            for label in labels
            for name, _ in {
                (field_name(in_record(pattern)), path[0])
                for pattern, path, value in filled_in(label, task.schema)
                if not isinstance(value, list)
            }
        )
        never = [name for name in task.schema.fields if name not in {one.partition(".")[0] for one in labelled}]
        order = list(task.schema.fields)
        names = sorted([*labelled, *never], key=lambda name: (order.index(_top(name, order)), name))
        drafted = Counter(error.field for trial in trials for error in trial.drafted.errors)
        saved = Counter(error.field for trial in sure for error in trial.passed.errors)
        return Report(
            labels=len(labels),
            records=sum(len(trial.label.records) for trial in trials),
            threshold=self.threshold,
            settled=_stood_for(one for one in sure if one.is_clean or not one.guess.records)
            / max(_stood_for(trials), 1),
            saved=sum(len(trial.passed.right) for trial in sure),
            wrong=sum(trial.passed.right.count(False) for trial in sure),
            missed=sum(trial.passed.missed for trial in sure if trial.is_clean or not trial.guess.records),
            right_drafts=sum(sum(trial.drafted.right) for trial in trials),
            right_drafts_with_half=sum(sum(trial.drafted.right) for trial in half) if half else None,
            too_few_labels=self.threshold == _NEVER,
            fields={name: FieldResult(labelled[name], drafted[name], saved[name]) for name in names},
            unlearnt=plan.unlearnt,
        )

    def _confidence(self, trial: Trial) -> float:
        scale = self.of_records if trial.guess.records else self.of_none
        is_strange = self.limits.are_passed_by(trial.strangeness, bool(trial.guess.records))
        return 0.0 if is_strange else scale.confidence(trial.guess.chance)


def _not_met(calibration: Calibration) -> str:
    seen = tr(
        "{cases:,} labels are too few to show wrong records under {percent:g}% of those saved, at 95% confidence: "
        "at best {wrong:,} wrong among {saved:,} saved."
    )
    needed = [tr("About {n:,} are needed.", n=calibration.cases_needed)] if calibration.cases_needed else []
    advice = tr("No reader was made. Label more, or allow a higher rate.")
    return joined(" ", [calibration.told_in(seen), *needed, advice])


def _stood_for(trials: Iterable[Trial]) -> float:
    return sum(trial.label.stands_for for trial in trials)


def _top(name: str, fields: Sequence[str]) -> str:
    return next(field for field in fields if f"{name}.".startswith(f"{field}."))


def _fit_scale(chances: Sequence[float], right: Sequence[bool]) -> Scale:
    """Logistic regression on the chance's log-odds."""
    inputs, weights = np.array([[log_odds(chance), 1] for chance in chances]).reshape(-1, 2), _USUAL
    for _ in range(_NEWTON_STEPS):
        expected = 1 / (1 + np.exp(-inputs @ weights))
        slope = inputs.T @ (expected - np.array(right)) + _FIRMNESS @ (weights - _USUAL)
        curvature = (inputs.T * expected * (1 - expected)) @ inputs + _FIRMNESS
        weights = weights - np.linalg.solve(curvature, slope).clip(-0.5, 0.5)
    return Scale(round(max(float(weights[0]), _LEAST_SLOPE), 4), round(float(weights[1]), 4))


def _aimed_threshold(confidences: Sequence[float], weights: Sequence[float], error_rate: float) -> float:
    """The lowest at which the records above it are expected to be no more wrong than this.

    Counting the wrong ones instead would let the two or three nearest the threshold decide it.
    """
    order = np.argsort(confidences)[::-1]
    ordered, counts = np.array(confidences)[order], np.array(weights)[order]
    within = np.cumsum((1 - ordered) * counts) <= error_rate * np.cumsum(counts)
    if len(ordered) < LEAST_RECORDS or not within.any():
        return _NEVER
    return _LOWEST if within.all() else max(float(ordered[within][-1]), _LOWEST)
