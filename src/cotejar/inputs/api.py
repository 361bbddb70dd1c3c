"""Texts out of files, folders, mail servers and standard input."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from cotejar.errors import InputError
from cotejar.inputs.documents.pictures import OCR_LIBRARIES, has_ocr
from cotejar.inputs.formats import BY_ENDING, SYSTEM_FILES, format_of, is_chat, picture_format, read_as
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import Content, ReadOptions, Table, UnreadableInput, Warn, document_table, first_names
from cotejar.inputs.texts import TextMaker, identity_of
from cotejar.messages import tr, trn
from cotejar.text.message import Text
from cotejar.util.extras import check_extra, how_to_install
from cotejar.util.files import cant_read

STANDARD_INPUT = "-"
_REJECTS_MARK = ".rejected"
_UNREAD_KIND = tr("{folder}: skipped {count} file(s) of a kind that is not read: {names}")
_OWN_OUTPUT = tr("{folder}: skipped {count} file(s) written by an earlier run: {names}")
_NEEDS_OCR = tr("{folder}: skipped {count} file(s) that need OCR, from the extra cotejar[ocr] ({how}): {names}")


class _Input(NamedTuple):
    name: str
    path: Path | None  # None for standard input and a mail server
    in_folder: bool = False
    server: Any = None  # a session that has not connected yet


def read_texts(inputs: Sequence[str | Path], options: ReadOptions, warn: Warn) -> Iterator[Text]:
    maker = TextMaker(options, warn)
    for table in read_tables(inputs, options, warn):
        yield from maker.texts(table, table.rows)


def count_texts(inputs: Sequence[str | Path], options: ReadOptions) -> int | None:
    """A first pass that raises as `read_texts` would, but runs no OCR and opens no attachment.

    None where an input can't be read twice, or only at a cost: a pipe or a mail server.
    """
    if not all(found.path and found.path.is_file() for found in _find_inputs(inputs, _silence)):
        return None
    tables = read_tables(inputs, replace(options, known=(), only_counts=True), _silence)
    return sum(map(TextMaker(options, _silence).count, tables))


def read_tables(inputs: Sequence[str | Path], options: ReadOptions, warn: Warn) -> Iterator[Table]:
    unread: list[str] = []
    all_found = _find_inputs(inputs, warn)
    options = replace(options, among_others=options.among_others or len(all_found) > 1)
    for found in all_found:
        with ExitStack() as stack:
            server = found.server and stack.enter_context(closing(found.server))
            yield (table := server.table(options, warn) if server else _file_table(found, stack, options, warn))
        unread += table.unread
    if unread:
        message = trn(
            "{n:,} attachment was left unread: {names}. Pass --attachments to read them.",
            "{n:,} attachments were left unread: {names}. Pass --attachments to read them.",
            len(unread),
            names=first_names(unread),
        )
        warn(message)


def rejects_path(path: str | Path) -> Path:
    path = Path(path)
    return path.with_name(f"{path.stem}{_REJECTS_MARK}{path.suffix}")


def partial_path(path: Path) -> Path:
    """Where the results of an unfinished run go."""
    return path.with_name(f"{path.stem}.partial{path.suffix}")


def input_files(inputs: Sequence[str | Path]) -> list[Path]:
    """The files that would be read."""
    return [found.path for found in _find_inputs(inputs, _silence) if found.path]


def _find_inputs(inputs: Sequence[str | Path], warn: Warn) -> list[_Input]:
    unique: dict[str, _Input] = {}
    for given in inputs:
        for found in _expand(given, warn):
            if unique.setdefault(os.path.realpath(found.path) if found.path else found.name, found) is not found:
                warn(tr("{name} is given more than once; it is read once.", name=found.name))
    uses = Counter(found.name for found in unique.values())
    return [
        found._replace(name=_printable(found.path)) if found.path and uses[found.name] > 1 else found
        for found in unique.values()
    ]


def _expand(given: str | Path, warn: Warn) -> list[_Input]:
    if given == STANDARD_INPUT:
        return [_Input("stdin", None)]
    if given == "":
        raise InputError(tr("An input's name is empty."))
    if isinstance(given, str) and given.lower().startswith(("imap://", "imaps://")):
        from cotejar.inputs.mail.imap import Session

        return [_Input((server := Session(given)).name, None, server=server)]
    path = Path(given)
    if isinstance(given, str) and {"*", "?"} & set(given) and not os.path.lexists(given):
        return [found for match in _matches(given) for found in _expand(match, warn)]
    try:
        path.stat()
        return _folder(path, warn) if path.is_dir() else [_Input(_printable(Path(path.name)), path)]
    except OSError as error:
        raise cant_read(error.filename, error) from None


def _matches(pattern: str) -> list[Path]:
    """Windows leaves `*.eml` to the program. Brackets are common in names, and so are no wildcard."""
    found = map(Path, glob.glob(pattern.replace("[", "[[]"), recursive=True))  # noqa: PTH207 - it may be absolute
    if paths := [path for path in found if not SYSTEM_FILES.fullmatch(path.name)]:
        return sorted(paths, key=lambda path: (path.parent, _natural_order(path)))
    raise InputError(tr("No file matches {pattern}.", pattern=pattern))


def _folder(folder: Path, warn: Warn) -> list[_Input]:
    found = []
    skipped: dict[str, list[str]] = {}
    for path in _walk(folder):
        name = _printable(path.relative_to(folder))
        if reason := _why_skipped(path):
            skipped.setdefault(reason, []).append(name)
        else:
            found.append(_Input(name, path, in_folder=True))
    for reason, names in skipped.items():
        warn(reason.format(folder=folder, count=len(names), names=first_names(names), how=how_to_install("ocr")))
    if not found and _NEEDS_OCR in skipped:
        check_extra("ocr", tr("Reading the pictures in {folder} by OCR", folder=folder), *OCR_LIBRARIES)
    if not found:
        message = tr("{folder} holds no file to read. The endings that are read are {endings}")
        raise InputError(message.format(folder=folder, endings=" ".join(BY_ENDING)))
    return found


def _why_skipped(path: Path) -> str | None:
    kind = BY_ENDING.get(path.suffix.lower())
    if not kind or not path.is_file():
        return _UNREAD_KIND
    if path.stem.endswith(_REJECTS_MARK) or rejects_path(path).exists():
        return _OWN_OUTPUT
    # Folders hold all sorts of archives and pictures. A damaged archive may be a chat, and goes on to be rejected.
    if kind in ("scan", "chat"):
        with path.open("rb") as file, suppress(UnreadableInput):
            if not (picture_format(file.read(16)) if kind == "scan" else is_chat(InputFile(path.name, file))):
                return _UNREAD_KIND
    return _NEEDS_OCR if kind == "scan" and not has_ocr() else None


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=_natural_order):
        if SYSTEM_FILES.fullmatch(path.name):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            yield path


def _natural_order(path: Path) -> tuple[str, str]:
    """2.txt comes before 10.txt."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name


