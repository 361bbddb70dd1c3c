"""The embedded model fills in a form. Its reply is a JSON list of records, with a confidence for each value."""

import json
import math
from collections.abc import AsyncIterator

from cotejar.core.form import Blank, Form, Group, ManyForm, Series
from cotejar.core.model import Reply, Request, Stop, Usage
from cotejar.models.local.parts import Piece, items, members, settle
from cotejar.models.local.profile import Profile
from cotejar.models.local.reader import Predictor, Reader
from cotejar.models.local.second_look import Rest, read_the_rest
from cotejar.models.local.server import Server
from cotejar.models.local.tokenizer import chat_tokens, is_plain, tokens_of
from cotejar.models.local.words import Words
from cotejar.partial.closing import close_json

_LEAST_CONFIDENCE = 1e-4


async def fill(server: Server, request: Request, form: Form, profile: Profile) -> Reply:
    """A flat form that reaches its cap stops after a whole value, and a request with that as its prefill goes on."""
    *turns, examples, text = request.messages
    opening = await chat_tokens(server, turns) + await tokens_of(server, examples.content)
    await server.recall(opening)
    # The last turn is the task's heading, which has every label and choice.
    plain = await is_plain(server, f"{turns[-1].content}\n{text.content}")
    predictor = Predictor(server, opening, profile, is_plain=plain)
    reader = Reader(predictor, text.content, Words(text.content, form.words), [])
    # The opening and each value that a cut reply holds.
    settled = 1 + len(close_json(request.prefill).value[0]) if request.prefill else 0
    pieces: list[Piece] = []
    stop = Stop.END
    async for written, confidence in _pieces(reader, form):
        if settled:
            settled, predictor.steps = settled - 1, 0
            continue
        pieces.append((written, math.log(max(confidence, _LEAST_CONFIDENCE))))
        if predictor.steps >= request.max_output_tokens and written.endswith(", ") and _is_flat(form):
            stop = Stop.LENGTH
            break
    usage = Usage(1, predictor.longest_prompt, predictor.steps)
    return Reply("".join(written for written, _ in pieces), stop, usage, tuple(pieces))


def _is_flat(form: Form) -> bool:
    return not isinstance(form, ManyForm) and all(isinstance(part, Blank) for part in form.blanks)


async def _pieces(reader: Reader, form: Form) -> AsyncIterator[Piece]:
    chance, profile = await reader.chance_of_record(), reader.profile
    needs_words = any(isinstance(part, Blank) and part.required and part.quotes for part in form.blanks)
    needs_nothing = not any(part.required for part in form.blanks)
    odds = profile.whole_record_odds if needs_words else profile.optional_record_odds if needs_nothing else 1.0
    if_whole = odds * chance / (odds * chance + 1 - chance)
    if if_whole < 0.5 or (chance < profile.sure_of_faulty_record and await _lacks_a_required_value(reader, form)):
        yield "[]", 1 - chance
    elif isinstance(form, ManyForm):
        records = Series("", form.LABEL, Group("", "", form.blanks, required=True), required=True)
        for piece in await items(Reader(reader.predictor, reader.words.text, reader.words, []), records, if_whole):
            yield piece
    else:
        yield "[{", if_whole
        for piece in await members(reader, form.blanks):
            yield piece
        rest = await read_the_rest(reader, form) if _is_flat(form) else Rest()
        another = {blank.name: chosen.choice.value for blank, chosen in rest.another_record.items()}
        yield f", {json.dumps(another, ensure_ascii=False)}]" if another else "]", 1 - rest.chance_of_missed_value


async def _lacks_a_required_value(reader: Reader, form: Form) -> bool:
    """Reads the required blanks that open the form, up to the first that is left null."""
    for blank in form.blanks:
        if not (isinstance(blank, Blank) and blank.required) or any(type(one.value) is bool for one in blank.options):
            break
        await settle(reader, blank)
        if reader.record[blank].choice.value is None:
            return True
    return False
