"""What a job needs in order to ask a model. A `Run` gives it, and so does a worker's line to a `Run` elsewhere."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from cotejar.core.errors import ModelUnavailable
from cotejar.core.model import Model, Reply, Request
from cotejar.engine.shelved import NotShelved, predecessor

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Answer:
    reply: Reply  # its usage is what it cost when it was made, also when it comes from the ledger
    model: str
    fallback: bool = False
    recorded: bool = False
    from_ledger: bool = False
    entry: int | None = None  # the reply's id in the ledger


class Gateway(ABC):
    def __init__(self, model: Model, fallback: Model | None, concurrency: int, max_output_tokens: int) -> None:
        self.model = model
        self.fallback = fallback
        self.concurrency = concurrency
        self.max_output_tokens = max_output_tokens
        self._fallback_announced = self._predecessor_announced = False

    @abstractmethod
    def open_model(self, spec: str) -> Model:
        """Another model under the same budget and ledger, closed with the run."""

    @abstractmethod
    async def ask(self, request: Request, *, step: str, model: Model | None = None) -> Answer: ...

    @abstractmethod
    async def recall(self, request: Request, *, step: str, model: Model | None = None) -> Answer | None:
        """What `ask` would answer without a call."""

    @abstractmethod
    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        """Store part of a larger reply as the answer to `request`. It adds nothing to the usage."""

    async def on_reachable(self, work: Callable[[Model], Awaitable[T]]) -> T:
        """Do `work` with the run's model, or with the fallback if that can't be reached."""
        try:
            return await self.on_model(self.model, work)
        except ModelUnavailable as error:
            if self.fallback is None:
                raise
            if not self._fallback_announced:
                self._fallback_announced = True
                log.warning("%s Falling back on %s.", error, self.fallback.name)
        return await self.on_model(self.fallback, work)

    async def on_model(self, model: Model, work: Callable[[Model], Awaitable[T]]) -> T:
        """Do `work` with a model, unless the ledger has all of it from the one that it replaced."""
        if earlier := await predecessor(model, work):
            with suppress(NotShelved):
                done = await work(earlier)
                if earlier.name != model.name and not self._predecessor_announced:
                    self._predecessor_announced = True
                    log.warning(
                        "The ledger has answers of the earlier default model, now %s, and they are used. "
                        "To ask today's, add --fresh.",
                        earlier.name,
                    )
                return done
        return await work(model)
