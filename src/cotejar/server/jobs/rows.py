"""The texts of an extraction job, each in one row, with what the model and people made of it."""

import json
import sqlite3
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import islice
from typing import Any

from cotejar.extraction.summary import Counts
from cotejar.labels.answers import Answers, without_records
from cotejar.ledger.database import Database
from cotejar.messages import revived, stored, tr
from cotejar.outcome import Outcome, Reason
from cotejar.server.errors import Refusal
from cotejar.server.jobs.search import Wanted, folded, searchable
from cotejar.text.message import UNKNOWN, Doubt, Notation, Origin, Part, Text
from cotejar.verdicts import read_outcome, write_outcome

_PAGE = 500
_SELECT = "SELECT position, key, text, outcome, correction, failure FROM job_rows"
_STANDING = "status, reason, records, words, facts, confidence"
_NOTATIONS = ("notation", "pile_notation")


@dataclass(frozen=True, slots=True)
class JobRow:
    position: int
    # The same for the rows that one label answers.
    key: bytes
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
        insert = (
            "INSERT INTO job_rows (job, position, key, text, status, reason, records) "
            "VALUES (?, ?, ?, ?, 'pending', '', 0)"
        )
        count = 0
        while page := list(islice(rows, _PAGE)):
            with self._database.writing() as connection:
                connection.executemany(insert, page)
            count += len(page)
        with self._database.writing() as connection:
            connection.execute("INSERT INTO job_counts VALUES (?, 'pending', '', ?, 0)", (self._job, count))
        return count

    def settle(self, outcomes: Sequence[tuple[int, Outcome[Any]]]) -> None:
        """A row that was corrected meanwhile stays as it is."""
        with self._database.writing() as connection:
            connection.executemany(
                f"UPDATE job_rows SET ({_STANDING}, outcome, correction, failure) = ({', '.join('?' * 9)}) "
                "WHERE job = ? AND position = ? AND +status = 'pending'",
                [(*_standing(one), *_write_answer(one), self._job, at) for at, one in outcomes],
            )

    def unsettle(self) -> None:
        """Rows with a reject, unless a person settled them, are to be read again. An audit would then be stale."""
        with self._database.writing() as connection:
            connection.execute("DELETE FROM audits WHERE job = ?", (self._job,))
            connection.execute(
                "UPDATE job_rows SET (status, reason, records, outcome, facts, confidence) = "
                "('pending', '', 0, NULL, '{}', NULL) WHERE job = ? AND reason NOT IN ('', 'duplicate') "
                "AND correction IS NULL",
                (self._job,),
            )

    def let_in(self, position: int) -> None:
        """A text that was held as a duplicate is to be read, unless a correction answers for it."""
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE job_rows SET outcome = NULL WHERE job = ? AND position = ? AND +reason = 'duplicate'",
                (self._job, position),
            )
            self.recount(connection, "position = ?", position)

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
            self.put_correction(connection, answers.key(text), correction)

    def put_correction(self, connection: sqlite3.Connection, key: bytes, correction: Outcome[Any] | None) -> None:
        update = "UPDATE job_rows SET correction = ? WHERE job = ? AND key = ?"
        connection.execute(update, (correction and write_outcome(correction), self._job, key))
        self.recount(connection, "key = ?", key)

    def recount(self, connection: sqlite3.Connection, condition: str, *values: object) -> None:
        self.__dict__.pop("_marked_wrong", None)
        rows = map(self._read, self._database.select(f"{_SELECT} WHERE job = ? AND {condition}", self._job, *values))
        connection.executemany(
            f"UPDATE job_rows SET ({_STANDING}) = (?, ?, ?, ?, ?, ?) WHERE job = ? AND position = ?",
            [(*_standing(row.outcome), self._job, row.position) for row in rows],
        )

    def at(self, position: int) -> JobRow:
        if rows := self._database.select(f"{_SELECT} WHERE job = ? AND position = ?", self._job, position):
            return self._read(rows[0])
        raise Refusal(404, tr("The job has no such row."))

    def page(self, wanted: Wanted, after: int | None, offset: int, limit: int) -> tuple[int, int, list[JobRow]]:
        """How many rows are wanted, how many of them come before this page, and its rows."""
        select, (condition, values) = self._database.select, wanted.condition()
        among = f"FROM job_rows WHERE job = ? AND {condition}"
        if wanted.is_search:
            self._make_searchable()
            found = sorted(json.loads(select(f"SELECT json_group_array(position) {among}", self._job, *values)[0][0]))
            before = offset + (0 if after is None else bisect_right(found, after))
            return len(found), before, [self.at(position) for position in found[before : before + limit]]
        total = select(f"SELECT total(texts) FROM job_counts WHERE job = ? AND {condition}", self._job, *values)[0][0]
        given = (self._job, *values, -1 if after is None else after)
        passed = select(f"SELECT count(*) {among} AND position <= ?", *given)[0][0]
        rows = select(
            f"SELECT position {among} AND position > ? ORDER BY position LIMIT ? OFFSET ?", *given, limit, offset
        )
        return int(total), passed + offset, [self.at(position) for (position,) in rows]

    def lines(self, wanted: Wanted, sort: str | None, *, descending: bool) -> list[tuple[int, int]]:
        """A text's position with the number of each of its records and rejections. Blanks are sorted last."""
        if wanted.is_search:
            self._make_searchable()
        condition, values = wanted.condition()
        answer = "ifnull(correction, outcome)"
        count = f"records + iif(reason = '', 0, json_array_length({answer}, '$.rejections'))"
        query = f"SELECT position, {answer if sort else count} FROM job_rows WHERE job = ? AND {condition} ORDER BY 1"
        rows = self._database.select(query, self._job, *values)
        if not sort:
            return [(position, at) for position, lines in rows for at in range(lines or 1)][:: -1 if descending else 1]
        cells = {(position, at): one.get(sort) for position, answer in rows for at, one in enumerate(_data(answer))}
        filled = sorted((line for line in cells if cells[line] is not None), key=lambda line: _sortable(cells[line]))
        return filled[:: -1 if descending else 1] + [line for line in cells if cells[line] is None]

    def each(self, status: str | None = None) -> Iterator[JobRow]:
        condition, values = Wanted(status).condition()
        # The plus keeps SQLite to the index that is in order of position.
        condition = condition.replace("reason", "+reason")
        query = f"{_SELECT} WHERE job = ? AND {condition} AND position > ? ORDER BY position LIMIT ?"
        last = -1
        while page := self._database.select(query, self._job, *values, last, _PAGE):
            yield from map(self._read, page)
            last = page[-1]["position"]

    def sample(self, size: int) -> list[JobRow]:
        """Different texts that no person has settled, at random. Those that no reader has settled come first."""
        query = (
            "SELECT position FROM job_rows WHERE job = ? AND correction IS NULL "
            "ORDER BY status = 'saved' OR reason IN ('no_record', 'empty'), random() LIMIT ?"
        )
        rows = (self.at(position) for (position,) in self._database.select(query, self._job, size))
        return [*{row.key: row for row in rows if row.outcome.text.text.strip()}.values()]

    def read_by(self) -> dict[str, int]:
        query = "SELECT json_extract(outcome, '$.read_by'), count(*) FROM job_rows WHERE job = ? GROUP BY 1"
        counts = dict(map(tuple, self._database.select(query, self._job)))
        return {name: counts.get(name, 0) for name in ("reader", "model")}

    def counts(self) -> dict[str, Any]:
        """With the names that `cotejar extract --json` gives them."""
        rows = self._database.select("SELECT * FROM job_counts WHERE job = ? AND texts > 0", self._job)
        counts, with_rejects = Counts(), Counter[str]()
        for row in rows:
            counts.count(row["status"], row["reason"], row["records"], row["texts"])
            with_rejects[row["reason"]] += row["texts"] * bool(row["reason"])
        return counts.as_json() | {"texts_with_rejects": dict((+with_rejects).most_common())}

    @cached_property
    def _marked_wrong(self) -> dict[bytes, list[dict[str, Any]]]:
        """The records that the audit found wrong, by their text's key, so that a mark holds for its twins."""
        query = (
            "SELECT key, json_extract(outcome, '$.records[' || record || '].data') FROM audits CROSS JOIN job_rows "
            "USING (job, position) WHERE job = ? AND is_right = 0"
        )
        marked: dict[bytes, list[dict[str, Any]]] = {}
        for key, data in self._database.select(query, self._job):
            marked.setdefault(key, []).append(json.loads(data))
        return marked

    def _read(self, row: sqlite3.Row) -> JobRow:
        text = _read_text(row["text"])
        by_model = read_outcome(row["outcome"], text) if row["outcome"] else _unread(text, row["failure"])
        # A correction says what a text holds, and not whether it came twice.
        if row["correction"] and by_model.reason is not Reason.DUPLICATE:
            return JobRow(row["position"], row["key"], by_model, read_outcome(row["correction"], text))
        marked = self._marked_wrong.get(row["key"], ())
        wrong = [at for at, record in enumerate(by_model.records) if record.data in marked]
        return JobRow(row["position"], row["key"], by_model, without_records(by_model, wrong))

    def _make_searchable(self) -> None:
        """Rows get their words as they are settled. Unread ones, and those of earlier releases, at the first search."""
        ends = "SELECT words FROM job_rows WHERE job = ? ORDER BY position DESC LIMIT ?"
        if all(words is not None for (words,) in self._database.select(ends, self._job, _PAGE)):
            return
        query = "SELECT position FROM job_rows WHERE job = ? AND words IS NULL"
        for first in sorted({at - at % _PAGE for (at,) in self._database.select(query, self._job)}):
            with self._database.writing() as connection:
                self.recount(connection, "position BETWEEN ? AND ?", first, first + _PAGE - 1)


