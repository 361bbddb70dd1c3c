"""One text, read once, that values are looked up in."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import takewhile
from typing import Any

from cotejar.core.texts import Text
from cotejar.text.dates.iso import check_zone, read_iso
from cotejar.text.dates.named import WrittenDate
from cotejar.text.dates.timeline import Timeline
from cotejar.text.dates.times import WrittenTime
from cotejar.text.folding import Folded, Word
from cotejar.text.identifiers import Identifier, compact, find_identifiers
from cotejar.text.numbers.complete import find_numbers
from cotejar.text.numbers.further import find_further_numbers, find_lakhs, find_products
from cotejar.text.numbers.numerals import Number, find_codes, readings
from cotejar.text.numbers.spelled import Spelled, find_spelled, with_digits
from cotejar.text.phrases import PhraseIndex
from cotejar.text.pieced import PiecedIndex
from cotejar.text.sides import Sided
from cotejar.text.spans import Claims, Match, Occurrences, Span
from cotejar.text.structure.naming import find_absences
from cotejar.text.structure.rows import Cell, find_cells
from cotejar.text.unspaced import blank_unspaced, find_verbatim

_COUNTRY_CODE = re.compile(r"\(?(?:\+|00) ?(?:34|\d{1,3}(?=[ ).-]))")
_PADDED = re.compile(r"0\d")
_HOLDS_A_NOUN = re.compile(r"par|pair|couple|y medi|and a half|[cz]ero")
_ISO_STAMP = re.compile(r"\d{4}-\d\d-\d\dt\d\d:\d\d")


class Source(Sided):
    """Each side of it is read when first needed.

    `find_text`, `find_number` and `numbers` go into the embedded model's requests, so what they give must not change.
    Checks use the `every_` look-ups, which know more readings. All of these count characters of the original text.
    """

    def __init__(self, text: str, reference_date: date | None = None) -> None:
        super().__init__()
        self.text = text
        self.reference_date = reference_date
        self.folded = Folded(text)
        self._occurrences: dict[tuple[object, object], Occurrences] = {}

    @classmethod
    def of(cls, text: Text) -> "Source":
        source = cls(text.text, text.reference_date)
        source.origin = text
        return source

    @cached_property
    def origin(self) -> Text:
        return Text("", self.text, self.reference_date)

    @cached_property
    def words(self) -> list[Word]:
        """Its words without case or accents."""
        return [Word(word.text, *self.folded.locate(word.start, word.end)) for word in self.folded.words]

    @cached_property
    def numbers(self) -> list[Number]:
        """Its complete numbers, in order."""
        return [Number(*self.folded.locate(start, end), value) for start, end, value in self.plain_numbers]

    @property
    def times(self) -> list[WrittenTime]:
        """Its times of day, in order."""
        return [
            WrittenTime(*self.folded.locate(start, end), readings, sure)
            for start, end, readings, sure in self.timeline.times
        ]

    @property
    def dates(self) -> list[WrittenDate]:
        """Its dates, in order."""
        return [written.moved(*self.folded.locate(written.start, written.end)) for written in self.timeline.dates]

    @property
    def needs_reference_date(self) -> bool:
        """Whether it has a date that can't be worked out for want of a reference date."""
        return self.timeline.needs_reference_date

    def find_text(self, value: str) -> Match | None:
        """A string as whole words; one that is a number follows the rule for numbers."""
        return next(self._located(self._text_matches(Folded(value.strip()))), None)

    def find_number(self, value: float | Decimal) -> Match | None:
        return next(self._located(self._number_matches.get(_decimal(value), ())), None)

    def find_date(self, value: str | date | time | datetime) -> Match | None:
        """A date, a time or both; a string must be in ISO 8601."""
        return next(iter(self.every_date(value)), None)

    def every_text(self, value: str) -> Occurrences:
        return self._listed(Source._every_text, value.strip())

    def every_number(self, value: float | Decimal) -> Occurrences:
        return self._listed(Source._every_number, _decimal(value))

    def every_date(self, value: str | date | time | datetime) -> Occurrences:
        return self._listed(Source._every_date, value)

    def every_absence(self, name: str) -> Occurrences:
        """Where it says that there is none of what a field of this name counts."""
        return self._listed(Source._every_absence, name)

    def _listed(self, find: Callable[["Source", Any], Iterator[Match]], value: object) -> Occurrences:
        if (find, value) not in self._occurrences:
            self._occurrences[find, value] = Occurrences(find(self, value))
        return self._occurrences[find, value]

    def _every_text(self, value: str) -> Iterator[Match]:
        wanted, match = Folded(value), None
        for match in self._located(self._text_matches(wanted)):
            yield match
        if match is None:
            yield from self._located(self._pieced.find(wanted))
            for number in readings(wanted.plain, self.folded.language)[: not _PADDED.match(wanted.plain)]:
                yield from self._located(self._further_matches.get(number, ()))
                # "8.30" is no number in "at 8.30", but it is that word.
                yield from self._located(() if value.isdigit() else self._phrases.find(wanted))
        if self._without_unspaced:
            yield from find_verbatim(value, self.text) or self._without_unspaced.every_text(value)

    def _every_number(self, value: Decimal | None) -> Iterator[Match]:
        whole = self._number_matches.get(value, ())
        yield from self._located(one for one in whole if not self._lakhs.is_cut_by(one.start, one.end))
        yield from self._located(self._further_matches.get(value, ()))
        if value is not None and 1000 <= value < 10**30 and "/" in self.text:
            yield from self._located(self._pieced.in_addresses.get(str(value), ()))
        if value is not None and self._without_unspaced:
            yield from self._without_unspaced.every_number(value)

    def _every_absence(self, name: str) -> Iterator[Match]:
        return self._located(find_absences(self.folded, name))

    def _every_date(self, value: str | date | time | datetime) -> Iterator[Match]:
        yield from self._located(self._date_matches(value))
        if self._without_unspaced:
            yield from self._without_unspaced.every_date(value)

    def _located(self, matches: Iterable[Match]) -> Iterator[Match]:
        return (Match(*self.folded.locate(match.start, match.end), match.quality) for match in matches)

    def _text_matches(self, wanted: Folded) -> Iterator[Match]:
        yield from self._identifier_matches.get(wanted.plain if "@" in wanted.original else compact(wanted.plain), ())
        if re.fullmatch(r"\S+@\S+\.\w+", wanted.plain):
            return
        if numbers := readings(wanted.plain.removeprefix("-"), self.folded.language):
            yield from self._numeral_matches.get(wanted.plain, ())
            equal = self._number_matches.get(-numbers[0] if wanted.plain[0] == "-" else numbers[0], ())
            # A leading zero makes it a code, which must be written the same.
            if not _PADDED.match(wanted.plain):
                yield from takewhile(lambda match: not _PADDED.match(self.folded.plain, match.start), equal)
        else:
            yield from self._phrases.find(wanted)

    def _date_matches(self, value: str | date | time | datetime) -> Iterator[Match]:
        moment = read_iso(value) if isinstance(value, str) else value
        for match in () if moment is None else self.timeline.find(moment):
            if zoned := check_zone(str(value), self.folded.plain, match):
                yield zoned

    # What follows counts positions of the folded text.

    @cached_property
    def cells(self) -> list[Cell]:
        return find_cells(self.folded.plain)

    @cached_property
    def further_numbers(self) -> list[Number]:
        return list(find_further_numbers(self.folded, self.plain_numbers, self.cells))

    @cached_property
    def _further_matches(self) -> dict[Decimal | None, list[Match]]:
        matches: defaultdict[Decimal | None, list[Match]] = defaultdict(list)
        for start, end, value in self.further_numbers:
            matches[value].append(Match(start, end))
        for outer, inner in find_products(self.folded, self.plain_numbers):
            matches[outer.value * inner.value].append(Match(outer.start, inner.end, "near"))
        return matches

    @cached_property
    def _lakhs(self) -> Claims:
        """The groups of "1,24,800" are no list of numbers."""
        return self._claims([number[:2] for number in find_lakhs(self.folded.plain)])

    @cached_property
    def _pieced(self) -> PiecedIndex:
        return PiecedIndex(self.folded, self._phrases, self.plain_numbers)

    @cached_property
    def _without_unspaced(self) -> "Source | None":
        """The text less any script that has no spaces, whose letters would make a code of the number between them."""
        blanked = self.text if self.text.isascii() else blank_unspaced(self.text)
        return None if blanked == self.text else Source(blanked, self.reference_date)

    @cached_property
    def identifiers(self) -> list[Identifier]:
        return find_identifiers(self.folded)

    @cached_property
    def _identifier_matches(self) -> dict[str, list[Match]]:
        matches = defaultdict(list)
        for start, end, kind in self.identifiers:
            written = self.folded.plain[start:end]
            spellings = {written if kind == "EMAIL" else compact(written)}
            if kind == "PHONE" and (country := _COUNTRY_CODE.match(written)):
                spellings |= {compact(written[country.end() :]), re.sub("^00", "+", compact(written))}
            for spelling in spellings:
                matches[spelling].append(Match(start, end))
        return matches

    @cached_property
    def codes(self) -> list[Span]:
        plain = self.folded.plain
        codes = [span for span in find_codes(self.folded) if not _ISO_STAMP.match(plain, span[0])]
        return [*codes, *((start, end) for start, end, _ in self.identifiers)]

    @cached_property
    def _spelled(self) -> list[Spelled]:
        return find_spelled(self.folded)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.folded, with_digits(self.folded.plain, self._spelled), self.reference_date)

    @cached_property
    def plain_numbers(self) -> list[Number]:
        taken = self._claims([*self.codes, *self.timeline.certain_spans])
        return find_numbers(self.folded, self._spelled, taken)

    @cached_property
    def _numeral_matches(self) -> dict[str, list[Match]]:
        matches = defaultdict(list)
        for start, end, _ in self.plain_numbers:
            matches[self.folded.plain[start:end]].append(Match(start, end))
        return matches

    @cached_property
    def _number_matches(self) -> dict[Decimal | None, list[Match]]:
        matches: defaultdict[Decimal | None, list[Match]] = defaultdict(list)
        # Most uses of "a" count nothing: "a table for 8".
        for is_article in (False, True):
            for start, end, value in self.plain_numbers:
                if (self.folded.plain[start:end] in ("a", "an")) == is_article:
                    matches[value].append(Match(start, end, "near" if is_article else "exact"))
        # A whole phone number may be asked for as an integer.
        for spelling, phones in self._identifier_matches.items():
            if spelling.isdecimal():
                matches[Decimal(spelling)] += phones
        return matches

    @cached_property
    def _phrases(self) -> PhraseIndex:
        plain = self.folded.plain
        spelled = [(number.start, number.end) for number in self._spelled]
        # A bullet is no part of its number, and "kilos" may be taken from "dos kilos y medio".
        starts = {number.start for number in self.plain_numbers}
        numerals = [
            (start, end)
            for start, end, _ in self.plain_numbers
            if start + 1 not in starts and not _HOLDS_A_NOUN.search(plain, start, end)
        ]
        return PhraseIndex(self.folded, self._claims([*self.codes, *spelled, *numerals]), self._claims(self.codes))

    def _claims(self, spans: list[Span]) -> Claims:
        return Claims(len(self.folded.plain), spans)


def _decimal(value: float | Decimal) -> Decimal | None:
    if isinstance(value, float):
        # A float's shortest spelling is the one that the model wrote.
        return Decimal(str(value)) if math.isfinite(value) else None
    return Decimal(value)
