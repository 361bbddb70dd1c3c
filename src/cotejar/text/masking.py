"""Emails, IBANs, card numbers, DNI/NIE and phone numbers, and the stand-ins that hide them from a hosted model.

A wrong check digit doesn't make one less personal, so the shape decides wherever it is telling enough.
"""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from cotejar.text.folding import CURRENCY, LETTER, Claims, Folded, Span

_MAILBOX = r"(?<!\w)\w[\w.+%'-]{0,63}+"
_EMAIL = (
    rf"{_MAILBOX}(?:@(?:[\w-]{{1,63}}+\.){{1,8}}{LETTER}{{2,24}}(?!{LETTER})"
    r"|(?: ?@ ?| ?[(\[]<identifiers.at>[)\]] ?| <identifiers.bare_at> )"
    r"(?:[\w-]{1,63}+(?:[.,]| <identifiers.dot> )){1,4}(?:com|es|org|net|edu)\b"
    rf"|@{LETTER}[\w-]{{2,62}})"
)
_NEXT_SENTENCE = re.compile(r"(?<=\w)\.(?:com|es|org|net)\.[A-Z][^\W\dA-Z]{2,}$")
_EMAIL_SIGN = r"@|<identifiers.bare_at>|[(\[]<identifiers.at>[)\]]"
_MANY_DIGITS = re.compile(r"\d(?:[\s()./-]{0,3}\d){6}")

# Not within a word or a longer number; a comma may follow a whole number in a list.
_OPENS = r"(?<![^\W_])(?:(?<!\d[.,])|(?<=\d{9}[.,]))"
_CLOSES = r"(?![^\W_]|[.,]\d{1,8}\b)"
_LABEL_TAIL = r"(?:\W{1,3}<identifiers.after_a_label>\b){0,4}\W{0,4}"
_ORDER_LABEL = r"\b<identifiers.order_labels>(?:[ .:#°-]{1,3}<identifiers.after_order_label>)*[ .:#°-]{0,4}$"
_MONEY_AFTER = rf" ?(?:[{CURRENCY}](?! ?\d)|<identifiers.amounts>\b)"
_MONEY_BEFORE = re.compile(rf"(?<![\d ]) ?[{CURRENCY}] ?$|(?<!\d) [{CURRENCY}] ?$")
_GROUP = re.compile(r"[a-z\d]+")

