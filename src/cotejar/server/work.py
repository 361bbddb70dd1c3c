"""The three kinds of job: what each keeps of its request, and how it is done."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from textwrap import shorten
from typing import Any, Self, cast

from cotejar.agent.api import acode
from cotejar.agent.task import CodeTask
from cotejar.errors import InputError, StorageError
from cotejar.extraction.job import ExtractionJob
from cotejar.inputs.dates import parse_date
from cotejar.inputs.documents.pictures import picture_format
from cotejar.inputs.objects import given_texts
from cotejar.inputs.table import LISTED_NAMES, Warn
from cotejar.labels.answers import Answers
from cotejar.messages import tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import RunOptions
from cotejar.outcome import Outcome
from cotejar.outputs.duplicates import Judge, Sameness, duplicate
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.unique import Unique
from cotejar.planner.api import aplan, checked_mission
from cotejar.planner.constraints import read_problem
from cotejar.sandbox.base import SandboxLimits
from cotejar.server.errors import Refusal
from cotejar.server.jobs import Job
from cotejar.server.replies import MOST_WARNINGS
from cotejar.server.requests import CodeRequest, ExtractRequest, PlanRequest, by_name, write_files, written
from cotejar.server.rows import JobRow, JobRows
from cotejar.server.tasks import NO_LABELS, NamedTask, completed, forms_of, taught_reader
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.util.files import scratch_folder
from cotejar.util.values import first_few

PDF = b"%PDF"
# Among a job's files, the reader that `learn` ended with.
READER = "reader"
_MOST_TEXTS = 1_000_000
_SECONDS_BETWEEN_WRITES = 0.1
_NAMED_FILES = 3
_LONGEST_NAME = 80
_TOLD = ("advice", "drift", "learning", "unchecked_note")


class Extraction(Job):
    """Its input is read into rows when it is submitted, and each start takes the pending ones."""

    kind, shape = "extract", ExtractRequest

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
        request, warnings = completed(self.database, request), list[str]()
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
        # Learning goes through every text again, so that it comes to the same reader. The replies are in the ledger.
        settling = _Settling(rows)
        texts = settling.texts(rows.each(None if request.learn else "pending"))
        with scratch_folder() if request.learn else nullcontext() as folder:
            asked: Any = {**options, "learn": request.learn, "save_reader": folder and folder / READER}
            job = ExtractionJob(task, asked)
            try:
                await job.run(texts, settling.add, unique=unique)
            finally:
                settling.write()
                if request.learn:
                    self.restart_outcomes()
            if folder and (folder / READER).exists():
                self.add_file(READER, (folder / READER).read_bytes())
                self.add_to_result(learnt=True)
        told = {name: value for name, value in job.summary.as_json().items() if name in _TOLD}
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


class _Settling:
    """Gives a run its rows, and writes their outcomes back a few at a time."""

    def __init__(self, rows: JobRows) -> None:
        self._rows = rows
        self._positions: deque[int] = deque()
        self._settled: list[tuple[int, Outcome[Any]]] = []
        self._timer: asyncio.TimerHandle | None = None

    def texts(self, rows: Iterable[JobRow]) -> Iterator[Text]:
        for row in rows:
            self._positions.append(row.position)
            yield row.outcome.text

    def add(self, outcome: Outcome[Any]) -> None:
        self._settled.append((self._positions.popleft(), outcome))
        self._timer = self._timer or asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_WRITES, self._on_time)

    def write(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._rows.settle(self._settled)
        self._settled = []

    def _on_time(self) -> None:
        # They stay for the next write, and the last one tells of the error.
        with suppress(StorageError):
            self.write()


class Coding(Job):
    kind, shape = "code", CodeRequest

    def options(self, request: CodeRequest) -> RunOptions:
        self._limits(request)
        return super().options(request)

    def receive(self, request: CodeRequest) -> None:
        files = {f"files/{name}": data for name, data in by_name(request.files).items()}
        files |= {f"checks/{name}": data for name, data in by_name(request.checks).items()}
        with written(files) as paths:
            task = CodeTask(request.instructions, _code_options(request, paths))
        self.create(task.instructions[:_LONGEST_NAME], request)
        for path, data in files.items():
            self.add_file(path, data)

    async def work(self, request: CodeRequest, options: RunOptions) -> str | None:
        with scratch_folder() as folder:
            paths, output = write_files(self.files(), folder), folder / "output"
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
    return request.model_dump(include=own) | files | {"initial_code": request.program}


class Planning(Job):
    kind, shape = "plan", PlanRequest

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
