"""Text files, web pages and Word documents."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from cotejar.inputs import table
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import Content, InputRow, ReadOptions, Table, Warn, document_table
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.util.extras import require

_JUDGED_LINES = 60
# A line that is no message by itself: it leads into the next, or is a heading, an item, a greeting or a farewell.
_PIECE = (
    r".*[,:;]|#+ .*|[-=_*]{3,}|[-*•] .*|[^a-zß-ÿ]*[A-Z]{4}[^a-zß-ÿ]*"
    r"|(?i:\W*<files.courtesies>\b(?:\W+[^\W\d]+){0,2}\W*)|(?i:<files.letter_labels>\b.{0,20}[:\d].*)"
)

# Noncharacters, which enclose what is set above or below the line.
_RAISED, _LEVEL = "\ufdd0", "\ufdd1"
_CENTS = re.compile(rf"(?<![\d.,])(\d+(?:([.,])\d{{3}})*)( ?[€$£])? ?{_RAISED} ?[.,']?(\d\d)(?![\d/])")
_FRACTION = re.compile(rf"(?<=\d){_RAISED}(?=\d+{_LEVEL}?[/⁄])")
_POWER = re.compile(rf"(?<=\d){_RAISED}(?=[-−]?\d)")

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_MARKS = {f"{_WORD}br": "\n", f"{_WORD}cr": "\n", f"{_WORD}tab": "\t", f"{_WORD}noBreakHyphen": "-"}
_WORD_RAISED = f"{_WORD}rPr/{_WORD}vertAlign[@{_WORD}val='superscript']"
# Settings, text that was deleted or moved away, and the second copy that Word keeps of a text box.
_WORD_UNSEEN = ("}pPr", "}del", "}moveFrom", "}Fallback")

# The parser drops whatever follows these, where browsers show it and mail servers append it.
_PAGE_END = re.compile(r"</(html|body)\s*>", re.IGNORECASE)
_QUOTE, _UNQUOTE = "\ufdd2", "\ufdd3"  # noncharacters, each on a line of its own
_DEEPEST_QUOTE = 20
_RAISING = re.compile(r"vertical-align:\s*super", re.IGNORECASE)
# Gmail's button for indenting makes a <blockquote> with no bar at its side.
_INDENTING = re.compile(r"(?!.*border-left).*margin:\s*0(?:px)? 0(?:px)? 0(?:px)? 40px;\s*border:\s*none", re.DOTALL)


def read_lines(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    if not options.read_as and _is_one_document(source):
        message = tr(
            "{name} is read as a message a line, but looks like one document."
            " Pass --read-as whole if it is, or --read-as lines if it is not."
        )
        warn(message.format(name=source.name))
    rows = (InputRow(number, {"text": line.strip()}) for number, line in enumerate(source.lines(), 1) if line.strip())
    return Table(source.name, tr("text, a message a line") + f", {source.encoding}", ("text",), "text", ("text",), rows)


def _is_one_document(source: InputFile) -> bool:
    top = "".join(line[:1000].rstrip() + "\n" for line in islice(source.lines(), _JUDGED_LINES)).strip()
    lines = [line.strip() for line in top.splitlines() if line.strip()]
    wrapped = sum(len(line) > 50 and line[-1].isalnum() and after[0].islower() for line, after in pairwise(lines))
    pieces = sum(bool(lexicon().regex(_PIECE).fullmatch(line)) for line in lines)
    return len(lines) > 1 and ("\n\n" in top or 10 * (pieces + wrapped * lines[0][0].isupper()) >= min(len(lines), 20))


def read_whole(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    return document_table(source.name, tr("text, one message") + f", {source.encoding}", Content.of(source.text()))


def read_html(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    return document_table(source.name, f"HTML, {source.encoding}", Content.of(html_text(source.text(), source.name)))


def html_text(html: str, name: str) -> str:
    """What a reader sees in a web page or an HTML mail."""
    from inscriptis.html_engine import Inscriptis
    from lxml.etree import ParserError, SubElement
    from lxml.html import HTMLParser, document_fromstring

    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    try:
        page = document_fromstring(_PAGE_END.sub("", html).encode("utf-8", "replace"), parser)
    except ParserError:  # raised for a page with nothing in it
        return ""
    too_deep = table.UnreadableInput(tr("{name} has HTML that is nested too deeply to be read.", name=name))
    if any("depth" in entry.message for entry in parser.error_log):
        raise too_deep
    _mark_structure(page)
    # Cell after cell: laid out side by side, the lines of two cells would be mixed.
    for element in list(page.iter("table", "tr", "td", "th")):
        if element.tag in ("td", "th"):
            SubElement(element, "span").text = " | "
        element.tag = "div" if element.tag in ("table", "tr") else "span"
    try:
        text = Inscriptis(page).get_text()
    except RecursionError:
        raise too_deep from None
    return "\n".join(_with_quote_marks(_on_one_level(text)))


def _mark_structure(page: Any) -> None:
    """What plain text would lose: quotations, and characters above or below the line."""
    for element in list(page.iter("blockquote", "sup", "sub", "span")):
        style = element.get("style", "")
        if element.tag == "blockquote":
            if not _INDENTING.match(style):
                start, end = element.makeelement("div"), element.makeelement("div")
                start.text, start.tail, element.text, end.text = _QUOTE, element.text, None, _UNQUOTE
                element.insert(0, start)
                element.append(end)
        elif element.tag != "span" or _RAISING.search(style):
            element.text, element.tail = _RAISED + (element.text or ""), _LEVEL + (element.tail or "")


def _with_quote_marks(text: str) -> Iterator[str]:
    depth = 0
    for line in text.splitlines():
        depth += line.count(_QUOTE) - line.count(_UNQUOTE)
        if words := " ".join(line.replace(_QUOTE, "").replace(_UNQUOTE, "").split()).strip("| "):
            yield f"{'>' * min(depth, _DEEPEST_QUOTE)} {words}".lstrip()


def read_docx(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    docx = require("docx", "documents", tr("Reading {name}", name=source.name))
    source.check_whole()
    with table.as_unreadable(tr("{name} is damaged, has a password, or is not a Word document.", name=source.name)):
        document = docx.Document(source.file)
        related = [(link.reltype.rpartition("/")[2], link) for link in document.part.rels.values()]
        headers, footers = (
            [docx.oxml.parse_xml(link.target_part.blob) for kind, link in related if kind in kinds]
            for kinds in (("header",), ("footnotes", "endnotes", "footer"))
        )
        parts = [_on_one_level(_word_text(element)).strip() for element in (*headers, document.element.body, *footers)]
    if not any(parts):
        warn(tr("{name} has no text. If it holds a scan, save it as a PDF, which OCR can read.", name=source.name))
    return document_table(source.name, tr("Word document"), Content.of("\n\n".join(dict.fromkeys(filter(None, parts)))))


def _word_text(element: Any) -> str:
    """Walks the XML, since python-docx's paragraphs leave out form fields, text boxes and tracked insertions."""
    tag = str(element.tag)
    if tag == f"{_WORD}t":
        return element.text or ""
    if tag in _WORD_MARKS or tag.endswith(_WORD_UNSEEN):
        return _WORD_MARKS.get(tag, "")
    text = "".join(map(_word_text, element))
    if tag == f"{_WORD}r" and element.find(_WORD_RAISED) is not None:
        return _RAISED + text + _LEVEL
    if tag == f"{_WORD}tc":
        return text.strip() + "\t"
    return text.rstrip("\t") + "\n" if tag in (f"{_WORD}p", f"{_WORD}tr") else text


def _on_one_level(text: str) -> str:
    """Raised digits must not run into their neighbours: they are a price's cents, a fraction, a power or a note."""
    text = text.replace(_LEVEL + _RAISED, "")
    text = _CENTS.sub(lambda price: f"{price[1]}{',' if price[2] == '.' else '.'}{price[4]}{price[3] or ''}", text)
    text = _POWER.sub("^", _FRACTION.sub(" ", text))
    return re.sub(rf"(?<=\d){_LEVEL}(?=\d)", " ", text).replace(_RAISED, "").replace(_LEVEL, "")
