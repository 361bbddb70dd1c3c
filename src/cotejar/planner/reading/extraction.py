"""Has the model write a mission's constraints, through the records pipeline, and trusts them only as far as they
can be checked against its text.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from cotejar.checks.decide import decide
from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.model import Model
from cotejar.outcome import KINDS, Outcome, Reason
from cotejar.pipeline import check_and_retry
from cotejar.planner.constraints import read_problem, without_blanks
from cotejar.planner.reading.accounting import name_left_out, passed_over, too_lenient, too_strict, unaccounted
from cotejar.planner.reading.interview.questions import answer
from cotejar.planner.reading.interview.verdict import verify_by_asking
from cotejar.planner.reading.mission import Mission
from cotejar.planner.verification import Verification, unsolved, unusable, verify
from cotejar.readers.cascade import model_reader
from cotejar.task import make_task
from cotejar.text.message import Text
from cotejar.text.source import Source

_NAMES = {"type": "array", "items": {"type": "string"}}
# A time may be spelt otherwise than in the text, so `accounting` looks for these instead.
_EDGE = {"type": ["string", "number", "null"], "x-derived": True}
_SPANS = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {"day": {"type": ["string", "null"], "x-derived": True}, "from": _EDGE, "to": _EDGE},
    },
}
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


def _list_of(fields: dict[str, Any]) -> dict[str, Any]:
    properties = {"name": {"type": "string"}, **fields}
    return {"type": "array", "items": {"type": "object", "properties": properties, "required": ["name"]}}


SCHEMA = {
    "type": "object",
    "properties": {
        "resources": _list_of({"skills": _NAMES, **_LENGTH, "available": _SPANS, "busy": _SPANS}),
        "tasks": _list_of(
            {
                "needs": {"anyOf": [{"type": "string"}, _NAMES]},
                "participants": _NAMES,
                **_LENGTH,
                "windows": _SPANS,
                "after": _NAMES,
            }
        ),
        "windows": _SPANS,
        "other_rules": _NAMES,
    },
    "required": ["resources", "tasks"],
}


async def verify_mission(model: Model, text: str, *, mask: bool, seconds: float) -> Verification:
    if model.traits.embedded:
        return await verify_by_asking(partial(answer, model), text, seconds)
    task = make_task(SCHEMA, instructions=_INSTRUCTIONS, mask=mask)
    reader = model_reader(task, model)
    outcome = decide(await check_and_retry(reader, await reader.read(Source.of(Text("mission", text)))))
    if (document := _document(outcome)) is None:
        return Verification(
            reason=tr(
                "No constraints could be drawn from the mission ({reason}: {detail}).",
                reason=outcome.reason,
                detail=outcome.detail,
            )
        )
    return await _verify_document(without_blanks(document), text, seconds)


def _document(outcome: Outcome[Any]) -> Any:
    """What the fields mean is left to `accounting`, which knows them: "Eva can't on Monday" is a constraint."""
    if outcome.records:
        return outcome.records[0].data
    refused = outcome.rejections[0] if outcome.rejections else None
    reasons = {KINDS[one.code].reason for one in refused.objections} if refused else set()
    return refused.draft if refused and reasons <= {Reason.CONTRADICTED, Reason.INCOMPLETE} else None


async def _verify_document(document: dict[str, Any], text: str, seconds: float) -> Verification:
    other_rules = document.pop("other_rules", None)
    try:
        problem = read_problem(document)
    except InputError as error:
        return unusable(document, error)
    start = unsolved(problem, document, "extracted")
    if other_rules:
        return replace(
            start,
            reason=tr('The mission has a rule that the solver can\'t hold: "{words}".', words=other_rules[0]),
        )
    mission, asides = Mission(text, [*problem.resources, *problem.jobs]), list[range]()
    if doubt := unaccounted(mission, document, problem, asides) or name_left_out(mission, problem):
        return replace(start, reason=doubt)
    result = await verify(problem, start, seconds)
    if result.verdict == "feasible" and (doubt := too_lenient(mission, problem, result.schedule)):
        return replace(start, reason=doubt)
    if result.verdict == "infeasible" and (doubt := too_strict(mission, problem)):
        return replace(start, reason=doubt)
    return replace(result, warnings=result.warnings + passed_over(mission, asides))
