import os
import subprocess
import sys

import pytest

from cotejar import InputError
from cotejar.models import hub
from cotejar.models.embedded.conversion import SOURCE_FILES
from cotejar.models.embedded.weights import ensure_gguf
from cotejar.models.registry import open_model
from tests.support.asking import ask, request
from tests.support.embedded import SMALL_REPOSITORY


@pytest.mark.embedded
def test_two_runs_that_start_together_convert_once(tmp_path):
    code = f"from cotejar.models.embedded.weights import ensure_gguf; print(ensure_gguf({SMALL_REPOSITORY!r}))"
    settings = {
        "env": os.environ | {"COTEJAR_CACHE": str(tmp_path)},
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    runs = [subprocess.Popen([sys.executable, "-c", code], text=True, **settings) for _ in range(2)]
    paths, progress = zip(*(run.communicate() for run in runs), strict=True)

    [converted] = tmp_path.glob("*.gguf")
    assert {path.strip() for path in paths} == {str(converted)}
    assert sum("Converting" in shown for shown in progress) == 1
    assert not list(tmp_path.glob("*.part"))
    assert ask(open_model(f"local:{tmp_path}"), request(cap=3)).text


@pytest.mark.embedded
def test_damaged_weights_leave_nothing_behind(tmp_path, monkeypatch):
    source = tmp_path / "source"
    source.mkdir()
    for name in SOURCE_FILES:
        (source / name).write_bytes(hub.download(SMALL_REPOSITORY, name).read_bytes())
    with hub.download(SMALL_REPOSITORY, "model.safetensors").open("rb") as whole:
        (source / "model.safetensors").write_bytes(whole.read(1_000_000))
    monkeypatch.setenv("COTEJAR_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match="damaged or incomplete"):
        ensure_gguf(str(source))
    assert {file.suffix for file in (tmp_path / "cache").iterdir()} <= {".lock"}


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (["m.gguf"], "m.gguf"),
        (["m-Q2_K.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf"], "m-Q8_0.gguf"),
        (["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"], "m-00001-of-00002.gguf"),
    ],
)
def test_a_folder_gives_its_best_file(tmp_path, files, chosen):
    for name in files:
        (tmp_path / name).touch()
    assert ensure_gguf(str(tmp_path)) == tmp_path / chosen


def test_a_folder_with_several_models_asks_which(tmp_path):
    for name in ("a.gguf", "b.gguf"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"a\.gguf, b\.gguf"):
        ensure_gguf(str(tmp_path))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "notes.gguf").write_text("not a model")
    with pytest.raises(InputError, match="can't be loaded"):
        ask(open_model(f"local:{tmp_path / 'notes.gguf'}"))
