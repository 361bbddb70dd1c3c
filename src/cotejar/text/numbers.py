"""The complete numbers of a text: never a part of a longer number, a code, a date, a time or a phone number."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from inspect import isfunction
from operator import attrgetter
from typing import NamedTuple

from cotejar import lang
from cotejar.lang import Lexicon
from cotejar.text.folding import CURRENCY, DIGIT, LETTER, Claims, Folded, Span, Word
from cotejar.text.message import MARKS, usual_in

_MOST_DIGITS = 60

_CHUNK = re.compile(r"[^\W_]++(?:(?:[-_/^]|(?<=\d)[.,:](?=\d))[^\W_]++)*+")
_AMOUNT = r"\d+(?:[.,:/]\d+)*+"
_UNIT = rf"(?:{LETTER}{{3,}}|[kmc]?[glm]|[kmgt]b|[cd]l|kw|hz|oz|lb|ft|mi|<numbers.short_units>|[huvwxskp])"
# Digits joined to letters that still state an amount: "5kg", "3x4", "x2", "3-bedroom", "20m2", "5kg/caja", "tizas-12".
_MEASURE = (
    rf"(?:x|eur|usd|gbp|{LETTER}{{5,}}[-/](?=[1-9]\d?\d?$))?{_AMOUNT}(?:{_UNIT}?[-x]{_AMOUNT})*+"
    rf"(?:[kcm]?m\^?[23]|{_UNIT})?(?:[-/]{LETTER}+)*"
)
# In capitals these are names: "4K", "5G", "COVID-19".
_CAPITALS = re.compile(r"^\d[GKPST]$|^[A-Z]+[-/]")

_NUMERAL = re.compile(
    r"(?=[\d.])(?:(?P<whole>\d{1,3} )?(?P<over>\d{1,2})/(?P<under>\d{1,3})(?![.,:/-]?\d)"
    r"|[1-9]\d{0,2}(?: \d{3}){1,4}+(?:[.,]\d+)?(?![.,:/]?\d)"
    r"|(?:(?<![^\s(])\.)?\d+(?:[.,:/'-]\d+)*+)"
)
_PLACE = r"\b<numbers.places> $"
_LIST_MARK = re.compile(r"^[ \t]*(\d\d?)(?:[.)]|\.-) ", re.MULTILINE)
_PLAIN = re.compile(r"\d+(?:[.,']\d+)?|\.\d+")
_GROUPED = re.compile(r"([1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,'](\d+))?")

# Fills the room that a number's words leave when `with_digits` puts its digits in their place.
PAD = "\0"

_READING = r"(\d+(?:[.,]\d+)?)(<numbers.ordinal_ending>?)"
_GAP = re.compile(r"[ \t]+|-|\r?\n")
_LONGEST = 24
_SCALES = (100, 10**3, 10**6, 10**9, 10**12)
_BEFORE_A_MONTH = r"\d(?:er)?[ /-](?:<dates.before_month>)?$"

_HALF = Decimal("0.5")
_MINUS = rf"(?:(?<![^\s(:=\[{CURRENCY}])-[{CURRENCY}]?|\b<numbers.minus> )$"
# A dash that opens a line, or follows a number, may be no sign.
_BULLET_OR_RANGE = re.compile(r"(?:(?:^|\n)[ \t]*|\d )-$")
_BELOW_ZERO = r"(?: ?°c?| <numbers.degrees>)? <numbers.below_zero>\b"
_MULTIPLE = r"(?:(?:\s+<numbers.of_a>)?[\s-]+(?!k\b)|(?=k\b))(<numbers.multiples>)<inflection.plural>?\b"
_SCALED = r"(?<![a-z])(<numbers.multiples>)(?:e?s)?$"
_AND_A_HALF = rf"(?: {LETTER}+)??[ -]<numbers.and_a_half>\b"
_GOES_ON = re.compile(rf"[\s-]*(?:{LETTER}|€)")
_TWO_DIGITS = re.compile(r"\d\d\b")
_CENTS = r"€(?=\d\d\b)|<numbers.before_cents>"
_AFTER_CENTS = r" ?(?:€|<numbers.after_cents>\b|$|[.,;\n](?!\d))"
_PART = r"[ -](<numbers.part>)<inflection.plural>?\b"
_OF = " <numbers.of>"
_AFTER_A_PREPOSITION = r"\s+\w*<numbers.after_a_preposition>\b"
_NOT_ONE = r" <numbers.not_one>\b| [\d.,]+ ?%"
_IMPLIED = (
    r"\b(?=\w)(?:(?P<half><numbers.half>)|(?P<article><numbers.articles>)(?=\s+[^\W_])|(?P<pair><numbers.bare_pair>)"
    r"|(?=<numbers.bare_unit>\b)(?P<unit>\w+))\b"
)


class Number(NamedTuple):
    """An ambiguous spelling such as "1,500" gives one for each reading."""

    start: int
    end: int
    value: Decimal


class Spelled(NamedTuple):
    start: int
    end: int
    value: Decimal
    # The ending of an ordinal, as in "21st".
    ordinal: str


class NumberFinder:
    """Positions are the folded text's."""

    def __init__(self, text: Folded) -> None:
        self._text, self._plain, self._lexicon = text, text.plain, text.lexicon
        self._has_digits = bool(DIGIT.search(text.plain))
        # By where it starts. Each is as long as it can be, so that "twenty-one" is neither 20 nor 1.
        self.spelled = {number.start: number for number in self._in_words()}

    def numbers(self, taken: Callable[[], Claims]) -> list[Number]:
        """In order. `taken` gives the stretches whose digits mean something else, which are costly to find."""
        bare = [Number(*one[:3]) for one in self.spelled.values() if not one.ordinal] + [*self._implied()]
        if not bare and not self._has_digits:
            return []
        claims = taken()
        found: list[Number] = []
        last_start = last_end = -1
        for number in sorted([*self._numerals(claims), *bare], key=attrgetter("start")):
            is_free = not last_start < number.start < last_end and claims.is_free(number.start, number.end)
            if is_free and (whole := self._quantity(number)):
                found += self._signed(whole)
                last_start, last_end = number.start, found[-1].end
        return found

    def codes(self) -> list[Span]:
        """Runs such as "A4", "2B" or "INV-2024-17", whose digits are no amount."""
        return [
            chunk.span()
            for chunk in (_CHUNK.finditer(self._plain) if self._has_digits else ())
            if not (chunk[0].isalpha() or chunk[0].isdecimal())
            and DIGIT.search(chunk[0])
            and (
                not self._lexicon.regex(_MEASURE).fullmatch(chunk[0])
                or _CAPITALS.search(self._text.as_written(*chunk.span()))
            )
        ]

    def with_digits(self) -> str:
        """The text with "5" for "cinco" and every position kept, so that one pattern reads dates in both forms."""
        pieces: list[str] = []
        position = 0
        for start, end, value, ordinal in self.spelled.values():
            if len(digits := f"{value}{ordinal}") < end - start:
                pieces += self._plain[position:start], digits.ljust(end - start, PAD)
                position = end
        return "".join(pieces) + self._plain[position:]

    def _numerals(self, taken: Claims) -> Iterator[Number]:
        text, position = self._text, 0
        marks = {mark.start(1): int(mark[1]) for mark in _LIST_MARK.finditer(self._plain)}
        list_marks = marks if {1, 2} <= {*marks.values()} else {}
        while match := _NUMERAL.search(self._plain, position):
            start, position = match.span()
            is_no_fraction = match["whole"] and not int(match["over"]) < int(match["under"]) <= 8
            is_apart = is_no_fraction or not taken.is_free(start, position)
            if " " in match[0] and (is_apart or text.match_before(_PLACE, start)):
                # Neighbours, not one number: "A4 500 folios", "aula 12 500 folios".
                position = start + match[0].index(" ")
                yield from _split(self._plain[start:position], start, text.language)
            elif match["over"]:
                if under := int(match["under"]):
                    yield Number(start, position, int(match["whole"] or 0) + Decimal(match["over"]) / under)
            elif start not in list_marks and not self._plain.endswith(("^", "m"), 0, start):
                yield from _split(match[0], start, text.language)

    def _in_words(self) -> Iterator[Spelled]:
        words, end = self._text.words, 0
        for index, word in enumerate(words):
            if _language_of(word.text, self._lexicon) and word.start >= end and not self._is_another_word(index):
                every = (self._longest(words[index : index + _LONGEST], one) for one in self._lexicon.languages)
                yield (number := max(filter(None, every), key=attrgetter("end")))
                end = number.end

    def _longest(self, words: Sequence[Word], language: Lexicon) -> Spelled | None:
        """The number of one language that these words start with."""
        run = [words[0]] if _language_of(words[0].text, language) else []
        for word in words[1:] if run else ():
            belongs = _language_of(word.text, language) or word.text in language.words("numbers.joiners")
            if not belongs or not _GAP.fullmatch(self._plain, run[-1].end, word.start):
                break
            run.append(word)
        while run:
            said = tuple(word.text for word in run)
            if _language_of(said[-1], language) and (reading := _read(said, *language.codes)):
                return Spelled(run[0].start, run[-1].end, *reading)
            run.pop()
        return None

    def _is_another_word(self, index: int) -> bool:
        text, lexicon, tokens = self._text, self._lexicon, self._text.tokens
        previous, word = tokens[index - 1] if index else "", tokens[index]
        following = tokens[index + 1] if index + 1 < len(tokens) else ""
        if word in lexicon.words("numbers.false_friends") and text.language:
            return word in text.own_lexicon.words("numbers.false_friends")
        if word in lexicon.table("dates.months"):  # French "15 sept. 2026".
            return bool(text.match_before(_BEFORE_A_MONTH, text.words[index].start, 12))
        if word in lexicon.words("numbers.before_a_plural") and not text.language:
            return len(tokens) > 1 and not lexicon.regex("<inflection.plural>$").search(following)
        return (
            word in lexicon.words("numbers.never_first")
            or lexicon.table("numbers.not_after").get(word) == previous
            or lexicon.table("numbers.not_before").get(word) == following
        )

    def _implied(self) -> Iterator[Number]:
        """Amounts with no number word: "a box", "media docena", "kilo y medio"."""
        text = self._text
        for match in text.find_all(_IMPLIED):
            start, end = match.span()
            if match["half"]:
                is_of_something = text.match(_MULTIPLE, end) or text.match(r" <numbers.units>\b", end)
                if is_of_something or not text.match_before(r"\b<numbers.no_half> $", start, 8):
                    yield Number(start, end, _HALF)
            elif match["pair"] or (match["article"] and self._is_article(start, end)):
                yield Number(start, end, Decimal(2 if match["pair"] else 1))
            elif match["unit"] and not text.match_before(r"\b<numbers.no_bare_unit> $", start, 9):
                size = self._lexicon.table("numbers.multiples").get(match["unit"], 1)
                half = text.match(_AND_A_HALF, end)
                yield Number(start, half.end() if half else end, size * (1 + _HALF if half else Decimal(1)))

    def _is_article(self, start: int, end: int) -> bool:
        """Not the same word of another language, nor the letter of "room A"."""
        text = self._text
        if not text.own_lexicon.words("numbers.articles") or text.before(start, 1) in ("-", "/", "'", "°"):
            return False
        opens_sentence, following = text.before(start, 4).rstrip(" ")[-1:] in ".!?:\n-", text.as_written(end, end + 2)
        if text.as_written(start, end) == text.plain[start].upper() and not opens_sentence and not following.isupper():
            return False
        return bool(text.language) or (following.islower() and not text.match(_AFTER_A_PREPOSITION, end))

    def _quantity(self, number: Number) -> Number | None:
        """The number with the words that change it: "dos docenas", "un par", "two and a half"."""
        text, lexicon = self._text, self._lexicon
        start, end, value = number
        if not _GOES_ON.match(self._plain, end) and self._plain[end - 1].isdigit():
            return number
        if self._plain[start:end] in lexicon.words("numbers.indefinite"):
            if text.match(_NOT_ONE, end):
                return None
            if pair := text.match(r" <numbers.pair>\b", end):
                end, value = pair.end(), Decimal(2)
        if part := text.match(_PART, end):
            # "44 tercios" are bottles.
            parts = lexicon.table("numbers.parts")[part[1]]
            if lexicon.is_frozen or value < parts or text.match(_OF, part.end()):
                end, value = part.end(), value / parts
        # The half of "un millón y medio" is of its last word.
        size = 1 if lexicon.is_frozen else scale_of(text, start, end)
        for _ in range(3):
            if multiple := text.match(_MULTIPLE, end):
                size = lexicon.table("numbers.multiples")[multiple[1]]
                end, value = multiple.end(), value * size
                # "A hundred and twenty", "2 mil quinientos".
                if (rest := self.spelled.get(multiple.start(1))) and size < rest.value < 2 * size:
                    end, value = rest.end, value + rest.value - size
            elif half := text.match(_AND_A_HALF, end):
                end, value = half.end(), value + size * _HALF
            else:
                break
        if 0 < value < 1 and (article := text.match(r" <numbers.of_a>\b", end)):
            end = article.end()
        return self._with_cents(Number(start, end, value))

    def _with_cents(self, number: Number) -> Number:
        """A price as it is said: "doce con cincuenta", "12 euros con 50", "12€50"."""
        if link := self._text.match(_CENTS, number.end):
            digits, words = _TWO_DIGITS.match(self._plain, link.end()), self.spelled.get(link.end())
            end, cents = (digits.end(), Decimal(digits[0])) if digits else words[1:3] if words else (0, 0)
            if 10 <= cents < 100 and self._text.match(_AFTER_CENTS, end):
                return Number(number.start, end, number.value + cents * Decimal("0.01"))
        return number

    def _signed(self, number: Number) -> list[Number]:
        text, (start, end, value) = self._text, number
        if below := text.match(_BELOW_ZERO, end):
            return [Number(start, below.end(), -value)]
        minus = text.match_before(_MINUS, start, 12)
        if minus is None or (minus[0] == "-" and not self._plain[start].isdigit()):
            return [number]
        negative = Number(start - len(minus[0]), end, -value)
        is_a_dash = _BULLET_OR_RANGE.search(minus.string) or "—" in text.as_written(negative.start, start)
        return [number, negative] if is_a_dash else [negative]


