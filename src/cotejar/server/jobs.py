"""The three kinds of job: what the ledger keeps of each, and how it is done."""

import asyncio
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import astuple, replace
from itertools import chain, islice
from pathlib import Path
from textwrap import shorten
from typing import Any, ClassVar, Self, cast

from cotejar import InputError, Outcome, RunOptions, SandboxLimits, Text, acode
from cotejar.agent.task import CodeTask
from cotejar.extraction.job import ExtractionJob
from cotejar.inputs.dates import parse_date
from cotejar.inputs.formats import picture_format
from cotejar.inputs.objects import given_texts
from cotejar.inputs.table import LISTED_NAMES, Warn
from cotejar.labels.answers import Answers
from cotejar.ledger.database import Database, storable
from cotejar.ledger.entries import paid_so_far
from cotejar.ledger.leases import is_alive, this_process
from cotejar.messages import Phrase, revived, stored, tr
from cotejar.models.registry import NO_MODEL
from cotejar.outputs.duplicates import Judge, Sameness, duplicate
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.unique import Unique
from cotejar.planner.api import aplan, checked_mission
from cotejar.planner.constraints import read_problem
from cotejar.server import replies
from cotejar.server.replies import MOST_WARNINGS, Refusal
from cotejar.server.requests import CodeRequest, ExtractRequest, JobRequest, PlanRequest, by_name, on_disk, write_files
from cotejar.server.rows import JobRows
from cotejar.server.settings import ServiceSettings
from cotejar.server.tasks import NO_LABELS, NamedTask, forms_of, taught_reader, with_kept_fields
from cotejar.task import Task
from cotejar.util.files import scratch_folder
from cotejar.util.values import first_few

ACTIVE = ("queued", "running")
# Its input is still being stored, and no caller knows of it.
RECEIVING = "receiving"
NO_SUCH_JOB = tr("There is no such job.")
PDF = b"%PDF"
# Among a job's files, the reader that `learn` ended with.
READER = "reader"
_MOST_TEXTS = 1_000_000
_NAMED_FILES = 3
_LONGEST_NAME = 80
_FROM_THE_SUMMARY = ("advice", "drift", "learning", "unchecked_note")


class Job:
    """It has the id of its run, which goes on under it after a restart. Each kind adds `receive` and `work`."""

    kind: ClassVar[replies.JobKind]
    request_type: ClassVar[type[JobRequest]]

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
        self.database.write(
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
            self.database.write(f"UPDATE jobs SET {name} = ? WHERE id = ?", json.dumps(stored(value)), self.id)

    @property
    def status(self) -> Any:
        return self.column("status")

    @property
    def request(self) -> Any:
        return self.request_type.model_validate(json.loads(self.column("request")))

    @property
    def result(self) -> dict[str, Any]:
        return _revived_json(self.column("result")) or {}

    def change_request(self, **changes: Any) -> None:
        self.set(request=json.loads(self.column("request")) | changes)

    def add_to_result(self, **more: Any) -> None:
        self.set(result=self.result | more)

    def add_file(self, name: str, content: bytes) -> None:
        self.database.write("INSERT OR REPLACE INTO job_files VALUES (?, ?, ?)", self.id, name, content)

    def file(self, name: str) -> bytes | None:
        rows = self.database.select("SELECT content FROM job_files WHERE job = ? AND name = ?", self.id, name)
        return rows[0][0] if rows else None

    def move(self, old: Sequence[str], new: str, error: str | None = None, **columns: object) -> bool:
        """From one of the `old` statuses, if the job has one, to the `new`. Returns whether it had."""
        columns |= {"status": new, "error": json.dumps(stored(error)) if isinstance(error, Phrase) else error}
        changes = ", ".join(f"{name} = ?" for name in columns)
        update = f"UPDATE jobs SET {changes} WHERE id = ? AND status IN (SELECT value FROM json_each(?))"
        with self.database.writing() as connection:
            return connection.execute(update, (*columns.values(), self.id, json.dumps(old))).rowcount > 0

    def requeue(self) -> bool:
        """As running a command again does, this gives the job its whole budget anew."""
        usage, seconds = paid_so_far(self.database, self.id)
        paid = json.dumps([*astuple(usage), seconds])
        return self.move(["held", "done", "failed", "cancelled"], "queued", owner=this_process(), paid_before=paid)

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
        self.change_request(fresh=True)
        self.database.write("DELETE FROM uses WHERE run = ?", self.id)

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
            created=created,
            status=status,
            # It is bare English where it has no other language, and in the jobs of earlier releases.
            error=_revived_json(error) if error and error.startswith('{"$phrase"') else error,
            warnings=_revived_json(warnings),
            **self.progress(),
        )


