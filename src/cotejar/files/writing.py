"""Tables out: in the format of the file's ending, whole or not at all, and never over an input."""

import errno
import os
import sqlite3
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from cotejar.core.atomic import new_draft, replacing
from cotejar.core.errors import InputError, StorageError
from cotejar.files.inputs import STANDARD_INPUT, input_files, rejects_path
from cotejar.files.table import Warn
from cotejar.files.writers import text, typed, xlsx
from cotejar.files.writers.cells import Column, Kind, Row, Style, WriteRow

__all__ = ["Column", "Kind", "TableWriter", "check_output", "open_table", "rejects_path"]

T = TypeVar("T")

_ENDINGS = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".db": "sqlite",
    ".parquet": "parquet",
}
_WRITERS: dict[str, Callable[[Path, Sequence[Column], Style, Warn], AbstractContextManager[WriteRow]]] = {
    "json": text.json_list,
    "jsonl": text.json_lines,
    "csv": text.delimited,
    "tsv": partial(text.delimited, separator="\t"),
    "xlsx": xlsx.workbook,
    "sqlite": typed.database,
    "parquet": typed.parquet,
}
_PLAIN = Style()


@dataclass(frozen=True, slots=True)
class TableWriter:
    _path: Path
    _write: WriteRow

    def write(self, row: Row) -> None:
        try:
            self._write(row)
        except (OSError, sqlite3.Error) as error:
            raise _storage_error(self._path, error) from None


def format_of(path: Path) -> str:
    try:
        return _ENDINGS[path.suffix.lower()]
    except KeyError:
        raise InputError(f"Can't tell a format from the name {path}. End it in {', '.join(_ENDINGS)}.") from None


@contextmanager
def open_table(
    path: str | Path, columns: Sequence[Column], warn: Warn = lambda _: None, style: Style = _PLAIN
) -> Iterator[TableWriter]:
    """Write a draft beside `path`, which it replaces if the block ends without an error."""
    with drafting(Path(path)) as draft, filling(draft, Path(path), columns, style, warn) as table:
        yield table


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    with _naming(path, replacing(path)) as draft:
        yield draft


@contextmanager
def filling(draft: Path, path: Path, columns: Sequence[Column], style: Style, warn: Warn) -> Iterator[TableWriter]:
    with _naming(path, _WRITERS[format_of(path)](draft, columns, style, about(path, warn))) as write:
        yield TableWriter(path, write)


def about(path: Path, warn: Warn) -> Warn:
    return lambda message: warn(f"{path.name}: " + message)


def check_output(path: str | Path, inputs: Sequence[str | Path], *, keeps_tables: bool = False) -> None:
    """Raise now what would keep `path` or its rejects file from being written once the calls are paid."""
    path = Path(path)
    kind = format_of(path)
    if kind == "parquet":
        typed.require_parquet()
    read = [file.stat() for file in input_files(inputs)]
    if STANDARD_INPUT in inputs:
        with suppress(OSError, ValueError):  # it is a file under `< in.csv`, and may have no descriptor at all
            read.append(os.fstat(sys.stdin.fileno()))
    for output in (path, rejects_path(path)):
        try:
            if output.exists():
                _check_replaceable(output, read)
            # Another run that has just saved may have taken it for one that was left behind.
            new_draft(Path(os.path.realpath(output))).unlink(missing_ok=True)
        except OSError as error:
            reason = error.strerror if output.parent.is_dir() else f"there is no folder {output.parent}"
            raise InputError(f"Can't write {output}: {reason}.") from None
        if kind == "sqlite" and not keeps_tables:
            typed.check_database(output)


def check_document(path: Path, others: Sequence[str | Path]) -> None:
    """Refuse a path for `write_document` that can't be written, or that is one of the other files in use."""
    target = Path(os.path.realpath(path))
    if any(os.path.realpath(other) == str(target) for other in others):
        raise InputError(f"{path} is an input, or another output. Choose another name.")
    if (
        (target.exists() and not target.is_file())
        or not target.parent.is_dir()
        or not os.access(target.parent, os.W_OK)
    ):
        raise InputError(f"{path} is not a file in a folder that can be written.")


def write_document(path: Path, content: str | bytes) -> None:
    with as_storage_error(path), replacing(path) as draft:
        draft.write_bytes(content.encode("utf-8", "replace") if isinstance(content, str) else content)


def _check_replaceable(output: Path, read: Sequence[os.stat_result]) -> None:
    existing = output.stat()
    if any(os.path.samestat(existing, file) for file in read):
        raise InputError(f"{output} is one of the inputs and would be written over. Choose another name with -o.")
    if not stat.S_ISREG(existing.st_mode):
        raise InputError(f"{output} is a folder or a device. Name a file with -o.")
    output.open("r+b").close()  # fails for a file that is read-only or, on Windows, open in Excel


@contextmanager
def as_storage_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise _storage_error(path, error) from None


@contextmanager
def _naming(path: Path, manager: AbstractContextManager[T]) -> Iterator[T]:
    """Blames `path` for what fails on the way in and out, but not for what the block itself does."""
    with ExitStack() as stack:
        with as_storage_error(path):
            value = stack.enter_context(manager)
        yield value
        with as_storage_error(path):
            stack.close()


def _storage_error(path: Path, error: OSError | sqlite3.Error) -> StorageError:
    cause = getattr(error, "strerror", None) or error
    # A new workbook is put together in the temporary folder.
    if getattr(error, "errno", None) == errno.ENOSPC and path.suffix.lower() == ".xlsx":
        cause = f"{cause}, there or in {tempfile.gettempdir()}"
    return StorageError(f"Can't write {path}: {cause}.")
