"""A schema as the places of a form, in the order of asking, and the dates and times that such a place may be given."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time, timedelta, timezone
from enum import Enum, auto
from typing import Any

from cotejar.model import JsonSchema
from cotejar.readers.form.form import Alternative
from cotejar.schema.schema import Field, Schema
from cotejar.schema.shapes import Path
from cotejar.text.folding import Match
from cotejar.text.source import Source
from cotejar.text.times import WrittenTime

_NUMBERS = frozenset({"integer", "number"})
_DATE_FORMATS = ("date", "time", "date-time")

_CLOCK_QUESTION = "as HH:MM on the 24-hour clock"
_NEAREST_TIMES = 3


class SlotKind(Enum):
    CHOICE = auto()
    FLAG = auto()
    NUMBER = auto()
    TEXT = auto()
    DATE = auto()
    FREE = auto()  # not taken from the text, but written
    RECORD = auto()
    LIST = auto()


class NoForm(Exception):
    """The schema leaves a value's shape open: any JSON, free keys, a tuple, rival records, or itself again."""


@dataclass(frozen=True, slots=True)
class Slot:
    path: Path
    kind: SlotKind
    field: Field
    inner: tuple["Slot", ...] = ()  # a record's fields, or a list's item

    @property
    def name(self) -> str:
        return str(self.path[-1])

    @property
    def label(self) -> str:
        return ".".join(spaced(step) for step in self.path if isinstance(step, str))

    @property
    def is_needed(self) -> bool:
        return self.field.required and not self.field.nullable


def slots_of(schema: Schema) -> tuple[Slot, ...]:
    return _members(schema, (), schema.decoding)


def every(slots: tuple[Slot, ...]) -> Iterator[Slot]:
    for slot in slots:
        yield slot
        yield from every(slot.inner)


def is_number(field: Field) -> bool:
    return field.choices is None and bool(field.kinds) and field.kinds <= _NUMBERS


def spaced(text: str) -> str:
    return re.sub(r"\s+", lambda space: "\n" if "\n" in space[0] else " ", text.strip())


def written(value: Any) -> str:
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value)


def _members(schema: Schema, path: Path, shape: JsonSchema) -> tuple[Slot, ...]:
    if "properties" not in shape:
        raise NoForm
    return tuple(sorted((_slot(schema, (*path, name), one) for name, one in shape["properties"].items()), key=_turn))


def _slot(schema: Schema, path: Path, shape: JsonSchema) -> Slot:
    field = schema.field_at(path)
    if field.choices is None and field.kinds == {"object"}:
        return Slot(path, SlotKind.RECORD, field, _members(schema, path, shape))
    if field.choices is None and field.kinds == {"array"} and "items" in shape:
        return Slot(path, SlotKind.LIST, field, (_slot(schema, (*path, 0), shape["items"]),))
    return Slot(path, _kind(field), field)


def _kind(field: Field) -> SlotKind:
    if field.choices is not None and all(isinstance(choice, str | int | float) for choice in field.choices):
        return SlotKind.FLAG if field.kinds == {"boolean"} else SlotKind.CHOICE
    if field.kinds == {"boolean"}:
        return SlotKind.FLAG
    if not (field.kinds == {"string"} or is_number(field)):
        raise NoForm
    if field.derived or (field.format == "duration" and not is_number(field)):
        return SlotKind.FREE
    return SlotKind.NUMBER if is_number(field) else SlotKind.DATE if field.format in _DATE_FORMATS else SlotKind.TEXT


# What is sure to be there goes first, and takes its words out of the way of what may not be.
_NEEDED_TURNS = {SlotKind.CHOICE: 0, SlotKind.DATE: 1, SlotKind.NUMBER: 2, SlotKind.TEXT: 3}
_OTHER_TURNS = {
    SlotKind.RECORD: 4,
    SlotKind.LIST: 4,
    SlotKind.DATE: 5,
    SlotKind.TEXT: 6,
    SlotKind.NUMBER: 7,
    SlotKind.CHOICE: 8,
    SlotKind.FLAG: 9,
}


def _turn(slot: Slot) -> int:
    return (_OTHER_TURNS | (_NEEDED_TURNS if slot.is_needed else {})).get(slot.kind, 10)


def date_questions(kind: str, today: date | None) -> tuple[str, ...]:
    day = "as YYYY-MM-DD" + (f", today being {today}" if today else "")
    return {"date": (day,), "time": (_CLOCK_QUESTION,)}.get(kind, (day, _CLOCK_QUESTION))


def date_readings(kind: str, source: Source) -> Iterator[Alternative]:
    """Every date, time or both that the checks will find in the text, as the format `kind` spells it."""
    return (one for one in _candidates(kind, source) if source.find_date(str(one.value)))


def _candidates(kind: str, source: Source) -> Iterator[Alternative]:
    def clocks(written: WrittenTime) -> Iterator[tuple[time, str]]:
        offsets = source.zones_at(Match(written.start, written.end))
        zone = timezone(timedelta(minutes=offsets[0])) if len(offsets) == 1 else None
        return ((reading, str(reading.replace(tzinfo=zone))) for reading in written.readings)

    times = source.times
    if kind == "time" or (kind == "date-time" and source.reference_date and not source.dates):
        said, spelt = ("", "") if kind == "time" else (f"{source.reference_date} ", f"{source.reference_date}T")
        for at in times:
            yield from (Alternative(f"{said}{one:%H:%M}", spelt + iso, (at[:2],)) for one, iso in clocks(at))
        return
    for written in source.settled_dates:
        for day in written.readings:
            if kind == "date":
                yield Alternative(f"{day}", f"{day}", (written[:2],))
                continue
            yield Alternative(f"{day} 00:00", f"{day}T00:00:00", (written[:2],))
            for at in sorted(times, key=lambda at: abs(at.start - written.start))[:_NEAREST_TIMES]:
                places = (written[:2], at[:2])
                yield from (Alternative(f"{day} {one:%H:%M}", f"{day}T{iso}", places) for one, iso in clocks(at))
