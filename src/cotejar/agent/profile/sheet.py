"""Where the table is among the rows of a CSV file or a sheet."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from cotejar.agent.profile.columns import Column, is_value, study
from cotejar.files.table import as_text
from cotejar.files.tables.header import MAX_TITLE_ROWS, filled, is_heading

Cells = Sequence[object]

_STUDIED_CELLS = 200_000
_TOTAL = re.compile(r"(?:(?:grand?|suma) )?total(?:es|s| general)?:?|suma:?", re.IGNORECASE)
_RULE = re.compile(r"[-=_*]{3,}")
_YEAR_OR_DATE = re.compile(r"(?:19|20)\d\d|\d+([-/.])\d+\1\d+")


@dataclass(frozen=True, slots=True)
class Sheet:
    skipped: int  # rows above the header
    header: Cells | None
    columns: tuple[Column, ...]
    first_rows: Sequence[Cells]
    rows: int
    studied: int
    has_blank_rows: bool
    has_longer_rows: bool
    repeats_header: bool
    ends_in_total: bool
    notes: int  # rows that look like a note or a rule, and not like data


def find_sheet(rows: Iterable[Cells]) -> Sheet | None:
    """None where every row is blank."""
    numbered = ((index, row) for index, row in enumerate(rows) if filled(row))
    top = list(islice(numbered, 5 * MAX_TITLE_ROWS))
    if not top:
        return None
    at = _first_of_table([row for _, row in top])
    skipped, first = top[at]
    header = first if _is_header(first, [row for _, row in top[at + 1 :]]) else None
    sample: list[Cells] = []
    count = repeats = 0
    last_index, last, longer = skipped, first, False
    for last_index, last in chain(top[at + (header is not None) :], numbered):  # noqa: B007
        longer |= len(last) > len(first)
        if last == header:
            repeats += 1
            continue
        count += 1
        if len(sample) * len(first) < _STUDIED_CELLS:
            sample.append(last)
    ends_in_total = count > 1 and bool(_TOTAL.fullmatch(filled(last)[0]))
    if ends_in_total and sample[-1] is last:
        sample.pop()
    columns = tuple(
        study(
            as_text(name) if header else f"column {index + 1}",
            [row[index] if index < len(row) else "" for row in sample],
        )
        for index, name in enumerate(first)
    )
    has_blank_rows = last_index - skipped + (header is None) > count + repeats
    count -= ends_in_total
    notes = sum(
        len(first) > 2 and (len(filled(row)) == 1 or bool(_RULE.fullmatch("".join(filled(row))))) for row in sample
    )
    return Sheet(
        skipped,
        header,
        columns,
        sample[:3],
        count,
        len(sample),
        has_blank_rows,
        longer,
        repeats > 0,
        ends_in_total,
        notes,
    )


def _first_of_table(top: Sequence[Cells]) -> int:
    """A title is narrower than the table, and has the table's header under it."""
    widths = sorted(len(filled(row)) for row in top)
    usual = widths[len(widths) * 3 // 4]
    for index, row in enumerate(top[:MAX_TITLE_ROWS]):
        if 2 * len(filled(row)) > usual:
            is_ragged = len(top[0]) < len(row)
            return index if is_ragged or is_heading(filled(row)) or _is_header(row, top[index + 1 :]) else 0
    return 0


def _is_header(first: Cells, below: Sequence[Cells]) -> bool:
    """In doubt it is one. Years and dates name columns too, unless they stand over more of their kind."""
    over_their_kind = []
    for index, cell in enumerate(first):
        if is_value(cell):
            under = [as_text(row[index]).strip() for row in below if index < len(row)]
            is_name = _YEAR_OR_DATE.fullmatch(as_text(cell).strip()) and not all(map(_YEAR_OR_DATE.fullmatch, under))
            over_their_kind.append(not is_name and any(map(is_value, under)))
        elif filled([cell]) and below and all(index < len(row) and is_value(row[index]) for row in below):
            return True
    return not any(over_their_kind)
