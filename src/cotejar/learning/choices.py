"""Fits the chooser, and weighs its answers against the tagger's and against the labels."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from cotejar.learning.training import Marked, minimise
from cotejar.models.encoder.model import Encoder
from cotejar.readers.learnt.chooser import PARTS, SHARES, Chooser, described, inputs_of, unit
from cotejar.readers.learnt.decoding import blended
from cotejar.readers.learnt.features import Page, encodings_of
from cotejar.readers.learnt.fields import USUAL_BLEND, ChoiceQuestion, Plan, in_record
from cotejar.readers.learnt.tagger import Floats, softmax
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import walk
from cotejar.text.source import Source

_NAME_WEIGHT = 7.0
_DECAY = 0.01
# In the fit, an option is given this power of its labels' count for nothing. The weights then go to what tells it from
# the others, and an option with few labels isn't outvoted.
_BALANCE = 0.75
_STEPS = 40
# A fit's time grows with the square of this.
_MOST_LABELS = 3000

# The weights to try for the tagger's scores and the chooser's, and how much it counts against them to be unusual.
_BLENDS = [*product((0.0, 0.15, 0.3, 0.5, 0.75), (0.05, 0.25, 0.5, 0.75, 1.0, 1.25))]
_FIRMNESS = 4
# The shares of wrong labels to try. One in fifty is usual.
_SLIPS = (0.005, 0.01, 0.02, 0.05, 0.1)
_COMMON_SLIPS = 0.1
# A label of a rarer option is unlikely only because the others teach nothing of it.
_USES_TO_SUSPECT = 3


class ChooserTrainer:
    """What the fits to different parts of the same labels share."""

    def __init__(self, pages: Sequence[Page], plan: Plan, schema: Schema, encoder: Encoder) -> None:
        self._plan, self._count = plan, len(pages)
        # Each name is one more labelled text.
        self._named = [
            (at, option, name)
            for at, question in enumerate(plan.questions)
            for option, name in (_names(question, schema) if plan.is_of_whole_text(question) else ())
        ]
        names = [Page(Source(name)) for _, _, name in self._named]
        encoder.advance(encodings_of(names, encoder))
        vectors, runs = described([*pages, *names])
        self._centre = vectors[: len(pages)].mean(axis=0).astype(np.float16)
        self._rarity = (np.log((1 + len(runs)) / (1 + runs.sum(axis=0))) + 1).astype(np.float16)
        self._inputs = inputs_of(vectors, runs, self._centre, self._rarity)
        self._start = np.zeros((self._inputs.shape[1], sum(map(len, plan.options))), np.float32)
        width = vectors.shape[1] // PARTS
        meanings, asked = vectors[len(pages) :, :width], np.array([at for at, _, _ in self._named])
        for meaning, (at, option, _) in zip(meanings, self._named, strict=True):
            # Names are alike in being short, which says nothing of a text.
            rivals, usual = meanings[asked == at], self._centre[:width]
            usual = (rivals.mean(axis=0) + usual) / 2 if len(rivals) > 1 else usual
            self._start[:width, plan.options[at][option]] = _NAME_WEIGHT / SHARES[0] ** 0.5 * unit(meaning - usual)

    def fit(self, marked: Sequence[Marked], part: Sequence[int]) -> Chooser:
        part, options = part[-_MOST_LABELS:], self._plan.options
        answers = [marked[at].of_whole_text for at in part]
        answers += [{at: option} for at, option, _ in self._named]
        weights = [marked[at].weight for at in part] + [1.0] * len(self._named)
        right, asked = np.zeros((2, len(answers), self._start.shape[1]), np.float32)
        for row, (given, weight) in enumerate(zip(answers, weights, strict=True)):
            for at, option in given.items():
                asked[row, options[at]], right[row, options[at][option]] = weight, weight
        inputs = self._inputs[[*part, *range(self._count, len(self._inputs))]]
        # There are fewer texts than inputs, so the fit is made in the space that the texts span.
        root = np.linalg.cholesky(inputs @ inputs.T + 1e-3 * np.eye(len(inputs), dtype=np.float32))
        start = inputs @ self._start + _BALANCE * np.log(right.sum(axis=0) + 1)

        def loss(point: Floats) -> tuple[float, Floats]:
            scores = start + root @ point
            chances = np.concatenate([softmax(scores[:, one]) for one in options], axis=1)
            slope = root.T @ (chances * asked - right).astype(np.float32)
            return float(-(right * np.log(chances + 1e-300)).sum()), slope

        found = minimise(loss, start.shape, _DECAY, _STEPS)
        learnt = self._start + inputs.T @ np.linalg.solve(root.T, found)
        return Chooser(self._centre, self._rarity, learnt.astype(np.float16).astype(np.float32))


def _names(question: ChoiceQuestion, schema: Schema) -> Iterator[tuple[int, str]]:
    """Of each option that has words: itself, and what the schema says of it."""
    if not question.pattern:
        return
    told = re.split(r"[;\n]|\.\s", schema.field_at(in_record(question.pattern)).description or "")
    constants = [one for _, one in walk(schema.json) if isinstance(one, dict) and "const" in one]
    options: Sequence[Any] = question.options if question.member is None else (None, question.member)
    worded = {at: one for at, one in enumerate(options) if isinstance(one, str) and one.strip("_ ")}
    for at, option in worded.items():
        said = [one.get(key) for one in constants if one["const"] == option for key in ("title", "description")]
        said += [part for part in told if [one for one in worded.values() if _mentions(part, one)] == [option]]
        name = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", option)
        if (name := ": ".join([name, *(one for one in said if isinstance(one, str))])).strip():
            yield at, name


def _mentions(text: str, option: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(option.casefold())}(?!\w)", text.casefold()))


def weigh(tagged: Floats, chosen: Floats, answers: Sequence[int]) -> tuple[tuple[float, float], Floats, Floats]:
    """From one question's held-out scores: the likeliest blend, each label's chance of being a slip, and its doubt.

    A slip takes another option as often as the labels do, whereas a text that is merely hard has its label among the
    next best. Scores that were fitted to slips half expect them, so the fits that follow go by the doubt, which is that
    chance as it would be if slips were common.
    """
    rows, uses = np.arange(len(answers)), np.bincount(answers, minlength=chosen.shape[1])
    usual = (uses + 1) / (uses + 1).sum()

    def likelihoods(blend: tuple[float, float], share: float) -> tuple[Floats, Floats]:
        chances = blended(tagged, chosen, blend)
        strayed = chances / np.maximum(1 - usual, 1e-6)
        others = strayed.sum(axis=1) - strayed[rows, answers]
        return (1 - share) * chances[rows, answers], share * others * usual[[*answers]]

    def merit(blend: tuple[float, float], share: float) -> float:
        oddness = _FIRMNESS * np.square(np.subtract(blend, USUAL_BLEND)).sum() + abs(np.log(share / 0.02)) / 2
        return float(np.log(np.add(*likelihoods(blend, share))).sum() - oddness)

    def slips(blend: tuple[float, float], share: float) -> Floats:
        sound, slipped = likelihoods(blend, share)
        found: Floats = slipped / (sound + slipped) * (uses[[*answers]] >= _USES_TO_SUSPECT)
        return found

    blend, share = max(product(_BLENDS, _SLIPS), key=lambda one: merit(*one))
    return blend, slips(blend, share), slips(USUAL_BLEND, max(share, _COMMON_SLIPS))
