import io
import tarfile

import pytest

from cotejar.sandbox.base import unpack


def tar_of(*names):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = 1
            tar.addfile(member, io.BytesIO(b"x"))
    return archive.getvalue()


@pytest.mark.parametrize("name", ["../a", "/a", "./b/../../a", "b//a", "C:a", "b\\a", "b/.git/config", "a" * 300])
def test_a_name_that_could_lead_elsewhere_is_left_out(name):
    files, left_out = unpack(tar_of(name, "./good"), 100)
    assert (files, len(left_out)) == ({"good": b"x"}, 1)


@pytest.mark.parametrize("archive", [tar_of("a", "b", "c"), tar_of("a", "a/b"), b"x" * 600, tar_of("a")[:512]])
def test_a_tar_that_is_too_large_or_unsound_gives_nothing(archive):
    assert unpack(archive, 2) is None
