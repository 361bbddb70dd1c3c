"""From a constraints file to a problem. A key that isn't known is refused: a rule left unread makes a false yes."""

import difflib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.lang import lexicon
from cotejar.messages import joined, listed, tr
from cotejar.planner.problem import (
    DAY,
    Activity,
    Clock,
    Problem,
    Resource,
    Span,
    Style,
    hours,
    minute_of_day,
    time_of_day,
    weekday,
)
from cotejar.text.folding import fold
from cotejar.util.files import read_text_file

MAX_HOURS = 100_000
_TIME = r"\d[\d:]*(?: ?(?:[ap]\.? ?m\.?|h))?"
_WRITTEN = rf"(?i)(?P<day>[^\W\d]+)?,? ?(?:(?P<from>{_TIME}) ?(?:[-–]|<planner.until>) ?(?P<to>{_TIME}))?"
_HAS_STYLE = {
    "hours": tr("{where} has hours from the start"),
    "day": tr("{where} has times with no weekday"),
    "week": tr("{where} has weekdays"),
}

ConstraintSource = Mapping[str, Any] | str | os.PathLike[str]

MAX_TASKS, MAX_RESOURCES, MAX_SPANS, MAX_NEEDS = 200, 100, 2000, 20
_MOST_PARTS = 12
_MAX_FILE_BYTES = 2 << 20
_TOP = ("resources", "tasks", "windows", "objective")
_RESOURCE = ("name", "skills", "hours", "minutes", "available", "busy")
_TASK = ("name", "needs", "participants", "hours", "minutes", "windows", "after")


def load_constraints(source: ConstraintSource) -> dict[str, Any]:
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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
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
    spans, skills = _SpanReader(), dict[str, str]()

    def skills_in(item: dict[str, Any], key: str, where: str) -> tuple[str, ...]:
        return tuple(skills.setdefault(same_name(skill), skill) for skill in _texts(item.get(key), f"{where}.{key}"))

    windows = _merged(spans.read_all(top.get("windows"), "windows"))
    resources = {
        name: Resource(
            name,
            skills_in(item, "skills", where),
            _length(item, where),
            _merged(spans.read_all(item.get("available"), f"{where}.available")),
            _merged(spans.read_all(item.get("busy"), f"{where}.busy")),
        )
        for name, (where, item) in people.items()
    }
    jobs = {
        name: Activity(
            name,
            _length(item, where) or 0,
            skills_in(item, "needs", where),
            _references(item.get("participants"), people, f"{where}.participants"),
            _merged(spans.read_all(item.get("windows"), f"{where}.windows")),
            _references(item.get("after"), tasks, f"{where}.after"),
        )
        for name, (where, item) in tasks.items()
    }
    problem = Problem(resources, jobs, windows, spans.clock)
    _refuse_senseless(problem)
    return problem


def _refuse_senseless(problem: Problem) -> None:
    for index, job in enumerate(problem.jobs.values()):
        if not job.minutes:
            raise InputError(tr("tasks[{index}] needs its hours or minutes, above 0.", index=index))
        if len(job.needs) > MAX_NEEDS:
            raise InputError(tr("tasks[{index}] has more than {most} needs.", index=index, most=MAX_NEEDS))
    if len(problem.spans) > MAX_SPANS:
        raise InputError(tr("The constraints have more than {most:,} spans of time.", most=MAX_SPANS))
    try:
        TopologicalSorter({job.name: job.after for job in problem.jobs.values()}).prepare()
    except CycleError as error:
        circle = (f"tasks[{list(problem.jobs).index(name)}]" for name in reversed(error.args[1]))
        raise InputError(tr("The order goes in a circle: {places}.", places=joined(tr(" after "), circle))) from None


def _object(given: Any, keys: tuple[str, ...], where: str) -> dict[str, Any]:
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
    if item.get("available") == [] or item.get("windows") == []:
        raise InputError(
            tr("{where}: an empty list of times could mean always or never. Leave it out, or fill it in.", where=where)
        )
    return {key: value for key, value in item.items() if value is not None}


