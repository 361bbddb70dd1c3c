"""The texts of an extraction job, each in one row, with what the model and people made of it.

A row keeps its words and values without case or accents too, so that a search is one pass in SQLite.
"""

import asyncio
import json
import os
import re
import sqlite3
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from pydantic import Field, TypeAdapter

from cotejar import Outcome, Reason, StorageError, Text
from cotejar.extraction.summary import Counts
from cotejar.inputs.dates import is_numeric_date, order_shown_by, parse_date
from cotejar.inputs.texts import origin_of
from cotejar.labels.answers import Answers, without_records
from cotejar.lang import lexicon
from cotejar.ledger.database import Database
from cotejar.messages import revived, stored, tr
from cotejar.schema.shapes import walk
from cotejar.server.replies import Refusal, RowStatus
from cotejar.server.requests import ApiModel, Name
from cotejar.verdicts import read_outcome, write_outcome

_PAGE = 500
# Keys are random, so a commit writes a page of their index for nearly every row until it has some thousands.
_ADDED_AT_ONCE = 5000
_SECONDS_BETWEEN_WRITES = 0.1
_SELECT = "SELECT position, key, text, outcome, correction, failure FROM job_rows"
_SEARCH_COLUMNS = "status, reason, records, words, facts, confidence"
_TEXT = TypeAdapter(Text)
_encode = json.JSONEncoder(default=str).encode
_decode = json.JSONDecoder().raw_decode

_MOST_TERMS = 20
_MARKS = re.compile("[\u0300-\u036f\ud800-\udfff]")
_TERM = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+|[^\w\s!-/:-@¿¡«»“”]")
_THOUSANDS = re.compile(r"\.(?=\d{3}(?:\.|$))")
# A telephone or an account, whose digits people group as they like.
_LONG_NUMBER = re.compile(r"\+?(?:[ .-]?\d){7,}")
# Before a field's name in `facts`, for a field that something was held against.
_DOUBTED = "!"

# Keeps a value for the query, and gives the parameter that stands for it.
Bind = Callable[[object], str]