def scale_of(text: Folded, start: int, end: int) -> int:
    """The thousands or millions that a number's last word names, or 1."""
    last = text.plain[end - 1].isalpha() and text.lexicon.regex(_SCALED).search(text.plain, start, end)
    size: int = text.lexicon.table("numbers.multiples")[last[1]] if last else 1
    return size if size >= 1000 else 1


def readings(numeral: str, language: str | None) -> list[Decimal]:
    """What one number in digits can mean, the likeliest first."""
    if len(numeral) > _MOST_DIGITS or not numeral[-1:].isdecimal():
        return []
    if numeral.isdecimal():
        return [Decimal(numeral)]
    decimal = [Decimal(re.sub("[,']", ".", numeral))] if _PLAIN.fullmatch(numeral) else []
    if grouped := _GROUPED.fullmatch(numeral):
        thousands = Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or ''}")
        is_decimal_mark = grouped[2] in MARKS and MARKS[grouped[2]] == usual_in(language).decimal_mark
        return [thousands, *decimal] if is_decimal_mark else [thousands]
    return decimal


def _split(numeral: str, start: int, language: str | None) -> list[Number]:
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


def _in_digits(phrase: str, language: str) -> str:
    from text_to_num import alpha2digit

    # text2num 3 has no build for Intel Macs or Windows on ARM, which get version 2, in pure Python.
    if not isfunction(alpha2digit):
        return str(alpha2digit(phrase, language, 0))
    for pattern, replacement in lang.lexicon(language).table("numbers.for_version_two").items():
        phrase = re.sub(pattern, replacement, phrase)
    return str(alpha2digit(phrase, language, ordinal_threshold=0))


