"""The text that a reader sees in a web page or an HTML mail."""

import re

from cotejar.files.content import unreadable

# The parser drops whatever follows these, where browsers show it and mail servers append it.
_PAGE_END = re.compile(r"</(html|body)\s*>", re.IGNORECASE)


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
    # Cell after cell: laid out side by side, the lines of two cells would be mixed.
    for element in list(page.iter("table", "tr", "td", "th")):
        if element.tag in ("td", "th"):
            SubElement(element, "span").text = " | "
        element.tag = "div" if element.tag in ("table", "tr") else "span"
    try:
        text = Inscriptis(page).get_text()
    except RecursionError:
        raise too_deep from None
    lines = (" ".join(line.split()).strip("| ") for line in text.splitlines())
    return "\n".join(line for line in lines if line)