class JobRow(NamedTuple):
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
        while page := list(islice(rows, _ADDED_AT_ONCE)):
            with self._database.writing() as connection:
                connection.executemany(insert, page)
            count += len(page)
        self._database.write("INSERT INTO job_counts VALUES (?, 'pending', '', ?, 0)", self._job, count)
        return count

    def settle(self, outcomes: Sequence[tuple[int, Outcome[Any]]]) -> None:
        """A row that was corrected meanwhile stays as it is."""
        if not outcomes:
            return
        with self._database.writing() as connection:
            connection.executemany(
                f"UPDATE job_rows SET ({_SEARCH_COLUMNS}, outcome, correction, failure) = ({', '.join('?' * 9)}) "
                "WHERE job = ? AND position = ? AND +status = 'pending'",
                [(*_search_columns(one), *_write_answer(one), self._job, at) for at, one in outcomes],
            )

    @contextmanager
    def settling(self, status: RowStatus | None) -> Iterator[tuple[Iterator[Text], Callable[[Outcome[Any]], None]]]:
        """Gives a run the texts of those rows, and a function for their outcomes, which are written a few at a time."""
        positions, settled = deque[int](), list[tuple[int, Outcome[Any]]]()

        def texts() -> Iterator[Text]:
            for row in self.each(status):
                positions.append(row.position)
                yield row.outcome.text

        async def write_often() -> None:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_WRITES)
                # They stay for the next write, and the last one tells of the error.
                with suppress(StorageError):
                    self.settle(settled)
                    settled.clear()

        writing = asyncio.create_task(write_often())
        try:
            yield texts(), lambda outcome: settled.append((positions.popleft(), outcome))
        finally:
            writing.cancel()
            self.settle(settled)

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
            f"UPDATE job_rows SET ({_SEARCH_COLUMNS}) = (?, ?, ?, ?, ?, ?) WHERE job = ? AND position = ?",
            [(*_search_columns(row.outcome), self._job, row.position) for row in rows],
        )

    def at(self, position: int) -> JobRow:
        if rows := self._database.select(f"{_SELECT} WHERE job = ? AND position = ?", self._job, position):
            return self._read(rows[0])
        raise Refusal(404, tr("The job has no such row."))

    def select(self, columns: str, wanted: "Wanted", rest: str = "", table: str = "job_rows") -> list[sqlite3.Row]:
        if wanted.is_search:
            self._make_searchable()
        values: list[object] = [self._job]

        def bind(value: object) -> str:
            values.append(value)
            return f"?{len(values)}"

        query = f"SELECT {columns} FROM {table} WHERE job = ?1 AND {wanted.condition(bind)} {rest}"
        return self._database.select(query, *values)

    def each(self, status: RowStatus | None = None) -> Iterator[JobRow]:
        # The plus keeps SQLite to the index that is in order of position.
        condition = {None: "1", "rejected": "+reason != ''"}.get(status, f"status = '{status}'")
        query, last = f"{_SELECT} WHERE job = ? AND {condition} AND position > ? ORDER BY position LIMIT ?", -1
        while page := self._database.select(query, self._job, last, _PAGE):
            yield from map(self._read, page)
            last = page[-1]["position"]

    def sample(self, size: int) -> Iterator[JobRow]:
        """Different texts that no person has settled, at random. Those that no reader has settled come first."""
        query = (
            "SELECT position FROM job_rows WHERE job = ? AND correction IS NULL "
            "ORDER BY status = 'saved' OR reason IN ('no_record', 'empty'), random() LIMIT ?"
        )
        rows = (self.at(position) for (position,) in self._database.select(query, self._job, size))
        yield from {row.key: row for row in rows if row.outcome.text.text.strip()}.values()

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
        position, key, written, answer, correction, failure = row
        text = _read_text(written)
        if answer:
            outcome = by_model = read_outcome(answer, text)
        else:
            outcome = by_model = Outcome(text, pending=json.loads(failure or '""', object_hook=revived))
        # A correction says what a text holds, and not whether it came twice.
        if correction and by_model.reason is not Reason.DUPLICATE:
            outcome = read_outcome(correction, text)
        elif marked := self._marked_wrong.get(key):
            outcome = without_records(by_model, [at for at, one in enumerate(by_model.records) if one.data in marked])
        return JobRow(position, key, by_model, outcome)

    def _make_searchable(self) -> None:
        """Rows get their words as they are settled. Unread ones, and those of earlier releases, at the first search."""
        ends = "SELECT words FROM job_rows WHERE job = ? ORDER BY position DESC LIMIT ?"
        if all(words is not None for (words,) in self._database.select(ends, self._job, _PAGE)):
            return
        query = "SELECT position FROM job_rows WHERE job = ? AND words IS NULL"
        for first in sorted({at - at % _PAGE for (at,) in self._database.select(query, self._job)}):
            with self._database.writing() as connection:
                self.recount(connection, "position BETWEEN ? AND ?", first, first + _PAGE - 1)


def records_and_drafts(outcome: Outcome[Any]) -> list[dict[str, Any]]:
    return [one.data for one in outcome.records] + [one.draft for one in outcome.rejections if one.draft]


def _write_answer(outcome: Outcome[Any]) -> tuple[str | None, str | None, str | None]:
    """As a reader's outcome, a person's, or a failure."""
    if outcome.pending is not None:
        return None, None, json.dumps(stored(outcome.pending))
    return (None, write_outcome(outcome), None) if outcome.corrected else (write_outcome(outcome), None, None)


def _write_text(text: Text) -> str:
    found = _TEXT.dump_python(text, exclude_defaults=True)
    if text.fault:
        found["fault"] = stored(text.fault)  # in each language
    if text.origin and text.origin.file:
        found["origin"]["file"] = os.path.basename(text.origin.file)  # noqa: PTH119 (its folder is another each time)
    return _encode(found)


def _read_text(written: str) -> Text:
    fault = (found := _decode(written)[0]).pop("fault", None)
    text = _TEXT.validate_python(found)
    return replace(text, fault=revived(fault)) if fault else text


