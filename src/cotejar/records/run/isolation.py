"""Where a text's work is done, so that neither its CPU nor its crash is the other texts' loss."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from cotejar.core.texts import Text
from cotejar.engine.deaths import DEATHS_TO_SET_ASIDE, Deaths, subject_of
from cotejar.engine.gateway import Gateway
from cotejar.engine.run import Run
from cotejar.engine.side_loop import SideLoop, on_loop
from cotejar.records.task import Task

T = TypeVar("T")


class SetAside(Exception):
    """The work has ended the process before, and was not begun."""


class Isolation:
    def __init__(self, task: Task, loop: asyncio.AbstractEventLoop, deaths: Deaths | None) -> None:
        self.loop = loop
        self._deaths = deaths
        self._schema = subject_of(json.dumps(task.schema.json)).hex()

    async def do(self, stage: str, texts: list[Text], work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._deaths is None:
            return await on_loop(self.loop, work())
        subject = subject_of(self._schema, stage, *(text.text for text in texts))
        if self._deaths.blamed_on(subject) >= DEATHS_TO_SET_ASIDE:
            raise SetAside
        return await on_loop(self.loop, self._deaths.watch(subject, work))


@contextmanager
def isolated(run: Gateway, task: Task) -> Iterator[Isolation]:
    """A worker on Ray has no ledger, and is a process of its own already."""
    loop, deaths = asyncio.get_running_loop(), None
    with ExitStack() as cleanup:
        if isinstance(run, Run) and run.entries:
            deaths = cleanup.enter_context(closing(Deaths(run.entries.database.path, run.id)))
        if isinstance(run, Run) and run.host.checks_apart:
            loop = cleanup.enter_context(closing(SideLoop())).loop
        yield Isolation(task, loop, deaths)
