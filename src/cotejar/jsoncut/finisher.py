"""Asks a model for the rest of cut JSON, round after round, and weighs each join against the rest of the document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import jiter

from cotejar.errors import BudgetExceeded, ModelError, PrefillRefused, SchemaError
from cotejar.jsoncut.closing import JsonPath, close_scanned, opening_quote
from cotejar.jsoncut.continuation import NOT_CUT, stops_in_number, written
from cotejar.jsoncut.joins import ANCHOR_TAGS, MISFIT, Fit, Seam, Unjoined, extend, first_seam, join, second_seam
from cotejar.jsoncut.scanner import WHITESPACE, Scan, scan
from cotejar.messages import tr
from cotejar.model import Answer, JsonSchema, Message, Model, Reply, Request, Stop
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import field_name, walk

# The embedded model's rounds cost nothing but time, and each of them gets further.
_MAX_ROUNDS, _MAX_EMBEDDED_ROUNDS = 16, 128
# Replies in a row that add nothing.
_MAX_SETBACKS = 3
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_FROM_THE_TOP = "Your reply was cut off. Write the JSON from its first character, and nothing else."
_FROM_THE_ANCHOR = (
    "Your JSON was cut off. Write only the rest of it: don't start again, and add no code fence or comment. "
    "Begin your reply with exactly the characters between these tags, without the tags, and go on from there:\n"
    + "{}".join(ANCHOR_TAGS)
)


class Finisher:
    """Its attributes hold the progress, also after an error, so that another model can go on from there."""

    def __init__(self, cut: Scan, step: str) -> None:
        self.json = cut
        # False once a join rests on the grammar, and not on the model repeating the text or being made to go on.
        self.proven = True
        self.answers: list[Answer] = []
        self._step = f"{step}.continue"

    async def finish(self, model: Model, request: Request, stop: Stop, max_rounds: int | None) -> str | None:
        """None once the reply to `request`, which ended for the reason `stop`, is whole; otherwise why it isn't."""
        self._model, self._request, self._may_prefill = model, request, model.traits.prefill
        max_rounds = max_rounds or (_MAX_EMBEDDED_ROUNDS if model.traits.embedded else _MAX_ROUNDS)
        # A reply that claims to be finished gets one try. So does the embedded model, which would write the same.
        patience = _MAX_SETBACKS if stop is Stop.LENGTH and not model.traits.embedded else 1
        last_round, setbacks = len(self.answers) + max_rounds, list[Unjoined]()
        while len(self.answers) < last_round:
            seam, reply = await self._ask(setbacks)
            if reply.stop in NOT_CUT:
                return NOT_CUT[reply.stop]
            try:
                joined, fit = self._join(seam, reply)
            except Unjoined as setback:
                setbacks.append(setback)
                self._may_prefill = False  # a server may take a prefill and still not follow it
                if len(setbacks) >= patience:
                    return setback.reason
                continue
            # A model that has just failed to follow the anchor is not taken on trust.
            if (fit is Fit.ODD or (fit is Fit.LIKELY and setbacks)) and len(self.answers) < last_round:
                joined, fit, reply = await self._proven_instead(len(setbacks) + 1) or (joined, fit, reply)
            self.json, self.proven, setbacks = joined, self.proven and fit is Fit.PROVEN, []
            if joined.is_whole and not stops_in_number(joined.text, reply.stop):
                return None
        return tr("the JSON was still cut after {n} rounds", n=max_rounds)

    async def _proven_instead(self, sample: int) -> tuple[Scan, Fit, Reply] | None:
        """One try with the cut moved back, where even a model that ignores the anchor has to repeat it."""
        seam = second_seam(self.json.text, 0, self._request.max_output_tokens)
        with suppress(ModelError, BudgetExceeded, Unjoined):
            reply = await self._call(self._user_turn(seam, sample))
            joined, fit = self._join(seam, reply)
            if fit is Fit.PROVEN and reply.stop not in NOT_CUT:
                return joined, fit, reply
        return None

    async def _ask(self, setbacks: list[Unjoined]) -> tuple[Seam, Reply]:
        text, request = self.json.text, self._request
        if self._model.traits.embedded:  # it goes on from the very cut, under a grammar
            return Seam(prefilled=True), await self._call(replace(request, prefill=text, wants_json=True))
        # Hosted models refuse a prefill that ends in white space, which only between tokens can be left out.
        prefill = text if self.json.in_string else text.rstrip(WHITESPACE)
        if self._may_prefill and prefill[-1:].strip():
            with suppress(PrefillRefused):
                prefilled = replace(request, prefill=prefill, schema=None, wants_json=False, logprobs=False)
                return Seam(prefilled=True), await self._call(prefilled)
            self._may_prefill = False
        doubt, cap = setbacks[-1].doubtful_overlap if setbacks else None, request.max_output_tokens
        seam = first_seam(text, cap) if doubt is None else second_seam(text, doubt, cap)
        return seam, await self._call(self._user_turn(seam, len(setbacks)))

    async def _call(self, request: Request) -> Reply:
        self.answers.append(await self._model.ask(request, step=self._step))
        return self.answers[-1].reply

    def _user_turn(self, seam: Seam, sample: int) -> Request:
        shown = self.json.text.removesuffix(seam.anchor) if seam.withheld else self.json.text
        instruction = _FROM_THE_ANCHOR.format(seam.anchor) if seam.anchor else _FROM_THE_TOP
        earlier = (Message("assistant", shown),) if shown.strip() else ()
        messages = (*self._request.messages, *earlier, Message("user", instruction))
        # A schema or JSON mode would force a whole document.
        return Request(messages, self._request.max_output_tokens, sample=self._request.sample + sample)

    def _join(self, seam: Seam, reply: Reply) -> tuple[Scan, Fit]:
        cut, addition = self.json, written(reply)
        ends_number = cut.is_whole and reply.stop is Stop.END
        if ends_number and not addition.strip():
            return cut, Fit.PROVEN
        if seam.withheld and reply.text == self.answers[-2].reply.text:
            raise Unjoined(tr("the reply can be read in two ways, and asking again gave the same"), len(seam.anchor))
        if self._model.traits.embedded:
            joined, fit = extend(cut.text, addition), Fit.PROVEN
        else:
            weigh = partial(_weigh, cut, self._request.schema)
            joined, fit = join(cut, addition, seam, reply.stop is Stop.LENGTH, weigh)
        if not joined or (joined.text == cut.text and not ends_number):
            raise Unjoined(tr("the reply added nothing") if joined else MISFIT)
        return joined, fit


