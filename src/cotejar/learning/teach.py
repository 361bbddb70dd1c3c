"""From labels to a reader: a fit to all of them, and fits to parts of them that show how far it can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from itertools import count

import numpy as np
from rapidfuzz.fuzz import ratio

from cotejar.errors import InputError
from cotejar.label import Label
from cotejar.learning.alignment import Placement, learn_habits, make_plan
from cotejar.learning.choices import ChooserTrainer, weigh
from cotejar.learning.training import basis_of, fit
from cotejar.learning.validation import DEFAULT_ERROR_RATE, RARE, Fold, Trial, Validation, folds_of, trial_of
from cotejar.messages import tr
from cotejar.models.encoder.model import cores, open_encoder
from cotejar.models.encoder.weights import LAYERS, STAGES
from cotejar.readers.learnt.decoding import option_scores
from cotejar.readers.learnt.features import Familiarity, Page, encode_and_remember, is_readable
from cotejar.readers.learnt.fields import name_of, value_in
from cotejar.readers.learnt.guesser import Guesser, scores_of
from cotejar.readers.learnt.reader import Metadata, Reader, outline, text_hash
from cotejar.readers.learnt.report import LEAST_RECORDS, Suspect, Unplaced
from cotejar.readers.learnt.tagger import one_blas_thread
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
# A quick tagger saves time if it is sure of this share of the texts.
_OFTEN_SURE = 0.3

# The chance of a slip in a label whose value is nowhere in its text, and in one that a sure draft contradicts.
_UNSTATED, _CONTRADICTED, _SURE = 0.9, 0.3, 0.97
_FEW_UNSTATED = 0.2
# Out of 100. A label this like the draft mends a slip of the text, so it is the draft that is wrong.
_ALIKE = 60
# With a larger share of doubted labels than this, the trials are made again without them.
_MANY_SLIPS = 0.04
# Past this share, it is less and less likely that the labels are at fault, and not the reader.
_MOST_SLIPS = 0.08
# What a suspect label still counts for. A correction was made to contradict a reader.
_LEAST_WEIGHT = {"file": 0.1, "audit": 0.5, "correction": 0.5}


@one_blas_thread()  # One thread a fit gives the same weights on any number of cores.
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

    `pile` is texts that the reader is for, with no label. `with_half` finds out whether more labels would help.
    """
    numbered = _pages(labels)
    used, pages = [labels[number - 1] for number in numbered], list(numbered.values())
    if not any(label.records for label in used):
        raise InputError(
            tr("There is nothing to learn from: no label holds a record. Too few labels, or the wrong columns?")
        )
    is_large = sum(len(page.words) for page in pages) > _MANY_WORDS
    folds, encoder, schema = folds_of(used, is_large), open_encoder(), task.schema
    with_half &= not is_large and len(used) >= LEAST_RECORDS
    halves = [Fold(taught[::2], held_out) for taught, held_out in folds if with_half]
    starts = range(0, len(pages), _ENCODED_AT_ONCE)
    steps, total = count(1), len(starts) + len(folds) + len(halves) + 1
    for start in starts:
        encode_and_remember(pages[start : start + _ENCODED_AT_ONCE], encoder)
        on_step(next(steps), total)

    lesson = _Lesson(task, used, pages, is_large, lambda: on_step(next(steps), total))
    trials = lesson.cross_validate(folds)
    if sum(doubt > 0.5 for doubt in lesson.doubts.values()) > _MANY_SLIPS * len(trials):
        total += len(folds)
        trials = lesson.cross_validate(folds)
    final, *of_halves = lesson.fits([range(len(used)), *(half.taught for half in halves)])

    found = Validation([*trials.values()], used, final.plan, task)
    encode_and_remember(sample := _sample(pile), encoder)
    threshold, field_threshold = found.thresholds(aim, max_error_rate, final.guesses(sample, encoder, schema))
    rows = [label.number or number for label, number in zip(used, numbered, strict=True)]
    report = replace(
        found.report(threshold, [*lesson.trials(halves, of_halves).values()]),
        unplaced=[
            Unplaced(row, field_name(path), cause)
            for row, placement in zip(rows, lesson.placements, strict=True)
            for path, cause in placement.unplaced
        ],
        unused=len(labels) - len(used),
        field_threshold=field_threshold,
        in_rows=all(label.number for label in used),
    )
    of_records, of_none, of_fields = found.scales
    described = encoder.digest, outline(schema), task.many, final.plan
    header = Metadata(*described, of_records, of_none, found.limits, report, schema.json, {**of_fields})
    taught = np.unique(np.array([text_hash(label.text) for label in labels], np.uint32))
    return Reader(header, final, taught, _suspects(trials, rows))


