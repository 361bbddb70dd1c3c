"""The values in an .xlsx or .xlsb workbook."""

from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from cotejar.files.tables.cells import Cells, Sheet

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


def open_book(file: BinaryIO) -> "CalamineWorkbook":
    from python_calamine import CalamineWorkbook

    file.seek(0)
    return CalamineWorkbook.from_filelike(file)


def sheets_in(book: "CalamineWorkbook") -> list[Sheet]:
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum

    def has_cells(name: str) -> bool:
        try:
            return book.get_sheet_by_name(name).start is not None
        except CalamineError:  # which matters only if this sheet is read
            return True

    def cells(name: str) -> Cells:
        return cells_of(book.get_sheet_by_name(name))

    return [
        Sheet(one.name, one.visible != SheetVisibleEnum.Visible, partial(has_cells, one.name), partial(cells, one.name))
        for one in book.sheets_metadata
        if one.typ == SheetTypeEnum.WorkSheet
    ]


def cells_of(sheet: "CalamineSheet") -> Cells:
    if sheet.start is None:
        return Cells(iter(()))
    width = sheet.start[1] + sheet.width
    filled = ((number, row) for number, row in enumerate(sheet.iter_rows(), 1) if row.count("") < len(row))
    return Cells(((number, [*[""] * (width - len(row)), *row]) for number, row in filled), sheet.start[1])
