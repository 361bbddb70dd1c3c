import pytest

from cotejar.inputs.api import read_texts
from cotejar.inputs.table import ReadOptions


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def save(tmp_path):
    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(warnings):
    return lambda *inputs, **options: list(read_texts(inputs, ReadOptions(**options), warnings.append))


@pytest.fixture
def messages(read):
    return lambda *inputs, **options: [text.text for text in read(*inputs, **options)]