class _Lesson:
    """The labels, ready for fits to any part of them. A label is known by its place."""

    def __init__(
        self, task: Task, labels: list[Label], pages: list[Page], is_large: bool, step: Callable[[], None]
    ) -> None:
        self._task, self._pages, self._step, self._encoder = task, pages, step, open_encoder()
        self._threads = 1 if is_large else min(cores(), _MOST_FITS_AT_ONCE)
        self._plan = plan = make_plan(labels, pages, task.schema, task.many)
        self.placements = [Placement(*one, plan, task.schema) for one in zip(labels, pages, strict=True)]
        self._marked = [placement.marked() for placement in self.placements]
        self._basis = basis_of(self._marked) if is_large else None
        if self._basis is not None:
            for one in self._marked:
                one.vectors = (one.vectors @ self._basis).astype(np.float16)
        self._choosers = ChooserTrainer(pages, plan, task.schema, self._encoder)
        self._with_quick = not is_large and self._has_nothing_rare()
        # For each label, the greatest doubt of any of its choices.
        self.doubts: dict[int, float] = defaultdict(float)
        # The fields whose values nearly all stand in their texts, so that one which doesn't is probably a slip.
        stated = Counter(name_of(plan.slots[at].pattern) for one in self._marked for at, _ in one.spans)
        unstated = Counter(name for one in self.placements for name in one.unstated)
        self._copied = {name for name, count in stated.items() if unstated[name] <= _FEW_UNSTATED * count}

    def fits(self, parts: Sequence[Sequence[int]]) -> Iterator[Guesser]:
        threads = ThreadPoolExecutor(self._threads)
        try:
            for guesser in threads.map(self._fit, parts):
                self._step()
                yield guesser
        finally:
            threads.shutdown(cancel_futures=True)

    def cross_validate(self, folds: Sequence[Fold]) -> dict[int, Trial]:
        """It also settles, for the fits that follow, the blends, the quick tagger and what each label counts for."""
        fits = [*self.fits([one.taught for one in folds])]
        slips = self._blend(folds, fits)
        sure = sum(
            len(guesser.quick_guesses(self._pages_of(held_out), self._encoder, self._task.schema))
            for (_, held_out), guesser in zip(folds, fits, strict=True)
        )
        self._with_quick = sure >= _OFTEN_SURE * len(self._pages)
        trials = self.trials(folds, fits if self._with_quick else [one._replace(quick=None) for one in fits])
        slips = {at: dict(self._slips_in(trial, slips[at], self.placements[at])) for at, trial in trials.items()}
        share = sum(max(own.values(), default=0.0) for own in slips.values()) / max(len(trials), 1)
        belief = (_MOST_SLIPS / max(share, _MOST_SLIPS)) ** 2
        for at, trial in trials.items():
            trial.slips.update((name, belief * chance) for name, chance in slips[at].items())
            self.doubts[at] *= belief
            # A value that is nowhere in its text teaches nothing as it is.
            slip = max([self.doubts[at], *(belief * one for one in slips[at].values() if one != _UNSTATED)])
            self._marked[at].weight = trial.label.weight * max(1 - slip, _LEAST_WEIGHT[trial.label.by])
        return trials

    def trials(self, folds: Sequence[Fold], fits: Sequence[Guesser]) -> dict[int, Trial]:
        trials = {}
        for (_, held_out), guesser in zip(folds, fits, strict=True):
            guesses = guesser.guesses(self._pages_of(held_out), self._encoder, self._task.schema)
            for at, guess in zip(held_out, guesses, strict=True):
                trials[at] = trial_of(self.placements[at], guess, guesser.plan, self._task)
        return trials

    def _pages_of(self, part: Sequence[int]) -> list[Page]:
        return [self._pages[at] for at in part]

    def _has_nothing_rare(self) -> bool:
        """A tagger rules out whatever few labels took, and no trial would show it."""
        spans = Counter(slot for one in self._marked for slot, _ in one.spans)
        answers = Counter(pair for one in self._marked for given in one.answers.values() for pair in given.items())
        return all(spans[at] >= RARE for at in range(len(self._plan.slots))) and all(
            question.is_tagged and (option is None or answers[asked, at] >= RARE)
            for asked, question in enumerate(self._plan.questions[1:], 1)
            for at, option in enumerate(question.options)
        )

    def _fit(self, part: Sequence[int]) -> Guesser:
        learn_habits(plan := deepcopy(self._plan), [self.placements[at] for at in part])
        documents = [self.placements[at].label for at in part if self._pages[at].is_document]
        plan.suppliers = Suppliers.of(documents, self._task.schema)
        texts = [self._marked[at] for at in part]
        tagger = fit(texts, plan, len(LAYERS), self._basis)
        quick = fit(texts, plan, len(STAGES[0][1])) if self._with_quick else None
        familiarity = Familiarity.of(self._pages_of(part))
        return Guesser(plan, tagger, familiarity, self._choosers.fit(self._marked, part), quick)

    def _blend(self, folds: Sequence[Fold], fits: Sequence[Guesser]) -> dict[int, dict[str | None, float]]:
        """Sets each question's blend. It gives, for each label, the chance that each of its choices is a slip."""
        plan, seen = self._plan, defaultdict(list)
        for (_, held_out), guesser in zip(folds, fits, strict=True):
            assert guesser.chooser
            pages = self._pages_of(held_out)
            tagged = option_scores(scores_of(pages, guesser.tagger), [len(page.words) for page in pages], plan)
            for row, (at, chosen) in enumerate(zip(held_out, guesser.chooser.scores(pages), strict=True)):
                for asked, answer in self._marked[at].of_whole_text.items():
                    seen[asked].append((at, tagged[asked][row], chosen[plan.options[asked]], int(answer)))
        slips: dict[int, dict[str | None, float]] = defaultdict(dict)
        self.doubts.clear()
        for asked, question in enumerate(plan.questions):
            if seen[asked] and plan.is_of_whole_text(question):
                places, of_tagger, of_chooser, answers = zip(*seen[asked], strict=True)
                blend, chances, doubts = weigh(np.array(of_tagger), np.array(of_chooser), answers)
                for one in (plan, *(guesser.plan for guesser in fits)):
                    one.questions[asked].blend = blend
                name = name_of(question.pattern) or None
                for at, chance, doubt in zip(places, chances.tolist(), doubts.tolist(), strict=True):
                    slips[at][name] = max(chance, slips[at].get(name, 0.0))
                    self.doubts[at] = max(doubt, self.doubts[at])
        return slips

    def _slips_in(
        self, trial: Trial, of_choices: dict[str | None, float], placed: Placement
    ) -> Iterator[tuple[str | None, float]]:
        """Only where the draft and the label differ."""
        label, guess = trial.label, trial.guess
        if bool(label.records) != bool(guess.records):
            yield None, of_choices.get(None, 0.0)
        kinds = {name_of(slot.pattern): slot.kind for slot in self._plan.slots}
        for error in trial.drafted.errors:
            if (name := error.field) in of_choices:
                yield name, of_choices[name]
            elif len(label.records) != 1 or not guess.records:
                continue
            elif name not in placed.unstated:
                if guess.chances.get((0, name), 0) >= _SURE * guess.discounts.get((0, name), 1):
                    yield name, _CONTRADICTED
            elif name in self._copied:
                written, drafted = (fold(str(one.records[0].get(name))) for one in (label, guess))
                # A number or a day can be meant with no word for it, as in "just me".
                if ratio(written, drafted) <= _ALIKE and (kinds[name] == "text" or error.kind != "left_null"):
                    yield name, _UNSTATED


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
