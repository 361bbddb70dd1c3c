"""One text's structure, with each side of it worked out when first needed. Positions are the folded text's."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property

from cotejar.text.numbers.further import find_lakhs, find_products
from cotejar.text.numbers.numerals import Number
from cotejar.text.source import Source
from cotejar.text.spans import Claims, Match, Span
from cotejar.text.structure.clauses import Clauses
from cotejar.text.structure.mentions import Kind, Mention, in_sequence
from cotejar.text.structure.parts import Parts
from cotejar.text.structure.rows import Cell

_ON_THE_CLOCK = re.compile(r"(?:at|(?:a|sobre|hasta|desde) las?) ")
_PRONOUN = re.compile(r"\b(?:the|this|that|which|wrong|other|another|each)(?: [a-z]+)? one$")
_SPACED = re.compile(r"\d \d")


class Outline:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.folded
        self.plain = self.text.plain

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(word.text for word in self.text.words)

    @cached_property
    def parts(self) -> Parts:
        files = [self.text.position(part.start) for part in self.source.origin.parts if part.start]
        return Parts(self.plain, files)

    @cached_property
    def clauses(self) -> Clauses:
        wholes = [*(number[:2] for number in self.source.plain_numbers), *self.source.timeline.certain_spans]
        return Clauses(self.text, Claims(len(self.plain), wholes))

    @cached_property
    def mentions(self) -> list[Mention]:
        """In order."""
        others = [Mention(self.text, self.clauses, *span, kind) for span, kind in self._other_than_numbers()]
        return in_sequence([*others, *self._numbers()])

    @cached_property
    def pack_sizes(self) -> dict[int, Decimal]:
        """By where the size of a pack is written, how many packs there are."""
        return {inner.start: outer.value for outer, inner in find_products(self.text, self.source.plain_numbers)}

    def span(self, match: Match) -> Span:
        return self.text.position(match.start), self.text.position(match.end)

    def mentions_in(self, start: int, end: int) -> list[Mention]:
        """Those that overlap this stretch."""
        return self.mentions[bisect_right(self._ends, start) : bisect_left(self._starts, end)]

    def words(self, stretch: range) -> list[str]:
        return [word.text for word in self.text.words_in(stretch.start, stretch.stop)]

    def cell_at(self, position: int) -> Cell | None:
        cells = self.source.cells
        index = bisect_right(cells, position, key=lambda cell: cell.end)
        return cells[index] if index < len(cells) and cells[index].start <= position else None

    @cached_property
    def whole_numbers(self) -> list[Number]:
        """Less the articles and pronouns: "a table", "that's the one"."""
        numbers = (one for one in self.source.plain_numbers if self.plain[one.start : one.end] not in ("a", "an"))
        return [one for one in numbers if one.value != 1 or not _PRONOUN.search(self.text.before(one.end, 27))]

    @cached_property
    def _starts(self) -> list[int]:
        return [mention.start for mention in self.mentions]

    @cached_property
    def _ends(self) -> list[int]:
        return [mention.end for mention in self.mentions]

    def _other_than_numbers(self) -> Iterator[tuple[Span, Kind]]:
        source = self.source
        yield from (((start, end), "address") for start, end, _ in source.identifiers)
        yield from (
            (written[:2], "date")
            for written in source.timeline.dates
            if not self.cell_at(written.end - 1) or written.is_certain
        )
        for start, end, _, is_certain in source.timeline.times:
            if is_certain or _ON_THE_CLOCK.match(self.plain, start):
                yield (start, end), "time"
        amounts = Claims(len(self.plain), (number[:2] for number in source.further_numbers))
        yield from ((span, "code") for span in source.codes if amounts.is_free(*span))

    def _numbers(self) -> Iterator[Mention]:
        """A number that runs over two cells gives way to what each of them holds."""
        for start, end, value in (*find_lakhs(self.plain), *self.whole_numbers, *self.source.further_numbers):
            cell = self.cell_at(end - 1) or self.cell_at(start)
            if cell is None or not _SPACED.search(self.plain, start, end) or cell.start <= start < end <= cell.end:
                yield Mention(self.text, self.clauses, start, end, None, value, cell and cell.heading)
