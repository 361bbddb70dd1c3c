"""The texts of an extraction job, each in one row, with what the model and people made of it."""

import json
import re
import sqlite3
import unicodedata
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
from cotejar.messages import revived, stored
from cotejar.outcome import Outcome, Reason
from cotejar.schema.shapes import walk
from cotejar.server.errors import Refusal
from cotejar.text.message import Doubt, Origin, Part, Text
from cotejar.verdicts import read_outcome, write_outcome

# JOINED: Finding a job's rows. Each keeps its words and values without case or accents, so a search is one pass in
# SQLite.

_MOST_TERMS = 20
_MARKS = re.compile("[\u0300-\u036f\ud800-\udfff]")
_TERM = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+|[^\w\s!-/:-@¿¡«»“”]")
_FLAGS = {True: "yes si true", False: "no false"}
# Before a field's name in `facts`, for a field that something was held against.
_DOUBTED = "!"


@dataclass(frozen=True, slots=True)
class Wanted:
    """A text that is saved in part is rejected too."""

    status: str | None = None
    reason: str | None = None
    words: str | None = None
    field: str | None = None
    confidence_under: float | None = None
    doubted: bool = False

    @property
    def is_search(self) -> bool:
        return bool(self.words or self.field or self.doubted) or self.confidence_under is not None

    def condition(self) -> tuple[str, list[object]]:
        """On `job_rows`; unless it is a search, on `job_counts` too."""
        parts: list[tuple[Any, ...]] = []
        if self.reason:
            parts.append(("reason != '' AND reason = ?", self.reason))
        elif self.status:
            parts.append(("reason != ''",) if self.status == "rejected" else ("status = ?", self.status))
        if self.confidence_under is not None:
            parts.append(("confidence < ?", self.confidence_under))
        if self.doubted:
            parts.append(("instr(facts, ?)", f'"{_DOUBTED}'))
        # 4 is not in 14, but goma is in gomas.
        terms = [f" {term} " if term[0].isdigit() else term for term in _terms(self.words or "").split()[:_MOST_TERMS]]
        if self.field:
            is_about_doubts = not terms and (self.doubted or self.reason or self.status == "rejected")
            key = _DOUBTED * bool(is_about_doubts) + self.field
            parts += [("instr(facts, ?)", term) for term in terms]
            holds = "".join(" AND instr(value, ?)" for _ in terms)
            parts.append((f"EXISTS (SELECT 1 FROM json_each(facts) WHERE key = ?{holds})", _whole(key), *terms))
        elif self.words and self.words.strip():
            each = " AND ".join("instr(words, ?)" for _ in terms) or "0"
            parts.append((f"(({each}) OR instr(words, ?))", *terms, f"\n{_folded(self.words.strip())}\n"))
        return " AND ".join(part[0] for part in parts) or "1", [value for part in parts for value in part[1:]]


def searchable(outcome: Outcome[Any]) -> tuple[str, str, float | None]:
    """All its words, its values by field, and its lowest confidence."""
    values: dict[str, str] = {}
    written = [outcome.text.text, *map(str, outcome.text.kept.values())]
    for data in [one.data for one in outcome.records] + [one.draft for one in outcome.rejections if one.draft]:
        for path, value in walk(data):
            if isinstance(value, str | int | float):
                shown = _FLAGS[value] if isinstance(value, bool) else str(value).removesuffix(".0")
                values[str(path[0])] = f"{values.get(str(path[0]), '')} {shown}"
                written += [] if isinstance(value, bool) else [shown]
    objections = [one for record in outcome.records for one in record.objections]
    objections += [one for rejection in outcome.rejections for one in rejection.objections]
    doubted = {_DOUBTED + (one.field or "").partition(".")[0]: "" for one in objections}
    facts = json.dumps({name: _terms(value) for name, value in values.items()} | doubted, ensure_ascii=False)
    confidences = [*(one.confidence for one in outcome.records), *(one.params.get("confidence") for one in objections)]
    lowest = min((one for one in confidences if one is not None), default=None)
    return f"\n{_folded(outcome.id)}\n{_terms(' '.join(written))}", _whole(facts), lowest


def _folded(text: str) -> str:
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())).replace("\0", " ")


def _terms(text: str) -> str:
    return f" {' '.join(_TERM.findall(_folded(text).replace(',', '.')))} "


def _whole(text: str) -> str:
    """Half a surrogate pair, which JSON can spell, is no text to SQLite."""
    return text.encode(errors="replace").decode()


# JOINED: The texts of an extraction job, each in one row, with what the model and people made of it.

_PAGE = 500
_SELECT = "SELECT position, key, text, outcome, correction, failure FROM job_rows"
_STANDING = "status, reason, records, words, facts, confidence"


@dataclass(frozen=True, slots=True)
class JobRow:
    position: int
    # The same for the rows that one label answers.
    key: bytes
    by_model: Outcome[Any]
    # After a correction, or without the records that an audit found wrong.
    outcome: Outcome[Any]

    @property
    def is_unsettled(self) -> bool:
        return not self.outcome.records and self.outcome.reason not in (
            Reason.NO_RECORD,
            Reason.EMPTY,
            Reason.DUPLICATE,
        )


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
        raise Refusal(404, "The job has no such row.")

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
    }
    return json.dumps(given | {name: value for name, value in found.items() if value}, default=str)


def _read_text(stored: str) -> Text:
    found = json.loads(stored)
    day, parts, doubts = found.pop("reference_date"), found.pop("parts", ()), found.pop("doubts", ())
    if origin := found.pop("origin", None):
        written = origin["written"] and datetime.fromisoformat(origin["written"])
        origin = Origin(**origin | {"written": written, "cells": tuple(origin["cells"])})
    return Text(
        **found,
        origin=origin,
        reference_date=day and date.fromisoformat(day),
        parts=tuple(Part(**part) for part in parts),
        doubts=tuple(Doubt(**doubt) for doubt in doubts),
    )
