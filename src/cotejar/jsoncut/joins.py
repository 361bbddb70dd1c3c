"""Joins a continuation to a cut text, or says why no join can be trusted."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from enum import IntEnum

from cotejar.jsoncut.closing import opening_quote
from cotejar.jsoncut.scanner import EXTRA_TEXT, WHITESPACE, Scan, Status, scan
from cotejar.jsoncut.unwrap import REASONING_BLOCK, REASONING_END, goes_on_as_json
from cotejar.lang import lexicon
from cotejar.messages import tr

ANCHOR_TAGS = ("<begin>", "</begin>")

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
_ANCHOR = 24
_LONGEST_FIRST_ANCHOR = 80
_SHORTEST_ANCHOR = 6
_LONGEST_SECOND_ANCHOR = 2000
_PROBE = 32
_MOST_OVERLAPS = 24

_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)|[ \t\r\n]+')
_STRING_CONTENT = re.compile(r'(?:[^"\\]++|\\.?)*+')
_DOCUMENT_OPENING = re.compile(r'\{"[^"]*"|\[')
_LOOSE_OVERLAP = 4
_ECHO = 10
_ECHO_REACH = 120


@dataclass(frozen=True, slots=True)
class Seam:
    """What a model was asked for: to repeat `anchor`, the end of the cut text, and go on from there."""

    anchor: str = field(default="", repr=False)
    # The model was shown the text without its anchor, so a reply that lacks the anchor continues another text.
    withheld: bool = False
    # The model was made to go on from the very cut, and was asked to repeat nothing.
    prefilled: bool = False


@dataclass(frozen=True, slots=True)
class Joined:
    """The cut text, unchanged, and what the continuation added."""

    text: str = field(repr=False)
    scan: Scan
    # False once a join rests on the grammar, and not on the model repeating the text or being made to go on from it.
    proven: bool = True
    # The last join is unproven, and there is some reason to ask for a better one.
    odd: bool = False


class Weight(IntEnum):
    """What speaks against a join that the grammar allows."""

    NOTHING = 0
    ODD = 1
    AGAINST = 2


@dataclass(frozen=True, slots=True)
class Unjoined:
    reason: str
    # Set where the reply could be read in more than one way: how far back the doubt reaches, in characters.
    doubtful_overlap: int | None = None


def first_seam(text: str, max_output_tokens: int) -> Seam:
    # At worst a character costs a token; the anchor must leave room for something new.
    longest = min(_LONGEST_FIRST_ANCHOR, max_output_tokens)
    return Seam(_anchor(text, min(_ANCHOR, longest), longest))


def second_seam(text: str, doubtful_overlap: int, max_output_tokens: int) -> Seam:
    """Moves the cut back past a doubtful overlap. Obeying and writing a bare suffix then come to the same reply."""
    shortest = max(_SHORTEST_ANCHOR, doubtful_overlap + 1)
    return Seam(_anchor(text, shortest, min(_LONGEST_SECOND_ANCHOR, max_output_tokens)), withheld=True)


def join(
    cut: Joined,
    reply: str,
    seam: Seam,
    *,
    cut_again: bool,
    weigh: Callable[[Joined], Weight] = lambda _: Weight.NOTHING,
) -> Joined | Unjoined:
    """`cut_again` says that a limit ended the reply, so that the model did not believe it had finished."""
    fragment = _plain_fragment(reply, in_string=cut.scan.in_string)
    readings = _readings(cut.text, fragment, seam, cut_again)
    if proven := _proven(cut.text, fragment, readings, seam) or _reformatted_restart(cut.text, fragment):
        return proven
    if guess := _guessed_fragment(fragment):
        guessed = _readings(cut.text, guess, seam, cut_again)
        if not readings and not cut.scan.in_string:
            fragment, readings = guess, guessed
        is_asked_for = guess.startswith(seam.anchor) and seam.anchor
        if (fragment is guess or is_asked_for) and (proven := _proven(cut.text, guess, guessed, seam)):
            return proven
    if not readings:
        return Unjoined(tr("the reply does not fit the cut text") if fragment.strip() else tr("the reply was empty"))
    longest = max(readings)
    follows_prefill = seam.prefilled and 0 in readings and longest < _PROVING_OVERLAP
    readings = {0: readings[0]} if follows_prefill else readings
    weights = {length: weigh(reading) for length, reading in readings.items()}
    likely = [length for length in readings if weights[length] < Weight.AGAINST]
    if not likely:
        return Unjoined(tr("the reply seems to skip or repeat a stretch, by the keys around the cut"), longest)
    if len({_compact(readings[length].text) for length in likely}) > 1:
        return Unjoined(tr("the reply may or may not repeat the end of the text"), longest)
    length = max(likely)
    if doubt := _doubt(cut, fragment, readings[length], length, seam, cut_again):
        return Unjoined(doubt, max(readings))
    odd = weights[length] is Weight.ODD or len(likely) < len(readings)
    return replace(readings[length], proven=follows_prefill, odd=odd and not follows_prefill)


def extend(text: str, addition: str) -> Joined | None:
    """`text + addition` where that is JSON, whole or cut, less any remark after its end."""
    joined = text + addition
    reading = scan(joined)
    if reading.reason == EXTRA_TEXT:
        end = len(joined[: reading.position].rstrip(WHITESPACE))
        if end <= len(text) or goes_on_as_json(joined, end):
            return None
        return Joined(joined[:end], scan(joined[:end]))
    return None if reading.status is Status.MALFORMED else Joined(joined, reading)


def _readings(text: str, fragment: str, seam: Seam, cut_again: bool) -> dict[int, Joined]:
    """Every join that the grammar allows, by the length of the overlap that it assumes."""
    least = len(seam.anchor) if seam.withheld else 0
    lengths = [length for length in (0, *_overlaps(text, fragment)) if length >= least] if fragment else []
    readings = {length: joined for length in lengths if (joined := extend(text, fragment[length:]))}
    whole = {length: joined for length, joined in readings.items() if joined.scan.status is Status.COMPLETE}
    return whole if whole and not cut_again else readings


def _proven(text: str, fragment: str, readings: dict[int, Joined], seam: Seam) -> Joined | None:
    return readings[max(readings)] if readings and _is_proof(text, fragment, readings, seam) else None


def _reformatted_restart(text: str, fragment: str) -> Joined | None:
    """A reply that starts again from the top and differs from the text only in the space between tokens."""
    opening = text.lstrip()[:1]
    if opening not in ("[", "{") or not fragment.lstrip().startswith(opening):
        return None
    old, new = _compact(text), _compact(fragment)
    if not new.startswith(old) or not (joined := extend(text, new[len(old) :])):
        return None
    return joined if joined.scan.status is Status.COMPLETE or len(old) >= _PROVING_OVERLAP else None


def _doubt(cut: Joined, fragment: str, joined: Joined, length: int, seam: Seam, cut_again: bool) -> str | None:
    """Why the only join that the grammar allows, with no overlap to prove it, may still be wrong."""
    in_string = cut.scan.in_string
    if in_string and _reads_as_wrapping(fragment):
        return tr("the reply may be the model's own words and not the rest of the string")
    if not seam.prefilled and _repeats_loosely(cut, fragment, length):
        return tr("the reply seems to repeat the end of the text with changes")
    if joined.scan.status is Status.COMPLETE:
        return None
    if not seam.prefilled and _starts_again(cut.text, fragment, seam):
        return tr("the reply seems to start again and never reach the cut")
    never_left_string = in_string and _STRING_CONTENT.fullmatch(fragment)
    if not cut_again and (never_left_string or fragment.rstrip().endswith(("]", "}"))):
        return tr("the reply ended without finishing the JSON")
    return None


def _repeats_loosely(cut: Joined, fragment: str, length: int) -> bool:
    ending, opening = _squeezed(cut.text[-4 * _ECHO_REACH :]), _squeezed(fragment[: 4 * _ECHO_REACH])
    if max(_overlaps(ending, opening), default=0) >= max(_LOOSE_OVERLAP, length + 1):
        return True
    if not cut.scan.in_string:
        return False
    written = _squeezed(cut.text[opening_quote(cut.text, len(cut.text)) + 1 :][-_ECHO_REACH:])
    added = _squeezed(_STRING_CONTENT.findall(fragment[length : length + _ECHO_REACH])[0])
    return len(written) >= _ECHO and (written[-_ECHO:] in added or added[: 2 * _ECHO] in _long_stretches(written))


def _long_stretches(text: str) -> set[str]:
    return {text[start : start + 2 * _ECHO] for start in range(len(text) - 2 * _ECHO + 1)}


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
    fence = _OPENING_FENCE.search(reply)
    if fence and _may_precede_fence(reply[: fence.start()]) and reply[fence.end() :].strip():
        reply = reply[fence.end() :]
    elif (line := _PROSE_LINE.match(reply)) and _introduces(line[1], in_string):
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


def _reads_as_wrapping(fragment: str) -> bool:
    """Whether a fragment that would pass for the rest of a string looks like the model's own words or markup."""
    is_markup = _MARKUP.match(fragment) or _INLINE_CODE.fullmatch(fragment)
    return bool(
        lexicon().regex(_OWN_WORDS).match(fragment) or is_markup or REASONING_END.search(fragment.partition('"')[0])
    )


