"""A worker: the pipeline, with models that ask the driver before every call."""

import asyncio
import os
import secrets
import threading
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any, Literal

import aiohttp  # noqa: F401 - now, since a first call that waited for it would leave late, and bunched with the next
import ray

from cotejar.cluster.mailbox import DRIVER, HEARTBEAT_SECONDS, Line, sealed
from cotejar.errors import CotejarError, InputError
from cotejar.extraction.stream import stream
from cotejar.messages import tr
from cotejar.model import Answer, Model, Reply, Request, Traits
from cotejar.models.registry import Pool, open_model
from cotejar.models.wrappers.base import WithFallback
from cotejar.options import Tuning
from cotejar.outcome import Outcome
from cotejar.pipeline import Pipeline
from cotejar.readers.cascade import readers_for
from cotejar.run import run_resident
from cotejar.task import Task

Role = Literal["main", "fallback", "stronger"]


@dataclass(frozen=True, slots=True)
class ModelCard:
    """A model as the driver opened it."""

    name: str
    endpoint: str
    traits: Traits
    url: str | None = field(repr=False)
    tuning: Tuning | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class Briefing:
    task: Task
    models: dict[Role, ModelCard]
    concurrency: int
    max_output_tokens: int
    timeout: float
    # The keys of those models, which the cluster's machines need not have.
    environment: dict[str, str] = field(repr=False)


class Worker:
    """What Ray Data calls with each page's number. One lives as long as its process, and so does its model."""

    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox
        self._name = secrets.token_hex(8)
        self._driver: _Driver | None = None
        # From a thread, so that a long text that keeps the loop busy doesn't pass for death.
        threading.Thread(target=self._show_life, daemon=True).start()

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        import pyarrow

        pages = [run_resident(self._settle(int(page))) for page in batch["item"]]
        return pyarrow.table({"page": pyarrow.array(pages, pyarrow.large_binary())})  # type: ignore[no-any-return]

    async def _settle(self, page: int) -> bytes:
        try:
            self._driver = self._driver or _Driver(self._mailbox, self._name)
            return sealed(await self._driver.settle(page))
        except CotejarError as error:
            return sealed(error)
        except Exception as error:  # Ray would print its message, which may quote a text
            return sealed(CotejarError(tr("Unexpected {error} on a worker.", error=type(error).__name__)))

    def _show_life(self) -> None:
        with suppress(Exception):
            while True:
                ray.get(self._mailbox.put.remote([(DRIVER, sealed(self._name, None, "alive", ()))]))
                time.sleep(HEARTBEAT_SECONDS)


class _Driver:
    """The driver as a worker sees it."""

    def __init__(self, mailbox: Any, name: str) -> None:
        self._name = name
        self._numbers = count()
        self._heard: dict[int, asyncio.Future[tuple[str, Any]]] = {}
        self._line = Line(mailbox, name, self._hear)
        self._listening = asyncio.create_task(self._line.work())
        self._listening.add_done_callback(self._hung_up)
        self._briefed: tuple[Pipeline, int] | None = None

    async def settle(self, page: int) -> list[Outcome[Any]]:
        pipeline, concurrency = self._briefed = self._briefed or self._prepare(await self.request("briefing"))
        async with aclosing(stream(pipeline, await self.request("page", page), concurrency)) as outcomes:
            return [outcome async for outcome in outcomes]

    def _prepare(self, briefing: Briefing) -> tuple[Pipeline, int]:
        os.environ.update(briefing.environment)
        pool = Pool()
        models = {role: _Remote(self, role, briefing, pool) for role in briefing.models}
        main = WithFallback(models["main"], models["fallback"]) if "fallback" in models else models["main"]
        return Pipeline(briefing.task, readers_for(briefing.task, main, models.get("stronger"))), main.concurrency

    async def request(self, verb: str, *arguments: Any, model: Model | None = None) -> Any:
        """For an `ask`, the driver may first have this worker make the call, once for each attempt."""
        number, asked = next(self._numbers), arguments
        while not self._listening.done():
            self._heard[number] = asyncio.get_running_loop().create_future()
            self._line.send(DRIVER, self._name, number, verb, arguments)
            word, value = await self._heard[number]
            if word == "result":
                return value
            if word == "error":
                raise value
            assert model
            try:
                verb, arguments = "called", (await model.complete(asked[0]),)
            except CotejarError as error:
                verb, arguments = "called", (error,)
        raise CotejarError(tr("The driver is gone."))

    def _hear(self, number: int, word: str, value: Any) -> None:
        if (heard := self._heard.pop(number, None)) and not heard.done():
            heard.set_result((word, value))

    def _hung_up(self, _: object) -> None:
        for number in list(self._heard):
            self._hear(number, "error", CotejarError(tr("The driver is gone.")))


class _Remote(Model):
    """A model whose wrappers are on the driver. When they let an attempt go out, this worker makes it."""

    def __init__(self, driver: _Driver, role: Role, briefing: Briefing, pool: Pool) -> None:
        card = briefing.models[role]
        self.name, self.endpoint, self.traits = card.name, card.endpoint, card.traits
        self.max_output_tokens = briefing.max_output_tokens
        # An embedded model answers one at a time, and must not hold places that other workers could use.
        self.concurrency = 1 if card.traits.embedded else briefing.concurrency
        self.is_fallback = role == "fallback"
        self._driver = driver
        self._role = role
        # Only the driver has a recording's file, and no worker is asked to call that.
        self._open = cache(
            lambda: open_model(card.name, base_url=card.url, timeout=briefing.timeout, pool=pool, tuning=card.tuning)
        )
        if card.url:
            self._open()

    async def complete(self, request: Request) -> Reply:
        if self._open().endpoint != self.endpoint:
            raise InputError(tr("On a worker, {name} is another model than on the driver.", name=self.name))
        return await self._open().complete(request)

    async def ask(self, request: Request, *, step: str) -> Answer:
        answer: Answer = await self._driver.request("ask", request, step, self._role, model=self)
        return answer

    async def recall(self, request: Request, *, step: str) -> Answer | None:
        answer: Answer | None = await self._driver.request("recall", request, step, self._role)
        return answer

    async def remember(self, request: Request, reply: Reply, *, step: str) -> None:
        await self._driver.request("remember", request, reply, step, self._role)
