"""Who is told to do each task, who may and who may not, and which tasks must come before which."""

import re
from itertools import combinations

from cotejar.planner.reading.interview.notes import Chore, Notes, Run
from cotejar.planner.reading.interview.questions import FIRST, ROLE
from cotejar.planner.reading.mission import ORDER_CUE, denies, stems, written_orders

MAY = re.compile(r"\b(?:can|could|able|knows?|pueden?|saben?)\b")
_EITHER = re.compile(r" (?:or|o|u) ")
_ONLY = re.compile(r"\b(?:only|solo|solamente|unic[oa])\b")
_ALL_NEEDED = re.compile(r"\b(?:both|amb[oa]s|l[oa]s dos|(?:must|have to) (?:all )?be|(?:tienen que|deben) estar)\b")
_TOGETHER = re.compile(r"\b(?:together|junt[oa]s|meet\w*|call|reun\w+|vean|verse|llamada)\b")


async def read_roles(notes: Notes) -> None:
    named = [
        one
        for one in notes.tasks_named()
        if not ORDER_CUE.search(notes.mission.plain[max(0, one.at.start - 16) : one.at.start].rpartition(",")[2])
        or one.at == one.of.words
    ]
    for run, stretch in [*notes.stretches()]:
        earlier = [
            one for one in named if notes.mission.sentence(stretch.start).start <= one.at.start < run.place.start
        ]
        later = [one for one in named if run.place.stop <= one.at.start < stretch.stop]
        tasks = {one.of: one.at for one in later or earlier[-1:]}
        for chore, at in tasks.items():
            if not any(need for need in chore.needs if set(stems(need)) & set(stems(notes.mission.text_of(at)))):
                await _read_role(notes, run, chore, at, stretch)
            # "Eva and Tom sand and paint" may leave them to share the tasks out.
            if run.people[1:] and len(tasks) > 1 and not _TOGETHER.search(notes.mission.text_of(stretch)):
                chore.doers |= {person: False for person in run.people if person in chore.doers}


async def _read_role(notes: Notes, run: Run, chore: Chore, at: range, stretch: range) -> None:
    mission = notes.mission
    first, last = sorted((run.place, at), key=lambda one: one.start)
    said = range(mission.item(run.place.start).start, max(at.stop, mission.item(run.place.stop - 1).stop))
    words = mission.plain[said.start : at.stop if at.start > run.place.start else said.stop]
    is_one_of_them = _EITHER.search(mission.text_of(run.place))
    are_together = run.people[1:] and not is_one_of_them
    is_a_meeting = are_together and (chore.words == chore.stated or _TOGETHER.search(mission.text_of(stretch)))
    may = is_one_of_them or (MAY.search(words) and not _ONLY.search(words) and not is_a_meeting)
    by_words = "cannot" if denies(words) else "can" if may else "does"
    focus = f"{mission.as_written(run.place)}: {chore.name}"
    answer = await notes.ask(ROLE, mission.sentence(stretch.start), focus)
    own_times = [
        one for one in mission.mentions if first.stop <= one.start < last.start and one.start not in chore.stated
    ]
    is_plain = by_words == "does" and (is_a_meeting or (are_together and _ALL_NEEDED.search(mission.text_of(stretch))))
    is_sure = bool(is_plain or (answer.kind == by_words and not own_times))
    notes.used += [run.place, at] if is_sure else [run.place]
    for person in run.people:
        person.is_at_hand = True
        if by_words == "can":
            chore.able.append(person)
        else:
            (chore.barred if by_words == "cannot" else chore.doers)[person] = is_sure


async def read_order(notes: Notes) -> None:
    """The model is a second witness to the words, and the only one where they have no word of order."""
    mission, named = notes.mission, notes.tasks_named()
    orders = [*written_orders(mission, named)]
    for cue, pairs in orders:
        sentence = mission.sentence(cue.start)
        if not pairs:
            notes.unread_limits.append(notes.left_out(sentence))
        for earlier, later in pairs:
            places = [one.at.start for one in named if one.of in (earlier, later) and one.at.start in sentence]
            start = sentence.start if len(places) > 1 else mission.sentence(sentence.start - 1).start
            first = await _first(notes, range(start, sentence.stop), earlier, later)
            later.after[earlier] = first is earlier or later.after.get(earlier, False)
            if first is later:
                notes.unread_limits.append(notes.left_out(sentence))
        notes.used.append(cue)
    for sentence in mission.sentences:
        here = {one.of: one.at for one in named if one.at.start in sentence}
        for one, other in () if any(order.cue.start in sentence for order in orders) else combinations(here, 2):
            is_told_again = here[one] != one.words or here[other] != other.words
            if is_told_again and (first := await _first(notes, sentence, one, other)):
                (other if first is one else one).after.setdefault(first, False)


async def _first(notes: Notes, text: range, one: Chore, other: Chore) -> Chore | None:
    pair = sorted((one, other), key=lambda chore: chore.words.start)
    answer = await notes.ask(FIRST, text, " / ".join(chore.name for chore in pair))
    shared = [len(set(stems(answer.words or "")) & set(stems(chore.name))) for chore in pair]
    return None if shared[0] == shared[1] else pair[shared[1] > shared[0]]
