import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot
from tests.support.orders import pile
from tests.support.page import answer, button, choose, describe, drop, paste, started, workbook

pytestmark = pytest.mark.xdist_group("page")

INBOX = Path(__file__).parents[3] / "examples" / "inbox" / "monday"
PASTES = {
    "•\tNecesito gomas\n•\t3 tizas\n•\t5 reglas": ["Necesito gomas", "3 tizas", "5 reglas"],
    "1. Necesito gomas\n   para hoy\n2. 3 tizas": ["Necesito gomas para hoy", "3 tizas"],
    "Ana\tNecesito gomas\r\nLuis\t3 tizas\r\n": ["Ana", "Necesito gomas", "Luis", "3 tizas"],
    "Quién\tMensaje\nEva\t2 gomas\nLuis\t3 tizas": ["Eva", "2 gomas", "Luis", "3 tizas"],
    '"Hola:\n\n4 ""gomas"""\n"Ya" van 5 tizas\n': ['Hola: 4 "gomas"', '"Ya" van 5 tizas'],
    "Hola,\tmandad 4 gomas\n5 tizas\n6 reglas": ["Hola, mandad 4 gomas", "5 tizas", "6 reglas"],
    "Pedido\tNecesito 2 gomas\nQueja\tNo hay tizas": ["Pedido", "Necesito 2 gomas", "Queja", "No hay tizas"],
    "- Necesito gomas\npara hoy\n- 6 tizas": ["Necesito gomas para hoy", "6 tizas"],
    "Lunes\n- 2 gomas\n- 3 tizas\n\nMartes:\n- 4 reglas": ["2 gomas", "3 tizas", "4 reglas"],
    "Hola,\n- 2 gomas\n- 3 tizas\n\nBuenas,\n- 4 reglas": ["Hola, - 2 gomas - 3 tizas", "Buenas, - 4 reglas"],
    "-5 grados hoy\n4 gomas": ["-5 grados hoy", "4 gomas"],
}


def texts_of(site, job):
    site.ended(job)
    return [row["text"] for row in site.get(f"{job}/rows").json()["rows"]]


def test_pastes_are_split_into_their_messages_and_shown(visit):
    page = visit()
    for pasted, cells in PASTES.items():
        paste(page, pasted)
        expect(page.locator(".source td")).to_have_text(cells)


def test_a_pasted_table_keeps_its_first_row_unless_it_is_called_a_header(site, visit):
    page = visit()
    paste(page, 'Ana\tFaltan gomas\nLuis\t"Hola:\nmandad 3 tizas al aula"\nEva\tQuiero 2 reglas para hoy\n')
    expect(page.get_by_text("Messages read: 3")).to_be_visible()
    page.get_by_label("The first row is a header").check()
    expect(page.get_by_text("Messages read: 2")).to_be_visible()
    page.get_by_label("The first row is a header").uncheck()
    expect(page.get_by_text("Messages read: 3")).to_be_visible()
    describe(page, item="string")
    assert texts_of(site, started(page)) == [
        "Faltan gomas",
        "Hola:\nmandad 3 tizas al aula",
        "Quiero 2 reglas para hoy",
    ]


def test_the_choices_stay_when_more_is_pasted(visit):
    page, rows = visit(), "Pedido\tFaltan gomas\tAna\nQueja\tNo llegó nada\tLuis\n"
    paste(page, rows)
    page.get_by_label("Column with the messages").select_option("Column 2")
    page.get_by_label("Column 3", exact=True).check()
    for text, count in ((rows + "Pedido\tDos reglas\tEva", 3), ("Aviso\tYa llegó\tEva\n" * 4, 4)):
        paste(page, text)
        expect(page.get_by_text(f"Messages read: {count}")).to_be_visible()
        expect(page.get_by_label("Column with the messages")).to_have_value("Column 2")
        expect(page.get_by_label("Column 3", exact=True)).to_be_checked()


