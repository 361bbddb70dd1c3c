"""The wrappers that a run puts around each of its language models. A run that has none never imports this.

From the outside in: `WithFallback`, `Recorded`, `Ledgered`, `Batched`, `Retried`, `Limited`, and the provider's model.
"""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from cotejar.errors import CotejarError
from cotejar.ledger.leases import open_leases
from cotejar.model import Model
from cotejar.models.recording import Recorded
from cotejar.models.wrappers.budget import Budget
from cotejar.models.wrappers.ledgered import Calls, Ledgered
from cotejar.models.wrappers.limits import Limited, Pace
from cotejar.models.wrappers.retry import Backoff, Retried

if TYPE_CHECKING:
    from cotejar.models.wrappers.batched import Batcher
    from cotejar.run import Run


class Stack:
    """What the wrappers of one run share."""

    def __init__(self, run: "Run", check_options: Callable[[], None], cleanup: AsyncExitStack) -> None:
        self.calls = Calls(run.loop, check_options)
        self.budget = Budget(run.settings, run.deadline, run.host.total_budget)
        self._run = run
        self._leases = cleanup.enter_context(open_leases(run.entries.database.path)) if run.entries else None
        self._cleanup = cleanup
        self._all_slots = asyncio.Semaphore(run.settings.concurrency)
        self._retried: dict[tuple[str, str], Model] = {}
        self._batchable: list[Ledgered] = []
        self._batcher: Batcher | None = None

    def wrap(self, bare: Model, *, is_fallback: bool) -> Model:
        # A recording answers for nothing, and fails the same way every time.
        model = bare if bare.traits.recorded else self._with_retries(bare)
        model = Ledgered(model, self._run, self.calls, self._leases, is_fallback=is_fallback)
        if not is_fallback:
            self._batchable.append(model)
            self._batch()
        return Recorded(model, self._run.recorder, self._stop_soon) if self._run.recorder else model

    def use_batches(self) -> "Batcher":
        from cotejar.models.wrappers.batched import Batcher

        self._batcher = Batcher(self._run, self.budget, self._cleanup)
        self._batch()
        return self._batcher

    def _batch(self) -> None:
        while self._batcher and self._batchable:
            model = self._batchable.pop()
            if batched := self._batcher.wrap(model.wrapped):
                model.wrapped, model.is_batched = batched, True

    def _with_retries(self, bare: Model) -> Model:
        """One for each model, however often it is named, so that its calls pause together."""
        identity = bare.name, bare.endpoint
        if identity not in self._retried:
            backoff = Backoff(bare.name, self.budget.deadline.ends_at)
            self.calls.govern(backoff)
            limited = Limited(bare, self._run, self.budget, self._all_slots, self._pace_of(bare), backoff)
            self._retried[identity] = Retried(limited, backoff, self.calls.stop)
        return self._retried[identity]

    def _pace_of(self, model: Model) -> Pace:
        rpm, tpm = (None, None) if model.traits.embedded else (self._run.settings.rpm, self._run.settings.tpm)
        limits = model.endpoint.partition("#")[0], rpm, tpm
        if limits not in self._run.host.paces:
            self._run.host.paces[limits] = Pace(rpm, tpm)
        return self._run.host.paces[limits]

    def _stop_soon(self, error: CotejarError) -> None:
        self.calls.loop.call_soon_threadsafe(self.calls.stop, error)
