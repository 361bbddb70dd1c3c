"""The dates that a text writes: named, counted from the reference date, or as offices put them."""

import calendar
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import NamedTuple

from cotejar.lang import Lexicon
from cotejar.text.folding import DIGIT, Claims, Folded, Quality
from cotejar.text.message import DateOrder
from cotejar.text.numbers import PAD

# Dates that name their day and month.
_OPENS = r"(?<![^\W_])(?<!\d[.,:/])"
_DAY = rf"(?:3[01]|[12]\d|0?[1-9])(?:<numbers.ordinal_ending>|\.?°|<dates.day_ending>)?{PAD}*(?![^\W_]|{PAD}|[.:]\d)"
_ENDS = r" ?(?:$|[\n.,;!?)](?!\d))| <dates.after_a_day>\b"
_MONTH = r"(?P<month><dates.months>)(?![a-z])"
_YEAR = rf"(?:\.?(?:,? <dates.before_year> |,\s*|\s+|[/-])(?P<year>(?:1[89]|2[01])\d\d){PAD}*(?![.,:]?\d))?"
_DAY_FIRST = (
    rf"(?<![^\W_])(?=\w)(?:\b<dates.range_from> (?P<other>{_DAY})<dates.day_dot>? <dates.range_to> "
    rf"|{_OPENS}(?P<low>{_DAY})<dates.day_dot>?-|{_OPENS})"
    rf"(?P<day>{_DAY}|<dates.first_day>|\d\d?(?=[a-z]{{3}}\d))"
    rf"(?P<link>\s+<dates.before_month>\s*|<dates.day_dot>?\s*|[/-]){_MONTH}"
    rf"(?:[/-](?P<short>\d\d)\b(?![:.]\d)|{_YEAR})"
)
_MONTH_FIRST = (
    rf"\b{_MONTH}\.?\s+(?:<dates.article> )?(?P<day>{_DAY})"
    rf"(?:(?: ?- ?| <dates.through> (?=\d+<numbers.ordinal_ending>))(?P<other>{_DAY}))?(?! ?[ap]\.?m\b){_YEAR}"
)
# "2026. március 15.", "16. Nov. 2016", "Nov/2", and all three in any order: "2019/aug/01".
_FOUR = r"(?P<year>(?:19|20)\d\d)"
_JOINED = (
    rf"{_OPENS}(?=(?:\w+[/-]){{0,2}}{_FOUR}\b)(?=(?:\w+[/-]){{0,2}}{_MONTH})(?=(?:\w+[/-]){{0,2}}(?P<day>{_DAY}))\w+[/-]\w+[/-]\w+",
    rf"{_OPENS}{_FOUR}[.,]? ?{_MONTH}\.? ?(?P<day>{_DAY})(?!,? \d{{4}})",
    rf"{_OPENS}(?P<day>{_DAY})\. ?{_MONTH}\.? ?{_FOUR}\b",
    rf"{_OPENS}{_MONTH}[/.-]?(?P<day>{_DAY}){_YEAR}",
)
# "28.10.", "el 17 del 11"
_MONTH_IN_DIGITS = (
    rf"(?=\d){_OPENS}(?P<day>3[01]|[12]\d|0?[1-9])"
    rf"(?:°{PAD}* |(?P<dot><dates.day_dot> ?)|(?P<link>{PAD}* <dates.before_month_number> ))"
    rf"(?P<month>1[0-2]|0?[1-9])(?:°|(?(dot)\.)){PAD}*(?![.,:/]?\d|°)(?:{_YEAR[:-1]}|(?(link)(?={_ENDS})))"
)
# The years that `_YEAR` leaves: "August 3 , 2014", "15 April of 87", "May 5, '27", "nineteen eighty six".
_OTHER_YEAR = (
    rf"\.?(?: , ?(?P<year>(?:19|20)\d\d)"
    rf"|(?:,? '| <dates.before_year> )(?P<short>\d\d){PAD}*(?= ?(?:$|[\n.,;!?)](?!\d)))"
    rf"| (?P<stamp>\d\d)(?= \d\d?:\d\d)|,? (?P<century>19|20){PAD}+[ -](?P<said>\d\d){PAD}+)(?![.,:]?\d)"
)
PARTED_DIGITS = re.compile(r"\d ?[.,/-] ?\d")
_IN_DIGITS = (
    rf"(?=\d){_OPENS}(?:(?P<iso>\d{{4}})([/.-])(?P<month>\d\d?)\2(?P<day>\d\d?)"
    r"|(?P<first>\d\d?)(?:( ?[/.-] ?)(?P<second>\d\d?)\6(?P<year>\d{4}|\d\d)|/(?P<last>\d\d?)))(?![./]?\d|[a-su-z])"
)

