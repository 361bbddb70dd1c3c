"""Asks a model for the rest of cut JSON, and joins each reply to it or says why no join can be trusted."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any

import jiter

from cotejar.errors import BudgetExceeded, ModelError, PrefillRefused, SchemaError
from cotejar.jsoncut.closing import JsonPath, close_scanned, opening_quote
from cotejar.jsoncut.continuation import NOT_CUT, stops_in_number, written
from cotejar.jsoncut.scanner import WHITESPACE, Scan, scan
from cotejar.jsoncut.unwrap import MORE_JSON, REASONING_BLOCK, REASONING_END, before_remark
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.model import Answer, JsonSchema, Message, Model, Reply, Request, Stop
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import field_name, walk

# The embedded model's rounds cost nothing but time, and each of them gets further.
_MAX_ROUNDS, _MAX_EMBEDDED_ROUNDS = 16, 128
# Replies in a row that add nothing.
_MAX_SETBACKS = 3
_ANCHOR_TAGS = ("<begin>", "</begin>")
_FROM_THE_TOP = "Your reply was cut off. Write the JSON from its first character, and nothing else."
_FROM_THE_ANCHOR = (
    "Your JSON was cut off. Write only the rest of it: don't start again, and add no code fence or comment. "
    "Begin your reply with exactly the characters between these tags, without the tags, and go on from there:\n"
    + "{}".join(_ANCHOR_TAGS)
)
_MISFIT = tr("the reply does not fit the cut text")

# A string can't hold a raw line break, so a fence or tag before one is never content.
_REASONING_LINE_END = re.compile(rf"{REASONING_END.pattern}(?=\r?\n)", re.IGNORECASE)
_OPENING_FENCE = re.compile(r"(?<![`~])(?:`{3,}+|~{3,}+)[\w+-]*+[ \t]*\r?\n")
_CLOSING_FENCE = re.compile(r"\r?\n[ \t]*(?:```|~~~|`+\Z)")
_INLINE_CODE = re.compile(r"\s*+`++(?:json ?)?(.*[^`])`++\s*", re.DOTALL)
_CLAUSE = r'[^"\\:\n]{0,60}'
_ANNOUNCEMENT = rf"{_CLAUSE}?\b(?i:<replies.topics>)\b{_CLAUSE}:|(?:[\w'’,]++ ){{2,12}}\w++:(?:\s|\Z)"
_OWN_WORDS = (
    r"\s*+[*(\[]*+(?:<replies.interjections>[,.!:]|<replies.openings>\b"
    rf"|(?=<replies.capitals>)(?:{_ANNOUNCEMENT}))"
)
_PROSE = r'\s*+\**+[^\W\d_][^"{}\[\]\\:\n]{0,300}'
_PROSE_LINE = re.compile(rf"({_PROSE}[:.!])\**[ \t]*(?:\r?\n)+")
_LEAD_IN = re.compile(rf"{_PROSE}[:.!]\**\s+|\s*+(?:\.\.\.|…) ?|\s+")
_MARKUP = re.compile(r"\s*+(?:\.\.\.|…|`{1,2}\Z|`{3,}\w*\Z|</?begin)")

# An overlap this long is no accident, unless the text repeats itself there.
_PROVING_OVERLAP = 20
_SHORTEST_ANCHOR, _ANCHOR, _LONGEST_FIRST_ANCHOR, _LONGEST_SECOND_ANCHOR = 6, 24, 80, 2000
_PROBE, _MOST_OVERLAPS = 32, 24
# For a repetition with changes: the shortest overlap, the shortest echo within a string, and how far to look.
_LOOSE_OVERLAP, _ECHO, _ECHO_REACH = 4, 10, 120

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)|[ \t\r\n]+')
_STRING_CONTENT = re.compile(r'(?:[^"\\]++|\\.?)*+')
_DOCUMENT_OPENING = re.compile(r'\{"[^"]*"|\[')


@dataclass(frozen=True, slots=True)
class Seam:
    """What a model was asked for: to repeat `anchor`, the end of the cut text, and go on from there."""

    anchor: str = field(default="", repr=False)
    # The model was shown the text without its anchor, so a reply that lacks the anchor continues another text.
    withheld: bool = False
    # The model was made to go on from the very cut, and was asked to repeat nothing.
    prefilled: bool = False


class Fit(IntEnum):
    """How far a join that the grammar allows can be trusted."""

    REFUSED = 0
    ODD = 1  # there is some reason to ask for a better one
    LIKELY = 2
    PROVEN = 3


class Unjoined(Exception):
    def __init__(self, reason: str, doubtful_overlap: int | None = None) -> None:
        self.reason = reason
        # Set where the reply could be read in more than one way: how far back the doubt reaches, in characters.
        self.doubtful_overlap = doubtful_overlap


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
            raise Unjoined(tr("the reply added nothing") if joined else _MISFIT)
        return joined, fit


def first_seam(text: str, max_output_tokens: int) -> Seam:
    # At worst a character costs a token; the anchor must leave room for something new.
    longest = min(_LONGEST_FIRST_ANCHOR, max_output_tokens)
    return Seam(_anchor(text, min(_ANCHOR, longest), longest))


def second_seam(text: str, doubtful_overlap: int, max_output_tokens: int) -> Seam:
    """Moves the cut back past a doubtful overlap. Obeying and writing a bare suffix then come to the same reply."""
    shortest = max(_SHORTEST_ANCHOR, doubtful_overlap + 1)
    return Seam(_anchor(text, shortest, min(_LONGEST_SECOND_ANCHOR, max_output_tokens)), withheld=True)


def join(cut: Scan, reply: str, seam: Seam, cut_again: bool, weigh: Callable[[Scan], Fit]) -> tuple[Scan, Fit]:
    """`cut_again` says that a limit ended the reply, so that the model did not believe it had finished."""
    fragment = _plain_fragment(reply, in_string=cut.in_string)
    readings = _readings(cut.text, fragment, seam, cut_again)
    if proven := _proven(cut.text, fragment, readings, seam) or _reformatted_restart(cut.text, fragment):
        return proven, Fit.PROVEN
    if guess := _without_lead_in(fragment):
        guessed = _readings(cut.text, guess, seam, cut_again)
        if not readings and not cut.in_string:
            fragment, readings = guess, guessed
        is_asked_for = guess.startswith(seam.anchor) and seam.anchor
        if (fragment is guess or is_asked_for) and (proven := _proven(cut.text, guess, guessed, seam)):
            return proven, Fit.PROVEN
    if not readings:
        raise Unjoined(_MISFIT if fragment.strip() else tr("the reply was empty"))
    longest = max(readings)
    follows_prefill = seam.prefilled and 0 in readings and longest < _PROVING_OVERLAP
    fits = {length: weigh(readings[length]) for length in ([0] if follows_prefill else readings)}
    if not (likely := [length for length in fits if fits[length] > Fit.REFUSED]):
        raise Unjoined(tr("the reply seems to skip or repeat a stretch, by the keys around the cut"), longest)
    if len({_compact(readings[length].text) for length in likely}) > 1:
        raise Unjoined(tr("the reply may or may not repeat the end of the text"), longest)
    length = max(likely)
    if doubt := _doubt(cut, fragment, readings[length], length, seam, cut_again):
        raise Unjoined(doubt, max(fits))
    return readings[length], Fit.PROVEN if follows_prefill else Fit.ODD if len(likely) < len(fits) else fits[length]


def extend(text: str, addition: str) -> Scan | None:
    """`text + addition` where that is JSON, whole or cut, less any remark after its end."""
    joined = before_remark(reading := scan(text + addition))
    end = len(joined.text)
    is_spoilt = joined is not reading and (end <= len(text) or MORE_JSON.match(reading.text, end))
    return None if joined.is_malformed or is_spoilt else joined


def _readings(text: str, fragment: str, seam: Seam, cut_again: bool) -> dict[int, Scan]:
    """Every join that the grammar allows, by the length of the overlap that it assumes."""
    least = len(seam.anchor) if seam.withheld else 0
    lengths = [length for length in (0, *_overlaps(text, fragment)) if length >= least] if fragment else []
    readings = {length: joined for length in lengths if (joined := extend(text, fragment[length:]))}
    whole = {length: joined for length, joined in readings.items() if joined.is_whole}
    return whole if whole and not cut_again else readings


def _proven(text: str, fragment: str, readings: dict[int, Scan], seam: Seam) -> Scan | None:
    """The join with the longest overlap, if that can only be the model repeating the text, and not the data."""
    length, asked = max(readings, default=0), len(seam.anchor)
    if length == len(text) and text.lstrip().startswith(("[", "{", '"')):
        return readings[length] if seam.withheld or len(readings) == 1 or text.strip('[{" \t\r\n') else None
    is_long = length >= _PROVING_OVERLAP or _SHORTEST_ANCHOR <= length == asked
    # What was asked for, followed by an item equal to the last, reads like a longer overlap.
    rivals = (one for one in readings if one < length and (one == asked or _is_run(text, fragment, length, one)))
    return readings[length] if is_long and next(rivals, None) is None else None


def _reformatted_restart(text: str, fragment: str) -> Scan | None:
    """A reply that starts again from the top and differs from the text only in the space between tokens."""
    opening = text.lstrip()[:1]
    if opening not in ("[", "{") or not fragment.lstrip().startswith(opening):
        return None
    old, new = _compact(text), _compact(fragment)
    joined = extend(text, new[len(old) :]) if new.startswith(old) else None
    return joined if joined and (joined.is_whole or len(old) >= _PROVING_OVERLAP) else None


def _doubt(cut: Scan, fragment: str, joined: Scan, length: int, seam: Seam, cut_again: bool) -> str | None:
    """Why the only join that the grammar allows, with no overlap to prove it, may still be wrong."""
    is_markup = _MARKUP.match(fragment) or _INLINE_CODE.fullmatch(fragment)
    is_wrapping = is_markup or REASONING_END.search(fragment.partition('"')[0])
    if cut.in_string and (is_wrapping or lexicon().regex(_OWN_WORDS).match(fragment)):
        return tr("the reply may be the model's own words and not the rest of the string")
    if not seam.prefilled and _repeats_loosely(cut, fragment, length):
        return tr("the reply seems to repeat the end of the text with changes")
    if joined.is_whole:
        return None
    if not seam.prefilled and _starts_again(cut.text, fragment, seam):
        return tr("the reply seems to start again and never reach the cut")
    never_left_string = cut.in_string and _STRING_CONTENT.fullmatch(fragment)
    if not cut_again and (never_left_string or fragment.rstrip().endswith(("]", "}"))):
        return tr("the reply ended without finishing the JSON")
    return None


def _repeats_loosely(cut: Scan, fragment: str, length: int) -> bool:
    ending, opening = _squeezed(cut.text[-4 * _ECHO_REACH :]), _squeezed(fragment[: 4 * _ECHO_REACH])
    if max(_overlaps(ending, opening), default=0) >= max(_LOOSE_OVERLAP, length + 1):
        return True
    if not cut.in_string:
        return False
    written = _squeezed(cut.text[opening_quote(cut.text, len(cut.text)) + 1 :][-_ECHO_REACH:])
    added = _squeezed(_STRING_CONTENT.findall(fragment[length : length + _ECHO_REACH])[0])
    goes_back = len(added) >= 2 * _ECHO and added[: 2 * _ECHO] in written
    return goes_back or (len(written) >= _ECHO and written[-_ECHO:] in added)


def _starts_again(text: str, fragment: str, seam: Seam) -> bool:
    if seam.anchor.startswith(fragment) or (len(fragment) >= _PROVING_OVERLAP and fragment in text):
        return True
    old, new = _squeezed(text[: 4 * _ECHO_REACH]), _squeezed(fragment[: 4 * _ECHO_REACH])
    opening = _DOCUMENT_OPENING.match(old)
    return bool(new and opening and (new.startswith(opening[0]) or opening[0].startswith(new)))


def _compact(text: str) -> str:
    return _STRING_OR_SPACE.sub(r"\1", text)


def _plain_fragment(reply: str, *, in_string: bool) -> str:
    """The reply without the wrapping that can't be part of the JSON. It may start anywhere, even inside a string."""
    if reasoning := REASONING_BLOCK.match(reply) or _REASONING_LINE_END.search(reply):
        reply = reply[reasoning.end() :].lstrip("\r\n")
    fence, line = _OPENING_FENCE.search(reply), _PROSE_LINE.match(reply)
    before = reply[: fence.start()] if fence else ""
    # A closing fence would follow the missing text.
    is_opening = before.rstrip().endswith((":", ":**")) or not re.search(r'["\]}]', before)
    if fence and is_opening and reply[fence.end() :].strip():
        reply = reply[fence.end() :]
    # Inside a string any line could be content with its line break left unescaped, so the wording must tell.
    elif line and (not in_string or lexicon().regex(_OWN_WORDS).match(line[1])):
        reply = reply[line.end() :]
    if reply.lstrip().startswith(_ANCHOR_TAGS[0]):
        reply = reply.lstrip().removeprefix(_ANCHOR_TAGS[0]).replace(_ANCHOR_TAGS[1], "", 1)
    if in_string:
        reply = reply.lstrip("\r\n")
    closing = _CLOSING_FENCE.search(reply)
    return reply[: closing.start()] if closing else reply


