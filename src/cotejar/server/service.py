"""A running service: its ledger, its models, and the queue of jobs that it works through a few at a time."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from cotejar.errors import StorageError
from cotejar.ledger.crashes import CRASHES_TO_SET_ASIDE, CrashNotes, subject_of
from cotejar.ledger.database import Database
from cotejar.ledger.leases import this_process
from cotejar.messages import tr
from cotejar.models.wrappers.budget import TotalBudget
from cotejar.options import ledger_path
from cotejar.run import Host, hosted_by, new_run_id
from cotejar.server.jobs import ACTIVE, KINDS, NO_SUCH_JOB, RECEIVING, Extraction, Job, adopt_orphans
from cotejar.server.replies import Refusal, as_refusal, busy
from cotejar.server.requests import JobRequest
from cotejar.server.settings import ServiceSettings

log = logging.getLogger(__name__)

STILL_AT_WORK = tr("The job is still at work.")
_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_BETWEEN_VIEWS = 0.1
_KEPT_TASKS = 8
_SET_ASIDE = tr(
    "The service died more than once while it worked on this job, so the job was set aside. Resume it to try again."
)


class _ForAnyThread(Database, threading.local):
    """Each thread has a connection of its own."""


class Service:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        Database(path := ledger_path(settings.options.get("ledger"))).close()  # which checks and migrates it
        self.database: Database = _ForAnyThread(path, is_checked=True)
        # The last few are kept, since a catalogue is slow to load.
        self.loaded = lru_cache(_KEPT_TASKS)(lambda id: Extraction(self.database, settings, id).load())
        total = TotalBudget(settings.totals, self.database) if settings.totals.limits else None
        self._host = Host(database=self.database, total_budget=total, checks_apart=True)
        self._started: dict[str, asyncio.Task[None]] = {}  # at work, or waiting for a turn
        self._turn = asyncio.Semaphore(settings.jobs)
        self._arriving = 0
        # Jobs under suspicion take turns, so that one can't bring the blame on another.
        self._one_suspect = asyncio.Lock()
        for id, kind in adopt_orphans(self.database):
            if (job := KINDS[kind](self.database, settings, id)).status == RECEIVING:
                job.discard()
            else:
                self._start(job)

    async def aclose(self) -> None:
        """The jobs stay as they are in the ledger, for the next start."""
        for task in self._started.values():
            task.cancel()
        await asyncio.gather(*self._started.values(), return_exceptions=True)
        await self._host.pool.aclose()
        with closing(self.database):
            release = "UPDATE jobs SET owner = NULL WHERE owner = ? AND status IN (?, ?)"
            self.database.write(release, this_process(), *ACTIVE)

    def hosting(self, **changes: Any) -> AbstractContextManager[None]:
        """Runs that are opened within it share the service's models, ledger and budget."""
        return hosted_by(replace(self._host, **changes))

    def find(self, id: str) -> Job | None:
        rows = self.database.select("SELECT kind FROM jobs WHERE id = ? AND status != ?", id, RECEIVING)
        return KINDS[rows[0][0]](self.database, self.settings, id) if rows else None

    def job(self, id: str) -> Job:
        if job := self.find(id):
            return job
        raise Refusal(404, NO_SUCH_JOB)

    async def submit(self, kind: type[Job], request: JobRequest, *, start: bool = True) -> Job:
        job = kind(self.database, self.settings, new_run_id())

        def receive() -> None:
            try:
                job.receive(request)
            except BaseException:
                job.discard()
                raise
            job.move([RECEIVING], "queued" if start else "held")

        with self.place_in_queue():
            # Stored by name, since a later operator may make another one the default.
            request.model_type, _, request.model_id = str(job.options(request)["model"]).partition(":")
            await asyncio.to_thread(receive)
        if start:
            self._start(job)
        return job

    @contextmanager
    def place_in_queue(self) -> Iterator[None]:
        most = self.settings.max_queue
        if len(self._started) + self._arriving >= self.settings.jobs + most:
            raise busy(tr("{most} jobs are waiting already. Try again when some are done.", most=most))
        self._arriving += 1
        try:
            yield
        finally:
            self._arriving -= 1

    def resume(self, job: Job) -> None:
        with self.place_in_queue():
            if job.id in self._started or not job.requeue():
                raise Refusal(409, STILL_AT_WORK)
        self._start(job)

    async def cancel(self, job: Job) -> None:
        if job.move(ACTIVE, "cancelled") and (task := self._started.get(job.id)):
            task.cancel()
            await asyncio.wait([task])

    async def wait_a_moment(self, job: Job) -> None:
        """For a moment, or until the job ends. Another service on this ledger may be working on it."""
        task = self._started.get(job.id) or asyncio.get_running_loop().create_future()
        await asyncio.wait([task], timeout=_SECONDS_BETWEEN_VIEWS)

    def _start(self, job: Job) -> None:
        self._started[job.id] = asyncio.create_task(self._run(job))
        self._started[job.id].add_done_callback(lambda _: self._started.pop(job.id))

    async def _run(self, job: Job) -> None:
        async with self._turn:
            watcher = asyncio.create_task(_watch(job, self._started[job.id]))
            try:
                if not job.move(["queued"], "running"):
                    return
                error = await self._work(job)
            except Exception as fault:
                error = str(as_refusal(fault))
            finally:
                watcher.cancel()
        # A full disk must not leave a job that has ended running for ever.
        while True:
            with suppress(StorageError):
                job.move(ACTIVE, "failed" if error else "done", error)
                break
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        log.info(tr("Job {id} failed.", id=job.id) if error else tr("Job {id} is done.", id=job.id))

    async def _work(self, job: Job) -> str | None:
        """A job that keeps ending the service is set aside, or it would be taken up again at every start."""
        with closing(CrashNotes(self.database.path, job.id)) as notes:
            error: str | None = _SET_ASIDE
            blamed = notes.blamed_on(subject := subject_of(job.id))
            # An extraction's texts are set aside one by one, until a second shows that the job is at fault.
            if blamed < CRASHES_TO_SET_ASIDE and notes.in_this_run < 2 * CRASHES_TO_SET_ASIDE:
                async with self._one_suspect if blamed else nullcontext():
                    options = job.options_left(request := job.request)
                    job.restart_outcomes()
                    waiting = nullcontext if isinstance(job, Extraction) else _take_the_blame(notes, subject)
                    with self.hosting(run_id=job.id, waiting=waiting):
                        error = await job.work(request, options)
            notes.clear(subject)
            notes.forget_run()
            return error


async def _watch(job: Job, work: asyncio.Task[None]) -> None:
    """Another service on this ledger may cancel the job, and `cotejar runs forget` may erase it."""
    while job.status in ACTIVE:  # noqa: ASYNC110
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    if not work.cancelling():
        work.cancel()


def _take_the_blame(notes: CrashNotes, subject: bytes) -> Callable[[], AbstractContextManager[None]]:
    """For a job with no texts to blame: from now on, except within what this returns."""
    waits = 0

    @contextmanager
    def waiting() -> Iterator[None]:
        nonlocal waits
        waits += 1
        notes.name(None)
        try:
            yield
            # To get an answer from a model or a sandbox is progress.
            notes.clear(subject)
        finally:
            waits -= 1
            notes.name(None if waits else subject)

    notes.name(subject)
    return waiting
