"""What people said a text holds. It stands for that text and that schema, whatever the model."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.model import Reply, Stop
from cotejar.core.texts import Text
from cotejar.engine.ledger.database import Database
from cotejar.records.checks.claims import Claim, examine, ungrounded
from cotejar.records.labels.records_by_text import RecordsByText
from cotejar.records.outcomes import Outcome, Reason, Record, Rejection
from cotejar.schemas.paths import field_name
from cotejar.schemas.schema import Schema
from cotejar.text.source import Source

Records = Sequence[dict[str, Any]]

_NO_RECORD = Rejection(Reason.NO_RECORD, "a person said that the text holds no record", final=True)


class WrongCorrection(InputError):
    """Its message quotes the values, so it is for whoever sent them."""

    def __init__(self, message: str, reason: Reason, field: str | None, rule: str | None = None) -> None:
        super().__init__(message)
        self.reason, self.field, self.rule = reason, field, rule


class Corrections(RecordsByText):
    def __init__(self, database: Database, schema: Schema) -> None:
        super().__init__(database, schema)
        self._schema = schema

    def find(self, text: Text, *, many: bool) -> Outcome[Any] | None:
        records = self._get(text)
        try:
            return None if records is None else self.checked(text, records, many=many, confirmed=True)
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
        self._put(connection, outcome.text, [record.data for record in outcome.records], run, keep_text=True)

    def as_examples(self) -> list[dict[str, Any]]:
        """As `--examples` and `eval` read them."""
        listed = self._all()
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
