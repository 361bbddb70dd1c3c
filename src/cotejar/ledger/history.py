"""Listing, showing and erasing the runs in a ledger."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from cotejar.errors import InputError, StorageError
from cotejar.ledger.database import Database, storable
from cotejar.messages import revived, tr
from cotejar.model import Usage
from cotejar.util.scans import forget_scans

# A job of the service has the id of its run.
_OF_A_RUN = {
    **dict.fromkeys(("uses", "outcomes", "reports", "label_uses", "batches"), "run"),
    **dict.fromkeys(("job_files", "job_rows", "job_counts", "audits"), "job"),
    **dict.fromkeys(("runs", "jobs"), "id"),
}


@dataclass(frozen=True, slots=True)
class PastRun:
    id: str
    job: str
    model: str
    started: datetime
    status: str
    seconds: float
    usage: Usage
    replies: int  # made or reused
    counts: dict[str, int]  # of outcomes, by status


@dataclass(frozen=True, slots=True)
class Forgotten:
    runs: list[str]
    erased_replies: int
    kept_replies: int
    kept_for: list[str]  # the other runs that used them
    erased_labels: int = 0
    # Of the labels made in those runs, how many something else has used, by task.
    kept_labels: dict[str, int] = field(default_factory=dict)


class History:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._select = database.select

    def runs(self, limit: int | None = None, offset: int = 0) -> list[PastRun]:
        """Newest first."""
        rows = self._select("SELECT * FROM runs ORDER BY started DESC LIMIT ? OFFSET ?", limit or -1, offset)
        return [self._past_run(row) for row in rows]

    def count(self) -> int:
        return int(self._select("SELECT count(*) FROM runs")[0][0])

    def run(self, prefix: str) -> PastRun:
        """The one run whose id starts so."""
        start = prefix.strip().lower()
        rows = self._select("SELECT * FROM runs WHERE instr(id, CAST(? AS TEXT)) = 1 ORDER BY id", storable(start))
        if not start or not rows:
            message = tr("No run in {path} has the id {prefix!r}. See 'cotejar runs list'.")
            raise InputError(message.format(path=self._database.path, prefix=prefix))
        if len(rows) > 1:
            message = tr("The ids of {n} runs start with {prefix!r}, such as {ids}. Give more of one.")
            ids = ", ".join(row["id"] for row in rows[:5])
            raise InputError(message.format(n=len(rows), prefix=prefix, ids=ids))
        return self._past_run(rows[0])

    def outcomes(self, run_id: str) -> list[dict[str, Any]]:
        query = "SELECT id, status, reason FROM outcomes WHERE run = ? ORDER BY rowid"
        return [dict(row) for row in self._select(query, run_id)]

    def replies(self, run_id: str) -> list[dict[str, Any]]:
        query = "SELECT model, step, stop, text FROM uses JOIN replies ON id = reply WHERE run = ? ORDER BY reply"
        return [dict(row) for row in self._select(query, run_id)]

    def steps(self, run_id: str) -> list[dict[str, Any]]:
        """The replies that the run used, with what they took when they were made."""
        query = """SELECT step, model, count(*) AS replies, sum(input_tokens) AS input_tokens,
            sum(output_tokens) AS output_tokens, iif(count(cost) = count(*), sum(cost), NULL) AS cost
            FROM uses JOIN replies ON id = reply WHERE run = ? GROUP BY step, model ORDER BY min(id)"""
        return [dict(row) for row in self._select(query, run_id)]

    def report(self, run_id: str) -> dict[str, Any] | None:
        """A code task's attempts, or a plan's verdict and schedule."""
        rows = self._select("SELECT report FROM reports WHERE run = ?", run_id)
        return json.loads(rows[0][0], object_hook=revived) if rows else None

    def file(self, run_id: str, name: str) -> bytes | None:
        """One that the run's successful program made."""
        digest = (self.report(run_id) or {}).get("files", {}).get(name)
        query = "SELECT content FROM uses JOIN files USING (reply) WHERE run = ? AND name = CAST(? AS TEXT)"
        contents = (row[0] for row in self._select(query, run_id, storable(name)))
        return next((content for content in contents if hashlib.sha256(content).hexdigest() == digest), None)

    def forget(self, prefixes: Sequence[str] | None) -> Forgotten:
        """Erase these runs, with the replies and labels that nothing else used; or everything, with None."""
        if prefixes is None:
            ids = [row[0] for row in self._select("SELECT id FROM runs UNION SELECT id FROM jobs")]
            return self.forget_exactly(ids, every_label=True)
        return self.forget_exactly(list(dict.fromkeys(self.run(prefix).id for prefix in prefixes)))

    def forget_exactly(self, ids: list[str], *, every_label: bool = False) -> Forgotten:
        with self._database.writing() as connection:
            forgotten = _delete(connection, ids, every_label)
        self.scrub()
        return forgotten

    def scrub(self) -> None:
        forget_scans(self._database.path)
        # secure_delete misses the copies that a row leaves when it moves between pages, and the log holds old pages.
        try:
            self._select("VACUUM")
            if self._select("PRAGMA wal_checkpoint(TRUNCATE)")[0]["busy"]:
                raise StorageError(tr("Another process is reading the ledger."))
        except StorageError as error:
            message = tr(
                "They are deleted, but the file may still hold traces of them. {error} The next 'cotejar "
                "runs forget' that succeeds removes those too."
            )
            raise StorageError(message.format(error=error)) from None

    def _past_run(self, row: sqlite3.Row) -> PastRun:
        id, started = row["id"], datetime.fromtimestamp(row["started"], UTC)
        usage = Usage(row["calls"], row["input_tokens"], row["output_tokens"], row["cost"])
        replies = self._select("SELECT count(*) FROM uses WHERE run = ?", id)[0][0]
        counts = dict(map(tuple, self._select("SELECT status, count(*) FROM outcomes WHERE run = ? GROUP BY 1", id)))
        return PastRun(id, row["job"], row["model"], started, row["status"], row["seconds"], usage, replies, counts)


