"""The text that a reader sees in a web page or an HTML mail."""

import re
from collections.abc import Iterator
from typing import Any

from cotejar.files.content import LEVEL, RAISED, on_one_level, unreadable

# The parser drops whatever follows these, where browsers show it and mail servers append it.
_PAGE_END = re.compile(r"</(html|body)\s*>", re.IGNORECASE)
_QUOTE, _UNQUOTE = "\ufdd2", "\ufdd3"  # noncharacters, each on a line of its own
_DEEPEST_QUOTE = 20
_RAISING = re.compile(r"vertical-align:\s*super", re.IGNORECASE)
# Gmail's button for indenting makes a <blockquote> with no bar at its side.
_INDENTING = re.compile(r"(?!.*border-left).*margin:\s*0(?:px)? 0(?:px)? 0(?:px)? 40px;\s*border:\s*none", re.DOTALL)


def html_text(html: str, name: str) -> str:
    from inscriptis.html_engine import Inscriptis
    from lxml.etree import ParserError, SubElement
    from lxml.html import HTMLParser, document_fromstring

    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    try:
        page = document_fromstring(_PAGE_END.sub("", html).encode("utf-8", "replace"), parser)
    except ParserError:  # raised for a page with nothing in it
        return ""
    too_deep = unreadable(
        f"{name} has HTML that is nested too deeply to be read.",
        f"{name} tiene un HTML con demasiados niveles para leerlo.",
    )
    if any("depth" in entry.message for entry in parser.error_log):
        raise too_deep
    _mark(page)
    # Cell after cell: laid out side by side, the lines of two cells would be mixed.
    for element in list(page.iter("table", "tr", "td", "th")):
        if element.tag in ("td", "th"):
            SubElement(element, "span").text = " | "
        element.tag = "div" if element.tag in ("table", "tr") else "span"
    try:
        text = Inscriptis(page).get_text()
    except RecursionError:
        raise too_deep from None
    return "\n".join(_lines(on_one_level(text)))


def _mark(page: Any) -> None:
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
            element.text, element.tail = RAISED + (element.text or ""), LEVEL + (element.tail or "")


def _lines(text: str) -> Iterator[str]:
    depth = 0
    for line in text.splitlines():
        depth += line.count(_QUOTE) - line.count(_UNQUOTE)
        if words := " ".join(line.replace(_QUOTE, "").replace(_UNQUOTE, "").split()).strip("| "):
            yield f"{'>' * min(depth, _DEEPEST_QUOTE)} {words}".lstrip()
