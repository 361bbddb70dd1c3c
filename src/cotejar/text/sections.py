"""The sections of a message, such as a signature or a quotation, and the rows of its tables.

Positions are the folded text's.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from operator import itemgetter
from typing import Literal, NamedTuple

from cotejar.lang import Lexicon
from cotejar.text.folding import CURRENCY, DIGIT, LETTER, Folded, Span
from cotejar.text.grammar import asks
from cotejar.text.topics import MEASURES, MONEY, topics_of

SectionKind = Literal["own", "signature", "quoted", "forwarded", "subject", "attachment"]

_SIGNS = (
    r"(?m)^[ \t]*(?:>|--|__|\[|(?:<sections.reply>|<sections.forward>|<sections.subject>|<sections.sender>) ?:)"
    r"|<sections.signs>|<sections.device_sign>"
)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FORWARD_MARK = r"[\s>_-]*<sections.forwarded>\b"
_FORWARD_SUBJECT = r"\s*(?:<sections.subject>: ?)?<sections.forward> ?:"
_REPLY_SUBJECT = r"\s*(?:<sections.subject>: ?)?<sections.reply> ?:"
_THREAD_MARK = (
    r"\s*-{2,} ?<sections.original>"
    r"|\s*<sections.sender>: [^\n]*\n(?:[^\n]*\n){0,2}?"
    r"\s*(?:<sections.sent>|<sections.subject>|<sections.other_headers>):"
)
_MAIL_HEADER = r"(?m)^\s*(?:<sections.sent>|<sections.subject>):|^\s*<sections.sender>:[^\n]*@|^\s*--"
_ATTRIBUTION = r"(?:\s*<sections.on> [^\n]{0,160}\n)??[^\n>]{0,200}\b<sections.wrote> ?:[ \r]*(?:\n|$)"
_DATED = r"\s*<sections.on> |[^\n]*[\d@]"
_QUOTE_NEXT = re.compile(r"\s*>")
_ATTACHMENT = re.compile(r"\[[^\n\]]+\.\w{2,5}\]\s*")
_CLOSING = r"\s*(?:(?:(?:&|<sections.closing>)[ ,.!]*){1,5}(?P<name>(?<=, )[a-z .]{2,30})?|--|_{2,})\s*"
_DEVICE = r"\s*<sections.device>\b"
_POSTSCRIPT = r"\s*<sections.postscript>\b"
_LISTED = re.compile(rf"\s*(?:[-*•] ?)?\d+ ?x? {LETTER}")
_WORD = re.compile(rf"{LETTER}+")
_SIGNATURE_LINES = 10

_ROW = re.compile(r"[^\n]+")
_DIVIDER = re.compile(r" *[|;\t] *|  +")
_HEADING_WORD = re.compile(rf"{LETTER}+|%")
_TOKEN = re.compile(r"\S+")
# A figure, or what may stand beside one.
_FIGURE = rf"[-(]?[{CURRENCY}]?-?(\d+(?:[.,]\d+)*)[{CURRENCY}%)-]?|[{CURRENCY}%x]|eur|usd|gbp|h|kg|<sections.pieces>"
_GROUPS = re.compile(r"\d \d{3}(?!\d)")
_FIGURES = MONEY | MEASURES | {"count"}
_HEADINGS = _FIGURES | {"item"}
# These go with the heading beside them, as the "unit" of "unit price" does.
_HEADING_UNITS = frozenset({"eur", "usd", "gbp", "%"})
_MOST_LINES_BETWEEN = 3


class Sections:
    """`attachments` are where attached files start."""

    def __init__(self, text: Folded, attachments: Sequence[int]) -> None:
        self._lexicon, self._regex, self._plain = text.lexicon, text.lexicon.regex, text.plain
        self._end = min(attachments, default=len(text.plain))
        has_signs = "\n" in text.plain and self._regex(_SIGNS).search(text.plain)
        lines: list[tuple[int, SectionKind]] = [(0, "own"), *(self._by_line() if has_signs else ())]
        firsts = [next(alike) for _, alike in groupby(lines, key=itemgetter(1))]
        self._starts, self._kinds = zip(*firsts, (self._end, "attachment"), strict=True)

    def kind_at(self, position: int) -> str:
        return str(self._kinds[bisect_right(self._starts, position) - 1])

    def stretches(self, kind: SectionKind) -> list[Span]:
        return [span for span, own in zip(pairwise(self._starts), self._kinds, strict=False) if own == kind]

    def _by_line(self) -> Iterator[tuple[int, SectionKind]]:
        plain = self._plain
        thread: SectionKind = "forwarded" if self._regex(_FORWARD_SUBJECT).match(plain) else "quoted"
        kind: SectionKind = "own"
        has_words, signed = False, 0
        for line in _LINE.finditer(plain, 0, self._end):
            start, is_blank = line.start(), line[0].isspace()
            if _ATTACHMENT.fullmatch(line[0]):
                self._end = start
                return
            if self._regex(_FORWARD_MARK).match(line[0]) and kind != "quoted":
                kind = thread = "forwarded"
            elif has_words and not is_blank and self._opens_a_thread(start):
                kind = thread
            elif kind == "signature" and (signed > _SIGNATURE_LINES or _is_message(line[0], self._lexicon)):
                kind = "own"
            elif kind == "own" and has_words and not is_blank and self._opens_a_signature(line):
                kind, signed = "signature", 0
            signed += not is_blank
            is_attribution = not is_blank and self._regex(_ATTRIBUTION).fullmatch(line[0])
            if (is_attribution and self._regex(_DATED).match(line[0])) or _QUOTE_NEXT.match(line[0]):
                yield start, thread
            elif not has_words and self._regex(_REPLY_SUBJECT).match(line[0]):
                yield start, "subject"
            else:
                has_words = has_words or not is_blank
                yield start, kind

    def _opens_a_thread(self, start: int) -> bool:
        """Whether all that follows is earlier mail. Where its lines are marked, the writer may answer between them."""
        if mark := self._regex(_THREAD_MARK).match(self._plain, start, start + 600):
            return bool(self._regex(_MAIL_HEADER).search(self._plain[start : mark.end() + 300]))
        said = self._regex(_ATTRIBUTION).match(self._plain, start, start + 400)
        is_dated = said and self._regex(_DATED).match(said[0])
        return bool(said and is_dated and not _QUOTE_NEXT.match(self._plain, said.end(), said.end() + 9))

    def _opens_a_signature(self, line: re.Match[str]) -> bool:
        closing = self._regex(_CLOSING).fullmatch(line[0]) if len(line[0]) < 80 else None
        if closing is None:
            return bool(self._regex(_DEVICE).match(line[0]))
        # A name comes first: what follows "Gracias" may be the order itself.
        first = self._plain[line.end() : line.end() + 120].strip().partition("\n")[0]
        return bool(closing["name"]) or line[0].strip() == "--" or not _LISTED.match(first)


def _is_message(line: str, lexicon: Lexicon) -> bool:
    words = _WORD.findall(line)
    opens_a_request = any(asks(word, lexicon) or word in lexicon.words("grammar.adding") for word in words[:2])
    is_request = opens_a_request and DIGIT.search(line)
    return bool(lexicon.regex(_POSTSCRIPT).match(line) or is_request)


class Cell(NamedTuple):
    start: int
    end: int
    heading: tuple[str, ...]


def find_cells(plain: str, lexicon: Lexicon) -> list[Cell]:
    """In order. A row whose cells can't be matched with the headings for certain gives none."""
    cells: list[Cell] = []
    header, missed = "", 0
    for line in _ROW.finditer(plain) if "\n" in plain else ():
        if not DIGIT.search(line[0]):
            if _is_header(line[0], lexicon):
                header, missed = line[0], 0
        elif header:
            row = _divided_row(header, line) or _spaced_row(header, line, lexicon)
            cells += row
            missed = 0 if row else missed + 1
            header = header if missed <= _MOST_LINES_BETWEEN else ""
    return cells


