"""Tables in PostgreSQL, MySQL, MariaDB, SQL Server or SQLite, through SQLAlchemy."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from cotejar.errors import InputError, StorageError
from cotejar.messages import tr
from cotejar.outputs.tables.base import Editor, Edits, Place, named
from cotejar.outputs.tables.cells import ITEM, KEY, Column, Row, Style, in_universal_time, json_text, moment, typed
from cotejar.outputs.tables.typed import batches, sql_names
from cotejar.util.extras import how_to_install

_BATCH = 500
_LONGEST_NAME = 63  # in bytes, as PostgreSQL has it
_LONGEST_KEY = 63
_SECONDS_TO_CONNECT = 15
# Their statements that make or alter a table commit at once, with every row that was written before.
_MYSQL = ("mysql", "mariadb")
# What begins a run's transaction, and has it wait for the other runs on the table that `:lock` stands for.
_BEGIN = {
    "postgresql": ["SELECT pg_advisory_xact_lock(hashtext(:lock))"],
    "sqlite": ["BEGIN IMMEDIATE"],  # its driver would begin after the tables are made
    "mssql": [
        "SELECT TOP 0 1 FROM sys.objects",  # the lock needs a transaction, which the first read of a table begins
        "EXEC sp_getapplock @Resource = :lock, @LockMode = 'Exclusive'",
    ],
    "mysql": [
        "SET SESSION sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')",  # or it cuts what doesn't fit
        "SELECT GET_LOCK(SHA1(CONCAT(DATABASE(), :lock)), 31536000)",
    ],
}
_BEGIN["mariadb"] = _BEGIN["mysql"]
_QUOTED_VALUE = re.compile(r"(?<=entry )'.*'(?= for )|(?<=value: )'.*'|(?<=key value is )\(.*\)")
_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), *_MYSQL).with_variant(sa.NVARCHAR(), "mssql")
_TYPES: dict[str, Any] = {
    "integer": sa.BigInteger,
    "number": sa.Double,
    "boolean": sa.Boolean,
    "object": sa.JSON,
    "array": sa.JSON,
    "date": sa.Date,
    "date-time": sa.DateTime(timezone=True).with_variant(mysql.DATETIME(fsp=6), *_MYSQL),
}
# What a column of each type can be given.
_TAKES = {int: ("integer",), float: ("integer", "number"), bool: ("boolean",), date: ("date",)}


class SqlStore:
    """What `FileStore` is to files. No message has any part of the URL that could be a password."""

    in_place = True

    def __init__(self, address: str, style: Style) -> None:
        url = _parsed(address)
        self._secrets = [url.password, *(value for key, value in url.query.items() if re.search("pass|pwd|token", key))]
        self._name = str(sa.URL.create(url.drivername, url.username, None, url.host, url.port, url.database))
        backend = url.get_backend_name()
        self._commits_ddl = backend in _MYSQL
        self.style, self._tables = style, (style.table_name, f"{style.table_name}_rejected")
        self.names: Sequence[Path | str] = [tr("{url}, table {name}", url=self._name, name=one) for one in self._tables]
        self.files: Sequence[Path] = [Path(str(url.database))] if backend == "sqlite" else []
        waits = url.drivername in ("postgresql", "postgresql+psycopg", "postgresql+psycopg2")
        options = {"connect_timeout": _SECONDS_TO_CONNECT} if waits and "connect_timeout" not in url.query else {}
        try:
            self._engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, connect_args=options)
        except ImportError as error:
            how = how_to_install("sql") if error.name == "psycopg" else tr("install {name} with pip", name=error.name)
            raise InputError(tr("Writing to {url} needs its driver: {how}.", url=self._name, how=how)) from None
        except sa.exc.ArgumentError:
            raise InputError(tr("SQLAlchemy knows no database of the kind {kind!r}.", kind=url.drivername)) from None

    def check(self, columns: Sequence[Sequence[Column]], inputs: Sequence[str | Path], *, append: bool) -> None:
        """By making the tables, and taking that back."""
        with self.opened(columns, writing=False) as tables:
            for table in tables:
                (table.try_on_a_stand_in if self._commits_ddl else table.prepare)()
                table.try_inserting()

    @contextmanager
    def opened(self, columns: Sequence[Sequence[Column]], *, writing: bool) -> Iterator[list["DatabaseTable"]]:
        """In one transaction."""
        try:
            with self._engine.connect() as connection:
                for statement in _BEGIN[connection.dialect.name]:
                    connection.execute(sa.text(statement), {"lock": f"cotejar {self._tables[0]}"}).close()
                tables = [DatabaseTable(connection, *pair) for pair in zip(self._tables, columns, strict=True)]
                for table in tables if self._commits_ddl else ():
                    table.first = tables
                yield tables
                if writing:
                    connection.commit()
        except sa.exc.SQLAlchemyError as error:
            failed = tr("Can't write to {url}: {cause}.", url=self._name, cause=self._cause(error))
            left = tr("Nothing in it was changed.")
            if writing and self._commits_ddl:
                left = tr("No row in it was changed, but any table or column that this run added stays.")
            raise StorageError(failed + " " + left) from None

    def version(self) -> object:
        return object()

    def _cause(self, error: sa.exc.SQLAlchemyError) -> str:
        """Without the password, or the row that most databases quote."""
        said = getattr(getattr(error, "orig", None), "args", None) or [type(error).__name__]
        cause = _QUOTED_VALUE.sub("…", str(said[-1])).partition("\n")[0]
        for secret in filter(None, self._secrets):
            cause = cause.replace(str(secret), "***")
        return cause.rstrip(".")


class DatabaseTable(Editor):
    """Its rows are found by `_key`. Each list with items of a known form has a child table."""

    def __init__(self, connection: sa.Connection, name: str, columns: Sequence[Column]) -> None:
        self._connection, self.name, self._columns = connection, _short(name), columns
        # The tables to prepare before its first row, where making one would commit the rows of another.
        self.first: Sequence[DatabaseTable] = ()
        items = ((one, [Column(KEY), Column(ITEM, "integer"), *one.items]) for one in columns if one.items)
        self._lists = {one: DatabaseTable(connection, _child_name(name, one), own) for one, own in items}
        self._table, self._stored = self._reflected()

    def names(self) -> list[str]:
        return list(self._stored)

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        if self._stored:
            with self._connection.execute(sa.select(self._table).execution_options(yield_per=_BATCH)) as found:
                rows = (dict(zip(self._stored, cells, strict=True)) for cells in found)
                yield from ((row.get(KEY), row) for row in rows)

    def lists(self) -> Mapping[Column, "DatabaseTable"]:
        return self._lists

    def keep_copy(self, suffix: str) -> str:
        for child in self._lists.values():
            child.keep_copy(suffix)
        name = _short(self.name + suffix)
        if self._stored:
            self._connection.execute(sa.select(self._table).into(sa.quoted_name(name, quote=True)))
        return name

    def edit(self, edits: Edits) -> None:
        for table in (*self.first, self):
            table.prepare()
        key = self._stored[KEY]
        for changes in batches(edits.change.items(), _BATCH):
            for child in self._lists.values():
                child._delete(place for place, _ in changes)
            self._delete(place for place, row in changes if row is None)
            if kept := [(place, row) for place, row in changes if row is not None]:
                values = [self._values(row) | {"place": place} for place, row in kept]
                self._connection.execute(sa.update(self._table).where(key == sa.bindparam("place")), values)
                self._add_items([row for _, row in kept])
        for rows in batches(edits.add, _BATCH):
            self._insert(rows)

    def prepare(self, parent: sa.Column[Any] | None = None) -> None:
        """Make the table and its children, or add the columns that they lack."""
        missing = self._missing(parent)
        if not self._stored:
            self._new_table(self.name, missing).create(self._connection)
        for new in missing if self._stored else ():
            quoted = self._connection.dialect.identifier_preparer.quote_identifier
            kind = new.type.compile(self._connection.dialect)
            self._connection.exec_driver_sql(f"ALTER TABLE {quoted(self.name)} ADD {quoted(new.name)} {kind}")
        if missing:
            self._table, self._stored = self._reflected()
        for child in self._lists.values():
            child.prepare(self._stored[KEY])

    def try_on_a_stand_in(self) -> None:
        """For MySQL, which could not take `prepare` back."""
        inspector = sa.inspect(self._connection)
        options = inspector.get_table_options(self.name) if self._stored else {}
        if (engine := options.get(f"{self._connection.dialect.name}_engine")) in ("MyISAM", "Aria", "MEMORY", "CSV"):
            unsafe = tr(
                "The table {name!r} is stored by {engine}, which can't take back a run that fails. Change its engine "
                "to InnoDB, or name a new table with --table."
            )
            raise InputError(unsafe.format(name=self.name, engine=engine))
        if missing := self._missing(None):
            stand_in = self._new_table(f"cotejar_trial_{secrets.token_hex(4)}", missing)
            drop = sa.schema.DropTable(stand_in, if_exists=True)
            self._connection.execute(drop)  # a user who may not drop it must not make it
            stand_in.create(self._connection)
            self._connection.execute(drop)
        for child in self._lists.values():
            child.try_on_a_stand_in()

    def try_inserting(self) -> None:
        """No rows, which a user who may only read is refused too."""
        if own := [self._stored[column.name] for column in self._columns if column.name in self._stored]:
            self._connection.execute(sa.insert(self._table).from_select(own, sa.select(*own).where(sa.false())))

    def _add_items(self, rows: Sequence[Row]) -> None:
        for column, child in self._lists.items():
            child._delete(str(row[KEY]) for row in rows)  # SQLite leaves them when a person deletes their record
            for batch in batches(column.numbered_items(rows), _BATCH):
                child._insert(batch)

    def _insert(self, rows: Sequence[Row]) -> None:
        self._connection.execute(sa.insert(self._table), [*map(self._values, rows)])
        self._add_items(rows)

    def _delete(self, keys: Iterable[Place]) -> None:
        self._connection.execute(sa.delete(self._table).where(self._stored[KEY].in_(list(keys))))

    def _values(self, row: Row) -> dict[str, object]:
        own = ((column, self._stored[column.name]) for column in self._columns if column not in self._lists)
        return {stored.key: _value(row.get(column.name), column, stored.type) for column, stored in own}

    def _missing(self, parent: sa.Column[Any] | None) -> list[sa.Column[Any]]:
        """The columns to make. The types of the others are checked."""
        own = [column for column in self._columns if column not in self._lists]
        missing = []
        for column, name in zip(own, sql_names(own), strict=True):
            if column.name in self._stored:
                self._check_type(column)
                continue
            # Nothing can refer to a `_key` that was added to a table of someone's own, since it isn't unique there.
            links = []
            if column.name == KEY and parent is not None and parent.primary_key:
                links.append(sa.ForeignKey(parent, ondelete="CASCADE", onupdate="CASCADE"))
            is_key = not self._stored and (column.name == KEY or (column.name == ITEM and parent is not None))
            kind = sa.String(_LONGEST_KEY) if column.name == KEY else _TYPES.get(_kind(column), _TEXT)
            missing.append(sa.Column(_short(name), kind, *links, primary_key=is_key, autoincrement=False, quote=True))
        return missing

    def _new_table(self, name: str, columns: Sequence[sa.Column[Any]]) -> sa.Table:
        settings = {"engine": "InnoDB", "charset": "utf8mb4"}
        options: dict[str, Any] = {f"{kind}_{key}": value for kind in _MYSQL for key, value in settings.items()}
        return sa.Table(name, sa.MetaData(), *columns, quote=True, **options)

    def _check_type(self, column: Column) -> None:
        stored = self._stored[column.name].type
        taken = _TAKES.get(stored.python_type)
        if taken and _kind(column) not in taken and column.kind != "any":
            clash = tr(
                "The column {name!r} of the table {table!r} is {stored}, and the field is {kind}. Change the column's "
                "type, or name a new table with --table."
            )
            raise InputError(clash.format(name=column.name, table=self.name, stored=str(stored), kind=_kind(column)))

    def _reflected(self) -> tuple[sa.Table, dict[str, sa.Column[Any]]]:
        inspector, columns = sa.inspect(self._connection), self._columns
        found = inspector.get_columns(self.name) if inspector.has_table(self.name) else []
        keys = inspector.get_pk_constraint(self.name)["constrained_columns"] if found else []
        is_keyed = keys == [KEY]
        # Parameters go by the key, so that a name may hold anything.
        stored = [
            sa.Column(name, _as_meant(kind), key=f"c{at}", primary_key=is_keyed and name == KEY, quote=True)
            for at, (name, kind) in enumerate((one["name"], one["type"]) for one in found)
        ]
        own = {_short(name): column.name for name, column in zip(sql_names(columns), columns, strict=True)}
        names = named([own.get(one.name, str(one.name)) for one in stored], columns)
        return sa.Table(self.name, sa.MetaData(), *stored, quote=True), dict(zip(names, stored, strict=True))


def _parsed(address: str) -> sa.URL:
    scheme, _, rest = address.partition("://")
    try:
        if rest.partition("?")[0].count("@") > 1:
            raise ValueError
        url = sa.make_url(f"{'postgresql' if scheme == 'postgres' else scheme}://{rest}")
    except (sa.exc.ArgumentError, ValueError):
        malformed = tr(
            "The output is not a database URL such as postgresql://user:password@host/name. In a password, write @ "
            "as %40 and / as %2F."
        )
        raise InputError(malformed) from None
    if (backend := url.get_backend_name()) not in _BEGIN:
        unknown = tr(
            "Can't write to a database of the kind {kind!r}. Use PostgreSQL, MySQL, MariaDB, SQL Server or SQLite, or "
            "write a file and load that."
        )
        raise InputError(unknown.format(kind=backend))
    if backend == "sqlite" and url.database in (None, "", ":memory:"):
        raise InputError(tr("A database in memory would be gone with the run. Name a file: sqlite:///records.db."))
    return url


def _child_name(table: str, column: Column) -> str:
    name = sql_names([column])[0]
    return f"{table}_{name}_items" if name.casefold() == "rejected" else f"{table}_{name}"


def _kind(column: Column) -> str:
    return str(column.format if column.kind == "string" and column.format in ("date", "date-time") else column.kind)


def _as_meant(stored: Any) -> Any:
    """MySQL's flags are reflected as small integers, and its doubles as decimals of ten places."""
    if isinstance(stored, mysql.TINYINT) and stored.display_width == 1:
        return sa.Boolean()
    if isinstance(stored, sa.Float):
        stored.asdecimal = False
    if isinstance(stored, sa.JSON):
        stored.none_as_null = True
    return stored


def _value(value: object, column: Column, stored: Any) -> object:
    if isinstance(stored, sa.JSON):
        return json.loads(json_text(value))
    if stored.python_type in (date, datetime) and (when := moment(value)):
        return in_universal_time(when) if isinstance(when, datetime) else when
    cell = typed(value, column)
    return cell.replace("\0", "\ufffd") if isinstance(cell, str) else cell


def _short(name: str) -> str:
    """PostgreSQL would cut a long name, and two might then be the same."""
    if len(data := name.encode()) <= _LONGEST_NAME:
        return name or "_"
    return f"{data[: _LONGEST_NAME - 9].decode(errors='ignore')}_{hashlib.blake2b(data, digest_size=4).hexdigest()}"
