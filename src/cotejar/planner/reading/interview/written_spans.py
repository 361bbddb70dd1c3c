"""The spans of time that a clause writes, such as "on Monday from 9 to 11 and after 4 pm"."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, product
from typing import NamedTuple

from cotejar.messages import tr
from cotejar.planner.problem import DAY, weekdays
from cotejar.planner.reading.mission import Mention, Mission, are_one_span

_UNCERTAIN = tr("can't be read for certain")
_DAYTIME = range(7 * 60, 19 * 60)
_EARLIEST_HOUR = 6
_HALF_OF_THE_DAY = re.compile(r"\d ?[ap]\.?m\b|\d (?:de la|in the) ")
_LEAD_IN = re.compile(
    r"\b(?:from|between|before|after|until|till|by|at|de|desde|entre|hasta|(?:antes|despues|a partir) de|a)(?: las?)? $"
)
_RANGE_OF_DAYS = re.compile(
    rf"(?:\b(?:to|through|until|till|before|after|from|between|a|al|hasta|desde|entre"
    rf"|(?:antes|despues|partir) del?) (?:el )?|- ?)(?:{'|'.join(weekdays())})\b"
)


class Unclear(Exception):
    """Its message is the reason for leaving the mission unchecked."""

    def __init__(self, mission: Mission, clause: range, fault: str = _UNCERTAIN) -> None:
        super().__init__(tr('"{words}" {fault}.', words=mission.as_written(clause)[:120], fault=fault))


class WrittenSpan(NamedTuple):
    position: int
    day: int | None = None
    start: Mention | None = None
    end: Mention | None = None

    @property
    def is_timed(self) -> bool:
        return bool(self.start or self.end)

    @property
    def is_closed(self) -> bool:
        return bool(self.start and self.end)

    @property
    def is_open(self) -> bool:
        return self.is_timed and not self.is_closed


def spans_in(mission: Mission, clause: range, sides: Mapping[Mention, str]) -> list[WrittenSpan]:
    """`sides` has the times that count, each with the end of a span that it is."""
    days = [WrittenSpan(start, day) for start, day in mission.days if start in clause]
    parts = sorted([*days, *_times_in(mission, clause, sides)], key=lambda span: span.position)
    runs = [list(run) for _, run in groupby(parts, key=lambda span: span.day is None)]
    if _RANGE_OF_DAYS.search(mission.text_of(clause)):
        raise Unclear(mission, clause, tr("has a range of days"))
    if len(runs) < 2:
        return parts
    if len(runs) == 2 and runs[0][0].day is None:
        runs.reverse()
    # Otherwise some times could belong to the day before them or to the day after.
    if runs[0][0].day is None or len(runs) % 2:
        raise Unclear(mission, clause)
    pairs = zip(runs[::2], runs[1::2], strict=True)
    return [span._replace(day=day.day) for pair in pairs for day, span in product(*pair)]


def _times_in(mission: Mission, clause: range, sides: Mapping[Mention, str]) -> Iterator[WrittenSpan]:
    times = [one for one in sides if one.start in clause]
    while times:
        time = times.pop(0)
        if times and are_one_span(mission, time, times[0]):
            yield WrittenSpan(time.start, None, time, times.pop(0))
        else:
            yield WrittenSpan(time.start, None, *((time, None) if sides[time] == "from" else (None, time)))


def stretch_of(mission: Mission, spans: list[WrittenSpan]) -> range:
    """With the word that leads into them."""
    times = [time for span in spans for time in (span.start, span.end) if time]
    start = min(span.position for span in spans)
    end = max((time.end for time in times), default=mission.word_end(max(span.position for span in spans)))
    lead = _LEAD_IN.search(mission.plain, max(0, start - 20), start)
    return range(lead.start() if lead else start, end)


def on_the_clock(mission: Mission, span: WrittenSpan, hours: list[tuple[int, int]]) -> tuple[int, int]:
    """In minutes of its day. "From 3 to 4" is in the half of the day with the work's `hours`, or else in daytime."""

    def edges(reading: tuple[int, int]) -> list[int]:
        return [edge for edge, written in zip(reading, (span.start, span.end), strict=True) if written]

    starts = span.start.times if span.start else (0,)
    ends = [end or DAY for end in span.end.times] if span.end else [DAY]
    readings = [(start, end) for start, end in product(starts, ends) if start < end]
    as_written = [_as_written(mission, time) for time in (span.start, span.end) if time]
    for reading in readings:
        if edges(reading) == as_written:
            return reading
    if span.is_closed:
        readings = [(start, end) for start, end in readings if end - start < DAY // 2] or readings

    within = [one for one in readings if any(first <= edge <= last for edge in edges(one) for first, last in hours)]
    likely = within or [one for one in readings if any(edge in _DAYTIME for edge in edges(one)[:1])] or readings
    if len(likely) != 1:
        raise Unclear(
            mission,
            mission.sentence(span.position),
            tr("has a time that may be am or pm"),
        )
    return likely[0]


def _as_written(mission: Mission, time: Mention) -> int | None:
    """Where nothing is am or pm, "6:00" is on the 24-hour clock, and so is the "6" of "6 to 14"."""
    hour = re.match(r"(\d\d?)(:)?", mission.plain[time.start : time.end])
    if not hour or int(hour[1]) < _EARLIEST_HOUR or _HALF_OF_THE_DAY.search(mission.plain):
        return None
    _, next_time = mission.times_around(time)
    is_plain = hour[2] or int(hour[1]) > 12 or (next_time and next_time.times[1:] == ())
    return next((at or DAY for at in time.times if (at or DAY) // 60 == int(hour[1])), None) if is_plain else None
