"""Mail: one message in a file, or a mailbox of them."""

import codecs
import email
import email.policy
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from email.message import Message
from email.utils import parsedate_to_datetime

from cotejar.core.decoding import decode
from cotejar.core.errors import InputError
from cotejar.files.columns import fold, matching
from cotejar.files.html import html_text
from cotejar.files.identity import identity_of
from cotejar.files.source import MAX_WHOLE_BYTES, MEGABYTE, UTF16_MARKS, Source
from cotejar.files.table import FirstOfEachKind, ReadOptions, Row, Table, Warn

_COLUMNS = ("subject", "text", "sender", "to", "date", "message_id", "attachments")
_ALIASES = {
    "from": "sender",
    "de": "sender",
    "remitente": "sender",
    "para": "to",
    "fecha": "date",
    "asunto": "subject",
    "body": "text",
    "texto": "text",
}
# With an address or a time, since not every program escapes the "From " that starts a line of a body.
MAILBOX_LINE = re.compile(
    rb"From (?:(?:[^\s@]*@\S*|-|MAILER-DAEMON)(?:\s|$)|.{0,200}\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b.{0,30}\d:\d\d)"
)
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_HEADER_LINE = re.compile(rb"[!-9;-~]+:")


def read_eml(source: Source, options: ReadOptions, warn: Warn) -> Table:
    source.check_whole()
    return _table(source.name, "mail", [b"".join(_lines(source))], options, warn)


def read_mbox(source: Source, options: ReadOptions, warn: Warn) -> Table:
    return _table(source.name, "mailbox", _split(source), options, warn)


def _table(name: str, how: str, mails: Iterable[bytes], options: ReadOptions, warn: Warn) -> Table:
    warn_once = FirstOfEachKind(warn) if how == "mailbox" else lambda _, message: warn(message)

    def rows() -> Iterator[Row]:
        for number, data in enumerate(mails, 1):
            cells = _cells(data, f"{name}:{number}")
            if cells["attachments"]:
                warn_once("attachments", f"{name}:{number} has attachments, which are not read.")
            if "\ufffd" in cells["text"]:
                warn_once("charset", f"{name}:{number} has characters that are not in the encoding it declares.")
            yield Row(number, cells, identity_of("mail", own) if (own := cells["message_id"].strip("<> ")) else None)

    asked = _column(options.text_column) if options.text_column else None
    kept = "subject" in map(_column, options.keep_columns)
    subject = None if asked or kept else "subject"
    how += ", subject and text" if subject else ""
    return Table(name, how, _COLUMNS, asked or "text", ("text", "subject"), rows(), subject, "date", _ALIASES)


def _column(name: str) -> str | None:
    return next(iter(matching(_ALIASES.get(fold(name), name), _COLUMNS)), None)


def _split(source: Source) -> Iterator[bytes]:
    """Not the `mailbox` module: it reads only paths, and starts a new mail at any line that starts with "From "."""
    mail = bytearray()
    opening = b""
    for line in _lines(source):
        if opening and _HEADER_LINE.match(line):
            if mail.strip():
                yield bytes(mail)
            mail.clear()
        else:
            mail += opening
        opening = line if MAILBOX_LINE.match(line) else b""
        if not opening:
            mail += line[1:] if line.startswith(b">") and line.lstrip(b">").startswith(b"From ") else line
        if len(mail) > MAX_WHOLE_BYTES:
            raise InputError(f"{source.name} holds a mail of over {MAX_WHOLE_BYTES // MEGABYTE} MB.")
    if mail.strip():
        yield bytes(mail)


def _lines(source: Source) -> Iterator[bytes]:
    """As bytes, since each part of a mail names its own encoding."""
    if source.start(2) in UTF16_MARKS:
        raise InputError(f"{source.name} was saved as UTF-16, which mail can't be. Export it again.")
    for line in replace(source, named_encoding="latin-1").lines(MAX_WHOLE_BYTES):
        yield line.encode("latin-1").removeprefix(codecs.BOM_UTF8)


def _cells(data: bytes, where: str) -> dict[str, str]:
    data = data.lstrip()
    if data and not (_HEADER_LINE.match(data) or MAILBOX_LINE.match(data)):
        raise InputError(f"{where} does not start with a mail's headers. For plain text, pass --read-as whole.")
    try:
        mail = email.message_from_bytes(data)
        text, attachments = _content(mail, where)
    except (RecursionError, ValueError):
        raise InputError(f"{where} is a damaged mail, or has parts nested too deeply.") from None
    headers = {name.lower(): str(value) for name, value in reversed(list(mail.raw_items()))}
    subject, sender, to, sent, message_id = (
        _header(headers.get(name, ""), where) for name in ("subject", "from", "to", "date", "message-id")
    )
    text = text.replace("\r\n", "\n").strip()
    return dict(
        zip(_COLUMNS, (subject, text, sender, to, _date(sent), message_id, ", ".join(attachments)), strict=True)
    )


def _header(raw: str, where: str) -> str:
    """As free text, since the parser of addresses raises on those that break its grammar."""
    if _RAW_BYTE.search(raw):
        raw = decode(raw.encode("utf-8", "surrogateescape"), where)
    if "=?" in raw:
        raw = str(email.policy.default.header_factory("subject", " ".join(raw.split())))
    return " ".join(raw.split())


def _date(header: str) -> str:
    """In the sender's own time zone, where "mañana" was written."""
    try:
        return parsedate_to_datetime(header).isoformat()
    except (ValueError, OverflowError):
        return header


def _content(part: Message, where: str) -> tuple[str, list[str]]:
    """The text that a reader sees, forwarded mails included, and the names of the attachments."""
    kind = part.get_content_type()
    if part.is_multipart():
        children = [_content(child, where) for child in part.get_payload() if isinstance(child, Message)]
        texts = [text.strip() for text, _ in children if text.strip()]
        shown = texts[:1] if kind == "multipart/alternative" else texts
        return "\n\n".join(shown), [name for _, names in children for name in names]
    # A multipart mail whose boundary is missing is left as one piece of text.
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if part.get_content_disposition() == "attachment" or not is_text:
        return "", [_header(part.get_filename() or kind, where)]
    data = part.get_payload(decode=True)
    text = _decoded(data if isinstance(data, bytes) else b"", part.get_content_charset(), where)
    return html_text(text, where) if kind == "text/html" else text, []


def _decoded(data: bytes, charset: str | None, where: str) -> str:
    if charset in (None, "us-ascii"):
        return decode(data, where)
    try:
        # Mail programs that say Latin-1 write the euro sign and curly quotes of Windows-1252.
        return data.decode("cp1252" if charset == "iso-8859-1" else charset, "replace")
    except (LookupError, ValueError):
        return decode(data, where)