def _without_lead_in(fragment: str) -> str | None:
    """This is a guess: inside a string, what looks like a lead-in may just as well be content."""
    if reasoning := REASONING_END.search(fragment):
        return _plain_fragment(fragment[reasoning.end() :], in_string=True)
    if code := _INLINE_CODE.fullmatch(fragment):
        return code[1]
    lead_in = _LEAD_IN.match(fragment)
    return fragment[lead_in.end() :] if lead_in else None


def _overlaps(text: str, fragment: str) -> list[int]:
    """The lengths, shortest first, at which `fragment` opens with the end of `text`; of very many, a sample."""
    tail = text[-len(fragment) :] if fragment else ""
    lengths = [length for length in range(1, min(len(tail) + 1, _PROBE)) if tail.endswith(fragment[:length])]
    probe, found = fragment[:_PROBE], 0
    start = tail.find(probe) if len(probe) == _PROBE else -1
    while start >= 0 and found < _MOST_OVERLAPS:
        # Comparing a short stretch first keeps this linear in a text whose records all open alike.
        if fragment.startswith(tail[-_PROBE:], len(tail) - start - _PROBE) and fragment.startswith(tail[start:]):
            lengths.append(len(tail) - start)
            found += 1
        start = tail.find(probe, start + 1)
    return sorted(lengths)


