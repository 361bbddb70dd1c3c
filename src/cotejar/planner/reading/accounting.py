"""Whether extracted constraints say what the mission says. Grounding finds each value somewhere in the text; this
asks that it stand by its owner's name, and that no quantity that bears on the work be left over."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cotejar.messages import joined, tr
from cotejar.planner.constraints import same_name
from cotejar.planner.problem import DAY, Problem, Resource, duration, minute_of_day, time_of_day, weekday
from cotejar.planner.reading.mission import ANYONE, Mention, Mission, Place, denies, frees_from, stems, written_orders
from cotejar.planner.results import Assignment

# The numbers of a mission that have no bearing on its plan, such as a price or a room's.

_OF_ANOTHER_SCALE = re.compile(r"\W*(?:years?|anos?)\b")
_LIMITS = re.compile(
    r"\b(?:at (?:most|least)|(?:more|fewer|less) than|up to|max\w*|min\w*|only|just|within|by|before|after|until|every"
    r"|como (?:mucho|maximo|minimo)|al menos|(?:mas|menos|antes|despues) de|solo|hasta|entre|cada)(?: of| de)? $"
)
_COUNTS_WORK = frozenset(stems("times veces tasks jobs tareas trabajos shifts turnos sessions sesiones breaks"))
_MULTIPLIES = re.compile(r"\b(?:each|apiece|per|cada|por (?!la|lo|el|favor)\w+|at (?:a time|once)|a la vez)\b")
_ELIDES_A_UNIT = 16


def is_an_aside(mission: Mission, number: Mention, needs: Iterable[str]) -> bool:
    """Not if it may be a length, a time or a limit, count workers, or multiply a length."""
    if number.count is None or number.times:
        return bool(_OF_ANOTHER_SCALE.match(mission.plain, number.end))
    sentence, item = mission.sentence(number.start), mission.item(number.start)
    counted = stems(mission.plain[number.end : item.stop])[:2]
    has_lengths = any(mission.is_a_length(one) and one.start in sentence for one in mission.mentions)
    follows_a_name = any(0 <= number.start - end < _ELIDES_A_UNIT for _, end, _ in mission.names)
    return not (
        _LIMITS.search(mission.plain, item.start, number.start)
        or not {*ANYONE, *_COUNTS_WORK, *(stem for need in needs for stem in stems(need))}.isdisjoint(counted)
        or (has_lengths and _MULTIPLIES.search(mission.text_of(sentence)))
        or (follows_a_name and counted in ([], stems("left"), stems("more"), stems("libres")))
    )


def passed_over(mission: Mission, asides: Iterable[range]) -> tuple[str, ...]:
    """A warning that quotes them, since what the user meant by them can't be known."""
    quoted = [tr('"{words}"', words=mission.quoted(one)) for one in sorted(set(asides), key=lambda one: one.start)]
    return (tr("Taken to have no bearing on the plan: {words}.", words=joined(", ", quoted)),) if quoted else ()


# Whether extracted constraints say what the mission says. Grounding finds each value somewhere in the text;
# this asks that it stand by its owner's name, and that no quantity that bears on the work be left over.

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
            return tr(
                'The constraints leave out or misread the "{value}" of "{words}".',
                value=mission.as_written(range(mention.start, mention.end)),
                words=mission.quoted(mission.item(mention.start)),
            )
        asides.append(mission.item(mention.start))
    for fact in +facts:
        value = tr("the time {time}", time=time_of_day(fact.minutes)) if fact.is_time else duration(fact.minutes)
        owner = fact.owner or tr("the tasks")
        return tr(
            "The constraints give {owner} {value}, which the mission doesn't say there.", owner=owner, value=value
        )
    used = {weekday(span["day"]) for _, item in _items(document) for _, span in _spans(item) if "day" in span}
    if used != {day for _, day in mission.days}:
        return tr("The constraints and the mission don't name the same weekdays.")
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


# What extracted constraints leave out that has no number: a person, an order, a skill or a denial.

_OFFER = re.compile(
    r"\b(?:can(?! (?:only )?be\b)|has|have|gives?|knows?|does|helps?|puede|tiene|sabe|hace|lleva|ayuda)\b"
)
_MAY = re.compile(r"\b(?:can|could|may|able|knows?|or|either|optional|pueden?|saben?|o|opcional)\b")
_TAKES_PART = re.compile(
    r"\b(?:must|(?:has|have|needs?) to|attends?|joins?|comes?|takes? part|together|is (?:needed|required)|debe|deben"
    r"|tienen? que|asisten?|vienen?|participan?|junt[oa]s)\b"
)
_JOINED = re.compile(r"\b(?:with|con|needs|requires|necesita a|requiere a|invite|invita a) $")


