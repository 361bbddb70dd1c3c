"""Finds the likeliest value of one blank among those that a form allows, and how sure the model is of it."""

import heapq
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from cotejar.core.form import Blank, Option, Scalar, Span, overlaps

# The likely next tokens after some: each one's id, bytes and probability.
Predict = Callable[[tuple[int, ...]], Awaitable[list[tuple[int, bytes, float]]]]

_MOST_STEPS = 200
_NEGLIGIBLE = 1e-4
# Words seldom belong to two fields.
_TAKEN_WORDS = 0.02
# How much each kind of doubt counts against a value, where a rival value counts in full.
_OTHER_CUT = 0.3  # the same words, with more or fewer at an end
_NOT_OFFERED = 0.3  # the model would rather write something that the form doesn't offer


@dataclass(frozen=True, slots=True)
class Choice:
    value: Scalar
    written: str
    place: Span | None = None


@dataclass(frozen=True, slots=True)
class Chosen:
    choice: Choice
    weight: float
    # What else the model leaned to: its weight, and its place in the text if it has one.
    rivals: list[tuple[float, Span | None]]
    not_offered: float

    @property
    def confidence(self) -> float:
        own = [self.choice.place] if self.choice.place else []
        doubt = sum(weight * (_OTHER_CUT if place and overlaps(place, own) else 1) for weight, place in self.rivals)
        return self.weight / (self.weight + doubt + _NOT_OFFERED * self.not_offered)


@dataclass(frozen=True, slots=True, order=True)
class _Path:
    """Tokens that may still become a value."""

    rank: float  # its weight at best, negated for the heap
    tokens: tuple[int, ...]
    written: bytes
    probability: float
    options: list[Option] = field(compare=False)
    starts: list[int] = field(compare=False)  # of the runs of words that it may be


class Words:
    """A text as the bytes that tokens are made of. Case is ignored, as far as ASCII goes."""

    def __init__(self, text: str, words: Sequence[Span]) -> None:
        self.text = text
        self.encoded = text.encode("utf-8", "replace").lower()
        offsets = [0]
        for character in text:
            offsets.append(offsets[-1] + len(character.encode("utf-8", "replace")))
        self.starts = {offsets[start]: start for start, _ in words}
        self.ends = {offsets[end]: end for _, end in words}

    def place(self, start: int, length: int) -> Span:
        """The characters of so many bytes from a word's start."""
        first = self.starts[start]
        return first, first + len(self.encoded[start : start + length].decode("utf-8", "ignore"))


async def choose(predict: Predict, blank: Blank, words: Words, taken: list[Span]) -> Chosen:
    """Best first, so that only as many tokens are read as it takes for one value to be ahead of all the rest."""
    search = _Search(blank, words, taken)
    for _ in range(_MOST_STEPS):
        if search.is_decided:
            break
        path = heapq.heappop(search.paths)
        search.follow(path, await predict(path.tokens))
    return search.result()


class _Search:
    def __init__(self, blank: Blank, words: Words, taken: list[Span]) -> None:
        self._blank = blank
        self._words = words
        self._taken = taken
        self.paths = [_Path(-1.0, (), b"", 1.0, list(blank.options), list(words.starts) if blank.copies else [])]
        self._weights: dict[Choice, float] = defaultdict(float)
        self._not_offered = 0.0

    @property
    def is_decided(self) -> bool:
        return not self.paths or max(self._weights.values(), default=0) >= -self.paths[0].rank

    def follow(self, path: _Path, tokens: list[tuple[int, bytes, float]]) -> None:
        offered = sum(chance for token, piece, chance in tokens if self._step(path, token, piece, chance))
        self._not_offered += path.probability * max(0.0, 1 - offered)

    def result(self) -> Chosen:
        # With no offered token in sight, the last option stands: the one that claims nothing.
        weights = self._weights or {self._choice(self._blank.options[-1]): _NEGLIGIBLE}
        best = max(weights, key=weights.__getitem__)
        rivals = [(weight, choice.place) for choice, weight in weights.items() if choice != best]
        rivals += [(-path.rank, self._copy_place(path.starts, path.written)) for path in self.paths]
        return Chosen(best, weights[best], rivals, self._not_offered)

    def _step(self, path: _Path, token: int, piece: bytes, chance: float) -> bool:
        """Take one more token, and say whether the form allows it."""
        probability = path.probability * chance
        if piece.startswith(b"\n"):
            return self._end(path, probability)
        written = path.written + piece.lower()
        if not piece or not written.startswith(b" "):
            return False
        options = [option for option in path.options if _bytes(option).startswith(written)]
        starts = [start for start in path.starts if self._words.encoded.startswith(written[1:], start)]
        if not options and not starts:
            return False
        if not starts and written.strip() and len({self._choice(option) for option in options}) == 1:
            self._weights[self._choice(options[0])] += probability * self._odds(options[0])
            return True
        place = self._copy_place(starts, written)
        odds = max([*map(self._odds, options), self._copy_odds(place) if place else 0])
        if probability * odds > _NEGLIGIBLE:
            heapq.heappush(
                self.paths, _Path(-probability * odds, (*path.tokens, token), written, probability, options, starts)
            )
        return True

    def _end(self, path: _Path, probability: float) -> bool:
        for option in path.options:
            if _bytes(option) == path.written:
                self._weights[self._choice(option)] += probability * self._odds(option)
                return True
        length = len(path.written) - 1
        whole = [start for start in path.starts if length > 0 and start + length in self._words.ends]
        if place := self._copy_place(whole, path.written):
            copied = self._words.text[slice(*place)]
            self._weights[Choice(copied, copied, place)] += probability * self._copy_odds(place)
        return place is not None

    def _copy_place(self, starts: list[int], written: bytes) -> Span | None:
        """Where words stand more than once, the first place that no other blank has taken."""
        places = (self._words.place(start, len(written) - 1) for start in starts)
        return min(places, key=lambda place: overlaps(place, self._taken), default=None)

    def _copy_odds(self, place: Span) -> float:
        return _TAKEN_WORDS if overlaps(place, self._taken) else 1.0

    def _free_place(self, option: Option) -> Span | None:
        return next((place for place in option.places if not overlaps(place, self._taken)), None)

    def _odds(self, option: Option) -> float:
        return option.stated if self._free_place(option) else option.unstated

    def _choice(self, option: Option) -> Choice:
        """A value may have several spellings, of which the first is the one written."""
        first = next(one for one in self._blank.options if repr(one.value) == repr(option.value))
        return Choice(first.value, first.written, self._free_place(first))


def _bytes(option: Option) -> bytes:
    return f" {option.written}".encode("utf-8", "replace").lower()
