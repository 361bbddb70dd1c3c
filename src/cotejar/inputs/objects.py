"""Texts and labelled cases, as a program or a JSON Lines file gives them."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from io import StringIO
from pathlib import Path
from typing import Any, TypeAlias

from cotejar.errors import InputError
from cotejar.inputs.dates import parse_date
from cotejar.inputs.table import as_text
from cotejar.inputs.tables.json import json_values
from cotejar.inputs.texts import Occurrences, cell, identity_of, matching
from cotejar.messages import tr
from cotejar.text.message import Text
from cotejar.util.files import read_text_file

# JOINED: Texts as a program gives them.

OneText: TypeAlias = str | Text | Mapping[str, Any]
Texts: TypeAlias = OneText | Iterable[OneText | None]


def given_texts(texts: Texts, day: date | None) -> Iterator[Text]:
    if isinstance(texts, str | Text | Mapping):
        texts = [texts]
    # Iterating over a data frame gives the names of its columns, which would pass for texts.
    if not isinstance(texts, Iterable) or isinstance(texts, bytes) or hasattr(texts, "columns"):
        raise InputError(tr("Pass the texts themselves, such as a list or one column, or cotejar.read_texts(path)."))
    seen = Occurrences()
    found = (_text(given, str(number), seen) for number, given in enumerate(texts, 1))
    return (_sendable(text, day) for text in found)


def _text(given: object, number: str, seen: Occurrences) -> Text:
    def identified(text: Text) -> Text:
        """An id that is given tells the text from others, as an id column does. A position doesn't."""
        return text if text.identity else replace(text, identity=seen.numbered(identity_of("id", str(text.id))))

    match _plain(given):
        case Text(text=str()) as whole:
            return identified(whole)
        case str(text):
            return Text(number, str(text))
        case None:
            return Text(number, "")
        case {"text": cell, **others} if isinstance(text := _plain(cell), str | None):
            name, day = _plain(others.pop("id", None)), _plain(others.pop("reference_date", None))
            kept = {str(key): value for key, value in others.items()}
            day = given_day(day, f"The reference_date of text {number}")
            found = Text(number if name is None else str(name), text or "", day, kept)
            return found if name is None else identified(found)
    raise InputError(
        tr(
            'Text {number} must be a string, a Text or a mapping with a "text", not {name}.',
            number=number,
            name=type(given).__name__,
        )
    )


def _plain(cell: Any) -> Any:
    """A cell of pandas, Polars or Arrow as Python has it. An empty one is None."""
    cell = cell.as_py() if hasattr(cell, "as_py") else cell
    pandas = sys.modules.get("pandas")
    is_empty = (isinstance(cell, float) and cell != cell) or (pandas and (cell is pandas.NA or cell is pandas.NaT))
    return None if is_empty else cell


def _sendable(text: Text, day: date | None) -> Text:
    # Half of a surrogate pair is accepted by no model or database.
    whole = text.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return replace(text, text=whole, reference_date=given_day(text.reference_date, "A reference_date") or day)


def given_day(given: object, subject: str) -> date | None:
    if isinstance(given, datetime):
        return given.date()
    return given if given is None or isinstance(given, date) else parse_date(str(given), None, subject)


# JOINED: Examples and labelled cases: JSON Lines of {"text", "expected"}.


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
        raise InputError(
            tr('{name} is empty. Each line should be like {{"text": "...", "expected": {{...}}}}.', name=name)
        )
    return [_case(value, f"{name}:{number}", f"{name}, {unit} {number},") for number, value in values]


def _case(value: object, place: str, where: str) -> Case:
    if not isinstance(value, dict):
        raise InputError(tr('{where} is not an object with "text" and "expected".', where=where))
    text, expected = cell(value, "text"), cell(value, "expected")
    if not isinstance(text, str):
        raise InputError(tr('{where} needs a "text" that is a string.', where=where))
    if not matching("expected", value) or not isinstance(expected, dict | list | None):
        raise InputError(tr('{where} needs an "expected": the record, or null if the text holds none.', where=where))
    day = as_text(cell(value, "reference_date"))
    reference_date = parse_date(day, None, f"{where} reference_date") if day else None
    return Case(as_text(cell(value, "id")) or place, text, expected, reference_date)
