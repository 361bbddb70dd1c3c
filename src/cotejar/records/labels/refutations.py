"""Records that a person marked wrong. No later run saves the same record for that text and that schema."""

import sqlite3
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from cotejar.core.texts import Text
from cotejar.engine.ledger.database import Database
from cotejar.records.checks.claims import quoted
from cotejar.records.labels.records_by_text import RecordsByText
from cotejar.records.outcomes import Outcome, Reason, Rejection
from cotejar.schemas.schema import Schema


class Refutations(RecordsByText):
    def __init__(self, database: Database, schema: Schema) -> None:
        super().__init__(database, schema, prefix="wrong:")

    def mark(self, connection: sqlite3.Connection, text: Text, data: dict[str, Any], run: str, *, wrong: bool) -> None:
        if records := [one for one in self._get(text) or () if one != data] + [data] * wrong:
            self._put(connection, text, records, run, keep_text=False)
        else:
            self.remove(connection, text)

    def applied_to(self, outcome: Outcome[Any]) -> Outcome[Any]:
        if not self.exist or not outcome.records or outcome.corrected:
            return outcome
        wrong = self._get(outcome.text) or ()
        return without_records(outcome, [at for at, record in enumerate(outcome.records) if record.data in wrong])


def without_records(outcome: Outcome[Any], wrong: Collection[int]) -> Outcome[Any]:
    if not wrong:
        return outcome
    marked = [
        Rejection(Reason.INVALID, f"marked wrong in the audit: {quoted(outcome.records[at].data)}") for at in wrong
    ]
    kept = tuple(record for at, record in enumerate(outcome.records) if at not in wrong)
    return replace(outcome, records=kept, rejections=(*marked, *outcome.rejections))
