"""Numbers within longer expressions. Positions are the folded text's.

A number is the whole expression that it stands in: "18 euros y 30 céntimos", "2 h 15 min", "$1.5M". A part of one is no
number of the text, even where the whole can't be worked out, as in "veinte y pico".

A checked record may take further readings, such as -50 for "(50.00)". They are kept apart because the complete numbers
are offered to the embedded model, and so are part of requests' keys.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations, groupby, pairwise

from cotejar.text.folding import CURRENCY, LETTER, Folded, Span
from cotejar.text.grammar import is_light
from cotejar.text.numbers import Number, readings, scale_of
from cotejar.text.sections import Cell
from cotejar.text.topics import MEASURES, MONEY, NUMBERED, topics_of

CURRENCY_NAME = rf"(?:[{CURRENCY}]|\b(?:eur|usd|gbp|chf|mxn|inr|rs|rm)\b|<numbers.currencies>\b)"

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

_LAKH = re.compile(r"(?<![\w,])(?<!\d\.)[1-9]\d?(?:,\d\d){1,4},\d{3}(?:\.\d+)?(?![.,]?\d)")
# Letters that touch an amount would make it a code: "RM8.20", "CHF45", "12.50SR".
_WITH_LETTERS = re.compile(
    r"(?<![\w./-])(?:(?:rm|rs|chf|mxn|inr|aed|kr|zl|s/)\.?(\d[\d,]*(?:\.\d\d)?)|(\d[\d,]*\.\d\d)[a-z]{1,3})(?![\w/]"
    r"|[.-]\d)"
)
_GROUPED = re.compile(r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?")
_FIGURE_BEFORE = re.compile(rf"\d[ {CURRENCY}%]* $")
_FIGURE_AFTER = re.compile(rf"[ {CURRENCY}%]* [{CURRENCY}]?\d")
_WORD_BEFORE = re.compile(rf"({LETTER}+)\.? +$")
_LINE_END = re.compile(rf" ?[{CURRENCY}]?[ \r]*(?:\n|$)")
_TIMES = rf" ?[x*] ?| (?P<container>{LETTER}+)(?: <grammar.of> {LETTER}+)?,? (?:x|<numbers.holding>) "
_UNIT_AFTER = rf" ?(?:(?P<money>{CURRENCY_NAME})|(?P<word>{LETTER}+|%))"
_OPENING = rf"\((?:{CURRENCY_NAME} ?)?$"
_CLOSING = rf"(?: ?{CURRENCY_NAME})?\)"
_SIGN_BEFORE = rf"(?:(?<![^\s:=])- ?{CURRENCY_NAME} ?|(?<=[:=] )- |<numbers.less> )$"
# In "Uber - taxi - £12" the second dash is what the first is.
_PARTED_BY_DASHES = r"\S - [^\n:=]* - [^\n]{0,6}$"
_SIGN_AFTER = rf"(?: ?{CURRENCY_NAME})?(?:-(?![^\s)])|<numbers.credit>\b)"
_CENTS = re.compile(r"[.,]\d\d$")

# A smaller unit after a larger: its share of the larger, how many the larger holds, and where it ends.
_Rest = tuple[Decimal, tuple[Decimal, ...], int]


def join_wholes(text: Folded, parts: list[Number]) -> list[Number]:
    """`parts` are in order, and those that end together are readings of one number."""
    if text.lexicon.is_frozen:
        return parts
    # The readings of each expression.
    found: list[list[Number]] = []
    end = -_LONGEST_LINK
    for _, group in groupby(parts, key=lambda part: part.end):
        values = list(group)
        last = values[0]
        is_near = 0 <= last.start - end < _LONGEST_LINK and found[-1] and abs(found[-1][0].value) < _LARGEST
        if is_near and (joined := _joined(text, found[-1], last)) is not None:
            found[-1] = joined
        elif last.start >= end:
            found.append(_with_tail(text, _with_mark(text, values)))
        end = max(end, found[-1][0].end if found[-1] else last.end)
    return [number for values in found for number in values]


def _with_mark(text: Folded, values: list[Number]) -> list[Number]:
    """Cents with no digit before their mark: ",35 €", "$.60"."""
    start, end, value = values[0]
    if text.plain[start - 1 : start] not in (",", ".") or not text.plain[start:end].isdigit():
        return values
    before = text.before(start - 1, 3)
    follows_a_sign = re.search(rf"(?<!\d)(?<!\d )[{CURRENCY}] ?$", before)
    is_measured = (not before or before[-1] in " \t\n(") and text.match(rf"{_UNIT}| ?%", end)
    is_a_fraction = follows_a_sign or is_measured or not before
    return [Number(start - 1, end, value.scaleb(start - end))] if is_a_fraction else values


def _with_tail(text: Folded, values: list[Number]) -> list[Number]:
    """With what follows the number and is no number itself."""
    tail = text.match(_TAIL, values[0].end)
    if tail is None:
        return values
    if tail["unknown"]:
        return []
    size, share = 1, Decimal(0)
    if tail["share"]:
        share = Decimal(str(text.lexicon.value("numbers.shares", tail["share"]))) * scale_of(text, *values[0][:2])
    elif tail["multiple"]:
        size = text.lexicon.table("numbers.multiples")[tail["multiple"]]
    elif tail["money"] or (not tail["space"] and _follows_money(text, values[0])):
        size = _SIZES[tail["size"]]
    # "5 euros mil gracias" is 5.
    if not share and size < (10**6 if tail["multiple"] else 10**3):
        return values
    end = tail.end("size") if tail["size"] else tail.end()
    return [Number(one.start, end, one.value * size + share.copy_sign(one.value)) for one in values]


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
    if first.value % 1:
        return None
    if measured := _measured(text, link, first, second):
        rest, sizes, end = measured
        return plus(rest, *sizes, end=end) if rest else []
    if link["unit"]:
        return None
    if 0 < second.value < 1 and link["plus"] and text.lexicon.regex(_FRACTION).search(written):
        return plus(second.value)
    size = scale_of(text, first.start, first.end)
    is_linked = link[0] == " " or (link["plus"] and scale_of(text, second.start, second.end) > 1)
    if is_linked and max(100, size / 1000) <= second.value < size:
        return plus(second.value)
    return _as_said(text, link, first, second)


def _as_said(text: Folded, link: re.Match[str], first: Number, second: Number) -> list[Number] | None:
    """Two numbers in words that are said as one: "veinte y cinco", "doce con treinta", "twelve fifty"."""
    if not (text.plain[first.end - 1] + text.plain[second.start]).isalpha() or not _stands_alone(text, second.end):
        return None
    decimal = first.value + second.value.scaleb(-len(str(second.value)))
    if (link["dash"] or link["plus"]) and first.value >= 20 and first.value % 10 == 0 < second.value < 10:
        values = [first.value + second.value]
    elif link["with"] and (10 <= second.value < 100 or _CLAUSE_END.match(text.plain, second.end)):
        values = [decimal] if second.value >= 10 else []
    elif link[0] == " " and 1 < first.value < 100 and 10 <= second.value < 100:
        values = [decimal, decimal * 100]  # A price, or a year.
    else:
        return None
    return [Number(first.start, second.end, value) for value in values]


def _measured(text: Folded, link: re.Match[str], first: Number, second: Number) -> _Rest | None:
    large = "money" if not link["unit"] and _follows_money(text, first) else _unit(text, link["unit"])
    if not large or link["dash"]:
        return None
    kind, size, small = _UNITS[large]
    if after := text.match(_UNIT, second.end):
        small = _unit(text, after["unit"])
    elif not _is_a_rest(text, link, first, second):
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
    if not link["unit"] or re.search(r"\d\D", text.plain[second.start : second.end]):
        return False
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


def find_further_numbers(text: Folded, numbers: Sequence[Number], cells: Sequence[Cell]) -> Iterator[Number]:
    plain, lakhs, in_columns = text.plain, find_lakhs(text.plain), {cell.start for cell in cells}
    yield from lakhs
    for found in _WITH_LETTERS.finditer(plain):
        start, end = found.span(1) if found[1] else found.span(2)
        yield from (Number(start, end, value) for value in readings(plain[start:end], None))
    has_signs = text.lexicon.regex("[(-]|<numbers.less>|<numbers.credit>").search(plain)
    for number in (*numbers, *lakhs):
        if _GROUPED.fullmatch(plain, *number[:2]) and (number.start in in_columns or _is_in_a_row(text, number)):
            yield from _pieces(text, number)
        if has_signs and (span := negative_span(text, number.start, number.end)):
            yield Number(*span, -abs(number.value))


def find_lakhs(plain: str) -> list[Number]:
    """Numbers grouped as in India."""
    every = _LAKH.finditer(plain) if plain.count(",") > 1 else ()
    return [Number(*found.span(), Decimal(found[0].replace(",", ""))) for found in every]


def find_products(text: Folded, numbers: Sequence[Number]) -> Iterator[tuple[Number, Number]]:
    """How many, and how many in each: "2 cajas de 12", "3 x 6"."""
    lexicon = text.lexicon
    containers = lexicon.words("grammar.containers", "numbers.groups")
    for outer, inner in pairwise(numbers):
        is_near = 0 < inner.start - outer.end < 40
        link = lexicon.regex(_TIMES).fullmatch(text.plain, outer.end, inner.start) if is_near else None
        if link is None or (link["container"] and link["container"] not in containers):
            continue
        unit = text.match(_UNIT_AFTER, inner.end)
        is_size = unit and (unit["money"] or topics_of([unit["word"]], lexicon) & MEASURES - {"weight", "volume"})
        is_price = _CENTS.search(text.plain, inner.start, inner.end)
        if not is_size and not is_price:
            yield outer, inner


def negative_span(text: Folded, start: int, end: int) -> Span | None:
    """A number with the sign that accounts give it, if it has one: "(50.00)", "50.00-", "50.00 CR", "-EUR 50"."""
    sign = text.match_before(_SIGN_BEFORE, start, 12)
    if sign and not (sign[0].startswith("- ") and text.match_before(_PARTED_BY_DASHES, start, 200)):
        return start - len(sign[0]), end
    closing, after = text.match(_CLOSING, end), text.match(_SIGN_AFTER, end)
    is_amount = (closing or after) and re.search(r"\d[.,]\d", text.plain[start:end])
    if closing and (opening := text.match_before(_OPENING, start, 12)):
        label = re.findall(rf"{LETTER}+", opening.string[: opening.start()])[-1:]
        if is_amount or len(opening[0] + closing[0]) > 2 or topics_of(label, text.lexicon) & MONEY:
            return start - len(opening[0]), closing.end()
    return (start, after.end()) if after and (is_amount or after[0] != "-") else None


def _is_in_a_row(text: Folded, number: Number) -> bool:
    """Whether the spaces of "4 125,00" may part cells: other figures stand beside it, or only a thing's name."""
    before = text.before(number.start, 24)
    if " " not in text.as_written(number.start, number.end):
        return False
    if _FIGURE_BEFORE.search(before) or _FIGURE_AFTER.match(text.plain, number.end):
        return True
    word = _WORD_BEFORE.search(before)
    is_named = word and not is_light(word[1], text.lexicon) and not topics_of(before.split()[-3:], text.lexicon) & MONEY
    has_cells = _CENTS.search(text.plain, number.start, number.end) or text.plain.count(" ", *number[:2]) > 1
    return bool(is_named and has_cells and _LINE_END.match(text.plain, number.end))


def _pieces(text: Folded, number: Number) -> Iterator[Number]:
    spaces = [at for at in range(number.start, number.end) if text.plain[at] == " "]
    for before, end in combinations([number.start - 1, *spaces, number.end], 2):
        if (before + 1, end) != number[:2] and text.plain[before + 1] != "0":
            yield from (Number(before + 1, end, value) for value in readings(text.plain[before + 1 : end], None))
