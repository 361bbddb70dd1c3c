"""Values that a document may print otherwise than a record holds them: identifiers, wrapped cells and amounts.

A number of the format `amount` is negative on a credit note, however that prints it. One of the format `sum` may also
be printed only in its parts, as the tax of several rates is.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations
from typing import Any

from cotejar.lang import lexicon
from cotejar.schema.identifiers import compact, find_identifier
from cotejar.schema.invoice import negated
from cotejar.schema.schema import Leaf, Schema
from cotejar.text.folding import Match, fold
from cotejar.text.numbers import Number
from cotejar.text.source import Source

# An invoice has too little prose to show its language, and often has two.
WORDS = lexicon("es", "en", "ca", "pt", "fr", "de", "it", "nl")

_SIGNS = {"EUR": r"€|(?i:\beur(?:os?)?\b)", "GBP": "£", "INR": r"₹|\bRs\b"}
# Each of these is shared by several currencies.
_OTHER_SIGNS = r"[$¥₩₺₪₱₽฿₴]|\b(?:kr|zł|Kč|Ft|Fr|lei|RM|Rp|Rs|(?i:dollars?|pesos))\b|\bS/"
_CENTS = re.compile(r"[.,]\d\d$")
_HEADING = (
    r"(?m)(?:^|\t|\| |  )<invoice.credit_note>(?: ?(?:n[o.°]\w{0,5}\.?|number|#|:)){0,2}"
    # Its series, its number and its date may follow.
    r"(?:(?: (?:nc|cn|[a-z])(?= ))? ?\S*\d\S*(?: (?:\w+ ){0,2}\d+[-/.]\d+[-/.]\d+)?)? *(?:$|\t|\||  )"
)
# A space; or the rest of the row, and in the next line any cells or code before the word.
_NEXT_WORD = r"(?: +|(?:\t[^\n]*+)?\n(?:[^\n]*\t|\S*\d )?)"
_MOST_WORDS = 40
_HEADING_WITHIN = 1000
# A sum's parts are looked for among the last figures, where the totals are.
_LAST_FIGURES = 24


def further_places(leaf: Leaf, source: Source) -> Iterator[Match]:
    """For a value that doesn't stand in the text as it is."""
    value, kind = leaf.value, leaf.field.format
    if kind == "currency":
        signs = _SIGNS.get(str(value), _OTHER_SIGNS) if re.fullmatch("[A-Z]{3}", str(value)) else "(?!)"
        yield from (Match(*found.span(), "near") for found in re.finditer(signs, source.text))
    elif isinstance(value, str):
        yield from find_identifier(kind, value, source.text)
        if len(leaf.path) > 2 and "\t" in source.text and 1 < len(words := value.split()) <= _MOST_WORDS:
            yield from _wrapped(words, source.text)
    elif kind == "sum" or (kind == "amount" and is_credit_note(source)):
        # What is withheld is printed with either sign, on any invoice.
        if leaf.path[-1] == "withheld" or is_credit_note(source):
            yield from source.every_number(-value)
        if kind == "sum" and (parts := find_parts(Decimal(str(value)), source)):
            yield parts
        if leaf.path == ("net",):
            yield from _totals_less_tax(abs(Decimal(str(value))), source)


def _totals_less_tax(net: Decimal, source: Source) -> Iterator[Match]:
    """Where prices include tax, the net amount may not be printed. The match is the total."""
    last = amounts(source)[-_LAST_FIGURES:]
    for tax in last:
        label = source.text[max(tax.start - 60, 0) : tax.start].rpartition("\n")[2]
        if WORDS.cue("invoice.tax").search(fold(label)):
            yield from (Match(one.start, one.end, "near") for one in last if abs(one.value) == net + abs(tax.value))


def find_parts(value: Decimal, source: Source) -> Match | None:
    """Two or three amounts that add up to it."""
    last = [one for one in amounts(source) if one.value][-_LAST_FIGURES:]
    for parts in (some for count in (2, 3) for some in combinations(last, count)):
        if sum(abs(one.value) for one in parts) == abs(value):
            return Match(parts[0].start, parts[-1].end, "near")
    return None


def _wrapped(words: list[str], text: str) -> Iterator[Match]:
    """A narrow cell that goes on for several lines, none of which has figures of its own. The match is its first."""
    for found in re.finditer(rf"(?<!\S){_NEXT_WORD.join(map(re.escape, words))}(?![^\t\n])(?!\t+\W?\d)", text):
        first, _, rest = found[0].partition("\n")
        if "\t" in first and rest and not re.search(r"\t\W?\d+[.,]\d", rest):
            yield Match(found.start(), found.start() + first.index("\t"), "near")


def amounts(source: Source) -> list[Number]:
    """The figures with cents that are no percentage."""
    text = source.text
    found = {one.end: one for one in source.numbers if _CENTS.search(text, one.start, one.end)}
    return [one for one in found.values() if "%" not in text[one.end : one.end + 2]]


def is_credit_note(source: Source) -> bool:
    return bool(WORDS.regex(_HEADING).search("\n".join(map(fold_cells, source.text[:_HEADING_WITHIN].splitlines()))))


def fold_cells(line: str) -> str:
    """Without capitals or accents, and with a tab wherever two cells meet."""
    return "\t".join(fold(cell).strip() for cell in re.split(r"\t| ?\| ?| {2,}", line.strip(" ")))


def as_booked(record: dict[str, Any], schema: Schema, source: Source) -> dict[str, Any]:
    """With a ledger's signs: a credit note is negative, and what is withheld has the sign of the total.

    A currency is left out where the text shows none, since it can only be a guess.
    """
    if not schema.is_invoice or not isinstance(total := record.get("total"), int | float):
        return record
    signs = [*_SIGNS.values(), _OTHER_SIGNS, re.escape(str(record.get("currency")))]
    if record.get("currency") and not re.search("|".join(signs), source.text):
        record = record | {"currency": None}
    if total > 0 and is_credit_note(source):
        record, total = negated(record), -total
    if isinstance(withheld := record.get("withheld"), int | float) and withheld * total < 0:
        record = record | {"withheld": -withheld}
    return record


def company_key(name: str) -> str:
    """The same for "Acme, S.L." and "ACME"."""
    return compact(WORDS.regex(r"[ ,]+<invoice.legal_forms>\.?$").sub("", fold(name).strip()))
