"""What one run reads from the ledger and writes to it, and the batches that providers hold for that ledger."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from cotejar.ledger.database import Database, storable
from cotejar.ledger.leases import this_process
from cotejar.ledger.meter import Meter
from cotejar.messages import stored
from cotejar.model import Model, Reply, Request, Stop, Usage, request_key

_BULK, _BULK_SECONDS = 2000, 1.0
_TOTALS = "calls, input_tokens, output_tokens, cost, seconds"
_UPDATE_RUN = f"""
    INSERT INTO runs (id, job, model, started, {_TOTALS}, status)
    VALUES (?1, ?2, CAST(?3 AS TEXT), ?4, ?5, ?6, ?7, ?8, ?9, coalesce(?10, 'unfinished'))
    ON CONFLICT (id) DO UPDATE SET ({_TOTALS}, status) = (?5, ?6, ?7, ?8, ?9, coalesce(?10, status))"""
_ADD_REPLY = """
    INSERT INTO replies (key, model, step, text, stop, logprobs, calls, input_tokens, output_tokens, cost)
    VALUES (?, CAST(? AS TEXT), ?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?)"""
_NEWEST_REPLY = """
    SELECT * FROM replies WHERE key = ? AND (NOT ? OR EXISTS (SELECT 1 FROM uses WHERE run = ? AND reply = replies.id))
    ORDER BY id DESC LIMIT 1"""
_NEWEST = "(SELECT max(id) FROM replies WHERE key = (SELECT key FROM replies WHERE id = {}))"
# The first test is a quicker way to the second, for the usual verdict on one reply.
_STANDING_VERDICT = f"""
    SELECT replies, verdict FROM verdicts WHERE key = ? AND (
        replies = '[' || {_NEWEST.format("CAST(substr(verdicts.replies, 2) AS INTEGER)")} || ']'
        OR NOT EXISTS (SELECT 1 FROM json_each(verdicts.replies) AS used
            WHERE used.value IS NOT {_NEWEST.format("used.value")}))"""

# Where it is set, it gets the ledger id of every reply that the task, or one that it starts, is given.
entries_used: ContextVar[list[int] | None] = ContextVar("entries_used", default=None)


@dataclass(frozen=True, slots=True)
class Work:
    """What something other than a model answered, such as a sandbox. It is stored and erased as a reply is."""

    text: str = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)


def ledger_key(model: Model, request: Request, step: str) -> str:
    """Part of the stored format: a change here would make every reply be paid for again."""
    parts = [model.name, model.endpoint, model.traits.recorded, step, request_key(request)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def paid_so_far(database: Database, run: str) -> tuple[Usage, float]:
    """With the seconds that it has taken. Nothing, for a run that has not begun."""
    rows = database.select(f"SELECT {_TOTALS} FROM runs WHERE id = ?", run)
    return (Usage(*rows[0][:4]), rows[0][4]) if rows else (Usage(), 0.0)


class RunEntries:
    """A reply is committed by the time it is added. What a rerun makes again, such as outcomes, goes in bulk."""

    def __init__(self, database: Database, meter: Meter, *, job: str, model: str) -> None:
        self.database = database
        self._meter = meter
        self.run = meter.id
        self._heading = (meter.id, job, storable(model), time.time())
        self._flushed_at = time.monotonic()
        self._paid_before, self._seconds_before = paid_so_far(database, self.run)
        self._outcomes: list[tuple[str, bytes, str, str | None]] = []
        self._verdicts: list[tuple[bytes, str, str]] = []
        self._reused: list[str] = []
        self.flush("unfinished")

    def find(self, key: str, *, this_run_only: bool) -> tuple[int, Reply] | None:
        """The newest reply under `key`, after its id."""
        row = self._use(key, this_run_only)
        if row is None:
            return None
        usage = Usage(row["calls"], row["input_tokens"], row["output_tokens"], row["cost"])
        logprobs = tuple((piece, logprob) for piece, logprob in json.loads(row["logprobs"]))
        return row["id"], Reply(row["text"], Stop(row["stop"]), usage, logprobs)

    def find_work(self, key: str, *, this_run_only: bool) -> Work | None:
        row = self._use(key, this_run_only)
        if row is None:
            return None
        files = self.database.select("SELECT name, content FROM files WHERE reply = ? ORDER BY rowid", row["id"])
        return Work(row["text"], {file["name"]: file["content"] for file in files})

    def find_verdict(self, key: bytes) -> str | None:
        """What was made of some replies, as long as none of them has been erased or asked for again."""
        rows = self.database.select(_STANDING_VERDICT, key)
        if not rows:
            return None
        replies, verdict = rows[0]
        self._note_reuse(replies[1:-1])
        return str(verdict)

    def _use(self, key: str, this_run_only: bool) -> sqlite3.Row | None:
        for row in self.database.select(_NEWEST_REPLY, key, this_run_only, self.run):
            self._note_reuse(str(row["id"]))
            return row
        return None

    def _note_reuse(self, reply_ids: str) -> None:
        self._reused.append(reply_ids)
        if len(self._reused) > _BULK:
            self.flush()

    def add_reply(self, key: str, reply: Reply, *, model: str, step: str) -> int:
        with self.writing() as connection:
            return self.insert_reply(connection, key, reply, model=model, step=step)

    def add_work(self, key: str, work: Work, *, by: str, step: str) -> None:
        with self.writing() as connection:
            id = self.insert_reply(connection, key, Reply(work.text, Stop.END), model=by, step=step)
            connection.executemany("INSERT INTO files VALUES (?, ?, ?)", ((id, *file) for file in work.files.items()))

    def insert_reply(self, connection: sqlite3.Connection, key: str, reply: Reply, *, model: str, step: str) -> int:
        """Within `writing`."""
        usage = reply.usage
        said = storable(reply.text), reply.stop.value, json.dumps(reply.logprobs)
        took = usage.calls, usage.input_tokens, usage.output_tokens, usage.cost
        added = connection.execute(_ADD_REPLY, (key, storable(model), step, *said, *took))
        connection.execute("INSERT INTO uses VALUES (?, ?)", (self.run, added.lastrowid))
        return added.lastrowid or 0

    def add_outcome(self, id: str, status: str, reason: str | None) -> None:
        self._outcomes.append((self.run, storable(id), status, reason))
        if len(self._outcomes) >= _BULK or time.monotonic() - self._flushed_at > _BULK_SECONDS:
            self.flush()

    def add_verdict(self, key: bytes, replies: Sequence[int], verdict: str) -> None:
        self._verdicts.append((key, json.dumps(sorted(set(replies))), verdict))
        if len(self._verdicts) > _BULK:
            self.flush()

    def add_report(self, report: Mapping[str, object]) -> None:
        with self.writing() as connection:
            connection.execute("INSERT OR REPLACE INTO reports VALUES (?, ?)", (self.run, json.dumps(stored(report))))

    @contextmanager
    def writing(self, status: str | None = None) -> Iterator[sqlite3.Connection]:
        """One transaction, which also brings the run's own row up to date."""
        with self.database.writing() as connection:
            yield connection
            paid = self._paid_before + self._meter.usage
            seconds = self._seconds_before + self._meter.seconds
            totals = paid.calls, paid.input_tokens, paid.output_tokens, paid.cost, seconds
            # The run is added each time, so that what it writes after it was forgotten can be forgotten in turn.
            connection.execute(_UPDATE_RUN, (*self._heading, *totals, status))

    def flush(self, status: str | None = None) -> None:
        with self.writing(status) as connection:
            connection.executemany("INSERT INTO outcomes VALUES (?, CAST(? AS TEXT), ?, ?)", self._outcomes)
            connection.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", self._verdicts)
            reused = f"[{','.join(self._reused)}]"
            connection.execute("INSERT OR IGNORE INTO uses SELECT ?, value FROM json_each(?)", (self.run, reused))
        self._outcomes, self._verdicts, self._reused, self._flushed_at = [], [], [], time.monotonic()


