"""Outputs, as other programs read and change them."""

import csv
import json
import sqlite3
from contextlib import closing

import openpyxl
import pyarrow
import pyarrow.parquet

from cotejar import Outcome, Reason, Record, Rejection, Text
from cotejar.inputs.texts import identity_of
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.sink import Destination, Sink
from cotejar.schema.loading import parse_fields
from cotejar.schema.schema import Schema
from tests.support.orders import FIELDS, orders_in

ENDINGS = [".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".sqlite", ".parquet"]


def outcome(name, words, *records, id=None, rejected=(), **kept):
    """`name` stands for the text's identity. With no records given, it has its orders, or else a reject."""
    text = Text(id or name, words, kept=kept, identity=identity_of("id", name))
    records = records or [one for one in orders_in(words) if one not in rejected]
    rejections = [Rejection(Reason.INVALID, "too many", "quantity", draft=one) for one in rejected]
    if not records and not rejections:
        rejections = [Rejection(Reason.NO_RECORD, "no record")]
    return Outcome(text, tuple(Record(one, one, {}) for one in records), tuple(rejections))


def save(target, *outcomes, fields=FIELDS, warn=print, append=True, table=None, spanish_csv=False, inputs=(), **layout):
    """As a run does it: only the texts that the sink asks for are answered."""
    schema = Schema(parse_fields(fields) if isinstance(fields, str) else fields)
    sink = Sink(Destination(target, append, table, spanish_csv), TableLayout(schema, **layout), inputs, warn)
    for one in outcomes:
        if list(sink.missing([one.text])):
            sink.add(one)
    return sink.save()


def rejects_path(path):
    return path.with_stem(f"{path.stem}.rejected")


def load(path):
    if path.suffix == ".json":
        return json.loads(path.read_text("utf-8"))
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).worksheets[0].values
        return [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute("SELECT * FROM records")]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def column(path, name):
    return [row.get(name) or None for row in load(path)]


def set_cell(path, number, name, value):
    """In the row of that number, from 0. The column is added if need be."""
    rows = load(path)
    names = list(dict.fromkeys([*rows[0], name]))
    rows[number][name] = value
    if path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=4))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.table({one: [row.get(one) for row in rows] for one in names}), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        book.active.cell(1, names.index(name) + 1, name)
        book.active.cell(number + 2, names.index(name) + 1, value)
        book.save(path)
    elif path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as connection, connection:
            if name not in load(path)[0]:
                connection.execute(f"ALTER TABLE records ADD {name}")
            connection.execute(f"UPDATE records SET {name} = ? WHERE rowid = ?", (value, number + 1))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, names, delimiter="\t" if path.suffix == ".tsv" else ",")
            writer.writeheader()
            writer.writerows(rows)
