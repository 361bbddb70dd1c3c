"""What a run has paid, kept where the command can read it however the job ended."""

import time
from contextvars import ContextVar

from cotejar.model import Usage

# Where it is set, it gets the meter of every run that starts, but for a host's, which has runs without end.
meters_watched: ContextVar[list["Meter"] | None] = ContextVar("meters_watched", default=None)


class Meter:
    def __init__(self, id: str) -> None:
        self.id = id
        self.usage_by_model: dict[str, Usage] = {}
        self.failed_calls = 0
        self._began = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def usage(self) -> Usage:
        """Ledger hits and recorded replies add nothing."""
        return sum(self.usage_by_model.values(), Usage())

    def add_usage(self, model: str, usage: Usage) -> None:
        self.usage_by_model[model] = self.usage_by_model.get(model, Usage()) + usage
