"""Times of day, and which time goes with which date."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from functools import cached_property, partial
from typing import NamedTuple

from cotejar.text.dates import WrittenDate, find_dates, find_office_dates, find_relative_dates
from cotejar.text.folding import Claims, Folded, Match, Span
from cotejar.text.message import DateOrder
from cotejar.text.numbers import PAD

# JOINED: Times of day as they are written in Spanish and English.


class WrittenTime(NamedTuple):
    start: int
    end: int
    # Two when nothing says morning or afternoon.
    readings: tuple[time, ...]
    # False for "at 7" or "17h", whose digits may be an amount just as well.
    is_certain: bool


_PERIOD = (
    r" ?[ap]\.? ?m\b| (?:de|por|en) la (?:manana|madrugada|tarde|noche)\b| del mediodia\b"
    r"| (?:in the|this) (?:morning|afternoon|evening)\b| at night\b| tonight\b"
)
_MINUTES = rf"(?:[0-5]?\d{PAD}*|media|cuarto|half|(?:a |1{PAD}+ )?quarter)"
TIME_CUE = r"(?:a |sobre |hasta |desde )?las?|at|by|around|until|till|from|before|after|between"
_TIME = re.compile(
    rf"(?:\b(?P<cue>{TIME_CUE}) "
    r"|(?<![^\W_t])(?<![a-z]t)(?<!\d[.,:/]))"
    rf"(?:(?P<lead>{_MINUTES})(?: minutes)? (?P<side>past|to) )?"
    rf"(?P<hour>[01]?\d|2[0-4])(?P<spelled>{PAD}*)"
    r"(?:(?P<mark>[:.h'])(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?"
    rf"| (?P<sign>y|menos) (?P<offset>{_MINUTES})|(?<={PAD})[ -](?P<said>[1-5]\d){PAD}+)?(?![.,:/]?\d|{PAD})"
    rf"(?P<clock> ?(?:h|hs|hrs|horas)\b| o'? ?clock\b| en punto\b)?(?P<period>{_PERIOD})?(?:(?<=\d)z)?(?![^\W_])"
)
_NAMED = re.compile(r"\b(?:(noon|midday|mediodia)|midnight|medianoche)\b")
_LATER_PERIOD = re.compile(rf" ?(?P<link>-|to|and|a|y|a las) ?(?P<hour>1?\d){PAD}*(?::\d\d)?(?P<period>{_PERIOD})")
_PERIOD_BEFORE = re.compile(r"\b(manana(?<=la manana)|tarde|noche|morning|afternoon|evening|tonight),? $")
_SPAN_OF_HOURS = re.compile(r"\bde (\d\d?) a (\d\d?)\b(?! ?[a-gi-xz]|[.,:]\d)")
_COUNTED = re.compile(
    r" ?(?:[%€$]|(?!(?:is|was|this|as|mas|los|las|nos|pues|tras|es|antes|thanks|works)\b)[a-z]+s\b|people)"
)
_NAMED_MINUTES = {"media": 30, "half": 30, "cuarto": 15, "quarter": 15}


def find_times(figures: str, dates: Claims) -> list[WrittenTime]:
    """`figures` is the folded text with its number words as digits; `dates` holds what is no time."""
    found = [*_clock_times(figures, dates)]
    claims = Claims(len(figures), (written[:2] for written in found))
    for match in _NAMED.finditer(figures):
        if claims.is_free(*match.span()):
            found.append(WrittenTime(*match.span(), (time(12 if match[1] else 0),), True))
    for match in _SPAN_OF_HOURS.finditer(figures):
        for group in (1, 2):
            if int(match[group]) <= 24 and claims.is_free(*match.span(group)):
                found.append(WrittenTime(*match.span(group), _readings(match[group], 0, ""), False))
    return sorted(found)


def _clock_times(figures: str, dates: Claims) -> Iterator[WrittenTime]:
    for match in _TIME.finditer(figures):
        start, end = match.span()
        if not dates.is_free(*match.span("hour")) or _is_zone_offset(figures, start):
            continue
        if match["side"] == "to" and _opens_range(match):
            yield from _range(match)
            continue
        later = _LATER_PERIOD.match(figures, end)
        is_certain = _is_certain(match) or bool(later and later["link"] == "-")
        is_possible = match["cue"] or (match["clock"] or "").strip() == "h"
        if is_certain or (is_possible and not _COUNTED.match(figures, end)):
            earlier = _PERIOD_BEFORE.search(figures, max(0, start - 14), start)
            period = match["period"] or (earlier[1] if earlier else "")
            lead = _minutes(match["lead"]) * (-1 if match["side"] == "to" else 1)
            readings = _readings(match["hour"], _seconds(match, lead), period)
            if later:
                readings = _last_before(readings, _readings(later["hour"], 0, later["period"])[0])
            yield WrittenTime(start, end, readings, is_certain)


def _range(match: re.Match[str]) -> Iterator[WrittenTime]:
    first, period = match["lead"].rstrip(PAD), match["period"] or ""
    if period or match["mark"] == ":" or match["cue"]:
        last = _readings(match["hour"], _seconds(match, 0), period)
        is_certain = bool(period or match["mark"] == ":")
        if first.isdigit() and int(first) <= 24:
            opening = _readings(first, 0, "")
            yield WrittenTime(*match.span("lead"), _last_before(opening, last[0]) if period else opening, is_certain)
        yield WrittenTime(match.start("hour"), match.end(), last, is_certain)


def _last_before(readings: tuple[time, ...], end: time) -> tuple[time, ...]:
    """The start of "5 to 7 pm" is in the afternoon, that of "9 to 5 pm" in the morning."""
    return tuple(sorted(reading for reading in readings if reading <= end))[-1:] or readings


def _is_zone_offset(figures: str, start: int) -> bool:
    return bool(re.search(r"\d:\d\d:\d\d(?:\.\d+)?[+-]$|(?:utc|gmt) ?[+-]$", figures[max(0, start - 18) : start]))


def _opens_range(match: re.Match[str]) -> bool:
    """Whether "5 to 7" gives two ends. It is minutes before an hour only as "at ten to seven" or "quarter to"."""
    return "quarter" not in match["lead"] and not (match["cue"] == "at" and _minutes(match["lead"]) % 5 == 0)


def _is_certain(match: re.Match[str]) -> bool:
    clock, period = match["clock"] or "", match["period"] or ""
    # "Traed 3 por la tarde" counts things.
    if period and (match["cue"] or match["mark"] or not re.search(r"por |en |this|night|in the", period)):
        return True
    if match["mark"] in (":", "h") or (match["mark"] and clock) or "clock" in clock or "punto" in clock:
        return True
    if _COUNTED.match(match.string, match.end()):
        return False
    is_spanish_hour = (match["cue"] or "").endswith(("la", "las"))
    return bool(match["lead"] or (is_spanish_hour and (match["offset"] or clock)) or (match["cue"] and match["said"]))


def _minutes(words: str | None) -> int:
    if not words:
        return 0
    return _NAMED_MINUTES.get(words.split()[-1]) or int(words.rstrip(PAD))


def _seconds(match: re.Match[str], lead: int) -> int:
    """How far from the hour it is."""
    offset = _minutes(match["offset"]) * (-1 if match["sign"] == "menos" else 1)
    return (lead + offset + int(match["minute"] or match["said"] or 0)) * 60 + int(match["second"] or 0)


def _readings(digits: str, seconds: int, period: str) -> tuple[time, ...]:
    hour = int(digits)
    if hour > 12 or hour == 0 or (digits[0] == "0" and not period):
        hours = [hour]
    elif not period:
        hours = [hour, hour + 12]
    elif re.search("noche|night", period):
        hours = [hour % 12 if hour == 12 or hour < 5 else hour + 12]
    elif re.search(r"^ ?p\.? ?m|tarde|afternoon|evening|mediodia", period):
        hours = [hour % 12 + 12]
    else:
        hours = [hour if "manana" in period else hour % 12]
    moments = ((hour * 3600 + seconds) % 86400 for hour in hours)
    return tuple(time(moment // 3600, moment // 60 % 60, moment % 60) for moment in moments)


# JOINED: The dates and times of a text, and which time goes with which date.


class Timeline:
    """Positions are those of the folded text; `figures` is that text with its number words as digits."""

    def __init__(self, text: Folded, figures: str, reference: date | None, order: DateOrder | None) -> None:
        self._reference = reference
        named = find_dates(text, figures, reference, order)
        claims = Claims(len(figures), (written[:2] for written in named))
        self.times = find_times(figures, claims)
        self.plain_dates = [*named, *find_relative_dates(text, figures, reference, claims)]
        self._office_dates = partial(find_office_dates, figures, reference, named, claims)

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return sorted([*self.plain_dates, *self._office_dates()])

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
