"""A model that adds one thing to another: a ledger, retries, limits, a recording or, here, a fallback."""

import copy
import logging
from typing import Self

from cotejar.errors import ModelUnavailable
from cotejar.messages import tr
from cotejar.model import Answer, Model, Reply, Request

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
    """It names a second model. Whoever wrote the request starts its work again with that one: see `on_reachable`."""

    fallback: Model

    def __init__(self, wrapped: Model, fallback: Model) -> None:
        super().__init__(wrapped)
        self.fallback = fallback
        self._has_told = False

    async def ask(self, request: Request, *, step: str) -> Answer:
        return await self.wrapped.ask(request, step=step)

    def fall_back(self, error: ModelUnavailable) -> Model:
        if not self._has_told:
            self._has_told = True
            log.warning(tr("{error} Falling back on {model}.", error=error, model=self.fallback.name))
        return self.fallback
