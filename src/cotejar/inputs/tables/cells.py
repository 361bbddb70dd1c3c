"""A sheet as the readers of each kind of workbook give it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from cotejar.errors import InputError
from cotejar.messages import tr

# Counting the empty ones between the first and the last, which take memory too.
FEW_CELLS, MOST_SPARSE_CELLS, SPARSEST = 2_000_000, 20_000_000, 100
_WIDEST_GAP = 3
_FORMAT_PIECE = re.compile(r'"([^"]*)"|\\(.)|([-/ ()])|([0#])')


class NumberAsCode(NamedTuple):
    """A number that its format makes a code, such as 00042."""

    number: object
    text: str


class MergedCell(NamedTuple):
    top: int
    bottom: int
    column: int  # from 0


class SheetCells(NamedTuple):
    rows: Iterator[tuple[int, list[object]]]  # by their number; from column A, all as long, and "" for an empty cell
    first_column: int = 0
    merges: Sequence[MergedCell] = ()


@dataclass(frozen=True, slots=True)
class InputSheet:
    name: str
    is_hidden: bool
    has_cells: Callable[[], bool]
    cells: Callable[[], SheetCells]


@lru_cache(maxsize=256)
def code_format(form: str) -> str | None:
    """The number format, if it is one that makes a code, such as 00000 or "F-"0000."""
    form = re.sub(r"\[[^]]*\]", "", form).partition(";")[0]
    zeros = [piece[3] for piece in _FORMAT_PIECE.findall(form)].count("0")
    return form if zeros > 1 and not _FORMAT_PIECE.sub("", form) else None


def shown(value: object, form: str) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0 or value % 1:
        return value
    pieces = _FORMAT_PIECE.findall(form)
    first = next(at for at, piece in enumerate(pieces) if piece[3])
    digits, written = str(int(value)), []
    for at, (*words, slot) in reversed(list(enumerate(pieces))):
        # The leftmost place takes all the digits that remain.
        taken = "" if not slot else digits if at == first else digits[-1:]
        digits = digits.removesuffix(taken)
        written.append("".join(words) or taken or slot.strip("#"))
    return NumberAsCode(value, "".join(reversed(written)).strip())


def spread(rows: Sequence[tuple[range, Mapping[int, object]]], merges: Iterable[MergedCell], name: str) -> SheetCells:
    """From each row's values by their column. Rows that are alike come once, with the range of their numbers."""
    columns = {column for _, row in rows for column in row}
    height = sum(len(numbers) for numbers, _ in rows)
    is_wide = height * max(columns, default=0) > FEW_CELLS
    places = closed_up(columns) if is_wide else {column: column for column in columns}
    width = max(places.values(), default=-1) + 1
    if height * width > MOST_SPARSE_CELLS:
        raise too_many_cells(name)
    at = {place: column for column, place in places.items()}
    lines = (
        (number, [row.get(at.get(place, -1), "") for place in range(width)])
        for numbers, row in rows
        for number in numbers
    )
    return SheetCells(lines, min(at, default=0), moved(merges, places))


def moved(merges: Iterable[MergedCell], places: Mapping[int, int]) -> list[MergedCell]:
    return [merge._replace(column=places[merge.column]) for merge in merges if merge.column in places]


def closed_up(columns: Iterable[int]) -> dict[int, int]:
    """A new place for each column, so that a stray cell far to the right doesn't widen every row."""
    places: dict[int, int] = {}
    last = place = -1
    for column in sorted(columns):
        place += min(column - last, _WIDEST_GAP + 1)
        places[column], last = place, column
    return places


def time_or_span(length: timedelta) -> time | timedelta:
    return length if length.days else (datetime.min + length).time()


def too_many_cells(name: str) -> InputError:
    return InputError(tr("{name} spans too many cells. Delete stray cells far from the table.", name=name))
