"""Fits a reader to labels, and finds out by cross-validation how far it can be trusted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.models.encoder.running import cores, open_encoder
from cotejar.records.labels.label import Label
from cotejar.records.learning.threshold import DEFAULT_ERROR_RATE, LEAST_RECORDS, NEVER, aimed_threshold, fit_scale
from cotejar.records.measure.calibration import Calibration, ErrorRateNotMet, Judged, calibrate
from cotejar.records.measure.scoring import TextScore, score_text
from cotejar.records.outcomes import Record
from cotejar.records.readers.learnt.familiarity import Familiarity, Limits, Strangeness
from cotejar.records.readers.learnt.features import Page, is_readable, remembered
from cotejar.records.readers.learnt.fields.assembling import Guess, assemble
from cotejar.records.readers.learnt.fields.placing import Placement, learn_habits
from cotejar.records.readers.learnt.fields.plan import Plan, in_record
from cotejar.records.readers.learnt.fields.planning import Lesson, filled_in, make_plan
from cotejar.records.readers.learnt.knowledge import Header, Knowledge, Scale, outline, text_hash
from cotejar.records.readers.learnt.reader import Reader
from cotejar.records.readers.learnt.reading import reading_of
from cotejar.records.readers.learnt.report import FieldResult, Report, Unplaced
from cotejar.records.readers.learnt.tagger.fitting import Marked, fit
from cotejar.records.readers.learnt.tagger.model import Tagger
from cotejar.records.task import Task
from cotejar.schemas.paths import field_name
from cotejar.text.source import Source

# Gets the steps that are done, and how many there are.
OnStep = Callable[[int, int], None]

# A fit holds 10 kB for each word.
MAX_WORDS = 100_000
_FOLDS = 5
# With more labels than this, fewer folds tell as much.
_MANY_LABELS, _FEWER_FOLDS = 600, 3
_MOST_FITS_AT_ONCE = 4
_ENCODED_AT_ONCE = 200


class Taught(NamedTuple):
    label: Label
    # What it counts for beside the others.
    weight: float = 1.0
    # How many texts of the pile it was sampled from.
    stands_for: float = 1.0


@dataclass(frozen=True, slots=True)
class _Example:
    number: int
    placement: Placement
    marked: Marked


class _Fitted(NamedTuple):
    plan: Plan
    tagger: Tagger
    familiarity: Familiarity


@dataclass(frozen=True, slots=True)
class _Trial:
    """One label, as it was read by a reader that had not seen it."""

    lesson: Lesson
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


def teach(
    task: Task,
    labels: Sequence[Taught],
    *,
    aim: float = DEFAULT_ERROR_RATE,
    max_error_rate: float | None = None,
    with_half: bool = True,
    on_step: OnStep = lambda done, total: None,
) -> Reader:
    """`aim` is the share of wrong records to expect; `max_error_rate` one to stay under, at 95% confidence."""
    lessons = _lessons(labels, task)
    if not any(lesson.records for lesson in lessons.values()):
        english = "There is nothing to learn from: no label holds a record. Too few labels, or the wrong columns?"
        raise InputError(Phrase(english, "No hay nada que aprender: ninguna etiqueta tiene un registro."))
    plan = make_plan(list(lessons.values()), task.schema, task.many)
    splits = list(_splits(list(lessons.values()), with_half))
    batches = [list(lessons)[at : at + _ENCODED_AT_ONCE] for at in range(0, len(lessons), _ENCODED_AT_ONCE)]
    steps = iter(range(1, (total := len(batches) + len(splits) + 1) + 1))
    encoder, examples = open_encoder(), []
    for numbers in batches:
        features = remembered.features_of([lessons[number].page for number in numbers], encoder)
        for number, one in zip(numbers, features, strict=True):
            placement = Placement(lessons[number], plan, task.schema)
            examples.append(_Example(number, placement, placement.marked(one)))
        on_step(next(steps), total)

    whole: list[_Trial] = []
    half: list[_Trial] = []
    # One thread a fit gives the same weights on any number of cores.
    with threadpool_limits(1, "blas"), ExitStack() as stack:
        threads = ThreadPoolExecutor(min(cores(), _MOST_FITS_AT_ONCE))
        stack.callback(threads.shutdown, cancel_futures=True)
        parts = [examples, *([examples[at] for at in split.taught] for split in splits)]
        fits = threads.map(lambda part: _fitted(part, plan), parts)
        final = next(fits)
        on_step(next(steps), total)
        for split, fitted in zip(splits, fits, strict=True):
            (half if split.is_half else whole).extend(_trial(examples[at], fitted, task) for at in split.held_out)
            on_step(next(steps), total)

    verdict = _Verdict(whole, aim, max_error_rate)
    report = replace(
        verdict.report(list(lessons.values()), task, plan, half),
        unplaced=[
            Unplaced(one.number, field_name(path), cause) for one in examples for path, cause in one.placement.unplaced
        ],
        unused=len(labels) - len(lessons),
    )
    scales = verdict.of_records, verdict.of_none
    header = Header(encoder.digest, outline(task.schema), task.many, final.plan, *scales, verdict.limits, report)
    taught = np.unique(np.array([text_hash(one.label.text) for one in labels], np.uint32))
    return Reader(Knowledge(header, final.tagger, final.familiarity, taught))


def _lessons(labels: Sequence[Taught], task: Task) -> dict[int, Lesson]:
    """By their numbers. Past the most words, the weightiest and then the newest are kept."""
    lessons, words = {}, 0
    for number, (label, weight, stands_for) in sorted(enumerate(labels, 1), key=lambda one: (-one[1].weight, -one[0])):
        if words < MAX_WORDS and is_readable(label.text):
            skipped = frozenset(task.schema.fields.keys() - label.fields)
            page = Page(Source(label.text, label.reference_date))
            lessons[number] = Lesson(page, label.records, skipped, weight, stands_for)
            words += len(page.words)
    return dict(sorted(lessons.items()))


class _Split(NamedTuple):
    taught: list[int]
    held_out: list[int]
    is_half: bool


def _splits(lessons: Sequence[Lesson], with_half: bool) -> Iterator[_Split]:
    """A text is held out once, however often it comes, and never together with a copy that was taught."""
    hashes = [text_hash(lesson.page.source.text) for lesson in lessons]
    first = {one: at for at, one in reversed(list(enumerate(hashes)))}
    rank = {one: place for place, one in enumerate(sorted(first))}
    folds = _FEWER_FOLDS if len(first) > _MANY_LABELS else _FOLDS
    for fold in range(folds if len(first) >= folds else 0):
        held_out = [at for one, at in first.items() if rank[one] % folds == fold]
        taught = [at for at, one in enumerate(hashes) if rank[one] % folds != fold]
        yield _Split(taught, held_out, False)
        if with_half and len(first) >= LEAST_RECORDS:
            yield _Split([at for at in taught if rank[hashes[at]] // folds % 2], held_out, True)


def _fitted(examples: Sequence[_Example], plan: Plan) -> _Fitted:
    learn_habits(own := deepcopy(plan), [example.placement for example in examples])
    marked = [example.marked for example in examples]
    return _Fitted(own, fit(marked, own.layout), Familiarity.of([one.features.vectors for one in marked]))


def _trial(example: _Example, fitted: _Fitted, task: Task) -> _Trial:
    """A field that can't be learnt is left out, to show how the others would do."""
    lesson, features = example.placement.lesson, example.marked.features
    guess = assemble(lesson.page, fitted.tagger.scores(features), fitted.plan, task.schema)
    reading = reading_of(task, lesson.page.source, guess, replace(fitted.plan, unlearnt={}), Scale(), 0)
    left_out = lesson.skipped | {name.partition(".")[0] for name in fitted.plan.unlearnt}
    expected = [{name: one.get(name) for name in task.schema.fields.keys() - left_out} for one in lesson.records]
    results = zip(reading.drafts, reading.results, strict=False)
    passed = [draft.data for draft, result in results if isinstance(result, Record) or fitted.plan.unlearnt]
    return _Trial(
        lesson,
        guess,
        fitted.familiarity.strangeness(features.vectors),
        score_text([draft.data for draft in reading.drafts], expected, task.schema),
        score_text(passed, expected, task.schema),
        len(passed) == len(reading.results),
    )


