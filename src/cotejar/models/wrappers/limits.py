"""When an attempt may go out: as many at once as the provider takes, within --rpm, --tpm and the budget."""

import asyncio
from collections import deque
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cotejar.errors import BudgetExceeded, CotejarError, ModelUnavailable
from cotejar.messages import tr
from cotejar.model import Model, Reply, Request, Usage
from cotejar.models.telemetry import call_span
from cotejar.models.wrappers.base import Wrapper
from cotejar.models.wrappers.budget import Budget, Claim
from cotejar.models.wrappers.ledgered import current_call
from cotejar.models.wrappers.retry import Backoff, Paused

if TYPE_CHECKING:
    from cotejar.run import Run

MINUTE = 60.0
# A provider counts a call when it arrives, which for one call may take longer than for the next.
_SLACK = 1.02
ONE_CALL = Claim(0, 0, 0.0)


class Limited(Wrapper):
    """Pace and budget are one wrapper, since nothing may be awaited between finding room in both and taking it."""

    def __init__(
        self, wrapped: Model, run: "Run", budget: Budget, all_slots: asyncio.Semaphore, pace: "Pace", backoff: Backoff
    ) -> None:
        super().__init__(wrapped)
        settings = run.settings
        self._timeout = settings.timeout
        self._is_paced = bool(settings.rpm or settings.tpm)
        self._weighs = bool(budget.counts_tokens or run.host.total_budget or settings.tpm)
        self._budget = budget
        self._meter = run.meter
        self._slots = Slots(settings.concurrency)
        self._all_slots = all_slots
        self._pace = pace
        self._backoff = backoff

    async def complete(self, request: Request) -> Reply:
        call, claim = current_call.get(), self._budget.claim(self.wrapped, request) if self._weighs else ONE_CALL
        async with self._slots, self._all_slots:
            await self._wait_for_turn(claim)
            used: Usage | None = None
            sent = self._pace.send(claim)
            self._budget.reserve(claim)
            call.is_out, call.sent_at = True, sent.at
            self._backoff.in_flight += 1
            try:
                # --timeout is the hosted model's own to keep, so that an embedded one can download, load and queue.
                async with self._budget.deadline.kept():
                    with call_span(self, request) as tell:
                        tell(reply := await self.wrapped.complete(request))
            except CotejarError as error:
                self._meter.failed_calls += 1
                timed_out = asyncio.get_running_loop().time() - sent.at >= self._timeout
                # A call that timed out may have been finished, and billed, all the same.
                used = None if timed_out else Usage()
                if isinstance(error, ModelUnavailable) and (error.rate_limited or timed_out):
                    self._slots.limited(sent.at)
                raise
            else:
                used = reply.usage
                self._meter.add(self.name, used)
                self._slots.answered()
                return reply
            finally:
                call.is_out = False
                self._backoff.in_flight -= 1
                self._budget.settle(claim, used)
                self._pace.settle(sent, used)

    async def _wait_for_turn(self, claim: Claim) -> None:
        is_ready = self._backoff.is_ready
        async with self._pace.turn if self._is_paced else nullcontext():
            if self._is_paced and is_ready():
                # A spent budget is told at once, and not after a wait for the pace.
                self._budget.has_room(claim)
                async with self._budget.deadline.kept():
                    await self._pace.wait(claim)
            if is_ready():
                await self._budget.wait_for_room(claim)
        # Another call may have failed during any of these waits.
        if not is_ready():
            raise Paused


class Slots:
    """Calls in flight to one model. A rate limit or time-out halves them; each round of answers adds one back."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._taken = 0
        self._halved_at = -1.0
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    async def __aenter__(self) -> None:
        async with self._turn:
            while self._taken >= int(self._limit):
                self._freed.clear()
                await self._freed.wait()
            self._taken += 1

    async def __aexit__(self, *_: object) -> None:
        self._taken -= 1
        self._freed.set()

    def answered(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)

    def limited(self, sent_at: float) -> None:
        # Calls that were in flight together tell of the same excess.
        if sent_at > self._halved_at:
            self._limit, self._halved_at = max(1.0, self._limit / 2), asyncio.get_running_loop().time()


@dataclass(slots=True)
class Sent:
    at: float
    tokens: int


class Pace:
    """Requests are spread evenly, since providers also hold their limits over seconds. Tokens are summed a minute."""

    def __init__(self, rpm: int | None, tpm: int | None) -> None:
        self._gap = MINUTE * _SLACK / rpm if rpm else 0.0
        self._tpm = tpm
        self._now = asyncio.get_running_loop().time
        self._next_at = 0.0
        self._window: deque[Sent] = deque()
        self._tokens = 0
        self._longest_reply = 0
        self._settled = asyncio.Event()
        # Held from `wait` to `send`, so that no other call takes the room.
        self.turn = asyncio.Lock()

    async def wait(self, claim: Claim) -> None:
        if self._tpm and claim.input_tokens > self._tpm:
            message = tr("One prompt could take {tokens} tokens, more than --tpm {tpm}.")
            raise BudgetExceeded(message.format(tokens=claim.input_tokens, tpm=self._tpm))
        while (ready_at := self._ready_at(claim)) > self._now():
            self._settled.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(ready_at):
                    await self._settled.wait()

    def send(self, claim: Claim) -> Sent:
        sent = Sent(self._now(), self._set_aside(claim))
        self._next_at = sent.at + self._gap
        if self._tpm:
            self._window.append(sent)
            self._tokens += sent.tokens
        return sent

    def settle(self, sent: Sent, used: Usage | None) -> None:
        """Swap what was set aside for what was used, if that is known."""
        if used is None or not self._tpm:
            return
        self._longest_reply = max(self._longest_reply, used.output_tokens)
        if self._window and sent.at >= self._window[0].at:
            self._tokens += used.input_tokens + used.output_tokens - sent.tokens
            sent.tokens = used.input_tokens + used.output_tokens
            self._settled.set()

    def _ready_at(self, claim: Claim) -> float:
        while self._window and self._window[0].at + MINUTE * _SLACK <= self._now():
            self._tokens -= self._window.popleft().tokens
        if self._tpm and self._window and self._tokens + self._set_aside(claim) > self._tpm:
            return max(self._next_at, self._window[0].at + MINUTE * _SLACK)
        return self._next_at

    def _set_aside(self, claim: Claim) -> int:
        """The whole cap on a reply, unless that would leave room for only a few calls a minute."""
        return claim.input_tokens + min(claim.output_tokens, max((self._tpm or 0) // 10, self._longest_reply))


# By endpoint, --rpm and --tpm.
Paces = dict[tuple[str, int | None, int | None], Pace]
