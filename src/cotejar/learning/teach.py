"""From labels to a reader."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from rapidfuzz.fuzz import ratio

from cotejar.errors import InputError
from cotejar.label import Label
from cotejar.learning.choices import ChooserTrainer, weigh
from cotejar.learning.validation import DEFAULT_ERROR_RATE, Split, Trial, Validation, splits_of, trial_of
from cotejar.messages import tr
from cotejar.models.encoder.model import cores, open_encoder
from cotejar.readers.learnt.alignment import Placement, learn_habits, make_plan
from cotejar.readers.learnt.chooser import Chooser
from cotejar.readers.learnt.decoding import Guess, assemble, option_scores
from cotejar.readers.learnt.features import Familiarity, Page, is_readable, keys_of_readings, remembered
from cotejar.readers.learnt.fields import Plan, in_record, value_in
from cotejar.readers.learnt.reader import Metadata, Reader, outline, text_hash
from cotejar.readers.learnt.report import Suspect, Unplaced
from cotejar.readers.learnt.tagger import INSIDE, Features, Floats, Tagger, one_blas_thread
from cotejar.readers.learnt.training import Marked, basis_of, fit
from cotejar.readers.suppliers import Suppliers
from cotejar.schema.shapes import field_name
from cotejar.task import Task
from cotejar.text.folding import fold
from cotejar.text.message import Text
from cotejar.text.source import Source

# Gets the steps that are done, and how many there are.
OnStep = Callable[[int, int], None]

# A fit holds 10 kB for each word.
MAX_WORDS = 100_000
_MOST_FITS_AT_ONCE = 4
_ENCODED_AT_ONCE = 100
# Past so many words there are fewer fits, which take turns, on shorter vectors.
_MANY_WORDS = 10_000
# Of the pile, to set the threshold by.
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 300, 40_000
# What a word that the checks read as a number, date or time scores for a slot of that kind, and what others do.
_OF_ITS_KIND, _OF_ANOTHER_KIND = 1.0, -2.0

# The chance of a slip where a sure draft contradicts a label: one whose value is nowhere in its text, and any other.
_SURE, _UNSTATED, _CONTRADICTED = 0.97, 0.9, 0.3
_FEW_UNSTATED = 0.2
# Out of 100. A label this like the draft mends a slip of the text, so it is the draft that is wrong.
_ALIKE = 60
# With a larger share of doubted labels than this, the trials are made again without them.
_MANY_SLIPS = 0.04
# What a suspect label still counts for. A correction was made to contradict a reader.
_LEAST_WEIGHT = {"file": 0.1, "audit": 0.5, "correction": 0.5}


class _Fitted(NamedTuple):
    plan: Plan
    tagger: Tagger
    chooser: Chooser
    familiarity: Familiarity

    def guesses(self, pages: Sequence[Page], features: Sequence[Features], task: Task) -> list[Guess]:
        scores = [self.tagger.scores(one) for one in features]
        return assemble(pages, scores, self.chooser.scores(pages, features), self.plan, task.schema) if pages else []


def teach(
    task: Task,
    labels: Sequence[Label],
    *,
    aim: float = DEFAULT_ERROR_RATE,
    max_error_rate: float | None = None,
    with_half: bool = True,
    pile: Sequence[Text] = (),
    on_step: OnStep = lambda done, total: None,
) -> Reader:
    """`aim` is the share of wrong records to expect; `max_error_rate` one to stay under, at 95% confidence.

    `pile` is texts that the reader is for, with no label.
    """
    numbered = _pages(labels)
    used, pages = [labels[number - 1] for number in numbered], list(numbered.values())
    if not any(label.records for label in used):
        raise InputError(
            tr("There is nothing to learn from: no label holds a record. Too few labels, or the wrong columns?")
        )
    is_large = _is_large(pages)
    splits = list(splits_of(used, with_half, is_large))
    folds, halves = ([split for split in splits if split.is_half == is_half] for is_half in (False, True))
    steps, total = count(1), len(range(0, len(used), _ENCODED_AT_ONCE)) + len(splits) + 1
    # One thread a fit gives the same weights on any number of cores.
    with one_blas_thread(), ExitStack() as stack:
        threads = ThreadPoolExecutor(1 if is_large else min(cores(), _MOST_FITS_AT_ONCE))
        stack.callback(threads.shutdown, cancel_futures=True)
        lesson = _Lesson(task, used, pages, threads, lambda: on_step(min(next(steps), total), total))
        trials = lesson.cross_validate(folds)
        if lesson.slipped > _MANY_SLIPS * len(trials):
            total += len(folds)
            trials = lesson.cross_validate(folds)
        final, *of_halves = lesson.fits([range(len(used)), *(split.taught for split in halves)])
        half = lesson.trials(halves, of_halves)
        sample = _sample(pile)
        of_pile = final.guesses(sample, remembered.features_of(sample, open_encoder()), task)

    found = Validation([*trials.values()], used, final.plan, task)
    threshold, field_threshold = found.thresholds(aim, max_error_rate, of_pile)
    rows = [label.number or number for label, number in zip(used, numbered, strict=True)]
    unplaced = [
        Unplaced(row, field_name(path), cause)
        for row, placement in zip(rows, lesson.placements, strict=True)
        for path, cause in placement.unplaced
    ]
    report = found.report(threshold, [*half.values()])
    report = replace(report, unplaced=unplaced, unused=len(labels) - len(used), field_threshold=field_threshold)
    scales, schema = found.scales, task.schema
    header = Metadata(
        open_encoder().digest,
        outline(schema),
        task.many,
        final.plan,
        *scales[:2],
        found.limits,
        report,
        schema.json,
        {**scales.of_fields},
    )
    taught = np.unique(np.array([text_hash(label.text) for label in labels], np.uint32))
    return Reader(header, final.tagger, final.chooser, final.familiarity, taught, _suspects(trials, rows))


class _Lesson:
    """The labels, ready for fits to any part of them. A label is known by its place."""

    def __init__(
        self, task: Task, labels: list[Label], pages: list[Page], threads: ThreadPoolExecutor, step: Callable[[], None]
    ) -> None:
        self._task, self._pages, self._threads, self._step = task, pages, threads, step
        self._plan = plan = make_plan(labels, pages, task.schema, task.many)
        self._features: list[Features] = []
        for start in range(0, len(pages), _ENCODED_AT_ONCE):
            self._features += remembered.features_of(pages[start:][:_ENCODED_AT_ONCE], open_encoder())
            step()
        self.placements = [Placement(*one, plan, task.schema) for one in zip(labels, pages, strict=True)]
        self._marked: list[Marked] = [*map(Placement.marked, self.placements, self._features)]
        # The fields whose values nearly all stand in their texts, so that one which doesn't is probably a slip.
        stated = Counter(field_name(in_record(plan.slots[at].pattern)) for one in self._marked for at, _ in one.spans)
        unstated = Counter(name for one in self.placements for name in _unstated(one))
        self._copied = {name for name, count in stated.items() if unstated[name] <= _FEW_UNSTATED * count}
        self._basis = basis_of(self._features) if _is_large(pages) else None
        if self._basis is not None:
            for one in self._marked:
                one.features = one.features._replace(vectors=(one.features.vectors @ self._basis).astype(np.float16))
        # How many labels have a choice that is more doubted than not.
        self.slipped = 0
        self._choosers = ChooserTrainer(pages, self._features, plan, task.schema, open_encoder())

    def fits(self, parts: Sequence[Sequence[int]]) -> Iterator[_Fitted]:
        for fitted in self._threads.map(self._fit, parts):
            self._step()
            yield fitted

    def cross_validate(self, folds: Sequence[Split]) -> dict[int, Trial]:
        """It also settles each question's blend, and what each label counts for in the fits that follow."""
        fits = [*self.fits([split.taught for split in folds])]
        slips, doubts = self._blend(folds, fits)
        trials = self.trials(folds, fits)
        for at, trial in trials.items():
            trial.slips.update(self._slips_in(trial, slips[at], self.placements[at]))
            # A value that is nowhere in its text teaches nothing as it is.
            slip = max((chance for chance in trial.slips.values() if chance != _UNSTATED), default=0.0)
            self._marked[at].weight = trial.label.weight * max(1 - max(slip, doubts[at]), _LEAST_WEIGHT[trial.label.by])
        self.slipped = sum(doubt > 0.5 for doubt in doubts.values())
        return trials

    def trials(self, splits: Sequence[Split], fits: Sequence[_Fitted]) -> dict[int, Trial]:
        trials = {}
        for split, fitted in zip(splits, fits, strict=True):
            guesses = fitted.guesses(*self._texts(split.held_out), self._task)
            for at, guess in zip(split.held_out, guesses, strict=True):
                strangeness = fitted.familiarity.strangeness(self._features[at].vectors)
                trials[at] = trial_of(self.placements[at], guess, strangeness, fitted.plan, self._task)
        return trials

    def _texts(self, part: Sequence[int]) -> tuple[list[Page], list[Features]]:
        return [self._pages[at] for at in part], [self._features[at] for at in part]

    def _fit(self, part: Sequence[int]) -> _Fitted:
        learn_habits(plan := deepcopy(self._plan), [self.placements[at] for at in part])
        documents = [self.placements[at].label for at in part if self._pages[at].is_document]
        plan.suppliers = Suppliers.of(documents, self._task.schema)
        texts = [self._marked[at] for at in part]
        tagger = fit(texts, plan.layout, _priors(plan), self._basis)
        familiarity = Familiarity.of([self._features[at].vectors for at in part])
        return _Fitted(plan, tagger, self._choosers.fit(self._marked, part), familiarity)

    def _blend(
        self, folds: Sequence[Split], fits: Sequence[_Fitted]
    ) -> tuple[dict[int, dict[str | None, float]], dict[int, float]]:
        """For each label, the chance that each of its choices is a slip, and the greatest doubt of any."""
        plan, seen = self._plan, defaultdict(list)
        for split, fitted in zip(folds, fits, strict=True):
            for at, chosen in zip(split.held_out, fitted.chooser.scores(*self._texts(split.held_out)), strict=True):
                tagged = option_scores(fitted.tagger.scores(self._features[at]), plan)
                for asked, answer in self._marked[at].answers[0, len(self._pages[at].words)].items():
                    seen[asked].append((at, tagged[asked], chosen[plan.options[asked]], int(answer)))
        slips: dict[int, dict[str | None, float]] = defaultdict(dict)
        doubts: dict[int, float] = defaultdict(float)
        for asked, question in enumerate(plan.questions):
            if seen[asked] and plan.is_of_whole_text(question):
                places, of_tagger, of_chooser, answers = zip(*seen[asked], strict=True)
                blend, chances, doubted = weigh(np.array(of_tagger), np.array(of_chooser), answers)
                for one in (plan, *(fitted.plan for fitted in fits)):
                    one.questions[asked].blend = blend
                name = field_name(in_record(question.pattern)) or None
                for at, chance, doubt in zip(places, chances.tolist(), doubted.tolist(), strict=True):
                    slips[at][name], doubts[at] = max(chance, slips[at].get(name, 0.0)), max(doubt, doubts[at])
        return slips, doubts

    def _slips_in(
        self, trial: Trial, of_choices: dict[str | None, float], placed: Placement
    ) -> Iterator[tuple[str | None, float]]:
        """Only where the draft and the label differ."""
        if bool(trial.label.records) != bool(trial.guess.records):
            yield None, of_choices.get(None, 0.0)
        kinds = {field_name(in_record(slot.pattern)): slot.kind for slot in self._plan.slots}
        unstated = _unstated(placed)
        for error in trial.drafted.errors:
            if error.field in of_choices:
                yield error.field, of_choices[error.field]
            elif len(trial.label.records) == 1 and trial.guess.chances.get((0, error.field), 0) >= _SURE:
                values = (str(one.records[0].get(error.field)) for one in (trial.label, trial.guess))
                if error.field not in unstated:
                    yield error.field, _CONTRADICTED
                elif error.field not in self._copied or ratio(*map(fold, values)) > _ALIKE:
                    continue
                # A number or a day can be meant with no word for it, as in "just me".
                elif kinds[error.field] == "text" or error.kind != "left_null":
                    yield error.field, _UNSTATED


