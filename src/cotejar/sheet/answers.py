"""What people have said in a sheet's rows. A blank row is not an answer, and nor is a cell that can't be read."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, Literal

from cotejar.errors import InputError
from cotejar.inputs.table import Warn, as_text, first_names
from cotejar.inputs.texts import listing, matching
from cotejar.messages import tr, trn
from cotejar.schema.schema import Field, Schema
from cotejar.schema.shapes import Path
from cotejar.sheet.blanks import untouched, without_record
from cotejar.sheet.cells import SAYS_NOTHING, is_empty, is_unknown, likely_match, same_as, stem
from cotejar.sheet.table import NO_RECORD, Sheet, SheetRow

BlankRows = Literal["auto", "skip", "no-record"]
# A row's cells by their place in a record, without those that it doesn't answer. None says that there is no record.
Answer = dict[Path, Any] | None

_LISTED_VARIANTS = 12


def places_in(sheet: Sheet, schema: Schema | None, warn: Warn) -> dict[str, Path]:
    """Each column's place in a record. A column for the items of a list makes each row one of them."""
    if schema is None:
        return {column: (column,) for column in sheet.columns}
    wanted: dict[str, Path] = {name: (name,) for name in schema.columns}
    for name in (name for name in schema.fields if not matching(name, sheet.columns)):
        for key in schema.keys_at((name, 0)):
            wanted |= dict.fromkeys({f"{name}.{key}", key} - schema.fields.keys(), (name, 0, key))
    places = {found[0]: path for name, path in wanted.items() if (found := matching(name, sheet.columns))}
    for name, path in wanted.items():
        free = [column for column in sheet.columns if column not in (*places, sheet.date_column)]
        if path not in places.values() and (near := same_as(name, free) or likely_match(name, free)):
            places[near] = path
            warn(tr("{file}: the column {column!r} is taken for {field}.", file=sheet.name, column=near, field=name))
    free = [column for column in sheet.columns if column not in places]
    if not places:
        raise other_fields(schema, free)
    lacking = [name for name in schema.fields if name not in {path[0] for path in places.values()}]
    if lacking:
        told = tr("{file} has no column for {fields}.", file=sheet.name, fields=listing(lacking))
        advice = tr("If one of {columns} is meant, give it the field's name.", columns=listing(free))
        warn(told + " " + advice if free else told)
    return places


def other_fields(schema: Schema, found: Sequence[str]) -> InputError:
    message = tr("The labels have none of the fields {wanted}. Theirs are {found}.")
    return InputError(message.format(wanted=listing(list(schema.fields)), found=listing(found)))


def read_answers(sheet: Sheet, schema: Schema | None, blank_rows: BlankRows, warn: Warn) -> dict[int, Answer]:
    """By the row's number. An unfinished row has none."""
    places = places_in(sheet, schema, warn)
    sheet.fields = tuple(dict.fromkeys(str(path[0]) for path in places.values()))
    rows = [row for row in sheet.rows if row.text.text]
    marks = [any(not is_empty(row.says(column)) for column in places) for row in rows]
    filled = [row for row, is_filled in zip(rows, marks, strict=True) if is_filled]
    answers: dict[int, Answer] = {row.number: {} for row in filled}
    for column, path in places.items():
        waiting = unfinished_cells(filled, column, places) if blank_rows != "no-record" else set()
        if sheet.has_rest and schema and _is_needed(schema.field_at(path)) and not sheet.file_column:
            waiting |= {row.number for row in filled if is_empty(row.cells[column])}
        asked = [row for row in filled if column in row.given and row.number not in waiting]
        for number, value in _values(sheet, column, asked, schema, path, warn).items():
            answers[number][path] = value  # type: ignore[index]
    # A row that names a document is there to be read.
    if blank_rows == "auto" and not sheet.file_column:
        none = without_record([row.text.text for row in rows], marks, has_rest=sheet.has_rest)
    else:
        none = set(range(len(rows)) if blank_rows == "no-record" else ())
    blank = [(at, row) for at, row in enumerate(rows) if not marks[at]]
    for _, row in blank:
        row.has_none |= bool(row.status) and row.given >= places.keys()
    answers |= {row.number: None for at, row in blank if row.has_none or (at in none and row.status in ("", NO_RECORD))}
    sheet.answers, sheet.unfinished = answers, len(rows) - len(answers)
    sheet.without_record = len(answers) - len(filled)
    if blank and blank_rows != "no-record" and not sheet.has_rest:
        warn(f"{sheet.name}: " + describe_blanks(sheet))
    return answers


