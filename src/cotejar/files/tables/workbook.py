"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

from cotejar.core.errors import InputError
from cotejar.files.columns import listing, matching
from cotejar.files.source import Source
from cotejar.files.table import ReadOptions, Table, Warn
from cotejar.files.tables.grid import Line, grid_table

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


def read_workbook(source: Source, options: ReadOptions, warn: Warn) -> Table:
    with opened_workbook(source) as book:
        sheet = _named_sheet(book, options.sheet, source.name) if options.sheet else _first_sheet(book, source, warn)
    how = f"workbook, sheet {sheet.name!r}" if sheet else "workbook"
    return grid_table(source.name, how, sheet_lines(sheet), options, warn)


@contextmanager
def opened_workbook(source: Source) -> Iterator["CalamineWorkbook"]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    source.check_whole()
    try:
        with CalamineWorkbook.from_filelike(source.file) as book:
            yield book
    except PasswordError:
        raise InputError(f"{source.name} has a password. Save a copy without it.") from None
    except CalamineError as error:
        if "limit" in str(error):
            raise InputError(f"{source.name} spans too many cells. Delete stray cells far from the table.") from None
        raise InputError(f"{source.name} is damaged, has a password, or is not a workbook.") from None


def _named_sheet(book: "CalamineWorkbook", name: str, file: str) -> "CalamineSheet":
    found = matching(name, book.sheet_names)
    if len(found) != 1:
        raise InputError(f"{file} has no sheet {name!r}. Its sheets are {listing(book.sheet_names)}.")
    return book.get_sheet_by_name(found[0])


def sheets_with_cells(book: "CalamineWorkbook") -> Iterator["CalamineSheet"]:
    """Hidden ones come last."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    listed = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    listed.sort(key=lambda about: about.visible != SheetVisibleEnum.Visible)
    return (sheet for about in listed if (sheet := book.get_sheet_by_name(about.name)).start is not None)


def _first_sheet(book: "CalamineWorkbook", source: Source, warn: Warn) -> "CalamineSheet | None":
    sheets = sheets_with_cells(book)
    first = next(sheets, None)
    unread = [sheet.name for sheet in sheets]
    if first and unread:
        warn(f"{source.name}: only sheet {first.name!r} is read, not {listing(unread)}. Choose another with --sheet.")
    return first


def sheet_lines(sheet: "CalamineSheet | None", *, from_first_column: bool = False) -> Iterator[Line]:
    if sheet is not None and sheet.start is not None:
        width = sheet.start[1] + sheet.width if from_first_column else 0
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, [""] * (width - len(cells)) + [_plain(value) for value in cells]


def _plain(value: object) -> object:
    """A workbook keeps every number as a float, and a day as its midnight."""
    if isinstance(value, float) and value.is_integer():
        return int(Decimal(repr(value)))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date | time | timedelta):
        return str(value)
    return value.replace("\r\n", "\n") if isinstance(value, str) else value
