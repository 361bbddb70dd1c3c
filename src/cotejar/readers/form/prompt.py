"""What the model reads before any text: the fields, and the examples as forms that are filled in."""

import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from cotejar.label import Label
from cotejar.model import Message
from cotejar.readers.form.form import FIRST_LINE, HAS_NONE, HAS_RECORD, NEXT_LINE, NULL, TEXT_LINE, ManyForm
from cotejar.readers.form.slots import Slot, SlotKind, every, is_number, slots_of, written
from cotejar.task import Task, make_task
from cotejar.text.source import Source

_KINDS = {
    SlotKind.NUMBER: "A number.",
    SlotKind.FLAG: "true or false.",
    SlotKind.LIST: "A list.",
    SlotKind.FREE: "One line in your own words.",
}
_MOMENTS = {"date": "A day.", "time": "A time of day.", "date-time": "A day and its time."}


def turns(task: Task) -> tuple[Message, Message]:
    slots = slots_of(task.schema)
    examples = "".join(_filled_in(example, slots, many=task.many) for example in task.examples)
    return Message("user", _heading(task, slots)), Message("assistant", examples)


def _heading(task: Task, slots: tuple[Slot, ...]) -> str:
    about = " ".join(
        f"{task.schema.json[key]}".rstrip(".") + "." for key in ("title", "description") if key in task.schema.json
    )
    meanings: dict[str, list[str]] = {}
    for slot in every(slots):  # a list shares its line with its item
        meanings.setdefault(slot.label, []).extend(filter(None, [slot.field.description, _kind(slot)]))
    lines = [f"- {label}: {' '.join(meaning).strip()}".rstrip() for label, meaning in meanings.items()]
    rule = (
        "For each text, say whether it has a record and fill in its fields. "
        + "A text may have several: fill in one after another. " * task.many
        + f"Copy values word for word from the text. Write {NULL} for what the text doesn't state."
    )
    return "\n\n".join(filter(None, [rule, about, "\n".join(lines), task.instructions]))


def _kind(slot: Slot) -> str:
    field = slot.field
    if field.choices is not None:
        return f"One of: {', '.join(map(written, field.choices))}."
    if slot.kind is SlotKind.DATE:
        return _MOMENTS[str(field.format)]
    return (
        "A number that you work out." if slot.kind is SlotKind.FREE and is_number(field) else _KINDS.get(slot.kind, "")
    )


def _filled_in(example: Label, slots: tuple[Slot, ...], *, many: bool) -> str:
    source = Source(" ".join(example.text.split()))
    lines = [f"{TEXT_LINE.format(source.text)} {HAS_RECORD if example.records else HAS_NONE}"]
    for number, record in enumerate(example.records, 1):
        lines += [line for slot in slots for line in _lines(slot, record[slot.name], source)]
        if many:
            lines.append(_answered(NEXT_LINE, ManyForm.LABEL, number < len(example.records)))
    return "\n".join(lines) + "\n\n"


def _lines(slot: Slot, value: Any, source: Source) -> Iterator[str]:
    if slot.kind is SlotKind.LIST:
        for index, item in enumerate(value or ()):
            yield _answered(NEXT_LINE if index else FIRST_LINE, slot.label, True)
            yield from _lines(slot.inner[0], item, source)
        yield _answered(NEXT_LINE if value else FIRST_LINE, slot.label, False)
    elif slot.kind is SlotKind.RECORD:
        if not slot.is_needed:
            yield _answered(FIRST_LINE, slot.label, bool(value))
        for inner in slot.inner if value or slot.is_needed else ():
            yield from _lines(inner, (value or {}).get(inner.name), source)
    else:
        yield f"{slot.label}: {written(value) if value is None else _as_in_text(slot, value, source)}"


def _answered(question: str, label: str, yes: bool) -> str:
    return f"{question.format(label)} {HAS_RECORD if yes else HAS_NONE}"


def _as_in_text(slot: Slot, value: Any, source: Source) -> str:
    """Numbers and dates are shown as the text spells them, since copying is easier than converting."""
    if slot.kind is SlotKind.NUMBER and (match := source.find_number(value)):
        return source.text[match.start : match.end]
    if slot.kind is SlotKind.DATE:
        if match := source.find_date(value):
            return source.text[match.start : match.end]
        # An example doesn't say when it was written, so its "tomorrow" is known only by being its one such date.
        if len(relative := [day for day in source.dates if not day.readings]) == 1:
            clock = source.find_date(value[11:19]) if value[11:] else None
            spans = [(one.start, one.end) for one in (relative[0], clock) if one]
            return source.text[min(spans)[0] : max(spans)[1]]
    return written(value)


def primer(*, many: bool, has_lists: bool) -> Task:
    """A solved task of the same shape, to show how a form is filled in where a user's own examples don't."""
    primers = json.loads(files(__package__).joinpath("primers.json").read_bytes())
    chosen = primers["many" if many else "lists" if has_lists else "flat"]
    return make_task(chosen["fields"], [tuple(example) for example in chosen["examples"]], many=many)
