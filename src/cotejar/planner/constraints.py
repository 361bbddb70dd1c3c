"""A scheduling problem, and how a constraints file gives one. Times and lengths are whole minutes.

A key that isn't known is refused: a rule left unread makes a false yes.
"""

import difflib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from babel.dates import get_day_names

from cotejar.errors import InputError
from cotejar.lang import lexicon
from cotejar.messages import joined, listed, tr
from cotejar.text.folding import fold
from cotejar.util.files import read_text_file

Document = dict[str, Any]
# Times as people write them: hours from the start, times of one day, or times of the week.
Style = Literal["hours", "day", "week"]

DAY = 24 * 60
MAX_TASKS, MAX_RESOURCES, MAX_SPANS, MAX_NEEDS, MAX_HOURS = 200, 100, 2000, 20, 100_000
_MAX_FILE_BYTES = 2 << 20
_TOP = ("resources", "tasks", "windows", "objective")
_RESOURCE = ("name", "skills", "hours", "minutes", "available", "busy")
_TASK = ("name", "needs", "participants", "hours", "minutes", "windows", "after")
_TIME_OF_DAY = re.compile(r"(\d{1,2})(?::([0-5]\d)(?::00)?)? ?(?:([ap])\.? ?m\.?|h)?", re.IGNORECASE)
_TIME = r"\d[\d:]*(?: ?(?:[ap]\.? ?m\.?|h))?"
_WRITTEN = rf"(?i)(?P<day>[^\W\d]+)?,? ?(?:(?P<from>{_TIME}) ?(?:[-–]|<planner.until>) ?(?P<to>{_TIME}))?"
_HAS_STYLE = {
    "hours": tr("{where} has hours from the start"),
    "day": tr("{where} has times with no weekday"),
    "week": tr("{where} has weekdays"),
}


class Span(NamedTuple):
    start: int
    end: int


class Task(NamedTuple):
    """It is done in one go, by its participants and by one more resource for each need."""

    minutes: int
    needs: tuple[str, ...]
    participants: tuple[str, ...]


class Constraint(NamedTuple):
    """One thing that a problem demands, which can be left out or bent by itself."""

    kind: Literal["task", "after", "windows", "all windows", "hours", "available", "busy"]
    owner: str  # a task, for the first three kinds, or a resource, for the last three
    spans: tuple[Span, ...] = ()  # a busy resource has a constraint for each
    minutes: int = 0
    earlier: str = ""


