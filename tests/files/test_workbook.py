import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from cotejar.core.errors import InputError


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
