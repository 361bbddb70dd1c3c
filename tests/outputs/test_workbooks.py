import re
import zipfile
from datetime import datetime

import openpyxl
import pytest
import xlsxwriter
from openpyxl.styles import PatternFill
from python_calamine import CalamineWorkbook

from cotejar import InputError, StorageError
from cotejar.outputs.tables.workbook import package as sheet_xml
from tests.support.tables import column, load, outcome, rejects_path, save

pytestmark = pytest.mark.filterwarnings("ignore:.*extension is not supported")

FIELDS = "item:str, quantity:int, price:float, day:date"
HEADER = ["_id", "item", "quantity", "price", "day"]
# One pixel.
PICTURE = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010806000000"
    "1f15c4890000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


def order(name, item="tizas", quantity=3):
    return outcome(name, name, {"item": item, "quantity": quantity, "price": 1.5, "day": "2024-01-25"})


def add(out, *outcomes, **options):
    return save(out, *outcomes, fields=FIELDS, **options)


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def office_workbook(path, summary="=SUM(Pedidos[quantity])"):
    """What an office makes of a table in a month, in the XML that Excel itself writes."""
    with xlsxwriter.Workbook(path) as book:
        totals, sheet = book.add_worksheet("Resumen"), book.add_worksheet("Pedidos 2024")
        euros, day = book.add_format({"num_format": '#,##0.00 "€"'}), book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.merge_range("A1:G1", "Pedidos del colegio", book.add_format({"bold": True, "font_size": 16}))
        columns = [{"header": name} for name in HEADER]
        columns[0]["total_string"], columns[2]["total_function"] = "Total", "sum"
        columns[3]["format"], columns[4]["format"] = euros, day
        columns += [
            {"header": "importe", "formula": "=Pedidos[@[quantity]]*Pedidos[@[price]]", "format": euros},
            {"header": "estado"},
        ]
        rows = [["a", "tizas blancas", 3, 1.5, 45316], ["b", "gomas", 2, 0.25, 45317]]
        sheet.add_table("A3:G6", {"name": "Pedidos", "columns": columns, "data": rows, "total_row": True})
        sheet.write("G4", "servido")
        sheet.write("C5", 2, book.add_format({"bg_color": "yellow"}))
        sheet.write_comment("B4", "Las de siempre")
        sheet.write_url("J4", "https://example.com/", string="Proveedor")
        sheet.data_validation("G4:G500", {"validate": "list", "source": ["servido", "anulado"]})
        sheet.conditional_format("C4:C500", {"type": "data_bar", "data_bar_2010": True})
        sheet.set_column("A:G", 15)
        sheet.freeze_panes(3, 0)
        chart = book.add_chart({"type": "column"})
        chart.add_series({"values": "='Pedidos 2024'!$C$4:$C$5"})
        totals.insert_chart("C3", chart)
        (picture := path.with_suffix(".png")).write_bytes(PICTURE)
        totals.insert_image("A5", picture)
        totals.insert_textbox("A20", "Revisar los lunes")
        totals.add_sparkline("B1", {"range": "'Pedidos 2024'!C4:C5"})
        totals.write_formula("A1", summary)
        book.define_name("IVA", "=0.21")
    return path


