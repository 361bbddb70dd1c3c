"""Numbers written in words, in Spanish and English."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from inspect import isfunction
from itertools import pairwise
from typing import NamedTuple

from cotejar.text.folding import Folded, Language, Word

# Fills the room that a number's words leave when `with_digits` puts its digits in their place.
PAD = "\0"

# text2num knows these only with their accents, or in their full form.
_RESPELLED = {"veintidos": "veintidós", "veintitres": "veintitrés", "veintiseis": "veintiséis", "veintiun": "veintiuno"}
# text2num reads these as numbers, but they state no amount.
_VAGUE = frozenset({"o", "oh", "unos", "unas", "cientos", "miles", "ceros"})
_JOINERS = {"es": ("y", "coma"), "en": ("and", "point")}
_READING = re.compile(r"(\d+(?:[.,]\d+)?)(st|nd|rd|th)?")
_GAP = re.compile(r"[ \t]+|-|\r?\n")
_LONGEST = 24


class Spelled(NamedTuple):
    start: int
    end: int
    value: Decimal
    is_ordinal: bool


def _in_digits(phrase: str, language: Language) -> str:
    from text_to_num import alpha2digit

    # text2num 3 has no build for Intel Macs or Windows on ARM, which get version 2, in pure Python.
    if not isfunction(alpha2digit):
        return str(alpha2digit(phrase, language, 0))
    phrase = re.sub(r"(?<=hundred|housand|million) and\b", "", phrase)
    phrase = phrase.replace("veintiséis", "veintiseis").replace("veintiuna", "veintiuno")
    return str(alpha2digit(phrase, language, ordinal_threshold=0))


@lru_cache(maxsize=4096)
def _read(words: tuple[str, ...], language: Language) -> tuple[Decimal, bool] | None:
    reading = _READING.fullmatch(_in_digits(" ".join(_RESPELLED.get(word, word) for word in words), language))
    return (Decimal(reading[1].replace(",", ".")), bool(reading[2])) if reading else None


@lru_cache(maxsize=65536)
def _language_of(word: str) -> Language | None:
    """The language in which this word is a number."""
    if word in _VAGUE or not word.isalpha():
        return None
    if _read((word,), "es"):
        return "es"
    # "Tens" and "hundreds" are vague too.
    return "en" if not word.endswith("s") and _read((word,), "en") else None


def digits_of(word: str) -> str | None:
    """The digits of a number that is one word."""
    language = _language_of(word)
    reading = _read((word,), language) if language else None
    return str(reading[0]) if reading and not reading[1] else None


def find_spelled(text: Folded) -> list[Spelled]:
    """Each is as long as it can be, so that "twenty-one" is neither 20 nor 1."""
    found: list[Spelled] = []
    for index, word in enumerate(text.words):
        language = _language_of(word.text)
        if language is None or (found and word.start < found[-1].end) or _is_another_word(text, index):
            continue
        run = list(_run(text.plain, text.words[index : index + _LONGEST], language))
        for length in range(len(run), 0, -1):
            last = run[length - 1]
            if _language_of(last.text) and (reading := _read(tuple(part.text for part in run[:length]), language)):
                found.append(Spelled(word.start, last.end, *reading))
                break
    return found


def with_digits(plain: str, spelled: Sequence[Spelled]) -> str:
    """The text with "5" for "cinco" and every position kept, so that one pattern reads dates in both forms."""
    pieces: list[str] = []
    position = 0
    for start, end, value, is_ordinal in spelled:
        digits = f"{value}th" if is_ordinal else str(value)
        if len(digits) < end - start:
            pieces += plain[position:start], digits.ljust(end - start, PAD)
            position = end
    return "".join(pieces) + plain[position:]


def _run(plain: str, words: Sequence[Word], language: Language) -> Iterator[Word]:
    yield words[0]
    for previous, word in pairwise(words):
        belongs = _language_of(word.text) == language or word.text in _JOINERS[language]
        if not belongs or not _GAP.fullmatch(plain, previous.end, word.start):
            return
        yield word


def _is_another_word(text: Folded, index: int) -> bool:
    word = text.words[index].text
    previous = text.words[index - 1].text if index else ""
    following = text.words[index + 1].text if index + 1 < len(text.words) else ""
    if word == "once":
        return text.language == "en" or (text.language is None and len(text.words) > 1 and not following.endswith("s"))
    if word in ("millones", "billones"):
        return True
    if word == "ten":
        return text.language == "es"
    if word in ("ciento", "cien"):
        return previous == "por"
    return (previous, word) == ("no", "one") or (word, following) == ("mil", "gracias")
