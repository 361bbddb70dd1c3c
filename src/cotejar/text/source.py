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
from itertools import takewhile
from typing import Any, Self, TypeVar, get_args

from cotejar.lang import DEFAULT, Lexicon
from cotejar.text.dates import Figures, WrittenDate, read_iso, split_zone, written_zone
from cotejar.text.folding import NOWHERE, Claims, Folded, Match, Occurrences, Span, blank_unspaced, find_verbatim
from cotejar.text.languages import lexicon_of
from cotejar.text.masking import Identifier, compact, find_identifiers
from cotejar.text.message import MARKS, DateOrder, Text, usual_in
from cotejar.text.notation import TWO_WAY_DATE, TWO_WAY_NUMBER, Shown, agreed, is_foreign_money, shown_by
from cotejar.text.numbers import Number, NumberFinder, readings
from cotejar.text.phrases import URL, PhraseIndex, PiecedIndex
from cotejar.text.quantities import find_further_numbers, find_lakhs, find_products, join_wholes
from cotejar.text.sections import Cell, find_cells
from cotejar.text.times import Timeline, WrittenTime
from cotejar.text.topics import find_absences
from cotejar.util.lazy import cached_property

_Placed = TypeVar("_Placed", Match, Number, WrittenDate, WrittenTime)
_Side = TypeVar("_Side")

