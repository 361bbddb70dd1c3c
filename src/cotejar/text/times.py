"""The times of day that a text writes, and which goes with which date."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from cotejar.text.dates import DateFinder, Figures, WrittenDate
from cotejar.text.folding import Claims, Folded, Match, Span
from cotejar.text.message import DateOrder
from cotejar.text.numbers import PAD
from cotejar.util.lazy import cached_property

_PERIOD = r" ?[ap]\.? ?m\b| <times.period>\b"
_MINUTES = rf"(?:<times.fraction>|[0-5]?\d{PAD}*)"
_TIME = (
    r"(?<![^\W_t])(?=\w)(?:\b(?P<cue><times.cue>) |(?<![a-z]t)(?<!\d[.,:/]))"
    rf"(?:(?P<lead>{_MINUTES})(?: <times.minutes>)? (?:<times.past>|(?P<to><times.to>)) )?"
    rf"(?P<into><times.into>)?(?P<hour>[01]?\d|2[0-4]){PAD}*"
    r"(?:(?P<mark>[:.h'])(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?"
    rf"| (?:<times.plus>|(?P<minus><times.minus>)) (?P<offset>{_MINUTES})(?: <times.minute_words>\b)?"
    rf"|(?<={PAD})[ -](?:<times.zero> )?(?P<said>[1-5]\d|(?<=[a-z] )\d){PAD}+)?"
    rf"(?![.,:/]?\d|{PAD})(?P<clock> ?(?:<times.hour_signs>|<times.hours>)\b| (?P<sharp><times.sharp>)\b)?"
    rf"(?P<period>{_PERIOD})?(?:(?<=\d)z)?(?![^\W_])"
)
# "1140 am"
_UNSEPARATED = r"(?=\d)(?<![\w.,:/])(1[0-2]|0?[1-9])([0-5]\d)( ?[ap]\.?m\b)"
_SPAN = rf"(?:(?P<fraction><times.fraction>)\b|(?P<count>[0-5]?\d){PAD}*(?P<unit> ?<times.minute_words>\b)?)"
# What makes a time a part of another, after it: "9 de la noche menos cuarto", "18 Uhr 12", "midi et demi".
_TAIL = (
    rf" (?:(?P<unknown><numbers.and_some>\b)|(?:(?P<plus><numbers.and> )|(?P<with><numbers.with> )"
    rf"|(?P<minus><times.minus> ))?{_SPAN}(?![.,:/]?\d|{PAD})(?P<period>{_PERIOD})?(?![^\W_]))"
)
# And before it: "al cuarto para las 5", "half past midnight", "una hora antes de las 5".
_LEAD = (
    rf"\b(?=\w)(?P<cue><times.lead_cue> )?(?:{_SPAN}|(?:(?P<hours>\d){PAD}*|<numbers.articles>) <times.hour_words>)"
    r" (?:(?P<minus><times.before>)|<times.after>) (?:<times.cue> )?$"
)
_AFTER_HOURS = r"(?:<times.hours>|<times.hour_signs>|<times.before_minutes>)$"
_ENDS = r" ?(?:$|[\n.,;!?)](?!\d))"
_BEFORE_AN_OFFSET = r"\d:\d\d:\d\d(?:\.\d+)?[+-]$|(?:utc|gmt) ?[+-]$"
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
    """A text's dates and times. Positions are the folded text's."""

    def __init__(self, text: Folded, figures: Figures, reference: date | None, order: DateOrder | None) -> None:
        self._reference, self._has_digits = reference, bool(figures.first_digit)
        self._finder = DateFinder(text, figures, reference, order)
        self.times = _TimeFinder(figures, self._finder.dated).times()

    @cached_property
    def _parts(self) -> list[WrittenDate]:
        return [*self._finder.named, *self._finder.relative()]

    @cached_property
    def plain_dates(self) -> list[WrittenDate]:
        return self._finder.wholes(self._parts)

    @cached_property
    def dates(self) -> list[WrittenDate]:
        """With those that offices write."""
        plain, office = self.plain_dates, [*self._finder.office()]
        return self._finder.wholes(self._parts + office) if office else plain

    @cached_property
    def certain_spans(self) -> list[Span]:
        """The stretches whose digits are no amounts."""
        every: list[WrittenDate | WrittenTime] = [*(self._parts if self._has_digits else ()), *self.times]
        return [(written.start, written.end) for written in every if written.is_certain]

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
        own_times, dates = defaultdict(list), self.plain_dates or self.dates
        for clock in self.times if dates else ():
            own_times[dates[_nearest(dates, clock)]].append(clock)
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


def _nearest(others: Sequence[WrittenDate | WrittenTime], to: WrittenDate | WrittenTime) -> int:
    after = bisect_left(others, (to.start,))
    neighbours = [index for index in (after - 1, after) if 0 <= index < len(others)]
    return min(neighbours, key=lambda index: max(others[index].start - to.end, to.start - others[index].end))


class _TimeFinder:
    def __init__(self, figures: Figures, dates: Claims) -> None:
        """`dates` holds what is no time."""
        self._figures, self._dates, self._lexicon, self._follows = figures, dates, figures.lexicon, figures.follows

    def times(self) -> list[WrittenTime]:
        figures, is_frozen = self._figures, self._lexicon.is_frozen
        found = [one for match in figures.near_digits(_TIME) for one in self._on_the_clock(match)]
        for match in () if is_frozen else figures.near_digits(_UNSEPARATED):
            if self._dates.is_free(*match.span()):
                found.append(WrittenTime(*match.span(), self._readings(match[1], int(match[2]) * 60, match[3]), True))
        others = [WrittenTime(*one.span(), (time(12 if one[1] else 0),), True) for one in figures.find_all(_NAMED)]
        for match in figures.near_digits(_SPAN_OF_HOURS):
            hours = (group for group in (1, 2) if int(match[group]) <= 24)
            others += (WrittenTime(*match.span(group), self._readings(match[group], 0, ""), False) for group in hours)
        if others:
            claims = Claims(len(figures.plain), (written[:2] for written in found))
            found += (one for one in others if claims.is_free(one.start, one.end))
        return sorted(found) if is_frozen else self._wholes(sorted(found))

    def _holds(self, pattern: str, words: str | None) -> bool:
        return bool(self._lexicon.regex(pattern).search(words or ""))

    def _on_the_clock(self, match: re.Match[str]) -> Iterator[WrittenTime]:
        lexicon, (start, end) = self._lexicon, match.span()
        if not self._dates.is_free(*match.span("hour")) or self._figures.precedes(_BEFORE_AN_OFFSET, start, 18):
            return
        if match["to"] in lexicon.words("times.until") and self._opens_a_range(match):
            yield from self._range(match)
            return
        later = self._follows(_LATER_PERIOD, end)
        is_certain = self._is_certain(match) or bool(later and later["link"] == "-")
        is_possible = match["cue"] or (match["clock"] or "").strip() in ("h", *lexicon.words("times.bare_hours"))
        is_possible = is_possible or (not lexicon.is_frozen and any(match.group("period", "said", "minus")))
        if is_certain or (is_possible and not self._follows(_COUNTED, end)):
            earlier = self._figures.precedes(_PERIOD_BEFORE, start, 14)
            lead = self._minutes(match["lead"]) * (-1 if match["to"] else 1)
            lead += lexicon.value("times.into", match["into"]) if match["into"] else 0
            period = match["period"] or (earlier[1] if earlier else "")
            readings = self._readings(match["hour"], 60 * lead + self._seconds(match), period)
            if later:
                readings = _last_before(readings, self._readings(later["hour"], 0, later["period"])[0])
            yield WrittenTime(start, end, readings, is_certain)

    def _opens_a_range(self, match: re.Match[str]) -> bool:
        """Whether "5 to 7" gives two ends. It is minutes before an hour only as "at ten to seven" or the like."""
        if not self._lexicon.is_frozen and self._follows(rf"2[05]{PAD}|\S+ <times.minutes>", match.start("lead")):
            return False
        is_one_time = match["cue"] in self._lexicon.words("times.exact_cue") and self._minutes(match["lead"]) % 5 == 0
        return not is_one_time and not self._holds("<times.quarter>", match["lead"])

    def _range(self, match: re.Match[str]) -> Iterator[WrittenTime]:
        first, period = match["lead"].rstrip(PAD), match["period"] or ""
        if (is_certain := bool(period or match["mark"] == ":")) or match["cue"]:
            last = self._readings(match["hour"], self._seconds(match), period)
            if first.isdigit() and int(first) <= 24:
                opening = self._readings(first, 0, "")
                opening = _last_before(opening, last[0]) if period else opening
                yield WrittenTime(*match.span("lead"), opening, is_certain)
            yield WrittenTime(match.start("hour"), match.end(), last, is_certain)

    def _is_certain(self, match: re.Match[str]) -> bool:
        cue, mark, clock, period = match.group("cue", "mark", "clock", "period")
        # "Traed 3 por la tarde" counts things.
        if period and (cue or mark or not self._holds("<times.loose_period>", period)):
            return True
        if mark in (":", "h") or (mark and clock) or match["sharp"]:
            return True
        is_introduced = (cue and match["said"]) or ((match["offset"] or clock) and self._holds("<times.article>$", cue))
        return bool(match["lead"] or match["into"] or is_introduced) and not self._follows(_COUNTED, match.end())

    def _wholes(self, parts: list[WrittenTime]) -> list[WrittenTime]:
        """Each as the whole expression that it stands in. One that can't be worked out has no readings."""
        found: list[WrittenTime] = []
        for part in parts:
            if found and part.end <= found[-1].end:
                continue
            tail = self._follows(_TAIL, part.end)
            if tail and tail["unknown"]:
                part = part._replace(end=tail.end(), readings=())
            elif tail and self._dates.is_free(*tail.span()) and self._continues(part, tail):
                part = self._moved(part, tail)._replace(end=tail.end())
            # A cue such as "before" may be the end of the lead.
            cue = self._follows("(?:<times.cue> )?", part.start)
            lead = cue and self._figures.precedes(_LEAD, cue.end(), 40 + len(cue[0]))
            if lead and self._leads(lead):
                part = self._moved(part, lead)._replace(start=lead.start())
                found = found[:-1] if found and found[-1].end > part.start else found
            found.append(part)
        return found

    def _continues(self, part: WrittenTime, tail: re.Match[str]) -> bool:
        """Whether these are its minutes, and not another time or a count: "at 5 pm and 10", "a las 7 con 3 amigos"."""
        written, is_linked = tail.string[part.start : part.end], any(tail.group("plus", "with", "minus"))
        is_a_share = tail["fraction"] and self._follows(" <numbers.of>| <numbers.multiples>", tail.end())
        is_apart = not is_linked and (tail["fraction"] or len(tail["count"]) < 2 or ":" in written)
        if part.readings[0].minute or is_a_share or is_apart:
            return False
        follows_hours = self._figures.precedes(_AFTER_HOURS, part.end, len(written))
        if tail["unit"] or tail["fraction"]:
            return bool(is_linked or follows_hours)
        if tail["minus"] or (follows_hours and not is_linked):
            return not self._follows(_COUNTED, tail.end())
        is_last = bool(tail["period"] or self._follows(_ENDS, tail.end()))
        if tail["plus"]:
            is_a_range = self._figures.precedes("<numbers.between> $", part.start, 12)
            return is_last and self._holds("<times.hours>$", written) and not is_a_range
        return is_last and written[-1] in f"0123456789{PAD}"

    def _leads(self, lead: re.Match[str]) -> bool:
        """Not the count of "mesa de 4 para las 5", nor the length of "for 30 minutes before 5 pm"."""
        is_cued = lead["cue"] or (not lead.start() and PAD in lead[0][:3])
        if lead["count"] and not lead["unit"] and not (is_cued and int(lead["count"]) in range(5, 30, 5)):
            return False
        return not self._figures.precedes(r"\b<times.lasting> $|\d[:.]$", lead.start(), 12)

    def _moved(self, part: WrittenTime, by: re.Match[str]) -> WrittenTime:
        said, readings = by["count"] or by["fraction"], part.readings
        minutes = self._minutes(said) if said else 60 * int(by["hours"] or 1)
        if period := by.groupdict().get("period"):
            readings = self._readings(str(readings[0].hour % 12 or 12), 0, period)
        shift = timedelta(minutes=-minutes if by["minus"] else minutes)
        readings = tuple((datetime.combine(date(2000, 1, 2), one) + shift).time() for one in readings)
        return part._replace(readings=readings, is_certain=part.is_certain or not by["count"])

    def _minutes(self, words: str | None) -> int:
        return (self._lexicon.value("times.fraction", words) or int(words.rstrip(PAD))) if words else 0

    def _seconds(self, match: re.Match[str]) -> int:
        """What follows the hour."""
        offset = self._minutes(match["offset"]) * (-1 if match["minus"] else 1)
        return (offset + int(match["minute"] or match["said"] or 0)) * 60 + int(match["second"] or 0)

    def _readings(self, digits: str, seconds: int, period: str) -> tuple[time, ...]:
        hour = int(digits)
        if hour > 12 or hour == 0 or (digits[0] == "0" and not period):
            hours = [hour]
        elif not period:
            hours = [hour, hour + 12]
        elif self._holds("<times.night>", period):
            hours = [hour % 12 if hour == 12 or hour < 5 else hour + 12]
        elif self._holds(r"^ ?p\.? ?m|<times.afternoon>", period):
            hours = [hour % 12 + 12]
        else:
            hours = [hour if self._holds("<times.late_morning>", period) else hour % 12]
        moments = ((hour * 3600 + seconds) % 86400 for hour in hours)
        return tuple(time(moment // 3600, moment // 60 % 60, moment % 60) for moment in moments)


def _last_before(readings: tuple[time, ...], end: time) -> tuple[time, ...]:
    """The start of "5 to 7 pm" is in the afternoon, that of "9 to 5 pm" in the morning."""
    return tuple(sorted(reading for reading in readings if reading <= end))[-1:] or readings
