"""The system's Chromium, on a page that may make no error and no request to another site."""

import os
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

expect.set_options(timeout=15_000)

SCREENSHOTS = os.environ.get("COTEJAR_TEST_SCREENSHOTS")

_running = []


@contextmanager
def chromium():
    """The one that is running already, if any."""
    if _running:
        yield _running[0]
        return
    with sync_playwright() as playwright:
        _running.append(playwright.chromium.launch(executable_path=require_program("chromium"), args=["--disable-gpu"]))
        try:
            yield _running[0]
        finally:
            _running.pop().close()


@contextmanager
def open_page(url, locale="en-GB", at=""):
    """With storage of its own."""
    with chromium() as browser:
        page, faults = browser.new_page(locale=locale, viewport={"width": 1280, "height": 800}), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
        page.goto(url + at)
        try:
            yield page
        except BaseException:
            screenshot(page, "failure")
            raise
        finally:
            page.context.close()
            assert not faults


def screenshot(page, name):
    if SCREENSHOTS:
        page.screenshot(path=Path(SCREENSHOTS, f"{name}.png"), full_page=True)
