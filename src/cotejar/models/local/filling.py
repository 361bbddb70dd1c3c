"""The embedded model fills in a form, blank by blank. The reply is JSON, with a confidence for each value."""

import json
import math
from collections.abc import AsyncIterator

from cotejar.core.form import HAS_NONE, HAS_RECORD, TEXT_LINE, Blank, Form, Option, Span, overlaps
from cotejar.core.model import Reply, Request, Stop, Usage
from cotejar.models.local.choosing import Chosen, choose
from cotejar.models.local.server import Server
from cotejar.models.local.tokenizer import chat_tokens, tokens_of
from cotejar.models.local.words import Words
from cotejar.partial.closing import close_json

_TOKENS_SEEN = 60
# A text that passes by mistake mostly ends with nothing filled in, so doubt speaks for a record.
_GATE = Blank("", "", (Option(HAS_RECORD, True, unstated=2.0), Option(HAS_NONE, False)))
_WORTH_READING, _SURE_OF_ANOTHER = 0.75, 0.5

# A part of the reply, and how sure the model is of it.
_Piece = tuple[str, float]


async def fill(server: Server, request: Request, form: Form) -> Reply:
    """A reply that reaches its cap stops after a whole value, and a request with that as its prefill goes on."""
    *turns, examples, text = request.messages
    reader = _Reader(server, await chat_tokens(server, turns) + await tokens_of(server, examples.content))
    settled = len(close_json(request.prefill).value[0]) + 1 if request.prefill else 0
    pieces: list[_Piece] = []
    stop = Stop.END
    async for piece in _reply(reader, form, text.content):
        if settled:
            settled, reader.steps = settled - 1, 0
            continue
        pieces.append(piece)
        if reader.steps >= request.max_output_tokens and piece[0].endswith(" "):
            stop = Stop.LENGTH
            break
    logprobs = tuple((written, math.log(confidence)) for written, confidence in pieces)
    return Reply(
        "".join(written for written, _ in pieces), stop, Usage(1, reader.longest_prompt, reader.steps), logprobs
    )


async def _reply(reader: "_Reader", form: Form, text: str) -> AsyncIterator[_Piece]:
    words = Words(text, form.words)
    gate = await reader.begin(text, words, [])
    if not gate.choice.value:
        yield "[]", gate.confidence
        return
    yield "[{", gate.confidence
    record = {}
    for blank in form.blanks:
        chosen = record[blank] = await reader.read(blank)
        yield _json({blank: chosen})[1:-1] + ("} " if blank is form.blanks[-1] else ", "), chosen.confidence
    rest = await _read_the_rest(reader, form, text, record)
    stated = {blank: chosen for blank, chosen in rest.items() if blank.quotes and chosen.choice.place}
    again = [chosen.confidence for blank, chosen in stated.items() if record[blank].choice.value is not None]
    is_whole = all(blank in stated for blank in form.blanks if blank.required and blank.quotes)
    if again and is_whole and min(again) >= _SURE_OF_ANOTHER:
        yield f", {_json(rest)}]", 1.0
    else:
        left_out = [chosen.confidence for blank, chosen in stated.items() if record[blank].choice.value is None]
        yield "]", 1 - min(max(left_out, default=0), 0.999)


async def _read_the_rest(reader: "_Reader", form: Form, text: str, record: dict[Blank, Chosen]) -> dict[Blank, Chosen]:
    """Clauses that gave the record nothing may hold another record, or a value that this one missed."""
    places = [chosen.choice.place for chosen in record.values() if chosen.choice.place]
    used = [clause for clause in form.clauses if overlaps(clause, places)]
    unused = [clause for clause in form.clauses if clause not in used]
    if not used or not unused or not any(_may_be_found(blank, form, unused) for blank in record if blank.quotes):
        return {}
    words = Words(text, [word for word in form.words if overlaps(word, unused)])
    gate = await reader.begin("".join(text[start:end] for start, end in unused).strip(), words, used)
    if not gate.choice.value or gate.confidence < _WORTH_READING:
        return {}
    last = max(turn for turn, blank in enumerate(form.blanks) if blank.quotes)
    return {blank: await reader.read(blank) for blank in form.blanks[: last + 1]}


def _may_be_found(blank: Blank, form: Form, unused: list[Span]) -> bool:
    """An optional value may stand alone, but another record needs all its required numbers."""
    numbers = [one for one in form.blanks if one.required and one.quotes and not one.copies]
    return not blank.required or all(
        any(overlaps(place, unused) for option in one.options for place in option.places) for one in numbers
    )


def _json(values: dict[Blank, Chosen]) -> str:
    return json.dumps({blank.name: chosen.choice.value for blank, chosen in values.items()}, ensure_ascii=False)


class _Reader:
    """Writes a form under its examples, and asks the model for one value after another."""

    def __init__(self, server: Server, opening: list[int]) -> None:
        self._server = server
        self._opening = opening
        self.longest_prompt = self.steps = 0

    async def begin(self, text: str, words: Words, taken: list[Span]) -> Chosen:
        """Whether the text holds a record."""
        self._written, self._words, self._taken = TEXT_LINE.format(text), words, list(taken)
        return await self._choose(_GATE)

    async def read(self, blank: Blank) -> Chosen:
        self._written += f"\n{blank.label}:"
        return await self._choose(blank)

    async def _choose(self, blank: Blank) -> Chosen:
        chosen = await choose(self._predict, blank, self._words, self._taken)
        self._written += f" {chosen.choice.written}"
        self._taken += filter(None, [chosen.choice.place])
        return chosen

    async def _predict(self, value: str) -> list[tuple[bytes, float]]:
        prompt = self._opening + await tokens_of(self._server, self._written + value)
        self.longest_prompt = max(self.longest_prompt, len(prompt))
        self.steps += 1
        return await next_tokens(self._server, prompt)


async def next_tokens(server: Server, prompt: list[int]) -> list[tuple[bytes, float]]:
    answer = await server.post("/completion", prompt=prompt, n_predict=1, n_probs=_TOKENS_SEEN, temperature=0)
    likely = answer["completion_probabilities"][0]["top_logprobs"]
    return [(bytes(token["bytes"]), math.exp(token["logprob"])) for token in likely]
