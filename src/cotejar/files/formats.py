"""Which reader a file needs."""

import re
from collections.abc import Callable
from itertools import islice

from cotejar.core.errors import InputError
from cotejar.files.documents.plain import read_docx, read_html, read_lines, read_pdf, read_whole
from cotejar.files.mail.mailbox import MAILBOX_LINE, read_eml, read_mbox
from cotejar.files.source import MAX_WHOLE_BYTES, Source
from cotejar.files.table import Format, ReadOptions, Table, Warn
from cotejar.files.tables.delimited import has_columns, read_delimited
from cotejar.files.tables.json_rows import read_json
from cotejar.files.tables.workbook import read_workbook

READERS: dict[Format, Callable[[Source, ReadOptions, Warn], Table]] = {
    "csv": read_delimited,
    "workbook": read_workbook,
    "json": read_json,
    "eml": read_eml,
    "mbox": read_mbox,
    "lines": read_lines,
    "whole": read_whole,
    "html": read_html,
    "pdf": read_pdf,
    "docx": read_docx,
}
_ENDINGS: dict[Format, str] = {
    "csv": ".csv .tsv .tab",
    "workbook": ".xlsx .xlsm .xlsb .xls .ods",
    "json": ".json .jsonl .ndjson",
    "eml": ".eml",
    "mbox": ".mbox",
    "lines": ".txt .text .md",
    "html": ".html .htm",
    "pdf": ".pdf",
    "docx": ".docx",
}
BY_ENDING = {ending: kind for kind, endings in _ENDINGS.items() for ending in endings.split()}

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_EXPORT_FIRST = {".doc": ".docx", ".rtf": ".docx", ".odt": ".docx", ".msg": ".eml", ".pst": ".mbox", ".xml": ".csv"}
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[{"\]]')
_HTML_START = re.compile(r"<(!doctype html|html|head|body|table|meta)\b", re.IGNORECASE)
_MAIL_HEADERS = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*){2,}\r?\n")


def format_of(source: Source, ending: str, in_folder: bool, options: ReadOptions) -> Format:
    if options.read_as:
        if options.read_as not in READERS:
            raise InputError(f"--read-as must be one of {', '.join(READERS)}.")
        return options.read_as
    if ending in _EXPORT_FIRST:
        raise InputError(f"{source.name} is of a kind that is not read. Save it as {_EXPORT_FIRST[ending]}.")
    named = BY_ENDING.get(ending)
    if binary := _binary_format(source, named):
        return binary
    if named == "lines":
        return "whole" if in_folder else "csv" if has_columns(source, options) else "lines"
    if named is None:
        return _text_format(source, options)
    if ending == ".xls":  # web applications give this ending to any table that Excel can open
        if source.start(1024).lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<"):
            raise InputError(f"{source.name} is a web page named as a workbook. Open it and save it as .xlsx.")
        return "csv"
    return named


def _binary_format(source: Source, named: Format | None) -> Format | None:
    start = source.start(8)
    if start.startswith(b"%PDF-"):
        return "pdf"
    if start.startswith(_OLD_OFFICE):
        return "docx" if named == "docx" else "workbook"
    if members := source.members():
        return "docx" if any(member.filename.startswith("word/") for member in members) else "workbook"
    return None


def _text_format(source: Source, options: ReadOptions) -> Format:
    """For standard input and files with no known ending."""
    start = source.start(1 << 16)
    if MAILBOX_LINE.match(start):
        return "mbox"
    if (headers := _MAIL_HEADERS.match(start)) and re.search(rb"(?im)^from:.*\n? ?.*@", headers[0]):
        return "eml"
    top = "".join(line[:1000] for line in islice(source.lines(MAX_WHOLE_BYTES), 20)).lstrip()
    if _JSON_START.match(top):
        return "json"
    if _HTML_START.match(top):
        return "html"
    return "csv" if has_columns(source, options) else "lines"