def _named(top: dict[str, Any], key: str, keys: tuple[str, ...], most: int) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each item by its name, with its place in the file."""
    entries = top.get(key, [])
    if not isinstance(entries, list | tuple) or len(entries) > most:
        raise InputError(tr("{key} must be a list of {most} items at most.", key=key, most=most))
    items: dict[str, tuple[str, dict[str, Any]]] = {}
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
            raise InputError(
                tr("{where}[{index}] is a name that the constraints don't list.", where=where, index=index)
            )
    return tuple(dict.fromkeys(known[same_name(text)] for text in texts))


def _length(item: dict[str, Any], where: str) -> int | None:
    parts = [
        _minutes_of(item[key], f"{where}.{key}", per=per) for key, per in (("hours", 60), ("minutes", 1)) if key in item
    ]
    return sum(parts) if parts else None


def without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_blanks(item) for key, item in value.items() if item not in (None, [])}
    return [without_blanks(item) for item in value] if isinstance(value, list) else value


def written_spans(minutes: set[int], day: str = "") -> Iterator[str]:
    """The minutes of one day, as a file has them."""
    for _, run in groupby(enumerate(sorted(minutes)), key=lambda pair: pair[1] - pair[0]):
        within = [minute for _, minute in run]
        yield f"{day} {time_of_day(within[0])}-{time_of_day(within[-1] + 1)}".lstrip()


def written_length(minutes: int) -> dict[str, float]:
    return {"minutes": minutes} if minutes % 30 or 0 < minutes < 60 else {"hours": hours(minutes)}


def handed_over(document: dict[str, Any]) -> dict[str, Any]:
    """With each task that anyone able may do cut into parts, so that it can change hands."""
    tasks, ends = [], {}
    for task in document["tasks"]:
        minutes = round(task.get("hours", 0) * 60 + task.get("minutes", 0))
        size = next((size for size in (15, 30, 60) if minutes % size == 0 and minutes <= size * _MOST_PARTS), minutes)
        names = [f"{task['name']} #{part}" for part in range(minutes // size if task.get("needs") else 1)]
        rest = {key: value for key, value in task.items() if key not in ("hours", "after")}
        for earlier, name in zip([None, *names], names, strict=False):
            after = [earlier] if earlier else task.get("after", [])
            tasks.append(rest | {"name": name, "minutes": minutes // len(names), "after": after})
        ends[task["name"]] = names[-1]
    return document | {"tasks": [task | {"after": [ends.get(name, name) for name in task["after"]]} for task in tasks]}


class _SpanReader:
    def __init__(self) -> None:
        self._first_of: dict[Style, str] = {}
        self._language = "en"

    @property
    def clock(self) -> Clock:
        return Clock(next(iter(self._first_of), "hours"), self._language)

    def read_all(self, given: Any, where: str) -> tuple[Span, ...]:
        is_one = not isinstance(given, list | tuple) or (len(given) == 2 and type(given[0]) in (int, float))
        entries = [] if given is None else [given] if is_one else given
        return tuple(self._read(each, f"{where}[{index}]") for index, each in enumerate(entries))

    def _read(self, given: Any, where: str) -> Span:
        if isinstance(given, str) and (written := lexicon().regex(_WRITTEN).fullmatch(" ".join(given.split()))):
            given = written.groupdict()
        elif isinstance(given, list | tuple) and len(given) == 2:
            given = {"from": given[0], "to": given[1]}
        if not isinstance(given, dict) or given.keys() - {"day", "from", "to"}:
            raise InputError(
                tr(
                    '{where} must be like "9:00-14:00", "Monday 9:00-14:00", or [0, 8] in hours from the start.',
                    where=where,
                )
            )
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
            raise InputError(
                tr("{where} must name a weekday in full, in English or Spanish. Dates are not read.", where=where)
            )
        if first is None or last is None:
            raise InputError(tr("{where} has a time that is not like 9:30, 17:00 or 5 pm.", where=where))
        # "22:00-6:00" runs into the next day, but "9:00-5:00" more likely lacks its pm.
        if last < first <= 12 * 60 and last:
            raise InputError(tr("{where} ends before it starts. Write its times on the 24-hour clock.", where=where))
        self._note("day" if day is None else "week", where)
        if day is not None and weekday(str(day), "en") is None:
            self._language = next(code for code in lexicon().codes if weekday(str(day), code) is not None)
        return Span(index * DAY + first, index * DAY + last + DAY * (last < first))

    def _note(self, style: Style, where: str) -> None:
        self._first_of.setdefault(style, where)
        if len(self._first_of) > 1:
            both = listed(_HAS_STYLE[kind].format(where=place) for kind, place in self._first_of.items())
            raise InputError(tr("{both}. Write all the times in one way.", both=both))


def _minutes_of(amount: Any, where: str, *, per: int = 60) -> int:
    """From a number of hours, or with `per` 1, of minutes."""
    if isinstance(amount, str) and re.fullmatch(r"\d{1,6}(?:[.,]\d{1,2})?", amount.strip()):
        amount = float(amount.replace(",", "."))
    if type(amount) not in (int, float) or not 0 <= amount * per <= MAX_HOURS * 60:
        raise InputError(tr("{where} must be a number from 0 to {most:,}.", where=where, most=MAX_HOURS * 60 // per))
    if abs(amount * per - round(amount * per)) > 0.01:
        raise InputError(tr("{where} is not a whole number of minutes.", where=where))
    return round(float(amount) * per)


def _merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Whoever is free from 9 to 11 and from 11 to 13 is free from 10 to 12."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return tuple(result)
