"""Word documents."""

from typing import Any

from cotejar.core.extras import require
from cotejar.core.phrases import Phrase
from cotejar.files.content import LEVEL, RAISED, Content, on_one_level, unreadable
from cotejar.files.documents.plain import document_table
from cotejar.files.source import Source
from cotejar.files.table import ReadOptions, Table, Warn

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_MARKS = {f"{_WORD}br": "\n", f"{_WORD}cr": "\n", f"{_WORD}tab": "\t", f"{_WORD}noBreakHyphen": "-"}
_WORD_RAISED = f"{_WORD}rPr/{_WORD}vertAlign[@{_WORD}val='superscript']"
# Settings, text that was deleted or moved away, and the second copy that Word keeps of a text box.
_WORD_UNSEEN = ("}pPr", "}del", "}moveFrom", "}Fallback")


def read_docx(source: Source, options: ReadOptions, warn: Warn) -> Table:
    return document_table(source, Phrase("Word document", "documento de Word"), word_content(source, warn))


def word_content(source: Source, warn: Warn) -> Content:
    docx = require("docx", "documents", f"Reading {source.name}")
    source.check_whole()
    try:
        document = docx.Document(source.file)
        related = [(link.reltype.rpartition("/")[2], link) for link in document.part.rels.values()]
        headers, footers = (
            [docx.oxml.parse_xml(link.target_part.blob) for kind, link in related if kind in kinds]
            for kinds in (("header",), ("footnotes", "endnotes", "footer"))
        )
        parts = [on_one_level(_word_text(element)).strip() for element in (*headers, document.element.body, *footers)]
    except Exception:  # a damaged file can fail anywhere in the parser, with any error
        raise unreadable(
            f"{source.name} is damaged, has a password, or is not a Word document.",
            f"{source.name} está dañado, tiene contraseña o no es un documento de Word.",
        ) from None
    if not any(parts):
        warn(
            Phrase(
                f"{source.name} has no text. If it holds a scan, save it as a PDF, which OCR can read.",
                f"{source.name} no tiene texto. Si contiene un escaneo, guárdalo como PDF.",
            )
        )
    return Content.of("\n\n".join(dict.fromkeys(filter(None, parts))))


def _word_text(element: Any) -> str:
    """Walks the XML, since python-docx's paragraphs leave out form fields, text boxes and tracked insertions."""
    tag = str(element.tag)
    if tag == f"{_WORD}t":
        return element.text or ""
    if tag in _WORD_MARKS or tag.endswith(_WORD_UNSEEN):
        return _WORD_MARKS.get(tag, "")
    text = "".join(map(_word_text, element))
    if tag == f"{_WORD}r" and element.find(_WORD_RAISED) is not None:
        return RAISED + text + LEVEL
    if tag == f"{_WORD}tc":
        return text.strip() + "\t"
    return text.rstrip("\t") + "\n" if tag in (f"{_WORD}p", f"{_WORD}tr") else text