def _introduces(line: str, in_string: bool) -> bool:
    # Inside a string any line could be content with its line break left unescaped, so the wording must tell.
    return not in_string or lexicon().regex(_OWN_WORDS).match(line) is not None


def _may_precede_fence(text: str) -> bool:
    """Tells an opening fence from a closing one that follows the missing text."""
    return text.rstrip().endswith((":", ":**")) or not re.search(r'["\]}]', text)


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


def _is_proof(text: str, fragment: str, lengths: Collection[int], seam: Seam) -> bool:
    """Whether the longest of these overlaps can only be the model repeating the text, and not the data repeating."""
    length, asked = max(lengths), len(seam.anchor)
    if length == len(text) and text.lstrip().startswith(("[", "{", '"')):
        return seam.withheld or len(lengths) == 1 or bool(text.strip('[{" \t\r\n'))
    if length < _PROVING_OVERLAP and not _SHORTEST_ANCHOR <= length == asked:
        return False
    # What was asked for, followed by an item equal to the last, reads like a longer overlap.
    if asked in lengths and asked != length:
        return False
    return not any(_is_run(text, fragment, length, shorter) for shorter in lengths if shorter < length)


def _squeezed(text: str) -> str:
    """What is left of a text when a model takes liberties with space and letter case."""
    return "".join(text.split()).casefold()


def _is_run(text: str, fragment: str, longer: int, shorter: int) -> bool:
    """Whether the stretch by which two readings differ stands twice in a row even in the one that leaves it out."""
    size = longer - shorter
    stretch = _squeezed(fragment[:size])
    before = _common_length(_squeezed(text[-longer - 2 * size : -longer])[::-1], stretch[::-1])
    after = _common_length(_squeezed(fragment[size : longer + 2 * size]), _squeezed(fragment[: longer + size]))
    return before + after >= len(stretch) - len(",")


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


def _common_length(first: str, second: str) -> int:
    return bisect_left(range(min(len(first), len(second))), True, key=lambda end: first[: end + 1] != second[: end + 1])
