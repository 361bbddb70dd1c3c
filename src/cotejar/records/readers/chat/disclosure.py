"""What of a task and a text a model gets to see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from cotejar.core.model import Request, Traits
from cotejar.core.texts import Text
from cotejar.records.readers.chat.prompt import build_request
from cotejar.records.task import Example, Task
from cotejar.text.masking import Masker


@dataclass(frozen=True, slots=True)
class Disclosure:
    """Each text has stand-ins of its own, so that its request doesn't depend on the texts around it."""

    task: Task
    text: Text
    traits: Traits
    mask: Callable[[str], str]
    restore: Callable[[Any], Any]

    def request(self, max_output_tokens: int) -> Request:
        return build_request(self.task, self.text, self.traits, max_output_tokens)


def disclose(task: Task, text: Text, traits: Traits) -> Disclosure:
    if traits.embedded or not task.mask:
        return Disclosure(task, text, traits, _unchanged, _unchanged)
    masked_task, primed = _masked(task)
    masker = primed.copy()
    return Disclosure(masked_task, replace(text, text=masker.mask(text.text)), traits, masker.mask, masker.restore)


@lru_cache(maxsize=32)
def _masked(task: Task) -> tuple[Task, Masker]:
    masker = Masker()
    examples = tuple(
        Example(masker.mask(example.text), tuple(_masked_value(record, masker) for record in example.records))
        for example in task.examples
    )
    return replace(task, examples=examples, instructions=task.instructions and masker.mask(task.instructions)), masker


def _masked_value(value: Any, masker: Masker) -> Any:
    if isinstance(value, dict):
        return {key: _masked_value(inner, masker) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked_value(inner, masker) for inner in value]
    if isinstance(value, str | int) and (masked := masker.mask(str(value))) != str(value):
        return masked
    return value


def _unchanged(value: Any) -> Any:
    return value
