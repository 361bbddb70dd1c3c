"""Excel's old workbooks. xlrd tells their formats, and keeps no room for the space up to a far cell."""

import io
from datetime import timedelta
from functools import partial
from typing import Any

from cotejar.files.source import Source
from cotejar.files.tables.cells import Cells, Merge, Sheet, code_format, shown, spread, time_or_span

_PAST_YEAR_9999 = 2_957_000


def xls_sheets(source: Source) -> list[Sheet]:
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
        Sheet(sheet.name, bool(sheet.visibility), partial(_has_cells, sheet), partial(_cells, sheet, source.name))
        for sheet in book.sheets()
    ]


def _has_cells(sheet: Any) -> bool:
    return any(value != "" for at in range(sheet.nrows) for value in sheet.row_values(at))


def _cells(sheet: Any, name: str) -> Cells:
    formats = sheet.book.format_map
    forms = [formats[xf.format_key].format_str or "" for xf in sheet.book.xf_list]
    rows = []
    for at in range(sheet.nrows):
        filled = ((column, cell) for column, cell in enumerate(sheet.row(at)) if cell.value != "")
        if row := {column: _value(cell, forms[cell.xf_index], sheet.book.datemode) for column, cell in filled}:
            rows.append((range(at + 1, at + 2), row))
    return spread(rows, [Merge(top + 1, end, left) for top, end, left, _ in sheet.merged_cells], name)


def _value(cell: Any, form: str, calendar: int) -> object:
    import xlrd

    if cell.ctype == xlrd.XL_CELL_DATE and (0 <= cell.value < 1 or "[h" in form.lower()):
        return time_or_span(timedelta(milliseconds=round(cell.value * 86_400_000)))
    if cell.ctype == xlrd.XL_CELL_DATE and 1 <= cell.value < _PAST_YEAR_9999:
        return xlrd.xldate_as_datetime(cell.value, calendar)
    if cell.ctype in (xlrd.XL_CELL_BOOLEAN, xlrd.XL_CELL_ERROR):
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else ""
    return shown(cell.value, code) if (code := code_format(form)) else cell.value
