"""A record that breaks a rule is read once more, since a misread value is likelier than a wrong sum in the text."""

import json
from dataclasses import replace

from cotejar.core.model import Message, Model
from cotejar.engine.gateway import Gateway
from cotejar.records.checks.rules import BROKEN_RULE, rules_shown
from cotejar.records.objections import worded
from cotejar.records.outcomes import Record
from cotejar.records.readers.asking import read_text
from cotejar.records.readers.contract import Reading


async def read_again(run: Gateway, first: Reading, model: Model) -> Reading:
    """The new record is taken only if it passes every check and shows the rule to hold: a null is no way out."""
    task, drafts = first.task, [*first.drafts]
    faults = (([one for one in result.objections if one.code == BROKEN_RULE.code]) for result in first.results)
    if not (broken := {at: found for at, found in enumerate(faults) if found}):
        return first
    said = json.dumps([draft.data for draft in drafts], ensure_ascii=False)
    listed = "\n".join(f"- {worded(found, drafts[at].data if task.many else None)}" for at, found in broken.items())
    feedback = (
        f"That breaks a rule:\n{listed}\nRead the message again, and send the whole reply again, as JSON only. "
        "Give only values that the message states. If it really breaks the rule, change nothing."
    )
    second = await read_text(run, task, first.source, model, (Message("assistant", said), Message("user", feedback)))
    if len(second.drafts) != len(drafts):
        return first
    for at, found in broken.items():
        draft, result = second.drafts[at], second.results[at]
        is_new = all(draft.data != other.data for other in drafts)
        mends = {one.params["rule"] for one in found} <= rules_shown(task, draft)
        if isinstance(result, Record) and not result.objections and is_new and mends:
            drafts[at] = draft
    return replace(first, drafts=drafts)
