import csv
import io
from datetime import datetime

import openpyxl
import pytest
from playwright.sync_api import expect

import cotejar
from tests.support.browser import screenshot
from tests.support.orders import FIELDS, order, pile, reader
from tests.support.page import (
    answer,
    button,
    cell,
    choose,
    describe,
    expect_messages,
    expect_verdicts,
    fetched,
    field,
    finished,
    from_menu,
    lines,
    rows_of,
    saved,
    select_words,
    started,
)
from tests.support.scripted import Fault

pytestmark = pytest.mark.xdist_group("page")


def test_a_reject_opens_with_its_draft_and_its_flag_is_never_guessed(site, visit):
    replies = {
        "Urgente: 50 gomas, digo 15": order("gomas", 50, urgent=True),
        "Urgen 7 tizas": None,
    }
    job = finished(site, replies, repairs=0)
    page = visit(job, "?tab=rejects&reason=all")
    form = page.locator("aside")
    expect(form.locator("mark.objection")).to_have_text("50")
    expect(form.get_by_label("item")).to_have_value("gomas")
    form.get_by_label("quantity").click()
    select_words(form, "15")
    expect(form.get_by_label("quantity")).to_have_value("15")
    screenshot(page, "review")
    page.keyboard.press("Enter")
    expect(form.locator(".message")).to_have_text("Urgen 7 tizas")
    expect(form.get_by_label("item")).to_be_focused()
    page.keyboard.type("tizas")
    form.get_by_label("quantity").press_sequentially("7\n")
    expect(page.get_by_role("alert")).to_have_text("urgent: yes or no?")
    button(form, "Yes").click()
    page.keyboard.press("Enter")
    expect(page.get_by_text("saved: 2")).to_be_visible()
    assert saved(site, job, "urgent") == [True, True]


@pytest.mark.parametrize("locale", ["es-ES", "en-GB"])
def test_a_decimal_comma_in_a_correction_is_a_decimal(site, visit, locale):
    job = finished(site, {f"Son 2,50 euros, {locale}": None}, "price:float")
    page = visit(job, "?tab=rejects", locale)
    page.get_by_label("price").press_sequentially("2,50\n")
    expect(page.locator("aside .verdict.person")).to_be_visible()
    assert saved(site, job, "price") == [2.5]


def test_every_reject_comes_once_when_messages_repeat(site, visit):
    texts = ["Repetido", "Repetido", *(f"Otro {n}" for n in range(26)), "Repetido", "Último"]
    page = visit(finished(site, texts, "word:str"), "?tab=rejects")
    field(page, "word").press_sequentially("Repetido\n")
    expect(lines(page).get_by_text("Corrected")).to_have_count(2)
    expect(page.locator(".message")).to_have_text("Otro 0")
    expect(field(page, "word")).to_be_focused()
    page.get_by_role("grid").press("Control+End")
    expect(page.locator(".message")).to_have_text("Último")
    page.reload()
    expect(page.get_by_text("Lines: 27")).to_be_visible()