class Extraction(Job):
    """Its input is read into rows when it is submitted, and each start takes the pending ones."""

    kind, request_type = "extract", ExtractRequest

    def load(self) -> Self:
        """Gives it `given`, its request, and `task`, both without a reader. It blocks."""
        self.given: ExtractRequest = self.request.model_copy(update={"reader": False})
        self.task = self.given.as_task()
        return self

    @property
    def rows(self) -> JobRows:
        return JobRows(self.database, self.id)

    @property
    def answers(self) -> Answers:
        return Answers(self.database, self.task, self.id)

    def progress(self) -> dict[str, Any]:
        result = self.result | self.rows.counts()
        return {"done": result["texts"] - result["pending"], "total": result["texts"], "result": result}

    def options(self, request: ExtractRequest) -> RunOptions:
        options = super().options(request)
        request.escalate = request.escalate and self.settings.second_model(request.escalate, options)
        return options

    def receive(self, request: ExtractRequest) -> None:
        request, warnings = with_kept_fields(self.database, request), list[str]()
        self.task = request.as_task()
        TableLayout.of(self.task, request.kept_columns)  # which refuses columns that clash
        labels = self.answers.store
        if request.model_type == NO_MODEL and not request.reader:
            raise InputError(tr("`modelType` none leaves nobody to read the texts. Add a `reader`."))
        if request.reader is True and labels.is_empty:
            raise InputError(NO_LABELS)
        files = first_few([file.base_name for file in request.files], _NAMED_FILES)
        self.create(" · ".join(filter(None, [request.task, files])), request)
        day = request.reference_date and parse_date(request.reference_date, request.date_order, "referenceDate")
        pasted = given_texts([one if isinstance(one, str) else one.model_dump() for one in request.texts], day or None)
        with closing(request.texts_in_files(warnings.append)) as read:
            self._add_rows(islice(chain(read, pasted), min(request.limit or 10**9, _MOST_TEXTS + 1)), warnings.append)
        if request.task:
            NamedTask(self.database, labels.name).redefine(request)
        # To show a record on its page.
        for name, data in by_name(request.files).items():
            if data.startswith(PDF) or picture_format(data[:16]):
                self.add_file(f"documents/{name}", data)
        result = forms_of(self.task) | request.model_dump(include={"limit", "keep_doubtful"})
        result |= {"task": labels.name, "reader": request.reader is True}
        self.set(result=result, warnings=warnings[:MOST_WARNINGS])

    def _add_rows(self, texts: Iterable[Text], warn: Warn) -> None:
        """As the command does, it leaves out a text that comes twice, and holds one that may."""
        held: list[tuple[int, Outcome[Any]]] = []
        repeated: list[str] = []

        def distinct() -> Iterator[Text]:
            for at, (text, verdict, other) in enumerate(Judge().judged(texts)):
                if other and verdict is Sameness.SAME:
                    repeated.append(f"{text.id} ({other.id})")
                    continue
                if other:
                    held.append((at - len(repeated), duplicate(text, other.id)))
                yield text

        count = self.rows.add(distinct(), self.answers) + len(repeated)
        if not 0 < count <= _MOST_TEXTS:
            limit = tr("A job takes from 1 to {most:,} texts, in `files` or `texts`.", most=_MOST_TEXTS)
            too_many = tr("There are over a million messages. Split them.")
            raise InputError(limit.on_page(too_many if count else tr("There is no message: the files are empty.")))
        self.rows.settle(held)
        if repeated:
            which = first_few(repeated, LISTED_NAMES)
            warn(tr("{count:,} message(s) come twice and are read once: {which}.", count=len(repeated), which=which))

    async def work(self, request: ExtractRequest, options: RunOptions) -> str | None:
        task, rows = await asyncio.to_thread(self._with_reader, request), self.rows
        let_in = self.result.get("let_in", ())  # the texts that a person said are no duplicates
        unique = Unique(task.schema, lambda text: text.id in let_in)
        for row in rows.each("saved") if task.schema.unique and not request.learn else ():
            for record in row.outcome.records:
                unique.note(record.data, row.outcome.id, row.outcome.text.identity)
        with scratch_folder() if request.learn else nullcontext() as folder:
            asked: Any = {**options, "learn": request.learn, "save_reader": folder and folder / READER}
            job = ExtractionJob(task, asked)
            try:
                # Learning reads every text again, so that it comes to the same reader. The replies are in the ledger.
                with rows.settling(None if request.learn else "pending") as (texts, settle):
                    await job.run(texts, settle, unique=unique)
            finally:
                if request.learn:
                    self.restart_outcomes()
            if folder and (folder / READER).exists():
                self.add_file(READER, (folder / READER).read_bytes())
                self.add_to_result(learnt=True)
        told = {name: value for name, value in job.summary.as_json().items() if name in _FROM_THE_SUMMARY}
        self.add_to_result(**told, **({"read_by": rows.read_by()} if request.reader or request.learn else {}))
        # A person may have answered meanwhile for the text that failed.
        return job.summary.pending_cause if rows.counts()["pending"] else None

    async def read(self, texts: list[Text]) -> list[Outcome[Any]]:
        """Texts that are no rows of the job, on what is left of its budget."""
        options, outcomes = self.options_left(request := self.request), list[Outcome[Any]]()
        task = await asyncio.to_thread(self._with_reader, request)
        await ExtractionJob(task, cast(Any, options)).run(texts, outcomes.append)
        return outcomes

    def _with_reader(self, request: ExtractRequest) -> Task:
        task = request.as_task()
        if request.reader is True:
            return replace(task, reader=taught_reader(self.database, task, request, self.id))
        return task


