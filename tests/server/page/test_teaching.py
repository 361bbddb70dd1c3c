"""With the real encoder."""

import json
import re

import pytest
from playwright.sync_api import expect

import cotejar
from tests.support.browser import screenshot
from tests.support.page import (
    answer,
    button,
    cell,
    choose,
    describe,
    drop,
    expect_messages,
    expect_verdicts,
    fetched,
    field,
    from_menu,
    lines,
    paste,
    rows_of,
    select_words,
    started,
    workbook,
)
from tests.support.piles import labelled, sheet_of

pytestmark = pytest.mark.xdist_group("page")

LEARNING = {"timeout": 180_000}


def teach_by_selecting(page, answers):
    card = page.locator("article")
    text = card.locator(".message").text_content()
    for key, (name, value) in enumerate(answers[text].items(), 1):
        select_words(card, str(value))
        expect(card.locator(".takers")).to_be_visible()
        page.keyboard.press(str(key))
        # The reader's guess may have this value already, so the value alone doesn't show that the words were taken.
        expect(card.locator(".takers")).to_be_hidden()
        expect(card.get_by_label(name)).to_be_focused()
        expect(card.get_by_label(name)).to_have_value(str(value))
    page.keyboard.press("Enter")
    expect(card.locator(".message")).not_to_have_text(text)


def test_a_reader_is_taught_by_selecting_words_and_its_guess_is_confirmed_with_one_key(site, visit):
    answers = {
        f"Faltan {n} {item} aquí": {"item": item, "quantity": n} for n in (2, 5, 7) for item in ("mapas", "focos")
    }
    page = visit(locale="es-ES")
    paste(page, "\n".join(answers))
    describe(page, item="string", quantity="integer")
    button(page, "Enseñarle con mis mensajes").click()
    expect(page.get_by_role("alert")).to_contain_text("Pon antes un título")
    page.keyboard.type("Faltas")
    job = started(page, "Enseñarle con mis mensajes")
    for _ in range(3):
        teach_by_selecting(page, answers)
    expect(page.locator(".meter")).to_contain_text("Mensajes enseñados: 3")
    expect(page.get_by_text("aprendiendo…")).to_be_hidden(**LEARNING)
    expect(page.locator(".meter")).to_contain_text("Aún son pocos")
    page.get_by_role("button", name="Saltar", exact=True).click()
    expect(button(page, "Confirmar")).to_be_focused()
    screenshot(page, "teach")
    text = page.locator(".message").text_content()
    page.keyboard.press("Enter")
    expect(page.locator(".meter")).to_contain_text("Mensajes enseñados: 4")
    rows = site.get(f"{job}/rows?status=saved").json()["rows"]
    assert {row["text"]: row["records"][0]["data"] for row in rows}.items() <= answers.items()
    assert (text in [row["text"] for row in rows], site.model.requests) == (True, [])


def test_a_spreadsheet_teaches_a_task_that_reads_next_weeks_pile_and_learns_from_its_review(site, visit):
    page = visit()
    page.get_by_label("Title of the task").fill("Material")
    describe(page, item="string", quantity="integer")["quantity"].get_by_label("At most").fill("20")
    choose(page, "filled-in spreadsheet", "hechos.xlsx", workbook(Hoja=sheet_of(labelled(50, seed=1))))
    expect(page.locator(".meter")).to_contain_text("It would settle about", **LEARNING)
    screenshot(page, "taught")

    # Another browser, which has kept nothing.
    page, pile, odd = visit(place="/#tasks"), labelled(40, seed=2), "Mandad 60 gomas al aula 12."
    screenshot(page, "tasks")
    page.get_by_role("link", name="Material", exact=True).click()
    expect(page.get_by_label("At most")).to_have_value("20")
    drop(page, "semana.txt", "\n".join([odd, *pile]))
    job = started(page)
    expect(page.get_by_text("41 of 41")).to_be_visible(**LEARNING)
    read = {row["text"]: row["records"][0]["data"] for row in site.get(f"{job}/rows?status=saved").json()["rows"]}
    assert (len(read) >= 24, read.items() <= pile.items(), site.model.requests) == (True, True, [])

    before = site.get("/api/task/reader?name=Material").content
    page.get_by_label("Search").fill("60 gomas")
    expect_messages(page, [odd])
    button(page, "Rejects (").click()
    expect(page.locator(".settled")).to_contain_text("It would settle about", **LEARNING)
    expect(page.locator(".message")).to_have_text([odd])
    screenshot(page, "doubtful")
    page.get_by_label("item").fill("gomas")
    page.get_by_label("quantity").fill("12")
    page.keyboard.press("Enter")
    expect_verdicts(page, "Corrected")
    with page.expect_response("**/reread"):
        button(page, "Read the unsettled ones again").click()
    assert site.ended(job)["status"] == "done"
    expect(page.get_by_text("41 of 41")).to_be_visible()
    assert site.get("/api/task/reader?name=Material").content != before


