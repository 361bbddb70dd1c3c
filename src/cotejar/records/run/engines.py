"""Where the pipeline runs, and how its requests reach the model."""

import logging
import os
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

from cotejar.core.errors import InputError
from cotejar.core.extras import check_extra
from cotejar.core.texts import Text
from cotejar.engine.run import Run
from cotejar.files.spool import spooled
from cotejar.pipeline import Pipeline, open_pipeline
from cotejar.records.labels.answers import Answers
from cotejar.records.outcomes import Outcome
from cotejar.records.run.stored import Verdicts
from cotejar.records.run.stream import Halt, Item, stream
from cotejar.records.task import Task

log = logging.getLogger(__name__)

MAX_WORKERS = 10_000


class EngineOptions(TypedDict, total=False):
    engine: Literal["local", "ray"]
    ray_address: str | None
    workers: int | None
    provider_batch: bool
    wait: bool


@dataclass(frozen=True, slots=True)
class Engine:
    engine: Literal["local", "ray"] = "local"
    ray_address: str | None = None
    workers: int | None = None
    provider_batch: bool = False
    wait: bool = True

    def __post_init__(self) -> None:
        on_ray = self.engine == "ray"
        faults = {
            "--engine must be local or ray.": self.engine not in ("local", "ray"),
            "--ray-address and --workers need --engine ray.": not on_ray and (self.ray_address or self.workers),
            f"--workers must be a whole number from 1 to {MAX_WORKERS:,}.": self.workers is not None
            and (type(self.workers) is not int or not 1 <= self.workers <= MAX_WORKERS),
            "--provider-batch leaves the work to the provider, so it doesn't go with --engine ray.": on_ray
            and self.provider_batch,
            "--no-wait needs --provider-batch.": not self.wait and not self.provider_batch,
        }
        for message in filter(faults.get, faults):
            raise InputError(message)
        if on_ray:
            check_extra("ray", "--engine ray", "ray")

    async def outcomes(
        self, run: Run, task: Task, texts: Iterable[Text], answers: Answers | None
    ) -> AsyncGenerator[Outcome[Any]]:
        if self.provider_batch and task.pack > 1:
            log.warning("--pack is not used: a later run could group the texts otherwise, and pay for them again.")
            task = replace(task, pack=1)
        with open_pipeline(run, task) as pipeline:
            pipeline.answers = answers
            pipeline.verdicts = Verdicts(run.entries, run.settings, task, pipeline.readers) if run.entries else None
            halt = Halt(run, pipeline)
            if self.provider_batch:
                settled = _in_batches(run, pipeline, texts, halt.item, wait=self.wait)
            elif self.engine == "ray":
                # Or a thread that outlives the run could start a cluster by itself.
                os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
                os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it prints notices over the progress bar
                from cotejar.records.run.cluster.stream import extract_on_ray

                settled = extract_on_ray(run, task, texts, halt.item, self.ray_address, self.workers)
            else:
                settled = stream(pipeline, map(halt.item, texts), run.settings.concurrency)
            async with aclosing(settled):
                async for outcome in settled:
                    # A text that waits for a batch says nothing about the next.
                    if not self.provider_batch:
                        halt.note(outcome)
                    yield outcome


async def _in_batches(
    run: Run, pipeline: Pipeline, texts: Iterable[Text], item: Callable[[Text], Item], *, wait: bool
) -> AsyncGenerator[Outcome[Any]]:
    """Through a provider's batch API: pass after pass over the texts, until none waits for a batch."""
    batcher = run.use_batches()
    if not batcher.has_models:
        raise InputError("--provider-batch needs an openai: or anthropic: model.")
    with spooled(texts) as spool:

        def one_pass() -> aclosing[AsyncGenerator[Outcome[Any]]]:
            return aclosing(stream(pipeline, map(item, spool), run.settings.concurrency))

        can_get_further = True
        while can_get_further:
            async with one_pass() as outcomes:
                async for _ in outcomes:
                    pass
            can_get_further = await batcher.advance(wait=wait)
        batcher.stop("The budget has no room for another batch.")
        async with one_pass() as outcomes:
            async for outcome in outcomes:
                yield outcome
