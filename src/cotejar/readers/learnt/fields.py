"""How each field is read: copied from a span, or chosen as the answer to a question.

For those that are copied: what the words of a span mean, and where a value's words are.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise
from typing import Any, Literal, NamedTuple

from cotejar.readers.learnt.features import Page
from cotejar.readers.learnt.tagger import ScoreLayout, Stretch
from cotejar.readers.suppliers import Suppliers
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path, field_name
from cotejar.text.dates import read_iso
from cotejar.text.folding import Folded, Span
from cotejar.text.message import Notation
from cotejar.text.quantities import CURRENCY_NAME
from cotejar.text.source import Source
from cotejar.util.values import json_number

# A path that starts at the list of a text's records, with None for any place in a list.
Pattern = tuple[str | int | None, ...]
SlotKind = Literal["text", "number", "date", "time", "named"]
Obstacle = Literal["derived", "not_stated", "open_keys", "no_place"]
Cause = Literal["not_in_text", "needs_reference_date", "overlaps"]

TEXT: Pattern = ()
RECORD: Pattern = (None,)
# The first question, which is asked of every text. Its options are no and yes.
HOLDS_A_RECORD = 0
# A question with more options is left to the chooser, and a language model is offered only the likeliest.
MANY_CHOICES = 12
USUAL_BLEND = (0.3, 1.0)

_MOST_PLACES = 50
# With no label to go by, the grounder's first reading is the likeliest.
_FIRST_READING, _OTHER_READING = 1.0, 0.25
_BEFORE_A_CODE = r"\b<labels.before_a_code>(?: <labels.up_to_a_code>)*[ :#=.]*$"
# Further back in the sentence, as in "the PIN that you sent me, it's 8367".
_SPEAKS_OF_A_CODE = r"\b<labels.before_a_code>\b[^\d.!?\n]* $"
_CODE = rf"\d{{3,}}\b(?![.,]\d| ?{CURRENCY_NAME})"
# The chance that a code is the number of a field whose labels took none.
_UNTAUGHT_CODE = 0.05


@lru_cache(maxsize=4096)
def item_of(pattern: Pattern) -> Pattern:
    """The nearest list's item at or above a place."""
    return pattern[: max((at + 1 for at, step in enumerate(pattern) if step is None), default=0)]


def in_record(pattern: Pattern) -> Path:
    return tuple(0 if step is None else step for step in pattern[1:])


def name_of(pattern: Pattern) -> str:
    return field_name(in_record(pattern))


def value_in(value: Any, steps: Pattern) -> Any:
    for step in steps:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


@dataclass(slots=True)
class SpanSlot:
    """A value that is copied. A date with a time has two slots."""

    pattern: Pattern
    # "named" is a choice that the text names.
    kind: SlotKind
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
    # The greatest `code_likeness` of a label's number.
    takes_codes: int = 0
    # Some label's value follows a negation.
    takes_denied: bool = False


@dataclass(slots=True)
class ChoiceQuestion:
    pattern: Pattern
    options: tuple[Any, ...]
    shared: bool = False
    # Where the pattern is that of a list of choices: the one that it asks about, with the options no and yes.
    member: Any = None
    # Choices that no label took.
    untaught: tuple[str, ...] = ()
    # What the tagger's scores and the chooser's count for.
    blend: tuple[float, float] = (1.0, 0.0)
    # With many options the tagger is slow, and adds nothing.
    is_tagged: bool = True


@dataclass
class Plan:
    many: bool
    slots: list[SpanSlot]
    questions: list[ChoiceQuestion]
    # Every place that the labels fill, with None, or [] for a list.
    blanks: list[tuple[Pattern, Any]]
    unlearnt: dict[str, Obstacle]
    # Whether a record with no value is how this task says that there is none.
    blank_is_none: bool = False
    # For each kind of step from one span to the next, how often it stayed in an item and how often it left.
    steps: dict[str, list[int]] = field(default_factory=dict)
    suppliers: Suppliers = field(default_factory=Suppliers)

    @cached_property
    def layout(self) -> ScoreLayout:
        return ScoreLayout(len(self.slots), tuple(len(one.options) if one.is_tagged else 1 for one in self.questions))

    @cached_property
    def options(self) -> list[range]:
        """The chooser's columns for each question."""
        return [range(*ends) for ends in pairwise(accumulate((len(one.options) for one in self.questions), initial=0))]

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

    def is_of_whole_text(self, question: ChoiceQuestion) -> bool:
        return question.pattern == TEXT or not self.repeats(item_of(question.pattern))

    def slots_within(self, item: Pattern) -> list[int]:
        return [at for at, slot in enumerate(self.slots) if slot.pattern[: len(item)] == item]


class SpanValue(NamedTuple):
    value: Any
    # Under 1 where the words have several readings.
    chance: float = 1.0


def part_of(value: Any, kind: SlotKind) -> Any:
    """What of a label's value a slot of this kind holds; None if it holds none."""
    if kind in ("date", "time"):
        moment = read_iso(value) if isinstance(value, str) else None
        if isinstance(moment, datetime):
            return moment.date() if kind == "date" else moment.time()
        return moment if isinstance(moment, date if kind == "date" else time) else None
    if kind == "number":
        return Decimal(str(value)) if type(value) in (int, float) else None
    return value if isinstance(value, str) else None


