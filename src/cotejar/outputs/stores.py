"""The two tables that a destination stands for: two files, or two tables of a database."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from cotejar.errors import InputError
from cotejar.inputs.table import Warn
from cotejar.messages import tr
from cotejar.outputs.tables.base import Editor, FileEditor, InPlace, version, why_in_use
from cotejar.outputs.tables.cells import Column, Style
from cotejar.outputs.tables.formats import as_storage_error, check_output, format_of, open_editor, rejects_path
from cotejar.outputs.tables.workbook.new import check_sheet_name
from cotejar.util.extras import require
from cotejar.util.files import locked

Columns = Sequence[Sequence[Column]]

# Also a mistyped one, whose password must not be quoted as a file's name.
_URL = re.compile(r"[a-z][\w+]+:(//|.*@)", re.IGNORECASE)


@dataclass(frozen=True, slots=True, repr=False)  # a URL may hold a password
class Destination:
    target: str | os.PathLike[str]  # a file, or as a str the URL of a database
    append: bool = False
    table: str | None = None
    spanish_csv: bool = False

    @property
    def files(self) -> Sequence[Path]:
        return store_of(self, lambda _: None).files


def store_of(destination: Destination, warn: Warn) -> "Files | Tables":
    target = destination.target
    if destination.table is not None and not (isinstance(destination.table, str) and destination.table.strip()):
        raise InputError(tr("--table needs a name."))
    store = Tables(target, destination) if isinstance(target, str) and _URL.match(target) else None
    kind = None if store else format_of(Path(target))
    if destination.spanish_csv and kind not in ("csv", "tsv"):
        raise InputError(tr("--spanish-csv is for an output that ends in .csv."))
    if destination.table and kind not in (None, "sqlite", "xlsx"):
        raise InputError(tr("--table names a table of a database or a sheet of a workbook, and the output is neither."))
    return store or Files(Path(target), destination, warn)


class Files:
    """`names` are for people. `in_place` tables stand among others, and so are edited also when they are replaced."""

    def __init__(self, path: Path, destination: Destination, warn: Warn) -> None:
        self.names = self.files = (path, rejects_path(path))
        self.style = Style(destination.table, destination.spanish_csv)
        self._kind, self._append, self._warn = format_of(path), destination.append, warn
        self.in_place = self._kind == "sqlite" and bool(destination.table)

    def check(self, columns: Columns, inputs: Sequence[str | Path]) -> None:
        """Raise now what would keep it from being written once the calls are paid."""
        check_output(self.files[0], inputs, keeps_tables=self._append or self.in_place)
        if self._kind == "xlsx":
            check_sheet_name(self.style.table_name)
        for reason in filter(None, map(why_in_use, self.files if self._append else ())):
            raise InputError(reason)

    @contextmanager
    def opened(self, columns: Columns, *, writing: bool) -> Iterator[Sequence[FileEditor]]:
        """While it is written, other runs wait, whoever's they are."""
        output = self.files[0]
        with as_storage_error(output), locked(output) if writing else nullcontext():
            pairs = zip(self.files, columns, strict=True)
            yield [open_editor(path, own, self.style, self._warn, like=output) for path, own in pairs]

    def version(self) -> object:
        """Equal only as long as nothing has changed. SQLite may have written to its log alone."""
        return object() if self._kind == "sqlite" else list(map(version, self.files))


class Tables:
    in_place = True

    def __init__(self, url: str, destination: Destination) -> None:
        require("sqlalchemy", "sql", "Writing to a database")
        from cotejar.outputs.tables.database import Database, rejects_table

        self._database, name = Database(url), Style(destination.table).table_name
        self._tables = (name, rejects_table(name))
        self.names = [f"{self._database.name}, table {table}" for table in self._tables]
        self.files = [Path(self._database.file)] if self._database.file else []

    def check(self, columns: Columns, inputs: Sequence[str | Path]) -> None:
        self._database.try_out(dict(zip(self._tables, columns, strict=True)))

    @contextmanager
    def opened(self, columns: Columns, *, writing: bool) -> Iterator[Sequence[Editor]]:
        with self._database.opened(dict(zip(self._tables, columns, strict=True)), commits=writing) as tables:
            yield tables

    def version(self) -> object:
        return object()


def is_missing(table: Editor) -> bool:
    return not table.names() if isinstance(table, InPlace) else isinstance(table, FileEditor) and table.is_empty
