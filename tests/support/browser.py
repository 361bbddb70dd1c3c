"""The system's Chromium, on a page that may make no error and no request to another site."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

expect.set_options(timeout=15_000)


@contextmanager
def open_page(url, locale="en-GB"):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_program("chromium"), args=["--disable-gpu"])
        page, faults = browser.new_page(locale=locale, viewport={"width": 1100, "height": 800}), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
        page.goto(url)
        try:
            yield page
        finally:
            browser.close()
            assert not faults
