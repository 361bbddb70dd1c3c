"""The record must fit its schema, keep its rules and name rows of its catalogues."""

from collections.abc import Iterable, Iterator

from cotejar.checks.draft import Draft
from cotejar.messages import quoted, tr, trc
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import SchemaProblem
from cotejar.schema.shapes import field_name, show_path
from cotejar.task import Task

BROKEN_RULE = Kind("broken_rule", Reason.BROKEN_RULE, tr("{rule} doesn't hold, with {said}"))
NOT_IN_CATALOGUE = Kind(
    "not_in_catalogue",
    Reason.NOT_IN_CATALOGUE,
    tr("{value!j} names no single row of the catalogue; the nearest: {nearest!j}"),
    final=True,
)
# In English these say what the validator said, and a translation says it in its own words.
# A value that is absent or misshapen may be the reader's failing; one that breaks a limit is the text's.
MISSING = Kind("missing", Reason.INVALID, trc("missing", "{message}"))
MISSHAPEN = Kind("misshapen", Reason.INVALID, trc("misshapen", "{message}"))
NOT_A_CHOICE = Kind("not_a_choice", Reason.INVALID, trc("not_a_choice", "{message}"))
TOO_HIGH = Kind("too_high", Reason.INVALID, trc("too_high", "{message}"), final=True)
TOO_LOW = Kind("too_low", Reason.INVALID, trc("too_low", "{message}"), final=True)
NOT_ALLOWED = Kind("not_allowed", Reason.INVALID, trc("not_allowed", "{message}"), final=True)

_LIMITS = {"maximum": TOO_HIGH, "minimum": TOO_LOW}


def misfits(draft: Draft, problems: Iterable[SchemaProblem]) -> Iterator[Objection]:
    for problem in problems:
        message = problem.message.removeprefix(f"{show_path(problem.path)}: ")
        words = message.split()
        limit = {"value": words[0], "limit": words[-1]} if problem.keyword in _LIMITS else {}
        spans = draft.spans(problem.path) if problem.path else []
        yield _kind_of(problem).at(problem.path, spans, keyword=problem.keyword, message=message, **limit)


def _kind_of(problem: SchemaProblem) -> Kind:
    if problem.keyword in ("null", "required"):
        return MISSING
    if problem.mendable:
        return NOT_A_CHOICE if problem.keyword == "enum" else MISSHAPEN
    return _LIMITS.get(problem.keyword, NOT_ALLOWED)


def keeps_rules(task: Task, draft: Draft) -> Iterator[Objection]:
    for rule, holds, values, sides in task.schema.verdicts(draft.data):
        if holds is False:
            named = {show_path(path): value for path, value in values.items()}
            spans = [span for path in values for span in draft.spans(path)]
            said = ", ".join(f"{name} = {quoted(value)}" for name, value in named.items())
            if any(side not in named.values() for side in sides):
                said += f" ({' / '.join(map(quoted, sides))})"
            yield BROKEN_RULE.at(next(iter(values), ()), spans, rule=rule, values=named, sides=sides, said=said)


def rules_shown(task: Task, draft: Draft) -> set[str]:
    """The rules that its values show to hold, and not just leave unbroken by being null."""
    verdicts = list(task.schema.verdicts(draft.data))
    return {one.rule for one in verdicts if one.holds} - {one.rule for one in verdicts if not one.holds}


def in_catalogue(task: Task, draft: Draft) -> Iterator[Objection]:
    """`column` is where a correction gives one of the `candidates`, so that the value stays as it is written."""
    for leaf in task.schema.leaves(draft.data) if task.catalogues else ():
        catalogue = task.catalogues.get(field_name(leaf.path))
        if catalogue and (found := catalogue.find(str(leaf.value))).row is None:
            yield NOT_IN_CATALOGUE.at(
                leaf.path,
                draft.spans(leaf.path),
                value=leaf.value,
                nearest=[catalogue.described(row) for row in found.candidates],
                candidates=[catalogue.key_of(row) for row in found.candidates],
                column=f"{leaf.path[-1]}_{catalogue.key_column}",
            )