def _delete(connection: sqlite3.Connection, ids: list[str], every_label: bool) -> Forgotten:
    each_run = [(id,) for id in ids]
    connection.execute("CREATE TEMP TABLE released (reply INTEGER PRIMARY KEY)")
    connection.executemany("INSERT OR IGNORE INTO released SELECT reply FROM uses WHERE run = ?", each_run)
    connection.executemany("DELETE FROM batched WHERE batch IN (SELECT id FROM batches WHERE run = ?)", each_run)
    for table, column in _OF_A_RUN.items():
        connection.executemany(f"DELETE FROM {table} WHERE {column} = ?", each_run)
    erased = connection.execute("DELETE FROM replies WHERE id NOT IN (SELECT reply FROM uses)").rowcount
    connection.execute("DELETE FROM files WHERE reply NOT IN (SELECT id FROM replies)")
    connection.execute(
        "DELETE FROM verdicts WHERE EXISTS "
        "(SELECT 1 FROM json_each(verdicts.replies) WHERE value NOT IN (SELECT id FROM replies))"
    )
    kept = connection.execute("SELECT count(*) FROM replies WHERE id IN released").fetchone()[0]
    others = [row[0] for row in connection.execute("SELECT DISTINCT run FROM uses WHERE reply IN released ORDER BY 1")]
    connection.execute("DROP TABLE released")
    return Forgotten(ids, erased, kept, others, *_delete_labels(connection, ids, every_label))


def _delete_labels(connection: sqlite3.Connection, ids: list[str], every_label: bool) -> tuple[int, dict[str, int]]:
    """A label goes once the run that it was made in, and every run that used it, have gone."""
    erased = connection.execute(
        "DELETE FROM labels WHERE ? OR (run NOT IN (SELECT id FROM runs UNION SELECT id FROM jobs) "
        "AND run NOT NULL AND id NOT IN (SELECT label FROM label_uses))",
        (every_label,),
    )
    connection.execute("DELETE FROM tasks WHERE ?", (every_label,))
    connection.execute("DELETE FROM label_uses WHERE label NOT IN (SELECT id FROM labels)")
    query = "SELECT task, count(*) FROM labels WHERE run IN (SELECT value FROM json_each(?)) GROUP BY task"
    return erased.rowcount, dict(map(tuple, connection.execute(query, (json.dumps(ids),))))
