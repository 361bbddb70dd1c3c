"""What one run reads from the ledger and writes to it."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field

from cotejar.core.keys import request_key
from cotejar.core.model import Model, Reply, Request, Stop, Usage
from cotejar.engine.ledger.database import Database, storable
from cotejar.engine.meter import Meter


@dataclass(frozen=True, slots=True)
class Work:
    """What something other than a model answered, such as a sandbox. It is stored and erased as a reply is."""

    text: str = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)


def ledger_key(model: Model, request: Request, step: str) -> str:
    """Part of the stored format: a change here would make every reply be paid for again."""
    parts = [model.name, model.endpoint, model.traits.recorded, step, request_key(request)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class RunEntries:
    """Every method has committed by the time it returns, and none can be cancelled half way."""

    def __init__(self, database: Database, meter: Meter, *, job: str, model: str) -> None:
        self._database = database
        self._meter = meter
        self._run = meter.run_id
        self._heading = (meter.run_id, job, storable(model), time.time())
        self._began = time.monotonic()
        self.set_status("unfinished")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def find(self, key: str, *, this_run_only: bool) -> tuple[Reply, bool] | None:
        """The newest reply under `key`, and whether this is the run's first use of it."""
        row = self._use(key, this_run_only)
        if row is None:
            return None
        usage = Usage(row["calls"], row["input_tokens"], row["output_tokens"], row["cost"])
        logprobs = tuple((piece, logprob) for piece, logprob in json.loads(row["logprobs"]))
        return Reply(row["text"], Stop(row["stop"]), usage, logprobs), not row["used"]

    def find_work(self, key: str, *, this_run_only: bool) -> Work | None:
        row = self._use(key, this_run_only)
        if row is None:
            return None
        with self._database.reading() as connection:
            files = connection.execute("SELECT name, content FROM files WHERE reply = ? ORDER BY rowid", (row["id"],))
            return Work(row["text"], {file["name"]: file["content"] for file in files})

    def _use(self, key: str, this_run_only: bool) -> sqlite3.Row | None:
        with self._database.reading() as connection:
            row: sqlite3.Row | None = connection.execute(
                "SELECT *, EXISTS (SELECT 1 FROM uses WHERE run = :run AND reply = replies.id) AS used FROM replies "
                "WHERE key = :key AND (used OR NOT :own) ORDER BY id DESC LIMIT 1",
                {"run": self._run, "key": key, "own": this_run_only},
            ).fetchone()
        if row is not None and not row["used"]:
            with self._writing() as connection:
                connection.execute("INSERT INTO uses VALUES (?, ?)", (self._run, row["id"]))
        return row

    def add_reply(
        self, key: str, reply: Reply, *, model: str, step: str, files: Mapping[str, bytes] | None = None
    ) -> None:
        usage = reply.usage
        with self._writing() as connection:
            added = connection.execute(
                "INSERT INTO replies (key, model, step, text, stop, logprobs, calls, input_tokens, output_tokens, "
                "cost) VALUES (?, CAST(? AS TEXT), ?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?)",
                (
                    *(key, storable(model), step),
                    *(storable(reply.text), reply.stop.value, json.dumps(reply.logprobs)),
                    *(usage.calls, usage.input_tokens, usage.output_tokens, usage.cost),
                ),
            )
            connection.execute("INSERT INTO uses VALUES (?, ?)", (self._run, added.lastrowid))
            connection.executemany(
                "INSERT INTO files VALUES (?, ?, ?)", ((added.lastrowid, *file) for file in (files or {}).items())
            )
            self._save_totals(connection)

    def add_outcome(self, id: str, status: str, reason: str | None) -> None:
        with self._writing() as connection:
            connection.execute(
                "INSERT INTO outcomes VALUES (?, CAST(? AS TEXT), ?, ?)", (self._run, storable(id), status, reason)
            )

    def set_status(self, status: str) -> None:
        with self._writing() as connection:
            connection.execute("UPDATE runs SET status = ? WHERE id = ?", (status, self._run))
            self._save_totals(connection)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._database.writing() as connection:
            # Each time, so that what a run writes after it was forgotten can be listed and forgotten in turn.
            connection.execute(
                "INSERT OR IGNORE INTO runs (id, job, model, started) VALUES (?, ?, CAST(? AS TEXT), ?)", self._heading
            )
            yield connection

    def _save_totals(self, connection: sqlite3.Connection) -> None:
        connection.execute(
            "UPDATE runs SET calls = ?, input_tokens = ?, output_tokens = ?, cost = ?, seconds = ? WHERE id = ?",
            (*astuple(self._meter.usage), self.seconds, self._run),
        )
