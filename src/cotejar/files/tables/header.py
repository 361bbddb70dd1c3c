"""Telling a header from a title above it and from the first message."""

import re
from collections.abc import Sequence

from cotejar.files.columns import fold, is_text_name
from cotejar.files.table import ReadOptions, as_text

MAX_TITLE_ROWS = 20
# How a row of totals starts.
TOTAL = re.compile(r"(?:(?:grand?|suma) )?total(?:es|s| general)?:?|suma:?", re.IGNORECASE)
_LABEL_WORDS = 4
# Numbers, dates, times and addresses, which name no column.
_VALUE = re.compile(r"[-+($€£\s]*\d[\d\s.,:/+\-TZ)%$€£]*(?:EUR|USD)?|[^\s@]+@[^\s@]+")
_PERIOD = re.compile(r"(?:19|20)\d\d|\d+([-/.])\d+\1\d+")
_QUANTITY = re.compile(r"(?<![\d/-])\b\d{1,3} \w")


def is_value(cell: object) -> bool:
    return bool(_VALUE.fullmatch(as_text(cell).strip()))


def filled(cells: Sequence[object]) -> list[str]:
    return [text for value in cells if (text := as_text(value).strip())]


def is_label(text: str) -> bool:
    """Whether this could name a column: a few words, or the question of a form, and no quantity or sentence."""
    if _VALUE.fullmatch(text) or re.search(r"^\d+ |\w{5}\.$|!$", text):
        return False
    return len(text.split()) <= _LABEL_WORDS or text.endswith(("?", ":", ")", "]"))


def is_heading(texts: Sequence[str]) -> bool:
    """Whether a row could be a header, one long name in three allowed."""
    return not _holds_data(texts) and 3 * sum(map(is_label, texts)) >= 2 * len(texts)


def names_a_column(cells: Sequence[object], options: ReadOptions) -> bool:
    """Whether a row is certainly a header: it holds a usual name for the text, or a column that was asked for."""
    texts = filled(cells)
    asked = {fold(name) for name in options.named_columns}
    if any(fold(text) in asked for text in texts if len(text) < 1000):
        return True
    return any(map(is_text_name, texts)) and 2 * sum(map(is_label, texts)) > len(texts)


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
    if (
        first_full
        and (below or not named)
        and is_heading(top[first_full])
        and _is_title(top[:first_full], below, usual)
    ):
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
    one_word = all(len(text.split()) == 1 and is_label(text) for text in top[0])
    return 0 if options.header or one_word else None


def _holds_data(texts: Sequence[str]) -> bool:
    return any(map(is_value, texts))


def _is_message(text: str) -> bool:
    return not is_label(text) and bool(_QUANTITY.search(text) or text.endswith((".", "!"))) and "(" not in text


def may_be_a_message(header: Sequence[object], text_column: str, options: ReadOptions) -> bool:
    return not names_a_column(header, options) and (len(filled(header)) == 1 or len(text_column.split()) > 1)
