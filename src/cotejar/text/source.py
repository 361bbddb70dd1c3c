"""One text, read once, that values are looked up in."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import chain, takewhile
from typing import Any, Self, TypeVar, get_args

from cotejar.lang import DEFAULT, Lexicon
from cotejar.text.dates import WrittenDate, read_iso, split_zone, written_zone
from cotejar.text.folding import Claims, Folded, Match, Occurrences, Span, Word, blank_unspaced, find_verbatim
from cotejar.text.languages import lexicon_of
from cotejar.text.masking import Identifier, compact, find_identifiers
from cotejar.text.message import MARKS, DateOrder, DecimalMark, Text, usual_in
from cotejar.text.notation import (
    TWO_WAY_DATE,
    TWO_WAY_NUMBER,
    Shown,
    agreed,
    is_foreign_money,
    shown_by,
)
from cotejar.text.numbers import Number, Spelled, find_codes, find_numbers, find_spelled, readings, with_digits
from cotejar.text.phrases import URL, Letters, PhraseIndex, PiecedIndex
from cotejar.text.quantities import find_further_numbers, find_lakhs, find_products
from cotejar.text.sections import Cell, find_cells
from cotejar.text.times import Timeline, WrittenTime
from cotejar.text.topics import find_absences
from cotejar.text.wholes import join_wholes
from cotejar.util.lazy import cached_property

_Side = TypeVar("_Side")

_COUNTRY_CODE = re.compile(r"\(?(?:\+|00) ?(?:34|\d{1,3}(?=[ ).-]))")
_PADDED = re.compile(r"0\d")
_HOLDS_A_NOUN = "<numbers.holds_a_noun>"
_NOWHERE = Occurrences()
_ISO_STAMP = re.compile(r"\d{4}-\d\d-\d\dt\d\d:\d\d")


class Sided:
    """Lets a module keep what it has worked out about an object with the object, which knows nothing of it."""

    def __init__(self) -> None:
        self._sides: dict[object, Any] = {}

    def side(self, make: Callable[[Self], _Side]) -> _Side:
        """What `make` gives for this object, made once."""
        if make not in self._sides:
            self._sides[make] = make(self)
        made: _Side = self._sides[make]
        return made

    def forget(self) -> None:
        """Drop what refers back to it, so that it is freed at once and not by the collector, which costs more."""
        for side in self._sides.values():
            if isinstance(side, Sided):
                side.forget()
        self._sides.clear()


class Source(Sided):
    """Each side of it is read when first needed.

    A learnt reader takes its features from `numbers`, `dates` and `times`, so with `FORMAT_1` they must not change.
    Checks use the `every_` look-ups, which know more readings and drop those that the text's notation rules out.
    All of these count characters of the original text.
    """

    def __init__(self, text: str, reference_date: date | None = None, lexicon: Lexicon = DEFAULT) -> None:
        super().__init__()
        self.text = text
        self.reference_date = reference_date
        self.lexicon = lexicon
        self.folded = Folded(text, lexicon)
        self._occurrences: dict[tuple[object, object], Occurrences] = {}
        self._timelines: dict[DateOrder | None, Timeline] = {}

    @classmethod
    def of(cls, text: Text, lexicon: Lexicon | None = None) -> "Source":
        """In the text's own language, unless another is given."""
        source = cls(text.text, text.reference_date, lexicon or lexicon_of(text))
        source.origin = text
        return source

    def forget(self) -> None:
        super().forget()
        self._occurrences.clear()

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
    def settled_dates(self) -> list[WrittenDate]:
        """The same, in its own notation."""
        return [one.moved(*self.folded.locate(one.start, one.end)) for one in self._settled_timeline.dates]

    @property
    def needs_reference_date(self) -> bool:
        """Whether it has a date that can't be worked out for want of a reference date."""
        return self.timeline.needs_reference_date

    def find_text(self, value: str) -> Match | None:
        """A string as whole words; one that is a number follows the rule for numbers."""
        wanted = _folded(value.strip())
        return None if self._letters.lacks(wanted) else next(self._located(self._text_matches(wanted)), None)

    def find_number(self, value: float | Decimal) -> Match | None:
        return next(self._located(self._number_matches.get(_decimal(value), ())), None)

    def find_date(self, value: str | date | time | datetime) -> Match | None:
        """A date, a time or both; a string must be in ISO 8601."""
        return next(iter(self.every_date(value)), None)

    def every_text(self, value: str) -> Occurrences:
        value = value.strip()
        is_absent = not self._without_unspaced and self._letters.lacks(_folded(value))
        return _NOWHERE if is_absent else self._listed(Source._every_text, value)

    def every_number(self, value: float | Decimal) -> Occurrences:
        return self._listed(Source._every_number, _decimal(value))

    def every_date(self, value: str | date | time | datetime) -> Occurrences:
        return self._listed(Source._every_date, value)

    def every_absence(self, name: str) -> Occurrences:
        """Where it says that there is none of what a field of this name counts."""
        return self._listed(Source._every_absence, name)

    def zones_at(self, match: Match) -> tuple[int, ...]:
        """The offsets from UTC, in minutes, that it gives for the time at this place. Mostly none."""
        start, end = self.folded.position(match.start), self.folded.position(match.end)
        times = self.timeline.times
        within = times[bisect_left(times, (start,)) : bisect_left(times, (end,))]
        ends = [*(one.end for one in within), end]
        return next(filter(None, (written_zone(self.folded.plain, at) for at in ends)), ())

    def other_reading(self, value: float | Decimal | date | time, match: Match) -> Decimal | date | None:
        """What else the digits at this place may mean, where nothing settles the notation."""
        start, end = self.folded.position(match.start), self.folded.position(match.end)
        if isinstance(value, time):
            return None
        if not isinstance(value, date):
            return next((one for one in self._two_way_numbers.get((start, end), ()) if one != _decimal(value)), None)
        for order in get_args(DateOrder) if self._has_two_way_date and not self.date_order else ():
            timeline = self._timeline_in(order)
            if all(one.span != (start, end) for one in timeline.find(value)):
                within = timeline.dates[bisect_left(timeline.dates, (start,)) : bisect_left(timeline.dates, (end,))]
                days = (day for one in within for day in one.readings)
                return min(days, key=lambda day: abs(day.toordinal() - value.toordinal()), default=None)
        return None

    def settled(self, numbers: Iterable[Number]) -> list[Number]:
        """These numbers of it, in its own notation."""
        spans = ((one, (self.folded.position(one.start), self.folded.position(one.end))) for one in numbers)
        read = (one._replace(value=to) for one, at in spans for to in self._two_way_numbers.get(at, [one.value]))
        return list(dict.fromkeys(read))

    def is_ruled_out(self, value: float | Decimal | date) -> bool:
        """Of a value that isn't found: whether the other notation would give it."""
        if isinstance(value, date):
            return bool(self._timeline_in(None).find(value))
        wanted = _decimal(value)
        return wanted is not None and any(one in self._two_way_matches for one in (wanted * 1000, wanted / 1000))

    def _listed(self, find: Callable[["Source", Any], Iterator[Match]], value: object) -> Occurrences:
        if (find, value) not in self._occurrences:
            self._occurrences[find, value] = Occurrences(find(self, value))
        return self._occurrences[find, value]

    def _every_text(self, value: str) -> Iterator[Match]:
        wanted, match = _folded(value), None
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
        whole = (one for one in self._number_matches.get(value, ()) if not self._lakhs.is_cut_by(*one.span))
        found = chain(whole, self._further_matches.get(value, ()))
        every = (one for one in found if self._web_addresses.is_free(*one.span))
        yield from self._located(one for one in every if one.span not in self._two_way_numbers)
        yield from self._located(self._two_way_matches.get(value, ()))
        if value is not None and 100 <= value < 10**30 and "/" in self.text:
            yield from self._located(self._pieced.in_addresses.get(str(value), ()))
        if value is not None and self._without_unspaced:
            yield from self._without_unspaced.every_number(value)

    def _every_absence(self, name: str) -> Iterator[Match]:
        return self._located(find_absences(self.folded, name))

    def _every_date(self, value: str | date | time | datetime) -> Iterator[Match]:
        yield from self._date_matches(value)
        if self._without_unspaced:
            yield from self._without_unspaced.every_date(value)

    def _located(self, matches: Iterable[Match]) -> Iterator[Match]:
        return (Match(*self.folded.locate(match.start, match.end), match.quality) for match in matches)

    def _text_matches(self, wanted: Folded) -> Iterator[Match]:
        if identifiers := self._identifier_matches:
            yield from identifiers.get(wanted.plain if "@" in wanted.original else compact(wanted.plain), ())
        if "@" in wanted.plain and re.fullmatch(r"\S+@\S+\.\w+", wanted.plain):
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
        zone = split_zone(str(value))[1]
        for match in self._located(() if moment is None else self._settled_timeline.find(moment)):
            if zone is None or zone in self.zones_at(match):
                yield match

    @cached_property
    def date_order(self) -> DateOrder | None:
        """By an option, its other dates, the pile or its language, in that order."""
        usual = self.origin.pile_notation | usual_in(self.folded.language)
        return self.origin.notation.date_order or agreed(self._shown.date_orders, usual.date_order)

    def _decimal_mark(self, numeral: re.Match[str]) -> DecimalMark | None:
        """In the same order. Beside foreign money, the mark that is written parts the thousands."""
        usual = self.origin.pile_notation | usual_in(self.folded.language)
        if is_foreign_money(self.folded, *numeral.span()):
            usual = replace(usual, decimal_mark="point" if numeral[1] == "," else "comma")
        return self.origin.notation.decimal_mark or agreed(self._shown.decimal_marks, usual.decimal_mark)

    @cached_property
    def _shown(self) -> Shown:
        return shown_by(self.folded.plain, self.lexicon)

    # What follows counts positions of the folded text.

    @cached_property
    def cells(self) -> list[Cell]:
        return find_cells(self.folded.plain, self.lexicon)

    @cached_property
    def further_numbers(self) -> list[Number]:
        return list(find_further_numbers(self.folded, self.plain_numbers, self.cells))

    @cached_property
    def _further_matches(self) -> dict[Decimal | None, list[Match]]:
        matches = _by_key((value, Match(start, end)) for start, end, value in self.further_numbers)
        for outer, inner in find_products(self.folded, self.plain_numbers):
            matches[outer.value * inner.value].append(Match(outer.start, inner.end, "near"))
        return matches

    @cached_property
    def _two_way_numbers(self) -> dict[Span, tuple[Decimal, ...]]:
        """Where one such as "1.500" stands, the readings that the notation leaves it."""
        plain = self.folded.plain
        found: dict[Span, tuple[Decimal, ...]] = {}
        for start, end, value in (*self.plain_numbers, *self.further_numbers) if TWO_WAY_NUMBER.search(plain) else ():
            numeral = TWO_WAY_NUMBER.search(plain, start, end)
            # The parsers give the thousands first. In "2 1,500" the mark can only be the decimal one.
            if numeral and (start, end) not in found and not re.search(r"\d", plain[start : numeral.start()]):
                mark, both = self._decimal_mark(numeral), (value, value / 1000)
                found[start, end] = (both[mark == MARKS[numeral[1]]],) if mark else both
        return found

    @cached_property
    def _two_way_matches(self) -> dict[Decimal | None, list[Match]]:
        spans = self._two_way_numbers.items()
        return _by_key((value, Match(*span)) for span, values in spans for value in values)

    @cached_property
    def _web_addresses(self) -> Claims:
        """A long number in one may be an id, but the 2 of "?ref=2" counts nothing."""
        return self._claims([address.span() for address in URL.finditer(self.folded.plain)])

    @cached_property
    def _lakhs(self) -> Claims:
        """The groups of "1,24,800" are no list of numbers."""
        return self._claims([number[:2] for number in find_lakhs(self.folded.plain)])

    @cached_property
    def _letters(self) -> Letters:
        return Letters(self.folded)

    @cached_property
    def _pieced(self) -> PiecedIndex:
        return PiecedIndex(self.folded, self._phrases, self.plain_numbers)

    @cached_property
    def _without_unspaced(self) -> "Source | None":
        """The text less any script that has no spaces, whose letters would make a code of the number between them."""
        blanked = self.text if self.text.isascii() else blank_unspaced(self.text)
        return None if blanked == self.text else Source.of(replace(self.origin, text=blanked), self.lexicon)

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
        return self._timeline_in(usual_in(self.folded.language).date_order)

    @cached_property
    def _settled_timeline(self) -> Timeline:
        return self._timeline_in(self.date_order) if self._has_two_way_date else self.timeline

    @cached_property
    def _has_two_way_date(self) -> bool:
        return bool(TWO_WAY_DATE.search(self.folded.plain))

    def _timeline_in(self, order: DateOrder | None) -> Timeline:
        if order not in self._timelines:
            figures = with_digits(self.folded.plain, self._spelled)
            self._timelines[order] = Timeline(self.folded, figures, self.reference_date, order)
        return self._timelines[order]

    @cached_property
    def plain_numbers(self) -> list[Number]:
        taken = self._claims([*self.codes, *self.timeline.certain_spans])
        return join_wholes(self.folded, find_numbers(self.folded, self._spelled, taken))

    @cached_property
    def _numeral_matches(self) -> dict[str, list[Match]]:
        return _by_key((self.folded.plain[start:end], Match(start, end)) for start, end, _ in self.plain_numbers)

    @cached_property
    def _number_matches(self) -> dict[Decimal | None, list[Match]]:
        matches: defaultdict[Decimal | None, list[Match]] = defaultdict(list)
        # Most uses of "a" count nothing: "a table for 8".
        for is_article in (False, True):
            for start, end, value in self.plain_numbers:
                if (self.folded.plain[start:end] in self.lexicon.words("numbers.articles")) == is_article:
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
            if start + 1 not in starts and not self.lexicon.regex(_HOLDS_A_NOUN).search(plain, start, end)
        ]
        return PhraseIndex(self.folded, self._claims([*self.codes, *spelled, *numerals]), self._claims(self.codes))

    def _claims(self, spans: list[Span]) -> Claims:
        return Claims(len(self.folded.plain), spans)


_remembered = lru_cache(maxsize=2048)(Folded)


def _folded(value: str) -> Folded:
    """Choices and the names of flags are looked for in every text."""
    return _remembered(value) if len(value) < 80 else Folded(value)


def _by_key(pairs: Iterable[tuple[Any, Match]]) -> defaultdict[Any, list[Match]]:
    matches = defaultdict(list)
    for key, match in pairs:
        matches[key].append(match)
    return matches


def _decimal(value: float | Decimal) -> Decimal | None:
    if isinstance(value, float):
        # A float's shortest spelling is the one that the model wrote.
        return Decimal(str(value)) if math.isfinite(value) else None
    return Decimal(value)
