import random
import re
from itertools import pairwise

from cotejar.readers.chunks import Chunk, split_text

WORDS = ["lápices", "1.500", "12,50", "1 500 000", "3/4", "twenty-one", "treinta y cinco", "ana@example.com", "a"]
GAPS = [" de ", " de ", " de ", ", ", ". ", "\n", "\r\n\r\n"]


def test_a_text_that_fits_is_one_chunk():
    assert split_text("12 lápices", 10) == [Chunk(0, "12 lápices")]
    assert split_text("", 10) == [Chunk(0, "")]


def test_chunks_cover_the_text_and_cut_no_word_or_number():
    for seed in range(200):
        rng = random.Random(seed)
        gaps, size = GAPS[: rng.randint(1, len(GAPS))], rng.randint(60, 400)
        text, inside = "", set()
        for word in rng.choices(WORDS, k=150):
            inside.update(range(len(text) + 1, len(text) + len(word)))
            text += word + rng.choice(gaps)
        chunks = split_text(text, size, whole=[found.span() for found in re.finditer("treinta y cinco", text)])

        assert (chunks[0].start, chunks[-1].end) == (0, len(text))
        for chunk in chunks:
            assert chunk.text == text[chunk.start : chunk.end]
            assert len(chunk.text) <= size
            assert inside.isdisjoint((chunk.start, chunk.end))
        for before, after in pairwise(chunks):
            assert before.start < after.start <= before.end < after.end
            assert after.start < before.end or size < 100
        assert all(first.end <= third.start for first, third in zip(chunks, chunks[2:], strict=False))
        assert sum(len(chunk.text) for chunk in chunks) <= 2 * len(text)


def test_a_paragraph_is_a_better_end_than_a_sentence_and_the_next_chunk_starts_at_one():
    paragraph = "Hacen falta tizas. " * 8 + "\n\n"
    first, second, *_ = split_text(paragraph * 4, 220)
    assert first.text == paragraph
    assert second.text.startswith("Hacen falta tizas.")
    assert second.start < first.end


def test_a_word_longer_than_a_chunk_stays_whole():
    chunks = split_text(f"uno {'x' * 500} dos tres", 50)
    assert [chunk.text.strip() for chunk in chunks] == ["uno", "x" * 500, "dos tres"]


def test_text_without_spaces_is_cut_at_its_punctuation():
    assert all(chunk.text.endswith("。") and len(chunk.text) <= 40 for chunk in split_text("鉛筆が必要です。" * 30, 40))