def _printable(path: Path) -> str:
    """A name that is not valid in the system's encoding could not be stored in an id."""
    return os.fsencode(path.as_posix()).decode("utf-8", "backslashreplace")


def _file_table(found: _Input, stack: ExitStack, options: ReadOptions, warn: Warn) -> Table:
    source = InputFile(found.name, _open(found, stack), options.encoding)
    try:
        kind = format_of(source, found.path.suffix.lower() if found.path else "", found.in_folder, options)
        if options.sheet and kind != "workbook" and not found.in_folder:
            warn(tr("{name} is not a workbook, so --sheet does not apply to it.", name=found.name))
        table = read_as(kind, source, options, warn)
        return replace(table, path=str(found.path.absolute()) if found.path else None, encoding=source.found_encoding)
    except UnreadableInput as error:
        if not (options.among_others or found.in_folder):
            raise
        warn(error.args[0])
        # Under an identity that the file loses when it is mended or can be opened.
        identity = identity_of("unreadable", source.name, source.digest())
        return document_table(source.name, tr("not readable"), Content(fault=str(error)), identity=identity)


def _open(found: _Input, stack: ExitStack) -> BinaryIO:
    """A pipe is copied to a nameless private file, since readers look at the top before they start."""
    try:
        file = stack.enter_context(found.path.open("rb")) if found.path else sys.stdin.buffer
        if found.path and file.seekable():
            return file
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
    except OSError as error:
        raise cant_read(found.path or found.name, error) from None
    return copy


def _silence(warning: str) -> None:
    pass
