"""From labels to a reader."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from cotejar.errors import InputError
from cotejar.label import Label
from cotejar.learning.validation import DEFAULT_ERROR_RATE, Fitted, Trial, Verdict, splits_of, trials_of
from cotejar.messages import bilingual
from cotejar.models.encoder.model import cores, open_encoder
from cotejar.readers.learnt.alignment import Lesson, Placement, learn_habits, make_plan
from cotejar.readers.learnt.features import Familiarity, Page, is_readable, remembered
from cotejar.readers.learnt.fields import Plan
from cotejar.readers.learnt.reader import Reader
from cotejar.readers.learnt.report import Unplaced
from cotejar.readers.learnt.storage import Header, Knowledge, outline, text_hash
from cotejar.readers.learnt.tagger import one_blas_thread
from cotejar.readers.learnt.training import Marked, fit
from cotejar.schema.shapes import field_name
from cotejar.task import Task
from cotejar.text.source import Source

# Gets the steps that are done, and how many there are.
OnStep = Callable[[int, int], None]

# A fit holds 10 kB for each word.
MAX_WORDS = 100_000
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
        raise InputError(bilingual(english, "No hay nada que aprender: ninguna etiqueta tiene un registro."))
    plan = make_plan(list(lessons.values()), task.schema, task.many)
    splits = list(splits_of(list(lessons.values()), with_half))
    batches = [list(lessons)[at : at + _ENCODED_AT_ONCE] for at in range(0, len(lessons), _ENCODED_AT_ONCE)]
    steps, total = count(1), len(batches) + len(splits) + 1
    encoder, examples = open_encoder(), []
    for numbers in batches:
        features = remembered.features_of([lessons[number].page for number in numbers], encoder)
        for number, one in zip(numbers, features, strict=True):
            placement = Placement(lessons[number], plan, task.schema)
            examples.append(_Example(number, placement, placement.marked(one)))
        on_step(next(steps), total)

    whole: list[Trial] = []
    half: list[Trial] = []
    # One thread a fit gives the same weights on any number of cores.
    with one_blas_thread(), ExitStack() as stack:
        threads = ThreadPoolExecutor(min(cores(), _MOST_FITS_AT_ONCE))
        stack.callback(threads.shutdown, cancel_futures=True)
        parts = [examples, *([examples[at] for at in split.taught] for split in splits)]
        fits = threads.map(lambda part: _fitted(part, plan), parts)
        final = next(fits)
        on_step(next(steps), total)
        for split, fitted in zip(splits, fits, strict=True):
            held_out = [examples[at] for at in split.held_out]
            texts = [one.placement.lesson for one in held_out], [one.marked.features for one in held_out]
            (half if split.is_half else whole).extend(trials_of(*texts, fitted, task))
            on_step(next(steps), total)

    verdict = Verdict(whole, aim, max_error_rate)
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


def _fitted(examples: Sequence[_Example], plan: Plan) -> Fitted:
    learn_habits(own := deepcopy(plan), [example.placement for example in examples])
    marked = [example.marked for example in examples]
    return Fitted(own, fit(marked, own.layout), Familiarity.of([one.features.vectors for one in marked]))
