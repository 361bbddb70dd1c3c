"""Scripts that put no space between words, or between a word and a number: Chinese, Japanese, Korean and Thai."""

import re

from cotejar.text.spans import Match

_LETTER = "[\u0e01-\u0e4e\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f]"
# With the digits of a date, which are no numbers.
_UNSPACED = re.compile(rf"(?:\d{{4}} ?[年년] ?)?(?<!\d)\d\d? ?[月월] ?\d\d? ?[日号일]|{_LETTER}")
_LATIN = re.compile(r"[a-zA-Z\d]{2}")


def blank_unspaced(text: str) -> str:
    """Every position is kept."""
    return _UNSPACED.sub(lambda found: "|" * len(found[0]), text)


def find_verbatim(value: str, text: str) -> list[Match]:
    """Where a value in such a script stands letter for letter, and cuts no number or Latin word."""
    found = re.finditer(re.escape(value), text) if _UNSPACED.search(value) else ()
    return [Match(*one.span()) for one in found if not any(at and _LATIN.match(text, at - 1) for at in one.span())]