@lru_cache(maxsize=4096)
def _pieces(letters: str, language: str) -> tuple[int, ...]:
    """The values of the number words that these letters are made of: 2, 100 and 3 for "zweihundertunddrei"."""
    own = lang.lexicon(language)
    cardinals, joiners = own.table("numbers.cardinals"), own.words("numbers.joiners")
    if letters in cardinals:
        return (cardinals[letters],)
    for cut in range(min(len(letters), 32), 0, -1) if len(letters) < 200 else ():
        if value := cardinals.get(letters[:cut]):
            # Italian writes one "o" for the two of "cento" and "otto".
            shared = [letters[cut - 1 :]] if value % 100 == 0 and letters[cut - 1] == "o" else []
            for rest in (letters[cut:], *(letters[cut:].removeprefix(word) for word in joiners), *shared):
                if following := _pieces(rest, language):
                    return value, *following
    return ()


def _added_up(pieces: Sequence[int]) -> int | None:
    """None unless each piece multiplies the smaller ones before it, or fits in the zeros of the last."""
    terms: list[int] = []
    for piece in pieces:
        count = 0
        while piece in _SCALES and terms and terms[-1] < piece:
            count += terms.pop()
        term = piece * (count or 1)
        if terms and (not term or terms[-1] < 20 or terms[-1] % 10 ** len(str(term))):
            return None
        terms.append(term)
    return sum(terms) if terms else None


