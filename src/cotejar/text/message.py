"""One input message: its words, where it came from, and how it writes dates and numbers in digits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache
from typing import Literal

from cotejar.errors import InputError
from cotejar.lang import DEFAULT, lexicon
from cotejar.messages import tr

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["comma", "point"]
MARKS: dict[str, DecimalMark] = {",": "comma", ".": "point"}


@dataclass(frozen=True, slots=True)
class Notation:
    """What tells 05/04/2026 and 1.500 from their other readings. None where it isn't known."""

    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(tr("--date-order must be dmy or mdy."))
        if self.decimal_mark not in (None, "comma", "point"):
            raise InputError(tr("--decimal-mark must be comma or point."))
        if self.language is not None and not _is_a_language(self.language):
            raise InputError(tr("--text-language must be a language's code in small letters, such as fr or nl."))

    def __or__(self, other: "Notation") -> "Notation":
        """This one, with the other's word on what it leaves open."""
        order, mark = self.date_order or other.date_order, self.decimal_mark or other.decimal_mark
        return Notation(order, mark, self.language or other.language)


@cache
def _is_a_language(code: str) -> bool:
    if code in DEFAULT.codes:
        return True
    from babel.localedata import exists

    return code.isalpha() and code.islower() and len(code) <= 3 and exists(code)


UNKNOWN = Notation()


@cache
def usual_in(language: str | None) -> Notation:
    return Notation(**lexicon(language).table("language.notation")) if language else UNKNOWN


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of a text, `text[start:end]`, that came from an attached file or from one page."""

    start: int
    end: int
    file: str
    page: int | None = None  # from 1
    # The record that an electronic invoice in that file carries, as JSON.
    invoice: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Doubt:
    """A word, `text[start:end]`, that the OCR may have misread."""

    start: int
    end: int
    confidence: float  # of its least sure character, from 0 to 1


@dataclass(frozen=True, slots=True)
class Origin:
    """What tells a text from another that has the same words."""

    file: str = ""
    written: datetime | None = None  # by the writer's clock, and never a reference date
    sender: str = ""
    cells: tuple[int, ...] = ()  # a digest of each other cell of its row
    has_id: bool = False  # its identity comes from an id, a Message-ID or a scan's bytes
    is_mail: bool = False
    row_identity: str | None = None  # its other identity: with no id column named or, for a mail, with its date
    lacks_attachments: bool = False
    may_have_changed: bool = False  # its identity comes from words that another release may have read otherwise


@dataclass(frozen=True, slots=True)
class Text:
    """A message to extract from. Only `text` is ever sent to a model."""

    id: str
    text: str = field(repr=False)
    # The day that "mañana" counts from.
    reference_date: date | None = None
    # Carried to the output beside the record.
    kept: Mapping[str, object] = field(default_factory=dict, repr=False)
    # The same whenever this message is read again, whatever its file is called and wherever it stands in it.
    identity: str | None = field(default=None, compare=False, repr=False)
    # In order, and never overlapping. What lies in no part is the message's own words.
    parts: tuple[Part, ...] = field(default=(), compare=False, repr=False)
    doubts: tuple[Doubt, ...] = field(default=(), compare=False, repr=False)
    # Why the file or the mail could not be read. The text is then blank.
    fault: str | None = field(default=None, compare=False)
    origin: Origin | None = field(default=None, compare=False, repr=False)
    # How it writes dates and numbers in digits: by the user's word, and by the habit of the texts around it.
    notation: Notation = field(default=UNKNOWN, compare=False, repr=False)
    pile_notation: Notation = field(default=UNKNOWN, compare=False, repr=False)

    def part_at(self, offset: int) -> Part | None:
        return next((part for part in self.parts if part.start <= offset < part.end), None)

    def doubts_within(self, start: int, end: int) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.start < end and start < doubt.end]
