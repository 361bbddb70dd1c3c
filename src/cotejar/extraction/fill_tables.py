"""The table that `fill` reads and gives back with cells set: a file, through its format's editor, or a data frame."""

import hashlib
import os
import shutil
import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import InputRow, ReadOptions, Table, Warn, as_text
from cotejar.inputs.texts import cell, choose_text_column, distinct, listing, name_key
from cotejar.messages import tr
from cotejar.options import FilePath
from cotejar.outputs import memory
from cotejar.outputs.tables.base import Edits, FileEditor, Place, why_in_use
from cotejar.outputs.tables.cells import Column, Style
from cotejar.outputs.tables.formats import as_storage_error, check_document, editor_for
from cotejar.outputs.tables.typed import Sqlite
from cotejar.schema.schema import Schema
from cotejar.sheet.table import REVIEW, STATUS, Sheet, read_table
from cotejar.util.files import cant_read, replacing, scratch_folder

# By the row's number, the cells to set.
Changes = Mapping[int, Mapping[str, Any]]

_EDITED_AS = {".xlsm": ".xlsx", ".txt": ".csv", ".tab": ".tsv"}
# No library can change these in place, so their values go into an .xlsx file.
_CONVERTED = (".xls", ".xlsb")
_READ_BY_EDITOR = (".parquet", ".sqlite", ".sqlite3", ".db")
_FIRST_ROW = 2


def default_output(path: Path) -> Path:
    return path.with_name(f"{path.stem}.filled{'.xlsx' if path.suffix.lower() in _CONVERTED else path.suffix}")


class SheetFile:
    def __init__(self, path: Path, output: FilePath | None, warn: Warn, cleanup: ExitStack) -> None:
        self._path = self._edited = path
        self._warn, self._ending = warn, default_output(path).suffix.lower()
        try:
            path.open("rb").close()
        except OSError as error:
            raise cant_read(path, error) from None
        if self._ending == ".ods":
            from cotejar.extraction.fill_ods import OpenDocument

            self._format: type[FileEditor] = OpenDocument
        else:
            self._format = editor_for(path.with_suffix(_EDITED_AS.get(self._ending, self._ending)))
        self.output = Path(output).expanduser() if output else default_output(path)
        if self.output.suffix.lower() != self._ending:
            raise InputError(tr("The result is a {ending} file. End its name so.", ending=self._ending))
        check_document(self.output, [])
        if reason := why_in_use(self.output):
            raise InputError(reason)
        if path.suffix.lower() in _CONVERTED:
            self._edited = cleanup.enter_context(scratch_folder()) / self.output.name
            _copy_values(path, self._edited)
            told = tr(
                "{name} is copied without its formulas and formats. To keep them, save it as .xlsx and fill that."
            )
            warn(told.format(name=path.name))

    def read(self, options: ReadOptions, warn: Warn) -> Table:
        # Made first, so that it notices if someone saves the file while it is being filled.
        editor = self._editor = self._format(self._edited, (), Style(options.sheet), self._warn, like=self._path)
        if self._ending in _READ_BY_EDITOR:
            with as_storage_error(self._path):
                tables = editor.tables() if isinstance(editor, Sqlite) else ()
                editor.style = Style(name := options.sheet or next(iter(tables), None))
                if tables and not editor.names():
                    message = tr("{file} has no table {name!r}. Its tables are {tables}.")
                    raise InputError(message.format(file=self._path.name, name=name, tables=listing(tables)))
                rows = [row.values() for _, row in editor.rows()]
                table = replace(_table(self._path.name, editor.names(), rows, options), sheet=name, sheets=tables)
        else:
            table = read_table(self._path, options, warn)
        editor.columns, editor.style = [*map(Column, table.columns)], Style(table.sheet)
        return table

    def formulas(self) -> Mapping[Any, set[str]]:
        return self._editor.formulas()

    def check(self, sheet: Sheet) -> None:
        """Before the work: that the editor finds the rows and the columns that were read."""
        known = {*self._editor.names()}
        if lost := [one for one in (sheet.text_column, *sheet.places) if one in {*sheet.table.columns} - known]:
            message = tr("{name}: give each of these columns a heading of its own: {columns}.")
            raise InputError(message.format(name=sheet.name, columns=listing(lost)))
        self._places: dict[int, Place] = {row.number: row.number for row in sheet.rows}
        if sheet.table.sheet and self._ending not in _READ_BY_EDITOR:
            return
        by_text: dict[str, deque[Any]] = defaultdict(deque)
        for place, cells in self._editor.rows():
            by_text[name_key(as_text(cell(cells, sheet.text_column)))].append(place)
        for row in sheet.rows:
            if not (places := by_text[name_key(as_text(row.cells[sheet.text_column]))]):
                message = tr("{name}, row {row}, can't be rewritten safely. Save the file again from a spreadsheet.")
                raise InputError(message.format(name=sheet.name, row=row.number))
            self._places[row.number] = places.popleft()

    def write(self, sheet: Sheet, schema: Schema, changes: Changes, guessed: Mapping[int, Any]) -> None:
        columns = [_column(name, sheet, schema, changes) for name in sheet.places]
        edits = Edits(
            [*columns, Column(STATUS, "string"), Column(REVIEW, "string")],
            change={self._places[number]: cells for number, cells in changes.items() if cells},
            coloured={place: guessed.get(number, ()) for number, place in self._places.items()},
        )
        output, subject = self.output, f"fill {os.path.realpath(self.output)}"
        with as_storage_error(output):
            if output.exists() and output.samefile(self._path):
                self._editor.edit(edits)
                return
            # An earlier result may hold a morning's corrections.
            if output.exists() and output.stat().st_size and not memory.settled(subject, _digest(output)):
                names = (output.with_stem(f"{output.stem}.old{number}") for number in count(1))
                shutil.copy2(output, copy := next(name for name in names if not name.exists()))
                message = tr("{name} had changes, so it is kept as {copy}. To learn from them, fill that file.")
                self._warn(message.format(name=output.name, copy=copy.name))
            with replacing(output, self._path) as draft:
                if self._editor.is_database:
                    # A plain copy would miss what a program that has it open keeps in its write-ahead log.
                    with closing(sqlite3.connect(self._path)) as old, closing(sqlite3.connect(draft)) as new:
                        old.backup(new)
                self._editor.write(draft, edits)
            memory.settle(subject, _digest(output), ["written"])


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _column(name: str, sheet: Sheet, schema: Schema, changes: Changes) -> Column:
    """Of the type that its cells have, which need not be its field's."""
    kinds = {type(changes[row.number].get(name, row.cells[name])) for row in sheet.rows} - {type(None)}
    kind: Any = "boolean" if kinds == {bool} else "integer" if kinds == {int} else "number"
    is_typed = kinds and kinds <= {bool, int, float}
    return Column(name, kind if is_typed else "string", schema.field_at(sheet.places[name]).format)


