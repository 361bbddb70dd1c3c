"""Works through the queue, a few jobs at a time."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from cotejar.errors import StorageError
from cotejar.ledger.crashes import DEATHS_TO_SET_ASIDE, Deaths, subject_of
from cotejar.messages import tr
from cotejar.options import RunOptions
from cotejar.outcome import Outcome
from cotejar.run import Host, hosted_by
from cotejar.server.errors import Refusal, as_refusal, busy
from cotejar.server.jobs import coding, extraction, planning
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.store import ACTIVE, JobStore
from cotejar.server.requests import CodeRequest, ExtractRequest, JobRequest, PlanRequest
from cotejar.server.settings import ServiceSettings
from cotejar.text.message import Text

log = logging.getLogger(__name__)

_REQUESTS: dict[str, type[JobRequest]] = {"extract": ExtractRequest, "code": CodeRequest, "plan": PlanRequest}
_SECONDS_BETWEEN_LOOKS = 1.0
_SET_ASIDE = tr(
    "The service died more than once while it worked on this job, so the job was set aside. Resume it to try again."
)


class Runner:
    def __init__(self, settings: ServiceSettings, store: JobStore, host: Host) -> None:
        self._settings = settings
        self._store = store
        self._host = host
        self._waiting = deque(store.adopt_orphans())
        self._arriving = 0
        self._running: dict[str, asyncio.Task[None]] = {}
        self._is_open = True
        # Jobs under suspicion take turns, so that one can't bring the blame on another.
        self._one_suspect = asyncio.Lock()
        self._start_more()

    def options_for(self, request: JobRequest) -> RunOptions:
        """Asked at every start, since the operator may have allowed less meanwhile."""
        settings = self._settings
        options = settings.run_options(settings.model(request.model_type, request.model_id), request.budget)
        if isinstance(request, ExtractRequest) and request.escalate:
            request.escalate = settings.second_model(request.escalate, options)
        if isinstance(request, CodeRequest):
            coding.limits_of(request, settings)
        return options | {"fresh": request.fresh or settings.run.fresh}

    @contextmanager
    def place_in_queue(self) -> Iterator[None]:
        if len(self._waiting) + self._arriving >= self._settings.max_queue:
            raise busy(
                tr("{most} jobs are waiting already. Try again when some are done.", most=self._settings.max_queue)
            )
        self._arriving += 1
        try:
            yield
        finally:
            self._arriving -= 1

    def add(self, id: str) -> None:
        self._waiting.append(id)
        self._start_more()

    def resume(self, id: str) -> None:
        with self.place_in_queue():
            if id in self._running or not self._store.requeue(id):
                raise Refusal(409, tr("The job is still at work."))
        self.add(id)

    async def read(self, id: str, request: ExtractRequest, texts: list[Text]) -> list[Outcome[Any]]:
        """More texts with a job's task and model, on what is left of its budget."""
        with hosted_by(replace(self._host, run_id=id)):
            return await extraction.read(self._store, id, request, texts, self._options_left(id, request))

    async def cancel(self, id: str) -> None:
        if not self._store.move(id, ACTIVE, "cancelled"):
            return
        if id in self._waiting:
            self._waiting.remove(id)
        if task := self._running.get(id):
            task.cancel()
            await asyncio.wait([task])

    async def close(self) -> None:
        """The jobs stay as they are in the ledger, for the next start."""
        self._is_open = False
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)
        self._store.release()

    def _start_more(self) -> None:
        while self._is_open and self._waiting and len(self._running) < self._settings.jobs_at_once:
            id = self._waiting.popleft()
            self._running[id] = asyncio.create_task(self._run(id))
            self._running[id].add_done_callback(partial(self._ended, id))

    def _ended(self, id: str, _: asyncio.Task[None]) -> None:
        del self._running[id]
        self._start_more()

    async def _run(self, id: str) -> None:
        watcher = asyncio.create_task(self._watch(id))
        try:
            if not self._store.move(id, ["queued"], "running"):
                return
            error = await self._work_unless_set_aside(id)
        except Exception as fault:
            error = str(as_refusal(fault))
        finally:
            watcher.cancel()
        # A full disk must not leave a job that has ended running for ever.
        while True:
            with suppress(StorageError):
                self._store.move(id, ACTIVE, "failed" if error else "done", error)
                break
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        log.info(tr("Job {id} failed.", id=id) if error else tr("Job {id} is done.", id=id))

    async def _work_unless_set_aside(self, id: str) -> str | None:
        with closing(_Suspicion(self._store.database.path, id)) as suspicion:
            error: str | None = _SET_ASIDE
            if not suspicion.is_proved:
                async with self._one_suspect if suspicion.is_suspect else nullcontext():
                    error = await self._work(id, suspicion)
            suspicion.forget()
            return error

    async def _work(self, id: str, suspicion: "_Suspicion") -> str | None:
        request = _REQUESTS[self._store.head(id).kind].model_validate(self._store.request(id))
        options = self._options_left(id, request)
        JobRows(self._store.database, id).restart_outcomes()
        with hosted_by(replace(self._host, run_id=id, waiting=suspicion.waiting)):
            if isinstance(request, ExtractRequest):
                return await extraction.work(self._store, id, request, options)
            suspicion.take_the_blame()
            if isinstance(request, CodeRequest):
                return await coding.work(self._store, id, request, options, self._settings)
            return await planning.work(self._store, id, cast(PlanRequest, request), options)

    def _options_left(self, id: str, request: JobRequest) -> RunOptions:
        """A restart gives no new budget."""
        given = cast(dict[str, Any], self.options_for(request))
        left = {name: max(given[name] - spent, 0) for name, spent in self._store.spent(id).items() if given.get(name)}
        return cast(RunOptions, given | left)

    async def _watch(self, id: str) -> None:
        """Another service on this ledger may cancel the job, and `cotejar runs forget` may erase it."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if self._store.status(id) not in ACTIVE:
                if not self._running[id].cancelling():
                    self._running[id].cancel()
                return


class _Suspicion:
    """Sets aside a job that keeps ending the service, which would otherwise take it up again at every start."""

    def __init__(self, ledger: Path, job: str) -> None:
        self._deaths = Deaths(ledger, job)
        self._subject = subject_of(job)
        self._is_named = False
        self._waits = 0

    @property
    def is_suspect(self) -> bool:
        return self._deaths.blamed_on(self._subject) > 0

    @property
    def is_proved(self) -> bool:
        """An extraction's texts are set aside one by one, until a second shows that the job is at fault."""
        blamed = self._deaths.blamed_on(self._subject)
        return blamed >= DEATHS_TO_SET_ASIDE or self._deaths.in_this_run >= 2 * DEATHS_TO_SET_ASIDE

    def take_the_blame(self) -> None:
        """For a job with no texts to blame: from now on, unless it is waiting."""
        self._is_named = True
        self._name()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a model or a sandbox. To get an answer is progress, which clears the job."""
        self._waits += 1
        self._name()
        try:
            yield
            self._deaths.clear(self._subject)
        finally:
            self._waits -= 1
            self._name()

    def forget(self) -> None:
        self._deaths.clear(self._subject)
        self._deaths.forget_run()

    def close(self) -> None:
        self._deaths.close()

    def _name(self) -> None:
        self._deaths.name(self._subject if self._is_named and not self._waits else None)
