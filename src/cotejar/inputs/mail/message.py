"""One mail, and how it is read from the Internet's format (MIME) and from the .msg files that Outlook saves."""

import email
import quopri
import re
import struct
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesHeaderParser, HeaderParser
from email.utils import parsedate_to_datetime
from typing import Any

import webencodings

from cotejar.inputs.documents.plain import html_text
from cotejar.inputs.formats import MAILBOX_LINE, OUTLOOK_PROPERTIES
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import UnreadableInput, Warn, as_unreadable, tidy
from cotejar.messages import tr
from cotejar.util.extras import require
from cotejar.util.files import decode

HEADER_LINE = re.compile(rb"[!-9;-~]+:")
_SIGNED = re.compile(r"^multipart/signed|pkcs7-mime|\.p7m$", re.IGNORECASE)
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_ENCODED_WORD = r"=\?[!->@-~]+\?[bq]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?: ?{_ENCODED_WORD})*", re.IGNORECASE | re.ASCII)
_FLOWED_LINE = re.compile(r"(>*)( ?)(.*)")
# What one version has and another lacks for no reason of content: links, and the numbers of a list.
_DRESSING = re.compile(r"https?://\S+|^[> \t]*\d{1,3}[.)] ", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+|\d+")
_QUANTITY = re.compile(r"(?<![\w/.-])\d{1,3} [^\W\d]")

# A .msg file is a compound file with a stream for each property, under these tags ([MS-OXMSG]).
_SUBJECT, _HEADERS, _MESSAGE_ID, _SENT, _RECEIVED, _TO = 0x0037, 0x007D, 0x1035, 0x0039, 0x0E06, 0x0E04
_SENDER_NAME, _SENDER_ADDRESS, _SENDER_SMTP = 0x0C1A, 0x0C1F, 0x5D01
_BODY, _HTML, _RTF, _CODE_PAGE, _BODY_CODE_PAGE = 0x1000, 0x1013, 0x1009, 0x3FFD, 0x3FDE
_DATA, _FILE_NAMES, _MEDIA_TYPE, _CONTENT_ID = 0x3701, (0x3707, 0x3704, 0x3001), 0x370E, 0x3712
_UNICODE, _BYTES, _BINARY, _OBJECT = 0x001F, 0x001E, 0x0102, 0x000D
# Windows's numbers for the charsets that are not called "cp" and their number.
_CHARSETS = {20127: "us-ascii", 20866: "koi8-r", 21866: "koi8-u", 50220: "iso-2022-jp", 51932: "euc-jp"}
_CHARSETS |= {51949: "euc-kr", 54936: "gb18030", 65001: "utf-8"} | {28590 + n: f"iso-8859-{n}" for n in range(1, 16)}


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    data: bytes = field(repr=False)
    media_type: str = ""
    charset: str | None = None
    is_inline: bool = False  # shown in the body, as a logo is

    @property
    def is_signature(self) -> bool:
        return self.media_type.endswith("-signature")


@dataclass(frozen=True, slots=True, repr=False)
class Mail:
    pieces: Sequence["Piece"]
    subject: str = ""
    sender: str = ""
    to: str = ""
    date: str = ""  # ISO 8601 in the sender's time zone, else as it was written
    message_id: str = ""
    name: str = ""  # of the file, where it is attached to another
    fault: str | None = None  # why only its headers could be read, if even those

    @property
    def text(self) -> str:
        """What a reader sees, with the bodies of the mails that it forwards."""
        texts = (piece.text if isinstance(piece, Mail) else piece for piece in self.pieces)
        return "\n\n".join(text for text in texts if isinstance(text, str) and text)

    def attachments(self) -> Iterator[Attachment]:
        for piece in self.pieces:
            if isinstance(piece, Mail):
                yield from piece.attachments()
            elif isinstance(piece, Attachment):
                yield piece


Piece = str | Attachment | Mail


def parse_mime(data: bytes, where: str, warn: Warn) -> Mail:
    data = data.lstrip()
    if data and not (HEADER_LINE.match(data) or MAILBOX_LINE.match(data)):
        message = tr("{where} does not start with a mail's headers. For plain text, pass --read-as whole.")
        raise UnreadableInput(message.format(where=where))
    if not re.search(rb"\n\r?\n", data.rstrip()):  # the line that ends its headers has been padded with spaces
        data = re.sub(rb"(?m)^[ \t]+(?=\r?$)", b"", data)
    try:
        return mail_of(parsed := email.message_from_bytes(data), _pieces(parsed, where, warn), where)
    except (RecursionError, ValueError):
        raise UnreadableInput(tr("{where} is a damaged mail, or has parts nested too deeply.", where=where)) from None


def parse_among_many(data: bytes, where: str, warn: Warn) -> Mail:
    """A damaged mail gives its headers and its fault, so that it can't stop every run."""
    try:
        return parse_mime(data, where, warn)
    except UnreadableInput as error:
        return replace(mail_of(BytesHeaderParser().parsebytes(data), [], where), fault=str(error))


def mail_of(message: Message, pieces: list[Piece], where: str, name: str = "") -> Mail:
    headers = {name.lower(): str(value) for name, value in reversed(list(message.raw_items()))}
    subject, sender, to, sent, message_id = (
        _header_text(headers.get(name, ""), where) for name in ("subject", "from", "to", "date", "message-id")
    )
    with suppress(ValueError, OverflowError):
        sent = parsedate_to_datetime(sent).isoformat()
    return Mail(pieces, subject, sender, to, sent, message_id, name)


def _signed_pieces(piece: Piece, where: str, warn: Warn) -> list[Piece]:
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
        return _signed_pieces(leaf, where, warn) or [leaf]
    if kind in ("message/rfc822", "message/global"):
        enclosed: Any = part.get_payload(0)
        if _transfer_encoding(part) == "base64" and not enclosed.keys():  # Python takes the Base64 for its body
            enclosed = email.message_from_bytes(b64decode(enclosed.get_payload()))
        return [mail_of(enclosed, _pieces(enclosed, where, warn), where, _header_text(part.get_filename(""), where))]
    groups = [_pieces(child, where, warn) for child in part.get_payload() if isinstance(child, Message)]
    if kind != "multipart/alternative":
        return [piece for group in groups for piece in group]
    texts = [Mail(group).text for group in groups]
    worded = [index for index, text in enumerate(texts) if text]
    best = worded[_best_version([texts[index] for index in worded], where, warn)] if worded else None
    return [one for at, group in enumerate(groups) for one in group if at == best or not isinstance(one, str)]


def _leaf(part: Message, where: str) -> Piece:
    kind, charset, data = part.get_content_type(), part.get_content_charset(), _payload(part)
    # A multipart mail whose boundary is missing is left as one piece of text.
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    is_inline = part.get_content_disposition() != "attachment"
    if not (is_inline and is_text):
        return Attachment(_header_text(part.get_filename() or kind, where), data, kind, charset, is_inline)
    text = decoded(data, charset, where).replace("\r\n", "\n")
    if kind == "text/html":
        text = html_text(text, where)
    elif str(part.get_param("format")).lower() == "flowed":
        text = _unflowed(text, drops_space=str(part.get_param("delsp")).lower() == "yes")
    return tidy(text)


def _transfer_encoding(part: Message) -> str:
    return re.split(r"[\s;(]", str(part.get("Content-Transfer-Encoding", "")).strip().lower())[0]


def _payload(part: Message) -> bytes:
    """Python leaves a part encoded if a space or a comment follows the encoding's name, as RFC 2045 allows."""
    is_quoted = (encoding := _transfer_encoding(part)) == "quoted-printable"
    del part["Content-Transfer-Encoding"]
    part["Content-Transfer-Encoding"] = "8bit" if is_quoted else encoding
    data = payload if isinstance(payload := part.get_payload(decode=True), bytes) else b""
    # Spaces may also follow the "=" that joins two lines.
    return quopri.decodestring(re.sub(rb"=[ \t]+(?=\r?\n)", b"=", data)) if is_quoted else data


def decoded(data: bytes, charset: str | None, where: str) -> str:
    """In the charset that a mail declares; where it declares none of use, as a file's bytes are."""
    if charset and charset != "us-ascii":
        with suppress(LookupError, ValueError):
            return data.decode(_codec(charset), "replace")
    return decode(data, where)


def _codec(label: str) -> str:
    """What browsers take a label to mean: programs that say Latin-1 write Windows-1252, and GBK for gb2312."""
    found = webencodings.lookup(label)
    # Browsers refuse a few, and leave UTF-16's byte order to its mark.
    if found is None or found.name in ("replacement", "x-user-defined", "utf-16le"):
        return label
    return "gb18030" if found.name == "gbk" else str(found.codec_info.name)


def _header_text(raw: str, where: str) -> str:
    """As free text, since the parser of addresses raises on those that break its grammar."""

    def words(run: re.Match[str]) -> str:
        # Neighbours in one charset come back as one, so a character may be split between them.
        with suppress(HeaderParseError):
            return "".join(decoded(data, (name or "").partition("*")[0], where) for data, name in decode_header(run[0]))
        return run[0]

    if _RAW_BYTE.search(raw):
        raw = decode(raw.encode("utf-8", "surrogateescape"), where)
    return " ".join(_ENCODED_WORDS.sub(words, " ".join(raw.split())).split())


def _unflowed(text: str, *, drops_space: bool) -> str:
    """Undoes format=flowed (RFC 3676): a line that ends in a space goes on in the next that is quoted as deeply."""
    pieces: list[str] = []
    open_depth = None
    for depth, stuffing, words in (match.groups() for match in map(_FLOWED_LINE.match, text.split("\n")) if match):
        is_signature = words == "-- "
        if depth != open_depth or is_signature:
            pieces.append(f"\n{depth}{stuffing if depth else ''}")
        open_depth = depth if words.endswith(" ") and not is_signature else None
        pieces.append(words[:-1] if drops_space and open_depth is not None else words)
    return "".join(pieces)[1:]


def _best_version(versions: Sequence[str], where: str, warn: Warn) -> int:
    """Mail programs show the last. An earlier one is plainer and so is kept, unless it leaves something out."""
    best = 0
    for index in range(1, len(versions)):
        plain, rich = (_DRESSING.sub(" ", versions[at]).casefold() for at in (best, index))
        has, shows = set(_WORD.findall(plain)), set(_WORD.findall(rich))
        lacking = shows - has
        if 10 * len(lacking) <= len(shows) and not any(map(str.isdecimal, lacking)):
            continue
        if _QUANTITY.search(plain) and 2 * len(has & shows) < len(has) and len(shows) < 2 * len(has):
            message = tr("{where} has a plain and an HTML version that say different things; the plain one is read.")
            warn(message.format(where=where))
        else:
            best = index
    return best


def parse_outlook(source: InputFile, warn: Warn) -> Mail:
    import olefile

    source.check_whole()
    with as_unreadable(tr("{name} is damaged or is not an Outlook mail. Save it as .eml.", name=source.name)):
        file = olefile.OleFileIO(source.file)
        return _outlook_mail(_Storage(file, file.root, [], 32, source.name), warn)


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


def _outlook_mail(message: _Storage, warn: Warn, name: str = "") -> Mail:
    body = _outlook_body(message, warn)
    attached = [_outlook_attachment(one, warn) for one in message.inside("__attach_version1.0_", 8)]
    pieces = [piece for one in attached for piece in _signed_pieces(one, message.where, warn) or [one]]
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
        date=mail.date or _outlook_date(message.numbers.get(_SENT) or message.numbers.get(_RECEIVED)),
        message_id=mail.message_id or message.text(_MESSAGE_ID),
    )


def _outlook_date(ticks: int | None) -> str:
    """Outlook keeps no time zone, and this machine's is likelier than UTC to be the sender's."""
    if ticks:
        with suppress(OverflowError, OSError, ValueError):
            return (datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)).astimezone().isoformat()
    return ""


def _outlook_body(message: _Storage, warn: Warn) -> str:
    where = message.where
    html = message.text(_HTML) or decoded(message.stream(_HTML), message.charset_in(_BODY_CODE_PAGE), where)
    if versions := [text for text in (message.text(_BODY), html and tidy(html_text(html, where))) if text]:
        return versions[_best_version(versions, where, warn)]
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


def _outlook_attachment(attached: _Storage, warn: Warn) -> Piece:
    name = next(filter(None, map(attached.text, _FILE_NAMES)), "")
    for message in attached.inside(f"__substg1.0_{_DATA:04x}{_OBJECT:04x}", 24):
        return _outlook_mail(message, warn, name)
    kind, is_inline = attached.text(_MEDIA_TYPE).lower(), bool(attached.text(_CONTENT_ID))
    return Attachment(name or kind or "attachment", attached.stream(_DATA), kind, None, is_inline)