def taught(site, task, labels):
    given = [{"text": text, "expected": record} for text, record in labels.items()]
    return site.post("/api/learn", task=task, fields="item:str, quantity:int", labels=given).json()


def expected(site, task):
    found = map(json.loads, site.get("/api/task/labels", params={"name": task}).text.splitlines())
    return {one["text"]: one["expected"] for one in found}


def test_labels_follow_fields_that_are_renamed(site, visit):
    taught(site, "Nombres", {"3 lupas": {"item": "lupas", "quantity": 3}})
    page = visit(place="/#?task=Nombres")
    names = page.get_by_label("Name", exact=True)
    expect(names).to_have_count(2)
    names.first.fill("cosa")
    names.last.fill("item")
    paste(page, "3 lupas")
    started(page)
    expect(lines(page).locator("td")).to_have_text(["lupas", "3", "3 lupas"], **LEARNING)
    assert expected(site, "Nombres") == {"3 lupas": {"cosa": "lupas", "item": 3}}


def test_a_wrong_label_is_listed_first_and_the_reader_that_is_downloaded_has_its_correction(site, visit):
    labels = labelled(50, seed=7)
    wrong, (odd, right) = "Necesitamos 9 sobres para el aula 15.", next(iter(labels.items()))
    assert taught(site, "Lista", {wrong: {"item": "sobres", "quantity": 15}, **labels})["meter"]
    before = site.get("/api/task/reader?name=Lista").content
    page = visit(place="/#tasks")
    figure = page.get_by_role("region", name="Lista").locator(".settled").text_content()
    page.get_by_role("region", name="Lista").get_by_text("See and correct").click()
    expect(page.locator(".settled")).to_have_text(figure)
    expect(lines(page).first).to_contain_text(re.compile(f"May be wrong.*{wrong}"))
    screenshot(page, "labels")
    cell(page, 0, 1).click()
    page.keyboard.type("9\n")
    expect(lines(page).first).to_contain_text("Taught")
    page.get_by_label("Search").fill(odd)
    expect(field(page, "item")).to_have_value(right["item"])
    button(page.locator("aside"), "Remove").click()
    answer(page, "Remove")
    expect(lines(page)).to_have_count(0)
    page.get_by_role("link", name="Tasks").click()
    _, content = from_menu(page.get_by_role("region", name="Lista"), "The reader")
    assert (expected(site, "Lista")[wrong]["quantity"], odd in expected(site, "Lista")) == (9, False)
    assert (content != before, cotejar.Reader.from_bytes(content).report.labels) == (True, 50)


def test_an_erased_task_stays_erased_and_an_erased_lesson_takes_its_labels(site, visit):
    taught(site, "Borrada", {"4 lupas": {"item": "lupas", "quantity": 4}})
    site.ended(job := site.submit(texts=["Nada de nada"], task="Borrada", reader=True, modelType="none"))
    page = visit(place="/#tasks")
    button(page.get_by_role("region", name="Borrada"), "Erase").click()
    answer(page, "Erase")
    expect(page.get_by_role("region", name="Borrada")).to_have_count(0)
    with page.expect_response("**/lesson*"):
        page.goto(f"{site.url}/#run/{job.rpartition('/')[2]}?tab=rejects")
    assert "Borrada" not in site.get("/api/tasks").text

    page = visit(site.submit(texts=["5 compases", "6 compases"], fields="item:str", task="Lección", start=False))
    page.get_by_label("item").press_sequentially("compases\n")
    expect(page.locator(".meter")).to_contain_text("Messages taught: 1")
    expect(page.get_by_text("learning…")).to_be_hidden(**LEARNING)
    button(page, "Erase").click()
    answer(page, "Erase")
    page.wait_for_url("**/#runs")
    assert (expected(site, "Lección"), site.get("/api/task/reader?name=Lección").status_code) == ({}, 404)


