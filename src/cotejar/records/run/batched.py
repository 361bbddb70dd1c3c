"""Extraction through a provider's batch API: pass after pass over the texts, until none waits for a batch."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import AsyncExitStack, aclosing
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.texts import Text
from cotejar.engine.batching import Batcher
from cotejar.engine.run import Run
from cotejar.files.spool import spooled
from cotejar.models.batches.model import BatchedModel
from cotejar.records.outcomes import Outcome
from cotejar.records.run.known import Known
from cotejar.records.run.pipeline import extract_stream
from cotejar.records.task import Task


async def extract_in_batches(
    run: Run, task: Task, texts: Iterable[Text], known: Known, *, wait: bool
) -> AsyncGenerator[Outcome[Any]]:
    async with AsyncExitStack() as cleanup:
        assert run.entries
        batcher = run.batcher = Batcher(run.entries, run.meter, run.budget, cleanup, fresh=run.settings.fresh)
        for model in [run.model, *([run.open_model(task.escalate)] if task.escalate else [])]:
            if batched := BatchedModel.of(model):
                cleanup.push_async_callback(batched.api.aclose)
                batcher.add(batched)
        if not batcher.has_models:
            raise InputError("--provider-batch needs an openai: or anthropic: model.")
        spool = cleanup.enter_context(spooled(texts))

        def one_pass() -> aclosing[AsyncGenerator[Outcome[Any]]]:
            return aclosing(extract_stream(run, task, map(known.outcome_or, spool), known.keep))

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
