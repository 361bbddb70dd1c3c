"""A random sample of the records that the model saved, for a person to mark."""

import random
import sqlite3
from dataclasses import asdict, replace
from typing import Any

from cotejar.evaluation.calibration import share
from cotejar.labels.answers import Answers
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.outcome import Outcome
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.jobs.rows import JobRow, JobRows
from cotejar.server.requests import MAX_AUDITED


class AuditSample:
    """The rate is the reader's: corrected records are not dealt, and a later correction doesn't change it."""

    def __init__(self, database: Database, job: str) -> None:
        self._database = database
        self._job = job
        self._rows = JobRows(database, job)

    def deal(self, size: int) -> None:
        dealt = {(position, record) for position, record, _ in self._dealt()}
        if len(dealt) + size > MAX_AUDITED:
            raise Refusal(409, tr("An audit has {most:,} records at most.", most=MAX_AUDITED))
        query = (
            "SELECT position, ifnull(json_array_length(outcome, '$.records'), 0) FROM job_rows "
            "WHERE job = ? AND correction IS NULL"
        )
        saved = ((at, record) for at, count in self._database.select(query, self._job) for record in range(count))
        left = [place for place in saved if place not in dealt]
        with self._database.writing() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO audits VALUES (?, ?, ?, NULL)",
                [(self._job, *place) for place in random.sample(left, min(size, len(left)))],
            )

    def mark(self, position: int, record: int, right: bool | None, answers: Answers) -> None:
        with self._database.writing() as connection:
            if (position, record) not in (one[:2] for one in self._dealt()):
                raise Refusal(404, tr("That record was not dealt. Marking chosen ones would bias the rate."))
            row = self._rows.at(position)
            outcome, data = row.by_model, row.by_model.records[record].data
            # The same record of the same words has one answer, wherever it was dealt.
            query = "SELECT position, record FROM audits JOIN job_rows USING (job, position) WHERE job = ? AND key = ?"
            for at, number in self._database.select(query, self._job, row.key):
                if self._rows.at(at).by_model.records[number].data == data:
                    update = "UPDATE audits SET is_right = ? WHERE job = ? AND position = ? AND record = ?"
                    connection.execute(update, (right, self._job, at, number))
            answers.mark(connection, outcome.text, data, wrong=right is False)
            if right is False and row.outcome.corrected and _holds(row.outcome, data):
                self._take_out(connection, row, data, answers)
            self._rows.recount(connection, "key = ?", row.key)
            # A text's right answer is known once all that was read of it is approved.
            approved = sum(bool(right) for at, _, right in self._dealt() if at == position)
            if approved == len(outcome.records) and not outcome.rejections:
                answers.save(connection, outcome.text, [one.data for one in outcome.records], by="audit")
            else:
                answers.remove(connection, outcome.text, by="audit")

    def view(self) -> replies.Audit:
        sample = [self._shown(*dealt) for dealt in self._dealt()]
        marks = [one.right for one in sample if one.right is not None]
        rate = share(marks.count(False), len(marks))
        undealt = self._rows.counts()["records"] - sum(one.right is not False for one in sample)
        return replies.Audit(
            sample=sample,
            left=max(undealt, 0),
            marked=rate.total,
            wrong=rate.count,
            error_rate=rate.value,
            low=rate.low,
            high=rate.high,
        )

    def _take_out(self, connection: sqlite3.Connection, row: JobRow, data: dict[str, Any], answers: Answers) -> None:
        """A person saved this very record, and now says that it is wrong."""
        others = tuple(record for record in row.outcome.records if record.data != data)
        answers.remove(connection, row.outcome.text)
        if others:
            answers.save(connection, row.outcome.text, [record.data for record in others])
        self._rows.put_correction(connection, row.key, replace(row.outcome, records=others) if others else None)

    def _dealt(self) -> list[tuple[int, int, bool | None]]:
        query = "SELECT position, record, is_right FROM audits WHERE job = ? ORDER BY rowid"
        rows = self._database.select(query, self._job)
        return [(position, record, None if right is None else bool(right)) for position, record, right in rows]

    def _shown(self, position: int, record: int, right: bool | None) -> replies.Dealt:
        row = self._rows.at(position)
        text, saved = row.outcome.text, row.by_model.records[record]
        return replies.Dealt(
            position=position,
            record=record,
            id=text.id,
            text=text.text,
            parts=[*map(asdict, text.parts)],
            saved=replies.Record.of(saved),
            right=right,
            corrected=row.outcome.corrected and not _holds(row.outcome, saved.data),
        )


def _holds(outcome: Outcome[Any], data: dict[str, Any]) -> bool:
    return any(record.data == data for record in outcome.records)
