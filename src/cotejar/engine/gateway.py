"""A run's models, for the readers that are handed a run."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from cotejar.core.model import Answer as Answer
from cotejar.core.model import Model, Reply, Request

T = TypeVar("T")


class Gateway:
    def __init__(self, model: Model, concurrency: int, max_output_tokens: int, stronger: Model | None = None) -> None:
        self.model = model
        self.fallback = model.fallback
        self.concurrency = concurrency
        self.max_output_tokens = max_output_tokens
        self._stronger = stronger

    def open_model(self, spec: str) -> Model:
        assert self._stronger
        return self._stronger

    async def ask(self, request: Request, *, step: str, model: Model | None = None) -> Answer:
        return await (model or self.model).ask(request, step=step)

    async def recall(self, request: Request, *, step: str, model: Model | None = None) -> Answer | None:
        return await (model or self.model).recall(request, step=step)

    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        await self.model.remember(request, reply, step=step)

    async def on_reachable(self, work: Callable[[Model], Awaitable[T]]) -> T:
        return await self.model.on_reachable(work)

    async def on_model(self, model: Model, work: Callable[[Model], Awaitable[T]]) -> T:
        return await work(model)
