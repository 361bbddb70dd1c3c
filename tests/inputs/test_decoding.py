import pytest

from cotejar.errors import InputError
from cotejar.util.files import decode


@pytest.mark.parametrize("text", ["", "ÁÉ", "“sí” – ½", '{"a": "¡¡LÁPICES!!\\n"}\r\n', "charset=koi8-r ñ"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_and_odd_texts_come_back_exactly(text, encoding):
    assert decode(text.encode(encoding), "a") == text


@pytest.mark.parametrize("text", ["3 × tizas ✅", '["\U0001bfff"]', "€ 3"])
def test_valid_utf8_is_never_taken_for_something_else(text):
    assert decode(text.encode(), "a") == text


def test_other_bytes_are_refused():
    with pytest.raises(InputError, match=r"a\.bin is not text"):
        decode(b"\x81\x8d\xff", "a.bin")