def test_rows_are_found_and_the_address_keeps_the_search(site, visit):
    texts = [*pile(30, 400), "4 lápices para Ángel", "14 lápices sin gomas", "50 lápices"]
    page = visit(finished(site, texts))
    page.get_by_label("Search").fill("LAPICES 4")
    expect_messages(page, ["4 lápices para Ángel"])
    page.get_by_label("Search").fill("gomas")
    expect(page.get_by_text("Found: 31")).to_be_visible()
    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("Look in").select_option("item")
    expect(page.get_by_text("Found: 30")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Found: 30")).to_be_visible()
    expect(page.get_by_label("Search")).to_have_value("gomas")
    page.get_by_label("Search").fill("lapices")
    expect(page.get_by_text("Found: 3")).to_be_visible()
    screenshot(page, "search")
    button(page, "Rejects (").click()
    expect_messages(page, ["50 lápices"])


def test_a_record_marked_wrong_leaves_with_its_twins_though_a_person_saved_it(site, visit):
    job = finished(site, ["8 folios", "8 folios", "8 folios"])
    page = visit(job, "?tab=audit")
    button(page, "Deal 30").click()
    expect(page.get_by_text("Record 1 of 3")).to_be_visible()
    site.put(f"{job}/rows/0/correction", json={"records": [order("folios", 8)]})
    button(page, "Wrong").dblclick(delay=30)
    expect(page.get_by_text("saved: 0 · rejected: 3")).to_be_visible()
    expect(page.get_by_text("Wrong: 3 of 3")).to_be_visible()
    assert (site.get(f"{job}/audit").json()["marked"], saved(site, job, "item")) == (3, [])
    assert site.get(f"{job}/examples").text.count("8 folios") == 0
    button(page, "Back").click()
    page.keyboard.press("1")
    expect(page.get_by_text("saved: 3 · rejected: 0")).to_be_visible()
    expect(page.get_by_text("Wrong: 0 of 3")).to_be_visible()


def test_a_mark_that_was_not_saved_is_told_until_it_is(site, visit):
    job = finished(site, pile(3, 700))
    page = visit(job, "?tab=audit")
    button(page, "Deal 30").click()
    expect(page.get_by_text("Record 1 of 3")).to_be_visible()
    page.route("**/audit/*/*", lambda route: route.abort(), times=1)
    page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_contain_text("The mark on record 1 was not saved")
    page.keyboard.press("1")
    expect(page.get_by_text("Wrong: 0 of 1")).to_be_visible()
    expect(page.get_by_text("Record 3 of 3")).to_be_visible()
    button(page, "Send it again").click()
    expect(page.get_by_text("Wrong: 1 of 2")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_later_run_says_approved_and_asks_before_saving_what_an_audit_found_wrong(site, visit):
    job = finished(site, texts := pile(2, 710))
    site.post(f"{job}/audit")
    for position, right in enumerate([True, False]):
        site.put(f"{job}/audit/{position}/0", json={"right": right})
    page = visit(job := finished(site, texts))
    expect_verdicts(page, "Approved", "Doesn't fit the fields")
    lines(page).nth(1).click()
    expect(page.locator(".reasons")).to_have_text("It was marked wrong in an audit.")
    field(page, "item").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Is it right after all?")
    assert len(saved(site, job, "item")) == 1
    button(page, "Save it all the same").click()
    expect(page.get_by_text("saved: 2")).to_be_visible()


def test_words_go_to_the_field_whose_number_is_pressed_after_typing_in_another(site, visit):
    page = visit(finished(site, {"Doce cajas de grapas": None}))
    field(page, "item").click()
    page.keyboard.type("grapas")
    select_words(page.locator("aside"), "Doce")
    expect(page.locator(".takers")).to_be_visible()
    page.keyboard.press("2")
    expect(field(page, "quantity")).to_have_value("12")
    expect(field(page, "item")).to_have_value("grapas")


@pytest.mark.parametrize("width", [1280, 380])
def test_a_refused_save_is_in_view_with_the_focus_on_its_field(site, visit, width):
    fields = ", ".join(["n:int 1..5", *(f"nota{n}:str?" for n in range(24))])
    page = visit(finished(site, {f"Son 9, a {width}": None}, fields))
    page.set_viewport_size({"width": width, "height": 600})
    field(page, "n").fill("9")
    field(page, "nota12").press("Enter")
    expect(page.get_by_role("alert")).to_have_text("n must be 5 or less.")
    expect(field(page, "n")).to_be_focused()
    for shown in (page.get_by_role("alert"), field(page, "n")):
        expect(shown).to_be_in_viewport(ratio=0.95)


def test_a_search_finds_numbers_and_dates_however_they_are_written_and_looks_among_the_rejects(site, visit):
    replies = {
        "Llama al 612 345 678": {"importe": None, "dia": "2027-01-01"},
        "Son 1250 euros": {"importe": 1250, "dia": None},
        "Para el 5 de marzo de 2027": {"importe": None, "dia": "2027-03-05"},
        "Saludos cordiales": None,
    }
    site.model.script(lambda request: replies[request.last])
    table = "ref;mensaje\n" + "".join(f"PX-70{n};{text}\n" for n, text in enumerate(replies))
    job = finished(site, [], "importe:float?, dia:date?", files=[{"name": "a.csv", "content": table}], mask=False)
    page, texts = visit(job, "?tab=records"), list(replies)
    for words, at in {"612345678": 0, "1.250": 1, "5/3/2027": 2, "px-701": 1, "cordiales": 3, "1.250,00": 1}.items():
        page.get_by_label("Search").fill(words)
        expect_messages(page, [texts[at]])


def test_undoing_a_correction_in_a_later_run_shows_the_readers_answer(site, visit):
    first = finished(site, ["6 reglas largas"])
    site.put(f"{first}/rows/0/correction", json={"records": [order("reglas largas", 6)]})
    page = visit(finished(site, ["6 reglas largas"]))
    button(page, "Undo").click()
    expect(cell(page, 0, 0)).to_have_text("reglas")


def test_the_message_that_always_fails_is_shown_with_its_cause(site, visit):
    site.model.script(lambda request: Fault(400, "bad bytes") if "rara" in request.last else reader(request))
    job = finished(site, ["17 tizas", "Una tiza rara", "18 tizas"])
    page = visit(job, locale="es-ES")
    button(page, "Ver qué mensajes son").click()
    expect_messages(page, ["Una tiza rara"])
    expect(page.locator("aside .warning")).to_contain_text("ha respondido con HTTP 400")
    screenshot(page, "failing")
    button(page, "No hay registro").click()
    expect(page.get_by_text("Terminada")).to_be_visible()


def test_downloads_are_named_typed_and_in_spanish_and_can_be_added_to(site, visit):
    fields, reply = "precio:float, entrega:date", {"precio": 2.5, "entrega": "2026-03-15"}
    monday = {"A 2,50 el 15/03/2026": reply, "Buenas": None}
    page = visit(finished(site, monday, fields, task="Pedidos 3/4"), locale="es-ES")
    name, book = from_menu(page, "Excel con los mensajes")
    header, row = rows_of(book)
    assert (name, header[1:4]) == ("Pedidos 3 4.xlsx", ("precio", "entrega", "Mensaje"))
    assert row[1:4] == (2.5, datetime(2026, 3, 15), "A 2,50 el 15/03/2026")
    _, content = from_menu(page, "CSV")
    assert list(csv.reader(io.StringIO(content.decode("utf-8-sig")), delimiter=";"))[1][1] == "2,5"
    name, content = from_menu(page, "Los rechazos")
    assert (name, rows_of(content)[0][1:4]) == ("Pedidos 3 4.rechazos.xlsx", ("Mensaje", "Motivo", "Detalle"))

    edited, content = openpyxl.load_workbook(io.BytesIO(book)), io.BytesIO()
    edited.active["G1"], edited.active["G2"] = "Visto", "sí"
    edited.save(content)
    page = visit(finished(site, {**monday, "Sale a 2,50, el 15/03/2026": reply}, fields), locale="es-ES")
    name, book = fetched(page, lambda: choose(page, "Añadir a una descarga", "lunes.xlsx", content.getvalue()))
    expect(page.get_by_text("Registros añadidos: 1. Mensajes que ya estaban: 1.")).to_be_visible()
    assert [(row[3][:4], row[6]) for row in rows_of(book)[1:]] == [("A 2,", "sí"), ("Sale", None)]


def test_a_spanish_download_names_its_mark_and_a_mails_columns_in_spanish(site, visit):
    page = visit(locale="es-ES")
    choose(page, "Elegir archivos", "a.eml", "From: ana@example.com\nSubject: Pedido\n\nMandad 13 folios hoy\n")
    page.get_by_label("remitente", exact=True).check()
    describe(page, item="string")
    started(page, "Ejecutar todo")
    button(page, "Aceptar").click()
    expect_verdicts(page, "Aprobado")
    header, row = rows_of(from_menu(page, "Excel, solo")[1])
    assert (header[1:4], row[2:4]) == (("item", "remitente", "Revisado"), ("ana@example.com", True))


def test_the_keyboard_alone_can_cancel_and_never_loses_its_place(site, visit):
    page = visit(finished(site, ["19 folios", "Diecinueve cosas"], "item:str"))
    grid = page.get_by_role("grid")
    expect(cell(page, 0, 0)).to_have_text("folios")
    for opening in ("Enter", "Shift+Enter"):
        grid.press(opening)
        expect(page.locator("[name=item]:focus")).to_have_value("folios")
        page.keyboard.type("x")
        page.keyboard.press("Escape")
        expect(grid).to_be_focused()
        expect(field(page, "item")).to_have_value("folios")

    button(page, "Rejects (").press("Enter")
    expect_messages(page, ["Diecinueve cosas"])
    field(page, "item").press_sequentially("cosas\n")
    expect(grid).to_be_focused()

    button(page, "Audit").press("Enter")
    button(page, "Deal").press("Enter")
    expect(page.get_by_text("Record 1 of 1")).to_be_visible()
    page.get_by_role("heading").click()
    page.keyboard.press("1")
    expect(page.get_by_text("Wrong: 0 of 1")).to_be_visible()
    expect(page.locator("main button:focus")).to_have_count(1)


def test_a_run_of_the_command_is_told_apart_and_erased(site, visit, tmp_path):
    (tmp_path / "del lunes.txt").write_text("16 reglas\n")
    cotejar.extract(cotejar.read_texts(tmp_path / "del lunes.txt"), FIELDS, ledger=site.ledger, **site.model.options)
    page = visit(place="/#runs")
    row = page.get_by_role("row", name="Extraction: del lunes.txt")
    expect(row).to_contain_text("saved: 1 · rejected: 0 · summary only")
    screenshot(page, "runs")
    button(row, "Erase").click()
    answer(page, "Erase")
    expect(row).to_have_count(0)
    assert "del lunes.txt" not in site.get("/api/runs").text
