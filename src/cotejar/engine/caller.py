"""Sends requests to models: a few at a time, within the budget, and again where that may help."""

import asyncio
from collections.abc import Callable

from cotejar.core.errors import (
    AuthenticationFailed,
    CotejarError,
    ModelError,
    ModelUnavailable,
    QuotaExhausted,
)
from cotejar.core.model import Model, Reply, Request, Usage
from cotejar.engine.budget import Budget, Claim
from cotejar.engine.meter import Meter
from cotejar.engine.options import Settings
from cotejar.engine.retry import Attempts, Backoff


class Caller:
    def __init__(self, settings: Settings, budget: Budget, meter: Meter) -> None:
        self._timeout = settings.timeout
        self._budget = budget
        self._meter = meter
        self._slots = asyncio.Semaphore(settings.concurrency)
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

    async def _call(self, model: Model, request: Request, attempts: Attempts, wanted: Callable[[], bool]) -> Reply:
        backoff = self._backoff_of(model)
        claim = self._budget.claim(model, request)
        while True:
            await backoff.wait(attempts)
            async with self._slots:
                if backoff.is_ready():
                    await self._budget.wait_for_room(claim)
                # Another call may have failed during either wait.
                if not backoff.is_ready():
                    continue
                sent_at = asyncio.get_running_loop().time()
                try:
                    reply = await self._attempt(model, request, claim)
                except ModelUnavailable as error:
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
                    return reply

    def _backoff_of(self, model: Model) -> Backoff:
        identity = (model.name, model.endpoint)
        if identity not in self._backoffs:
            self._backoffs[identity] = Backoff(model.name, self._budget.ends_at)
            if self._stopped_by is not None:
                self._backoffs[identity].stop(self._stopped_by)
        return self._backoffs[identity]

    async def _attempt(self, model: Model, request: Request, claim: Claim) -> Reply:
        used: Usage | None = Usage()
        self._budget.reserve(claim)
        self.sending.add(asyncio.current_task())
        try:
            reply = await self._complete_in_time(model, request)
        except TimeoutError:
            # The server may have done the work, and may bill it.
            used = None
            self._meter.failed_calls += 1
            if self._budget.is_out_of_time():
                raise self._budget.out_of_time() from None
            raise ModelUnavailable(f"{model.name} gave no reply within the {self._timeout:g} s of --timeout.") from None
        except ModelError:
            self._meter.failed_calls += 1
            raise
        else:
            used = reply.usage
            self._meter.add(model.name, used)
            return reply
        finally:
            self.sending.discard(asyncio.current_task())
            self._budget.settle(claim, used)

    async def _complete_in_time(self, model: Model, request: Request) -> Reply:
        loop = asyncio.get_running_loop()
        async with asyncio.timeout_at(self._budget.ends_at), asyncio.timeout(None) as timeout:
            # An embedded model's call includes its download, its loading and its queue.
            if model.traits.embedded:
                return await model.complete(request)
            # The clock starts once the call first waits, which leaves out the import of the provider's SDK.
            start_clock = loop.call_soon(lambda: timeout.reschedule(loop.time() + self._timeout))
            try:
                return await model.complete(request)
            finally:
                start_clock.cancel()
