"""A worker of a Ray cluster, which runs the pipeline on the texts that it is given, and its line to the driver."""

import asyncio
import gc
import os
from itertools import count
from typing import Any, cast

from cotejar.errors import CotejarError, InputError
from cotejar.messages import tr
from cotejar.model import Answer, Model, Reply, Request
from cotejar.models.hosted.model import HostedModel
from cotejar.models.registry import Pool, open_model
from cotejar.models.wrappers.base import WithFallback
from cotejar.outcome import Outcome
from cotejar.pipeline import Pipeline
from cotejar.readers.cascade import readers_for
from cotejar.task import Task
from cotejar.text.message import Text

# A call's number, and either a method's name with its arguments, or None with what that call gave.
Letter = tuple[int, str | None, Any]
_GATHERING_SECONDS = 0.005


class Line:
    """One end of the line between the driver and a worker, over which each calls the methods of the other's `owner`.

    A call of Ray's costs more than reading a short text, so the letters of one moment travel together.
    """

    def __init__(self, owner: object) -> None:
        self._owner = owner
        self._numbers = count()
        self._outgoing: list[Letter] = []
        self.is_due = asyncio.Event()
        self._awaited: dict[int, asyncio.Future[Any]] = {}
        self._serving: set[asyncio.Task[None]] = set()

    async def call(self, method: str, *arguments: Any) -> Any:
        number = next(self._numbers)
        result = self._awaited[number] = asyncio.get_running_loop().create_future()
        self._send((number, method, arguments))
        if isinstance(value := await result, Exception):
            raise value
        return value

    async def take(self) -> list[Letter]:
        """The letters for the other end, once they are due."""
        await self.is_due.wait()
        await asyncio.sleep(_GATHERING_SECONDS)
        self.is_due.clear()
        letters, self._outgoing = self._outgoing, []
        return letters

    def put(self, letters: list[Letter]) -> None:
        for number, method, content in letters:
            if method:
                self._serving.add(task := asyncio.create_task(self._serve(number, method, content)))
                task.add_done_callback(self._serving.discard)
            elif not (result := self._awaited.pop(number)).done():
                result.set_result(content)

    def hang_up(self, error: type[Exception]) -> None:
        self.put([(number, None, error()) for number in self._awaited])
        for task in self._serving:
            task.cancel()

    def _send(self, letter: Letter) -> None:
        self._outgoing.append(letter)
        self.is_due.set()

    async def _serve(self, number: int, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            result = await getattr(self._owner, method)(*arguments)
        except CotejarError as error:
            result = error
        except Exception as error:  # its message may quote a text
            result = CotejarError(tr("Unexpected {error} on a worker.", error=type(error).__name__))
        self._send((number, None, result))


class RemoteModel(Model):
    """One of the driver's models, as a worker has it. Its wrappers stay on the driver, which is asked each request."""

    line: Line

    def __init__(self, role: str, model: Model, timeout: float) -> None:
        self.role, self.name, self.endpoint, self.traits = role, model.name, model.endpoint, model.traits
        self.max_output_tokens, self.concurrency = model.max_output_tokens, model.concurrency
        self.is_fallback = model.is_fallback
        self._pool, self._options = Pool(), cast(dict[str, Any], {"timeout": timeout})
        # Its keys, which the cluster's machines need not have.
        self.environment: dict[str, str] = {}
        if isinstance(bare := model.bare, HostedModel):
            self._options |= {"base_url": bare.address.whole_url, "tuning": bare.tuning}
            self.environment = {name: os.environ[name] for name in bare.address.variables if name in os.environ}
        self._opened: Model | None = None

    async def ask(self, request: Request, *, step: str) -> Answer:
        return cast(Answer, await self.line.call("ask", self.role, request, step))

    async def recall(self, request: Request, *, step: str) -> Answer | None:
        return cast(Answer | None, await self.line.call("recall", self.role, request, step))

    async def complete(self, request: Request) -> Reply:
        """An attempt that the driver's wrappers have let go out."""
        self._opened = self._opened or open_model(self.name, pool=self._pool, **self._options)
        if self._opened.endpoint != self.endpoint:
            raise InputError(tr("On a worker, {name} is another model than on the driver.", name=self.name))
        return await self._opened.complete(request)

    async def aclose(self) -> None:
        await self._pool.aclose()


class Worker:
    """A Ray actor. It lasts for a whole run, so it loads a reader, the encoder or an embedded model once."""

    async def start(self, task: Task, models: dict[str, RemoteModel]) -> None:
        gc.set_threshold(20_000, 2, 2)  # as in a run's own process: the texts under way are no garbage
        self._line, self._models, self._collecting = Line(self), models, asyncio.Lock()
        for model in models.values():
            model.line = self._line
            os.environ.update(model.environment)
        main = WithFallback(models["main"], models["fallback"]) if "fallback" in models else models["main"]
        self._pipeline = Pipeline(task, readers_for(task, main, models.get("stronger")))

    async def exchange(self, letters: list[Letter]) -> list[Letter]:
        """A driver can't be called, so one of its calls always waits here for the letters back."""
        self._line.put(letters)
        if self._collecting.locked():
            return []
        async with self._collecting:
            return await self._line.take()

    async def settle(self, text: Text) -> Outcome[Any]:
        return await self._pipeline.settle(text)

    async def complete(self, role: str, request: Request) -> Reply:
        return await self._models[role].complete(request)

    async def close(self) -> None:
        for model in self._models.values():
            await model.aclose()
