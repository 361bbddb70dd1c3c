"""Answers that an earlier release's embedded model left in the ledger. They still serve, under that model's name."""

from dataclasses import dataclass, replace
from typing import TypeVar

from cotejar.core.errors import CotejarError
from cotejar.core.model import Model, Reply, Request, Traits

T = TypeVar("T")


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
