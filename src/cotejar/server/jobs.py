"""A job in the ledger. It has the id of its run, which goes on under it after a restart."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from datetime import UTC, datetime
from typing import Any, ClassVar, cast

from cotejar.ledger.database import Database, storable
from cotejar.ledger.entries import paid_so_far
from cotejar.ledger.leases import is_alive, this_process
from cotejar.messages import Phrase, revived, stored, tr
from cotejar.options import RunOptions
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.requests import JobRequest
from cotejar.server.settings import ServiceSettings

ACTIVE = ("queued", "running")
# Its input is still being stored, and no caller knows of it.
RECEIVING = "receiving"
NO_SUCH_JOB = tr("There is no such job.")


class Job:
    """Each kind of job adds `receive` and `work`."""

    kind: ClassVar[replies.JobKind]
    shape: ClassVar[type[JobRequest]]

    def __init__(self, database: Database, settings: ServiceSettings, id: str) -> None:
        self.database, self.settings, self.id = database, settings, id

    def receive(self, request: Any) -> None:
        """Check the request and keep its input, beginning with `create`. It blocks."""
        raise NotImplementedError

    async def work(self, request: Any, options: RunOptions) -> str | None:
        """Returns what kept it from being done, if anything."""
        raise NotImplementedError

    def options(self, request: Any) -> RunOptions:
        """Asked at every start, since the operator may have allowed less meanwhile."""
        fresh: bool = request.fresh or self.settings.run.fresh
        return self.settings.options_for(request) | {"fresh": fresh}

    def create(self, name: str, request: JobRequest) -> None:
        kept = json.dumps(request.model_dump(by_alias=True, exclude={"files", "texts", "checks"}))
        self._write(
            "INSERT INTO jobs (id, kind, name, created, status, owner, request) "
            "VALUES (?, ?, CAST(? AS TEXT), ?, ?, ?, ?)",
            *(self.id, self.kind, storable(name), time.time(), RECEIVING, this_process(), kept),
        )

    def discard(self) -> None:
        with self.database.writing() as connection:
            for table, column in (("job_rows", "job"), ("job_counts", "job"), ("job_files", "job"), ("jobs", "id")):
                connection.execute(f"DELETE FROM {table} WHERE {column} = ?", (self.id,))

    def column(self, name: str) -> Any:
        """None once the job is erased."""
        return next((row[0] for row in self.database.select(f"SELECT {name} FROM jobs WHERE id = ?", self.id)), None)

    def set(self, **columns: object) -> None:
        """As JSON."""
        for name, value in columns.items():
            self._write(f"UPDATE jobs SET {name} = ? WHERE id = ?", json.dumps(stored(value)), self.id)

    @property
    def status(self) -> Any:
        return self.column("status")

    @property
    def request(self) -> Any:
        return self.shape.model_validate(json.loads(self.column("request")))

    @property
    def result(self) -> dict[str, Any]:
        return _read(self.column("result")) or {}

    def change_request(self, changes: Mapping[str, Any]) -> None:
        self.set(request=json.loads(self.column("request")) | dict(changes))

    def add_to_result(self, **more: Any) -> None:
        self.set(result=self.result | more)

    def add_file(self, name: str, content: bytes) -> None:
        self._write("INSERT OR REPLACE INTO job_files VALUES (?, ?, ?)", self.id, name, content)

    def files(self, name: str | None = None) -> dict[str, bytes]:
        """All of them, or the one of that name."""
        query = "SELECT name, content FROM job_files WHERE job = ? AND name = ifnull(?, name) ORDER BY rowid"
        return dict(map(tuple, self.database.select(query, self.id, name)))

    def move(self, old: Sequence[str], new: str, error: str | None = None) -> bool:
        """Whether the job had one of the `old` statuses."""
        return self._write(
            "UPDATE jobs SET status = ?, error = ? WHERE id = ? AND status IN (SELECT value FROM json_each(?))",
            *(new, json.dumps(stored(error)) if isinstance(error, Phrase) else error, self.id, json.dumps(old)),
        )

    def requeue(self) -> bool:
        """As running a command again does, this gives the job its whole budget anew."""
        usage, seconds = paid_so_far(self.database, self.id)
        return self._write(
            "UPDATE jobs SET status = 'queued', error = NULL, owner = ?, paid_before = ? "
            "WHERE id = ? AND status IN ('held', 'done', 'failed', 'cancelled')",
            *(this_process(), json.dumps([*astuple(usage), seconds]), self.id),
        )

    def options_left(self, request: Any) -> RunOptions:
        """Less what it has spent since a caller last started it, so that a restart gives no new budget."""
        calls, read, written, cost, seconds = json.loads(self.column("paid_before") or "[0, 0, 0, 0, 0]")
        now, elapsed = paid_so_far(self.database, self.id)
        spent = {
            "max_calls": now.calls - calls,
            "max_tokens": now.input_tokens + now.output_tokens - read - written,
            "max_cost": (now.cost or 0) - (cost or 0),
            "deadline": elapsed - seconds,
        }
        given: Any = self.options(request)
        return cast(RunOptions, given | {name: max(given[name] - spent[name], 0) for name in spent if given.get(name)})

    def start_afresh(self) -> None:
        """The replies that it has had are not used again."""
        self.change_request({"fresh": True})
        self._write("DELETE FROM uses WHERE run = ?", self.id)

    def restart_outcomes(self) -> None:
        """So that `cotejar runs show` lists each input once, however often the job was started."""
        with self.database.writing() as connection:
            connection.execute("DELETE FROM outcomes WHERE run = ?", (self.id,))
            connection.execute(
                "INSERT INTO outcomes SELECT job, json_extract(text, '$.id'), status, nullif(reason, '') FROM job_rows "
                "WHERE job = ? AND status IN ('saved', 'rejected') ORDER BY position",
                (self.id,),
            )

    def progress(self) -> dict[str, Any]:
        """The `done`, `total` and `result` of its view."""
        [(replies_used,)] = self.database.select("SELECT count(*) FROM uses WHERE run = ?", self.id)
        return {"done": replies_used, "total": None, "result": self.result or None}

    def view(self) -> replies.Job:
        query = "SELECT name, created, status, error, warnings FROM jobs WHERE id = ?"
        if not (rows := self.database.select(query, self.id)):
            raise Refusal(404, NO_SUCH_JOB)
        name, created, status, error, warnings = rows[0]
        return replies.Job.of(
            paid_so_far(self.database, self.id)[0],
            id=self.id,
            kind=self.kind,
            name=name,
            created=timestamp(created),
            status=status,
            # It is bare English where it has no other language, and in the jobs of earlier releases.
            error=_read(error) if error and error.startswith('{"$phrase"') else error,
            warnings=_read(warnings),
            **self.progress(),
        )

    def _write(self, statement: str, *parameters: object) -> bool:
        with self.database.writing() as connection:
            return connection.execute(statement, parameters).rowcount > 0


def adopt_orphans(database: Database) -> list[tuple[str, str]]:
    """The id and kind of each job that a service left unfinished, oldest first. They become this one's."""
    with database.writing() as connection:
        query = "SELECT id, kind, owner FROM jobs WHERE status IN (?, ?, ?) ORDER BY created"
        rows = connection.execute(query, (RECEIVING, *ACTIVE))
        orphans = [(id, kind) for id, kind, owner in rows if not is_alive(owner)]
        update = "UPDATE jobs SET status = replace(status, 'running', 'queued'), owner = ? WHERE id = ?"
        connection.executemany(update, [(this_process(), id) for id, _ in orphans])
    return orphans


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _read(text: str | None) -> Any:
    return json.loads(text or "null", object_hook=revived)
