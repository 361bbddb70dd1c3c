"""What extracted constraints leave out that has no number: a person, an order, a skill or a denial."""

import re
from collections.abc import Sequence

from cotejar.planning.problem.clock import DAY
from cotejar.planning.problem.constraints import same_name
from cotejar.planning.problem.rules import Problem, Resource
from cotejar.planning.problem.saying import say
from cotejar.planning.reading.mission import Mission, Place, denies, written_orders
from cotejar.planning.results import Assignment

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
            return say(
                "The constraints leave out {}.", "Las condiciones dejan fuera a {}.", mission.as_written(left[0])
            )
    return None


def _is_one_of(name: str, known: Sequence[str]) -> bool:
    words = set(name.split())
    return any(words <= (others := set(same_name(one).split())) or others <= words for one in known)


def _order_left_out(mission: Mission, problem: Problem, named: Sequence[Place[str]]) -> str | None:
    for cue, pairs in written_orders(mission, named):
        for earlier, later in pairs:
            if earlier not in _all_before(problem, later):
                english = "The constraints leave out an order: {} before {}."
                return say(english, "Las condiciones dejan fuera un orden: {} antes de {}.", earlier, later)
        # A task's name may be too short or too common to be found beside the cue.
        here = [one.of for one in named if one.at.start in mission.sentence(cue.start)] or problem.jobs
        if not pairs and not any(job.after and {job.name, *job.after} & {*here} for job in problem.jobs.values()):
            english = 'The constraints leave out an order: "{}".'
            words = mission.quoted(mission.sentence(cue.start))
            return say(english, "Las condiciones dejan fuera un orden: «{}».", words)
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
            english, spanish = 'The constraints leave out {}: "{}".', "Las condiciones dejan fuera a {}: «{}»."
            return say(english, spanish, mission.as_written(at), mission.quoted(sentence))
    return None


def too_lenient(mission: Mission, problem: Problem, schedule: Sequence[Assignment]) -> str | None:
    """Why a schedule may rest on a rule that was left out or a skill that was made up."""
    named = mission.places_of({name: name for name in problem.jobs})
    if doubt := _order_left_out(mission, problem, named) or _crew_left_out(mission, problem, named, schedule):
        return doubt
    for job in problem.jobs.values():
        if not job.needs and not job.participants:
            return say("The constraints let {} be done by nobody.", "Según las condiciones, nadie hace {}.", job.name)
    needed = {need for job in problem.jobs.values() for need in job.needs}
    for name in sorted({row.resource for row in schedule if row.resource}):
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
