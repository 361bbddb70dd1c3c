"""What to change when many texts are rejected."""

from collections.abc import Iterator, Mapping
from functools import reduce

from cotejar.core.phrases import Phrase
from cotejar.records.outcomes import Reason
from cotejar.schemas.schema import Field, Schema

HIGH_REJECT_RATE = 0.2
# Fewer rejects than this, or a smaller share of all rejects, is no pattern.
_LEAST_REJECTS = 3
_LEAST_SHARE = 0.15
_MOST_HINTS = 3

_BY_REASON = {
    Reason.NO_RECORD: Phrase(
        "That is right for texts about something else. If they do hold records, check the text column with "
        "`cotejar preview`, and say in --instructions what counts as a record.",
        "Es lo correcto si tratan de otra cosa. Si no, revisa la columna y di en las instrucciones qué es un registro.",
    ),
    Reason.INVALID: Phrase(
        "The replies don't fit the schema; the rejects' details say how. If a text holds several records, add "
        "--many; otherwise describe the fields, or pass those texts to a stronger model with --escalate.",
        "No encajan en los campos; cada rechazo dice por qué. Admite varios registros, o describe los campos.",
    ),
    Reason.NOT_IN_SOURCE: Phrase(
        "The model gives values that the texts don't hold. Ask in --instructions for exact copies.",
        "El modelo da valores que no están en los mensajes. Pide en las instrucciones que los copie tal cual.",
    ),
    Reason.UNCERTAIN: Phrase(
        "The reader was in doubt; the rejects' details say about what. If a text holds several records, add --many; "
        "otherwise pass those texts to a stronger model with --escalate.",
        "El lector dudó; cada rechazo dice de qué. Corrige algunos para que aprenda.",
    ),
    Reason.TRUNCATED: Phrase(
        "The replies were cut short. Raise --max-output-tokens, or ask for fewer or shorter fields.",
        "Las respuestas se cortaron. Pide menos campos, o más cortos.",
    ),
    Reason.REFUSED: Phrase(
        "The model or a filter declined. Explain the job in --instructions, or change --model.",
        "El modelo o un filtro se negó. Explica el trabajo en las instrucciones, o cambia de modelo.",
    ),
    Reason.TOO_LONG: Phrase(
        "The prompt doesn't fit. Use fewer --examples, shorter texts or a model with a longer context.",
        "No caben en el modelo. Usa menos ejemplos, o mensajes más cortos.",
    ),
    Reason.CONTRADICTED: Phrase(
        "The texts deny or replace those values, or give them to something else. Show such texts in --examples, or "
        "pass them to a stronger model with --escalate.",
        "Los mensajes niegan o cambian esos valores, o los dan a otra cosa. Corrige algunos para que aprenda.",
    ),
    Reason.INCOMPLETE: Phrase(
        "The texts hold more than was read. Say in --instructions what counts, or use --escalate.",
        "Los mensajes tienen más de lo que se leyó. Di en las instrucciones qué cuenta.",
    ),
    Reason.BROKEN_RULE: Phrase(
        "The details name the values. If the texts themselves are right, check the rule.",
        "Cada rechazo nombra los valores. Si los mensajes están bien, revisa la regla.",
    ),
    Reason.NOT_IN_CATALOGUE: Phrase(
        "The details name the nearest rows. Add the missing ones, or a column of other names.",
        "Cada rechazo nombra las filas más parecidas. Añade las que falten, o una columna con otros nombres.",
    ),
    Reason.DUPLICATE: Phrase(
        "They may be texts that are saved already. An --id-column or a --date-column tells them apart.",
        "Puede que ya estén guardados. Una columna con el identificador o la fecha los distingue.",
    ),
    Reason.UNREADABLE: Phrase(
        "The files can't be read; the rejects' details say why.",
        "Los archivos no se pueden leer; cada rechazo dice por qué.",
    ),
    Reason.EMPTY: Phrase(
        "The texts are blank. Check with `cotejar preview` that --text-column names the messages.",
        "Los mensajes están vacíos. Revisa que la columna sea la suya.",
    ),
}
_HELPED_BY_EXAMPLES = {Reason.NO_RECORD, Reason.INVALID, Reason.NOT_IN_SOURCE, Reason.UNCERTAIN}
_ADD_EXAMPLES = Phrase(
    "Add a few --examples of these texts with their records, and one with none.",
    "Añade unos ejemplos de estos mensajes con sus registros, y uno sin ninguno.",
    "Add a few examples of these texts with their records, and one with none.",
)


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
    hints: list[str] = []
    for reason, name in common[:_MOST_HINTS]:
        count = groups.get((reason, name)) or _count(groups, reason)
        heading = Phrase(
            f"{count} {reason}{f' in {name}' * bool(name)}: ", f"{count} rechazos{f' en {name}' * bool(name)}: "
        )
        hints.append(heading + _for_field(reason, _field(schema, name) if name else None))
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
    hints = [Phrase(*wording) for wording in _hints(reason, field)]
    return reduce(lambda first, second: first + " " + second, hints) if hints else _BY_REASON[reason]


def _hints(reason: Reason, field: Field) -> Iterator[tuple[str, str]]:
    if reason is Reason.NOT_IN_SOURCE:
        yield _not_in_source(field)
    elif reason is Reason.INVALID and field.choices:
        yield "If the texts name something that its choices lack, add that choice.", "Si falta una opción, añádela."
    elif reason is Reason.INVALID:
        yield (
            "If the values in the rejects' details are acceptable, loosen its range, pattern or validator.",
            "Si los valores rechazados son aceptables, amplía sus límites.",
        )
    elif reason is Reason.UNCERTAIN:
        yield (
            "Show it in more --examples, or pass those texts to a stronger model with --escalate.",
            "Corrige algunos para que aprenda.",
        )
    if field.required and not field.nullable and reason is not Reason.UNCERTAIN:
        yield (
            'If texts often leave it out, make it optional ("?" in --fields, or allow null).',
            "Si suele faltar en los mensajes, hazlo opcional.",
        )
    if not field.description:
        yield "A description of the field tells the model what belongs in it.", "Describir el campo ayuda al modelo."


def _not_in_source(field: Field) -> tuple[str, str]:
    opt_out = 'mark it "x-derived": true ("derived" in --fields), which leaves it unchecked'
    if field.format in ("date", "date-time"):
        return (
            'Dates such as "mañana" count from --reference-date or --date-column: check that day.',
            "Fechas como «mañana» se cuentan desde la fecha del mensaje: revísala.",
        )
    if field.choices or field.kinds == {"boolean"}:
        return (
            f"Name its values as the texts do. If it is a judgement that no words state, {opt_out}.",
            "Nombra sus valores como lo hacen los mensajes.",
        )
    if field.kinds <= {"integer", "number"}:
        return (
            f"If it is a total, use --compute. If it is a count or a conversion that the texts don't state, {opt_out}.",
            "Si es un total que los mensajes no dan, hazlo un campo calculado.",
        )
    return (
        f"Ask in --instructions for the text's own words. If it is a summary or a translation, {opt_out}.",
        "Pide en las instrucciones las palabras del propio mensaje.",
    )
