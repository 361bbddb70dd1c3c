"""Mails as the rows of a table, and the files that hold one or a mailbox of them."""

import codecs
from collections.abc import Iterator
from dataclasses import replace

from cotejar.errors import InputError
from cotejar.inputs.mail.attachments import Unpacker
from cotejar.inputs.mail.message import HEADER_LINE, MAILBOX_LINE, Mail, parse_among_many, parse_mime
from cotejar.inputs.mail.outlook import parse_outlook
from cotejar.inputs.stream import UTF16_MARKS, InputFile, KeyCounter
from cotejar.inputs.table import (
    MAX_WHOLE_BYTES,
    MEGABYTE,
    Content,
    FirstOfEachKind,
    InputRow,
    ReadOptions,
    Table,
    UnreadableInput,
    Warn,
)
from cotejar.inputs.texts import identity_of, matching, name_key, numbered, row_identity
from cotejar.lang import lexicon
from cotejar.messages import tr

_COLUMNS = ("subject", "text", "sender", "to", "date", "message_id", "attachments")


def read_eml(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    source.check_whole()
    rows, mail = MailRows(source.name, options, warn), parse_mime(b"".join(_lines(source)), f"{source.name}:1", warn)
    return rows.table(tr("mail"), iter([rows.row(1, mail)]))


def read_msg(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    rows, mail = MailRows(source.name, options, warn), parse_outlook(source, warn)
    return rows.table(tr("Outlook mail"), iter([rows.row(1, mail)]))


def read_mbox(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    if source.start(5) != b"From ":
        parse_mime(next(_split(source), b""), source.name, lambda _: None)  # which refuses what is no mail at all
    rows = MailRows(source.name, options, warn, are_many=True)
    numbered = enumerate(_split(source), 1)
    mails = (rows.row(number, parse_among_many(data, f"{source.name}:{number}", warn)) for number, data in numbered)
    return rows.table(tr("mailbox"), mails)


class MailRows:
    def __init__(self, name: str, options: ReadOptions, warn: Warn, *, are_many: bool = False) -> None:
        self._name, self._options, self._warn = name, options, warn
        self._warn_once = FirstOfEachKind(warn) if are_many else lambda _, message: warn(message)
        self._unread = list[str]()
        self._seen = KeyCounter()
        self._first_dates: dict[int, int] = {}  # hashes, since a mailbox may be of any size

    def identity(self, mail: Mail) -> str | None:
        """Some scanners and web forms give all their mails one Message-ID. Their dates tell them apart."""
        if not (own := mail.message_id.strip("<> ")):
            return None
        identity = identity_of("mail", own)
        if self._first_dates.setdefault(hash(own), hash(mail.date)) != hash(mail.date):
            return _dated_identity(mail)
        saved = self._options.written_at(identity)
        is_another = saved and mail.date[:4].isdecimal() and mail.date[:16] != saved.isoformat()[:16]
        return _dated_identity(mail) if is_another else identity

    def table(self, how: str, rows: Iterator[InputRow]) -> Table:
        asked = _column(self._options.text_column) if self._options.text_column else None
        kept = "subject" in map(_column, self._options.keep_columns)
        subject = None if asked or kept else "subject"
        how = tr("{how}, subject and text", how=how) if subject else how
        columns, aliases = (_COLUMNS, asked or "text", ("text", "subject")), lexicon().table("files.mail_columns")
        return Table(self._name, how, *columns, rows, subject, "date", aliases, unread=self._unread)

    def row(self, number: int, mail: Mail) -> InputRow:
        return self.completed(self.bare(number, mail), mail)

    def bare(self, number: int, mail: Mail) -> InputRow:
        """Without its attachments."""
        files = list(mail.attachments())
        names = ", ".join(file.name for file in files)
        values = mail.subject, mail.text, mail.sender, mail.to, mail.date, mail.message_id, names
        cells = dict(zip(_COLUMNS, values, strict=True))
        identity = self.identity(mail) or numbered(
            row_identity(cells | {"sizes": [len(file.data) for file in files]}), self._seen
        )
        return InputRow(number, cells, identity, dated_identity=_dated_identity(mail))

    def completed(self, row: InputRow, mail: Mail) -> InputRow:
        where = f"{self._name}:{row.number}"
        if mail.fault:
            self._warn_once("unreadable", mail.fault)
            return replace(row, content=Content(fault=mail.fault))
        if self._options.can_skip(row.identity):
            is_whole = not self._options.attachments or all(isinstance(piece, str) for piece in mail.pieces)
            return row if is_whole else replace(row, cells={**row.cells, "subject": "", "text": ""})
        if "\ufffd" in str(row.cells["text"]):
            self._warn_once(
                "charset", tr("{where} has characters that are not in the encoding it declares.", where=where)
            )
        if self._options.attachments:
            content = Unpacker(where, self._warn).content(mail.pieces)
            return replace(row, cells={**row.cells, "text": content.text}, content=content)
        for file in mail.attachments():
            if not file.is_signature:
                self._unread.append(f"{file.name} ({where})")
        return row

    def start_again(self) -> None:
        self._seen = KeyCounter()


def _dated_identity(mail: Mail) -> str | None:
    own = mail.message_id.strip("<> ")
    return identity_of("mail", own, mail.date) if own else None


def _column(name: str) -> str | None:
    return next(iter(matching(lexicon().table("files.mail_columns").get(name_key(name), name), _COLUMNS)), None)


def _split(source: InputFile) -> Iterator[bytes]:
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
            message = tr("{name} holds a mail of over {most} MB.")
            raise InputError(message.format(name=source.name, most=MAX_WHOLE_BYTES // MEGABYTE))
    if mail.strip():
        yield bytes(mail)


def _lines(source: InputFile) -> Iterator[bytes]:
    """As bytes, since each part of a mail names its own encoding."""
    if source.start(2) in UTF16_MARKS:
        raise UnreadableInput(tr("{name} was saved as UTF-16, which mail can't be. Export it again.", name=source.name))
    for line in replace(source, named_encoding="latin-1").lines(MAX_WHOLE_BYTES):
        yield line.encode("latin-1").removeprefix(codecs.BOM_UTF8)
