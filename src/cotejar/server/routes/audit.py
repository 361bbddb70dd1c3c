"""A random sample of the records that the model saved, for a person to mark.

The rate is the reader's: corrected records are not dealt, and a later correction doesn't change it.
"""

import random
from dataclasses import replace

from pydantic import Field, StrictBool

from cotejar.evaluation.calibration import share
from cotejar.messages import tr
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.requests import Shape
from cotejar.server.routing import Extracting, Loaded, Position, routes
from cotejar.server.work import Extraction

router = routes("Records", "/jobs/{id}/audit")

_MOST_DEALT = 1000


class DealRequest(Shape):
    size: int = Field(30, ge=1, le=_MOST_DEALT, description="How many more records to deal")


class MarkRequest(Shape):
    right: StrictBool | None


@router.get("")
def audit(job: Extracting) -> replies.Audit:
    """Get the sample that was dealt, and the error rate among its marked records."""
    rows, sample = job.rows, []
    for (position, record), right in _dealt(job).items():
        row = rows.at(position)
        saved = row.by_model.records[record]
        corrected = row.outcome.corrected and all(one.data != saved.data for one in row.outcome.records)
        sample.append(
            replies.Dealt.of(row, row.outcome.text, record=record, saved=saved, right=right, corrected=corrected)
        )
    marks = [one.right for one in sample if one.right is not None]
    rate = share(marks.count(False), len(marks))
    left = max(rows.counts()["records"] - len(sample) + rate.count, 0)
    return replies.Audit.of(rate, sample=sample, left=left, marked=rate.total, wrong=rate.count, error_rate=rate.value)


@router.post("")
def deal(job: Extracting, body: DealRequest) -> replies.Audit:
    """Deal more saved records, at random."""
    if job.status != "done":
        raise Refusal(409, tr("The job is not done, so a sample would not stand for all its records."))
    if len(dealt := _dealt(job)) + body.size > _MOST_DEALT:
        raise Refusal(409, tr("An audit has {most:,} records at most.", most=_MOST_DEALT))
    query = (
        "SELECT position, json_array_length(outcome, '$.records') FROM job_rows WHERE job = ? AND correction IS NULL"
    )
    saved = ((at, record) for at, count in job.database.select(query, job.id) for record in range(count or 0))
    left = [place for place in saved if place not in dealt]
    chosen = [(job.id, *place) for place in random.sample(left, min(body.size, len(left)))]
    with job.database.writing() as connection:
        connection.executemany("INSERT OR IGNORE INTO audits VALUES (?, ?, ?, NULL)", chosen)
    return audit(job)


@router.put("/{position}/{record}")
def mark(job: Loaded, position: Position, record: Position, body: MarkRequest) -> replies.Audit:
    """Mark a dealt record. A wrong one goes to the rejects, with its twins and in later runs; null takes that back."""
    rows, answers, is_wrong = job.rows, job.answers, body.right is False
    with job.database.writing() as connection:
        if (position, record) not in _dealt(job):
            raise Refusal(404, tr("That record was not dealt. Marking chosen ones would bias the rate."))
        row = rows.at(position)
        read, text, data = row.by_model, row.outcome.text, row.by_model.records[record].data
        # The same record of the same words has one answer, wherever it was dealt.
        query = "SELECT position, record FROM audits JOIN job_rows USING (job, position) WHERE job = ? AND key = ?"
        for at, number in job.database.select(query, job.id, row.key):
            if rows.at(at).by_model.records[number].data == data:
                update = "UPDATE audits SET is_right = ? WHERE job = ? AND position = ? AND record = ?"
                connection.execute(update, (body.right, job.id, at, number))
        answers.mark(connection, text, data, wrong=is_wrong)
        others = tuple(one for one in row.outcome.records if one.data != data)
        if is_wrong and row.outcome.corrected and others != row.outcome.records:
            # A person saved this very record, and has changed their mind.
            answers.remove(connection, text)
            if others:
                answers.save(connection, text, [one.data for one in others])
            rows.put_correction(connection, row.key, replace(row.outcome, records=others) if others else None)
        rows.recount(connection, "key = ?", row.key)
        # A text's right answer is known once all that was read of it is approved.
        approved = sum(bool(right) for (at, _), right in _dealt(job).items() if at == position)
        if approved == len(read.records) and not read.rejections:
            answers.save(connection, text, [one.data for one in read.records], by="audit")
        else:
            answers.remove(connection, text, by="audit")
    return audit(job)


def _dealt(job: Extraction) -> dict[tuple[int, int], int | None]:
    """The mark of each record, by its row's position and its place there."""
    query = "SELECT position, record, is_right FROM audits WHERE job = ? ORDER BY rowid"
    return {(position, record): right for position, record, right in job.database.select(query, job.id)}