# Dates that count from the reference date: "mañana", "next Friday", "en 3 días", "el día 15".
_NAMED_DAY = r"\b(?=\w)(?:<dates.no_named_day>|(?P<day><dates.named_days>))\b"
_ON_WEEKDAY = (
    r"\b(?=\w)(?:(?:(?P<next_week><dates.next_week>)|(?P<last_week><dates.last_week>)),? (?:<dates.before_weekday> )?"
    r"|(?P<next><dates.next_before>) |(?P<last><dates.last_before>) )?(?P<weekday><dates.weekdays>)\b"
    r"(?: (?:<grammar.of> )?(?:(?P<next_week2><dates.next_week>)|(?P<last_week2><dates.last_week>))"
    r"| (?P<next2><dates.next_after>)| (?P<last2><dates.last_after>))?"
)
_COUNTED = (
    r"\b(?=\w)(?:(?P<ahead><dates.ahead_before>) |(?P<back><dates.ago_before>) )?(?<![\d.,/-])"
    rf"(?:(?P<count>\d{{1,3}}){PAD}*|<numbers.articles>|(?P<pair><dates.pair>)) "
    r"(?P<unit><dates.units>)<inflection.plural>?\b"
    rf"(?: <numbers.and> (?P<more>\d{{1,2}}){PAD}* (?P<lesser><dates.units>)<inflection.plural>?\b)?"
    r"(?: (?P<ago><dates.ago_after>)\b| (?P<hence><dates.ahead_after>)\b)?(?! <dates.not_counted>)"
)
_OF_MONTH = (
    rf"\b(?=\w)(?:(?P<weekday><dates.weekdays>),? (?:<dates.after_weekday> )?|<dates.before_a_day>)(?P<day>{_DAY})"
    r"(?P<month> (?P<next><dates.next_month>)| (?P<last><dates.last_month>)| <dates.this_month>)?"
    rf"(?:(?={_ENDS})|(?(month)<dates.after_its_month>|(?!)))"
)
# "El tercer martes de abril". With no month, it is still not the coming Tuesday.
_NTH_WEEKDAY = (
    r"\b(?=\w)(?P<nth><dates.nth>) (?P<weekday><dates.weekdays>)\b(?: (?:(?P<next><dates.next_month>)"
    rf"|(?P<last><dates.last_month>)|(?P<this><dates.this_month>)|<dates.in_month> ?{_MONTH}{_YEAR}))?"
)
_WEEKS = (
    rf"(?:(?P<ahead><dates.ahead_before>) |(?P<back><dates.ago_before>) )?"
    rf"(?:(?P<count>\d\d?){PAD}*|<numbers.articles>) "
    r"<dates.weeks>\b(?(ahead)|(?(back)| (?:(?P<hence><dates.ahead_after>)|<dates.ago_after>)\b))"
)
_WEEKDAY_IN_WEEKS = (
    rf"\b(?=\w)(?:(?P<weekday><dates.weekdays>),? (?:<numbers.of> ?)?)?{_WEEKS}"
    r"(?(weekday)|,? (?:<dates.before_weekday> )?(?P<weekday2><dates.weekdays>)\b)"
)
# What makes a date a part of another: "two days before", "el lunes después del", "la víspera de".
_OFFSET = (
    rf"\b(?=\w)(?:(?:(?:(?P<count>\d{{1,3}}){PAD}*|<numbers.articles>|<dates.the>) "
    r"(?:(?P<working><dates.working_days>)|(?P<unit><dates.units>)<inflection.plural>?)|(?P<weekday><dates.weekdays>)) "
    r"(?:(?P<back><dates.before>)|<dates.after>|(?P<since><dates.since>))|(?P<eve><dates.eve>)) ?(?:<dates.the> )?$"
)
# And after it: "Friday week", "de hoy en ocho", "el martes de Carnaval".
_DATE_TAIL = r",? (?:(?<!, )(?P<weeks><dates.weeks_after>)(?![^\W_]|\0| <dates.units>)|<dates.unknown_after>\b)"
_LASTING = r"\b(?:<dates.lasting> (?:<dates.the> )?|<dates.payment>\b[^.\n]*)$"
_PAST_TENSE = r"(?i)\b<dates.past_tense>\b(?![^.!?]*\b<dates.deadline>\b)[^.!?]*$"

