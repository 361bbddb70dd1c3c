from playwright.sync_api import expect

from tests.server.test_downloads import extracted
from tests.support.page import button, choose, expect_verdicts, fetched, finished, lines


def test_a_person_lets_in_what_is_held(site, visit):
    site.scripted = site.model
    job = extracted(site, a="Quiero 14 gomas\nQuiero 13 reglas", b="Quiero 15 tizas\nQuiero 14 gomas")
    page = visit(job, "?tab=rejects")
    expect(page.locator("aside")).to_contain_text('the same message as "a.txt:1"')
    button(page, "let it in").click()
    expect(button(page, "Records (4)")).to_be_visible()
    assert site.ended(job)["status"] == "done"
    page = visit(job)
    earlier = "_id,item,quantity,urgent\nold.txt:9,reglas,13,false\n"
    _, content = fetched(page, lambda: choose(page, "Add to an earlier download", "old.csv", earlier))
    expect(page.get_by_text("are not added: a.txt:2 (old.txt:9)")).to_be_visible()
    _, whole = fetched(page, button(page, "add them too").click)
    assert [len(table.splitlines()) for table in (content, whole)] == [5, 6]


def test_a_record_with_anothers_key_is_held_until_it_is_let_in(site, visit):
    page = visit(finished(site, ["Van 7 folios", "Otra vez 7 folios"], unique=["item", "quantity"]))
    expect_verdicts(page, "Saved", "May be a duplicate")
    lines(page).nth(1).click()
    button(page, "let it in").click()
    expect_verdicts(page, "Saved", "Saved")
