"""Answers that an earlier release's embedded model left in the ledger. They still serve, under that model's name."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from cotejar.core.errors import CotejarError
from cotejar.core.model import Model, Reply, Request, Traits
from cotejar.models.local.builtin import DEFAULT, SMALL

T = TypeVar("T")

_FIRST_EDITION = Traits(embedded=True, prefill=True, context_tokens=8192)


class NotShelved(CotejarError):
    """The ledger has no such reply. It is no `ModelError`, so that no job takes it for a failure of its own."""


class IsShelved(CotejarError):
    """The ledger has the reply that a probe looked for."""


@dataclass(frozen=True, slots=True)
class Shelved:
    """A model as the ledger knows it. It is never called."""

    name: str
    endpoint: str
    traits: Traits
    stored_name: str
    # A probe ends its job at the first request, found or not.
    is_probe: bool = False

    @property
    def as_stored(self) -> Model:
        return replace(self, name=self.stored_name)

    def given(self, found: T | None) -> T:
        if found is None:
            raise NotShelved
        if self.is_probe:
            raise IsShelved
        return found

    async def complete(self, request: Request) -> Reply:
        raise NotShelved

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def aclose(self) -> None:
        pass


async def predecessor(model: Model, work: Callable[[Model], Awaitable[object]]) -> Shelved | None:
    """What the first release ran under this model's name, if it began `work` and the model itself has not."""
    if not model.traits.embedded or model.traits.recorded or model.traits.edition == 1:
        return None
    earlier = Shelved(model.name, model.endpoint, _FIRST_EDITION, model.name)
    if (model.name, model.endpoint) in ((one.name, one.identity) for one in (DEFAULT, SMALL)):
        earlier = Shelved(SMALL.name, SMALL.identity, _FIRST_EDITION, DEFAULT.name)
    itself = Shelved(model.name, model.endpoint, model.traits, model.name)
    return earlier if await _has_begun(earlier, work) and not await _has_begun(itself, work) else None


async def _has_begun(model: Shelved, work: Callable[[Model], Awaitable[object]]) -> bool:
    try:
        await work(replace(model, is_probe=True))
    except IsShelved:
        return True
    except NotShelved:
        pass
    return False
