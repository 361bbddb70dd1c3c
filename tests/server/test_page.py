import json
import os
import threading
from pathlib import Path

import openpyxl
from playwright.sync_api import expect

import cotejar
from tests.support.browser import open_page
from tests.support.orders import FIELDS, order, pile, reader
from tests.support.page import from_menu, lines
from tests.support.planning import example, planner
from tests.support.service import Served

HOSTILE = "😀 <img src=x onerror=alert(1)> 7 tizas"
MESSAGES = [HOSTILE, "Dos carpetas, por favor", "¿Hay reunión hoy?", "Mandad 50 folios", *pile(36)]
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
SCREENSHOTS = os.environ.get("COTEJAR_TEST_SCREENSHOTS")


def look(page, name):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if SCREENSHOTS:
        page.screenshot(path=Path(SCREENSHOTS, f"{name}.png"), full_page=name in ("new", "code", "plan"))


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def downloaded(page, name, path):
    path.write_bytes(from_menu(page, name)[1])
    return path


def describe_fields(page):
    for number, (name, kind) in enumerate([("item", "Text"), ("quantity", "Whole number"), ("urgent", "Yes or no")], 1):
        if number > 1:
            click(page, "Add a field")
        row = page.get_by_role("group", name=f"Field {number}")
        row.get_by_label("Name").fill(name)
        row.get_by_label("Kind").select_option(label=kind)
    page.get_by_role("group", name="Field 2").get_by_label("At most").fill("20")


def correct_by_keyboard(page):
    click(page, "Rejects (3)")
    expect(page.locator(".message")).to_have_text(MESSAGES[1])
    page.get_by_label("item").first.focus()
    page.keyboard.type("carpetas")
    page.keyboard.press("Tab")
    page.keyboard.type("30\n")
    expect(page.get_by_role("alert")).to_have_text("quantity must be 20 or less.")
    page.keyboard.press("Control+a")
    page.keyboard.type("3\n")
    expect(page.get_by_role("alert")).to_have_text("quantity: that value is not in the message.")
    look(page, "rejects")
    page.keyboard.press("Control+a")
    page.keyboard.type("2\n")
    expect(page.locator(".message")).to_have_text(MESSAGES[2])
    expect(page.get_by_label("item")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".grid .verdict.person")).to_have_text(["Corrected", "No record"])
    expect(page.get_by_text("saved: 38")).to_be_visible()


def test_the_whole_path(service, model, tmp_path):
    model.script(reader)
    with open_page(service.url) as page:
        click(page, "Run all")
        expect(page.get_by_role("alert")).to_contain_text("First choose a file")
        rows = "".join(f"{number};{text};Es para el centro\n" for number, text in enumerate(MESSAGES))
        page.evaluate(DROP, ["pedidos.csv", f"n;dijo;aparte\n{rows}"])
        expect(page.get_by_text("Choose the column")).to_be_visible()
        page.get_by_label("Column with the messages").select_option("dijo")
        expect(page.get_by_text("Choose the column")).to_be_hidden()
        expect(page.get_by_text("Messages read: 40")).to_be_visible()
        describe_fields(page)
        click(page, "Try ten")
        expect(page.get_by_text("10 of 10")).to_be_visible()
        expect(lines(page)).to_have_count(10)
        look(page, "new")

        click(page, "Run all")
        expect(page.get_by_text("40 of 40")).to_be_visible()
        expect(lines(page).nth(19)).to_be_in_viewport(ratio=0.95)
        assert len(model.requests) == 40
        first = page.locator("aside")
        expect(first.locator(".message")).to_have_text(HOSTILE)
        expect(first.locator("mark")).to_have_text(["7", "tizas"])
        look(page, "records")

        correct_by_keyboard(page)
        click(page, "Audit")
        click(page, "Deal 30")
        expect(page.get_by_text("Record 1 of 30")).to_be_visible()
        page.keyboard.type("1112")
        expect(
            page.get_by_text("Wrong: 1 of 4. Error rate 25%; with 95% confidence, between 0.6% and 80.6%")
        ).to_be_visible()
        look(page, "audit")

        rows = list(openpyxl.load_workbook(downloaded(page, "Excel, records alone", tmp_path / "a.xlsx")).active.values)
        assert (len(rows), ("pedidos.csv:3", "carpetas", 2, False, True) in [row[:5] for row in rows]) == (1 + 37, True)
        assert "carpetas" in downloaded(page, "CSV", tmp_path / "a.csv").read_text("utf-8")
        exported = downloaded(page, "The corrections", tmp_path / "a.jsonl").read_text("utf-8").splitlines()
        assert [json.loads(line)["text"] for line in exported] == MESSAGES[1:3]


