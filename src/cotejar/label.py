"""A text with its right answer, and how those are read from JSON, from a table or from Python objects.

An example in a prompt, a case in an evaluation, a correction and what a reader is taught from are all labels.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from io import StringIO
from pathlib import Path
from typing import Any, Literal, TypeAlias

from cotejar.errors import InputError
from cotejar.inputs.objects import given_day
from cotejar.inputs.table import ReadOptions, Warn, as_text
from cotejar.inputs.tables.json import json_values
from cotejar.inputs.texts import cell, matching
from cotejar.messages import tr
from cotejar.schema.schema import Schema
from cotejar.sheet.answers import BlankRows, joined_rows, match_columns, other_fields, read_answers
from cotejar.sheet.cells import typed
from cotejar.sheet.table import Sheet, read_table
from cotejar.text.source import Source
from cotejar.util.files import read_text_file

log = logging.getLogger(__name__)

By = Literal["correction", "audit", "file"]
LabelSource: TypeAlias = "str | os.PathLike[str] | Iterable[Label | Mapping[str, Any] | tuple[str, Any]]"

_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True, slots=True)
class Label:
    text: str = field(repr=False)
    # None of them, for a text that holds no record.
    records: tuple[dict[str, Any], ...] = field(repr=False)
    # What its author was asked for. It says nothing of other fields.
    fields: tuple[str, ...] = ()
    reference_date: date | None = None
    by: By = "file"
    # False where the records are ones that the text does not hold.
    is_right: bool = True
    # The run that it was made in, and its row in the ledger.
    run: str | None = None
    row: int | None = None
    # What messages call it, such as "cases.jsonl:7".
    id: str = ""
    # Its author wrote the answer as a list, whatever its length.
    is_list: bool = False
    # It may not leave the machine.
    private: bool = False
    # In teaching: what it counts for beside the others, and how many texts of the pile it was sampled from.
    weight: float = 1.0
    stands_for: float = 1.0
    # Its row in a sheet, as the sheet shows it.
    number: int | None = None

    @property
    def expected(self) -> Any:
        if self.is_list or len(self.records) > 1:
            return list(self.records)
        return self.records[0] if self.records else None

    def as_json(self) -> dict[str, Any]:
        """As `load_labels` reads it."""
        day = {"reference_date": self.reference_date.isoformat()} if self.reference_date else {}
        return {"text": self.text, "expected": self.expected, **day}

    def covers(self, schema: Schema) -> bool:
        return schema.fields.keys() <= set(self.fields)

    def under(self, schema: Schema) -> "Label | None":
        """With only the fields that the schema has or adds, in its spelling and its types."""
        names = {name: found[0] for name in schema.columns if (found := matching(name, self.fields))}
        if self.fields and names.keys().isdisjoint(schema.fields):
            return None
        source = Source(self.text, self.reference_date)
        records = [
            {name: typed(record.get(own), schema, (name,), source) for name, own in names.items()}
            for record in self.records
        ]
        served = replace(self, records=tuple(records), fields=tuple(names if self.fields else schema.fields))
        # A row of empty cells is how a table says that there is no record.
        is_blank = served.covers(schema) and all(value is None for record in records for value in record.values())
        return replace(served, records=()) if is_blank else served


def load_labels(
    source: LabelSource,
    schema: Schema | None = None,
    options: ReadOptions | None = None,
    warn: Warn = log.warning,
    *,
    exact: bool = False,
    blank_rows: BlankRows = "no-record",
    **naming: Any,
) -> list[Label]:
    """From a table, JSON Lines or mappings of `{"text", "expected"}`, or `(text, expected)` pairs.

    Given a schema, they have only its fields, in its types; whether they fit it is for the caller to check. With
    `exact` that is done only to a table, so that a slip in an example or a case is there to be refused.
    """
    if not isinstance(source, str | os.PathLike):
        labels = [_of_object(given, str(number)) for number, given in enumerate(source, 1)]
    elif exact and not is_table(Path(source)):
        labels = _of_json(Path(source))
    elif sheet := open_sheet(Path(source), schema, options or ReadOptions(), warn, exact, **naming):
        return labels_in(sheet, schema, blank_rows, warn, exact=exact)
    else:
        labels = _of_json(Path(source))
    # A field that some of them have is null in the others.
    fields = tuple(dict.fromkeys(name for one in labels if not one.fields for record in one.records for name in record))
    labels = [replace(label, fields=label.fields or fields) for label in labels]
    if schema is None or exact:
        return labels
    served = [one for label in labels if (one := label.under(schema))]
    if labels and not served:
        raise other_fields(schema, labels[0].fields)
    return served


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


def records_of(expected: Any) -> list[Any]:
    """`expected` is a record, a list of them or None."""
    return [] if expected is None else expected if isinstance(expected, list) else [expected]


def _of_object(given: object, number: str) -> Label:
    from pydantic_core import to_jsonable_python

    match given:
        case Label():
            return given
        case {"text": str(text), "expected": expected, **rest}:
            day = given_day(rest.get("reference_date"), tr("The reference_date of case {number}", number=number))
        case (str(text), expected):
            day = None
        case _:
            message = tr('Example or case {number} must be {{"text": ..., "expected": ...}} or a pair of the two.')
            raise InputError(message.format(number=number))
    try:
        expected = to_jsonable_python(expected, by_alias=True)
    except ValueError:
        raise InputError(tr("An example or case expects a value that JSON can't hold.")) from None
    return _label(number, text, expected, day)


def _of_json(path: Path) -> list[Label]:
    values = list(json_values(StringIO(read_text_file(path), newline=None), path.name))
    place = tr("{file}, line {number},")
    if len(values) == 1 and isinstance(values[0][1], list):
        place, values = tr("{file}, item {number},"), list(enumerate(values[0][1], 1))
    if not values:
        message = tr('{file} is empty. Each line should be like {{"text": "...", "expected": {{...}}}}.')
        raise InputError(message.format(file=path.name))
    return [_of_line(value, f"{path.name}:{at}", place.format(file=path.name, number=at)) for at, value in values]


def _of_line(value: object, id: str, place: str) -> Label:
    if not isinstance(value, dict):
        raise InputError(tr('{place} is not an object with "text" and "expected".', place=place))
    text, expected = cell(value, "text"), cell(value, "expected")
    if not isinstance(text, str):
        raise InputError(tr('{place} needs a "text" that is a string.', place=place))
    if not matching("expected", value) or not isinstance(expected, dict | list | None):
        raise InputError(tr('{place} needs an "expected": the record, or null if the text holds none.', place=place))
    day = given_day(as_text(cell(value, "reference_date")) or None, place + " reference_date")
    return _label(as_text(cell(value, "id")) or id, text, expected, day)


def _label(id: str, text: str, expected: Any, day: date | None) -> Label:
    records = tuple(records_of(expected))
    if not all(isinstance(record, dict) for record in records):
        raise InputError(tr("Label {id} must expect a record, a list of records or null.", id=id))
    return Label(text, records, reference_date=day, id=id, is_list=isinstance(expected, list))


def open_sheet(
    path: Path, schema: Schema | None, options: ReadOptions, warn: Warn, exact: bool = False, **naming: Any
) -> Sheet | None:
    """None for a file of `{"text", "expected"}`. `naming` is `file_column`, `documents` and `ledger`."""
    table = read_table(path, options, warn)
    # As a table's columns, the keys of a record are "expected.item" and so on.
    if path.suffix.lower() in _JSON and matching("expected", {column.partition(".")[0] for column in table.columns}):
        return None
    sheet = Sheet(table, schema, options, warn, **naming)
    if not exact:
        sheet.find_dates(schema)
    return sheet


def labels_in(sheet: Sheet, schema: Schema | None, blank_rows: BlankRows, warn: Warn, **how: bool) -> list[Label]:
    """One for each text that has an answer. The rows of one text are its records. `how` is for `read_answers`."""
    if not sheet.places:
        match_columns(sheet, schema, warn)
    read_answers(sheet, schema, blank_rows, warn, **how)
    texts = defaultdict(list)
    for row in sheet.rows:
        if row.answer != {}:
            texts[row.text.text, row.text.reference_date].append(row)
    labels = []
    for (text, day), rows in texts.items():
        fields, records = joined_rows(sheet, rows)
        # A label holds only for texts of its own day, so it takes none that it wasn't given and doesn't need.
        is_dated = day and (
            sheet.options.date_column or sheet.options.reference_date or Source(text).needs_reference_date
        )
        by: By = "correction" if rows[0].status and records else "file"
        number = rows[0].number
        label = Label(text, records, fields, day if is_dated else None, by, id=f"{sheet.name}:{number}", number=number)
        if fields and (served := label.under(schema) if schema else label):
            labels.append(served)
    return labels
