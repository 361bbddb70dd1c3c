"""What a person does on the page."""

import io
import re

import openpyxl
from playwright.sync_api import expect

from tests.support.orders import FIELDS

# Anything that is wider than the window, or whose text is wider than its box.
_CUT_OFF = """() => [...document.querySelectorAll("header *, main *")].filter((one) => {
    const box = one.getBoundingClientRect();
    if (!one.checkVisibility()) return false;
    if (one.matches(".skip, input, textarea, .timeline *, .grid, .grid *, .scroll, .scroll *, pre")) return false;
    return box.right > innerWidth + 1 || (one.clientWidth > 0 && one.scrollWidth > one.clientWidth + 1);
}).map((one) => one.outerHTML.slice(0, 120))"""
_DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
_SELECT = """(message, words) => {
    const walker = document.createTreeWalker(message, NodeFilter.SHOW_TEXT);
    const start = message.textContent.indexOf(words), range = new Range();
    for (let at = 0; walker.nextNode(); at += walker.currentNode.length) {
        if (at <= start) range.setStart(walker.currentNode, Math.min(start - at, walker.currentNode.length));
        if (at < start + words.length)
            range.setEnd(walker.currentNode, Math.min(start + words.length - at, walker.currentNode.length));
    }
    const boxes = [...range.getClientRects()].filter((box) => box.width), [first, last] = [boxes[0], boxes.at(-1)];
    return [[first.left + 1, first.top + first.height / 2], [last.right - 1, last.top + last.height / 2]];
}"""


def button(within, name):
    return within.get_by_role("button", name=name).first


def paste(page, text):
    """Through the clipboard, over whatever was there."""
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator("textarea").first.focus()
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+a")
    page.keyboard.press("Control+v")


def drop(page, name, text):
    page.locator(".drop").wait_for()
    page.evaluate(_DROP, [name, text])


def choose(page, label, name, content):
    data = content.encode() if isinstance(content, str) else content
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def select_words(card, words):
    """By dragging the mouse over them."""
    mouse, message = card.page.mouse, card.locator(".message")
    message.scroll_into_view_if_needed()
    start, end = message.evaluate(_SELECT, words)
    mouse.move(*start)
    mouse.down()
    mouse.move(*end)
    mouse.up()


def describe(page, **kinds):
    """Gives each field's row of controls."""
    rows = {}
    for number, (name, kind) in enumerate(kinds.items()):
        if number:
            button(page, re.compile("Add a field|Añadir un campo")).click()
        rows[name] = page.locator("fieldset.field").nth(number)
        rows[name].locator("input").first.fill(name)
        rows[name].locator("select").select_option(kind)
    return rows


def started(page, label="Run all"):
    """The route of the job that the button starts."""
    button(page, label).click()
    page.wait_for_url("**/#run/*")
    return "/api/jobs/" + page.url.partition("#run/")[2].partition("?")[0]


def fetched(page, act):
    """The name and content of the file that it downloads."""
    with page.expect_download() as download:
        act()
    return download.value.suggested_filename, download.value.path().read_bytes()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def rows_of(content):
    return list(openpyxl.load_workbook(io.BytesIO(content)).active.values)


def from_menu(within, name):
    """The name and content of that download."""
    (menu := within.locator(".menu", has_text=re.compile("Download|Descargar"))).locator("summary").click()
    return fetched(menu.page, button(menu, name).click)


def lines(page):
    return page.locator(".grid tbody tr")


def cell(page, line, column):
    return lines(page).nth(line).locator("td").nth(column)


def field(page, name):
    """In the form beside the table."""
    return page.locator("aside").get_by_label(name, exact=True)


def expect_verdicts(page, *verdicts):
    expect(lines(page).locator(".verdict")).to_have_text(list(verdicts))


def answer(page, label):
    button(page.get_by_role("dialog"), label).click()


def finished(site, texts, fields=FIELDS, **options):
    """The route of a job that has ended. `texts` may map each to the model's reply."""
    if isinstance(texts, dict):
        site.model.script(lambda request: texts[request.last])
    site.ended(job := site.submit(texts=list(texts), fields=fields, **options))
    return job


def saved(site, job, name):
    return [row[name] for row in site.get(f"{job}/download").json()]


def expect_messages(page, texts):
    expect(page.locator(".grid td.text")).to_have_text(list(texts))


def cut_off(page):
    return page.evaluate(_CUT_OFF)
