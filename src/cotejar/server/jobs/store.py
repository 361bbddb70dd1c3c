"""Jobs in the ledger. A job has the id of its run, which goes on under it after a restart."""

import json
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple
from datetime import UTC, datetime
from typing import Any, NamedTuple

from cotejar.ledger.database import Database, storable
from cotejar.ledger.entries import paid_so_far
from cotejar.ledger.leases import is_alive, this_process
from cotejar.messages import Phrase, revived, stored, tr
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.jobs.rows import JobRows
from cotejar.server.replies import JobKind

ACTIVE = ("queued", "running")
# Its texts wait for a person to teach a reader.
HELD = "held"
# Its input is still being stored, and no caller knows of it.
RECEIVING = "receiving"
_MOST_WARNINGS = 20


class JobHead(NamedTuple):
    kind: JobKind
    name: str


class JobStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def receive(self, id: str, kind: JobKind, name: str, request: Mapping[str, Any]) -> None:
        self._write(
            "INSERT INTO jobs (id, kind, name, created, status, owner, request) "
            "VALUES (?, ?, CAST(? AS TEXT), ?, ?, ?, ?)",
            *(id, kind, storable(name), time.time(), RECEIVING, this_process(), json.dumps(request)),
        )

    def set_warnings(self, id: str, warnings: Sequence[str]) -> None:
        self._write("UPDATE jobs SET warnings = ? WHERE id = ?", json.dumps(stored(warnings[:_MOST_WARNINGS])), id)

    def discard(self, id: str) -> None:
        with self.database.writing() as connection:
            _discard(connection, id)

    def add_file(self, id: str, name: str, content: bytes) -> None:
        self._write("INSERT OR REPLACE INTO job_files VALUES (?, ?, ?)", id, name, content)

    def files(self, id: str) -> list[tuple[str, bytes]]:
        rows = self.database.select("SELECT name, content FROM job_files WHERE job = ? ORDER BY rowid", id)
        return [(name, content) for name, content in rows]

    def file(self, id: str, name: str) -> bytes | None:
        query = "SELECT content FROM job_files WHERE job = ? AND name = ?"
        return next((row[0] for row in self.database.select(query, id, name)), None)

    def head(self, id: str, kind: JobKind | None = None) -> JobHead:
        """Refuses a job that is missing, or of another kind."""
        head = JobHead(*self._row(id, "kind, name"))
        if kind and head.kind != kind:
            raise Refusal(404, tr("Only a job of the kind {kind} has that.", kind=kind))
        return head

    def request(self, id: str) -> Any:
        """It may hold a whole catalogue."""
        return json.loads(self._row(id, "request")[0])

    def change_request(self, id: str, changes: Mapping[str, Any]) -> None:
        self._write("UPDATE jobs SET request = ? WHERE id = ?", json.dumps(self.request(id) | dict(changes)), id)

    def status(self, id: str) -> str | None:
        rows = self.database.select("SELECT status FROM jobs WHERE id = ?", id)
        return rows[0][0] if rows else None

    def move(self, id: str, old: Sequence[str], new: str, error: str | None = None) -> bool:
        """Whether the job had one of the `old` statuses."""
        return self._write(
            "UPDATE jobs SET status = ?, error = ? WHERE id = ? AND status IN (SELECT value FROM json_each(?))",
            *(new, json.dumps(stored(error)) if isinstance(error, Phrase) else error, id, json.dumps(old)),
        )

    def requeue(self, id: str) -> bool:
        """As running a command again does, this gives the job its whole budget anew."""
        usage, seconds = paid_so_far(self.database, id)
        return self._write(
            "UPDATE jobs SET status = 'queued', error = NULL, owner = ?, paid_before = ? "
            "WHERE id = ? AND status IN ('held', 'done', 'failed', 'cancelled')",
            *(this_process(), json.dumps([*astuple(usage), seconds]), id),
        )

    def start_afresh(self, id: str) -> None:
        """The replies that it has had are not used again."""
        self.change_request(id, {"fresh": True})
        self._write("DELETE FROM uses WHERE run = ?", id)

    def set_result(self, id: str, result: Mapping[str, Any]) -> None:
        self._write("UPDATE jobs SET result = ? WHERE id = ?", json.dumps(stored(result)), id)

    def add_to_result(self, id: str, **more: Any) -> None:
        for (result,) in self.database.select("SELECT result FROM jobs WHERE id = ?", id):
            self.set_result(id, (_read(result) or {}) | more)

    def spent(self, id: str) -> dict[str, float]:
        """Of each budget, since the job was last started by a caller."""
        calls, read, written, cost, seconds = json.loads(self._row(id, "paid_before")[0] or "[0, 0, 0, 0, 0]")
        now, elapsed = paid_so_far(self.database, id)
        return {
            "max_calls": now.calls - calls,
            "max_tokens": now.input_tokens + now.output_tokens - read - written,
            "max_cost": (now.cost or 0) - (cost or 0),
            "deadline": elapsed - seconds,
        }

    def adopt_orphans(self) -> list[str]:
        """The jobs that a service left unfinished, oldest first. They are now this one's."""
        with self.database.writing() as connection:
            query = "SELECT id, status, owner FROM jobs WHERE status IN (?, ?, ?) ORDER BY created"
            orphans = [row for row in connection.execute(query, (RECEIVING, *ACTIVE)) if not is_alive(row["owner"])]
            for row in orphans:
                if row["status"] == RECEIVING:
                    _discard(connection, row["id"])
            adopted = [row["id"] for row in orphans if row["status"] != RECEIVING]
            update = "UPDATE jobs SET status = 'queued', owner = ? WHERE id = ?"
            connection.executemany(update, [(this_process(), id) for id in adopted])
        return adopted

    def release(self) -> None:
        self._write("UPDATE jobs SET owner = NULL WHERE owner = ? AND status IN (?, ?)", this_process(), *ACTIVE)

    def newest(self, limit: int, offset: int) -> list[str]:
        query = "SELECT id FROM jobs WHERE status != ? ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return [row[0] for row in self.database.select(query, RECEIVING, limit, offset)]

    def view(self, id: str) -> replies.Job:
        row = self._row(id, "kind, name, created, status, error, warnings, result")
        result, total = _read(row["result"]), None
        if row["kind"] == "extract":
            result = (result or {}) | JobRows(self.database, id).counts()
            done, total = result["texts"] - result["pending"], result["texts"]
        else:
            done = self.database.select("SELECT count(*) FROM uses WHERE run = ?", id)[0][0]
        return replies.Job(
            id=id,
            **{name: row[name] for name in ("kind", "name", "status")},
            error=_read_error(row["error"]),
            created=datetime.fromtimestamp(row["created"], UTC).isoformat(timespec="seconds"),
            warnings=_read(row["warnings"]) or [],
            done=done,
            total=total,
            result=result,
            **asdict(paid_so_far(self.database, id)[0]),
        )

    def _row(self, id: str, columns: str) -> Any:
        query = f"SELECT {columns} FROM jobs WHERE id = CAST(? AS TEXT) AND status != ?"
        if rows := self.database.select(query, storable(id), RECEIVING):
            return rows[0]
        raise Refusal(404, tr("There is no such job."))

    def _write(self, statement: str, *parameters: object) -> bool:
        with self.database.writing() as connection:
            return connection.execute(statement, parameters).rowcount > 0


def _read(text: str | None) -> Any:
    return json.loads(text or "null", object_hook=revived)


def _read_error(text: str | None) -> Any:
    """It is bare English where it has no other language, and in the jobs of earlier releases."""
    return _read(text) if text and text.startswith('{"$phrase"') else text


def _discard(connection: sqlite3.Connection, id: str) -> None:
    for table, column in (("job_rows", "job"), ("job_counts", "job"), ("job_files", "job"), ("jobs", "id")):
        connection.execute(f"DELETE FROM {table} WHERE {column} = ?", (id,))
