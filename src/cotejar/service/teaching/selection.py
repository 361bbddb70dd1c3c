"""The value that a person means by selecting some words of a message for a field."""

from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.core.texts import Text
from cotejar.records.labels.cells import typed
from cotejar.schemas.schema import Schema
from cotejar.text.source import Source


def selected_value(words: str, name: str, schema: Schema, text: Text) -> Any:
    """As the checks read them: "media docena" is 6, and "mañana" counts from the text's day."""
    if name not in schema.fields:
        raise InputError(f"The schema has no field {name!r}.")
    value = typed(" ".join(words.split()), schema, (name,), Source.of(text))
    if schema.fields[name].format == "date":
        days = {day for written in Source(words, text.reference_date).dates for day in written.readings}
        value = days.pop().isoformat() if len(days) == 1 else value
    if any(one.path == (name,) and one.keyword in ("type", "format", "enum") for one in schema.problems({name: value})):
        english, spanish = (
            f"{name}: “{words}” gives no one value for it.",
            f"{name}: de «{words}» no sale un valor claro.",
        )
        raise InputError(Phrase(f"{english} Type it.", f"{spanish} Escríbelo."))
    return value
