"""An extraction's rows: finding them, showing their documents, and correcting, auditing and downloading them."""

import asyncio
import json
import os
import random
import re
from base64 import b64encode
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from pydantic import Field, StrictBool

from cotejar import InputError, Text
from cotejar.evaluation.calibration import share
from cotejar.inputs.documents.pdf import Pages
from cotejar.inputs.documents.pictures import has_ocr, pages_of
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import Warn
from cotejar.labels.answers import MARKED_WRONG, Answers, Records, WrongCorrection
from cotejar.ledger.database import storable
from cotejar.messages import for_people, tr, trc, worded
from cotejar.outcome import Outcome, Reason
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.merge import Repeats
from cotejar.outputs.sink import Destination, Read, Saved, Sink
from cotejar.server import replies
from cotejar.server.jobs import PDF, Extraction
from cotejar.server.replies import Refusal, attachment, page_language
from cotejar.server.requests import ApiModel, CorrectionRequest, DownloadQuery, Files, Name, Place, by_name, on_disk
from cotejar.server.routing import A_FILE, AnExtraction, Position, TheService, WithTask, routes
from cotejar.server.rows import Wanted, folded, records_and_drafts
from cotejar.server.service import Service
from cotejar.util.files import scratch_folder

router = routes("Records", "/jobs/{id}")

_LONGEST_SIDE = 1800
_MOST_DEALT = 1000
_TAKEN_BACK = tr("A correction was taken back, so its text is pending.")
_STILL_RUNNING = tr("Wait until the job has ended, or cancel it.")

_NOT_IN_A_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f]+')
# Proxies limit the size of headers.
_MOST_WARNINGS, _LONGEST_WARNING = 5, 500


class RowsQuery(Wanted):
    at: list[Place] = Field([], max_length=200, description="These positions, in place of a search")
    after: Place | None = Field(None, description="Start after this position")
    limit: int = Field(50, ge=1, le=1000)
    offset: Place = 0


class LinesQuery(Wanted):
    sort: Name | None = Field(None, description="A field")
    descending: bool = False


class ReviewRequest(ApiModel):
    positions: list[Place] = Field(max_length=1000)
    verdict: Literal["accept", "refuse", "undo"] = Field(description="To refuse is to say that a text holds no record")


@router.get("/rows")
def rows(job: AnExtraction, query: Annotated[RowsQuery, Query()]) -> replies.Rows:
    """List texts in input order, each with its records, their evidence and its rejections."""
    after = -1 if query.after is None else query.after
    if query.at:
        total, before, positions = len(query.at), 0, query.at
    elif query.is_search:
        found = sorted(json.loads(job.rows.select("json_group_array(position)", query)[0][0]))
        total, before = len(found), query.offset + bisect_right(found, after)
        positions = found[before : before + query.limit]
    else:
        total = int(job.rows.select("total(texts)", query, table="job_counts")[0][0])
        before = query.offset + job.rows.select("count(*)", query, f"AND position <= {after}")[0][0]
        page = f"AND position > {after} ORDER BY position LIMIT {query.limit} OFFSET {query.offset}"
        positions = [position for (position,) in job.rows.select("position", query, page)]
    return replies.Rows(total=total, offset=before, rows=[row(job, position) for position in positions])


@router.get("/lines", response_model=replies.Lines)
def lines(job: AnExtraction, query: Annotated[LinesQuery, Query()]) -> dict[str, list[tuple[int, int]]]:
    """List where every record and rejection of the texts that a search finds stands, in order. Blanks come last."""
    # A correction doesn't stand for a duplicate, and an audit turns a record that is stored into a rejection.
    answer = "coalesce(iif(reason = 'duplicate', outcome, NULL), correction, outcome)"
    in_answer = f"json_array_length({answer}, '$.records') + json_array_length({answer}, '$.rejections')"
    count, step = f"iif(reason = '', records, {in_answer})", -1 if query.descending else 1
    found = job.rows.select(f"position, {answer if query.sort else count}", query, "ORDER BY 1")
    if not query.sort:
        return {"lines": [(position, at) for position, lines in found for at in range(lines or 1)][::step]}
    cells = {(position, at): cell for position, answer in found for at, cell in enumerate(_cells(answer, query.sort))}
    filled = sorted((line for line in cells if cells[line] is not None), key=lambda line: _sortable(cells[line]))
    return {"lines": filled[::step] + [line for line in cells if cells[line] is None]}


