"""One input message, and places within it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date


@dataclass(frozen=True, slots=True)
class Text:
    """A message to extract from. Only `text` is ever sent to a model."""

    id: str
    text: str = field(repr=False)
    # The day that "mañana" counts from.
    reference_date: date | None = None
    # Carried to the output beside the record.
    kept: Mapping[str, object] = field(default_factory=dict, repr=False)
