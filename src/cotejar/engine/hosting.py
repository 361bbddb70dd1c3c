"""What a long-lived program, such as the service or a worker, lends to the runs that it starts."""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from cotejar.engine.ledger.database import Database
from cotejar.models.pool import Pool

if TYPE_CHECKING:
    from cotejar.engine.limits import Paces
    from cotejar.engine.total_budget import TotalBudget

T = TypeVar("T")

_starting = threading.Lock()


@dataclass(frozen=True, slots=True)
class Host:
    """All of it belongs to one event loop."""

    pool: Pool = field(default_factory=Pool)
    paces: "Paces" = field(default_factory=dict)
    database: Database | None = None  # in place of a connection for each run
    uses_ledger: bool = True
    # The run goes on under this id, and adds to what it has paid.
    run_id: str | None = None
    total_budget: "TotalBudget | None" = None
    # Its loop has requests to answer, so texts are checked on another.
    checks_apart: bool = False
    # Entered while a run waits for a model or a sandbox.
    waiting: Callable[[], AbstractContextManager[None]] = nullcontext


_host: ContextVar[Host | None] = ContextVar("host", default=None)
current_host = _host.get


@contextmanager
def hosted_by(host: Host) -> Iterator[None]:
    token = _host.set(host)
    try:
        yield
    finally:
        _host.reset(token)


def run_resident(coroutine: Coroutine[Any, Any, T]) -> T:
    """Any thread may call this, and several at once."""
    with _starting:
        loop, host = _start(os.getpid())

    async def hosted() -> T:
        with hosted_by(host):
            return await coroutine

    work = asyncio.run_coroutine_threadsafe(hosted(), loop)
    try:
        return work.result()
    finally:
        work.cancel()


@cache
def _start(process: int) -> tuple[asyncio.AbstractEventLoop, Host]:
    """By process, since a fork has no thread of its parent's."""
    loop, host = asyncio.new_event_loop(), Host()
    threading.Thread(target=loop.run_forever, name="cotejar", daemon=True).start()

    @atexit.register
    def close() -> None:
        if os.getpid() == process:
            asyncio.run_coroutine_threadsafe(host.pool.aclose(), loop).result(10)

    return loop, host
