"""The spans of time that a clause writes, such as "on Monday from 9 to 11 and after 4 pm"."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from typing import NamedTuple

from cotejar.planning.problem.clock import DAY, WEEKDAYS, day_name, minute_of_day, time_of_day
from cotejar.planning.problem.saying import say
from cotejar.planning.reading.mission import Mention, Mission
from cotejar.planning.reading.written_times import are_one_span, side_of

_UNCERTAIN = say("can't be read for certain", "no se puede leer con seguridad")
_DAYTIME = range(7 * 60, 19 * 60)
_RANGE_OF_DAYS = re.compile(
    rf"(?:\b(?:to|through|until|till|before|after|from|between|a|al|hasta|desde|entre"
    rf"|(?:antes|despues|partir) del?) (?:el )?|- ?)(?:{'|'.join(WEEKDAYS)})\b"
)


class Unclear(Exception):
    """Its message is the reason for leaving the mission unchecked."""

    def __init__(self, mission: Mission, clause: range, fault: str = _UNCERTAIN) -> None:
        super().__init__(say('"{}" {}.', "«{}» {}.", mission.as_written(clause)[:120], fault))


class WrittenSpan(NamedTuple):
    position: int
    day: int | None = None
    start: Mention | None = None
    end: Mention | None = None


def spans_in(mission: Mission, clause: range) -> list[WrittenSpan]:
    days = [WrittenSpan(start, day) for start, day in mission.days if start in clause]
    parts = sorted([*days, *_times_in(mission, clause)], key=lambda span: span.position)
    runs = [list(run) for _, run in groupby(parts, key=lambda span: span.day is None)]
    if _RANGE_OF_DAYS.search(mission.text_of(clause)):
        raise Unclear(mission, clause, say("has a range of days", "tiene un intervalo de días"))
    if len(runs) < 2:
        return parts
    if len(runs) == 2 and runs[0][0].day is None:
        runs.reverse()
    # Otherwise some times could belong to the day before them or to the day after.
    if runs[0][0].day is None or len(runs) % 2:
        raise Unclear(mission, clause)
    pairs = zip(runs[::2], runs[1::2], strict=True)
    return [span._replace(day=day.day) for pair in pairs for day, span in product(*pair)]


def _times_in(mission: Mission, clause: range) -> Iterator[WrittenSpan]:
    times = [one for one in mission.mentions if one.times and one.start in clause]
    while times:
        time = times.pop(0)
        if times and are_one_span(mission, time, times[0]):
            yield WrittenSpan(time.start, None, time, times.pop(0))
        elif side := side_of(mission, time):
            yield WrittenSpan(time.start, None, *((time, None) if side == "from" else (None, time)))
        else:
            raise Unclear(
                mission,
                clause,
                say("has a time that starts and ends nothing", "tiene una hora que no abre ni cierra nada"),
            )


def on_the_clock(mission: Mission, spans: list[WrittenSpan], windows: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """As a constraints file has them. A span with no day holds on every day of the `windows`."""
    hours = [(minute_of_day(window["from"]) or 0, minute_of_day(window["to"]) or DAY) for window in windows]
    every_day = list(dict.fromkeys(window.get("day") for window in windows)) or [None]
    written = []
    for span in spans:
        start, end = _reading(mission, span, hours)
        edges = {"from": time_of_day(start), "to": time_of_day(end)}
        days = every_day if span.day is None else [day_name(span.day, spanish=mission.is_spanish)]
        written += [({"day": day} if day else {}) | edges for day in days]
    return written


def _reading(mission: Mission, span: WrittenSpan, hours: list[tuple[int, int]]) -> tuple[int, int]:
    """ "From 3 to 4" is in the half of the day that has the meeting's hours, or else in daytime."""
    starts = span.start.times if span.start else (0,)
    ends = [end or DAY for end in span.end.times] if span.end else [DAY]
    readings = [(start, end) for start, end in product(starts, ends) if start < end]
    if span.start and span.end:
        readings = [(start, end) for start, end in readings if end - start < DAY // 2] or readings

    def edges(reading: tuple[int, int]) -> list[int]:
        return [edge for edge, written in zip(reading, (span.start, span.end), strict=True) if written]

    within = [one for one in readings if any(first <= edge <= last for edge in edges(one) for first, last in hours)]
    likely = within or [one for one in readings if any(edge in _DAYTIME for edge in edges(one)[:1])] or readings
    if len(likely) != 1:
        raise Unclear(
            mission,
            mission.sentence(span.position),
            say("has a time that may be am or pm", "tiene una hora que puede ser de mañana o de tarde"),
        )
    return likely[0]
