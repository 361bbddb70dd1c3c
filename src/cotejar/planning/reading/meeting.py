"""The constraints of a mission that asks for one meeting, on the embedded model.

It can't copy a calendar without misplacing a time. So it only says who meets and what each sentence is about, and the
times are read from the sentences. Whatever could be read in two ways is a doubt, and leaves the mission unchecked.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from itertools import pairwise
from typing import Any

from cotejar.planning.problem.constraints import same_name
from cotejar.planning.problem.saying import say
from cotejar.planning.reading.mission import Mention, Mission, split_names
from cotejar.planning.reading.questions import BUSY_OR_FREE, KIND_OF_SENTENCE, WHO_MEETS, Question
from cotejar.planning.reading.written_spans import Unclear, WrittenSpan, on_the_clock, spans_in
from cotejar.planning.reading.written_times import denies, is_busy_at

# Gives the answer to a question about a text, if there is one, and how sure the model is of it.
Ask = Callable[[Question, str], Awaitable[tuple[str | None, float]]]

# How sure the model must be that someone is busy or free, where no word of the sentence says which.
_SURE = 0.8
_VAGUE_TIME = re.compile(
    r"\b(?:morning|afternoon|evening|night|lunch|dinner|breakfast|today|tomorrow|weekend|late|later|latest|last|early"
    r"|manana|tarde|noche|comer|comida|almuerzo|hoy|finde|fin de semana|ultim[oa]|temprano)s?\b"
)
_BEYOND_A_CALENDAR = re.compile(
    r"\b(?:utc|gmt|ces?t|[ecmp][sd]t|time ?zone|cancel\w*|moved|postponed|unless|anulad[oa]|aplazad[oa]|a menos que)\b"
)
_REPEATED = re.compile(r"\b(?:twice|daily|each day|every|both days|cada|diari[oa]|ambos dias|veces)\b")
_LEAVES_OUT = re.compile(r"\b(?:neither|nor|nobody|but|unlike|ni|nadie|menos)\b")
_ONLY = re.compile(r"\b(?:only|solo|solamente)\b")
_PART_OF_A_DAY = re.compile(r"\b(?:all|whole|entire|todo|toda)\b")
_JOINT = re.compile(r"(?:,|\b(?:and|but|while|y|e|pero)) $")
_NAME = re.compile(r"[A-ZÁÉÍÓÚÑ][\w'-]+(?: [A-ZÁÉÍÓÚÑ][\w'-]+)*")


def is_one_meeting(text: str) -> bool:
    """It has times of day and one length."""
    mentions = Mission(text, ()).mentions
    return any(one.times for one in mentions) and sum(map(_is_a_length, mentions)) == 1


async def read_meeting(ask: Ask, text: str) -> dict[str, Any] | None:
    """None if nobody is named to meet. Raises `Unclear`."""
    mission = Mission(text, ())
    [length] = filter(_is_a_length, mission.mentions)
    opening = range(mission.sentence(length.start).stop)
    listed, _ = await ask(WHO_MEETS, mission.as_written(opening))
    people = list(dict.fromkeys(split_names(listed or "")))
    if not all(map(_NAME.fullmatch, people)):
        return None
    mission = Mission(text, people)
    _refuse_what_no_span_holds(mission, length)
    clauses = {clause: spans_in(mission, clause) for clause in _clauses(mission)}
    asking = [one for one in clauses if one.start in opening and len(_names_in(mission, one)) == len(people)][:1]
    asking += [one for one in clauses if length.start in one]
    diaries = {one: spans for one, spans in clauses.items() if spans and _names_in(mission, one) and one not in asking}
    hours: list[WrittenSpan] = []
    for clause in (one for one in clauses if one not in diaries):
        kind = "request" if clause in asking else (await ask(KIND_OF_SENTENCE, mission.as_written(clause)))[0]
        words = mission.text_of(clause)
        is_a_limit = is_busy_at(mission, clause.stop - 1) or denies(words) or _REPEATED.search(words)
        if is_a_limit or kind == "obstacle" or (clauses[clause] and kind != "request"):
            raise Unclear(mission, clause)
        hours = _joined(hours, clauses[clause], mission, clause)
    if not hours or not all(span.start and span.end for span in hours):
        raise Unclear(
            mission,
            mission.sentence(length.start),
            say("gives no hours to hold the meeting between", "no dice entre qué horas debe ser la reunión"),
        )
    windows = on_the_clock(mission, hours, ())
    resources: dict[str, dict[str, Any]] = {same_name(name): {"name": name} for name in people}
    for clause, spans in diaries.items():
        key = await _busy_or_available(ask, mission, clause, spans)
        for name in _names_in(mission, clause):
            resources[name].setdefault(key, []).extend(on_the_clock(mission, spans, windows))
    task = {"name": "reunión" if mission.is_spanish else "meeting", "participants": people}
    return {"resources": [*resources.values()], "tasks": [task | {"minutes": length.minutes[0]}], "windows": windows}


async def _busy_or_available(ask: Ask, mission: Mission, clause: range, spans: list[WrittenSpan]) -> str:
    """The model must agree with the words that say which, and be sure where there are none."""
    state, sureness = await ask(BUSY_OR_FREE, mission.as_written(clause))
    by_words = {is_busy_at(mission, span.position) for span in spans}
    is_settled = by_words == {state == "busy"} or (by_words == {None} and sureness >= _SURE)
    if state is None or not is_settled or _is_ambiguous(mission, clause, spans, is_free=state == "free"):
        raise Unclear(mission, clause)
    return "busy" if state == "busy" else "available"


def _is_a_length(mention: Mention) -> bool:
    return bool(mention.minutes) and mention.count is None and not mention.times


def _names_in(mission: Mission, clause: range) -> list[str]:
    return list(dict.fromkeys(name for start, _, name in mission.names if start in clause))


def _clauses(mission: Mission) -> Iterator[range]:
    """Sentences, cut where one person's times give way to the next person."""
    marks = sorted([*(one.start for one in mission.mentions if one.times), *(start for start, _ in mission.days)])
    for sentence in mission.sentences:
        names = [start for start, _, _ in mission.names if start in sentence]
        cuts = [
            later
            for earlier, later in pairwise(names)
            if any(earlier < mark < later for mark in marks) and _JOINT.search(mission.plain, earlier, later)
        ]
        clauses = (range(*ends) for ends in pairwise([sentence.start, *cuts, sentence.stop]))
        yield from (clause for clause in clauses if any(map(str.isalnum, mission.text_of(clause))))


