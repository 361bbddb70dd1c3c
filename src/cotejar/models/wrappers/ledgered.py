"""A request from the moment a job asks it: looked up in the ledger, sent once, and stored before its reply is used.

One that must be sent goes to `Retried`, whose attempts go through `Limited`, or else waits in `Batched`.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from cotejar.errors import (
    CotejarError,
    ModelError,
    ModelUnavailable,
    PrefillRefused,
    PromptTooLong,
    ReplayMiss,
    StorageError,
)
from cotejar.ledger.entries import Batches, entries_used, ledger_key
from cotejar.ledger.leases import Leases
from cotejar.messages import tr
from cotejar.model import Answer, Model, Reply, Request
from cotejar.models.wrappers.base import Call, Wrapper
from cotejar.models.wrappers.budget import Budget
from cotejar.models.wrappers.limits import Limited
from cotejar.models.wrappers.retry import Retried
from cotejar.util.loops import cancel_all, on_loop

if TYPE_CHECKING:
    from cotejar.models.recording import Refusal
    from cotejar.models.wrappers.batched import Batched
    from cotejar.run import Run

log = logging.getLogger(__name__)

# How long an interrupted run waits for replies that are already being paid for.
INTERRUPT_GRACE_SECONDS = 1.0
_IN_A_BATCH = tr("A provider's batch holds the request: collect it with --provider-batch, or pay again with --fresh.")
_OVER = tr("The run is over, so its ledger is closed.")


class Calls:
    """What the language models of one run share. A run that has none never imports this."""

    def __init__(self, run: "Run") -> None:
        self.run = run
        self.budget = Budget(run.settings, run.deadline, run.host.total_budget)
        self.leases = Leases(run.ledger, run.settings.timeout) if run.ledger else None
        self.under_way: dict[str, Call] = {}
        self.is_over = False
        self._slots = asyncio.Semaphore(run.settings.concurrency)
        self._retried: dict[tuple[str, str], Retried] = {}

    def retried(self, model: Model) -> Retried:
        """One for each model, however often it is named, so that its calls pause together."""
        made = Retried(Limited(model, self.run, self.budget, self._slots), self.stop)
        return self._retried.setdefault((model.name, model.endpoint), made)

    def forget(self, call: Call) -> None:
        if self.under_way.get(call.key) is call:
            del self.under_way[call.key]

    def stop(self, error: CotejarError) -> None:
        """Send nothing more, to any model. Calls that are out go on."""
        for model in self._retried.values():
            model.stop(error)

    def resume(self) -> None:
        """For a run that outlasts an outage, a key that was not valid yet or a full disk."""
        for model in self._retried.values():
            model.resume()

    async def finish(self, *, interrupted: bool) -> None:
        """Let the calls that are out reach the ledger, and cancel the rest."""
        self.is_over = True
        self.stop(StorageError(_OVER))
        calls = [*self.under_way.values()]
        try:
            if out := [call.task for call in calls if call.is_out]:
                await asyncio.wait(out, timeout=INTERRUPT_GRACE_SECONDS if interrupted else None)
        finally:
            await cancel_all(call.task for call in calls)


class Ledgered(Wrapper):
    """Nothing is paid for twice: not by this run, a later one, or one that shares its ledger at the same time.

    Any event loop may ask, and the work is done on the run's. Every reply that is given out goes to `--record` too.
    """

    def __init__(self, wrapped: Model, calls: Calls) -> None:
        super().__init__(wrapped)
        self._calls, self._run, self._entries, settings = calls, calls.run, calls.run.entries, calls.run.settings
        self.max_output_tokens, self.concurrency = settings.max_output_tokens, settings.concurrency
        # A recording answers for nothing, and fails the same way every time.
        self.retried = None if self.traits.recorded else calls.retried(wrapped)
        self.batched: Batched | None = None
        # With no ledger, each text's share of a pack waits here until it is asked for.
        self._remembered: dict[str, Reply] = {}
        # A recording may have been edited since an earlier run read it.
        self._this_run_only = settings.fresh or self.traits.recorded
        self._has_fallen_back = False

    async def ask(self, request: Request, *, step: str) -> Answer:
        if asyncio.get_running_loop() is not self._run.loop:
            return await on_loop(self._run.loop, self.ask(request, step=step))
        if self._calls.is_over:
            # Another loop's task may ask once more before it hears that it was cancelled.
            raise StorageError(_OVER)
        self._run.opener.refuse_unused()
        key = ledger_key(self, request, step)
        if call := self._calls.under_way.get(key):
            answer = replace(await self._wait_for(call), from_ledger=True)
        elif found := self._find(key):
            answer = found
            self._remembered.pop(key, None)
            # A long stretch of hits would otherwise keep Ctrl-C and the calls in flight waiting.
            await asyncio.sleep(0)
        else:
            call = self._calls.under_way[key] = Call(request, step, key)
            call.task = asyncio.create_task(self._obtain(call))
            # Reading the error keeps asyncio from logging it when nobody is left to wait for it.
            call.task.add_done_callback(lambda task: task.cancelled() or task.exception())
            answer = await self._wait_for(call)
        if answer.entry and (used := entries_used.get()) is not None:
            used.append(answer.entry)
        self._record(request, answer.reply)
        return answer

    async def recall(self, request: Request, *, step: str) -> Answer | None:
        if asyncio.get_running_loop() is not self._run.loop:
            return await on_loop(self._run.loop, self.recall(request, step=step))
        if self.traits.recorded:
            with suppress(ReplayMiss):
                return await self.ask(request, step=step)
        elif answer := self._find(ledger_key(self, request, step)):
            self._record(request, answer.reply)
            return answer
        return None

    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        if asyncio.get_running_loop() is not self._run.loop:
            return await on_loop(self._run.loop, self.remember(request, reply, step=step))
        if not self._store(key := ledger_key(self, request, step), step, reply).entry:
            self._remembered[key] = reply
        return self._record(request, reply)

    async def _wait_for(self, call: Call) -> Answer:
        """Callers with the same request share one call, which outlasts them once it is out."""
        call.waiting += 1
        try:
            return await asyncio.shield(call.task)
        except (PromptTooLong, PrefillRefused) as refusal:
            # A job goes on after these two, so its replay has to meet them too.
            self._record(call.request, "too_long" if isinstance(refusal, PromptTooLong) else "no_prefill")
            raise
        finally:
            call.waiting -= 1
            if not call.waiting and not call.is_out and call.task.cancel():
                self._calls.forget(call)

    async def _obtain(self, call: Call) -> Answer:
        leases, lease = self._calls.leases, None
        try:
            # A batch keeps runs apart by itself.
            if leases and self._entries and not (self._this_run_only or self.batched):
                if Batches(self._entries).holding(call.key):
                    raise ModelError(_IN_A_BATCH)
                async with self._run.deadline.kept():
                    lease = await leases.take(call.key)
                # Another run on this ledger may have got the reply meanwhile.
                if answer := self._find(call.key):
                    return answer
            with self._run.host.waiting():
                sender = self.batched or self.retried
                reply = await (sender.send(call) if sender else self.complete(call.request))
            return self._store(call.key, call.step, reply)
        except ModelUnavailable as error:
            if self.fallback and not self._has_fallen_back:
                self._has_fallen_back = True
                log.warning(tr("{error} Falling back on {model}.", error=error, model=self.fallback.name))
            raise
        finally:
            self._calls.forget(call)
            if leases and lease is not None:
                leases.release(lease)

    def _find(self, key: str) -> Answer | None:
        if key in self._remembered:
            return self.answer_of(self._remembered[key], from_ledger=True)
        found = self._entries and self._entries.find(key, this_run_only=self._this_run_only)
        return self.answer_of(found[1], from_ledger=True, entry=found[0]) if found else None

    def _store(self, key: str, step: str, reply: Reply) -> Answer:
        try:
            entry = self._entries.add_reply(key, reply, model=self.name, step=step) if self._entries else None
        except StorageError as error:
            self._calls.stop(error)  # further replies would be paid for and lost
            raise
        return self.answer_of(reply, entry=entry)

    def _record(self, request: Request, reply: "Reply | Refusal") -> None:
        try:
            if self._run.recorder:
                self._run.recorder.add(self, request, reply)
        except StorageError as error:
            self._calls.stop(error)
            raise
