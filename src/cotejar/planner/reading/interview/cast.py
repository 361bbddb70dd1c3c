"""Who is in a mission, and what each of its lengths of time is: a task's, someone's hours or a deadline."""

import re
from dataclasses import replace

from cotejar.planner.constraints import MAX_TASKS, same_name
from cotejar.planner.reading.interview.notes import SURE, Notes, Person, Run, without
from cotejar.planner.reading.interview.questions import LENGTH, NAME
from cotejar.planner.reading.mission import Mention, Mission, overlap, split_names, stems

TAKES = re.compile(r"\b(?:takes?|taking|needs?|lasts?|runs?|llevan?|duran?|tardan?|cuestan?|necesitan?)\b")
_IS_WORK = re.compile(r"\b(?:takes?|taking|needs?|llevan?|tardan?|cuestan?|necesitan?|requieren?) (?:\w+ )?$")
_LINK = re.compile(
    rf",? (?:(?:which|that|que) )?(?:{TAKES.pattern}|is|are|es|son) (?:about |around |un[oa]s )?$|[,:] $| \($"
)
_AND = re.compile(r" (?:and|y|e) ")
_HAS = re.compile(r"\b(?:has|have|work|spare|give|tienen?|disponen? de|quedan?|trabajar?) (?:\w+ |at most |up to )?$")
_EACH = re.compile(r"\b(?:each(?: one)?|apiece|per|cada(?: un[oa])?|por (?!la|lo|el|ultimo|favor)\w+)\b")
_UNIT = re.compile(r"\W?(?:h|hrs?|hours?|horas?|min\w*)\b")
_AND_A_QUARTER = re.compile(r" (?:y cuarto|and a quarter)\b")
_MEMBER = r"[^\W\d]+(?: (?!(?:and|y|e)\b)[^\W\d]+){0,4}"
_LIST = re.compile(rf"{_MEMBER}(?:, {_MEMBER})*,? (?:and|y|e) {_MEMBER}")
_ARTICLE = re.compile(r"^(?:(?:and|y|the|an?|el|l[oa]s?|una?) )+(?:de )?(?=\w)")
_NEAR = 16


async def read_people(notes: Notes) -> None:
    for place in notes.mission.proper_names():
        name = notes.mission.as_written(place)
        if same_name(name) not in notes.people:
            answer = await notes.ask(NAME, notes.mission.sentence(place.start), place)
            if answer.kind == "person":
                notes.people[same_name(name)] = Person(name)
    notes.find_people()


async def read_lengths(notes: Notes) -> None:
    mission, lengths, kind = notes.mission, _lengths(notes), None
    for length in sorted(lengths, key=mission.is_a_total):
        totals = [sum(one.minutes or 0 for one in group) for group in (notes.chores, notes.people.values())]
        if not (mission.is_a_total(length) and length.minutes[0] in totals):
            kind = await _read_length(notes, length, _its_words(mission, length, lengths), kind)
        else:
            notes.used.append(range(length.start, length.end))


def _its_words(mission: Mission, length: Mention, lengths: list[Mention]) -> range:
    """Shown a whole sentence, the model takes a name from beside another length, or from what the task needs."""
    sentence = mission.sentence(length.start)

    def end_of(one: Mention) -> int:
        turn = _AND.search(mission.plain, one.end, mission.item(one.end - 1).stop)
        return turn.start() if turn else mission.item(one.end - 1).stop

    start = max((min(end_of(one), length.start) for one in lengths if one.start < length.start), default=0)
    stop = min((one.start for one in lengths if one.start > length.start), default=sentence.stop)
    return range(max(start, sentence.start), min(stop, end_of(length)))


def _lengths(notes: Notes) -> list[Mention]:
    """With their units. "1 hour 30 minutes" is one, and so is the "3" of "Ana has 5 hours and Luis 3"."""
    plain, found = notes.mission.plain, list[Mention]()
    for one in notes.mission.mentions:
        last, unit = found[-1] if found else None, _UNIT.match(plain, one.end)
        if notes.mission.is_a_length(one):
            one = replace(one, end=unit.end() if unit else one.end, times=())
            if rest := _AND_A_QUARTER.match(plain, one.end):
                one = replace(one, end=rest.end(), minutes=(one.minutes[0] + 15,))
            if last and "min" in plain[one.start : one.end] and plain[last.end : one.start] in (" ", " and ", " y "):
                one = replace(one, start=found.pop().start, minutes=(last.minutes[0] + one.minutes[0],))
            found.append(one)
        elif last and one.count and not one.times and re.match(r"[.,;]|$| (?:and|y|left)\b", plain[one.end :]):
            is_near = notes.mission.sentence(last.start).stop >= notes.mission.sentence(one.start).start
            if is_near and (run := notes.subject(one.start)) and one.start - run.place.stop < _NEAR:
                found.append(
                    replace(one, minutes=(round(one.count),)) if "min" in plain[last.start : last.end] else one
                )
    return found