class Wanted(ApiModel):
    """A text that is saved in part is rejected too."""

    status: RowStatus | None = None
    reason: Reason | None = None
    q: Name | None = Field(default=None, description="Words that the text, its id or its values all hold")
    field: Name | None = Field(default=None, description="Where to look for `q`; alone, what is filled or doubted")
    confidence_under: float | None = Field(default=None, ge=0, le=1)
    doubted: bool = Field(default=False, description="Only those with an objection, as `keepDoubtful` saves them")

    @property
    def is_search(self) -> bool:
        return bool(self.q or self.field or self.doubted) or self.confidence_under is not None

    def condition(self, bind: Bind) -> str:
        """On `job_rows`; unless it is a search, on `job_counts` too."""
        parts, words = ["1"], (self.q or "").strip()
        if self.reason:
            parts.append(f"reason != '' AND reason = {bind(self.reason)}")
        elif self.status:
            parts.append("reason != ''" if self.status == "rejected" else f"status = {bind(self.status)}")
        if self.confidence_under is not None:
            parts.append(f"confidence < {bind(self.confidence_under)}")
        if self.doubted:
            parts.append(f"""instr(facts, '"{_DOUBTED}')""")
        if self.field:
            is_about_doubts = not words and (self.doubted or self.reason or self.status == "rejected")
            key = bind(_sql_safe(_DOUBTED * bool(is_about_doubts) + self.field))
            in_any, in_this = (_contains(column, words, bind) if words else "1" for column in ("facts", "value"))
            parts += [in_any, f"EXISTS (SELECT 1 FROM json_each(facts) WHERE key = {key} AND {in_this})"]
        elif words:
            # Of the other cells of its row, such as an order's number, a text keeps only digests.
            is_cell = "instr(text, {0}) AND {0} IN (SELECT value FROM json_each(text, '$.origin.cells'))"
            cells = [is_cell.format(bind(digest)) for digest in origin_of({"": words}).cells]
            id = bind(f"\n{folded(words)}\n")
            parts.append(_any([_contains("words", words, bind), f"instr(words, {id})", *cells]))
        return " AND ".join(parts)


def _any(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(conditions)})"


def _contains(column: str, words: str, bind: Bind) -> str:
    needed: list[set[str]] = []  # each in any of its spellings
    for word in words.split()[:_MOST_TERMS]:
        if is_numeric_date(word):
            day = parse_date(word, order_shown_by([word]) or "dmy", "")
            needed.append({_terms(word), f" {day:%Y %m %d} ", f" {day:%d %m %Y} "})
        else:  # 4 is not in 14, but goma is in gomas
            needed += [_numerals(one) if one[0].isdigit() else {one} for one in _terms(word).split()[:_MOST_TERMS]]
    found = " AND ".join(_any(f"instr({column}, {bind(one)})" for one in spellings) for spellings in needed) or "0"
    if _LONG_NUMBER.fullmatch(words):
        digits = bind(re.sub(r"\D", "", words))
        return _any([found, f"instr(replace(replace({column}, ' ', ''), '.', ''), {digits})"])
    return found


def _numerals(term: str) -> set[str]:
    """With and without the marks of its thousands, and the zeros that end its decimals."""
    bare = _THOUSANDS.sub("", term)
    grouped = re.sub(r"(?<=\d)(?=(?:\d{3})+(?:\.|$))", ".", bare)
    return {f" {one} " for one in (term, bare, grouped, re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", bare))}


def _search_columns(outcome: Outcome[Any]) -> tuple[object, ...]:
    """The columns by which its row is counted and found. `facts` are its values by field."""
    values: dict[str, str] = {}
    written = [outcome.text.text, *map(str, outcome.text.kept.values())]
    for data in records_and_drafts(outcome):
        for path, value in walk(data):
            if isinstance(value, str | int | float):
                shown = _flag_words(value) if isinstance(value, bool) else str(value).removesuffix(".0")
                values[str(path[0])] = f"{values.get(str(path[0]), '')} {shown}"
                written += [] if isinstance(value, bool) else [shown]
    objections = [one for record in outcome.records for one in record.objections]
    objections += [one for rejection in outcome.rejections for one in rejection.objections]
    doubted = {_DOUBTED + (one.field or "").partition(".")[0]: "" for one in objections}
    facts = json.dumps({name: _terms(value) for name, value in values.items()} | doubted, ensure_ascii=False)
    confidences = [*(one.confidence for one in outcome.records), *(one.params.get("confidence") for one in objections)]
    lowest = min((one for one in confidences if one is not None), default=None)
    words = f"\n{folded(outcome.id)}\n{_terms(' '.join(written))}"
    return outcome.status, outcome.reason or "", len(outcome.records), words, _sql_safe(facts), lowest


def _flag_words(value: bool) -> str:
    return " ".join(sorted(lexicon().words("search.yes" if value else "search.no")))


def folded(text: str) -> str:
    """Part of the stored format: the rows of earlier jobs hold their words folded so."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())).replace("\0", " ")


def _terms(text: str) -> str:
    return f" {' '.join(_TERM.findall(folded(text).replace(',', '.')))} "


def _sql_safe(text: str) -> str:
    """Half a surrogate pair, which JSON can spell, is no text to SQLite."""
    return text.encode(errors="replace").decode()
