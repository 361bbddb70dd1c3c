"""Text without its case, accents and typography, and the way back to the original's positions."""

import re
import unicodedata
from array import array
from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from cotejar.text.spans import Span

Language = Literal["es", "en"]

LETTER = r"[^\W\d_]"
CURRENCY = "$¢£¥\u20a0-\u20bf"
# Scripts written without spaces: each character counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Vowel signs of Indic scripts and Thai are part of a word, although `\w` leaves them out.
_WORD = re.compile(
    rf"(?:[^\W\d_{_UNSPACED}]+|[\u0900-\u0963\u0970-\u0e3a\u0e40-\u0e4e])+"
    rf"|\d+(?:[.,:/]\d+)*|[{_UNSPACED}{CURRENCY}%&@+#]"
)
_ACCENT = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
_PLAIN_FORMS = {
    **dict.fromkeys("‘’´`ʼ", "'"),
    **dict.fromkeys("‐‑‒–—−", "-"),
    **dict.fromkeys("ºª", "°"),
    **dict(zip("×⁄øłđıæœ", ("x", "/", "o", "l", "d", "i", "ae", "oe"), strict=True)),
}

_SPANISH = frozenset(
    """al con cuando de del dos el ella en es esta este favor gracias hay hola hoy la las lo los manana mas mi muy
    necesitamos necesito nos o para pero por que quiero se si somos su tengo tres un una unas uno unos y ya
    enviad enviar falta faltan hace ir pedido puede va vamos voy""".split()  # noqa: SIM905
)
_ENGLISH = frozenset(
    """again an and are at be book by can for from get have hello hi i in is it just more my need needs not of on one
    only or order our please send thanks that the this three to today tomorrow two us want was we will with would
    you bring buy could give like near there""".split()  # noqa: SIM905
)
_SPANISH_SIGN = re.compile("[¿¡ñáíóú]", re.IGNORECASE)


class Word(NamedTuple):
    """A folded run of letters, run of digits or meaningful symbol."""

    text: str
    start: int
    end: int


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":
        return ""
    if category == "So":
        return character
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if character in _PLAIN_FORMS:
        return _PLAIN_FORMS[character]
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", character)).casefold()
    plain = "".join(_PLAIN_FORMS.get(part, part) for part in bare)
    if category == "No":
        # Or "1½" would read as 11/2, and "10²" as 102.
        return f" {plain}" if "/" in plain else f"^{plain}"
    return plain


class Folded:
    """A text as it is compared. Positions count in `plain` until `locate` turns them into the original's."""

    def __init__(self, original: str) -> None:
        self.original = original
        self._origins: array[int] | None = None
        if original.isascii():
            self.plain = original.lower()
            return
        forms = {ord(character): _fold_character(character) for character in set(original)}
        self.plain = original.translate(forms)
        if any(len(form) != 1 for form in forms.values()):
            self._origins = array("q", (at for at, character in enumerate(original) for _ in forms[ord(character)]))

    def locate(self, start: int, end: int) -> Span:
        if self._origins is None:
            return start, end
        start, end = self._origins[start], self._origins[end - 1] + 1
        while _ACCENT.match(self.original, end):
            end += 1
        return start, end

    def position(self, original: int) -> int:
        """The way there: where a position of the original is in `plain`."""
        return original if self._origins is None else bisect_left(self._origins, original)

    def as_written(self, start: int, end: int) -> str:
        start, end = self.locate(start, end)
        return self.original[start:end]

    def before(self, position: int, length: int = 40) -> str:
        return self.plain[max(0, position - length) : position]

    @cached_property
    def words(self) -> list[Word]:
        return [Word(match[0], *match.span()) for match in _WORD.finditer(self.plain)]

    def words_in(self, start: int, end: int) -> list[Word]:
        """Those that start in this stretch."""
        return self.words[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    @cached_property
    def _starts(self) -> list[int]:
        return [word.start for word in self.words]

    @cached_property
    def language(self) -> Language | None:
        """Told by its commonest words; None when they don't decide."""
        lead = sum((word.text in _SPANISH) - (word.text in _ENGLISH) for word in self.words)
        lead += bool(_SPANISH_SIGN.search(unicodedata.normalize("NFC", self.original)))
        return "es" if lead > 0 else "en" if lead < 0 else None
