"""The driver's side of a Ray cluster: texts out, outcomes back in order, and every call through its one run."""

import asyncio
import logging
import math
import os
import sys
import threading
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import ray
import ray.data
from ray import cloudpickle

from cotejar.cluster.mailbox import DRIVER, HEARTBEAT_SECONDS, Line, open_mailbox, sealed
from cotejar.cluster.worker import Briefing, ModelCard, Role, Worker
from cotejar.errors import CotejarError, ModelError, describe_unexpected
from cotejar.extraction.stream import Item
from cotejar.inputs.stream import spooled
from cotejar.messages import tr
from cotejar.model import Answer, Model, Reply, Request
from cotejar.models.hosted.model import HostedModel
from cotejar.models.registry import FunctionModel
from cotejar.models.wrappers.base import Wrapper
from cotejar.models.wrappers.ledgered import INTERRUPT_GRACE_SECONDS
from cotejar.outcome import Outcome
from cotejar.run import Run
from cotejar.task import Task
from cotejar.text.message import Text

log = logging.getLogger(__name__)

MISSED_HEARTBEATS = 10

_PAGE = 4
_MOST_PAGES_A_TASK = 128
_TASKS_A_WORKER = 8
# Half, so that the workers of a lost node find room on the others.
_CPUS_A_WORKER = 0.5


async def extract_on_ray(
    run: Run, task: Task, texts: Iterable[Text], item: Callable[[Text], Item], address: str | None, workers: int | None
) -> AsyncGenerator[Outcome[Any]]:
    with ExitStack() as cleanup:
        # Workers fetch their texts as they need them, so no machine's memory has to hold them all.
        spool = cleanup.enter_context(spooled(texts, max(_PAGE, task.pack)))
        if not spool.count:
            return
        cleanup.enter_context(_connected(address))
        _send_by_value(task, cleanup)
        is_embedded = run.model.traits.embedded
        workers = min(workers or _default_workers(is_embedded), spool.pages)
        step = 1 if is_embedded else min(math.ceil(spool.pages / workers / _TASKS_A_WORKER), _MOST_PAGES_A_TASK)

        def items(number: int) -> list[Any]:
            pages = range(number * step, min((number + 1) * step, spool.pages))
            return [item(text) for page in pages for text in spool.page(page)]

        stronger = run.open_model(task.escalate) if task.escalate else None
        named: dict[Role, Model | None] = {"main": run.model, "fallback": run.model.fallback, "stronger": stronger}
        mailbox, models = open_mailbox(), {role: model for role, model in named.items() if model}
        dispatcher = _Dispatcher(run, mailbox, _briefing(run, task, models), models, items)
        dispatching = asyncio.create_task(dispatcher.work())
        results = _Results(mailbox, math.ceil(spool.pages / step), workers)
        try:
            while (outcomes := await results.next(dispatching)) is not None:
                for outcome in outcomes:
                    yield outcome
        finally:
            await dispatcher.finish()
            dispatching.cancel()
            await asyncio.gather(dispatching, return_exceptions=True)
            ray.kill(mailbox)
            await asyncio.to_thread(results.close)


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
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def private_cluster() -> Iterator[None]:
    """Nodes that are started in this block listen on loopback and report nothing."""
    from ray._private import node, ray_constants

    with ExitStack() as patches:
        settings = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
        patches.enter_context(patch.dict(os.environ, settings))
        patches.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # With no dashboard it only serves usage reports, and it asks the cloud's metadata service even if they are off.
        patches.enter_context(patch.object(node.Node, "start_api_server", lambda *_, **__: None))
        yield


class _WorkerLost(Exception):
    """Not a `CotejarError`, so the budget takes the call as paid for and nobody blames the model."""


@dataclass(slots=True)
class _Talk:
    """One request of one worker."""

    worker: str
    number: int
    is_lost: bool = False
    call: asyncio.Future[Reply | CotejarError] | None = field(default=None, repr=False)