_IBAN_HEAD = r"(?:(?<![^\W_])|(?<=iban))([a-z]{2})[ -]?\d\d(?=((?:[\s./-]{0,3}[a-z\d]){9,34}))"
_ACCOUNT = rf"(?=\d){_OPENS}\d{{4}}[ /-]?\d{{4}}[ /-]?(?:\d\d[ /-]?\d{{10}}|\d{{4}} \d{{4}} \d{{4}}){_CLOSES}"
_CARD = (
    rf"(?=[2-6]){_OPENS}(?:\d{{4}}(?P<gap>\s{{1,2}}|[.-]| - )"
    r"(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}|\d{6}(?P=gap)\d{4,5})"
    rf"|\d{{4}}(?: ?\d{{4}}){{3}}|\d{{14,19}}){_CLOSES}"
)
_LABELLED_CARD = rf"\b(?=\w)<identifiers.card_labels>{_LABEL_TAIL}(\d(?:[ -]?\d){{12,18}}){_CLOSES}"
_ID_DIGITS = r"\d{1,2}[ .]?\d{3}[ .]?\d{3}"
_ID = (
    rf"(?=[\dxyzklm])(?:{_OPENS}|<identifiers.touching_id_labels>)(?P<prefix>[xyzklm][ .-]?)?"
    rf"(?P<digits>{_ID_DIGITS}|\d\d \d\d \d\d \d\d)"
    r"(?P<gap>[ ./-]{0,3})(?P<letter>[a-z])(?![^\W_])"
)
_LABELLED_ID = (
    rf"\b(?=\w)<identifiers.id_labels>{_LABEL_TAIL}((?:[xyz][ -]?)?(?:{_ID_DIGITS}|\d{{6,9}})(?:-?[a-z])?){_CLOSES}"
)
_INTERNATIONAL = r"(?=[(+0])(?<!\d)(?:\(?\+ ?|(?<![\w.,/-])\(?00 ?)[1-9](?:[ ()./-]{0,3}\d){6,18}"
_SPANISH_GROUPS = ("333", "3222", "2322", "234", "324", "342", "27", "36", "45", "54", "63", "111111111", "9")
_SPANISH_PHONE = "|".join(r"(?:\s{1,2}|[.-]| - )".join(rf"\d{{{n}}}" for n in groups) for groups in _SPANISH_GROUPS)
_NATIONAL = (
    rf"(?=[\d(]){_OPENS}(?<!\b\d{{3}}-)(?:(?:34[ -]?|\(34\) ?)?(?=[6-9])(?:{_SPANISH_PHONE})"
    r"|(?:1[ -])?\(\d{2,5}\) ?\d{2,4}(?:[ .-]?\d{2,4}){1,2}(?<=\d\d)"
    r"|(?:1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}|[2-9]\d \d{4}[ -]\d{4}"
    r"|0[1-9]\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}|0[1-9](?:[ .]\d\d){4}|0[67]\d{8,9}"
    rf"){_CLOSES}"
)
# Unspaced, as in a pasted row: "3,612345678,Ana".
_UNSPACED_PHONE = r"(?=\d)(?<![\w./-])(?<!\b0,)(?:[6-9]\d{8}|[2-9]\d{9})(?![\w/-]|\.\d|,\d\d ?€)"
_LABELLED_PHONE = (
    rf"\b(?=\w)<identifiers.phone_labels>{_LABEL_TAIL}"
    rf"(?<!\()(\(?\d(?:[ ().-]{{0,2}}\d){{6,13}}){_CLOSES}(?![:/]\d\d?\b)"
)
_DATE = re.compile(r"(?:\d{4}[.-]\d\d?[.-]\d\d?|\d\d?[.-]\d\d?[.-]\d{4})\b")

# Written "[PHONE_X1]"; read back in any case, with other brackets or none. The X keeps it apart from a field
# named "phone_1", and its digit from being taken for a quantity.
STAND_IN = re.compile(
    r"(?:(\[)|(<)|(\{))?(?P<kind>EMAIL|PHONE|IBAN|CARD|DNI|TEXT)(?:\\?_|[ -](?=X\d{1,9}\]))X(?P<number>\d{1,9})"
    r"(?(1)\]?)(?(2)>?)(?(3)\}?)",
    re.IGNORECASE | re.ASCII,
)
_OPENING = re.compile(r"(?<![^\W_])[\w(+]")
_SHORTEST = 6


class Identifier(NamedTuple):
    start: int
    end: int
    kind: str


