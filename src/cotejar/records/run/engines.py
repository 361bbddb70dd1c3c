"""Where the pipeline runs, and how its requests reach the model."""

import logging
import os
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

from cotejar.core.errors import InputError
from cotejar.core.extras import check_extra
from cotejar.core.texts import Text
from cotejar.engine.run import Run
from cotejar.records.outcomes import Outcome
from cotejar.records.run.known import Known
from cotejar.records.run.pipeline import extract_stream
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

    def outcomes(self, run: Run, task: Task, texts: Iterable[Text]) -> AsyncGenerator[Outcome[Any]]:
        if self.provider_batch:
            from cotejar.records.run.batched import extract_in_batches

            if task.pack > 1:
                log.warning("--pack is not used: a later run could group the texts otherwise, and pay for them again.")
            task = replace(task, pack=1)
            return extract_in_batches(run, task, texts, Known(run, task), wait=self.wait)
        known = Known(run, task)
        if self.engine == "ray":
            # Or a thread that outlives the run could start a cluster by itself.
            os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
            os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it prints its own notices over the progress bar
            from cotejar.records.run.cluster.stream import extract_on_ray

            return known.halt.following(extract_on_ray(run, task, texts, known, self.ray_address, self.workers))
        return known.halt.following(extract_stream(run, task, map(known.outcome_or, texts), known.keep))
