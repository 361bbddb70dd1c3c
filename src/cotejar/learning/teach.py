"""From labels to a reader."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from itertools import count

import numpy as np

from cotejar.errors import InputError
from cotejar.label import Label
from cotejar.learning.validation import DEFAULT_ERROR_RATE, Fitted, Trial, Validation, splits_of, trials_of
from cotejar.messages import tr
from cotejar.models.encoder.model import cores, open_encoder
from cotejar.readers.learnt.alignment import Placement, learn_habits, make_plan
from cotejar.readers.learnt.features import Familiarity, Page, is_readable, remembered
from cotejar.readers.learnt.reader import Metadata, Reader, outline, text_hash
from cotejar.readers.learnt.report import Unplaced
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


def teach(
    task: Task,
    labels: Sequence[Label],
    *,
    aim: float = DEFAULT_ERROR_RATE,
    max_error_rate: float | None = None,
    with_half: bool = True,
    on_step: OnStep = lambda done, total: None,
) -> Reader:
    """`aim` is the share of wrong records to expect; `max_error_rate` one to stay under, at 95% confidence."""
    numbered = _pages(labels)
    used, pages = [labels[number - 1] for number in numbered], list(numbered.values())
    if not any(label.records for label in used):
        raise InputError(
            tr("There is nothing to learn from: no label holds a record. Too few labels, or the wrong columns?")
        )
    plan, splits = make_plan(used, pages, task.schema, task.many), list(splits_of(used, with_half))
    batches = range(0, len(used), _ENCODED_AT_ONCE)
    steps, total = count(1), len(batches) + len(splits) + 1
    encoder, placements, marked = open_encoder(), list[Placement](), list[Marked]()
    for start in batches:
        for at, features in enumerate(remembered.features_of(pages[start:][:_ENCODED_AT_ONCE], encoder), start):
            placements.append(Placement(used[at], pages[at], plan, task.schema))
            marked.append(placements[at].marked(features))
        on_step(next(steps), total)

    def fitted_to(part: Sequence[int]) -> Fitted:
        learn_habits(own := deepcopy(plan), [placements[at] for at in part])
        texts = [marked[at] for at in part]
        return Fitted(own, fit(texts, own.layout), Familiarity.of([one.features.vectors for one in texts]))

    whole: list[Trial] = []
    half: list[Trial] = []
    # One thread a fit gives the same weights on any number of cores.
    with one_blas_thread(), ExitStack() as stack:
        threads = ThreadPoolExecutor(min(cores(), _MOST_FITS_AT_ONCE))
        stack.callback(threads.shutdown, cancel_futures=True)
        fits = threads.map(fitted_to, [range(len(used)), *(split.taught for split in splits)])
        final = next(fits)
        on_step(next(steps), total)
        for split, fitted in zip(splits, fits, strict=True):
            texts = [placements[at] for at in split.held_out], [marked[at].features for at in split.held_out]
            (half if split.is_half else whole).extend(trials_of(*texts, fitted, task))
            on_step(next(steps), total)

    found = Validation(whole, aim, max_error_rate)
    unplaced = [
        Unplaced(number, field_name(path), cause)
        for number, placement in zip(numbered, placements, strict=True)
        for path, cause in placement.unplaced
    ]
    report = replace(found.report(used, task, plan, half), unplaced=unplaced, unused=len(labels) - len(used))
    scales = found.of_records, found.of_none
    header = Metadata(
        encoder.digest, outline(task.schema), task.many, final.plan, *scales, found.limits, report, task.schema.json
    )
    taught = np.unique(np.array([text_hash(label.text) for label in labels], np.uint32))
    return Reader(header, final.tagger, final.familiarity, taught)


def _pages(labels: Sequence[Label]) -> dict[int, Page]:
    """Of the labels to use, by their numbers. Past the most words, the weightiest and then the newest are kept."""
    pages, words = {}, 0
    for number, label in sorted(enumerate(labels, 1), key=lambda one: (-one[1].weight, -one[0])):
        if words < MAX_WORDS and is_readable(label.text):
            pages[number] = Page(Source(label.text, label.reference_date))
            words += len(pages[number].words)
    return dict(sorted(pages.items()))
