"""A mission is read twice: by a model, and by its words alone. The solver then gets two sets of constraints.

The strict one has every limit that either reading found, and decides `feasible`. The lenient one has only the limits
that are beyond doubt, and decides `infeasible`. Between the two there is no verdict.
"""

import json
import re
from dataclasses import replace
from typing import Any

from cotejar.checks.decide import decide
from cotejar.errors import InputError
from cotejar.lang import DEFAULT, lexicon
from cotejar.messages import tr
from cotejar.model import Message, Model, Request
from cotejar.pipeline import check_and_retry
from cotejar.planner.constraints import Document, hours, read_problem, weekday
from cotejar.planner.reading.crews import Crews
from cotejar.planner.reading.grounding import Notes, check_the_rest, grounded, read_order
from cotejar.planner.reading.mission import Doubt
from cotejar.planner.reading.times import Times
from cotejar.planner.verification import Verification, unsolved, verify
from cotejar.readers.chat.reader import ChatReader, Disclosure, EmbeddedChatReader
from cotejar.task import make_task
from cotejar.text.message import Text
from cotejar.text.source import Source

_MOST_PARTS = 12
_BY_HANDING_OVER = tr("It can't be done with each task in one go, but may be if a task changes hands or pauses.")
_NAMES = {"type": "array", "items": {"type": "string"}}
# A time may be spelt otherwise than in the text, so `times.py` looks for these instead.
_EDGE = {"type": ["string", "number", "null"], "x-derived": True}
_SPAN = {"day": {"type": ["string", "null"], "x-derived": True}, "from": _EDGE, "to": _EDGE}
_SPANS = {"type": "array", "items": {"type": "object", "properties": _SPAN}}
_LENGTH = {"hours": {"type": ["number", "null"]}, "minutes": {"type": ["number", "null"]}}
_INSTRUCTIONS = (
    "The message is a mission, and its one record is its scheduling constraints.\n"
    "- resources: only those who can take part. `hours` is how long each can work in all. `busy` is when they can't.\n"
    "- tasks: each is done in one go, by its `participants` and by one more resource for each skill in `needs`. "
    "`after` names the tasks that must end first. Give a length in `hours` or `minutes`, whichever the text uses.\n"
    '- windows: when every task must fall. A span has `from` and `to` as "HH:MM", with its weekday in `day` if the '
    "text names weekdays, or as numbers of hours from the start. With `day`, leave out an end that is left open.\n"
    "- other_rules: quote each demand or limit of the mission that these fields can't hold."
)


def _list_of(fields: Document) -> Document:
    properties = {"name": {"type": "string"}, **fields}
    return {"type": "array", "items": {"type": "object", "properties": properties, "required": ["name"]}}


_PERSON = {"skills": _NAMES, **_LENGTH, "available": _SPANS, "busy": _SPANS}
_NEEDS = {"anyOf": [{"type": "string"}, _NAMES]}
_TASK = {"needs": _NEEDS, "participants": _NAMES, **_LENGTH, "windows": _SPANS, "after": _NAMES}
_TOP = {"resources": _list_of(_PERSON), "tasks": _list_of(_TASK), "windows": _SPANS, "other_rules": _NAMES}
_SCHEMA = {"type": "object", "properties": _TOP, "required": ["resources", "tasks"]}

# A small model loses facts as it sorts them into that record. So it lists them as they come, and code sorts them.
_LISTING = (
    "List the mission's facts in the order in which it gives them, as JSON: every job, every person, and the hours "
    "for all the work. Copy names from the mission, in its language. Write only what it says. Don't solve it."
)
_TEXT, _AMOUNTS = {"type": "string"}, {"hours": {"type": "number"}, "minutes": {"type": "number"}}
_FACTS: list[Document] = [
    {"job": _TEXT, **_AMOUNTS, "when": _TEXT, "deadline": _TEXT, "needs": _TEXT, "who": _NAMES, "after": _TEXT},
    {"person": _TEXT, "skill": _TEXT, **_AMOUNTS, "free": _TEXT, "arrives": _TEXT, "leaves": _TEXT, "busy": _TEXT},
    *({key: _TEXT} for key in ("open", "deadline")),
]
_KEYS = {"skill": "skills", "who": "participants", "free": "available", "arrives": "available", "leaves": "available"}
_KEYS |= dict.fromkeys(("when", "deadline", "open"), "windows")


async def verify_mission(model: Model, text: str, *, mask: bool, seconds: float) -> Verification:
    draft = {}
    try:
        draft = await _draft(model, text, mask=mask)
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
            if notes.may_help:
                return lenient.withheld(notes.may_help[0])
            in_parts = await self._solved(_handed_over(document))
            return lenient if in_parts.verdict == "infeasible" else lenient.withheld(_BY_HANDING_OVER)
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
            task: Document = {"name": name, "needs": [], "participants": doers, **_written_length(notes.lengths[name])}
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
            person |= _written_length(own.value) if own and (own.is_sure or is_strict) else {}
            resources.append(person | {"available": times.free(name, is_strict), "busy": times.busy(name, is_strict)})
        end = notes.hours.get("")
        windows = [[0, hours(end.value)]] if end and (end.is_sure or is_strict) else times.windows(is_strict)
        return dict(_without_blanks({"resources": resources, "tasks": tasks, "windows": windows}))

    async def _solved(self, document: Document) -> Verification:
        try:
            problem = read_problem(document)
        except InputError as error:
            reason = tr("The constraints drawn from the mission can't be used. {error}", error=error)
            return Verification(reason=reason, constraints=document, constraints_source="extracted")
        start = unsolved(problem, document, "extracted")
        sources = (self._notes.sources[rule.kind, rule.owner] for rule in problem.rules)
        quotes = [tuple({one.quote: 0 for one in sorted(said, key=lambda one: one.at.start)}) for said in sources]
        solved = await verify(problem, replace(start, quotes=(*quotes, *start.quotes[len(quotes) :])), self._seconds)
        return replace(solved, warnings=solved.warnings + self._warnings)


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item not in (None, [])}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value


