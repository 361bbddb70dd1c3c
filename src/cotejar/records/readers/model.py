"""A language model as a reader."""

import asyncio
import json
from dataclasses import replace

from cotejar.core.model import Model
from cotejar.engine.gateway import Gateway
from cotejar.records.labels.examples import with_chosen_examples
from cotejar.records.readers.asking import STEP, chunk_size, read_text, split
from cotejar.records.readers.chat.disclosure import disclose
from cotejar.records.readers.contract import Reading
from cotejar.records.readers.second_reading import read_again
from cotejar.records.task import Task
from cotejar.text.source import Source


class ModelReader:
    def __init__(self, run: Gateway, task: Task, model: Model | None, slots: asyncio.Semaphore) -> None:
        """With no `model` it asks the run's own, or the fallback."""
        self._run = run
        self._task = task
        self._model = model
        self._slots = slots

    @property
    def fingerprint(self) -> str | None:
        model = self._model or self._run.model
        return None if model.traits.recorded else json.dumps([model.name, model.endpoint, self._run.max_output_tokens])

    async def read(self, source: Source) -> Reading:
        async def ask(model: Model) -> Reading:
            task = await answered_before(self._run, self._task, source, model) or with_chosen_examples(self._task)[0]
            return await read_again(self._run, await read_text(self._run, task, source, model), model)

        # A text keeps its slot through its repairs, so that a budget is spent on finishing texts.
        async with self._slots:
            return await (self._run.on_model(self._model, ask) if self._model else self._run.on_reachable(ask))


async def answered_before(run: Gateway, task: Task, source: Source, model: Model) -> Task | None:
    """The task with the examples under which the text has its answer already, where it has had several choices."""
    choices = with_chosen_examples(task)
    for choice in choices if len(choices) > 1 else ():
        first = split(source, chunk_size(choice, source.origin, model.traits, run.max_output_tokens))[0]
        shown = disclose(choice, replace(source.origin, text=first.text), model.traits)
        if await run.recall(shown.request(run.max_output_tokens), step=STEP, model=model):
            return choice
    return None
