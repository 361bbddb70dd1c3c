"""Joins a continuation to a cut text, or says why no join can be trusted."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import takewhile
from operator import eq

from cotejar.jsoncut.closing import opening_quote
from cotejar.jsoncut.scanner import Scan, scan
from cotejar.jsoncut.unwrap import MORE_JSON, REASONING_BLOCK, REASONING_END, before_remark
from cotejar.lang import lexicon
from cotejar.messages import tr

ANCHOR_TAGS = ("<begin>", "</begin>")
MISFIT = tr("the reply does not fit the cut text")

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
    if guess := _guessed_fragment(fragment):
        guessed = _readings(cut.text, guess, seam, cut_again)
        if not readings and not cut.in_string:
            fragment, readings = guess, guessed
        is_asked_for = guess.startswith(seam.anchor) and seam.anchor
        if (fragment is guess or is_asked_for) and (proven := _proven(cut.text, guess, guessed, seam)):
            return proven, Fit.PROVEN
    if not readings:
        raise Unjoined(MISFIT if fragment.strip() else tr("the reply was empty"))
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
    if reply.lstrip().startswith(ANCHOR_TAGS[0]):
        reply = reply.lstrip().removeprefix(ANCHOR_TAGS[0]).replace(ANCHOR_TAGS[1], "", 1)
    if in_string:
        reply = reply.lstrip("\r\n")
    closing = _CLOSING_FENCE.search(reply)
    return reply[: closing.start()] if closing else reply


def _guessed_fragment(fragment: str) -> str | None:
    """The fragment without a lead-in on its own line. Inside a string, that lead-in may just as well be content."""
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
