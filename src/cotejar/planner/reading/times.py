"""Whose each time of day is, and whether it frees or takes them: by the words, and sure where the draft agrees."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from cotejar.messages import tr
from cotejar.planner.constraints import DAY, day_name, minute_of_day, weekday
from cotejar.planner.reading.grounding import NO_LENGTH, Notes
from cotejar.planner.reading.mission import Clause, Doubt, Enumeration, Measure

_ALL = ""  # the owner of the times that hold for every task


@dataclass(frozen=True, slots=True)
class Timing:
    clause: Clause
    days: tuple[int, ...]
    start: int | None = None
    end: int | None = None
    owner: str = _ALL
    is_free: bool = True
    is_sure: bool = True

    @property
    def is_closed(self) -> bool:
        return (self.start is None) == (self.end is None)

    @property
    def minutes(self) -> set[int]:
        return set(range(self.start or 0, self.end or DAY))


class Times:
    def __init__(self, notes: Notes) -> None:
        self._notes, self._mission = notes, notes.mission
        clauses = self._mission.clauses
        self._every = [end for one in clauses for at in one.mentions if at.times for end in (at, at.until) if end]
        self._has_days = len({day for one in clauses for run in one.days for day in run.names}) > 1
        self._drafted = {*self._drafted_edges()}
        self.timings = [*self._read()] if self._every or self._has_days else []
        for one in self.timings:
            kind = "windows" if one.owner in notes.tasks else "available" if one.is_free else "busy"
            notes.sources[kind if one.owner else "all windows", one.owner].append(one.clause)
        named = [one for one in self.timings if one.is_free and one.days]
        named = [one for one in named if one.owner not in notes.people] or named
        self._days = sorted({day for one in named for day in one.days})
        for one in self.timings:
            if (one.days and not self._days) or _ALL in notes.hours:
                raise Doubt(one.clause.unclear)
        self._measure_shifts()
        latest = max((one.start or 0 for one in self.timings if one.is_free), default=0)
        has_end = any(one.end and one.owner == _ALL and one.is_sure for one in self.timings)
        if self.timings and not has_end and latest + sum(notes.lengths.values()) > DAY:
            notes.may_help.append(tr("The mission doesn't say whether the work can go on past midnight."))

    def _drafted_edges(self) -> Iterator[tuple[str, int | None, int | None, bool]]:
        """Each is an owner, a day, a minute, and whether free time starts there. A whole day has no minute."""
        for owner, item in ({_ALL: self._notes.draft} | self._notes.people | self._notes.tasks).items():
            for kind, span in ((key, one) for key in ("windows", "available", "busy") for one in item.get(key, [])):
                day = weekday(span.get("day", "")) if self._has_days else None
                edges = {side: minute_of_day(str(span[side])) for side in ("from", "to") if side in span}
                for side, at in edges.items():
                    # A draft may copy the 3 of "from 1 to 3".
                    for minute in (at, at + DAY // 2) if at and at < 7 * 60 else (at,):
                        yield owner, day, minute, (side == "from") != (kind == "busy")
                if not edges.get("from") and edges.get("to") in (None, 0, DAY - 1, DAY):
                    yield owner, day, None, kind != "busy"

    def _drafted_ends(self, timing: Timing, owner: str, is_free: bool = True) -> int:
        """How many of its ends the draft has for this owner, on its days."""
        ends = {(timing.start, is_free), (timing.end, not is_free)} - {(None, True), (None, False)} or {(None, is_free)}
        days = timing.days or [None]
        return sum(all({(owner, day, *end), (owner, None, *end)} & self._drafted for day in days) for end in ends)

    def _read(self) -> Iterator[Timing]:
        used, spans = set[int](), defaultdict[Clause, list[tuple[Measure, Timing]]](list)
        for clause in self._mission.clauses:
            for time in (one for one in clause.mentions if one.times):
                run = self._days_of(clause, time)
                used |= {run.start} if run else set()
                spans[clause].append((time, self._span(clause, time, tuple(run.names) if run else ())))
        state: tuple[bool | None, bool] = None, False
        for clause in self._mission.clauses:
            state = self._state(clause, state if clause.siblings[0] is not clause else (None, False))
            days = [(None, Timing(clause, tuple(run.names))) for run in clause.days if run.start not in used]
            for written, timing in (*spans[clause], *days):
                read = self._of_work(timing) if self._is_of_work(timing) else self._of_people(timing, *state)
                if not read:
                    raise Doubt(self._mission.left_out(clause, written) if written else clause.unclear)
                yield from read

    def _days_of(self, clause: Clause, time: Measure) -> Enumeration | None:
        """The nearest in its clause, or else in its sentence, unless those have something else said of them."""
        own = [run for run in reversed(clause.days) if run.start < time.start] + clause.days
        earlier = (one for one in reversed(clause.siblings) if one.at.start < clause.at.start)
        others = (one for one in (*earlier, *clause.siblings) if one.subjects in ([], clause.subjects))
        runs = (one.days[-1] for one in others if one.days and (one.mentions or not clause.says("busy", "free")))
        return own[0] if own else next(runs, None)

    def _span(self, clause: Clause, time: Measure, days: tuple[int, ...]) -> Timing:
        mission = self._mission
        minute = mission.minute_of(time, self._every)
        if time.until:
            if minute < (end := mission.minute_of(time.until, self._every) or DAY):
                return Timing(clause, days, minute, end)
            raise Doubt(mission.left_out(clause, time))
        begins, ends = ("arrives", "leaves") if clause.subjects else ("opens", "closes")
        by_verb = {is_start for cue, is_start in ((begins, True), (ends, False)) if clause.says(cue)}
        by_word = {is_start for cue, is_start in (("since", True), ("by", False)) if mission.follows(cue, time.start)}
        # "Doesn't arrive until 10" is said of the time before. "Must start by 10" fits no constraint.
        is_wait = clause.denies and by_word == {False} and clause.says("arrives", "opens")
        is_odd = clause.says("arrives") if not clause.subjects else clause.denies and by_verb
        if not is_wait and (len(by_verb | by_word) != 1 or is_odd):
            raise Doubt(mission.left_out(clause, time))
        return Timing(clause, days, minute) if (by_word or by_verb) == {True} else Timing(clause, days, None, minute)

    def _state(self, clause: Clause, before: tuple[bool | None, bool]) -> tuple[bool | None, bool]:
        """Whether its people are free, and whether a word says so. Whoever is at something else is taken as busy."""
        if clause.says("busy"):
            return (None, False) if clause.denies and clause.is_timed and not clause.says("avoid") else (False, True)
        if clause.denies:
            return False, True
        if clause.says("free") or (clause.says("arrives", "leaves") and not any(one.until for one in clause.mentions)):
            return True, True
        if clause.stems:
            return False, False
        if clause.says("except") and before[0] is not None:
            return not before[0], before[1]
        return (True, False) if clause.says("is") else before

    def _is_of_work(self, timing: Timing) -> bool:
        clause, notes = timing.clause, self._notes
        is_a_window = any(self._drafted_ends(timing, task) for task in clause.tasks)
        if is_a_window or not clause.subjects or (clause.says("all") and not clause.people):
            return True
        # As in "find an hour for Eva and Tom, from 9 to 12".
        is_asked = any(one.subjects and one in notes.timing for one in clause.siblings)
        return is_asked and (clause in notes.timing or not (clause.people or clause.says("busy", "free", "is")))

    def _of_people(self, timing: Timing, is_free: bool | None, is_said: bool) -> list[Timing]:
        read = []
        for name in timing.clause.subjects:
            owners = [name, _ALL] if len(self._notes.people) == len(timing.clause.subjects) else [name]
            ends = {way: max(self._drafted_ends(timing, one, way) for one in owners) for way in (True, False)}
            drafted = [way for way in ends if 0 < ends[way] >= ends[not way]]
            way = drafted[0] if is_free is None and len(drafted) == 1 and not timing.clause.denies else is_free
            is_sure = way in drafted
            if way is None or not (is_sure or (is_said and not drafted and not (way and self._has_days))):
                return []
            read.append(replace(timing, owner=name, is_free=way, is_sure=is_sure))
        return read

    def _of_work(self, timing: Timing) -> list[Timing]:
        clause, notes, sentence = timing.clause, self._notes, timing.clause.siblings
        tasks = self._mission.tasks_near(clause) if notes.mission.tasks[1:] else []
        if clause.denies or clause.says("busy"):
            if timing.is_closed:
                return []
            timing = replace(timing, start=timing.end, end=timing.start)
        if timing.start is timing.end is None:
            return [replace(timing, owner=task, is_sure=False) for task in tasks * self._has_days] or [timing]
        # "The hall is being waxed from 10 to 12" gives no hours to work in.
        is_hours = any(one.says("hours_of_work", "opens") or one.tasks or one in notes.timing for one in sentence)
        if timing.is_closed and clause.stems and not is_hours:
            return []
        drafted = [one for one in (_ALL, *notes.tasks, *notes.people) if self._drafted_ends(timing, one)]
        if own := [replace(timing, owner=task) for task in tasks or notes.tasks if task in drafted]:
            return own + [replace(timing, is_sure=False)] * (len(own) < len(tasks or notes.tasks))
        is_sure = _ALL in drafted or bool(notes.people and notes.people.keys() <= {*drafted})
        own = [replace(timing, owner=task) for task in tasks * is_sure]
        return [*own, replace(timing, is_sure=is_sure and not tasks)]

    def _measure_shifts(self) -> None:
        """A task with no length lasts as long as its one window."""
        notes = self._notes
        for task in (one for one in notes.tasks if one not in notes.lengths):
            own = [one for one in self.timings if one.start is not None and one.end and one.is_sure]
            own = [one for one in own if one.owner in (task, _ALL) and task in self._mission.tasks_near(one.clause)]
            if len(own) != 1 or own[0].clause.says("between") or len(own[0].days or self._days) > 1:
                raise Doubt(NO_LENGTH.format(task=task))
            notes.give_length(task, len(own[0].minutes), own[0].clause)

    def windows(self, is_strict: bool) -> list[str]:
        """For every task. Nobody means work to start at midnight because no hour was given for it."""
        starts = [one.start for one in self.timings if one.start is not None and one.is_free]
        starts = starts or [at for one in self.timings if not one.is_free and (at := one.start or one.end)]
        if is_strict and self.timings and not starts:
            raise Doubt(tr("The mission doesn't say when the work can start."))
        early = set(range(min(starts, default=0) if is_strict else 0))
        allowed = self._allowed(_ALL, is_strict) or {day: set(range(DAY)) for day in self._days or [0]}
        return self._written({day: minutes - early for day, minutes in allowed.items()})

    def free(self, owner: str, is_strict: bool) -> list[str]:
        return self._written(self._allowed(owner, is_strict))

    def busy(self, owner: str, is_strict: bool) -> list[str]:
        own = [one for one in self.timings if one.owner == owner and not one.is_free and (one.is_sure or is_strict)]
        days = {day: [one.minutes for one in own if day in (one.days or [day])] for day in self._days or [0]}
        return self._written({day: set().union(*minutes) for day, minutes in days.items()})

    def _allowed(self, owner: str, is_strict: bool) -> dict[int, set[int]]:
        """The spans of one sentence add up, unless they overlap. All else narrows them."""
        own = [one for one in self.timings if one.owner == owner and one.is_free]
        if not own or not (is_strict or all(one.is_sure for one in own)):
            return {}
        allowed = {}
        for day in self._days or [0]:
            today, minutes = [one for one in own if day in (one.days or [day])], set(range(DAY))
            for _, group in groupby((one for one in today if one.is_closed), key=lambda one: one.clause.sentence):
                spans = set[int]()
                for one in group:
                    spans = spans & one.minutes or spans | one.minutes
                minutes &= spans
            minutes = minutes.intersection(*(one.minutes for one in today if not one.is_closed))
            if not minutes:
                raise Doubt(today[-1].clause.unclear)
            # Someone who is free on Monday may be free on Tuesday too.
            if today or (not is_strict and owner in self._notes.people and not own[0].clause.says("only")):
                allowed[day] = minutes
        if not allowed:
            raise Doubt(own[0].clause.unclear)
        return allowed

    def _written(self, days: dict[int, set[int]]) -> list[str]:
        """As a constraints file has them."""
        spans: list[str] = []
        for day, minutes in days.items() if self.timings else ():
            starts = sorted(one for one in minutes if one - 1 not in minutes)
            ends = sorted(one + 1 for one in minutes if one + 1 not in minutes)
            name = f"{day_name(day, self._mission.language)} " if self._days else ""
            spans += (f"{name}{a // 60}:{a % 60:02}-{b // 60}:{b % 60:02}" for a, b in zip(starts, ends, strict=True))
        return spans
