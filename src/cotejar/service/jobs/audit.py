"""A random sample of the records that the model saved, for a person to mark."""

import random

from cotejar.engine.ledger.database import Database
from cotejar.records.labels.answers import Answers
from cotejar.records.measure.binomial import share
from cotejar.service import replies
from cotejar.service.jobs.rows import JobRows
from cotejar.service.refusal import Refusal
from cotejar.service.requests import MAX_AUDITED


class Audit:
    """Corrections made since don't count: the rate is the model's, and so that of the records nobody has looked at."""

    def __init__(self, database: Database, job: str) -> None:
        self._database = database
        self._job = job
        self._rows = JobRows(database, job)

    def deal(self, size: int) -> None:
        dealt = {(position, record) for position, record, _ in self._dealt()}
        if len(dealt) + size > MAX_AUDITED:
            raise Refusal(409, f"An audit has {MAX_AUDITED:,} records at most.")
        query = "SELECT position, ifnull(json_array_length(outcome, '$.records'), 0) FROM job_rows WHERE job = ?"
        saved = ((at, record) for at, count in self._database.select(query, self._job) for record in range(count))
        left = [place for place in saved if place not in dealt]
        with self._database.writing() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO audits VALUES (?, ?, ?, NULL)",
                [(self._job, *place) for place in random.sample(left, min(size, len(left)))],
            )

    def mark(self, position: int, record: int, right: bool | None, answers: Answers) -> None:
        with self._database.writing() as connection:
            update = "UPDATE audits SET is_right = ? WHERE job = ? AND position = ? AND record = ?"
            if not connection.execute(update, (right, self._job, position, record)).rowcount:
                raise Refusal(404, "That record was not dealt. Marking chosen ones would bias the rate.")
            self._rows.recount(connection, position)
            outcome = self._rows.at(position).by_model
            answers.mark(connection, outcome.text, outcome.records[record].data, wrong=right is False)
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
        return replies.Audit(
            sample=sample, marked=rate.total, wrong=rate.count, error_rate=rate.value, low=rate.low, high=rate.high
        )

    def _dealt(self) -> list[tuple[int, int, bool | None]]:
        query = "SELECT position, record, is_right FROM audits WHERE job = ? ORDER BY rowid"
        rows = self._database.select(query, self._job)
        return [(position, record, None if right is None else bool(right)) for position, record, right in rows]

    def _shown(self, position: int, record: int, right: bool | None) -> replies.Dealt:
        outcome = self._rows.at(position).by_model
        saved = replies.Record.of(outcome.records[record])
        return replies.Dealt(
            position=position, record=record, id=outcome.id, text=outcome.text.text, saved=saved, right=right
        )
