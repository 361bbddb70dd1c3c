"""A record as a form, which the embedded model fills in by choosing: it can't write what the form doesn't offer.

A form is part of its request's key, field by field. So what a new kind of blank needs goes in a class of its own.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cotejar.model import Reply, Request
from cotejar.text.folding import Span

if TYPE_CHECKING:
    from cotejar.models.embedded.batch import Batch
    from cotejar.models.embedded.profile import Profile

Scalar = str | int | float | bool | None

# How a form is written, in its examples and for the text at hand.
TEXT_LINE = "Text: {}\nHas a record:"
FIRST_LINE, NEXT_LINE = "Has {}:", "Has more {}:"
RECORDS, NULL = "records", "null"


@dataclass(frozen=True, slots=True)
class Alternative:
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
    options: tuple[Alternative, ...]
    # Any run of the text's words is an option too.
    copies: bool = False
    # Its value is taken from the text, as words or a number, and not judged from it, as a choice or a flag is.
    quotes: bool = False
    required: bool = False


@dataclass(frozen=True, slots=True)
class DateBlank(Blank):
    """Its words are copied, and then stand for one of the `readings` that they overlap: a date, a time or both."""

    readings: tuple[Alternative, ...] = ()
    # One for each word of a reading as it is written, asked where the readings that are left differ in that word.
    questions: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class FreeBlank(Blank):
    """The model writes one line in its own words."""

    is_number: bool = False


@dataclass(frozen=True, slots=True)
class GivenBlank(Blank):
    """A learnt reader has settled it, as its one option. The model is shown it, and not asked."""


@dataclass(frozen=True, slots=True)
class Group:
    """A record within a record."""

    name: str
    label: str
    parts: tuple["Part", ...]
    required: bool = False


@dataclass(frozen=True, slots=True)
class Series:
    """A list: before each item, the model says whether there is one."""

    name: str
    label: str
    item: "Part"
    required: bool = False


Part = Blank | Group | Series


@dataclass(frozen=True, slots=True)
class Form:
    """The request's last message is the text, on one line; the one before holds the forms filled in as examples."""

    blanks: tuple[Part, ...]
    # Where a copied value may start and end.
    words: tuple[Span, ...]
    # Stretches that could each hold a record.
    clauses: tuple[Span, ...]

    async def fill(self, batch: "Batch", request: Request, profile: "Profile") -> Reply:
        """What the embedded model does with a request that has this form, in place of writing a reply."""
        from cotejar.readers.form.filling import fill

        return await fill(batch, request, self, profile)


@dataclass(frozen=True, slots=True)
class ManyForm(Form):
    """It is filled in once for each of the text's records."""


def answered(question: str, yes: bool) -> str:
    return f"{question} {'yes' if yes else 'no'}"


def overlaps(one: Span, others: list[Span]) -> bool:
    return any(one[0] < end and start < one[1] for start, end in others)