def _copy_values(path: Path, copy: Path) -> None:
    """Of every sheet, each in its own cell."""
    import xlsxwriter

    from cotejar.inputs.tables.workbook import opened_workbook

    as_written = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with (
        path.open("rb") as file,
        opened_workbook(InputFile(path.name, file)) as sheets,
        xlsxwriter.Workbook(copy, as_written) as book,
    ):
        day, clock = (book.add_format({"num_format": built_in}) for built_in in (14, 20))
        formats = {date: day, datetime: day, time: clock}
        for sheet in sheets:
            new = book.add_worksheet(sheet.name)
            for number, values in sheet.cells().rows:
                for at, value in enumerate(values):
                    new.write(number - 1, at, getattr(value, "text", value), formats.get(type(value)))
            if sheet.is_hidden:
                new.hide()


class FrameSheet:
    """A Polars frame is filled as a pandas one."""

    output = None

    def __init__(self, frame: Any) -> None:
        if not (hasattr(frame, "columns") and (hasattr(frame, "iloc") or hasattr(frame, "with_columns"))):
            raise InputError(tr("Pass the path of a sheet, or a pandas or Polars data frame."))
        self.filled = frame.copy() if hasattr(frame, "iloc") else frame.to_pandas(use_pyarrow_extension_array=True)
        self._names = distinct([*map(str, frame.columns)])

    def read(self, options: ReadOptions, warn: Warn) -> Table:
        cells = self.filled.astype(object).where(self.filled.notna(), None)
        return _table(tr("The data frame"), self._names, cells.itertuples(index=False, name=None), options)

    def formulas(self) -> Mapping[Any, set[str]]:
        return {}

    def check(self, sheet: Sheet) -> None:
        pass

    def write(self, sheet: Sheet, schema: Schema, changes: Changes, guessed: Mapping[int, Any]) -> None:
        import pandas

        frame = self.filled
        for name in (*sheet.places, STATUS, REVIEW):
            blank = "" if name in (STATUS, REVIEW) else None
            if name not in self._names:
                frame[name] = blank
                self._names.append(name)
            old = frame.iloc[:, at := self._names.index(name)]
            values = old.astype(object).tolist()
            moment = next((type(one) for one in values if type(one) in (date, time)), None)
            for number, new in ((number, cells[name]) for number, cells in changes.items() if name in cells):
                values[number - _FIRST_ROW] = blank if new is None else moment.fromisoformat(new) if moment else new
            column = pandas.Series(values, frame.index, object)
            fits = str(old.dtype) != "category" or set(column.dropna()) <= set(old.cat.categories)
            with suppress(TypeError, ValueError):
                column = column.astype(old.dtype) if fits and old.notna().any() else column
            frame.isetitem(at, column)


def _table(name: str, columns: Sequence[str], values: Iterable[Iterable[Any]], options: ReadOptions) -> Table:
    """Its rows are numbered as they would be in a spreadsheet, under a header."""
    cells = (dict(zip(columns, map(_as_json, row), strict=True)) for row in values)
    rows = [InputRow(number, own) for number, own in enumerate(cells, _FIRST_ROW)]
    return Table(name, name, tuple(columns), *choose_text_column(columns, rows, options.text_column, name), iter(rows))


def _as_json(value: Any) -> Any:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value.tolist() if hasattr(value, "tolist") else value
