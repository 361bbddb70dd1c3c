"""One run of a job: its id, its ledger, its usage and the models that it has opened."""

import asyncio
import atexit
import os
import secrets
import selectors
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from cotejar.errors import CotejarError, InputError, StorageError
from cotejar.ledger.crashes import Deaths, Supervisor
from cotejar.ledger.database import Database
from cotejar.ledger.entries import RunEntries, Work
from cotejar.ledger.meter import Meter, show_meter
from cotejar.messages import tr
from cotejar.model import Model, ModelSpec, Usage
from cotejar.models.hosted.providers import PROVIDERS, Tuning
from cotejar.models.registry import NO_MODEL, Pool, open_model, require_price
from cotejar.models.telemetry import run_span
from cotejar.options import RunOptions, Settings
from cotejar.util.loops import Deadline, SideLoop
from cotejar.util.scans import keeping_scans

if TYPE_CHECKING:
    from cotejar.models.recording import Recorder
    from cotejar.models.wrappers.batched import Batcher
    from cotejar.models.wrappers.budget import TotalBudget
    from cotejar.models.wrappers.limits import Paces
    from cotejar.models.wrappers.stack import Stack

T = TypeVar("T")

_SECONDS_TO_CLOSE = 10


@dataclass(frozen=True, slots=True)
class Host:
    """What a long-lived program, such as the service or a worker, lends to its runs. It belongs to one event loop."""

    pool: Pool = field(default_factory=Pool)
    paces: "Paces" = field(default_factory=dict)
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
current_host = _host.get


@contextmanager
def hosted_by(host: Host) -> Iterator[None]:
    token = _host.set(host)
    try:
        yield
    finally:
        _host.reset(token)


class Run:
    """Its models may be asked from any event loop. The rest belongs to the one that opened it."""

    def __init__(self, job: str, settings: Settings, host: Host, meter: Meter, cleanup: AsyncExitStack) -> None:
        self.id = meter.run_id
        self.settings = settings
        self.host = host
        self.loop = asyncio.get_running_loop()
        self.meter = meter
        self.entries: RunEntries | None = None
        self.deadline = Deadline(settings.deadline)
        self.until_deadline, self.overdue = self.deadline.kept, self.deadline.overdue
        self._cleanup = cleanup
        self.recorder: Recorder | None = None
        self._stack: Stack | None = None
        self._has_pending = False

        # What can be refused comes first, so that such a run leaves no trace in the ledger.
        self._opener = _Opener(settings, host)
        main, fallback = self._opener.open(settings.model), self._opener.open(settings.fallback or NO_MODEL)
        if host.uses_ledger:
            database = settings.ledger and (host.database or cleanup.enter_context(closing(Database(settings.ledger))))
            self.recorder = _open_recorder(settings)
            self.entries = RunEntries(database, meter, job=job, model=main.name) if database else None
        self.model = self._wrapped(main)
        self._models = [(settings.model, self.model)]
        if NO_MODEL not in (main.name, fallback.name):
            from cotejar.models.wrappers.base import WithFallback

            self.model = WithFallback(self.model, self._wrapped(fallback, is_fallback=True))

    @property
    def usage(self) -> Usage:
        """What this run has paid for. Ledger hits and recorded replies add nothing."""
        return self.meter.usage

    @property
    def usage_by_model(self) -> dict[str, Usage]:
        return dict(self.meter.by_model)

    @property
    def seconds(self) -> float:
        return self.meter.seconds

    @property
    def counts_tokens(self) -> bool:
        """Whether a budget needs to know the most tokens that a call can take."""
        return self._wrappers().budget.counts_tokens

    def open_model(self, spec: ModelSpec) -> Model:
        """Another model under the same budget and ledger, closed with the run."""
        model = next((model for named, model in self._models if named == spec), None)
        if model is None:
            self._models.append((spec, model := self._wrapped(self._opener.open(spec))))
        return model

    def use_batches(self) -> "Batcher":
        """From here on, requests wait for a provider's batch, where it has such a thing. The fallback's don't."""
        if not self.entries:
            raise InputError(tr("This needs a ledger. Name a file with --ledger."))
        return self._wrappers().use_batches()

    def stop_calling(self, error: CotejarError) -> None:
        """Send nothing more, to any model. Calls that are out go on."""
        if self._stack:
            self._stack.calls.stop(error)

    def resume_calling(self) -> None:
        """Try again the models that were given up. The budget stays as it is."""
        if self._stack:
            self._stack.calls.resume()

    async def once(self, key: str, do: Callable[[], Awaitable[Work]], *, by: str, step: str) -> tuple[Work, bool]:
        """Work that needs no model, done within the deadline unless the ledger has it; and whether it had."""
        if self.entries and (work := self.entries.find_work(key, this_run_only=self.settings.fresh)):
            return work, True
        async with self.until_deadline():
            with self.host.waiting():
                work = await do()
        if self.entries:
            self.entries.add_work(key, work, by=by, step=step)
        return work, False

    @contextmanager
    def supervising(self, scope: str) -> Iterator[Supervisor]:
        """For work on many texts. One that ended the process is set aside only under the same `scope`."""
        with ExitStack() as cleanup:
            ledger = self.entries.database.path if self.entries else None
            deaths = cleanup.enter_context(closing(Deaths(ledger, self.id))) if ledger else None
            loop = cleanup.enter_context(closing(SideLoop())).loop if self.host.checks_apart else None
            yield Supervisor(deaths, scope, loop)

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

    def _wrapped(self, bare: Model, *, is_fallback: bool = False) -> Model:
        return bare if bare.name == NO_MODEL else self._wrappers().wrap(bare, is_fallback=is_fallback)

    def _wrappers(self) -> "Stack":
        if self._stack is None:
            from cotejar.models.wrappers.stack import Stack

            self._stack = Stack(self, self._opener.refuse_unused, self._cleanup)
        return self._stack

    async def finish(self, error: BaseException | None) -> None:
        """Let the calls in flight reach the ledger, then say there how the run ended."""
        interrupted = isinstance(error, asyncio.CancelledError | KeyboardInterrupt)
        try:
            if self._stack:
                await self._stack.calls.finish(interrupted=interrupted)
        finally:
            # The work is stored or has failed by now; a status that can't be written must not hide either.
            with suppress(StorageError):
                stopped = error is not None or self._has_pending
                if self.entries:
                    self.entries.flush("interrupted" if interrupted else "stopped" if stopped else "done")


