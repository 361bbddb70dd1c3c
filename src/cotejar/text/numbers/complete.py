"""The complete numbers of a text: never a part of a longer number, a code, a date, a time or a phone number."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from cotejar.text.folding import CURRENCY, LETTER, Folded
from cotejar.text.numbers.numerals import Number, find_numerals
from cotejar.text.numbers.spelled import Spelled
from cotejar.text.spans import Claims

_HALF = Decimal("0.5")

_MINUS = re.compile(rf"(?:(?<![^\s(:=\[{CURRENCY}])-[{CURRENCY}]?|\b(?:minus|negative) )$")
_BULLET = re.compile(r"(?:^|\n)[ \t]*-$")
_BELOW_ZERO = re.compile(r"(?: ?°c?| grados| degrees)? (?:bajo cero|below zero)\b")
_MULTIPLES = (
    {"docena": 12, "dozen": 12, "decena": 10, "quincena": 15, "veintena": 20, "treintena": 30, "centenar": 100}
    | {"ciento": 100, "hundred": 100, "mil": 1000, "millar": 1000, "thousand": 1000, "k": 1000}
    | {"millon": 10**6, "million": 10**6, "billion": 10**9}
)
_MULTIPLE = re.compile(
    rf"(?:(?:\s+(?:of )?an?)?[\s-]+(?!k\b)|(?=k\b))({'|'.join(sorted(_MULTIPLES, key=len, reverse=True))})(?:e?s)?\b"
)
_UNITS = "(?:kilo|litro|metro|hora)"
_AND_A_HALF = re.compile(rf"(?: {LETTER}+)??[ -](?:y medi[oa](?! {_UNITS}\b)|and[ -]a[ -]half)\b")
_TWO_DIGITS = re.compile(r"\d\d\b")
_CENTS = re.compile(r"€(?=\d\d\b)|(?: euros?| ?€)? con ")
_AFTER_CENTS = re.compile(r" ?(?:€|euros?\b|centimos\b|$|[.,;\n](?!\d))")
_PAIR = re.compile(r" (?:par|pair|couple|pareja)\b")
_PARTS = {"cuarto": 4, "quarter": 4, "tercio": 3, "third": 3, "half": 2}
_PART = re.compile(rf"[ -](cuarto(?=s? de {_UNITS}\b)|quarter|tercio|third(?=s| of)|half)s?\b")
_OF_ONE = re.compile(r"(?: of)? an?\b")
_NOT_ONE = re.compile(
    r" (?:few|lot|little|bit|bunch|number|handful|while|poco|poquito|monton|tanto|saludo|abrazo|beso|cordial|favor)\b"
    r"| (?:total|maxim|minim)(?:o|um)?\b| [\d.,]+ ?%"
)
_IMPLIED = re.compile(
    rf"\b(?:(?P<half>half|medi[oa](?= {LETTER}))|(?P<article>an?)(?=\s+[^\W_])|(?P<pair>couple(?= of))"
    rf"|(?=(?:docena|dozen)\b|{_UNITS} y medi[oa]\b)(?P<unit>\w+))\b"
)
_SPANISH_ENDING = re.compile(r"\s+\w*(?:[aos]|[ai]r|cion)\b")
_UNIT = re.compile(rf" {_UNITS}\b")
_NO_HALF = re.compile(r"\b(?:por|en|del?|el|la|y|nota|first|second|other|the) $")
_NO_DOZEN = re.compile(r"\b(?:few|several|some|per|por|the|la|alguna) $")


def find_numbers(text: Folded, spelled: Sequence[Spelled], taken: Claims) -> list[Number]:
    """In order. `taken` holds the stretches whose digits mean something else."""
    bare = [*find_numerals(text, taken), *(Number(*n[:3]) for n in spelled if not n.is_ordinal), *_implied(text)]
    spelled_at = {number.start: number for number in spelled}
    found: list[Number] = []
    last_start = last_end = -1
    for number in sorted(bare, key=lambda number: number.start):
        if last_start < number.start < last_end or not taken.is_free(number.start, number.end):
            continue
        if whole := _quantity(text, number, spelled_at):
            found += _signed(text, whole)
            last_start, last_end = number.start, found[-1].end
    return found


def _implied(text: Folded) -> Iterator[Number]:
    """Amounts with no number word: "a box", "media docena", "kilo y medio"."""
    for match in _IMPLIED.finditer(text.plain):
        start, end = match.span()
        if match["half"]:
            is_of_something = _MULTIPLE.match(text.plain, end) or _UNIT.match(text.plain, end)
            if is_of_something or not _NO_HALF.search(text.before(start, 8)):
                yield Number(start, end, _HALF)
        elif match["article"]:
            if _is_article(text, start, end):
                yield Number(start, end, Decimal(1))
        elif match["pair"]:
            yield Number(start, end, Decimal(2))
        elif not _NO_DOZEN.search(text.before(start, 9)):
            size = _MULTIPLES.get(match["unit"], 1)
            half = _AND_A_HALF.match(text.plain, end)
            yield Number(start, half.end() if half else end, size * (1 + _HALF if half else Decimal(1)))


def _is_article(text: Folded, start: int, end: int) -> bool:
    """Not the Spanish preposition, nor the letter of "room A"."""
    if text.language == "es" or text.before(start, 1) in ("-", "/", "'", "°"):
        return False
    opens_sentence = text.before(start, 4).rstrip(" ")[-1:] in ".!?:\n-"
    if text.as_written(start, end) == "A" and not opens_sentence and not text.as_written(end, end + 2).isupper():
        return False
    if text.language == "en":
        return True
    return text.as_written(end, end + 2).islower() and not _SPANISH_ENDING.match(text.plain, end)


def _quantity(text: Folded, number: Number, spelled_at: dict[int, Spelled]) -> Number | None:
    """The number with the words that change it: "dos docenas", "un par", "two and a half"."""
    plain = text.plain
    start, end, value = number
    if plain[start:end] in ("a", "an", "un", "una"):
        if _NOT_ONE.match(plain, end):
            return None
        if pair := _PAIR.match(plain, end):
            end, value = pair.end(), Decimal(2)
    if part := _PART.match(plain, end):
        end, value = part.end(), value / _PARTS[part[1]]
    size = 1
    for _ in range(3):
        if multiple := _MULTIPLE.match(plain, end):
            size = _MULTIPLES[multiple[1]]
            end, value = multiple.end(), value * size
            # "A hundred and twenty", "2 mil quinientos".
            if (rest := spelled_at.get(multiple.start(1))) and size < rest.value < 2 * size:
                end, value = rest.end, value + rest.value - size
        elif half := _AND_A_HALF.match(plain, end):
            end, value = half.end(), value + size * _HALF
    if 0 < value < 1 and (article := _OF_ONE.match(plain, end)):
        end = article.end()
    return _with_cents(plain, Number(start, end, value), spelled_at)


def _with_cents(plain: str, number: Number, spelled_at: dict[int, Spelled]) -> Number:
    """A price as it is said: "doce con cincuenta", "12 euros con 50", "12€50"."""
    if link := _CENTS.match(plain, number.end):
        digits, words = _TWO_DIGITS.match(plain, link.end()), spelled_at.get(link.end())
        end, cents = (digits.end(), Decimal(digits[0])) if digits else (words.end, words.value) if words else (0, 0)
        if 10 <= cents < 100 and _AFTER_CENTS.match(plain, end):
            return Number(number.start, end, number.value + cents * Decimal("0.01"))
    return number


def _signed(text: Folded, number: Number) -> list[Number]:
    start, end, value = number
    if below := _BELOW_ZERO.match(text.plain, end):
        return [Number(start, below.end(), -value)]
    before = text.before(start, 12)
    minus = _MINUS.search(before)
    if minus is None or (minus[0] == "-" and not text.plain[start].isdigit()):
        return [number]
    negative = Number(start - len(minus[0]), end, -value)
    # A dash that opens a line, or follows a number, may be a bullet or a range.
    if _BULLET.search(before) or re.search(r"\d -$", before) or "—" in text.as_written(negative.start, start):
        return [number, negative]
    return [negative]