def _unstated(placed: Placement) -> set[str]:
    return {field_name(path) for path, cause in placed.unplaced if cause == "not_in_text"}


def _is_large(pages: Sequence[Page]) -> bool:
    return sum(len(page.words) for page in pages) > _MANY_WORDS


def _priors(plan: Plan) -> dict[int, Floats]:
    """A number, a day or a time is sought among those that the text holds."""
    priors: dict[int, Floats] = {}
    for key, kind in keys_of_readings().items():
        scores = np.zeros((3, len(plan.slots)), np.float32)
        for at, slot in enumerate(plan.slots):
            if slot.kind in ("number", "date", "time"):
                scores[INSIDE, at] = _OF_ITS_KIND if slot.kind == kind else _OF_ANOTHER_KIND
        priors[key] = scores.ravel()
    return priors


def _suspects(trials: dict[int, Trial], rows: Sequence[int]) -> tuple[Suspect, ...]:
    found = []
    for at, trial in sorted(trials.items()):
        label, draft = (next(iter(one.records), None) for one in (trial.label, trial.guess))
        for name, chance in trial.slips.items():
            steps = () if name is None else (*name.split("."),) if name not in (label or ()) else (name,)
            if chance >= _CONTRADICTED:
                found.append((chance, Suspect(rows[at], name, value_in(label, steps), value_in(draft, steps))))
    return tuple(suspect for _, suspect in sorted(found, key=lambda one: -one[0]))


def _sample(pile: Sequence[Text]) -> list[Page]:
    """The same texts whatever their order."""
    texts = sorted((text for text in pile if is_readable(text.text)), key=lambda text: text_hash(text.text))
    sizes = np.cumsum([len(text.text) for text in texts[:_SAMPLED_TEXTS]])
    return [Page(Source.of(text)) for text in texts[: (sizes <= _SAMPLED_CHARACTERS).sum()]]


def _pages(labels: Sequence[Label]) -> dict[int, Page]:
    """Of the labels to use, by their numbers. Past the most words, the weightiest and then the newest are kept."""
    pages, words = {}, 0
    for number, label in sorted(enumerate(labels, 1), key=lambda one: (-one[1].weight, -one[0])):
        if words < MAX_WORDS and is_readable(label.text):
            pages[number] = Page(Source.of(Text("", label.text, label.reference_date)))
            words += len(pages[number].words)
    return dict(sorted(pages.items()))