class _Verdict:
    """What the trials say: the scales, the limit on strangeness and the threshold."""

    def __init__(self, trials: Sequence[_Trial], aim: float, max_error_rate: float | None) -> None:
        self._trials = trials
        records, none = ([one.strangeness for one in trials if bool(one.lesson.records) == held] for held in (1, 0))
        self.limits = Limits.of(records, none) if len(records) >= LEAST_RECORDS else Limits()
        passing = [trial for trial in trials if trial.passed.right]
        self.of_records = fit_scale(
            [trial.guess.chance for trial in passing],
            [all(trial.passed.right) and not (trial.is_clean and trial.passed.missed) for trial in passing],
        )
        empty = [trial for trial in trials if not trial.guess.records]
        self.of_none = fit_scale([trial.guess.chance for trial in empty], [trial.is_right for trial in empty])
        judged = [Judged(self._confidence(trial), right) for trial in passing for right in trial.passed.right]
        self.threshold = aimed_threshold(
            [*map(self._confidence, passing)], [one.lesson.stands_for for one in passing], aim
        )
        if max_error_rate is not None:
            calibration = calibrate(judged, max_error_rate, len(trials))
            if calibration.threshold is None:
                raise ErrorRateNotMet(_not_met(calibration))
            # Never 0, which would let in texts that are unlike the labels.
            self.threshold = max(calibration.threshold, 0.01)
        self._sure = [trial for trial in trials if self._confidence(trial) >= self.threshold]

    def report(self, lessons: Sequence[Lesson], task: Task, plan: Plan, half: Sequence[_Trial]) -> Report:
        trials, sure = self._trials, [one for one in self._sure if not (plan.unlearnt and one.guess.records)]
        labelled = Counter(
            name
            for lesson in lessons
            for name, _ in {
                (field_name(in_record(pattern)), filled.path[0])
                for pattern, filled in filled_in(lesson, task.schema)
                if not isinstance(filled.value, list)
            }
        )
        never = [name for name in task.schema.fields if name not in {one.partition(".")[0] for one in labelled}]
        order = list(task.schema.fields)
        names = sorted([*labelled, *never], key=lambda name: (order.index(_top(name, order)), name))
        drafted = Counter(error.field for trial in trials for error in trial.drafted.errors)
        saved = Counter(error.field for trial in sure for error in trial.passed.errors)
        return Report(
            labels=len(lessons),
            records=sum(len(trial.lesson.records) for trial in trials),
            threshold=self.threshold,
            settled=_stood_for(one for one in sure if one.is_clean or not one.guess.records)
            / max(_stood_for(trials), 1),
            saved=sum(len(trial.passed.right) for trial in sure),
            wrong=sum(trial.passed.right.count(False) for trial in sure),
            missed=sum(trial.passed.missed for trial in sure if trial.is_clean or not trial.guess.records),
            right_drafts=sum(sum(trial.drafted.right) for trial in trials),
            right_drafts_with_half=sum(sum(trial.drafted.right) for trial in half) if half else None,
            too_few_labels=self.threshold == NEVER,
            fields={name: FieldResult(labelled[name], drafted[name], saved[name]) for name in names},
            unlearnt=plan.unlearnt,
        )

    def _confidence(self, trial: _Trial) -> float:
        scale = self.of_records if trial.guess.records else self.of_none
        is_strange = self.limits.are_passed_by(trial.strangeness, bool(trial.guess.records))
        return 0.0 if is_strange else scale.confidence(trial.guess.chance)


def _not_met(calibration: Calibration) -> str:
    seen = f"at best {calibration.wrong:,} wrong among {calibration.right + calibration.wrong:,} saved"
    needed = f" About {calibration.cases_needed:,} are needed." if calibration.cases_needed else ""
    return (
        f"{calibration.cases:,} labels are too few to show wrong records under {calibration.max_error_rate * 100:g}% "
        f"of those saved, at 95% confidence: {seen}.{needed} No reader was made. Label more, or allow a higher rate."
    )


def _stood_for(trials: Iterable[_Trial]) -> float:
    return sum(trial.lesson.stands_for for trial in trials)


def _top(name: str, fields: Sequence[str]) -> str:
    return next(field for field in fields if f"{name}.".startswith(f"{field}."))
