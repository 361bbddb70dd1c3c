"""SQLite and Parquet, whose columns each have one type."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from types import ModuleType

from cotejar.core.errors import InputError, StorageError
from cotejar.core.extras import require
from cotejar.files.grid import distinct
from cotejar.files.table import Warn
from cotejar.files.writers.cells import Column, Scalar, WriteRow, typed, whole_characters

_TABLE = "records"
_SQL_TYPES = {"integer": "INTEGER", "number": "REAL", "boolean": "BOOLEAN"}
_ARROW_TYPES = {"integer": "int64", "number": "float64", "boolean": "bool"}
_ROW_GROUP = 10_000


@contextmanager
def database(path: Path, columns: Sequence[Column], warn: Warn) -> Iterator[WriteRow]:
    # SQLite can't tell names apart by their case.
    names = distinct([whole_characters(column.name).replace("\0", "\ufffd") for column in columns])
    definitions = ", ".join(
        '"{}" {}'.format(name.replace('"', '""'), _SQL_TYPES.get(column.kind, "TEXT"))
        for name, column in zip(names, columns, strict=True)
    )
    insert = f"INSERT INTO {_TABLE} VALUES ({', '.join('?' * len(columns))})"
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:

        def run(statement: str, values: Sequence[Scalar] = ()) -> None:
            try:
                connection.execute(statement, values)
            except sqlite3.Error as error:
                raise StorageError(f"Can't write the database: {error}.") from None

        run("PRAGMA journal_mode = OFF")  # the file is a draft until it is renamed
        run("BEGIN")
        run(f"CREATE TABLE {_TABLE} ({definitions})")
        yield lambda row: run(insert, [typed(row.get(column.name), column) for column in columns])
        run("COMMIT")


def check_database(path: Path) -> None:
    """Refuse to replace a database that holds more than an earlier run's table."""
    if not path.is_file():
        return
    try:
        with closing(sqlite3.connect(path)) as connection:
            others = connection.execute(
                "SELECT count(*) FROM sqlite_master WHERE tbl_name != ? AND tbl_name NOT LIKE 'sqlite!_%' ESCAPE '!'",
                [_TABLE],
            ).fetchone()[0]
    except sqlite3.Error as error:
        raise InputError(f"{path} exists and can't be replaced: {error}. Choose another name.") from None
    if others:
        raise InputError(f"{path} holds other tables, which writing it would erase. Choose another name.")


def require_parquet() -> ModuleType:
    return require("pyarrow.parquet", "parquet", "Writing Parquet")


@contextmanager
def parquet(path: Path, columns: Sequence[Column], warn: Warn) -> Iterator[WriteRow]:
    parquet_writer = require_parquet().ParquetWriter
    import pyarrow

    schema = pyarrow.schema([(whole_characters(c.name), _ARROW_TYPES.get(c.kind, "string")) for c in columns])
    rows: list[list[Scalar]] = []
    with parquet_writer(path, schema) as writer:

        def flush() -> None:
            if rows:
                writer.write_table(pyarrow.table(list(map(list, zip(*rows, strict=True))), schema=schema))
                rows.clear()

        def write(row: Mapping[str, object]) -> None:
            rows.append([typed(row.get(column.name), column) for column in columns])
            if len(rows) == _ROW_GROUP:
                flush()

        yield write
        flush()
