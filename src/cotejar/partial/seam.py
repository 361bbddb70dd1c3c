"""Where the end of a cut text and the start of its continuation say the same thing."""

from bisect import bisect_left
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


def is_proof(text: str, fragment: str, length: int, seam: Seam) -> bool:
    """Whether an overlap of this length can only be the model repeating the text, and not the data repeating."""
    if length == len(text) and text.lstrip().startswith(("[", "{", '"')):
        return seam.withheld or bool(text.strip('[{" \t\r\n'))
    if length < PROVING_OVERLAP and not _SHORTEST_ANCHOR <= length == len(seam.anchor):
        return False
    overlap = fragment[:length]
    if _is_periodic(overlap):
        return False
    # The same stretch once more around the overlap, less a separator, is a run of equal items.
    before = _common_length(text[-2 * length : -length][::-1], overlap[::-1])
    after = _common_length(fragment[length : 2 * length], overlap)
    return before + after < length - len(", ")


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