@lru_cache(maxsize=4096)
def _read(words: tuple[str, ...], language: str) -> tuple[Decimal, str] | None:
    """The value of a number in words, and its ending if it is an ordinal."""
    own = lang.lexicon(language)
    if own.table("numbers.cardinals"):
        if (value := _added_up(_pieces("".join(words), language))) is not None:
            return Decimal(value), ""
        ordinal = own.table("numbers.ordinals").get(" ".join(words))
        return (Decimal(ordinal), "°") if ordinal else None
    if not own.words("language.text_to_num"):
        return None
    respelled = " ".join([own.table("numbers.respelled").get(word, word) for word in words])
    reading = own.regex(_READING).fullmatch(_in_digits(respelled, language))
    return (Decimal(reading[1].replace(",", ".")), reading[2]) if reading else None


@lru_cache(maxsize=65536)
def _language_of(word: str, lexicon: Lexicon) -> str | None:
    """The first language in which this word is a number."""
    for code in lexicon.codes if word.isalpha() else ():
        if _read((word,), code) and not lang.lexicon(code).regex("<numbers.vague>").fullmatch(word):
            return code
    return None


def digits_of(word: str, lexicon: Lexicon) -> str | None:
    """The digits of a number that is one word."""
    language = _language_of(word, lexicon)
    reading = _read((word,), language) if language else None
    return str(reading[0]) if reading and not reading[1] else None
