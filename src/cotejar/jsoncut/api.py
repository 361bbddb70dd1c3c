"""The two jobs for cut JSON: completing a text that came from anywhere, and a conversation whose reply is whole."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, Unpack, get_args

from cotejar.errors import BudgetExceeded, CotejarError, InputError, ModelError
from cotejar.jsoncut.closing import Container, Dropped, close_scanned
from cotejar.jsoncut.continuation import (
    MAX_SETBACKS,
    NOT_CUT,
    Finisher,
    check_rounds,
    final_stop,
    is_cut,
    patience,
    written,
)
from cotejar.jsoncut.joins import Joined
from cotejar.jsoncut.scanner import Status, scan
from cotejar.jsoncut.unwrap import Found, locate, well_formed
from cotejar.messages import joined, tr
from cotejar.model import Answer, Message, Model, Request, Stop, Usage
from cotejar.options import RunOptions, Settings
from cotejar.run import Run, open_run
from cotejar.schema.loading import SchemaSource, load_schema
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import show_path
from cotejar.util.loops import run_sync

_PROBLEMS_SHOWN = 5

Strategy = Literal["auto", "close", "continue"]

_DEFAULT_PROMPT = "Write a JSON document."

Messages = str | Sequence[Mapping[str, str]]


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


def continue_json(
    text: str,
    *,
    strategy: Strategy = "auto",
    schema: "SchemaSource | None" = None,
    prompt: str | None = None,
    max_rounds: int | None = None,
    **options: Unpack[RunOptions],
) -> JsonResult:
    """Complete cut JSON. `prompt` is the request that it answered. A failure is told in the result's `error`."""
    return run_sync(
        acontinue_json(text, strategy=strategy, schema=schema, prompt=prompt, max_rounds=max_rounds, **options)
    )


async def acontinue_json(
    text: str,
    *,
    strategy: Strategy = "auto",
    schema: "SchemaSource | None" = None,
    prompt: str | None = None,
    max_rounds: int | None = None,
    **options: Unpack[RunOptions],
) -> JsonResult:
    """`continue_json` for async code."""
    if strategy not in get_args(Strategy):
        raise InputError(tr("The strategy is one of auto, close and continue."))
    check_rounds(max_rounds)
    Settings.of(options)  # a wrong option is refused also where no model turns out to be needed
    loaded = None if schema is None else load_schema(schema)
    found = well_formed(text)
    given = Joined(text[found.start : found.end], found.scan)
    if not given.text.strip():
        raise InputError(tr("There is no JSON to continue: the text is empty."))
    free = _without_model(given, loaded)
    if given.scan.status is Status.COMPLETE or strategy == "close" or (strategy == "auto" and _loses_nothing(free)):
        return free
    return await _continue(given, loaded, prompt, max_rounds, options)


def chat_json(
    messages: Messages,
    *,
    schema: "SchemaSource | None" = None,
    max_rounds: int | None = None,
    **options: Unpack[RunOptions],
) -> JsonResult:
    """Ask for JSON with a prompt, or with messages of `role` and `content`. A failure is told in `error`."""
    return run_sync(achat_json(messages, schema=schema, max_rounds=max_rounds, **options))


async def achat_json(
    messages: Messages,
    *,
    schema: "SchemaSource | None" = None,
    max_rounds: int | None = None,
    **options: Unpack[RunOptions],
) -> JsonResult:
    """`chat_json` for async code."""
    turns = _turns(messages)
    check_rounds(max_rounds)
    loaded = None if schema is None else load_schema(schema)
    async with open_run("json chat", options) as run:
        request = _json_request(turns, loaded, run.model.max_output_tokens)
        answers: list[Answer] = []
        finishers: list[Finisher] = []

        async def work(model: Model) -> JsonResult:
            answers.append(await model.ask(request, step="chat"))
            text, stop = written(answers[-1].reply), answers[-1].reply.stop
            found = locate(text)
            given = Joined(text[found.start : found.end], found.scan)
            if not is_cut(text, found, stop):
                return _uncontinued(given, found, final_stop(found, stop), loaded)
            finishers.append(Finisher(model, request, given, step="chat"))
            return await with_model(finishers[-1], loaded, max_rounds=max_rounds, max_setbacks=patience(stop))

        try:
            result = await run.model.on_reachable(work)
        except (ModelError, BudgetExceeded) as error:
            result = _failed(finishers[-1].joined, error) if finishers else _nothing(str(error))
        return _accounted(result, run, answers)


async def finish_json(model: Model, request: Request, cut: str, stop: Stop, schema: Schema | None) -> JsonResult:
    """Finish `cut`, the JSON of a reply to `request` that ended for the reason `stop`."""
    finisher = Finisher(model, request, Joined(cut, scan(cut)), step="chat")
    try:
        return await with_model(finisher, schema, max_rounds=None, max_setbacks=patience(stop))
    except (ModelError, BudgetExceeded) as error:
        return _failed(finisher.joined, error)


