"""A model that adds something to another, and a request on its way through a run's wrappers."""

import asyncio
from dataclasses import dataclass, field

from cotejar.model import Answer, Model, Reply, Request


class Wrapper(Model):
    def __init__(self, wrapped: Model) -> None:
        self.wrapped = wrapped
        self.name, self.endpoint, self.traits = wrapped.name, wrapped.endpoint, wrapped.traits
        self.max_output_tokens, self.concurrency = wrapped.max_output_tokens, wrapped.concurrency
        self.is_fallback = wrapped.is_fallback

    async def complete(self, request: Request) -> Reply:
        return await self.wrapped.complete(request)

    @property
    def bare(self) -> Model:
        return self.wrapped.bare


@dataclass(slots=True, eq=False)
class Call:
    request: Request
    step: str
    key: str  # in the ledger
    task: asyncio.Task[Answer] = field(init=False)
    waiting: int = 0  # how many callers want its reply
    is_out: bool = False  # an attempt is with the model, and is being paid for
    sent_at: float = 0.0
    failures: int = 0
    faults: int = 0  # the failures that were not rate limits
    first_failed_at: float = 0.0
    not_before: float = 0.0
