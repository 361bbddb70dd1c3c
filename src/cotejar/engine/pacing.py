"""How fast calls go out: as many at once as the provider takes, and within --rpm and --tpm."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from cotejar.core.errors import BudgetExceeded
from cotejar.core.model import Usage
from cotejar.engine.budget import Claim

MINUTE = 60.0
# A provider counts a call when it arrives, which for one call may take longer than for the next.
_SLACK = 1.02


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


class Trial:
    """Calls go one at a time until one has passed."""

    def __init__(self) -> None:
        self.passed = False
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._turn:
            if not self.passed:
                yield
                return
        yield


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
            raise BudgetExceeded(f"One prompt could take {claim.input_tokens} tokens, more than --tpm {self._tpm}.")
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
