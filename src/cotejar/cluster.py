"""The pipeline on a Ray cluster.

The driver reads the input, keeps the ledger and the budget, and hands each text to a worker. A worker runs the
pipeline, and passes each request to the driver, whose wrappers have a worker make the attempt.
"""

import asyncio
import gc
import logging
import os
import sys
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import count
from typing import Any, TypeVar, cast
from unittest.mock import patch

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from cotejar.errors import AuthenticationFailed, BudgetExceeded, CotejarError, InputError, ModelError
from cotejar.messages import tr
from cotejar.model import Answer, Model, Reply, Request
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.transport import Transport
from cotejar.models.registry import FunctionModel, Pool, open_model
from cotejar.outcome import Outcome
from cotejar.pipeline import Pipeline, readers_of
from cotejar.readers.cascade import readers_for
from cotejar.run import Run
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.util.loops import cancel_all

T = TypeVar("T")
log = logging.getLogger(__name__)

# Half, so that the workers of a lost node find room on the others.
_CPUS_A_WORKER = 0.5
_CALLS_A_WORKER = 16  # how many the driver reads ahead for, at least
_SECONDS_FOR_THE_OTHERS = 10  # to start, once the first worker has
_SECONDS_TO_CLOSE = 2
_MOST_LOSSES = 3
_GATHERING_SECONDS = 0.005

# A call's number, and either a method's name with its arguments, or None with what that call gave.
Letter = tuple[int, str | None, Any]


@asynccontextmanager
async def open_cluster(run: Run, task: Task, address: str | None, workers: int | None) -> AsyncIterator["Cluster"]:
    async with AsyncExitStack() as cleanup:
        cleanup.enter_context(_connected(address))
        # The file of a Pydantic model is on this machine only.
        module = sys.modules.get(getattr(getattr(task.schema, "model", None), "__module__", ""))
        if module and module.__name__ != "__main__":
            cloudpickle.register_pickle_by_value(module)
            cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        cluster = await cleanup.enter_async_context(aclosing(Cluster(run, task)))
        await cluster.start(workers or cluster.usual_workers())
        yield cluster


