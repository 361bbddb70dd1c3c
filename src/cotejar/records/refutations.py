"""Records that a person marked wrong. No later run saves the same record for that text and that schema."""

import json
import sqlite3
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from cotejar.core.texts import Text
from cotejar.engine.ledger.database import Database
from cotejar.records.claims import quoted
from cotejar.records.corrections import Corrections
from cotejar.records.outcomes import Outcome, Reason, Rejection
from cotejar.schemas.schema import Schema


class Refutations:
    """They share the table and the keys of corrections, under another name for the schema."""

    def __init__(self, database: Database, schema: Schema) -> None:
        corrections = Corrections(database, schema)
        self._select = database.select
        self._key = corrections.key
        self._schema_key = f"wrong:{corrections.schema_key}"
        self.exist = bool(self._select("SELECT 1 FROM corrections WHERE schema = ? LIMIT 1", self._schema_key))

    def mark(self, connection: sqlite3.Connection, text: Text, data: dict[str, Any], run: str, *, wrong: bool) -> None:
        records = [one for one in self._of(text) if one != data] + [data] * wrong
        place = self._schema_key, self._key(text)
        connection.execute("DELETE FROM corrections WHERE schema = ? AND key = ?", place)
        if records:
            connection.execute("INSERT INTO corrections VALUES (?, ?, ?, '', ?)", (*place, run, json.dumps(records)))

    def applied_to(self, outcome: Outcome[Any]) -> Outcome[Any]:
        wrong = self._of(outcome.text) if outcome.records and not outcome.corrected else []
        return without_records(outcome, [at for at, record in enumerate(outcome.records) if record.data in wrong])

    def _of(self, text: Text) -> list[dict[str, Any]]:
        query = "SELECT records FROM corrections WHERE schema = ? AND key = ?"
        rows = self._select(query, self._schema_key, self._key(text))
        return json.loads(rows[0][0]) if rows else []


def without_records(outcome: Outcome[Any], wrong: Collection[int]) -> Outcome[Any]:
    if not wrong:
        return outcome
    marked = [
        Rejection(Reason.INVALID, f"marked wrong in the audit: {quoted(outcome.records[at].data)}") for at in wrong
    ]
    kept = tuple(record for at, record in enumerate(outcome.records) if at not in wrong)
    return replace(outcome, records=kept, rejections=(*marked, *outcome.rejections))
