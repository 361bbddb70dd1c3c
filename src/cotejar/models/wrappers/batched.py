"""Requests that wait for a provider's batch instead of being sent.

A job runs in passes. A request that the ledger can't answer is gathered, and its text left for the next pass, by
which time the batch's replies are in the ledger as any others are.
"""

import asyncio
import logging
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, TYPE_CHECKING, TypeVar

from cotejar.errors import BudgetExceeded, Deferred, ModelError, ModelUnavailable
from cotejar.ledger.entries import Batches, OpenBatch
from cotejar.ledger.leases import is_alive
from cotejar.messages import joined, tr
from cotejar.model import Model, Reply, Request, Usage
from cotejar.models.hosted.batches import BatchApi, BatchedModel, NoSuchBatch
from cotejar.models.hosted.failures import NO_ROUTE
from cotejar.models.hosted.transport import Response
from cotejar.models.wrappers import retry
from cotejar.models.wrappers.base import Wrapper
from cotejar.models.wrappers.budget import Budget, Claim
from cotejar.models.wrappers.ledgered import current_call

if TYPE_CHECKING:
    from cotejar.run import Run

T = TypeVar("T")
log = logging.getLogger(__name__)

MOST_BATCHES_FOR_A_REQUEST = 3
# One for the parameters, and one more if its reply shows that the model must be told to think less.
MOST_TRIALS = 2
FIRST_POLL, LONGEST_POLL = 0.5, 60.0
_ATTEMPTS = 6
_RESULTS_A_COMMIT = 500
# Neither provider keeps results for longer.
_SECONDS_KEPT = 31 * 86_400


@dataclass(slots=True)
class _Gathered:
    lines: IO[bytes]
    requests: dict[str, tuple[str, str]] = field(default_factory=dict)  # each key's step and outline
    claim: Claim = field(default_factory=lambda: Claim(0, 0, 0.0, calls=0))


class Batched(Wrapper):
    """Its attempts raise `Deferred`, but for the few that are sent at once to see what the model takes."""

    def __init__(self, wrapped: Model, batcher: "Batcher") -> None:
        super().__init__(wrapped)
        self._batcher = batcher

    async def complete(self, request: Request) -> Reply:
        return await self._batcher.answer(self.wrapped, request)


