"""A mail that Outlook saved as .msg: a compound file with a stream for each property ([MS-OXMSG])."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.parser import HeaderParser
from typing import Any

from cotejar.inputs.documents.plain import html_text
from cotejar.inputs.formats import OUTLOOK_PROPERTIES
from cotejar.inputs.mail.message import Attachment, Mail, Piece, best_version, decoded, mail_of, signed_pieces
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import Warn, as_unreadable, tidy
from cotejar.messages import tr
from cotejar.util.extras import require

_SUBJECT, _HEADERS, _MESSAGE_ID, _SENT, _RECEIVED, _TO = 0x0037, 0x007D, 0x1035, 0x0039, 0x0E06, 0x0E04
_SENDER_NAME, _SENDER_ADDRESS, _SENDER_SMTP = 0x0C1A, 0x0C1F, 0x5D01
_BODY, _HTML, _RTF, _CODE_PAGE, _BODY_CODE_PAGE = 0x1000, 0x1013, 0x1009, 0x3FFD, 0x3FDE
_DATA, _FILE_NAMES, _MEDIA_TYPE, _CONTENT_ID = 0x3701, (0x3707, 0x3704, 0x3001), 0x370E, 0x3712
_UNICODE, _BYTES, _BINARY, _OBJECT = 0x001F, 0x001E, 0x0102, 0x000D
# Windows's numbers for the charsets that are not called "cp" and their number.
_CHARSETS = {20127: "us-ascii", 20866: "koi8-r", 21866: "koi8-u", 50220: "iso-2022-jp", 51932: "euc-jp"}
_CHARSETS |= {51949: "euc-kr", 54936: "gb18030", 65001: "utf-8"} | {28590 + n: f"iso-8859-{n}" for n in range(1, 16)}


def parse_outlook(source: InputFile, warn: Warn) -> Mail:
    import olefile

    source.check_whole()
    with as_unreadable(tr("{name} is damaged or is not an Outlook mail. Save it as .eml.", name=source.name)):
        file = olefile.OleFileIO(source.file)
        return _mail(_Storage(file, file.root, [], 32, source.name), warn)


class _Storage:
    """A message or an attachment. `header` is the length of what stands before its properties of a fixed size."""

    def __init__(self, file: Any, entry: Any, path: list[str], header: int, where: str, charset: str | None = None):
        self._file, self._path, self.where = file, path, where
        self._kids = {kid.name.lower(): kid for kid in entry.kids}
        table = file.openstream([*path, OUTLOOK_PROPERTIES]).read()[header:]
        self.numbers: dict[int, int] = dict(struct.iter_unpack("<2xH4xQ", table[: len(table) // 16 * 16]))
        self.charset = self.charset_in(_CODE_PAGE) or charset

    def charset_in(self, tag: int) -> str | None:
        return _charset(self.numbers.get(tag, 0) & 0xFFFFFFFF)

    def stream(self, tag: int, kind: int = _BINARY) -> bytes:
        name = f"__substg1.0_{tag:04x}{kind:04x}"
        return bytes(self._file.openstream([*self._path, name]).read()) if name in self._kids else b""

    def text(self, tag: int) -> str:
        wide = self.stream(tag, _UNICODE).decode("utf-16-le", "replace")
        narrow = self.stream(tag, _BYTES).rstrip(b"\0")
        text = wide or (decoded(narrow, self.charset, self.where) if narrow else "")
        return tidy(text.rstrip("\0").replace("\r\n", "\n"))

    def inside(self, prefix: str, header: int) -> Iterator["_Storage"]:
        for name in sorted(name for name in self._kids if name.startswith(prefix)):
            if self._file.exists("/".join([*self._path, name, OUTLOOK_PROPERTIES])):
                yield _Storage(self._file, self._kids[name], [*self._path, name], header, self.where, self.charset)


def _charset(page: int) -> str | None:
    return _CHARSETS.get(page, f"cp{page}") if page else None


def _mail(message: _Storage, warn: Warn, name: str = "") -> Mail:
    body = _body(message, warn)
    attached = [_attachment(one, warn) for one in message.inside("__attach_version1.0_", 8)]
    pieces = [piece for one in attached for piece in signed_pieces(one, message.where, warn) or [one]]
    # Outlook may keep a signed mail's body twice: by itself, and in what was signed.
    signed = " ".join(piece for piece in pieces if isinstance(piece, str))
    if not signed or not set(re.findall(r"\w+", body)) <= set(re.findall(r"\w+", signed)):
        pieces.insert(0, body)
    # A mail that was received keeps its Internet headers; a sent one, or one from a colleague, has none.
    headers = message.text(_HEADERS).removeprefix("Microsoft Mail Internet Headers Version 2.0\n")
    mail = mail_of(HeaderParser().parsestr(headers), pieces, message.where, name)
    person = message.text(_SENDER_NAME)
    address = next((one for one in map(message.text, (_SENDER_SMTP, _SENDER_ADDRESS)) if "@" in one), "")
    return replace(
        mail,
        subject=" ".join(message.text(_SUBJECT).split()) or mail.subject,
        sender=mail.sender or (f"{person} <{address}>" if person and address else person or address),
        to=mail.to or message.text(_TO),
        date=mail.date or _moment(message.numbers.get(_SENT) or message.numbers.get(_RECEIVED)),
        message_id=mail.message_id or message.text(_MESSAGE_ID),
    )


def _moment(ticks: int | None) -> str:
    """Outlook keeps no time zone, and this machine's is likelier than UTC to be the sender's."""
    if ticks:
        with suppress(OverflowError, OSError, ValueError):
            return (datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)).astimezone().isoformat()
    return ""


def _body(message: _Storage, warn: Warn) -> str:
    where = message.where
    html = message.text(_HTML) or decoded(message.stream(_HTML), message.charset_in(_BODY_CODE_PAGE), where)
    if versions := [text for text in (message.text(_BODY), html and tidy(html_text(html, where))) if text]:
        return versions[best_version(versions, where, warn)]
    return _rtf_text(packed, where) if (packed := message.stream(_RTF)) else ""


def _rtf_text(packed: bytes, where: str) -> str:
    """striprtf decodes only the bytes that are escaped, and those by their font's charset, of which none is UTF-8."""
    purpose = tr("Reading {name}", name=where)
    data = require("compressed_rtf", "documents", purpose).decompress(packed)
    page = re.search(rb"\\ansicpg(\d{1,5})", data)
    rtf = decoded(data, charset := _charset(int(page[1]) if page else 0), where)
    if charset == "utf-8":
        with suppress(UnicodeError):
            bytes.fromhex("".join(re.findall(r"\\'([0-9a-fA-F]{2})", rtf))).decode()
            rtf = re.sub(r"\\fcharset\d+", "", rtf)
    return tidy(require("striprtf.striprtf", "documents", purpose).rtf_to_text(rtf, errors="replace"))


def _attachment(attached: _Storage, warn: Warn) -> Piece:
    name = next(filter(None, map(attached.text, _FILE_NAMES)), "")
    for message in attached.inside(f"__substg1.0_{_DATA:04x}{_OBJECT:04x}", 24):
        return _mail(message, warn, name)
    kind, is_inline = attached.text(_MEDIA_TYPE).lower(), bool(attached.text(_CONTENT_ID))
    return Attachment(name or kind or "attachment", attached.stream(_DATA), kind, None, is_inline)
