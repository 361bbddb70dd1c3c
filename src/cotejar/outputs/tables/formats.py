"""Tables out: in the format of the file's ending, whole or not at all, and never over an input."""

import errno
import os
import sqlite3
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cotejar.errors import InputError, StorageError
from cotejar.inputs.api import STANDARD_INPUT, input_files, rejects_path
from cotejar.inputs.table import Warn
from cotejar.messages import tr
from cotejar.outputs.tables import typed
from cotejar.outputs.tables.base import FileEditor
from cotejar.outputs.tables.cells import Column, Style
from cotejar.util.files import new_draft, replacing

__all__ = ["check_output", "open_editor", "rejects_path"]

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


def format_of(path: Path) -> str:
    try:
        return _ENDINGS[path.suffix.lower()]
    except KeyError:
        raise InputError(
            tr("Can't tell a format from the name {path}. End it in {endings}.", path=path, endings=", ".join(_ENDINGS))
        ) from None


def open_editor(
    path: Path, columns: Sequence[Column], style: Style, warn: Warn, *, like: Path | None = None
) -> FileEditor:
    """For the format of the file's ending. The file need not exist."""
    from cotejar.outputs.tables import text
    from cotejar.outputs.tables.workbook.editor import Workbook

    editors: dict[str, Callable[..., FileEditor]] = {
        "json": text.JsonList,
        "jsonl": text.JsonLines,
        "csv": text.Delimited,
        "tsv": text.Delimited,
        "xlsx": Workbook,
        "sqlite": typed.Sqlite,
        "parquet": typed.Parquet,
    }
    return editors[format_of(path)](path, columns, style, lambda message: warn(f"{path.name}: " + message), like=like)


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
            raise InputError(tr("Can't write {output}: {reason}.", output=output, reason=reason)) from None
        if kind == "sqlite" and not keeps_tables:
            typed.check_database(output)


def check_document(path: Path, others: Sequence[str | Path]) -> None:
    """Refuse a path for `write_document` that can't be written, or that is one of the other files in use."""
    target = Path(os.path.realpath(path))
    if any(os.path.realpath(other) == str(target) for other in others):
        raise InputError(tr("{path} is an input, or another output. Choose another name.", path=path))
    if (
        (target.exists() and not target.is_file())
        or not target.parent.is_dir()
        or not os.access(target.parent, os.W_OK)
    ):
        raise InputError(tr("{path} is not a file in a folder that can be written.", path=path))


def write_document(path: Path, content: str | bytes) -> None:
    with as_storage_error(path), replacing(path) as draft:
        draft.write_bytes(content.encode("utf-8", "replace") if isinstance(content, str) else content)


def _check_replaceable(output: Path, read: Sequence[os.stat_result]) -> None:
    existing = output.stat()
    if any(os.path.samestat(existing, file) for file in read):
        raise InputError(
            tr("{output} is one of the inputs and would be written over. Choose another name with -o.", output=output)
        )
    if not stat.S_ISREG(existing.st_mode):
        raise InputError(tr("{output} is a folder or a device. Name a file with -o.", output=output))
    output.open("r+b").close()  # fails for a file that is read-only or, on Windows, open in Excel


@contextmanager
def as_storage_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        # A new workbook is put together in the temporary folder.
        if getattr(error, "errno", None) == errno.ENOSPC and path.suffix.lower() == ".xlsx":
            cause = f"{cause}, there or in {tempfile.gettempdir()}"
        raise StorageError(tr("Can't write {path}: {cause}.", path=path, cause=cause)) from None
