import pytest

from cotejar.models.wrappers import retry


@pytest.fixture
def quick_retries(monkeypatch):
    for name in ("FIRST_PAUSE", "LONGEST_PAUSE", "OUTAGE_PATIENCE", "RATE_LIMIT_PATIENCE"):
        monkeypatch.setattr(retry, name, getattr(retry, name) / 40)
