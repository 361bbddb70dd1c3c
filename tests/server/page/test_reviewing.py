import csv
import io
from datetime import datetime

import openpyxl
import pytest
from playwright.sync_api import expect

import cotejar
from tests.support.browser import screenshot
from tests.support.orders import FIELDS, order, pile, reader
from tests.support.page import button, choose, expect_messages, fetched, rows_of, select_words
from tests.support.scripted import Fault

pytestmark = pytest.mark.xdist_group("page")


def finished(site, texts, fields=FIELDS, **options):
    """`texts` may map each to the model's reply."""
    if isinstance(texts, dict):
        site.model.script(lambda request: texts[request.last])
    site.ended(job := site.submit(texts=list(texts), fields=fields, **options))
    return job


def saved(site, job, name):
    return [row[name] for row in site.get(f"{job}/download").json()]


def test_a_reject_opens_with_its_draft_and_its_flag_is_never_guessed(site, visit):
    replies = {
        "Urgente: 50 gomas, digo 15": order("gomas", 50, urgent=True),
        "Urgen 7 tizas": None,
    }
    job = finished(site, replies, repairs=0)
    page = visit(job, "?tab=rejects&reason=all")
    first, second = page.locator("article").nth(0), page.locator("article").nth(1)
    expect(first.locator("mark.objection")).to_have_text("50")
    expect(first.get_by_label("item")).to_have_value("gomas")
    first.get_by_label("quantity").click()
    select_words(first, "15")
    expect(first.get_by_label("quantity")).to_have_value("15")
    screenshot(page, "review")
    page.keyboard.press("Enter")
    expect(second.get_by_label("item")).to_be_focused()
    page.keyboard.type("tizas")
    second.get_by_label("quantity").press_sequentially("7\n")
    expect(page.get_by_role("alert")).to_have_text("urgent: yes or no?")
    button(second, "Yes").click()
    page.keyboard.press("Enter")
    expect(page.get_by_text("saved: 2")).to_be_visible()
    assert saved(site, job, "urgent") == [True, True]


@pytest.mark.parametrize("locale", ["es-ES", "en-GB"])
def test_a_decimal_comma_in_a_correction_is_a_decimal(site, visit, locale):
    job = finished(site, {f"Son 2,50 euros, {locale}": None}, "price:float")
    page = visit(job, "?tab=rejects", locale)
    page.get_by_label("price").press_sequentially("2,50\n")
    expect(page.locator(".badge")).to_be_visible()
    assert saved(site, job, "price") == [2.5]


def test_every_reject_comes_once_when_messages_repeat(site, visit):
    texts = ["Repetido", "Repetido", *(f"Otro {n}" for n in range(26)), "Repetido", "Último"]
    page = visit(finished(site, texts, "word:str"), "?tab=rejects")
    page.get_by_label("word").first.press_sequentially("Repetido\n")
    expect(page.get_by_text("Corrected")).to_have_count(2)
    expect(page.locator("article").nth(2).get_by_label("word")).to_be_focused()
    button(page, "Next").click()
    expect_messages(page, ["Otro 23", "Otro 24", "Otro 25", "Último"])
    page.reload()
    expect_messages(page, ["Otro 23", "Otro 24", "Otro 25", "Último"])


def test_rows_are_found_and_the_address_keeps_the_search(site, visit):
    texts = [*pile(30, 400), "4 lápices para Ángel", "14 lápices sin gomas", "50 lápices"]
    page = visit(finished(site, texts))
    page.get_by_label("Search").fill("LAPICES 4")
    expect_messages(page, ["4 lápices para Ángel"])
    page.get_by_label("Search").fill("gomas")
    expect(page.get_by_text("Found: 31")).to_be_visible()
    page.get_by_label("Field").select_option("item")
    expect(page.get_by_text("Found: 30")).to_be_visible()
    button(page, "Next").click()
    expect_messages(page, texts[25:30])
    page.reload()
    expect_messages(page, texts[25:30])
    expect(page.get_by_label("Search")).to_have_value("gomas")
    page.get_by_label("Search").fill("lapices")
    expect(page.get_by_text("Found: 2")).to_be_visible()
    screenshot(page, "search")
    button(page, "Look among the rejected").click()
    expect_messages(page, ["50 lápices"])


