"""What continuing a text and holding a conversation share: their request and their result."""

import json
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from cotejar.core.errors import CotejarError
from cotejar.core.model import Answer, Message, Request, Usage
from cotejar.engine.finishing import MAX_SETBACKS, Finisher
from cotejar.engine.run import Run
from cotejar.partial.closing import Container, Dropped, close_scanned
from cotejar.partial.joining import Joined
from cotejar.partial.scanning import Status
from cotejar.schemas.paths import show_path
from cotejar.schemas.schema import Schema

_PROBLEMS_SHOWN = 5


class Method(StrEnum):
    NONE = "none"  # nothing was done to it
    CLOSED = "closed"
    CONTINUED = "continued"


@dataclass(frozen=True, slots=True)
class JsonResult:
    """Where `error` is set, `value` is the best there is, and has passed no check."""

    value: Any = field(repr=False)
    text: str = field(repr=False)
    method: Method
    dropped: Dropped | None = None
    open: tuple[Container, ...] = ()
    partial: bool = False  # true for anything closed, since the model may have had more to say
    error: str | None = None
    model: str | None = None  # None where no model answered
    fallback: bool = False
    recorded: bool = False
    usage: Usage = field(default_factory=Usage)  # paid for this result: replies from the ledger add nothing
    seconds: float = 0.0
    proven: bool = True  # false where a join rests on the grammar, so that the model may have skipped something


def json_request(messages: tuple[Message, ...], schema: Schema | None, max_output_tokens: int) -> Request:
    """The schema goes in words too, since servers ignore the parameter and a continuation can't use it."""
    rule = "Reply with JSON only."
    if schema:
        rule += f" It must follow this JSON Schema:\n{json.dumps(schema.json, ensure_ascii=False)}"
    if messages[0].role == "system":
        rule, messages = f"{messages[0].content}\n\n{rule}", messages[1:]
    shape = schema.json if schema else None
    return Request((Message("system", rule), *messages), max_output_tokens, schema=shape, wants_json=True)


def without_model(given: Joined, schema: Schema | None) -> JsonResult:
    """The JSON as it is, or closed where it is cut."""
    closed = close_scanned(given.text, given.scan)
    method = Method.NONE if given.scan.status is Status.COMPLETE else Method.CLOSED
    error = schema_error(closed.value, schema) if closed.text else "The text holds no whole value."
    return JsonResult(
        closed.value, closed.text, method, closed.dropped, closed.open, closed.partial, error, proven=given.proven
    )


async def with_model(
    finisher: Finisher, schema: Schema | None, *, max_rounds: int | None, max_setbacks: int = MAX_SETBACKS
) -> JsonResult:
    """The finished JSON, or the reason and the closed value."""
    given = finisher.joined
    if reason := await finisher.finish(max_rounds=max_rounds, max_setbacks=max_setbacks):
        return failed(finisher.joined, f"The JSON could not be finished: {reason}.")
    whole = finisher.joined
    if error := schema_error(whole.scan.value, schema):
        return failed(given, error)
    return JsonResult(whole.scan.value, whole.text, Method.CONTINUED, proven=whole.proven)


def failed(given: Joined, error: str | CotejarError) -> JsonResult:
    # A bare number that a limit cut is whole only to the grammar.
    cut = replace(given, scan=replace(given.scan, status=Status.TRUNCATED))
    return replace(without_model(cut, None), error=str(error))


def accounted(result: JsonResult, run: Run, answers: list[Answer]) -> JsonResult:
    return replace(
        result,
        model=answers[-1].model if answers else None,
        fallback=any(answer.fallback for answer in answers),
        recorded=any(answer.recorded for answer in answers),
        usage=run.usage,
        seconds=run.seconds,
    )


def schema_error(value: object, schema: Schema | None) -> str | None:
    # Places and keywords only: a problem's own message may quote the value.
    faults = [
        f"{show_path(problem.path) or 'the top level'} ({problem.keyword})"
        for problem in (schema.problems(value) if schema else ())
    ]
    more = f" and {len(faults) - _PROBLEMS_SHOWN} more" if len(faults) > _PROBLEMS_SHOWN else ""
    return f"The JSON breaks the schema at {', '.join(faults[:_PROBLEMS_SHOWN])}{more}." if faults else None
