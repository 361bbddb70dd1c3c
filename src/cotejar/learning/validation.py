"""Cross-validation: each label is read by a reader that was taught without it.

From those trials come a confidence that means what it says, and the threshold on it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from cotejar.checks.decide import check
from cotejar.evaluation.calibration import Calibration, ErrorRateNotMet, JudgedRecord, calibrate
from cotejar.evaluation.scores import TextScore, score_text
from cotejar.label import Label
from cotejar.learning.alignment import Placement, filled_in
from cotejar.messages import joined, tr
from cotejar.readers.learnt.binding import reading_of
from cotejar.readers.learnt.confidence import SUREST, Scale, Scales, cells_of
from cotejar.readers.learnt.decoding import Guess
from cotejar.readers.learnt.features import Limits
from cotejar.readers.learnt.fields import Pattern, Plan, name_of, value_in
from cotejar.readers.learnt.reader import text_hash
from cotejar.readers.learnt.report import LEAST_RECORDS, FieldResult, Report
from cotejar.readers.learnt.tagger import Floats
from cotejar.task import Task
from cotejar.util.values import log_odds

DEFAULT_ERROR_RATE = 0.05
# What nothing reaches.
_NEVER = 1.0

# How many guesses' worth of doubt it takes to move a scale's slope, and its shift.
_FIRMNESS = np.array([10.0, 1.0])
# A field that this many labels fill is missed twice as often as the tagger thinks.
RARE = 10
# A lucky few trials can't make a scale steeper.
_SLOPES = (0.1, 1.0)
# The chance of a fault that a guess may have, in times the error rate: at least this much, however hard the labels
# were, and at most that much, however many sure guesses would make up for it.
_LEAST_LEEWAY, _MOST_LEEWAY = 2, 4
# A guess that is likelier wrong than right is never worth saving.
_LOWEST = 0.5
# A choice isn't learnt if it keeps this share of the errors that its commonest option alone would make.
_LITTLE_BETTER = 2 / 3
# The share of the trials that are less sure than a scale's floor.
_UNDER_THE_FLOOR = 0.03
_FOLDS = 5
# With more labels than this, fewer folds tell as much.
_MANY_LABELS, _FEWER_FOLDS = 600, 3


@dataclass(frozen=True, slots=True)
class Trial:
    """One label, as it was read by a reader that had not seen it."""

    label: Label
    guess: Guess
    # Of all its drafts, and of those that passed the checks.
    drafted: TextScore
    passed: TextScore
    # The checks objected to nothing.
    is_clean: bool
    # The chance that it is the label that is wrong: in a field, or at None on whether there is a record.
    slips: dict[str | None, float] = field(default_factory=dict)

    @property
    def is_right(self) -> bool:
        return all(self.drafted.right) and not self.drafted.missed

    @property
    def weight(self) -> float:
        return 1 - max(self.slips.values(), default=0.0)


class Fold(NamedTuple):
    taught: list[int]
    held_out: list[int]


def folds_of(labels: Sequence[Label], is_large: bool) -> list[Fold]:
    """A text is held out once, however often it comes, and never together with a copy that was taught."""
    hashes = [text_hash(label.text) for label in labels]
    first = {one: at for at, one in reversed(list(enumerate(hashes)))}
    count = _FEWER_FOLDS if is_large or len(first) > _MANY_LABELS else _FOLDS
    parts = [{*sorted(first)[fold::count]} for fold in range(count) if len(first) >= count]
    return [
        Fold([at for at, one in enumerate(hashes) if one not in part], sorted(map(first.__getitem__, part)))
        for part in parts
    ]


def trial_of(placed: Placement, guess: Guess, plan: Plan, task: Task) -> Trial:
    """A field that can't be learnt is left out, to show how the others would do."""
    reading = reading_of(task, placed.page.source, guess, replace(plan, unlearnt={}), Scales())
    unlearnt = {name.partition(".")[0] for name in plan.unlearnt}
    scored = [name for name in task.schema.fields if name in placed.label.fields and name not in unlearnt]
    expected = [{name: one.get(name) for name in scored} for one in placed.label.records]
    checked = check(reading)
    passed = [
        draft.data
        for draft, objections in checked.drafts
        if not objections or plan.unlearnt or (task.keep_doubtful and not draft.problems)
    ]
    return Trial(
        placed.label,
        guess,
        score_text([draft.data for draft in reading.drafts], expected, task.schema),
        score_text(passed, expected, task.schema),
        len(passed) == len(reading.drafts) + len(checked.failures),
    )


