"""When an attempt may go out: as many at once as the provider takes, within --rpm, --tpm and the budget."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cotejar.errors import BudgetExceeded, CotejarError, ModelUnavailable
from cotejar.messages import tr
from cotejar.model import Model, Reply, Usage
from cotejar.models.telemetry import call_span
from cotejar.models.wrappers.base import Call
from cotejar.models.wrappers.budget import Budget
from cotejar.util.loops import wait_until

if TYPE_CHECKING:
    from cotejar.run import Run

MINUTE = 60.0
# A provider counts a call when it arrives, which for one call may take longer than for the next.
_SLACK = 1.02
_ONE_CALL = Usage(calls=1)


class Limited:
    """Pace and budget are kept together, since nothing may be awaited between finding room in both and taking it."""

    def __init__(self, model: Model, run: "Run", budget: Budget, all_slots: asyncio.Semaphore) -> None:
        self.model, self.deadline, self.slots = model, run.deadline, Slots(run.settings.concurrency)
        self.in_flight = 0
        self._run, self._budget, self._all_slots = run, budget, all_slots
        rates = (None, None) if model.traits.embedded else (run.settings.rpm, run.settings.tpm)
        server = model.endpoint.partition("#")[0]
        self._pace = run.host.paces.setdefault((server, rates), Pace(*rates)) if any(rates) else None
        self._weighs = bool(budget.counts_tokens or run.host.total_budget or run.settings.tpm)

    async def attempt(self, call: Call, is_ready: Callable[[], bool]) -> Reply | None:
        """None if it was not sent, because the model's calls were paused or stopped while it waited for its turn."""
        request, pace, run = call.request, self._pace, self._run
        claim = self._budget.claim(self.model, request) if self._weighs else _ONE_CALL
        async with self.slots, self._all_slots:
            if not await self._wait_for_turn(claim, is_ready):
                return None
            used: Usage | None = None
            sent = pace.send(claim) if pace else None
            self._budget.reserve(claim)
            call.is_out, call.sent_at = True, run.loop.time()
            self.in_flight += 1
            try:
                # --timeout is the hosted model's own to keep, so that an embedded one can download, load and queue.
                async with self.deadline.kept():
                    with call_span(self.model, request) as tell:
                        tell(reply := await (request.sent_by or self.model.complete)(request))
            except CotejarError as error:
                run.failed_calls += 1
                timed_out = run.loop.time() - call.sent_at >= run.settings.timeout
                # A call that timed out may have been finished, and billed, all the same.
                used = None if timed_out else Usage()
                if isinstance(error, ModelUnavailable) and (error.rate_limited or timed_out):
                    self.slots.limited(call.sent_at)
                raise
            else:
                run.add_usage(self.model.name, used := reply.usage)
                self.slots.answered()
                return reply
            finally:
                call.is_out = False
                self.in_flight -= 1
                self._budget.settle(claim, used)
                if pace and sent and used:
                    pace.settle(sent, used)

    async def _wait_for_turn(self, claim: Usage, is_ready: Callable[[], bool]) -> bool:
        """Another call may fail during any of these waits."""
        async with self._pace.turn if self._pace else nullcontext():
            if self._pace and is_ready():
                # A spent budget is told at once, and not after a wait for the pace.
                self._budget.has_room(claim)
                async with self.deadline.kept():
                    await self._pace.wait(claim)
            while is_ready() and not self._budget.has_room(claim):
                await wait_until(self._budget.released)
        return is_ready()


class Slots:
    """Calls in flight to one model. A rate limit or time-out halves them; each round of answers adds one back."""

    def __init__(self, most: int) -> None:
        self.one_at_a_time = False
        self._most = most
        self._limit = float(most)
        self._taken = 0
        self._halved_at = -1.0
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    async def __aenter__(self) -> None:
        async with self._turn:
            while self._taken >= (1 if self.one_at_a_time else int(self._limit)):
                await wait_until(self._freed)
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

    async def wait(self, claim: Usage) -> None:
        if self._tpm and claim.input_tokens > self._tpm:
            message = tr("One prompt could take {tokens} tokens, more than --tpm {tpm}.")
            raise BudgetExceeded(message.format(tokens=claim.input_tokens, tpm=self._tpm))
        while (ready_at := self._ready_at(claim)) > self._now():
            await wait_until(self._settled, ready_at)

    def send(self, claim: Usage) -> Sent:
        sent = Sent(self._now(), self._set_aside(claim))
        self._next_at = sent.at + self._gap
        if self._tpm:
            self._window.append(sent)
            self._tokens += sent.tokens
        return sent

    def settle(self, sent: Sent, used: Usage) -> None:
        """Swap what was set aside for what was used."""
        self._longest_reply = max(self._longest_reply, used.output_tokens)
        if self._window and sent.at >= self._window[0].at:
            self._tokens += used.tokens - sent.tokens
            sent.tokens = used.tokens
            self._settled.set()

    def _ready_at(self, claim: Usage) -> float:
        while self._window and self._window[0].at + MINUTE * _SLACK <= self._now():
            self._tokens -= self._window.popleft().tokens
        if self._tpm and self._window and self._tokens + self._set_aside(claim) > self._tpm:
            return max(self._next_at, self._window[0].at + MINUTE * _SLACK)
        return self._next_at

    def _set_aside(self, claim: Usage) -> int:
        """The whole cap on a reply, unless that would leave room for only a few calls a minute."""
        return claim.input_tokens + min(claim.output_tokens, max((self._tpm or 0) // 10, self._longest_reply))
