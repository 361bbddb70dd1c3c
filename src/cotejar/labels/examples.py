"""Which few of many labelled texts a prompt shows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import sqrt

from cotejar.label import Label
from cotejar.model import Traits
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import field_name
from cotejar.task import Task

# Up to the first number all are shown; of more, the second.
MOST_SHOWN_WHOLE, CHOSEN = 16, 8
_MOST_WEIGHED = 1024
_MOST_CHARACTERS = 12_000
_WORDING = 0.5
_WORD = re.compile(r"[^\W\d]{3,}")


@lru_cache(maxsize=32)
def with_chosen_examples(task: Task) -> tuple[Task, ...]:
    """The task as a prompt shows it now, and then as earlier runs may have shown it, whose replies still serve."""
    examples = task.examples
    if task.examples_grow:
        # The choice changes only when the labels have doubled, so that there are few earlier ones to look for.
        sizes = [2**power for power in reversed(range(min(len(examples), _MOST_WEIGHED).bit_length()))]
        choices = [*(_choose(examples[:size], task.schema) for size in sizes), ()]
    elif len(examples) > MOST_SHOWN_WHOLE:
        choices = [_choose(examples[:_MOST_WEIGHED], task.schema), examples]
    else:
        return (task,)
    return tuple(replace(task, examples=choice, examples_grow=False) for choice in choices)


@lru_cache(maxsize=32)
def without_private(task: Task, traits: Traits) -> Task:
    """The task as this model may see it. A recording is sent nothing, and needs the prompt that it was made with."""
    if traits.embedded or traits.recorded or not any(example.private for example in task.examples):
        return task
    return replace(task, examples=tuple(example for example in task.examples if not example.private))


def _choose(examples: Sequence[Label], schema: Schema) -> tuple[Label, ...]:
    """Those that together show the most: each field filled and empty, each choice, no record, the usual words."""
    points = [_shows(example, schema) for example in examples]
    words = [set(_WORD.findall(example.text.casefold())) for example in examples]
    usual = Counter(word for found in words for word in found)
    shown: Counter[object] = Counter()

    def worth(at: int) -> float:
        taught = sum(1 / (1 + shown[point]) ** 2 for point in points[at]) / sqrt(len(points[at]))
        typical = sum(usual[word] - 1 for word in words[at] if not shown[word]) / sqrt(len(words[at]) + 1)
        return taught + _WORDING * typical / len(examples)

    chosen: list[int] = []
    room = _MOST_CHARACTERS
    while len(chosen) < CHOSEN:
        left = [at for at, example in enumerate(examples) if at not in chosen and len(example.text) <= room]
        if not left:
            break
        chosen.append(best := max(left, key=worth))
        shown.update([*points[best], *words[best]])
        room -= len(examples[best].text)
    return tuple(examples[at] for at in sorted(chosen))


def _shows(example: Label, schema: Schema) -> list[tuple[object, ...]]:
    points: dict[tuple[object, ...], None] = {("records", min(len(example.records), 2)): None}
    for record in example.records:
        points |= {(name, None): None for name, value in record.items() if value is None}
        for leaf in schema.leaves(record):
            is_listed = leaf.field.choices is not None or isinstance(leaf.value, bool)
            # A value that the text spells otherwise shows how to convert.
            point = leaf.value if is_listed else str(leaf.value).casefold() in example.text.casefold()
            points[field_name(leaf.path), point] = None
    return list(points)
