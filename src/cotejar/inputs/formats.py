"""Which reader a file needs."""

import re
from itertools import islice
from pkgutil import resolve_name

from cotejar.errors import InputError
from cotejar.inputs.documents.pictures import picture_format
from cotejar.inputs.mail.message import MAILBOX_LINE
from cotejar.inputs.mail.outlook import is_outlook_mail
from cotejar.inputs.mail.whatsapp import chat_in
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import FORMATS, MAX_WHOLE_BYTES, ReadOptions, Table, Warn
from cotejar.inputs.tables.delimited import has_columns
from cotejar.messages import tr
from cotejar.options import Format

BY_ENDING = {ending: kind for kind, (_, endings) in FORMATS.items() for ending in endings.split()}
SYSTEM_FILES = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE | re.DOTALL)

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
        if chat_in(source):
            return "chat"
        message = tr("{name} is an archive with no WhatsApp chat in it. Unpack it and pass the folder.")
        raise InputError(message.format(name=source.name))
    if binary := binary_format(source, named):
        return binary
    if named == "lines":
        if chat_in(source):
            return "chat"
        return "whole" if in_folder else "csv" if has_columns(source, options) else "lines"
    if named is None:
        return _text_format(source, options)
    if ending == ".xls":  # web applications give this ending to any table that Excel can open
        if source.start(1024).lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<"):
            message = tr("{name} is a web page named as a workbook. Open it and save it as .xlsx.")
            raise InputError(message.format(name=source.name))
        return "csv"
    return named


def is_plain_archive(source: InputFile) -> bool:
    """Office files are zip archives too."""
    names = [member.filename.lower() for member in source.members()]
    return bool(names) and not any(name.startswith(("xl/", "xl\\", "word/", "ppt/", "content.xml")) for name in names)


def binary_format(source: InputFile, named: Format | None) -> Format | None:
    start = source.start(16)
    if picture_format(start):
        return "scan"
    if start.startswith(b"%PDF-"):
        return "pdf"
    if start.startswith(_OLD_OFFICE):
        return "msg" if named == "msg" or is_outlook_mail(source) else "docx" if named == "docx" else "workbook"
    if members := source.members():
        return "docx" if any(member.filename.startswith("word/") for member in members) else "workbook"
    return None


def _text_format(source: InputFile, options: ReadOptions) -> Format:
    """For standard input and files with no known ending."""
    start = source.start(1 << 16)
    if MAILBOX_LINE.match(start):
        return "mbox"
    if (headers := _MAIL_HEADERS.match(start)) and re.search(rb"(?im)^from:.*\n? ?.*@", headers[0]):
        return "eml"
    top = "".join(line[:1000] for line in islice(source.lines(MAX_WHOLE_BYTES), 20)).lstrip()
    if chat_in(source):
        return "chat"
    if _JSON_START.match(top):
        return "json"
    if _HTML_START.match(top):
        return "html"
    if top.startswith("<?xml"):
        return "html" if "<html" in top.lower() else "xml"
    return "csv" if has_columns(source, options) else "lines"
