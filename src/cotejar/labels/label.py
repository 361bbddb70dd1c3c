"""A text with its right answer, and what of that answer serves a schema."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal

from cotejar.inputs.texts import matching
from cotejar.labels.cells import typed
from cotejar.schema.schema import Schema
from cotejar.text.source import Source

By = Literal["correction", "audit", "file"]


@dataclass(frozen=True, slots=True)
class Label:
    text: str = field(repr=False)
    # None of them, for a text that holds no record.
    records: tuple[dict[str, Any], ...] = field(repr=False)
    # What its author was asked for. It says nothing of other fields.
    fields: tuple[str, ...]
    reference_date: date | None = None
    by: By = "file"
    # False where the records are ones that the text does not hold.
    is_right: bool = True
    # The run that it was made in, and its row in the ledger.
    run: str | None = None
    id: int | None = None

    @property
    def expected(self) -> Any:
        return self.records[0] if len(self.records) == 1 else list(self.records) or None

    def as_json(self) -> dict[str, Any]:
        """As `--examples`, `eval`, `learn` and `labels add` read it."""
        day = {"reference_date": self.reference_date.isoformat()} if self.reference_date else {}
        return {"text": self.text, "expected": self.expected, **day}

    def covers(self, schema: Schema) -> bool:
        return schema.fields.keys() <= set(self.fields)

    def under(self, schema: Schema) -> "Label | None":
        """With only the fields that the schema has or adds, in its spelling and its types."""
        names = {name: found[0] for name in schema.columns if (found := matching(name, self.fields))}
        if self.fields and names.keys().isdisjoint(schema.fields):
            return None
        source = Source(self.text, self.reference_date)
        records = [
            {name: typed(record.get(own), schema, (name,), source) for name, own in names.items()}
            for record in self.records
        ]
        served = replace(self, records=tuple(records), fields=tuple(names if self.fields else schema.fields))
        # A row of empty cells is how a table says that there is no record.
        is_blank = served.covers(schema) and all(value is None for record in records for value in record.values())
        return replace(served, records=()) if is_blank else served
