"""The two tables that an output stands for: two files in the format of their ending, or two tables of a database."""

import errno
import os
import re
import sqlite3
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeAlias, cast

from cotejar.errors import InputError, StorageError
from cotejar.inputs.api import STANDARD_INPUT, input_files, rejects_path
from cotejar.inputs.table import Warn
from cotejar.messages import tr
from cotejar.outputs.tables.base import FileEditor, version, why_in_use
from cotejar.outputs.tables.cells import Column, Style
from cotejar.util.extras import require
from cotejar.util.files import locked, new_draft, replacing

if TYPE_CHECKING:
    from cotejar.outputs.tables.database import SqlStore

# A format is a `FileEditor` in this folder, which is imported when it is used.
_EDITORS = {
    ".json": "text:JsonList",
    ".jsonl": "text:JsonLines",
    ".ndjson": "text:JsonLines",
    ".csv": "text:Delimited",
    ".tsv": "text:Delimited",
    ".xlsx": "workbook.editor:Workbook",
    ".sqlite": "typed:Sqlite",
    ".sqlite3": "typed:Sqlite",
    ".db": "typed:Sqlite",
    ".parquet": "typed:Parquet",
}
# Also a mistyped one, whose password must not be quoted as a file's name.
_URL = re.compile(r"[a-z][\w+]+:(//|.*@)", re.IGNORECASE)

# Of the records, and of the rejects.
Columns = Sequence[Sequence[Column]]
Store: TypeAlias = "FileStore | SqlStore"


def open_store(target: str | os.PathLike[str], style: Style, warn: Warn) -> Store:
    if style.table is not None and not (isinstance(style.table, str) and style.table.strip()):
        raise InputError(tr("--table needs a name."))
    editor = None if isinstance(target, str) and _URL.match(target) else editor_for(Path(target))
    if style.spanish_csv and not (editor and editor.is_delimited):
        raise InputError(tr("--spanish-csv is for an output that ends in .csv."))
    if style.table and editor and not editor.has_tables:
        raise InputError(tr("--table names a table of a database or a sheet of a workbook, and the output is neither."))
    if editor:
        return FileStore(Path(target), style, warn)
    require("sqlalchemy", "sql", tr("Writing to a database"))
    from cotejar.outputs.tables.database import SqlStore

    return SqlStore(str(target), style)


def editor_for(path: Path) -> type[FileEditor]:
    if not (name := _EDITORS.get(path.suffix.lower())):
        message = tr("Can't tell a format from the name {path}. End it in {endings}.")
        raise InputError(message.format(path=path, endings=", ".join(_EDITORS)))
    return cast(type[FileEditor], resolve_name(f"{__package__}.{name}"))


class FileStore:
    def __init__(self, path: Path, style: Style, warn: Warn) -> None:
        self.files: Sequence[Path] = (path, rejects_path(path))
        self.names: Sequence[Path | str] = self.files  # for people
        self.style, self._editor, self._warn = style, editor_for(path), warn
        # Its tables stand among others, and so are edited also when they are replaced.
        self.in_place = self._editor.is_database and bool(style.table)

    def check(self, columns: Columns, inputs: Sequence[str | Path], *, append: bool) -> None:
        """Raise now what would keep it from being written once the calls are paid."""
        read = [file.stat() for file in input_files(inputs)]
        if STANDARD_INPUT in inputs:
            with suppress(OSError, ValueError):  # it is a file under `< in.csv`, and may have no descriptor at all
                read.append(os.fstat(sys.stdin.fileno()))
        for path in self.files:
            _check_writable(path, read)
            self._editor.check(path, self.style, is_replaced=not (append or self.in_place))
            if append and (reason := why_in_use(path)):
                raise InputError(reason)

    @contextmanager
    def opened(self, columns: Columns, *, writing: bool) -> Iterator[Sequence[FileEditor]]:
        """While it is written, other runs wait, whoever's they are."""
        output = self.files[0]
        with as_storage_error(output), locked(output) if writing else nullcontext():
            pairs = zip(self.files, columns, strict=True)
            yield [self._editor(path, own, self.style, self._warn, like=output) for path, own in pairs]

    def version(self) -> object:
        """Equal only as long as nothing has changed. A database may have written to its log alone."""
        return object() if self._editor.is_database else list(map(version, self.files))


def check_document(path: Path, others: Sequence[str | Path]) -> None:
    """Refuse a path for `write_document` that can't be written, or that is one of the other files in use."""
    target = Path(os.path.realpath(path))
    if any(os.path.realpath(other) == str(target) for other in others):
        raise InputError(tr("{path} is an input, or another output. Choose another name.", path=path))
    is_other_kind = target.exists() and not target.is_file()
    if is_other_kind or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(tr("{path} is not a file in a folder that can be written.", path=path))


def write_document(path: Path, content: str | bytes) -> None:
    with as_storage_error(path), replacing(path) as draft:
        draft.write_bytes(content.encode("utf-8", "replace") if isinstance(content, str) else content)


@contextmanager
def as_storage_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        # A new workbook is put together in the temporary folder.
        if getattr(error, "errno", None) == errno.ENOSPC and path.suffix.lower() == ".xlsx":
            cause = tr("{cause}, there or in {folder}", cause=cause, folder=tempfile.gettempdir())
        raise StorageError(tr("Can't write {path}: {cause}.", path=path, cause=cause)) from None


def _check_writable(path: Path, read: Sequence[os.stat_result]) -> None:
    try:
        if path.exists():
            if any(os.path.samestat(path.stat(), file) for file in read):
                message = tr("{path} is one of the inputs and would be written over. Choose another name with -o.")
                raise InputError(message.format(path=path))
            if not path.is_file():
                raise InputError(tr("{path} is a folder or a device. Name a file with -o.", path=path))
            path.open("r+b").close()  # fails for a file that is read-only or, on Windows, open in Excel
        # Another run that has just saved may have taken it for one that was left behind.
        new_draft(Path(os.path.realpath(path))).unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror if path.parent.is_dir() else tr("there is no folder {folder}", folder=path.parent)
        raise InputError(tr("Can't write {path}: {cause}.", path=path, cause=cause)) from None