class Coding(Job):
    kind, request_type = "code", CodeRequest

    def options(self, request: CodeRequest) -> RunOptions:
        self._limits(request)
        return super().options(request)

    def receive(self, request: CodeRequest) -> None:
        files = {f"files/{name}": data for name, data in by_name(request.files).items()}
        files |= {f"checks/{name}": data for name, data in by_name(request.checks).items()}
        with on_disk(files) as paths:
            task = CodeTask(request.instructions, _code_options(request, paths))
        self.create(task.instructions[:_LONGEST_NAME], request)
        for path, data in files.items():
            self.add_file(path, data)

    async def work(self, request: CodeRequest, options: RunOptions) -> str | None:
        files = self.database.select("SELECT name, content FROM job_files WHERE job = ? ORDER BY rowid", self.id)
        with scratch_folder() as folder:
            paths, output = write_files(dict(map(tuple, files)), folder), folder / "output"
            own = _code_options(request, paths)
            own |= {"sandbox": self.settings.sandbox, "limits": self._limits(request), "output_dir": output}
            result = await acode(request.instructions, **own, **options)
        names = [path.relative_to(output).as_posix() for path in result.files]
        self.set(result=result.to_json() | {"files": names, "response": result.response.replace(f"{output}/", "")})
        return None if result.status == "success" else result.response

    def _limits(self, request: CodeRequest) -> SandboxLimits:
        if not self.settings.enable_code:
            raise Refusal(403, tr("The code agent is off. The operator turns it on with --enable-code."))
        most = self.settings.limits
        asked: Any = {"seconds": request.sandbox_timeout, "memory_mb": request.sandbox_memory}
        limits = replace(most, **{name: value for name, value in asked.items() if value is not None})
        if limits.seconds > most.seconds or limits.memory_mb > most.memory_mb:
            message = tr("This service gives a program {seconds:g} s and {megabytes} MB at most.")
            raise Refusal(403, message.format(seconds=most.seconds, megabytes=most.memory_mb))
        return limits


def _code_options(request: CodeRequest, paths: list[Path]) -> Any:
    own = {"language", "max_iterations", "output_schema", "expect_files", "review", "agree", "mask"}
    files = {kind: [path for path in paths if path.parent.name == kind] for kind in ("files", "checks")}
    # With a line break it is code, and never the name of a file.
    program = request.initial_code and request.initial_code + "\n"
    return request.model_dump(include=own) | files | {"initial_code": program}


class Planning(Job):
    kind, request_type = "plan", PlanRequest

    def receive(self, request: PlanRequest) -> None:
        mission = checked_mission(request.mission, request.own_options)
        if request.constraints is not None:
            read_problem(request.constraints)
        self.create(shorten(mission, _LONGEST_NAME, placeholder="…"), request)

    async def work(self, request: PlanRequest, options: RunOptions) -> str | None:
        result = await aplan(request.mission, **request.own_options, **options)
        self.set(result=result.to_json() | {"markdown": result.to_markdown(), "mission": request.mission})
        return result.error


KINDS: dict[str, type[Job]] = {job.kind: job for job in (Extraction, Coding, Planning)}


def adopt_orphans(database: Database) -> list[tuple[str, str]]:
    """The id and kind of each job that a service left unfinished, oldest first. They become this one's."""
    with database.writing() as connection:
        query = "SELECT id, kind, owner FROM jobs WHERE status IN (?, ?, ?) ORDER BY created"
        rows = connection.execute(query, (RECEIVING, *ACTIVE))
        orphans = [(id, kind) for id, kind, owner in rows if not is_alive(owner)]
        update = "UPDATE jobs SET status = replace(status, 'running', 'queued'), owner = ? WHERE id = ?"
        connection.executemany(update, [(this_process(), id) for id, _ in orphans])
    return orphans


def _revived_json(text: str | None) -> Any:
    return json.loads(text or "null", object_hook=revived)