def test_a_run_is_followed_live_and_no_reject_is_skipped_after_a_correction(service, model):
    gate = threading.Event()
    model.script(lambda request: None if request.last == "Nada 0" or gate.wait(60) else "")
    job = service.submit(texts=[f"Nada {n}" for n in range(30)], fields="word:str")
    with open_page(service.url) as page:
        page.goto(f"{service.url}/#run/{job.rpartition('/')[2]}")
        click(page, "Rejects (1)")
        page.get_by_label("word").fill("Nada")
        gate.set()
        expect(page.get_by_text("Lines: 30")).to_be_visible()
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Rejects (29)")).to_be_visible()
        expect(page.locator(".message")).to_have_text("Nada 1")


def test_spanish_with_a_token_and_a_look_that_is_chosen_once(server):
    server.script(reader)
    with Served(*server.args, "--token", "sesamo") as served, open_page(served.url, "es-ES") as page:
        page.get_by_label("Clave de acceso").fill("sesamo")
        page.keyboard.press("Enter")
        page.get_by_label("Nombre").fill("item")
        page.get_by_text("Aspecto").click()
        page.get_by_label("Colores").select_option(label="Alto contraste")
        page.get_by_label("Tamaño del texto").select_option(label="Muy grande")
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(0, 0, 0)")
        expect(page.locator("body")).to_have_css("font-size", "24.96px")
        page.get_by_label("O pega").fill("Hola:\n4 gomas\n\n5 tizas")
        expect(page.get_by_text("Mensajes leídos: 2")).to_be_visible()
        click(page, "Ejecutar todo")
        expect(page.locator("mark")).to_have_text(["gomas"])
        look(page, "contrast")
        page.get_by_text("Aspecto").click()
        page.get_by_label("Colores").select_option(label="Crema")
        page.get_by_label("Tamaño del texto").select_option(label="Normal")
        page.set_viewport_size({"width": 380, "height": 800})
        look(page, "cream")


def test_the_usual_rejects_are_explained_in_spanish(service, model):
    replies = {"50 gomas": order("gomas", 50), "0 tizas": order("tizas", 0), "Tizas": order("tizas", None)}
    replies |= {"3 reglas": order("folios", 4), "1 goma, 2 clips": [order("goma", 1), order("clips", 2)]}
    model.script(lambda request: replies[request.last])
    service.ended(job := service.submit(texts=list(replies), fields=FIELDS))
    with open_page(service.url, "es-ES") as page:
        page.goto(f"{service.url}/#run/{job.rpartition('/')[2]}")
        click(page, "Rechazos (5)")
        reasons = [
            ["quantity: 50 supera el máximo de 20"],
            ["quantity: 0 no llega al mínimo de 1"],
            ["Falta el valor de quantity."],
            ['item: "folios" no está en el mensaje', "quantity: 4 no es un número del mensaje"],
            ["el mensaje tiene 2 registros. Marca «Un mensaje puede tener varios registros»."],
        ]
        for at, said in enumerate(reasons):
            lines(page).nth(at).click()
            expect(page.locator(".reasons li")).to_have_text(said)
        look(page, "rechazos")


def test_past_runs_show_charts_and_timelines(service, model, bubblewrap):
    options = {"ledger": service.ledger, **model.options}
    chart = (
        "import matplotlib.pyplot as plt\nplt.bar(['a', 'b'], [1, 2]); plt.savefig('/output/bars.png'); print('<b>3')"
    )
    model.script("```python\nprint(1 / 0)\n```", f"```python\n{chart}\n```")
    cotejar.code("Draw.", **options)
    model.script(planner())
    mission, constraints = example("turnos")
    schedule = cotejar.plan(mission, constraints=constraints, **options).schedule
    model.script(reader)
    cotejar.extract(["9 reglas"], FIELDS, **options)
    with open_page(service.url) as page:
        page.get_by_role("link", name="Past runs").click()
        expect(page.get_by_role("row", name="Code")).to_contain_text("Done")
        look(page, "past")
        page.get_by_role("link", name="Code").click()
        expect(page.locator("details details summary")).to_have_text(
            ["Attempt 1: failed", "Attempt 2: ran without a fault"]
        )
        expect(page.get_by_alt_text("bars.png")).to_have_js_property("naturalWidth", 640)
        expect(page.locator("pre.output")).to_have_text("<b>3")
        look(page, "code")
        page.go_back()
        page.get_by_role("link", name="Plan").click()
        expect(page.locator(".timeline div span")).to_have_count(len({one.task for one in schedule}))
        look(page, "plan")
        page.goto(f"{service.url}/docs")
        page.get_by_text("POST /api/continuation").click()
        expect(page.get_by_text("incompleteJson")).to_be_visible()
        look(page, "docs")
