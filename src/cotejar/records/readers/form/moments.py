"""Every date, time or both that a text's words can mean, as a schema's format spells it."""

from collections.abc import Iterator
from datetime import date, time, timedelta, timezone

from cotejar.core.form import Option
from cotejar.text.dates.times import WrittenTime
from cotejar.text.source import Source
from cotejar.text.spans import Match

_CLOCK_QUESTION = "as HH:MM on the 24-hour clock"
_NEAREST_TIMES = 3


def questions(kind: str, today: date | None) -> tuple[str, ...]:
    day = "as YYYY-MM-DD" + (f", today being {today}" if today else "")
    return {"date": (day,), "time": (_CLOCK_QUESTION,)}.get(kind, (day, _CLOCK_QUESTION))


def readings(kind: str, source: Source) -> Iterator[Option]:
    """Only those that the checks will find in the text."""
    return (one for one in _candidates(kind, source) if source.find_date(str(one.value)))


def _candidates(kind: str, source: Source) -> Iterator[Option]:
    def clocks(written: WrittenTime) -> Iterator[tuple[time, str]]:
        offsets = source.zones_at(Match(written.start, written.end))
        zone = timezone(timedelta(minutes=offsets[0])) if len(offsets) == 1 else None
        return ((reading, str(reading.replace(tzinfo=zone))) for reading in written.readings)

    times = source.times
    if kind == "time" or (kind == "date-time" and source.reference_date and not source.dates):
        said, spelt = ("", "") if kind == "time" else (f"{source.reference_date} ", f"{source.reference_date}T")
        for at in times:
            yield from (Option(f"{said}{one:%H:%M}", spelt + iso, (at[:2],)) for one, iso in clocks(at))
        return
    for written in source.settled_dates:
        for day in written.readings:
            if kind == "date":
                yield Option(f"{day}", f"{day}", (written[:2],))
                continue
            yield Option(f"{day} 00:00", f"{day}T00:00:00", (written[:2],))
            for at in sorted(times, key=lambda at: abs(at.start - written.start))[:_NEAREST_TIMES]:
                places = (written[:2], at[:2])
                yield from (Option(f"{day} {one:%H:%M}", f"{day}T{iso}", places) for one, iso in clocks(at))
