"""What each task needs, and who has that."""

import re
from collections.abc import Iterator
from itertools import pairwise

from cotejar.planner.constraints import MAX_NEEDS, same_name
from cotejar.planner.reading.interview.cast import TAKES, name_at
from cotejar.planner.reading.interview.notes import ALL_OF_THEM, SURE, Chore, Notes, Person, Run, without
from cotejar.planner.reading.interview.questions import KIND_OF_NEED, NEED, SKILL
from cotejar.planner.reading.mission import ANYONE, ORDER_CUE, Place, denies, overlap, split_names, stems

DEMAND = re.compile(
    r"\b(?:need\w*|requir\w+|calls? for|only|must|(?:has|have) to|necesit\w+|hacen? falta|requi?er\w+|piden?|exigen?"
    r"|solo|deben?|tienen? que|entre)\b"
)
_BOTH = re.compile(r"\b(?:both|amb[oa]s|l[oa]s dos)\b")
_SAID_OF_ANY = frozenset(stems("takes needs lasts work time today free lleva necesita dura tiene hace trabajo hoy"))
_ENDS_A_PHRASE = re.compile(r"[,.;]| [ye] |$")


async def read_needs(notes: Notes) -> None:
    mission = notes.mission
    for part, chores in [*_parts(notes)]:
        demand = DEMAND.search(mission.plain, part.start, part.stop)
        if len(notes.new_words(part)) <= len(TAKES.findall(mission.text_of(part))) or not (demand or chores):
            continue
        found = mission.locate((await notes.ask(NEED, part)).words, part, near=part.stop)
        if not found or any(overlap(found, run.place) for run in notes.runs):
            continue
        # Of "2 hours of welding", the welding.
        *_, needed = without(found, [one for chore in notes.chores for one in (chore.stated, chore.words)])
        if ORDER_CUE.search(mission.text_of(needed)):
            needed = range(needed.start, min(needed.stop, mission.item(needed.start).stop))
        if not notes.new_words(needed) or ORDER_CUE.search(mission.text_of(needed)):
            continue
        if denies(mission.plain[part.start : needed.start]):
            continue
        written = mission.plain[mission.naming_words(needed)[0].start : needed.stop]
        for name in split_names(re.sub(r"(?:'s(?: time)?)?\W*$", "", written)):
            at = mission.locate(name, needed, near=needed.start)
            if at and (demand or any(_holdings(notes, at))):
                await _read_need(notes, at, dict.fromkeys(chores, True) or _tasks_referred_to(notes, part))


def _tasks_referred_to(notes: Notes, part: range) -> dict[Chore, bool]:
    """By "both" or "each", or by no word at all; each with whether it is sure."""
    chores = [chore for chore in notes.chores if chore.stated.start < part.start] or notes.chores
    words = notes.mission.text_of(part)
    if _BOTH.search(words) and len(chores) != 2:
        return dict.fromkeys(chores, False)
    return dict.fromkeys(chores, bool(ALL_OF_THEM.search(words)) or not chores[1:])


def _parts(notes: Notes) -> Iterator[tuple[range, list[Chore]]]:
    """Each sentence up to its first person, cut where it turns to another task."""
    named = notes.tasks_named()
    for sentence in notes.mission.sentences:
        here = [one for one in named if one.at.start in sentence]
        turns = [
            later.at.start
            for earlier, later in pairwise(here)
            if later.at == later.of.words and earlier.of.stated != later.of.stated
        ]
        for start, stop in pairwise([sentence.start, *turns, sentence.stop]):
            part = range(
                start, min([stop, *(run.place.start for run in notes.runs if start <= run.place.start < stop)])
            )
            own = [chore for chore in notes.chores if start <= chore.stated.start < stop]
            if not notes.subject(start) and part and (own or part.stop == stop):
                yield part, own or _tasks_spoken_of(notes, part, here)


def _tasks_spoken_of(notes: Notes, part: range, here: list[Place[Chore]]) -> list[Chore]:
    """Those before the word that demands, or else the first. In "each shift needs a nurse", none in particular."""
    words, named = notes.mission.text_of(part), [one for one in here if one.at.start in part]
    cue = DEMAND.search(words)
    is_listed = cue and not ORDER_CUE.search(words, 0, cue.start())
    before = [one for one in named if cue and is_listed and one.at.start < part.start + cue.start()]
    chores = list(dict.fromkeys(one.of for one in before or named[:1]))
    return [] if ALL_OF_THEM.search(words) and not chores[1:] else chores


