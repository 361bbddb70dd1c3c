"""One run of a job: its id, its ledger, its usage and the models that it has opened."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable, Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from cotejar.errors import InputError, StorageError
from cotejar.ledger.database import Database
from cotejar.ledger.entries import RunEntries, Work
from cotejar.ledger.meter import Meter, meters_watched
from cotejar.messages import tr
from cotejar.model import Model, ModelSpec
from cotejar.models.registry import NO_MODEL, Opener, Pool
from cotejar.models.telemetry import run_span
from cotejar.options import RunOptions, Settings
from cotejar.util.loops import Deadline, Resident
from cotejar.util.scans import keeping_scans

if TYPE_CHECKING:
    from cotejar.models.recording import Recorder
    from cotejar.models.wrappers.budget import TotalBudget
    from cotejar.models.wrappers.ledgered import Calls
    from cotejar.models.wrappers.limits import Pace

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Host:
    """What a long-lived program, such as the service or a worker, lends to its runs. It belongs to one event loop."""

    pool: Pool = field(default_factory=Pool)
    paces: "dict[Hashable, Pace]" = field(default_factory=dict)
    database: Database | None = None  # in place of a connection for each run
    uses_ledger: bool = True
    # The run goes on under this id, and adds to what it has paid.
    run_id: str | None = None
    total_budget: "TotalBudget | None" = None
    # Its loop has requests to answer, so texts are checked on another.
    checks_apart: bool = False
    # Entered while a run waits for a model or a sandbox.
    waiting: Callable[[], AbstractContextManager[None]] = nullcontext


_host: ContextVar[Host | None] = ContextVar("host", default=None)
_resident_hosts: dict[Resident, Host] = {}


@contextmanager
def hosted_by(host: Host) -> Iterator[None]:
    token = _host.set(host)
    try:
        yield
    finally:
        _host.reset(token)


class Run(Meter):
    """Its models may be asked from any event loop. The rest belongs to the one that opened it."""

    def __init__(self, job: str, settings: Settings, host: Host | None = None) -> None:
        """Bad options and an unusable ledger or recording are refused here, before anything is paid."""
        self.settings, self.host, self.cleanup = settings, host or Host(), AsyncExitStack()
        super().__init__(self.host.run_id or new_run_id())
        if host is None:
            self.cleanup.push_async_callback(self.host.pool.aclose)
        self.loop, self.deadline = asyncio.get_running_loop(), Deadline(settings.deadline)
        self.calls: Calls | None = None
        self._has_pending = False

        # What can be refused comes first, so that such a run leaves no trace in the ledger.
        total = self.host.total_budget
        self.opener = Opener(settings, self.host.pool, has_total_cost=bool(total and "cost" in total.limits))
        main, fallback = self.opener.open(settings.model), self.opener.open(settings.fallback or NO_MODEL)
        self.recorder = _open_recorder(settings) if self.host.uses_ledger else None
        self.ledger = settings.ledger if self.host.uses_ledger else None
        database = self.ledger and (self.host.database or Database(self.ledger))
        if database and not self.host.database:
            self.cleanup.callback(database.close)
        self.entries = RunEntries(database, self, job=job, model=main.name) if database else None

        self.model = self._wrapped(main)
        self.models = [(settings.model, self.model)]
        if NO_MODEL not in (main.name, fallback.name):
            self.model.fallback = self._wrapped(fallback)
            self.model.fallback.is_fallback = True

    @property
    def counts_tokens(self) -> bool:
        """Whether a budget needs to know the most tokens that a call can take."""
        return bool(self.calls and self.calls.budget.counts_tokens)

    def open_model(self, spec: ModelSpec) -> Model:
        """Another model under the same budget and ledger, closed with the run."""
        model = next((model for named, model in self.models if named == spec), None)
        if model is None:
            self.models.append((spec, model := self._wrapped(self.opener.open(spec))))
        return model

    async def once(self, key: str, do: Callable[[], Awaitable[Work]], *, by: str, step: str) -> tuple[Work, bool]:
        """Work that needs no model, done within the deadline unless the ledger has it; and whether it had."""
        if self.entries and (work := self.entries.find_work(key, this_run_only=self.settings.fresh)):
            return work, True
        async with self.deadline.kept():
            with self.host.waiting():
                work = await do()
        if self.entries:
            self.entries.add_work(key, work, by=by, step=step)
        return work, False

    def note_outcome(self, id: str, status: str, reason: str | None = None) -> None:
        """Say what became of one input, for `runs show`. A "pending" one leaves the run marked as stopped."""
        self._has_pending |= status == "pending"
        if self.entries:
            self.entries.add_outcome(id, status, reason)

    def keep_report(self, report: Mapping[str, object]) -> None:
        """What the service's page shows of a past run. The result doesn't depend on it."""
        if self.entries:
            with suppress(StorageError):
                self.entries.add_report(report)

    async def close(self, error: BaseException | None = None) -> None:
        """Let the calls in flight reach the ledger, then say there how the run ended."""
        interrupted = isinstance(error, asyncio.CancelledError | KeyboardInterrupt)
        status = "interrupted" if interrupted else "stopped" if error or self._has_pending else "done"
        async with self.cleanup:
            try:
                if self.calls:
                    await self.calls.finish(interrupted=interrupted)
            finally:
                # The work is stored or has failed by now; a status that can't be written must not hide either.
                with suppress(StorageError):
                    if self.entries:
                        self.entries.flush(status)

    def _wrapped(self, bare: Model) -> Model:
        if bare.name == NO_MODEL:
            return bare
        from cotejar.models.wrappers.ledgered import Calls, Ledgered

        self.calls = self.calls or Calls(self)
        return Ledgered(bare, self.calls)


@asynccontextmanager
async def open_run(job: str, options: RunOptions) -> AsyncIterator[Run]:
    run = Run(job, Settings.of(options), host := _host.get())
    if host is None and (meters := meters_watched.get()) is not None:
        meters.append(run)
    with keeping_scans(run.ledger), run_span(job, run.id):
        try:
            yield run
        except BaseException as error:
            await run.close(error)
            raise
        await run.close()


def new_run_id() -> str:
    return secrets.token_hex(6)


def _open_recorder(settings: Settings) -> "Recorder | None":
    if settings.record is None:
        return None
    from cotejar.models.recording import Recorder

    if settings.ledger and os.path.realpath(settings.record) == os.path.realpath(settings.ledger):
        raise InputError(tr("--record names the ledger. A recording needs a file of its own."))
    try:
        return Recorder(settings.record)
    except StorageError as error:
        raise InputError(str(error)) from None


def run_resident(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a job under a host that lasts as long as the process. Any thread may call this, and several at once."""
    resident = Resident.current()
    host = _resident_hosts.setdefault(resident, Host())
    resident.at_exit.add(host.pool.aclose)
    with hosted_by(host):
        return resident.wait(resident.submit(coroutine))
