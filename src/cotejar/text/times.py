"""The times of day that a text writes, and which goes with which date."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from cotejar.lang import Lexicon
from cotejar.text.dates import DateFinder, WrittenDate, near_digits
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
_ENDS = re.compile(r" ?(?:$|[\n.,;!?)](?!\d))")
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
        self._parts = [*self._finder.named, *self._finder.relative()]

    @cached_property
    def plain_dates(self) -> list[WrittenDate]:
        return self._finder.wholes(sorted(self._parts))

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return self._finder.wholes(sorted([*self._parts, *self._finder.office()]))

    @property
    def certain_spans(self) -> list[Span]:
        """The stretches whose digits are no amounts."""
        every: list[WrittenDate | WrittenTime] = [*self._parts, *self.times]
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
        dates = self.plain_dates or self.dates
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
    for match in () if lexicon.is_frozen else near_digits(lexicon.regex(_UNSEPARATED), figures):
        if dates.is_free(*match.span()):
            found.append(WrittenTime(*match.span(), _readings(match[1], int(match[2]) * 60, match[3], lexicon), True))
    claims = Claims(len(figures), (written[:2] for written in found))
    for match in lexicon.regex(_NAMED).finditer(figures):
        if claims.is_free(*match.span()):
            found.append(WrittenTime(*match.span(), (time(12 if match[1] else 0),), True))
    for match in near_digits(lexicon.regex(_SPAN_OF_HOURS), figures):
        for group in (1, 2):
            if int(match[group]) <= 24 and claims.is_free(*match.span(group)):
                found.append(WrittenTime(*match.span(group), _readings(match[group], 0, "", lexicon), False))
    return sorted(found) if lexicon.is_frozen else _wholes(sorted(found), figures, dates, lexicon)


def _wholes(parts: list[WrittenTime], figures: str, dates: Claims, lexicon: Lexicon) -> list[WrittenTime]:
    """Each as the whole expression that it stands in. One that can't be worked out has no readings."""
    found: list[WrittenTime] = []
    for part in parts:
        if found and part.end <= found[-1].end:
            continue
        tail = lexicon.regex(_TAIL).match(figures, part.end)
        if tail and tail["unknown"]:
            part = part._replace(end=tail.end(), readings=())
        elif tail and dates.is_free(*tail.span()) and _continues(part, tail, lexicon):
            part = _moved(part, tail, lexicon)._replace(end=tail.end())
        # A cue such as "before" may be the end of the lead.
        cue = lexicon.regex("<times.cue> ").match(figures, part.start)
        lead = lexicon.regex(_LEAD).search(figures, max(0, part.start - 40), cue.end() if cue else part.start)
        if lead and _leads(lead, lexicon):
            part = _moved(part, lead, lexicon)._replace(start=lead.start())
            found = found[:-1] if found and found[-1].end > part.start else found
        found.append(part)
    return found


def _continues(part: WrittenTime, tail: re.Match[str], lexicon: Lexicon) -> bool:
    """Whether these are its minutes, and not another time or a count: "at 5 pm and 10", "a las 7 con 3 amigos"."""
    figures = tail.string
    is_linked = tail["plus"] or tail["with"] or tail["minus"]
    if part.readings[0].minute or (
        tail["fraction"] and lexicon.regex(" <numbers.of>| <numbers.multiples>").match(figures, tail.end())
    ):
        return False
    if not is_linked and (tail["fraction"] or len(tail["count"]) < 2 or ":" in figures[part.start : part.end]):
        return False
    if tail["unit"] or tail["fraction"]:
        return bool(is_linked) or bool(lexicon.regex(_AFTER_HOURS).search(figures, part.start, part.end))
    if tail["minus"] or (not is_linked and lexicon.regex(_AFTER_HOURS).search(figures, part.start, part.end)):
        return not lexicon.regex(_COUNTED).match(figures, tail.end())
    if tail["plus"] and lexicon.regex("<times.hours>$").search(figures, part.start, part.end):
        is_range = lexicon.regex("<numbers.between> $").search(figures, max(0, part.start - 12), part.start)
        return not is_range and bool(tail["period"] or _ENDS.match(figures, tail.end()))
    is_bare = figures[part.end - 1] in f"0123456789{PAD}"
    return is_bare and not tail["plus"] and bool(tail["period"] or _ENDS.match(figures, tail.end()))


def _leads(lead: re.Match[str], lexicon: Lexicon) -> bool:
    """Not the count of "mesa de 4 para las 5", nor the length of "for 30 minutes before 5 pm"."""
    is_cued = lead["cue"] or (not lead.start() and PAD in lead[0][:3])
    if lead["count"] and not lead["unit"] and not (is_cued and int(lead["count"]) in range(5, 30, 5)):
        return False
    return not lexicon.regex(r"\b<times.lasting> $|\d[:.]$").search(
        lead.string, max(0, lead.start() - 12), lead.start()
    )


def _moved(part: WrittenTime, by: re.Match[str], lexicon: Lexicon) -> WrittenTime:
    said = by.groupdict()
    minutes = (
        _minutes(by["count"] or by["fraction"], lexicon)
        if by["count"] or by["fraction"]
        else 60 * int(said.get("hours") or 1)
    )
    readings = part.readings
    if said.get("period"):
        readings = _readings(str(readings[0].hour % 12 or 12), 0, by["period"], lexicon)
    moments = (
        datetime.combine(date(2000, 1, 2), one) + timedelta(minutes=-minutes if by["minus"] else minutes)
        for one in readings
    )
    return part._replace(readings=tuple(one.time() for one in moments), is_certain=part.is_certain or not by["count"])


def _clock_times(figures: str, dates: Claims, lexicon: Lexicon) -> Iterator[WrittenTime]:
    for match in near_digits(lexicon.regex(_TIME), figures):
        start, end = match.span()
        if not dates.is_free(*match.span("hour")) or _is_zone_offset(figures, start):
            continue
        if match["to"] in lexicon.words("times.until") and _opens_range(match, lexicon):
            yield from _range(match, lexicon)
            continue
        later = lexicon.regex(_LATER_PERIOD).match(figures, end)
        is_certain = _is_certain(match, lexicon) or bool(later and later["link"] == "-")
        is_possible = match["cue"] or (match["clock"] or "").strip() in ("h", *lexicon.words("times.bare_hours"))
        is_possible = is_possible or (not lexicon.is_frozen and any(match.group("period", "said", "minus")))
        if is_certain or (is_possible and not lexicon.regex(_COUNTED).match(figures, end)):
            earlier = lexicon.regex(_PERIOD_BEFORE).search(figures, max(0, start - 14), start)
            period = match["period"] or (earlier[1] if earlier else "")
            lead = _minutes(match["lead"], lexicon) * (-1 if match["to"] else 1)
            lead += lexicon.value("times.into", match["into"]) if match["into"] else 0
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
    """Whether "5 to 7" gives two ends. It is minutes before an hour only as "at ten to seven" or the like."""
    is_one_time = match["cue"] in lexicon.words("times.exact_cue") and _minutes(match["lead"], lexicon) % 5 == 0
    if not lexicon.is_frozen and lexicon.regex(rf"2[05]{PAD}|\S+ <times.minutes>").match(
        match.string, match.start("lead")
    ):
        return False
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
    return bool(
        match["lead"]
        or match["into"]
        or (has_article and (match["offset"] or clock))
        or (match["cue"] and match["said"])
    )


def _minutes(words: str | None, lexicon: Lexicon) -> int:
    if not words:
        return 0
    return lexicon.value("times.fraction", words) or int(words.rstrip(PAD))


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
