"""Where the table is among the rows of a CSV file or a sheet."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from cotejar.agent.profile.columns import Column, study
from cotejar.files.table import ReadOptions, as_text
from cotejar.files.tables.grid import Line
from cotejar.files.tables.header import MAX_TITLE_ROWS, TOTAL, filled, first_wide_row, header_index

Cells = Sequence[object]

_STUDIED_CELLS = 200_000
_RULE = re.compile(r"[-=_*]{3,}")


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


def find_sheet(lines: Iterable[Line]) -> Sheet | None:
    """None where every row is blank."""
    numbered = ((number - 1, row) for number, row in lines if filled(row))
    top = list(islice(numbered, 5 * MAX_TITLE_ROWS))
    if not top:
        return None
    rows = [row for _, row in top]
    found = header_index(rows, ReadOptions(), of_messages=False)
    skipped, first = top[at := first_wide_row(rows) if found is None else found]
    header = None if found is None else first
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
    ends_in_total = count > 1 and bool(TOTAL.fullmatch(filled(last)[0]))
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
