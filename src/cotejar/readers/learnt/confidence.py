"""From a guess's chances, which are too sure, to confidences that mean what they say."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cotejar.readers.learnt.decoding import Guess
from cotejar.readers.learnt.fields import value_in
from cotejar.schema.shapes import Path, field_name
from cotejar.util.values import chance_from, log_odds

# No confidence is higher, so that a threshold of 1 saves nothing.
SUREST = 0.9999
# Under a scale's floor, a fault is taken to be this many times as likely as the guess says.
_UNTRIED = 4


class Scale(NamedTuple):
    """Turns a chance into the share of such guesses that were right in cross-validation."""

    slope: float = 1.0
    shift: float = 0.0
    # The most that so many labels can show.
    ceiling: float = SUREST
    # Few labels fill its field, so a record's other fields can't make up for doubt in it.
    is_rare: bool = False
    # Nearly every trial was surer than this. A guess that isn't has met something new, such as another category.
    floor: float = 0.0

    def share(self, chance: float) -> float:
        return chance_from(self.slope * log_odds(chance, SUREST) + self.shift)

    def confidence(self, chance: float) -> float:
        most = chance / (chance + _UNTRIED * (1 - chance)) if chance < self.floor else 1
        return min(round(min(self.share(chance), most), 4), self.ceiling)


def cells_of(guess: Guess) -> Iterator[tuple[Path, str, bool, float]]:
    """The path, the field and the chance of each value or blank, and whether it is a value."""
    for path, chance in guess.chances.items():
        yield path, field_name(path), value_in(guess.records, path) is not None, chance


class Scales(NamedTuple):
    of_records: Scale = Scale()
    of_none: Scale = Scale()
    # Of each field's blanks, and of its values. A reader of the first format has none.
    of_fields: Mapping[str, tuple[Scale, Scale]] = {}

    def chance(self, guess: Guess) -> float:
        """That all of it is right, with each field trusted as far as it has earned."""
        cells = [
            (self.of_fields[name][filled], one) for _, name, filled, one in cells_of(guess) if name in self.of_fields
        ]
        rest = min(guess.chance / max(math.prod(chance for _, chance in cells), 1e-9), guess.holds)
        # The scales take a swap of two values for two faults, so the plain chance keeps half the say.
        return math.sqrt(guess.chance * rest * math.prod(scale.share(chance) for scale, chance in cells))

    def confidences(self, guess: Guess) -> dict[Path, float]:
        """Of each value or blank, and at `()` of the whole, which is never surer than a part."""
        whole = (self.of_records if guess.records else self.of_none).confidence(self.chance(guess))
        own = {}
        for path, name, filled, chance in cells_of(guess):
            scale = self.of_fields[name][filled] if name in self.of_fields else self.of_records
            own[path] = scale.confidence(chance * (guess.holds if filled and self.of_fields else 1))
            whole = min(whole, own[path] if scale.is_rare or chance < scale.floor else scale.ceiling)
        return {path: max(one, whole) for path, one in own.items()} | {(): whole}