class Batcher:
    """The batches of one run."""

    def __init__(self, run: "Run", budget: Budget, cleanup: AsyncExitStack) -> None:
        assert run.entries
        self._entries, self._batches = run.entries, Batches(run.entries)
        self._meter, self._fresh = run.meter, run.settings.fresh
        self._budget = budget
        self._cleanup = cleanup
        self._models: dict[str, BatchedModel] = {}
        self._gathered: dict[str, _Gathered] = {}
        self._turn = asyncio.Lock()
        self._trials: Counter[str] = Counter()
        self._awaited: dict[str, BatchedModel] = {}
        self._claims: dict[str, Claim] = {}
        self._failures: Counter[str] = Counter()
        self._errors: dict[str, ModelError] = {}
        self._stopped_by: str | None = None

    def wrap(self, model: Model) -> Batched | None:
        """None for a model whose provider has no batch API that is known here."""
        if (batched := BatchedModel.of(model.bare)) is None:
            return None
        self._cleanup.push_async_callback(batched.api.aclose)
        self._models[model.name] = batched
        return Batched(model, self)

    @property
    def has_models(self) -> bool:
        return bool(self._models)

    def stop(self, cause: str) -> None:
        """Gather nothing more. `cause` is what pending texts are told."""
        self._stopped_by = self._stopped_by or cause

    async def answer(self, model: Model, request: Request) -> Reply:
        """Raises why there is no reply yet, unless `model` is asked at once."""
        key, step = current_call.get().key, current_call.get().step
        if error := self._errors.get(key):
            raise type(error)(*error.args)
        async with self._turn:
            batched = self._models[model.name]
            if id := self._batches.holding(key):
                self._awaited[id] = batched
            elif not self._stopped_by:
                try:
                    if reply := await self._try(batched, request, model):
                        return reply
                    await self._gather(batched, request, key, step)
                except ModelError as error:
                    self._errors[key] = type(error)(*error.args)  # for the later passes
                    raise
        raise Deferred(self._stopped_by or tr("The request waits for a batch."))

    async def advance(self, *, wait: bool) -> bool:
        """After a pass: send what was gathered, and collect what has ended. True if another pass can get further."""
        try:
            for name in list(self._gathered):
                await self._send(self._models[name])
            # Also after a stop, since what is out has been paid for.
            if not self._awaited:
                return False
            async with self._budget.deadline.kept():
                if await self._collect_all(wait):
                    return True
            self.stop(tr("The provider is still working on the batch."))
        except (ModelError, BudgetExceeded) as error:
            self.stop(str(error))
        return False

    async def _try(self, model: BatchedModel, request: Request, at_once: Model) -> Reply | None:
        if self._trials[model.name] >= MOST_TRIALS or not model.needs_trial(request):
            return None
        # A call would wait for the room that batches hold, and they wait for this turn.
        if not self._budget.has_room(self._budget.claim(model.model, request)):
            return None
        try:
            reply = await at_once.complete(request)
        except ModelError as error:
            # Batches have a route and limits of their own, and may work all the same.
            if not isinstance(error, ModelUnavailable) and NO_ROUTE not in str(error):
                raise
            self._trials[model.name] = MOST_TRIALS
            return None
        self._trials[model.name] += 1
        return reply

    async def _gather(self, model: BatchedModel, request: Request, key: str, step: str) -> None:
        gathered = self._gathered.get(model.name)
        claim = self._budget.claim(model.model, request)
        claim = replace(claim, cost=claim.cost * model.SHARE_OF_PRICE)
        # What has no room beside the batches that are out goes in a later one.
        if (gathered and key in gathered.requests) or not self._budget.has_room(claim):
            return
        line, outline = model.entry(key, request)
        limits = model.api.MAX_REQUESTS, model.api.MAX_BYTES
        if gathered and (len(gathered.requests) >= limits[0] or gathered.lines.tell() + len(line) > limits[1]):
            await self._send(model)
            if self._stopped_by:
                return
        if model.name not in self._gathered:
            self._gathered[model.name] = _Gathered(self._cleanup.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        gathered = self._gathered[model.name]
        gathered.lines.write(line)
        gathered.requests[key] = step, outline
        gathered.claim += claim
        self._budget.reserve(claim)

    async def _send(self, model: BatchedModel) -> None:
        gathered = self._gathered.pop(model.name)
        id, own = self._batches.announce(model.model, gathered.requests, fresh=self._fresh)
        self._awaited[id], self._claims[id] = model, gathered.claim
        if not own:
            self._batches.close(id)
            return
        provider_id, tries = None, 0
        with gathered.lines as every, tempfile.TemporaryFile() as lines:
            every.seek(0)
            lines.writelines(line for key, line in zip(gathered.requests, every, strict=True) if key in own)

            async def create() -> str:
                nonlocal tries
                tries += 1
                # An attempt whose answer was lost may have started it.
                if tries > 1 and (batch := self._batches.get(id)) and (found := await self._find(model.api, batch)):
                    return found
                lines.seek(0)
                return await model.api.create(lines, id)

            try:
                provider_id = await _patiently(create)
                log.warning(
                    tr("Sent batch {id} to {model}, with {n} requests.", id=provider_id, model=model.name, n=len(own))
                )
            except ModelError as error:
                self.stop(str(error))
                del self._awaited[id]
                if tries == 1 and not isinstance(error, ModelUnavailable):
                    self._batches.close(id)
            finally:
                self._batches.sent(id, provider_id)

    async def _find(self, api: BatchApi, batch: OpenBatch) -> str | None:
        known = self._batches.provider_ids()
        return next((id for id in await api.find(batch.id, batch.created, batch.size) if id not in known), None)

    async def _collect_all(self, wait: bool) -> bool:
        """Whether any had ended."""
        pause, before, told = FIRST_POLL, len(self._awaited), 0
        while True:
            done = 0
            for id, model in list(self._awaited.items()):
                if (answered := await _patiently(partial(self._look_at, model, id))) is None:
                    del self._awaited[id]
                    self._release(id)
                done += answered or 0
            if not self._awaited or not wait:
                return len(self._awaited) < before
            if done != told or pause == FIRST_POLL:
                told = done
                log.warning(
                    tr("Waiting for the provider, which has answered {n}. You can stop, and collect later.", n=done)
                )
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, LONGEST_POLL)

    async def _look_at(self, model: BatchedModel, id: str) -> int | None:
        """How many of its requests are answered; None once it is no longer open."""
        batch = self._batches.get(id)
        if batch is None:
            return None
        if batch.provider_id is None:
            if is_alive(batch.owner):
                return 0
            if found := await self._find(model.api, batch):
                self._batches.sent(id, found)
                return await self._look_at(model, id)
            self._batches.close(id)
            return None
        try:
            progress = await model.api.progress(batch.provider_id)
            if not progress.has_ended:
                return progress.done
            await self._collect(model, id, batch.provider_id, progress.refusal)
        except NoSuchBatch as error:
            if time.time() - batch.created < _SECONDS_KEPT:
                advice = tr("Use the key that sent {id}, or give it up: cotejar runs forget {run}.")
                raise ModelError(
                    joined(" ", [str(error), advice.format(id=batch.provider_id, run=batch.run)])
                ) from None
        self._batches.close(id)
        return None

    async def _collect(self, model: BatchedModel, id: str, provider_id: str, refusal: str | None) -> None:
        results: list[tuple[str, Response]] = []
        async for result in model.api.results(provider_id):
            results.append(result)
            if len(results) >= _RESULTS_A_COMMIT:
                self._store(model, id, results)
                results = []
        self._store(model, id, results)
        error: ModelError = ModelUnavailable(tr("The batch {id} expired or was cancelled.", id=provider_id))
        if refusal:
            message = tr("{model} refused the batch {id} ({reason}).", model=model.name, id=provider_id, reason=refusal)
            error = ModelError(message)
        for key in self._batches.keys(id):
            self._failed(key, error)

    def _store(self, model: BatchedModel, id: str, results: list[tuple[str, Response]]) -> None:
        with self._entries.writing() as connection:
            for key, response in results:
                if (taken := self._batches.take(connection, id, key)) is None:
                    continue
                try:
                    reply = model.reply_in(response, taken[1])
                except ModelError as error:
                    self._failed(key, error)
                    continue
                self._entries.insert_reply(connection, key, reply, model=model.name, step=taken[0])
                self._meter.add(model.name, reply.usage)
                if id in self._claims:
                    self._budget.settle(Claim(0, 0, 0.0, calls=0), reply.usage)

    def _failed(self, key: str, error: ModelError) -> None:
        self._meter.failed_calls += 1
        self._failures[key] += 1
        if not isinstance(error, ModelUnavailable) or self._failures[key] >= MOST_BATCHES_FOR_A_REQUEST:
            self._errors[key] = error.with_traceback(None)

    def _release(self, id: str) -> None:
        if claim := self._claims.pop(id, None):
            self._budget.settle(claim, Usage())


async def _patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    for failures in range(1, _ATTEMPTS):
        try:
            return await attempt()
        except ModelUnavailable as error:
            await asyncio.sleep(min(max(error.retry_after or 0, retry.pause(failures)), retry.LONGEST_RETRY_AFTER))
    return await attempt()
