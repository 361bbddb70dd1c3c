import pytest

from tests.support.tables import ENDINGS


@pytest.fixture(params=ENDINGS)
def out(request, tmp_path):
    return tmp_path / f"out{request.param}"


@pytest.fixture
def warnings():
    return []
