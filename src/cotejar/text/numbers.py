"""The complete numbers of a text: never a part of a longer number, a code, a date, a time or a phone number."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from inspect import isfunction
from itertools import pairwise
from typing import NamedTuple

from cotejar.text.folding import CURRENCY, LETTER, Claims, Folded, Language, Span, Word

# JOINED: Numbers written in digits, and the codes whose digits are no number.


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


# JOINED: Numbers written in words, in Spanish and English.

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


# JOINED: The complete numbers of a text: never a part of a longer number, a code, a date, a time or a phone number.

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
_COMPLETE_UNIT = re.compile(rf" {_UNITS}\b")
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
            is_of_something = _MULTIPLE.match(text.plain, end) or _COMPLETE_UNIT.match(text.plain, end)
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
