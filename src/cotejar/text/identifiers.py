"""Emails, IBANs, card numbers, DNI/NIE and phone numbers, as people type them.

A wrong check digit doesn't make one less personal, so the shape decides wherever it is telling enough.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from cotejar.text.folding import CURRENCY, LETTER, Folded
from cotejar.text.spans import Claims, Span


class Identifier(NamedTuple):
    start: int
    end: int
    kind: str


_MAILBOX = r"(?<!\w)\w[\w.+%'-]{0,63}+"
_EMAIL = re.compile(
    rf"{_MAILBOX}(?:@(?:[\w-]{{1,63}}+\.){{1,8}}{LETTER}{{2,24}}(?!{LETTER})"
    r"|(?: ?@ ?| ?[(\[](?:at|arroba)[)\]] ?| arroba )"
    r"(?:[\w-]{1,63}+(?:[.,]| punto | dot )){1,4}(?:com|es|org|net|edu)\b"
    rf"|@{LETTER}[\w-]{{2,62}})"
)
_NEXT_SENTENCE = re.compile(r"(?<=\w)\.(?:com|es|org|net)\.[A-Z][^\W\dA-Z]{2,}$")
_EMAIL_SIGN = re.compile(r"@|arroba|[(\[]at[)\]]")
_MANY_DIGITS = re.compile(r"\d(?:[\s()./-]{0,3}\d){6}")

# Not within a word or a longer number; a comma may follow a whole number in a list.
_OPENS = r"(?<![^\W_])(?:(?<!\d[.,])|(?<=\d{9}[.,]))"
_CLOSES = r"(?![^\W_]|[.,]\d{1,8}\b)"
_LABEL_TAIL = (
    r"(?:\W{1,3}(?:n|no|num|numero|number|de|del|es|is|al|me|us|on|at|el|contacto|credito|debito)\b){0,4}\W{0,4}"
)
_ORDER_LABEL = re.compile(
    r"\b(?:pedido|factura|albaran|ref|referencia|expediente|codigo|lote|serie|order|invoice|reference|tracking|serial"
    r"|inv|fra|po|sku|isbn|ean|ticket)(?:[ .:#°-]{1,3}(?:n|no|num|numero|number|es|is))*[ .:#°-]{0,4}$"
)
_MONEY_AFTER = re.compile(rf" ?(?:[{CURRENCY}](?! ?\d)|(?:eur|euros|usd|dolares|dollars|pesos|unidades|units)\b)")
_MONEY_BEFORE = re.compile(rf"(?<![\d ]) ?[{CURRENCY}] ?$|(?<!\d) [{CURRENCY}] ?$")
_GROUP = re.compile(r"[a-z\d]+")

_IBAN_HEAD = re.compile(r"(?:(?<![^\W_])|(?<=iban))([a-z]{2})[ -]?\d\d(?=((?:[\s./-]{0,3}[a-z\d]){9,34}))")
_ACCOUNT = re.compile(rf"{_OPENS}\d{{4}}[ /-]?\d{{4}}[ /-]?(?:\d\d[ /-]?\d{{10}}|\d{{4}} \d{{4}} \d{{4}}){_CLOSES}")
_CARD = re.compile(
    rf"{_OPENS}(?=[2-6])(?:\d{{4}}(?P<gap>\s{{1,2}}|[.-]| - )"
    r"(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}|\d{6}(?P=gap)\d{4,5})"
    rf"|\d{{4}}(?: ?\d{{4}}){{3}}|\d{{14,19}}){_CLOSES}"
)
_LABELLED_CARD = re.compile(rf"\b(?:tarjeta|card|visa|mastercard|amex){_LABEL_TAIL}(\d(?:[ -]?\d){{12,18}}){_CLOSES}")
_ID_DIGITS = r"\d{1,2}[ .]?\d{3}[ .]?\d{3}"
_ID = re.compile(
    rf"(?:{_OPENS}|(?<=dni|nie|nif))(?P<prefix>[xyzklm][ .-]?)?(?P<digits>{_ID_DIGITS}|\d\d \d\d \d\d \d\d)"
    r"(?P<gap>[ ./-]{0,3})(?P<letter>[a-z])(?![^\W_])"
)
_LABELLED_ID = re.compile(
    rf"\b(?:d\.?n\.?i|n\.?i\.?[ef]){_LABEL_TAIL}((?:[xyz][ -]?)?(?:{_ID_DIGITS}|\d{{6,9}})(?:-?[a-z])?){_CLOSES}"
)
_INTERNATIONAL = re.compile(r"(?<!\d)(?:\(?\+ ?|(?<![\w.,/-])\(?00 ?)[1-9](?:[ ()./-]{0,3}\d){6,18}")
_SPANISH_GROUPS = ("333", "3222", "2322", "234", "324", "342", "27", "36", "45", "54", "63", "111111111", "9")
_SPANISH_PHONE = "|".join(r"(?:\s{1,2}|[.-]| - )".join(rf"\d{{{n}}}" for n in groups) for groups in _SPANISH_GROUPS)
_NATIONAL = re.compile(
    rf"(?=[\d(]){_OPENS}(?<!\b\d{{3}}-)(?:(?:34[ -]?|\(34\) ?)?(?=[6-9])(?:{_SPANISH_PHONE})"
    r"|(?:1[ -])?\(\d{2,5}\) ?\d{2,4}(?:[ .-]?\d{2,4}){1,2}(?<=\d\d)"
    r"|(?:1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}|[2-9]\d \d{4}[ -]\d{4}"
    r"|0[1-9]\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}|0[1-9](?:[ .]\d\d){4}|0[67]\d{8,9}"
    rf"){_CLOSES}"
)
# Unspaced, as in a pasted row: "3,612345678,Ana".
_UNSPACED_PHONE = re.compile(r"(?<![\w./-])(?<!\b0,)(?:[6-9]\d{8}|[2-9]\d{9})(?![\w/-]|\.\d|,\d\d ?€)")
_LABELLED_PHONE = re.compile(
    r"\b(?:tel|telf|telef|telefonos?|tf|tfno|tlf|tlfno|movil|cel|celular|fijo|fax|whatsapp|llam[a-z]{1,7}|contacto"
    rf"|mi numero|my number|phone|telephone|mobile|cell|call|text me|reach me){_LABEL_TAIL}"
    rf"(?<!\()(\(?\d(?:[ ().-]{{0,2}}\d){{6,13}}){_CLOSES}(?![:/]\d\d?\b)"
)
_DATE = re.compile(r"(?:\d{4}[.-]\d\d?[.-]\d\d?|\d\d?[.-]\d\d?[.-]\d{4})\b")


def compact(plain: str) -> str:
    """What is left of an identifier when its spacing is ignored."""
    return re.sub(r"[\s()./-]", "", plain)


def find_identifiers(text: Folded) -> list[Identifier]:
    """Those of the text, in order and never overlapping."""
    finders: list[tuple[str, Callable[[Folded], Iterator[Span]]]] = []
    if _EMAIL_SIGN.search(text.plain):
        finders.append(("EMAIL", _emails))
    if _MANY_DIGITS.search(text.plain):
        finders += [("IBAN", _ibans), ("PHONE", _international_phones), ("IBAN", _accounts), ("CARD", _cards)]
        finders += [("DNI", _identity_numbers), ("PHONE", _national_phones)]
    claims = Claims(len(text.plain))
    return sorted(Identifier(*span, kind) for kind, finder in finders for span in finder(text) if claims.take(*span))


def _is_order_or_amount(text: Folded, start: int, end: int) -> bool:
    before = text.before(start)
    return bool(_MONEY_AFTER.match(text.plain, end) or _MONEY_BEFORE.search(before[-4:]) or _ORDER_LABEL.search(before))


def _group_ends(plain: str, start: int, end: int) -> list[int]:
    """Where a run of groups could stop: the next number of the sentence may have been read as one more."""
    ends = [group.end() for group in _GROUP.finditer(plain, start, end)]
    return ends[:-1] if plain[end : end + 1].isalnum() else ends


def _emails(text: Folded) -> Iterator[Span]:
    for match in _EMAIL.finditer(text.plain):
        next_sentence = _NEXT_SENTENCE.search(text.as_written(*match.span()))
        yield match.start(), match.start() + match[0].rindex(".") if next_sentence else match.end()


@cache
def _iban_length(country: str) -> int | None:
    from stdnum import numdb

    layout = numdb.get("iban").info(country.upper())[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", layout))) if layout else None


def _ibans(text: Folded) -> Iterator[Span]:
    from stdnum.iso7064 import mod_97_10

    for head in _IBAN_HEAD.finditer(text.plain):
        start, length = head.start(), _iban_length(head[1])
        if length is None:
            continue
        # "es 12 ..." and "de 30 ..." also open ordinary phrases.
        is_code = text.plain[start + 2].isdigit() or text.as_written(*head.span(1)).isupper()
        readings = {end: compact(text.plain[start:end]) for end in _group_ends(text.plain, start, head.end(2))}
        for end, code in sorted(readings.items(), key=lambda reading: abs(len(reading[1]) - length)):
            letters = sum(map(str.isalpha, code[2:]))
            is_valid = (
                len(code) == length and letters < length / 2 and mod_97_10.is_valid((code[4:] + code[:4]).upper())
            )
            is_mistyped = is_code and abs(len(code) - length) <= 2 and letters <= 4 and code[-3:].isdigit()
            if is_valid or is_mistyped:
                yield start, end
                break


def _accounts(text: Folded) -> Iterator[Span]:
    """Spanish account numbers: an IBAN less its first four characters."""
    for match in _ACCOUNT.finditer(text.plain):
        if not _is_order_or_amount(text, *match.span()):
            yield match.span()


def _cards(text: Folded) -> Iterator[Span]:
    from stdnum import luhn

    for match in _CARD.finditer(text.plain):
        digits = compact(match[0])
        is_usual = len(digits) in (15, 16) and digits[0] != "2"
        if _is_order_or_amount(text, *match.span()):
            if is_usual and luhn.is_valid(digits):
                yield match.span()
        elif is_usual or luhn.is_valid(digits):
            yield match.span()
    yield from (match.span(1) for match in _LABELLED_CARD.finditer(text.plain))


def _identity_numbers(text: Folded) -> Iterator[Span]:
    from stdnum.es import nif

    for match in _ID.finditer(text.plain):
        digits, prefix = compact(match["digits"]), (match["prefix"] or "")[:1]
        # The "y" of "12345678Z y 87654321X" is no prefix.
        start = match.start("digits") if len(digits) == 8 else match.start()
        code = (digits if len(digits) == 8 else (prefix or "0") + digits) + match["letter"]
        letter_belongs = " " not in match["gap"] or text.as_written(*match.span("letter")).isupper()
        letter_belongs = letter_belongs or match["letter"] not in "aeiouyx"
        has_shape = (len(digits) == 8 or bool(prefix)) and letter_belongs
        if nif.is_valid(code) or (has_shape and not _is_order_or_amount(text, start, match.end())):
            yield start, match.end()
    yield from (match.span(1) for match in _LABELLED_ID.finditer(text.plain))


def _international_phones(text: Folded) -> Iterator[Span]:
    for match in _INTERNATIONAL.finditer(text.plain):
        start = match.start() + (match[0][0] == "(" and not re.match(r"\([+\d ]{2,6}\)", match[0]))
        ranked = [
            (rank, end)
            for end in _group_ends(text.plain, start, match.end())
            if (rank := _phone_rank(compact(text.plain[start:end])))
        ]
        if ranked and not _is_order_or_amount(text, start, end := max(ranked)[1]):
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
    for match in _NATIONAL.finditer(text.plain):
        is_round_amount = match[0].endswith((".000.000", " 000 000"))
        if len(compact(match[0])) >= 9 and not is_round_amount and not _is_order_or_amount(text, *match.span()):
            yield match.span()
    for match in _UNSPACED_PHONE.finditer(text.plain):
        # Ten digits are a phone number in North America and Mexico, if their area code exists.
        can_be_dialled = len(match[0]) == 9 or 3 in (_phone_rank(f"+1{match[0]}"), _phone_rank(f"+52{match[0]}"))
        if can_be_dialled and not _is_order_or_amount(text, *match.span()):
            yield match.span()
    yield from (match.span(1) for match in _LABELLED_PHONE.finditer(text.plain) if not _DATE.match(match[1]))