def _is_header(line: str, lexicon: Lexicon) -> bool:
    words = _HEADING_WORD.findall(line)
    if not 2 <= len(words) <= 24:
        return False
    known = sum(not _HEADINGS.isdisjoint(topics_of([word], lexicon)) for word in words)
    return known >= 2 or (len(_divided(line)) >= 2 and ("|" in line or "\t" in line or known > 0))


def _divided(line: str) -> list[Span]:
    edges = [0, *(edge for divider in _DIVIDER.finditer(line) for edge in divider.span()), len(line.rstrip())]
    spans = list(zip(edges[::2], edges[1::2], strict=True))
    return spans[spans[0][0] >= spans[0][1] : len(spans) - (spans[-1][0] >= spans[-1][1])]


def _divided_row(header: str, line: re.Match[str]) -> list[Cell]:
    headings, spans, at = _divided(header), _divided(line[0]), line.start()
    if len(headings) != len(spans) or len(spans) < 2:
        return []
    names = [tuple(_HEADING_WORD.findall(header, *heading)) for heading in headings]
    return [Cell(at + start, at + end, name) for (start, end), name in zip(spans, names, strict=True)]


def _spaced_row(header: str, line: re.Match[str], lexicon: Lexicon) -> list[Cell]:
    """With single spaces, only the figures that close a row can be told apart: they go under the last headings."""
    qualifiers = _HEADING_UNITS | lexicon.words("sections.qualifiers")
    words = [word for word in _HEADING_WORD.findall(header) if word not in qualifiers]
    headings: list[str] = []
    while words and topics_of(words[-1:], lexicon) & _FIGURES:
        headings.append(words.pop())
    # From the right.
    tokens = [*_TOKEN.finditer(line.string, *line.span())][::-1]
    closing = takewhile(bool, (lexicon.regex(_FIGURE).fullmatch(line.string, *token.span()) for token in tokens))
    figures = [figure.span(1) for figure in closing if figure and figure[1]]
    is_grouped = bool(figures and _GROUPS.search(line.string, figures[-1][0], figures[0][1]))
    if not headings or len(figures) < len(headings) or (len(figures) > len(headings) and is_grouped):
        return []
    return [Cell(*figure, (heading,)) for figure, heading in zip(figures, headings, strict=False)][::-1]
