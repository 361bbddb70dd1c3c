"""The record must keep the rules of its schema."""

from collections.abc import Iterator
from typing import Any

from cotejar.records.checks.drafts import Draft
from cotejar.records.objections import Kind, Objection, Reason, quoted
from cotejar.records.task import Task
from cotejar.schemas.paths import show_path

BROKEN_RULE = Kind(
    "broken_rule", Reason.BROKEN_RULE, "{rule} doesn't hold, with {said}", "no se cumple {rule}, con {said}"
)


def keeps_rules(task: Task, draft: Draft) -> Iterator[Objection]:
    for rule, holds, values, sides in task.schema.verdicts(draft.data):
        if holds is False:
            named = {show_path(path): value for path, value in values.items()}
            spans = [span for path in values for span in draft.spans(path)]
            yield BROKEN_RULE.at(
                next(iter(values), ()), spans, rule=rule, values=named, sides=sides, said=_said(named, sides)
            )


def rules_shown(task: Task, draft: Draft) -> set[str]:
    """The rules that its values show to hold, and not just leave unbroken by being null."""
    verdicts = list(task.schema.verdicts(draft.data))
    return {one.rule for one in verdicts if one.holds} - {one.rule for one in verdicts if not one.holds}


def _said(values: dict[str, Any], sides: list[Any]) -> str:
    said = ", ".join(f"{name} = {quoted(value)}" for name, value in values.items())
    return said + f" ({' / '.join(map(quoted, sides))})" * any(side not in values.values() for side in sides)
