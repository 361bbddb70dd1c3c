"""What a run has paid, kept where a caller can read it however the job ended."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from cotejar.model import Usage


@dataclass(slots=True)
class Meter:
    """One run's account."""

    run_id: str
    by_model: dict[str, Usage] = field(default_factory=dict)
    failed_calls: int = 0
    began: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    @property
    def usage(self) -> Usage:
        return sum(self.by_model.values(), Usage())

    def add(self, model: str, usage: Usage) -> None:
        self.by_model[model] = self.by_model.get(model, Usage()) + usage


_watched: ContextVar[list[Meter] | None] = ContextVar("watched_meters", default=None)


def show_meter(meter: Meter) -> None:
    """To whoever is in `watch_meters`."""
    if (meters := _watched.get()) is not None:
        meters.append(meter)


@contextmanager
def watch_meters(meters: list[Meter]) -> Iterator[None]:
    """Add to `meters` the meter of every run that starts inside this block."""
    token = _watched.set(meters)
    try:
        yield
    finally:
        _watched.reset(token)
