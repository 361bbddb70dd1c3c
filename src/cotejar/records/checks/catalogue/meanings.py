"""How near in meaning a phrase is to each of some names, in any language, by the encoder."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cotejar.core.errors import CotejarError

log = logging.getLogger(__name__)

# Each name takes the encoder a few milliseconds, once in a run.
MAX_NAMES = 5000


class Meanings:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def nearness(self, phrases: Sequence[str]) -> Any:
        """A row of cosines for each phrase; None with too many names, or no encoder."""
        return None if self._vectors is None or not phrases else _encoded(phrases) @ self._vectors.T

    @cached_property
    def _vectors(self) -> Any:
        try:
            return _encoded(self._names) if 0 < len(self._names) <= MAX_NAMES else None
        except CotejarError as error:
            log.warning("Names are matched by their spelling alone. %s", error)
            return None


def _encoded(phrases: Sequence[str]) -> Any:
    from cotejar.models.encoder.running import open_encoder

    return open_encoder().meanings([phrase.lower() for phrase in phrases])