@asynccontextmanager
async def open_run(job: str, options: RunOptions) -> AsyncIterator[Run]:
    """Bad options and an unusable ledger or recording are refused here, before anything is paid."""
    settings = Settings.of(options)
    async with AsyncExitStack() as cleanup:
        if (host := current_host()) is None:
            host = Host()
            cleanup.push_async_callback(host.pool.aclose)
        run = Run(job, settings, host, Meter(host.run_id or new_run_id()), cleanup)
        # A host starts runs without end, so their meters are not collected.
        if current_host() is None:
            show_meter(run.meter)
        cleanup.enter_context(keeping_scans(run.entries.database.path if run.entries else None))
        cleanup.enter_context(run_span(job, run.id))
        try:
            yield run
        except BaseException as error:
            await run.finish(error)
            raise
        await run.finish(None)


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


def check_models(settings: Settings, escalate: ModelSpec | None) -> None:
    """Refuse now what a run would refuse as it opens them."""
    opener = _Opener(settings, Host())
    for spec in (settings.model, settings.fallback, escalate):
        opener.open(spec or NO_MODEL)


class _Opener:
    """Opens the models that a run names, giving each only the address, secrets and price that are meant for it."""

    def __init__(self, settings: Settings, host: Host) -> None:
        self._settings = settings
        self._pool = host.pool
        self._has_total_cost = host.total_budget is not None and host.total_budget.totals.cost is not None
        # --base-url belongs to one provider, so that another's key is never sent to that server.
        self._url_owner = _url_owner(settings.model)
        self._url_unused = _provider(settings.model) == "local" and settings.base_url is not None
        self._first_hosted: ModelSpec | None = None

    def open(self, spec: ModelSpec) -> Model:
        takes_url = _provider(spec) == self._url_owner
        base_url = self._settings.base_url if takes_url else None
        model = open_model(
            spec, base_url=base_url, timeout=self._settings.timeout, pool=self._pool, tuning=self._tuning_for(spec)
        )
        if self._settings.max_cost is not None or self._has_total_cost:
            require_price(model, "total" if self._settings.max_cost is None else "max")
        self._url_unused &= not takes_url
        return model

    def refuse_unused(self) -> None:
        """For the first request: until then, the job may still open a model that the address is meant for."""
        if self._url_unused:
            raise InputError(tr("--base-url needs the name of a model on that server: add --model openai:NAME."))
        has_own = self._settings.extra_body or self._settings.http_header
        if has_own and not self._first_hosted and _provider(self._settings.model) == "local":
            raise InputError(tr("--extra-body and --http-header are for a hosted model: add --model openai:NAME."))

    def _tuning_for(self, spec: ModelSpec) -> Tuning:
        """The key, and headers and fields that may hold secrets, go to one provider. A price is one model's."""
        settings = self._settings
        if _provider(spec) in ((self._url_owner,) if settings.base_url else PROVIDERS):
            self._first_hosted = self._first_hosted or spec
        if _provider(spec) != _provider(self._first_hosted or ""):
            is_rival = self._first_hosted not in (None, settings.model) and _provider(spec) in PROVIDERS
            if settings.api_key and is_rival:
                raise InputError(tr("api_key could be for either of two providers. Set their keys in the environment."))
            return Tuning(settings.reasoning_effort)
        price = settings.price if spec == self._first_hosted else None
        return Tuning(settings.reasoning_effort, settings.extra_body, settings.http_header, price, settings.api_key)


