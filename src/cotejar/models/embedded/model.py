"""The embedded model: llama.cpp in this process, loaded at the first call."""

import asyncio
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from cotejar.model import Message, Model, Reply, Request, Stop, Traits, Usage
from cotejar.models.embedded.grammar import Chars, Grammar, Repeat, grammar_after
from cotejar.models.embedded.profile import profile_of
from cotejar.models.embedded.weights import builtin, check_library, check_memory, ensure_gguf, identity

if TYPE_CHECKING:
    from cotejar.models.embedded.server import Server

_CONTEXT_TOKENS = 8192

_ANY_TEXT = Grammar(Repeat(Chars(("\0",), outside=True)), {})


class LocalModel(Model):
    def __init__(self, target: str) -> None:
        self._target = target
        self._builtin = builtin(target)
        self._profile = profile_of(self._builtin.repository if self._builtin else target)
        self.name = self._builtin.name if self._builtin else f"local:{target}"
        self.endpoint = identity(target)
        self.traits = Traits(
            embedded=True, prefill=True, context_tokens=_CONTEXT_TOKENS, form_threshold=self._profile.threshold
        )
        self._server: Server | None = None
        self._turn = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        async with self._turn:
            self._server = self._server or await asyncio.to_thread(self._load)
            if request.form:
                return await request.form.fill(self._server, request, self._profile)
            return await _write(self._server, request)

    def _load(self) -> "Server":
        from cotejar.models.embedded.server import Server

        check_library()
        if self._builtin:
            check_memory(self._builtin)
        return Server(ensure_gguf(self._target), _CONTEXT_TOKENS)

    async def aclose(self) -> None:
        if self._server:
            await self._server.close()
            self._server = None


async def _write(server: "Server", request: Request) -> Reply:
    """Token by token, under a grammar where JSON is wanted."""
    from cotejar.models.embedded.server import chat_tokens, without_last_token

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
