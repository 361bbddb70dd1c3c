"""Has a model write a mission's constraints, through the records pipeline. Nothing here is trusted yet."""

import json
import re

from cotejar.checks.decide import decide
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.model import Message, Model, Request
from cotejar.pipeline import check_and_retry
from cotejar.planner.constraints import without_blanks
from cotejar.planner.problem import weekday
from cotejar.planner.reading.mission import Document, Doubt
from cotejar.readers.chat.reader import ChatReader, Disclosure, EmbeddedChatReader
from cotejar.task import make_task
from cotejar.text.message import Text
from cotejar.text.source import Source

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


async def draft_constraints(model: Model, text: str, *, mask: bool) -> Document:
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
        return dict(without_blanks(drafts[0].data))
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
