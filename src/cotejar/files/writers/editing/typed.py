"""SQLite, which is changed in place, and Parquet."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from cotejar.core.errors import StorageError
from cotejar.files.table import Warn
from cotejar.files.writers.cells import Column, Row, Style, typed
from cotejar.files.writers.editing.contract import Edits, Place, named, unreadable
from cotejar.files.writers.editing.files import FileEditor
from cotejar.files.writers.typed import ROW_GROUP, arrow_field, definition, quoted, require_parquet, sql_names

_SECONDS_FOR_A_LOCK = 30


class Sqlite:
    def __init__(self, path: Path, columns: Sequence[Column], style: Style, warn: Warn) -> None:
        self._path, self._columns, self._name = path, columns, style.table_name
        self._table = quoted(self._name)

    def names(self) -> list[str]:
        with self._connected() as connection:
            return list(self._stored(connection, self._columns))

    def holds_more(self) -> bool:
        return False

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        with self._connected() as connection:
            if stored := self._stored(connection, self._columns):
                listed = ", ".join(map(quoted, stored.values()))
                flags = [column.name for column in self._columns if column.kind == "boolean"]
                for place, *cells in connection.execute(f"SELECT _rowid_, {listed} FROM {self._table}"):
                    row = dict(zip(stored, cells, strict=True))
                    yield place, row | {name: bool(row[name]) for name in flags if row.get(name) in (0, 1)}

    def keep_copy(self, suffix: str) -> str:
        with self._connected() as connection:
            connection.execute(f"CREATE TABLE {quoted(name := self._name + suffix)} AS SELECT * FROM {self._table}")
        return name

    def edit(self, edits: Edits) -> None:
        table, columns = self._table, edits.columns
        with self._connected() as connection:
            connection.execute("BEGIN IMMEDIATE")
            stored = self._stored(connection, columns)
            new = {one: name for one, name in zip(columns, sql_names(columns), strict=True) if one.name not in stored}
            if not stored:
                connection.execute(f"CREATE TABLE {table} ({', '.join(map(definition, new.values(), new))})")
            for column, name in new.items() if stored else ():
                connection.execute(f"ALTER TABLE {table} ADD COLUMN {definition(name, column)}")
            names = {column: quoted(new.get(column) or stored[column.name]) for column in columns}
            for place, change in edits.change.items():
                if change is None:
                    connection.execute(f"DELETE FROM {table} WHERE _rowid_ = ?", [place])
                    continue
                cells = {names[one]: typed(change[one.name], one) for one in columns if one.name in change}
                settings = ", ".join(f"{name} = ?" for name in cells)
                connection.execute(f"UPDATE {table} SET {settings} WHERE _rowid_ = ?", [*cells.values(), place])
            connection.executemany(
                f"INSERT INTO {table} ({', '.join(names.values())}) VALUES ({', '.join('?' * len(names))})",
                ([typed(row.get(column.name), column) for column in names] for row in edits.add),
            )
            connection.execute("COMMIT")

    def _stored(self, connection: sqlite3.Connection, columns: Sequence[Column]) -> dict[str, str]:
        """The table's name for each column."""
        header = [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", [self._name])]
        own = dict(zip(sql_names(columns), (column.name for column in columns), strict=True))
        return dict(zip(named([own.get(name, name) for name in header], columns), header, strict=True))

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, _SECONDS_FOR_A_LOCK, isolation_level=None)) as connection:
            yield connection


class Parquet(FileEditor):
    def names(self) -> list[str]:
        with self._opened() as file:
            return named(file.schema_arrow.names, self.columns)

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        names = self.names()
        with self._opened() as file:
            cells = (row for batch in file.iter_batches(1000) for row in zip(*batch.to_pydict().values(), strict=True))
            for place, row in enumerate(cells):
                yield place, dict(zip(names, row, strict=True))

    def write(self, draft: Path, edits: Edits) -> None:
        import pyarrow

        columns, names = {column.name: column for column in edits.columns}, self.names()
        with self._opened() as file:
            fields = dict(zip(names, file.schema_arrow, strict=True))
            # A column that pandas found empty has a type that takes no value.
            fields |= {n: arrow_field(one) for n, one in columns.items() if n not in fields or fields[n].type == "null"}
            schema = pyarrow.schema(
                [field.with_nullable(True) for field in fields.values()], file.schema_arrow.metadata
            )

            def array(name: str, values: list[Any]) -> Any:
                if name not in columns:
                    return pyarrow.nulls(len(values), fields[name].type)
                try:
                    cells = [typed(value, columns[name]) for value in values]
                    return pyarrow.array(cells, arrow_field(columns[name]).type).cast(fields[name].type)
                except pyarrow.ArrowException:
                    raise StorageError(f"A value of {name!r} does not fit that column of {self.path}.") from None

            with require_parquet().ParquetWriter(draft, schema) as writer:
                start = 0
                for batch in file.iter_batches(ROW_GROUP):
                    changes = [edits.change.get(place, {}) for place in range(start, start + len(batch))]
                    start += len(batch)
                    arrays = {name: pyarrow.nulls(len(batch)) for name in fields}
                    arrays |= dict(zip(names, batch.columns, strict=True))
                    for name in {name for change in changes for name in change or ()}:
                        old = arrays[name].to_pylist()
                        arrays[name] = array(name, [(a or {}).get(name, b) for a, b in zip(changes, old, strict=True)])
                    table = pyarrow.table(list(arrays.values()), schema=schema)
                    writer.write_table(table.filter([change is not None for change in changes]))
                new = iter(edits.add)
                while rows := list(islice(new, ROW_GROUP)):
                    added = [array(name, [row.get(name) for row in rows]) for name in fields]
                    writer.write_table(pyarrow.table(added, schema=schema))

    def _opened(self) -> Any:
        try:
            return require_parquet().ParquetFile(self.path)
        except ValueError:
            raise unreadable(self.path, "it is not a Parquet file, or is damaged") from None
