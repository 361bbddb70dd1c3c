"""The embedded model as a reader: it chooses each value on a form, so it has no fault of form to mend."""

import math
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from cotejar.core.model import Model, Reply, Request
from cotejar.core.texts import Text
from cotejar.engine.continuation import ask_json
from cotejar.engine.deaths import marked
from cotejar.records.checks.decide import Reading
from cotejar.records.readers.form.request import form_request
from cotejar.records.readers.model import STEP, ModelReader
from cotejar.records.task import Task
from cotejar.schemas.paths import Path


class FormReader(ModelReader):
    def __init__(self, task: Task, model: Model) -> None:
        super().__init__(task, model)
        if task.min_confidence is None:
            self.threshold = model.traits.form_threshold

    @marked
    def request(self, task: Task, text: Text) -> Request:
        return form_request(task, text, self.model.max_output_tokens)

    async def _ask(self, blank: Reading) -> Reading:
        answer = await ask_json(self.model, self.request(blank.task, blank.source.origin), step=STEP)
        return self.drafted(blank, answer.reply)

    def _confidences(self, records: list[dict[str, Any]], reply: Reply) -> list[dict[Path, float]]:
        """`models/local/parts.py` says what the reply's pieces are.

        Doubt that the text has no further record falls on the last, so that a person sees the text.
        """
        chances = (math.exp(min(0.0, logprob)) for _, logprob in reply.logprobs)
        found: list[dict[Path, float]] = [{} for _ in records]
        for path, chance in zip(chain(_paths(records, ()), repeat(())), chances, strict=False) if records else ():
            own = found[int(path[0]) if path else -1]
            for place in {path[1:], ()}:
                own[place] = min(chance, own.get(place, 1.0))
        return found


def _paths(value: object, path: Path) -> Iterator[Path]:
    """The place that each piece speaks of."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _paths(inner, (*path, name))
        return
    for index, item in enumerate(value) if isinstance(value, list) else ():
        yield (*path, index)
        yield from _paths(item, (*path, index))
    yield path
