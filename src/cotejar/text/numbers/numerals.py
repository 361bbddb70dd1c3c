"""Numbers written in digits, and the codes whose digits are no number."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from cotejar.text.folding import LETTER, Folded, Language
from cotejar.text.spans import Claims, Span


class Number(NamedTuple):
    """An ambiguous spelling such as "1,500" gives one for each reading."""

    start: int
    end: int
    value: Decimal


_MOST_DIGITS = 60

_CHUNK = re.compile(r"[^\W_]++(?:(?:[-_/^]|(?<=\d)[.,:](?=\d))[^\W_]++)*+")
_DIGIT = re.compile(r"\d")
_AMOUNT = r"\d+(?:[.,:/]\d+)*+"
_UNIT = (
    rf"(?:{LETTER}{{3,}}|[kmc]?[glm]|[kmgt]b|[cd]l|kw|hz|oz|lb|ft|in|mi|ud|pc|hr?|st|nd|rd|th|er|[dtrmv]o|[uvwxskp])"
)
# Digits joined to letters that still state an amount: "5kg", "3x4", "x2", "3-bedroom", "20m2", "5kg/caja", "tizas-12".
_MEASURE = re.compile(
    rf"(?:x|eur|usd|gbp|{LETTER}{{5,}}[-/](?=[1-9]\d?\d?$))?{_AMOUNT}(?:{_UNIT}?[-x]{_AMOUNT})*+"
    rf"(?:[kcm]?m\^?[23]|{_UNIT})?(?:[-/]{LETTER}+)*"
)
# In capitals these are names: "4K", "5G", "COVID-19".
_CAPITALS = re.compile(r"^\d[GKPST]$|^[A-Z]+[-/]")

_NUMERAL = re.compile(
    r"(?P<whole>\d{1,3} )?(?P<over>\d{1,2})/(?P<under>\d{1,3})(?![.,:/-]?\d)"
    r"|[1-9]\d{0,2}(?: \d{3}){1,4}+(?:[.,]\d+)?(?![.,:/]?\d)"
    r"|(?:(?<![^\s(])\.)?\d+(?:[.,:/'-]\d+)*+"
)
_PLACE = re.compile(r"\b(?:aula|sala|clase|curso|planta|piso|talla|modelo|dia|room|class|floor|size|model) $")
_LIST_MARK = re.compile(r"^[ \t]*(\d\d?)(?:[.)]|\.-) ", re.MULTILINE)
_PLAIN = re.compile(r"\d+(?:[.,']\d+)?|\.\d+")
_GROUPED = re.compile(r"([1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,'](\d+))?")
_DECIMAL_MARKS = {"es": ",", "en": ".", None: ""}


def find_codes(text: Folded) -> list[Span]:
    """Runs such as "A4", "2B" or "INV-2024-17", whose digits are no amount."""
    if not _DIGIT.search(text.plain):
        return []
    return [
        chunk.span()
        for chunk in _CHUNK.finditer(text.plain)
        if not chunk[0].isalpha()
        and _DIGIT.search(chunk[0])
        and (not _MEASURE.fullmatch(chunk[0]) or _CAPITALS.search(text.as_written(*chunk.span())))
    ]


def readings(numeral: str, language: Language | None) -> list[Decimal]:
    """What one number in digits can mean, the likeliest first."""
    if len(numeral) > _MOST_DIGITS:
        return []
    decimal = [Decimal(re.sub("[,']", ".", numeral))] if _PLAIN.fullmatch(numeral) else []
    if grouped := _GROUPED.fullmatch(numeral):
        thousands = Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or ''}")
        return [thousands, *decimal] if grouped[2] == _DECIMAL_MARKS[language] else [thousands]
    return decimal


def find_numerals(text: Folded, taken: Claims) -> Iterator[Number]:
    marks = {mark.start(1): int(mark[1]) for mark in _LIST_MARK.finditer(text.plain)}
    list_marks = marks if {1, 2} <= {*marks.values()} else {}
    position = 0
    while match := _NUMERAL.search(text.plain, position):
        start, position = match.span()
        is_mixed = match["whole"] and int(match["over"]) < int(match["under"]) <= 8
        if " " in match[0] and (
            not taken.is_free(start, position) or (match["whole"] and not is_mixed) or _PLACE.search(text.before(start))
        ):
            # Neighbours, not one number: "A4 500 folios", "aula 12 500 folios".
            position = start + match[0].index(" ")
            yield from _split(text.plain[start:position], start, text.language)
        elif match["over"]:
            if int(match["under"]):
                yield Number(start, position, int(match["whole"] or 0) + Decimal(match["over"]) / int(match["under"]))
        elif start not in list_marks and not text.before(start, 2).endswith(("^", "m")):
            yield from _split(match[0], start, text.language)


def _split(numeral: str, start: int, language: Language | None) -> list[Number]:
    """One number, the two ends of a range, or the items of a list."""
    if values := readings(numeral, language):
        return [Number(start, start + len(numeral), value) for value in values]
    parts = numeral.split("-" if "-" in numeral else ",")
    found = []
    for part in parts:
        values = readings(part, language)
        if not values or re.match(r"0\d", part):
            return []
        found.append(Number(start, start + len(part), values[0]))
        start += len(part) + 1
    if "-" not in numeral:
        return found
    is_phone = re.fullmatch(r"\d{3}-\d{3}[1-9]", numeral)
    return found if len(found) == 2 and found[0].value < found[1].value and not is_phone else []
