"""A request from the moment a job asks it: looked up in the ledger, sent once, and stored before its reply is used."""

import asyncio
import contextvars
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cotejar.errors import CotejarError, ModelError, ReplayMiss, StorageError
from cotejar.ledger.entries import Batches, entries_used, ledger_key
from cotejar.ledger.leases import Leases
from cotejar.messages import tr
from cotejar.model import Answer, Model, Reply, Request
from cotejar.models.wrappers.base import Wrapper
from cotejar.util.loops import on_loop

if TYPE_CHECKING:
    from cotejar.models.wrappers.retry import Backoff
    from cotejar.run import Run

# How long an interrupted run waits for replies that are already being paid for.
INTERRUPT_GRACE_SECONDS = 1.0
_IN_A_BATCH = tr("A provider's batch holds the request: collect it with --provider-batch, or pay again with --fresh.")
_OVER = tr("The run is over, so its ledger is closed.")


@dataclass(slots=True)
class Call:
    """One request on its way through the wrappers."""

    key: str
    step: str
    waiting: int = 0  # how many callers want its reply
    is_out: bool = False  # an attempt is with the model, and is being paid for
    sent_at: float = 0.0


# Each call has a task of its own, in which the wrappers find it here.
current_call: contextvars.ContextVar[Call] = contextvars.ContextVar("current_call")


class Calls:
    """The calls of one run, to all of its models. They are made on the event loop that opened it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, check_options: Callable[[], None]) -> None:
        self.loop = loop
        self.pending: dict[str, tuple[Call, asyncio.Task[Answer]]] = {}
        self._check_options = check_options
        self._stopped_by: CotejarError | None = None
        self._backoffs: list[Backoff] = []
        self._is_over = False

    def check(self) -> None:
        if self._is_over:
            # Another loop's task may ask once more before it hears that it was cancelled.
            raise StorageError(_OVER)
        self._check_options()

    def forget(self, call: Call) -> None:
        if (pending := self.pending.get(call.key)) and pending[0] is call:
            del self.pending[call.key]

    def stop(self, error: CotejarError) -> None:
        """Send nothing more, to any model. Calls that are out go on."""
        if self._stopped_by is None:
            self._stopped_by = error
            for backoff in self._backoffs:
                backoff.stop(error)

    def resume(self) -> None:
        """For a run that outlasts an outage, a key that was not valid yet or a full disk."""
        self._stopped_by = None
        for backoff in self._backoffs:
            backoff.resume()

    def govern(self, backoff: "Backoff") -> None:
        self._backoffs.append(backoff)
        if self._stopped_by is not None:
            backoff.stop(self._stopped_by)

    async def finish(self, *, interrupted: bool) -> None:
        """Let the calls that are out reach the ledger, and cancel the rest."""
        self._is_over = True
        self.stop(StorageError(_OVER))
        tasks = [task for _, task in self.pending.values()]
        try:
            if out := [task for call, task in self.pending.values() if call.is_out]:
                await asyncio.wait(out, timeout=INTERRUPT_GRACE_SECONDS if interrupted else None)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


class Ledgered(Wrapper):
    """Nothing is paid for twice: not by this run, a later one, or one that shares its ledger at the same time.

    Callers with the same request share one call, which outlasts them once it is out. That holds also in a run with no
    ledger. Any event loop may ask.
    """

    def __init__(self, wrapped: Model, run: "Run", calls: Calls, leases: Leases | None, *, is_fallback: bool) -> None:
        super().__init__(wrapped)
        self.max_output_tokens, self.concurrency = run.settings.max_output_tokens, run.settings.concurrency
        self.is_fallback = is_fallback
        # Set once its requests wait for a provider's batch, which keeps runs apart by itself.
        self.is_batched = False
        self._run, self._entries, self._calls, self._leases = run, run.entries, calls, leases
        # With no ledger, each text's share of a pack waits here until it is asked for.
        self._remembered: dict[str, Reply] = {}
        # A recording may have been edited since an earlier run read it.
        self._this_run_only = run.settings.fresh or self.traits.recorded

    async def ask(self, request: Request, *, step: str) -> Answer:
        calls = self._calls
        if asyncio.get_running_loop() is not calls.loop:
            return await on_loop(calls.loop, self.ask(request, step=step))
        calls.check()
        key = ledger_key(self, request, step)
        pending = calls.pending.get(key)
        if pending and pending[1].done():
            pending = None
        if not pending and (answer := self._find(key)):
            self._remembered.pop(key, None)
            # A long stretch of hits would otherwise keep Ctrl-C and the calls in flight waiting.
            await asyncio.sleep(0)
        else:
            call, task = pending or self._start(Call(key, step), request)
            call.waiting += 1
            try:
                answer = await asyncio.shield(task)
            finally:
                call.waiting -= 1
                if not call.waiting and not call.is_out and task.cancel():
                    calls.forget(call)
            answer = replace(answer, from_ledger=True) if pending else answer
        if answer.entry and (used := entries_used.get()) is not None:
            used.append(answer.entry)
        return answer

    async def recall(self, request: Request, *, step: str) -> Answer | None:
        if asyncio.get_running_loop() is not self._calls.loop:
            return await on_loop(self._calls.loop, self.recall(request, step=step))
        if not self.traits.recorded:
            return self._find(ledger_key(self, request, step))
        with suppress(ReplayMiss):
            return await self.ask(request, step=step)
        return None

    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        if asyncio.get_running_loop() is not self._calls.loop:
            await on_loop(self._calls.loop, self.remember(request, reply, step=step))
        elif self._entries:
            self._store(ledger_key(self, request, step), step, reply)
        else:
            self._remembered[ledger_key(self, request, step)] = reply

    def _start(self, call: Call, request: Request) -> tuple[Call, asyncio.Task[Answer]]:
        def ended(task: asyncio.Task[Answer]) -> None:
            self._calls.forget(call)
            # Reading the error keeps asyncio from logging it when nobody is left to wait for it.
            if not task.cancelled():
                task.exception()

        context = contextvars.copy_context()
        context.run(current_call.set, call)
        task = asyncio.create_task(self._obtain(call, request), context=context)
        task.add_done_callback(ended)
        self._calls.pending[call.key] = call, task
        return call, task

    async def _obtain(self, call: Call, request: Request) -> Answer:
        if not (self._entries and self._leases) or self._this_run_only or self.is_batched:
            return await self._pay(call, request)
        if Batches(self._entries).holding(call.key):
            raise ModelError(_IN_A_BATCH)
        async with self._run.deadline.kept():
            lease = await self._leases.take(call.key, self._run.settings.timeout)
        try:
            # Another run on this ledger may have got the reply meanwhile.
            return self._find(call.key) or await self._pay(call, request)
        finally:
            self._leases.release(lease)

    async def _pay(self, call: Call, request: Request) -> Answer:
        with self._run.host.waiting():
            reply = await self.wrapped.complete(request)
        return self._store(call.key, call.step, reply)

    def _find(self, key: str) -> Answer | None:
        if key in self._remembered:
            return self.answer_of(self._remembered[key], from_ledger=True)
        found = self._entries and self._entries.find(key, this_run_only=self._this_run_only)
        return self.answer_of(found[1], from_ledger=True, entry=found[0]) if found else None

    def _store(self, key: str, step: str, reply: Reply) -> Answer:
        try:
            entry = self._entries.add_reply(key, reply, model=self.name, step=step) if self._entries else None
        except StorageError as error:
            # Further replies would be paid for and lost.
            self._calls.stop(error)
            raise
        return self.answer_of(reply, entry=entry)
