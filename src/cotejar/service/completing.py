"""Finishes a chat's reply if it is JSON that was cut, and leaves any other as it is."""

from dataclasses import dataclass, field

from cotejar.core.errors import BudgetExceeded, ModelError
from cotejar.core.model import Model, Reply, Request, Stop
from cotejar.engine.continuation import Finisher, is_cut, patience, written
from cotejar.engine.cut_text import with_model
from cotejar.partial.joining import Joined
from cotejar.partial.scanning import Status
from cotejar.partial.unwrap import Standing, locate
from cotejar.schemas.schema import Schema


@dataclass(frozen=True, slots=True)
class Completed:
    text: str = field(repr=False)
    is_cut: bool
    continued: bool = False
    # Why JSON that was cut is cut still.
    error: str | None = None
    proven: bool = True


async def complete_json(model: Model, request: Request, reply: Reply, schema: Schema | None = None) -> Completed:
    text = written(reply)
    found = locate(text)
    before, given, after = text[: found.start], text[found.start : found.end], text[found.end :]
    # Brackets in a sentence are prose.
    is_json = given.lstrip().startswith(("{", "[")) and found.standing >= Standing.INLINE_OBJECT
    if not is_json or not is_cut(text, found, reply.stop):
        is_whole = is_json and found.scan.status is Status.COMPLETE and not (before + after).strip()
        return Completed(reply.text, reply.stop in (Stop.LENGTH, Stop.REASONING) and not is_whole)
    finisher = Finisher(model, request, Joined(given, found.scan), step="chat")
    try:
        result = await with_model(finisher, schema, max_rounds=None, max_setbacks=patience(reply.stop))
    except (ModelError, BudgetExceeded) as error:
        return Completed(reply.text, True, error=str(error))
    if result.error:
        return Completed(reply.text, True, error=result.error)
    return Completed(
        before + result.text + "\n```" * (before.count("```") % 2), False, continued=True, proven=result.proven
    )
