"""Text files, a message a line or a file, and web pages."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise

from cotejar.core.phrases import Phrase
from cotejar.files.content import Content, Unreadable
from cotejar.files.html import html_text
from cotejar.files.identity import identity_of
from cotejar.files.source import Source
from cotejar.files.table import ReadOptions, Row, Table, Warn

_JUDGED_LINES = 60
# A line that is no message by itself: it leads into the next, or is a heading, an item, a greeting or a farewell.
_PIECE = re.compile(
    r".*[,:;]|#+ .*|[-=_*]{3,}|[-*•] .*|[^a-zß-ÿ]*[A-Z]{4}[^a-zß-ÿ]*"
    r"|(?i:\W*(?:hola|buen[oa]s|estimad[oa]s?|hi|hello|dear|(?:un )?saludos?|atentamente|(?:muchas )?gracias|thanks"
    r"|(?:best |kind )?regards|sincerely)\b(?:\W+[^\W\d]+){0,2}\W*)"
    r"|(?i:(?:sub)?total|fecha|date|asunto|subject|cliente|customer|factura|invoice)\b.{0,20}[:\d].*"
)


def read_lines(source: Source, options: ReadOptions, warn: Warn) -> Table:
    if not options.read_as and _is_one_document(source):
        warn(
            Phrase(
                f"{source.name} is read as a message a line, but looks like one document."
                " Pass --read-as whole if it is, or --read-as lines if it is not.",
                f"{source.name} se lee como un mensaje por línea, pero parece un solo documento.",
            )
        )
    rows = (Row(number, {"text": line.strip()}) for number, line in enumerate(source.lines(), 1) if line.strip())
    how = Phrase("text, a message a line", "texto, un mensaje por línea") + f", {source.encoding}"
    return _table(source, how, rows)


def _is_one_document(source: Source) -> bool:
    top = "".join(line[:1000].rstrip() + "\n" for line in islice(source.lines(), _JUDGED_LINES)).strip()
    lines = [line.strip() for line in top.splitlines() if line.strip()]
    wrapped = sum(len(line) > 50 and line[-1].isalnum() and after[0].islower() for line, after in pairwise(lines))
    pieces = sum(bool(_PIECE.fullmatch(line)) for line in lines)
    return len(lines) > 1 and ("\n\n" in top or 10 * (pieces + wrapped * lines[0][0].isupper()) >= min(len(lines), 20))


def read_whole(source: Source, options: ReadOptions, warn: Warn) -> Table:
    how = Phrase("text, one message", "texto, un solo mensaje") + f", {source.encoding}"
    return document_table(source, how, Content.of(source.text()))


def read_html(source: Source, options: ReadOptions, warn: Warn) -> Table:
    return document_table(source, f"HTML, {source.encoding}", Content.of(html_text(source.text(), source.name)))


def document_table(source: Source, how: str, content: Content, identity: str | None = None) -> Table:
    return replace(_table(source, how, [Row(1, {"text": content.text}, identity, content)]), leaves_blank=True)


def unreadable_table(source: Source, error: Unreadable) -> Table:
    """One text with no words, under an identity that the file loses when it is mended or can be opened."""
    identity = identity_of("unreadable", source.name, source.digest())
    return document_table(source, Phrase("not readable", "ilegible"), Content(fault=str(error)), identity)


def _table(source: Source, how: str, rows: Iterable[Row]) -> Table:
    return Table(source.name, how, ("text",), "text", ("text",), iter(rows))
