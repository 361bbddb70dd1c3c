"""Profiles of CSV files and workbooks."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice

from cotejar.agent.profile.columns import Column
from cotejar.agent.profile.loading import Spelling, literal, load_csv, load_sheet, name_of
from cotejar.agent.profile.sheet import Cells, Sheet, find_sheet
from cotejar.agent.profile.told import Mask, Profile, masked_under, shortened
from cotejar.core.errors import InputError
from cotejar.files.source import Source
from cotejar.files.table import ReadOptions, as_text
from cotejar.files.tables.delimited import layout_of
from cotejar.files.tables.header import is_value
from cotejar.files.tables.separators import split_lines
from cotejar.files.tables.workbook import opened_workbook, stored_lines

_MOST_COLUMNS, _MOST_SHEETS, _LONGEST_CELL = 60, 5, 60


def profile_csv(source: Source, mask: Mask, new_frame: Callable[[], str]) -> Profile:
    layout = layout_of(source, ReadOptions())
    top = [line.strip() for line in islice(source.lines(), 300) if line.strip()]
    is_one_column = not layout.separator or ("," not in top[0] and all(map(is_value, top[1:])))
    # A single column gets a separator that its cells don't hold.
    separator = "\t" if is_one_column and any("," in line for line in top) else layout.separator or ","
    rows = split_lines(source.lines(), separator, padded=layout.padded)
    try:
        sheet = find_sheet(islice(enumerate(rows, 1), layout.declared, None))
    except csv.Error:
        raise InputError(f"{source.name} has a quote that is never closed.") from None
    if sheet is None:
        return Profile(f"{source.name}: an empty file.")
    spelling = Spelling.of(sheet, separator)
    options: dict[str, object] = {"sep": separator} if separator != "," else {}
    if source.encoding != "utf-8":
        options["encoding"] = source.encoding
    if layout.padded:
        options["skipinitialspace"] = True
    mark = ", with a byte order mark" * source.start(3).startswith(b"\xef\xbb\xbf")
    heading = f"{source.name}: CSV, separator {literal(separator)}, encoding {source.encoding}{mark}"
    frame = new_frame()
    return Profile(
        _describe(heading, sheet, spelling, separator, mask),
        tuple(load_csv(frame, source.name, sheet, spelling, options)),
        tuple(_warnings(source.name, sheet, spelling)),
        "table",
        *_texts([sheet]),
    )


def profile_workbook(source: Source, mask: Mask, new_frame: Callable[[], str]) -> Profile:
    texts, loading, warnings, found = [], [], [], []
    with opened_workbook(source) as sheets:
        pages = (page for page in sheets if page.has_cells())
        for page in islice(pages, _MOST_SHEETS):
            if sheet := find_sheet(stored_lines(page)):
                found.append(sheet)
                spelling = Spelling.of(sheet, None)
                engine = "openpyxl" if source.name.lower().endswith((".xlsx", ".xlsm")) else "calamine"
                options: dict[str, object] = {"sheet_name": page.name, "engine": engine}
                heading = f"{source.name}: workbook, sheet {literal(page.name)}"
                texts.append(_describe(heading, sheet, spelling, ",", mask))
                frame = new_frame()
                loading += load_sheet(frame, source.name, sheet, spelling, options)
                warnings += _warnings(f"{source.name}, sheet {page.name!r}", sheet, spelling)
        if others := [page.name for page in pages]:
            texts.append(f"Its other sheets: {shortened(literal(others), 500)}")
    text = "\n".join(texts) or f"{source.name}: an empty workbook."
    return Profile(text, tuple(loading), tuple(warnings), "table", *_texts(found))


def _texts(sheets: list[Sheet]) -> tuple[tuple[tuple[str, tuple[str, ...]], ...], bool]:
    columns = (column for sheet in sheets for column in sheet.columns if column.texts)
    return tuple((one.name.strip(), one.texts) for one in columns), all(one.studied >= one.rows for one in sheets)


def _warnings(name: str, sheet: Sheet, spelling: Spelling) -> list[str]:
    doubts = [*spelling.assumptions]
    if mixed := [repr(shortened(column.name, 40)) for column in sheet.columns if column.kind == "mostly numbers"]:
        doubts.append(f"there is text among the numbers of {', '.join(mixed[:5])}; see how the program treats it")
    if sheet.notes:
        doubts.append(f"{sheet.notes} row(s) hold one cell or only dashes, and may be counted as data")
    if sheet.has_longer_rows:
        doubts.append("some rows have more cells than the header")
    return [f"{name}: {doubt}." for doubt in doubts]


def _describe(heading: str, sheet: Sheet, spelling: Spelling, separator: str, mask: Mask) -> str:
    facts = [f"{heading}, {sheet.rows} rows"]
    if sheet.skipped:
        facts.append(f"{sheet.skipped} rows of title or blank come first")
    notes = {
        "there is no header": sheet.header is None,
        "some rows are blank": sheet.has_blank_rows,
        "some rows have more cells than the header": sheet.has_longer_rows,
        "the header is repeated further down": sheet.repeats_header,
        f"{sheet.notes} of them are notes or rules": sheet.notes > 0,
        "a row of totals follows them": sheet.ends_in_total,
        f"the types are those of the first {sheet.studied} rows": sheet.studied < sheet.rows,
    }
    facts += [note for note, holds in notes.items() if holds]
    lines = ["; ".join(facts) + ". Columns:"]
    for index, column in enumerate(sheet.columns[:_MOST_COLUMNS]):
        lines.append(f"- {literal(shortened(name_of(column, index), 200))}: {_holds(column, spelling, mask)}")
    if len(sheet.columns) > _MOST_COLUMNS:
        lines.append(f"- and {len(sheet.columns) - _MOST_COLUMNS} more")
    shown = io.StringIO()
    rows = sheet.first_rows[: max(1, sheet.rows // 2)]
    csv.writer(shown, delimiter=separator, lineterminator="\n").writerows(_cells(row, sheet, mask) for row in rows)
    return "\n".join([*lines, *(["First rows:", shown.getvalue().rstrip("\n")] if rows else [])])


def _holds(column: Column, spelling: Spelling, mask: Mask) -> str:
    values = ", ".join(literal(_cell(value, column, mask)) for value in column.values)
    marks = " with a decimal comma" if column.signs and spelling.mark_of(column) == "," else ""
    order = "year" if column.order == "ymd" else "day" if spelling.is_day_first(column) else "month"
    kind = {
        "text": f"text, one of {values}" if values else "text",
        "codes": "digits to keep as text",
        "numbers": f"numbers{marks}",
        "amounts": f"numbers{marks}, with a unit or spaces",
        "mostly numbers": f"text; most are numbers{marks}, but not {values}",
        "dates": f"dates, {order} first",
        "empty": "empty",
    }[column.kind]
    return kind + f"; {column.blanks} blank" * (column.blanks > 0 and column.kind != "empty")


def _cells(row: Cells, sheet: Sheet, mask: Mask) -> Iterator[str]:
    return (_cell(cell, column, mask) for cell, column in zip(row, sheet.columns[:_MOST_COLUMNS], strict=False))


def _cell(cell: object, column: Column, mask: Mask) -> str:
    return shortened(masked_under(column.name, as_text(cell), mask), _LONGEST_CELL)
