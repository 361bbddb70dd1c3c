"""Readings that a checked record may take, beyond the complete numbers. Positions are the folded text's.

They are kept apart because the complete numbers are offered to the embedded model, and so are part of requests' keys.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations, pairwise

from cotejar.text.folding import CURRENCY, LETTER, Folded, Span
from cotejar.text.grammar import is_light
from cotejar.text.numbers import Number, readings
from cotejar.text.sections import Cell
from cotejar.text.topics import MEASURES, MONEY, topics_of

CURRENCY_NAME = rf"(?:[{CURRENCY}]|\b(?:eur|usd|gbp|chf|mxn|inr|rs|rm)\b|<numbers.currencies>\b)"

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
_SIGN_AFTER = rf"(?: ?{CURRENCY_NAME})?(?:-(?![^\s)])|<numbers.credit>\b)"
_CENTS = re.compile(r"[.,]\d\d$")


def find_further_numbers(text: Folded, numbers: Sequence[Number], cells: Sequence[Cell]) -> Iterator[Number]:
    plain = text.plain
    lakhs = find_lakhs(plain)
    in_columns = {cell.start for cell in cells}
    yield from lakhs
    for found in _WITH_LETTERS.finditer(plain):
        start, end = found.span(1) if found[1] else found.span(2)
        yield from (Number(start, end, value) for value in readings(plain[start:end], None))
    for number in (*numbers, *lakhs):
        if _GROUPED.fullmatch(plain, *number[:2]) and (number.start in in_columns or _is_in_a_row(text, number)):
            yield from _pieces(text, number)
        if span := negative_span(text, number.start, number.end):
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
    lexicon = text.lexicon
    before = text.before(start, 12)
    if sign := lexicon.regex(_SIGN_BEFORE).search(before):
        return start - len(sign[0]), end
    opening, closing = lexicon.regex(_OPENING).search(before), text.match(_CLOSING, end)
    is_amount = bool(re.search(r"\d[.,]\d", text.plain[start:end]))
    if opening and closing and (is_amount or len(opening[0] + closing[0]) > 2 or _follows_a_sum(text, opening)):
        return start - len(opening[0]), closing.end()
    after = text.match(_SIGN_AFTER, end)
    return (start, after.end()) if after and (is_amount or after[0] != "-") else None


def _follows_a_sum(text: Folded, opening: re.Match[str]) -> bool:
    return bool(topics_of(re.findall(rf"{LETTER}+", opening.string[: opening.start()])[-1:], text.lexicon) & MONEY)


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
