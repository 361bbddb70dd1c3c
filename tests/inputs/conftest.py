import logging

import pytest

from cotejar import read_texts
from cotejar.inputs import api, table


@pytest.fixture
def warnings():
    """What Cotejar warns of during the test."""
    said, handler, log = [], logging.Handler(logging.WARNING), logging.getLogger("cotejar")
    handler.emit = lambda record: said.append(record.getMessage())
    log.addHandler(handler)
    yield said
    log.removeHandler(handler)


@pytest.fixture
def save(tmp_path):
    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read():
    return lambda *inputs, **options: list(read_texts(*inputs, **options))


@pytest.fixture
def read_new():
    """As a run with --append does, whose output holds the `known` identities."""
    return lambda *inputs, **options: list(api.read_texts(inputs, table.ReadOptions(**options), print))


@pytest.fixture
def messages(read):
    return lambda *inputs, **options: [text.text for text in read(*inputs, **options)]
