"""Completes a cut JSON text that came from anywhere: by closing it, or by having a model continue it."""

from typing import Literal, Unpack, get_args

from cotejar.core.errors import BudgetExceeded, InputError, ModelError
from cotejar.core.model import Message, Model
from cotejar.engine.finishing import Finisher, check_rounds
from cotejar.engine.json_result import JsonResult, accounted, failed, json_request, with_model, without_model
from cotejar.engine.options import RunOptions, Settings
from cotejar.engine.run import open_run
from cotejar.engine.sync import run_sync
from cotejar.partial.joining import Joined
from cotejar.partial.scanning import Status
from cotejar.partial.verdict import well_formed
from cotejar.schemas.loading import SchemaSource, load_schema
from cotejar.schemas.schema import Schema

Strategy = Literal["auto", "close", "continue"]

_DEFAULT_PROMPT = "Write a JSON document."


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
        raise InputError("The strategy is one of auto, close and continue.")
    check_rounds(max_rounds)
    Settings.of(options)  # a wrong option is refused also where no model turns out to be needed
    loaded = None if schema is None else load_schema(schema)
    found = well_formed(text)
    given = Joined(text[found.start : found.end], found.scan)
    if not given.text.strip():
        raise InputError("There is no JSON to continue: the text is empty.")
    free = without_model(given, loaded)
    if given.scan.status is Status.COMPLETE or strategy == "close" or (strategy == "auto" and _loses_nothing(free)):
        return free
    return await _continue(given, loaded, prompt, max_rounds, options)


def _loses_nothing(closed: JsonResult) -> bool:
    return not (closed.error or closed.dropped or any(container.kind == "array" for container in closed.open))


async def _continue(
    given: Joined, schema: Schema | None, prompt: str | None, max_rounds: int | None, options: RunOptions
) -> JsonResult:
    async with open_run("json continue", options) as run:
        finishers: list[Finisher] = []

        async def work(model: Model) -> JsonResult:
            request = json_request((Message("user", prompt or _DEFAULT_PROMPT),), schema, model.max_output_tokens)
            finishers.append(Finisher(model, request, finishers[-1].joined if finishers else given, step="json"))
            return await with_model(finishers[-1], schema, max_rounds=max_rounds)

        try:
            result = await run.model.on_reachable(work)
        except (ModelError, BudgetExceeded) as error:
            result = failed(finishers[-1].joined, error)
        return accounted(result, run, [answer for finisher in finishers for answer in finisher.answers])
