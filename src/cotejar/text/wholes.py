"""A number is the whole expression that it stands in: "18 euros y 30 céntimos", "2 h 15 min", "$1.5M".

A part of one is no number of the text, even where the whole can't be worked out, as in "veinte y pico".
Positions are the folded text's.
"""

import re
from decimal import Decimal
from itertools import groupby

from cotejar.text.folding import CURRENCY, LETTER, Folded
from cotejar.text.grammar import is_light
from cotejar.text.numbers import Number, scale_of
from cotejar.text.quantities import CURRENCY_NAME
from cotejar.text.topics import MONEY, NUMBERED, topics_of

# What each unit measures, how many of the smallest it holds, and the unit of a bare number after it.
_UNITS = {
    "money": ("money", 100, "cent"), "cent": ("money", 1, ""),
    "kg": ("mass", 1000, "g"), "g": ("mass", 1, ""), "lb": ("pounds", 16, "oz"), "oz": ("pounds", 1, ""),
    "km": ("length", 100_000, ""), "m": ("length", 100, "cm"), "cm": ("length", 1, ""),
    "ft": ("feet", 12, "in"), "in": ("feet", 1, ""), "l": ("volume", 1000, ""), "ml": ("volume", 1, ""),
    "h": ("time", 3600, "min"), "min": ("time", 60, ""), "s": ("time", 1, ""),
    "week": ("days", 7, ""), "day": ("days", 1, ""), "year": ("months", 12, ""), "month": ("months", 1, ""),
}  # fmt: skip
_UNIT = (
    rf" ?(?P<unit><numbers.measures>|<dates.units>(?:e?s)?|kg|g|lb|oz|km|c?m|ft|m?l|h|min|{CURRENCY_NAME})(?![^\W\d])"
)
_LINK = (
    rf"(?:{_UNIT})?(?: (?:(?P<plus><numbers.and>)|(?P<with><numbers.with>)|(?P<point><numbers.point>)|(?P<dash>-)))? ?"
)
_KEYCAP = "\u20e3"
_LONGEST_LINK = 30
# Beyond this, sums would pass the precision of a Decimal.
_LARGEST = 10**20
_CLAUSE_END = re.compile(r" ?(?:$|[.,;:!?)\r\n](?!\d))")
_NEXT_WORD = re.compile(rf" ({LETTER}+)")
_FRACTION = r"\d/\d|<numbers.parts>"
# The letters that accounts put for thousands and millions, which are that only beside a currency.
_SIZES = {"k": 10**3, "m": 10**6, "mm": 10**6, "mn": 10**6, "mill": 10**6, "b": 10**9, "bn": 10**9}
_TAIL = (
    rf"(?P<unknown>\^\d| ?x ?10\^|[ -]?<numbers.and_some>\b|[ -]<numbers.denominators>\b)"
    rf"|(?P<space> ?)(?P<size>{'|'.join(_SIZES)})"
    rf"(?:(?P<money> ?[{CURRENCY}]| ?(?:eur|usd|gbp)\b|\.?(?: <numbers.of>)? <numbers.currencies>\b)(?!\s?\d)|\b)"
    rf"| {CURRENCY_NAME} (?P<multiple><numbers.multiples>)(?:e?s)?\b"
    rf"|(?: <numbers.measures>)? <numbers.and> (?P<share><numbers.shares>)\b(?! <numbers.of>| <numbers.measures>\b)"
)


def join_wholes(text: Folded, parts: list[Number]) -> list[Number]:
    """`parts` are in order, and those that end together are readings of one number."""
    if text.lexicon.is_frozen or not parts:
        return parts
    # The readings of each expression.
    found: list[list[Number]] = []
    end = -_LONGEST_LINK
    for _, group in groupby(parts, key=lambda part: part.end):
        readings = list(group)
        last = readings[0]
        is_near = 0 <= last.start - end < _LONGEST_LINK and found[-1] and abs(found[-1][0].value) < _LARGEST
        if is_near and (joined := _joined(text, found[-1], last)) is not None:
            found[-1] = joined
        elif last.start >= end:
            found.append(_with_tail(text, _with_mark(text, readings)))
        end = max(end, found[-1][0].end if found[-1] else last.end)
    return [number for readings in found for number in readings]


