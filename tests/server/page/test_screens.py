import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_page, screenshot
from tests.support.invoices import invoice, ubl
from tests.support.orders import pile
from tests.support.page import button, choose, cut_off, describe, paste, started
from tests.support.planning import example, planner
from tests.support.sandboxes import require_sandbox
from tests.support.service import Served

pytestmark = pytest.mark.xdist_group("page")

ENGLISH = re.compile(r"\b(the|and|of|is|with|not)\b|--[a-z]|\*\*|##")
PROSE = (
    "## Reparto\n\n- **Ana** revisa\n- <img src=x onerror=alert(1)>\n\n| Quién | Qué |\n|---|---|\n| Luis | Cierra |"
)


def narrow(page):
    page.set_viewport_size({"width": 380, "height": 800})
    page.get_by_text("Aspecto").click()
    page.get_by_label("Tamaño del texto").select_option("huge")
    page.keyboard.press("Escape")
    page.get_by_role("heading").first.click()


def is_whole_and_spanish(page, name):
    screenshot(page, f"narrow-{name}")
    assert cut_off(page) == []
    assert not ENGLISH.findall(page.locator("body").inner_text())


def test_every_screen_of_an_extraction_is_spanish_and_whole_at_380_px_with_the_largest_text(site, visit):
    texts = ["Buenas tardes", *(f"Mandad {n} gomas" for n in (51, 52, 53)), *pile(26, 500)]
    page = visit(locale="es-ES")
    narrow(page)
    page.get_by_label("Título de la tarea").fill("Estrecha")
    choose(
        page,
        "Elegir archivos",
        "pedidos_del_primer_trimestre.csv",
        "\n".join(f"{n};{one}" for n, one in enumerate(texts)),
    )
    describe(page, item="string", quantity="integer", urgent="boolean")["quantity"].get_by_label("Máximo").fill("20")
    page.get_by_text("Más opciones").click()
    button(page, "Probar con diez").click()
    expect(page.get_by_text("10 de 10")).to_be_visible()
    is_whole_and_spanish(page, "start")
    started(page, "Ejecutar todo")
    expect(page.get_by_text("30 de 30")).to_be_visible()
    is_whole_and_spanish(page, "records")
    for name, shown in (
        ("Rechazos", "aside form"),
        ("Detalles", ".stacked td"),
        ("Auditoría", "text=Sacar"),
        ("Sacar", "article"),
    ):
        page.get_by_role("button", name=re.compile(f"^{name}")).click()
        page.locator(shown).first.wait_for()
        is_whole_and_spanish(page, name)
    page.get_by_role("link", name="Historial").click()
    page.get_by_role("link", name="Extracción: Estrecha").wait_for()
    screenshot(page, "narrow-runs")
    assert cut_off(page) == []


def test_the_invoices_fields_are_named_in_spanish_and_keep_their_keys(site, visit):
    page = visit(locale="es-ES")
    choose(page, "Elegir archivos", "a.xml", ubl(invoice()))
    button(page, "factura").click()
    expect(page.get_by_label("Nombre", exact=True).first).to_have_value("proveedor")
    screenshot(page, "factura")
    assert not ENGLISH.findall(page.locator("section:has(fieldset.field)").inner_text())
    button(page, "Ejecutar todo").click()
    expect(page.locator(".grid thead th").nth(1)).to_have_text("proveedor")
    expect(page.locator("aside").get_by_label("base imponible")).to_be_visible()
    screenshot(page, "facturas")
    assert "supplier" in site.get(f"/api/jobs/{page.url.rpartition('/')[2]}/download").json()[0]


@pytest.mark.parametrize("locale", ["en-GB", "es-ES"])
def test_the_longest_verdict_fits_its_column(site, visit, locale):
    site.model.script(lambda _: {"currency": "EUR"})
    site.ended(job := site.submit(texts=["300 USD"], fields="currency:EUR|USD, a:str?, b:str?, c:str?, d:str?"))
    verdict = visit(job, locale=locale).locator(".grid tbody th")
    expect(verdict).to_contain_text(re.compile("disagrees|dice otra cosa"))
    screenshot(verdict.page, f"verdict-{locale}")
    assert verdict.evaluate("(cell) => cell.scrollWidth - cell.clientWidth") == 0


def test_a_plan_is_started_here_and_has_an_axis_and_no_raw_markdown(site, visit):
    mission = "Ana tiene 4 horas y Luis tiene 3 horas. Ana debe revisar durante 2 horas. Luis debe cerrar en 1 hora."
    site.model.script(planner(synthesis=PROSE, constraints="No sé."))
    page = visit(locale="es-ES")
    narrow(page)
    button(page, "Planificar").click()
    paste(page, mission)
    started(page, "Hacer el plan")
    expect(page.locator(".prose strong")).to_have_text("Ana")
    expect(page.locator(".prose li").last).to_have_text("<img src=x onerror=alert(1)>")
    page.get_by_text("Corregir lo leído").click()
    is_whole_and_spanish(page, "unchecked-plan")

    for name, shown in (("turnos", "lun, 08:00"), ("villains", "Inviable")):
        mission, constraints = example(name)
        site.ended(job := site.submit("plan", mission=mission, constraints=constraints))
        page.goto(f"{site.url}/#run/{job.rpartition('/')[2]}")
        expect(page.locator(".axis li, h2").filter(has_text=shown)).to_be_visible()
        screenshot(page, f"narrow-{name}")
        assert cut_off(page) == []
    expect(page.locator(".card ul li").first).not_to_contain_text(re.compile(" (takes|has|hours?) "))


