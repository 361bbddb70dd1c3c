"""Tables in any database that SQLAlchemy reaches."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa

from cotejar.core.errors import InputError, StorageError
from cotejar.core.extras import how_to_install
from cotejar.files.writers.cells import ITEM, KEY, Column, Row, in_universal_time, json_text, moment, typed
from cotejar.files.writers.editing.contract import Edits, Place, named
from cotejar.files.writers.typed import sql_names

_BATCH = 500
_LONGEST_NAME = 63  # in bytes, as PostgreSQL has it
_SECONDS_TO_CONNECT = 15
_TYPES: dict[str, Any] = {
    "integer": sa.BigInteger,
    "number": sa.Double,
    "boolean": sa.Boolean,
    "object": sa.JSON,
    "array": sa.JSON,
    "date": sa.Date,
    "date-time": sa.DateTime(timezone=True),
}
# What a column of each type can be given.
_TAKES = {int: ("integer",), float: ("integer", "number"), bool: ("boolean",), date: ("date",)}


class Database:
    def __init__(self, address: str) -> None:
        """No message has any part of the address but those that can't be a password."""
        scheme, _, rest = address.partition("://")
        try:
            if rest.partition("?")[0].count("@") > 1:
                raise ValueError
            url = sa.make_url(f"{'postgresql' if scheme == 'postgres' else scheme}://{rest}")
        except (sa.exc.ArgumentError, ValueError):
            raise InputError(
                "The output is not a database URL such as postgresql://user:password@host/name."
                " In a password, write @ as %40 and / as %2F."
            ) from None
        self._secrets = [url.password, *(value for key, value in url.query.items() if re.search("pass|pwd|token", key))]
        self.name = str(sa.URL.create(url.drivername, url.username, None, url.host, url.port, url.database))
        backend = url.get_backend_name()
        self.file = url.database if backend == "sqlite" else None
        if backend == "sqlite" and self.file in (None, "", ":memory:"):
            raise InputError("A database in memory would be gone with the run. Name a file: sqlite:///records.db.")
        waits = backend == "postgresql" and "connect_timeout" not in url.query and "psycopg" in url.get_driver_name()
        try:
            self._engine = sa.create_engine(
                url,
                poolclass=sa.NullPool,
                hide_parameters=True,
                connect_args={"connect_timeout": _SECONDS_TO_CONNECT} if waits else {},
            )
        except ImportError as error:
            install = how_to_install("sql") if error.name == "psycopg" else f"install {error.name} with pip"
            raise InputError(f"Writing to {self.name} needs its driver: {install}.") from None
        except sa.exc.ArgumentError:
            raise InputError(f"SQLAlchemy knows no database of the kind {url.drivername!r}.") from None

    @contextmanager
    def transaction(self, table: str, *, commits: bool) -> Iterator[sa.Connection]:
        """Other runs on this table wait for its end."""
        try:
            with self._engine.connect() as connection:
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver would begin after the tables are made
                elif connection.dialect.name == "postgresql":
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"cotejar {table}"))))
                yield connection
                if commits:
                    connection.commit()
        except sa.exc.SQLAlchemyError as error:
            # The later lines quote the row.
            cause = str(getattr(error, "orig", None) or type(error).__name__).partition("\n")[0]
            for secret in filter(None, self._secrets):
                cause = cause.replace(str(secret), "***")
            raise StorageError(f"Can't write to {self.name}: {cause.rstrip('.')}. Nothing in it was changed.") from None


