"""SQLite and Parquet, whose columns each have one type."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.extras import require
from cotejar.files.columns import distinct
from cotejar.files.table import Warn
from cotejar.files.writers.cells import Column, Row, Style, WriteRow, typed, whole_characters

_SQL_TYPES = {"integer": "INTEGER", "number": "REAL", "boolean": "BOOLEAN"}
_ARROW_TYPES = {"integer": "int64", "number": "float64", "boolean": "bool"}
ROW_GROUP = 10_000


def sql_names(columns: Sequence[Column]) -> list[str]:
    """A database may not tell names apart by their case."""
    return distinct([whole_characters(column.name).replace("\0", "\ufffd") for column in columns])


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def definition(name: str, column: Column) -> str:
    return f"{quoted(name)} {_SQL_TYPES.get(column.kind, 'TEXT')}"


@contextmanager
def database(path: Path, columns: Sequence[Column], style: Style, warn: Warn) -> Iterator[WriteRow]:
    table = quoted(style.table_name)
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        connection.execute("PRAGMA journal_mode = OFF")  # the file is a draft until it is renamed
        connection.execute("BEGIN")
        connection.execute(f"CREATE TABLE {table} ({', '.join(map(definition, sql_names(columns), columns))})")
        yield lambda row: connection.execute(insert, [typed(row.get(column.name), column) for column in columns])
        connection.execute("COMMIT")


def check_database(path: Path) -> None:
    """Refuse to replace a database that holds more than an earlier run's table."""
    if not path.is_file():
        return
    try:
        with closing(sqlite3.connect(path)) as connection:
            others = connection.execute(
                "SELECT count(*) FROM sqlite_master WHERE tbl_name != ? AND tbl_name NOT LIKE 'sqlite!_%' ESCAPE '!'",
                [Style().table_name],
            ).fetchone()[0]
    except sqlite3.Error as error:
        raise InputError(f"{path} exists and can't be replaced: {error}. Choose another name.") from None
    if others:
        raise InputError(f"{path} holds other tables, which writing it would erase. Use --table or --append.")


def require_parquet() -> ModuleType:
    return require("pyarrow.parquet", "parquet", "Writing Parquet")


def arrow_field(column: Column) -> Any:
    import pyarrow

    return pyarrow.field(whole_characters(column.name), _ARROW_TYPES.get(column.kind, "string"))


@contextmanager
def parquet(path: Path, columns: Sequence[Column], style: Style, warn: Warn) -> Iterator[WriteRow]:
    parquet_writer = require_parquet().ParquetWriter
    import pyarrow

    schema = pyarrow.schema(map(arrow_field, columns))
    rows: list[list[object]] = []
    with parquet_writer(path, schema) as writer:

        def flush() -> None:
            if rows:
                writer.write_table(pyarrow.table(list(map(list, zip(*rows, strict=True))), schema=schema))
                rows.clear()

        def write(row: Row) -> None:
            rows.append([typed(row.get(column.name), column) for column in columns])
            if len(rows) == ROW_GROUP:
                flush()

        yield write
        flush()
