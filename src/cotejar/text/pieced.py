"""Finds a string that a text holds in pieces, or inside something longer. Positions are the folded text's.

These are for checks only. `PhraseIndex` finds the plain runs of words, which are part of requests' keys.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from cotejar.text.folding import CURRENCY, LETTER, Folded
from cotejar.text.numbers.numerals import Number
from cotejar.text.phrases import PhraseIndex
from cotejar.text.spans import Match
from cotejar.text.structure.words import is_light

URL = re.compile(r"(?:https?://|www\.)[^\s/]+([^\s<>\"')\]]+)")
_URL_PIECE = re.compile(r"[^/?&=#;,]{0,200}[^/?&=#;,.!:]")
_SPACED_CODE = re.compile(r"(?<![\w-])(?:[a-z]{1,4}[ .-]?){0,2}\d+(?:[ .-]\d+)*+(?:[ .-]?[a-z]{1,2}\d{0,3}\b)?")
_CODE_GAP = re.compile(r"[ ./-]")
_LIGATURES = ("ff", "fi", "fl", "ft")
_CELL_END = r"(?: {2}|[ ]?[\t|]|[ \r]*\n)"
_REST_OF_ROW = re.compile(rf"(?:{_CELL_END}[^\n]*+| +[{CURRENCY}]?\d(?:[^\n\w]|\d|\b{LETTER}{{1,3}}\b)*+)(?=\n)")
_TO_THE_PIECE = re.compile(r"\n[ \t|]*|\n[^\n]*?(?: {2}|[\t|]) *")
_ELIDED = re.compile(r" ?(?:x |(?:de |en |in |of )(?:color |l[oa]s |the )?)?")
_PHRASE_END = re.compile(rf"(?: ones?\b)?(?: ({LETTER}+)| *(?:$|[^\w ]))")
_MOST_WORDS = 24
_MOST_TRIES = 400
_REACH = 160


class PiecedIndex:
    def __init__(self, text: Folded, phrases: PhraseIndex, numbers: Sequence[Number]) -> None:
        self._text, self._plain, self._phrases, self._numbers = text, text.plain, phrases, numbers
        self._found: dict[str, list[Match]] = {}

    def find(self, value: Folded) -> Iterator[Match]:
        yield from self.in_addresses.get(value.plain, ())
        if sum(map(str.isdigit, value.plain)) >= 6:
            yield from self._spaced_codes.get(_CODE_GAP.sub("", value.plain), ())
        if any(ligature in value.plain for ligature in _LIGATURES) or "-\n" in self._plain:
            yield from self._phrases.find_broken(value, self._is_a_printers_break)
        if 1 < len(value.words) <= _MOST_WORDS:
            yield from self._elided(value)
            yield from self._wrapped(value)

    @cached_property
    def in_addresses(self) -> dict[str, list[Match]]:
        """The steps and arguments of web addresses that have a digit, and so may be ids."""
        pieces = defaultdict(list)
        for address in URL.finditer(self._plain):
            for piece in _URL_PIECE.finditer(self._plain, *address.span(1)):
                for written in {piece[0], re.sub(r"\.[a-z]{3,4}$", "", piece[0])}:
                    if len(written) >= 3 and re.search(r"\d", written):
                        pieces[written].append(Match(piece.start(), piece.start() + len(written)))
        return pieces

    @cached_property
    def _spaced_codes(self) -> dict[str, list[Match]]:
        """Each with all its digits, and with or without the short words at its ends, which may be no part of it."""
        codes = defaultdict(list)
        for code in _SPACED_CODE.finditer(self._plain):
            edges = [0, *(gap.end() for gap in _CODE_GAP.finditer(code[0]))]
            starts = [edge for edge in edges[:3] if not re.search(r"\d", code[0][:edge])]
            for start in starts:
                for written in {code[0][start:], re.sub(r" [a-z]+$", "", code[0][start:])}:
                    at = code.start() + start
                    if re.search("[a-z]", written) or written.count(" ") > 1:
                        codes[_CODE_GAP.sub("", written)].append(Match(at, at + len(written)))
        return codes

    def _is_a_printers_break(self, before: str, gap: str, after: str) -> bool:
        """A PDF sets a ligature apart ("o ffi ce"), and hyphenates at the end of a line."""
        beside_ligature = before.endswith(_LIGATURES) or after.startswith(_LIGATURES)
        return (gap == " " and beside_ligature) or gap.replace("\r", "") == "-\n"

    def _piece(self, value: Folded, first: int, stop: int) -> list[Match]:
        """Where some of a value's words stand, in order."""
        written = value.as_written(value.words[first].start, value.words[stop - 1].end)
        if written not in self._found:
            self._found[written] = sorted(set(self._phrases.find(Folded(written))), key=lambda match: match.start)
        return self._found[written]

    def _pairs(self, value: Folded, cut: int) -> Iterator[tuple[Match, Match]]:
        """The value's words up to `cut` and its other words, wherever they stand near each other."""
        heads = self._piece(value, 0, cut)
        tails = self._piece(value, cut, len(value.words)) if heads else []
        few, many = sorted((heads, tails), key=len)
        for one in islice(few, _MOST_TRIES):
            index = bisect_right(many, one.start, key=lambda match: match.start)
            for other in many[max(0, index - 1) : index + 1]:
                if abs(other.start - one.start) < _REACH:
                    yield (one, other) if few is heads else (other, one)

    def _elided(self, value: Folded) -> Iterator[Match]:
        """A noun said once for several counts: "20 bolígrafos rojos y 15 azules", "3 adult and 2 child tickets".

        The match is the part that is the count's own. Spanish puts that after the noun, and English before it.
        """
        for cut in range(1, len(value.words)) if len(self._numbers) > 1 else ():
            for head, tail in self._pairs(value, cut):
                if re.search(r"[.!?]\s|\n\s*\n", self._plain[min(head.end, tail.end) : max(head.start, tail.start)]):
                    continue
                if self._text.language != "en" and head.end < tail.start and self._is_counted_alone(tail):
                    yield Match(tail.start, tail.end, "near")
                elif self._text.language != "es" and self._is_counted_alone(head):
                    yield Match(head.start, head.end, "near")

    def _is_counted_alone(self, piece: Match) -> bool:
        index = bisect_right(self._numbers, piece.start, key=lambda number: number.end)
        end = _PHRASE_END.match(self._plain, piece.end)
        is_counted = index and _ELIDED.fullmatch(self._plain, self._numbers[index - 1].end, piece.start)
        return bool(is_counted and end and (not end[1] or is_light(end[1])))

    def _wrapped(self, value: Folded) -> Iterator[Match]:
        """A cell that goes on in the next line, after the other cells of its row. The match is its first line."""
        for cut in range(1, len(value.words)) if "\n" in self._plain else ():
            for head, tail in self._pairs(value, cut):
                row = _REST_OF_ROW.match(self._plain, head.end, tail.start) if head.end < tail.start else None
                if row and _TO_THE_PIECE.fullmatch(self._plain, row.end(), tail.start) and not self._opens_a_row(tail):
                    yield Match(head.start, head.end, "near")

    def _opens_a_row(self, piece: Match) -> bool:
        """Whether several figures follow it in its line, as they don't follow the rest of a cell."""
        rest = self._plain[piece.end : piece.end + _REACH].partition("\n")[0]
        return len(re.findall(r"\d[\d.,]*", rest)) > 1
