"""From the bytes of a mail's headers and bodies to the text that their writer saw."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime

import webencodings

from cotejar.core.decoding import decode

_RAW_BYTE = re.compile("[\udc80-\udcff]")
_ENCODED_WORD = r"=\?[!->@-~]+\?[bq]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?: ?{_ENCODED_WORD})*", re.IGNORECASE | re.ASCII)
_FLOWED_LINE = re.compile(r"(>*)( ?)(.*)")


def decoded(data: bytes, charset: str | None, where: str) -> str:
    if charset in (None, "us-ascii"):
        return decode(data, where)
    try:
        return data.decode(_codec(charset or ""), "replace")
    except (LookupError, ValueError):
        return decode(data, where)


def _codec(label: str) -> str:
    """What browsers take a label to mean: programs that say Latin-1 write Windows-1252, and GBK for gb2312."""
    found = webencodings.lookup(label)
    # Browsers refuse a few, and leave UTF-16's byte order to its mark.
    if found is None or found.name in ("replacement", "x-user-defined", "utf-16le"):
        return label
    return "gb18030" if found.name == "gbk" else str(found.codec_info.name)


def header_text(raw: str, where: str) -> str:
    """As free text, since the parser of addresses raises on those that break its grammar."""

    def words(run: re.Match[str]) -> str:
        # Neighbours in one charset come back as one, so a character may be split between them.
        try:
            pieces = decode_header(run[0])
        except HeaderParseError:
            return run[0]
        return "".join(decoded(data, (charset or "").partition("*")[0], where) for data, charset in pieces)

    if _RAW_BYTE.search(raw):
        raw = decode(raw.encode("utf-8", "surrogateescape"), where)
    return " ".join(_ENCODED_WORDS.sub(words, " ".join(raw.split())).split())


def header_date(header: str) -> str:
    """In the sender's own time zone, where "mañana" was written."""
    try:
        return parsedate_to_datetime(header).isoformat()
    except (ValueError, OverflowError):
        return header


def unflowed(text: str, *, drops_space: bool) -> str:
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