def test_each_of_five_files_has_a_preview_and_one_gives_its_settings_to_all(site, visit):
    page = visit()
    for n in range(1, 6):
        drop(page, f"d{n}.csv", f"dijo;aparte;cuando\nVan {n} reglas ya;Es para hoy mismo;0{n}/02/2026\n")
        expect(page.get_by_role("region", name=f"d{n}.csv").get_by_role("table")).to_be_visible()
    last = page.get_by_role("region", name="d5.csv")
    last.get_by_label("Column with the messages").select_option("dijo")
    last.get_by_label("Column with their dates").select_option("cuando")
    expect(last.get_by_label("Order of the dates")).to_have_value("dmy")
    button(last, "for all files").click()
    expect(page.locator(".warning")).to_have_count(0)
    describe(page, item="string", dia="date")
    screenshot(page, "files")
    job = started(page)
    assert texts_of(site, job) == [f"Van {n} reglas ya" for n in range(1, 6)]
    assert site.get(f"{job}/rows/1/value?field=dia&words=mañana").json() == {"value": "2026-02-03"}


def test_a_title_that_another_task_has_brings_a_question(site, visit):
    site.ended(site.submit(texts=["2 folios"], fields="item:str, quantity:int", task="Ocupada"))
    page = visit()
    page.get_by_label("Title of the task").fill("Ocupada")
    paste(page, "Tres clips")
    describe(page, otro="string")
    button(page, "Run all").click()
    expect(page.get_by_role("dialog")).to_contain_text("with the fields item, quantity")
    screenshot(page, "question")
    answer(page, "Open that task")
    expect(page.locator("fieldset.field")).to_have_count(2)
    assert list(site.get("/api/task?name=Ocupada").json()["schema"]["properties"]) == ["item", "quantity"]


def test_fields_are_suggested_or_taken_from_the_invoice_schema(site, visit):
    site.model.script("aula:int, cosa:str?")
    page = visit()
    paste(page, "Al aula 4, clips")
    button(page, "Suggest fields").click()
    expect(page.get_by_label("Name", exact=True).last).to_have_value("cosa")
    expect(page.get_by_label("May be missing").last).to_be_checked()
    button(page, "invoice's fields").click()
    answer(page, "Replace them")
    expect(page.get_by_label("Name", exact=True).first).to_have_value("supplier")
    screenshot(page, "invoice")
    site.model.script(lambda request: None)
    assert site.ended(started(page))["result"]["schema"] == site.get("/api/schemas/invoice").json()