_COUNTRY_CODE = re.compile(r"\(?(?:\+|00) ?(?:34|\d{1,3}(?=[ ).-]))")
_PADDED = re.compile(r"0\d")
_HOLDS_A_NOUN = "<numbers.holds_a_noun>"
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
        self.text, self.reference_date, self.lexicon = text, reference_date, lexicon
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
    def numbers(self) -> list[Number]:
        """Its complete numbers, in order."""
        return [*self._located(self.plain_numbers)]

    @property
    def times(self) -> list[WrittenTime]:
        return [*self._located(self.timeline.times)]

    @property
    def dates(self) -> list[WrittenDate]:
        return [*self._located(self.timeline.dates)]

    @property
    def settled_dates(self) -> list[WrittenDate]:
        """The same, in its own notation."""
        return [*self._located(self._settled_timeline.dates)]

    @property
    def needs_reference_date(self) -> bool:
        """Whether it has a date that can't be worked out for want of a reference date."""
        return self.reference_date is None and any(written.needs_reference for written in self.timeline.dates)

    @cached_property
    def may_have_two_readings(self) -> bool:
        return self._has_two_way_date or bool(TWO_WAY_NUMBER.search(self.folded.plain))

    def find_text(self, value: str) -> Match | None:
        """A string as whole words; one that is a number follows the rule for numbers."""
        wanted = _folded(value.strip())
        return None if self.side(PhraseIndex).lacks(wanted) else next(self._located(self._text_matches(wanted)), None)

    def find_number(self, value: float | Decimal) -> Match | None:
        return next(self._located(self._number_matches.get(_decimal(value), ())), None)

    def find_date(self, value: str | date | time | datetime) -> Match | None:
        """A date, a time or both; a string must be in ISO 8601."""
        return self.every_date(value).first

    def every_text(self, value: str) -> Occurrences:
        value = value.strip()
        is_absent = not self._without_unspaced and self.side(PhraseIndex).lacks(_folded(value))
        return NOWHERE if is_absent else self._listed(Source._every_text, value)

    def every_number(self, value: float | Decimal) -> Occurrences:
        return self._listed(Source._every_number, _decimal(value))

    def every_date(self, value: str | date | time | datetime) -> Occurrences:
        return self._listed(Source._every_date, value)

    def every_absence(self, name: str) -> Occurrences:
        """Where it says that there is none of what a field of this name counts."""
        return Occurrences(self._located(find_absences(self.folded, name)))

    def zones_at(self, match: Match) -> tuple[int, ...]:
        """The offsets from UTC, in minutes, that it gives for the time at this place. Mostly none."""
        place = self.folded.span(match)
        ends = [*(one.end for one in _starting_in(self.timeline.times, place)), place[1]]
        return next(filter(None, (written_zone(self.folded.plain, at) for at in ends)), ())

    def other_reading(self, value: float | Decimal | date | time, match: Match) -> Decimal | date | None:
        """What else the digits at this place may mean, where nothing settles the notation."""
        place = self.folded.span(match)
        if not isinstance(value, date | time):
            return next((one for one in self._two_way_numbers.get(place, ()) if one != _decimal(value)), None)
        if isinstance(value, date) and self._has_two_way_date and not self._date_order:
            for timeline in map(self._timeline_in, get_args(DateOrder)):
                if all(one.span != place for one in timeline.find(value)):
                    days = (day for one in _starting_in(timeline.dates, place) for day in one.readings)
                    return min(days, key=lambda day: abs(day.toordinal() - value.toordinal()), default=None)
        return None

    def settled(self, numbers: Iterable[Number]) -> list[Number]:
        """These numbers of it, in its own notation."""
        values = ((one, self._two_way_numbers.get(self.folded.span(one), [one.value])) for one in numbers)
        return list(dict.fromkeys(one._replace(value=value) for one, every in values for value in every))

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

    def _located(self, found: Iterable[_Placed]) -> Iterator[_Placed]:
        """With the positions of the original text."""
        if self.folded.is_one_for_one:
            return iter(found)
        places = ((one, self.folded.locate(one.start, one.end)) for one in found)
        return (one._replace(start=start, end=end) for one, (start, end) in places)

    def _every_text(self, value: str) -> Iterator[Match]:
        wanted, match = _folded(value), None
        for match in self._located(self._text_matches(wanted)):
            yield match
        if match is None:
            yield from self._located(self.side(PiecedIndex).find(wanted))
            for number in readings(wanted.plain, self.folded.language)[: not _PADDED.match(wanted.plain)]:
                yield from self._located(self._further_matches.get(number, ()))
                # "8.30" is no number in "at 8.30", but it is that word.
                yield from self._located(() if value.isdigit() else self.side(PhraseIndex).find(wanted))
        if self._without_unspaced:
            yield from find_verbatim(value, self.text) or self._without_unspaced.every_text(value)

    def _every_number(self, value: Decimal | None) -> Iterator[Match]:
        lakhs, addresses = self._no_amounts
        whole = [one for one in self._number_matches.get(value, ()) if not lakhs.is_cut_by(one.start, one.end)]
        every = (one for one in whole + self._further_matches.get(value, []) if addresses.is_free(one.start, one.end))
        yield from self._located(one for one in every if one.span not in self._two_way_numbers)
        yield from self._located(self._two_way_matches.get(value, ()))
        if value is not None and 100 <= value < 10**30 and "/" in self.text:
            yield from self._located(self.side(PiecedIndex).in_addresses.get(str(value), ()))
        if value is not None and self._without_unspaced:
            yield from self._without_unspaced.every_number(value)

    def _every_date(self, value: str | date | time | datetime) -> Iterator[Match]:
        moment, zone = read_iso(value) if isinstance(value, str) else value, split_zone(str(value))[1]
        found = self._located(() if moment is None else self._settled_timeline.find(moment))
        yield from (match for match in found if zone is None or zone in self.zones_at(match))
        if self._without_unspaced:
            yield from self._without_unspaced.every_date(value)

    @cached_property
    def _without_unspaced(self) -> "Source | None":
        """The text less any script that has no spaces, whose letters would make a code of the number between them."""
        blanked = blank_unspaced(self.text)
        return None if blanked == self.text else Source.of(replace(self.origin, text=blanked), self.lexicon)

    # What follows counts positions of the folded text.

    def _text_matches(self, wanted: Folded) -> Iterator[Match]:
        plain = wanted.plain
        if identifiers := self._identifier_matches:
            yield from identifiers.get(plain if "@" in wanted.original else compact(plain), ())
        if plain[-1:].isdecimal() and (numbers := readings(plain.removeprefix("-"), self.folded.language)):
            yield from self._number_matches.get(plain, ())
            # A leading zero makes it a code, which must be written the same.
            value = None if _PADDED.match(plain) else -numbers[0] if plain[0] == "-" else numbers[0]
            equal = self._number_matches.get(value, ())
            yield from takewhile(lambda match: not _PADDED.match(self.folded.plain, match.start), equal)
        elif not ("@" in plain and re.fullmatch(r"\S+@\S+\.\w+", plain)):
            yield from self.side(PhraseIndex).find(wanted)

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
    def _finder(self) -> NumberFinder:
        return NumberFinder(self.folded)

    @cached_property
    def codes(self) -> list[Span]:
        codes = [span for span in self._finder.codes() if not _ISO_STAMP.match(self.folded.plain, span[0])]
        return codes + [(start, end) for start, end, _ in self.identifiers]

    @cached_property
    def coded(self) -> Claims:
        return self.folded.claims(self.codes)

    @cached_property
    def cells(self) -> list[Cell]:
        return find_cells(self.folded.plain, self.lexicon)

    @cached_property
    def plain_numbers(self) -> list[Number]:
        parts = self._finder.numbers(lambda: self.folded.claims(self.codes + self.timeline.certain_spans))
        return join_wholes(self.folded, parts) if parts else []

    @cached_property
    def further_numbers(self) -> list[Number]:
        return list(find_further_numbers(self.folded, self.plain_numbers, self.cells))

    @cached_property
    def unbreakable(self) -> Claims:
        """The codes and numbers, of which a text value may not take a part."""
        # A bullet is no part of its number, and "kilos" may be taken from "dos kilos y medio".
        starts, has_a_noun = {number.start for number in self.plain_numbers}, self.lexicon.regex(_HOLDS_A_NOUN).search
        numerals = [one[:2] for one in self.plain_numbers if one.start + 1 not in starts]
        numerals = [span for span in numerals if not has_a_noun(self.folded.plain, *span)]
        return self.folded.claims([*self.codes, *numerals, *(one[:2] for one in self._finder.spelled.values())])

    @cached_property
    def _number_matches(self) -> dict[Decimal | str | None, list[Match]]:
        """By their value, and by how they are written."""
        matches: defaultdict[Decimal | str | None, list[Match]] = defaultdict(list)
        articles = []
        for start, end, value in self.plain_numbers:
            if (written := self.folded.plain[start:end]) in self.lexicon.words("numbers.articles"):
                # Most uses of "a" count nothing: "a table for 8".
                articles.append(Match(start, end, "near"))
            else:
                matches[value].append(Match(start, end))
                matches[written].append(Match(start, end))
        matches[Decimal(1)] += articles
        # A whole phone number may be asked for as an integer.
        for spelling in filter(str.isdecimal, self._identifier_matches):
            matches[Decimal(spelling)] += self._identifier_matches[spelling]
        return matches

    @cached_property
    def _further_matches(self) -> dict[Decimal | None, list[Match]]:
        matches: defaultdict[Decimal | None, list[Match]] = defaultdict(list)
        for start, end, value in self.further_numbers:
            matches[value].append(Match(start, end))
        for outer, inner in find_products(self.folded, self.plain_numbers):
            matches[outer.value * inner.value].append(Match(outer.start, inner.end, "near"))
        return matches

    @cached_property
    def _two_way_matches(self) -> dict[Decimal | None, list[Match]]:
        matches: defaultdict[Decimal | None, list[Match]] = defaultdict(list)
        for span, values in self._two_way_numbers.items():
            for value in values:
                matches[value].append(Match(*span))
        return matches

    @cached_property
    def _no_amounts(self) -> tuple[Claims, Claims]:
        """The groups of "1,24,800" are no list of numbers, and the 2 of a web address's "?ref=2" counts nothing."""
        lakhs, addresses = find_lakhs(self.folded.plain), URL.finditer(self.folded.plain)
        return self.folded.claims(one[:2] for one in lakhs), self.folded.claims(one.span() for one in addresses)

    @cached_property
    def _two_way_numbers(self) -> dict[Span, tuple[Decimal, ...]]:
        """Where one such as "1.500" stands, the readings that the notation leaves it."""
        plain, origin = self.folded.plain, self.origin
        found: dict[Span, tuple[Decimal, ...]] = {}
        for start, end, value in (*self.plain_numbers, *self.further_numbers) if TWO_WAY_NUMBER.search(plain) else ():
            numeral = TWO_WAY_NUMBER.search(plain, start, end)
            # The parsers give the thousands first. In "2 1,500" the mark can only be the decimal one.
            if numeral and (start, end) not in found and not re.search(r"\d", plain[start : numeral.start()]):
                usual = (origin.pile_notation | usual_in(self.folded.language)).decimal_mark
                if is_foreign_money(self.folded, *numeral.span()):
                    usual = "point" if numeral[1] == "," else "comma"
                mark = origin.notation.decimal_mark or agreed(self._shown.decimal_marks, usual)
                both = value, value / 1000
                found[start, end] = (both[mark == MARKS[numeral[1]]],) if mark else both
        return found

    @cached_property
    def _shown(self) -> Shown:
        return shown_by(self.folded.plain, self.lexicon)

    @cached_property
    def _date_order(self) -> DateOrder | None:
        """By an option, its other dates, the pile or its language, in that order."""
        usual = self.origin.pile_notation | usual_in(self.folded.language)
        return self.origin.notation.date_order or agreed(self._shown.date_orders, usual.date_order)

    @cached_property
    def _has_two_way_date(self) -> bool:
        return bool(TWO_WAY_DATE.search(self.folded.plain))

    @cached_property
    def timeline(self) -> Timeline:
        return self._timeline_in(usual_in(self.folded.language).date_order)

    @property
    def _settled_timeline(self) -> Timeline:
        return self._timeline_in(self._date_order) if self._has_two_way_date else self.timeline

    def _timeline_in(self, order: DateOrder | None) -> Timeline:
        if order not in self._timelines:
            figures = Figures(self._finder.with_digits(), self.lexicon)
            self._timelines[order] = Timeline(self.folded, figures, self.reference_date, order)
        return self._timelines[order]


_remembered = lru_cache(maxsize=2048)(Folded)


def _folded(value: str) -> Folded:
    """Choices and the names of flags are looked for in every text."""
    return _remembered(value) if len(value) < 80 else Folded(value)


def _starting_in(found: list[_Placed], place: Span) -> list[_Placed]:
    return found[bisect_left(found, place[:1]) : bisect_left(found, place[1:])]


def _decimal(value: float | Decimal) -> Decimal | None:
    if isinstance(value, float):
        # A float's shortest spelling is the one that the model wrote.
        return Decimal(str(value)) if math.isfinite(value) else None
    return Decimal(value)
