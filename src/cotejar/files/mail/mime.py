"""A mail in the Internet's format: an .eml file, an entry of a mailbox, or what a server sends."""

import email
import re
from dataclasses import replace
from email.message import Message
from email.parser import BytesHeaderParser

from cotejar.files.content import Unreadable, tidy, unreadable
from cotejar.files.html import html_text
from cotejar.files.mail.alternatives import best_version
from cotejar.files.mail.decoding import decoded, header_date, header_text, unflowed
from cotejar.files.mail.message import Attachment, Mail, Piece
from cotejar.files.table import Warn

# With an address or a time, since not every program escapes the "From " that starts a line of a body.
MAILBOX_LINE = re.compile(
    rb"From (?:(?:[^\s@]*@\S*|-|MAILER-DAEMON)(?:\s|$)|.{0,200}\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b.{0,30}\d:\d\d)"
)
HEADER_LINE = re.compile(rb"[!-9;-~]+:")
_SIGNED = re.compile(r"^multipart/signed|pkcs7-mime|\.p7m$", re.IGNORECASE)


def parse_mime(data: bytes, where: str, warn: Warn) -> Mail:
    data = data.lstrip()
    if data and not (HEADER_LINE.match(data) or MAILBOX_LINE.match(data)):
        raise unreadable(
            f"{where} does not start with a mail's headers. For plain text, pass --read-as whole.",
            f"{where} no empieza con las cabeceras de un correo.",
        )
    try:
        message = email.message_from_bytes(data)
        return mail_of(message, _pieces(message, where, warn), where)
    except (RecursionError, ValueError):
        raise unreadable(
            f"{where} is a damaged mail, or has parts nested too deeply.",
            f"{where} es un correo dañado o con demasiadas partes una dentro de otra.",
        ) from None


def parse_among_many(data: bytes, where: str, warn: Warn) -> Mail:
    """A damaged mail gives its headers and its fault, so that it can't stop every run."""
    try:
        return parse_mime(data, where, warn)
    except Unreadable as error:
        return replace(mail_of(BytesHeaderParser().parsebytes(data), [], where), fault=str(error))


def mail_of(message: Message, pieces: list[Piece], where: str, name: str = "") -> Mail:
    headers = {name.lower(): str(value) for name, value in reversed(list(message.raw_items()))}
    subject, sender, to, sent, message_id = (
        header_text(headers.get(name, ""), where) for name in ("subject", "from", "to", "date", "message-id")
    )
    return Mail(subject, sender, to, header_date(sent), message_id, tuple(pieces), name)


def signed_pieces(piece: Piece, where: str, warn: Warn) -> list[Piece]:
    """What S/MIME has wrapped in smime.p7m; nothing for another piece, or an encrypted one. No signature is checked."""
    if not isinstance(piece, Attachment) or not _SIGNED.search(f"{piece.media_type} {piece.name}"):
        return []
    data = piece.data
    if not HEADER_LINE.match(data):
        from asn1crypto.cms import ContentInfo

        try:
            data = bytes(ContentInfo.load(data)["content"]["encap_content_info"]["content"])
        except (ValueError, TypeError, KeyError):
            return []
    if piece.name.lower().endswith(".p7m") and "." in piece.name[:-4]:  # a signed file, as factura.pdf.p7m
        return [Attachment(piece.name[:-4], data)]
    return _pieces(email.message_from_bytes(data), where, warn)


def _pieces(part: Message, where: str, warn: Warn) -> list[Piece]:
    kind = part.get_content_type()
    if not part.is_multipart():
        leaf = _leaf(part, where)
        return signed_pieces(leaf, where, warn) or [leaf]
    children = [child for child in part.get_payload() if isinstance(child, Message)]
    groups = [_pieces(child, where, warn) for child in children]
    if kind in ("message/rfc822", "message/global"):
        name = header_text(part.get_filename() or "", where)
        return [mail_of(child, group, where, name) for child, group in zip(children, groups, strict=True)]
    if kind != "multipart/alternative":
        return [piece for group in groups for piece in group]
    texts = [Mail("", "", "", "", "", tuple(group)).text for group in groups]
    worded = [index for index, text in enumerate(texts) if text]
    best = worded[best_version([texts[index] for index in worded], where, warn)] if worded else None
    return [one for at, group in enumerate(groups) for one in group if at == best or not isinstance(one, str)]


def _leaf(part: Message, where: str) -> Piece:
    kind, charset = part.get_content_type(), part.get_content_charset()
    data = payload if isinstance(payload := part.get_payload(decode=True), bytes) else b""
    # A multipart mail whose boundary is missing is left as one piece of text.
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    is_inline = part.get_content_disposition() != "attachment"
    if not (is_inline and is_text):
        return Attachment(header_text(part.get_filename() or kind, where), data, kind, charset, is_inline)
    text = decoded(data, charset, where).replace("\r\n", "\n")
    if kind == "text/html":
        text = html_text(text, where)
    elif str(part.get_param("format")).lower() == "flowed":
        text = unflowed(text, drops_space=str(part.get_param("delsp")).lower() == "yes")
    return tidy(text)
