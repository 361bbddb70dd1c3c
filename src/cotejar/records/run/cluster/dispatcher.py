"""The driver's side. A worker's request goes through the run's wrappers, which have that worker make the call."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cotejar.core.errors import CotejarError, ModelError
from cotejar.core.model import Answer, Model, Reply, Request
from cotejar.engine.calls import INTERRUPT_GRACE_SECONDS
from cotejar.engine.run import Run
from cotejar.models.wrapper import Wrapper
from cotejar.records.run.cluster.mail import DRIVER, HEARTBEAT_SECONDS, Line
from cotejar.records.run.cluster.worker import Briefing, Role
from cotejar.records.run.stream import Item

log = logging.getLogger(__name__)

MISSED_HEARTBEATS = 10


class _WorkerLost(Exception):
    """Not a `CotejarError`, so the budget takes the call as paid for and nobody blames the model."""


@dataclass(slots=True)
class _Talk:
    """One request of one worker."""

    worker: str
    number: int
    is_lost: bool = False
    call: asyncio.Future[Reply | CotejarError] | None = field(default=None, repr=False)


class Dispatcher:
    def __init__(
        self, run: Run, mailbox: Any, briefing: Briefing, models: dict[Role, Model], page: Callable[[int], list[Item]]
    ) -> None:
        self._run = run
        self._briefing = briefing
        self._models = models
        self._page = page
        self._line = Line(mailbox, DRIVER, self._hear)
        self._talks: dict[tuple[str, int], _Talk] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._silences: Counter[str] = Counter()

    async def work(self) -> None:
        """Ends only with an error."""
        async with asyncio.TaskGroup() as both:
            both.create_task(self._line.work())
            while True:
                # Counted in ticks, so that a pause of this process is not held against the workers.
                await asyncio.sleep(HEARTBEAT_SECONDS)
                self._silences.update(list(self._silences))
                for worker in [name for name, missed in self._silences.items() if missed > MISSED_HEARTBEATS]:
                    log.warning("A worker was lost. Others take over its texts.")
                    del self._silences[worker]
                    self._give_up(worker)

    async def finish(self) -> None:
        """Lets the replies that are being paid for reach the ledger. Call it while `work` goes on."""
        self._run.stop_calling(ModelError("The run is over."))
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=INTERRUPT_GRACE_SECONDS)
        self._give_up(None)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _give_up(self, worker: str | None) -> None:
        for talk in self._talks.values():
            if worker in (None, talk.worker):
                talk.is_lost = True
                if talk.call and not talk.call.done():
                    talk.call.set_exception(_WorkerLost())

    def _hear(self, worker: str, number: int, verb: str, arguments: tuple[Any, ...]) -> None:
        self._silences[worker] = 0
        if verb == "called":
            talk = self._talks.get((worker, number))
            if talk and talk.call and not talk.call.done():
                talk.call.set_result(arguments[0])
            else:
                self._line.send(
                    worker, number, "error", ModelError("A worker's reply came after the deadline, or too late.")
                )
        elif verb != "alive":
            talk = self._talks[worker, number] = _Talk(worker, number)
            self._tasks.add(task := asyncio.create_task(self._serve(talk, verb, arguments)))
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, talk: _Talk, verb: str, arguments: tuple[Any, ...]) -> None:
        try:
            self._line.send(talk.worker, talk.number, "result", await self._answer(talk, verb, *arguments))
        except Exception as error:
            told = error if isinstance(error, CotejarError) else CotejarError(f"Unexpected {type(error).__name__}.")
            self._line.send(talk.worker, talk.number, "error", told)
        finally:
            del self._talks[talk.worker, talk.number]

    async def _answer(self, talk: _Talk, verb: str, *arguments: Any) -> Any:
        match verb, arguments:
            case "page", (number,):
                return self._page(number)
            case "recall", (request, step, role):
                return await self._models[role].recall(request, step=step)
            case "remember", (request, reply, step, role):
                return await self._models[role].remember(request, reply, step=step)
            case "ask", (request, step, role):
                return await self._ask(talk, request, step, self._models[role])
        return self._briefing

    async def _ask(self, talk: _Talk, request: Request, step: str, model: Model) -> Answer:
        caller = model if model.traits.recorded else model.around(_OnWorker(model.bare, talk, self._line))
        while not talk.is_lost:
            # The same request may be out already, with a worker that turns out to be lost.
            with suppress(_WorkerLost):
                return await caller.ask(request, step=step)
        raise ModelError("The worker lost touch with the driver.")


class _OnWorker(Wrapper):
    def __init__(self, model: Model, talk: _Talk, line: Line) -> None:
        super().__init__(model)
        self._talk = talk
        self._line = line

    async def complete(self, request: Request) -> Reply:
        if self._talk.is_lost:
            raise _WorkerLost
        self._talk.call = asyncio.get_running_loop().create_future()
        self._line.send(self._talk.worker, self._talk.number, "call", None)
        if isinstance(outcome := await self._talk.call, CotejarError):
            raise outcome
        return outcome
