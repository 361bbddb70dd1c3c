"""Bytes to text."""

import codecs
from contextlib import suppress
from pathlib import Path

from cotejar.core.errors import InputError

# chardet holds all encodings equally likely, and so reads a short list of Spanish surnames as Hungarian.
_ODDS = {"cp1252": 1, "cp1250": 1 / 2, "cp1251": 1 / 5, "cp1253": 1 / 5, "cp850": 1 / 2, "mac-roman": 1 / 2}
_USUAL, _USUAL_LEAD = "cp1252", 0.005


def find_encoding(sample: bytes, name: str) -> str:
    """The encoding of the file called `name`, from a sample that ends on a whole character."""
    unicode = "utf-16" if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    with suppress(UnicodeError):
        sample.decode(unicode)
        return unicode
    import chardet

    telling = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    guesses = chardet.detect_all(telling, ignore_threshold=True, include_encodings=_ODDS, compat_names=False)
    scores = {guess["encoding"]: guess["confidence"] for guess in guesses}
    best = max(_ODDS, key=lambda one: scores.get(one, 0) * _ODDS[one] + _USUAL_LEAD * (one == _USUAL))
    with suppress(UnicodeError):
        sample.decode(best)
        return best
    raise InputError(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.")


def decode(data: bytes, name: str) -> str:
    """The text of `data`, with its line endings as they are and without a byte order mark."""
    return data.decode(find_encoding(data, name)).removeprefix("\ufeff")


def read_text_file(path: str | Path) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    return decode(data, str(path))
