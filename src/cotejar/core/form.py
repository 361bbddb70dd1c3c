"""A record as a form, which the embedded model fills in by choosing: it can't write what the form doesn't offer."""

from dataclasses import dataclass

Span = tuple[int, int]
Scalar = str | int | float | bool | None

# How a form is written, in its examples and for the text at hand.
TEXT_LINE = "Text: {}\nHas a record:"
HAS_RECORD, HAS_NONE, NULL = "yes", "no", "null"


@dataclass(frozen=True, slots=True)
class Option:
    written: str
    value: Scalar
    # Where the text states it. The model's probability is multiplied by `stated` while another blank has left one of
    # these places free, and by `unstated` otherwise.
    places: tuple[Span, ...] = ()
    stated: float = 1.0
    unstated: float = 1.0


@dataclass(frozen=True, slots=True)
class Blank:
    name: str
    label: str
    options: tuple[Option, ...]
    # Any run of the text's words is an option too.
    copies: bool = False
    # Its value is taken from the text, as words or a number, and not judged from it, as a choice or a flag is.
    quotes: bool = False
    required: bool = False


@dataclass(frozen=True, slots=True)
class Form:
    """The request's last message is the text, on one line; the one before holds the forms filled in as examples."""

    blanks: tuple[Blank, ...]
    # Where a copied value may start and end.
    words: tuple[Span, ...]
    # Stretches that could each hold a record.
    clauses: tuple[Span, ...]


def overlaps(one: Span, others: list[Span]) -> bool:
    return any(one[0] < end and start < one[1] for start, end in others)