def _data(answer: str | None) -> list[dict[str, Any]]:
    found = json.loads(answer or "{}")
    entries = [*found.get("records", ()), *found.get("rejections", ())]
    return [one.get("data") or one.get("draft") or {} for one in entries] or [{}]


def _sortable(value: object) -> tuple[bool, Any]:
    """A draft may have words where a number belongs."""
    return (False, value) if isinstance(value, int | float) else (True, folded(str(value)))


def _standing(outcome: Outcome[Any]) -> tuple[object, ...]:
    return outcome.status, outcome.reason or "", len(outcome.records), *searchable(outcome)


def _unread(text: Text, failure: str | None = None) -> Outcome[Any]:
    return Outcome(text, pending=json.loads(failure, object_hook=revived) if failure else "")


def _write_answer(outcome: Outcome[Any]) -> tuple[str | None, str | None, str | None]:
    """As a reader's outcome, a person's, or a failure."""
    if outcome.pending is not None:
        return None, None, json.dumps(stored(outcome.pending))
    return (None, write_outcome(outcome), None) if outcome.corrected else (write_outcome(outcome), None, None)


def _write_text(text: Text) -> str:
    given = {"id": text.id, "text": text.text, "reference_date": text.reference_date, "kept": dict(text.kept)}
    found = {
        "identity": text.identity,
        "parts": [*map(asdict, text.parts)],
        "doubts": [*map(asdict, text.doubts)],
        "fault": text.fault,
        "origin": text.origin and asdict(text.origin),
        **{name: asdict(one) for name in _NOTATIONS if (one := getattr(text, name)) != UNKNOWN},
    }
    return json.dumps(given | {name: value for name, value in found.items() if value}, default=str)


def _read_text(stored: str) -> Text:
    found = json.loads(stored)
    day, parts, doubts = found.pop("reference_date"), found.pop("parts", ()), found.pop("doubts", ())
    if origin := found.pop("origin", None):
        written = origin["written"] and datetime.fromisoformat(origin["written"])
        origin = Origin(**origin | {"written": written, "cells": tuple(origin["cells"])})
    found |= {name: Notation(**found[name]) for name in _NOTATIONS if name in found}
    return Text(
        **found,
        origin=origin,
        reference_date=day and date.fromisoformat(day),
        parts=tuple(Part(**part) for part in parts),
        doubts=tuple(Doubt(**doubt) for doubt in doubts),
    )
