import zipfile
from datetime import date, datetime

import openpyxl
import pytest
import xlwt

from cotejar import InputError


@pytest.fixture
def workbook(tmp_path):
    def workbook(name="a.xlsx", hidden=(), **sheets):
        book = openpyxl.Workbook()  # its own first sheet stays empty
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / name)
        return tmp_path / name

    return workbook


def test_numbers_and_dates_read_as_they_show(workbook, read):
    rows = [["id", "día", "text"], [7, datetime(2024, 2, 1), "tizas"], ["007", datetime(2024, 2, 2, 9, 30), 12]]
    texts = read(workbook(Hoja=rows), id_column="ID", date_column="dia", keep_columns=("id", "día"))
    assert [(text.id, text.text, text.reference_date, text.kept) for text in texts] == [
        ("7", "tizas", date(2024, 2, 1), {"id": 7, "día": "2024-02-01"}),
        ("007", "12", date(2024, 2, 2), {"id": "007", "día": "2024-02-02 09:30:00"}),
    ]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_a_table_away_from_the_corner(workbook, read, name):
    rows = [[], [None, "Pedidos de enero"], [], [None, "id", "Mensaje"], [None, 1, "tizas"], [], [None, 2, None]]
    texts = read(workbook(name, Hoja=rows))
    assert [(text.id, text.text) for text in texts] == [(f"{name}:5", "tizas"), (f"{name}:7", "")]


def test_sheets(workbook, messages, warnings):
    path = workbook(hidden=["Listas"], Listas=[["x"]], Enero=[["text"], ["tizas"]], Año=[["text"], ["gomas"]], Nada=[])
    assert messages(path) == ["tizas"]
    assert messages(path, sheet="ano") == ["gomas"]
    assert warnings == ["a.xlsx: only sheet 'Enero' is read, not 'Año', 'Listas'. Choose another with --sheet."]
    with pytest.raises(InputError, match=r"no sheet 'Marzo'.*'Enero'"):
        messages(path, sheet="Marzo")


def test_a_workbook_with_nothing_in_it(workbook, read, warnings):
    assert read(workbook()) == []
    assert warnings == ["a.xlsx holds no messages."]


def test_open_document(tmp_path, messages):
    rows = "".join(
        f'<table:table-row><table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
        "</table:table-row>"
        for text in ("texto", "3 lápices")
    )
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="A">{rows}</table:table></office:body>')
    assert messages(path) == ["3 lápices"]


def edited(path, change):
    book = openpyxl.load_workbook(path)
    change(book["Hoja"])
    book.save(path)
    return path


@pytest.mark.parametrize("far", [None, "XFD5000", "Z1048576", "XFD1048576"])
def test_merged_cells_and_codes_are_read_as_they_show_however_far_a_stray_cell_lies(workbook, read, far):
    def change(sheet):
        for cells in ("A1:C1", "B3:B5", "A5:A6", "C5:C6"):
            sheet.merge_cells(cells)
        sheet["A3"].number_format, sheet["A5"].number_format = "00000", '"F-"000\\-00'
        sheet["A4"].number_format = "0.00"
        if far:
            sheet[far] = " "

    rows = [["Pedidos"], ["id", "cliente", "text"], [42, "Ana", "tizas"], [7, None, "gomas"], [1234, None, "reglas"]]
    path = edited(workbook(Hoja=[*rows, [], [8, None, "folios"]]), change)
    assert [
        (text.id, text.kept["cliente"], text.text) for text in read(path, id_column="id", keep_columns=("cliente",))
    ] == [
        ("00042", "Ana", "tizas"),
        ("7", "Ana", "gomas"),
        ("F-012-34", "Ana", "reglas"),
        ("8", "", "folios"),
    ]


def test_a_far_cell_keeps_its_row_and_harms_no_other_sheet(workbook, read, messages):
    def change(sheet):
        sheet["A1048576"], sheet["XFD1048576"] = "reglas", "x"

    path = edited(workbook(Otra=[["text"], ["tizas"]], Hoja=[["text"], ["gomas"]]), change)
    assert messages(path) == ["tizas"]
    assert [(text.id, text.text) for text in read(path, sheet="Hoja")] == [
        ("a.xlsx:2", "gomas"),
        ("a.xlsx:1048576", "reglas"),
    ]


def test_cells_strewn_over_a_whole_sheet_are_refused(workbook, read):
    path = edited(workbook(Hoja=[]), lambda sheet: [sheet.cell(at, at, 1) for at in range(1, 5000)])
    with pytest.raises(InputError, match="spans too many cells"):
        read(path)


def test_open_document_with_merged_cells_codes_and_a_far_cell(tmp_path, read):
    def cell(shown, attributes=""):
        return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"

    noted = (
        "<table:table-cell><office:annotation><text:p>ojo</text:p></office:annotation><text:p>4<text:s/>gomas</text:p>"
    )
    rows = [
        cell("id") + cell("día") + cell("text"),
        cell("00042", 'office:value="42"')
        + cell("2/3/26", 'office:date-value="2026-03-02" table:number-rows-spanned="2"')
        + cell("tizas<office:annotation><text:p>ojo</text:p></office:annotation>"),
        cell("7,00", 'office:value="7"') + f"<table:covered-table-cell/>{noted}</table:table-cell>",
    ]
    far = '<table:table-row table:number-rows-repeated="1000000"/><table:table-row>'
    far += f'<table:table-cell table:number-columns-repeated="16000"/>{cell("<text:s/>")}</table:table-row>'
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows) + far
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", f'<office:body><table:table table:name="A">{table}</table:table></office:body>')
    assert [(text.id, text.reference_date, text.text) for text in read(path, id_column="id", date_column="día")] == [
        ("00042", date(2026, 3, 2), "tizas"),
        ("7", date(2026, 3, 2), "4 gomas"),
    ]


def test_an_old_workbook_with_merged_cells_codes_dates_and_a_far_cell(tmp_path, read):
    sheet = (book := xlwt.Workbook()).add_sheet("Hoja")
    for row, values in enumerate([["id", None, "día", "text"], [None, None, None, "tizas"], [7, None, True, "gomas"]]):
        for column, value in enumerate(values):
            if value is not None:
                sheet.write(row, column, value)
    sheet.write(0, 1, "quién")
    sheet.write(1, 0, 42, xlwt.easyxf(num_format_str="00000"))
    sheet.write(1, 2, date(2026, 3, 2), xlwt.easyxf(num_format_str="dd/mm/yyyy"))
    sheet.write_merge(1, 2, 1, 1, "Ana")
    sheet.write(65535, 255, " ")
    book.save(path := tmp_path / "a.xls")
    assert [(text.id, *text.kept.values()) for text in read(path, id_column="id", keep_columns=("quién", "día"))] == [
        ("00042", "Ana", "2026-03-02"),
        ("7", "Ana", True),
    ]
