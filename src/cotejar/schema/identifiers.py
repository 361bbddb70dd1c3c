"""Tax numbers, IBANs and phone numbers: whether one can be right, and how else it may be written."""

import re
from collections.abc import Iterator

from cotejar.text.folding import Match

FORMATS = ("tax_id", "iban", "phone")

_GAP = r"[ \u00a0./()-]{0,2}"
_TAX_ID = re.compile(r"\w{0,3}\d{7}\w{0,7}")
_PREFIX = re.compile(r"^[A-Z]{2}(?=[A-Z]?\d)")
# A number with no country's prefix is checked where its shape tells the country.
_COUNTRIES = {"ES": r"[A-HJ-NP-SU-Z]\d{7}[\dA-Z]|[KLM]\d{7}[A-Z]|\d{8}[A-Z]", "IN": r"\d\d[A-Z]{5}\d{4}[A-Z]\wZ\w"}


def compact(value: str) -> str:
    return re.sub(r"[\W_]", "", value).upper()


def without_country(tax_id: str) -> str:
    return _PREFIX.sub("", compact(tax_id))


def is_possible(kind: str, value: str) -> bool:
    """By its check digits or, where it has none that are known, by its length."""
    digits = sum(map(str.isdigit, value))
    if kind == "iban":
        from stdnum import iban

        return bool(iban.is_valid(value))
    if kind == "tax_id":
        verdict = check_tax_id(value)
        return 4 <= digits <= 20 if verdict is None else verdict
    if value.startswith("+"):
        import phonenumbers

        return bool(phonenumbers.is_possible_number_string(value, "ZZ"))
    return 6 <= digits <= 17


def check_tax_id(value: str) -> bool | None:
    """None where nothing tells its country."""
    from stdnum import get_cc_module, vatin
    from stdnum.exceptions import InvalidComponent, ValidationError

    number = compact(value)
    country = next((country for country, shape in _COUNTRIES.items() if re.fullmatch(shape, number)), "")
    if not country and not _PREFIX.match(number):
        return None
    try:
        return bool(vatin.validate(country + number))
    except InvalidComponent:  # also raised for two letters that name no country
        return False if country or get_cc_module(number[:2], "vat") else None
    except ValidationError:
        return False


def find_identifier(kind: str | None, value: str, text: str) -> Iterator[Match]:
    """However it is spaced, and a tax number with or without its country. Its digits show one in any field."""
    is_tax_id = kind == "tax_id" or (kind is None and _TAX_ID.fullmatch(value) and check_tax_id(value))
    letters = without_country(value) if is_tax_id else compact(value) if kind in FORMATS else ""
    if 4 < len(letters) < 40:
        country = rf"(?:{compact(value).removesuffix(letters) or '[A-Z]{2}'}{_GAP})?" if is_tax_id else ""
        for found in re.finditer(rf"(?<!\w)(?-i:{country}){_GAP.join(letters)}(?!\w)", text, re.IGNORECASE):
            yield Match(*found.span())
