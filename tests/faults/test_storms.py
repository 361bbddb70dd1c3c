import subprocess
from contextlib import ExitStack

import pytest

from tests.faults.storm import TROUBLES, Storm, small_disk
from tests.support.programs import lacking


@pytest.mark.parametrize(("seed", "trouble"), list(enumerate(TROUBLES)))
def test_nothing_is_lost_doubled_or_paid_twice(seed, trouble, tmp_path):
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(small_disk(tmp_path)) if trouble == "full disk" else tmp_path
        except (OSError, subprocess.CalledProcessError):
            lacking("only root can mount a small disk to fill")
        seen = Storm(seed, disk).blow([trouble])
    assert seen["stopped by the full disk"] == (trouble == "full disk")
