"""A value must name one row of its catalogue, and a choice among many names must be one that the text names."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from cotejar.checks.catalogue.names import CANDIDATES, Meanings, NameIndex
from cotejar.checks.draft import Draft
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import field_name
from cotejar.task import Task

# Fewer choices than this are a judgement, such as a priority, which can be meant in any words.
LEAST_NAMES = 10
# Some words of the text must be this near in meaning to a name that it doesn't spell, and this much nearer than to any
# other. It is less than a catalogue asks, since the reader has chosen that name too.
_NEAR, _NEARER = 0.7, 0.1
_MOST_PHRASES = 300

NOT_IN_CATALOGUE = Kind(
    "not_in_catalogue",
    Reason.NOT_IN_CATALOGUE,
    tr("{value!j} names no single row of the catalogue; the nearest: {nearest!j}"),
    final=True,
)
NOT_NAMED = Kind(
    "not_named", Reason.NOT_IN_CATALOGUE, tr("the text doesn't name {value!j}; the nearest choices: {candidates!j}")
)


def in_catalogue(task: Task, draft: Draft) -> Iterator[Objection]:
    """`column` is where a correction gives one of the `candidates`, so that the value stays as it is written."""
    for leaf in task.schema.leaves(draft.data) if task.catalogues else ():
        catalogue = task.catalogues.get(field_name(leaf.path))
        if catalogue and (found := catalogue.find(str(leaf.value))).row is None:
            yield NOT_IN_CATALOGUE.at(
                leaf.path,
                draft.spans(leaf.path),
                value=leaf.value,
                nearest=[catalogue.described(row) for row in found.candidates],
                candidates=[catalogue.key_of(row) for row in found.candidates],
                column=f"{leaf.path[-1]}_{catalogue.key_column}",
            )


def choice_is_named(task: Task, draft: Draft) -> Iterator[Objection]:
    for leaf in draft.grounding.unchecked:
        choices = leaf.field.choices or ()
        if len(choices) >= LEAST_NAMES and not leaf.field.derived and (names := _names(tuple(map(str, choices)))):
            yield from names.objections(leaf, draft.source.text)


class _Names:
    def __init__(self, choices: tuple[str, ...]) -> None:
        self._choices = choices
        self._index = NameIndex(enumerate(choices))
        self._meanings = Meanings(choices)

    def objections(self, leaf: Leaf, text: str) -> Iterator[Objection]:
        chosen, words = self._choices.index(str(leaf.value)), self._index.words_in(text)
        names, own = self._index.names, self._index.names[chosen]
        said = own.words & words
        # Another name that has the same words of the text is as likely: "bolígrafos", in red and in blue.
        rivals = [name.row for name in names if name is not own and said <= name.words and own.words - words]
        if own.is_same_thing(words) and not rivals:
            return
        nearness = None if own.head & said else self._meanings.nearness(_phrases(text))
        if nearness is not None and _is_meant(nearness, chosen):
            return
        shared = sorted((name for name in names if name.head & words), key=lambda name: -len(name.words & words))
        ranked = [name.row for name in shared] or ([] if nearness is None else (-nearness.max(axis=0)).argsort())
        yield NOT_NAMED.at(leaf.path, value=leaf.value, candidates=[self._choices[at] for at in ranked[:CANDIDATES]])


@lru_cache(maxsize=32)
def _names(choices: tuple[str, ...]) -> _Names | None:
    """None where they are codes or identifiers, such as "EUR" or "late_delivery"."""
    names = sum(len(choice) > 2 and "_" not in choice and any(map(str.islower, choice)) for choice in choices)
    return _Names(choices) if names >= 0.8 * len(choices) else None


def _phrases(text: str) -> list[str]:
    words = re.findall(r"[^\W\d]+", text)
    runs = (words[at : at + length] for at in range(len(words)) for length in (1, 2, 3))
    return list(dict.fromkeys(" ".join(run) for run in runs if len(run[0]) > 2 and len(run[-1]) > 2))[:_MOST_PHRASES]


def _is_meant(nearness: Any, chosen: int) -> bool:
    near, others = nearness[:, chosen], nearness[:, [at for at in range(nearness.shape[1]) if at != chosen]]
    return bool(((near >= _NEAR) & (near - others.max(axis=1) >= _NEARER)).any())
