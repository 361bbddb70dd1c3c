"""The texts of an extraction job, each in one row, with what the model and people made of it."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from itertools import islice
from typing import Any

from cotejar.core.texts import Doubt, Part, Text
from cotejar.engine.ledger.database import Database
from cotejar.records.labels.answers import Answers, without_records
from cotejar.records.measure.summary import Counts
from cotejar.records.outcomes import Outcome
from cotejar.records.run.stored import read_outcome, write_outcome
from cotejar.service.refusal import Refusal

_PAGE = 500
_WITH_MARKS = """SELECT position, text, outcome, correction, (
    SELECT json_group_array(record) FROM audits
    WHERE job = job_rows.job AND position = job_rows.position AND is_right = 0) AS wrong FROM job_rows"""


@dataclass(frozen=True, slots=True)
class JobRow:
    position: int
    by_model: Outcome[Any]
    # After a correction, or without the records that an audit found wrong.
    outcome: Outcome[Any]


class JobRows:
    def __init__(self, database: Database, job: str) -> None:
        self._database = database
        self._job = job

    def add(self, texts: Iterable[Text], answers: Answers) -> int:
        """In short transactions, so that other jobs can write meanwhile."""
        rows = ((self._job, at, answers.key(text), _write_text(text)) for at, text in enumerate(texts))
        count = 0
        while page := list(islice(rows, _PAGE)):
            with self._database.writing() as connection:
                connection.executemany(
                    "INSERT INTO job_rows (job, position, status, reason, records, key, text) "
                    "VALUES (?, ?, 'pending', '', 0, ?, ?)",
                    page,
                )
            count += len(page)
        with self._database.writing() as connection:
            connection.execute("INSERT INTO job_counts VALUES (?, 'pending', '', ?, 0)", (self._job, count))
        return count

    def settle(self, outcomes: Sequence[tuple[int, Outcome[Any]]]) -> None:
        """A row that was corrected meanwhile stays as it is."""
        stored = ((at, one, write_outcome(one)) for at, one in outcomes)
        with self._database.writing() as connection:
            connection.executemany(
                "UPDATE job_rows SET (status, reason, records, outcome, correction) = (?, ?, ?, ?, ?) "
                "WHERE job = ? AND position = ? AND +status = 'pending'",
                [
                    (*_standing(one), *((None, text) if one.corrected else (text, None)), self._job, at)
                    for at, one, text in stored
                ],
            )

    def restart_outcomes(self) -> None:
        """So that `cotejar runs show` lists each input once, however often the job was started."""
        with self._database.writing() as connection:
            connection.execute("DELETE FROM outcomes WHERE run = ?", (self._job,))
            connection.execute(
                "INSERT INTO outcomes SELECT job, json_extract(text, '$.id'), status, nullif(reason, '') FROM job_rows "
                "WHERE job = ? AND status IN ('saved', 'rejected') ORDER BY position",
                (self._job,),
            )

    def correct(self, answers: Answers, text: Text, correction: Outcome[Any] | None) -> None:
        """Every row with that text is corrected, as it would be in a rerun. None takes the correction back."""
        with self._database.writing() as connection:
            if correction:
                answers.save(connection, text, [record.data for record in correction.records])
            else:
                answers.remove(connection, text)
            same = connection.execute(
                "UPDATE job_rows SET correction = ? WHERE job = ? AND key = ? RETURNING position",
                (correction and write_outcome(correction), self._job, answers.key(text)),
            )
            for (position,) in same.fetchall():
                self.recount(connection, position)

    def recount(self, connection: sqlite3.Connection, position: int) -> None:
        connection.execute(
            "UPDATE job_rows SET (status, reason, records) = (?, ?, ?) WHERE job = ? AND position = ?",
            (*_standing(self.at(position).outcome), self._job, position),
        )

    def at(self, position: int) -> JobRow:
        if rows := self._database.select(f"{_WITH_MARKS} WHERE job = ? AND position = ?", self._job, position):
            return _read(rows[0])
        raise Refusal(404, "The job has no such row.")

    def page(self, status: str | None, reason: str | None, offset: int, limit: int) -> tuple[int, list[JobRow]]:
        """How many rows there are of that kind, and some of them. A text that is saved in part is rejected too."""
        condition, values = _condition(status, reason)
        total = self._database.select(f"SELECT total(texts) FROM job_counts WHERE {condition}", self._job, *values)
        positions = self._database.select(
            f"SELECT position FROM job_rows WHERE {condition} ORDER BY position LIMIT ? OFFSET ?",
            *(self._job, *values, limit, offset),
        )
        return int(total[0][0]), [self.at(position) for (position,) in positions]

    def each(self, status: str) -> Iterator[JobRow]:
        condition, values = _condition(status, None)
        # The plus keeps SQLite to the index that is in order of position.
        query = (
            f"{_WITH_MARKS} WHERE {condition.replace(' reason', ' +reason')} AND position > ? ORDER BY position LIMIT ?"
        )
        last = -1
        while page := self._database.select(query, self._job, *values, last, _PAGE):
            yield from map(_read, page)
            last = page[-1]["position"]

    def counts(self) -> dict[str, Any]:
        """With the names that `cotejar extract --json` gives them."""
        rows = self._database.select("SELECT * FROM job_counts WHERE job = ? AND texts > 0", self._job)
        counts, with_rejects = Counts(), Counter[str]()
        for row in rows:
            counts.count(row["status"], row["reason"], row["records"], row["texts"])
            with_rejects[row["reason"]] += row["texts"] * bool(row["reason"])
        return counts.as_json() | {"texts_with_rejects": dict((+with_rejects).most_common())}


def _condition(status: str | None, reason: str | None) -> tuple[str, list[str]]:
    if reason:
        return "job = ? AND reason != '' AND reason = ?", [reason]
    if status == "rejected":
        return "job = ? AND reason != ''", []
    return ("job = ? AND status = ?", [status]) if status else ("job = ?", [])


def _standing(outcome: Outcome[Any]) -> tuple[str, str, int]:
    return outcome.status, outcome.reason or "", len(outcome.records)


def _write_text(text: Text) -> str:
    given = {"id": text.id, "text": text.text, "reference_date": text.reference_date, "kept": dict(text.kept)}
    found = {"identity": text.identity, "parts": [*map(asdict, text.parts)], "doubts": [*map(asdict, text.doubts)]}
    return json.dumps(given | {name: value for name, value in found.items() if value}, default=str)


def _read_text(stored: str) -> Text:
    found = json.loads(stored)
    day, parts, doubts = found.pop("reference_date"), found.pop("parts", ()), found.pop("doubts", ())
    return Text(
        **found,
        reference_date=day and date.fromisoformat(day),
        parts=tuple(Part(**part) for part in parts),
        doubts=tuple(Doubt(**doubt) for doubt in doubts),
    )


def _read(row: sqlite3.Row) -> JobRow:
    text = _read_text(row["text"])
    by_model: Outcome[Any] = (
        read_outcome(row["outcome"], text) if row["outcome"] else Outcome(text, pending="not asked yet")
    )
    if row["correction"]:
        return JobRow(row["position"], by_model, read_outcome(row["correction"], text))
    return JobRow(row["position"], by_model, without_records(by_model, json.loads(row["wrong"])))
