"""What a learnt reader leaves to a language model: the fields that it doubts, and of many choices the likeliest."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from cotejar.checks.decide import Checked
from cotejar.errors import SchemaError
from cotejar.outcome import sure_values
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path, is_among, walk
from cotejar.task import Task
from cotejar.util.values import chance_from, log_odds

# The model is not asked about the kept values, so between them they may carry no more doubt than this.
_MOST_DOUBT = 0.08
# The embedded model is too sure of itself, so its log-odds count for so much.
_MODELS_SAY = 0.7
# What is left of a schema that has only some of its fields. Its rules are checked on the whole record.
_KEYWORDS = ("title", "description", "type", "additionalProperties", "$defs", "definitions")


@dataclass(frozen=True, slots=True)
class Remainder:
    # The fields that are settled, with their values.
    kept: Mapping[str, Any]
    shortlists: Mapping[str, Sequence[Any]]
    # The reader's value for each doubtful field, and its confidence.
    guesses: Mapping[str, tuple[Any, float]]

    def completed(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A model that finds none of the fields that it was asked for says that there is no record."""
        return [{**record, **self.kept} for record in records or [{}] * holds_something(self.kept)]

    def weighed(
        self, record: dict[str, Any], confidences: dict[Path, float]
    ) -> tuple[dict[str, Any], dict[Path, float]]:
        """A small model's answer beside the reader's guesses. The two seldom make the same mistake.

        So their odds multiply where they agree. Where they differ, the surer has its way, by as much as it is surer.
        It does so in all such fields, since a mixture could put the same words in two.
        """
        odds = {
            name: (log_odds(confidence), _MODELS_SAY * log_odds(confidences[name,]))
            for name, (_, confidence) in self.guesses.items()
            if (name,) in confidences
        }
        disputed = [name for name in odds if record.get(name) != self.guesses[name][0]]
        of_reader, of_model = (min((odds[name][side] for name in disputed), default=0.0) for side in (0, 1))
        if of_reader > of_model:
            record = record | {name: self.guesses[name][0] for name in disputed}
        lead = max(of_reader, of_model) - max(min(of_reader, of_model), 0.0)
        joint = {name: lead if name in disputed else sum(both) for name, both in odds.items()}
        return record, confidences | {(name,): chance_from(one) for name, one in joint.items()}

    def narrowed(self, task: Task) -> Task:
        """The task as the model is shown it. A schema that can't be taken apart is shown whole."""
        return _narrowed(task, frozenset(self.kept), json.dumps(self.shortlists))


@lru_cache(maxsize=32)
def _narrowed(task: Task, kept: frozenset[str], shortlists_json: str) -> Task:
    """Texts that leave the same doubts share one task, so its schema and its prompt are made once."""
    whole, asked = task.schema.json, [name for name in task.schema.fields if name not in kept]
    if not whole.get("properties", {}).keys() >= set(asked):
        return task
    properties, shortlists = {name: whole["properties"][name] for name in asked}, json.loads(shortlists_json)
    for name in shortlists.keys() & asked:
        field = task.schema.fields[name]
        choices = [one for one in field.choices or shortlists[name] if is_among(one, shortlists[name])]
        properties[name] = {"type": [*sorted(field.kinds), "null"] if field.nullable else min(field.kinds)}
        properties[name] |= {"enum": choices + [None] * field.nullable}
        properties[name] |= {"description": field.description} if field.description else {}
    fields = {"properties": properties, "required": [name for name in whole.get("required", ()) if name in asked]}
    try:
        schema = Schema({key: whole[key] for key in _KEYWORDS if key in whole} | fields)
    except SchemaError:
        return task
    examples = tuple(
        replace(example, records=tuple({name: one.get(name) for name in asked} for one in example.records))
        for example in task.examples
        if all(is_among(one.get(name), [*shortlists[name], None]) for one in example.records for name in shortlists)
    )
    return replace(task, schema=schema, examples=examples, reader=None)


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
    if not (kept or shortlists) or reading.task.schema.fields.keys() <= kept.keys():
        return None
    doubtful = (name for name in draft.data if name not in kept and (name,) in draft.confidences)
    return Remainder(kept, shortlists, {name: (draft.data[name], draft.confidences[name,]) for name in doubtful})


def holds_something(value: object) -> bool:
    return any(not (inner is None or inner is False or isinstance(inner, dict | list)) for _, inner in walk(value))
