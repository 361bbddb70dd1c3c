"""What a person says of a job's texts, one at a time or several at once."""

from typing import Any

from cotejar.labels.answers import MARKED_WRONG, Answers, WrongCorrection
from cotejar.ledger.database import Database, storable
from cotejar.messages import tr
from cotejar.outcome import Outcome, Reason
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.jobs.rows import JobRow, JobRows
from cotejar.server.requests import CorrectionRequest, ReviewRequest


def shown(database: Database, job: str, row: JobRow) -> replies.Row:
    """A label that an audit gave, in this run or an earlier one, corrected nothing."""
    query = (
        "SELECT author FROM labels WHERE task = (SELECT json_extract(result, '$.task') FROM jobs WHERE id = ?) "
        "AND text = CAST(? AS TEXT) AND is_right ORDER BY made DESC LIMIT 1"
    )
    outcome, approved = row.outcome, False
    if outcome.corrected and outcome.records:
        authors = [author for (author,) in database.select(query, job, storable(outcome.text.text))]
        approved = authors == ["audit"] or _read(row.by_model) == _read(outcome)
    return replies.Row.of(row.position, outcome, approved=approved)


def checked(answers: Answers, before: Outcome[Any], given: CorrectionRequest) -> Outcome[Any]:
    """Refuses, in a way that the page can act on, what doesn't pass."""
    refuted = [one.draft for one in before.rejections if MARKED_WRONG.code in (each.code for each in one.objections)]
    try:
        found = answers.checked(before.text, given.records, confirmed=given.confirm)
    except WrongCorrection as error:
        told = {"reason": error.reason, "field": error.field, "rule": error.rule}
        raise Refusal(422, str(error), None, **told, confirmable=error.reason is not Reason.INVALID) from None
    if not given.confirm and any(one.data in refuted for one in found.records):
        raise Refusal(422, tr("This record was marked wrong in an audit. Is it right after all?"), confirmable=True)
    return found


def review_all(rows: JobRows, answers: Answers, given: ReviewRequest) -> list[int]:
    """Returns the positions that it left as they were."""
    left = []
    for row in [*map(rows.at, given.positions)]:
        outcome = row.outcome
        records = _read(outcome) if given.verdict == "accept" else []
        # With no draft, all that there is to accept is a reader's word that the text holds no record.
        is_blank = not records and outcome.reason not in (Reason.NO_RECORD, Reason.UNCERTAIN, Reason.EMPTY)
        if outcome.reason is Reason.DUPLICATE or (given.verdict == "accept" and is_blank):
            left.append(row.position)
        elif given.verdict != "undo":
            try:
                correction = CorrectionRequest(records=records, confirm=False)
                rows.correct(answers, outcome.text, checked(answers, outcome, correction))
            except Refusal:
                left.append(row.position)
        elif outcome.corrected:
            rows.correct(answers, outcome.text, None)
    return left


def _read(outcome: Outcome[Any]) -> list[dict[str, Any]]:
    return [one.data for one in outcome.records] + [one.draft for one in outcome.rejections if one.draft]
