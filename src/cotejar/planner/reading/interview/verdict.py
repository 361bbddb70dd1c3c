"""A mission is feasible if its strict reading is, and infeasible if even its lenient reading is."""

from dataclasses import replace

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.planner.constraints import read_problem
from cotejar.planner.reading.accounting import passed_over
from cotejar.planner.reading.interview.cast import read_lengths, read_people
from cotejar.planner.reading.interview.needs import note_unread_trades, read_needs, read_skills
from cotejar.planner.reading.interview.notes import Notes
from cotejar.planner.reading.interview.questions import Ask
from cotejar.planner.reading.interview.readings import Document, Reading, handed_over
from cotejar.planner.reading.interview.rest import read_the_rest
from cotejar.planner.reading.interview.roles import read_order, read_roles
from cotejar.planner.reading.interview.times import read_times
from cotejar.planner.reading.interview.written_spans import Unclear
from cotejar.planner.verification import Verification, unsolved, unusable, verify

# Each question takes seconds, and there are a few for every sentence.
MOST_CHARACTERS = 4_000
_NO_TASK = tr("The mission gives no task with its length.")
_BY_HANDING_OVER = tr("It can't be done with each task in one go, but may be if a task changes hands or pauses.")


async def verify_by_asking(ask: Ask, text: str, seconds: float) -> Verification:
    if len(text) > MOST_CHARACTERS:
        return Verification(
            reason=tr(
                "The embedded model reads missions of up to {most:,} characters. Give constraints, or another model.",
                most=MOST_CHARACTERS,
            )
        )
    notes = Notes(text, ask)
    try:
        for read in (read_people, read_lengths, read_times):
            await read(notes)
        if not notes.chores:
            return Verification(reason=_NO_TASK)
        for read in (read_needs, read_skills, read_roles, read_order, read_the_rest):
            await read(notes)
        note_unread_trades(notes)
        solved = await _verdict(notes, seconds)
        return replace(solved, warnings=solved.warnings + passed_over(notes.mission, notes.remarks))
    except Unclear as doubt:
        return Verification(reason=str(doubt))


async def _verdict(notes: Notes, seconds: float) -> Verification:
    document = Reading(notes, is_strict=False).document()
    lenient = await _solved(document, seconds)
    if lenient.verdict == "infeasible":
        may_share = sum(bool(one.get("skills")) for one in document.get("resources", ())) > 1
        if may_share and (await _solved(handed_over(document), seconds)).verdict != "infeasible":
            return _unchecked(lenient, _BY_HANDING_OVER)
        return _unchecked(lenient, notes.unread_help[0]) if notes.unread_help else lenient
    if lenient.verdict == "unchecked":
        return lenient
    if notes.unread_limits:
        return _unchecked(lenient, notes.unread_limits[0])
    stricter = Reading(notes, is_strict=True).document()
    strict = lenient if stricter == document else await _solved(stricter, seconds)
    if strict.verdict != "infeasible":
        return strict
    doubted = next((rule for rule in strict.conflicts if rule not in lenient.rules), strict.conflicts[0])
    return _unchecked(
        strict, tr("It can be done unless this holds, which the mission doesn't make clear: {rule}", rule=doubted)
    )


async def _solved(document: Document, seconds: float) -> Verification:
    try:
        problem = read_problem(document)
    except InputError as error:
        return unusable(document, error)
    return await verify(problem, unsolved(problem, document, "extracted"), seconds)


def _unchecked(solved: Verification, reason: str) -> Verification:
    return replace(
        solved, verdict="unchecked", reason=reason, schedule=(), timeline="", deficits=(), conflicts=(), changes=()
    )
