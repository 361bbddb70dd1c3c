"""Which few of many labelled texts a prompt shows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from math import sqrt
from typing import NamedTuple

from cotejar.errors import InputError
from cotejar.label import Label
from cotejar.model import Traits
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import field_name
from cotejar.task import Task, example_of

# Up to the first number all are shown; of more, the second.
MOST_SHOWN_WHOLE, CHOSEN = 16, 8
_MOST_WEIGHED = 1024
_MOST_CHARACTERS = 12_000
_WORDING = 0.5
_WORD = re.compile(r"[^\W\d]{3,}")


def examples_among(labels: Iterable[Label], task: Task) -> Iterator[Label]:
    """Those that are whole and fit the schema. A hosted model sees them only if the task allows it."""
    for label in labels:
        # A prompt's example has no date to count "mañana" from.
        if label.covers(task.schema) and not (task.has_dates and label.reference_date):
            with suppress(InputError):
                yield replace(example_of(label, task.schema, task.many), private=not task.send_labels)


@lru_cache(maxsize=32)
def with_chosen_examples(task: Task) -> tuple[Task, ...]:
    """The task as a prompt shows it now, and then as earlier runs may have shown it, whose replies still serve."""
    examples = task.examples
    if task.earlier_examples:
        choices = [examples, *task.earlier_examples]
    elif len(examples) > MOST_SHOWN_WHOLE:
        choices = [_choose([_weigh(one, task.schema) for one in examples[:_MOST_WEIGHED]]), examples]
    else:
        return (task,)
    return tuple(replace(task, examples=choice, earlier_examples=()) for choice in choices)


def growing_choices(examples: Sequence[Label], schema: Schema) -> list[tuple[Label, ...]]:
    """From a task's labels, oldest first: today's choice, and then the earlier ones, down to that of none.

    The choice changes only when the labels have doubled, so that there are few earlier ones to look for.
    """
    sizes = [2**power for power in reversed(range(min(len(examples), _MOST_WEIGHED).bit_length()))]
    weighed = [_weigh(one, schema) for one in examples[: max(sizes, default=0)]]
    return [*(_choose(weighed[:size]) for size in sizes), ()]


@lru_cache(maxsize=32)
def without_private(task: Task, traits: Traits) -> Task:
    """The task as this model may see it. A recording is sent nothing, and needs the prompt that it was made with."""
    every = chain(task.examples, *task.earlier_examples)
    if traits.embedded or traits.recorded or not any(example.private for example in every):
        return task
    return replace(
        task, examples=tuple(example for example in task.examples if not example.private), earlier_examples=()
    )


class _Weighed(NamedTuple):
    example: Label
    points: list[tuple[object, ...]]  # what it would show a model
    words: frozenset[str]


def _choose(weighed: Sequence[_Weighed]) -> tuple[Label, ...]:
    """Those that together show the most: each field filled and empty, each choice, no record, the usual words."""
    usual = Counter(chain.from_iterable(one.words for one in weighed))
    # How often each one's words come in the others, but for the words that are shown already.
    typical = [sum(map(usual.__getitem__, one.words)) - len(one.words) for one in weighed]
    shown: Counter[object] = Counter()

    def worth(at: int) -> float:
        _, points, words = weighed[at]
        taught = sum(1 / (1 + shown[point]) ** 2 for point in points) / sqrt(len(points))
        return taught + _WORDING * (typical[at] / sqrt(len(words) + 1)) / len(weighed)

    chosen: list[int] = []
    room = _MOST_CHARACTERS
    while len(chosen) < CHOSEN:
        left = [at for at, one in enumerate(weighed) if at not in chosen and len(one.example.text) <= room]
        if not left:
            break
        chosen.append(best := max(left, key=worth))
        new = weighed[best].words - shown.keys()
        for at in left:
            shared = new & weighed[at].words
            typical[at] -= sum(map(usual.__getitem__, shared)) - len(shared)
        shown.update([*weighed[best].points, *new])
        room -= len(weighed[best].example.text)
    return tuple(weighed[at].example for at in sorted(chosen))


def _weigh(example: Label, schema: Schema) -> _Weighed:
    points: dict[tuple[object, ...], None] = {("records", min(len(example.records), 2)): None}
    for record in example.records:
        points |= {(name, None): None for name, value in record.items() if value is None}
        for leaf in schema.leaves(record):
            is_listed = leaf.field.choices is not None or isinstance(leaf.value, bool)
            # A value that the text spells otherwise shows how to convert.
            point = leaf.value if is_listed else str(leaf.value).casefold() in example.text.casefold()
            points[field_name(leaf.path), point] = None
    return _Weighed(example, list(points), frozenset(_WORD.findall(example.text.casefold())))
