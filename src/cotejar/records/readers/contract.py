"""What every reader offers. tests/records/readers/test_contract.py holds each one to it."""

from typing import Protocol

from cotejar.records.checks.decide import Reading as Reading
from cotejar.text.source import Source


class Reader(Protocol):
    """A reader of one task. It makes claims and decides nothing: every draft goes through the same checks."""

    @property
    def fingerprint(self) -> str | None:
        """What tells it from a reader that could answer otherwise; None if it can change unseen."""

    async def read(self, source: Source) -> Reading:
        """Called for many texts at a time. A `ModelError` or `BudgetExceeded` leaves this one pending."""