async def _read_length(notes: Notes, length: Mention, shown: range, last_kind: str | None) -> str | None:
    mission, minutes, place = notes.mission, length.minutes[0], range(length.start, length.end)
    answer = await notes.ask(LENGTH, shown, place)
    words, named = mission.locate(answer.words, shown, near=length.start), _named_before(notes, shown, length)
    before, subject = mission.plain[shown.start : length.start], notes.subject(length.start)
    kind, is_elided = answer.kind, not (named or TAKES.search(before))
    if subject and (_HAS.search(before) or (last_kind == "hours" and is_elided and subject.place.start in shown)):
        kind = "hours"
    elif kind in (None, "other", "hours"):
        kind = "job" if _IS_WORK.search(before) or (named and last_kind == "job" and not subject) else kind
    if kind in ("job", "wait"):
        # Whoever "has 1 hour" is no task, though the model didn't know the name.
        if _HAS.search(before) and not mission.plain.startswith((" of ", " de "), length.end):
            raise notes.unclear(length.start)
        words = words if words and named and overlap(words, named) and words.stop <= length.start else named or words
        for name, at in _chores(notes, words, place):
            notes.add_chore(name, at, place, minutes).is_wait = kind == "wait"
    elif kind == "hours":
        is_plain = _HAS.search(before) or answer.sureness >= SURE
        people = notes.meant(length.start) or unnamed_people(notes, words if is_plain else None)
        if not people or any(one.minutes for one in people) or (people[1:] and mission.is_a_total(length)):
            raise notes.unclear(length.start)
        for person in people:
            person.minutes = minutes
        notes.used.append(place)
    elif kind == "deadline" and not notes.deadline and not subject:
        notes.deadline = minutes
        notes.used.append(place)
    elif kind != "other" or answer.sureness < SURE or TAKES.search(before) or _HAS.search(before):
        raise notes.unclear(length.start)
    return kind


def _named_before(notes: Notes, shown: range, length: Mention) -> range | None:
    """The "mopping" of "mopping takes 1 hour" or of "mopping (1 hour)"."""
    mission = notes.mission
    link = _LINK.search(mission.plain, shown.start, length.start)
    # "…and the gate 2 hours" leaves its verb out.
    end = link.start() if link else length.start if notes.chores and _AND.match(mission.plain, shown.start - 1) else 0
    if end <= shown.start:
        return None
    stretch = range(max(shown.start, mission.item(end - 1).start), end)
    names = [run.place for run in notes.runs if run.place.stop < stretch.stop]
    words = [at for part in without(stretch, names) for at in mission.naming_words(part)]
    return range(words[0].start, words[-1].stop) if words else None


def unnamed_people(notes: Notes, words: range | None) -> list[Person]:
    """Such as "the driver" or "three cooks"."""
    named = _counted(notes, words) if words else []
    people = [notes.people.setdefault(same_name(name), Person(name)) for name in named]
    if words and people:
        notes.runs.append(Run(words, people))
        notes.runs.sort(key=lambda run: run.place.start)
    return people


def _chores(notes: Notes, words: range | None, length: range) -> list[tuple[str, range]]:
    mission = notes.mission
    if words and (overlap(words, length) or not stems(mission.text_of(words))):
        words = None
    if each := _EACH.search(mission.plain, max(0, length.start - _NEAR), length.stop + _NEAR):
        notes.used.append(range(*each.span()))
        if members := _members(mission, words, length):
            notes.people = {
                name: one for name, one in notes.people.items() if name not in map(mission.text_of, members)
            }
            notes.find_people()
            return [(name_at(mission, one), one) for one in members]
        if words and len(names := _counted(notes, words)) > 1:
            return [(name, words) for name in names]
        notes.unread_limits.append(notes.left_out(mission.sentence(length.start)))
    if (
        words
        and same_name(mission.as_written(words)) in notes.people
        and TAKES.search(mission.plain, words.stop, length.start)
    ):
        del notes.people[same_name(mission.as_written(words))]
        notes.find_people()
    if words and notes.new_words(words):
        return [(name_at(mission, words), words)]
    if not any(run.people[1:] and run.place.start in mission.sentence(length.start) for run in notes.runs):
        raise notes.unclear(length.start)
    return [("reunión" if mission.is_spanish else "meeting", length)]


def _members(mission: Mission, words: range | None, length: range) -> list[range]:
    """The list that an "each" speaks of: in its sentence, or else in the one before."""
    sentence = mission.sentence(length.start)
    for stretch in (sentence, mission.sentence(sentence.start - 1)):
        lists = [names for names in mission.lists_of_names() if names[0].start in stretch]
        for match in () if lists else _LIST.finditer(mission.plain, stretch.start, stretch.stop):
            if words and overlap(words, range(*match.span())) and not _EACH.search(match[0]):
                return _trimmed(mission, match)
        if lists:
            return lists[-1]
    return []


def _trimmed(mission: Mission, match: re.Match[str]) -> list[range]:
    """A list's first and last members run on into the sentence, so they get as many words as the shortest."""
    members = [member.split() for member in split_names(match[0])]
    size = min(map(len, members))
    members[0], members[-1] = members[0][-size:], members[-1][:size]
    within = range(*match.span())
    return [at for member in members if (at := mission.locate(" ".join(member), within, near=within.stop))]


def _counted(notes: Notes, words: range) -> list[str]:
    """A name for each of "three cakes"."""
    mission = notes.mission
    for one in mission.mentions:
        if one.count and not one.times and words.start - 1 <= one.end < words.stop and 1 < one.count <= MAX_TASKS:
            notes.used.append(range(one.start, one.end))
            name = mission.as_written(range(one.end, words.stop))
            return [f"{name} {number}" for number in range(1, int(one.count) + 1)]
    return [name_at(mission, words)]


def name_at(mission: Mission, words: range) -> str:
    written = mission.as_written(words)
    return written if written.istitle() else written[len(written) - len(_ARTICLE.sub("", written.lower())) :]