def _with_mark(text: Folded, readings: list[Number]) -> list[Number]:
    """Cents with no digit before their mark: ",35 €", "$.60"."""
    start, end, value = readings[0]
    if text.plain[start - 1 : start] not in (",", ".") or not text.plain[start:end].isdigit():
        return readings
    before = text.before(start - 1, 3)
    follows_a_sign = re.search(rf"(?<!\d)(?<!\d )[{CURRENCY}] ?$", before)
    is_measured = (not before or before[-1] in " \t\n(") and text.match(rf"{_UNIT}| ?%", end)
    return (
        [Number(start - 1, end, value.scaleb(start - end))] if follows_a_sign or is_measured or not before else readings
    )


def _with_tail(text: Folded, readings: list[Number]) -> list[Number]:
    """With what follows the number and is no number itself."""
    tail = text.match(_TAIL, readings[0].end)
    if tail is None:
        return readings
    if tail["unknown"]:
        return []
    size, share = 1, Decimal(0)
    if tail["share"]:
        share = Decimal(str(text.lexicon.value("numbers.shares", tail["share"]))) * scale_of(text, *readings[0][:2])
    elif tail["multiple"]:
        size = text.lexicon.table("numbers.multiples")[tail["multiple"]]
    elif tail["money"] or (not tail["space"] and _follows_money(text, readings[0])):
        size = _SIZES[tail["size"]]
    # "5 euros mil gracias" is 5.
    if not share and size < (10**6 if tail["multiple"] else 10**3):
        return readings
    end = tail.end("size") if tail["size"] else tail.end()
    return [Number(one.start, end, one.value * size + share.copy_sign(one.value)) for one in readings]


def _joined(text: Folded, firsts: list[Number], second: Number) -> list[Number] | None:
    """The readings of the two as one expression, or None where they are two numbers."""
    first, written = firsts[0], text.plain[second.start : second.end]
    if text.plain[first.end : second.start] == _KEYCAP and text.plain.startswith(_KEYCAP, second.end):
        return [Number(first.start, second.end, first.value * 10 + second.value)]
    link = text.lexicon.regex(_LINK).fullmatch(text.plain, first.end, second.start)
    if link is None or second.value < 0:
        return None
    if written in text.lexicon.words("numbers.articles"):
        # The "a" of "$1.34 a share" counts nothing.
        return firsts if link[0] == " " and _follows_money(text, first) else None
    if link["plus"] and text.match_before(rf"\b<numbers.between> (?:{CURRENCY_NAME} ?)?$", first.start, 16):
        return None

    def plus(rest: Decimal, *sizes: Decimal | int, end: int = second.end) -> list[Number]:
        wholes = ((one.start, one.value + rest.copy_sign(one.value)) for one in firsts)
        return [Number(start, end, value * size) for start, value in wholes for size in (1, *sizes)]

    if link["point"]:
        return plus(second.value.scaleb(-len(str(second.value)))) if second.value < 1000 else []
    if measured := _measured(text, link, first, second):
        rest, sizes, end = measured
        return plus(rest, *sizes, end=end) if rest else []
    if link["unit"] or first.value % 1:
        return None
    if 0 < second.value < 1 and link["plus"] and text.lexicon.regex(_FRACTION).search(written):
        return plus(second.value)
    size = scale_of(text, first.start, first.end)
    is_linked = link[0] == " " or (link["plus"] and scale_of(text, second.start, second.end) > 1)
    if is_linked and max(100, size / 1000) <= second.value < size:
        return plus(second.value)
    return _as_said(text, link, first, second)


