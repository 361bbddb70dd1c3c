"""How a writer puts dates and numbers in digits."""

from dataclasses import dataclass
from typing import Literal

from cotejar.core.errors import InputError

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["comma", "point"]


@dataclass(frozen=True, slots=True)
class Notation:
    """What tells 05/04/2026 and 1.500 from their other readings. None where it isn't known."""

    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError("--date-order must be dmy or mdy.")
        if self.decimal_mark not in (None, "comma", "point"):
            raise InputError("--decimal-mark must be comma or point.")

    def __or__(self, other: "Notation") -> "Notation":
        """This one, with the other's word on what it leaves open."""
        return Notation(self.date_order or other.date_order, self.decimal_mark or other.decimal_mark)


UNKNOWN = Notation()
