"""With the real encoder."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot
from tests.support.page import button, choose, describe, drop, paste, select_words, started, workbook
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
    page.get_by_role("link", name="Material").click()
    expect(page.get_by_label("At most")).to_have_value("20")
    drop(page, "semana.txt", "\n".join([odd, *pile]))
    job = started(page)
    expect(page.get_by_text("41 of 41")).to_be_visible(**LEARNING)
    read = {row["text"]: row["records"][0]["data"] for row in site.get(f"{job}/rows?status=saved").json()["rows"]}
    assert (len(read) >= 24, read.items() <= pile.items(), site.model.requests) == (True, True, [])

    before = site.get("/api/task/reader?name=Material").content
    button(page, "Rejects (").click()
    page.get_by_label("Search").fill("60 gomas")
    expect(page.locator(".message")).to_have_text([odd])
    screenshot(page, "doubtful")
    page.get_by_label("item").fill("gomas")
    page.get_by_label("quantity").fill("12")
    page.keyboard.press("Enter")
    expect(page.locator(".meter")).to_contain_text("Messages taught: 51")
    with page.expect_response("**/reread"):
        button(page, "Read the unsettled ones again").click()
    assert site.ended(job)["status"] == "done"
    expect(page.get_by_text("41 of 41")).to_be_visible()
    assert site.get("/api/task/reader?name=Material").content != before


def test_rules_formulas_and_a_catalogue_are_on_offer(site, visit):
    replies = {
        "2 boli a 3": ("boli", 2),
        "9 goma blanca a 3": ("goma blanca", 9),
        "4 goma blanca a 3": ("goma blanca", 4),
    }
    site.model.script(
        lambda request: next({"item": a, "n": n} for text, (a, n) in replies.items() if text in request.prompt)
    )
    page = visit()
    paste(page, "\n".join(replies))
    describe(page, item="catalogue", n="integer", doble="computed")["doble"].get_by_label("Formula").fill("n * 2")
    choose(page, "its catalogue", "lista.csv", "ref;nombre\nB1;Boli azul\nB2;Boli rojo\nG1;Goma blanca\n")
    expect(page.get_by_text("lista.csv")).to_be_visible()
    page.get_by_text("More options").click()
    page.get_by_label("Rules that").fill("n < 5")
    job = started(page)
    expect(page.get_by_text("3 of 3")).to_be_visible(**LEARNING)
    button(page, "Rejects (2)").click()
    expect(button(page, "Breaks a rule (1)")).to_be_visible()
    button(page, "Not in the catalogue (1)").click()
    button(page, "Boli rojo").click()
    screenshot(page, "catalogue")
    page.keyboard.press("Enter")
    expect(page.get_by_text("saved: 2")).to_be_visible()
    assert [(row["item_ref"], row["doble"]) for row in site.get(f"{job}/download").json()] == [("B2", 4), ("G1", 8)]
