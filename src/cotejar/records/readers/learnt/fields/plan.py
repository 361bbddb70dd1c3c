"""How each field is read: copied from a span, or chosen as the answer to a question."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from cotejar.records.readers.learnt.tagger.model import Layout
from cotejar.schemas.paths import Path

# A path that starts at the list of a text's records, with None for any place in a list.
Pattern = tuple[str | int | None, ...]
Kind = Literal["text", "number", "date", "time", "named"]
Obstacle = Literal["derived", "not_stated", "open_keys", "no_place"]
Cause = Literal["not_in_text", "needs_reference_date", "overlaps"]

TEXT: Pattern = ()
RECORD: Pattern = (None,)
# The first question, which is asked of every text. Its options are no and yes.
HOLDS_A_RECORD = 0


def item_of(pattern: Pattern) -> Pattern:
    """The nearest list's item at or above a place."""
    return pattern[: max((at + 1 for at, step in enumerate(pattern) if step is None), default=0)]


def in_record(pattern: Pattern) -> Path:
    return tuple(0 if step is None else step for step in pattern[1:])


def value_in(value: Any, steps: Pattern) -> Any:
    for step in steps:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


@dataclass(slots=True)
class Slot:
    """A value that is copied. A date with a time has two slots."""

    pattern: Pattern
    # "named" is a choice that the text names.
    kind: Kind
    # The items of its list have one between them, as the day of an order for several things.
    shared: bool = False
    # Every labelled record has it.
    always: bool = False
    # The value where the text has none.
    default: Any = None
    # What the labels write after the time, such as a zone.
    suffix: str = ""
    # How the labels write some words: "caja" for "cajas".
    spellings: dict[str, str] = field(default_factory=dict)
    # For each kind of doubt, such as between day and month, how often the labels took each reading.
    habits: dict[str, list[int]] = field(default_factory=dict)


@dataclass(slots=True)
class Question:
    pattern: Pattern
    options: tuple[Any, ...]
    shared: bool = False
    # Where the pattern is that of a list of choices: the one that it asks about, with the options no and yes.
    member: Any = None
    # Choices that no label took.
    untaught: tuple[str, ...] = ()


@dataclass
class Plan:
    many: bool
    slots: list[Slot]
    questions: list[Question]
    # Every place that the labels fill, with None, or [] for a list.
    blanks: list[tuple[Pattern, Any]]
    unlearnt: dict[str, Obstacle]
    # Whether a record with no value is how this task says that there is none.
    blank_is_none: bool = False
    # For each kind of step from one span to the next, how often it stayed in an item and how often it left.
    steps: dict[str, list[int]] = field(default_factory=dict)

    @cached_property
    def layout(self) -> Layout:
        return Layout(len(self.slots), tuple(len(question.options) for question in self.questions))

    @cached_property
    def single(self) -> frozenset[int]:
        """The slots that a text fills once at most."""
        return frozenset(at for at, slot in enumerate(self.slots) if not self.repeats(item_of(slot.pattern)))

    @cached_property
    def needed(self) -> list[int]:
        """The slots that a text fills exactly once, if it holds a record."""
        return [at for at in sorted(self.single) if self.slots[at].always]

    def repeats(self, item: Pattern) -> bool:
        return self.many or item != RECORD

    def slots_within(self, item: Pattern) -> list[int]:
        return [at for at, slot in enumerate(self.slots) if slot.pattern[: len(item)] == item]
