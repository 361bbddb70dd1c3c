"""A character without its case, accent and typography: the form in which every language's words are kept."""

import re
import unicodedata
from functools import lru_cache

ACCENT = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
_PLAIN_FORMS = {
    **dict.fromkeys("‘’´`ʼ", "'"),
    **dict.fromkeys("‐‑‒–—−", "-"),
    **dict.fromkeys("ºª", "°"),
    **dict(zip("×⁄øłđıæœ", ("x", "/", "o", "l", "d", "i", "ae", "oe"), strict=True)),
}


@lru_cache(maxsize=8192)
def fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":
        return ""
    if category == "So":
        return character
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if character in _PLAIN_FORMS:
        return _PLAIN_FORMS[character]
    bare = ACCENT.sub("", unicodedata.normalize("NFKD", character)).casefold()
    plain = "".join(_PLAIN_FORMS.get(part, part) for part in bare)
    if category == "No":
        # Or "1½" would read as 11/2, and "10²" as 102.
        return f" {plain}" if "/" in plain else f"^{plain}"
    return plain
