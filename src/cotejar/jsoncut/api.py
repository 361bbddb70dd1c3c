"""The two jobs for cut JSON: completing a text that came from anywhere, and a conversation whose reply is whole."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, Unpack, get_args

from cotejar.errors import BudgetExceeded, InputError, ModelError
from cotejar.job import JobResult
from cotejar.jsoncut.closing import Container, Dropped, close_scanned
from cotejar.jsoncut.continuation import NOT_CUT, final_stop, is_cut, written
from cotejar.jsoncut.joins import Finisher
from cotejar.jsoncut.scanner import Scan, Status, scan
from cotejar.jsoncut.unwrap import locate, well_formed
from cotejar.messages import joined, tr
from cotejar.model import Message, Model, Request, Stop
from cotejar.options import RunOptions, Settings
from cotejar.run import open_run
from cotejar.schema.loading import SchemaSource, load_schema
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import show_path
from cotejar.util.loops import run_sync

Strategy = Literal["auto", "close", "continue"]
Messages = str | Sequence[Mapping[str, str]]

_PROBLEMS_SHOWN = 5


class JsonOptions(RunOptions, total=False):
    schema: "SchemaSource | None"
    max_rounds: int | None


class Method(StrEnum):
    NONE = "none"  # nothing was done to it
    CLOSED = "closed"
    CONTINUED = "continued"


@dataclass(frozen=True)
class JsonResult(JobResult):
    """Where `error` is set, `value` is the best there is, and has passed no check."""

    value: Any = field(repr=False)
    text: str = field(repr=False)
    method: Method
    dropped: Dropped | None = None
    open: tuple[Container, ...] = ()
    partial: bool = False  # true for anything closed, since the model may have had more to say
    proven: bool = True  # false where a join rests on the grammar, so that the model may have skipped something


def continue_json(
    text: str, *, strategy: Strategy = "auto", prompt: str | None = None, **options: Unpack[JsonOptions]
) -> JsonResult:
    """Complete cut JSON. `prompt` is the request that it answered. A failure is told in the result's `error`."""
    return run_sync(acontinue_json(text, strategy=strategy, prompt=prompt, **options))


async def acontinue_json(
    text: str, *, strategy: Strategy = "auto", prompt: str | None = None, **options: Unpack[JsonOptions]
) -> JsonResult:
    """`continue_json` for async code."""
    if strategy not in get_args(Strategy):
        raise InputError(tr("The strategy is one of auto, close and continue."))
    schema, max_rounds = _take_own(options)
    given = well_formed(text)
    if not given.text.strip():
        raise InputError(tr("There is no JSON to continue: the text is empty."))
    closed = _closed(given, schema)
    loses_something = closed.error or closed.dropped or any(one.kind == "array" for one in closed.open)
    if given.is_whole or strategy == "close" or (strategy == "auto" and not loses_something):
        return closed
    finisher = Finisher(given, "json")

    async def work(model: Model) -> JsonResult:
        request = _json_request([Message("user", prompt or "Write a JSON document.")], schema, model)
        return await _finished(finisher, model, request, Stop.LENGTH, schema, max_rounds)

    return await _run("json continue", options, finisher, work)


def chat_json(messages: Messages, **options: Unpack[JsonOptions]) -> JsonResult:
    """Ask for JSON with a prompt, or with messages of `role` and `content`. A failure is told in `error`."""
    return run_sync(achat_json(messages, **options))


async def achat_json(messages: Messages, **options: Unpack[JsonOptions]) -> JsonResult:
    """`chat_json` for async code."""
    turns, (schema, max_rounds), finisher = _turns(messages), _take_own(options), Finisher(scan(""), "chat")

    async def work(model: Model) -> JsonResult:
        request = _json_request(turns, schema, model)
        finisher.answers.append(answer := await model.ask(request, step="chat"))
        found = locate(text := written(answer.reply))
        finisher.json, finisher.proven, stop = found.scan, True, answer.reply.stop
        if is_cut(text, found, stop):
            return await _finished(finisher, model, request, stop, schema, max_rounds)
        if found.scan.is_whole and final_stop(found, stop) is Stop.END:
            return _closed(found.scan, schema)
        reason = NOT_CUT.get(stop) or found.scan.reason or tr("the reply stops before its answer is whole")
        error = tr("The model gave no complete JSON: {reason}.", reason=reason)
        return _failed(found.scan if found.scan.is_cut else scan(""), error)

    return await _run("json chat", options, finisher, work)


