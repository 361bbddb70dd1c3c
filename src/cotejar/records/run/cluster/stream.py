"""Texts in, outcomes out in the same order, through Ray Data."""

import asyncio
import logging
import math
import os
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

import ray
import ray.data
from ray import cloudpickle

from cotejar.core.errors import CotejarError
from cotejar.core.model import Model
from cotejar.core.texts import Text
from cotejar.engine.run import Run
from cotejar.files.spool import spooled
from cotejar.models.hosted import HostedModel
from cotejar.records.outcomes import Outcome
from cotejar.records.run.cluster.connection import connected
from cotejar.records.run.cluster.dispatcher import Dispatcher
from cotejar.records.run.cluster.mail import open_mailbox, sealed
from cotejar.records.run.cluster.worker import Briefing, ModelCard, Role, Worker
from cotejar.records.run.stream import Item
from cotejar.records.task import Task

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
        cleanup.enter_context(connected(address))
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
        dispatcher = Dispatcher(run, mailbox, _briefing(run, task, models), models, items)
        dispatching, results = (
            asyncio.create_task(dispatcher.work()),
            _Results(mailbox, math.ceil(spool.pages / step), workers),
        )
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
                step.set_result(sealed(CotejarError(f"Ray stopped the run ({type(error).__name__}).")))

        step.set_running_or_notify_cancel()
        self._thread = threading.Thread(target=take, daemon=True)
        self._thread.start()
        either: list[asyncio.Future[Any]] = [asyncio.wrap_future(step), dispatching]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not step.done():
            raise CotejarError("The connection to the Ray cluster was lost. The same command goes on from here.")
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
