"""Numbers and texts in the form that JSON, a database or a message can take."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal

# JSON and PDF can spell half a character, which no model or database accepts.
SURROGATE = re.compile("[\ud800-\udfff]")


def json_number(value: Decimal) -> int | float:
    return int(value) if value == value.to_integral_value() else float(value)


def log_odds(chance: float, surest: float = 0.999) -> float:
    """No chance, for or against, counts as more than `surest`."""
    chance = min(max(chance, 1 - surest), surest)
    return math.log(chance / (1 - chance))


def chance_from(odds: float) -> float:
    """The inverse of `log_odds`."""
    return 1 / (1 + math.exp(-odds))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def first_few(names: Sequence[object], most: int, count: int | None = None) -> str:
    """For a message about `count` things, of which `names` may be only the first."""
    return ", ".join(map(str, names[:most])) + ", …" * ((count or len(names)) > most)
