"""What a running service has open."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import replace
from typing import TypeVar, cast

from starlette.requests import Request

from cotejar.ledger.database import Database
from cotejar.ledger.history import History
from cotejar.messages import tr
from cotejar.models.wrappers.budget import TotalBudget
from cotejar.options import RunOptions, ledger_path
from cotejar.run import Host, hosted_by
from cotejar.server.errors import Refusal
from cotejar.server.jobs.lessons import Lessons
from cotejar.server.jobs.runner import Runner
from cotejar.server.jobs.store import ACTIVE, JobStore
from cotejar.server.jobs.tasks import TaskStore
from cotejar.server.jobs.uploads import task_of
from cotejar.server.requests import ExtractRequest, WithModel
from cotejar.server.settings import MAX_UPLOADS_AT_ONCE, ServiceSettings
from cotejar.task import Task

T = TypeVar("T")

_KEPT_TASKS = 8


class Service:
    def __init__(self, settings: ServiceSettings, database: Database, host: Host) -> None:
        self.settings = settings
        self.database = database
        self.jobs = JobStore(database)
        self.runner = Runner(settings, self.jobs, host)
        # An upload is held in memory while it is read.
        self.uploads = asyncio.Semaphore(MAX_UPLOADS_AT_ONCE)
        self.lessons = Lessons(database, self.in_thread)
        self._host = host
        self._extractions: dict[str, tuple[ExtractRequest, Task]] = {}

    def options_for(self, request: WithModel) -> RunOptions:
        return self.settings.run_options(self.settings.model(request.model_type, request.model_id), request.budget)

    @contextmanager
    def hosting(self, *, uses_ledger: bool) -> Iterator[None]:
        with hosted_by(replace(self._host, uses_ledger=uses_ledger)):
            yield

    async def extraction(self, id: str) -> tuple[ExtractRequest, Task]:
        """A job's request and task, without its reader. The last few are kept, since a catalogue is slow to load."""
        self.jobs.head(id, "extract")
        if not (found := self._extractions.pop(id, None)):
            request = ExtractRequest.model_validate(self.jobs.request(id) | {"reader": False})
            found = request, await asyncio.to_thread(task_of, request)
        self._extractions = dict([*self._extractions.items(), (id, found)][-_KEPT_TASKS:])
        return found

    async def erase(self, id: str) -> None:
        if self.jobs.status(id) in ACTIVE:
            raise Refusal(409, tr("The job is still at work. Cancel it first."))
        self._extractions.pop(id, None)
        self.lessons.forget(id)
        TaskStore(self.database).forget_readers(id)
        await self.in_thread(lambda database: History(database).forget_exactly([id]))

    async def in_thread(self, work: Callable[[Database], T]) -> T:
        """For what grows with a job, and would keep other requests waiting."""

        def connected() -> T:
            with closing(Database(self.database.path, is_checked=True)) as database:
                return work(database)

        return await asyncio.to_thread(connected)


@asynccontextmanager
async def open_service(settings: ServiceSettings) -> AsyncIterator[Service]:
    with closing(Database(ledger_path(settings.options.get("ledger")))) as database:
        total = TotalBudget(settings.totals, database) if settings.totals.limits else None
        host = Host(database=database, total_budget=total, checks_apart=True)
        service = Service(settings, database, host)
        try:
            yield service
        finally:
            await service.runner.close()
            await host.pool.aclose()


def service_of(request: Request) -> Service:
    return cast(Service, request.app.state.service)