def _weigh(cut: Scan, shape: JsonSchema | None, joined: Scan) -> Fit:
    """A model that ignores the anchor may also skip, or repeat, a stretch. That shows in the keys around the cut."""
    if _repeats_a_key(joined.text) and not _repeats_a_key(cut.text):
        return Fit.REFUSED
    schema = None
    with suppress(SchemaError):
        schema = Schema(shape) if shape else None
    return min(_evidence(cut, schema, joined), default=Fit.LIKELY)


def _evidence(cut: Scan, schema: Schema | None, joined: Scan) -> Iterator[Fit]:
    """What the document's other objects, and its schema, say against a join."""
    before, after = close_scanned(cut), close_scanned(joined)
    # Of the value that was cut; of its object, if a key was.
    place = before.dropped.path if before.dropped else before.open[-1].path if before.open else ()
    objects = {path: value for path, value in walk(before.value) if isinstance(value, dict)}
    still_open = {container.path for container in after.open}
    # A server may ignore the schema, and give a bare record where it asks for a list of them.
    if schema and schema.fields and not (isinstance(after.value, dict) and after.value.keys() & schema.fields):
        schema = None
    for path, members in walk(after.value):
        if path != place[: len(path)] or not isinstance(members, dict):
            continue
        siblings, declared = _siblings(objects, path), schema.keys_at(path) if schema else {}
        present = [key in members for first in siblings[:1] for key in first if all(key in one for one in siblings)]
        # An object that is still open lacks only the keys that it has gone past. One sibling is no pattern.
        if present != sorted(present, reverse=True) if path in still_open else not all(present):
            yield Fit.REFUSED if len(siblings) > 1 else Fit.ODD
        if path not in still_open and any(declared[key] for key in declared.keys() - members.keys()):
            yield Fit.ODD
        if path == place and cut.in_string and (known := {*declared}.union(*siblings)):
            yield _fit_of_cut_key(cut.text, joined.text, known)
    if schema and joined.is_whole and place and any(one.path == place for one in schema.problems(joined.value)):
        yield Fit.ODD


def _siblings(objects: dict[JsonPath, dict[str, Any]], path: JsonPath) -> list[dict[str, Any]]:
    """The whole objects in the same role, that have every key which the one at `path` had before the cut."""
    keys = objects.get(path, {}).keys()
    alike = {place: one for place, one in objects.items() if len(place) == len(path) and one.keys() >= keys}
    return [
        one
        for place, one in alike.items()
        if place != path and (field_name(place) == field_name(path) or (place[:-1] == path[:-1] and keys))
    ]


def _fit_of_cut_key(cut: str, joined: str, known: set[str]) -> Fit:
    quote = opening_quote(cut, len(cut))
    whole = _STRING.match(joined, quote)
    if not whole or (key := scan(whole[0]).value) in known:
        return Fit.LIKELY
    begun, added = cut[quote + 1 :], joined[len(cut) : whole.end() - 1]
    is_spliced = any((begun and one.startswith(begun)) or one == added or one.endswith(key) for one in known)
    return Fit.REFUSED if is_spliced else Fit.ODD


def _repeats_a_key(text: str) -> bool:
    try:
        jiter.from_json(text.encode("utf-8", "surrogatepass"), partial_mode=True, catch_duplicate_keys=True)
    except ValueError as error:
        return "duplicate key" in str(error)
    return False
