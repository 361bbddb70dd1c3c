"""From the cells of a CSV file or a sheet to a table: the header, and the rows under it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from cotejar.core.errors import InputError
from cotejar.files.columns import choose_text_column, fold, is_text_name
from cotejar.files.table import SAMPLE_ROWS, FirstOfEachKind, ReadOptions, Row, Table, Warn, as_text

Line = tuple[int, Sequence[object]]  # a row's number and its cells

MAX_COLUMNS = 16_384
_MAX_TITLE_ROWS = 20
_LABEL_WORDS = 4
# Numbers, dates, times and addresses, which name no column.
_VALUE = re.compile(r"[-+($€£\s]*\d[\d\s.,:/+\-TZ)%$€£]*|[^\s@]+@[^\s@]+")


def filled(cells: Sequence[object]) -> list[str]:
    return [text for value in cells if (text := as_text(value).strip())]


def is_label(text: str) -> bool:
    return len(text.split()) <= _LABEL_WORDS and not _VALUE.fullmatch(text) and not re.search(r"^\d+ |[.!]$", text)


def names_a_column(cells: Sequence[object], options: ReadOptions) -> bool:
    """Whether a row is certainly a header: it holds a usual name for the text, or a column that was asked for."""
    texts = filled(cells)
    asked = {fold(name) for name in options.named_columns}
    if any(fold(text) in asked for text in texts if len(text) < 1000):
        return True
    return any(map(is_text_name, texts)) and 2 * sum(map(is_label, texts)) > len(texts)


def grid_table(
    name: str, how: str, lines: Iterator[Line], options: ReadOptions, warn: Warn, separator: str | None = None
) -> Table:
    """`separator` is what split the cells, where putting it back would restore the line as it was typed."""
    lines = (line for line in lines if any(as_text(value).strip() for value in line[1]))
    sample = list(islice(lines, SAMPLE_ROWS))
    if any(len(cells) > MAX_COLUMNS for _, cells in sample):
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns.")
    at = _header_index([cells for _, cells in sample], options)
    header_row, header = (0, ()) if at is None else sample[at]
    if at:
        warn(f"{name}: the header is row {header_row}; what stands above it is taken for a title and not read.")
    body = sample if at is None else sample[at + 1 :]

    layout = _Layout.of(header, body)
    columns = tuple(layout.names[index] for index in layout.used)
    first_rows = [layout.row(number, cells[: len(layout.names)]) for number, cells in body]
    text_column, candidates = choose_text_column(columns, first_rows, options.text_column, name)
    if header and text_column and options.header is None and _may_be_a_message(header, text_column, options):
        warn(f"{name}: row {header_row} is taken for the header. If it is a message, pass --no-header.")

    def rows() -> Iterator[Row]:
        warn_once = FirstOfEachKind(warn)
        heading = filled(header)
        for number, cells in chain(body, lines):
            if cells[0] == (header or [None])[0] and filled(cells) == heading:
                continue  # exports that were pasted together repeat their header
            if text_column and filled(cells[len(layout.names) :]):
                where = f"{name}, row {number}, has more cells than the header"
                if separator is None or text_column != layout.names[-1]:
                    raise InputError(f"{where}. Put quotes around the cell that holds a separator, or name the column.")
                cells = [*cells[: len(layout.names) - 1], separator.join(map(str, cells[len(layout.names) - 1 :]))]
                warn_once("long", f"{where}; they are read as the rest of its text.")
            yield layout.row(number, cells)

    how += f", header in row {header_row}" if header else ", no header"
    return Table(name, how, columns, text_column, candidates, rows())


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


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier one in any letter case."""
    counts: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        while unique.casefold() in counts:
            counts[name.casefold()] += 1
            unique = f"{name} ({counts[name.casefold()]})"
        counts[unique.casefold()] = 1
        result.append(unique)
    return result


def _unnamed(index: int) -> str:
    return f"column {index + 1}"


def _header_index(rows: Sequence[Sequence[object]], options: ReadOptions) -> int | None:
    """Where the header is. In doubt a row stays a message, since a header read as one is only a reject."""
    if not rows or options.header is False:
        return None
    widths = sorted(len(filled(cells)) for cells in rows)
    usual = widths[len(widths) * 3 // 4]
    top = [filled(cells) for cells in rows[:_MAX_TITLE_ROWS]]
    # A title is narrower than the table; the first row that is not can't be one.
    first_full = next((index for index, texts in enumerate(top) if len(texts) >= usual), 0)
    reach = top if usual == 1 else top[: first_full + 1]
    named = [index for index, texts in enumerate(reach) if names_a_column(texts, options)]
    if usual == 1:
        return _single_column_header(top, named, options)
    if named:
        return max(named, key=lambda index: len(top[index]))
    if first_full and all(map(is_label, top[first_full])) and all(len(texts) == 1 for texts in top[:first_full]):
        return first_full
    return 0 if options.header or not _holds_data(top[0]) else None


def _single_column_header(top: Sequence[list[str]], named: Sequence[int], options: ReadOptions) -> int | None:
    # Messages above a stray "nota" are not a title, so a title is three rows at most and has no quantities.
    for index in reversed(named):
        if index <= 3 and not any(re.search(r"(?<![\d/-])\b\d{1,3} \w", " ".join(texts)) for texts in top[:index]):
            if index < len(top) - 1 or index == 0:
                return index
    one_word = all(len(text.split()) == 1 and is_label(text) for text in top[0])
    return 0 if options.header or one_word or 0 in named else None


def _holds_data(texts: Sequence[str]) -> bool:
    return any(_VALUE.fullmatch(text) for text in texts)


def _may_be_a_message(header: Sequence[object], text_column: str, options: ReadOptions) -> bool:
    return not names_a_column(header, options) and (len(filled(header)) == 1 or len(text_column.split()) > 1)