class Validation:
    """What the trials say: the scales, the limit on strangeness and the thresholds."""

    def __init__(self, trials: Sequence[Trial], labels: Sequence[Label], plan: Plan, task: Task) -> None:
        self._trials, self._labels, self._plan, self._task = trials, labels, plan, task
        # How many records fill each field.
        self._labelled: Counter[str] = Counter()
        for label in labels:
            scalars = (one for one in filled_in(label, task.schema) if not isinstance(one[2], list))
            self._labelled.update(name for name, _ in {(name_of(pattern), path[0]) for pattern, path, _ in scalars})
        records = [one.guess.strangeness for one in trials if one.label.records]
        none = [one.guess.strangeness for one in trials if not one.label.records]
        self.limits = Limits.of(records, none) if len(records) >= LEAST_RECORDS else Limits()
        self._passing = [trial for trial in trials if trial.passed.right]
        scales = Scales(of_fields=self._field_scales())
        # A label that leaves fields out can't show that a whole record is right.
        of_records = [
            (scales.chance(one.guess), all(one.passed.right) and not (one.is_clean and one.passed.missed), one.weight)
            for one in self._passing
            if one.label.covers(task.schema) or not one.label.records
        ]
        of_none = [(one.guess.chance, one.is_right, one.weight) for one in trials if not one.guess.records]
        self.scales = Scales(_fit_scale(of_records), _fit_scale(of_none), scales.of_fields)

    def _field_scales(self) -> dict[str, tuple[Scale, Scale]]:
        seen: dict[tuple[str, bool], list[tuple[float, bool, float]]] = defaultdict(list)
        for trial in self._trials:
            wrong = {error.field for error in trial.drafted.errors}
            for path, name, filled, chance in cells_of(trial.guess) if trial.label.records else ():
                if path[1] in trial.label.fields:
                    seen[name, filled].append((chance, name not in wrong, 1 - trial.slips.get(name, 0.0)))
        # A field has few trials of its own, so its scale starts from that of all the fields' values.
        scales, usual = {}, _fit_scale([one for (_, filled), own in seen.items() if filled for one in own])
        for pattern in dict.fromkeys(one.pattern for one in self._plan.slots + self._plan.questions[1:]):
            name = name_of(pattern)
            rarity = float(np.log(1 + RARE / (self._labelled[name] + 1)))
            told = sum(bool(label.records) and pattern[1] in label.fields for label in self._labels)
            blank, value = _fit_scale(seen[name, False], (1, -rarity)), _fit_scale(seen[name, True], usual[:2])
            ceiling = min(round(1 - 1 / (told + 1.5), 4), blank.ceiling, self._if_guessed(pattern))
            scales[name] = (
                blank._replace(ceiling=ceiling, is_rare=self._labelled[name] < RARE),
                value._replace(ceiling=ceiling),
            )
        return scales

    def _if_guessed(self, pattern: Pattern) -> float:
        """The share of the commonest choice, if the trials do little better than always giving that one. Else 1.

        The texts then don't tell the choice, and a sure guess has only learnt some chance likeness between them.
        """
        name, plan = name_of(pattern), self._plan
        tried = [one for one in self._trials if one.label.records and pattern[1] in one.label.fields]
        if not tried or not any(one.pattern == pattern and plan.is_of_whole_text(one) for one in plan.questions):
            return 1.0
        given = Counter(repr(value_in(one.label.records[0], pattern[1:])) for one in tried)
        others = len(tried) - max(given.values())
        wrong = sum(any(error.field == name for error in one.drafted.errors) for one in tried)
        return round(1 - others / len(tried), 4) if wrong > _LITTLE_BETTER * others else 1.0

    def thresholds(self, aim: float, max_error_rate: float | None, pile: Sequence[Guess]) -> tuple[float, float]:
        """For a record, and for one field. The pile shows better than the labels how hard the texts are."""
        weighed = [(one.guess, one.label.stands_for) for one in self._passing]
        if sum(bool(guess.records) for guess in pile) >= len(weighed) // 2 >= LEAST_RECORDS // 2:
            weighed = [(guess, 1.0) for guess in pile if guess.records]
        found = [(self.scales.confidences(guess), guess, weight) for guess, weight in weighed]
        threshold = _aimed_threshold([(own[()], weight) for own, _, weight in found], aim)
        if max_error_rate is not None:
            judged = [JudgedRecord(self._confidence(one), right) for one in self._passing for right in one.passed.right]
            calibration = calibrate(judged, max_error_rate, len(self._trials))
            if calibration.threshold is None:
                raise ErrorRateNotMet(_not_met(calibration))
            # Never 0, which would let in texts that are unlike the labels.
            threshold, aim = max(calibration.threshold, 0.01), min(aim, max_error_rate)
        elif len(self._passing) < LEAST_RECORDS:
            return _NEVER, _NEVER
        values = [
            (own[path], weight) for own, guess, weight in found for path, _, filled, _ in cells_of(guess) if filled
        ]
        return threshold, _aimed_threshold(values, aim)

    def report(self, threshold: float, half: Sequence[Trial]) -> Report:
        trials, task, plan, labelled, labels = self._trials, self._task, self._plan, self._labelled, self._labels
        confident = (one for one in trials if self._confidence(one) >= threshold)
        sure = [one for one in confident if not (plan.unlearnt and one.guess.records)]
        settled = [one for one in sure if one.is_clean or not one.guess.records]
        choices = {name_of(one.pattern): len(one.options) for one in plan.questions[1:]}
        never = [name for name in task.schema.fields if name not in {one.partition(".")[0] for one in labelled}]
        names = sorted([*labelled, *never], key=lambda name: (_place_among(task.schema.fields, name), name))
        drafted = Counter(error.field for trial in trials for error in trial.drafted.errors)
        saved = Counter(error.field for trial in sure for error in trial.passed.errors)
        return Report(
            labels=len(labels),
            records=sum(len(trial.label.records) for trial in trials),
            threshold=threshold,
            settled=_stood_for(settled) / max(_stood_for(trials), 1),
            saved=sum(len(trial.passed.right) for trial in sure),
            wrong=sum(trial.passed.right.count(False) for trial in sure),
            missed=sum(trial.passed.missed for trial in settled),
            right_drafts=sum(sum(trial.drafted.right) for trial in trials),
            right_drafts_with_half=sum(sum(trial.drafted.right) for trial in half) if half else None,
            too_few_labels=threshold == _NEVER,
            fields={
                name: FieldResult(labelled[name], drafted[name], saved[name], choices.get(name, 0)) for name in names
            },
            unlearnt=plan.unlearnt,
        )

    def _confidence(self, trial: Trial) -> float:
        is_strange = self.limits.are_passed_by(trial.guess.strangeness, bool(trial.guess.records))
        return 0.0 if is_strange else self.scales.confidences(trial.guess)[()]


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


