"""Records that have the same key as one that is saved already, under `--unique` or `x-unique`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from cotejar.checks.figures import company_key
from cotejar.inputs.table import as_text
from cotejar.messages import tr
from cotejar.outcome import Kind, Outcome, Reason, Rejection
from cotejar.outputs.keys import words_digest
from cotejar.outputs.tables.base import row_digest
from cotejar.schema.identifiers import FORMATS, compact, without_country
from cotejar.schema.schema import Schema
from cotejar.text.folding import fold
from cotejar.text.message import Text
from cotejar.text.topics import name_words, topics_of

SAME_KEY = Kind(
    "same_key",
    Reason.DUPLICATE,
    tr("{other!j} has the same {fields}"),
    tr(". If it is another, type yes under _let_in and run the command again with --append"),
    final=True,
)


class Unique:
    """Is told the rows that an output holds, and is then shown a run's outcomes, in order."""

    def __init__(self, schema: Schema, is_let_in: Callable[[Text], bool] = lambda _: False) -> None:
        self._schema, self._is_let_in = schema, is_let_in
        self._fields = [schema.unique] if schema.unique else []
        # A supplier's name has many spellings, and its tax number one.
        if schema.is_invoice and "supplier" in schema.unique and "tax_id" in schema.fields:
            self._fields.append(tuple("tax_id" if name == "supplier" else name for name in schema.unique))
        self.has_keys = bool(self._fields)
        numbers = (name for name, field in schema.fields.items() if "number" in field.kinds)
        self._totals = [name for name in numbers if "total" in topics_of(name_words(name))]
        # By the digest of a key, the `_id` of its row and what tells its text from others.
        self._saved: dict[bytes, tuple[str, str | None]] = {}

    def note(self, row: Mapping[str, Any], id: str, identity: str | None) -> None:
        for _, key in self._keys(row):
            self._saved.setdefault(key, (id, identity))

    def __call__(self, outcome: Outcome[Any]) -> Outcome[Any]:
        """With a rejection in place of each record that repeats another. Showing it again changes nothing."""
        if not self._fields or not outcome.records:
            return outcome
        text, records, repeated, own = outcome.text, [], [], set[bytes]()
        identity = text.identity or f"{text.id} {words_digest(text.text)}"
        for record in outcome.records:
            keys = [*self._keys(record.data)]
            taken = [
                (fields, self._saved[key][0])
                for fields, key in keys
                if key in own or self._is_others(key, text.id, identity)
            ]
            if taken and not self._is_let_in(text):
                fields, other = taken[0]
                objection = SAME_KEY.at(other=other, fields=", ".join(fields))
                repeated.append(Rejection.of([objection], record.data))
            else:
                records.append(record)
                own.update(key for _, key in keys)
                self.note(record.data, text.id, identity)
        return replace(outcome, records=tuple(records), rejections=(*repeated, *outcome.rejections))

    def _is_others(self, key: bytes, id: str, identity: str) -> bool:
        """A row that has no `_key` is known by its `_id` alone."""
        other_id, other = self._saved.get(key, (id, identity))
        return other != identity if other else other_id != id

    def _keys(self, row: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], bytes]]:
        """A record with a blank in its key repeats nothing. A credit note may have its invoice's number."""
        for fields in self._fields:
            values = {name: self._comparable(name, row.get(name)) for name in fields}
            if all(value not in (None, "") for value in values.values()):
                is_credit = any(as_text(row.get(name)).lstrip("'").startswith("-") for name in self._totals)
                yield fields, row_digest(values | {"": f"{fields} {is_credit}"}, [*fields, ""])

    def _comparable(self, name: str, value: Any) -> Any:
        """Case, accents, spaces and punctuation make no difference, except between digits."""
        field = self._schema.fields.get(name)
        if value is None or field is None or field.kinds != {"string"} or field.format not in (None, "email", *FORMATS):
            return value
        written = fold(as_text(value)).strip().lstrip("'")
        if field.format:
            return {"tax_id": without_country(written), "email": written}.get(field.format, compact(written))
        if self._schema.is_invoice and name == "supplier":
            return company_key(written)
        return re.sub(r"[\s.,;:/_'\"()-]", "", re.sub(r"(?<=\d)[\s.,;:/_-]+(?=\d)", "|", written))
