"""The call that every job makes for JSON: a reply that was cut is continued, and never merely closed."""

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Generic, TypeVar

import jiter

from cotejar.errors import BudgetExceeded, InputError, ModelError, PrefillRefused, PromptTooLong, SchemaError
from cotejar.jsoncut.closing import JsonPath, close_scanned, opening_quote
from cotejar.jsoncut.joins import ANCHOR_TAGS, Joined, Seam, Unjoined, Weight, extend, first_seam, join, second_seam
from cotejar.jsoncut.scanner import WHITESPACE, Status, scan
from cotejar.jsoncut.unwrap import Found, Standing, after_reasoning, locate
from cotejar.ledger.crashes import marked
from cotejar.messages import tr
from cotejar.model import Answer, JsonSchema, Message, Model, Reply, Request, Stop, Usage
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import field_name, walk

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')

MAX_ROUNDS = 16
# Its rounds cost nothing but time, and each of them gets further.
_MAX_EMBEDDED_ROUNDS = 128
# Replies in a row that add nothing.
MAX_SETBACKS = 3

NOT_CUT: dict[Stop, str] = {
    Stop.REFUSAL: tr("the model refused"),
    Stop.FILTER: tr("the provider's filter stopped the reply"),
    Stop.REASONING: tr("the model spent its output tokens before answering; raise --max-output-tokens").on_page(
        tr("the model spent its output tokens before answering")
    ),
}
_FROM_THE_TOP = "Your reply was cut off. Write the JSON from its first character, and nothing else."
_FROM_THE_ANCHOR = (
    "Your JSON was cut off. Write only the rest of it: don't start again, and add no code fence or comment. "
    "Begin your reply with exactly the characters between these tags, without the tags, and go on from there:\n"
    + "{}".join(ANCHOR_TAGS)
)

T = TypeVar("T")


async def ask_json(model: Model, request: Request, *, step: str, most_tokens: int | None = None) -> Answer:
    """`model.ask`, continued where it was cut. `reply.stop` is END only if no cut is left, and LENGTH if one is.

    A reply is given up once it has about `most_tokens`.
    """
    max_rounds = None
    if most_tokens:
        request = replace(request, max_output_tokens=min(request.max_output_tokens, most_tokens))
        max_rounds = (most_tokens - 1) // request.max_output_tokens
    first = await model.ask(request, step=step)
    if first.reply.stop is Stop.END and scan(request.prefill + first.reply.text).status is Status.COMPLETE:
        return first
    if not request.prefill:
        first = replace(first, reply=_without_reasoning(first.reply))
    text = request.prefill + written(first.reply)
    found = marked(locate)(text)
    if max_rounds == 0 or not is_cut(text, found, first.reply.stop):
        return replace(first, reply=replace(first.reply, stop=final_stop(found, first.reply.stop)))

    finisher = Finisher(model, request, Joined(text[found.start : found.end], found.scan), step=step)
    finished = False
    # Only this request is too long; an outage or a spent budget is the caller's to handle.
    with suppress(PromptTooLong):
        finished = await finisher.finish(max_rounds=max_rounds, max_setbacks=patience(first.reply.stop)) is None
    answers = [first, *finisher.answers]
    usage = sum((answer.reply.usage for answer in answers), Usage())
    last_stop = answers[-1].reply.stop
    if finished or first.reply.stop is Stop.LENGTH:
        joined = (text[: found.start] + finisher.joined.text)[len(request.prefill) :]
        stop = Stop.END if finished else last_stop if last_stop in (Stop.REFUSAL, Stop.FILTER) else Stop.LENGTH
        reply = Reply(joined, stop, usage, _joined_logprobs(answers, joined))
    else:
        # Nothing shows that a limit cut it, so it goes back as the faulty reply it is, to be repaired.
        reply = replace(first.reply, usage=usage)
    return replace(first, reply=reply, from_ledger=all(answer.from_ledger for answer in answers))


@dataclass(frozen=True, slots=True)
class Assessed(Generic[T]):
    """What a check made of a reply. `result` stands unless there is `feedback` and a retry is left."""

    result: T
    feedback: str | None = None


async def refine(
    request: Request,
    ask: Callable[[Request], Awaitable[Answer]],
    check: Callable[[Answer], Assessed[T] | Awaitable[Assessed[T]]],
    *,
    retries: int,
) -> T:
    """Ask and check, sending each faulty reply back with its feedback, at most `retries` times."""
    while True:
        answer = await ask(request)
        verdict = check(answer)
        checked = verdict if isinstance(verdict, Assessed) else await verdict
        if checked.feedback is None or retries <= 0:
            return checked.result
        retries -= 1
        # Some providers refuse a turn with nothing in it.
        said = (request.prefill + answer.reply.text).strip() or "(no reply)"
        turns = (Message("assistant", said), Message("user", checked.feedback))
        request = replace(request, messages=request.messages + turns)


