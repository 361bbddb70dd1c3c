"""Who may do each task. In the strict reading, once the mission restricts a person or a task, only its own words can
give that person that task. In the lenient one, anybody may do whatever the words don't plainly rule out.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from cotejar.lang import DEFAULT
from cotejar.planner.reading.grounding import Limit, Notes
from cotejar.planner.reading.mission import Clause, stems


class Need(NamedTuple):
    name: str  # of the skill that a place in a crew takes, if any
    able: set[str]


class Skill(NamedTuple):
    name: str
    stems: set[str]
    clause: Clause
    tasks: list[str]  # that it is surely asked for


class Crews:
    def __init__(self, notes: Notes, timed: set[str]) -> None:
        """`timed` are the people whom the mission gives times to work in."""
        self._notes, self._mission = notes, notes.mission
        self._held: defaultdict[str, list[Clause]] = defaultdict(list)
        # By task.
        self._doers: defaultdict[str, list[str]] = defaultdict(list)
        self._able: defaultdict[str, set[str]] = defaultdict(set)
        self._only: defaultdict[str, set[str]] = defaultdict(set)
        self._barred: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        self._sizes: dict[str, Limit] = {}
        # People who do only what they are given, people of whom something unknown is said, and those who aren't there.
        self._restricted, self._unknown, self._absent = set[str](), set[str](), dict[str, bool]()
        about_people = [one for one in self._mission.clauses if one.subjects and not one.is_timed]
        self._said = {stem for one in about_people if one not in notes.timing for stem in one.stems}
        self.skills = [*self._asked()]
        about_work = (one for one in self._mission.clauses if not one.subjects or one in notes.timing)
        self._known = {stem for one in about_work if self._mission.tasks_in(one) for stem in one.stems}
        self._known |= self._mission.task_stems.union(*(skill.stems for skill in self.skills))
        is_denied = False
        for clause in self._mission.clauses:
            # A denial may go on through a list: "can't paint, sand or weld".
            goes_on = not (clause.people or clause.mentions or clause.says("but", "he"))
            is_denied = bool(clause.subjects) and not clause.is_timed and (clause.denies or (is_denied and goes_on))
            if is_denied or (clause.subjects and not clause.is_timed and clause.says("gone")):
                self._read_denial(clause)
            elif clause.subjects:
                self._read_role(clause)
            self._read_size(clause)
        # Where some people's time is given, that of the rest is unknown, and not endless.
        given = {*notes.hours, *timed, *(name for one in about_people if one.is_always for name in one.subjects)}
        self._at_hand = (given if notes.hours or timed else {*notes.people}) - self._absent.keys()

    def _asked(self) -> Iterator[Skill]:
        """A skill is what follows a word such as "needs", what the draft says, or any word also said of a person."""
        mission, notes = self._mission, self._notes
        skills = self._said.union(*(self._drafted(task, "needs") for task in notes.tasks))
        for clause in (one for one in mission.clauses if not one.subjects):
            cue = DEFAULT.cue("planner.needs").search(clause.text)
            named = clause.stems - stems(clause.text)
            asked = stems(mission.plain[clause.at.start + cue.end() : clause.at.stop]) if cue else set()
            asked = asked & self._said if any(one.minutes for one in clause.mentions) else asked - (named - self._said)
            if found := (asked | (skills - named)) & clause.stems:
                words = [at for at in mission.folded.words_in(clause.at.start, clause.at.stop) if stems(at[0]) & found]
                name = mission.written(words[0].start, words[-1].end)
                agreed = [task for task in notes.tasks if self._drafted(task, "needs") & found]
                tasks = (cue and mission.tasks_near(clause)) or agreed
                is_plain = not clause.denies and not clause.says("or") and found & self._said
                yield Skill(name, found, clause, tasks if is_plain else [])

    def _drafted(self, owner: str, key: str) -> set[str]:
        return stems(" ".join(self._notes.drafted(owner, key)))

    def _read_denial(self, clause: Clause) -> None:
        is_plain = clause.denies and clause.says("unable") and not clause.stems - self._known
        is_of_a_skill = any(skill.stems & clause.stems for skill in self.skills)
        for name in clause.subjects:
            self._restricted.add(name)
            for task in clause.tasks:
                self._barred[task][name] = is_plain and not clause.says("after", "before", "first", "both")
            if not clause.denies and not clause.says("gone"):
                self._unknown.add(name)
            if not (clause.tasks or is_of_a_skill) or clause.says("gone"):
                self._absent[name] = clause.says("gone") and not (clause.denies or clause.tasks or clause.mentions)
        for task in clause.tasks or self._notes.tasks:
            self._notes.sources["task", task].append(clause)

    def _read_role(self, clause: Clause) -> None:
        notes, mission, names = self._notes, self._mission, clause.subjects
        is_titled = any(mission.folded.match_before(r"\b<planner.the> \S+ $", run.start) for run in clause.people)
        has_length, is_trade = clause in notes.timing, is_titled or clause.says("is_a")
        if clause.is_timed and not has_length and not (clause.tasks and clause.people):
            return
        if clause.stems - self._known and not has_length:
            self._unknown.update(names)
            self._restricted.update(names * bool(clause.tasks or clause.says("only")))
            if is_trade or not clause.mentions:
                notes.unread(clause.unclear, helps=False)
            return
        self._unknown.update(names * clause.says("too", "all"))
        for name in names:
            self._held[name].append(clause)
        # Names with nothing else said of them belong to the task beside them: "Loading, 2 hours: Eva and Tom".
        is_meant, tasks = has_length or clause.says("together"), clause.tasks
        is_bare = not (clause.stems or clause.mentions or clause.is_always or clause.says("too", "free"))
        if not tasks and clause.people and (is_meant or is_bare):
            meant = mission.tasks if is_meant or clause.says("all") else mission.latest(clause) * clause.says("it")
            tasks = mission.tasks_near(clause) or meant
        is_only = bool(clause.people) and mission.follows("only", clause.people[0].start)
        self._restricted.update(names * (clause.says("only") and not is_only and bool(clause.stems)))
        for task in tasks:
            notes.sources["task", task].append(clause)
            self._able[task].update(names)
            self._only[task].update(names * is_only)
            if is_meant or not (is_trade or is_only or clause.says("may", "or") or clause.mentions):
                self._doers[task] += [name for name in names if name not in self._doers[task]]

    def _read_size(self, clause: Clause) -> None:
        """As in "needs two people"."""
        kinds = set().union(*(skill.stems for skill in self.skills))
        for one in [one for one in clause.mentions if one.count and one.count == int(one.count) <= 20]:
            noun = self._mission.folded.match(r"[ -](?:(?P<anyone><planner.people>)\b|(?P<word>\w+))", one.end)
            if noun and (noun["anyone"] or stems(noun["word"]) & kinds):
                tasks = self._mission.tasks_near(clause)
                for task in tasks or self._notes.tasks:
                    self._sizes[task] = Limit(int(one.count or 1), bool(tasks) and clause.says("needs", "takes"))
                    self._notes.sources["task", task].append(clause)
                clause.mentions.remove(one)

    def _skills_for(self, task: str) -> list[Skill]:
        """What is asked in its sentence, unless of another task while it has its own, and what is asked of all."""
        mission = self._mission
        drafted = self._drafted(task, "needs")
        own = [one for one in self.skills if task in mission.tasks_near(one.clause) or one.stems & drafted]
        is_alike = any(task in one.tasks and one.says("too") for one in mission.clauses)
        return [
            one
            for one in self.skills
            if one in own
            or not mission.tasks_in(one.clause)
            or (not own and (is_alike or task in mission.tasks_in(one.clause)))
            or any(part.says("all", "both") for part in one.clause.siblings if not part.subjects)
        ]

    def _holders(self, skill: Skill) -> set[str]:
        """Where someone is a pastry cook, a cook is none."""
        held = [(name, one.stems) for name, clauses in self._held.items() for one in clauses if one.stems]
        partly = {name for name, said in held if said <= skill.stems}
        denials = (one for one in self._mission.clauses if one.denies and one.stems & skill.stems)
        denied = {name for one in denials for name in one.subjects}
        return ({name for name, said in held if skill.stems <= said} or partly) - denied

    def strict(self, task: str) -> tuple[list[str], list[Need]]:
        """Who must all take part, and the other places."""
        notes, skills = self._notes, self._skills_for(task)
        notes.sources["task", task] += (skill.clause for skill in skills)
        needs = [*{frozenset(one.stems): Need(one.name, self._holders(one)) for one in skills}.values()]
        # Two skills are one person's, unless the draft has two places.
        if needs[1:] and len(notes.drafted(task, "needs")) < len(needs):
            needs = [Need(" + ".join(one.name for one in needs), set.intersection(*(one.able for one in needs)))]
        fit = {*notes.people} - self._absent.keys() - self._barred[task].keys()
        given = self._only[task] or self._able[task] or (fit if needs else fit - self._restricted)
        drafted = [name for name in notes.drafted(task, "participants") if name in notes.people]
        is_meeting = not notes.mission.tasks[1:] and DEFAULT.cue("planner.meeting").search(self._mission.plain)
        doers = [*dict.fromkeys([*self._doers[task], *([*notes.people] if is_meeting else [])])]
        # The draft may add a demand, but it gives nobody a task.
        able = (given & self._at_hand).intersection(*(need.able for need in needs))
        doers += [name for name in drafted if name not in doers and name in able and (doers or drafted[1:])]
        if not fit >= {*doers}:
            return [], [Need(task, set())]
        needs = [Need(one.name, one.able & given & fit & self._at_hand) for one in needs if one.able.isdisjoint(doers)]
        anyone = Need(task if given != fit else "", given & fit & self._at_hand)
        size = self._sizes[task].value if task in self._sizes else 1
        size = max(size, len(notes.drafted(task, "needs")) * bool(skills))
        return doers, needs + [(needs or [anyone])[0]] * (size - len(doers) - len(needs))

    def lenient(self, task: str) -> tuple[list[str], list[Need]]:
        notes = self._notes
        everyone = {name for name in notes.people if not self._absent.get(name)}
        fit = (self._only[task] or everyone) & everyone - {name for name, sure in self._barred[task].items() if sure}
        doers = [name for name in self._doers[task] if name in notes.drafted(task, "participants")]
        said = notes.sources["task", task]
        is_joint = any(one.people and (one.says("together") or one in notes.timing) for one in said)
        doers = doers if is_joint or self._able[task] == {*doers[:1]} else []
        needs: list[Need] = []
        for skill in self._skills_for(task):
            able = {name for name in fit if name in self._able[task] or self._may_hold(name, skill)}
            # One person may have two skills.
            if (task in skill.tasks or able == fit) and all(able.isdisjoint(one.able) for one in needs):
                needs.append(Need(skill.name, able))
        is_wait = any(one.says("unattended") for one in said)
        size = self._sizes[task].value if task in self._sizes and self._sizes[task].is_sure else 0
        size = size or int(bool(notes.people) and not is_wait and not DEFAULT.cue("planner.unattended").search(task))
        needs = [] if doers else needs
        return doers, needs + [Need(task if fit != everyone else "", fit)] * (size - len(doers) - len(needs))

    def _may_hold(self, name: str, skill: Skill) -> bool:
        own = [one for one in self._mission.clauses if name in one.subjects and one.stems & skill.stems]
        is_open = name in self._unknown or bool(self._drafted(name, "skills") & skill.stems)
        return any(not one.denies for one in own) if own else is_open
