"""Writes a form under its examples, and asks the model for one value after another."""

import math

from cotejar.core.form import HAS_NONE, HAS_RECORD, TEXT_LINE, Blank, Option, Span
from cotejar.models.local.choosing import Chosen, choose
from cotejar.models.local.server import Server
from cotejar.models.local.tokenizer import tokens_of
from cotejar.models.local.words import Words

_TOKENS_SEEN = 60
# A text that passes by mistake mostly ends with nothing filled in, so doubt speaks for a record.
_GATE = Blank("", "", (Option(HAS_RECORD, True, unstated=2.0), Option(HAS_NONE, False)))


class Predictor:
    """The model's next tokens after an opening, which llama.cpp reads once and keeps."""

    def __init__(self, server: Server, opening: list[int]) -> None:
        self._server = server
        self._opening = opening
        self.longest_prompt = self.steps = 0

    async def after(self, written: str) -> list[tuple[bytes, float]]:
        prompt = self._opening + await tokens_of(self._server, written)
        self.longest_prompt = max(self.longest_prompt, len(prompt))
        self.steps += 1
        return await next_tokens(self._server, prompt)


class Reader:
    """One form. `shown` is what the model sees of the text, and `taken` what it should take no value from."""

    def __init__(self, predictor: Predictor, shown: str, words: Words, taken: list[Span]) -> None:
        self.predictor = predictor
        self.words = words
        self.record: dict[Blank, Chosen] = {}
        self._shown = shown
        self._taken = taken

    @property
    def places(self) -> list[Span]:
        return [chosen.choice.place for chosen in self.record.values() if chosen.choice.place]

    async def chance_of_record(self) -> float:
        gate = await self._choose(TEXT_LINE.format(self._shown), _GATE)
        return gate.confidence if gate.choice.value else 1 - gate.confidence

    async def read(self, blank: Blank, *, shown: str | None = None) -> Chosen:
        """The value that follows those in `record`, perhaps as if the text were another."""
        lines = [f"{TEXT_LINE.format(self._shown if shown is None else shown)} {HAS_RECORD}"]
        lines += [f"{earlier.label}: {chosen.choice.written}" for earlier, chosen in self.record.items()]
        return await self._choose("\n".join([*lines, f"{blank.label}:"]), blank)

    async def _choose(self, written: str, blank: Blank) -> Chosen:
        return await choose(
            lambda value: self.predictor.after(written + value), blank, self.words, self._taken + self.places
        )


async def next_tokens(server: Server, prompt: list[int]) -> list[tuple[bytes, float]]:
    answer = await server.post("/completion", prompt=prompt, n_predict=1, n_probs=_TOKENS_SEEN, temperature=0)
    likely = answer["completion_probabilities"][0]["top_logprobs"]
    return [(bytes(token["bytes"]), math.exp(token["logprob"])) for token in likely]
