"""Mail in files: one message, or a mailbox of them."""

import codecs
from collections.abc import Iterator
from dataclasses import replace

from cotejar.core.phrases import Phrase
from cotejar.files.content import unreadable
from cotejar.files.limits import MAX_WHOLE_BYTES, MEGABYTE
from cotejar.files.mail.mime import HEADER_LINE, MAILBOX_LINE, parse_among_many, parse_mime
from cotejar.files.mail.outlook import parse_outlook
from cotejar.files.mail.rows import MailRows
from cotejar.files.source import UTF16_MARKS, Source
from cotejar.files.table import ReadOptions, Table, Warn, refusal


def read_eml(source: Source, options: ReadOptions, warn: Warn) -> Table:
    source.check_whole()
    rows, mail = MailRows(source.name, options, warn), parse_mime(b"".join(_lines(source)), f"{source.name}:1", warn)
    return rows.table(Phrase("mail", "correo"), iter([rows.row(1, mail)]))


def read_msg(source: Source, options: ReadOptions, warn: Warn) -> Table:
    rows, mail = MailRows(source.name, options, warn), parse_outlook(source, warn)
    return rows.table(Phrase("Outlook mail", "correo de Outlook"), iter([rows.row(1, mail)]))


def read_mbox(source: Source, options: ReadOptions, warn: Warn) -> Table:
    if source.start(5) != b"From ":
        parse_mime(next(_split(source), b""), source.name, lambda _: None)  # which refuses what is no mail at all
    rows = MailRows(source.name, options, warn, are_many=True)
    numbered = enumerate(_split(source), 1)
    mails = (rows.row(number, parse_among_many(data, f"{source.name}:{number}", warn)) for number, data in numbered)
    return rows.table(Phrase("mailbox", "buzón"), mails)


def _split(source: Source) -> Iterator[bytes]:
    """Not the `mailbox` module: it reads only paths, and starts a new mail at any line that starts with "From "."""
    mail = bytearray()
    opening = b""
    for line in _lines(source):
        if opening and HEADER_LINE.match(line):
            if mail.strip():
                yield bytes(mail)
            mail.clear()
        else:
            mail += opening
        opening = line if MAILBOX_LINE.match(line) else b""
        if not opening:
            mail += line[1:] if line.startswith(b">") and line.lstrip(b">").startswith(b"From ") else line
        if len(mail) > MAX_WHOLE_BYTES:
            raise refusal(
                f"{source.name} holds a mail of over {MAX_WHOLE_BYTES // MEGABYTE} MB.",
                f"{source.name} contiene un correo de más de {MAX_WHOLE_BYTES // MEGABYTE} MB.",
            )
    if mail.strip():
        yield bytes(mail)


def _lines(source: Source) -> Iterator[bytes]:
    """As bytes, since each part of a mail names its own encoding."""
    if source.start(2) in UTF16_MARKS:
        raise unreadable(
            f"{source.name} was saved as UTF-16, which mail can't be. Export it again.",
            f"{source.name} se guardó como UTF-16, que no vale para correos. Expórtalo de nuevo.",
        )
    for line in replace(source, named_encoding="latin-1").lines(MAX_WHOLE_BYTES):
        yield line.encode("latin-1").removeprefix(codecs.BOM_UTF8)
