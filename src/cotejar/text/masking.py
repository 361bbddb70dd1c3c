"""Stand-ins for personal data, so that a model that is not embedded never sees it."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from cotejar.text.folding import Folded
from cotejar.text.identifiers import Identifier, find_identifiers
from cotejar.text.spans import Claims

# Written "[PHONE_X1]"; read back in any case, with other brackets or none. The X keeps it apart from a field
# named "phone_1", and its digit from being taken for a quantity.
STAND_IN = re.compile(
    r"(?:(\[)|(<)|(\{))?(?P<kind>EMAIL|PHONE|IBAN|CARD|DNI|TEXT)(?:\\?_|[ -](?=X\d{1,9}\]))X(?P<number>\d{1,9})"
    r"(?(1)\]?)(?(2)>?)(?(3)\}?)",
    re.IGNORECASE | re.ASCII,
)
_OPENING = re.compile(r"(?<![^\W_])[\w(+]")
_SHORTEST = 6


class Masker:
    """Replaces personal data in the texts of one prompt and puts it back in the reply.

    Give `mask` original text only: whatever looks like a stand-in already gets a stand-in of its own, which is
    what makes restoring exact.
    """

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._originals: dict[tuple[str, int], str] = {}
        self._counts: Counter[str] = Counter()
        self._kinds: dict[str, str] = {}
        self._lengths_by_opening: defaultdict[str, set[int]] = defaultdict(set)

    def copy(self) -> "Masker":
        twin = Masker()
        if self._stand_ins or self._kinds:
            vars(twin).update(copy.deepcopy(vars(self)))
        return twin

    def mask(self, text: str) -> str:
        pieces: list[str] = []
        position = 0
        for start, end, kind in self._find(text):
            pieces += text[position:start], self._stand_in(text[start:end], kind)
            position = end
        return "".join(pieces) + text[position:]

    def restore(self, value: Any) -> Any:
        """A JSON value with the originals back. A stand-in that was never given out stays, and fails grounding."""
        if isinstance(value, str):
            return STAND_IN.sub(self._original, value)
        if isinstance(value, list):
            return [self.restore(item) for item in value]
        if isinstance(value, dict):
            return {self.restore(key): self.restore(item) for key, item in value.items()}
        return value

    def _find(self, text: str) -> list[Identifier]:
        folded = Folded(text)
        found = [Identifier(*folded.locate(start, end), kind) for start, end, kind in find_identifiers(folded)]
        for start, end, kind in found:
            self._kinds[text[start:end]] = kind
            self._lengths_by_opening[text[start : start + _SHORTEST]].add(end - start)
        found += self._repeats(text)
        found += (Identifier(*match.span(), "TEXT") for match in STAND_IN.finditer(text))
        claims = Claims(len(text))
        return sorted(place for place in found if claims.take(place.start, place.end))

    def _repeats(self, text: str) -> Iterator[Identifier]:
        """A number known by its label ("tel. 5550123") is just as personal where it comes again without one."""
        if not self._kinds:
            return
        for opening in _OPENING.finditer(text):
            start = opening.start()
            for length in sorted(self._lengths_by_opening.get(text[start : start + _SHORTEST], ()), reverse=True):
                end = min(start + length, len(text))
                if (kind := self._kinds.get(text[start:end])) and not text[end : end + 1].isalnum():
                    yield Identifier(start, end, kind)

    def _stand_in(self, original: str, kind: str) -> str:
        if original not in self._stand_ins:
            self._counts[kind] += 1
            self._stand_ins[original] = f"[{kind}_X{self._counts[kind]}]"
            self._originals[kind, self._counts[kind]] = original
        return self._stand_ins[original]

    def _original(self, match: re.Match[str]) -> str:
        return self._originals.get((match["kind"].upper(), int(match["number"])), match[0])
