"""What a learnt reader leaves to a language model: the fields that it doubts, and of many choices the likeliest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cotejar.checks.decide import Checked
from cotejar.errors import SchemaError
from cotejar.outcome import sure_values
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import is_among
from cotejar.task import Task

# The model is not asked about the kept values, so between them they may carry no more doubt than this.
_MOST_DOUBT = 0.08
# What is left of a schema that has only some of its fields. Its rules are checked on the whole record.
_KEYWORDS = ("title", "description", "type", "additionalProperties", "$defs", "definitions")


@dataclass(frozen=True, slots=True)
class Remainder:
    # The fields that are settled, with their values.
    kept: Mapping[str, Any]
    shortlists: Mapping[str, Sequence[Any]]

    @property
    def holds_a_record(self) -> bool:
        return any(value is not None and value is not False and value != [] for value in self.kept.values())

    def completed(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A model that finds none of the fields that it was asked for says that there is no record."""
        return [{**record, **self.kept} for record in records or [{}] * self.holds_a_record]

    def narrowed(self, task: Task) -> Task:
        """The task as the model is shown it. A schema that can't be taken apart is shown whole."""
        whole, asked = task.schema.json, [name for name in task.schema.fields if name not in self.kept]
        if not whole.get("properties", {}).keys() >= set(asked):
            return task
        properties = {name: whole["properties"][name] for name in asked}
        for name in self.shortlists.keys() & asked:
            field = task.schema.fields[name]
            choices = [one for one in field.choices or self.shortlists[name] if is_among(one, self.shortlists[name])]
            properties[name] = {"type": [*sorted(field.kinds), "null"] if field.nullable else min(field.kinds)}
            properties[name] |= {"enum": choices + [None] * field.nullable}
            properties[name] |= {"description": field.description} if field.description else {}
        required = [name for name in whole.get("required", ()) if name in asked]
        try:
            schema = Schema(
                {key: whole[key] for key in _KEYWORDS if key in whole}
                | {"properties": properties, "required": required}
            )
        except SchemaError:
            return task
        examples = [
            replace(example, records=tuple({name: one.get(name) for name in asked} for one in example.records))
            for example in task.examples
            if all(
                is_among(one.get(name), [*listed, None])
                for one in example.records
                for name, listed in self.shortlists.items()
            )
        ]
        return replace(task, schema=schema, examples=tuple(examples), reader=None)


def remainder_of(checked: Checked) -> Remainder | None:
    """None where the next reader must start from nothing."""
    reading = checked.reading
    if not reading.field_threshold or reading.unfamiliar or reading.task.many or len(reading.drafts) != 1:
        return None
    [(draft, objections)] = checked.drafts
    sure = sure_values(draft.data, objections)
    # A list is never kept: it may lack an item, which none of its values' confidences shows.
    doubts = {name: 1 - draft.confidences[name,] for name in sure if (name,) in draft.confidences}
    kept, doubt = {}, 0.0
    for name in sorted(doubts, key=doubts.__getitem__):
        if (doubt := doubt + doubts[name]) <= _MOST_DOUBT:
            kept[name] = sure[name]
    shortlists = {name: listed for name, listed in reading.shortlists.items() if name not in kept}
    return Remainder(kept, shortlists) if (kept or shortlists) and reading.task.schema.fields.keys() - kept else None
