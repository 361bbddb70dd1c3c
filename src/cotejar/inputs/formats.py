"""The formats that are read, and which of them a file has."""

import re
from contextlib import suppress
from itertools import islice
from pkgutil import resolve_name

from cotejar.errors import InputError
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_WHOLE_BYTES, ReadOptions, Table, Warn
from cotejar.inputs.tables.delimited import has_columns
from cotejar.messages import tr
from cotejar.options import Format

# By the name that --read-as takes: its reader in this package, which is imported when it is needed, and its endings.
# A reader takes the open file, the `ReadOptions` and a `Warn`, and gives a `Table`.
FORMATS: dict[Format, tuple[str, str]] = {
    "csv": ("tables.delimited:read_delimited", ".csv .tsv .tab"),
    "workbook": ("tables.workbook:read_workbook", ".xlsx .xlsm .xlsb .xls .ods"),
    "json": ("tables.json:read_json", ".json .jsonl .ndjson"),
    "eml": ("mail.mailbox:read_eml", ".eml"),
    "mbox": ("mail.mailbox:read_mbox", ".mbox"),
    "lines": ("documents.plain:read_lines", ".txt .text .md"),
    "whole": ("documents.plain:read_whole", ""),
    "html": ("documents.plain:read_html", ".html .htm"),
    "pdf": ("documents.pdf:read_pdf", ".pdf"),
    "docx": ("documents.plain:read_docx", ".docx"),
    "xml": ("documents.xml:read_xml", ".xml .xsig"),
    "msg": ("mail.mailbox:read_msg", ".msg"),
    "chat": ("mail.whatsapp:read_chat", ".zip"),
    "scan": ("documents.pictures:read_scan", ".jpg .jpeg .png .tif .tiff .webp .heic .heif .bmp .gif"),
}
BY_ENDING = {ending: kind for kind, (_, endings) in FORMATS.items() for ending in endings.split()}
SYSTEM_FILES = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE | re.DOTALL)
# With an address or a time, since not every program escapes the "From " that starts a line of a body.
MAILBOX_LINE = re.compile(
    rb"From (?:(?:[^\s@]*@\S*|-|MAILER-DAEMON)(?:\s|$)|.{0,200}\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b.{0,30}\d:\d\d)"
)
OUTLOOK_PROPERTIES = "__properties_version1.0"

# How each kind of picture starts, by Pillow's name for it. No other of its decoders is ever tried.
_PICTURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\x00\x00\x00\x00",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_EXPORT_FIRST = {".doc": ".docx", ".rtf": ".docx", ".odt": ".docx", ".pst": ".mbox"}
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[{"\]]')
_HTML_START = re.compile(r"<(!doctype html|html|head|body|table|meta)\b", re.IGNORECASE)
_MAIL_HEADERS = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*){2,}\r?\n")


def read_as(kind: Format, source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    table: Table = resolve_name(f"{__package__}.{FORMATS[kind][0]}")(source, options, warn)
    return table


def format_of(source: InputFile, ending: str, in_folder: bool, options: ReadOptions) -> Format:
    if options.read_as:
        if options.read_as not in FORMATS:
            raise InputError(tr("--read-as must be one of {formats}.", formats=", ".join(FORMATS)))
        return "pdf" if options.read_as == "scan" and source.start(5) == b"%PDF-" else options.read_as
    if ending in _EXPORT_FIRST:
        message = tr("{name} is of a kind that is not read. Save it as {ending}.")
        raise InputError(message.format(name=source.name, ending=_EXPORT_FIRST[ending]))
    named = BY_ENDING.get(ending)
    if is_plain_archive(source):
        if is_chat(source):
            return "chat"
        message = tr("{name} is an archive with no WhatsApp chat in it. Unpack it and pass the folder.")
        raise InputError(message.format(name=source.name))
    if found := binary_format(source, named) or (None if named else _text_format(source)):
        return found
    if ending == ".xls":  # web applications give this ending to any table that Excel can open
        if source.start(1024).lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<"):
            message = tr("{name} is a web page named as a workbook. Open it and save it as .xlsx.")
            raise InputError(message.format(name=source.name))
        return "csv"
    if named and named != "lines":
        return named
    if is_chat(source):
        return "chat"
    if in_folder:
        return "whole"
    return "csv" if has_columns(source, options) else "lines"


def is_chat(source: InputFile) -> bool:
    from cotejar.inputs.mail.whatsapp import chat_in

    return bool(chat_in(source))


def is_plain_archive(source: InputFile) -> bool:
    """Office files are zip archives too."""
    names = [member.filename.lower() for member in source.members()]
    return bool(names) and not any(name.startswith(("xl/", "xl\\", "word/", "ppt/", "content.xml")) for name in names)


def picture_format(start: bytes) -> str | None:
    return next((name for name, mark in _PICTURES.items() if re.match(mark, start, re.DOTALL)), None)


def binary_format(source: InputFile, named: Format | None) -> Format | None:
    if picture_format(start := source.start(16)):
        return "scan"
    if start.startswith(b"%PDF-"):
        return "pdf"
    if start.startswith(_OLD_OFFICE):
        import olefile

        with suppress(Exception):  # a damaged file is refused by its reader
            named = "msg" if olefile.OleFileIO(source.file).exists(OUTLOOK_PROPERTIES) else named
        return named if named in ("msg", "docx") else "workbook"
    if members := source.members():
        return "docx" if any(member.filename.startswith("word/") for member in members) else "workbook"
    return None


def _text_format(source: InputFile) -> Format | None:
    """For standard input and files with no known ending."""
    if MAILBOX_LINE.match(start := source.start(1 << 16)):
        return "mbox"
    if (headers := _MAIL_HEADERS.match(start)) and re.search(rb"(?im)^from:.*\n? ?.*@", headers[0]):
        return "eml"
    top = "".join(line[:1000] for line in islice(source.lines(MAX_WHOLE_BYTES), 20)).lstrip()
    if top.startswith("<?xml"):
        return "html" if "<html" in top.lower() else "xml"
    return "json" if _JSON_START.match(top) else "html" if _HTML_START.match(top) else None
