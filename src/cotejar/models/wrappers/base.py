"""A model that adds one thing to another: a ledger, retries, limits, a recording or, here, a fallback."""

import copy
import logging
from collections.abc import Awaitable, Callable
from typing import Self, TypeVar

from cotejar.errors import ModelUnavailable
from cotejar.model import Answer, Model, Reply, Request

T = TypeVar("T")
log = logging.getLogger(__name__)


class Wrapper(Model):
    """Those that deal with a whole request override `ask`. Beneath them, those that deal with attempts, `complete`."""

    def __init__(self, wrapped: Model) -> None:
        self.wrapped = wrapped
        self.name, self.endpoint, self.traits = wrapped.name, wrapped.endpoint, wrapped.traits
        self.max_output_tokens, self.concurrency = wrapped.max_output_tokens, wrapped.concurrency
        self.is_fallback = wrapped.is_fallback

    async def complete(self, request: Request) -> Reply:
        return await self.wrapped.complete(request)

    async def recall(self, request: Request, *, step: str) -> Answer | None:
        return await self.wrapped.recall(request, step=step)

    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        await self.wrapped.remember(request, reply, step=step)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self.wrapped.price(input_tokens, output_tokens)

    @property
    def bare(self) -> Model:
        return self.wrapped.bare

    def around(self, bare: Model) -> Self:
        twin = copy.copy(self)
        twin.wrapped = self.wrapped.around(bare)
        return twin


class WithFallback(Wrapper):
    """The whole of a job's work moves to the fallback, since a request is written for the model that gets it."""

    fallback: Model

    def __init__(self, wrapped: Model, fallback: Model) -> None:
        super().__init__(wrapped)
        self.fallback = fallback
        self._has_told = False

    async def ask(self, request: Request, *, step: str) -> Answer:
        return await self.wrapped.ask(request, step=step)

    async def on_reachable(self, work: Callable[[Model], Awaitable[T]]) -> T:
        try:
            return await work(self.wrapped)
        except ModelUnavailable as error:
            if not self._has_told:
                self._has_told = True
                log.warning("%s Falling back on %s.", error, self.fallback.name)
        return await work(self.fallback)
