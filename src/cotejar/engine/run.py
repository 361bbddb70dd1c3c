"""The one gateway to a model: ledger first, then a call within the budget, whose reply is stored before it is used."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cotejar.core.errors import InputError, ModelError, PrefillRefused, PromptTooLong, ReplayMiss, StorageError
from cotejar.core.model import Model, Reply, Request, Stop, Usage
from cotejar.engine.budget import Budget
from cotejar.engine.caller import Caller
from cotejar.engine.gateway import Answer, Gateway
from cotejar.engine.hosting import Host, current_host
from cotejar.engine.ledger.batches import Batches
from cotejar.engine.ledger.database import Database
from cotejar.engine.ledger.entries import RunEntries, Work, ledger_key
from cotejar.engine.ledger.leases import Leases, open_leases
from cotejar.engine.meter import Meter, start_meter
from cotejar.engine.opened_models import OpenedModels
from cotejar.engine.options import RunOptions, Settings
from cotejar.engine.shelved import Shelved
from cotejar.engine.side_loop import on_loop
from cotejar.engine.telemetry import run_span
from cotejar.models.replay import Recorder

if TYPE_CHECKING:
    from cotejar.engine.batching import Batcher

# How long an interrupted run waits for replies that are already being paid for.
INTERRUPT_GRACE_SECONDS = 1.0
_OVER = "The run is over, so its ledger is closed."

# Where it is set, it gets the ledger id of every reply that the task, or one that it starts, is given.
entries_used: ContextVar[list[int] | None] = ContextVar("entries_used", default=None)


@dataclass(slots=True)
class _Call:
    """A request on its way, and how many callers wait for it."""

    task: asyncio.Task[Answer]
    waiting: int = 0


@dataclass(frozen=True, slots=True)
class _Ledger:
    entries: RunEntries
    leases: Leases
    recorder: Recorder | None


class Run(Gateway):
    """What `Gateway` offers may be awaited from any event loop. The rest belongs to the one that opened it."""

    def __init__(
        self,
        settings: Settings,
        models: OpenedModels,
        budget: Budget,
        meter: Meter,
        host: Host,
        ledger: "_Ledger | None",
    ) -> None:
        super().__init__(models.main, models.fallback, settings.concurrency, settings.max_output_tokens)
        self.id = meter.run_id
        self.budget = budget
        # Where it is set, the requests for its models wait for a provider's batch.
        self.batcher: Batcher | None = None
        # Told of each answer: its step, and the seconds that it was waited for.
        self.on_answer: Callable[[str, Answer, float], None] = lambda *_: None
        self.until_deadline = budget.until_deadline
        self.settings = settings
        self.entries = ledger.entries if ledger else None
        self.host = host
        self._loop = asyncio.get_running_loop()
        self._models = models
        self._caller = Caller(settings, budget, meter, host.paces)
        self.meter = meter
        self.stop_calling = self._caller.stop
        self._leases = ledger.leases if ledger else None
        self._recorder = ledger.recorder if ledger else None
        self._calls: dict[str, _Call] = {}
        self._has_pending = False
        self._is_over = False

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

    def open_model(self, spec: str) -> Model:
        return self._models.open(spec)

    async def ask(self, request: Request, *, step: str, model: Model | None = None) -> Answer:
        if asyncio.get_running_loop() is not self._loop:
            return await on_loop(self._loop, self.ask(request, step=step, model=model))
        began = time.monotonic()
        answer = await self._ask(request, step, model or self.model)
        if (used := entries_used.get()) is not None and answer.entry:
            used.append(answer.entry)
        self.on_answer(step, answer, time.monotonic() - began)
        return answer

    async def _ask(self, request: Request, step: str, model: Model) -> Answer:
        if self._is_over:
            # Another loop's task may ask once more before it hears that it was cancelled.
            raise StorageError(_OVER)
        self._models.refuse_unused_url()
        if isinstance(model, Shelved):
            return model.given(self._stored(request, step, model))
        key = ledger_key(model, request, step)
        call = self._calls.get(key)
        shared = call is not None
        if call is None:
            if answer := self._find(key, model, request):
                # A long stretch of hits would otherwise keep Ctrl-C and the calls in flight waiting.
                await asyncio.sleep(0)
                return answer
            call = self._calls[key] = _Call(asyncio.create_task(self._obtain(key, model, request, step)))
            # Reading the error keeps asyncio from logging it when nobody is left to wait for it.
            call.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        call.waiting += 1
        try:
            answer = await asyncio.shield(call.task)
            return replace(answer, from_ledger=True) if shared else answer
        finally:
            call.waiting -= 1
            # A request that is out is being paid for, so it goes on to the ledger even if nobody waits.
            if not call.waiting and call.task not in self._caller.sending and call.task.cancel():
                del self._calls[key]

    async def recall(self, request: Request, *, step: str, model: Model | None = None) -> Answer | None:
        if asyncio.get_running_loop() is not self._loop:
            return await on_loop(self._loop, self.recall(request, step=step, model=model))
        model = model or self.model
        if not model.traits.recorded:
            return self._stored(request, step, model)
        with suppress(ReplayMiss):
            return await self._ask(request, step, model)
        return None

    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        if asyncio.get_running_loop() is not self._loop:
            return await on_loop(self._loop, self.remember(request, reply, step=step))
        self._store(ledger_key(self.model, request, step), self.model, request, reply, step)
        return None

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

    def _stored(self, request: Request, step: str, model: Model) -> Answer | None:
        key = ledger_key(model.as_stored if isinstance(model, Shelved) else model, request, step)
        return self._find(key, model, request)

    def _find(self, key: str, model: Model, request: Request) -> Answer | None:
        # A recording may have been edited since an earlier run read it.
        own = self.settings.fresh or model.traits.recorded
        found = self.entries.find(key, this_run_only=own) if self.entries else None
        if found is None:
            return None
        if found.is_first_use and self._recorder:
            self._recorder.add(model, request, found.reply)
        return self._answer(model, found.reply, found.id, from_ledger=True)

    async def _obtain(self, key: str, model: Model, request: Request, step: str) -> Answer:
        call = self._calls[key]

        async def call_and_store() -> Answer:
            with self.host.waiting():
                reply = await self._caller.call(model, request, key, wanted=lambda: call.waiting > 0)
            return self._store(key, model, request, reply, step)

        try:
            if model.traits.recorded:
                return self._store(key, model, request, await model.complete(request), step)
            if self.batcher and self.batcher.takes(model):
                return await self.batcher.answer(model, request, key, step, call_and_store)
            if self.entries and not self.settings.fresh and Batches(self.entries, self.id).holding(key):
                raise ModelError(
                    "A provider's batch holds the request: collect it with --provider-batch, or pay again with --fresh."
                )
            async with AsyncExitStack() as lease:
                if self._leases and not self.settings.fresh:
                    async with self.until_deadline():
                        await lease.enter_async_context(self._leases.hold(key, self.settings.timeout))
                    # Another run on this ledger may have got the reply meanwhile.
                    if answer := self._find(key, model, request):
                        return answer
                return await call_and_store()
        except (PromptTooLong, PrefillRefused) as refusal:
            # Jobs act on these two, so a replay has to meet them again.
            if self._recorder:
                self._recorder.add_refusal(model, request, refusal)
            raise
        finally:
            if self._calls.get(key) is call:
                del self._calls[key]

    def _store(self, key: str, model: Model, request: Request, reply: Reply, step: str) -> Answer:
        try:
            entry = self.entries.add_reply(key, reply, model=model.name, step=step) if self.entries else None
            if self._recorder:
                self._recorder.add(model, request, reply)
        except StorageError as error:
            # Further replies would be paid for and lost.
            self._caller.stop(error)
            raise
        return self._answer(model, reply, entry, from_ledger=False)

    def _answer(self, model: Model, reply: Reply, entry: int | None, *, from_ledger: bool) -> Answer:
        return Answer(reply, model.name, model is self._models.fallback, model.traits.recorded, from_ledger, entry)

    async def _finish(self, error: BaseException | None) -> None:
        """Let the calls in flight reach the ledger, then say there how the run ended."""
        self._is_over = True
        interrupted = isinstance(error, asyncio.CancelledError | KeyboardInterrupt)
        self._caller.stop(StorageError(_OVER))
        tasks = [call.task for call in self._calls.values()]
        try:
            if in_flight := [task for task in tasks if task in self._caller.sending]:
                await asyncio.wait(in_flight, timeout=INTERRUPT_GRACE_SECONDS if interrupted else None)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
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
        budget = Budget(settings, host.total_budget)
        models = OpenedModels(settings, budget, host.pool)
        if host.uses_ledger:
            database = host.database or cleanup.enter_context(closing(Database(settings.ledger)))
            recorder = _open_recorder(settings)
        # A host starts runs without end, so their meters are not collected.
        meter, ledger = (Meter if current_host() else start_meter)(host.run_id or new_run_id()), None
        if host.uses_ledger:
            entries = RunEntries(database, meter, job=job, model=models.main.name)
            ledger = _Ledger(entries, cleanup.enter_context(open_leases(database.path)), recorder)
        run = Run(settings, models, budget, meter, host, ledger)
        cleanup.enter_context(run_span(job, run.id))
        try:
            yield run
        except BaseException as error:
            await run._finish(error)
            raise
        await run._finish(None)


def new_run_id() -> str:
    return secrets.token_hex(6)


def _open_recorder(settings: Settings) -> Recorder | None:
    if settings.record is None:
        return None
    if os.path.realpath(settings.record) == os.path.realpath(settings.ledger):
        raise InputError("--record names the ledger. A recording needs a file of its own.")
    try:
        return Recorder(settings.record)
    except StorageError as error:
        raise InputError(str(error)) from None
