"""One text, read once, that values are looked up in."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import takewhile

from cotejar.text.dates.iso import check_zone, read_iso
from cotejar.text.dates.named import WrittenDate
from cotejar.text.dates.timeline import Timeline
from cotejar.text.dates.times import WrittenTime
from cotejar.text.folding import Folded, Word
from cotejar.text.identifiers import Identifier, compact, find_identifiers
from cotejar.text.numbers.complete import find_numbers
from cotejar.text.numbers.numerals import Number, find_codes, readings
from cotejar.text.numbers.spelled import Spelled, find_spelled, with_digits
from cotejar.text.phrases import PhraseIndex
from cotejar.text.spans import Claims, Match, Occurrences, Span

_COUNTRY_CODE = re.compile(r"\(?(?:\+|00) ?(?:34|\d{1,3}(?=[ ).-]))")
_PADDED = re.compile(r"0\d")
_HOLDS_A_NOUN = re.compile(r"par|pair|couple|y medi|and a half|[cz]ero")
_ISO_STAMP = re.compile(r"\d{4}-\d\d-\d\dt\d\d:\d\d")


class Source:
    """Every span that it gives counts characters of the original text. Each part is read when first needed."""

    def __init__(self, text: str, reference_date: date | None = None) -> None:
        self.text = text
        self.reference_date = reference_date
        self._folded = Folded(text)
        self._occurrences: dict[tuple[str, object], Occurrences] = {}

    @cached_property
    def words(self) -> list[Word]:
        """Its words without case or accents."""
        return [Word(word.text, *self._folded.locate(word.start, word.end)) for word in self._folded.words]

    @cached_property
    def numbers(self) -> list[Number]:
        """Its complete numbers, in order."""
        return [Number(*self._folded.locate(start, end), value) for start, end, value in self._numbers]

    @property
    def times(self) -> list[WrittenTime]:
        """Its times of day, in order."""
        return [
            WrittenTime(*self._folded.locate(start, end), readings, sure)
            for start, end, readings, sure in self._timeline.times
        ]

    @property
    def dates(self) -> list[WrittenDate]:
        """Its dates, in order."""
        return [WrittenDate(*self._folded.locate(*written[:2]), *written[2:]) for written in self._timeline.dates]

    @property
    def needs_reference_date(self) -> bool:
        """Whether it has a date that can't be worked out for want of a reference date."""
        return self._timeline.needs_reference_date

    def find_text(self, value: str) -> Match | None:
        """A string as whole words; one that is a number follows the rule for numbers."""
        return next(self._located(self._text_matches(Folded(value.strip()))), None)

    def find_number(self, value: float | Decimal) -> Match | None:
        return next(self._located(self._number_matches.get(_decimal(value), ())), None)

    def find_date(self, value: str | date | time | datetime) -> Match | None:
        """A date, a time or both; a string must be in ISO 8601."""
        return next(iter(self.every_date(value)), None)

    def every_text(self, value: str) -> Occurrences:
        return self._listed("text", value, lambda: self._text_matches(Folded(value.strip())))

    def every_number(self, value: float | Decimal) -> Occurrences:
        return self._listed("number", value, lambda: self._number_matches.get(_decimal(value), ()))

    def every_date(self, value: str | date | time | datetime) -> Occurrences:
        return self._listed("date", value, lambda: self._date_matches(value))

    def _listed(self, kind: str, value: object, matches: Callable[[], Iterable[Match]]) -> Occurrences:
        if (kind, value) not in self._occurrences:
            self._occurrences[kind, value] = Occurrences(self._located(matches()))
        return self._occurrences[kind, value]

    def _located(self, matches: Iterable[Match]) -> Iterator[Match]:
        return (Match(*self._folded.locate(match.start, match.end), match.quality) for match in matches)

    def _text_matches(self, wanted: Folded) -> Iterator[Match]:
        yield from self._identifier_matches.get(wanted.plain if "@" in wanted.original else compact(wanted.plain), ())
        if re.fullmatch(r"\S+@\S+\.\w+", wanted.plain):
            return
        if numbers := readings(wanted.plain.removeprefix("-"), self._folded.language):
            yield from self._numeral_matches.get(wanted.plain, ())
            equal = self._number_matches.get(-numbers[0] if wanted.plain[0] == "-" else numbers[0], ())
            # A leading zero makes it a code, which must be written the same.
            if not _PADDED.match(wanted.plain):
                yield from takewhile(lambda match: not _PADDED.match(self._folded.plain, match.start), equal)
        else:
            yield from self._phrases.find(wanted)

    def _date_matches(self, value: str | date | time | datetime) -> Iterator[Match]:
        moment = read_iso(value) if isinstance(value, str) else value
        for match in () if moment is None else self._timeline.find(moment):
            if zoned := check_zone(str(value), self._folded.plain, match):
                yield zoned

    @cached_property
    def _identifiers(self) -> list[Identifier]:
        return find_identifiers(self._folded)

    @cached_property
    def _identifier_matches(self) -> dict[str, list[Match]]:
        matches = defaultdict(list)
        for start, end, kind in self._identifiers:
            written = self._folded.plain[start:end]
            spellings = {written if kind == "EMAIL" else compact(written)}
            if kind == "PHONE" and (country := _COUNTRY_CODE.match(written)):
                spellings |= {compact(written[country.end() :]), re.sub("^00", "+", compact(written))}
            for spelling in spellings:
                matches[spelling].append(Match(start, end))
        return matches

    @cached_property
    def _codes(self) -> list[Span]:
        plain = self._folded.plain
        codes = [span for span in find_codes(self._folded) if not _ISO_STAMP.match(plain, span[0])]
        return [*codes, *((start, end) for start, end, _ in self._identifiers)]

    @cached_property
    def _spelled(self) -> list[Spelled]:
        return find_spelled(self._folded)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._folded, with_digits(self._folded.plain, self._spelled), self.reference_date)

    @cached_property
    def _numbers(self) -> list[Number]:
        taken = self._claims([*self._codes, *self._timeline.certain_spans])
        return find_numbers(self._folded, self._spelled, taken)

    @cached_property
    def _numeral_matches(self) -> dict[str, list[Match]]:
        matches = defaultdict(list)
        for start, end, _ in self._numbers:
            matches[self._folded.plain[start:end]].append(Match(start, end))
        return matches

    @cached_property
    def _number_matches(self) -> dict[Decimal | None, list[Match]]:
        matches: defaultdict[Decimal | None, list[Match]] = defaultdict(list)
        # Most uses of "a" count nothing: "a table for 8".
        for is_article in (False, True):
            for start, end, value in self._numbers:
                if (self._folded.plain[start:end] in ("a", "an")) == is_article:
                    matches[value].append(Match(start, end, "near" if is_article else "exact"))
        # A whole phone number may be asked for as an integer.
        for spelling, phones in self._identifier_matches.items():
            if spelling.isdecimal():
                matches[Decimal(spelling)] += phones
        return matches

    @cached_property
    def _phrases(self) -> PhraseIndex:
        plain = self._folded.plain
        spelled = [(number.start, number.end) for number in self._spelled]
        # A bullet is no part of its number, and "kilos" may be taken from "dos kilos y medio".
        starts = {number.start for number in self._numbers}
        numerals = [
            (start, end)
            for start, end, _ in self._numbers
            if start + 1 not in starts and not _HOLDS_A_NOUN.search(plain, start, end)
        ]
        return PhraseIndex(self._folded, self._claims([*self._codes, *spelled, *numerals]), self._claims(self._codes))

    def _claims(self, spans: list[Span]) -> Claims:
        return Claims(len(self._folded.plain), spans)


def _decimal(value: float | Decimal) -> Decimal | None:
    if isinstance(value, float):
        # A float's shortest spelling is the one that the model wrote.
        return Decimal(str(value)) if math.isfinite(value) else None
    return Decimal(value)