def _as_said(text: Folded, link: re.Match[str], first: Number, second: Number) -> list[Number] | None:
    """Two numbers in words that are said as one: "fifty - two", "doce con treinta", "twelve fifty"."""
    if not (
        text.plain[first.end - 1].isalpha() and text.plain[second.start].isalpha() and _stands_alone(text, second.end)
    ):
        return None
    decimal = first.value + second.value.scaleb(-len(str(second.value)))
    if link["dash"] and first.value >= 20 and first.value % 10 == 0 < second.value < 10:
        values = [first.value + second.value]
    elif link["with"] and (10 <= second.value < 100 or _CLAUSE_END.match(text.plain, second.end)):
        values = [decimal] if second.value >= 10 else []
    elif link[0] == " " and 1 < first.value < 100 and 10 <= second.value < 100:
        values = [decimal, decimal * 100]  # A price, or a year.
    else:
        return None
    return [Number(first.start, second.end, value) for value in values]


def _measured(
    text: Folded, link: re.Match[str], first: Number, second: Number
) -> tuple[Decimal, tuple[Decimal, ...], int] | None:
    """A smaller unit after a larger: its share of the larger, how many the larger holds, and where it ends."""
    is_money = not link["unit"] and _follows_money(text, first)
    large = "money" if is_money else _unit(text, link["unit"])
    if not large or link["dash"] or first.value % 1:
        return None
    kind, size, small = _UNITS[large]
    after = text.match(_UNIT, second.end)
    if after:
        small = _unit(text, after["unit"])
    elif (
        not link["unit"]
        or re.search(r"\d\D", text.plain[second.start : second.end])
        or not _is_a_rest(text, link, first, second)
    ):
        return None
    elif second.value % 1:  # "An hour and a quarter".
        return (second.value, (), second.end) if link["plus"] and second.value < 1 else None
    if not small or _UNITS[small][0] != kind or second.value * _UNITS[small][1] >= size:
        return None
    holds = Decimal(size) / _UNITS[small][1]
    # "5 euros con 5" may be 5.05 or 5.50.
    is_unsure = not after and second.value * 10 < holds and holds % 100 == 0 and text.plain[second.start] != "0"
    share = Decimal(0) if is_unsure else second.value / holds
    return share, () if kind == "money" else (holds,), after.end() if after else second.end


def _follows_money(text: Folded, number: Number) -> bool:
    """The sign may be within a negative number."""
    return bool(text.match_before(rf"{CURRENCY_NAME} ?$", number.start + 2 * (text.plain[number.start] == "-"), 8))


def _is_a_rest(text: Folded, link: re.Match[str], first: Number, second: Number) -> bool:
    """Whether a number with no unit of its own completes the one before."""
    if link["plus"] and second.value >= 1:
        return bool(_CLAUSE_END.match(text.plain, second.end))
    is_said = link["with"] or link["plus"] or len(link["unit"]) > 3
    return bool(is_said or not _are_cells(text, first, second)) and _stands_alone(text, second.end)


def _are_cells(text: Folded, first: Number, second: Number) -> bool:
    """Around a symbol: the count and the price of "Gomas 12 € 10" or "2 $50", but not the sum of "son 15 € 50"."""
    name = text.match_before(rf"({LETTER}*)(?:(?<={LETTER})|[\d.)|])[ \t]+$", first.start, 24)
    topics = topics_of([name[1] if name else ""], text.lexicon)
    is_a_row = name and not is_light(name[1], text.lexicon) and text.match(r" *(?:$|[\r\n,;])", second.end)
    return text.plain[second.start - 1] != " " or bool(topics & NUMBERED or (is_a_row and not topics & MONEY))


def _stands_alone(text: Folded, end: int) -> bool:
    """Whether the number that ends here counts nothing after it."""
    word = _NEXT_WORD.match(text.plain, end)
    if word is None or text.match(rf" {CURRENCY_NAME}", end):
        return bool(word or _CLAUSE_END.match(text.plain, end))
    return is_light(word[1], text.lexicon) and not text.match(r" <numbers.of>", end)


def _unit(text: Folded, written: str | None) -> str:
    if not written or written in _UNITS:
        return written or ""
    periods = text.lexicon.table("dates.units")
    period = next((periods[word] for word in (written, written[:-1], written[:-2]) if word in periods), None)
    return text.lexicon.value("numbers.measures", written) or period or "money"