def _refuse_what_no_span_holds(mission: Mission, length: Mention) -> None:
    numbers = [one.start for one in mission.mentions if not one.times and one != length]
    for position in [*numbers, *(word.start() for word in _BEYOND_A_CALENDAR.finditer(mission.plain))]:
        raise Unclear(mission, mission.sentence(position))
    for word in _VAGUE_TIME.finditer(mission.plain):
        if not any(one.start <= word.start() < one.end for one in mission.mentions):
            raise Unclear(
                mission,
                mission.sentence(word.start()),
                say("has a time that is not on the clock", "habla de un momento sin dar la hora"),
            )


def _is_ambiguous(mission: Mission, clause: range, spans: list[WrittenSpan], *, is_free: bool) -> bool:
    words, timed = mission.text_of(clause), [span for span in spans if span.start or span.end]
    if is_free and (denies(words) or _LEAVES_OUT.search(words)):
        return True
    if not timed:
        # Who is free on Monday may be free on Tuesday too.
        other_days = {day for _, day in mission.days} - {span.day for span in spans}
        return is_free and bool(other_days) and not _ONLY.search(words)
    # "On Monday and on Tuesday until 11", or "from 9 to 10 with Eva".
    is_shared = len({span.position for span in timed}) < len(timed)
    is_named_late = any(timed[0].position < start < clause.stop for start, _, _ in mission.names)
    return is_shared or is_named_late or bool(_PART_OF_A_DAY.search(words))


def _joined(hours: list[WrittenSpan], more: list[WrittenSpan], mission: Mission, clause: range) -> list[WrittenSpan]:
    """One sentence may give the days and another the hours."""
    if not (hours and more):
        return hours or more
    days, times = (more, hours) if hours[0].day is None else (hours, more)
    if any(span.start or span.end for span in days) or any(span.day is not None for span in times):
        raise Unclear(mission, clause)
    return [span._replace(day=day.day) for day in days for span in times]
