import subprocess
import sys

import numpy as np
import pytest

from cotejar import InputError
from cotejar.models.encoder.model import Vocabulary, WordPieces, open_encoder


def vectors_of(*texts, stops=(3,)):
    encodings = [open_encoder().start([WordPieces(word, True, False) for word in text.split()]) for text in texts]
    for stages in stops:
        open_encoder().advance(encodings, stages)
    return [one.vectors for one in encodings]


def test_a_text_gets_the_same_vectors_whatever_its_neighbours_and_wherever_it_stopped():
    texts = [f"Mandad {n} gomas {end}" for n in range(9) for end in ("ya", "!!!! 🙂", "hoy", "ya y ya")]
    together = vectors_of(*texts, stops=(1, 3))
    assert all(np.array_equal(vectors_of(texts[at])[0], together[at]) for at in (0, 1, 5, 35))


def test_a_text_of_several_windows_has_a_vector_for_each_word():
    [vectors] = vectors_of("uno dos tres " * 50 + "x" * 5000)
    assert len(vectors) == 151
    assert np.isfinite(vectors).all()


def test_a_fork_encodes_after_its_parent_has():
    program = """if True:
        import os, signal
        from cotejar.models.encoder.model import open_encoder
        phrases = ["gomas " * count for count in range(1, 9)]
        before = open_encoder().meanings(phrases)
        if not os.fork():
            signal.alarm(60)
            os._exit(int((open_encoder().meanings(phrases) != before).any()))
        print(os.wait()[1])"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=300) == "0\n"


def test_a_translation_is_nearer_than_another_thing():
    pen, translated, other, blank = open_encoder().meanings(["blue pen", "bolígrafo azul", "office chair", ""])
    assert np.isfinite(blank).all()
    assert pen @ translated > 0.9 > 0.5 > pen @ other


def test_a_word_takes_its_likeliest_pieces():
    vocabulary = Vocabulary("<s>\n</s>\n<unk>\n▁a\n▁ab\nb\nc\nbc", np.array([0, 0, 0, -1, -5, -9, -2, -3]))
    assert vocabulary.split("abc", True) == (3, 7)
    assert vocabulary.split("ｃ?", False) == (6, 2)


@pytest.mark.parametrize(("files", "said"), [((), "has no config.json"), (("{}",) * 3, "must be a BERT")])
def test_a_folder_that_holds_no_encoder_is_refused(files, said, tmp_path, monkeypatch):
    for name, content in zip(("config.json", "tokenizer.json", "model.safetensors"), files, strict=False):
        (tmp_path / name).write_text(content)
    monkeypatch.setenv("COTEJAR_ENCODER", str(tmp_path))
    monkeypatch.setenv("COTEJAR_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match=said):
        open_encoder()