def test_the_sheet_and_the_columns_to_teach_from_are_chosen(site, visit):
    page = visit()
    page.get_by_label("Title of the task").fill("Hojas")
    describe(page, item="string", quantity="integer")
    rows = [["Mensaje", "Item", "Uds."], ["Faltan 2 lupas aquí", "lupas", 2], ["Van 3 mapas ya", "mapas", 3]]
    choose(page, "filled-in spreadsheet", "a.xlsx", workbook(Portada=[["Año", "Centro"], [2026, "Sur"]], Hechos=rows))
    page.get_by_label("Sheet", exact=True).select_option("Hechos")
    expect(page.locator(".warning")).to_have_text("With no column, this sheet teaches nothing of: quantity")
    page.get_by_label("Column for quantity").select_option("Uds.")
    screenshot(page, "columns")
    button(page, "Teach it from these").click()
    expect(page.get_by_text("Answers read: 2")).to_be_visible(**LEARNING)
    assert expected(site, "Hojas") == {text: {"item": item, "quantity": n} for text, item, n in rows[1:]}


def test_a_half_filled_sheet_is_finished(visit):
    page, rest = visit(locale="es-ES"), {text: one for text, one in labelled(15, seed=9).items() if one}
    button(page, "Terminar una hoja").click()
    rows = [*sheet_of({text: one for text, one in labelled(60, seed=8).items() if one}), *([text] for text in rest)]
    choose(page, "Elegir la hoja", "pedidos.xlsx", workbook(Hoja=rows))
    page.get_by_label("Rellenar todas las filas en blanco").check()
    button(page, "Terminarla").click()
    expect(page.locator(".verdict.good")).to_be_visible(**LEARNING)
    screenshot(page, "fill")
    name, content = fetched(page, button(page, "Descargar").click)
    filled = {row[0]: {"item": row[1], "quantity": row[2]} for row in rows_of(content) if row[3] == "filled"}
    assert (name, len(filled) > 5, filled.items() <= rest.items()) == ("pedidos.filled.xlsx", True, True)


def test_rules_formulas_and_a_catalogue_are_on_offer(site, visit):
    replies = {
        "2 boli a 3": ("boli", 2),
        "9 goma blanca a 3": ("goma blanca", 9),
        "4 goma blanca a 3": ("goma blanca", 4),
    }
    site.model.script(
        lambda request: next(
            {"item": a, "número de unidades": n} for text, (a, n) in replies.items() if text in request.prompt
        )
    )
    page = visit()
    paste(page, "\n".join(replies))
    doble = describe(page, item="catalogue", **{"número de unidades": "integer"}, doble="computed")["doble"]
    choose(page, "its catalogue", "lista.csv", "ref;nombre;Precio\nB1;Boli azul;1\nB2;Boli rojo;2\nG1;Goma blanca;2\n")
    doble.get_by_label("Formula").fill("Numero de unidades *")
    button(doble, "Precio").click()
    screenshot(page, "formula")
    page.get_by_text("More options").click()
    page.get_by_label("Rules that").fill("número de unidades < 5")
    job = started(page)
    expect(page.get_by_text("3 of 3")).to_be_visible(**LEARNING)
    button(page, "Rejects (2)").click()
    expect_verdicts(page, "Not in the catalogue", "Breaks a rule")
    page.get_by_label("Reason").select_option(label="Not in the catalogue (1)")
    expect(page.locator(".reasons")).to_have_text("item: “boli” is not clearly one of the list.")
    button(page, "Boli rojo").click()
    screenshot(page, "catalogue")
    page.keyboard.press("Enter")
    expect(page.get_by_text("saved: 2")).to_be_visible()
    assert [(row["item_ref"], row["doble"]) for row in site.get(f"{job}/download").json()] == [("B2", 4), ("G1", 8)]