def _is_needed(field: Field) -> bool:
    return field.required and not field.nullable and field.kinds.isdisjoint({"boolean", "array"})


def describe_blanks(sheet: Sheet) -> str:
    waiting = trn(
        "{n:,} blank row is taken as unfinished", "{n:,} blank rows are taken as unfinished", sheet.unfinished
    )
    told = tr("{unfinished}, and {count:,} as texts with no record.", unfinished=waiting, count=sheet.without_record)
    return told + " " + tr("To say otherwise, pass --blank-rows skip or no-record.")


def unfinished_cells(filled: Sequence[SheetRow], column: str, columns: Mapping[str, Path]) -> set[int]:
    """The rows that people haven't reached in this column, though they have in others."""
    rows = [row for row in filled if not row.status]
    marks = [not is_empty(row.cells[column]) for row in rows]
    rest = untouched(marks) if any(marks) else range(len(rows))
    for other in columns if rest and any(marks) else ():
        # In a sheet that is sorted by a choice, a field that only one choice has stops too.
        runs = [value for value, _ in groupby(stem(as_text(row.cells[other])) for row in rows) if value]
        if 1 < len(set(runs)) == len(runs) < len(rows) / 4:
            return set()
    return {rows[at].number for at in rest if not marks[at]}


def _values(
    sheet: Sheet, column: str, rows: Sequence[SheetRow], schema: Schema | None, path: Path, warn: Warn
) -> dict[int, Any]:
    cells = {row.number: row.cells[column] for row in rows}
    field = schema.field_at(path) if schema else None
    if field and field.format == "date" and (order := sheet.date_order()):
        cells = {number: (*sheet.days_in(as_text(cell), order), cell)[0] for number, cell in cells.items()}
    choices = field.choices or () if field and field.kinds == {"string"} else ()
    odd: dict[str, list[int]] = {}
    for number, cell in cells.items() if field and not sheet.is_exact else ():
        written = as_text(cell).strip()
        if written not in SAYS_NOTHING and (not same_as(written, choices) if choices else is_unknown(cell)):
            odd.setdefault(written, []).append(number)
    for written, numbers in sorted(odd.items(), key=lambda one: -len(one[1]))[:_LISTED_VARIANTS]:
        told = trn(
            "{column}: {value} is in {n:,} row ({rows}), and is not learnt from.",
            "{column}: {value} is in {n:,} rows ({rows}), and is not learnt from.",
            len(numbers),
            column=column,
            value=listing([written]),
            rows=first_names(numbers),
        )
        match = likely_match(written, choices)
        warn(told + " " + tr("Did you mean {name!r}?", name=match) if match else told)
    if len(odd) > _LISTED_VARIANTS:
        message = tr("{column}: nor are these: {values}.")
        warn(
            message.format(
                column=column, values=listing(sorted(odd, key=lambda one: -len(odd[one]))[_LISTED_VARIANTS:])
            )
        )
    left = {number for numbers in odd.values() for number in numbers}
    return {number: cell for number, cell in cells.items() if number not in left}


def joined_rows(answers: Sequence[Answer]) -> tuple[tuple[str, ...], tuple[dict[str, Any], ...]]:
    """The fields that all the rows of one text answer, and its records."""
    rows = [answer for answer in answers if answer is not None]
    paths = [path for path in (rows[0] if rows else ()) if all(path in row for row in rows)]
    has_items = any(len(path) > 1 for path in paths)
    records: list[dict[str, Any]] = []
    for row in rows:
        own = {str(path[0]): row[path] for path in paths if len(path) == 1}
        if has_items and records:
            # A ledger may give a document's own values on its first line alone.
            records[0] |= {name: value for name, value in own.items() if is_empty(records[0][name])}
        elif own not in records:
            records.append(own)
        for name in {str(path[0]) for path in paths if len(path) > 1}:
            item = {str(path[2]): row[path] for path in paths if path[0] == name}
            records[0].setdefault(name, []).extend([item] * (not all(map(is_empty, item.values()))))
    return tuple(dict.fromkeys(str(path[0]) for path in paths)), tuple(records)
