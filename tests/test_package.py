import subprocess
import sys
from pathlib import Path

import pytest

import cotejar


@pytest.mark.parametrize("name", cotejar.__all__)
def test_every_public_name_loads(name):
    assert getattr(cotejar, name).__name__ == name


def test_the_reference_lists_every_public_name():
    reference = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
    assert [name for name in cotejar.__all__ if f"`{name}`" not in reference] == []


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(cotejar, "extrcat")


def test_checking_json_loads_no_model_client():
    code = "import sys, cotejar; cotejar.check_json('[1'); print({'openai', 'anthropic', 'xllamacpp'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