def test_a_plan_shows_its_mission_and_constraints_and_is_solved_again_once_they_are_corrected(site, visit):
    site.model.script(planner())
    mission = "Eva solo tiene dos horas esta semana. " * 4 + "Debe pintar el lunes y barnizar el viernes."
    tasks = [("Pintar la valla", "Monday"), ("Barnizar la puerta", "Friday")]
    constraints = {
        "resources": [{"name": "Eva", "hours": 2}],
        "tasks": [{"name": a, "participants": ["Eva"], "hours": 2, "windows": [f"{b} 9:00-12:00"]} for a, b in tasks],
    }
    site.ended(job := site.submit("plan", mission=mission, constraints=constraints))
    page = visit(job)
    expect(page.get_by_role("heading", name="Infeasible")).to_be_visible()
    expect(page.locator("p.lines")).to_have_text(mission)
    expect(page.get_by_role("table").first).to_contain_text("Barnizar la puerta")
    page.get_by_text("Correct what was read").click()
    page.get_by_role("group", name="Eva").get_by_label("Hours").fill("4,5")
    screenshot(page, "constraints")
    button(page, "Solve again").click()
    expect(page.locator(".timeline > span")).to_have_text([f"{name} Eva" for name, _ in tasks])
    screenshot(page, "plan")
    page.set_viewport_size({"width": 380, "height": 800})
    screenshot(page, "narrow-plan")
    assert page.locator(".timeline > span").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


def test_each_constraint_stands_beside_its_sentence(site, visit):
    sentences = ["Lijar <b>lleva</b> 2 horas.", "Eva tiene 5 horas."]
    drawn = {"resources": [{"name": "Eva", "hours": 5}], "tasks": [{"name": "Lijar", "hours": 2}]}
    site.model.script(planner(constraints=drawn))
    site.ended(job := site.submit("plan", mission=" ".join(sentences)))
    page = visit(job, locale="es-ES")
    expect(page.locator("tr:has(q) td:first-child")).to_contain_text(["Lijar lleva 2 horas", "Eva tiene 5 horas"])
    expect(page.locator("q")).to_have_text(sentences)
    screenshot(page, "quotes")
    narrow(page)
    screenshot(page, "narrow-quotes")
    assert cut_off(page) == []


def test_a_code_task_is_started_where_it_is_enabled_and_says_what_was_verified(visit, server, monkeypatch):
    # The check needs an event loop of its own, and the browser holds this thread's.
    with ThreadPoolExecutor() as apart:
        apart.submit(require_sandbox, "bubblewrap", monkeypatch).result()
    expect(visit().locator(".tabs button")).to_have_text(["Read messages", "Finish a sheet", "Plan some work"])
    table = "aula    letras  unidades vendidas\\nAula 1  {:6}  {:17}\\nAula 2      12                  7"
    program = f"```python\nprint('{table}'.format(len(open('datos.txt').read()), 1250))\n```"
    server.script(lambda request: "No.")
    with Served(*server.args, "--enable-code") as served, open_page(served.url, "es-ES") as page:
        narrow(page)
        button(page, "Calcular con archivos").click()
        paste(page, "Cuenta las letras.")
        choose(page, "Elegir sus archivos", "datos.txt", "hola")
        expect(page.get_by_text("datos.txt")).to_be_visible()
        started(page, "Escribirlo y ejecutarlo")
        expect(page.get_by_role("alert")).to_have_text("Ningún intento dio un resultado.", timeout=60_000)
        page.get_by_text("Detalles").click()
        page.get_by_text("Intento 1").click()
        is_whole_and_spanish(page, "failed-code")
        server.script(program)
        button(page, "Intentarlo de nuevo").click()
        expect(page.get_by_role("heading", name="Ejecutado, sin verificar")).to_be_visible(timeout=60_000)
        expect(page.locator("section th")).to_have_text(["aula", "letras", "unidades vendidas"])
        expect(page.locator("section td")).to_have_text(["Aula 1", "4", "1250", "Aula 2", "12", "7"])
        is_whole_and_spanish(page, "code")
        for more, verdict in (("", "Verificado"), ("open('/output/a.png', 'wb').write(b'\\x89')", "sin verificar")):
            server.script(*(f"```python\nprint({sum_})\n{more}\n```" for sum_ in ("6 * 7", "40 + 2")))
            served.ended(job := served.submit("code", instructions=f"Calcula. {more}", agree=2))
            page.goto(f"{served.url}/#run/{job.rpartition('/')[2]}")
            expect(page.locator("h2")).to_contain_text(verdict)
            expect(page.locator("h2 + p")).to_contain_text("lo impreso")
            screenshot(page, f"covered-{verdict}")
        expect(page.locator("section .warning")).to_contain_text("el archivo a.png")
        expect(page.locator("section")).not_to_contain_text("/output")
