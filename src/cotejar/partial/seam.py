"""Where the end of a cut text and the start of its continuation say the same thing."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, field

# An overlap this long is no accident, unless the text repeats itself there.
PROVING_OVERLAP = 20
_ANCHOR = 24
_LONGEST_FIRST_ANCHOR = 80
_SHORTEST_ANCHOR = 6
_LONGEST_SECOND_ANCHOR = 2000
_PROBE = 32
_MOST_OVERLAPS = 24


@dataclass(frozen=True, slots=True)
class Seam:
    """What a model was asked for: to repeat `anchor`, the end of the cut text, and go on from there."""

    anchor: str = field(default="", repr=False)
    # The model was shown the text without its anchor, so a reply that lacks the anchor continues another text.
    withheld: bool = False
    # The model was made to go on from the very cut, and was asked to repeat nothing.
    prefilled: bool = False


def first_seam(text: str, max_output_tokens: int) -> Seam:
    # At worst a character costs a token; the anchor must leave room for something new.
    longest = min(_LONGEST_FIRST_ANCHOR, max_output_tokens)
    return Seam(_anchor(text, min(_ANCHOR, longest), longest))


def second_seam(text: str, doubtful_overlap: int, max_output_tokens: int) -> Seam:
    """Moves the cut back past a doubtful overlap. Obeying and writing a bare suffix then come to the same reply."""
    shortest = max(_SHORTEST_ANCHOR, doubtful_overlap + 1)
    return Seam(_anchor(text, shortest, min(_LONGEST_SECOND_ANCHOR, max_output_tokens)), withheld=True)


def overlaps(text: str, fragment: str) -> list[int]:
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


def is_proof(text: str, fragment: str, lengths: Collection[int], seam: Seam) -> bool:
    """Whether the longest of these overlaps can only be the model repeating the text, and not the data repeating."""
    length, asked = max(lengths), len(seam.anchor)
    if length == len(text) and text.lstrip().startswith(("[", "{", '"')):
        return seam.withheld or len(lengths) == 1 or bool(text.strip('[{" \t\r\n'))
    if length < PROVING_OVERLAP and not _SHORTEST_ANCHOR <= length == asked:
        return False
    # What was asked for, followed by an item equal to the last, reads like a longer overlap.
    if asked in lengths and asked != length:
        return False
    return not any(_is_run(text, fragment, length, shorter) for shorter in lengths if shorter < length)


def squeezed(text: str) -> str:
    """What is left of a text when a model takes liberties with space and letter case."""
    return "".join(text.split()).casefold()


def _is_run(text: str, fragment: str, longer: int, shorter: int) -> bool:
    """Whether the stretch by which two readings differ stands twice in a row even in the one that leaves it out."""
    size = longer - shorter
    stretch = squeezed(fragment[:size])
    before = _common_length(squeezed(text[-longer - 2 * size : -longer])[::-1], stretch[::-1])
    after = _common_length(squeezed(fragment[size : longer + 2 * size]), squeezed(fragment[: longer + size]))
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
