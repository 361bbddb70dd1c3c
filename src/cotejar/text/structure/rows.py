"""The rows of a text's tables: under which heading each figure stands. Positions are the folded text's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cotejar.text.folding import CURRENCY, LETTER
from cotejar.text.spans import Span
from cotejar.text.structure.topics import MEASURES, MONEY, topics_of

_LINE = re.compile(r"[^\n]+")
_DIVIDER = re.compile(r" *[|;\t] *|  +")
_HEADING_WORD = re.compile(rf"{LETTER}+|%")
_DIGIT = re.compile(r"\d")
_FIGURE = re.compile(rf"[-(]?[{CURRENCY}]?-?(\d+(?:[.,]\d+)*)[{CURRENCY}%)-]?")
_BESIDE_A_FIGURE = re.compile(rf"[{CURRENCY}%x]|eur|usd|gbp|uds?\.?|pcs|h|kg")
_GROUPS = re.compile(r"\d \d{3}(?!\d)")
_FIGURES = MONEY | MEASURES | {"count"}
# These go with the heading beside them: "unit price", "line total", "precio unitario".
_QUALIFIERS = frozenset({"unit", "line", "unitario", "unit.", "p", "u", "eur", "usd", "gbp", "%"})
_MOST_LINES_BETWEEN = 3


class Cell(NamedTuple):
    start: int
    end: int
    heading: tuple[str, ...]


def find_cells(plain: str) -> list[Cell]:
    """In order. A row whose cells can't be matched with the headings for certain gives none."""
    cells: list[Cell] = []
    header, missed = "", 0
    for line in _LINE.finditer(plain) if "\n" in plain else ():
        if not _DIGIT.search(line[0]):
            if _is_header(line[0]):
                header, missed = line[0], 0
        elif header:
            row = _divided_row(header, line) or _spaced_row(header, line)
            cells += row
            missed = 0 if row else missed + 1
            header = header if missed <= _MOST_LINES_BETWEEN else ""
    return cells


def _is_header(line: str) -> bool:
    words = _HEADING_WORD.findall(line)
    if not 2 <= len(words) <= 24:
        return False
    known = sum(bool(topics_of([word]) & (_FIGURES | {"item"})) for word in words)
    return known >= 2 or (len(_divided(line)) >= 2 and ("|" in line or "\t" in line or known > 0))


def _divided(line: str) -> list[Span]:
    edges = [0, *(edge for divider in _DIVIDER.finditer(line) for edge in divider.span()), len(line.rstrip())]
    spans = list(zip(edges[::2], edges[1::2], strict=True))
    return spans[spans[0][0] >= spans[0][1] : len(spans) - (spans[-1][0] >= spans[-1][1])]


def _divided_row(header: str, line: re.Match[str]) -> list[Cell]:
    headings, spans = _divided(header), _divided(line[0])
    if len(headings) != len(spans) or len(spans) < 2:
        return []
    return [
        Cell(line.start() + start, line.start() + end, tuple(_HEADING_WORD.findall(header, *heading)))
        for heading, (start, end) in zip(headings, spans, strict=True)
    ]


def _spaced_row(header: str, line: re.Match[str]) -> list[Cell]:
    """With single spaces, only the figures that close a row can be told apart: they go under the last headings."""
    words = [word for word in _HEADING_WORD.findall(header) if word not in _QUALIFIERS]
    headings: list[str] = []
    while words and topics_of(words[-1:]) & _FIGURES:
        headings.append(words.pop())
    figures = list(_closing_figures(line))
    is_grouped = bool(figures and _GROUPS.search(line.string, figures[-1][0], figures[0][1]))
    if not headings or len(figures) < len(headings) or (len(figures) > len(headings) and is_grouped):
        return []
    return [Cell(*figure, (heading,)) for figure, heading in zip(figures, headings, strict=False)][::-1]


def _closing_figures(line: re.Match[str]) -> Iterator[Span]:
    """From the right."""
    for token in reversed(list(re.finditer(r"\S+", line[0]))):
        if figure := _FIGURE.fullmatch(token[0]):
            start = line.start() + token.start()
            yield start + figure.start(1), start + figure.end(1)
        elif not _BESIDE_A_FIGURE.fullmatch(token[0]):
            return
