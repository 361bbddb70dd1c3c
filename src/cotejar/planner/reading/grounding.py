"""Holds a model's draft against the text. Each name must be there, once. Each length must stand by its owner, or follow
from one that does, and none may be left over. Whatever else the mission says must have no bearing on the plan.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import NamedTuple

from cotejar.lang import DEFAULT
from cotejar.messages import joined, tr
from cotejar.planner.constraints import Document, same_name
from cotejar.planner.reading.mission import Clause, Doubt, Measure, Mission, stems

NO_LENGTH = tr('The mission gives no length for "{task}", or the model misread it.')

_KINDS = "|".join(f"(?P<{kind}><planner.{kind}>)" for kind in ("chain", "then", "first", "last", "after", "before"))
_ORDER_CUE = rf"\b(?:{_KINDS})\b(?! (?:<times.article> )?\d)"
_ENDS_A_LIST = r"(?:, |\b(?:<planner.and>|<planner.with>) )(?:<planner.the> )?$"
_ACTS = r" (?:<planner.too> )?(?:<planner.may>|<planner.has>|<planner.together>|<planner.is>)\b"


class Limit(NamedTuple):
    """It is sure where the draft and the words both give it. The strict reading keeps it even if only one does."""

    value: int
    is_sure: bool


@dataclass(slots=True)
class Notes:
    """What is known of a mission. The owner "" is the mission as a whole."""

    mission: Mission
    draft: Document
    people: dict[str, Document]  # the draft's, by name
    tasks: dict[str, Document]
    lengths: dict[str, int] = field(default_factory=dict)
    hours: dict[str, Limit] = field(default_factory=dict)
    # By the kind and the owner of a constraint.
    sources: defaultdict[tuple[str, str], list[Clause]] = field(default_factory=lambda: defaultdict(list))
    timing: set[Clause] = field(default_factory=set)  # those that give a task its length
    # Why there can be no `feasible`, and why no `infeasible`.
    may_limit: list[str] = field(default_factory=list)
    may_help: list[str] = field(default_factory=list)

    def unread(self, reason: str, *, limits: bool = True, helps: bool = True) -> None:
        self.may_limit += [reason] * limits
        self.may_help += [reason] * helps

    def drafted(self, owner: str, key: str) -> list[str]:
        """A list of the draft, with its names spelt as their owners' are."""
        names = {same_name(name): name for name in (*self.people, *self.tasks)}
        given = (self.people | self.tasks)[owner].get(key, [])
        return [names.get(same_name(one), one) for one in ([given] if isinstance(given, str) else given) if one]

    def give_length(self, task: str, minutes: int, clause: Clause) -> None:
        self.lengths[task] = minutes
        self.sources["task", task].append(clause)
        self.timing.add(clause)


def grounded(text: str, draft: Document) -> Notes:
    listed = [draft.get("resources", []), draft.get("tasks", [])]
    for name, times in Counter(same_name(one["name"]) for items in listed for one in items).items():
        if times > 1 or not name:
            raise Doubt(tr('The model listed "{name}" twice.', name=name))
    people, tasks = ({" ".join(one["name"].split()): one for one in items} for items in listed)
    # A small model takes "6 hours in all" for one more task. Were it one, its length would be left over.
    whole = sum(map(_minutes, tasks.values()))
    if whole and len(tasks) > 2 and DEFAULT.cue("planner.total").search(same_name(text)):
        tasks = {name: one for name, one in tasks.items() if 2 * _minutes(one) != whole}
    # One with no length or times can only make the work harder, and is often made of an aside.
    vague = [name for name, one in tasks.items() if not _minutes(one) and "windows" not in one]
    if not (tasks := {name: one for name, one in tasks.items() if name not in vague}):
        raise Doubt(tr("The mission gives no task with its length."))
    notes = Notes(Mission(text, [*people], [*tasks]), draft, people, tasks)
    notes.may_limit += (NO_LENGTH.format(task=name) for name in vague)
    found = {name for clause in notes.mission.clauses for run in clause.people for name in run.names}
    # A lone task needs no name, as in "find an hour for Eva and Tom".
    found |= {one for one in tasks if len(tasks) == 1 or 2 * len(stems(one) & stems(text)) >= (len(stems(one)) or 1)}
    if lacking := [name for name in (*people, *tasks) if name not in found]:
        raise Doubt(tr('The model listed "{name}", which the mission doesn\'t name.', name=lacking[0]))
    _read_lengths(notes)
    return notes


def _minutes(item: Document) -> int:
    minutes = float(item.get("hours", 0)) * 60 + float(item.get("minutes", 0))
    return round(max(-1e9, min(minutes, 1e9)))  # infinity can't be rounded


def _agrees(item: Document, length: Measure) -> bool:
    return length.minutes in (_minutes(item), item.get("hours"))  # the text settles the unit


