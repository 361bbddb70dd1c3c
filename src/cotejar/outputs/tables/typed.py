"""SQLite, which is changed in place, and Parquet: the files whose columns each have one type."""

import io
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from cotejar.errors import InputError, StorageError
from cotejar.inputs.texts import distinct
from cotejar.messages import tr
from cotejar.outputs.tables.base import Edits, FileEditor, Place, named, unreadable
from cotejar.outputs.tables.cells import Column, Row, Style, typed, whole_characters
from cotejar.util.extras import require

_SQL_TYPES = {"integer": "INTEGER", "number": "REAL", "boolean": "BOOLEAN"}
_ARROW_TYPES = {"integer": "int64", "number": "float64", "boolean": "bool"}
_ROW_GROUP = 10_000
_SECONDS_FOR_A_LOCK = 30


class Sqlite(FileEditor):
    has_tables = is_database = True

    @classmethod
    def check(cls, path: Path, style: Style, *, is_replaced: bool) -> None:
        """A database that holds more than an earlier run's table is never replaced."""
        if not (is_replaced and path.is_file()):
            return
        query = "SELECT 1 FROM sqlite_master WHERE tbl_name != ? AND tbl_name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        try:
            with closing(sqlite3.connect(path)) as connection:
                if not connection.execute(query, [style.table_name]).fetchone():
                    return
            problem = tr("{path} holds other tables, which writing it would erase. Use --table or --append.", path=path)
        except sqlite3.Error as error:
            problem = tr("{path} exists and can't be replaced: {error}. Choose another name.", path=path, error=error)
        raise InputError(problem)

    @property
    def _table(self) -> str:
        return _quoted(self.style.table_name)

    def names(self) -> list[str]:
        with self._connected() as connection:
            return list(self._stored(connection, self.columns))

    def tables(self) -> tuple[str, ...]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        with self._connected() as connection:
            return tuple(name for (name,) in connection.execute(query))

    def holds_more(self) -> bool:
        """Such as an index or a trigger."""
        with self._connected() as connection:
            query = "SELECT 1 FROM sqlite_master WHERE name != ? COLLATE NOCASE"
            return bool(connection.execute(query, [self.style.table_name]).fetchone())

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        with self._connected() as connection:
            if stored := self._stored(connection, self.columns):
                listed = ", ".join(map(_quoted, stored.values()))
                flags = [column.name for column in self.columns if column.kind == "boolean"]
                for place, *cells in connection.execute(f"SELECT _rowid_, {listed} FROM {self._table}"):
                    row = dict(zip(stored, cells, strict=True))
                    yield place, row | {name: bool(row[name]) for name in flags if row.get(name) in (0, 1)}

    def keep_copy(self, suffix: str) -> str:
        name = self.style.table_name + suffix
        with self._connected() as connection:
            connection.execute(f"CREATE TABLE {_quoted(name)} AS SELECT * FROM {self._table}")
        return name

    def write(self, draft: Path, edits: Edits) -> None:
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")
            self._change(connection, edits)

    def edit(self, edits: Edits) -> None:
        """Other programs may have the database open, so only a new one is made in a draft."""
        if self.is_empty:
            super().edit(edits)
            return
        with self._connected() as connection:
            self._change(connection, edits)

    def _change(self, connection: sqlite3.Connection, edits: Edits) -> None:
        table, columns = self._table, edits.columns
        connection.execute("BEGIN IMMEDIATE")
        stored = self._stored(connection, columns)
        new = {one: name for one, name in zip(columns, sql_names(columns), strict=True) if one.name not in stored}
        if not stored:
            connection.execute(f"CREATE TABLE {table} ({', '.join(map(_definition, new.values(), new))})")
        for column, name in new.items() if stored else ():
            connection.execute(f"ALTER TABLE {table} ADD COLUMN {_definition(name, column)}")
        names = {column: _quoted(new[column] if column in new else stored[column.name]) for column in columns}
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
        found = connection.execute("SELECT name FROM pragma_table_info(?)", [self.style.table_name])
        header = [name for (name,) in found]
        own = dict(zip(sql_names(columns), (column.name for column in columns), strict=True))
        return dict(zip(named([own.get(name, name) for name in header], columns), header, strict=True))

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        where = ":memory:" if self.is_empty else self.path
        with closing(sqlite3.connect(where, _SECONDS_FOR_A_LOCK, isolation_level=None)) as connection:
            yield connection


class Parquet(FileEditor):
    @classmethod
    def check(cls, path: Path, style: Style, *, is_replaced: bool) -> None:
        _parquet()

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
            fields |= {
                n: _arrow_field(one) for n, one in columns.items() if n not in fields or fields[n].type == "null"
            }
            schema = pyarrow.schema(
                [field.with_nullable(True) for field in fields.values()], file.schema_arrow.metadata
            )

            def array(name: str, values: list[Any]) -> Any:
                if name not in columns:
                    return pyarrow.nulls(len(values), fields[name].type)
                try:
                    cells = [typed(value, columns[name]) for value in values]
                    return pyarrow.array(cells, _arrow_field(columns[name]).type).cast(fields[name].type)
                except pyarrow.ArrowException:
                    raise StorageError(
                        tr("A value of {name!r} does not fit that column of {path}.", name=name, path=self.path)
                    ) from None

            with _parquet().ParquetWriter(draft, schema) as writer:
                start = 0
                for batch in file.iter_batches(_ROW_GROUP):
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
                while rows := list(islice(new, _ROW_GROUP)):
                    added = [array(name, [row.get(name) for row in rows]) for name in fields]
                    writer.write_table(pyarrow.table(added, schema=schema))

    def _opened(self) -> Any:
        parquet = _parquet()
        import pyarrow

        nothing = io.BytesIO()
        if self.is_empty:
            parquet.write_table(pyarrow.table({}), nothing)
        try:
            return parquet.ParquetFile(nothing if self.is_empty else self.path)
        except ValueError:
            raise unreadable(self.path, tr("it is not a Parquet file, or is damaged")) from None


def _parquet() -> ModuleType:
    return require("pyarrow.parquet", "parquet", tr("Writing Parquet"))


def sql_names(columns: Sequence[Column]) -> list[str]:
    """A database may not tell names apart by their case."""
    return distinct([whole_characters(column.name).replace("\0", "\ufffd") for column in columns])


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _definition(name: str, column: Column) -> str:
    return f"{_quoted(name)} {_SQL_TYPES.get(column.kind, 'TEXT')}"


def _arrow_field(column: Column) -> Any:
    import pyarrow

    return pyarrow.field(whole_characters(column.name), _ARROW_TYPES.get(column.kind, "string"))
