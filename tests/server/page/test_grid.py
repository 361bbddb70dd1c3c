import base64
import json
import re
from pathlib import Path

import pytest
from babel.messages.pofile import read_po
from playwright.sync_api import expect

import cotejar
from tests.support import documents
from tests.support.browser import screenshot
from tests.support.orders import order, pile
from tests.support.page import (
    answer,
    button,
    cell,
    expect_messages,
    expect_verdicts,
    field,
    finished,
    lines,
    saved,
)
from tests.support.scripted import Say

pytestmark = pytest.mark.xdist_group("page")

# Every line that is ever drawn, however briefly.
COUNT_LINES = """() => {
    const create = document.createElementNS.bind(document);
    window.drawn = 0;
    document.createElementNS = (space, tag, ...rest) => ((drawn += tag === "tr"), create(space, tag, ...rest));
}"""


def test_the_catalogue_has_every_message_of_the_page_and_no_other():
    source = Path(cotejar.__file__).parent
    scripts = (path.read_text("utf-8") for path in source.glob("server/page/**/*.js") if "vendor" not in path.parts)
    used = {first for script in scripts for first in re.findall(r'\bt\(\s*("(?:[^"\\]|\\.)*"|.)', script)}
    with (source / "locale/es/page/page.po").open("rb") as file:
        spanish = {one.id: one.string for one in read_po(file) if one.id and one.string}
    assert set(map(json.loads, used)) == spanish.keys()
    for english, translated in spanish.items():
        assert set(re.findall(r"\{\w+\}", english)) == set(re.findall(r"\{\w+\}", translated))


def test_columns_sort_by_value_with_blanks_last(site, visit):
    page = visit(finished(site, texts := ["Son 10 gomas", "Sin nada", "Son 9 tizas", "Son 2 lápices"]))
    for expected in ([3, 2, 0, 1], [0, 2, 3, 1], [0, 1, 2, 3]):
        button(page.get_by_role("grid"), "quantity").click()
        expect_messages(page, [texts[at] for at in expected])


def test_only_the_lines_in_view_are_drawn_and_the_keyboard_reaches_the_last(site, visit):
    job, page = site.submit(texts=[f"Fila {n}" for n in range(3000)], fields="a:str", start=False), visit()
    page.evaluate(COUNT_LINES)
    page.goto(f"{site.url}/#run/{job.rpartition('/')[2]}?tab=table")
    expect(cell(page, 0, 1)).to_have_text("Fila 0")
    page.get_by_role("grid").press("Control+End")
    expect(page.locator(".message")).to_have_text("Fila 2999")
    expect(lines(page).last).to_be_in_viewport(ratio=0.95)
    page.locator(".grid").evaluate("grid => (grid.scrollTop = 0)")
    expect(cell(page, 0, 1)).to_have_text("Fila 0")
    assert 20 <= lines(page).count() <= page.evaluate("drawn") < 200


def test_cells_are_edited_in_place_and_each_doubted_one_is_opened_before_the_save(site, visit):
    replies = {"Dadme 3 clips": order("grapas", 4), "Dadme 5 tizas rojas": order("tizas", 5)}
    page = visit(job := finished(site, replies, repairs=0))
    expect(page.locator("td.bad")).to_have_text(["grapas", "4"])
    cell(page, 0, 0).click()
    page.keyboard.type("clips\n")
    expect(cell(page, 0, 1).get_by_label("quantity")).to_be_focused()
    page.keyboard.type("30\n")
    expect(page.get_by_role("alert")).to_have_text("quantity must be 20 or less.")
    screenshot(page, "cell")
    page.keyboard.type("3\n")
    expect_verdicts(page, "Corrected", "Saved")
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("tizas rojas")
    cell(page, 0, 2).click()
    expect_verdicts(page, "Corrected", "Not saved yet")
    cell(page, 1, 0).dblclick()
    page.keyboard.press("Enter")
    expect_verdicts(page, "Corrected", "Corrected")
    assert (saved(site, job, "item"), saved(site, job, "quantity")) == (["clips", "tizas rojas"], [3, 5])


