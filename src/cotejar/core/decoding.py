"""Bytes to text."""

import codecs
import math
from pathlib import Path

from cotejar.core.errors import InputError

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]  # best first; UTF-16 counts only with a byte order mark


def find_encoding(sample: bytes, name: str) -> str:
    """The encoding of the file called `name`, from a sample that ends on a whole character."""
    from charset_normalizer import from_bytes

    # Its own ranking is for prose: it refuses short or symbol-laden text, and can put valid UTF-8 second.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return codecs.lookup(match.encoding).name


def decode(data: bytes, name: str) -> str:
    """The text of `data`, with its line endings as they are and without a byte order mark."""
    return data.decode(find_encoding(data, name)).removeprefix("\ufeff")


def read_text_file(path: str | Path) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    return decode(data, str(path))