# Dates as offices write them: "EOD", "a finales de abril", "within 48 hours", "Net 30", "20260315".
_COUNT = rf"(?<![\d.,/-])(?P<count>\d{{1,3}}){PAD}*"
_UNSEPARATED = r"(?=\d)(?<![\w.,/-])(?P<year>(?:19|20)\d\d)(\d\d)(\d\d)(?![\d/-]|[.,]\d|[a-su-z])"
# Folding takes a Korean syllable apart.
_EAST_ASIAN = (
    r"(?<!\d)(?:(?P<year>\d{4}) ?(?:年|\u1102\u1167\u11ab) ?)?(\d\d?) ?(?:月|\u110b\u116f\u11af) ?"
    r"(\d\d?) ?(?:[日号]|\u110b\u1175\u11af)"
)
_PART_OF = (
    r"\b(?=\w)(?:(?:(?P<end><dates.end>)|(?P<middle><dates.middle>)|<dates.start>)(?: <dates.of_period>)?[ -]"
    r"(?:<dates.period_article> )?(?P<next><dates.next_period_before> )?(?P<period><dates.periods>|<dates.months>)"
    r"(?P<next2> <dates.next_period_after>)?(?: (?:<dates.before_period_year> )?(?P<year>20\d\d))?"
    r"|<dates.period_ends>)\b"
)
_ALLOWED = (
    rf"\b(?=\w)(?:{_COUNT} ?(?:(?P<hours><dates.hours>)|(?P<working><dates.working_days>)|<dates.days>"
    r"|(?P<weeks><dates.weeks>))|<dates.fortnight>)\b"
)
_WEEKS_FROM = (
    rf"\b(?:(?:<numbers.articles>|{_COUNT}) <dates.weeks_on>|<dates.weeks_opening>) ?"
    r"(?:(?P<weekday><dates.weekdays>)|(?P<day><dates.weeks_start>))\b(?: (?P<weeks><dates.weeks_after>))?"
)
_TERMS = rf"\b<dates.net>{_COUNT}(?![.,]?\d| ?[%€$£a-z]{{1,2}}\b)|{_COUNT.replace('count', 'days')} <dates.days>\b"
_FROM_A_DATE = r" (?!<dates.from_an_event>)<dates.from_a_date>\b"
_BARE_DAY = rf"\b(?=\w)(?:<dates.bare_day>|(?P<ordinal><dates.bare_ordinal>))(?P<day>{_DAY})(?P<word> [a-z]+)?"

