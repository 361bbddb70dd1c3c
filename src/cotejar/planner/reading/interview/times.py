"""What each time of a mission is: someone's, a shift, or when the work must be done."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from cotejar.planner.reading.interview.cast import TAKES, name_at, unnamed_people
from cotejar.planner.reading.interview.notes import CERTAIN, PRONOUN, SURE, Chore, Notes, Person, Timing
from cotejar.planner.reading.interview.questions import MOMENT, OTHER_TIME, OWN_TIME
from cotejar.planner.reading.interview.written_spans import WrittenSpan, spans_in, stretch_of
from cotejar.planner.reading.mission import Mention, denies, is_busy_at, overlap, side_of, stems

_OPENS = re.compile(r"\b(?:arriv|start|begin|open|lleg|empie|comien|entra|abre)\w* (?:at|a las?) $")
_CLOSES = re.compile(r"\b(?:leav|finish|end|clos|ready|va|sale|march|termin|acab|cierra|list[oa])\w* (?:at|a las?) $")
_AT = re.compile(r"\b(?:at|around|(?:a|sobre|hacia) las?|al?) $")
_NEW_SUBJECT = re.compile(r"(?:and|but|y|pero) (?:todo|everything|it|the|el|l[oa]s?) (?!\d)")
_EVERYTHING = re.compile(r"\b(?:everything|it all|todo(?! el dia))\b")
_STARTS = re.compile(r"\b(?:start|begin|empie|empez|comien|comenz)\w*")
# These only bear the model out: "the class can have Eva from 9" doesn't make her busy.
_ENGAGED = re.compile(
    r"\b(?:holiday|vacation|leave|travel\w*|trip|appointment|dentist|class|lunch"
    r"|vacaciones|viaje|cita|dentista|clases?|comiendo)\b"
)
_PRESENT = frozenset(stems("works working around present duty site stays trabaja trabajan viene vienen presente turno"))
_FRAMES = re.compile(
    r"\b(?:open\w*|must|should|(?:has|have|needs?) to|we have|ours|between|within|hours"
    r"|abr[ei]\w*|abiert[oa]s?|debe\w*|tienen? que|tenemos|entre|horario)\b"
)
_WITH = re.compile(r"\b(?:with|con) $")
_WHOLE_DAY = re.compile(r"\b(?:all|whole|entire|todo|toda)\b")
_LEAVES_OUT = re.compile(r"\b(?:neither|nor|nobody|but|unlike|ni|nadie|menos)\b")


async def read_times(notes: Notes) -> None:
    times = [one for one in notes.mission.mentions if one.times and not notes.is_used(range(one.start, one.end))]
    times = [one for one in times if side_of(notes.mission, one) or notes.mission.follows(_AT, one.start)]
    sides = {one: side for one in times if (side := side_of(notes.mission, one) or await _side_of_moment(notes, one))}
    is_one_day = len({day for _, day in notes.mission.days}) < 2
    for clause in _clauses(notes, [*(one.start for one in times), *(start for start, _ in notes.mission.days)]):
        spans = spans_in(notes.mission, clause, sides)
        if is_one_day and not any(span.is_timed for span in spans) and not (times and notes.subject(clause.stop - 1)):
            continue
        for run in _runs(notes, spans):
            await _read_run(notes, clause, run, is_moment=not any(_has_side(notes, span) for span in run))


def _has_side(notes: Notes, span: WrittenSpan) -> bool:
    time = span.start or span.end
    return not time or bool(side_of(notes.mission, time))


async def _side_of_moment(notes: Notes, time: Mention) -> str | None:
    """Of a time that opens and closes nothing by itself, as in "arrives at 10"."""
    sentence = notes.mission.sentence(time.start)
    answer = await notes.ask(MOMENT, sentence, range(time.start, time.end))
    before = notes.mission.plain[sentence.start : time.start]
    by_words = "start" if _OPENS.search(before) else "end" if _CLOSES.search(before) else None
    if denies(before) or (answer.kind != by_words if by_words else answer.sureness < SURE):
        raise notes.unclear(time.start)
    return {"start": "from", "end": "to"}.get(answer.kind or "")


def _clauses(notes: Notes, marks: list[int]) -> Iterator[range]:
    """Sentences, cut where one person's times give way to the next person."""
    for sentence in notes.mission.sentences:
        names = [run.place.start for run in notes.runs if run.place.start in sentence]
        cuts = [later for earlier, later in pairwise(names) if any(earlier < mark < later for mark in marks)]
        cuts += _new_subjects(notes, sentence) if names else []
        yield from (range(*ends) for ends in pairwise([sentence.start, *sorted(cuts), sentence.stop]))


