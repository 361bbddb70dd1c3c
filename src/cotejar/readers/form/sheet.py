"""A form as it is written under its examples, on which the model is asked for one value after another."""

import math
import re
from dataclasses import replace

from cotejar.models.embedded.profile import Profile
from cotejar.models.embedded.server import Server, tokens_of
from cotejar.readers.form.form import (
    HAS_NONE,
    HAS_RECORD,
    NULL,
    TEXT_LINE,
    Alternative,
    Blank,
    DateBlank,
    FreeBlank,
    GivenBlank,
    Span,
    overlaps,
)
from cotejar.readers.form.search import Choice, Chosen, Words, chances, choose

_TOKENS_SEEN = 60
_LONGEST_STEP = 100  # in characters
_LONGEST_LINE = 120  # in tokens
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?")


class Predictor:
    """The model's next tokens after an opening, which llama.cpp reads once and keeps."""

    def __init__(self, server: Server, opening: list[int], profile: Profile, *, is_plain: bool) -> None:
        """`is_plain` says that nothing on the form spells a control token, so llama.cpp may tokenise it unasked."""
        self.profile = profile
        self.longest_prompt = self.steps = 0
        self._server = server
        self._opening = opening
        self._is_plain = is_plain
        self._last = ""

    async def after(self, written: str) -> list[tuple[bytes, float]]:
        self.steps += 1
        is_long = not self._last.startswith(written[:-_LONGEST_STEP])
        self._last = written
        ending = [written] if self._is_plain and not is_long else await tokens_of(self._server, written)
        if is_long:  # over the socket, where it can be interrupted
            await self._server.post("/completion", prompt=[*self._opening, *ending[:-1]], n_predict=1)
        tokens, prompt_size = await self._server.next_tokens([*self._opening, *ending], _TOKENS_SEEN)
        self.longest_prompt = max(self.longest_prompt, prompt_size)
        return tokens

    async def line_after(self, written: str) -> tuple[str, float]:
        """A line in the model's own words, and the chance of its least likely token; 0 if it doesn't end."""
        prompt = self._opening + await tokens_of(self._server, written)
        answer = await self._server.post(
            "/completion", prompt=prompt, n_predict=_LONGEST_LINE, stop=["\n"], n_probs=1, temperature=0
        )
        self.steps += answer["tokens_predicted"]
        least = min((token["logprob"] for token in answer.get("completion_probabilities", [])), default=0.0)
        return answer["content"].strip(), 0.0 if answer["stop_type"] == "limit" else math.exp(least)


class RecordSheet:
    """One record. `shown` is what the model sees of the text, and `taken` what it should take no value from."""

    def __init__(self, predictor: Predictor, shown: str, words: Words, taken: list[Span]) -> None:
        self.predictor = predictor
        self.profile = predictor.profile
        self.words = words
        self.record: dict[Blank, Chosen] = {}
        self.lines: list[str] = []
        self.places: list[Span] = []
        self._shown = shown
        self._taken = taken

    def enter(self, blank: Blank, chosen: Chosen) -> None:
        self.record[blank] = chosen
        self.lines.append(f"{blank.label}: {chosen.choice.written}")
        self.places += filter(None, [chosen.choice.place])

    def for_item(self, taken: list[Span]) -> "RecordSheet":
        """For what may follow. It adds nothing to this sheet's lines."""
        sheet = RecordSheet(self.predictor, self._shown, self.words, self._taken + taken)
        sheet.lines = [*self.lines]
        return sheet

    async def chance_of_record(self) -> float:
        return await self._chance_of_yes(TEXT_LINE.format(self._shown), self.profile.record_odds)

    async def chance_of(self, question: str) -> float:
        return await self._chance_of_yes(self._up_to(question), 1.0)

    async def read(self, blank: Blank, *, shown: str | None = None) -> Chosen:
        """The value that follows `lines`, perhaps as if the text were another."""
        if isinstance(blank, GivenBlank):
            [given] = blank.options
            return Chosen(Choice(given.value, given.written, next(iter(given.places), None)), 1.0)
        written = self._up_to(f"{blank.label}:", shown)
        if isinstance(blank, FreeBlank):
            return _worded(blank, *await self.predictor.line_after(written))
        chosen = await self._choose(written, blank)
        return await self._dated(blank, chosen) if isinstance(blank, DateBlank) else chosen

    async def whose(self, value: str, blanks: list[Blank]) -> list[float]:
        """The chance that the model names each blank, when it is shown the value first and nothing of the record."""
        asked, labels = f"{TEXT_LINE.format(self._shown)} {HAS_RECORD}\n{value} = the", [one.label for one in blanks]
        named = await chances(lambda label: self.predictor.after(asked + label), labels, self.words, self.profile)
        return [named.get(label, 0.0) for label in labels]

    async def _dated(self, blank: DateBlank, copied: Chosen) -> Chosen:
        """Words that are no date stay as they are, for the checks to refuse."""
        if not (place := copied.choice.place):
            return copied
        touched = {one: sum(overlaps(at, [place]) for at in one.places) for one in blank.readings}
        most = max(touched.values(), default=0)
        if not most:
            return copied
        readings, confidence = [one for one, count in touched.items() if count == most], copied.confidence
        for turn, question in enumerate(blank.questions):
            options = tuple(
                Alternative(word, word) for word in dict.fromkeys(one.written.split()[turn] for one in readings)
            )
            asked = self._up_to(f"{blank.label}: {copied.choice.written}\n{blank.label} {question}:")
            meant = await self._choose(asked, Blank("", "", options))
            readings = [one for one in readings if one.written.split()[turn] == meant.choice.value]
            confidence = min(confidence, meant.confidence)
        return Chosen(replace(copied.choice, value=readings[0].value), confidence)

    def _up_to(self, question: str, shown: str | None = None) -> str:
        return "\n".join(
            [f"{TEXT_LINE.format(self._shown if shown is None else shown)} {HAS_RECORD}", *self.lines, question]
        )

    async def _chance_of_yes(self, written: str, odds: float) -> float:
        options = (Alternative(HAS_RECORD, True, unstated=odds), Alternative(HAS_NONE, False))
        gate = await self._choose(written, Blank("", "", options))
        return gate.confidence if gate.choice.value else 1 - gate.confidence

    async def _choose(self, written: str, blank: Blank) -> Chosen:
        taken = self._taken + self.places
        return await choose(lambda value: self.predictor.after(written + value), blank, self.words, taken, self.profile)


def _worded(blank: FreeBlank, line: str, chance: float) -> Chosen:
    if line in (NULL, ""):
        return Chosen(Choice(None, NULL), chance)
    if blank.is_number and (number := _NUMBER.fullmatch(line)):
        return Chosen(Choice(float(line) if number[1] else int(line), line), chance)
    # Words have many right orders, so the chance of these says nothing.
    return Chosen(Choice(line, line), 1.0 if chance else 0.0)
