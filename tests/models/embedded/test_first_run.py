"""What is asked of the machine before a download, and what is kept for later runs."""

import shutil
from types import SimpleNamespace

import gguf
import numpy as np
import psutil
import pytest

from cotejar import StorageError
from cotejar.models import hub
from cotejar.models.embedded import batch as states
from cotejar.models.embedded.batch import States
from cotejar.models.embedded.conversion import quantised, stored_as
from cotejar.models.embedded.profile import NEUTRAL, SMOLLM2, SMOLLM3, profile_of
from cotejar.models.registry import open_model
from tests.support.asking import ask


@pytest.fixture
def nothing_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("COTEJAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(hub, "folder", lambda: tmp_path / "hub")
    monkeypatch.setattr(hub, "list_files", lambda _: pytest.fail("The download began."))


def test_a_small_disk_is_found_out_before_the_download(nothing_downloaded, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=7e9))
    with pytest.raises(StorageError, match=r"needs 8\.1 GB .* has 7\.0 free.*local:small"):
        ask(open_model("local"))


def test_little_memory_is_found_out_before_the_download(nothing_downloaded, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=3.7e9))
    with pytest.raises(StorageError, match=r"memory.*local:small"):
        ask(open_model("local"))


def test_only_known_weights_get_constants_of_their_own():
    names = ("HuggingFaceTB/SmolLM3-3B", "models/smollm2-1.7b-instruct-q4_k_m.gguf", "Qwen/Qwen3-4B-GGUF")
    assert [profile_of(name) for name in names] == [SMOLLM3, SMOLLM2, NEUTRAL]


@pytest.mark.parametrize("name", ["blk.9.attn_q.weight", "blk.0.ffn_down.weight", "token_embd.weight"])
def test_four_bits_keep_every_row_close(name):
    values = np.random.default_rng(1).normal(size=(300, 256)).astype(np.float32)
    kind = stored_as(name, values.shape, 4, 36)
    assert np.abs(gguf.quants.dequantize(quantised(values, kind), kind) - values).mean(axis=1).max() < 0.1


def test_a_state_is_only_for_its_own_opening_and_shows_nothing_of_it(tmp_path):
    kept = States(tmp_path / "states", "weights")
    kept.keep([1, 2], b"Remedios Olmedo")
    [stored] = (tmp_path / "states").iterdir()
    assert b"Olmedo" not in stored.read_bytes()
    assert not kept.fetch([1, 3])
    assert not States(tmp_path / "states", "other weights").fetch([1, 2])
    assert kept.fetch([1, 2]) == b"Remedios Olmedo"
    stored.write_bytes(stored.read_bytes()[:-1])
    assert not kept.fetch([1, 2])


def test_states_stay_within_their_room(tmp_path, monkeypatch):
    monkeypatch.setattr(states, "_MOST_BYTES", 250)
    for token in range(5):
        States(tmp_path / "states", "weights").keep([token], bytes(100))
    assert len(list((tmp_path / "states").iterdir())) == 2
