"""The table that `fill` reads and gives back with cells set: a file, through its format's editor, or a data frame."""

import hashlib
import os
import shutil
import sqlite3
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.table import InputRow, ReadOptions, Table, Warn, as_text
from cotejar.inputs.texts import cell, distinct, listing, name_key
from cotejar.messages import tr
from cotejar.options import FilePath
from cotejar.outputs import memory
from cotejar.outputs.tables.base import Edits, FileEditor, Place, why_in_use
from cotejar.outputs.tables.cells import Column, Style
from cotejar.outputs.tables.formats import as_storage_error, check_document, editor_for
from cotejar.outputs.tables.typed import Sqlite
from cotejar.schema import shapes
from cotejar.schema.schema import Schema
from cotejar.sheet.table import REVIEW, STATUS, Sheet, read_table, table_of
from cotejar.util.files import cant_read, replacing

# By the row's number, the cells to set.
Changes = Mapping[int, Mapping[str, Any]]
Places = Mapping[str, shapes.Path]

_EDITED_AS = {".xlsm": ".xlsx", ".txt": ".csv", ".tab": ".tsv"}
_NOT_EDITED = (".xls", ".xlsb", ".ods")
_READ_BY_EDITOR = (".parquet", ".sqlite", ".sqlite3", ".db")
_FIRST_ROW = 2


class SheetFile:
    def __init__(self, path: Path, output: FilePath | None, warn: Warn) -> None:
        self._path, self._warn, self._ending = path, warn, path.suffix.lower()
        try:
            path.open("rb").close()
        except OSError as error:
            raise cant_read(path, error) from None
        if self._ending in _NOT_EDITED:
            raise InputError(tr("{name} can't be filled with its formats kept. Save it as .xlsx.", name=path.name))
        self._format = editor_for(path.with_suffix(_EDITED_AS.get(self._ending, path.suffix)))
        self.output = Path(output).expanduser() if output else path.with_name(f"{path.stem}.filled{path.suffix}")
        if self.output.suffix.lower() != self._ending:
            raise InputError(tr("The result has the sheet's own format. End its name in {ending}.", ending=path.suffix))
        check_document(self.output, [])
        if reason := why_in_use(self.output):
            raise InputError(reason)

    def read(self, options: ReadOptions, warn: Warn) -> Table:
        # Made first, so that it notices if someone saves the file while it is being filled.
        self._editor: FileEditor = self._format(self._path, (), Style(options.sheet), self._warn, like=self._path)
        if self._ending in _READ_BY_EDITOR:
            with as_storage_error(self._path):
                tables = self._editor.tables() if isinstance(self._editor, Sqlite) else ()
                self._editor.style = Style(name := options.sheet or next(iter(tables), None))
                if tables and not self._editor.names():
                    message = tr("{file} has no table {name!r}. Its tables are {tables}.")
                    raise InputError(message.format(file=self._path.name, name=name, tables=listing(tables)))
                rows = [row.values() for _, row in self._editor.rows()]
                table = replace(_table(self._path.name, self._editor.names(), rows, options), sheet=name, sheets=tables)
        else:
            table = read_table(self._path, options, warn)
        self._editor.columns = [*map(Column, table.columns)]
        self._editor.style = Style(table.sheet)
        return table

    def formulas(self) -> Mapping[Any, set[str]]:
        return self._editor.formulas()

    def check(self, sheet: Sheet, columns: Iterable[str]) -> None:
        """Before the work: that the editor finds the rows and the columns that were read."""
        names = self._editor.names()
        if lost := [one for one in (sheet.text_column, *columns) if one in sheet.table.columns and one not in names]:
            message = tr("{name}: give each of these columns a heading of its own: {columns}.")
            raise InputError(message.format(name=sheet.name, columns=listing(lost)))
        self._places: dict[int, Place] = {row.number: row.number for row in sheet.rows}
        if sheet.table.sheet and self._ending not in _READ_BY_EDITOR:
            return
        by_text: dict[str, deque[Any]] = {}
        for place, cells in self._editor.rows():
            by_text.setdefault(name_key(as_text(cell(cells, sheet.text_column))), deque()).append(place)
        for row in sheet.rows:
            if not (places := by_text.get(name_key(as_text(row.cells[sheet.text_column])))):
                message = tr("{name}, row {row}, can't be rewritten safely. Save the file again from a spreadsheet.")
                raise InputError(message.format(name=sheet.name, row=row.number))
            self._places[row.number] = places.popleft()

    def write(self, sheet: Sheet, schema: Schema, places: Places, changes: Changes, guessed: Mapping[int, Any]) -> None:
        columns = [_column(name, sheet, schema, path, changes) for name, path in places.items()]
        edits = Edits(
            [*columns, Column(STATUS, "string"), Column(REVIEW, "string")],
            change={self._places[number]: cells for number, cells in changes.items() if cells},
            coloured={place: guessed.get(number, ()) for number, place in self._places.items()},
        )
        with as_storage_error(self.output):
            if self.output.exists() and self.output.samefile(self._path):
                self._editor.edit(edits)
                return
            self._keep_changed_output()
            with replacing(self.output, self._path) as draft:
                if self._editor.is_database:
                    # A plain copy would miss what a program that has it open keeps in its write-ahead log.
                    with closing(sqlite3.connect(self._path)) as old, closing(sqlite3.connect(draft)) as new:
                        old.backup(new)
                self._editor.write(draft, edits)
            memory.settle(f"fill {os.path.realpath(self.output)}", self._digest(), ["written"])

    def _keep_changed_output(self) -> None:
        """An earlier result may hold a morning's corrections."""
        output = self.output
        if not output.exists() or not output.stat().st_size:
            return
        if not memory.settled(f"fill {os.path.realpath(output)}", self._digest()):
            names = (output.with_name(f"{output.stem}.old{number}{output.suffix}") for number in count(1))
            shutil.copy2(output, copy := next(name for name in names if not name.exists()))
            message = tr("{name} had changes, so it is kept as {copy}. To learn from them, fill that file.")
            self._warn(message.format(name=output.name, copy=copy.name))

    def _digest(self) -> str:
        return hashlib.sha256(self.output.read_bytes()).hexdigest()