class _Dispatcher:
    """A worker's request goes through the run's wrappers, which have that worker make the call."""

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
                    log.warning(tr("A worker was lost. Others take over its texts."))
                    del self._silences[worker]
                    self._give_up(worker)

    async def finish(self) -> None:
        """Lets the replies that are being paid for reach the ledger. Call it while `work` goes on."""
        self._run.stop_calling(ModelError(tr("The run is over.")))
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
                    worker, number, "error", ModelError(tr("A worker's reply came after the deadline, or too late."))
                )
        elif verb != "alive":
            talk = self._talks[worker, number] = _Talk(worker, number)
            self._tasks.add(task := asyncio.create_task(self._serve(talk, verb, arguments)))
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, talk: _Talk, verb: str, arguments: tuple[Any, ...]) -> None:
        try:
            self._line.send(talk.worker, talk.number, "result", await self._answer(talk, verb, *arguments))
        except CotejarError as error:
            self._line.send(talk.worker, talk.number, "error", error)
        except Exception as error:
            self._line.send(talk.worker, talk.number, "error", CotejarError(describe_unexpected(error)))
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
        is_here = model.traits.recorded or isinstance(model.bare, FunctionModel)
        caller = model if is_here else model.around(_OnWorker(model.bare, talk, self._line))
        while not talk.is_lost:
            # The same request may be out already, with a worker that turns out to be lost.
            with suppress(_WorkerLost):
                return await caller.ask(request, step=step)
        raise ModelError(tr("The worker lost touch with the driver."))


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


class _Results:
    """Ray Data's iterator blocks, so a thread of its own takes one step of it at a time."""

    def __init__(self, mailbox: Any, tasks: int, workers: int) -> None:
        self._steps = self._iterate(mailbox, tasks, workers)
        self._thread: threading.Thread | None = None

    async def next(self, dispatching: asyncio.Task[None]) -> list[Outcome[Any]] | None:
        step: Future[bytes | None] = Future()

        def take() -> None:
            try:
                step.set_result(next(self._steps, None))
            except Exception as error:
                step.set_result(sealed(CotejarError(tr("Ray stopped the run ({error}).", error=type(error).__name__))))

        step.set_running_or_notify_cancel()
        self._thread = threading.Thread(target=take, daemon=True)
        self._thread.start()
        either: list[asyncio.Future[Any]] = [asyncio.wrap_future(step), dispatching]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not step.done():
            raise CotejarError(tr("The connection to the Ray cluster was lost. The same command goes on from here."))
        result = step.result() and cloudpickle.loads(step.result())[0]
        if isinstance(result, CotejarError):
            raise result
        return result or None

    def close(self) -> None:
        if self._thread:
            self._thread.join(5)
        with suppress(ValueError):  # its step has not ended
            self._steps.close()

    @staticmethod
    def _iterate(mailbox: Any, tasks: int, workers: int) -> Generator[bytes]:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        numbers = ray.data.from_items(list(range(tasks)), override_num_blocks=tasks)
        numbers.context.execution_options.preserve_order = True
        numbers.context.enable_progress_bars = numbers.context.print_on_execution_start = False
        settled = numbers.map_batches(
            Worker,
            fn_constructor_args=(mailbox,),
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(size=workers),
            num_cpus=_CPUS_A_WORKER,
        )
        for batch in settled.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from batch["page"].to_pylist()


def _default_workers(is_embedded: bool) -> int:
    """The embedded model uses all the cores of its machine."""
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    return max(sum(map(bool, cores)) if is_embedded else sum(cores), 1)


def _briefing(run: Run, task: Task, models: dict[Role, Model]) -> Briefing:
    def card(model: Model) -> ModelCard:
        url, tuning = (model.address.whole_url, model.tuning) if isinstance(model, HostedModel) else (None, None)
        return ModelCard(model.name, model.endpoint, model.traits, url, tuning)

    bare = {role: model.bare for role, model in models.items()}
    variables = [name for model in bare.values() if isinstance(model, HostedModel) for name in model.address.variables]
    return Briefing(
        task,
        {role: card(model) for role, model in bare.items()},
        run.settings.concurrency,
        run.settings.max_output_tokens,
        run.settings.timeout,
        {name: os.environ[name] for name in variables if name in os.environ},
    )


def _send_by_value(task: Task, cleanup: ExitStack) -> None:
    """The file of a Pydantic model is on this machine only."""
    module = sys.modules.get(getattr(getattr(task.schema, "model", None), "__module__", ""))
    if module and module.__name__ != "__main__":
        cloudpickle.register_pickle_by_value(module)
        cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
