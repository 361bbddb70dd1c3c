"""A text with its right answer, and how those are read from JSON, from a table or from Python objects.

An example in a prompt, a case in an evaluation, a correction and what a reader is taught from are all labels.
"""

import json
import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeAlias

from cotejar.errors import InputError
from cotejar.inputs.dates import parse_date
from cotejar.inputs.objects import given_day
from cotejar.inputs.table import SAMPLE_ROWS, InputRow, ReadOptions, Table, Warn, as_text
from cotejar.inputs.tables.json import json_values
from cotejar.inputs.texts import cell, listing, matching, name_key
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.schema import shapes
from cotejar.schema.schema import Schema
from cotejar.text.numbers import readings
from cotejar.text.source import Source
from cotejar.util.files import read_text_file

log = logging.getLogger(__name__)

By = Literal["correction", "audit", "file"]
LabelSource: TypeAlias = "str | os.PathLike[str] | Iterable[Label | Mapping[str, Any] | tuple[str, Any]]"

_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_TICKS = {"x": True, "1": True, "0": False}
_SAYS_NOTHING = {"", "-", "–", "—"}
# With a currency's sign or a unit beside it.
_NUMERAL = r"(?:[A-Z]{2,3} ?)?(-?)[$€£]? ?(-?)(\d[\d.,' ]*?)(?:[eE]([-+]?\d{1,2}))? ?(?:[$€£%]|[^\W\d]+\.?)?"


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
) -> list[Label]:
    """From a table, JSON Lines or mappings of `{"text", "expected"}`, or `(text, expected)` pairs.

    Given a schema, they have only its fields, in its types; whether they fit it is for the caller to check. With
    `exact` that is done only to a table, so that a slip in an example or a case is there to be refused.
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    as_written = exact and not (path and is_table(path))
    if path:
        labels = _of_json(path) if as_written else _of_file(path, schema, options or ReadOptions(), warn)
    else:
        labels = _with_fields([_of_object(given, str(number)) for number, given in enumerate(source, 1)])  # type: ignore[arg-type]
    if schema is None or as_written:
        return labels
    served = [one for label in labels if (one := label.under(schema))]
    if labels and not served:
        message = tr("The labels have none of the fields {wanted}. Theirs are {found}.")
        raise InputError(message.format(wanted=listing(list(schema.fields)), found=listing(labels[0].fields)))
    return served


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


def records_of(expected: Any) -> list[Any]:
    """`expected` is a record, a list of them or None."""
    return [] if expected is None else expected if isinstance(expected, list) else [expected]


def _label(id: str, text: str, expected: Any, day: date | None) -> Label:
    records = tuple(records_of(expected))
    if not all(isinstance(record, dict) for record in records):
        raise InputError(tr("Label {id} must expect a record, a list of records or null.", id=id))
    return Label(text, records, reference_date=day, id=id, is_list=isinstance(expected, list))


def _with_fields(labels: Sequence[Label]) -> list[Label]:
    """A field that some of them have is null in the others."""
    fields = tuple(dict.fromkeys(name for one in labels if not one.fields for record in one.records for name in record))
    return [replace(label, fields=label.fields or fields) for label in labels]


def _of_object(given: object, number: str) -> Label:
    match given:
        case Label():
            return given
        case {"text": str(text), "expected": expected, **rest}:
            subject = tr("The reference_date of case {number}", number=number)
            return _label(number, text, _as_json(expected), given_day(rest.get("reference_date"), subject))
        case (str(text), expected):
            return _label(number, text, _as_json(expected), None)
    raise InputError(
        tr('Example or case {number} must be {{"text": ..., "expected": ...}} or a pair of the two.', number=number)
    )


def _as_json(expected: Any) -> Any:
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    try:
        return to_jsonable_python(expected, by_alias=True)
    except (PydanticSerializationError, ValueError):
        raise InputError(tr("An example or case expects a value that JSON can't hold.")) from None


def _of_json(path: Path) -> list[Label]:
    values = list(json_values(StringIO(read_text_file(path), newline=None), path.name))
    place = tr("{file}, line {number},")
    if len(values) == 1 and isinstance(values[0][1], list):
        place, values = tr("{file}, item {number},"), list(enumerate(values[0][1], 1))
    if not values:
        raise InputError(
            tr('{file} is empty. Each line should be like {{"text": "...", "expected": {{...}}}}.', file=path.name)
        )
    return _with_fields(
        [_of_line(value, f"{path.name}:{at}", place.format(file=path.name, number=at)) for at, value in values]
    )


def _of_line(value: object, id: str, place: str) -> Label:
    if not isinstance(value, dict):
        raise InputError(tr('{place} is not an object with "text" and "expected".', place=place))
    text, expected = cell(value, "text"), cell(value, "expected")
    if not isinstance(text, str):
        raise InputError(tr('{place} needs a "text" that is a string.', place=place))
    if not matching("expected", value) or not isinstance(expected, dict | list | None):
        raise InputError(tr('{place} needs an "expected": the record, or null if the text holds none.', place=place))
    written = as_text(cell(value, "reference_date"))
    day = parse_date(written, None, place + " reference_date") if written else None
    return _label(as_text(cell(value, "id")) or id, text, expected, day)


def _of_file(path: Path, schema: Schema | None, options: ReadOptions, warn: Warn) -> list[Label]:
    from cotejar.inputs.api import read_tables, read_texts
    from cotejar.inputs.tables.grid import is_total

    with closing(read_tables([path], options, lambda _: None)) as tables:  # type: ignore[type-var]
        table = next(tables, None)
        sample = list(islice(table.rows, SAMPLE_ROWS)) if table else []
    if table is None or not sample:
        raise InputError(tr("{name} holds no labels.", name=path.name))
    # As a table's columns, the keys of a record are "expected.item" and so on.
    if path.suffix.lower() in _JSON and matching("expected", {column.partition(".")[0] for column in table.columns}):
        return _of_json(path)
    named = [] if schema is None else [column for name in schema.columns for column in matching(name, table.columns)]
    text_column = _text_column(table, sample, named, options)
    not_fields = {text_column, *(found for name in options.named_columns for found in matching(name, table.columns))}
    fields = tuple(column for column in table.columns if column not in not_fields)
    if not fields:
        raise InputError(tr("{file} has no column for a field beside the texts.", file=path.name))
    # The rows of one text are its records.
    grouped: dict[tuple[str, Any], list[dict[str, Any]]] = {}
    for text in read_texts([path], replace(options, text_column=text_column, keep_columns=fields), warn):
        if text.text.strip():
            records = grouped.setdefault((text.text, text.reference_date), [])
            record = {name: text.kept[name] for name in named or fields if name in text.kept}
            if record not in records and any(value not in (None, "") for value in record.values()):
                records.append(record)
    if len(grouped) > 1 and is_total(next(reversed(grouped))[0].strip()):
        grouped.popitem()
        warn(tr("{file}: the last row holds totals, and is no label.", file=path.name))
    return [
        Label(text, tuple(records), tuple(named) or fields, day, id=f"{path.name}:{number}")
        for number, ((text, day), records) in enumerate(grouped.items(), 1)
    ]


def _text_column(table: Table, sample: Sequence[InputRow], fields: Sequence[str], options: ReadOptions) -> str | None:
    """Beside the values that were taken from it, a text stands out by its length."""
    if options.text_column or (table.text_column and table.text_column not in fields):
        return table.text_column
    others = [column for column in table.columns if column not in fields]
    sizes = Counter({column: sum(len(as_text(row.cells.get(column))) for row in sample) for column in others})
    match sizes.most_common(2):
        case [(only, _)]:
            return only
        case [(longest, size), (_, second)] if size >= 2 * second:
            return longest
    message = tr(
        "{file}: it is not plain which column holds the text. Name it with --text-column. The columns are {columns}."
    )
    raise InputError(message.format(file=table.name, columns=listing(table.columns)))


def typed(value: Any, schema: Schema, path: shapes.Path, source: Source) -> Any:
    """A value as someone typed it in a cell, in the type that its field has.

    What can't be read, or can be read in two ways that the text doesn't decide, is left for the schema to refuse.
    """
    if value is None or (isinstance(value, str) and value.strip() in _SAYS_NOTHING):
        return None
    if isinstance(value, dict):
        return {key: typed(inner, schema, (*path, key), source) for key, inner in value.items()}
    if isinstance(value, list):
        return [typed(inner, schema, (*path, at), source) for at, inner in enumerate(value)]
    field, written = schema.field_at(path), as_text(value).strip()
    kinds = field.kinds
    if kinds == {"boolean"}:
        # A cell is in its author's language, which need not be the text's.
        return (_TICKS | lexicon().table("labels.flags")).get(name_key(written), value)
    if kinds == {"string"}:
        alike = [choice for choice in field.choices or () if name_key(choice) == name_key(written)]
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
    if found := re.fullmatch(_NUMERAL, unicodedata.normalize("NFKC", written)):
        scale = Decimal(-1 if found[1] or found[2] else 1).scaleb(int(found[4] or 0))
        digits = re.sub("[ ']", "", found[3])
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
            days.add(parse_date(written, order, "").isoformat())
    return str(_the_one(days, {day for day in days if source.find_date(day)}) or written)


def _the_one(possible: set[Any], stated: set[Any]) -> object:
    return next((next(iter(found)) for found in (possible, stated) if len(found) == 1), None)
