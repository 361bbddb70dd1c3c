"""From the cells of a CSV file or a sheet to a table: the header, and the rows under it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from cotejar.core.phrases import Phrase
from cotejar.files.columns import choose_text_column, distinct
from cotejar.files.table import SAMPLE_ROWS, FirstOfEachKind, ReadOptions, Row, Table, Warn, as_text, refusal
from cotejar.files.tables.header import filled, header_index, may_be_a_message, names_a_column

Line = tuple[int, Sequence[object]]  # a row's number and its cells

MAX_COLUMNS = 16_384


def grid_table(
    name: str, how: str, lines: Iterator[Line], options: ReadOptions, warn: Warn, separator: str | None = None
) -> Table:
    """`separator` is what split the cells, where putting it back would restore the line as it was typed."""
    lines = (line for line in lines if any(map(str.strip, map(as_text, line[1]))))
    sample = list(islice(lines, SAMPLE_ROWS))
    if any(len(cells) > MAX_COLUMNS for _, cells in sample):
        raise refusal(f"{name} has more than {MAX_COLUMNS:,} columns.", f"{name} tiene más de {MAX_COLUMNS} columnas.")
    at = header_index([cells for _, cells in sample], options)
    header_row, header = (0, ()) if at is None else sample[at]
    if at:
        warn(
            Phrase(
                f"{name}: the header is row {header_row}; what stands above it is taken for a title and not read.",
                f"{name}: la cabecera es la fila {header_row}; lo que hay encima se toma por un título y no se lee.",
            )
        )
    body = sample if at is None else sample[at + 1 :]

    layout = _Layout.of(header, body)
    columns = tuple(layout.names[index] for index in layout.used)
    first_rows = [layout.row(number, cells[: len(layout.names)]) for number, cells in body]
    text_column, candidates = choose_text_column(columns, first_rows, options.text_column, name)
    if not header and body and options.header is None and len(columns) > 1:
        warn(
            Phrase(
                f"{name}: row {body[0][0]} is read as a message. If it is the header, pass --header.",
                f"{name}: la fila {body[0][0]} se lee como un mensaje.",
            )
        )
    if header and text_column and options.header is None and may_be_a_message(header, text_column, options):
        warn(
            Phrase(
                f"{name}: row {header_row} is taken for the header. If it is a message, pass --no-header.",
                f"{name}: la fila {header_row} se toma por la cabecera.",
            )
        )

    def rows() -> Iterator[Row]:
        warn_once = FirstOfEachKind(warn)
        heading = filled(header) if names_a_column(header, options) else []
        for number, cells in chain(body, lines):
            if len(heading) > 1 and cells[0] == header[0] and filled(cells) == heading:
                continue  # exports that were pasted together repeat their header
            if len(cells) > len(layout.names) and text_column and filled(cells[len(layout.names) :]):
                where = f"{name}, row {number}, has more cells than the header"
                donde = f"La fila {number} de {name} tiene más celdas que la cabecera"
                if separator is None or text_column != layout.names[-1]:
                    raise refusal(
                        f"{where}. Put quotes around the cell that holds a separator, or name the column.",
                        f"{donde}. Pon entre comillas la celda que lleva un separador, o da nombre a la columna.",
                    )
                cells = [*cells[: len(layout.names) - 1], separator.join(map(str, cells[len(layout.names) - 1 :]))]
                warn_once(
                    "long",
                    Phrase(
                        f"{where}; they are read as the rest of its text.",
                        f"{donde}; se leen como el resto de su texto.",
                    ),
                )
            yield layout.row(number, cells)

    how += (
        Phrase(f", header in row {header_row}", f", cabecera en la fila {header_row}")
        if header
        else Phrase(", no header", ", sin cabecera")
    )
    return Table(name, how, columns, text_column, candidates, rows(), has_header=bool(header))


@dataclass(frozen=True, slots=True)
class _Layout:
    names: list[str]
    used: dict[int, None]  # in order, the positions that have a name or a value

    @classmethod
    def of(cls, header: Sequence[object], body: Sequence[Line]) -> "_Layout":
        width = len(header) or max((len(cells) for _, cells in body), default=0)
        labels = [" ".join(as_text(value).split()) for value in header] or [""] * width
        used = [i for i in range(width) if labels[i] or any(filled(cells[i : i + 1]) for _, cells in body)]
        names = distinct([label or _unnamed(index) for index, label in enumerate(labels)])
        return cls(names, dict.fromkeys(used))

    def row(self, number: int, cells: Sequence[object]) -> Row:
        values: dict[str, object] = {self.names[index]: "" for index in self.used}
        for index, value in enumerate(cells):
            value = value.strip() if isinstance(value, str) else value
            if value != "":
                values[self.names[index] if index < len(self.names) else _unnamed(index)] = value
        return Row(number, values)


def _unnamed(index: int) -> str:
    return f"column {index + 1}"
