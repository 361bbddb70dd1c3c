"""Joins a continuation to a cut text, or says why no join can be trusted."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum

from cotejar.partial.closing import opening_quote
from cotejar.partial.fragments import guessed_fragment, plain_fragment, reads_as_wrapping
from cotejar.partial.scanning import EXTRA_TEXT, WHITESPACE, Scan, Status, scan
from cotejar.partial.seam import PROVING_OVERLAP, Seam, is_proof, overlaps, squeezed
from cotejar.partial.unwrap import goes_on_as_json

_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)|[ \t\r\n]+')
_STRING_CONTENT = re.compile(r'(?:[^"\\]++|\\.?)*+')
_DOCUMENT_OPENING = re.compile(r'\{"[^"]*"|\[')
_LOOSE_OVERLAP = 4
_ECHO = 10
_ECHO_REACH = 120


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


def join(
    cut: Joined,
    reply: str,
    seam: Seam,
    *,
    cut_again: bool,
    weigh: Callable[[Joined], Weight] = lambda _: Weight.NOTHING,
) -> Joined | Unjoined:
    """`cut_again` says that a limit ended the reply, so that the model did not believe it had finished."""
    fragment = plain_fragment(reply, in_string=cut.scan.in_string)
    readings = _readings(cut.text, fragment, seam, cut_again)
    if proven := _proven(cut.text, fragment, readings, seam) or _reformatted_restart(cut.text, fragment):
        return proven
    if guess := guessed_fragment(fragment):
        guessed = _readings(cut.text, guess, seam, cut_again)
        if not readings and not cut.scan.in_string:
            fragment, readings = guess, guessed
        is_asked_for = guess.startswith(seam.anchor) and seam.anchor
        if (fragment is guess or is_asked_for) and (proven := _proven(cut.text, guess, guessed, seam)):
            return proven
    if not readings:
        return Unjoined("the reply does not fit the cut text" if fragment.strip() else "the reply was empty")
    longest = max(readings)
    follows_prefill = seam.prefilled and 0 in readings and longest < PROVING_OVERLAP
    readings = {0: readings[0]} if follows_prefill else readings
    weights = {length: weigh(reading) for length, reading in readings.items()}
    likely = [length for length in readings if weights[length] < Weight.AGAINST]
    if not likely:
        return Unjoined("the reply seems to skip or repeat a stretch, by the keys around the cut", longest)
    if len({_compact(readings[length].text) for length in likely}) > 1:
        return Unjoined("the reply may or may not repeat the end of the text", longest)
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
    lengths = [length for length in (0, *overlaps(text, fragment)) if length >= least] if fragment else []
    readings = {length: joined for length in lengths if (joined := extend(text, fragment[length:]))}
    whole = {length: joined for length, joined in readings.items() if joined.scan.status is Status.COMPLETE}
    return whole if whole and not cut_again else readings


def _proven(text: str, fragment: str, readings: dict[int, Joined], seam: Seam) -> Joined | None:
    return readings[max(readings)] if readings and is_proof(text, fragment, readings, seam) else None


def _reformatted_restart(text: str, fragment: str) -> Joined | None:
    """A reply that starts again from the top and differs from the text only in the space between tokens."""
    opening = text.lstrip()[:1]
    if opening not in ("[", "{") or not fragment.lstrip().startswith(opening):
        return None
    old, new = _compact(text), _compact(fragment)
    if not new.startswith(old) or not (joined := extend(text, new[len(old) :])):
        return None
    return joined if joined.scan.status is Status.COMPLETE or len(old) >= PROVING_OVERLAP else None


def _doubt(cut: Joined, fragment: str, joined: Joined, length: int, seam: Seam, cut_again: bool) -> str | None:
    """Why the only join that the grammar allows, with no overlap to prove it, may still be wrong."""
    in_string = cut.scan.in_string
    if in_string and reads_as_wrapping(fragment):
        return "the reply may be the model's own words and not the rest of the string"
    if not seam.prefilled and _repeats_loosely(cut, fragment, length):
        return "the reply seems to repeat the end of the text with changes"
    if joined.scan.status is Status.COMPLETE:
        return None
    if not seam.prefilled and _starts_again(cut.text, fragment, seam):
        return "the reply seems to start again and never reach the cut"
    never_left_string = in_string and _STRING_CONTENT.fullmatch(fragment)
    if not cut_again and (never_left_string or fragment.rstrip().endswith(("]", "}"))):
        return "the reply ended without finishing the JSON"
    return None


def _repeats_loosely(cut: Joined, fragment: str, length: int) -> bool:
    ending, opening = squeezed(cut.text[-4 * _ECHO_REACH :]), squeezed(fragment[: 4 * _ECHO_REACH])
    if max(overlaps(ending, opening), default=0) >= max(_LOOSE_OVERLAP, length + 1):
        return True
    if not cut.scan.in_string:
        return False
    written = squeezed(cut.text[opening_quote(cut.text, len(cut.text)) + 1 :][-_ECHO_REACH:])
    added = squeezed(_STRING_CONTENT.findall(fragment[length : length + _ECHO_REACH])[0])
    return len(written) >= _ECHO and (written[-_ECHO:] in added or added[: 2 * _ECHO] in _long_stretches(written))


def _long_stretches(text: str) -> set[str]:
    return {text[start : start + 2 * _ECHO] for start in range(len(text) - 2 * _ECHO + 1)}


def _starts_again(text: str, fragment: str, seam: Seam) -> bool:
    if seam.anchor.startswith(fragment) or (len(fragment) >= PROVING_OVERLAP and fragment in text):
        return True
    old, new = squeezed(text[: 4 * _ECHO_REACH]), squeezed(fragment[: 4 * _ECHO_REACH])
    opening = _DOCUMENT_OPENING.match(old)
    return bool(new and opening and (new.startswith(opening[0]) or opening[0].startswith(new)))


def _compact(text: str) -> str:
    return _STRING_OR_SPACE.sub(r"\1", text)
