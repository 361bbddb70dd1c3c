"""Whether extracted constraints say what the mission says. Grounding finds each value somewhere in the text; this
asks that it stand by its owner's name, and that no quantity of the text be left over.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from cotejar.planning.problem.clock import DAY, duration, minute_of_day, time_of_day, weekday
from cotejar.planning.problem.constraints import same_name
from cotejar.planning.problem.rules import Problem, Resource
from cotejar.planning.problem.saying import say
from cotejar.planning.reading.mission import Mention, Mission
from cotejar.planning.reading.written_times import denies, frees_from

_IS_A_TOTAL = re.compile(r"\b(?:in all|total|altogether|between them|combined|entre tod[oa]s)\b")
_ORDER = re.compile(
    r"\b(?:before|after|then|first|until|once|antes|despues|luego|primero|tras)\b(?! (?:de )?(?:las? )?\d)"
)
_OFFER = re.compile(
    r"\b(?:can(?! (?:only )?be\b)|has|have|gives?|knows?|does|helps?|puede|tiene|sabe|hace|lleva|ayuda)\b"
)


class _Fact(NamedTuple):
    owner: str  # empty for the mission as a whole
    minutes: int
    is_time: bool = False
    day: int | None = None
    # Whether a resource's free time starts here, or ends. None for what is no resource's time.
    frees: bool | None = None


def unaccounted(mission: Mission, document: dict[str, Any], problem: Problem) -> str | None:
    """Why no verdict can rest on these constraints, if there is a reason."""
    named = {name for _, _, name in mission.names}
    facts = Counter(fact if fact.owner in named else fact._replace(owner="") for fact in _facts(document))
    # A quantity with many names by it, or none, gets what the others have left.
    for mention in sorted(mission.mentions, key=lambda mention: len(mission.owners(mention)) or math.inf):
        if not _accounts_for(mention, mission, facts, problem):
            quantity = mission.plain[mention.start : mention.end]
            around = " ".join(mission.plain[max(0, mention.start - 20) : mention.end + 20].split())
            return say(
                'The constraints leave out or misread the "{}" of "…{}…".',
                "Las condiciones omiten o leen mal el «{}» de «…{}…».",
                quantity,
                around,
            )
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


def too_lenient(mission: Mission, problem: Problem, working: set[str]) -> str | None:
    """Why a schedule that uses `working` may rest on a rule that was left out or a skill that was made up."""
    if not any(job.after for job in problem.jobs.values()) and len(problem.jobs) > 1 and _ORDER.search(mission.plain):
        return say(
            "The mission speaks of an order, and the constraints have none.",
            "La misión habla de un orden, y las condiciones no.",
        )
    for job in problem.jobs.values():
        if not job.needs and not job.participants:
            return say("The constraints let {} be done by nobody.", "Según las condiciones, nadie hace {}.", job.name)
    needed = {need for job in problem.jobs.values() for need in job.needs}
    for name in sorted(working):
        resource = problem.resources[name]
        places = [start for start, _, found in mission.names if found == same_name(name)]
        sentences = [mission.text_of(mission.sentence(start)) for start in places]
        if resource.minutes is None and any(other.minutes is not None for other in problem.resources.values()):
            return say(
                "The schedule uses {}, whose hours the mission doesn't give.",
                "El horario cuenta con {}, cuyas horas no da la misión.",
                name,
            )
        for skill in needed.intersection(resource.skills):
            if not any(same_name(skill)[:5] in _without_names(sentence, problem) for sentence in sentences):
                return say(
                    "No sentence of the mission gives {} the skill {}.",
                    "Ninguna frase de la misión atribuye a {} la habilidad {}.",
                    name,
                    skill,
                )
        if any(_is_denied(mission, start, resource) for start in places):
            return say(
                "The schedule uses {}, of whom the mission denies something that the constraints don't hold.",
                "El horario cuenta con {}, de quien la misión niega algo que las condiciones no recogen.",
                name,
            )
    return None


def too_strict(mission: Mission, problem: Problem) -> str | None:
    """Why a proof that the mission can't be done may rest on a helper who was left out."""
    tasks = set(map(same_name, problem.jobs))
    for skill in sorted({need for job in problem.jobs.values() for need in job.needs}):
        holders = {same_name(name) for name, one in problem.resources.items() if skill in one.skills}
        for sentence in mission.sentences:
            words = mission.text_of(sentence)
            named = {name for start, _, name in mission.names if start in sentence}
            offered = same_name(skill)[:5] in _without_names(words, problem) and _OFFER.search(words)
            if offered and not denies(words) and named.isdisjoint(tasks | holders):
                return say(
                    'The constraints give {} to nobody in "{}".',
                    "Las condiciones no dan {} a nadie de «{}».",
                    skill,
                    " ".join(words.split())[:80],
                )
    return None


def _without_names(sentence: str, problem: Problem) -> str:
    """The "light" of "Doctor Light" is nobody's skill."""
    for name in (*problem.jobs, *problem.resources):
        if " " in name and name.istitle():
            sentence = sentence.replace(same_name(name), " ")
    return sentence


def _is_denied(mission: Mission, position: int, resource: Resource) -> bool:
    """Whether the sentence there denies something, other than times that the constraints have as busy."""
    sentence = mission.sentence(position)
    if not denies(mission.text_of(sentence)):
        return False
    if any(one.times and one.start in sentence for one in mission.mentions):
        return not resource.busy
    days = [day for start, day in mission.days if start in sentence]
    return not days or not all(any(start <= day * DAY <= end - DAY for start, end in resource.busy) for day in days)


def _accounts_for(mention: Mention, mission: Mission, facts: Counter[_Fact], problem: Problem) -> bool:
    """Strikes out the facts that the mention states."""
    owners, days = mission.owners(mention), mission.days_of(mention)
    is_total = bool(_IS_A_TOTAL.search(mission.plain, max(0, mention.start - 15), mention.end + 20))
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