_ISO = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)?(?:(?(day)[T ])(?P<clock>\d\d:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
# Hours east of UTC. Some names are shared.
_ZONE_NAMES: dict[str, tuple[float, ...]] = (
    {"utc": (0,), "gmt": (0,), "bst": (1,), "cet": (1,), "cest": (2,), "eet": (2,), "eest": (3,), "jst": (9,)}
    | {"est": (-5,), "edt": (-4,), "cst": (-6, 8), "cdt": (-5,), "mst": (-7,), "mdt": (-6,), "pst": (-8,), "pdt": (-7,)}
    | {"ist": (1, 2, 5.5), "aest": (10,), "aedt": (11,)}
)
_WRITTEN_ZONE = (
    # "10:00-11:00" is a span of hours, so an offset with a minus needs seconds or a date's "T" before it.
    r"(?:(?<=:\d\d:\d\d)|(?<=\dt\d\d:\d\d)|(?<=\.\d{3})|(?<=\.\d{6})|(?= ?\+)) ?(?P<bare>[+-]\d\d(?::?\d\d)?)(?!\d)"
    r"|(?<=\dz)|,? ?\(?(?:(?:utc|gmt) ?(?P<offset>[+-]\d\d?(?::?\d\d)?)"
    rf"|(?P<name>{'|'.join(_ZONE_NAMES)})\b)"
)
_DAYS_IN = {"day": 1, "week": 7}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_HALF_A_YEAR = 183
_NEAR = 60

_Matches = Iterable[re.Match[str]]
_Resolver = Callable[[re.Match[str]], list[date]]


class WrittenDate(NamedTuple):
    start: int
    end: int
    # Every day that the words can mean; none when that takes a reference date and there is none.
    readings: tuple[date, ...]
    quality: Quality = "exact"
    # False for "3/4" or "en 3 días", whose digits are an amount too.
    is_certain: bool = True
    needs_reference: bool = True


class _Named(NamedTuple):
    """A date that names its day and month."""

    start: int
    end: int
    year: int | None
    # Both orders where the text doesn't tell the day from the month.
    months_and_days: tuple[tuple[int, int], ...]
    is_certain: bool = True


class Figures:
    """A folded text with its number words as digits, in which dates and times are looked for."""

    def __init__(self, plain: str, lexicon: Lexicon) -> None:
        self.plain, self.lexicon, self._regex = plain, lexicon, lexicon.regex
        self.first_digit = DIGIT.search(plain)

    def find_all(self, pattern: str, signs: str = "") -> _Matches:
        """It is compiled and tried only if the text holds one of its `signs`, which are far quicker to look for."""
        return self._regex(pattern).finditer(self.plain) if self._regex(signs).search(self.plain) else ()

    def near_digits(self, pattern: str, signs: str = "") -> _Matches:
        """The same, for a pattern that has a digit among its first words. Most of a message is far from any."""
        if not self.first_digit or not self._regex(signs).search(self.plain):
            return ()
        return self._regex(pattern).finditer(self.plain, max(0, self.first_digit.start() - 32))

    def follows(self, pattern: str, position: int) -> re.Match[str] | None:
        return self._regex(pattern).match(self.plain, position)

    def precedes(self, pattern: str, position: int, reach: int) -> re.Match[str] | None:
        return self._regex(pattern).search(self.plain, max(0, position - reach), position)


class DateFinder:
    """Positions are the folded text's."""

    def __init__(self, text: Folded, figures: Figures, reference: date | None, order: DateOrder | None) -> None:
        self._text, self._figures, self._reference, self._today = text, figures, reference, reference or date.today()
        self._lexicon, self._table = text.lexicon, text.lexicon.table
        self._follows, self._precedes = figures.follows, figures.precedes
        # The stretches of the named dates, and of the relative ones once those are found.
        self.dated = Claims(len(text.plain))
        self.named = self._named(order)

    def relative(self) -> Iterator[WrittenDate]:
        figures, is_frozen = self._figures, self._lexicon.is_frozen
        on_weekdays = [*figures.find_all(_ON_WEEKDAY, "<dates.weekdays>")]
        if on_weekdays and not is_frozen and 1000 < self._today.year < 9000:
            yield from self._nth_weekdays()
        kinds: list[tuple[_Matches, _Resolver]] = [
            (
                figures.find_all(_WEEKDAY_IN_WEEKS, "<dates.weeks>") if on_weekdays and not is_frozen else (),
                self._weekday_in_weeks,
            ),
            (figures.find_all(_COUNTED, "<dates.units>"), self._counted),
            (figures.near_digits(_OF_MONTH), self._of_month),
            (on_weekdays, self._on_weekday),
            (figures.find_all(_NAMED_DAY), self._named_day),
            (
                figures.find_all(r"\b<dates.month_end>\b", "<dates.period_signs>"),
                lambda _: [_last_of_month(self._today, 0)],
            ),
        ]
        is_a_day = self._lexicon.regex("<dates.day_word>").search
        for resolve, match, days in _resolved(kinds):
            if self.dated.take(*match.span()):
                is_certain = resolve == self._of_month and any([*match.group("weekday", "month"), is_a_day(match[0])])
                yield WrittenDate(*match.span(), days if self._reference else (), is_certain=is_certain)

    def office(self) -> Iterator[WrittenDate]:
        """None is certain, so none takes its digits away from the text's numbers, which are part of requests' keys."""
        figures = self._figures
        kinds: list[tuple[_Matches, _Resolver]] = [
            (figures.near_digits(_UNSEPARATED, r"\d{8}"), self._year_first),
            (figures.near_digits(_EAST_ASIAN, "月|\u110b"), self._year_first),
            (figures.find_all(r"\b<dates.day_end>\b", "<dates.day_end_signs>"), self._day_end),
            (figures.find_all(_PART_OF, "<dates.period_signs>"), self._part_of),
            (figures.find_all(_ALLOWED, "<dates.allowed_signs>"), self._allowed),
            (figures.find_all(_WEEKS_FROM, "<dates.weeks_signs>"), self._weeks_from),
            (figures.near_digits(_TERMS, "<dates.terms_signs>"), self._terms),
            (figures.near_digits(_BARE_DAY, "<dates.bare_day_signs>"), self._bare_day),
        ]
        for resolve, match, days in _resolved(kinds):
            counts_from_a_year = resolve == self._terms and any(not one.needs_reference for one in self.named[:3])
            is_fixed = counts_from_a_year or bool(match.groupdict().get("year"))
            end = match.end("day") if resolve == self._bare_day else match.end()
            days = days if self._reference or is_fixed else ()
            yield WrittenDate(match.start(), end, days, "near", is_certain=False, needs_reference=not is_fixed)

    def wholes(self, parts: list[WrittenDate]) -> list[WrittenDate]:
        """In order, each as the whole expression that it stands in. One that can't be worked out has no readings."""
        if self._lexicon.is_frozen:
            return sorted(parts)
        found: list[WrittenDate] = []
        for part in map(self._with_tail, sorted(parts)):
            if not (offset := self._precedes(_OFFSET, part.start, 48)):
                found.append(part)
                continue
            days = tuple(moved for day in part.readings if 1000 < day.year < 9000 for moved in self._moved(day, offset))
            whole = part._replace(start=offset.start(), readings=days, is_certain=False)
            # "For 3 days from Monday" and "due 30 days after 5 May" state the day that they count from too.
            is_stated = offset["since"] or self._precedes(_LASTING, offset.start(), _NEAR)
            while found and found[-1].end > whole.start:
                found.pop()
            found += [whole, part] if is_stated else [whole]
        return sorted(found)

    def _with_tail(self, part: WrittenDate) -> WrittenDate:
        tail = self._follows(_DATE_TAIL, part.end)
        weeks = tail and self._lexicon.value("dates.weeks_after", tail["weeks"] or "")
        last_word = "(?:<dates.weekdays>|<dates.weeks_start>)$" if weeks else "<dates.weekdays>$"
        if not tail or not self._precedes(last_word, part.end, 16):
            return part
        days = tuple(day + timedelta(7 * weeks) for day in part.readings if weeks and day.year < 9000)
        return WrittenDate(part.start, tail.end(), days, "near", part.is_certain, bool(weeks))

    def _moved(self, day: date, offset: re.Match[str]) -> list[date]:
        sign = -1 if offset["back"] or offset["eve"] else 1
        count = sign * int(offset["count"] or 1)
        if offset["weekday"]:
            return [day + timedelta(sign * (sign * self._days_to(offset["weekday"], day) % 7 or 7))]
        if offset["working"]:
            return _working_days(day, count)
        return [_later(day, count, self._table("dates.units").get(offset["unit"], "day"))]

    def _days_to(self, weekday: str, day: date | None = None) -> int:
        """From that day, or from today, to the weekday of the same week."""
        return int(self._table("dates.weekdays")[weekday]) - (day or self._today).weekday()

    def _in_days(self, *offsets: int) -> list[date]:
        return [self._today + timedelta(offset) for offset in offsets]

    # Dates that name their day and month.

    def _named(self, order: DateOrder | None) -> list[WrittenDate]:
        every = [*self._in_digits(order), *self._with_a_month()]
        has_a_sign = "" if self._lexicon.words("dates.day_dot") else "<dates.before_month_number>"
        for match in self._figures.near_digits(_MONTH_IN_DIGITS, has_a_sign):
            every.append(_Named(*match.span(), _year(match["year"]), (_month_and_day(match),), is_certain=False))
        found = sorted([one for one in every if self.dated.take(one.start, one.end)])
        return [*map(self._written, found, [*found[1:], None])]

    def _in_digits(self, order: DateOrder | None) -> Iterator[_Named]:
        for match in self._text.find_all(_IN_DIGITS) if PARTED_DIGITS.search(self._text.plain) else ():
            if match["iso"]:
                yield _Named(*match.span(), int(match["iso"]), (_month_and_day(match),))
                continue
            first, second = int(match["first"]), int(match["second"] or match["last"])
            if orders := [pair for pair in dict.fromkeys([(second, first), (first, second)]) if real_date(2000, *pair)]:
                # A fraction has a small denominator and no leading zero.
                is_fraction = not match["year"] and first < second <= 10 and not re.search(r"\b0", match[0])
                kept = {"dmy": orders[:1], "mdy": orders[-1:], None: orders}[order]
                yield _Named(*match.span(), _year(match["year"]), tuple(kept), not is_fraction)

    def _with_a_month(self) -> list[_Named]:
        if self._table("dates.months").keys().isdisjoint(self._text.tokens):
            return []
        found: list[_Named] = []
        for match in self._figures.find_all(_DAY_FIRST):
            is_a_verb = not match["link"].strip() and self._follows(r"<dates.month_as_verb>\b", match.start("month"))
            if not is_a_verb and not self._precedes("<dates.not_before_a_day>$", match.start(), 2):
                found += self._each_day(match, match["year"] or match["short"], match.start("day"))
        for match in self._figures.find_all(_MONTH_FIRST):
            may_count = not match["year"] and match["month"] in self._lexicon.words("dates.seldom_first")
            if not (may_count and self._follows(r" (?!<dates.never_counted>\b)[a-z]", match.end())):
                found += self._each_day(match, match["year"], match.start())
        if self._lexicon.is_frozen:
            return found
        for match in chain.from_iterable(map(self._figures.near_digits, _JOINED)):
            found += self._each_day(match, match["year"], match.start())
        # Of two that overlap the first is taken, so one with a year goes before one without.
        return sorted(map(self._with_other_year, found), key=lambda one: one.year is None)

    def _each_day(self, match: re.Match[str], year: str | None, start: int) -> Iterator[_Named]:
        """A date, and the other day of a range such as "del 3 al 5 de mayo" or "May 3-5"."""
        month, end = self._table("dates.months")[match["month"]], match.end()
        for group in filter(match.groupdict().get, ("other", "low")):
            is_last, days = match.start(group) > start, ((month, _day_number(match[group])),)
            yield _Named(match.start(group), end if is_last else match.end(group), _year(year), days)
            end = match.end("day") if is_last else end
        yield _Named(start, end, _year(year), ((month, _day_number(match["day"])),))

    def _with_other_year(self, one: _Named) -> _Named:
        said = None if one.year else self._follows(_OTHER_YEAR, one.end)
        return one._replace(end=said.end(), year=_year("".join(said.groupdict("").values()))) if said else one

    def _written(self, one: _Named, following: _Named | None) -> WrittenDate:
        year = self._implied_year(one, following) if one.year is None else one.year
        days = [_days(year, *pair, self._reference) for pair in one.months_and_days]
        quality: Quality = "exact" if len(days) == 1 and (year or self._reference) else "near"
        return WrittenDate(one.start, one.end, tuple(chain(*days)), quality, one.is_certain, not year)

    def _implied_year(self, one: _Named, following: _Named | None) -> int | None:
        link = self._lexicon.regex(" ?(?:-|<dates.range_link>) ?")
        if following and following.year and link.fullmatch(self._figures.plain, one.end, following.start):
            return following.year - (one.months_and_days > following.months_and_days)
        said = self._follows(",? (?:(<dates.next_year>)|<dates.last_year>)", one.end)
        said = said or self._precedes("(?:(<dates.next_year_before>)|<dates.last_year_before>)$", one.start, 32)
        return self._reference.year + (1 if said[1] else -1) if said and self._reference else None

    # Dates that count from the reference date.

    def _nth_weekdays(self) -> Iterator[WrittenDate]:
        today = self._today
        for match in self._figures.find_all(_NTH_WEEKDAY):
            nth, months = self._lexicon.value("dates.nth", match["nth"]), []
            if month := self._table("dates.months").get(match["month"]):
                years = [int(match["year"])] if match["year"] else [today.year, today.year + (month < today.month)]
                months = [date(year, month, 1) for year in dict.fromkeys(years)]
            elif match["next"] or match["last"] or match["this"]:
                months = [_last_of_month(today, bool(match["next"]) - bool(match["last"])).replace(day=1)]
            elif nth < 0 and not self._follows(" <numbers.of>", match.end()):
                continue  # "Last Friday" by itself is another phrase.
            days: list[date] = []
            for first in months if match["year"] or self._reference else ():
                numbers = range(1 + self._days_to(match["weekday"], first) % 7, 32, 7)
                every = [day for number in numbers for day in real_date(first.year, first.month, number)]
                days += every[-1:] if nth < 0 else every[nth - 1 : nth]
            if self.dated.take(*match.span()):
                yield WrittenDate(*match.span(), tuple(days), needs_reference=bool(months and not match["year"]))

    def _weekday_in_weeks(self, match: re.Match[str]) -> list[date]:
        """That many weeks from this week's, or after the coming one."""
        days, weeks = self._days_to(match["weekday"] or match["weekday2"]), 7 * int(match["count"] or 1)
        is_ahead = match["ahead"] or match["hence"]
        return self._in_days(*sorted({days + weeks, days % 7 + weeks} if is_ahead else {days - weeks}))

    def _is_past(self, match: re.Match[str]) -> bool:
        before = self._text.as_written(max(0, match.start() - _NEAR), match.start()) if match.start() else ""
        return bool(self._lexicon.regex(_PAST_TENSE).search(before))

    def _named_day(self, match: re.Match[str]) -> list[date]:
        return self._in_days(self._lexicon.value("dates.named_days", match[0])) if match["day"] else []

    def _on_weekday(self, match: re.Match[str]) -> list[date]:
        # The weekday of "Tuesday, August 21st" is no date of its own.
        beside = self._follows(",? (?:<dates.before_a_date> )?", match.end())
        if beside and not self.dated.is_free(beside.end(), beside.end() + 1):
            return []
        this_week = self._days_to(match["weekday"])
        coming, previous = this_week % 7 or 7, this_week % 7 - 7
        if match["next_week"] or match["next_week2"]:
            return self._in_days(this_week + 7)
        if match["last_week"] or match["last_week2"]:
            return self._in_days(this_week - 7)
        if match["next"] or match["next2"]:
            return self._in_days(coming, this_week + 7)
        if match["last"] or match["last2"]:
            return self._in_days(previous, this_week - 7)
        return self._in_days(coming, *([] if this_week else [0]), *([previous] if self._is_past(match) else []))

    def _counted(self, match: re.Match[str]) -> list[date]:
        sign, units = -1 if match["back"] or match["ago"] else 1, self._table("dates.units")
        if sign > 0 and not (match["ahead"] or match["hence"]):
            return []
        day = _later(self._today, sign * int(match["count"] or (2 if match["pair"] else 1)), units[match["unit"]])
        return [_later(day, sign * int(match["more"]), units[match["lesser"]]) if match["more"] else day]

    def _of_month(self, match: re.Match[str]) -> list[date]:
        day, weekday = _day_number(match["day"]), match["weekday"]
        if match["month"]:
            offsets = [bool(match["next"]) - bool(match["last"])]
        elif said := self._precedes("(?:(<dates.next_month_before>)|<dates.last_month_before>)$", match.start(), 32):
            offsets = [1 if said[1] else -1]
        else:
            offsets = [0, 1] if weekday else [int(day < self._today.day)]
            offsets = [offsets[0] - 1, *offsets] if self._is_past(match) else offsets

        def fitting(offsets: Iterable[int]) -> list[date]:
            days = [found for offset in offsets for found in _day_of_month(self._today, offset, day)]
            return [found for found in days if not (weekday and self._days_to(weekday, found))]

        # "El viernes 31" is not the coming Friday, however far off the next such day is. A small number may be a count.
        looks_further = weekday and not match["month"] and day > 12 and not self._lexicon.is_frozen
        return fitting(offsets) or (fitting(range(2, 24))[:1] if looks_further else [])

    # Dates as offices write them.

    def _year_first(self, match: re.Match[str]) -> list[date]:
        return _days(_year(match["year"]), int(match[2]), int(match[3]), self._today)

    def _day_end(self, match: re.Match[str]) -> list[date]:
        """Today, unless a day is named beside it."""
        return [self._today] if self.dated.is_free(max(0, match.start() - 5), match.end() + 9) else []

    def _part_of(self, match: re.Match[str]) -> list[date]:
        today, month = self._today, self._table("dates.months").get(match["period"])
        period = self._table("dates.periods").get(match["period"]) or self._lexicon.value("dates.period_ends", match[0])
        is_next, is_end = bool(match["next"] or match["next2"]), bool(match["end"] or not match["period"])
        if period == "week":
            is_weekend = self._follows("<dates.weekend>", match.start())
            weekdays = (5, 6) if is_weekend else (4, 6) if is_end else (2,) if match["middle"] else (0,)
            offsets = (weekday - today.weekday() for weekday in weekdays)
            return self._in_days(*(offset + 7 * (is_next or offset < 0) for offset in offsets))
        day, length = 15 if match["middle"] else 1, 1 if month else _MONTHS_IN[period]
        if month:
            last = _last_of_month(date(int(match["year"] or today.year + (month < today.month)), month, 1), 0)
        else:
            last = _last_of_month(today, -today.month % length + length * (is_next or (not is_end and today.day > day)))
        return [last] if is_end else [last.replace(day=day)] if length == 1 else []

    def _allowed(self, match: re.Match[str]) -> list[date]:
        is_ahead = self._precedes(r"\b<dates.allowed_before>(?: <dates.allowed_article>)? $", match.start(), 24)
        if not is_ahead and not self._follows("<dates.allowed_after>", match.end()):
            return []
        if not match["count"]:
            return self._in_days(*sorted(self._table("dates.fortnight")[match[0]]))
        count = int(match["count"])
        if match["working"]:
            return _working_days(self._today, count)
        if match["hours"]:
            return self._in_days(*sorted({count // 24, -(-count // 24)} if count >= 12 else {0}))
        return self._in_days(count * (7 if match["weeks"] else 1)) if self.dated.is_free(*match.span()) else []

    def _weeks_from(self, match: re.Match[str]) -> list[date]:
        """As in "a week on Friday" and "de hoy en ocho"."""
        weeks = int(match["count"] or self._lexicon.value("dates.weeks_after", match["weeks"] or "") or 1)
        days = self._table("dates.weeks_start")[match["day"]] if match["day"] else self._days_to(match["weekday"]) % 7
        return self._in_days(days + 7 * weeks)

    def _terms(self, match: re.Match[str]) -> list[date]:
        """Days to pay in count from the document's date, which is one of its first, or else from the reference date."""
        of_payment = self._precedes(r"\b<dates.payment>\b[^.\n]*$", match.start(), _NEAR)
        if match["days"] and not of_payment and not self._follows(_FROM_A_DATE, match.end()):
            return []
        starts = [day for written in self.named[:3] for day in written.readings] or [self._today]
        return [start + timedelta(int(match["count"] or match["days"])) for start in starts]

    def _bare_day(self, match: re.Match[str]) -> list[date]:
        """The next such day, or that of the month named just before: "el 14 de abril no, el 15"."""
        word, day = match["ordinal"] and match["word"], _day_number(match["day"])
        index = bisect_left(self.named, (match.end("day"),))
        earlier = self.named[index - 1] if index else None
        is_ordinal = word and not self._lexicon.matches("dates.after_an_ordinal", word[1:])
        if is_ordinal or (earlier and earlier.end > match.start("day")):
            return []
        if earlier and match.start() - earlier.end < _NEAR:
            return [found for one in earlier.readings for found in _day_of_month(one, day < one.day - 15, day)]
        return _day_of_month(self._today, day < self._today.day, day) if self.dated.is_free(*match.span("day")) else []


def _resolved(kinds: list[tuple[_Matches, _Resolver]]) -> Iterator[tuple[_Resolver, re.Match[str], tuple[date, ...]]]:
    for matches, resolve in kinds:
        for match in matches:
            # A date may lie past the ends of the calendar.
            with suppress(OverflowError, ValueError):
                if days := resolve(match):
                    yield resolve, match, tuple(days)


def read_iso(value: str) -> date | time | datetime | None:
    """The date, time or both that a string holds in ISO 8601, without its time zone."""
    match = _ISO.fullmatch(value.strip())
    day, clock = match.group("day", "clock") if match else (None, None)
    try:
        if day and clock:
            return datetime.fromisoformat(f"{day}T{clock}")
        return date.fromisoformat(day) if day else time.fromisoformat(clock) if clock else None
    except ValueError:
        return None


def split_zone(value: str) -> tuple[str, int | None]:
    """A time without its zone, and the zone's minutes east of UTC."""
    iso = _ISO.fullmatch(value.strip())
    return (iso.string[: iso.start("zone")], _minutes(iso["zone"])) if iso and iso["zone"] else (value, None)


def written_zone(plain: str, end: int) -> tuple[int, ...]:
    """The offsets that the folded text may mean for the time that ends here."""
    found = re.compile(_WRITTEN_ZONE).match(plain, end)
    if found is None:
        return ()
    if found["offset"] or found["bare"]:
        return (_minutes(found["offset"] or found["bare"]),)
    return tuple(round(60 * hours) for hours in _ZONE_NAMES[found["name"] or "utc"])


def _minutes(zone: str) -> int:
    parts = re.fullmatch(r"([+-])(\d\d?):?(\d\d)?", zone)
    return int(f"{parts[1]}1") * (int(parts[2]) * 60 + int(parts[3] or 0)) if parts else 0


def real_date(year: int, month: int, day: int) -> list[date]:
    """The date, if the calendar has it."""
    try:
        return [date(year, month, day)]
    except ValueError:
        return []


def _month_and_day(match: re.Match[str]) -> tuple[int, int]:
    return int(match["month"]), int(match["day"])


def _days(year: int | None, month: int, day: int, reference: date | None) -> list[date]:
    """With no year: this year's, the next to come, or one of the last half year."""
    if year:
        return real_date(year, month, day)
    today = reference or date.today()
    around = [found for offset in (-1, 0, 1) for found in real_date(today.year + offset, month, day)]
    near = [found for found in around if found.year == today.year or -_HALF_A_YEAR <= (found - today).days < 365]
    return near if reference else around


def _year(digits: str | None) -> int | None:
    return None if digits is None else int(digits) + (0 if len(digits) == 4 else 2000 if int(digits) < 50 else 1900)


def _day_number(written: str) -> int:
    """The only day that is written with no digit is the first."""
    return int(re.sub(r"\D", "", written) or 1)


def _later(day: date, count: int, unit: str) -> date:
    if unit in _DAYS_IN:
        return day + timedelta(count * _DAYS_IN[unit])
    last = _last_of_month(day, count * _MONTHS_IN[unit])
    return last.replace(day=min(day.day, last.day))


def _working_days(start: date, count: int) -> list[date]:
    """The day that is so many of them later, or earlier."""
    days = (start + timedelta(offset if count > 0 else -offset) for offset in range(1, 2 * abs(count) + 3))
    return [day for day in days if day.weekday() < 5][abs(count) - 1 : abs(count)]


def _day_of_month(today: date, months_ahead: int, day: int) -> list[date]:
    last = _last_of_month(today, months_ahead)
    return real_date(last.year, last.month, day)


def _last_of_month(today: date, months_ahead: int) -> date:
    year, month = divmod(today.year * 12 + today.month - 1 + months_ahead, 12)
    return date(year, month + 1, calendar.monthrange(year, month + 1)[1])