async def _read_need(notes: Notes, at: range, chores: dict[Chore, bool]) -> None:
    mission = notes.mission
    count = next((one for one in mission.mentions if one.count and at.start - 1 <= one.end < at.stop), None)
    if count and count.count and (count.count > MAX_NEEDS or not all(chores.values())):
        return
    at = range(count.end + 1, at.stop) if count else at
    notes.used.append(range(count.start if count else at.start, at.stop))
    need = name_at(mission, at)
    need = next((one for other in notes.chores for one in other.needs if stems(one) == stems(need)), need)
    for chore, is_sure in chores.items():
        chore.crew = int(count.count or 1) if count else chore.crew
        if not ANYONE.issuperset(stems(need)):
            chore.needs[need] = is_sure


def _holdings(notes: Notes, need: range | str) -> Iterator[tuple[Run, range]]:
    """Where the words of a need stand in what is said of someone: all of them, or the first with no other after it."""
    mission = notes.mission
    wanted = stems(mission.text_of(need) if isinstance(need, range) else need)
    names = [one.words for one in notes.chores if one.name.istitle() and " " in one.name]
    names += [run.place for run in notes.runs if not run.people[0].name.islower()]
    for run, stretch in notes.stretches() if wanted else ():
        free = [
            [at for at in mission.places_of_stem(stem, stretch) if not any(overlap(at, one) for one in names)]
            for stem in wanted
        ]
        places = [at for each in free for at in each[:1] if not notes.is_used(at)]
        is_short = free[0] and places == free[0][:1] and _ENDS_A_PHRASE.match(mission.plain, places[0].stop)
        if len(places) == len(wanted) or (is_short and mission.is_spanish):
            yield run, range(min(at.start for at in places), max(at.stop for at in places))


async def read_skills(notes: Notes) -> None:
    needs = dict.fromkeys(need for chore in notes.chores for need in chore.needs)
    holdings = {need: [*_holdings(notes, need)] for need in needs}
    for need, held in holdings.items():
        for run, at in held:
            clause = range(notes.mission.item(at.start).start, at.stop)
            notes.used.append(clause)
            for person in () if denies(notes.mission.text_of(clause)) else run.people:
                person.skills[need] = True
    for need, held in holdings.items():
        if not held and await _is_a_thing(notes, need):
            notes.people.setdefault(same_name(need), Person(need, is_thing=True)).skills[need] = True
            continue
        for run, stretch in notes.stretches():
            others = [one for one in run.people if not any(one in holder.people for holder, _ in held)]
            if others and _may_tell_of_a_skill(notes, run, stretch):
                before = notes.mission.sentence(notes.mission.sentence(stretch.start).start - 1)
                focus = f"{notes.mission.as_written(run.place)}: {need}"
                answer = await notes.ask(SKILL, range(before.start, stretch.stop), focus)
                for person in others if answer.kind != "no" or answer.sureness < SURE else ():
                    person.skills.setdefault(need, False)


async def _is_a_thing(notes: Notes, need: str) -> bool:
    """A tool that nobody is said to have is taken to be there, and a trade is not, so a doubt works both ways."""
    answer = await notes.ask(KIND_OF_NEED, need)
    if answer.sureness < SURE:
        raise notes.unclear(next(chore for chore in notes.chores if need in chore.needs).stated.start)
    return answer.kind == "thing"


def _may_tell_of_a_skill(notes: Notes, run: Run, stretch: range) -> bool:
    items = [item for item in notes.mission.items(stretch) if not notes.is_used(item)]
    return any(not denies(notes.mission.text_of(item)) and item.stop > run.place.stop + 2 for item in items)


def note_unread_trades(notes: Notes) -> None:
    """A word that no fact has used, and that stands both by a task and by a person, may be what the task needs."""
    mission = notes.mission
    said = [range(run.place.stop, stretch.stop) for run, stretch in notes.stretches()]
    of_people = {stem for stretch in said for stem in notes.new_words(stretch)} - _SAID_OF_ANY
    for part, chores in _parts(notes):
        if chores and not of_people.isdisjoint(notes.new_words(part)):
            notes.unread_limits.append(notes.left_out(mission.sentence(part.start)))
