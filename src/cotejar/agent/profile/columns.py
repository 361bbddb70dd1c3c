"""What the cells of a column hold, and how their numbers and dates are spelt."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from cotejar.files.dates import is_numeric_date, is_year_first, orders_shown_by
from cotejar.files.table import as_text

DecimalMark = Literal[".", ","]
Kind = Literal["empty", "text", "codes", "numbers", "amounts", "mostly numbers", "dates"]

_SPELT = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?|,\d+)(?:[eE][-+]?\d+)?"),
}
_UNIT = re.compile(r"[$€£%]|\b(?:EUR|USD)\b|(?<=\d)[ \xa0\u202f](?=\d{3}\b)")
_MISSING = frozenset({"", "N/A", "NA", "n/a", "NaN", "nan", "null", "NULL", "#N/A"})  # as pandas has it
_DATE_ALONE = re.compile(r"\d+([-/.])\d+\1\d+(?:[ T]\d{1,2}:\d\d.*)?")  # with no words, which pandas wouldn't take
_MOST_CATEGORIES, _SELDOM = 8, 3


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind
    # The decimal mark that its numbers show; None where they fit both, as 12 and 1.500 do.
    mark: DecimalMark | None = None
    signs: frozenset[str] = frozenset()  # the points and commas that its numbers are written with
    # For dates: None where no day tells, and the year is not first.
    order: Literal["ymd", "dmy", "mdy"] | None = None
    # For text, the few values that it repeats; for mostly numbers, the cells that are not.
    values: tuple[str, ...] = ()
    blanks: int = 0
    padded: bool = False  # a text has spaces around it, which would make it a category of its own
    # Where it is read as text: each different cell.
    texts: tuple[str, ...] = field(default=(), repr=False, compare=False)


def study(name: str, cells: Sequence[object]) -> Column:
    texts = [text for cell in cells if (text := as_text(cell).strip()) not in _MISSING]
    blanks = len(cells) - len(texts)
    counts = Counter(texts)
    if not texts:
        return Column(name, "empty", blanks=blanks)
    if all(_DATE_ALONE.fullmatch(text) and is_numeric_date(text) for text in counts):
        shown = orders_shown_by(counts)
        if len(shown) < 2:
            order: Literal["ymd", "dmy", "mdy"] | None = (
                "ymd" if all(map(is_year_first, counts)) else min(shown, default=None)
            )
            return Column(name, "dates", order=order, blanks=blanks)
    if all(map(str.isdecimal, counts)) and any(len(text) > 15 or re.match(r"0\d\d", text) for text in counts):
        return Column(name, "codes", blanks=blanks)
    typed = {as_text(cell) for cell in cells if not isinstance(cell, str)}  # a workbook's numbers have no spelling
    marks = {text: {"."} if text in typed and _marks(text) else _marks(text) for text in counts}
    others = [text for text, fits in marks.items() if not fits]
    if 3 * sum(counts[text] for text in others) > len(texts):
        repeated = len(counts) <= _MOST_CATEGORIES and min(counts.values()) >= _SELDOM
        padded = not typed and any(as_text(cell) != as_text(cell).strip() for cell in cells)
        values = tuple(counts) if repeated else ()
        return Column(name, "text", values=values, blanks=blanks, padded=padded, texts=tuple(counts))
    told = Counter(min(fits) for text, fits in marks.items() if len(fits) == 1 and not text.lstrip("-").isdecimal())
    mark: DecimalMark | None = None if not told else "," if told[","] > told["."] else "."
    others += [text for text, fits in marks.items() if mark and fits and mark not in fits and not text.isdecimal()]
    kind: Kind = "mostly numbers" if others else "amounts" if any(map(_UNIT.search, counts)) else "numbers"
    signs = frozenset(sign for sign in ".," for text in counts if sign in text and text not in typed)
    return Column(name, kind, mark, signs, values=tuple(others[:3]), blanks=blanks)


def _marks(text: str) -> set[str]:
    """The decimal marks under which this is a number."""
    bare = _UNIT.sub("", text).strip() if len(text) < 40 else ""
    return {mark for mark, number in _SPELT.items() if number.fullmatch(bare)}