def is_cut(text: str, found: Found, stop: Stop) -> bool:
    """Whether a reply stops in the middle of its JSON for a reason that lets it be continued."""
    if found.scan.status is Status.COMPLETE:
        return found.end == len(text) and _stops_in_number(text, stop)
    if found.scan.status is Status.MALFORMED:
        return False
    # Some gateways report a cut reply as finished, with no token count to give it away.
    mislabelled = stop is Stop.END and found.end == len(text) and text[found.start :].lstrip().startswith(("{", "["))
    return stop is Stop.LENGTH or mislabelled


def final_stop(found: Found, stop: Stop) -> Stop:
    """A limit that fell after the JSON cut nothing. But JSON in mid-sentence may be a draft of an answer to come."""
    is_answer = found.scan.status is Status.COMPLETE and (found.standing is Standing.BLOCK or found.start == 0)
    return Stop.END if stop is Stop.LENGTH and is_answer else stop


def patience(stop: Stop) -> int:
    """A reply that claims to be finished gets one try."""
    return MAX_SETBACKS if stop is Stop.LENGTH else 1


def written(reply: Reply) -> str:
    """A limit can fall inside a character, which then arrives as U+FFFD: that is not the model's text."""
    return reply.text.rstrip("\ufffd") if reply.stop is Stop.LENGTH else reply.text


def check_rounds(max_rounds: object) -> None:
    if max_rounds is not None and (type(max_rounds) is not int or max_rounds < 1):
        raise InputError(tr("--max-rounds must be a whole number, 1 or more."))


class Finisher:
    """Finishes `cut`, the start of the reply to `request`. Its attributes hold the progress, also after an error."""

    def __init__(self, model: Model, request: Request, cut: Joined, *, step: str) -> None:
        self.joined = cut
        self.answers: list[Answer] = []
        self._model = model
        self._request = request
        self._step = f"{step}.continue"
        self._may_prefill = model.traits.prefill
        # That model goes on from the very cut under a grammar, so it needs no anchor and gains nothing by a second try.
        self._is_embedded = model.traits.embedded

    async def finish(self, *, max_rounds: int | None = None, max_setbacks: int = MAX_SETBACKS) -> str | None:
        """None once the text is whole; otherwise why it isn't."""
        max_rounds = max_rounds or (_MAX_EMBEDDED_ROUNDS if self._is_embedded else MAX_ROUNDS)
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
                if outcome.scan.status is Status.COMPLETE and not _stops_in_number(outcome.text, reply.stop):
                    return None
                continue
            setback, setbacks = outcome, setbacks + 1
            # A server may take a prefill and still not follow it.
            self._may_prefill = False
            if setbacks >= max_setbacks or self._is_embedded:
                return outcome.reason
        return tr("the JSON was still cut after {n} rounds", n=max_rounds)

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
                if self._is_embedded:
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
        if self._is_embedded:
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
        if self._is_embedded:
            outcome = extend(cut.text, addition) or Unjoined(tr("the reply does not fit the cut text"))
        elif seam.withheld and reply.text == self.answers[-2].reply.text:
            outcome = Unjoined(
                tr("the reply can be read in two ways, and asking again gave the same"), len(seam.anchor)
            )
        else:
            weigh = _Evidence(cut, self._request.schema).weigh
            outcome = join(cut, addition, seam, cut_again=reply.stop is Stop.LENGTH, weigh=weigh)
        ends_number = cut.scan.status is Status.COMPLETE and reply.stop is Stop.END
        if isinstance(outcome, Joined) and outcome.text == cut.text and not ends_number:
            return Unjoined(tr("the reply added nothing"))
        return outcome


