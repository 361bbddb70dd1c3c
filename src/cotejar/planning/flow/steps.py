"""Reads the steps that a model split a mission into."""

import json
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from cotejar.partial.unwrap import json_in

MIN_STEPS, MAX_STEPS = 2, 15
_MOST_EMBEDDED_STEPS = 3


@dataclass(frozen=True, slots=True)
class Step:
    text: str = field(repr=False)
    after: tuple[int, ...] = ()  # counted from 1


def steps_prompt(most: int, *, embedded: bool) -> tuple[str, dict[str, Any]]:
    """The instruction, and the schema of its reply."""
    text = {"type": "string"}
    if embedded:
        # It never ends a list, so it gets a few numbered places.
        places = {str(number): text for number in range(1, min(most, _MOST_EMBEDDED_STEPS) + 1)}
        schema = _holding(steps=_holding(**places) | {"required": list(places)[:MIN_STEPS]})
        most, shape = len(places), '{"steps": {"1": "a short question", "2": "another"}}.'
    else:
        step = _holding(step=text, after={"type": "array", "items": {"type": "integer"}})
        schema = _holding(steps={"type": "array", "items": step})
        shape = (
            '{"steps": [{"step": "...", "after": []}, ...]}. '
            '"after" has the numbers, from 1, of the steps whose findings a step needs.'
        )
    task = f"Split the mission into {MIN_STEPS} to {most} short steps, each a thing to work out."
    return f"{task} Reply with JSON only: {shape}", schema


def _holding(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def steps_in(reply: str, most: int) -> list[Step] | str:
    """The steps, or what is wrong with the reply. Too many are not cut down, since the last may matter most."""
    value = json.loads(json_in(reply) or "null")
    listed = value.get("steps") if isinstance(value, dict) else value
    if isinstance(listed, dict) and all(map(str.isdecimal, listed)):
        listed = list(listed.values())
    if not isinstance(listed, list):
        return 'it is not JSON like {"steps": ["...", "..."]}'
    if not MIN_STEPS <= len(listed) <= most:
        return f"it has {len(listed)} steps, and must have from {MIN_STEPS} to {most}"
    items = [item if isinstance(item, dict) else {"step": item} for item in listed]
    texts = [item.get("step") or item.get("description") or item.get("text") for item in items]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        return "a step has no text"
    # A text names a step only if no other step has it, and never in place of a number.
    numbers = {str(text): number for number, text in enumerate(texts, 1) if texts.count(text) == 1}
    numbers |= {str(number): number for number in range(1, len(texts) + 1)}
    steps = []
    for text, item in zip(texts, items, strict=True):
        earlier = item.get("after") or item.get("depends_on") or []
        names = [str(name) for name in (earlier if isinstance(earlier, list) else [earlier])]
        if not numbers.keys() >= set(names):
            return '"after" must hold the numbers of other steps, counted from 1'
        steps.append(Step(" ".join(str(text).split()), tuple(sorted({numbers[name] for name in names}))))
    try:
        TopologicalSorter({number: step.after for number, step in enumerate(steps, 1)}).prepare()
    except CycleError:
        return "its steps depend on each other in a circle"
    return steps
