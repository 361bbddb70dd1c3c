"""The times of day that a text writes, and which goes with which date."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from functools import cached_property
from typing import NamedTuple

from cotejar.lang import Lexicon
from cotejar.text.dates import DateFinder, WrittenDate
from cotejar.text.folding import Claims, Folded, Match, Span
from cotejar.text.message import DateOrder
from cotejar.text.numbers import PAD

_PERIOD = r" ?[ap]\.? ?m\b| <times.period>\b"
_MINUTES = rf"(?:[0-5]?\d{PAD}*|<times.fraction>)"
_TIME = (
    r"(?<![^\W_t])(?=\w)(?:\b(?P<cue><times.cue>) |(?<![a-z]t)(?<!\d[.,:/]))"
    rf"(?:(?P<lead>{_MINUTES})(?: <times.minutes>)? (?:<times.past>|(?P<to><times.to>)) )?"
    rf"(?P<hour>[01]?\d|2[0-4]){PAD}*"
    r"(?:(?P<mark>[:.h'])(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?"
    rf"| (?:<times.plus>|(?P<minus><times.minus>)) (?P<offset>{_MINUTES})|(?<={PAD})[ -](?P<said>[1-5]\d){PAD}+)?"
    rf"(?![.,:/]?\d|{PAD})(?P<clock> ?(?:<times.hour_signs>|<times.hours>)\b| (?P<sharp><times.sharp>)\b)?"
    rf"(?P<period>{_PERIOD})?(?:(?<=\d)z)?(?![^\W_])"
)
_NAMED = r"\b(?=\w)(?:(<times.noon>)|<times.midnight>)\b"
_LATER_PERIOD = rf" ?(?P<link>-|<times.until>) ?(?P<hour>1?\d){PAD}*(?::\d\d)?(?P<period>{_PERIOD})"
_PERIOD_BEFORE = r"\b(<times.period_before>),? $"
_SPAN_OF_HOURS = r"\b<times.span_from> (\d\d?) <times.span_to> (\d\d?)\b(?! ?(?!<times.after_a_span>)[a-z]|[.,:]\d)"
_COUNTED = r" ?(?:[%€$]|(?!<times.not_plurals>\b)[a-z]+<inflection.plural>\b|<times.plurals>)"


class WrittenTime(NamedTuple):
    start: int
    end: int
    # Two when nothing says morning or afternoon.
    readings: tuple[time, ...]
    # False for "at 7" or "17h", whose digits may be an amount just as well.
    is_certain: bool


class Timeline:
    """Positions are those of the folded text; `figures` is that text with its number words as digits."""

    def __init__(self, text: Folded, figures: str, reference: date | None, order: DateOrder | None) -> None:
        self._reference = reference
        self._finder = DateFinder(text, figures, reference, order)
        self.times = _find_times(figures, self._finder.dated, text.lexicon)
        self.plain_dates = [*self._finder.named, *self._finder.relative()]

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return sorted([*self.plain_dates, *self._finder.office()])

    @property
    def certain_spans(self) -> list[Span]:
        """The stretches whose digits are no amounts."""
        every: list[WrittenDate | WrittenTime] = [*self.plain_dates, *self.times]
        return [(written.start, written.end) for written in every if written.is_certain]

    @property
    def needs_reference_date(self) -> bool:
        return self._reference is None and any(written.needs_reference for written in self.dates)

    def find(self, value: date | time | datetime) -> list[Match]:
        """Wherever it stands, the best matches first."""
        if isinstance(value, time | datetime):
            value = value.replace(tzinfo=None, microsecond=0)
        return self._matches.get(value, [])

    @cached_property
    def _matches(self) -> dict[date | time | datetime, list[Match]]:
        matches: defaultdict[date | time | datetime, list[Match]] = defaultdict(list)
        for clock in self.times:
            for moment in clock.readings:
                matches[moment].append(Match(clock.start, clock.end))
                if self._reference and not self.plain_dates:
                    matches[datetime.combine(self._reference, moment)].append(Match(clock.start, clock.end, "near"))
        own_times = self._times_by_date()
        for written in sorted(self.dates, key=lambda written: written.quality):
            # "El lunes y el martes a las 5": a date with no time of its own shares the nearest.
            clocks = own_times[written] or ([self.times[_nearest(self.times, written)]] if self.times else [])
            for day in written.readings:
                matches[day].append(Match(written.start, written.end, written.quality))
                for clock in clocks:
                    both = Match(min(written.start, clock.start), max(written.end, clock.end), written.quality)
                    for moment in clock.readings:
                        matches[datetime.combine(day, moment)].append(both)
                if not any(clock.is_certain for clock in own_times[written]):
                    matches[datetime.combine(day, time())].append(Match(written.start, written.end, "near"))
        return matches

    def _times_by_date(self) -> defaultdict[WrittenDate, list[WrittenTime]]:
        times = defaultdict(list)
        dates = sorted(self.plain_dates) or self.dates
        for clock in self.times if dates else ():
            times[dates[_nearest(dates, clock)]].append(clock)
        return times


def _nearest(others: Sequence[WrittenDate | WrittenTime], to: WrittenDate | WrittenTime) -> int:
    after = bisect_left(others, to.start, key=lambda other: other.start)
    neighbours = [index for index in (after - 1, after) if 0 <= index < len(others)]
    return min(neighbours, key=lambda index: max(others[index].start - to.end, to.start - others[index].end))


def _find_times(figures: str, dates: Claims, lexicon: Lexicon) -> list[WrittenTime]:
    """`figures` is the folded text with its number words as digits; `dates` holds what is no time."""
    found = [*_clock_times(figures, dates, lexicon)]
    claims = Claims(len(figures), (written[:2] for written in found))
    for match in lexicon.regex(_NAMED).finditer(figures):
        if claims.is_free(*match.span()):
            found.append(WrittenTime(*match.span(), (time(12 if match[1] else 0),), True))
    for match in lexicon.regex(_SPAN_OF_HOURS).finditer(figures):
        for group in (1, 2):
            if int(match[group]) <= 24 and claims.is_free(*match.span(group)):
                found.append(WrittenTime(*match.span(group), _readings(match[group], 0, "", lexicon), False))
    return sorted(found)


def _clock_times(figures: str, dates: Claims, lexicon: Lexicon) -> Iterator[WrittenTime]:
    for match in lexicon.regex(_TIME).finditer(figures):
        start, end = match.span()
        if not dates.is_free(*match.span("hour")) or _is_zone_offset(figures, start):
            continue
        if match["to"] and _opens_range(match, lexicon):
            yield from _range(match, lexicon)
            continue
        later = lexicon.regex(_LATER_PERIOD).match(figures, end)
        is_certain = _is_certain(match, lexicon) or bool(later and later["link"] == "-")
        is_possible = match["cue"] or (match["clock"] or "").strip() == "h"
        if is_certain or (is_possible and not lexicon.regex(_COUNTED).match(figures, end)):
            earlier = lexicon.regex(_PERIOD_BEFORE).search(figures, max(0, start - 14), start)
            period = match["period"] or (earlier[1] if earlier else "")
            lead = _minutes(match["lead"], lexicon) * (-1 if match["to"] else 1)
            readings = _readings(match["hour"], _seconds(match, lead, lexicon), period, lexicon)
            if later:
                readings = _last_before(readings, _readings(later["hour"], 0, later["period"], lexicon)[0])
            yield WrittenTime(start, end, readings, is_certain)


def _range(match: re.Match[str], lexicon: Lexicon) -> Iterator[WrittenTime]:
    first, period = match["lead"].rstrip(PAD), match["period"] or ""
    if period or match["mark"] == ":" or match["cue"]:
        last = _readings(match["hour"], _seconds(match, 0, lexicon), period, lexicon)
        is_certain = bool(period or match["mark"] == ":")
        if first.isdigit() and int(first) <= 24:
            opening = _readings(first, 0, "", lexicon)
            yield WrittenTime(*match.span("lead"), _last_before(opening, last[0]) if period else opening, is_certain)
        yield WrittenTime(match.start("hour"), match.end(), last, is_certain)


def _last_before(readings: tuple[time, ...], end: time) -> tuple[time, ...]:
    """The start of "5 to 7 pm" is in the afternoon, that of "9 to 5 pm" in the morning."""
    return tuple(sorted(reading for reading in readings if reading <= end))[-1:] or readings


def _is_zone_offset(figures: str, start: int) -> bool:
    return bool(re.search(r"\d:\d\d:\d\d(?:\.\d+)?[+-]$|(?:utc|gmt) ?[+-]$", figures[max(0, start - 18) : start]))


def _opens_range(match: re.Match[str], lexicon: Lexicon) -> bool:
    """Whether "5 to 7" gives two ends. It is minutes before an hour only as "at ten to seven" or "quarter to"."""
    is_one_time = match["cue"] in lexicon.words("times.exact_cue") and _minutes(match["lead"], lexicon) % 5 == 0
    return not is_one_time and not lexicon.regex("<times.quarter>").search(match["lead"])


def _is_certain(match: re.Match[str], lexicon: Lexicon) -> bool:
    clock, period = match["clock"] or "", match["period"] or ""
    # "Traed 3 por la tarde" counts things.
    if period and (match["cue"] or match["mark"] or not lexicon.regex("<times.loose_period>").search(period)):
        return True
    if match["mark"] in (":", "h") or (match["mark"] and clock) or match["sharp"]:
        return True
    if lexicon.regex(_COUNTED).match(match.string, match.end()):
        return False
    has_article = lexicon.regex("<times.article>$").search(match["cue"] or "")
    return bool(match["lead"] or (has_article and (match["offset"] or clock)) or (match["cue"] and match["said"]))


def _minutes(words: str | None, lexicon: Lexicon) -> int:
    if not words:
        return 0
    return lexicon.table("times.fraction_minutes").get(words.split()[-1]) or int(words.rstrip(PAD))


def _seconds(match: re.Match[str], lead: int, lexicon: Lexicon) -> int:
    """How far from the hour it is."""
    offset = _minutes(match["offset"], lexicon) * (-1 if match["minus"] else 1)
    return (lead + offset + int(match["minute"] or match["said"] or 0)) * 60 + int(match["second"] or 0)


def _readings(digits: str, seconds: int, period: str, lexicon: Lexicon) -> tuple[time, ...]:
    hour = int(digits)
    if hour > 12 or hour == 0 or (digits[0] == "0" and not period):
        hours = [hour]
    elif not period:
        hours = [hour, hour + 12]
    elif lexicon.regex("<times.night>").search(period):
        hours = [hour % 12 if hour == 12 or hour < 5 else hour + 12]
    elif lexicon.regex(r"^ ?p\.? ?m|<times.afternoon>").search(period):
        hours = [hour % 12 + 12]
    else:
        hours = [hour if lexicon.regex("<times.late_morning>").search(period) else hour % 12]
    moments = ((hour * 3600 + seconds) % 86400 for hour in hours)
    return tuple(time(moment // 3600, moment // 60 % 60, moment % 60) for moment in moments)