def _cells(answer: str | None, field: str) -> list[Any]:
    """The field's value on each line of a stored outcome. A pending text has one line."""
    found = json.loads(answer or "{}")
    entries = [*found.get("records", ()), *found.get("rejections", ())]
    return [(one.get("data") or one.get("draft") or {}).get(field) for one in entries] or [None]


def _sortable(value: object) -> tuple[bool, Any]:
    """A draft may have words where a number belongs."""
    return (False, value) if isinstance(value, int | float) else (True, folded(str(value)))


@router.get("/rows/{position}")
def row(job: AnExtraction, position: Position) -> replies.Row:
    """Get one text as it stands."""
    found, approved = job.rows.at(position), False
    if (outcome := found.outcome).corrected and outcome.records:
        # A label that an audit gave, in this run or an earlier one, corrected nothing.
        query = "SELECT author FROM labels WHERE task = ? AND text = CAST(? AS TEXT) AND is_right ORDER BY made DESC"
        labels = job.database.select(query, job.column("json_extract(result, '$.task')"), storable(outcome.text.text))
        is_unchanged = records_and_drafts(found.by_model) == records_and_drafts(outcome)
        approved = is_unchanged or [author for (author,) in labels[:1]] == ["audit"]
    return replies.Row.at(position, outcome, approved=approved)


@router.get("/rows/{position}/parts/{part}")
def page(job: AnExtraction, position: Position, part: Position) -> replies.Page:
    """Get the page of a PDF or a scan that gave one of a text's `parts`, with where its words stand."""
    text = job.rows.at(position).outcome.text
    found = text.parts[part] if part < len(text.parts) else None
    # A mail's attachments are not kept.
    name = f"documents/{found.file}" if found and text.origin and text.origin.file == found.file else ""
    if not (found and found.page and (data := job.file(name))):
        raise Refusal(404, tr("The job has no such page."))
    source, index, words = InputFile(found.file, BytesIO(data)), found.page - 1, []
    if data.startswith(PDF):
        with closing(Pages(source)) as pages:
            picture, words = pages.picture(index), pages.letters(index)
    else:
        picture = next(islice(pages_of(source), index, None))
    # A scan may have a few typed words, such as the scanner's name.
    if 2 * len(words) < len("".join(text.text[found.start : found.end].split())) and has_ocr():
        from cotejar.inputs.documents.ocr import read_lines

        picture, lines = read_lines(picture)
        placed = ((line.text, quad / picture.size) for quad, line in lines)
        words = [(line, at[:, 0].min(), at[:, 1].min(), at[:, 0].max(), at[:, 1].max()) for line, at in placed]
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(content := BytesIO(), "JPEG", quality=85)
    return replies.Page(picture=b64encode(content.getvalue()).decode(), words=words)


@router.put("/rows/{position}/correction")
async def correct(job: WithTask, position: Position, body: CorrectionRequest) -> replies.Row:
    """Say what a text holds. It is checked against the schema and the text, and kept as a label of the job's task."""
    answers, outcome = job.answers, job.rows.at(position).outcome
    job.rows.correct(answers, outcome.text, checked_correction(answers, outcome, body.records, body.confirm))
    job.rows.let_in(position)
    _end_if_settled(job)
    return row(job, position)


@router.delete("/rows/{position}/correction")
async def take_back(service: TheService, job: WithTask, position: Position) -> replies.Row:
    """Take a correction back. If no reader ever answered for that text, it is read."""
    found = job.rows.at(position)
    if found.by_model.status == "pending" and found.outcome.corrected and job.status == "running":
        raise Refusal(409, _STILL_RUNNING)
    job.rows.correct(job.answers, found.outcome.text, None)
    _resume_if_pending(service, job, _TAKEN_BACK)
    return row(job, position)


@router.post("/rows/{position}/let-in")
async def let_in(service: TheService, job: AnExtraction, position: Position) -> replies.Row:
    """Say that a text which is held as a duplicate is another one, and have it read."""
    if (held := job.rows.at(position).outcome).reason is not Reason.DUPLICATE:
        raise Refusal(409, tr("That text is not held as a duplicate."))
    if job.status == "running":
        raise Refusal(409, _STILL_RUNNING)
    job.add_to_result(let_in=[*job.result.get("let_in", ()), held.id])
    job.rows.let_in(position)
    _resume_if_pending(service, job, tr("A text was let in, and is pending."))
    return row(job, position)


