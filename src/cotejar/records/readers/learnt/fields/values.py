"""What the words of a span mean, and where a value's words are."""

from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from cotejar.records.readers.learnt.features import Page
from cotejar.records.readers.learnt.fields.plan import Kind, Slot, in_record
from cotejar.records.readers.learnt.tagger.lattice import Stretch
from cotejar.schemas.schema import Schema
from cotejar.text.dates.iso import read_iso
from cotejar.text.folding import Folded
from cotejar.text.source import Source
from cotejar.text.spans import Span

_MOST_PLACES = 50
# With no label to go by, the grounder's first reading is the likeliest.
_FIRST_READING, _OTHER_READING = 1.0, 0.25


class Value(NamedTuple):
    value: Any
    # Under 1 where the words have several readings.
    chance: float = 1.0


def part_of(value: Any, kind: Kind) -> Any:
    """What of a label's value a slot of this kind holds; None if it holds none."""
    if kind in ("date", "time"):
        moment = read_iso(value) if isinstance(value, str) else None
        if isinstance(moment, datetime):
            return moment.date() if kind == "date" else moment.time()
        return moment if isinstance(moment, date if kind == "date" else time) else None
    if kind == "number":
        return Decimal(str(value)) if type(value) in (int, float) else None
    return value if isinstance(value, str) else None


def places_of(value: Any, kind: Kind, page: Page) -> list[Stretch]:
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


def value_at(stretch: Stretch, slot: Slot, page: Page, schema: Schema) -> Value | None:
    written = written_at(stretch, page)
    if slot.kind == "text":
        return Value(slot.spellings.get(Folded(written).plain, written) if slot.spellings else written)
    if slot.kind == "named":
        choices, source = schema.field_at(in_record(slot.pattern)).choices or (), Source(written)
        named = [choice for choice in choices if isinstance(choice, str) and source.find_text(choice)]
        return Value(max(named, key=len)) if named else None
    readings = readings_at(stretch, slot.kind, page)
    if len(readings) < 2:
        return Value(readings[0]) if readings else None
    counts = slot.habits.get(doubt_between(readings, page), [0] * len(readings))
    weights = [count + (_OTHER_READING if at else _FIRST_READING) for at, count in enumerate(counts)]
    return Value(readings[weights.index(max(weights))], max(weights) / sum(weights))


def written_at(stretch: Stretch, page: Page) -> str:
    return " ".join(page.source.text[slice(*page.span(*stretch))].split())


def readings_at(stretch: Stretch, kind: Kind, page: Page) -> Sequence[Any]:
    """Those of the one number, date or time that the stretch is the whole or a part of."""
    source, (start, end) = page.source, page.span(*stretch)
    if kind == "number":
        found = [one for one in source.numbers if one.start < end and start < one.end]
        # A table's cell or a phone number is a number only when it is taken by itself.
        found = found or Source(source.text[start:end]).numbers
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


def as_json(value: Any, slot: Slot) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, time):
        return value.isoformat("minutes") + (f":{value.second:02}" if value.second else "") + _rest(value, slot)
    return value.isoformat() if isinstance(value, date) else value


def _rest(value: time, slot: Slot) -> str:
    return slot.suffix.removeprefix(":00") if value.second else slot.suffix


def _with_its_marks(value: str, text: str, span: Span) -> Span:
    """The checks match words, but a label such as "ACME (UK) Ltd." wants its punctuation too."""
    start = text.find(value, max(0, span[1] - len(value)), span[0] + len(value))
    return span if start < 0 else (start, start + len(value))