class _Evidence:
    """What a document's other objects, and its schema, say of a join that no overlap proves.

    A model that ignores the anchor may also skip, or repeat, a stretch. That shows in the keys around the cut.
    """

    def __init__(self, cut: Joined, schema: JsonSchema | None) -> None:
        self._cut = cut
        self._document = schema

    def weigh(self, joined: Joined) -> Weight:
        if _repeats_a_key(joined.text) and not _repeats_a_key(self._cut.text):
            return Weight.AGAINST
        return max(self._weights(joined), default=Weight.NOTHING)

    def _weights(self, joined: Joined) -> Iterator[Weight]:
        after = close_scanned(joined.text, joined.scan)
        still_open = {container.path for container in after.open}
        schema = self._schema if self._schema and _is_meant_for(self._schema, after.value) else None
        for path, members in _objects_along(self._place, after.value):
            siblings = self._siblings(path)
            declared = schema.keys_at(path) if schema else {}
            usual = [key for key in siblings[0] if all(key in other for other in siblings)] if siblings else []
            if _lacks(members, usual, is_open=path in still_open):
                # One object is no pattern.
                yield Weight.AGAINST if len(siblings) > 1 else Weight.ODD
            if path not in still_open and any(declared[key] for key in declared.keys() - members.keys()):
                yield Weight.ODD
            if path == self._place:
                yield self._weigh_cut_key(joined.text, {*declared, *(key for other in siblings for key in other)})
        if schema and joined.scan.status is Status.COMPLETE and self._place:
            problems = schema.problems(joined.scan.value)
            yield Weight.ODD if any(problem.path == self._place for problem in problems) else Weight.NOTHING

    def _weigh_cut_key(self, text: str, known: set[str]) -> Weight:
        cut = self._cut.text
        if not known or not self._cut.scan.in_string:
            return Weight.NOTHING
        quote = opening_quote(cut, len(cut))
        whole = _STRING.match(text, quote)
        if not whole or (key := scan(whole[0]).value) in known:
            return Weight.NOTHING
        begun, added = cut[quote + 1 :], text[len(cut) : whole.end() - 1]
        is_spliced = any((begun and one.startswith(begun)) or one == added or one.endswith(key) for one in known)
        return Weight.AGAINST if is_spliced else Weight.ODD

    def _siblings(self, path: JsonPath) -> list[dict[str, Any]]:
        """The whole objects in the same role, that have every key which the one at `path` had before the cut."""
        written = self._objects.get(path, {}).keys()
        return [
            other
            for place, other in self._objects.items()
            if len(place) == len(path)
            and place != path
            and (field_name(place) == field_name(path) or (place[:-1] == path[:-1] and len(written) > 0))
            and other.keys() >= written
        ]

    @cached_property
    def _before(self) -> tuple[Any, JsonPath]:
        closed = close_scanned(self._cut.text, self._cut.scan)
        return closed.value, closed.dropped.path if closed.dropped else closed.open[-1].path if closed.open else ()

    @property
    def _place(self) -> JsonPath:
        """Of the value that was cut; of its object, if a key was."""
        return self._before[1]

    @cached_property
    def _objects(self) -> dict[JsonPath, dict[str, Any]]:
        return {path: value for path, value in walk(self._before[0]) if isinstance(value, dict)}

    @cached_property
    def _schema(self) -> Schema | None:
        with suppress(SchemaError):
            return Schema(self._document) if self._document else None
        return None


def _is_meant_for(schema: Schema, value: object) -> bool:
    """A server may ignore the schema, and give a bare record where it asks for a list of them."""
    return not schema.fields or (isinstance(value, dict) and not value.keys().isdisjoint(schema.fields))


def _objects_along(path: JsonPath, value: Any) -> Iterator[tuple[JsonPath, dict[str, Any]]]:
    with suppress(LookupError, TypeError):
        for depth in range(len(path) + 1):
            value = value[path[depth - 1]] if depth else value
            if isinstance(value, dict):
                yield path[:depth], value


def _lacks(members: dict[str, Any], usual: list[str], *, is_open: bool) -> bool:
    """An object that is still open lacks only the keys that it has gone past."""
    present = [key in members for key in usual]
    return present != sorted(present, reverse=True) if is_open else not all(present)


def _repeats_a_key(text: str) -> bool:
    try:
        jiter.from_json(text.encode("utf-8", "surrogatepass"), partial_mode=True, catch_duplicate_keys=True)
    except ValueError as error:
        return "duplicate key" in str(error)
    return False


def _without_reasoning(reply: Reply) -> Reply:
    if not (start := after_reasoning(reply.text)):
        return reply
    ends = accumulate(len(piece) for piece, _ in reply.logprobs)
    kept = ((piece[start - end :], p) for (piece, p), end in zip(reply.logprobs, ends, strict=True) if end > start)
    text = reply.text[start:]
    stop = Stop.REASONING if reply.stop is Stop.LENGTH and not text.strip() else reply.stop
    return replace(reply, text=text, stop=stop, logprobs=tuple(kept))


def _joined_logprobs(answers: list[Answer], text: str) -> tuple[tuple[str, float], ...]:
    pieces = tuple(piece for answer in answers for piece in answer.reply.logprobs)
    return pieces if "".join(piece for piece, _ in pieces).strip() == text.strip() else ()


def _stops_in_number(text: str, stop: Stop) -> bool:
    """A bare number is whole JSON at any length, so only the stop reason tells that it was cut."""
    return stop is Stop.LENGTH and text[-1:].isdigit()
