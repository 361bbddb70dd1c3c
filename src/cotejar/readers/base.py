"""What every reader offers. tests/readers/test_contract.py holds each one to it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TypeVar

from cotejar.checks.decide import Checked, Reading
from cotejar.readers.remainder import Remainder
from cotejar.text.message import Text
from cotejar.text.source import Source

T = TypeVar("T")


class BaseReader(ABC):
    """A reader of one task. It makes claims and decides nothing. A new one needs only `fingerprint` and `read`."""

    # What tells it from a reader that could answer otherwise; None if it can change unseen.
    fingerprint: str | None
    # The confidence that its drafts need.
    threshold: float = 0.0
    # Asked for some fields, it may give an answer for the whole record that is paid for already.
    reuses_answers = True
    # It needs so many to be under way to keep every core busy.
    characters_at_once = 0
    # A text holds one of these for as long as it is with the reader.
    slots: AbstractAsyncContextManager[None] = nullcontext()
    # Who reads in its place when its model can't be reached.
    fallback: "BaseReader | None" = None

    @abstractmethod
    async def read(self, source: Source) -> Reading:
        """Called for many texts at a time. A `ModelError` or `BudgetExceeded` leaves this one pending."""

    async def read_rest(self, source: Source, rest: Remainder | None) -> Reading:
        """Given what the reader before it has settled. The reading is of the whole record."""
        return await self.read(source)

    async def read_again(self, checked: Checked) -> Reading | None:
        """Another answer, given the objections to its last. None if it has no use for them, or no try left."""
        return None

    def amend(self, before: Checked, again: Checked) -> Reading:
        """What it claims once it has read again."""
        return again.reading

    def masks(self, text: Text) -> bool:
        """Whether it keeps some of the text from its model."""
        return False


async def side_by_side(works: Iterable[Awaitable[T]]) -> list[T]:
    """As `gather`, but all have ended when it raises, so that no reply that is paid for is lost."""
    results = []
    for result in await asyncio.gather(*works, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
