"""From the notes on a mission to constraints, on the strict reading or the lenient one."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby
from typing import Any

from cotejar.messages import tr
from cotejar.planner.constraints import without_blanks
from cotejar.planner.problem import DAY, day_name, hours, time_of_day
from cotejar.planner.reading.interview.notes import Chore, Notes, Person, Timing
from cotejar.planner.reading.interview.written_spans import Unclear, WrittenSpan, on_the_clock

Document = dict[str, Any]
_MOST_PARTS = 12


class Reading:
    def __init__(self, notes: Notes, *, is_strict: bool) -> None:
        self._notes, self._mission, self._is_strict = notes, notes.mission, is_strict
        common = notes.spans(of_people=False)
        self._hours = [on_the_clock(self._mission, span, []) for span in common if span.is_closed]
        self._days: list[int | None] = [*sorted({day for _, day in self._mission.days})] or [None]
        everyone = [*notes.people.values()]
        self._people = [one for one in everyone if not is_strict or self._is_surely_there(one, everyone)]
        self._skills: dict[Person, list[str]] = {person: [] for person in self._people}

    def document(self) -> Document:
        if self._is_strict and all(person.is_thing for person in self._notes.people.values()):
            self._people.append(Person("alguien" if self._mission.is_spanish else "someone"))
            self._skills[self._people[-1]] = []
        tasks = [self._task(chore) for chore in self._notes.chores]
        resources = [self._resource(person) for person in self._people]
        document: Document = without_blanks({"resources": resources, "tasks": tasks, "windows": self._windows()})
        return document

    def _is_surely_there(self, person: Person, everyone: list[Person]) -> bool:
        if person.minutes is not None or person.timings or person.is_thing:
            return True
        if any(person in chore.doers for chore in self._notes.chores):
            return True
        return (person.is_at_hand or any(person.skills.values())) and not any(one.minutes for one in everyone)

    def _kept(self, limits: dict[Any, bool]) -> list[Any]:
        return [limit for limit, is_sure in limits.items() if is_sure or self._is_strict]

    def _task(self, chore: Chore) -> Document:
        doers, windows = self._kept(chore.doers), self._allowed(chore.timings)
        minutes = chore.minutes or self._length_of_shift(chore)
        is_unattended = chore.is_wait and not (self._is_strict or doers or any(chore.needs.values()))
        needs = [] if is_unattended else [*self._needs(chore, doers)]
        return {
            "name": chore.name,
            "needs": needs,
            "participants": [person.name for person in doers],
            **_length(minutes),
            "windows": self._written(windows),
            "after": [earlier.name for earlier in self._kept(chore.after)],
        }

    def _length_of_shift(self, chore: Chore) -> int:
        span = chore.timings[0].spans[0]
        if span.day is None and self._days[1:]:
            raise self._notes.unclear(chore.stated.start)
        return len(self._minutes(span, span.day))

    def _needs(self, chore: Chore, doers: list[Person]) -> Iterator[str]:
        """Each is named for its skill, or for the task where fewer can do it than have the skill."""
        workers = [one for one in self._people if not one.is_thing]
        fit = [one for one in workers if one not in self._kept(chore.barred)]
        fit = [one for one in fit if one in chore.able] if chore.able and self._is_strict else fit
        is_staffed = False
        for need in self._kept(chore.needs):
            holders = [
                one
                for one in self._people
                if one.skills.get(need) or (not self._is_strict and (need in one.skills or one in chore.able))
            ]
            if any(one.is_thing for one in holders):
                yield from [self._given(need, holders)] * self._is_strict
                continue
            is_staffed, able = True, [one for one in holders if one in fit]
            met = len([one for one in doers if one in holders or not self._is_strict])
            yield from [self._given(need if able == holders else f"{need}: {chore.name}", able)] * (chore.crew - met)
        if not is_staffed and workers and chore.crew > len(doers):
            anyone = "trabajo" if self._mission.is_spanish else "work"
            yield from [self._given(anyone if fit == workers else chore.name, fit)] * (chore.crew - len(doers))

    def _given(self, skill: str, people: Iterable[Person]) -> str:
        for person in people:
            self._skills[person] += [skill] * (skill not in self._skills[person])
        return skill

    def _resource(self, person: Person) -> Document:
        free = [one for one in person.timings if one.is_free]
        # In "works from 9 to 14, with lunch from 12 to 13", one of the two was misread.
        closed = [one for one in free if all(span.is_closed for span in one.spans)]
        for one, other in combinations(closed, 2):
            if self._all_minutes(one) & self._all_minutes(other):
                raise self._notes.unclear(other.spans[0].position)
        busy = {at for one in self._timings(person.timings) if not one.is_free for at in self._all_minutes(one)}
        return {
            "name": person.name,
            "skills": self._skills[person],
            **({} if person.minutes is None else _length(person.minutes)),
            "available": self._written(self._allowed(free, may_add=True)),
            "busy": self._written(busy),
        }

    def _windows(self) -> list[Any]:
        notes = self._notes
        spans = notes.spans(of_people=True)
        if not spans:
            return [[0, hours(notes.deadline)]] if notes.deadline else []
        starts = [on_the_clock(self._mission, span, self._hours)[0] for span in spans if span.start]
        if notes.deadline or (self._is_strict and not starts):
            whole = range(len(self._mission.plain))
            raise Unclear(self._mission, whole, tr("doesn't say when the work can start"))
        # Nobody means work to start at midnight because no hour was given for it.
        first = (
            min(starts)
            if self._is_strict and not any(span.start for one in notes.timings if one.is_free for span in one.spans)
            else 0
        )
        days = {(day or 0) * DAY + minute for day in self._days for minute in range(first, DAY)}
        return self._written(days & (self._allowed(notes.timings) or days))

    def _timings(self, timings: list[Timing]) -> list[Timing]:
        return [one for one in timings if one.is_sure or self._is_strict]

    def _allowed(self, timings: list[Timing], *, may_add: bool = False) -> set[int]:
        """In minutes of the week. Times that overlap narrow each other; with `may_add`, those that don't add up."""
        timings, allowed = self._timings(timings), set[int]()
        free = [self._all_minutes(one) for one in timings if one.is_free]
        dated = [
            minutes
            for one, minutes in zip((one for one in timings if one.is_free), free, strict=True)
            if one.spans[0].day is not None
        ]
        for day in self._days if timings else ():
            whole = today = set(range((day or 0) * DAY, (day or 0) * DAY + DAY))
            if dated and not any(minutes & whole for minutes in dated):
                continue
            for minutes in filter(None, (minutes & whole for minutes in free)):
                if not (today & minutes or may_add):
                    raise self._notes.unclear(timings[-1].spans[0].position)
                today = today & minutes or today | minutes
            allowed |= today
        allowed -= {at for one in timings if not one.is_free for at in self._all_minutes(one)}
        if timings and not allowed:
            raise self._notes.unclear(timings[-1].spans[0].position)
        return allowed

    def _all_minutes(self, timing: Timing) -> set[int]:
        """ "From 10, and until 14" is one stretch, where "before 10 and after 14" is two."""
        parts = [
            {at for day in (self._days if span.day is None else [span.day]) for at in self._minutes(span, day)}
            for span in timing.spans
        ]
        is_open = all(span.is_open for span in timing.spans)
        return (is_open and timing.is_free and set.intersection(*parts)) or set.union(*parts)

    def _minutes(self, span: WrittenSpan, day: int | None) -> range:
        return range(*((day or 0) * DAY + edge for edge in on_the_clock(self._mission, span, self._hours)))

    def _written(self, minutes: set[int]) -> list[str]:
        spans = []
        for (day, _), run in groupby(enumerate(sorted(minutes)), key=lambda pair: (pair[1] // DAY, pair[1] - pair[0])):
            within = [minute % DAY for _, minute in run]
            name = "" if self._days == [None] else f"{day_name(day, 'es' if self._mission.is_spanish else 'en')} "
            spans.append(f"{name}{time_of_day(within[0])}-{time_of_day(within[-1] + 1)}")
        return spans


def handed_over(document: Document) -> Document:
    """With each task that anyone able may do cut into parts, so that it can change hands."""
    tasks, ends = [], {}
    for task in document["tasks"]:
        minutes = round(task.get("hours", 0) * 60 + task.get("minutes", 0))
        size = next((size for size in (15, 30, 60) if minutes % size == 0 and minutes <= size * _MOST_PARTS), minutes)
        names = [f"{task['name']} #{part}" for part in range(math.ceil(minutes / size) if task.get("needs") else 1)]
        rest = {key: value for key, value in task.items() if key not in ("hours", "after")}
        for earlier, name in zip([None, *names], names, strict=False):
            tasks.append(
                rest
                | {
                    "name": name,
                    "minutes": minutes // len(names),
                    "after": [earlier] if earlier else task.get("after", []),
                }
            )
        ends[task["name"]] = names[-1]
    return document | {"tasks": [task | {"after": [ends.get(name, name) for name in task["after"]]} for task in tasks]}


def _length(minutes: int) -> Document:
    return {"minutes": minutes} if minutes % 30 or 0 < minutes < 60 else {"hours": hours(minutes)}
