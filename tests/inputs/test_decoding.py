import pytest

from cotejar import InputError

SAMPLE = 8 << 20  # the bytes from which a file's encoding is told


@pytest.mark.parametrize("text", ["", "ÁÉ", "“sí” – ½", '{"a": "¡¡LÁPICES!!\\n"}', "charset=koi8-r ñ", "mañana", "£1"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_and_odd_texts_come_back_exactly(save, messages, text, encoding):
    assert messages(save("a.txt", text, encoding), read_as="whole") == [text]


@pytest.mark.parametrize("text", ["3 × tizas ✅", '["\U0001bfff"]', "€ 3"])
def test_valid_utf8_is_never_taken_for_something_else(save, messages, text):
    assert messages(save("a.txt", text), read_as="whole") == [text]


def test_other_bytes_are_refused(save, read):
    with pytest.raises(InputError, match=r"a\.bin is not text"):
        read(save("a.bin", b"\x81\x8d\xff"))


def test_an_encoding_that_shows_only_after_the_sample_is_an_error(save, read):
    with pytest.raises(InputError, match="--encoding"):
        read(save("a.txt", " " * SAMPLE + "\nlápiz\n", "cp1252"), read_as="lines")


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 1), ("utf-16", 2)])
@pytest.mark.parametrize("short", range(4, 12))
def test_the_sample_may_end_inside_a_character(save, messages, encoding, width, short):
    content = " " * (SAMPLE // width - short) + "\n3 ñ€😀" * 3
    assert messages(save("a.txt", content, encoding), read_as="lines") == ["3 ñ€😀"] * 3
