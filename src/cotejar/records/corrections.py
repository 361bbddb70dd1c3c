"""What people said a text holds. It stands for that text and that schema, whatever the model."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.model import Reply, Stop
from cotejar.core.texts import Text
from cotejar.engine.ledger.database import Database, storable
from cotejar.records.claims import Claim, examine, ungrounded
from cotejar.records.grounding.source import Source
from cotejar.records.outcomes import Outcome, Reason, Record, Rejection
from cotejar.records.prompt import date_fields
from cotejar.schemas.paths import field_name
from cotejar.schemas.schema import Schema

Records = Sequence[dict[str, Any]]

_NO_RECORD = Rejection(Reason.NO_RECORD, "a person said that the text holds no record", final=True)


class WrongCorrection(InputError):
    """Its message quotes the values, so it is for whoever sent them."""

    def __init__(self, message: str, reason: Reason, field: str | None, rule: str | None = None) -> None:
        super().__init__(message)
        self.reason, self.field, self.rule = reason, field, rule


class Corrections:
    """The keys are part of the stored format."""

    def __init__(self, database: Database, schema: Schema) -> None:
        self._database = database
        self._schema = schema
        self.schema_key = hashlib.sha256(json.dumps(schema.json, sort_keys=True).encode()).hexdigest()
        self._has_dates = bool(date_fields(schema))
        self.exist = bool(database.select("SELECT 1 FROM corrections WHERE schema = ? LIMIT 1", self.schema_key))

    def key(self, text: Text) -> bytes:
        # "Mañana" is another date on another day.
        day = text.reference_date if self._has_dates else None
        return hashlib.sha256(storable(f"{day}\n{text.text}")).digest()[:16]

    def find(self, text: Text, *, many: bool) -> Outcome[Any] | None:
        query = "SELECT records FROM corrections WHERE schema = ? AND key = ?"
        rows = self._database.select(query, self.schema_key, self.key(text))
        try:
            return self.checked(text, json.loads(rows[0][0]), many=many, confirmed=True) if rows else None
        except WrongCorrection:  # under a validator, or without --many, it no longer holds
            return None

    def checked(self, text: Text, records: Records, *, many: bool, confirmed: bool) -> Outcome[Any]:
        """A value that is not in the text must be `confirmed`: it may mend the writer's slip, or be one."""
        if len(records) > 1 and not many:
            raise WrongCorrection("This job takes one record for a text.", Reason.INVALID, None)
        source = Source(text.text, text.reference_date)
        saved = tuple(self._record(self._claim(record, source), confirmed) for record in records)
        return Outcome(text, saved, () if saved else (_NO_RECORD,), corrected=True)

    def save(self, connection: sqlite3.Connection, outcome: Outcome[Any], run: str) -> None:
        records = json.dumps([record.data for record in outcome.records])
        connection.execute(
            "INSERT OR REPLACE INTO corrections VALUES (?, ?, ?, CAST(? AS TEXT), ?)",
            (self.schema_key, self.key(outcome.text), run, storable(outcome.text.text), records),
        )

    def remove(self, connection: sqlite3.Connection, text: Text) -> None:
        connection.execute("DELETE FROM corrections WHERE schema = ? AND key = ?", (self.schema_key, self.key(text)))

    def as_examples(self) -> list[dict[str, Any]]:
        """As `--examples` and `eval` read them."""
        rows = self._database.select(
            "SELECT text, records FROM corrections WHERE schema = ? ORDER BY rowid", self.schema_key
        )
        listed = ((text, json.loads(records)) for text, records in rows)
        return [{"text": text, "expected": found[0] if len(found) == 1 else found or None} for text, found in listed]

    def _claim(self, record: dict[str, Any], source: Source) -> Claim:
        if unknown := [name for name in record if name not in self._schema.fields]:
            raise WrongCorrection(f"The schema has no field {unknown[0][:80]!r}.", Reason.INVALID, None)
        return examine(dict.fromkeys(self._schema.fields) | record, self._schema, source, Reply("", Stop.END))

    def _record(self, claim: Claim, confirmed: bool) -> Record[Any]:
        for problem in claim.problems:
            raise WrongCorrection(problem.message, Reason.INVALID, field_name(problem.path) or None, problem.keyword)
        if not confirmed and (doubt := ungrounded(claim)):
            raise WrongCorrection(doubt.detail, doubt.reason, doubt.field)
        return Record(self._schema.build(claim.data), self._schema.dump(claim.data), claim.grounding.evidence())