def test_a_record_marked_wrong_leaves_with_its_twins_though_a_person_saved_it(site, visit):
    job = finished(site, ["8 folios", "8 folios", "8 folios"])
    page = visit(job, "?tab=audit")
    button(page, "Deal 30").click()
    expect(page.get_by_text("Record 1 of 3")).to_be_visible()
    site.put(f"{job}/rows/0/correction", json={"records": [order("folios", 8)]})
    button(page, "Wrong").dblclick(delay=30)
    expect(page.get_by_text("saved: 0 · rejected: 3")).to_be_visible()
    expect(page.get_by_text("Record 2 of 3")).to_be_visible()
    assert (site.get(f"{job}/audit").json()["marked"], saved(site, job, "item")) == (1, [])
    assert site.get(f"{job}/examples").text.count("8 folios") == 0
    button(page, "Back").click()
    page.keyboard.press("1")
    expect(page.get_by_text("saved: 3 · rejected: 0")).to_be_visible()


def test_undoing_a_correction_in_a_later_run_shows_the_readers_answer(site, visit):
    first = finished(site, ["6 reglas largas"])
    site.put(f"{first}/rows/0/correction", json={"records": [order("reglas largas", 6)]})
    page = visit(finished(site, ["6 reglas largas"]))
    button(page, "Undo").click()
    expect(page.locator("dd").first).to_have_text("reglas")


def test_the_message_that_always_fails_is_shown_with_its_cause(site, visit):
    site.model.script(lambda request: Fault(400, "bad bytes") if "rara" in request.last else reader(request))
    job = finished(site, ["17 tizas", "Una tiza rara", "18 tizas"])
    page = visit(job, locale="es-ES")
    button(page, "Ver qué mensajes son").click()
    expect_messages(page, ["Una tiza rara"])
    expect(page.locator("article .warning")).to_contain_text("ha respondido con HTTP 400")
    screenshot(page, "failing")
    button(page, "No hay registro").click()
    expect(page.get_by_text("Terminada")).to_be_visible()


def test_downloads_are_named_typed_and_in_spanish_and_can_be_added_to(site, visit):
    fields, reply = "precio:float, entrega:date", {"precio": 2.5, "entrega": "2026-03-15"}
    monday = {"A 2,50 el 15/03/2026": reply, "Buenas": None}
    page = visit(finished(site, monday, fields, task="Pedidos 3/4"), locale="es-ES")
    name, book = fetched(page, button(page, "Excel con los mensajes").click)
    header, row = rows_of(book)
    assert (name, header[1:4]) == ("Pedidos 3 4.xlsx", ("precio", "entrega", "Mensaje"))
    assert row[1:4] == (2.5, datetime(2026, 3, 15), "A 2,50 el 15/03/2026")
    _, content = fetched(page, button(page, "Descargar CSV").click)
    assert list(csv.reader(io.StringIO(content.decode("utf-8-sig")), delimiter=";"))[1][1] == "2,5"
    name, content = fetched(page, button(page, "Descargar rechazos").click)
    assert (name, rows_of(content)[0][1:4]) == ("Pedidos 3 4.rechazos.xlsx", ("Mensaje", "Motivo", "Detalle"))

    edited, content = openpyxl.load_workbook(io.BytesIO(book)), io.BytesIO()
    edited.active["G1"], edited.active["G2"] = "Visto", "sí"
    edited.save(content)
    page = visit(finished(site, {**monday, "Sale a 2,50, el 15/03/2026": reply}, fields), locale="es-ES")
    name, book = fetched(page, lambda: choose(page, "Añadir a una descarga", "lunes.xlsx", content.getvalue()))
    expect(page.get_by_text("Registros añadidos: 1. Mensajes que ya estaban: 1.")).to_be_visible()
    assert [(row[3][:4], row[6]) for row in rows_of(book)[1:]] == [("A 2,", "sí"), ("Sale", None)]


def test_the_keyboard_alone_can_cancel_and_never_loses_its_place(site, visit):
    page = visit(finished(site, ["19 folios", "Diecinueve cosas"], "item:str"))
    button(page.locator("article"), "Correct").press("Enter")
    page.keyboard.type("x")
    page.keyboard.press("Escape")
    expect(button(page.locator("article"), "Correct")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("item")).to_have_value("folios")
    button(page, "Cancel").press("Enter")
    expect(button(page.locator("article"), "Correct")).to_be_focused()

    button(page, "Rejects (").press("Enter")
    page.get_by_label("item").press_sequentially("cosas\n")
    expect(button(page.locator("article"), "Correct")).to_be_focused()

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
    expect(row).to_contain_text("saved: 1 · rejected: 0 · from outside the page")
    screenshot(page, "runs")
    page.on("dialog", lambda dialog: dialog.accept())
    button(row, "Erase").click()
    expect(row).to_have_count(0)
    assert "del lunes.txt" not in site.get("/api/runs").text
