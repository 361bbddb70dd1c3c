"""A run: its id, its ledger, what it has paid, and the models that it has opened."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from typing import TYPE_CHECKING

from cotejar.core.errors import CotejarError, InputError, StorageError
from cotejar.core.model import Model, Reply, Stop, Usage
from cotejar.engine.hosting import Host, current_host
from cotejar.engine.ledger.database import Database
from cotejar.engine.ledger.entries import RunEntries, Work
from cotejar.engine.meter import Deadline, Meter, show_meter
from cotejar.engine.opened_models import Opener
from cotejar.engine.options import RunOptions, Settings
from cotejar.engine.telemetry import run_span
from cotejar.models.absent import NO_MODEL

if TYPE_CHECKING:
    from cotejar.engine.batching import Batcher
    from cotejar.engine.stack import Stack
    from cotejar.models.recording import Recorder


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
        self._opener = Opener(settings, host)
        main, fallback = self._opener.open(settings.model), self._opener.open(settings.fallback or NO_MODEL)
        if host.uses_ledger:
            database = host.database or cleanup.enter_context(closing(Database(settings.ledger)))
            self.recorder = _open_recorder(settings)
            self.entries = RunEntries(database, meter, job=job, model=main.name)
        self.model = self._wrapped(main)
        self._models = {settings.model: self.model}
        if NO_MODEL not in (main.name, fallback.name):
            from cotejar.models.wrapper import WithFallback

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

    def open_model(self, spec: str) -> Model:
        """Another model under the same budget and ledger, closed with the run."""
        if spec not in self._models:
            self._models[spec] = self._wrapped(self._opener.open(spec))
        return self._models[spec]

    def use_batches(self) -> "Batcher":
        """From here on, requests wait for a provider's batch, where it has such a thing. The fallback's don't."""
        return self._wrappers().use_batches()

    def stop_calling(self, error: CotejarError) -> None:
        """Send nothing more, to any model. Calls that are out go on."""
        if self._stack:
            self._stack.calls.stop(error)

    async def once(self, key: str, do: Callable[[], Awaitable[Work]], *, by: str, step: str) -> tuple[Work, bool]:
        """Work that needs no model, done within the deadline unless the ledger has it; and whether it had."""
        if self.entries and (work := self.entries.find_work(key, this_run_only=self.settings.fresh)):
            return work, True
        async with self.until_deadline():
            with self.host.waiting():
                work = await do()
        if self.entries:
            self.entries.add_reply(key, Reply(work.text, Stop.END), model=by, step=step, files=work.files)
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

    def _wrapped(self, bare: Model, *, is_fallback: bool = False) -> Model:
        return bare if bare.name == NO_MODEL else self._wrappers().wrap(bare, is_fallback=is_fallback)

    def _wrappers(self) -> "Stack":
        if self._stack is None:
            from cotejar.engine.stack import Stack

            self._stack = Stack(self, self._opener.refuse_unused, self._cleanup)
        return self._stack

    async def _finish(self, error: BaseException | None) -> None:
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
                    self.entries.set_status("interrupted" if interrupted else "stopped" if stopped else "done")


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
        cleanup.enter_context(run_span(job, run.id))
        try:
            yield run
        except BaseException as error:
            await run._finish(error)
            raise
        await run._finish(None)


def new_run_id() -> str:
    return secrets.token_hex(6)


def _open_recorder(settings: Settings) -> "Recorder | None":
    if settings.record is None:
        return None
    from cotejar.models.recording import Recorder

    if os.path.realpath(settings.record) == os.path.realpath(settings.ledger):
        raise InputError("--record names the ledger. A recording needs a file of its own.")
    try:
        return Recorder(settings.record)
    except StorageError as error:
        raise InputError(str(error)) from None