class Masker:
    """Replaces personal data in the texts of one prompt and puts it back in the reply.

    Give `mask` original text only: whatever looks like a stand-in already gets a stand-in of its own, which is
    what makes restoring exact.
    """

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._originals: dict[tuple[str, int], str] = {}
        self._counts: Counter[str] = Counter()
        self._kinds: dict[str, str] = {}
        self._lengths_by_opening: defaultdict[str, set[int]] = defaultdict(set)

    def copy(self) -> "Masker":
        twin = Masker()
        if self._stand_ins or self._kinds:
            vars(twin).update(copy.deepcopy(vars(self)))
        return twin

    def mask(self, text: str) -> str:
        pieces: list[str] = []
        position = 0
        for start, end, kind in self._find(text):
            pieces += text[position:start], self._stand_in(text[start:end], kind)
            position = end
        return "".join(pieces) + text[position:]

    def restore(self, value: Any) -> Any:
        """A JSON value with the originals back. A stand-in that was never given out stays, and fails grounding."""
        if isinstance(value, str):
            return STAND_IN.sub(self._original, value)
        if isinstance(value, list):
            return [self.restore(item) for item in value]
        if isinstance(value, dict):
            return {self.restore(key): self.restore(item) for key, item in value.items()}
        return value

    def _find(self, text: str) -> list[Identifier]:
        folded = Folded(text)
        found = [Identifier(*folded.locate(start, end), kind) for start, end, kind in find_identifiers(folded)]
        for start, end, kind in found:
            self._kinds[text[start:end]] = kind
            self._lengths_by_opening[text[start : start + _SHORTEST]].add(end - start)
        found += self._repeats(text)
        found += (Identifier(*match.span(), "TEXT") for match in STAND_IN.finditer(text))
        return _apart(len(text), found)

    def _repeats(self, text: str) -> Iterator[Identifier]:
        """A number known by its label ("tel. 5550123") is just as personal where it comes again without one."""
        if not self._kinds:
            return
        for opening in _OPENING.finditer(text):
            start = opening.start()
            for length in sorted(self._lengths_by_opening.get(text[start : start + _SHORTEST], ()), reverse=True):
                end = min(start + length, len(text))
                if (kind := self._kinds.get(text[start:end])) and not text[end : end + 1].isalnum():
                    yield Identifier(start, end, kind)

    def _stand_in(self, original: str, kind: str) -> str:
        if original not in self._stand_ins:
            self._counts[kind] += 1
            self._stand_ins[original] = f"[{kind}_X{self._counts[kind]}]"
            self._originals[kind, self._counts[kind]] = original
        return self._stand_ins[original]

    def _original(self, match: re.Match[str]) -> str:
        return self._originals.get((match["kind"].upper(), int(match["number"])), match[0])


def compact(plain: str) -> str:
    """What is left of an identifier when its spacing is ignored."""
    return re.sub(r"[\s()./-]", "", plain)


def find_identifiers(text: Folded) -> list[Identifier]:
    """Those of the text, in order and never overlapping."""
    finders: list[tuple[str, Callable[[Folded], Iterator[Span]]]] = []
    if text.lexicon.regex(_EMAIL_SIGN).search(text.plain):
        finders.append(("EMAIL", _emails))
    if _MANY_DIGITS.search(text.plain):
        finders += [("IBAN", _ibans), ("PHONE", _international_phones), ("IBAN", _accounts), ("CARD", _cards)]
        finders += [("DNI", _identity_numbers), ("PHONE", _national_phones)]
    return _apart(len(text.plain), [Identifier(*span, kind) for kind, finder in finders for span in finder(text)])


def _apart(length: int, found: list[Identifier]) -> list[Identifier]:
    """In order. Of two that overlap, the one that was found first."""
    claims = Claims(length)
    return sorted([one for one in found if claims.take(one.start, one.end)])


def _is_order_or_amount(text: Folded, start: int, end: int) -> bool:
    is_money = text.match(_MONEY_AFTER, end) or _MONEY_BEFORE.search(text.before(start, 4))
    return bool(is_money or text.match_before(_ORDER_LABEL, start))


def _group_ends(plain: str, start: int, end: int) -> list[int]:
    """Where a run of groups could stop: the next number of the sentence may have been read as one more."""
    ends = [group.end() for group in _GROUP.finditer(plain, start, end)]
    return ends[:-1] if plain[end : end + 1].isalnum() else ends


def _emails(text: Folded) -> Iterator[Span]:
    for match in text.find_all(_EMAIL):
        next_sentence = _NEXT_SENTENCE.search(text.as_written(*match.span()))
        yield match.start(), match.start() + match[0].rindex(".") if next_sentence else match.end()