def _place_among(fields: Iterable[str], name: str) -> int:
    """Of the field that has this name, or holds what has it."""
    return next(at for at, field in enumerate(fields) if f"{name}.".startswith(f"{field}."))


def _fit_scale(seen: Sequence[tuple[float, bool, float]], usual: tuple[float, float] = (1, 0)) -> Scale:
    """Logistic regression on the log-odds of each chance, from whether it was right and what it counts for."""
    inputs = np.array([[log_odds(chance, SUREST), 1] for chance, _, _ in seen]).reshape(-1, 2)
    _, right, counts = np.array(seen).reshape(-1, 3).T

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores, pull = inputs @ weights, _FIRMNESS * (weights - usual)
        value = counts @ (np.logaddexp(0, scores) - right * scores) + pull @ (weights - usual) / 2
        return value, (counts * (expit(scores) - right)) @ inputs + pull

    slope, shift = minimize(loss, usual, jac=True, bounds=[_SLOPES, (None, None)]).x.round(4).tolist()
    floor = np.quantile([chance for chance, _, _ in seen], _UNDER_THE_FLOOR) if len(seen) >= LEAST_RECORDS else 0
    return Scale(slope, shift, floor=round(float(floor), 4))


def _aimed_threshold(weighed: Sequence[tuple[float, float]], error_rate: float) -> float:
    """The lowest confidence at which those above it are expected to be no more wrong than this.

    Counting the wrong ones instead would let the two or three nearest the threshold decide it.
    """
    ordered, counts = np.array(sorted(weighed, reverse=True)).reshape(-1, 2).T
    within = np.cumsum((1 - ordered) * counts) <= error_rate * np.cumsum(counts)
    lowest = 0.0 if len(within) and within.all() else ordered[within].min(initial=1 - _LEAST_LEEWAY * error_rate)
    return round(max(float(lowest), 1 - _MOST_LEEWAY * error_rate, _LOWEST), 4)
