"""What separates the columns of a text file, if anything does: messages are full of commas of their own."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from cotejar.core.phrases import Phrase
from cotejar.files.columns import fold
from cotejar.files.limits import MAX_LINE
from cotejar.files.table import ReadOptions
from cotejar.files.tables.header import MAX_TITLE_ROWS, filled, is_heading, names_a_column

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference: the rarer a mark is in prose, the likelier that it separates.
SEPARATORS = {
    "\t": Phrase("tabs", "tabuladores"),
    ";": Phrase("semicolons", "punto y coma"),
    "|": Phrase("bars", "barras"),
    ",": Phrase("commas", "comas"),
}


@dataclass(frozen=True, slots=True)
class Fit:
    """How well a separator explains the top of a file."""

    separator: str
    named: bool  # it gives a row that is certainly a header
    headed: bool  # it gives a row that could be one
    regular: float  # the share of rows that have the usual number of cells
    padded: bool  # the header has a space after each separator


def split_lines(lines: Iterable[str], separator: str, *, padded: bool = False, strict: bool = False) -> "Reader":
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict)


def best_fit(top: Sequence[str], options: ReadOptions) -> Fit | None:
    """None for a file of one column."""
    fits = [fit for separator in SEPARATORS if (fit := _fit(top, separator, options))]
    best = max(fits, key=lambda fit: (fit.named, fit.headed, fit.regular), default=None)
    first = next((line for line in top if line.strip()), "")
    # A lone "mensaje" heads one column; "Mensajes" may be the title of a table with a header of its own.
    if best and not best.named and best.separator not in first and names_a_column([first], options):
        return best if fold(first).endswith("s") and best.headed and not best.padded else None
    return best


def _fit(top: Sequence[str], separator: str, options: ReadOptions) -> Fit | None:
    try:
        rows = [row for row in split_lines(top, separator) if filled(row)]
        spaced = [row for row in split_lines(top, separator, padded=True) if filled(row)]
    except csv.Error:
        return None
    split = [row for row in rows if len(row) > 1]
    if not split:
        return None
    widths = Counter(len(row) for row in spaced if len(row) > 1) or Counter(map(len, split))
    width, count = widths.most_common(1)[0]
    regular = count / len(rows)
    start = next((index for index, row in enumerate(rows) if len(row) == width), 0)
    wide = [row for row in rows[:MAX_TITLE_ROWS] if len(row) == width and len(filled(row)) > 1][:3]
    prose = separator in ",;" and 2 * sum(map(_reads_as_prose, split)) > len(split)

    for row in (*rows[: start + 1], *wide):
        if len(row) > 1 and names_a_column(row, options) and not (prose and _is_padded(row) and row is not rows[0]):
            return Fit(separator, True, True, regular, _is_padded(row))
    headed = any(is_heading(filled(row)) for row in wide[:1] or split[:1])
    padded = _is_padded((wide or split)[0])
    if prose:
        plausible = headed and regular == 1 and len(rows) > 1 and (width > 2 or not padded)
    elif headed:
        plausible = 2 * len(split) > len(rows) - (0 if padded else start) and len(split) > min(start, 1)
    else:
        plausible = regular > 0.5 or (len(rows[0]) > 1 and is_heading(filled(rows[0])) and len(split) == len(rows))
    return Fit(separator, False, headed, regular, padded) if plausible else None


def _is_padded(row: Sequence[str]) -> bool:
    return all(cell.startswith(" ") for cell in row[1:])


def _reads_as_prose(row: Sequence[str]) -> bool:
    """A comma in prose has a space after it or, in a number, a digit on each side."""
    return any(len(cell.split()) > 1 for cell in row) and all(
        after.startswith(" ") or (re.search(r"(^|\s)\d+$", before[-20:]) and re.match(r"\d+(\s|\W*$)", after))
        for before, after in pairwise(row)
    )
