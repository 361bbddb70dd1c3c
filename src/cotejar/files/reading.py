"""Texts out of files, folders, mail servers and standard input."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.core.texts import Text
from cotejar.files.content import Unreadable
from cotejar.files.documents.pdf import read_pdf
from cotejar.files.documents.pictures import read_scan
from cotejar.files.documents.plain import read_html, read_lines, read_whole, unreadable_table
from cotejar.files.documents.word import read_docx
from cotejar.files.formats import format_of
from cotejar.files.inputs import Input, find_inputs, input_files
from cotejar.files.mail.chat import read_chat
from cotejar.files.mail.imap import read_imap
from cotejar.files.mail.imap_session import Session
from cotejar.files.mail.mailbox import read_eml, read_mbox, read_msg
from cotejar.files.source import Source
from cotejar.files.table import LISTED_NAMES, Format, ReadOptions, Row, Table, Warn
from cotejar.files.tables.delimited import read_delimited
from cotejar.files.tables.json_rows import read_json
from cotejar.files.tables.workbook import read_workbook
from cotejar.files.text_maker import TextMaker

__all__ = ["ReadOptions", "Row", "Table", "TextMaker", "count_texts", "input_files", "read_tables", "read_texts"]

_READERS: dict[Format, Callable[[Source, ReadOptions, Warn], Table]] = {
    "csv": read_delimited,
    "workbook": read_workbook,
    "json": read_json,
    "eml": read_eml,
    "mbox": read_mbox,
    "msg": read_msg,
    "chat": read_chat,
    "lines": read_lines,
    "whole": read_whole,
    "html": read_html,
    "pdf": read_pdf,
    "docx": read_docx,
    "scan": read_scan,
}


def read_texts(inputs: Sequence[str | Path], options: ReadOptions, warn: Warn) -> Iterator[Text]:
    maker = TextMaker(options, warn)
    for table in read_tables(inputs, options, warn):
        yield from maker.texts(table, table.rows)


def count_texts(inputs: Sequence[str | Path], options: ReadOptions) -> int | None:
    """A first pass that raises as `read_texts` would, but runs no OCR and opens no attachment.

    None where an input can't be read twice, or only at a cost: a pipe or a mail server.
    """
    found = find_inputs(inputs, _silence)
    for one in found:
        if one.server:
            Session(one.server)  # which refuses a missing password
    if not all(one.path and one.path.is_file() for one in found):
        return None
    maker = TextMaker(options, _silence, only_counts=True)
    tables = read_tables(inputs, replace(options, known=_Everything(), lack_attachments=()), _silence)
    return sum(1 for table in tables for _ in maker.texts(table, table.rows))


def read_tables(inputs: Sequence[str | Path], options: ReadOptions, warn: Warn) -> Iterator[Table]:
    unread, names = 0, list[str]()
    all_found = find_inputs(inputs, warn)
    options = replace(options, among_others=options.among_others or len(all_found) > 1)
    for found in all_found:
        with ExitStack() as stack:
            yield (table := _table(found, stack, options, warn))
        unread, names = unread + table.unread.count, (names + table.unread.first)[:LISTED_NAMES]
    if unread:
        listed = ", ".join(names) + ", …" * (unread > len(names))
        were, se = ("attachment was", "adjunto quedó") if unread == 1 else ("attachments were", "adjuntos quedaron")
        warn(
            Phrase(
                f"{unread:,} {were} left unread: {listed}. Pass --attachments to read them.",
                f"{unread} {se} sin leer: {listed}.",
            )
        )


def _table(found: Input, stack: ExitStack, options: ReadOptions, warn: Warn) -> Table:
    if found.server:
        return read_imap(found.name, stack.enter_context(closing(Session(found.server))), options, warn)
    source = Source(found.name, _open(found, stack), options.encoding)
    try:
        kind = format_of(source, found.path.suffix.lower() if found.path else "", found.in_folder, options)
        if options.sheet and kind != "workbook" and not found.in_folder:
            warn(f"{found.name} is not a workbook, so --sheet does not apply to it.")
        return replace(_READERS[kind](source, options, warn), path=str(found.path.absolute()) if found.path else None)
    except Unreadable as error:
        if not (options.among_others or found.in_folder):
            raise
        warn(error.args[0])
        return unreadable_table(source, error)


def _open(found: Input, stack: ExitStack) -> BinaryIO:
    """A pipe is copied to a nameless private file, since readers look at the top before they start."""
    try:
        file = stack.enter_context(found.path.open("rb")) if found.path else sys.stdin.buffer
        if found.path and file.seekable():
            return file
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
    except OSError as error:
        raise InputError(f"Can't read {found.path or found.name}: {error.strerror}.") from None
    return copy


def _silence(warning: str) -> None:
    pass


class _Everything:
    def __contains__(self, identity: object) -> bool:
        return True
