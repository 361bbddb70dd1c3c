"""One browser and one service for all these tests, so each must use texts of its own."""

import os
from contextlib import ExitStack

import pytest

from tests.support.browser import chromium, open_page
from tests.support.orders import reader
from tests.support.scripted import ScriptedServer
from tests.support.service import Served


@pytest.fixture(scope="package")
def _site(tmp_path_factory):
    ledger = tmp_path_factory.mktemp("page") / "ledger.sqlite"
    with pytest.MonkeyPatch.context() as patch, chromium(), ScriptedServer() as scripted:
        for name in [name for name in os.environ if name.startswith(("COTEJAR_", "OPENAI_"))]:
            patch.delenv(name)
        with Served(*scripted.args, "--ledger", ledger) as served:
            served.model, served.ledger = scripted, ledger
            patch.undo()
            yield served


@pytest.fixture
def site(_site):
    _site.model.script(reader)
    _site.model.requests.clear()
    return _site


@pytest.fixture
def visit(site):
    """Opens the first screen, or a job's, in a browser profile of its own."""
    with ExitStack() as pages:

        def opened(job=None, place="", locale="en-GB"):
            at = f"/#run/{job.rpartition('/')[2]}{place}" if job else place
            return pages.enter_context(open_page(site.url, locale, at))

        yield opened
