"""Asks a model for the missing end of a JSON text, round after round, until it is whole or can't be."""

from contextlib import suppress
from dataclasses import replace

from cotejar.core.errors import BudgetExceeded, InputError, ModelError, PrefillRefused
from cotejar.core.model import Answer, Message, Model, Reply, Request, Stop
from cotejar.engine.evidence import Evidence
from cotejar.partial.fragments import ANCHOR_TAGS
from cotejar.partial.joining import Joined, Unjoined, extend, join
from cotejar.partial.scanning import WHITESPACE, Status
from cotejar.partial.seam import Seam, first_seam, second_seam

MAX_ROUNDS = 16
# Its rounds cost nothing but time, and each of them gets further.
MAX_EMBEDDED_ROUNDS = 128
# Replies in a row that add nothing.
MAX_SETBACKS = 3

NOT_CUT = {
    Stop.REFUSAL: "the model refused",
    Stop.FILTER: "the provider's filter stopped the reply",
    Stop.REASONING: "the model spent its output tokens before answering; raise --max-output-tokens",
}
_FROM_THE_TOP = "Your reply was cut off. Write the JSON from its first character, and nothing else."
_FROM_THE_ANCHOR = (
    "Your JSON was cut off. Write only the rest of it: don't start again, and add no code fence or comment. "
    "Begin your reply with exactly the characters between these tags, without the tags, and go on from there:\n"
    + "{}".join(ANCHOR_TAGS)
)


class Finisher:
    """Finishes `cut`, the start of the reply to `request`. Its attributes hold the progress, also after an error."""

    def __init__(self, model: Model, request: Request, cut: Joined, *, step: str) -> None:
        self.joined = cut
        self.answers: list[Answer] = []
        self._model = model
        self._request = request
        self._step = f"{step}.continue"
        self._may_prefill = model.traits.prefill

    async def finish(self, *, max_rounds: int | None = None, max_setbacks: int = MAX_SETBACKS) -> str | None:
        """None once the text is whole; otherwise why it isn't."""
        max_rounds = max_rounds or (MAX_EMBEDDED_ROUNDS if self._model.traits.embedded else MAX_ROUNDS)
        setback: Unjoined | None = None
        setbacks = 0
        last_round = len(self.answers) + max_rounds
        while len(self.answers) < last_round:
            seam, reply = await self._ask(setback, setbacks)
            if reply.stop in NOT_CUT:
                return NOT_CUT[reply.stop]
            outcome = self._join(seam, reply)
            if isinstance(outcome, Joined):
                # A model that has just failed to follow the anchor is not taken on trust.
                if not outcome.proven and (outcome.odd or setback) and len(self.answers) < last_round:
                    outcome, reply = await self._proven_instead(setbacks + 1) or (outcome, reply)
                self.joined = replace(outcome, proven=outcome.proven and self.joined.proven)
                setback, setbacks = None, 0
                if outcome.scan.status is Status.COMPLETE and not stops_in_number(outcome.text, reply.stop):
                    return None
                continue
            setback, setbacks = outcome, setbacks + 1
            # A server may take a prefill and still not follow it.
            self._may_prefill = False
            if setbacks >= max_setbacks or self._model.traits.embedded:
                return outcome.reason
        return f"the JSON was still cut after {max_rounds} rounds"

    async def _proven_instead(self, setbacks: int) -> tuple[Joined, Reply] | None:
        """One try with the cut moved back, where even a model that ignores the anchor has to repeat it."""
        seam = second_seam(self.joined.text, 0, self._request.max_output_tokens)
        with suppress(ModelError, BudgetExceeded):
            reply = await self._call(self._user_turn(seam, setbacks))
            if reply.stop not in NOT_CUT and isinstance(outcome := self._join(seam, reply), Joined) and outcome.proven:
                return outcome, reply
        return None

    async def _ask(self, setback: Unjoined | None, setbacks: int) -> tuple[Seam, Reply]:
        if prefilled := self._prefilled():
            try:
                return Seam(prefilled=True), await self._call(prefilled)
            except PrefillRefused:
                if self._model.traits.embedded:
                    raise
                self._may_prefill = False
        text, cap = self.joined.text, self._request.max_output_tokens
        doubt = setback.doubtful_overlap if setback else None
        seam = first_seam(text, cap) if doubt is None else second_seam(text, doubt, cap)
        return seam, await self._call(self._user_turn(seam, setbacks))

    async def _call(self, request: Request) -> Reply:
        self.answers.append(await self._model.ask(request, step=self._step))
        return self.answers[-1].reply

    def _prefilled(self) -> Request | None:
        text = self.joined.text
        if self._model.traits.embedded:
            return replace(self._request, prefill=text, wants_json=True)
        # Hosted models refuse a prefill that ends in white space, which only between tokens can be left out.
        prefill = text if self.joined.scan.in_string else text.rstrip(WHITESPACE)
        if not self._may_prefill or not prefill or prefill[-1].isspace():
            return None
        return replace(self._request, prefill=prefill, schema=None, wants_json=False, logprobs=False)

    def _user_turn(self, seam: Seam, setbacks: int) -> Request:
        text = self.joined.text
        shown = text.removesuffix(seam.anchor) if seam.withheld else text
        instruction = _FROM_THE_ANCHOR.format(seam.anchor) if seam.anchor else _FROM_THE_TOP
        earlier = (Message("assistant", shown),) if shown.strip() else ()
        messages = (*self._request.messages, *earlier, Message("user", instruction))
        # A schema or JSON mode would force a whole document.
        return Request(messages, self._request.max_output_tokens, sample=self._request.sample + setbacks)

    def _join(self, seam: Seam, reply: Reply) -> Joined | Unjoined:
        cut, addition = self.joined, written(reply)
        if cut.scan.status is Status.COMPLETE and reply.stop is Stop.END and not addition.strip():
            return cut
        if self._model.traits.embedded:
            outcome = extend(cut.text, addition) or Unjoined("the reply does not fit the cut text")
        elif seam.withheld and reply.text == self.answers[-2].reply.text:
            outcome = Unjoined("the reply can be read in two ways, and asking again gave the same", len(seam.anchor))
        else:
            weigh = Evidence(cut, self._request.schema).weigh
            outcome = join(cut, addition, seam, cut_again=reply.stop is Stop.LENGTH, weigh=weigh)
        ends_number = cut.scan.status is Status.COMPLETE and reply.stop is Stop.END
        if isinstance(outcome, Joined) and outcome.text == cut.text and not ends_number:
            return Unjoined("the reply added nothing")
        return outcome


def written(reply: Reply) -> str:
    """A limit can fall inside a character, which then arrives as U+FFFD: that is not the model's text."""
    return reply.text.rstrip("\ufffd") if reply.stop is Stop.LENGTH else reply.text


def stops_in_number(text: str, stop: Stop) -> bool:
    """A bare number is whole JSON at any length, so only the stop reason tells that it was cut."""
    return stop is Stop.LENGTH and text[-1:].isdigit()


def check_rounds(max_rounds: object) -> None:
    if max_rounds is not None and (type(max_rounds) is not int or max_rounds < 1):
        raise InputError("--max-rounds must be a whole number, 1 or more.")