async def finish_json(model: Model, request: Request, cut: str, stop: Stop, schema: Schema | None) -> JsonResult:
    """Finish `cut`, the JSON of a reply to `request` that ended for the reason `stop`."""
    try:
        return await _finished(finisher := Finisher(scan(cut), "chat"), model, request, stop, schema, None)
    except (ModelError, BudgetExceeded) as error:
        return _failed(finisher.json, str(error), finisher.proven)


def _take_own(options: JsonOptions) -> tuple[Schema | None, int | None]:
    """Leaves the options of the run, of which a wrong one is refused also where no model turns out to be needed."""
    schema, max_rounds = options.pop("schema", None), options.pop("max_rounds", None)
    if max_rounds is not None and (type(max_rounds) is not int or max_rounds < 1):
        raise InputError(tr("--max-rounds must be a whole number, 1 or more."))
    Settings.of(options)
    return None if schema is None else load_schema(schema), max_rounds


async def _run(
    job: str, options: RunOptions, finisher: Finisher, work: Callable[[Model], Awaitable[JsonResult]]
) -> JsonResult:
    async with open_run(job, options) as run:
        try:
            result = await run.model.on_reachable(work)
        except (ModelError, BudgetExceeded) as error:
            result = _failed(finisher.json, str(error), finisher.proven)
        return result.accounted(run, finisher.answers)


async def _finished(
    finisher: Finisher, model: Model, request: Request, stop: Stop, schema: Schema | None, max_rounds: int | None
) -> JsonResult:
    given = finisher.json
    if reason := await finisher.finish(model, request, stop, max_rounds):
        return _failed(finisher.json, tr("The JSON could not be finished: {reason}.", reason=reason), finisher.proven)
    if error := _schema_error(finisher.json.value, schema):
        return _failed(given, error)
    return JsonResult(finisher.json.value, finisher.json.text, Method.CONTINUED, proven=finisher.proven)


def _json_request(messages: list[Message], schema: Schema | None, model: Model) -> Request:
    """The schema goes in words too, since servers ignore the parameter and a continuation can't use it."""
    rule, shape = "Reply with JSON only.", schema.json if schema else None
    if schema:
        rule += f" It must follow this JSON Schema:\n{json.dumps(shape, ensure_ascii=False)}"
    if messages[0].role == "system":
        rule, messages = f"{messages[0].content}\n\n{rule}", messages[1:]
    return Request((Message("system", rule), *messages), model.max_output_tokens, schema=shape, wants_json=True)


def _closed(given: Scan, schema: Schema | None) -> JsonResult:
    """The JSON as it is, or closed where it is cut."""
    closed, method = close_scanned(given), Method.NONE if given.is_whole else Method.CLOSED
    error = _schema_error(closed.value, schema) if closed.text else tr("The text holds no whole value.")
    return JsonResult(closed.value, closed.text, method, closed.dropped, closed.open, closed.partial, error=error)


def _failed(given: Scan, error: str, proven: bool = True) -> JsonResult:
    if not given.text.strip():
        return JsonResult(None, "", Method.NONE, error=error)
    # A bare number that a limit cut is whole only to the grammar.
    return replace(_closed(replace(given, status=Status.TRUNCATED), None), error=error, proven=proven)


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


def _turns(messages: Messages) -> list[Message]:
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    if not isinstance(listed, Sequence) or not listed:
        raise InputError(tr('Give a prompt, or a list of messages such as {"role": "user", "content": "..."}.'))
    turns = []
    for number, message in enumerate(listed, 1):
        match message:
            case {"role": "system" | "user" | "assistant" as role, "content": str(content)} if content.strip():
                turns.append(Message(role, content))
            case _:
                wrong = tr("Message {number} needs a role (system, user or assistant) and some text as its content.")
                raise InputError(wrong.format(number=number))
    if turns[-1].role != "user":
        wrong = tr("The last message must be the user's. To finish an assistant's cut reply, use continue_json.")
        raise InputError(wrong)
    return turns
