"""From words and where they stand on a page, to lines that keep a table's rows and columns."""

import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from cotejar.inputs.table import Content
from cotejar.lang import lexicon

_CELL_GAP = 0.8  # in heights of the line: a wider gap than this is no space between words
_PROSE_LENGTH = 18
_ADDRESS_LINES = 5
_FIGURE = re.compile(r"[^\w\s]? ?\d[\d\s.,/:-]*(?:[^\w\s]|[A-Za-z]{1,3})?")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}\t\d{3}(?!\d)")  # two cells that a space would make one number


@dataclass(frozen=True, slots=True)
class Box:
    content: Content
    left: float
    right: float
    middle: float  # grows down the page
    height: float


Line = list[Box]  # a box for each cell


def turned(x: float, y: float, angle: float) -> tuple[float, float]:
    """Where a point is once a line that runs at `angle` is level."""
    return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)


class PageLayout:
    def __init__(self, words: Iterable[Box]) -> None:
        lines = map(_cells, _lines(words))
        self._blocks = [list(block) for _, block in groupby(lines, key=lambda line: len(line) > 1)]

    def content(self) -> Content:
        """A tab stands between cells. Columns of prose come one after the other."""
        lines: list[Content] = []
        for block in self._blocks:
            grid = _grid(block)
            if len(block) > 2 and _is_prose(block):
                columns = sorted((at, number, cell) for number, row in enumerate(grid) for at, cell in row.items())
                lines += (cell.content for *_, cell in columns)
            else:
                lines += map(_with_tabs, grid)
        return Content.join(lines, "\n")

    def is_kept_by(self, text: str) -> bool:
        """Whether a plainer reading of the page has each row of its tables on one line, with its cells told apart."""
        plain = "\n".join(map(_bare, text.splitlines()))
        for block in self._blocks:
            if _is_prose(block):
                continue
            # Two short blocks side by side, such as the addresses of an invoice, read as well one after the other.
            rows = [line for line in block if len(line) > 1 and (len(block) > _ADDRESS_LINES or _is_row(line))]
            if any(_bare(" ".join(cell.content.text for cell in row)) not in plain for row in rows):
                return False
            if len(rows) > 1 and _has_empty_cells(rows):
                return False
            if any(_THOUSANDS.search("\t".join(cell.content.text for cell in row)) for row in rows):
                return False
        return True


def _bare(line: str) -> str:
    """Two readers of a PDF may spell bullets, ligatures and spaces apart; only a space between digits counts."""
    words = " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKD", line).lower()))
    return re.sub(r"(?<!\d) | (?!\d)", "", words)


def _lines(words: Iterable[Box]) -> Iterator[Line]:
    line: Line = []
    total = 0.0
    for word in sorted(words, key=lambda word: word.middle):
        if line and word.middle - total / len(line) > min(word.height, line[-1].height) / 2:
            yield line
            line, total = [], 0.0
        line.append(word)
        total += word.middle
    if line:
        yield line


def _cells(line: Line) -> Line:
    cells: list[Line] = []
    for word in sorted(line, key=lambda word: word.left):
        if not cells or word.left - cells[-1][-1].right > _CELL_GAP * min(word.height, cells[-1][-1].height):
            cells.append([])
        cells[-1].append(word)
    contents = (Content.join((word.content for word in cell), " ") for cell in cells)
    return [replace(cell[0], content=one, right=cell[-1].right) for cell, one in zip(cells, contents, strict=True)]


def _grid(block: Sequence[Line]) -> list[dict[int, Box]]:
    """Each line's cells by column, where they stand under those of the fullest line; otherwise just in order."""
    fullest = max(block, key=len)
    lefts = [cell.left for cell in fullest]

    def column(cell: Box) -> int:
        last = max(bisect(lefts, cell.right), 1)
        near = range(max(bisect(lefts, cell.left) - 1, 0), min(last + 1, len(lefts)))
        return max(near, key=lambda at: min(cell.right, fullest[at].right) - max(cell.left, fullest[at].left))

    placed = ({column(cell): cell for cell in line} for line in block)
    return [
        row if len(row) == len(line) > 1 else dict(enumerate(line)) for row, line in zip(placed, block, strict=True)
    ]


def _with_tabs(row: dict[int, Box]) -> Content:
    pieces, last = [], 0
    for at, cell in sorted(row.items()):
        pieces += [Content("\t" * (at - last)), cell.content]
        last = at
    return Content.join(pieces, "")


def _is_prose(block: Sequence[Line]) -> bool:
    """Its pieces are long, and most start in mid-sentence."""
    cells = [cell.content.text for line in block for cell in line]
    long = sum(len(cell) >= _PROSE_LENGTH and " " in cell for cell in cells)
    return 4 * long >= 3 * len(cells) and 2 * sum(cell[:1].islower() for cell in cells) >= len(cells)


def _is_row(line: Line) -> bool:
    return len(line) > 2 or line[0].content.text.endswith(":") or _has_figure(line)


def _has_figure(line: Line) -> bool:
    return any(_FIGURE.fullmatch(cell.content.text[:40]) for cell in line)


def _has_empty_cells(rows: Sequence[Line]) -> bool:
    """A total has them too, but says itself what it is."""
    total = lexicon().regex(r"(?i)\W*<files.sum_labels>")
    return any(
        max(row) >= len(row) and _has_figure(line) and not total.match(line[0].content.text)
        for row, line in zip(_grid(rows), rows, strict=True)
    )