def _read_lengths(notes: Notes) -> None:
    """One that the text doesn't give is dropped: what it stood in for is then left over."""
    mission, written = notes.mission, _written(notes.mission)
    takers: dict[Measure, list[str]] = {one: [] for one in written}
    for task, item in notes.tasks.items():
        equal = [one for one in written if _agrees(item, one) and task in _tasks_of(mission, written[one])]
        unspent = [one for one in equal if not takers[one] or _is_for_each(written[one])]
        if one := min(unspent, key=lambda one: bool(written[one].subjects), default=None):
            takers[one].append(task)
            notes.give_length(task, one.minutes or 0, written[one])
    for one, clause in written.items():
        notes.unread(clause.unclear, limits=clause.denies, helps=clause.denies)
        if takers[one] and _is_for_each(clause):
            _check_each(notes, clause, takers[one])
        elif not (takers[one] or _is_own_hours(notes, clause, one) or _is_of_the_whole(notes, clause, one)):
            raise Doubt(mission.left_out(clause, one))


def _written(mission: Mission) -> dict[Measure, Clause]:
    """With those worked out that rest on another: "twice that", "an hour more than Eva", "and Tom 2"."""
    found: dict[Measure, Clause] = {}
    for clause, one in ((part, mention) for part in mission.clauses for mention in part.mentions):
        last, owner = next(reversed(found), None), clause
        is_bare = mission.folded.match(r" ?(?:[.,;\n]|$|<planner.after_a_bare_length>\b)", one.end)
        if last and one.count and is_bare and (clause.subjects or mission.tasks_near(clause)):
            in_minutes = DEFAULT.cue("planner.minutes").search(mission.plain, last.start, last.end)
            one.minutes, one.count = round(one.count * (1 if in_minutes else 60)), None
        if one.minutes is None:
            continue
        step = mission.folded.match(r" (?:(?P<more><planner.more>)|<planner.less>)\b", one.end)
        if one.factor or step:
            base = _compared_with(mission, clause, one, found)
            one.minutes = round(base * (one.factor or 1)) + one.minutes * (1 if step and step["more"] else -1)
        elif last and clause.says("spent") and clause.subjects and clause.subjects == found[last].subjects:
            one.minutes, owner = max(0, (last.minutes or 0) - one.minutes), found.pop(last)
        found[one] = owner
    return found


def _compared_with(mission: Mission, clause: Clause, mention: Measure, earlier: dict[Measure, Clause]) -> int:
    """The length of who or what is named after it, or else the last one."""
    named = {name for run in clause.people if run.start > mention.start for name in run.names}
    if mission.folded.match(r"[^,.;]*\b<planner.than>\b", mention.end):
        named |= {task for at, task in clause.places if at > mention.start}
    for one, at in reversed(earlier.items()):
        if one.minutes and (not named or named & {*at.subjects, *at.tasks}):
            return one.minutes
    raise Doubt(mission.left_out(clause, mention))


def _is_for_each(clause: Clause) -> bool:
    return any(one.says("each") for one in clause.siblings if one is clause or not one.mentions)


def _tasks_of(mission: Mission, clause: Clause) -> list[str]:
    if clause.subjects and clause.says("has"):
        return []
    if _is_for_each(clause) or not mission.tasks[1:]:
        return mission.tasks_in(clause) or mission.tasks
    return mission.tasks_near(clause) or ([] if clause.subjects else mission.latest(clause))


def _check_each(notes: Notes, clause: Clause, tasks: list[str]) -> None:
    """A length for each item of a list must go to every item."""
    sentence = clause.siblings
    counts = {one.count for part in sentence for one in part.mentions if one.count}
    is_short = any(part.stems and not (part.tasks or part.mentions or part.subjects) for part in sentence)
    is_merged = not tasks[1:] or any(sum(part.tasks == [task] for part in sentence) > 1 for task in tasks)
    if counts - {len(tasks)} or is_merged or (is_short and notes.mission.tasks_in(clause)):
        notes.unread(clause.unclear, helps=is_merged)


def _is_own_hours(notes: Notes, clause: Clause, length: Measure) -> bool:
    agreed = {name: _agrees(notes.people[name], length) for name in clause.subjects}
    # "Has 2 hours of class" and "teaches for 2 hours" are time that is taken.
    is_taken = notes.mission.folded.match(r" <grammar.of> (?!<planner.plain>\b)", length.end) or clause.says("busy")
    is_taken = is_taken or (notes.mission.follows("during", length.start) and not clause.says("has", "may", "free"))
    is_odd = is_taken or (clause.subjects[1:] and clause.says("total"))
    if not agreed or is_odd or agreed.keys() & notes.hours or not (all(agreed.values()) or clause.says("has")):
        return False
    for name, is_sure in agreed.items():
        notes.hours[name] = Limit(length.minutes or 0, is_sure)
        notes.sources["hours", name].append(clause)
    return True


def _is_of_the_whole(notes: Notes, clause: Clause, length: Measure) -> bool:
    """A deadline, or a total that adds up."""
    minutes = length.minutes or 0
    if notes.mission.follows("within", length.start) and not clause.subjects and "" not in notes.hours:
        notes.hours[""] = Limit(minutes, [span.get("to") for span in notes.draft.get("windows", [])] == [minutes / 60])
        notes.sources["all windows", ""].append(clause)
        return True
    parts = [one.value for one in notes.hours.values()] if clause.subjects else notes.lengths.values()
    return clause.says("total") and minutes == sum(parts)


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