def test_several_lines_are_accepted_or_refused_together_but_no_value_that_fails_a_check(site, visit):
    def unsure(request):
        tokens = [('{"item": "', 0), (request.last.split()[-1].replace("nada", "algo"), -3.0), ('"}', 0)]
        return Say("".join(token for token, _ in tokens), logprobs=tokens)

    site.model.script(unsure)
    job = finished(site, ["Unas lupas", "Unos mapas", "Casi nada", "Unos focos"], "item:str", minConfidence=0.9)
    page = visit(job, locale="es-ES")
    expect(page.locator(".reasons")).to_have_text(re.compile(r"^No está seguro de [^{\d]+$"))
    page.get_by_role("grid").press("Shift+ArrowDown")
    page.keyboard.press("Shift+ArrowDown")
    screenshot(page, "ticked")
    button(page, "Aceptarlos").click()
    expect_verdicts(page, "Aprobado", "Aprobado", "No está en el mensaje", "Dudoso")
    page.get_by_label("Marcar la línea 4").check()
    button(page, "Rechazarlos").click()
    answer(page, "Rechazarlos")
    expect_verdicts(page, "Aprobado", "Aprobado", "Sin registro", "Sin registro")
    assert saved(site, job, "item") == ["lupas", "mapas"]
    page.get_by_label("Marcar todas").check()
    button(page, "Deshacer sus").click()
    expect_verdicts(page, "Dudoso", "Dudoso", "No está en el mensaje", "Dudoso")


def test_reasons_show_no_formula_or_validators_words(site, visit):
    replies = {"Base 100, total 130": {"base": 100, "total": 130}, "Base mucha, total 7": {"base": "mucha", "total": 7}}
    site.model.script(lambda request: next(one for text, one in replies.items() if text in request.prompt))
    page = visit(finished(site, [*replies], "base:int, total:int", rule=["abs(base - total) < 1"]))
    expect(page.locator(".reasons")).to_have_text("These values break a rule. base: 100 · total: 130")
    cell(page, 1, 0).click()
    expect(page.locator(".reasons")).to_have_text("base is not well written.")


def test_each_record_of_a_message_has_a_line(site, visit):
    page = visit(job := finished(site, ["11 gomas y 12 tizas", *pile(1, 720)], many=True))
    expect(lines(page).locator("td:first-of-type")).to_have_text(["gomas", "tizas", "gomas"])
    button(page, "Remove this record").click()
    button(page, "Save").click()
    expect(lines(page).locator("td:first-of-type")).to_have_text(["tizas", "gomas"])
    assert saved(site, job, "quantity") == [12, 1]


def test_a_list_is_edited_line_by_line_and_a_long_message_is_scrolled_to_its_evidence(site, visit):
    item = {"type": "object", "properties": {"item": {"type": "string"}, "n": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"lines": {"type": "array", "items": item}}}
    replies = {"Hola.\n" * 80 + "Van 2 lupas, 3 mapas": {"lines": [{"item": "lupas", "n": 2}]}}
    page = visit(job := finished(site, replies, None, schema=schema))
    expect(page.locator("mark").first).to_be_in_viewport()
    button(page, "Add a line").click()
    field(page, "item").last.fill("mapas")
    screenshot(page, "list")
    field(page, "n").last.press_sequentially("3\n")
    expect(cell(page, 0, 0)).to_have_text("lupas · 2; mapas · 3")
    expect_verdicts(page, "Corrected")
    assert saved(site, job, "lines") == [[{"item": "lupas", "n": 2}, {"item": "mapas", "n": 3}]]


@pytest.mark.parametrize("name", ["a.pdf", "a.png"])
def test_a_value_is_marked_on_its_page_where_it_stands(site, visit, name):
    pieces = [(20, 25, "Factura del aula 2"), (120, 55, "Total 47 euros")]
    if name == "a.pdf":
        data = documents.pdf_bytes(documents.drawn([(20, 25, "Portada")], pieces, size=(220, 70)))
    else:
        data = documents.picture_bytes(documents.scanned(pieces))
    site.model.script({"total": 47})
    site.ended(
        job := site.submit(files=[{"name": name, "base64": base64.b64encode(data).decode()}], fields="total:int")
    )
    page = visit(job)
    mark, picture = (page.locator(f".document {tag}").bounding_box() for tag in ("mark", "img"))
    screenshot(page, f"document-{name}")
    x, y = ((mark[at] + mark[size] / 2 - picture[at]) / picture[size] for at, size in (("x", "width"), ("y", "height")))
    assert (x * 220, y * 70) == (pytest.approx(154, abs=6), pytest.approx(51, abs=5))
    button(page, "Show the text").click()
    expect(page.locator(".message mark")).to_have_text("47")
