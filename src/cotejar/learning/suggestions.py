"""Helps a person who labels: which texts to ask about next, and the best guess at each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cotejar.checks.decide import Reading
from cotejar.models.encoder.model import open_encoder
from cotejar.readers.learnt.chooser import unit
from cotejar.readers.learnt.features import Page, encode_and_remember, is_readable
from cotejar.readers.learnt.tagger import Floats
from cotejar.task import Task
from cotejar.text.source import Source

# Only so many of the newest labels are compared with the candidates.
_MOST_LABELLED = 300


def best_guesses(task: Task, sources: Sequence[Source]) -> list[Reading]:
    """What the task's reader makes of each text, however unsure it is. Blocks."""
    assert task.reader
    reader = task.reader.bound(replace(task, min_confidence=0))
    seen = reader.see(sources)
    return [reader.reading(source, one) for source, one in zip(sources, seen, strict=True)]


def most_useful(task: Task, labelled: Sequence[str], candidates: Sequence[Source], count: int) -> list[int]:
    """The positions of the candidates to label next, the best first. Blocks.

    They are those that the task's reader doubts most, kept apart from each other. With no reader yet, they are the
    most typical of what has no label.
    """
    known = set(labelled)
    unique = {one.text: at for at, one in reversed(list(enumerate(candidates))) if one.text not in known}
    places = sorted(at for text, at in unique.items() if is_readable(text))
    if not places:
        return []
    sources = [candidates[at] for at in places]
    before = [Source(text) for text in labelled[-_MOST_LABELLED:] if is_readable(text)]
    meanings = _meanings([*sources, *before])
    likeness = meanings[: len(sources)] @ meanings.T
    covered = likeness[:, len(sources) :].max(axis=1, initial=0)
    doubts = np.ones(len(sources))
    if task.reader:
        seen = task.reader.bound(task).see(sources)
        doubts = np.array([1 - guess.chance if guess else 0 for guess in seen])
    chosen: list[int] = []
    for _ in range(min(count, len(sources))):
        # How much nearer to a label each candidate would bring the doubtful ones, itself among them.
        gains = doubts @ np.maximum(likeness[:, : len(sources)] - covered[:, None], 0)
        gains *= doubts
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        covered = np.maximum(covered, likeness[:, best])
    return [places[at] for at in chosen]


def _meanings(sources: Sequence[Source]) -> Floats:
    encode_and_remember(pages := [Page(source) for source in sources], open_encoder())
    means = np.array([page.encoding.vectors.mean(axis=0, dtype=np.float32) for page in pages])
    return unit(means - means.mean(axis=0))