def _new_subjects(notes: Notes, sentence: range) -> list[int]:
    """As in "Eva starts at 9, and everything must be done by 12"."""
    starts = [start for start, _ in notes.mission.days]
    return [
        turn.start()
        for turn in _NEW_SUBJECT.finditer(notes.mission.plain, sentence.start, sentence.stop)
        if turn.end() not in starts
    ]


def _runs(notes: Notes, spans: list[WrittenSpan]) -> Iterator[list[WrittenSpan]]:
    """Spans with no word of substance between them, which therefore mean the same."""
    number, end, numbered = 0, 0, []
    for span in sorted(spans, key=lambda span: span.position):
        at = stretch_of(notes.mission, [span])
        between = notes.mission.plain[end : at.start]
        days = sum(end <= start < at.start for start, _ in notes.mission.days)
        number += len(stems(between)) > days or denies(between)
        numbered.append((number, span))
        end = max(end, at.stop)
    return ([span for _, span in run] for _, run in groupby(numbered, key=lambda pair: pair[0]))


async def _read_run(notes: Notes, clause: range, spans: list[WrittenSpan], *, is_moment: bool) -> None:
    mission, at = notes.mission, stretch_of(notes.mission, spans)
    subject, is_busy = notes.subject(at.start), is_busy_at(mission, at.start)
    subject = subject if subject and subject.place.start in clause else None
    since = subject.place.stop if subject else clause.start
    stated = [chore for chore in notes.chores if since <= chore.stated.start < at.start]
    is_asked_for = is_busy is None and _is_a_meetings_time(notes, clause)
    if subject and not stated and not is_asked_for:
        await _read_own(notes, clause, spans, subject.people, is_moment=is_moment)
    else:
        answer = await notes.ask(OTHER_TIME, mission.sentence(at.start), at)
        words = mission.locate(answer.words, mission.sentence(at.start), near=at.start)
        words = words if words and not overlap(words, at) else None
        is_of_all = _EVERYTHING.search(mission.plain, clause.start, at.start)
        is_closed = all(span.is_closed for span in spans)
        has_a_pronoun, is_someones = PRONOUN.search(mission.text_of(clause)), answer.kind == "person" and not subject
        if is_someones and not (has_a_pronoun or is_of_all) and answer.sureness < SURE:
            raise notes.unclear(at.start)
        if has_a_pronoun or (is_someones and not is_of_all):
            if not (people := notes.meant(at.start) or unnamed_people(notes, words)):
                raise notes.unclear(at.start)
            await _read_own(notes, clause, spans, people, is_moment=is_moment)
        elif answer.kind == "shift" and is_closed and not is_asked_for and (not words or _is_new(notes, words)):
            words = _name_of_shift(notes, at, words)
            for span in spans:
                name = name_at(mission, words) if words else mission.as_written(stretch_of(mission, [span]))
                notes.add_chore(name, words or at, at).timings.append(Timing([span], is_free=True))
        elif answer.kind is None or (is_busy is not None and is_busy != (answer.kind == "blocked") and is_closed):
            raise notes.unclear(at.start)
        else:
            is_free = is_moment or is_asked_for or not (answer.kind == "blocked" if is_busy is None else is_busy)
            is_borne_out = is_asked_for or is_busy is not None or bool(_FRAMES.search(mission.text_of(clause)))
            is_borne_out = is_borne_out or _says_present(notes, range(clause.start, at.start))
            if is_closed and not is_borne_out and answer.sureness < (CERTAIN if is_free else SURE):
                raise notes.unclear(at.start)
            _read_window(notes, clause, at, Timing(spans, is_free))
    notes.used += [at, *(range(start, start + 3) for start, _ in mission.days if start in clause)]


def _is_a_meetings_time(notes: Notes, clause: range) -> bool:
    """In "find an hour for Eva and Tom from 9 to 12", the time is neither theirs nor a shift."""
    asked_for = [bool(chore.minutes) and chore.stated.start in clause for chore in notes.chores]
    return asked_for == [True] and any(run.people[1:] and run.place.start in clause for run in notes.runs)


