"""A reply that the embedded model writes token by token, under a grammar where JSON is wanted."""

import codecs
import math
from collections.abc import AsyncIterator
from random import Random

from cotejar.model import Message, Reply, Request, Stop, Usage
from cotejar.models.embedded.batch import Batch, Seat, shared_length
from cotejar.models.embedded.engine import Token
from cotejar.models.embedded.grammar import ANY_TEXT, Grammar, grammar_after

# How many tokens are tried against the grammar, for as long as it allows none of them.
_COUNTS = (40, 2000, 1_000_000)
_TEMPERATURE = 0.7
# A sample takes no token whose chance is less than this share of the best one's.
_LEAST_SHARE = 0.05


async def write(batch: Batch, request: Request) -> Reply:
    engine = batch.engine
    prompt = await engine.chat_tokens(request.messages)
    # All that comes before the last message, which other requests of its kind share.
    shared = shared_length(prompt[:-1], await engine.chat_tokens((*request.messages[:-1], Message("user", ""))))
    wants_json = request.schema or request.wants_json
    grammar = (wants_json and grammar_after(request.prefill, request.schema)) or ANY_TEXT
    rewritten = b""
    if request.prefill:
        # A cut may fall inside a token, where no model has learnt to go on. So it writes that token again.
        prompt += (await engine.tokens(request.prefill))[:-1]
        spelt = request.prefill.encode("utf-8", "replace")
        rewritten = (await engine.last_piece(request.prefill))[-len(spelt) :]
        grammar = grammar.preceded_by(rewritten)
    cap = min(request.max_output_tokens + bool(rewritten), engine.context_tokens - len(prompt) - 1)
    characters = codecs.getincrementaldecoder("utf-8")("replace")
    text, pieces, count, stop = "", [], 0, Stop.END
    with batch.seat(prompt[:shared]) as seat:
        async for token in tokens_after(seat, prompt[shared:], grammar, request.sample):
            if count >= cap:
                stop = Stop.LENGTH
                break
            new, rewritten = token.piece[len(rewritten) :], rewritten[len(token.piece) :]
            count += 1
            if piece := characters.decode(new):
                pieces.append((piece, math.log(max(token.chance, 1e-30))))
                text += piece
            if request.end_after and (at := text.find(request.end_after)) >= 0:
                excess = len(text) - at - len(request.end_after)
                text, pieces[-1] = text[: len(text) - excess], (piece[: len(piece) - excess], pieces[-1][1])
                break
    usage = Usage(1, len(prompt), min(seat.steps, request.max_output_tokens))
    return Reply(text, stop, usage, tuple(pieces) if request.logprobs else ())


async def tokens_after(
    seat: Seat, ending: list[int], grammar: Grammar = ANY_TEXT, sample: int = 0
) -> AsyncIterator[Token]:
    """Until the model or the grammar ends the reply. Each token is the likeliest, unless `sample` seeds a draw."""
    draw = Random(sample)
    while not grammar.is_spent:
        for count in _COUNTS:
            if allowed := _allowed(await seat.after(ending, count), grammar, _LEAST_SHARE if sample else 1):
                break
        else:
            return
        token, grammar = allowed[0]
        if len(allowed) > 1:
            [(token, grammar)] = draw.choices(allowed, [one.chance ** (1 / _TEMPERATURE) for one, _ in allowed])
        if not token.piece:
            return
        yield token
        ending = [*ending, token.id]


def _allowed(tokens: list[Token], grammar: Grammar, least_share: float) -> list[tuple[Token, Grammar]]:
    """The likeliest of those that the grammar takes, each with what may follow it."""
    allowed: list[tuple[Token, Grammar]] = []
    for token in tokens:
        if allowed and token.chance <= least_share * allowed[0][0].chance:
            break
        if (token.piece or grammar.may_end) and (rest := grammar.after(token.piece)):
            allowed.append((token, rest))
    return allowed
