"""The embedded model fills in a form. Its reply is a JSON list of records, with a confidence for each value."""

import json
import math
from collections.abc import AsyncIterator

from cotejar.core.form import Blank, Form
from cotejar.core.model import Reply, Request, Stop, Usage
from cotejar.models.local.choosing import Chosen
from cotejar.models.local.reader import Predictor, Reader
from cotejar.models.local.second_look import read_the_rest, weigh_flag
from cotejar.models.local.server import Server
from cotejar.models.local.tokenizer import chat_tokens, tokens_of
from cotejar.models.local.words import Words
from cotejar.partial.closing import close_json

# A text that lacks a required value is more often about something else than a faulty record.
_SURE_OF_FAULTY_RECORD = 0.8
_LEAST_CONFIDENCE = 1e-4

# A part of the reply, and how sure the model is of it.
_Piece = tuple[str, float]


async def fill(server: Server, request: Request, form: Form) -> Reply:
    """A reply that reaches its cap stops after a whole value, and a request with that as its prefill goes on."""
    *turns, examples, text = request.messages
    predictor = Predictor(server, await chat_tokens(server, turns) + await tokens_of(server, examples.content))
    reader = Reader(predictor, text.content, Words(text.content, form.words), [])
    # The opening and each value that a cut reply holds.
    settled = 1 + len(close_json(request.prefill).value[0]) if request.prefill else 0
    pieces: list[_Piece] = []
    stop = Stop.END
    async for written, confidence in _pieces(reader, form):
        if settled:
            settled, predictor.steps = settled - 1, 0
            continue
        pieces.append((written, math.log(max(confidence, _LEAST_CONFIDENCE))))
        if predictor.steps >= request.max_output_tokens and written.endswith(", "):
            stop = Stop.LENGTH
            break
    usage = Usage(1, predictor.longest_prompt, predictor.steps)
    return Reply("".join(written for written, _ in pieces), stop, usage, tuple(pieces))


async def _pieces(reader: Reader, form: Form) -> AsyncIterator[_Piece]:
    chance = await reader.chance_of_record()
    # Finding every required value in the text doubles the odds that it holds a record.
    if_whole = 2 * chance / (1 + chance) if any(blank.required and blank.quotes for blank in form.blanks) else chance
    if if_whole < 0.5 or (await _lacks_a_required_value(reader, form) and chance < _SURE_OF_FAULTY_RECORD):
        yield "[]", 1 - chance
        return
    yield "[{", if_whole
    for blank in form.blanks:
        if blank not in reader.record:
            chosen = await reader.read(blank)
            is_flag = blank.required and isinstance(chosen.choice.value, bool)
            reader.record[blank] = await weigh_flag(reader, blank, chosen) if is_flag else chosen
        ending = "}" if blank is form.blanks[-1] else ", "
        yield _json({blank: reader.record[blank]})[1:-1] + ending, reader.record[blank].confidence
    rest = await read_the_rest(reader, form)
    yield f", {_json(rest.another_record)}]" if rest.another_record else "]", 1 - rest.chance_of_missed_value


async def _lacks_a_required_value(reader: Reader, form: Form) -> bool:
    """Reads the required blanks that open the form, up to the first that is left null."""
    for blank in form.blanks:
        if not blank.required or any(isinstance(option.value, bool) for option in blank.options):
            break
        reader.record[blank] = await reader.read(blank)
        if reader.record[blank].choice.value is None:
            return True
    return False


def _json(values: dict[Blank, Chosen]) -> str:
    return json.dumps({blank.name: chosen.choice.value for blank, chosen in values.items()}, ensure_ascii=False)
