"""The order of the tasks, and the last check: whatever else the mission says must have no bearing on the plan."""

import re
from collections.abc import Iterator
from itertools import pairwise, product

from cotejar.lang import DEFAULT
from cotejar.messages import joined, tr
from cotejar.planner.constraints import same_name
from cotejar.planner.reading.grounding import Notes
from cotejar.planner.reading.mission import Clause, Measure, Mission, stems

_KINDS = "|".join(f"(?P<{kind}><planner.{kind}>)" for kind in ("chain", "then", "first", "last", "after", "before"))
_ORDER_CUE = rf"\b(?:{_KINDS})\b(?! (?:<times.article> )?\d)"
_ENDS_A_LIST = r"(?:, |\b(?:<planner.and>|<planner.with>) )(?:<planner.the> )?$"
_ACTS = r" (?:<planner.too> )?(?:<planner.may>|<planner.has>|<planner.together>|<planner.is>)\b"


def read_order(notes: Notes) -> dict[str, dict[str, bool]]:
    """By task, those that come before it, and whether that is sure."""
    order: dict[str, dict[str, bool]] = {task: {} for task in notes.tasks}
    for task, name in ((one, earlier) for one in notes.tasks for earlier in notes.drafted(one, "after")):
        alike = {name} & notes.tasks.keys() or {one for one in notes.tasks if stems(name) & stems(one)}
        order[task] |= dict.fromkeys(alike - {task}, False)
    drafted = {(earlier, task) for task in order for earlier in order[task]}
    for clause in notes.mission.clauses if notes.mission.tasks[1:] else ():
        for cue in DEFAULT.regex(_ORDER_CUE).finditer(notes.mission.plain, clause.at.start, clause.at.stop):
            if not (pairs := [*_pairs(notes.mission, clause, cue)]):
                notes.unread(clause.unclear, helps=False)
            for earlier, later in pairs:
                order[later][earlier] = (earlier, later) in drafted
                notes.sources["after", later].append(clause)
    return order


def _pairs(mission: Mission, clause: Clause, cue: re.Match[str]) -> Iterator[tuple[str, str]]:
    """Each is an earlier task and a later. Where the words leave it open, there are more rather than fewer."""
    places = [place for one in mission.clauses for place in one.places]
    earlier = [*dict.fromkeys(task for at, task in places if at < cue.start())]
    before = [*dict.fromkeys(task for at, task in places if clause.sentence.start <= at < cue.start())]
    after = [*dict.fromkeys(task for at, task in places if cue.end() <= at < clause.sentence.stop)]
    last = [task for at, task in places if at < cue.start()][-1:]
    if cue["chain"]:
        pairs: Iterator[tuple[str, str]] = pairwise(before or after or earlier)
    elif cue["then"]:
        later = after[:1] or last
        others = [one for one in mission.clauses if one.at.start < cue.start() and {*one.tasks} - {*later}]
        pairs = product([task for one in others[-1:] for task in mission.tasks_in(one) if task in earlier], later)
    elif cue["first"] or cue["last"]:
        pairs = product(mission.tasks_near(clause)[:1], mission.tasks)
    elif before:
        pairs = product(after, last)
    else:
        # "Once it is picked, Yusuf delivers it", or "It comes after the sanding".
        pairs = product(after[:1], after[1:] or [one for one in earlier if one not in after][-1:])
    return (pair[::-1] if cue["before"] or cue["last"] else pair for pair in pairs if pair[0] != pair[1])


def check_the_rest(notes: Notes, asking: set[Clause]) -> tuple[str, ...]:
    """Notes what may limit the plan or help it, and warns of what was passed over. `asking` ask for a skill."""
    mission, named, passed = notes.mission, set[str](), dict[str, None]()
    used = asking.union(*notes.sources.values())
    for words in notes.draft.get("other_rules", []):
        notes.unread(tr('The mission has a rule that the solver can\'t hold: "{words}".', words=words))
    ordering = {one for task in notes.tasks for one in notes.sources["after", task]}
    for clause in mission.clauses:
        is_read, has_tasks = clause in used or bool(clause.subjects), bool(mission.tasks_in(clause))
        # The first mention of a task brings it in. A later one says something of it.
        says_more = named.intersection(clause.tasks) and (clause.stems - mission.task_stems or clause.says("needs"))
        is_tangled = (clause.people[1:] or clause.days[1:]) and not clause.mentions
        is_except = clause.says("except") and (clause.people or not clause.is_timed)
        is_denial = clause.denies and not (clause.subjects or clause.is_timed or clause in ordering)
        is_demand = clause.says("only") or (clause.says("must") and not clause.tasks and clause.sentence.start > 0)
        is_unclear = clause.says("unclear") or (says_more and not is_read) or is_tangled or is_except
        if is_unclear or (clause.says("past") and (is_read or has_tasks)) or _has_a_stranger(mission, clause):
            notes.unread(clause.unclear)
        # "Icing the baked cake takes 2 hours" waits for the baking.
        is_tied = clause in notes.timing - ordering and clause.tasks[1:] and not clause.says("each", "more", "less")
        is_choice = has_tasks and (is_denial or (clause.says("or") and not (clause.subjects or clause.is_timed)))
        limits = is_denial or bool(is_tied) or (is_demand and not is_read) or clause.says("limits")
        notes.unread(clause.unclear, limits=limits, helps=is_choice or clause.says("helps"))
        for one in clause.mentions:
            if one.minutes is None and not one.times and not _is_an_aside(notes, clause, one):
                notes.unread(mission.left_out(clause, one))
        named.update(one for one in clause.tasks if not DEFAULT.cue("planner.meeting").search(same_name(one)))
        if not has_tasks and not any(one in used or one.subjects for one in clause.siblings) and clause.stems:
            passed[tr('"{words}"', words=clause.quote.rstrip(".;"))] = None
    return (tr("Taken to have no bearing on the plan: {words}.", words=joined(", ", passed)),) if passed else ()


def _has_a_stranger(mission: Mission, clause: Clause) -> bool:
    """A name that the draft lacks, though it is in a list or does what a person does; or "the oven" as a person."""
    folded = mission.folded
    for word, start, end in folded.words_in(clause.at.start, clause.at.stop):
        is_name = mission.written(start, end)[0].isupper()
        if any(start == run.start for run in clause.people) and not is_name and mission.follows("the", start):
            return True
        if is_name and clause.text[start - clause.at.start] != "_" and stems(word) & clause.stems:
            joined_to = folded.match(r"(?: \w+)?(?:,| <planner.and>) ", end)
            is_listed = joined_to and mission.written(joined_to.end(), joined_to.end() + 1).isupper()
            if is_listed or folded.match_before(_ENDS_A_LIST, start) or folded.match(_ACTS, end):
                return True
    return False


def _is_an_aside(notes: Notes, clause: Clause, number: Measure) -> bool:
    """A price or a door's number, or a count that the draft bears out. Not what may count work, or be a limit."""
    mission = notes.mission
    if number.count is None or mission.follows("bounds", number.start):
        return False
    noun = mission.folded.match(r"\W{1,3}(\w+)", number.end)
    work = mission.task_stems.union(*(one.stems for one in notes.timing if one is not clause))
    if noun and (stems(noun[1]) & work or DEFAULT.regex("<planner.jobs>").fullmatch(noun[1])):
        return number.count in (len(notes.tasks), sum(bool(stems(noun[1]) & stems(task)) for task in notes.tasks))
    return bool(noun and stems(noun[1]) and noun.start(1) in clause.at) or not (clause.subjects or clause.tasks)
