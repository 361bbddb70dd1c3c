import os

import pytest

from tests.support.sandboxes import require_sandbox
from tests.support.scripted import ScriptedServer

_SETTINGS = ("COTEJAR_", "OPENAI_", "ANTHROPIC_", "AZURE_", "GEMINI_", "GOOGLE_API_KEY", "OPENROUTER_", "OLLAMA_")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that must not run side by side share a group: models slow each other down, and Docker has one engine."""
    for item in items:
        is_heavy = item.get_closest_marker("embedded") or "cluster" in item.fixturenames
        if is_heavy or "sandbox" in item.fixturenames or item.path.parent.name == "sandbox":
            item.add_marker(pytest.mark.xdist_group("heavy" if is_heavy else "sandbox"))
        elif "service" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Keep every test away from the user's ledger, keys and servers."""
    for name in [name for name in os.environ if name.startswith(_SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("COTEJAR_LEDGER", str(tmp_path / "ledger.sqlite"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(params=["bubblewrap", "docker"])
def sandbox(request, isolated, monkeypatch):
    """The name of each sandbox in turn."""
    return require_sandbox(request.param, monkeypatch)


@pytest.fixture
def bubblewrap(tmp_path, monkeypatch):
    """For what is the same in any sandbox. The working folder is the test's own, since files are saved there."""
    monkeypatch.chdir(tmp_path)
    return require_sandbox("bubblewrap", monkeypatch)
