import os

import pytest

from tests.support.scripted import ScriptedServer
from tests.support.service import Served


@pytest.fixture(scope="module")
def _served(tmp_path_factory):
    ledger = tmp_path_factory.mktemp("service") / "ledger.sqlite"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("COTEJAR_", "OPENAI_"))]:
            patch.delenv(name)
        with ScriptedServer() as scripted, Served(*scripted.args, "--ledger", ledger) as served:
            served.scripted, served.ledger = scripted, ledger
            patch.undo()
            yield served


@pytest.fixture
def service(_served):
    """One for the tests of a file, so they must not ask the same of its ledger."""
    _served.scripted.script()
    _served.scripted.requests.clear()
    return _served


@pytest.fixture
def model(service):
    return service.scripted