def options_with_model(options: RunOptions, own_model: str, model: str) -> RunOptions:
    """For a run with another model than the options were given for, less what belongs to that one."""
    changed: RunOptions = {"model": model}
    if _provider(model) != _url_owner(own_model):
        # Neither may get the other's secrets. Nor may the fallback, without its address, go to the provider's own.
        changed |= {"base_url": None, "extra_body": None, "http_header": None, "api_key": None}
        if any(map(options.get, ("base_url", "extra_body", "http_header", "api_key"))):
            changed["fallback"] = None
    if model != own_model:
        changed["price"] = None
    return options | changed


def _url_owner(main_model: ModelSpec) -> str:
    provider = _provider(main_model)
    return "openai" if provider in ("local", "replay", "function", NO_MODEL) else provider


def _provider(spec: ModelSpec) -> str:
    return "function" if callable(spec) else spec.partition(":")[0].strip().lower()


def run_resident(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a job under a host that lasts as long as the process. Any thread may call this, and several at once."""
    resident = Resident.current()
    with hosted_by(resident.host):
        return resident.wait(resident.submit(coroutine))


class Resident:
    """The process's own event loop, on a thread that any other may hand work to. A fork makes one for itself."""

    _guard = threading.RLock()
    # The last is this process's, unless its loop is closed. The others are kept, so that a fork finalises nothing.
    _made: ClassVar[list["Resident"]] = []

    def __init__(self) -> None:
        # Not epoll, which a fork shares: what it closed would no longer be heard here.
        self.loop = asyncio.SelectorEventLoop(getattr(selectors, "PollSelector", selectors.SelectSelector)())
        self.host = Host()
        self._runs: dict[Run, AsyncExitStack] = {}
        self._start()
        atexit.register(self._exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._pause, after_in_parent=self._go_on, after_in_child=self._abandon)

    @classmethod
    def current(cls) -> "Resident":
        with cls._guard:
            if not cls._made or cls._made[-1].loop.is_closed():
                cls._made.append(cls())
            return cls._made[-1]

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def wait(self, work: Future[T]) -> T:
        try:
            if threading.current_thread() is self._thread:
                raise InputError(tr("A validator can't wait for an Extractor, which would be waiting for it."))
            return work.result()
        finally:
            work.cancel()

    def open_run(self, job: str, settings: Settings) -> tuple[Run, AsyncExitStack]:
        """On its loop: a run that lasts until `close_run` or the end of the process, and what is closed with it."""
        host, cleanup = Host(), AsyncExitStack()
        cleanup.push_async_callback(host.pool.aclose)
        self._runs[run := Run(job, settings, host, Meter(new_run_id()), cleanup)] = cleanup
        return run, cleanup

    async def close_run(self, run: Run) -> None:
        if cleanup := self._runs.get(run):
            async with cleanup:
                await run.finish(None)
            self._runs.pop(run, None)

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._serve, name="cotejar", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while True:
            # These two stop a loop. The task that raised one has passed it on to its caller, and others still wait.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()
                break
        for run in self._runs:
            if run.entries:
                run.entries.database.release()

    def _pause(self) -> None:
        """Before a fork, which must inherit no lock that is held and no connection to a ledger."""
        self._guard.acquire()
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()

    def _go_on(self) -> None:
        if not self._thread.is_alive() and not self.loop.is_closed():
            self._start()
        self._guard.release()

    def _abandon(self) -> None:
        """With the loop closed, the parent's connections and tasks are left alone."""
        Resident._guard = threading.RLock()
        self.loop.set_exception_handler(lambda *_: None)
        if not self.loop.is_running():
            self.loop.close()

    def _exit(self) -> None:
        async def close() -> None:
            await asyncio.gather(*map(self.close_run, [*self._runs]), self.host.pool.aclose())

        if not self.loop.is_closed():
            with suppress(TimeoutError):
                self.submit(close()).result(_SECONDS_TO_CLOSE)
