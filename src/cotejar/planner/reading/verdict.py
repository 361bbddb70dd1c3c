"""A mission is read twice: by a model, and by its words alone. The solver then gets two sets of constraints.

The strict one has every limit that either reading found, and decides `feasible`. The lenient one has only the limits
that are beyond doubt, and decides `infeasible`. Between the two there is no verdict.
"""

from dataclasses import replace

from cotejar.errors import InputError
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.model import Model
from cotejar.planner.constraints import handed_over, read_problem, without_blanks, written_length
from cotejar.planner.problem import hours
from cotejar.planner.reading.bearing import check_the_rest, read_order
from cotejar.planner.reading.crews import Crews
from cotejar.planner.reading.grounding import Notes, grounded
from cotejar.planner.reading.mission import Document, Doubt
from cotejar.planner.reading.reader import draft_constraints
from cotejar.planner.reading.times import Times
from cotejar.planner.verification import Verification, unsolved, unusable, verify

_BY_HANDING_OVER = tr("It can't be done with each task in one go, but may be if a task changes hands or pauses.")


async def verify_mission(model: Model, text: str, *, mask: bool, seconds: float) -> Verification:
    draft = {}
    try:
        draft = await draft_constraints(model, text, mask=mask)
        return await _Readings(grounded(text, draft), seconds).verdict()
    except Doubt as doubt:
        # The model's own constraints are still a start for a person to correct.
        draft.pop("other_rules", None)
        try:
            return unsolved(read_problem(draft), draft, "extracted").withheld(doubt.args[0])
        except InputError:
            return Verification(reason=doubt.args[0])


class _Readings:
    def __init__(self, notes: Notes, seconds: float) -> None:
        self._notes, self._seconds = notes, seconds
        self._times = Times(notes)
        self._crews = Crews(notes, {one.owner for one in self._times.timings if one.is_free} & notes.people.keys())
        self._order = read_order(notes)
        self._warnings = check_the_rest(notes, {skill.clause for skill in self._crews.skills})

    async def verdict(self) -> Verification:
        notes, document = self._notes, self._document(is_strict=False)
        lenient = await self._solved(document)
        if lenient.verdict == "infeasible":
            if not notes.may_help and (await self._solved(handed_over(document))).verdict != "infeasible":
                return lenient.withheld(_BY_HANDING_OVER)
            return lenient.withheld(notes.may_help[0]) if notes.may_help else lenient
        if lenient.verdict == "unchecked" or notes.may_limit:
            return lenient.withheld(lenient.reason or notes.may_limit[0])
        strict = await self._solved(self._document(is_strict=True))
        if strict.verdict != "infeasible":
            return strict
        doubted = next((rule for rule in strict.conflicts if rule not in lenient.rules), strict.conflicts[0])
        reason = tr("It can be done unless this holds, which the mission doesn't make clear: {rule}", rule=doubted)
        if quotes := strict.quotes[strict.rules.index(doubted)]:
            reason += " " + tr('From: "{words}"', words=" ".join(quotes))
        return strict.withheld(reason)

    def _document(self, *, is_strict: bool) -> Document:
        """In the format of a constraints file."""
        notes, times, skills, tasks, resources = self._notes, self._times, dict[str, set[str]](), [], []
        [work], [someone] = (lexicon(notes.mission.language).words(f"planner.{key}") for key in ("work", "someone"))
        for name in notes.tasks:
            doers, needs = self._crews.strict(name) if is_strict else self._crews.lenient(name)
            task: Document = {"name": name, "needs": [], "participants": doers, **written_length(notes.lengths[name])}
            for place, need in enumerate(needs, 1):
                able = need.able if notes.people or need.name else {someone}
                # A skill has one set of holders in a file, so where fewer can do a task, it is named for the task.
                choices = (need.name or work, name, f"{name} ({place})")
                task["needs"].append(next(one for one in choices if skills.setdefault(one, able) == able))
            after = sorted(earlier for earlier, is_sure in self._order[name].items() if is_sure or is_strict)
            tasks.append(task | {"windows": times.free(name, is_strict), "after": after})
        for name in [*notes.people] or [someone] * is_strict:
            own = notes.hours.get(name)
            person: Document = {"name": name, "skills": [skill for skill, able in skills.items() if name in able]}
            person |= written_length(own.value) if own and (own.is_sure or is_strict) else {}
            resources.append(person | {"available": times.free(name, is_strict), "busy": times.busy(name, is_strict)})
        end = notes.hours.get("")
        windows = [[0, hours(end.value)]] if end and (end.is_sure or is_strict) else times.windows(is_strict)
        return dict(without_blanks({"resources": resources, "tasks": tasks, "windows": windows}))

    async def _solved(self, document: Document) -> Verification:
        try:
            problem = read_problem(document)
        except InputError as error:
            return unusable(document, error)
        start = unsolved(problem, document, "extracted")
        sources = (self._notes.sources[rule.kind, rule.owner] for rule in problem.rules())
        quotes = [tuple({one.quote: 0 for one in sorted(said, key=lambda one: one.at.start)}) for said in sources]
        solved = await verify(problem, replace(start, quotes=(*quotes, *start.quotes[len(quotes) :])), self._seconds)
        return replace(solved, warnings=solved.warnings + self._warnings)