@router.post("/review")
async def review(service: TheService, job: WithTask, body: ReviewRequest) -> replies.Reviewed:
    """Accept several texts' records and drafts as they are, refuse them, or take either back."""
    if body.verdict == "undo" and job.status == "running":
        raise Refusal(409, _STILL_RUNNING)
    left = await asyncio.to_thread(_review_all, job, body)
    _end_if_settled(job)
    _resume_if_pending(service, job, _TAKEN_BACK)
    return replies.Reviewed(left=left)


def _review_all(job: Extraction, given: ReviewRequest) -> list[int]:
    """Returns the positions that it left as they were."""
    answers, left = job.answers, []
    for found in [*map(job.rows.at, given.positions)]:
        outcome = found.outcome
        records = records_and_drafts(outcome) if given.verdict == "accept" else []
        # With no draft, all that there is to accept is a reader's word that the text holds no record.
        is_blank = not records and outcome.reason not in (Reason.NO_RECORD, Reason.UNCERTAIN, Reason.EMPTY)
        if outcome.reason is Reason.DUPLICATE or (given.verdict == "accept" and is_blank):
            left.append(found.position)
        elif given.verdict != "undo":
            try:
                job.rows.correct(answers, outcome.text, checked_correction(answers, outcome, records, confirm=False))
            except Refusal:
                left.append(found.position)
        elif outcome.corrected:
            job.rows.correct(answers, outcome.text, None)
    return left


def checked_correction(answers: Answers, before: Outcome[Any], records: Records, confirm: bool) -> Outcome[Any]:
    """Refuses, in a way that the page can act on, what doesn't pass."""
    refuted = [one.draft for one in before.rejections if MARKED_WRONG.code in (each.code for each in one.objections)]
    try:
        found = answers.checked(before.text, records, confirmed=confirm)
    except WrongCorrection as error:
        told = {"reason": error.reason, "field": error.field, "rule": error.rule}
        raise Refusal(422, str(error), None, **told, confirmable=error.reason is not Reason.INVALID) from None
    if not confirm and any(one.data in refuted for one in found.records):
        raise Refusal(422, tr("This record was marked wrong in an audit. Is it right after all?"), confirmable=True)
    return found


def _end_if_settled(job: Extraction) -> None:
    if not job.rows.counts()["pending"]:
        job.move(["failed"], "done")


def _resume_if_pending(service: Service, job: Extraction, cause: str) -> None:
    """A job that was done goes on. It fails first, so that it says why if the queue is full."""
    if job.rows.counts()["pending"] and job.move(["done"], "failed", cause):
        service.resume(job)


class DealRequest(ApiModel):
    size: int = Field(30, ge=1, le=_MOST_DEALT, description="How many more records to deal")


class MarkRequest(ApiModel):
    right: StrictBool | None


@router.get("/audit")
def audit(job: AnExtraction) -> replies.Audit:
    """Get the sample that was dealt, and the error rate among its marked records.

    The rate is the reader's: corrected records are not dealt, and a later correction doesn't change it.
    """
    rows, sample = job.rows, []
    for (position, record), right in _marks(job).items():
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


@router.post("/audit")
def deal(job: AnExtraction, body: DealRequest) -> replies.Audit:
    """Deal more saved records, at random."""
    if job.status != "done":
        raise Refusal(409, tr("The job is not done, so a sample would not stand for all its records."))
    if len(dealt := _marks(job)) + body.size > _MOST_DEALT:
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


@router.put("/audit/{position}/{record}")
def mark(job: WithTask, position: Position, record: Position, body: MarkRequest) -> replies.Audit:
    """Mark a dealt record. A wrong one goes to the rejects, with its twins and in later runs; null takes that back."""
    rows, answers, is_wrong = job.rows, job.answers, body.right is False
    with job.database.writing() as connection:
        if (position, record) not in _marks(job):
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
        approved = sum(bool(right) for (at, _), right in _marks(job).items() if at == position)
        if approved == len(read.records) and not read.rejections:
            answers.save(connection, text, [one.data for one in read.records], by="audit")
        else:
            answers.remove(connection, text, by="audit")
    return audit(job)


def _marks(job: Extraction) -> dict[tuple[int, int], int | None]:
    """The mark of each record, by its row's position and its place there."""
    query = "SELECT position, record, is_right FROM audits WHERE job = ? ORDER BY rowid"
    return {(position, record): right for position, record, right in job.database.select(query, job.id)}


class AppendQuery(DownloadQuery):
    let_in: bool = False