def test_nothing_given_is_lost_to_another_file_or_a_reload(site, visit):
    page = visit()
    paste(page, "11 gomas")
    choose(page, "Choose files", "a.csv", "aula;mensaje\n2B;12 gomas\n")
    page.get_by_label("aula", exact=True).check()
    drop(page, "b.txt", "13 gomas")
    describe(page, item="string")
    page.get_by_text("More options").click()
    page.get_by_label("What else the model should know").fill("Son pedidos.")
    page.get_by_label("several records").check()
    expect(page.get_by_text("Messages read: 3")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Messages read: 3")).to_be_visible()
    screenshot(page, "start")
    job = started(page)
    assert texts_of(site, job) == ["11 gomas", "12 gomas", "13 gomas"]
    assert [row["aula"] for row in site.get(f"{job}/download").json()] == [None, "2B", None]
    assert (site.get(job).json()["result"]["many"], "Son pedidos." in site.model.requests[0].prompt) == (True, True)


def test_another_sheet_is_chosen_from_a_list_and_has_its_own_columns(site, visit):
    page = visit()
    sheets = {
        "Enero": [["dijo", "aparte"], ["Van 2 gomas", "Es para hoy"]],
        "Febrero": [["n", "texto"], [1, "14 tizas"]],
    }
    choose(page, "Choose files", "año.xlsx", workbook(**sheets))
    page.get_by_label("Column with the messages").select_option("aparte")
    expect(page.get_by_label("Sheet", exact=True).locator("option")).to_have_text(["Enero", "Febrero"])
    page.get_by_label("Sheet", exact=True).select_option("Febrero")
    expect(page.get_by_label("Column with the messages")).to_have_value("texto")
    describe(page, item="string")
    assert texts_of(site, started(page)) == ["14 tizas"]


def test_fields_take_decimal_commas_and_need_names(site, visit):
    page = visit(locale="es-ES")
    paste(page, "Minas de 0,5 mm")
    rows = describe(page, precio="number", mina="choice", sobra="string")
    rows["sobra"].get_by_label("Nombre").fill("")
    rows["precio"].get_by_label("Mínimo").fill("2,50")
    rows["precio"].get_by_label("Máximo").fill("1.250")
    rows["mina"].get_by_label("Opciones").fill("0,5 mm; 0,7 mm")
    expect(page.locator(".chips li")).to_have_text(["0,5 mm", "0,7 mm"])
    button(page, "Ejecutar todo").click()
    expect(page.get_by_role("alert")).to_have_text("El campo 3 no tiene nombre. Pónselo o quítalo.")
    button(rows["sobra"], "Quitar").click()
    button(page, "Ejecutar todo").click()
    expect(page.get_by_role("alert")).to_contain_text("¿1.250 son miles o decimales?")
    rows["precio"].get_by_label("Máximo").fill("1.250,75")
    assert site.ended(started(page, "Ejecutar todo"))["result"]["schema"]["properties"] == {
        "precio": {"type": "number", "minimum": 2.5, "maximum": 1250.75},
        "mina": {"type": "string", "enum": ["0,5 mm", "0,7 mm"]},
    }


def test_a_trial_is_marked_as_old_and_labelled_in_the_list(visit):
    page = visit()
    drop(page, "ensayo.txt", "\n".join(pile(12, 300)))
    rows = describe(page, item="string")
    button(page, "Try ten").click()
    expect(page.get_by_text("10 of 10")).to_be_visible()
    expect(page.get_by_text("This trial is old")).to_be_hidden()
    rows["item"].get_by_label("What it means").fill("The thing")
    expect(page.get_by_text("This trial is old")).to_be_visible()
    page.get_by_role("link", name="Past runs").click()
    expect(page.get_by_role("link", name="Trial: ensayo.txt")).to_be_visible()


@pytest.mark.parametrize(
    ("locale", "empty", "damaged"), [("es-ES", "ningún mensaje", "dañado"), ("en-GB", "no messages", "damaged")]
)
def test_files_that_cannot_be_read_are_named_in_the_pages_language(visit, locale, empty, damaged):
    page = visit(locale=locale)
    drop(page, "vacío.csv", "")
    drop(page, "roto.xlsx", "PK no es un libro")
    drop(page, "sin título.csv", "1;Faltan 3 lápices\n2;Mandad 2 gomas\n")
    expect(page.get_by_role("region", name="vacío.csv")).to_contain_text(empty)
    expect(page.get_by_role("region", name="roto.xlsx").get_by_role("alert")).to_contain_text(damaged)
    expect(page.get_by_role("region", name="sin título.csv").locator(".warning")).to_have_count(1)
    expect(page.locator("main")).not_to_contain_text(re.compile("--[a-z]"))
    expect(page.locator("main [lang=en]")).to_have_count(0)


def test_mails_are_read_with_their_attachments_when_asked(site, visit):
    page = visit()
    page.get_by_label("Choose files").set_input_files(sorted(INBOX.glob("*.eml")))
    expect(page.locator(".warning")).to_contain_text("attachment")
    page.get_by_label("attachments too").check()
    expect(page.locator(".warning")).to_have_count(0)
    describe(page, item="string")
    job = started(page)
    assert any(".pdf" in text for text in texts_of(site, job))