def places_of(value: Any, kind: SlotKind, page: Page) -> list[Stretch]:
    """Where a value stands, as the checks find it."""
    source, part = page.source, part_of(value, kind)
    if part is None:
        return []
    if kind in ("text", "named"):
        every = source.every_text(part)
    else:
        every = source.every_number(part) if kind == "number" else source.every_date(part)
    matches = [*islice(every, _MOST_PLACES)]
    spans = [match.span for match in matches if match.quality == "exact"] or [match.span for match in matches]
    if kind == "text":
        spans = [_with_its_marks(part.strip(), source.text, span) for span in spans]
    return sorted({page.stretch(*span) for span in spans})


def value_at(stretch: Stretch, slot: SpanSlot, page: Page, schema: Schema) -> SpanValue | None:
    if slot.kind == "text" and page.has_emoji_at_an_end(*stretch):
        return None
    written = written_at(stretch, page)
    if slot.kind == "text":
        return SpanValue(slot.spellings.get(Folded(written).plain, written) if slot.spellings else written)
    if slot.kind == "named":
        choices, source = schema.field_at(in_record(slot.pattern)).choices or (), Source(written)
        named = [choice for choice in choices if isinstance(choice, str) and source.find_text(choice)]
        return SpanValue(max(named, key=len)) if named else None
    readings = readings_at(stretch, slot.kind, page)
    # Labels whose only numbers are amounts can't teach the tagger that a PIN is none.
    if slot.kind == "number" and readings and code_likeness(stretch, page) > slot.takes_codes:
        return SpanValue(readings[0], _UNTAUGHT_CODE)
    if len(readings) < 2:
        return SpanValue(readings[0]) if readings else None
    counts = slot.habits.get(doubt_between(readings, page), [0] * len(readings))
    weights = [count + (_OTHER_READING if at else _FIRST_READING) for at, count in enumerate(counts)]
    return SpanValue(readings[weights.index(max(weights))], max(weights) / sum(weights))


def code_likeness(stretch: Stretch, page: Page) -> int:
    """2 for bare digits that are called a code, 1 for four or more in a sentence that speaks of one, and else 0."""
    text = page.source.folded
    start = text.position(page.starts[stretch[0]])
    if page.is_first_format or not (digits := text.match(_CODE, start)):
        return 0
    if text.match_before(_BEFORE_A_CODE, start):
        return 2
    return int(len(digits[0]) > 3 and bool(text.match_before(_SPEAKS_OF_A_CODE, start, 60)))


def written_at(stretch: Stretch, page: Page) -> str:
    return " ".join(page.source.text[slice(*page.span(*stretch))].split())


def readings_at(stretch: Stretch, kind: SlotKind, page: Page) -> Sequence[Any]:
    """Those of the one number, date or time that the stretch is the whole or a part of."""
    source, (start, end) = page.source, page.span(*stretch)
    if kind == "number":
        found = [one for one in source.numbers if one.start < end and start < one.end]
        # A table's cell or a phone number is a number only when it is taken by itself.
        found = found or Source(source.text[start:end], lexicon=source.lexicon).numbers
        best = [one for one in found if page.stretch(one.start, one.end) == stretch] or found
        return [*dict.fromkeys(one.value for one in best)] if len({one.end for one in best}) == 1 else ()
    moments = [one for one in (source.dates if kind == "date" else source.times) if one.start < end and start < one.end]
    return moments[0].readings if len(moments) == 1 else ()


def doubt_between(readings: Sequence[Any], page: Page) -> str:
    """Doubts of one name are settled alike: an hour by its part of the day, a day by its side of the text's own."""
    today = page.source.reference_date
    if isinstance(readings[0], time):
        return f"{len(readings)} at {readings[0].hour % 12 // 3}"
    if today and isinstance(readings[0], date) and readings[0].day != readings[1].month:
        return "".join("+" if day > today else "-" for day in readings)
    return str(len(readings))


def in_taught_order(source: Source, plan: Plan) -> Source:
    """The text with the order of day and month that all the labels took, for where its pile shows none."""
    habits = (slot.habits.get("2", ()) for slot in plan.slots if slot.kind == "date")
    taken = {at for counts in habits for at, count in enumerate(counts) if count}
    for written in source.dates if len(taken) == 1 else ():
        days, first = written.readings, re.search(r"\d+", source.text[written.start : written.end])
        if first and len(days) == 2 and (days[0].day, days[0].month) == (days[1].month, days[1].day):
            taught = Notation("dmy" if int(first[0]) == days[taken.pop()].day else "mdy")
            return Source.of(replace(source.origin, pile_notation=source.origin.pile_notation | taught), source.lexicon)
    return source


def as_json(value: Any, slot: SpanSlot) -> Any:
    if isinstance(value, Decimal):
        return json_number(value)
    if isinstance(value, time):
        rest = f":{value.second:02}{slot.suffix.removeprefix(':00')}" if value.second else slot.suffix
        return value.isoformat("minutes") + rest
    return value.isoformat() if isinstance(value, date) else value


def _with_its_marks(value: str, text: str, span: Span) -> Span:
    """The checks match words, but a label such as "ACME (UK) Ltd." wants its punctuation too."""
    start = text.find(value, max(0, span[1] - len(value)), span[0] + len(value))
    return span if start < 0 else (start, start + len(value))
