"""SQLite, which is changed in place, and Parquet: the files whose columns each have one type."""

import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count, islice
from pathlib import Path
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
        try:
            tables = cls(path, (), style, print).tables("table", "view") if is_replaced else ()
        except sqlite3.Error as error:
            message = tr("{path} exists and can't be replaced: {error}. Choose another name.", path=path, error=error)
            raise InputError(message) from None
        if set(tables) - {style.table_name}:
            message = tr("{path} holds other tables, which writing it would erase. Use --table or --append.", path=path)
            raise InputError(message)

    @property
    def _table(self) -> str:
        return _quoted(self.style.table_name)

    def names(self) -> list[str]:
        with self._connected() as connection:
            return list(self._stored(connection, self.columns))

    def tables(self, *kinds: str) -> tuple[str, ...]:
        """Or the things of other kinds, such as views."""
        with self._connected() as connection:
            found = connection.execute("SELECT type, name FROM sqlite_master WHERE substr(name, 1, 7) != 'sqlite_'")
            return tuple(name for kind, name in found if kind in (kinds or ["table"]))

    def holds_more(self) -> bool:
        return bool(self.tables("index", "trigger"))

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
            return super().edit(edits)
        with self._connected() as connection:
            return self._change(connection, edits)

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

    def _connected(self) -> closing[sqlite3.Connection]:
        where = ":memory:" if self.is_empty else self.path
        return closing(sqlite3.connect(where, _SECONDS_FOR_A_LOCK, isolation_level=None))


class Parquet(FileEditor):
    @classmethod
    def check(cls, path: Path, style: Style, *, is_replaced: bool) -> None:
        _arrow()

    def names(self) -> list[str]:
        return named(self._schema().names, self.columns)

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        names = self.names()
        rows = (row for batch in self._batches(1000) for row in zip(*batch.to_pydict().values(), strict=True))
        with self._reading():
            yield from enumerate(dict(zip(names, row, strict=True)) for row in rows)

    def write(self, draft: Path, edits: Edits) -> None:
        arrow, columns, names, old = _arrow(), {one.name: one for one in edits.columns}, self.names(), self._schema()
        fields = dict(zip(names, old, strict=True))
        own = {
            name: arrow.field(whole_characters(name), _ARROW_TYPES.get(one.kind, "string"))
            for name, one in columns.items()
        }
        # A column that pandas found empty has a type that takes no value.
        fields |= {name: field for name, field in own.items() if name not in fields or fields[name].type == "null"}
        schema = arrow.schema([field.with_nullable(True) for field in fields.values()], old.metadata)

        def array(name: str, values: list[Any]) -> Any:
            if name not in columns:
                return arrow.nulls(len(values), fields[name].type)
            with suppress(arrow.ArrowException):
                cells = [typed(value, columns[name]) for value in values]
                return arrow.array(cells, own[name].type).cast(fields[name].type)
            raise StorageError(tr("A value of {name!r} does not fit that column of {path}.", name=name, path=self.path))

        with arrow.parquet.ParquetWriter(draft, schema) as writer:
            places = count()
            for batch in self._batches(_ROW_GROUP):
                changes = [edits.change.get(place, {}) for place in islice(places, len(batch))]
                arrays = dict.fromkeys(fields, arrow.nulls(len(batch))) | dict(zip(names, batch.columns, strict=True))
                for name in {name for change in changes for name in change or ()}:
                    pairs = zip(changes, arrays[name].to_pylist(), strict=True)
                    arrays[name] = array(name, [(change or {}).get(name, value) for change, value in pairs])
                table = arrow.table(list(arrays.values()), schema=schema)
                writer.write_table(table.filter([change is not None for change in changes]))
            for rows in batches(edits.add, _ROW_GROUP):
                added = [array(name, [row.get(name) for row in rows]) for name in fields]
                writer.write_table(arrow.table(added, schema=schema))

    def _schema(self) -> Any:
        arrow = _arrow()
        with self._reading():
            return arrow.schema([]) if self.is_empty else arrow.parquet.read_schema(self.path)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except ValueError:
            raise unreadable(self.path, tr("it is not a Parquet file, or is damaged")) from None

    def _batches(self, size: int) -> Iterator[Any]:
        if not self.is_empty:
            with _arrow().parquet.ParquetFile(self.path) as file:
                yield from file.iter_batches(size)


def _arrow() -> Any:
    require("pyarrow.parquet", "parquet", tr("Writing Parquet"))
    return sys.modules["pyarrow"]


def batches(values: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, size)), [])


def sql_names(columns: Sequence[Column]) -> list[str]:
    """A database may not tell names apart by their case."""
    return distinct([whole_characters(column.name).replace("\0", "\ufffd") for column in columns])


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _definition(name: str, column: Column) -> str:
    return f"{_quoted(name)} {_SQL_TYPES.get(column.kind, 'TEXT')}"
