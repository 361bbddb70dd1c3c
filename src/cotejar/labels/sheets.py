"""Labels from JSON Lines of {"text", "expected"}, or from a table with a text column and a column for each field."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.api import read_tables, read_texts
from cotejar.inputs.objects import Case, read_cases
from cotejar.inputs.table import SAMPLE_ROWS, ReadOptions, Row, Table, Warn, as_text
from cotejar.inputs.tables.grid import TOTAL
from cotejar.inputs.texts import listing, matching
from cotejar.labels.label import Label
from cotejar.messages import bilingual, tr
from cotejar.schema.schema import Schema
from cotejar.task import CaseSource, load_cases

_JSON = (".json", ".jsonl", ".ndjson")


def load_labels(source: CaseSource, schema: Schema | None, options: ReadOptions, warn: Warn) -> list[Label]:
    """Given a schema, they have only its fields, in its types; whether they fit it is for the caller to check."""
    if isinstance(source, str | os.PathLike):
        labels = _read(Path(source), schema, options, warn)
    else:
        labels = _of_cases(load_cases(source))
    if schema is None:
        return labels
    served = [label.under(schema) for label in labels]
    if not all(served):
        found, wanted = listing(labels[0].fields), listing(list(schema.fields))
        english = f"The labels have none of the fields {wanted}. Theirs are {found}."
        raise InputError(bilingual(english, f"Las etiquetas no tienen ninguno de los campos {wanted}, sino {found}."))
    return [label for label in served if label]


def as_cases(labels: Iterable[Label], name: str) -> list[Case]:
    return [Case(f"{name}:{at}", one.text, one.expected, one.reference_date) for at, one in enumerate(labels, 1)]


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def _read(path: Path, schema: Schema | None, options: ReadOptions, warn: Warn) -> list[Label]:
    with closing(read_tables([path], options, lambda _: None)) as tables:  # type: ignore[type-var]
        table = next(tables, None)
        sample = list(islice(table.rows, SAMPLE_ROWS)) if table else []
    if table is None or not sample:
        raise InputError(tr("{name} holds no labels.", name=path.name))
    # As a table's columns, the keys of a record are "expected.item" and so on.
    if path.suffix.lower() in _JSON and matching("expected", {column.partition(".")[0] for column in table.columns}):
        return _of_cases(read_cases(path))
    named = [] if schema is None else [column for name in schema.columns for column in matching(name, table.columns)]
    text_column = _text_column(table, sample, named, options)
    not_fields = {text_column, *(found for name in options.named_columns for found in matching(name, table.columns))}
    fields = tuple(column for column in table.columns if column not in not_fields)
    if not fields:
        english = f"{path.name} has no column for a field beside the texts."
        raise InputError(bilingual(english, f"{path.name} no tiene columnas con los campos, solo los mensajes."))
    # The rows of one text are its records.
    grouped: dict[tuple[str, Any], list[dict[str, Any]]] = {}
    for text in read_texts([path], replace(options, text_column=text_column, keep_columns=fields), warn):
        if text.text.strip():
            records = grouped.setdefault((text.text, text.reference_date), [])
            record = {name: text.kept[name] for name in named or fields if name in text.kept}
            if record not in records and any(value not in (None, "") for value in record.values()):
                records.append(record)
    if len(grouped) > 1 and TOTAL.fullmatch(next(reversed(grouped))[0].strip()):
        grouped.popitem()
        english = f"{path.name}: the last row holds totals, and is no label."
        warn(bilingual(english, f"{path.name}: la última fila es de totales, y no es una etiqueta."))
    return [Label(text, tuple(records), tuple(named) or fields, day) for (text, day), records in grouped.items()]


def _text_column(table: Table, sample: Sequence[Row], fields: Sequence[str], options: ReadOptions) -> str | None:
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
    english = f"{table.name}: it is not plain which column holds the text. Name it with --text-column."
    spanish = f"{table.name}: no está claro qué columna tiene los mensajes."
    columns_are = listing(table.columns)
    raise InputError(
        bilingual(f"{english} The columns are {columns_are}.", f"{spanish} Las columnas son {columns_are}.")
    )


def _of_cases(cases: Sequence[Case]) -> list[Label]:
    """A field that some of them have is null in the others."""
    for case in cases:
        if not all(isinstance(record, dict) for record in case.records):
            raise InputError(tr("Label {id} must expect a record, a list of records or null.", id=case.id))
    fields = tuple(dict.fromkeys(name for case in cases for record in case.records for name in record))
    return [Label(case.text, tuple(case.records), fields, case.reference_date) for case in cases]
