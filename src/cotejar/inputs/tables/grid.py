"""From the cells of a CSV file or a sheet to a table: the header, and the rows under it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, islice

from cotejar.errors import InputError
from cotejar.inputs.table import SAMPLE_ROWS, InputRow, ReadOptions, Table, Warn, WarnOnce, as_text
from cotejar.inputs.texts import choose_text_column, distinct, is_text_name, name_key
from cotejar.lang import lexicon
from cotejar.messages import tr

Line = tuple[int, Sequence[object]]  # a row's number and its cells

MAX_COLUMNS = 16_384
MAX_TITLE_ROWS = 20
_LABEL_WORDS = 4
# Numbers, dates, times and addresses, which name no column.
_VALUE = re.compile(r"[-+($€£\s]*\d[\d\s.,:/+\-TZ)%$€£]*(?:EUR|USD)?|[^\s@]+@[^\s@]+")
_PERIOD = re.compile(r"(?:19|20)\d\d|\d+([-/.])\d+\1\d+")
_QUANTITY = re.compile(r"(?<![\d/-])\b\d{1,3} \w")
_CELLS_JOINED = tr("{name}, row {row}, has more cells than the header; they are read as the rest of its text.")
_TOO_MANY_CELLS = tr(
    "{name}, row {row}, has more cells than the header."
    " Put quotes around the cell that holds a separator, or name the column."
)


def grid_table(
    name: str, how: str, lines: Iterator[Line], options: ReadOptions, warn: Warn, separator: str | None = None
) -> Table:
    """`separator` is what split the cells, where putting it back would restore the line as it was typed."""
    lines = (line for line in lines if any(map(str.strip, map(as_text, line[1]))))
    sample = list(islice(lines, SAMPLE_ROWS))
    if any(len(cells) > MAX_COLUMNS for _, cells in sample):
        raise InputError(tr("{name} has more than {most:,} columns.", name=name, most=MAX_COLUMNS))
    at = header_index([cells for _, cells in sample], options)
    (header_row, header), body = ((0, ()), sample) if at is None else (sample[at], sample[at + 1 :])
    if at:
        message = tr("{name}: the header is row {row}; what stands above it is taken for a title and not read.")
        warn(message.format(name=name, row=header_row))
    labels = header or [""] * max((len(cells) for _, cells in body), default=0)
    names, width = column_names(labels), len(labels)
    is_used = [bool(filled([labels[i]])) or any(filled(cells[i : i + 1]) for _, cells in body) for i in range(width)]
    blank = dict.fromkeys(compress(names, is_used), "")
    first_rows = [_row(number, cells[:width], names, blank) for number, cells in body]
    text_column, candidates = choose_text_column([*blank], first_rows, options.text_column, name)
    is_sure = names_a_column(header, options)
    if options.header is None and not header and len(blank) > 1:
        message = tr("{name}: row {row} is read as a message. If it is the header, pass --header.")
        warn(message.format(name=name, row=body[0][0]))
    is_guessed = options.header is None and header and not is_sure
    if is_guessed and text_column and (len(filled(header)) == 1 or len(text_column.split()) > 1):
        message = tr("{name}: row {row} is taken for the header. If it is a message, pass --no-header.")
        warn(message.format(name=name, row=header_row))

    def rows() -> Iterator[InputRow]:
        warn_once, heading = WarnOnce(warn), filled(header) if is_sure else []
        for number, cells in chain(body, lines):
            if len(heading) > 1 and cells[0] == header[0] and filled(cells) == heading:
                continue  # exports that were pasted together repeat their header
            if len(cells) > width and text_column and filled(cells[width:]):
                if separator is None or text_column != names[-1]:
                    raise InputError(_TOO_MANY_CELLS.format(name=name, row=number))
                cells = [*cells[: width - 1], separator.join(map(str, cells[width - 1 :]))]
                warn_once("long", _CELLS_JOINED.format(name=name, row=number))
            yield _row(number, cells, names, blank)

    how = tr("{how}, header in row {row}", how=how, row=header_row) if header else tr("{how}, no header", how=how)
    return Table(name, how, tuple(blank), text_column, candidates, rows(), has_header=bool(header))


def _row(number: int, cells: Sequence[object], names: Sequence[str], blank: Mapping[str, object]) -> InputRow:
    values = {**blank}
    for index, value in enumerate(cells):
        if (value := value.strip() if isinstance(value, str) else value) != "":
            values[names[index] if index < len(names) else unnamed(index)] = value
    return InputRow(number, values)


def column_names(header: Sequence[object]) -> list[str]:
    return distinct([" ".join(as_text(label).split()) or unnamed(index) for index, label in enumerate(header)])


def unnamed(index: int) -> str:
    return f"column {index + 1}"


def is_total(cell: str) -> bool:
    """Whether a row that starts with this is one of totals."""
    return bool(lexicon().regex("(?i)<files.total_rows>:?").fullmatch(cell))


def is_value(cell: object) -> bool:
    return bool(_VALUE.fullmatch(as_text(cell).strip()))


def filled(cells: Sequence[object]) -> list[str]:
    return [text for value in cells if (text := as_text(value).strip())]


def _is_label(text: str) -> bool:
    """Whether this could name a column: a few words, or the question of a form, and no quantity or sentence."""
    if _VALUE.fullmatch(text) or re.search(r"^\d+ |\w{5}\.$|!$", text):
        return False
    return len(text.split()) <= _LABEL_WORDS or text.endswith(("?", ":", ")", "]"))


def is_heading(texts: Sequence[str]) -> bool:
    """Whether a row could be a header, one long name in three allowed."""
    return not _holds_data(texts) and 3 * sum(map(_is_label, texts)) >= 2 * len(texts)


def names_a_column(cells: Sequence[object], options: ReadOptions) -> bool:
    """Whether a row is certainly a header: it holds a usual name for the text, or a column that was asked for."""
    texts = filled(cells)
    asked = {name_key(name) for name in options.named_columns}
    if any(name_key(text) in asked for text in texts if len(text) < 1000):
        return True
    return any(map(is_text_name, texts)) and 2 * sum(map(_is_label, texts)) > len(texts)


def header_index(rows: Sequence[Sequence[object]], options: ReadOptions, *, of_messages: bool = True) -> int | None:
    """Where the header is.

    In doubt a row of messages stays one, since a header read as a message is only a reject. In a table of any
    other data it is the header.
    """
    if not rows or options.header is False:
        return None
    usual, top = _usual_width(rows), [filled(cells) for cells in rows[:MAX_TITLE_ROWS]]
    # A title is narrower than the table; the first row that is not can't be one.
    first_full = next((index for index, texts in enumerate(top) if len(texts) >= usual), 0)
    reach = top if usual == 1 else top[: first_full + 1]
    named = [index for index, texts in enumerate(reach) if of_messages and names_a_column(texts, options)]
    if usual == 1 and of_messages:
        return _single_column_header(top, named, options)
    wide = [index for index in named if len(top[index]) > 1]
    if wide:
        return max(wide, key=lambda index: 0 if _holds_data(top[index]) else len(top[index]))
    below = top[first_full + 1 :]
    is_under_a_title = first_full and (below or not named) and _is_title(top[:first_full], below, usual)
    if is_under_a_title and is_heading(top[first_full]):
        return first_full
    if named:
        return named[-1]
    if not of_messages:
        start = first_wide_row(rows)
        return None if _continues_below(rows[start], rows[start + 1 :]) else start
    is_data = _holds_data(top[0]) or (first_full == 0 and any(map(_is_message, top[0])))
    return 0 if options.header or not is_data else None


def first_wide_row(rows: Sequence[Sequence[object]]) -> int:
    usual = _usual_width(rows)
    return next((index for index, cells in enumerate(rows[:MAX_TITLE_ROWS]) if 2 * len(filled(cells)) > usual), 0)


def _usual_width(rows: Sequence[Sequence[object]]) -> int:
    return sorted(len(filled(cells)) for cells in rows)[len(rows) * 3 // 4]


def _continues_below(row: Sequence[object], below: Sequence[Sequence[object]]) -> bool:
    """Whether a row is data. Years and dates may name columns of other figures, and any figure if a word leads."""
    if below and all(is_value(text) for cells in below for text in filled(cells)):
        return all(map(is_value, filled(row)))

    def is_period(at: int) -> bool:
        under = filled([cells[at] for cells in below if at < len(cells)])
        is_apart = bool(under) and 2 * sum(bool(_PERIOD.fullmatch(text)) for text in under) < len(under)
        return is_apart and bool(_PERIOD.fullmatch(as_text(row[at]).strip()))

    return any(is_value(cell) and not is_period(at) for at, cell in enumerate(row))


def _is_title(above: Sequence[list[str]], below: Sequence[list[str]], width: int) -> bool:
    """Rows of two cells ("Exported", "2024-01-31") count only over a header that its data plainly differs from."""
    widest = max(map(len, above))
    return widest == 1 or (2 * widest <= width and all(map(_holds_data, below[:3])))


def _single_column_header(top: Sequence[list[str]], named: Sequence[int], options: ReadOptions) -> int | None:
    for index in reversed(named):
        # Messages above a stray "nota" are not a title, so a title is short and has no quantities.
        is_title = index <= 3 and not any(_QUANTITY.search(" ".join(texts)) for texts in top[:index])
        if index == 0 or (is_title and index < len(top) - 1):
            return index
    one_word = all(len(text.split()) == 1 and _is_label(text) for text in top[0])
    return 0 if options.header or one_word else None


def _holds_data(texts: Sequence[str]) -> bool:
    return any(map(is_value, texts))


def _is_message(text: str) -> bool:
    return not _is_label(text) and bool(_QUANTITY.search(text) or text.endswith((".", "!"))) and "(" not in text
