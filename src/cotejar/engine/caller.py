"""Sends requests to models: a few at a time, within the budget, and again where that may help."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext

from cotejar.core.errors import (
    AuthenticationFailed,
    CotejarError,
    ModelError,
    ModelUnavailable,
    NoProbabilities,
    QuotaExhausted,
)
from cotejar.core.model import Model, Reply, Request, Usage
from cotejar.engine.budget import Budget, Claim
from cotejar.engine.meter import Meter
from cotejar.engine.options import Settings
from cotejar.engine.pacing import Pace, Paces, Slots, Trial
from cotejar.engine.retry import Attempts, Backoff
from cotejar.engine.telemetry import call_span


class Caller:
    def __init__(self, settings: Settings, budget: Budget, meter: Meter, paces: Paces) -> None:
        self._settings = settings
        self._paces = paces
        self._budget = budget
        self._meter = meter
        self._all_slots = asyncio.Semaphore(settings.concurrency)
        self._slots: defaultdict[str, Slots] = defaultdict(lambda: Slots(settings.concurrency))
        self._trials: defaultdict[str, Trial] = defaultdict(Trial)
        self._backoffs: dict[tuple[str, str], Backoff] = {}
        self._stopped_by: CotejarError | None = None
        # The tasks that have a request with a model right now.
        self.sending: set[asyncio.Task[object] | None] = set()

    def stop(self, error: CotejarError) -> None:
        """Send nothing more, to any model. Calls in flight go on."""
        if self._stopped_by is None:
            self._stopped_by = error
            for backoff in self._backoffs.values():
                backoff.stop(error)

    async def call(self, model: Model, request: Request, key: str, *, wanted: Callable[[], bool]) -> Reply:
        """Get a reply. A failed attempt is repeated only while somebody still `wanted()` it."""
        try:
            return await self._call(model, request, Attempts(key), wanted)
        except (AuthenticationFailed, QuotaExhausted) as error:
            self.stop(error)
            raise
        except NoProbabilities as error:
            self._backoff_of(model).stop(error)
            raise

    async def _call(self, model: Model, request: Request, attempts: Attempts, wanted: Callable[[], bool]) -> Reply:
        backoff, slots, pace = self._backoff_of(model), self._slots[model.name], self._pace_of(model)
        claim = self._budget.claim(model, request)
        trial = self._trials[model.name] if request.needs_logprobs and not model.traits.embedded else None
        while True:
            await backoff.wait(attempts)
            async with trial.turn() if trial else nullcontext(), slots, self._all_slots:
                await self._wait_for_turn(claim, pace, backoff)
                # Another call may have failed during any of these waits.
                if not backoff.is_ready():
                    continue
                sent_at = asyncio.get_running_loop().time()
                try:
                    with backoff.sending():
                        reply = await self._attempt(model, request, claim, pace)
                except ModelUnavailable as error:
                    if error.rate_limited or self._timed_out(sent_at):
                        slots.limited(sent_at)
                    backoff.failed(attempts, error, sent_at=sent_at)
                    if not wanted():
                        raise
                except ModelError as error:
                    # The subclasses say what is wrong, and are dealt with by whoever asked.
                    if type(error) is ModelError:
                        backoff.refused(error)
                    raise
                else:
                    backoff.answered()
                    slots.answered()
                    if trial and not trial.passed:
                        _judge(trial, reply, model, backoff)
                    return reply

    def _timed_out(self, sent_at: float) -> bool:
        return asyncio.get_running_loop().time() - sent_at >= self._settings.timeout

    async def _wait_for_turn(self, claim: Claim, pace: Pace, backoff: Backoff) -> None:
        is_paced = bool(self._settings.rpm or self._settings.tpm)
        async with pace.turn if is_paced else nullcontext():
            if is_paced and backoff.is_ready():
                # A spent budget is told at once, and not after a wait for the pace.
                self._budget.has_room(claim)
                async with self._budget.until_deadline():
                    await pace.wait(claim)
            if backoff.is_ready():
                await self._budget.wait_for_room(claim)

    def _pace_of(self, model: Model) -> Pace:
        rpm, tpm = (None, None) if model.traits.embedded else (self._settings.rpm, self._settings.tpm)
        limits = model.endpoint.partition("#")[0], rpm, tpm
        if limits not in self._paces:
            self._paces[limits] = Pace(rpm, tpm)
        return self._paces[limits]

    def _backoff_of(self, model: Model) -> Backoff:
        identity = (model.name, model.endpoint)
        if identity not in self._backoffs:
            self._backoffs[identity] = Backoff(model.name, self._budget.ends_at)
            if self._stopped_by is not None:
                self._backoffs[identity].stop(self._stopped_by)
        return self._backoffs[identity]

    async def _attempt(self, model: Model, request: Request, claim: Claim, pace: Pace) -> Reply:
        used: Usage | None = None
        sent = pace.send(claim)
        self._budget.reserve(claim)
        self.sending.add(asyncio.current_task())
        try:
            # --timeout is the hosted model's own to keep, so that an embedded one can download, load and queue.
            async with self._budget.until_deadline():
                with call_span(model, request) as tell:
                    tell(reply := await model.complete(request))
        except CotejarError:
            self._meter.failed_calls += 1
            # A call that timed out may have been finished, and billed, all the same.
            if not self._timed_out(sent.at):
                used = Usage()
            raise
        else:
            used = reply.usage
            self._meter.add(model.name, used)
            return reply
        finally:
            self.sending.discard(asyncio.current_task())
            self._budget.settle(claim, used)
            pace.settle(sent, used)


def _judge(trial: Trial, reply: Reply, model: Model, backoff: Backoff) -> None:
    """Many servers leave the probabilities out without a word."""
    trial.passed = bool(reply.logprobs)
    if reply.text and not trial.passed:
        backoff.stop(NoProbabilities.of(model.name))
