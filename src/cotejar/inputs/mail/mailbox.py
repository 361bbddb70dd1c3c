"""Mails as the rows of a table, with the text of their attachments, and the files that hold one mail or many."""

import codecs
import io
import mimetypes
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import PurePosixPath

from cotejar.errors import InputError
from cotejar.inputs import formats, table
from cotejar.inputs.documents.plain import html_text
from cotejar.inputs.mail import message
from cotejar.inputs.mail.message import Attachment, Mail, Piece, decoded, parse_among_many, parse_mime, parse_outlook
from cotejar.inputs.stream import UTF16_MARKS, InputFile, KeyCounter
from cotejar.inputs.table import MAX_WHOLE_BYTES, Content, InputRow, ReadOptions, Table, UnreadableInput, Warn
from cotejar.inputs.texts import identity_of, message_column, numbered, row_identity
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.options import Format

_COLUMNS = ("subject", "text", "sender", "to", "date", "message_id", "attachments")


def read_eml(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    source.check_whole()
    rows, mail = MailRows(source.name, options, warn), parse_mime(b"".join(_lines(source)), f"{source.name}:1", warn)
    return rows.table(tr("mail"), [rows.row(1, mail)])


def read_msg(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    rows, mail = MailRows(source.name, options, warn), parse_outlook(source, warn)
    return rows.table(tr("Outlook mail"), [rows.row(1, mail)])


def read_mbox(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    if source.start(5) != b"From ":
        parse_mime(next(_split(source), b""), source.name, lambda _: None)  # which refuses what is no mail at all
    rows = MailRows(source.name, options, warn, are_many=True)
    mails = (parse_among_many(data, f"{source.name}:{at}", warn) for at, data in enumerate(_split(source), 1))
    return rows.table(tr("mailbox"), map(rows.row, count(1), mails))


class MailRows:
    def __init__(self, name: str, options: ReadOptions, warn: Warn, *, are_many: bool = False) -> None:
        self._name, self._options, self._warn = name, options, warn
        self._warn_once = table.WarnOnce(warn) if are_many else lambda _, said: warn(said)
        self._unread: list[str] = []
        self._first_dates: dict[int, int] = {}  # hashes, since a mailbox may be of any size
        self.seen = KeyCounter()  # of the mails that have no Message-ID

    def table(self, how: str, rows: Iterable[InputRow]) -> Table:
        asked = message_column(self._options.text_column or "", _COLUMNS)
        is_kept = any(message_column(name, _COLUMNS) == "subject" for name in self._options.keep_columns)
        subject = None if asked or is_kept else "subject"
        how = tr("{how}, subject and text", how=how) if subject else how
        found = Table(self._name, how, _COLUMNS, asked or "text", ("text", "subject"), iter(rows), unread=self._unread)
        return replace(found, subject_column=subject, date_column="date", aliases=DEFAULT.table("files.mail_columns"))

    def identity(self, mail: Mail) -> str | None:
        """Some scanners and web forms give all their mails one Message-ID. Their dates tell them apart."""
        if not (own := mail.message_id.strip("<> ")):
            return None
        saved = self._options.written_at(identity := identity_of("mail", own))
        is_later = self._first_dates.setdefault(hash(own), hash(mail.date)) != hash(mail.date)
        is_another = is_later or (saved and mail.date[:4].isdecimal() and mail.date[:16] != saved.isoformat()[:16])
        return identity_of("mail", own, mail.date) if is_another else identity

    def row(self, number: int, mail: Mail) -> InputRow:
        files, where, own = list(mail.attachments()), f"{self._name}:{number}", mail.message_id.strip("<> ")
        values = mail.subject, mail.text, mail.sender, mail.to, mail.date, mail.message_id
        cells = dict(zip(_COLUMNS, (*values, ", ".join(file.name for file in files)), strict=True))
        sizes = {"sizes": [len(file.data) for file in files]}
        identity = self.identity(mail) or numbered(row_identity(cells | sizes), self.seen)
        row = InputRow(number, cells, identity, dated_identity=identity_of("mail", own, mail.date) if own else None)
        if mail.fault:
            self._warn_once("unreadable", mail.fault)
            row.content = Content(fault=mail.fault)
        elif self._options.can_skip(identity):
            if self._options.attachments and not all(isinstance(piece, str) for piece in mail.pieces):
                cells.update(subject="", text="")  # without its attachments, they would pass for other words
        else:
            if "\ufffd" in cells["text"]:
                odd = tr("{where} has characters that are not in the encoding it declares.", where=where)
                self._warn_once("charset", odd)
            if self._options.attachments:
                row.content = Unpacker(where, self._warn).content(mail.pieces)
                cells["text"] = row.content.text
            else:
                self._unread += (f"{file.name} ({where})" for file in files if not file.is_signature)
        return row


def _split(source: InputFile) -> Iterator[bytes]:
    """Not the `mailbox` module: it reads only paths, and starts a new mail at any line that starts with "From "."""
    mail, opening = bytearray(), b""
    for line in _lines(source):
        if opening and message.HEADER_LINE.match(line):
            if mail.strip():
                yield bytes(mail)
            mail.clear()
        else:
            mail += opening
        opening = line if formats.MAILBOX_LINE.match(line) else b""
        if not opening:
            mail += line[1:] if line.startswith(b">") and line.lstrip(b">").startswith(b"From ") else line
        if len(mail) > MAX_WHOLE_BYTES:
            raise table.too_large(tr("A mail in {name}", name=source.name))
    if mail.strip():
        yield bytes(mail)


def _lines(source: InputFile) -> Iterator[bytes]:
    """As bytes, since each part of a mail names its own encoding."""
    if source.start(2) in UTF16_MARKS:
        raise UnreadableInput(tr("{name} was saved as UTF-16, which mail can't be. Export it again.", name=source.name))
    for line in replace(source, named_encoding="latin-1").lines(MAX_WHOLE_BYTES):
        yield line.encode("latin-1").removeprefix(codecs.BOM_UTF8)


class Unpacker:
    """Reads one message with all that it encloses. A file that can't be read is named, and stops nothing."""

    def __init__(self, where: str, warn: Warn) -> None:
        self._where, self._warn, self._allowance = where, warn, table.Allowance()
        self._fault: str | None = None

    def content(self, pieces: Iterable[Piece], depth: int = 0) -> Content:
        """The message's own words, then each file under its name. Its fault is the first file that was not read."""
        own, files = [], []
        for piece in pieces:
            if isinstance(piece, str):
                own.append(Content(piece))
            elif isinstance(piece, Mail) or not piece.is_signature:
                files.append(self._named(piece, depth + 1))
        return replace(Content.join([*own, *files]), fault=self._fault)

    def _named(self, piece: Attachment | Mail, depth: int) -> Content:
        name = piece.name or (piece.subject if isinstance(piece, Mail) else "") or "attachment"
        try:
            if isinstance(piece, Mail):
                self._allowance.attach(name, 0, depth)
            content = self._mail(piece, depth) if isinstance(piece, Mail) else self._file(piece, depth)
        except InputError as error:
            self._say(why := tr("an attachment is not read. {cause}", cause=error))
            if not (isinstance(piece, Attachment) and piece.is_inline and _kind(piece) == "scan"):  # a logo, a sticker
                self._fault = self._fault or f"{self._where}: " + why
            return Content()
        return Content.join([Content.of(f"[{name}]"), content], "\n").within(name) if content.text else content

    def _say(self, warning: str) -> None:
        self._warn(f"{self._where}: " + warning)

    def _mail(self, mail: Mail, depth: int) -> Content:
        return self.content([mail.subject, *mail.pieces], depth)

    def _file(self, file: Attachment, depth: int) -> Content:
        name, named = file.name, _kind(file)
        source = InputFile(name, io.BytesIO(file.data), allowance=self._allowance)
        self._allowance.attach(name, source.unpacked_size() or len(file.data), depth)
        if not file.data:
            raise InputError(tr("{name} is empty.", name=name))
        if formats.is_plain_archive(source):
            return self.content(self._members(source), depth)
        match formats.binary_format(source, named) or named:
            case "workbook":
                from cotejar.inputs.tables.workbook import workbook_text

                return Content.of(workbook_text(source))
            case "msg":
                return self._mail(parse_outlook(source, self._say), depth)
            case "eml":
                return self._mail(parse_mime(file.data, name, self._say), depth)
            case "mbox" | "chat" | None if not file.media_type.startswith("text/"):
                raise InputError(tr("{name} is of a kind that is not read.", name=name))
            case "mbox" | "chat" | None | "csv" | "json" | "lines" | "html":
                text = decoded(file.data, file.charset, name).replace("\r\n", "\n") if file.charset else source.text()
                return Content.of(html_text(text, name) if named == "html" else text.removeprefix("\ufeff"))
            case kind:
                warn = (lambda _: None) if kind == "scan" and file.is_inline else self._say
                rows = formats.read_as(kind, source, ReadOptions(), warn).rows
                return Content.join(row.content for row in rows if row.content)

    def _members(self, archive: InputFile) -> Iterator[Attachment]:
        for member in archive.members():
            if not member.is_dir() and not any(map(formats.SYSTEM_FILES.fullmatch, member.filename.split("/"))):
                yield Attachment(f"{archive.name}/{member.filename}", archive.unpack(member))


def _kind(file: Attachment) -> Format | None:
    endings = PurePosixPath(file.name).suffix.lower(), mimetypes.guess_extension(file.media_type) or ""
    return next((formats.BY_ENDING[ending] for ending in endings if ending in formats.BY_ENDING), None)
