"""Files without columns: text, a message a line or a file, and HTML, PDF and Word documents."""

import logging
from collections.abc import Iterable
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.extras import require
from cotejar.files.html import html_text
from cotejar.files.source import Source
from cotejar.files.table import ReadOptions, Row, Table, Warn

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_MARKS = {f"{_WORD}br": "\n", f"{_WORD}cr": "\n", f"{_WORD}tab": "\t", f"{_WORD}noBreakHyphen": "-"}
# Settings, text that was deleted or moved away, and the second copy that Word keeps of a text box.
_WORD_UNSEEN = ("}pPr", "}del", "}moveFrom", "}Fallback")


def read_lines(source: Source, options: ReadOptions, warn: Warn) -> Table:
    rows = (Row(number, {"text": line.strip()}) for number, line in enumerate(source.lines(), 1) if line.strip())
    return _table(source, f"text, a message a line, {source.encoding}", rows)


def read_whole(source: Source, options: ReadOptions, warn: Warn) -> Table:
    return _document(source, f"text, one message, {source.encoding}", source.text())


def read_html(source: Source, options: ReadOptions, warn: Warn) -> Table:
    return _document(source, f"HTML, {source.encoding}", html_text(source.text(), source.name))


def read_pdf(source: Source, options: ReadOptions, warn: Warn) -> Table:
    pypdf = require("pypdf", "documents", f"Reading {source.name}")
    source.check_whole()
    # Its complaints about a damaged file quote the file.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = pypdf.PdfReader(source.file)
        pages = [page.extract_text().strip() for page in reader.pages]
        fields = [f"{label}: {value}" for label, value in (reader.get_form_text_fields() or {}).items() if value]
    except pypdf.errors.FileNotDecryptedError:
        raise InputError(f"{source.name} has a password. Save a copy without it.") from None
    except pypdf.errors.DependencyError:
        raise InputError(f"{source.name} is encrypted. Reading it needs: pip install cryptography") from None
    except Exception:  # a damaged file can fail anywhere in the parser, with any error
        raise InputError(f"{source.name} is damaged or is not a PDF.") from None
    if blank := [str(number) for number, page in enumerate(pages, 1) if not page]:
        where = "any page" if len(blank) == len(pages) else f"page {', '.join(blank)}"
        warn(f"{source.name} has no text on {where}. A scan must go through OCR before it can be read.")
    return _document(source, f"PDF, {len(pages)} page(s)", "\n\n".join(filter(None, [*pages, "\n".join(fields)])))


def read_docx(source: Source, options: ReadOptions, warn: Warn) -> Table:
    docx = require("docx", "documents", f"Reading {source.name}")
    source.check_whole()
    try:
        document = docx.Document(source.file)
        related = [(link.reltype.rpartition("/")[2], link) for link in document.part.rels.values()]
        headers, footers = (
            [docx.oxml.parse_xml(link.target_part.blob) for kind, link in related if kind in kinds]
            for kinds in (("header",), ("footnotes", "endnotes", "footer"))
        )
        parts = [_word_text(element).strip() for element in (*headers, document.element.body, *footers)]
    except Exception:  # as with a PDF
        raise InputError(f"{source.name} is damaged, has a password, or is not a Word document.") from None
    if not any(parts):
        warn(f"{source.name} has no text. A scan must go through OCR before it can be read.")
    return _document(source, "Word document", "\n\n".join(dict.fromkeys(filter(None, parts))))


def _word_text(element: Any) -> str:
    """Walks the XML, since python-docx's paragraphs leave out form fields, text boxes and tracked insertions."""
    tag = str(element.tag)
    if tag == f"{_WORD}t":
        return element.text or ""
    if tag in _WORD_MARKS or tag.endswith(_WORD_UNSEEN):
        return _WORD_MARKS.get(tag, "")
    text = "".join(map(_word_text, element))
    if tag == f"{_WORD}tc":
        return text.strip() + "\t"
    return text.rstrip("\t") + "\n" if tag in (f"{_WORD}p", f"{_WORD}tr") else text


def _document(source: Source, how: str, text: str) -> Table:
    return _table(source, how, [Row(1, {"text": text.strip()})])


def _table(source: Source, how: str, rows: Iterable[Row]) -> Table:
    return Table(source.name, how, ("text",), "text", ("text",), iter(rows))