async def with_model(
    finisher: Finisher, schema: Schema | None, *, max_rounds: int | None, max_setbacks: int = MAX_SETBACKS
) -> JsonResult:
    """The finished JSON, or the reason and the closed value."""
    given = finisher.joined
    if reason := await finisher.finish(max_rounds=max_rounds, max_setbacks=max_setbacks):
        return _failed(finisher.joined, tr("The JSON could not be finished: {reason}.", reason=reason))
    whole = finisher.joined
    if error := _schema_error(whole.scan.value, schema):
        return _failed(given, error)
    return JsonResult(whole.scan.value, whole.text, Method.CONTINUED, proven=whole.proven)


def _json_request(messages: tuple[Message, ...], schema: Schema | None, max_output_tokens: int) -> Request:
    """The schema goes in words too, since servers ignore the parameter and a continuation can't use it."""
    rule = "Reply with JSON only."
    if schema:
        rule += f" It must follow this JSON Schema:\n{json.dumps(schema.json, ensure_ascii=False)}"
    if messages[0].role == "system":
        rule, messages = f"{messages[0].content}\n\n{rule}", messages[1:]
    shape = schema.json if schema else None
    return Request((Message("system", rule), *messages), max_output_tokens, schema=shape, wants_json=True)


def _without_model(given: Joined, schema: Schema | None) -> JsonResult:
    """The JSON as it is, or closed where it is cut."""
    closed = close_scanned(given.text, given.scan)
    method = Method.NONE if given.scan.status is Status.COMPLETE else Method.CLOSED
    error = _schema_error(closed.value, schema) if closed.text else tr("The text holds no whole value.")
    return JsonResult(
        closed.value, closed.text, method, closed.dropped, closed.open, closed.partial, error, proven=given.proven
    )


def _failed(given: Joined, error: str | CotejarError) -> JsonResult:
    # A bare number that a limit cut is whole only to the grammar.
    cut = replace(given, scan=replace(given.scan, status=Status.TRUNCATED))
    return replace(_without_model(cut, None), error=str(error))


def _accounted(result: JsonResult, run: Run, answers: list[Answer]) -> JsonResult:
    return replace(
        result,
        model=answers[-1].model if answers else None,
        fallback=any(answer.fallback for answer in answers),
        recorded=any(answer.recorded for answer in answers),
        usage=run.usage,
        seconds=run.seconds,
    )


def _schema_error(value: object, schema: Schema | None) -> str | None:
    # Places and keywords only: a problem's own message may quote the value.
    faults = [
        (show_path(problem.path) or tr("the top level")) + f" ({problem.keyword})"
        for problem in (schema.problems(value) if schema else ())
    ]
    places, more = joined(", ", faults[:_PROBLEMS_SHOWN]), len(faults) - _PROBLEMS_SHOWN
    if more > 0:
        return tr("The JSON breaks the schema at {places} and {n} more.", places=places, n=more)
    return tr("The JSON breaks the schema at {places}.", places=places) if faults else None


def _loses_nothing(closed: JsonResult) -> bool:
    return not (closed.error or closed.dropped or any(container.kind == "array" for container in closed.open))


async def _continue(
    given: Joined, schema: Schema | None, prompt: str | None, max_rounds: int | None, options: RunOptions
) -> JsonResult:
    async with open_run("json continue", options) as run:
        finishers: list[Finisher] = []

        async def work(model: Model) -> JsonResult:
            request = _json_request((Message("user", prompt or _DEFAULT_PROMPT),), schema, model.max_output_tokens)
            finishers.append(Finisher(model, request, finishers[-1].joined if finishers else given, step="json"))
            return await with_model(finishers[-1], schema, max_rounds=max_rounds)

        try:
            result = await run.model.on_reachable(work)
        except (ModelError, BudgetExceeded) as error:
            result = _failed(finishers[-1].joined, error)
        return _accounted(result, run, [answer for finisher in finishers for answer in finisher.answers])


def _uncontinued(given: Joined, found: Found, stop: Stop, schema: Schema | None) -> JsonResult:
    status = found.scan.status
    if stop is Stop.END and status is Status.COMPLETE:
        return _without_model(given, schema)
    if stop in NOT_CUT:
        reason = NOT_CUT[stop]
    elif status is Status.MALFORMED:
        reason = found.scan.reason
    else:
        reason = tr("the reply stops before its answer is whole")
    error = tr("The model gave no complete JSON: {reason}.", reason=reason)
    return _failed(given, error) if status is Status.TRUNCATED and given.text.strip() else _nothing(error)


def _nothing(error: str) -> JsonResult:
    return JsonResult(None, "", Method.NONE, error=error)


def _turns(messages: Messages) -> tuple[Message, ...]:
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    if not isinstance(listed, Sequence) or not listed:
        raise InputError(tr('Give a prompt, or a list of messages such as {"role": "user", "content": "..."}.'))
    turns = tuple(_turn(message, number) for number, message in enumerate(listed, 1))
    if turns[-1].role != "user":
        raise InputError(
            tr("The last message must be the user's. To finish an assistant's cut reply, use continue_json.")
        )
    return turns


def _turn(message: object, number: int) -> Message:
    match message:
        case {"role": "system" | "user" | "assistant" as role, "content": str(content)} if content.strip():
            return Message(role, content)
    raise InputError(
        tr("Message {number} needs a role (system, user or assistant) and some text as its content.", number=number)
    )