def test_an_offices_workbook_loses_nothing(tmp_path):
    before = parts(out := office_workbook(tmp_path / "out.xlsx"))
    assert add(out, order("a"), order("c", "reglas", 5), order("d", "folios", 7)).added == 2
    after = parts(out)
    changed = {name for name in before if after[name] != before[name]}
    sheets = {f"xl/worksheets/sheet{n}.xml" for n in (1, 2)}
    assert changed == {*sheets, "xl/tables/table1.xml", "xl/styles.xml", "xl/workbook.xml"}
    summary = [one["xl/worksheets/sheet1.xml"].partition(b"\n")[2] for one in (before, after)]
    assert summary[1] == summary[0].replace(b"<v>0</v>", b"").replace(b' spans="1:1"', b"")
    old, new = (re.split(b"sheetData>", one["xl/worksheets/sheet2.xml"]) for one in (before, after))
    assert (new[2], new[1].startswith(old[1][: old[1].index(b'<row r="3"')])) == (old[2], True)
    assert old[1][old[1].index(b'<row r="4"') : old[1].index(b'<row r="6"')] in new[1]

    book = openpyxl.load_workbook(out)
    sheet, table = book["Pedidos 2024"], book["Pedidos 2024"].tables["Pedidos"]
    assert (table.ref, table.autoFilter.ref, table.column_names[-2:]) == ("A3:H8", "A3:H7", ["estado", "_key"])
    assert [cell.value for cell in sheet[6][:7]] == [
        *("c", "reglas", 5, 1.5, datetime(2024, 1, 25)),
        *(table.tableColumns[5].calculatedColumnFormula.attr_text.join(("=", "")), None),
    ]
    assert [cell.number_format for cell in sheet[7][3:6]] == ['#,##0.00 "€"', "dd/mm/yyyy", '#,##0.00 "€"']
    assert (sheet["C5"].fill.fill_type, sheet["C6"].fill.fill_type) == ("solid", None)
    assert (sheet["A8"].value, sheet["C8"].value) == ("Total", "=SUBTOTAL(109,[quantity])")
    assert (book.calculation.fullCalcOnLoad, sheet.column_dimensions["H"].hidden) == (True, True)
    assert add(out, order("c"), order("e")).added == 1
    assert parts(out)["xl/styles.xml"] == after["xl/styles.xml"]


def test_a_total_that_a_formula_points_at_is_not_moved(tmp_path, warnings):
    out = office_workbook(tmp_path / "out.xlsx", "='Pedidos 2024'!$C$6")
    add(out, order("c"), warn=warnings.append)
    sheet = openpyxl.load_workbook(out)["Pedidos 2024"]
    assert (sheet["A6"].value, sheet["A7"].value, sheet.tables["Pedidos"].ref) == ("Total", "c", "A3:H6")
    assert "under row 6" in warnings[0]


