"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from xml.parsers.expat import ExpatError

from cotejar.errors import InputError
from cotejar.inputs.stream import ZIP_FAULTS, InputFile
from cotejar.inputs.table import MAX_LINE, MEGABYTE, ReadOptions, Table, UnreadableInput, Warn, as_text
from cotejar.inputs.tables.cells import (
    InputSheet,
    MergedCell,
    NumberAsCode,
    SheetCells,
    code_format,
    shown,
    spread,
    time_or_span,
    too_many_cells,
)
from cotejar.inputs.tables.grid import Line, grid_table
from cotejar.inputs.tables.ods import CONTENT, ods_sheets
from cotejar.inputs.tables.xlsx import WORKBOOK, open_book, sheets_in, xlsx_sheets
from cotejar.inputs.texts import listing, matching
from cotejar.messages import tr

_PAST_YEAR_9999 = 2_957_000


def read_workbook(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    name = source.name
    with opened_workbook(source) as sheets:
        filled = [sheet for sheet in sheets if sheet.has_cells()]
        sheet = _named_sheet(sheets, options.sheet, name) if options.sheet else next(iter(filled), None)
        cells = sheet.cells() if sheet else SheetCells(iter(()))
    names = tuple(one.name for one in filled)
    if len(names) > 1 and not options.sheet:
        message = tr("{name}: only sheet {sheet!r} is read, not {others}. Choose another with --sheet.")
        warn(message.format(name=name, sheet=names[0], others=listing(names[1:])))
    how = tr("workbook, sheet {name!r}", name=sheet.name) if sheet else tr("workbook")
    table = grid_table(name, how, _as_shown(cells), options, warn)
    return replace(table, sheet=sheet.name if sheet else None, sheets=names)


def workbook_text(source: InputFile) -> str:
    """Every sheet that a person would see: a line for each row, with tabs between its cells."""
    with opened_workbook(source) as sheets:
        seen = [sheet for sheet in sheets if not sheet.is_hidden and sheet.has_cells()]
        lines, size = [], 0
        for sheet in seen:
            lines += ["", f"{sheet.name}:"] * (len(seen) > 1)
            for _, cells in _as_shown(sheet.cells()):
                if line := "\t".join(" ".join(as_text(value).split()) for value in cells).rstrip():
                    lines.append(line)
                if (size := size + len(line)) > MAX_LINE:
                    message = tr("{name} holds over {most} MB of text.")
                    raise InputError(message.format(name=source.name, most=MAX_LINE // MEGABYTE))
    return "\n".join(lines)


@contextmanager
def opened_workbook(source: InputFile) -> Iterator[list[InputSheet]]:
    """Its sheets, the hidden ones last."""
    from lxml.etree import LxmlError
    from python_calamine import CalamineError

    source.check_whole()
    name, members = source.name, {member.filename for member in source.members()}
    try:
        if CONTENT in members:
            sheets = ods_sheets(source)
        elif not members:
            sheets = _xls_sheets(source)
        else:
            sheets = xlsx_sheets(source) if WORKBOOK in members else sheets_in(open_book(source.file))
        yield sorted(sheets, key=lambda sheet: sheet.is_hidden)
    except InputError:
        raise
    except (CalamineError, ExpatError, LxmlError, LookupError, OverflowError, *ZIP_FAULTS) as error:
        if "limit" in str(error):
            raise too_many_cells(name) from None
        raise UnreadableInput(tr("{name} is damaged, has a password, or is not a workbook.", name=name)) from None


def _named_sheet(sheets: list[InputSheet], name: str, file: str) -> InputSheet:
    by_name = {sheet.name: sheet for sheet in sheets}
    found = matching(name, by_name)
    if len(found) != 1:
        message = tr("{file} has no sheet {name!r}. Its sheets are {names}.")
        raise InputError(message.format(file=file, name=name, names=listing(list(by_name))))
    return by_name[found[0]]


def stored_lines(sheet: InputSheet) -> Iterator[Line]:
    """As pandas would find them: from column A, with no regard to formats or merged cells."""
    for number, cells in sheet.cells().rows:
        yield number, [_plain(value.number if isinstance(value, NumberAsCode) else value) for value in cells]


def _as_shown(sheet: SheetCells) -> Iterator[Line]:
    """A merged cell's value holds for each of its rows, but makes no row of one that has nothing else."""
    waiting = sorted((merge for merge in sheet.merges if merge.bottom > merge.top), reverse=True)
    held: list[tuple[MergedCell, object]] = []
    for number, cells in sheet.rows:
        held = [(merge, value) for merge, value in held if number <= merge.bottom]
        for merge, value in held:
            cells[merge.column] = value
        while waiting and waiting[-1].top <= number:
            merge = waiting.pop()
            if merge.top == number and merge.column < len(cells):
                held.append((merge, cells[merge.column]))
        yield number, [_plain(value) for value in cells[sheet.first_column :]]


def _plain(value: object) -> object:
    """A workbook keeps every number as a float, and a day as its midnight."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, NumberAsCode):
        return value.text
    if isinstance(value, float) and value.is_integer():
        return int(Decimal(repr(value)))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value) if isinstance(value, date | time | timedelta) else value


def _xls_sheets(source: InputFile) -> list[InputSheet]:
    """xlrd tells the formats of Excel's old workbooks, and keeps no room for the space up to a far cell."""
    import xlrd

    source.file.seek(0)
    try:
        book = xlrd.open_workbook(
            file_contents=source.file.read(),
            logfile=io.StringIO(),
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,  # a fault in the container, which some exporters always make
        )
    except Exception as error:  # a damaged file can fail anywhere in the parser, with any error
        raise ValueError from error
    return [
        InputSheet(
            sheet.name, bool(sheet.visibility), partial(_xls_has_cells, sheet), partial(_xls_cells, sheet, source.name)
        )
        for sheet in book.sheets()
    ]


def _xls_has_cells(sheet: Any) -> bool:
    return any(value != "" for at in range(sheet.nrows) for value in sheet.row_values(at))


def _xls_cells(sheet: Any, name: str) -> SheetCells:
    formats = sheet.book.format_map
    forms = [formats[xf.format_key].format_str or "" for xf in sheet.book.xf_list]
    rows = []
    for at in range(sheet.nrows):
        filled = ((column, cell) for column, cell in enumerate(sheet.row(at)) if cell.value != "")
        if row := {column: _xls_value(cell, forms[cell.xf_index], sheet.book.datemode) for column, cell in filled}:
            rows.append((range(at + 1, at + 2), row))
    return spread(rows, [MergedCell(top + 1, end, left) for top, end, left, _ in sheet.merged_cells], name)


def _xls_value(cell: Any, form: str, calendar: int) -> object:
    import xlrd

    if cell.ctype == xlrd.XL_CELL_DATE and (0 <= cell.value < 1 or "[h" in form.lower()):
        return time_or_span(timedelta(milliseconds=round(cell.value * 86_400_000)))
    if cell.ctype == xlrd.XL_CELL_DATE and 1 <= cell.value < _PAST_YEAR_9999:
        return xlrd.xldate_as_datetime(cell.value, calendar)
    if cell.ctype in (xlrd.XL_CELL_BOOLEAN, xlrd.XL_CELL_ERROR):
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else ""
    return shown(cell.value, code) if (code := code_format(form)) else cell.value
