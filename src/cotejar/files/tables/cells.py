"""A sheet as the readers of each kind of workbook give it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cotejar.core.errors import InputError
from cotejar.files.table import refusal

# Counting the empty ones between the first and the last, which take memory too.
FEW_CELLS, MOST_SPARSE_CELLS, SPARSEST = 2_000_000, 20_000_000, 100
_WIDEST_GAP = 3


class Shown(NamedTuple):
    """A number that its format makes a code, such as 00042."""

    number: object
    text: str


class Merge(NamedTuple):
    top: int
    bottom: int
    column: int  # from 0


class Cells(NamedTuple):
    rows: Iterator[tuple[int, list[object]]]  # by their number; from column A, all as long, and "" for an empty cell
    first_column: int = 0
    merges: Sequence[Merge] = ()


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    is_hidden: bool
    has_cells: Callable[[], bool]
    cells: Callable[[], Cells]


def closed_up(columns: Iterable[int]) -> dict[int, int]:
    """A new place for each column, so that a stray cell far to the right doesn't widen every row."""
    places: dict[int, int] = {}
    last = place = -1
    for column in sorted(columns):
        place += min(column - last, _WIDEST_GAP + 1)
        places[column], last = place, column
    return places


def too_many_cells(name: str) -> InputError:
    return refusal(
        f"{name} spans too many cells. Delete stray cells far from the table.",
        f"{name} abarca demasiadas celdas. Borra las celdas sueltas que queden lejos de la tabla.",
    )
