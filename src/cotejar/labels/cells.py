"""A label's value as someone typed it in a cell, in the type that its field has."""

import json
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.dates import parse_date
from cotejar.inputs.table import as_text
from cotejar.inputs.texts import fold
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path
from cotejar.text.numbers import readings
from cotejar.text.source import Source

_FLAGS = dict.fromkeys(["si", "s", "yes", "y", "true", "verdadero", "x", "1"], True) | dict.fromkeys(
    ["no", "n", "false", "falso", "0"], False
)
_SAYS_NOTHING = {"", "-", "–", "—"}
# With a currency's sign or a unit beside it.
_NUMERAL = re.compile(
    r"(?:[A-Z]{2,3} ?)?(-?)[$€£]? ?(-?)(\d[\d.,' ]*?)(?:[eE]([-+]?\d{1,2}))? ?(?:[$€£%]|[^\W\d]+\.?)?"
)


def typed(value: Any, schema: Schema, path: Path, source: Source) -> Any:
    """What can't be read, or can be read in two ways that the text doesn't decide, is left for the schema to refuse."""
    if value is None or (isinstance(value, str) and value.strip() in _SAYS_NOTHING):
        return None
    field = schema.field_at(path)
    kinds = field.kinds
    if isinstance(value, dict):
        return {key: typed(inner, schema, (*path, key), source) for key, inner in value.items()}
    if isinstance(value, list):
        return [typed(inner, schema, (*path, at), source) for at, inner in enumerate(value)]
    written = as_text(value).strip()
    if kinds == {"boolean"}:
        return _FLAGS.get(fold(written), value)
    if kinds == {"string"}:
        alike = [choice for choice in field.choices or () if fold(choice) == fold(written)]
        return alike[0] if len(alike) == 1 else _date(written, source) if field.format == "date" else written
    if not isinstance(value, str) or not kinds or "string" in kinds:
        return [typed(value, schema, (*path, 0), source)] if kinds == {"array"} else value
    if kinds <= {"integer", "number"}:
        return _number(written, source)
    with suppress(ValueError, RecursionError):
        if isinstance(inner := json.loads(written), dict | list):
            return typed(inner, schema, path, source)
    items = re.split(r"[;|\n]" if re.search(r"[;|\n]", written) else r",\s|,(?!\d)", written)
    return typed(items, schema, path, source) if kinds == {"array"} else value


def _number(written: str, source: Source) -> Any:
    if found := _NUMERAL.fullmatch(unicodedata.normalize("NFKC", written)):
        scale, digits = (
            Decimal(-1 if found[1] or found[2] else 1).scaleb(int(found[4] or 0)),
            re.sub("[ ']", "", found[3]),
        )
        values = {scale * value for language in ("es", "en") for value in readings(digits, language)}
    else:
        values = set() if re.search(r"\d", written) else {number.value for number in Source(written).numbers}
    value = _the_one(values, {value for value in values if source.find_number(value)})
    if not isinstance(value, Decimal):
        return written
    return int(value) if value == value.to_integral_value() else float(value)


def _date(written: str, source: Source) -> str:
    days = set()
    for order in ("dmy", "mdy"):
        with suppress(InputError):
            days.add(parse_date(written, order, "A label").isoformat())
    return str(_the_one(days, {day for day in days if source.find_date(day)}) or written)


def _the_one(possible: set[Any], stated: set[Any]) -> object:
    return next((next(iter(found)) for found in (possible, stated) if len(found) == 1), None)
