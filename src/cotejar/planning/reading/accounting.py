"""Whether extracted constraints say what the mission says. Grounding finds each value somewhere in the text; this
asks that it stand by its owner's name, and that no quantity that bears on the work be left over.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from cotejar.planning.problem.clock import DAY, duration, minute_of_day, time_of_day, weekday
from cotejar.planning.problem.constraints import same_name
from cotejar.planning.problem.rules import Problem
from cotejar.planning.problem.saying import say
from cotejar.planning.reading.asides import is_an_aside
from cotejar.planning.reading.mission import Mention, Mission, frees_from

_DEMANDS = re.compile(r"\b(?:needs?|takes?|requires?|necesitan?|falta|requieren?|piden?|entre) $")


class _Fact(NamedTuple):
    owner: str  # empty for the mission as a whole
    minutes: int
    is_time: bool = False
    day: int | None = None
    # Whether a resource's free time starts here, or ends. None for what is no resource's time.
    frees: bool | None = None


def unaccounted(mission: Mission, document: dict[str, Any], problem: Problem, asides: list[range]) -> str | None:
    """Why no verdict can rest on these constraints, if there is a reason. `asides` gets what has no bearing."""
    named = {name for _, _, name in mission.names}
    facts = Counter(fact if fact.owner in named else fact._replace(owner="") for fact in _facts(document))
    # A quantity with many names by it, or none, gets what the others have left.
    for mention in sorted(mission.mentions, key=lambda mention: len(mission.owners(mention)) or math.inf):
        if _accounts_for(mention, mission, facts, problem):
            continue
        if not is_an_aside(mission, mention, [need for job in problem.jobs.values() for need in job.needs]):
            return say(
                'The constraints leave out or misread the "{}" of "{}".',
                "Las condiciones omiten o leen mal el «{}» de «{}».",
                mission.as_written(range(mention.start, mention.end)),
                mission.quoted(mission.item(mention.start)),
            )
        asides.append(mission.item(mention.start))
    for fact in +facts:
        value = say("the time {}", "la hora {}", time_of_day(fact.minutes)) if fact.is_time else duration(fact.minutes)
        owner = fact.owner or say("the tasks", "las tareas")
        return say(
            "The constraints give {} {}, which the mission doesn't say there.",
            "Las condiciones dan a {} {}, y la misión no lo dice ahí.",
            owner,
            value,
        )
    used = {weekday(span["day"]) for _, item in _items(document) for _, span in _spans(item) if "day" in span}
    if used != {day for _, day in mission.days}:
        return say(
            "The constraints and the mission don't name the same weekdays.",
            "Las condiciones y la misión no nombran los mismos días.",
        )
    return None


def _accounts_for(mention: Mention, mission: Mission, facts: Counter[_Fact], problem: Problem) -> bool:
    """Strikes out the facts that the mention states."""
    owners, days = mission.owners(mention), mission.days_of(mention)
    is_total = mission.is_a_total(mention)
    tasks, frees = set(map(same_name, problem.jobs)), frees_from(mission, mention)
    fitting = [
        fact
        for fact in +facts
        if fact.minutes in (mention.times if fact.is_time else mention.minutes)
        and (fact.day is None or not days or fact.day in days)
        and (fact.frees is None or frees in (None, fact.frees))
        and not (is_total and fact.owner in tasks and len(owners & tasks) != 1 and len(tasks) > 1)
    ]
    stated = [fact for fact in fitting if fact.owner in owners] or [
        fact for fact in fitting if not (owners and fact.owner)
    ]
    # Where one span ends as the next starts, each has its own mention.
    facts.subtract({fact._replace(frees=None): fact for fact in stated}.values())
    if not stated and mention.count and _DEMANDS.search(mission.plain, max(0, mention.start - 20), mention.start):
        return any(len(job.needs) + len(job.participants) == mention.count for job in problem.jobs.values())
    return bool(stated) or _is_a_summary(mention, problem, is_total)


def _is_a_summary(mention: Mention, problem: Problem, is_total: bool) -> bool:
    """Such as "three villains" or "6 hours in all"."""
    if not is_total:
        return mention.count in (len(problem.jobs), len(problem.resources)) and not mention.times
    jobs = problem.jobs.values()
    totals = {sum(job.minutes for job in jobs), sum(resource.minutes or 0 for resource in problem.resources.values())}
    totals |= {sum(job.minutes for job in jobs if need in job.needs) for other in jobs for need in other.needs}
    return not totals.isdisjoint(mention.minutes)


def _items(document: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "", document
    yield from ((same_name(item["name"]), item) for key in ("resources", "tasks") for item in document.get(key, ()))


def _spans(item: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    return [(kind, span) for kind in ("windows", "available", "busy") for span in item.get(kind, ())]


def _facts(document: dict[str, Any]) -> Iterator[_Fact]:
    for owner, item in _items(document):
        yield from (_Fact(owner, round(item[key] * per)) for key, per in (("hours", 60), ("minutes", 1)) if key in item)
        for kind, span in _spans(item):
            day = weekday(span["day"]) if "day" in span else None
            for side, edge in ((key, span[key]) for key in ("from", "to") if key in span):
                minute = minute_of_day(str(edge)) if isinstance(edge, str) or day is not None else None
                if minute is None and edge:
                    yield _Fact(owner, round(edge * 60))
                # The ends of a day and the start of a mission go without saying.
                elif minute and minute != DAY:
                    frees = None if kind == "windows" else (kind == "busy") == (side == "to")
                    yield _Fact(owner, minute, True, day, frees)
