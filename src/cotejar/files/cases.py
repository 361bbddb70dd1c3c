"""Examples and labelled cases: JSON Lines of {"text", "expected"}."""

from dataclasses import dataclass, field
from datetime import date
from io import StringIO
from pathlib import Path
from typing import Any

from cotejar.core.decoding import read_text_file
from cotejar.core.errors import InputError
from cotejar.files.columns import cell, matching
from cotejar.files.dates import parse_date
from cotejar.files.json_values import json_values
from cotejar.files.table import as_text


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    text: str = field(repr=False)
    expected: Any = field(repr=False)  # a record, a list of them, or None for a text that holds none
    reference_date: date | None = None

    @property
    def records(self) -> list[Any]:
        return records_of(self.expected)


def records_of(expected: Any) -> list[Any]:
    return [] if expected is None else expected if isinstance(expected, list) else [expected]


def read_cases(path: str | Path) -> list[Case]:
    name = Path(path).name
    values = list(json_values(StringIO(read_text_file(path), newline=None), name))
    unit = "line"
    if len(values) == 1 and isinstance(values[0][1], list):
        unit, values = "item", list(enumerate(values[0][1], 1))
    if not values:
        raise InputError(f'{name} is empty. Each line should be like {{"text": "...", "expected": {{...}}}}.')
    return [_case(value, f"{name}:{number}", f"{name}, {unit} {number},") for number, value in values]


def _case(value: object, place: str, where: str) -> Case:
    if not isinstance(value, dict):
        raise InputError(f'{where} is not an object with "text" and "expected".')
    text, expected = cell(value, "text"), cell(value, "expected")
    if not isinstance(text, str):
        raise InputError(f'{where} needs a "text" that is a string.')
    if not matching("expected", value) or not isinstance(expected, dict | list | None):
        raise InputError(f'{where} needs an "expected": the record, or null if the text holds none.')
    day = as_text(cell(value, "reference_date"))
    reference_date = parse_date(day, None, f"{where} reference_date") if day else None
    return Case(as_text(cell(value, "id")) or place, text, expected, reference_date)
