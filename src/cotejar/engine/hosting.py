"""What a long-lived program, such as the service, lends to the runs that it starts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cotejar.engine.ledger.database import Database
from cotejar.models.pool import Pool

if TYPE_CHECKING:
    from cotejar.engine.limits import Paces
    from cotejar.engine.total_budget import TotalBudget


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
