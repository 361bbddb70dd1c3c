"""What a model is told of an input file: enough to read it right, and never the whole of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

# Applied to a piece of a file before it is shortened: half a card number would no longer be known for one.
Mask = Callable[[str], str]
_STAND_IN = re.compile(r"(\[[A-Z]+_X\d+\])")


@dataclass(frozen=True, slots=True)
class Profile:
    text: str = field(repr=False)
    # Lines of Python that read it right.
    loading: tuple[str, ...] = field(default=(), repr=False)
    # What the file left open, and how that was settled.
    warnings: tuple[str, ...] = ()
    kind: Literal["table", "json", "other"] = "other"
    # The name and the different cells of each column of text, unmasked, and whether every row was looked at.
    cells: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), repr=False)
    is_whole: bool = True

    def masked(self, mask: Mask) -> "Profile":
        """Its values are masked already, but the names of files, sheets and columns can be personal too."""

        def around_stand_ins(text: str) -> str:
            parts = _STAND_IN.split(text)
            return "".join(part if index % 2 else mask(part) for index, part in enumerate(parts))

        return replace(self, text=around_stand_ins(self.text), loading=tuple(map(mask, self.loading)))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def masked_under(label: str, text: str, mask: Mask) -> str:
    """A value is masked alone, or its digits would run into the next one's, but under a label that may say "phone"."""
    words = " ".join(re.findall(r"[^\W\d_]+", label[-40:]))
    return mask(f"{words}: {text[:2000]}").partition(": ")[2]
