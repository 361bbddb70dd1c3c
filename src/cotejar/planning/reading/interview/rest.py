"""The order of the tasks, and then whatever no fact has accounted for."""

import re
from itertools import combinations

from cotejar.planning.reading.asides import is_an_aside
from cotejar.planning.reading.interview.notes import SURE, Chore, Notes, without
from cotejar.planning.reading.interview.questions import FIRST, REST
from cotejar.planning.reading.mission import stems
from cotejar.planning.reading.order import written_orders
from cotejar.planning.reading.written_times import denies, is_busy_at

# With one of these, even a clause that gave a fact may say more than the fact holds.
_CONDITION = re.compile(
    r"\b(?:if|unless|maybe|might|perhaps|probably|instead|cancel\w*|moved|postponed|utc|gmt|ces?t|[ecmp][sd]t"
    r"|time ?zone|si|a menos que|quizas?|tal vez|en vez de|anulad[oa]|aplazad[oa])\b"
)
_LIMIT = re.compile(
    r"\b(?:while|same time|together with|twice|daily|every day|each day|both days|times|breaks?|in a row|mientras"
    r"|a la vez|mismo tiempo|veces|cada dia|diari[oa]|descansos?|seguidas|fin de semana|days|weeks|dias|semanas"
    r"|(?<!\d in the )(?:morning|afternoon|evening|night|weekend)s?|(?<!\d de )las? (?:manana|tarde|noche)s?)\b"
)
# The solver does that unasked.
_HURRY = re.compile(r"\b(?:as (?:soon|early|fast|quickly) as|asap|earliest|cuanto antes|lo antes posible)\b")
_WORDS_OF_HURRY = 4
_DUTY = re.compile(r"\b(?:must|shall|only|debe\w*|solo|tienen? que)\b")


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


async def read_the_rest(notes: Notes) -> None:
    mission = notes.mission
    for sentence in mission.sentences:
        unused = " ".join(mission.text_of(part) for part in without(sentence, [one.words for one in notes.chores]))
        if _CONDITION.search(unused):
            raise notes.unclear(sentence.start)
        if _LIMIT.search(unused):
            notes.unread_limits.append(notes.left_out(sentence))
        items = [item for item in mission.items(sentence) if not notes.is_used(item) and _says_something(notes, item)]
        is_whole = items and not notes.is_used(sentence)
        for item in [sentence] if is_whole else items:
            await _read_item(notes, item)


def _says_something(notes: Notes, item: range) -> bool:
    """Also "Omar does it all" or "make it two", whose words name nothing."""
    has_a_subject = any(run.place.start in item and run.place.stop + 4 < item.stop for run in notes.runs)
    has_a_number = any(one.start in item for one in notes.mission.mentions)
    return bool(has_a_subject or has_a_number or notes.new_words(item) or denies(notes.mission.text_of(item)))


async def _read_item(notes: Notes, item: range) -> None:
    mission, words = notes.mission, notes.mission.text_of(item)
    run = notes.subject(item.stop - 1)
    people, numbers = run.people if run else [], [one for one in mission.mentions if one.start in item]
    has_time, is_denied = any(one.times for one in numbers), denies(words)
    counts_the_tasks = notes.chores[1:] and [one.count for one in numbers][-1:] == [len(notes.chores)]
    if not (people or is_denied or has_time) and (counts_the_tasks or _HURRY.search(words)):
        is_a_heading = counts_the_tasks and item.start < notes.chores[0].stated.start
        if is_a_heading or len(notes.new_words(item)) <= _WORDS_OF_HURRY:
            return
    answer = await notes.ask(REST, mission.sentence(item.start), mission.quoted(item))
    work = [name for chore in notes.chores for name in (chore.name, *chore.needs)]
    bears = (
        is_denied
        or _DUTY.search(words)
        or (people and (has_time or is_busy_at(mission, item.stop - 1)))
        or not all(is_an_aside(mission, one, work) for one in numbers if not one.times)
    )
    if people and answer.kind == "absent" and answer.sureness >= SURE and not has_time:
        for person in people:
            person.minutes = 0
    elif people and answer.kind == "help" and not (is_denied or has_time or is_busy_at(mission, item.stop - 1)):
        for person in people:
            person.is_at_hand = True
    elif answer.kind == "help" and not people and not is_denied:
        notes.unread_help.append(notes.left_out(item))
    elif answer.kind != "remark" or bears:
        notes.unread_limits.append(notes.left_out(item))
    else:
        notes.remarks.append(item)
