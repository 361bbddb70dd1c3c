"""What to change when many texts are rejected."""

from collections.abc import Mapping

from cotejar.records.outcomes import Reason
from cotejar.schemas.schema import Field, Schema

HIGH_REJECT_RATE = 0.2
# Fewer rejects than this, or a smaller share of all rejects, is no pattern.
_LEAST_REJECTS = 3
_LEAST_SHARE = 0.15
_MOST_HINTS = 3

_BY_REASON = {
    Reason.NO_RECORD: (
        "That is right for texts about something else. If they do hold records, check the text column with "
        "`cotejar preview`, and say in --instructions what counts as a record."
    ),
    Reason.INVALID: (
        "The replies don't fit the schema; the rejects' details say how. If a text holds several records, add "
        "--many; otherwise describe the fields, or pass those texts to a stronger model with --escalate."
    ),
    Reason.NOT_IN_SOURCE: "The model gives values that the texts don't hold. Ask in --instructions for exact copies.",
    Reason.UNCERTAIN: (
        "The model was in doubt; the rejects' details say about what. If a text holds several records, add --many; "
        "otherwise pass those texts to a stronger model with --escalate."
    ),
    Reason.TRUNCATED: "The replies were cut short. Raise --max-output-tokens, or ask for fewer or shorter fields.",
    Reason.REFUSED: "The model or a filter declined. Explain the job in --instructions, or change --model.",
    Reason.TOO_LONG: "The prompt doesn't fit. Use fewer --examples, shorter texts or a model with a longer context.",
    Reason.CONTRADICTED: (
        "The texts deny or replace those values, or give them to something else. Show such texts in --examples, or "
        "pass them to a stronger model with --escalate."
    ),
    Reason.INCOMPLETE: "The texts hold more than was read. Say in --instructions what counts, or use --escalate.",
    Reason.BROKEN_RULE: "The details name the values. If the texts themselves are right, check the rule.",
    Reason.NOT_IN_CATALOGUE: "The details name the nearest rows. Add the missing ones, or a column of other names.",
    Reason.EMPTY: "The texts are blank. Check with `cotejar preview` that --text-column names the messages.",
}
_HELPED_BY_EXAMPLES = {Reason.NO_RECORD, Reason.INVALID, Reason.NOT_IN_SOURCE, Reason.UNCERTAIN}
_ADD_EXAMPLES = "Add a few --examples of these texts with their records, and one with none."


def advise(
    groups: Mapping[tuple[Reason, str | None], int], answered: int, schema: Schema, *, has_examples: bool = True
) -> list[str]:
    """Hints for the commonest rejects, counted by reason and field among `answered` texts; none at a low rate."""
    rejects = sum(groups.values())
    if rejects < HIGH_REJECT_RATE * answered:
        return []
    least = max(_LEAST_REJECTS, _LEAST_SHARE * rejects)
    common = sorted((group for group in groups if groups[group] >= least), key=lambda group: -groups[group])
    if not common:
        common = [(reason, None) for reason in Reason if _count(groups, reason) >= least]
    hints = [
        f"{groups[reason, name]} {reason} in {name}: {_for_field(reason, _field(schema, name))}"
        if name
        else f"{groups.get((reason, None)) or _count(groups, reason)} {reason}: {_BY_REASON[reason]}"
        for reason, name in common[:_MOST_HINTS]
    ]
    if not has_examples and any(reason in _HELPED_BY_EXAMPLES for reason, _ in common):
        hints.append(_ADD_EXAMPLES)
    return hints


def _count(groups: Mapping[tuple[Reason, str | None], int], reason: Reason) -> int:
    return sum(count for (found, _), count in groups.items() if found == reason)


def _field(schema: Schema, name: str) -> Field | None:
    """The field that `item`, `lines.item` or `lines[0].item` names, if the schema has it."""
    if name in schema.fields:
        return schema.fields[name]
    steps = [step.partition("[")[0] for step in name.split(".")]
    if steps[0] not in schema.fields:
        return None
    path: tuple[str | int, ...] = ()
    for step in steps:
        path += (step, 0) if schema.field_at((*path, step)).kinds == {"array"} else (step,)
    return schema.field_at(path)


def _for_field(reason: Reason, field: Field | None) -> str:
    if field is None or reason not in _HELPED_BY_EXAMPLES:
        return _BY_REASON[reason]
    hints = []
    if reason is Reason.NOT_IN_SOURCE:
        hints.append(_not_in_source(field))
    elif reason is Reason.INVALID and field.choices:
        hints.append("If the texts name something that its choices lack, add that choice.")
    elif reason is Reason.INVALID:
        hints.append("If the values in the rejects' details are acceptable, loosen its range, pattern or validator.")
    elif reason is Reason.UNCERTAIN:
        hints.append("Show it in more --examples, or pass those texts to a stronger model with --escalate.")
    if field.required and not field.nullable and reason is not Reason.UNCERTAIN:
        hints.append('If texts often leave it out, make it optional ("?" in --fields, or allow null).')
    if not field.description:
        hints.append("A description of the field tells the model what belongs in it.")
    return " ".join(hints) or _BY_REASON[reason]


def _not_in_source(field: Field) -> str:
    opt_out = 'mark it "x-derived": true ("derived" in --fields), which leaves it unchecked'
    if field.format in ("date", "date-time"):
        return 'Dates such as "mañana" count from --reference-date or --date-column: check that day.'
    if field.choices or field.kinds == {"boolean"}:
        return f"Name its values as the texts do. If it is a judgement that no words state, {opt_out}."
    if field.kinds <= {"integer", "number"}:
        return f"If it is a total, a count or a conversion that the texts don't state, {opt_out}."
    return f"Ask in --instructions for the text's own words. If it is a summary or a translation, {opt_out}."
