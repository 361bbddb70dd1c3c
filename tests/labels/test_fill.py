import csv
import random
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, timedelta

import openpyxl
import pandas
import polars
import pytest
import xlsxwriter
import xlwt
from openpyxl.styles import Font
from python_calamine import CalamineWorkbook

import cotejar
from tests.support.cli import cotejar as command
from tests.support.lessons import labelled

HEADER = ["Nº", "Mensaje", "Artículo", "Cantidad", "Urgente"]
TAUGHT = 70
PAIRS = labelled(TAUGHT + 40)


def cells_of(record):
    return [record["item"], record["quantity"], "sí" if record["urgent"] else "no"] if record else [None] * 3


def half_filled(taught=TAUGHT):
    return [[at, text, *cells_of(record if at < taught else None)] for at, (text, record) in enumerate(PAIRS)]


def save(path, rows):
    with path.open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


def rows_in(path):
    with path.open(encoding="cp1252", newline="") as file:
        return list(csv.reader(file, delimiter=";"))


def test_a_workbook_is_finished_and_keeps_what_people_made(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Pedidos del curso, para la secretaría del centro"])
    sheet = book.create_sheet("Marzo")
    for row in (["Pedidos de marzo"], [], [*HEADER, "Doble"]):
        sheet.append(row)
    for number, row in enumerate(half_filled(), 4):
        sheet.append([*row, f'=IF(D{number}="","",D{number}*2)'])
        sheet.cell(number, 4).number_format, sheet.cell(number, 3).font = "0.0", Font(italic=True)
    last = sheet.max_row
    sheet.cell(last, 4).value = "=1+1"
    sheet.auto_filter.ref = f"A3:F{last}"
    sheet.append([None, "Total", None, f"=SUM(D4:D{last})"])
    book.save(path := tmp_path / "pedidos.xlsx")
    before = path.read_bytes()

    done = command("fill", path, "--json").json
    assert (done["fields"], done["sheet"]) == ("Artículo:str, Cantidad:int, Urgente:bool", "Marzo")
    assert path.read_bytes() == before
    new = openpyxl.load_workbook(tmp_path / "pedidos.filled.xlsx")["Marzo"]
    assert [cell.value for cell in new[3]][-2:] == ["_status", "_review"]
    assert new.auto_filter.ref == f"A3:H{last}"
    for cell in (cell for row in sheet.iter_rows() for cell in row):
        now = new[cell.coordinate]
        assert (now.number_format, now.font.i) == (cell.number_format, cell.font.i)
        assert cell.value in (None, now.value)
    rows = [*new.iter_rows(4, last - 1, values_only=True)]
    for row, (_, record) in zip(rows[TAUGHT:], PAIRS[TAUGHT:], strict=False):
        assert row[6] in ("review", "filled" if record else "no_record")
        assert all(cell in (None, right) for cell, right in zip(row[2:5], cells_of(record), strict=True))
    assert done["filled"] >= 25
    assert not any(row[6] for row in rows[:TAUGHT] if row[2])


def test_a_second_run_learns_from_people_and_not_from_itself(tmp_path):
    first = cotejar.fill(save(tmp_path / "a.csv", [HEADER, *half_filled()]))
    rows = rows_in(first.output)
    corrected, confirmed, emptied = [row for row in rows if row[5] == "filled"][:3]
    corrected[2], confirmed[5], emptied[4] = "otra cosa", "", ""
    second = cotejar.fill(save(first.output, rows), output=first.output)
    # An emptied cell is left so, though it teaches nothing.
    assert (second.taught, second.fields) == (first.taught + 2, first.fields)
    after = {row[0]: row for row in rows_in(first.output)}
    assert [after[row[0]][:5] for row in (corrected, confirmed, emptied)] == [corrected[:5], confirmed[:5], emptied[:5]]
    assert after[confirmed[0]][5] == ""

    changed = first.output.read_bytes()
    cotejar.fill(tmp_path / "a.csv")
    assert (tmp_path / "a.filled.old1.csv").read_bytes() == changed


def test_a_column_that_is_begun_after_the_first_run_is_filled_in_the_second(tmp_path):
    right = [row for row in half_filled(len(PAIRS)) if row[2]][:60]
    rows = [[*row[:3], ""] if at < 40 else [*row[:2], "", ""] for at, row in enumerate(right)]
    header, *rows = rows_in(cotejar.fill(save(tmp_path / "a.csv", [HEADER[:4], *rows])).output)
    for row, done in zip(rows[:35], right, strict=False):
        row[3] = done[3]
    second = cotejar.fill(save(tmp_path / "b.csv", [header, *rows]), keep_doubtful=True)
    assert [row[3] for row in rows_in(second.output)[1:]] == [str(row[3]) for row in right]


def test_a_correction_of_only_the_hour_or_the_currency_stays(tmp_path):
    rows = [["Mensaje", "Cita", "Señal"]]
    for at in range(36):
        day, hour, amount = f"{date(2026, 3, 13) + timedelta(at % 15):%d/%m/%Y}", f"{at % 9 + 10}:30", f"{at + 20} €"
        rows.append([f"Iré el {day} a las {hour} y dejo {amount}.", *([f"{day} {hour}", amount] * (at < 32))])
    rows = rows_in(output := cotejar.fill(save(tmp_path / "a.csv", rows), keep_doubtful=True).output)
    assert rows[-1][1:3] == ["18/03/2026 18:30", "55 €"]
    rows[-1][1:3] = corrected = ["18/03/2026 19:30", "55 $"]
    assert rows_in(cotejar.fill(save(output, rows), keep_doubtful=True).output)[-1][1:3] == corrected


def test_on_another_machine_no_value_changes(tmp_path, monkeypatch):
    first = cotejar.fill(save(tmp_path / "a.csv", [HEADER, *half_filled()]))
    rows = rows_in(first.output)
    next(row for row in rows if row[5] == "filled")[3] = "999"
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    second = cotejar.fill(save(first.output, rows))
    assert second.taught == first.taught
    for old, new in zip(rows, rows_in(second.output), strict=True):
        assert all(cell in ("", now) for cell, now in zip(old[:5], new, strict=False))


def test_doubtful_guesses_are_named_and_on_request_written_in_colour(tmp_path):
    book = openpyxl.Workbook()
    for row in [HEADER, *half_filled(30)[:45]]:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    number, record = next((at + 2, one) for at, (_, one) in enumerate(PAIRS) if at >= 30 and one)

    def row_of(**options):
        return openpyxl.load_workbook(cotejar.fill(path, min_confidence=1, output=path, **options).output).active[
            number
        ]

    kept = row_of(keep_doubtful=True)
    assert (kept[3].value, kept[3].fill.fill_type, kept[1].fill.fill_type) == (record["quantity"], "solid", None)
    plain = row_of()
    assert (plain[3].value, plain[3].fill.fill_type, plain[5].value) == (None, None, "review")
    assert f"Cantidad: {record['quantity']}?" in plain[6].value


def test_dates_and_amounts_are_written_as_the_sheet_writes_them(tmp_path):
    chance, rows, right = random.Random(1), [["Recibido", "Mensaje", "Pago", "Importe", "Cliente"]], []
    for at in range(80):
        sent, (word, days) = date(2026, 3, 1) + timedelta(at), chance.choice([("mañana", 1), ("pasado mañana", 2)])
        amount = f"{chance.randint(5, 900)},{chance.choice(['50', '25', '10'])}"
        right.append([f"{sent + timedelta(days):%d/%m/%Y}", f"{amount} €"])
        text = chance.choice(["Os pago {} los {} euros.", "Haré {} la transferencia de {} €."]).format(word, amount)
        rows.append([f"{sent:%d/%m/%Y}", text, *(right[-1] if at < 60 else ["", ""]), "Ana" * (at % 9 > 0)])
    done = cotejar.fill(save(tmp_path / "a.csv", rows))
    assert (done.date_column, done.fields) == ("Recibido", "Pago:date, Importe:float")
    assert [row[2:4] for row in rows_in(done.output)[1:]] == right


def test_cells_follow_their_column_and_a_tick_for_done_is_no_field(tmp_path):
    chance, rows, right = random.Random(1), [["Mensaje", "Fecha", "Importe", "Pago", "Revisado"]], []
    for at in range(50):
        day = (date(2026, 3, 13) + timedelta(at % 15)).strftime(chance.choice(["%d/%m/%Y", "%d-%m-%y", "%Y-%m-%d"]))
        amount, way = f"{chance.randint(1, 9)}.{chance.randint(100, 999)},50", chance.choice(["Tarjeta", "Talón"])
        right.append([day, amount, way, "x" * (at < 40)])
        rows.append([f"El {day} pagué {amount} € con {way.lower()}.", *(right[-1] if at < 40 else [""] * 4)])
    done = cotejar.fill(save(tmp_path / "a.csv", rows))
    assert [row[1:5] for row in rows_in(done.output)[1:]] == right
    assert any("'Revisado'" in warning for warning in done.warnings)


def test_times_phones_codes_and_worded_dates_are_read_and_spelt_as_their_columns(tmp_path):
    chance, right = random.Random(1), []
    rows = [["Message", "Day", "At", "Phone", "Fee", "Account", "Paid", "Notes", "Room"]]
    for at in range(50):
        day, hour, phone = date(2026, 3, 1) + timedelta(7 * at), chance.randint(1, 6), f"6{chance.randrange(10**8):08}"
        fee, paid = f"{chance.choice('$$€')}{chance.randint(900, 3000):,}.50", chance.random() < 0.5
        work, account = chance.choice([("a check-up", "7001"), ("surgery", "7002")])
        text = f"Book {work} on {day} at {hour + 12}:30 for {fee}. My phone is {phone[:3]} {phone[3:6]} {phone[6:]}."
        right.append([f"{day:%b} {day.day}, {day.year}", f"{hour}:30 PM", phone, fee, account, "✓" * paid])
        taught = [*right[-1], "call back" * (at % 5 == 0)] if at < 40 else [""] * 7
        rows.append([text + " It is paid." * paid, *taught, ""])
    with (path := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    done = cotejar.fill(path)
    assert done.fields == "Day:date, At:time, Phone:str, Fee:float, Account:7001|7002, Paid:bool"
    assert [row[1:7] for row in csv.reader(done.output.read_text("utf-8").splitlines()[1:])] == right
    assert all(any(f"left aside '{name}'" in warning for warning in done.warnings) for name in ("Notes", "Room"))


@pytest.mark.parametrize("half_done", [(3, 9, 17, 24, 30), range(25, 40)], ids=["here and there", "from some row on"])
def test_rows_that_are_half_done_are_finished(tmp_path, half_done):
    right = [row for row in half_filled(len(PAIRS)) if row[2]][:45]
    rows = [[*row[: 2 if at >= 40 else 3 if at in half_done else 5], "", "", ""][:5] for at, row in enumerate(right)]
    done = cotejar.fill(save(tmp_path / "a.csv", [HEADER, *rows]), keep_doubtful=True)
    assert done.fields == "Artículo:str, Cantidad:int, Urgente:bool"
    assert [row[3] for row in rows_in(done.output)[1:]] == [str(row[3]) for row in right]


def test_a_column_that_came_with_gaps_makes_no_field_optional(tmp_path):
    chance, rows = random.Random(0), [row for row in half_filled(len(PAIRS)) if row[2]][:60]
    for row in rows:
        row[2:] = [*chance.choice([row[2:], row[2:], [None] * 3]), chance.choice(["", f"K{chance.randrange(10**6)}"])]
    done = cotejar.fill(save(tmp_path / "a.csv", [[*HEADER, "Clave"], *rows]))
    assert done.fields == "Artículo:str, Cantidad:int, Urgente:bool"


def test_later_lines_of_a_new_kind_in_a_banks_statement_are_not_taken_for_no_record(tmp_path):
    known = {"COMPRA MERCADONA": "Comida", "COMPRA LIDL": "Comida", "RECIBO IBERDROLA": "Casa", "RECIBO AGUA": "Casa"}
    chance, rows = random.Random(0), [["Fecha", "Valor", "Movimiento", "Saldo", "Categoría"]]
    for at in range(80):
        payee = "CINES YELMO" if at >= 40 and at % 2 else chance.choice([*known])
        day = f"{date(2026, 1, 1) + timedelta(at):%d/%m/%Y}"
        rows.append([day, day, payee, f"1.{chance.randint(100, 999)},25", known[payee] if at < 40 else ""])
    done = cotejar.fill(save(tmp_path / "a.csv", rows))
    assert (done.text_column, done.no_record) == ("Movimiento", 0)
    assert all(row[4] == known[row[2]] for row in rows_in(done.output)[1:] if row[2] in known)


def test_a_few_cells_do_not_make_a_count_a_tick_or_an_amount_whole(tmp_path):
    rows = [["Mensaje", "Importe", "Noches"]]
    for at in range(16):
        text = f"Os mando {20 + at} euros de señal" + " para 1 noche" * (at % 3 == 0)
        rows.append([text, *([20 + at, "1" * (at % 3 == 0)] if at < 14 else ["", ""])])
    assert cotejar.fill(save(tmp_path / "a.csv", rows)).fields == "Importe:float, Noches:int?"


def test_a_column_may_list_several_choices(tmp_path):
    chance, rows, right = random.Random(0), [["Mensaje", "Personas", "Alergias"]], []
    for at in range(60):
        right.append(chance.sample(["gluten", "lactosa", "marisco"], chance.randrange(3)))
        text = f"Mesa para {at + 2}." + f" Alergia a {' y '.join(right[-1])}." * bool(right[-1])
        rows.append([text, *([at + 2, ", ".join(right[-1])] if at < 50 else ["", ""])])
    done = cotejar.fill(save(tmp_path / "a.csv", rows), keep_doubtful=True)
    assert done.fields == "Personas:int, Alergias:list[gluten|lactosa|marisco]"
    assert [{*row[2].split(", ")} - {""} for row in rows_in(done.output)[1:]] == [*map(set, right)]


def test_an_old_workbook_gives_a_new_one_with_its_values(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("Portada").write(0, 0, "=no es una fórmula")
    sheet = book.add_sheet("Marzo")
    for number, row in enumerate([HEADER, *half_filled(40)[:50]], 1):
        for at, value in enumerate(row):
            sheet.write(number, at + 1, value)
    book.save(path := tmp_path / "a.xls")
    with pytest.raises(cotejar.InputError, match=r"\.xlsx"):
        cotejar.fill(path, output=path)
    done = cotejar.fill(path, keep_doubtful=True)
    new = openpyxl.load_workbook(tmp_path / "a.filled.xlsx")
    assert (new["Portada"]["A1"].data_type, "without its formulas" in done.warnings[0]) == ("s", True)
    assert [cell.value for cell in new["Marzo"]["E"][2:]] == [record and record["quantity"] for _, record in PAIRS[:50]]


def test_an_opendocument_sheet_keeps_its_formulas_and_styles(tmp_path):
    def row(values, rest='<table:table-cell table:number-columns-repeated="1000"/>'):
        cell = '<table:table-cell table:style-name="own" office:value-type={}><text:p>{}</text:p></table:table-cell>'
        kinds = {int: '"float" office:value="{}"', str: '"string"'}
        cells = (cell.format(kinds[type(one)].format(one), one) for one in values if one is not None)
        return f"<table:table-row>{''.join(cells)}{rest}</table:table-row>"

    total = '<table:table-cell table:formula="of:=SUM([.D5:.D54])" office:value-type="float" office:value="1"/>'
    blank = '<table:table-row table:number-rows-repeated="{}"><table:table-cell/></table:table-row>'
    rows = [row(["Marzo"]), blank.format(2), *map(row, [HEADER, *half_filled(40)[:50]]), row(["Total"], total)]
    spaces = (f'xmlns:{one}="urn:oasis:names:tc:opendocument:xmlns:{one}:1.0"' for one in ("office", "table", "text"))
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><office:body><office:spreadsheet><table:table table:name="A">'
            f"{''.join(rows)}{blank.format(1_000_000)}</table:table></office:spreadsheet></office:body>"
            "</office:document-content>",
        )
    first = cotejar.fill(path, keep_doubtful=True)
    assert cotejar.fill(first.output, output=first.output, keep_doubtful=True).taught == first.taught
    header, *new = CalamineWorkbook.from_path(first.output).get_sheet_by_name("A").to_python()[3:54]
    assert header == [*HEADER, "_status", "_review"]
    assert [one[3] or None for one in new] == [record and record["quantity"] for _, record in PAIRS[:50]]
    with zipfile.ZipFile(first.output) as archive:
        content = archive.read("content.xml").decode()
    assert '<table:table-cell table:formula="of:=SUM([.D5:.D54])"/>' in content
    assert content.count('style-name="own"') >= "".join(rows).count('style-name="own"')


def test_the_table_of_a_database_is_found_while_another_program_has_it_open(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as live:
        live.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE otros (a); CREATE TABLE pedidos (n, texto, a, c, u)"
        )
        live.executemany("INSERT INTO pedidos VALUES (?, ?, ?, ?, ?)", half_filled(40)[:50])
        live.commit()
        with pytest.raises(cotejar.InputError, match="Its tables are 'otros'"):
            cotejar.fill(path, sheet="ventas")
        done = cotejar.fill(path, keep_doubtful=True)
    with closing(sqlite3.connect(done.output)) as new:
        quantities = [one for (one,) in new.execute("SELECT c FROM pedidos WHERE c IS NOT NULL")]
    assert (done.sheet, quantities) == ("pedidos", [record["quantity"] for _, record in PAIRS[:50] if record])


def test_a_row_that_was_skipped_among_a_few_filled_ones_is_read(tmp_path):
    rows = [row for row in half_filled() if row[2]][:22]
    for at in (3, 8, 19, 20, 21):
        rows[at][2:] = [None] * 3
    done = cotejar.fill(save(tmp_path / "a.csv", [HEADER, *rows]))
    assert (done.no_record, done.filled + done.review) == (0, 5)


def test_a_column_that_people_often_reword_is_not_copied_as_sure(tmp_path):
    rows = [row for row in half_filled(len(PAIRS)) if row[2]]
    for at, row in enumerate(rows):
        row[2:] = [None] * 3 if at >= 60 else [row[2] if at % 3 else f"REF {at}", *row[3:]]
    done = cotejar.fill(save(tmp_path / "a.csv", [HEADER, *rows]), "Artículo:str, Cantidad:int")
    assert done.columns["Artículo"]["sure"] == 0 < done.columns["Cantidad"]["sure"]
    assert not done.suspects


def test_a_finished_workbook_is_not_refused_for_its_cover(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Pedidos del curso"])
    sheet = book.create_sheet("Marzo")
    for row in [HEADER, *(row for row in half_filled() if row[2])]:
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(cotejar.InputError, match="nothing left to fill"):
        cotejar.fill(path)


def test_the_last_few_gaps_are_filled_and_no_formula_keeps_a_stale_result(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet, records = book.add_worksheet(), [pair for pair in PAIRS if pair[1]][:50]
        sheet.write_row(0, 0, [*HEADER, "Doble", "Largo"])
        for at, (text, record) in enumerate(records, 1):
            sheet.write_row(at, 0, [at, text, *cells_of(record if at not in (9, 30) else None)])
            sheet.write_formula(at, 5, f"=D{at + 1}*2", value=7)
            sheet.write_formula(at, 6, f"=LEN(B{at + 1})", value=len(text))
    done = openpyxl.load_workbook(cotejar.fill(path, keep_doubtful=True).output, data_only=True).active
    text, record = records[8]
    assert [cell.value for cell in done[10][2:7]] == [*cells_of(record), None, len(text)]
    assert done["F9"].value == 7


def test_a_data_frame_gives_a_data_frame():
    frame = pandas.DataFrame(half_filled(), columns=HEADER, index=range(500, 500 + len(PAIRS)))
    before, done = frame.copy(), cotejar.fill(frame)
    assert frame.equals(before)
    assert done.iloc[:TAUGHT, :5].equals(before.iloc[:TAUGHT])
    filled = done[done["_status"] == "filled"]
    assert len(filled) == done.attrs["cotejar"]["filled"] >= 25
    assert [*filled["Cantidad"]] == [PAIRS[at - 500][1]["quantity"] for at in filled.index]


def test_a_polars_frame_keeps_its_types():
    frame = polars.DataFrame(half_filled(40)[:50], schema=HEADER, orient="row")
    done = cotejar.fill(frame, keep_doubtful=True)
    assert done.dtypes[:5] == frame.dtypes
    assert [*done["Cantidad"]] == [record and record["quantity"] for _, record in PAIRS[:50]]


@pytest.mark.parametrize("reply", [{"n": "varias", "due": "2026-04-01"}, {"n": 9, "due": "el aula"}], ids=str)
def test_a_guess_of_another_type_than_its_column_is_only_noted(server, reply):
    server.script(lambda _: reply)
    rows = [["4 gomas el 2026-03-02", 4, date(2026, 3, 2)], ["Varias gomas para el aula 9 el 2026-04-01", None, None]]
    frame = polars.DataFrame(rows, schema=["text", "n", "due"], orient="row")
    done = cotejar.fill(frame, "n:int, due:date", keep_doubtful=True, **server.options)
    assert done.dtypes[:3] == frame.dtypes
    row, column = done.row(1, named=True), "due" if reply["n"] == 9 else "n"
    assert (row[column], row["_status"]) == (None, "review")
    assert f"{column}: {reply[column]}?" in row["_review"]


def test_a_reply_with_a_number_for_its_list_leaves_the_row_to_review(server):
    server.script(lambda _: {"who": "Ana", "lines": 5})
    rows = [["Ana: 5 gomas", "Ana", "gomas", 5], ["Ana: 5 tizas", None, None, None]]
    frame = pandas.DataFrame(rows, columns=["text", "who", "lines.item", "lines.n"])
    done = cotejar.fill(frame, "who:str, lines:list[{item:str, n:int}]", **server.options)
    assert done["_status"][1] == "review"


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_other_formats_come_back_as_they_went(tmp_path, ending):
    frame, path = pandas.DataFrame(half_filled(40)[:50], columns=HEADER), tmp_path / f"a.{ending}"
    frame.to_parquet(path) if ending == "parquet" else frame.to_json(path, orient="records", lines=True)
    output = cotejar.fill(path, keep_doubtful=True).output
    done = pandas.read_parquet(output) if ending == "parquet" else pandas.read_json(output, lines=True)
    assert [*done["Cantidad"].dropna()] == [record["quantity"] for _, record in PAIRS[:50] if record]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([HEADER, *half_filled(5)], "too few filled rows"),
        ([HEADER, *half_filled(0)], "too few filled rows"),
        ([HEADER, *(row for row in half_filled() if row[2])], "nothing left to fill"),
        ([HEADER, *half_filled()[:TAUGHT]], "nothing left to fill"),
        ([["Código", "Precio"], *([f"REF-{at:06}", "7" * (at < 20)] for at in range(40))], "no column of texts"),
        ([["Alumno", "Tutor", "Nota"], *(["Ana Ruiz", "Luis Peña", "7" * (at < 20)] for at in range(40))], "of texts"),
    ],
)
def test_a_sheet_that_cannot_be_filled_stays_as_it_was(tmp_path, rows, cause):
    before = (path := save(tmp_path / "a.csv", rows)).read_bytes()
    with pytest.raises(cotejar.InputError, match=cause):
        cotejar.fill(path, output=path)
    assert path.read_bytes() == before


def test_a_named_model_reads_where_there_is_too_little_to_learn_from(tmp_path, server):
    rows = [["text", "item", "quantity"], ["Mandad 4 gomas", "gomas", 4], ["Faltan 7 tizas", "", ""]]
    server.script({"item": "tizas", "quantity": 7})
    done = cotejar.fill(save(tmp_path / "a.csv", rows), "item:str, quantity:int", **server.options)
    assert rows_in(done.output)[2][:3] == ["Faltan 7 tizas", "tizas", "7"]
    assert all("gomas" not in request.prompt for request in server.requests)


def test_rows_that_name_documents_are_read_from_them(tmp_path):
    (folder := tmp_path / "facturas").mkdir()
    (empty := tmp_path / "empty").mkdir()
    rows, right = [["Archivo", "Número", "Concepto", "Importe"]], []
    for at in range(40):
        lines = [(item, 10 + 7 * at + step) for step, item in enumerate(["Tóner", "Papel", "Sillas"][at % 2 :][:2])]
        body = "\n".join(f"{item}: {amount} euros" for item, amount in lines)
        (folder / f"f{at}.txt").write_text(f"Factura F-{at + 100}\n{body}\nGracias por su compra.", "utf-8")
        right += [[f"f{at}.txt", f"F-{at + 100}", item, str(amount)] for item, amount in lines]
    rows += [*right[:70], *([row[0], "", "", ""] for row in right[70:-1]), ["../a.csv", "", "", ""]]
    with pytest.raises(cotejar.InputError, match="--documents"):
        cotejar.learn(save(tmp_path / "a.csv", rows), documents=empty)
    done = rows_in(cotejar.fill(tmp_path / "a.csv", documents=folder, keep_doubtful=True).output)
    assert [row[:4] for row in done[71:79]] == right[70:78]
    assert (done[79][1:5], "2 lines" in done[79][5]) == (["F-139", "", "", "review"], True)
    assert (done[80][4], "no such file" in done[80][5]) == ("review", True)


def test_learn_tells_unfinished_rows_from_texts_with_no_record(tmp_path):
    rows = half_filled()
    random.Random(0).shuffle(rows)
    done = command("learn", save(tmp_path / "a.csv", [HEADER, *rows]), "-o", tmp_path / "a.reader", "--json").json
    waiting = sum(bool(record) for _, record in PAIRS[TAUGHT:])
    assert waiting - 1 <= done["unfinished"] <= waiting + 5
    assert ([*done["fields"]], done["labels"] + done["unfinished"]) == (HEADER[2:], len(PAIRS))


def test_spellings_are_joined_or_shown_and_a_renamed_field_keeps_its_labels(tmp_path):
    cells = ["Cards", "CARDS ", "Card", "Pmts", "n/a", "payment", "Pmts"]
    rows = [
        ["Marzo"],
        [],
        ["Mensaje", "Categry"],
        *([f"Un mensaje con el número {at}", one] for at, one in enumerate(cells)),
    ]
    done = command("labels", "add", save(tmp_path / "a.csv", rows), "--fields", "category:Cards|Payments")
    assert "'Categry' is taken for category" in done.stderr
    assert "'Pmts' is in 2 rows (7, 10), and is not learnt from. Did you mean 'Payments'?" in done.stderr
    assert "'n/a' is in 1 row (8)" in done.stderr
    assert command("labels", "rename-field", "category", "topic", "--json").json["task"] == "fields:topic"
    texts = [rows[at][0] for at in (3, 4, 5, 8)]
    read = cotejar.extract(texts, "topic:Cards|Payments", model=lambda messages: "null")
    assert [one["topic"] for one in read.records] == ["Cards", "Cards", "Cards", "Payments"]


def test_fields_are_suggested_by_patterns_or_by_a_model(tmp_path, server):
    texts = [f"Os pago los {at},50 € el {at} de marzo de 2026, por la factura" for at in range(1, 9)]
    assert cotejar.suggest(texts) == "fecha:date, importe:float"
    forms = [f"Name: {name}\nGuests: {len(name)}" for name in ("Ann", "Robert", "Luis")]
    assert cotejar.suggest(forms) == "name:str, guests:int"
    server.script("Here you are:\n```\nitem:str, quantity:int\n```")
    path = save(tmp_path / "a.csv", [["mensaje"], ["4 gomas para ana@example.com"], ["2 tizas"]])
    assert command("suggest", path, *server.args).stdout == "item:str, quantity:int\n"
    assert "ana@example.com" not in server.requests[0].prompt


def test_a_greeting_is_not_suggested_as_a_field():
    assert cotejar.suggest([f"Buenas tardes: os pago {at + 20} euros." for at in range(10)]) == "importe:float"