def _squeezed(text: str) -> str:
    """What is left of a text when a model takes liberties with space and letter case."""
    return "".join(text.split()).casefold()


def _is_run(text: str, fragment: str, longer: int, shorter: int) -> bool:
    """Whether the stretch by which two readings differ stands twice in a row even in the one that leaves it out."""
    size = longer - shorter
    stretch = _squeezed(fragment[:size])
    before = map(eq, reversed(_squeezed(text[-longer - 2 * size : -longer])), reversed(stretch))
    after = map(eq, _squeezed(fragment[size : longer + 2 * size]), _squeezed(fragment[: longer + size]))
    return sum(takewhile(bool, before)) + sum(takewhile(bool, after)) >= len(stretch) - len(",")


def _anchor(text: str, shortest: int, longest: int) -> str:
    """The shortest ending that stands nowhere else in the text, or, where none is within reach, the shortest."""
    text = text.lstrip()
    lengths = range(shortest, min(longest, len(text)) + 1)
    unique = bisect_left(lengths, True, key=lambda length: text.find(text[-length:]) == len(text) - length)
    for length in (*lengths[unique:], *lengths[:unique]):
        # Servers trim a reply's leading space.
        if not text[-length].isspace() and not _is_periodic(text[-length:]):
            return text[-length:]
    return text[-shortest:]


def _is_periodic(text: str) -> bool:
    """Whether `text` is at least two rounds of the same stretch."""
    half = (len(text) + 1) // 2
    period = text.find(text[:half], 1)
    return period > 0 and text.startswith(text[period:])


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