@dataclass(frozen=True, slots=True)
class Clock:
    style: Style = "hours"
    language: str = "en"  # of its weekdays

    def value(self, minute: int) -> float | str:
        """As a result gives a time: a number of hours, or a text."""
        if self.style == "hours":
            return hours(minute)
        day, time = minute // DAY, f"{minute % DAY // 60:02}:{minute % 60:02}"
        if self.style == "day":
            return f"{time} ({day:+} day)" if day else time
        return f"{day_name(day % 7, self.language)} {time}" + f" ({day // 7:+} week)" * bool(day // 7)

    def span(self, start: int, end: int) -> str:
        if self.style == "hours":
            return tr("hour {start:g} to {end:g}", start=hours(start), end=hours(end))
        last = Clock("day").value(end % DAY) if start // DAY == end // DAY else self.value(end)
        return tr("{start} to {end}", start=self.value(start), end=last)


@dataclass(frozen=True, slots=True)
class Problem:
    tasks: dict[str, Task]
    skills: dict[str, tuple[str, ...]]  # by resource
    rules: list[Constraint]
    clock: Clock
    # Hours count from 0. On a clock nothing starts before the first time that is named.
    begins: int

    def able(self, need: str) -> list[str]:
        return [name for name, skills in self.skills.items() if need in skills]


def hours(minutes: int) -> float:
    return minutes // 60 if minutes % 60 == 0 else round(minutes / 60, 4)


@cache
def weekdays(*languages: str) -> dict[str, int]:
    """By their folded names, from Monday's 0."""
    return {fold(day_name(day, code)): day for code in lexicon(*languages).codes for day in range(7)}


def weekday(name: str, *languages: str) -> int | None:
    return weekdays(*languages).get(fold(name).strip(" .,"))


def day_name(day: int, language: str) -> str:
    return str(get_day_names(locale=language)[day])


def minute_of_day(text: str) -> int | None:
    match = _TIME_OF_DAY.fullmatch(text.strip())
    if not match or (match[3] and not 1 <= int(match[1]) <= 12):
        return None
    hour = int(match[1]) % 12 + 12 * (match[3].lower() == "p") if match[3] else int(match[1])
    minute = 60 * hour + int(match[2] or 0)
    return minute if minute <= DAY else None


def load_constraints(source: Mapping[str, Any] | str | os.PathLike[str]) -> Document:
    if isinstance(source, Mapping):
        return dict(source)
    path = Path(source)
    if path.is_file() and path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(tr("{path} is over {most} MB.", path=path, most=_MAX_FILE_BYTES >> 20))
    try:
        document = json.loads(read_text_file(path), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        message = tr("{path} is not JSON: {fault}, line {line}, column {column}.")
        raise InputError(message.format(path=path, fault=error.msg, line=error.lineno, column=error.colno)) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(tr("{path} nests too deep or holds an endless number.", path=path)) from None
    return _object(document, _TOP, str(path))


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    if len(dict(pairs)) < len(pairs):
        raise InputError(tr("An object of the constraints has the same key twice."))
    return dict(pairs)


def same_name(name: str) -> str:
    """What stays of a name whatever its case, accents and spacing."""
    return " ".join(fold(name).split())


def read_problem(document: Mapping[str, Any]) -> Problem:
    top = _object(document, _TOP, tr("The constraints"))
    if top.get("objective", "earliest_finish") != "earliest_finish":
        raise InputError(tr('The only objective is "earliest_finish".'))
    people = _named(top, "resources", _RESOURCE, MAX_RESOURCES)
    tasks = _named(top, "tasks", _TASK, MAX_TASKS)
    if not tasks:
        raise InputError(tr("The constraints have no tasks."))
    reader, spellings = _SpanReader(), dict[str, str]()

    def skills_in(given: Any, where: str) -> tuple[str, ...]:
        return tuple(spellings.setdefault(same_name(skill), skill) for skill in _texts(given, where))

    shared = [Constraint("all windows", "", reader.read_all(top.get("windows"), "windows"))]
    skills, own = {}, []
    for name, (where, item) in people.items():
        skills[name] = skills_in(item.get("skills"), f"{where}.skills")
        if (minutes := _length(item, where)) is not None:
            shared.append(Constraint("hours", name, minutes=minutes))
        shared.append(Constraint("available", name, reader.read_all(item.get("available"), f"{where}.available")))
        shared += (Constraint("busy", name, (span,)) for span in reader.read_all(item.get("busy"), f"{where}.busy"))
    found, order = {}, {}
    for index, (name, (where, item)) in enumerate(tasks.items()):
        if not (minutes := _length(item, where)):
            raise InputError(tr("tasks[{index}] needs its hours or minutes, above 0.", index=index))
        if len(needs := skills_in(item.get("needs"), f"{where}.needs")) > MAX_NEEDS:
            raise InputError(tr("tasks[{index}] has more than {most} needs.", index=index, most=MAX_NEEDS))
        found[name] = Task(minutes, needs, _references(item.get("participants"), people, f"{where}.participants"))
        order[name] = _references(item.get("after"), tasks, f"{where}.after")
        own += [Constraint("task", name), *(Constraint("after", name, earlier=one) for one in order[name])]
        own.append(Constraint("windows", name, reader.read_all(item.get("windows"), f"{where}.windows")))
    rules = [rule for rule in own + shared if rule.spans or rule.kind in ("task", "after", "hours")]
    if len(starts := [span.start for rule in rules for span in rule.spans]) > MAX_SPANS:
        raise InputError(tr("The constraints have more than {most:,} spans of time.", most=MAX_SPANS))
    try:
        TopologicalSorter(order).prepare()
    except CycleError as error:
        circle = (tasks[name][0] for name in reversed(error.args[1]))
        raise InputError(tr("The order goes in a circle: {places}.", places=joined(tr(" after "), circle))) from None
    return Problem(found, skills, rules, reader.clock, 0 if reader.clock.style == "hours" else min(starts))


def _object(given: Any, keys: tuple[str, ...], where: str) -> Document:
    if not isinstance(given, Mapping):
        raise InputError(tr("{where} must be an object with some of {keys}.", where=where, keys=", ".join(keys)))
    item = {str(key).strip().lower(): value for key, value in given.items()}
    if len(item) < len(given):
        raise InputError(tr("{where} has the same key twice.", where=where))
    for key in sorted(item.keys() - keys):
        similar = difflib.get_close_matches(key, keys, n=1)
        hint = tr("Did you mean {key!r}?") if similar else tr("The keys are {keys}.")
        hint = hint.format(key="".join(similar), keys=", ".join(keys))
        raise InputError(tr("{where}: there is no key {key!r}. {hint}", where=where, key=key[:40], hint=hint))
    if any(item.get(key) in ([], ()) for key in ("available", "windows")):
        message = tr("{where}: an empty list of times could mean always or never. Leave it out, or fill it in.")
        raise InputError(message.format(where=where))
    return {key: value for key, value in item.items() if value is not None}


def _named(top: Document, key: str, keys: tuple[str, ...], most: int) -> dict[str, tuple[str, Document]]:
    """Each item by its name, with its place in the file."""
    entries = top.get(key, [])
    if not isinstance(entries, list | tuple) or len(entries) > most:
        raise InputError(tr("{key} must be a list of {most} items at most.", key=key, most=most))
    items: dict[str, tuple[str, Document]] = {}
    places: dict[str, str] = {}
    for index, given in enumerate(entries):
        where = f"{key}[{index}]"
        item = _object(given, keys, where)
        if not isinstance(item.get("name"), str) or not (name := " ".join(item["name"].split())):
            raise InputError(tr("{where} needs a name.", where=where))
        if places.setdefault(same_name(name), where) != where:
            raise InputError(tr("{where} has the name of {other}.", where=where, other=places[same_name(name)]))
        items[name] = where, item
    return items


def _texts(given: Any, where: str) -> list[str]:
    entries = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(entries, list | tuple) or not all(isinstance(text, str) and text.strip() for text in entries):
        raise InputError(tr("{where} must be a name, or a list of names.", where=where))
    return [" ".join(text.split()) for text in entries]


def _references(given: Any, names: Iterable[str], where: str) -> tuple[str, ...]:
    known = {same_name(name): name for name in names}
    texts = _texts(given, where)
    for index, text in enumerate(texts):
        if same_name(text) not in known:
            message = tr("{where}[{index}] is a name that the constraints don't list.")
            raise InputError(message.format(where=where, index=index))
    return tuple(dict.fromkeys(known[same_name(text)] for text in texts))


def _length(item: Document, where: str) -> int | None:
    units = {"hours": 60, "minutes": 1}
    parts = [_minutes_of(item[key], f"{where}.{key}", per=per) for key, per in units.items() if key in item]
    return sum(parts) if parts else None


def _minutes_of(amount: Any, where: str, *, per: int = 60) -> int:
    """From a number of hours, or with `per` 1, of minutes."""
    if isinstance(amount, str) and re.fullmatch(r"\d{1,6}(?:[.,]\d{1,2})?", amount.strip()):
        amount = float(amount.replace(",", "."))
    if type(amount) not in (int, float) or not 0 <= amount * per <= MAX_HOURS * 60:
        raise InputError(tr("{where} must be a number from 0 to {most:,}.", where=where, most=MAX_HOURS * 60 // per))
    if abs(amount * per - round(amount * per)) > 0.01:
        raise InputError(tr("{where} is not a whole number of minutes.", where=where))
    return round(float(amount) * per)


class _SpanReader:
    """All the spans of a file must count in one way, which makes its `clock`."""

    def __init__(self) -> None:
        self.clock = Clock()
        self._first_of: dict[Style, str] = {}

    def read_all(self, given: Any, where: str) -> tuple[Span, ...]:
        is_one = not isinstance(given, list | tuple) or (len(given) == 2 and type(given[0]) in (int, float))
        entries, spans = [] if given is None else [given] if is_one else given, list[Span]()
        for span in sorted(self._read(each, f"{where}[{index}]") for index, each in enumerate(entries)):
            # Whoever is free from 9 to 11 and from 11 to 13 is free from 10 to 12.
            last = spans.pop() if spans and span.start <= spans[-1].end else span
            spans.append(Span(last.start, max(last.end, span.end)))
        return tuple(spans)

    def _read(self, given: Any, where: str) -> Span:
        if isinstance(given, str) and (written := lexicon().regex(_WRITTEN).fullmatch(" ".join(given.split()))):
            given = written.groupdict()
        elif isinstance(given, list | tuple) and len(given) == 2:
            given = {"from": given[0], "to": given[1]}
        if not isinstance(given, dict) or given.keys() - {"day", "from", "to"}:
            message = tr('{where} must be like "9:00-14:00", "Monday 9:00-14:00", or [0, 8] in hours from the start.')
            raise InputError(message.format(where=where))
        day, start, end = (given.get(key) for key in ("day", "from", "to"))
        if day is None and (start is None or end is None):
            raise InputError(tr("{where} needs both its start and its end.", where=where))
        if day is None and not isinstance(start, str) and not isinstance(end, str):
            self._note("hours", where)
            span = Span(_minutes_of(start, where), _minutes_of(end, where))
        else:
            span = self._on_the_clock(day, "0" if start is None else start, "24" if end is None else end, where)
        if span.start >= span.end:
            raise InputError(tr("{where} must end after it starts.", where=where))
        return span

    def _on_the_clock(self, day: Any, start: Any, end: Any, where: str) -> Span:
        index = 0 if day is None else weekday(str(day))
        first, last = minute_of_day(str(start)), minute_of_day(str(end))
        if index is None:
            message = tr("{where} must name a weekday in full, in English or Spanish. Dates are not read.")
            raise InputError(message.format(where=where))
        if first is None or last is None:
            raise InputError(tr("{where} has a time that is not like 9:30, 17:00 or 5 pm.", where=where))
        # "22:00-6:00" runs into the next day, but "9:00-5:00" more likely lacks its pm.
        if last < first <= 12 * 60 and last:
            raise InputError(tr("{where} ends before it starts. Write its times on the 24-hour clock.", where=where))
        self._note("day" if day is None else "week", where)
        if day is not None and weekday(str(day), "en") is None:
            self.clock = Clock("week", next(code for code in lexicon().codes if weekday(str(day), code) is not None))
        return Span(index * DAY + first, index * DAY + last + DAY * (last < first))

    def _note(self, style: Style, where: str) -> None:
        self._first_of.setdefault(style, where)
        self.clock = Clock(style, self.clock.language)
        if len(self._first_of) > 1:
            both = listed(_HAS_STYLE[kind].format(where=place) for kind, place in self._first_of.items())
            raise InputError(tr("{both}. Write all the times in one way.", both=both))