def table_with(path, more, **options):
    """A table in A1:E3, and what `more` puts near it."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("records")
        rows = [["a", "tizas", 3, 1.5, 45316], ["b", "gomas", 2, 0.25, 45317]]
        columns = [{"header": name} for name in HEADER]
        sheet.add_table(0, 0, 2 + bool(options), 4, {"name": "Pedidos", "columns": columns, "data": rows, **options})
        more(sheet)
    return path


# Each takes up rows 7 and 8.
UNDER = {
    "table": lambda sheet: sheet.add_table("A7:C8", {"name": "Precios", "data": [["x", 1, 2]]}),
    "wide table": lambda sheet: sheet.add_table("A7:H8", {"name": "Precios", "data": [range(8)]}),
    "merged note": lambda sheet: sheet.merge_range("B7:D8", "Revisado"),
    "empty merged cells": lambda sheet: sheet.merge_range("B7:D8", ""),
    "note": lambda sheet: sheet.write_column("A7", ["Revisado", "por Ana"]),
    "sum": lambda sheet: sheet.write_column("C7", ["=SUM(Pedidos[quantity])", "=SUM(C2:C3)"]),
    "list": lambda sheet: [sheet.write_row(row, 0, ["x", "y", 1, 2, 3]) for row in (6, 7)],
}


@pytest.mark.parametrize("totals", [{}, {"total_row": True}])
@pytest.mark.parametrize("thing", UNDER)
def test_a_table_grows_only_as_far_as_what_stands_under_it(tmp_path, warnings, thing, totals):
    def under(sheet):
        cells = [[cell.value for cell in row] for row in sheet["A7:E8"]]
        return cells, str(sheet.merged_cells), [table.ref for table in sheet.tables.values()][1:]

    out = table_with(tmp_path / "out.xlsx", UNDER[thing], **totals)
    before = under(openpyxl.load_workbook(out).active)
    add(out, order("c"), warn=warnings.append)
    assert [warning.split()[4] for warning in warnings] == ["C2:C3"] * (thing == "sum")
    warnings.clear()
    for day in ("def", "ghi"):
        assert add(out, *map(order, f"c{day}"), warn=warnings.append).added == 3
    sheet = openpyxl.load_workbook(out).active
    ids = [cell.value for cell in sheet["A"]]
    assert (under(sheet), ids[3], [one for one in ids[8:] if one]) == (before, "c", list("defghi"))
    assert sheet.tables["Pedidos"].ref == f"A1:F{4 + len(totals)}"
    assert sheet.column_dimensions["F"].hidden == (thing != "wide table")
    assert ["'Pedidos' has no room to grow" in warning for warning in warnings] == [True, True]


def test_a_table_grows_past_what_stands_beside_it(tmp_path, warnings):
    def beside(sheet):
        sheet.add_table("F1:G9", {"name": "Precios", "data": [["x", 1]] * 8})
        sheet.merge_range("H2:H9", "")

    add(out := table_with(tmp_path / "out.xlsx", beside), order("c"), warn=warnings.append)
    sheet = openpyxl.load_workbook(out).active
    assert [table.ref for table in sheet.tables.values()] == ["A1:E4", "F1:G9"]
    assert (sheet["A4"].value, sheet["F4"].value, sheet["I1"].value, warnings) == ("c", "x", "_key", [])


def test_new_rows_never_fall_in_merged_cells(tmp_path):
    add(out := tmp_path / "out.xlsx", order("a"))
    edited(out, lambda book: book.active.merge_cells("A4:C5"))
    add(out, order("b"), order("c"))
    assert column(out, "_id") == ["a", None, None, None, "b", "c"]
    assert openpyxl.load_workbook(out).active.auto_filter.ref == "A1:F2"


@pytest.mark.parametrize(
    ("sheet", "formula", "is_short"),
    [
        ("records", "=SUM(C2:C3)", True),
        ("Resumen", "=SUM(records!$C$2:$C$3)", True),
        ("records", "=SUM(C2:C99)+SUM(Resumen!C2:C3)", False),
        ("Resumen", "=SUM(C2:C3)+SUM(records!C:C)", False),
    ],
)
def test_a_total_that_stops_short_of_the_new_rows_is_named(tmp_path, warnings, sheet, formula, is_short):
    add(out := tmp_path / "out.xlsx", order("a"), order("b"))
    edited(out, lambda book: (book.create_sheet("Resumen"), book[sheet].cell(1, 10, formula)))
    add(out, order("c"), warn=warnings.append)
    assert ["leaves out new rows" in warning for warning in warnings] == [True] * is_short


def test_an_array_formula_is_filled_down_as_one(tmp_path):
    with xlsxwriter.Workbook(out := tmp_path / "out.xlsx") as book:
        sheet = book.add_worksheet("records")
        columns = [*({"header": name} for name in HEADER), {"header": "importe", "formula": "=SUM(C2:D2*2)"}]
        sheet.add_table("A1:F3", {"columns": columns, "data": [["a", "tizas", 3, 1.5]], "total_row": True})
        sheet.write_array_formula("F2", "{=SUM(C2:D2*2)}")
        sheet.write_array_formula("F3", "{=SUM(C:C*2)}")
    add(out, order("c"))
    formulas = [cell.value for cell in openpyxl.load_workbook(out).active["F"][2:]]
    assert [(one.ref, one.text) for one in formulas] == [("F3", "=SUM(C3:D3*2)"), ("F4", "=SUM(C:C*2)")]


def test_only_the_stored_results_that_new_rows_could_make_false_are_dropped(tmp_path):
    local = ["=C{0}*D{0}", "=SUM(C{0}:D{0})+LOG10(D{0})", '=IF(B{0}="A1:A9",VLOOKUP(B{0},Precios!$A:$B,2,0))']
    wider = ["=SUM(C:C)", "=SUM($C$2:$C$99)", "=C{0}/$J$1", "=Resumen!A1", "=Vendido", "=COUNT(records!C:C)"]
    with xlsxwriter.Workbook(out := tmp_path / "out.xlsx") as book:
        sheet = book.add_worksheet("records")
        sheet.write_row(0, 0, HEADER)
        for row, formula in enumerate([*local, *wider], 1):
            sheet.write(row, 0, str(row))
            sheet.write_formula(row, 5, formula.format(row + 1), value=7)
        book.define_name("Vendido", "=records!$C:$C")
        for name, formula in [("Precios", "=B1*2"), ("Informe", "=Resumen!A1"), ("Resumen", "=SUM(Vendido)")]:
            book.add_worksheet(name).write_formula("A1", formula, value=7)
    add(out, order("a"))
    sheet, *others = openpyxl.load_workbook(out, data_only=True)
    assert [cell.value for cell in sheet["F"][1:-1]] == [7] * len(local) + [None] * len(wider)
    assert [other["A1"].value for other in others] == [7, None, None]


def test_a_format_that_libreoffice_calls_general_is_not_taken_for_a_dates(tmp_path):
    with xlsxwriter.Workbook(out := tmp_path / "out.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.set_column("A:E", 12, book.add_format({"num_format": "GENERAL"}))
    add(out, order("a"))
    assert column(out, "day") == [datetime(2024, 1, 25)]


def edited(out, change):
    book = openpyxl.load_workbook(out)
    change(book)
    book.save(out)


def test_new_rows_go_beside_formulas_that_wait_for_them_but_not_beside_a_note(tmp_path):
    add(out := tmp_path / "out.xlsx", order("a"))

    def change(book):
        book.active["G1"], book.active["H3"] = "importe", "pagado"
        book.active["K4"], book.active["K9"] = "IVA", "Notas"
        for number in range(2, 50):
            book.active[f"G{number}"] = f"=C{number}*D{number}"
        book.active["B5"].fill = PatternFill("solid", "FF0000")

    edited(out, change)
    add(out, order("b"), order("c"))
    sheet = openpyxl.load_workbook(out).active
    assert [cell.value for cell in sheet["A"][:6]] == ["_id", "a", None, "b", "c", None]
    assert (sheet["G5"].value, sheet["G49"].value, sheet["B5"].fill.fill_type) == ("=C5*D5", "=C49*D49", "solid")
    assert (sheet.auto_filter.ref, sheet["K4"].value, sheet["K9"].value) == ("A1:F5", "IVA", "Notas")


def test_a_number_is_not_shown_as_what_stood_above_it(tmp_path):
    for name, value in (("a", 2), ("b", 2.5), ("c", "2024-01-25"), ("d", 3.5)):
        add(out := tmp_path / "out.xlsx", outcome(name, name, {"item": "x"}, sent=value), kept=["sent"])
    assert [cell.number_format for cell in openpyxl.load_workbook(out).active["F"][1:]] == [
        *("0", "General", "mm-dd-yy", "General")
    ]


def test_a_row_that_was_moved_to_another_sheet_is_still_there(tmp_path):
    add(out := tmp_path / "out.xlsx", order("a"), order("b"))

    def change(book):
        done = book.create_sheet("Servidos")
        for row in list(book.active.values)[:2]:
            done.append(row)
        book.active.delete_rows(2, 2)

    edited(out, change)
    assert (add(out, order("a"), order("b")).already_there, column(out, "_id")) == (1, ["b"])


def test_a_reject_leaves_a_gap_where_a_formula_could_point_past_it(tmp_path):
    add(out := tmp_path / "out.xlsx", outcome("a", "hola"), outcome("b", "adiós"))
    edited(rejects_path(out), lambda book: book.create_sheet("Mío").cell(1, 1, "=records!B3"))
    add(out, order("a"))
    assert column(rejects_path(out), "text") == [None, "adiós"]


def test_a_sheet_is_added_or_an_empty_one_used(tmp_path):
    openpyxl.Workbook().save(out := tmp_path / "out.xlsx")
    add(out, order("a"))
    for _ in range(2):
        add(out, order("a"), order("b"), table="Año & más")
    book = CalamineWorkbook.from_path(out)
    assert book.sheet_names == ["Sheet", "Año & más"]
    assert [[row[0] for row in book.get_sheet_by_index(n).to_python()] for n in (0, 1)] == [
        ["_id", "a"],
        ["_id", "a", "b"],
    ]
    with pytest.raises(InputError, match="can't name a sheet"):
        add(out, order("a"), table="1/2")


def test_added_cells_are_text_exactly_as_given(tmp_path, warnings):
    values = ["=1+1", " a\x00\r\n_x0041_ <&> ", "007", "2024-01-25", "ab😀" * 10_000]
    add(out := tmp_path / "out.xlsx", order("first"))
    add(out, *(order(str(n), value) for n, value in enumerate(values)), warn=warnings.append)
    book = CalamineWorkbook.from_path(out)
    *short, long = [row[1] for row in book.get_sheet_by_index(0).to_python()[2:]]
    assert (short, long.endswith("'long values', record 6]")) == (values[:-1], True)
    assert "".join(row[3] for row in book.get_sheet_by_name("long values").to_python()[1:]) == values[-1]
    assert openpyxl.load_workbook(out).active["B3"].data_type == "s"


def test_the_calendar_of_old_macs_and_xml_with_prefixes(tmp_path):
    with xlsxwriter.Workbook(out := tmp_path / "out.xlsx", {"date_1904": True}) as book:
        book.add_worksheet().write_row(0, 0, HEADER)
    content = parts(out)
    sheet = re.sub(rb"<(/?)(\w)", rb"<\1x:\2", content["xl/worksheets/sheet1.xml"]).replace(b"xmlns=", b"xmlns:x=")
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in (content | {"xl/worksheets/sheet1.xml": re.sub(rb' r="\w+"', b"", sheet)}).items():
            archive.writestr(name, data)
    add(out, order("a"))
    assert [(row["_id"], row["day"]) for row in load(out)] == [("a", datetime(2024, 1, 25))]


def test_a_full_sheet_is_refused_whole(tmp_path):
    add(out := tmp_path / "out.xlsx", order("a"))
    edited(out, lambda book: book.active.cell(1_048_575, 1, "z"))
    before = out.read_bytes()
    with pytest.raises(StorageError, match="no room for more rows"):
        add(out, order("b"), order("c"))
    assert out.read_bytes() == before


@pytest.mark.parametrize("append", [False, True])
def test_dates_and_numbers_are_real(tmp_path, append):
    kinds = {"day": {"type": "string", "format": "date"}, "at": {"type": "string", "format": "date-time"}}
    kinds |= {"money": {"type": "number"}, "code": {"type": "string"}}
    options = {"fields": {"type": "object", "properties": kinds}, "kept": ["sent"], "with_text": True}
    record = {"day": "2024-01-25", "at": "2024-01-25T10:30:00+01:00", "money": 12.5, "code": "2024-01-25"}
    save(out := tmp_path / "out.xlsx", outcome("old", "x", {"day": "1850-01-01"}), **options)
    save(out, outcome("a", "Hola", record, sent="2024-01-24"), append=append, **options)
    *old, row = load(out)
    assert [row[name] for name in (*record, "sent", "_text")] == [
        *(datetime(2024, 1, 25), datetime(2024, 1, 25, 10, 30), 12.5, "2024-01-25", datetime(2024, 1, 24), "Hola")
    ]
    assert [one["day"] for one in old] == ["1850-01-01"] * append
    formats = [cell.number_format for cell in openpyxl.load_workbook(out).active[2 + append][2:5]]
    assert formats == ['yyyy-mm-dd hh:mm:ss "+0100"', "General", "@"]


def rewritten(out, change):
    content = parts(out)
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, change(data) if re.search("worksheets/|sharedStrings", name) else data)


SPELLINGS = {
    "plain": lambda xml: xml,
    "prefixes": lambda xml: re.sub(rb"<(/?)(\w)", rb"<\1x:\2", xml).replace(b"xmlns=", b"xmlns:x="),
    "no addresses": lambda xml: re.sub(rb' r="\w+"', b"", xml),
    "indented": lambda xml: re.sub(rb"<(row|c|si)\b", rb"\n  <\1", xml),
    "comments": lambda xml: re.sub(rb"<(row|si)\b", rb"<!-- <row/><si/> --><\1", xml),
    "cdata": lambda xml: xml.replace(b"&lt;row&gt;&lt;si&gt;", b"<![CDATA[<row><si>]]>"),
}


@pytest.mark.parametrize("shares_strings", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_long_sheet_is_read_and_copied_however_its_xml_is_spelled(tmp_path, monkeypatch, spelling, shares_strings):
    monkeypatch.setattr(sheet_xml, "_CHUNK", 1500)
    names = [f"{n}{['', ' & ñ', '_x0041_', '<row><si>'][n % 4]}" for n in range(70)]
    add(out := tmp_path / "out.xlsx", *map(order, names))
    rows = CalamineWorkbook.from_path(out).get_sheet_by_index(0).to_python()
    with xlsxwriter.Workbook(out, {"constant_memory": not shares_strings}) as book:
        sheet, euros = book.add_worksheet(), book.add_format({"num_format": '0.00 "€"'})
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
            sheet.write(number, 3, "" if number > 30 else row[3], euros)
            if number == 40:
                sheet.write_formula(number, 6, "=SUM(C:C)", value=7)
    rewritten(out, SPELLINGS[spelling])
    saved = add(out, *map(order, [*names, "new"]))
    assert (saved.added, saved.already_there, saved.duplicates) == (1, 70, 0)
    sheet = openpyxl.load_workbook(out, data_only=True).active
    assert [cell.value for cell in sheet["F"][:-1]] == [row[5] for row in rows]
    assert (sheet["A72"].value, sheet["D72"].number_format, sheet["G41"].value) == ("new", '0.00 "€"', None)


def test_results_go_stale_along_a_chain_of_sheets_and_their_tables(tmp_path):
    with xlsxwriter.Workbook(out := tmp_path / "out.xlsx") as book:
        book.add_worksheet("records").write_row(0, 0, HEADER)
        chain = {"Mes 1": "=SUM(Meses[a])", "Mes 2": "='l''any'!A1", "l'any": "=SUM(RECORDS!C:C)", "Mes": "=1+1"}
        for name, formula in (chain | {"Otro": "=Mes!A1"}).items():
            book.add_worksheet(name).write_formula("A1", formula, value=7)
        book.get_worksheet_by_name("Mes 2").add_table("C1:C2", {"name": "Meses", "columns": [{"header": "a"}]})
    add(out, order("a"))
    _, *others = openpyxl.load_workbook(out, data_only=True)
    assert [other["A1"].value for other in others] == [None, None, None, 7, 7]


@pytest.mark.parametrize("damage", [b"<v>9999</v>", b"<v>x</v>", b"<v>1</w>"])
def test_a_damaged_cell_far_down_is_refused_in_plain_words(tmp_path, damage):
    add(out := tmp_path / "out.xlsx", *(order(str(n)) for n in range(60)))
    rewritten(out, lambda xml: re.sub(rb'(<c r="A60").*?</c>', rb'\1 t="s">%b</c>' % damage, xml))
    with pytest.raises(InputError, match="Can't add to"):
        add(out, order("new"))


@pytest.mark.parametrize("address", [b"1", b"XFE1"])
def test_a_cell_with_a_damaged_address_is_refused_in_plain_words(tmp_path, address):
    add(out := tmp_path / "out.xlsx", order("a"))
    rewritten(out, lambda xml: xml.replace(b'<c r="B1"', b'<c r="%b"' % address))
    with pytest.raises(InputError, match="is damaged"):
        add(out, order("new"))
