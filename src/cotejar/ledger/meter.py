"""What a run has paid, kept where a caller can read it however the job ended, and the time that it has left."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from cotejar.errors import DeadlinePassed
from cotejar.messages import tr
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


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._now = asyncio.get_running_loop().time
        self.ends_at = None if seconds is None else self._now() + seconds

    def overdue(self) -> DeadlinePassed | None:
        return self._passed() if self.ends_at is not None and self._now() >= self.ends_at else None

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Ends the block with `DeadlinePassed` when the time is over."""
        try:
            async with asyncio.timeout_at(self.ends_at) as clock:
                yield
        except TimeoutError:
            if not clock.expired():
                raise
            raise self._passed() from None

    def _passed(self) -> DeadlinePassed:
        message = tr("The {seconds:g} s of --deadline are over.").on_page(tr("The {seconds:g} s allowed are over."))
        return DeadlinePassed(message.format(seconds=self._seconds))