def _column(name: str, sheet: Sheet, schema: Schema, path: shapes.Path, changes: Changes) -> Column:
    """Of the type that its cells have, which need not be its field's."""
    kinds = {type(changes[row.number].get(name, row.cells[name])) for row in sheet.rows} - {type(None)}
    kind: Any = "boolean" if kinds == {bool} else "integer" if kinds == {int} else "number"
    return Column(name, kind if kinds and kinds <= {bool, int, float} else "string", schema.field_at(path).format)


class FrameSheet:
    def __init__(self, frame: Any) -> None:
        if not (hasattr(frame, "iloc") and hasattr(frame, "columns")):
            raise InputError(tr("Pass the path of a sheet, or a pandas data frame."))
        self.filled = frame.copy()
        self._names = distinct([*map(str, frame.columns)])

    def read(self, options: ReadOptions, warn: Warn) -> Table:
        cells = self.filled.astype(object).where(self.filled.notna(), None)
        return _table(tr("The data frame"), self._names, cells.itertuples(index=False, name=None), options)

    def formulas(self) -> Mapping[Any, set[str]]:
        return {}

    def check(self, sheet: Sheet, columns: Iterable[str]) -> None:
        pass

    def write(self, sheet: Sheet, schema: Schema, places: Places, changes: Changes, guessed: Mapping[int, Any]) -> None:
        import pandas

        frame = self.filled
        for name in (*places, STATUS, REVIEW):
            if name not in self._names:
                frame[name] = "" if name in (STATUS, REVIEW) else None
                self._names.append(name)
            old = frame.iloc[:, at := self._names.index(name)]
            values, has_days = old.astype(object).tolist(), any(type(one) is date for one in old)
            for number, cells in changes.items():
                if name in cells:
                    value = date.fromisoformat(cells[name]) if has_days and cells[name] else cells[name]
                    values[number - _FIRST_ROW] = "" if value is None and name in (STATUS, REVIEW) else value
            new = pandas.Series(values, frame.index, object)
            if old.notna().any():
                with suppress(TypeError, ValueError):
                    if str(old.dtype) != "category" or set(new.dropna()) <= set(old.cat.categories):
                        new = new.astype(old.dtype)
            frame.isetitem(at, new)


def _table(name: str, columns: Sequence[str], rows: Iterable[Iterable[Any]], options: ReadOptions) -> Table:
    """Its rows are numbered as they would be in a spreadsheet, under a header."""
    cells = (dict(zip(columns, map(_as_json, row), strict=True)) for row in rows)
    return table_of(name, columns, [InputRow(number, own) for number, own in enumerate(cells, _FIRST_ROW)], options)


def _as_json(value: Any) -> Any:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value.tolist() if hasattr(value, "tolist") else value