@cache
def _iban_length(country: str) -> int | None:
    from stdnum import numdb

    layout = numdb.get("iban").info(country.upper())[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", layout))) if layout else None


def _ibans(text: Folded) -> Iterator[Span]:
    from stdnum.iso7064 import mod_97_10

    for head in text.find_all(_IBAN_HEAD):
        start, length = head.start(), _iban_length(head[1])
        if length is None:
            continue
        # "es 12 ..." and "de 30 ..." also open ordinary phrases.
        is_code = text.plain[start + 2].isdigit() or text.as_written(*head.span(1)).isupper()
        readings = {end: compact(text.plain[start:end]) for end in _group_ends(text.plain, start, head.end(2))}
        for end, code in sorted(readings.items(), key=lambda reading: abs(len(reading[1]) - length)):
            letters = sum(map(str.isalpha, code[2:]))
            is_valid = len(code) == length > 2 * letters and mod_97_10.is_valid((code[4:] + code[:4]).upper())
            is_mistyped = is_code and abs(len(code) - length) <= 2 and letters <= 4 and code[-3:].isdigit()
            if is_valid or is_mistyped:
                yield start, end
                break


def _accounts(text: Folded) -> Iterator[Span]:
    """Spanish account numbers: an IBAN less its first four characters."""
    return (match.span() for match in text.find_all(_ACCOUNT) if not _is_order_or_amount(text, *match.span()))


def _cards(text: Folded) -> Iterator[Span]:
    from stdnum import luhn

    for match in text.find_all(_CARD):
        digits = compact(match[0])
        signs = len(digits) in (15, 16) and digits[0] != "2", luhn.is_valid(digits)
        if all(signs) or (any(signs) and not _is_order_or_amount(text, *match.span())):
            yield match.span()
    yield from (match.span(1) for match in text.find_all(_LABELLED_CARD))


def _identity_numbers(text: Folded) -> Iterator[Span]:
    from stdnum.es import nif

    for match in text.find_all(_ID):
        digits, prefix = compact(match["digits"]), (match["prefix"] or "")[:1]
        # The "y" of "12345678Z y 87654321X" is no prefix.
        start = match.start("digits") if len(digits) == 8 else match.start()
        code = (digits if len(digits) == 8 else (prefix or "0") + digits) + match["letter"]
        letter_belongs = " " not in match["gap"] or text.as_written(*match.span("letter")).isupper()
        letter_belongs = letter_belongs or match["letter"] not in text.lexicon.words("identifiers.letter_words")
        has_shape = (len(digits) == 8 or bool(prefix)) and letter_belongs
        if nif.is_valid(code) or (has_shape and not _is_order_or_amount(text, start, match.end())):
            yield start, match.end()
    yield from (match.span(1) for match in text.find_all(_LABELLED_ID))


def _international_phones(text: Folded) -> Iterator[Span]:
    for match in text.find_all(_INTERNATIONAL):
        start = match.start() + (match[0][0] == "(" and not re.match(r"\([+\d ]{2,6}\)", match[0]))
        ends = _group_ends(text.plain, start, match.end())
        rank, end = max(((_phone_rank(compact(text.plain[start:end])), end) for end in ends), default=(0, 0))
        if rank and not _is_order_or_amount(text, start, end):
            yield start, end


def _phone_rank(dialled: str) -> int:
    """3 for a number that can be dialled, 2 for one of the right length, 1 for a mistyped one, else 0."""
    if len(dialled) < 9:
        return 0
    import phonenumbers

    try:
        number = phonenumbers.parse(re.sub("^00", "+", dialled))
    except phonenumbers.NumberParseException:
        return 0
    if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
        return 3 if phonenumbers.is_valid_number(number) else 2
    return int(dialled[0] == "+" and 10 <= len(dialled) <= 16)


def _national_phones(text: Folded) -> Iterator[Span]:
    for match in text.find_all(_NATIONAL):
        is_round_amount = match[0].endswith((".000.000", " 000 000"))
        if len(compact(match[0])) >= 9 and not is_round_amount and not _is_order_or_amount(text, *match.span()):
            yield match.span()
    for match in text.find_all(_UNSPACED_PHONE):
        # Ten digits are a phone number in North America and Mexico, if their area code exists.
        can_be_dialled = len(match[0]) == 9 or 3 in (_phone_rank(f"+1{match[0]}"), _phone_rank(f"+52{match[0]}"))
        if can_be_dialled and not _is_order_or_amount(text, *match.span()):
            yield match.span()
    yield from (match.span(1) for match in text.find_all(_LABELLED_PHONE) if not _DATE.match(match[1]))