def name_left_out(mission: Mission, problem: Problem) -> str | None:
    """In "Ana, Luis and Eva, 2 hours each", leaving Eva out leaves no number over."""
    busy = {name for job in problem.jobs.values() for name in job.participants}
    known = [*problem.jobs, *(name for name, one in problem.resources.items() if one.skills or name in busy)]
    for names in mission.lists_of_names():
        left = [at for at in names if not _is_one_of(mission.text_of(at), known)]
        if 0 < len(left) < len(names):
            return tr("The constraints leave out {name}.", name=mission.as_written(left[0]))
    return None


def _is_one_of(name: str, known: Sequence[str]) -> bool:
    words = set(name.split())
    return any(words <= (others := set(same_name(one).split())) or others <= words for one in known)


def _order_left_out(mission: Mission, problem: Problem, named: Sequence[Place[str]]) -> str | None:
    for cue, pairs in written_orders(mission, named):
        for earlier, later in pairs:
            if earlier not in _all_before(problem, later):
                return tr("The constraints leave out an order: {earlier} before {later}.", earlier=earlier, later=later)
        # A task's name may be too short or too common to be found beside the cue.
        here = [one.of for one in named if one.at.start in mission.sentence(cue.start)] or problem.jobs
        if not pairs and not any(job.after and {job.name, *job.after} & {*here} for job in problem.jobs.values()):
            words = mission.quoted(mission.sentence(cue.start))
            return tr('The constraints leave out an order: "{words}".', words=words)
    return None


def _all_before(problem: Problem, task: str) -> set[str]:
    found, waiting = set[str](), [task]
    while waiting:
        earlier = set(problem.jobs[waiting.pop()].after) - found
        found |= earlier
        waiting += earlier
    return found


def _crew_left_out(
    mission: Mission, problem: Problem, named: Sequence[Place[str]], schedule: Sequence[Assignment]
) -> str | None:
    """Someone who is said to do a task, and whom the schedule doesn't put on it."""
    resources = {same_name(name): one for name, one in problem.resources.items()}
    places = {range(start, end) for start, end, name in mission.names if name in resources}
    places |= {at for at in mission.proper_names() if not _is_one_of(mission.text_of(at), [*problem.jobs, *resources])}
    for at in sorted(places, key=lambda at: at.start):
        sentence, item = mission.sentence(at.start), mission.item(at.start)
        resource, said = resources.get(mission.text_of(at)), mission.plain[at.stop : sentence.stop]
        is_told = _TAKES_PART.match(re.sub(r"^ (?:also |tambien |will )?", "", said))
        is_told = is_told or _JOINED.search(mission.plain, item.start, at.start)
        here = [one for one in named if one.at.start in sentence]
        nearest = min(here, key=lambda one: (one.at.start not in item, abs(one.at.start - at.start)), default=None)
        tasks = [nearest.of] if nearest else [*problem.jobs] * bool(is_told)
        is_able = resource and any(set(problem.jobs[task].needs) & set(resource.skills) for task in tasks)
        is_open = _MAY.search(mission.text_of(sentence)) or denies(mission.text_of(item))
        is_a_task = nearest and nearest.at == at
        if not tasks or is_a_task or not (is_told or (resource and not is_able and not is_open)):
            continue
        if not any(resource and row.resource == resource.name and row.task in tasks for row in schedule):
            return tr(
                'The constraints leave out {name}: "{words}".',
                name=mission.as_written(at),
                words=mission.quoted(sentence),
            )
    return None


def too_lenient(mission: Mission, problem: Problem, schedule: Sequence[Assignment]) -> str | None:
    """Why a schedule may rest on a rule that was left out or a skill that was made up."""
    named = mission.places_of({name: name for name in problem.jobs})
    if doubt := _order_left_out(mission, problem, named) or _crew_left_out(mission, problem, named, schedule):
        return doubt
    for job in problem.jobs.values():
        if not job.needs and not job.participants:
            return tr("The constraints let {task} be done by nobody.", task=job.name)
    needed = {need for job in problem.jobs.values() for need in job.needs}
    for name in sorted({row.resource for row in schedule if row.resource}):
        resource = problem.resources[name]
        places = [start for start, _, found in mission.names if found == same_name(name)]
        sentences = [mission.text_of(mission.sentence(start)) for start in places]
        if resource.minutes is None and any(other.minutes is not None for other in problem.resources.values()):
            return tr("The schedule uses {name}, whose hours the mission doesn't give.", name=name)
        for skill in needed.intersection(resource.skills):
            if not any(same_name(skill)[:5] in _without_names(sentence, problem) for sentence in sentences):
                return tr("No sentence of the mission gives {name} the skill {skill}.", name=name, skill=skill)
        if any(_is_denied(mission, start, resource) for start in places):
            return tr(
                "The schedule uses {name}, of whom the mission denies something that the constraints don't hold.",
                name=name,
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
                return tr(
                    'The constraints give {skill} to nobody in "{words}".',
                    skill=skill,
                    words=" ".join(words.split())[:80],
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
