"""A plain conversation whose reply is complete JSON, however often a limit cuts it."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from cotejar.core.errors import BudgetExceeded, InputError, ModelError
from cotejar.core.model import Answer, Message, Model, Stop
from cotejar.engine.continuation import final_stop, is_cut, patience
from cotejar.engine.finishing import NOT_CUT, Finisher, check_rounds, written
from cotejar.engine.json_result import JsonResult, Method, accounted, failed, json_request, with_model, without_model
from cotejar.engine.options import RunOptions
from cotejar.engine.run import open_run
from cotejar.engine.sync import run_sync
from cotejar.partial.joining import Joined
from cotejar.partial.scanning import Status
from cotejar.partial.unwrap import Found, locate
from cotejar.schemas.loading import SchemaSource, load_schema
from cotejar.schemas.schema import Schema

Messages = str | Sequence[Mapping[str, str]]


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
        request = json_request(turns, loaded, run.model.max_output_tokens)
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
            result = failed(finishers[-1].joined, error) if finishers else _nothing(str(error))
        return accounted(result, run, answers)


def _uncontinued(given: Joined, found: Found, stop: Stop, schema: Schema | None) -> JsonResult:
    status = found.scan.status
    if stop is Stop.END and status is Status.COMPLETE:
        return without_model(given, schema)
    if stop in NOT_CUT:
        reason = NOT_CUT[stop]
    elif status is Status.MALFORMED:
        reason = found.scan.reason
    else:
        reason = "the reply stops before its answer is whole"
    error = f"The model gave no complete JSON: {reason}."
    return failed(given, error) if status is Status.TRUNCATED and given.text.strip() else _nothing(error)


def _nothing(error: str) -> JsonResult:
    return JsonResult(None, "", Method.NONE, error=error)


def _turns(messages: Messages) -> tuple[Message, ...]:
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    if not isinstance(listed, Sequence) or not listed:
        raise InputError('Give a prompt, or a list of messages such as {"role": "user", "content": "..."}.')
    turns = tuple(_turn(message, number) for number, message in enumerate(listed, 1))
    if turns[-1].role != "user":
        raise InputError("The last message must be the user's. To finish an assistant's cut reply, use continue_json.")
    return turns


def _turn(message: object, number: int) -> Message:
    match message:
        case {"role": "system" | "user" | "assistant" as role, "content": str(content)} if content.strip():
            return Message(role, content)
    raise InputError(f"Message {number} needs a role (system, user or assistant) and some text as its content.")