@contextmanager
def _connected(address: str | None) -> Iterator[None]:
    """Join a cluster, or start one on this machine that talks to nobody."""
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    # The workers' output may quote a text.
    quiet = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    try:
        if address == "local":
            with private_cluster():
                ray.init(address, include_dashboard=False, **quiet)
        else:
            ray.init(address, **quiet)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise CotejarError(tr("Ray can't be used at {address}: {error}", address=address, error=error)) from None
    # Ray tells of a lost worker on standard output, in the middle of what --json prints.
    with patch("ray._private.worker._worker_logs_enabled", False, create=True):
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_cluster() -> Iterator[None]:
    """Nodes that are started in this block listen on loopback and report nothing."""
    from ray._private import node, ray_constants

    with (
        patch.dict(os.environ, {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # With no dashboard it only serves usage reports, and it asks the cloud's metadata service even if they are off.
        patch.object(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


class _WorkerLost(Exception):
    """Not a `CotejarError`, so the budget takes a call as paid for and nobody blames the model."""


class Cluster(Pipeline):
    """A pipeline whose texts are settled by workers, and whose models' attempts are made by them."""

    def __init__(self, run: Run, task: Task) -> None:
        super().__init__(task, readers_of(run, task))
        self._run = run
        named = {"main": run.model, "fallback": run.model.fallback}
        named["stronger"] = run.open_model(task.escalate) if task.escalate else None
        self._models = {role: model for role, model in named.items() if model}
        self._remote = {role: RemoteModel(role, model, run.settings.timeout) for role, model in self._models.items()}
        # The workers that are ready, each with its calls under way by their method.
        self._ready: dict[Line, Counter[str]] = {}
        self._keepers: list[asyncio.Task[None]] = []
        self._fault = ""
        self._one_at_a_time: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def concurrency(self) -> int:
        return int(max(self._run.settings.concurrency, _CALLS_A_WORKER * len(self._keepers)))

    def usual_workers(self) -> int:
        """One a core, or one a node where each would load an embedded model, which uses all the cores."""
        cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        is_embedded = any(model.traits.embedded for model in self._models.values())
        return max(sum(map(bool, cores) if is_embedded else cores), 1)

    async def start(self, workers: int) -> None:
        """Waits a little for all, or the first would get every text of a small pile."""
        actors = ray.remote(Worker).options(num_cpus=_CPUS_A_WORKER, scheduling_strategy="SPREAD")
        self._keepers = [asyncio.create_task(self._keep_one(actors)) for _ in range(workers)]
        with suppress(TimeoutError, BudgetExceeded):
            await self._wait_for(1)
            await asyncio.wait_for(self._wait_for(workers), _SECONDS_FOR_THE_OTHERS)

    async def aclose(self) -> None:
        if self._run.calls:
            self._run.calls.stop(ModelError(tr("The run is over.")))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_CLOSE):
                    # The replies that are being paid for should reach the ledger.
                    while any(load["complete"] for load in self._ready.values()):  # noqa: ASYNC110
                        await asyncio.sleep(0.1)
                    await asyncio.gather(*(line.call("close") for line in self._ready), return_exceptions=True)
        finally:
            await cancel_all(self._keepers)

    async def settle(self, text: Text) -> Outcome[Any]:
        try:
            return cast(Outcome[Any], await self._through_losses("settle", lambda: self.call("settle", text)))
        except (ModelError, BudgetExceeded) as error:
            return Outcome(text, pending=str(error), error=error.with_traceback(None))

    async def ask(self, role: str, request: Request, step: str) -> Answer:
        model = self._models[role]
        # Only the driver has a recording's file, or a Python function's state.
        if not (model.traits.recorded or isinstance(model.bare, FunctionModel)):
            request = replace(request, sent_by=partial(self._complete, role))
        return await self._through_losses("ask", lambda: model.ask(request, step=step))

    async def recall(self, role: str, request: Request, step: str) -> Answer | None:
        return await self._models[role].recall(request, step=step)

    async def call(self, method: str, *arguments: Any) -> Any:
        """On the worker that has least of such work."""
        await self._wait_for(1)
        line, load = min(self._ready.items(), key=lambda worker: worker[1][method])
        load[method] += 1
        try:
            return await line.call(method, *arguments)
        finally:
            load[method] -= 1

    async def _complete(self, role: str, request: Request) -> Reply:
        return cast(Reply, await self.call("complete", role, replace(request, sent_by=None)))

    async def _through_losses(self, kind: str, attempt: Callable[[], Awaitable[T]]) -> T:
        """A text may be what ends its workers. The last attempts go one at a time, so that it takes no other along."""
        for number in range(1, _MOST_LOSSES + 1):
            with suppress(_WorkerLost):
                async with self._one_at_a_time[kind] if number == _MOST_LOSSES else nullcontext():
                    return await attempt()
        raise ModelError(tr("{n} workers were lost while they worked on this text.", n=_MOST_LOSSES))

    async def _wait_for(self, workers: int) -> None:
        while len(self._ready) < workers:
            if all(keeper.done() for keeper in self._keepers):
                message = tr("Ray stopped the run ({error}). Check that every node has the same Cotejar and Python.")
                raise CotejarError(message.format(error=self._fault))
            async with self._run.deadline.kept():
                await asyncio.sleep(0.1)

    async def _keep_one(self, actors: Any) -> None:
        """Starts a worker, and another whenever that is lost. It ends if one can't start, or carry a letter."""
        while True:
            actor, line = actors.remote(), Line(self)
            try:
                await actor.start.remote(replace(self.task, escalate=None), self._remote)
                self._ready[line] = Counter()
                await _carry_letters(line, actor)
            except Exception as error:  # its message may quote a text
                self._fault = type(error).__name__
                if line not in self._ready or isinstance(error, RayTaskError) or not isinstance(error, RayError):
                    return
                log.warning(tr("A worker was lost. Others take over its texts."))
            finally:
                self._ready.pop(line, None)
                line.hang_up(_WorkerLost)
                ray.kill(actor)


async def _carry_letters(line: "Line", actor: Any) -> None:
    """Ends only with an error."""

    async def exchange(letters: list[Letter]) -> None:
        if answers := await actor.exchange.remote(letters):
            line.put(answers)
            line.is_due.set()  # another call must wait there in this one's place

    try:
        async with asyncio.TaskGroup() as exchanges:
            line.is_due.set()
            while True:
                exchanges.create_task(exchange(await line.take()))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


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

    def __init__(self, role: str, model: Model, timeout: float) -> None:
        self.role, self.name, self.endpoint, self.traits = role, model.name, model.endpoint, model.traits
        self.max_output_tokens, self.concurrency = model.max_output_tokens, model.concurrency
        self.is_fallback = model.is_fallback
        self._hosted: Model | None = None
        if isinstance(hosted := model.bare, HostedModel):
            address = hosted.address
            # With the driver's key, which the cluster's machines need not have.
            with suppress(AuthenticationFailed):
                address = replace(address, own_headers=tuple(address.headers().items()))
            transport = Transport(address, timeout)
            self._hosted = HostedModel(hosted.name, hosted.protocol.model, address, transport, hosted.tuning)

    def join(self, line: Line, pool: Pool) -> None:
        """Once it is on its worker."""
        self.line, self.pool = line, pool
        if self._hosted:
            # Calls that waited for this import would go out together, faster than the driver's pace.
            import_module("aiohttp")

    async def ask(self, request: Request, *, step: str) -> Answer:
        return cast(Answer, await self.line.call("ask", self.role, request, step))

    async def recall(self, request: Request, *, step: str) -> Answer | None:
        return cast(Answer | None, await self.line.call("recall", self.role, request, step))

    async def complete(self, request: Request) -> Reply:
        """An attempt that the driver's wrappers have let go out."""
        model = self._hosted or open_model(self.name, pool=self.pool)
        if model.endpoint != self.endpoint:
            raise InputError(tr("On a worker, {name} is another model than on the driver.", name=self.name))
        return await model.complete(request)


class Worker:
    """A Ray actor. It lasts for a whole run, so it loads a reader, the encoder or an embedded model once."""

    async def start(self, task: Task, models: dict[str, RemoteModel]) -> None:
        gc.set_threshold(20_000, 2, 2)  # as in a run's own process: the texts under way are no garbage
        self._line, self._collecting = Line(self), asyncio.Lock()
        self._models, self._pool = models, Pool()
        for model in models.values():
            model.join(self._line, self._pool)
        models["main"].fallback = models.get("fallback")
        self._pipeline = Pipeline(task, readers_for(task, models["main"], models.get("stronger")))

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
        await self._pool.aclose()
