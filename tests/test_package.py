import subprocess
import sys

import pytest

import cotejar


@pytest.mark.parametrize("name", cotejar.__all__)
def test_every_public_name_loads(name):
    assert getattr(cotejar, name).__name__ == name


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(cotejar, "extrcat")


def test_checking_json_loads_no_model_client():
    code = "import sys, cotejar; cotejar.check_json('[1'); print({'openai', 'anthropic', 'xllamacpp'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
