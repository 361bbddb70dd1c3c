"""The embedded model writes a reply token by token, under a grammar where JSON is wanted."""

from itertools import takewhile
from typing import Any

from cotejar.core.model import Message, Reply, Request, Stop, Usage
from cotejar.models.local.grammar import Chars, Grammar, Repeat
from cotejar.models.local.json_grammar import grammar_after
from cotejar.models.local.server import Server
from cotejar.models.local.tokenizer import chat_tokens, without_last_token

_ANY_TEXT = Grammar(Repeat(Chars(("\0",), outside=True)), {})


async def write(server: Server, request: Request) -> Reply:
    prompt = await chat_tokens(server, request.messages)
    # All that comes before the last message, which other requests of its kind share.
    other = await chat_tokens(server, (*request.messages[:-1], Message("user", "")))
    await server.recall(
        [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], zip(prompt, other, strict=False))]
    )
    grammar = grammar_after(request.prefill, request.schema) if request.schema or request.wants_json else None
    rewritten = ""
    if request.prefill:
        # A cut may fall inside a token, where no model has learnt to go on. So it writes that token again.
        kept, rewritten = await without_last_token(server, request.prefill)
        prompt += kept
        grammar = (grammar or _ANY_TEXT).preceded_by(rewritten)
    answer = await server.post(
        "/completion",
        prompt=prompt,
        grammar=grammar.gbnf() if grammar else "",
        n_predict=request.max_output_tokens + bool(rewritten),
        n_probs=int(request.logprobs),
        temperature=0.7 if request.sample else 0,
        seed=request.sample,
        stop=[request.end_after] if request.end_after else [],
    )
    is_cut = answer["stop_type"] == "limit"
    # A cut inside a character leaves a replacement mark, which the model never wrote.
    written = answer["content"].rstrip("\ufffd") if is_cut else answer["content"] + answer["stopping_word"]
    usage = Usage(1, len(prompt), min(answer["tokens_predicted"], request.max_output_tokens))
    logprobs = _logprobs(answer.get("completion_probabilities", []), len(rewritten), len(written))
    return Reply(written[len(rewritten) :], Stop.LENGTH if is_cut else Stop.END, usage, logprobs)


def _logprobs(tokens: list[dict[str, Any]], start: int, end: int) -> tuple[tuple[str, float], ...]:
    pieces, position = [], 0
    for token in tokens:
        if piece := token["token"][max(start - position, 0) : max(end - position, 0)]:
            pieces.append((piece, token["logprob"]))
        position += len(token["token"])
    return tuple(pieces)
