"""Whatever no fact has accounted for."""

import re

from cotejar.planner.reading.accounting import is_an_aside
from cotejar.planner.reading.interview.cast import TAKES
from cotejar.planner.reading.interview.needs import DEMAND
from cotejar.planner.reading.interview.notes import CERTAIN, SURE, Notes, without
from cotejar.planner.reading.interview.questions import REST
from cotejar.planner.reading.interview.roles import MAY
from cotejar.planner.reading.mission import Mention, denies, is_busy_at

# With one of these, even a clause that gave a fact may say more than the fact holds.
_CONDITION = re.compile(
    r"\b(?:if|unless|maybe|might|perhaps|probably|instead|cancel\w*|moved|postponed|utc|gmt|ces?t|[ecmp][sd]t"
    r"|time ?zone|si|a menos que|quizas?|tal vez|en vez de|anulad[oa]|aplazad[oa]"
    r"|already|optional|skip\w*|no longer|opcional|ya (?:no|estan?|se))\b"
)
_LIMIT = re.compile(
    r"\b(?:while|same time|together with|twice|daily|every day|each day|both days|times|breaks?|in a row|mientras"
    r"|a la vez|mismo tiempo|veces|cada dia|diari[oa]|descansos?|seguidas|fin de semana|(?<!the )days|weeks|dias"
    r"|semanas|(?<!\d in the )(?:morning|afternoon|evening|night|weekend)s?|(?<!\d de )las? (?:manana|tarde|noche)s?)\b"
)
# The solver does that unasked.
_HURRY = re.compile(r"\b(?:as (?:soon|early|fast|quickly) as|asap|earliest|cuanto antes|lo antes posible)\b")
_FEW_WORDS = 4
_HELPS = re.compile(r"\b(?:help\w*|a hand|ayud\w+|una mano)\b")
_DUTY = re.compile(r"\b(?:must|shall|only|debe\w*|solo|tienen? que)\b")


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


def _adds_nothing(notes: Notes, item: range, numbers: list[Mention]) -> bool:
    """A heading over the tasks, or a wish to be done soon."""
    words = notes.mission.text_of(item)
    if numbers:
        return item.start < notes.chores[0].stated.start and 1 < len(notes.chores) == numbers[-1].count
    is_short = len(notes.new_words(item)) <= _FEW_WORDS
    return is_short and bool(_HURRY.search(words) or (words.rstrip().endswith(":") and not _DUTY.search(words)))


async def _read_item(notes: Notes, item: range) -> None:
    mission, words = notes.mission, notes.mission.text_of(item)
    run = notes.subject(item.stop - 1)
    people, numbers = run.people if run else [], [one for one in mission.mentions if one.start in item]
    has_time, is_denied = any(one.times for one in numbers), denies(words)
    if not (people or is_denied or has_time) and _adds_nothing(notes, item, numbers):
        return
    answer = await notes.ask(REST, mission.sentence(item.start), mission.quoted(item))
    kind, is_sure = _kind_of(notes, item, answer.kind), answer.sureness >= SURE
    is_limited = bool(people) and (has_time or is_busy_at(mission, item.stop - 1))
    if people and kind == "absent" and not has_time and answer.sureness >= (SURE if is_denied else CERTAIN):
        for person in people:
            person.minutes = 0
    elif kind == "help" and not (is_denied or is_limited):
        if not people:
            notes.unread_help.append(notes.left_out(item))
        for person in people:
            person.is_at_hand = True
    elif kind == "remark" and not (is_limited or _bears(notes, item, numbers, is_sure=is_sure)):
        if not _states_a_task(notes, item):
            notes.remarks.append(item)
    else:
        notes.unread_limits.append(notes.left_out(item))
        # "The painting isn't needed" takes work away, and a job that was missed may own the time that another got.
        sentence = mission.sentence(item.start)
        has_a_window = any(span.position in sentence for span in notes.spans(of_people=False))
        if not people and (has_a_window or (is_denied and _names_a_task_again(notes, sentence))):
            notes.unread_help.append(notes.left_out(item))


def _kind_of(notes: Notes, item: range, kind: str | None) -> str | None:
    """The model calls much a job: one that is known already, and what someone may do."""
    words = notes.mission.text_of(item)
    if kind == "job" and _states_a_task(notes, item):
        return "remark"
    is_offered = (kind == "job" and MAY.search(words)) or (kind in ("job", "remark") and _HELPS.search(words))
    return "help" if is_offered and not _DUTY.search(words) else kind


def _bears(notes: Notes, item: range, numbers: list[Mention], *, is_sure: bool) -> bool:
    """Whether the words of what the model takes for a remark say otherwise."""
    mission, words = notes.mission, notes.mission.text_of(item)
    work = [name for chore in notes.chores for name in (chore.name, *chore.needs)]
    is_demanding = DEMAND.search(words) or TAKES.search(words)
    return bool(
        denies(re.sub(r"\b(?:without|sin)\b", "", words) if is_sure else words)
        or _DUTY.search(words)
        or (is_demanding and (numbers or _names_a_task_again(notes, item)))
        or not all(is_an_aside(mission, one, work) for one in numbers if not one.times)
    )


def _states_a_task(notes: Notes, item: range) -> bool:
    return any(chore.words.start in item for chore in notes.chores)


def _names_a_task_again(notes: Notes, stretch: range) -> bool:
    return any(one.at.start in stretch and one.at != one.of.words for one in notes.tasks_named())