class DatabaseTable:
    """Its rows are found by `_key`. Each list with items of a known form has a child table."""

    def __init__(self, connection: sa.Connection, name: str, columns: Sequence[Column]) -> None:
        self._connection, self.name, self._columns = connection, _short(name), columns
        self._lists = {
            column: DatabaseTable(
                connection, _child_name(name, column), [Column(KEY), Column(ITEM, "integer"), *column.items]
            )
            for column in columns
            if column.items
        }
        self._table, self._stored = self._reflected(columns)

    def names(self) -> list[str]:
        return list(self._stored)

    def holds_more(self) -> bool:
        return False

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        if self._stored:
            query = sa.select(*self._stored.values()).execution_options(yield_per=_BATCH)
            for cells in self._connection.execute(query):
                row = dict(zip(self._stored, cells, strict=True))
                yield row.get(KEY), row

    def keep_copy(self, suffix: str) -> str:
        for child in self._lists.values():
            child.keep_copy(suffix)
        name = _short(self.name + suffix)
        if self._stored:
            self._run(f"CREATE TABLE {self._quoted(name)} AS SELECT * FROM {self._quoted(self.name)}")
        return name

    def edit(self, edits: Edits) -> None:
        self._prepare(edits.columns)
        key = self._stored[KEY]
        for changes in _batches(edits.change.items()):
            for child in self._lists.values():
                child._delete(place for place, _ in changes)
            self._delete(place for place, row in changes if row is None)
            if kept := [(place, row) for place, row in changes if row is not None]:
                values = [self._values(row, edits.columns) | {"place": place} for place, row in kept]
                self._connection.execute(sa.update(self._table).where(key == sa.bindparam("place")), values)
                self._add_items([row for _, row in kept])
        for rows in _batches(edits.add):
            self._insert(rows, edits.columns)
            self._add_items(rows)

    def _add_items(self, rows: Sequence[Row]) -> None:
        for column, child in self._lists.items():
            child._delete(str(row[KEY]) for row in rows)  # SQLite leaves them when a person deletes their record
            items = (
                {**item, KEY: row[KEY], ITEM: number}
                for row in rows
                for number, item in enumerate(column.item_rows(row.get(column.name)), 1)
            )
            for batch in _batches(items):
                child._insert(batch, child._columns)

    def _insert(self, rows: Sequence[Row], columns: Sequence[Column]) -> None:
        self._connection.execute(sa.insert(self._table), [self._values(row, columns) for row in rows])

    def _delete(self, keys: Iterable[Place]) -> None:
        self._connection.execute(sa.delete(self._table).where(self._stored[KEY].in_(list(keys))))

    def _values(self, row: Row, columns: Sequence[Column]) -> dict[str, object]:
        own = ((column, self._stored[column.name]) for column in columns if column not in self._lists)
        return {stored.key: _value(row.get(column.name), column, stored.type) for column, stored in own}

    def _prepare(self, columns: Sequence[Column], parent: sa.Column[Any] | None = None) -> None:
        """Make the table, or add the columns that it lacks."""
        own = [column for column in columns if column not in self._lists]
        missing = []
        for column, name in zip(own, sql_names(own), strict=True):
            if column.name in self._stored:
                self._check_type(column)
                continue
            follows: dict[str, Any] = {"ondelete": "CASCADE", "onupdate": "CASCADE"}
            links = [sa.ForeignKey(parent, **follows)] if column.name == KEY and parent is not None else []
            is_key = column.name == KEY or (column.name == ITEM and parent is not None)
            kind = sa.String(_LONGEST_NAME) if column.name == KEY else _TYPES.get(_kind(column), sa.Text)
            options: dict[str, Any] = {
                "primary_key": is_key and not self._stored,
                "autoincrement": False,
                "quote": True,
            }
            missing.append(sa.Column(_short(name), kind, *links, **options))
        if not self._stored:
            sa.Table(self.name, sa.MetaData(), *missing, quote=True).create(self._connection)
        for new in missing if self._stored else ():
            kind = new.type.compile(self._connection.dialect)
            self._run(f"ALTER TABLE {self._quoted(self.name)} ADD {self._quoted(new.name)} {kind}")
        self._table, self._stored = self._reflected(columns)
        for child in self._lists.values():
            child._prepare(child._columns, self._stored[KEY])

    def _check_type(self, column: Column) -> None:
        stored = self._stored[column.name].type
        taken = _TAKES.get(_python_type(stored))
        if taken and _kind(column) not in taken and column.kind != "any":
            raise InputError(
                f"The column {column.name!r} of the table {self.name!r} is {stored}, and the field is {_kind(column)}."
                " Change the column's type, or name a new table with --table."
            )

    def _reflected(self, columns: Sequence[Column]) -> tuple[sa.Table, dict[str, sa.Column[Any]]]:
        inspector = sa.inspect(self._connection)
        found = inspector.get_columns(self.name) if inspector.has_table(self.name) else []
        # Parameters go by the key, so that a name may hold anything.
        stored = [sa.Column(one["name"], one["type"], key=f"c{at}", quote=True) for at, one in enumerate(found)]
        for column in stored:
            if isinstance(column.type, sa.JSON):
                column.type.none_as_null = True
        own = {_short(name): column.name for name, column in zip(sql_names(columns), columns, strict=True)}
        names = named([own.get(one.name, str(one.name)) for one in stored], columns)
        return sa.Table(self.name, sa.MetaData(), *stored, quote=True), dict(zip(names, stored, strict=True))

    def _quoted(self, name: str) -> str:
        return self._connection.dialect.identifier_preparer.quote_identifier(name)

    def _run(self, statement: str) -> None:
        self._connection.exec_driver_sql(statement)


def rejects_table(name: str) -> str:
    return f"{name}_rejected"


def _child_name(table: str, column: Column) -> str:
    name = f"{table}_{sql_names([column])[0]}"
    return f"{name}_items" if name.casefold() == rejects_table(table).casefold() else name


def _kind(column: Column) -> str:
    return str(column.format if column.kind == "string" and column.format in ("date", "date-time") else column.kind)


def _python_type(stored: Any) -> Any:
    try:
        return stored.python_type
    except NotImplementedError:
        return None


def _value(value: object, column: Column, stored: Any) -> object:
    if isinstance(stored, sa.JSON):
        return json.loads(json_text(value))
    if _python_type(stored) in (date, datetime) and (when := moment(value)):
        return in_universal_time(when) if isinstance(when, datetime) else when
    cell = typed(value, column)
    return cell.replace("\0", "\ufffd") if isinstance(cell, str) else cell


def _short(name: str) -> str:
    """PostgreSQL would cut a long name, and two might then be the same."""
    if len(data := name.encode()) <= _LONGEST_NAME:
        return name or "_"
    return f"{data[: _LONGEST_NAME - 9].decode(errors='ignore')}_{hashlib.blake2b(data, digest_size=4).hexdigest()}"


def _batches(values: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, _BATCH)), [])
