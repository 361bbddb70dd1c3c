"""How sure the model was of each value on a form. `models/local/parts.py` says what the reply's pieces are."""

import math
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from cotejar.core.model import Reply
from cotejar.schemas.paths import Path


def confidences_on_form(records: list[dict[str, Any]], reply: Reply) -> list[dict[Path, float]]:
    """For each record. Doubt that the text has no further one falls on the last, so that a person sees the text."""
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
