"""A schema as the places of a form, and what the model reads before any text: the fields, and filled-in examples."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

from cotejar.label import Label
from cotejar.model import JsonSchema, Message
from cotejar.readers.form.form import FIRST_LINE, NEXT_LINE, NULL, RECORDS, TEXT_LINE, answered
from cotejar.schema.schema import Field, Schema
from cotejar.schema.shapes import Path
from cotejar.task import Task, make_task
from cotejar.text.source import Source

# A free value is not taken from the text, but written.
SlotKind = Literal["choice", "flag", "number", "text", "date", "free", "record", "list"]

# The order of asking. What is sure to be there goes first, and takes its words out of the way of what may not be.
_OTHER_TURNS = {"record": 4, "list": 4, "date": 5, "text": 6, "number": 7, "choice": 8, "flag": 9, "free": 10}
_NEEDED_TURNS = _OTHER_TURNS | {"choice": 0, "date": 1, "number": 2, "text": 3}

_KINDS = {"number": "A number.", "flag": "true or false.", "list": "A list.", "free": "One line in your own words."}
_MOMENTS = {"date": "A day.", "time": "A time of day.", "date-time": "A day and its time."}

# With fewer examples of a record than this, or none of a text without one, a primer goes first.
_ENOUGH_EXAMPLES = 3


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


def slots_of(schema: Schema, path: Path = (), shape: JsonSchema | None = None) -> tuple[Slot, ...]:
    """The fields of the record at `path`, in the order of asking."""
    if "properties" not in (shape := schema.decoding if shape is None else shape):
        raise NoForm
    slots = (_slot(schema, (*path, name), one) for name, one in shape["properties"].items())
    return tuple(sorted(slots, key=lambda slot: (_NEEDED_TURNS if slot.is_needed else _OTHER_TURNS)[slot.kind]))


def every(slots: tuple[Slot, ...]) -> Iterator[Slot]:
    for slot in slots:
        yield slot
        yield from every(slot.inner)


def is_number(field: Field) -> bool:
    return field.choices is None and bool(field.kinds) and field.kinds <= {"integer", "number"}


def spaced(text: str) -> str:
    return re.sub(r"\s+", lambda space: "\n" if "\n" in space[0] else " ", text.strip())


def written(value: Any) -> str:
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value)


def _slot(schema: Schema, path: Path, shape: JsonSchema) -> Slot:
    field = schema.field_at(path)
    if field.choices is None and field.kinds == {"object"}:
        return Slot(path, "record", field, slots_of(schema, path, shape))
    if field.choices is None and field.kinds == {"array"} and "items" in shape:
        return Slot(path, "list", field, (_slot(schema, (*path, 0), shape["items"]),))
    return Slot(path, _kind(field), field)


def _kind(field: Field) -> SlotKind:
    if field.kinds == {"boolean"}:
        return "flag"
    if field.choices is not None and all(isinstance(choice, str | int | float) for choice in field.choices):
        return "choice"
    if not (field.kinds == {"string"} or is_number(field)):
        raise NoForm
    if field.derived or (field.format == "duration" and not is_number(field)):
        return "free"
    return "number" if is_number(field) else "date" if field.format in _MOMENTS else "text"


def opening(task: Task) -> tuple[Message, ...]:
    """A primer is a solved task of the same shape, to show how a form is filled in where the examples don't."""
    if _ENOUGH_EXAMPLES <= sum(bool(example.records) for example in task.examples) < len(task.examples):
        return _turns(task)
    has_lists = any(slot.kind == "list" for slot in every(slots_of(task.schema)))
    primers = json.loads(files(__package__).joinpath("primers.json").read_bytes())
    primer = primers["many" if task.many else "lists" if has_lists else "flat"]
    return (*_turns(make_task(primer["fields"], [*map(tuple, primer["examples"])], many=task.many)), *_turns(task))


def _turns(task: Task) -> tuple[Message, Message]:
    slots = slots_of(task.schema)
    examples = "".join(_filled_in(example, slots, many=task.many) for example in task.examples)
    return Message("user", _heading(task, slots)), Message("assistant", examples)


def _heading(task: Task, slots: tuple[Slot, ...]) -> str:
    schema = task.schema.json
    about = " ".join(f"{schema[key]}".rstrip(".") + "." for key in ("title", "description") if key in schema)
    meanings: dict[str, list[str]] = {}
    for slot in every(slots):  # a list shares its line with its item
        meanings.setdefault(slot.label, []).extend(filter(None, [slot.field.description, _described(slot)]))
    lines = [f"- {label}: {' '.join(meaning).strip()}".rstrip() for label, meaning in meanings.items()]
    rule = (
        "For each text, say whether it has a record and fill in its fields. "
        + "A text may have several: fill in one after another. " * task.many
        + f"Copy values word for word from the text. Write {NULL} for what the text doesn't state."
    )
    return "\n\n".join(filter(None, [rule, about, "\n".join(lines), task.instructions]))


def _described(slot: Slot) -> str:
    field = slot.field
    if field.choices is not None:
        return f"One of: {', '.join(map(written, field.choices))}."
    if slot.kind == "date":
        return _MOMENTS[str(field.format)]
    return "A number that you work out." if slot.kind == "free" and is_number(field) else _KINDS.get(slot.kind, "")


def _filled_in(example: Label, slots: tuple[Slot, ...], *, many: bool) -> str:
    source = Source(" ".join(example.text.split()))
    lines = [answered(TEXT_LINE.format(source.text), bool(example.records))]
    for number, record in enumerate(example.records, 1):
        lines += [line for slot in slots for line in _lines(slot, record[slot.name], source)]
        if many:
            lines.append(answered(NEXT_LINE.format(RECORDS), number < len(example.records)))
    return "\n".join(lines) + "\n\n"


def _lines(slot: Slot, value: Any, source: Source) -> Iterator[str]:
    if slot.kind == "list":
        for index, item in enumerate(value or ()):
            yield answered((NEXT_LINE if index else FIRST_LINE).format(slot.label), True)
            yield from _lines(slot.inner[0], item, source)
        yield answered((NEXT_LINE if value else FIRST_LINE).format(slot.label), False)
    elif slot.kind == "record":
        if not slot.is_needed:
            yield answered(FIRST_LINE.format(slot.label), bool(value))
        for inner in slot.inner if value or slot.is_needed else ():
            yield from _lines(inner, (value or {}).get(inner.name), source)
    else:
        yield f"{slot.label}: {NULL if value is None else _as_in_text(slot, value, source)}"


def _as_in_text(slot: Slot, value: Any, source: Source) -> str:
    """Numbers and dates are shown as the text spells them, since copying is easier than converting."""
    if slot.kind == "number" and (match := source.find_number(value)):
        return source.text[match.start : match.end]
    if slot.kind == "date":
        if match := source.find_date(value):
            return source.text[match.start : match.end]
        # An example doesn't say when it was written, so its "tomorrow" is known only by being its one such date.
        if len(relative := [day for day in source.dates if not day.readings]) == 1:
            clock = source.find_date(value[11:19]) if value[11:] else None
            spans = [(one.start, one.end) for one in (relative[0], clock) if one]
            return source.text[min(spans)[0] : max(spans)[1]]
    return written(value)