@router.get("/download", **A_FILE)
def download(job: WithTask, query: Annotated[DownloadQuery, Query()]) -> Response:
    """Download the records or the rejects, as `cotejar extract` writes them. The name says if texts are pending."""
    is_records, language = query.table == "records", page_language()
    with scratch_folder() as folder:
        outcomes = (row.outcome for row in job.rows.each("saved" if is_records else "rejected"))
        saved = _save(job, query, folder / f"records.{query.format}", outcomes)
        content = Path(str(saved.output if is_records else saved.rejects)).read_bytes()
    title = job.given.task or (Path(job.column("name").partition(", ")[0]).stem if language else "")
    name = [_NOT_IN_A_NAME.sub(" ", title).strip(" .")[:100] or "records"]
    name += [trc("file name", "partial")] * bool(job.rows.counts()["pending"])
    name += [] if is_records else [trc("file name", "rejected")]
    return attachment(".".join(worded(part, language or "en") for part in [*name, query.format]), content)


@router.post("/download", **A_FILE)
async def append(service: TheService, job: WithTask, query: Annotated[AppendQuery, Query()], body: Files) -> Response:
    """Send an earlier table, and get it back with the records that it lacked. All else in it stays.

    Those that may be there already are left out, unless `letIn` is true. The headers `X-Cotejar-Added`,
    `-Already-There` and `-Duplicates` count them, and `X-Cotejar-Warnings` is a JSON list.
    """
    if len(body.files) != 1:
        raise InputError(tr("Send the one table to add to in `files`."))
    loop, warnings, query.keyed = asyncio.get_running_loop(), list[str](), True

    def read_attachments(texts: list[Text]) -> Iterator[Outcome[Any]]:
        """Of the messages that the file has without them."""
        for outcome in asyncio.run_coroutine_threadsafe(job.read(texts), loop).result():
            if not outcome.records and outcome.reason is not Reason.NO_RECORD:  # the rejects are not sent back
                cause = outcome.pending or outcome.detail
                warnings.append(tr("The attachments of {id} are not added: {cause}", id=outcome.id, cause=cause))
            yield outcome

    def add() -> Response:
        outcomes = filter(_may_add, (row.outcome for row in job.rows.each()))
        with on_disk(by_name(body.files)) as [path]:
            saved = _save(job, query, path, outcomes, warnings.append, read_attachments)
            told = [for_people(one, page_language() or "en").replace(f"{path.parent}{os.sep}", "") for one in warnings]
            headers = {
                "X-Cotejar-Added": str(saved.added),
                "X-Cotejar-Already-There": str(saved.already_there),
                "X-Cotejar-Duplicates": str(saved.duplicates),
                "X-Cotejar-Warnings": json.dumps([one[:_LONGEST_WARNING] for one in told[-_MOST_WARNINGS:]]),
            }
            return attachment(path.name, path.read_bytes(), headers)

    with service.hosting(run_id=job.id):
        return await asyncio.to_thread(add)


def _save(
    job: Extraction,
    query: DownloadQuery,
    path: Path,
    outcomes: Iterable[Outcome[Any]],
    warn: Warn = lambda _: None,
    read: Read | None = None,
) -> Saved:
    kept, language = job.given.kept_columns, page_language() or "en"
    if language != "en":
        # Outputs keep `_corrected` for programs. Those who download from the page are people.
        column = worded(trc("column", "_corrected"), language)
        is_any = job.database.select("SELECT 1 FROM job_rows WHERE job = ? AND correction NOT NULL LIMIT 1", job.id)
        kept += [column] * bool(is_any)
        outcomes = (_marked_in(column, one) if one.corrected else one for one in outcomes)
    options = query.model_dump(include={"evidence", "with_text", "rows_from"})
    layout = TableLayout.of(job.task, kept, language=language, **options)
    where = Destination(path, query.keyed, spanish_csv=query.spanish_csv and path.suffix.lower() in (".csv", ".tsv"))
    repeats = Repeats(let_in=getattr(query, "let_in", False), are_distinct=True)
    sink = Sink(where, layout, [], warn, repeats, remembers=False)
    if query.keyed:
        sink.take(outcomes, read)
    else:  # the job has told its texts apart, and there is nothing else to compare them with
        for outcome in outcomes:
            sink.add(outcome)
    return sink.save()


def _marked_in(column: str, outcome: Outcome[Any]) -> Outcome[Any]:
    return replace(outcome, corrected=False, text=replace(outcome.text, kept={**outcome.text.kept, column: True}))


def _may_add(outcome: Outcome[Any]) -> bool:
    """A message with attachments may have been rejected only because they hold a second record."""
    return bool(outcome.records or (outcome.text.parts and outcome.reason not in (None, Reason.DUPLICATE)))
