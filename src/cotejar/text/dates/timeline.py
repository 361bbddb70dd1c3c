"""The dates and times of a text, and which time goes with which date."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time
from functools import cached_property, partial

from cotejar.core.notation import DateOrder
from cotejar.text.dates.named import WrittenDate, find_dates
from cotejar.text.dates.office import find_office_dates
from cotejar.text.dates.relative import find_relative_dates
from cotejar.text.dates.times import WrittenTime, find_times
from cotejar.text.folding import Folded
from cotejar.text.spans import Claims, Match, Span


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