def _written_length(minutes: int) -> dict[str, float]:
    return {"minutes": minutes} if minutes % 30 or 0 < minutes < 60 else {"hours": hours(minutes)}


def _handed_over(document: Document) -> Document:
    """With each task that anyone able may do cut into parts, so that it can change hands."""
    tasks, ends = [], {}
    for task in document["tasks"]:
        minutes = round(task.get("hours", 0) * 60 + task.get("minutes", 0))
        size = next((size for size in (15, 30, 60) if minutes % size == 0 and minutes <= size * _MOST_PARTS), minutes)
        names = [f"{task['name']} #{part}" for part in range(minutes // size if task.get("needs") else 1)]
        rest = {key: value for key, value in task.items() if key not in ("hours", "after")}
        for earlier, name in zip([None, *names], names, strict=False):
            after = [earlier] if earlier else task.get("after", [])
            tasks.append(rest | {"name": name, "minutes": minutes // len(names), "after": after})
        ends[task["name"]] = names[-1]
    return document | {"tasks": [task | {"after": [ends.get(name, name) for name in task["after"]]} for task in tasks]}


def _facts_of(fact: Document) -> Document:
    return {"type": "object", "properties": {"facts": {"type": "array", "items": fact}}, "required": ["facts"]}


class _FactReader(EmbeddedChatReader):
    """It is taught by examples, and its grammar lets it skip the keys that it has no use for."""

    def _request(self, shown: Disclosure) -> Request:
        turns = [Message("system", _LISTING)]
        for _, example in sorted(DEFAULT.table("planner_examples.shown").items()):
            reply = json.dumps({"facts": example["facts"]}, ensure_ascii=False)
            turns += [Message("user", example["mission"]), Message("assistant", reply)]
        grammar = _facts_of({"anyOf": [{"properties": keys, "required": [*keys][:1]} for keys in _FACTS]})
        return Request((*turns, Message("user", shown.text.text)), self.model.max_output_tokens, schema=grammar)


async def _draft(model: Model, text: str, *, mask: bool) -> Document:
    """The pipeline mends the form. Its objections to values are passed over, since it doesn't know what the fields
    mean: "Eva can't on Monday" is a constraint, and "twice as long" a length."""
    if not model.traits.embedded:
        return await _record(ChatReader(make_task(_SCHEMA, instructions=_INSTRUCTIONS, mask=mask), model), text)
    keys = {key: kind | {"x-derived": True} for one in _FACTS for key, kind in one.items()}
    schema = _facts_of({"type": "object", "properties": keys})
    return _sorted((await _record(_FactReader(make_task(schema, repairs=0), model), text)).get("facts", []))


async def _record(reader: ChatReader, text: str) -> Document:
    checked = await check_and_retry(reader, await reader.read(Source.of(Text("mission", text))))
    drafts = checked.reading.drafts
    if len(drafts) == 1 and not (checked.failures or drafts[0].problems or drafts[0].is_partial):
        return dict(_without_blanks(drafts[0].data))
    outcome = decide(checked)
    message = tr("No constraints could be drawn from the mission ({reason}: {detail}).")
    plain = tr("No constraints could be drawn from the mission.")
    raise Doubt(message.format(reason=outcome.reason, detail=outcome.detail).on_page(plain))


def _sorted(facts: list[Document]) -> Document:
    """Facts on one name are joined. A job that comes again with a length is another job of that name."""
    draft: Document = {"resources": [], "tasks": []}
    for fact in facts:
        item, items = draft, draft["tasks" if "job" in fact else "resources"]
        if name := fact.pop("job", None) or fact.pop("person", None):
            item = next((one for one in items if one["name"] == name), {})
            if not item or (item.keys() & _AMOUNTS and fact.keys() & _AMOUNTS and items is draft["tasks"]):
                items.append(item := {"name": name})
        for key, value in fact.items():
            if key in _AMOUNTS:
                item[key] = value
            elif (kind := _KEYS.get(key, key)) in ("windows", "available", "busy"):
                item.setdefault(kind, []).extend(span for one in value.split(",") for span in _spans(key, one))
            else:
                item.setdefault(kind, []).extend([value] if isinstance(value, str) else value)
    crew = {name for task in draft["tasks"] for name in task.get("participants", [])}
    draft["resources"] += ({"name": name} for name in sorted(crew - {one["name"] for one in draft["resources"]}))
    return draft


def _spans(key: str, written: str) -> list[Document]:
    """Where a span has one time, the words settle which end that is."""
    times = re.findall(r"\d[\d:]*(?: ?[ap]m)?", written)
    sides = {"leaves": ["to"], "deadline": ["to"], "arrives": ["from"]}.get(key, ["from", "to"])
    days = [{"day": word} for word in written.split() if weekday(word) is not None]
    return [dict(zip(sides, times * 2, strict=False)) | day for day in days or [{}]]
