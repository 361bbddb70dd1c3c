"""One text, read once, that values are looked up in."""

import math
import re
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property

from cotejar.text.dates.iso import check_zone, read_iso
from cotejar.text.dates.timeline import Timeline
from cotejar.text.dates.times import WrittenTime
from cotejar.text.folding import Folded, Word
from cotejar.text.identifiers import Identifier, compact, find_identifiers
from cotejar.text.numbers.complete import find_numbers
from cotejar.text.numbers.numerals import Number, find_codes, readings
from cotejar.text.numbers.spelled import Spelled, find_spelled, with_digits
from cotejar.text.phrases import PhraseIndex
from cotejar.text.spans import Claims, Match, Span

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
    def needs_reference_date(self) -> bool:
        """Whether it has a date that can't be worked out for want of a reference date."""
        return self._timeline.needs_reference_date

    def find_text(self, value: str) -> Match | None:
        """A string as whole words; one that is a number follows the rule for numbers."""
        wanted = Folded(value.strip())
        if identifier := self._identifier_spans.get(wanted.plain if "@" in value else compact(wanted.plain)):
            return self._located(Match(*identifier))
        if re.fullmatch(r"\S+@\S+\.\w+", wanted.plain):
            return None
        if numbers := readings(wanted.plain.removeprefix("-"), self._folded.language):
            if written := self._numeral_spans.get(wanted.plain):
                return self._located(Match(*written))
            match = self.find_number(-numbers[0] if wanted.plain[0] == "-" else numbers[0])
            # A leading zero makes it a code, which must be written the same.
            is_code = _PADDED.match(wanted.plain) or (match and _PADDED.match(self.text, match.start))
            return None if is_code else match
        return self._located(self._phrases.find(wanted))

    def find_number(self, value: float | Decimal) -> Match | None:
        if isinstance(value, float) and not math.isfinite(value):
            return None
        # A float's shortest spelling is the one that the model wrote.
        return self._located(self._number_matches.get(Decimal(str(value) if isinstance(value, float) else value)))

    def find_date(self, value: str | date | time | datetime) -> Match | None:
        """A date, a time or both; a string must be in ISO 8601."""
        moment = read_iso(value) if isinstance(value, str) else value
        match = None if moment is None else self._timeline.find(moment)
        return self._located(match and check_zone(str(value), self._folded.plain, match))

    def _located(self, match: Match | None) -> Match | None:
        return match and Match(*self._folded.locate(match.start, match.end), match.quality)

    @cached_property
    def _identifiers(self) -> list[Identifier]:
        return find_identifiers(self._folded)

    @cached_property
    def _identifier_spans(self) -> dict[str, Span]:
        spans: dict[str, Span] = {}
        for start, end, kind in self._identifiers:
            written = self._folded.plain[start:end]
            spans.setdefault(written if kind == "EMAIL" else compact(written), (start, end))
            if kind == "PHONE" and (country := _COUNTRY_CODE.match(written)):
                spans.setdefault(compact(written[country.end() :]), (start, end))
                spans.setdefault(re.sub("^00", "+", compact(written)), (start, end))
        return spans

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
    def _numeral_spans(self) -> dict[str, Span]:
        return {self._folded.plain[start:end]: (start, end) for start, end, _ in reversed(self._numbers)}

    @cached_property
    def _number_matches(self) -> dict[Decimal, Match]:
        matches: dict[Decimal, Match] = {}
        for start, end, value in self._numbers:
            # Most uses of "a" count nothing: "a table for 8".
            match = Match(start, end, "near" if self._folded.plain[start:end] in ("a", "an") else "exact")
            if value not in matches or (matches[value].quality, match.quality) == ("near", "exact"):
                matches[value] = match
        # A whole phone number may be asked for as an integer.
        phones = {Decimal(key): Match(*span) for key, span in self._identifier_spans.items() if key.isdecimal()}
        return phones | matches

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