class Batches:
    def __init__(self, entries: RunEntries) -> None:
        self._entries = entries
        self._select = entries.database.select

    def holding(self, key: str) -> str | None:
        rows = self._select("SELECT batch FROM batched WHERE key = ?", key)
        return rows[0][0] if rows else None

    def get(self, id: str) -> sqlite3.Row | None:
        """Its `owner` is the process that is sending it. Until it has a `provider_id`, nobody knows if it arrived."""
        query = "SELECT *, (SELECT count(*) FROM batched WHERE batch = id) AS size FROM batches WHERE id = ?"
        return next(iter(self._select(query, id)), None)

    def provider_ids(self) -> set[str]:
        return {row[0] for row in self._select("SELECT provider_id FROM batches")}

    def announce(self, model: Model, requests: Mapping[str, tuple[str, str]], *, fresh: bool) -> tuple[str, set[str]]:
        """Note a batch before it is sent. Returns its id, and the keys that no other run has taken meanwhile."""
        id = secrets.token_hex(8)
        with self._entries.writing() as connection:
            heading = (id, self._entries.run, model.name, model.endpoint, time.time(), this_process())
            connection.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, NULL)", heading)
            connection.executemany(
                "INSERT OR IGNORE INTO batched SELECT ?, ?, ?, ? "
                "WHERE ? OR NOT EXISTS (SELECT 1 FROM replies WHERE key = ?)",
                ((key, id, step, outline, fresh, key) for key, (step, outline) in requests.items()),
            )
        return id, set(self.keys(id))

    def sent(self, id: str, provider_id: str | None) -> None:
        """With None, the sending is over and its end unknown."""
        self._entries.database.write("UPDATE batches SET provider_id = ?, owner = NULL WHERE id = ?", provider_id, id)

    def keys(self, id: str) -> list[str]:
        return [row[0] for row in self._select("SELECT key FROM batched WHERE batch = ?", id)]

    def take(self, connection: sqlite3.Connection, id: str, key: str) -> tuple[str, dict[str, Any]] | None:
        """A request's step and outline, once: a result that comes twice, or to two runs, is stored once."""
        query = "DELETE FROM batched WHERE key = ? AND batch = ? RETURNING step, outline"
        rows = connection.execute(query, (key.encode("ascii", "replace").decode(), id)).fetchall()
        return (rows[0][0], json.loads(rows[0][1])) if rows else None

    def close(self, id: str) -> None:
        with self._entries.writing() as connection:
            connection.execute("DELETE FROM batched WHERE batch = ?", (id,))
            connection.execute("DELETE FROM batches WHERE id = ?", (id,))