def _name_of_shift(notes: Notes, at: range, words: range | None) -> range | None:
    """Among several shifts, the model may take a name from beside another."""
    mission = notes.mission
    item = mission.item(at.start)
    if not words or item.start <= words.start < item.stop:
        return words
    before = mission.naming_words(range(item.start, at.start))
    before = [word for word in before if not TAKES.fullmatch(mission.text_of(word))]
    return range(before[0].start, before[-1].stop) if before else words


def _is_new(notes: Notes, words: range) -> bool:
    return not any(overlap(words, one.at) for one in notes.tasks_named() if one.of.minutes)


async def _read_own(
    notes: Notes, clause: range, spans: list[WrittenSpan], people: list[Person], *, is_moment: bool
) -> None:
    """The model must agree with the words that say free or busy, and be sure where there are none."""
    mission, at = notes.mission, stretch_of(notes.mission, spans)
    is_free, words, subject = True, mission.text_of(clause), notes.subject(at.start)
    if not is_moment:
        answer, is_busy = await notes.ask(OWN_TIME, clause, at), is_busy_at(mission, at.start)
        is_free = answer.kind == "free"
        is_busy = True if is_busy is None and not is_free and _ENGAGED.search(words) else is_busy
        least = CERTAIN if is_free and not _says_present(notes, range(mission.item(at.start).start, at.start)) else SURE
        if answer.kind is None or (answer.sureness < least if is_busy is None else is_busy == is_free):
            raise notes.unclear(at.start)
    is_timed = any(span.is_timed for span in spans)
    # "On Monday and on Tuesday until 11" may be all of Monday.
    is_open = any(span.is_open for span in spans)
    is_shared = len({span.position for span in spans}) < len(spans) and (is_open or _WHOLE_DAY.search(words))
    is_denied = _LEAVES_OUT.search(mission.plain, clause.start, subject.place.stop if subject else at.start) or denies(
        mission.plain[mission.item(at.start).start : at.start]
    )
    if is_shared or (is_free and is_denied):
        raise notes.unclear(at.start)
    for run in () if is_free else notes.runs:
        if run.place.start in mission.sentence(at.start) and mission.follows(_WITH, run.place.start):
            for companion in run.people:
                companion.timings.append(Timing(spans, is_free, is_sure=False))
    # "Paco must bring the cake by 12" may limit Paco, or only the cake.
    tasks = [one.of for one in notes.tasks_named() if subject and subject.place.stop <= one.at.start < at.start]
    is_sure = not (tasks and notes.chores[1:]) and (is_timed or not is_free or "only" in words or "solo" in words)
    owners: list[Person | Chore] = [*people, *tasks * (not is_sure and is_free)]
    for owner in owners:
        owner.timings.append(Timing(spans, is_free, is_sure))


def _says_present(notes: Notes, before: range) -> bool:
    """Whether the words before a time say no more than "works". "Works the bar" may as well take someone away."""
    days = {stem for start, _ in notes.mission.days for stem in stems(notes.mission.plain[start:].split()[0])}
    return (_PRESENT | days).issuperset(notes.new_words(before))


def _read_window(notes: Notes, clause: range, at: range, timing: Timing) -> None:
    """It is a task's own where the clause says what is done. A word of its name may as well be the place of all."""
    meant = _tasks_meant(notes, clause, at)
    # A window holds the whole task, so it can't say "start at 10" or "start by 10".
    is_from = all(not span.end and _has_side(notes, span) for span in timing.spans)
    if meant and timing.is_free and not is_from and _STARTS.search(notes.mission.plain, clause.start, at.start):
        raise notes.unclear(at.start)
    for chore in meant:
        chore.timings.append(timing)
    said = stems(notes.mission.text_of(clause))
    if not any(chore.stated.start in clause or stems(chore.name)[0] in said for chore in meant):
        notes.timings.append(timing._replace(is_sure=timing.is_sure and not meant))


def _tasks_meant(notes: Notes, clause: range, at: range) -> list[Chore]:
    """The last one named before the time, with any that share its length; or else those named after it."""
    named = [one for one in notes.tasks_named() if one.at.start in clause]
    before = [one.of for one in named if one.at.start < at.start]
    return list(dict.fromkeys(one.of for one in named if not before or one.of.stated == before[-1].stated))
