"""What every editor does, and how a table's header is matched to the columns that are written."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.files.columns import fold
from cotejar.files.writers.cells import ID, KEY, Column, Row

# Where a row stands: its number, or in a database its key.
Place = int | str
# A header is looked for this far down, under a title.
TOP_ROWS = 50


class Rows(Protocol):
    def __iter__(self) -> Iterator[Row]: ...
    def __len__(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Edits:
    """Those of `columns` that the table lacks are added. Its other columns stay."""

    columns: Sequence[Column]
    add: Rows = ()
    # The cells to set in a row, or None to remove it.
    change: Mapping[Place, Row | None] = field(default_factory=dict)


class Editor(Protocol):
    """Made with the columns that will be written, by whose names it calls the table's own."""

    def names(self) -> list[str]:
        """The table's columns."""

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        """The rows that are not blank. One with no place can't be changed."""

    def holds_more(self) -> bool:
        """Whether the file has something of a person's outside the cells' values, such as another sheet."""

    def edit(self, edits: Edits) -> None:
        """All of them or none."""


@runtime_checkable
class InPlace(Editor, Protocol):
    """A table among others, which is edited also when it is replaced."""

    def keep_copy(self, suffix: str) -> str:
        """Copy it to a table beside it, and say which."""


def named(header: Sequence[object], columns: Sequence[Column]) -> list[str]:
    """The header's names, with another spelling of one of `columns` in that column's own."""
    names = [str(label) if label not in (None, "") else "" for label in header]
    for column in columns:
        if column.name not in names:
            own = {other.name for other in columns}
            alike = (at for at, name in enumerate(names) if name not in own and _bare(name) == _bare(column.name))
            if (at := next(alike, None)) is not None:
                names[at] = column.name
    return [name if name and names.index(name) == at else unnamed(at) for at, name in enumerate(names)]


def unnamed(index: int) -> str:
    return f"(column {index + 1})"


def header_index(top: Iterable[Sequence[object]], columns: Sequence[Column]) -> int | None:
    """The first row that has a column of Cotejar's own, or at least half of the others."""
    others = {column.name for column in columns if not column.name.startswith("_")}
    for index, cells in enumerate(top):
        names = set(named(cells, columns))
        if names & {ID, KEY} or 2 * len(names & others) >= max(len(others), 1):
            return index
    return None


def no_header(where: str, advice: str = "") -> InputError:
    return InputError(
        Phrase(
            f"{where} has no header with the columns that this run writes.{advice}",
            "El archivo anterior no tiene una cabecera con las columnas de estos registros.",
            "The earlier file has no header with the columns of these records.",
        )
    )


def unreadable(where: object, cause: str) -> InputError:
    return InputError(
        Phrase(
            f"Can't add to {where}: {cause}.",
            "No se puede leer el archivo anterior: está dañado, tiene contraseña o no es una tabla.",
            f"Can't add to the earlier file: {cause}.",
        )
    )


def _bare(name: str) -> str:
    """A person's "ID" is not `_id`."""
    return "_" * name.strip().startswith("_") + fold(name)
