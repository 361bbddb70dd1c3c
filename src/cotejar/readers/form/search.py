"""Finds the likeliest value of one blank among those that a form allows, and how sure the model is of it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from cotejar.models.embedded.profile import Profile
from cotejar.readers.form.form import Alternative, Blank, Scalar, overlaps
from cotejar.text.folding import Span

# The likely next tokens after what is written so far, each with its probability.
Predict = Callable[[str], Awaitable[list[tuple[bytes, float]]]]

_MOST_STEPS = 200
_NEGLIGIBLE, _SLIGHT = 1e-4, 0.1
_LONGEST_LEAD_IN = 3


class Words:
    """A text's words as the bytes that tokens are made of. Case is ignored, as far as ASCII goes."""

    def __init__(self, text: str, words: Sequence[Span]) -> None:
        self.text = text
        self._bytes = text.encode("utf-8", "replace")
        self._lower = self._bytes.lower()
        self._offsets = [0, *accumulate(len(character.encode("utf-8", "replace")) for character in text)]
        self.starts = [self._offsets[start] for start, _ in words]
        self._ends = [self._offsets[end] for _, end in words]

    def beginning(self, starts: Sequence[int], written: bytes) -> tuple[int, ...]:
        """Those of the starts at which the text goes on as written."""
        return tuple(start for start in starts if self._lower.startswith(written.lower(), start))

    def ending(self, starts: Sequence[int], written: bytes) -> tuple[int, ...]:
        """Those of them at which it makes whole words."""
        return tuple(start for start in starts if written and self._word_end(start, written) == start + len(written))

    def copied(self, starts: Sequence[int], written: bytes, *, finish_word: bool) -> bytes:
        """As the text spells it: to the end of its word if asked and if all starts agree, else of its character."""
        whole = [self._bytes[start : self._word_end(start, written)] for start in starts]
        if finish_word and len({words.lower() for words in whole}) == 1:
            return whole[0]
        return self._bytes[starts[0] : self._offsets[bisect_left(self._offsets, starts[0] + len(written))]]

    def place(self, start: int, length: int) -> Span:
        """In characters. A copy that has yet to begin is at its first one."""
        return bisect_left(self._offsets, start), bisect_left(self._offsets, start + max(length, 1))

    def _word_end(self, start: int, written: bytes) -> int:
        index = bisect_left(self._ends, start + len(written))
        return self._ends[index] if index < len(self._ends) else len(self._bytes) + 1


@dataclass(frozen=True, slots=True)
class Choice:
    value: Scalar
    written: str
    place: Span | None = None
    confidence: float = 1.0


@dataclass(frozen=True, slots=True)
class _Path:
    """The start of a value. The options, and the starts of the runs of words, are those that it may still become."""

    written: bytes
    options: tuple[Alternative, ...]
    starts: tuple[int, ...]
    lead_in: bytes = b""


async def choose(predict: Predict, blank: Blank, words: Words, taken: list[Span], profile: Profile) -> Choice:
    """Best first, so that only as many tokens are read as it takes for one value to be ahead of all the rest."""
    search = _Search(blank, words, taken, profile)
    if len(blank.options) == 1 and not blank.copies:
        return search.choice(blank.options[0])
    await search.run(predict, lambda: max([_NEGLIGIBLE, *search.weights.values()]))
    return search.result()


async def chances(predict: Predict, names: Sequence[str], words: Words, profile: Profile) -> dict[str, float]:
    """The model's own probability of going on with each name, where that is not slight."""
    search = _Search(Blank("", "", tuple(Alternative(name, name) for name in names)), words, [], profile)
    await search.run(predict, lambda: _SLIGHT)
    return {choice.written: weight for choice, weight in search.weights.items()}


class _Search:
    def __init__(self, blank: Blank, words: Words, taken: list[Span], profile: Profile) -> None:
        self._profile = profile
        self._blank = blank
        self._words = words
        self._taken = taken
        self._root = _Path(b"", blank.options, tuple(words.starts) if blank.copies else ())
        self._paths: dict[_Path, float] = defaultdict(float, {self._root: 1.0})
        self.weights: dict[Choice, float] = defaultdict(float)

    async def run(self, predict: Predict, least: Callable[[], float]) -> None:
        """Follow the most promising path, for as long as one could come to more than `least`."""
        for _ in range(_MOST_STEPS):
            path = max(self._paths, key=self._weight_at_best, default=None)
            if not path or self._weight_at_best(path) <= least():
                return
            self._follow(path, await predict((path.lead_in + path.written).decode("utf-8", "ignore")))

    def _follow(self, path: _Path, tokens: list[tuple[bytes, float]]) -> None:
        probability = self._paths.pop(path)
        steps = [(step, chance * factor) for piece, chance in tokens for step, factor in self._steps(path, piece)]
        offered = sum(chance for _, chance in steps)
        if path is self._root and self._blank.quotes:
            self.weights[self.choice(self._blank.options[-1])] += self._profile.invented * max(0.0, 1 - offered)
        elif offered and self._words.ending(path.starts, path.written[1:]):
            probability *= min(1 / offered, self._profile.most_rescaling)
        for step, chance in steps:
            if isinstance(step, _Path):
                self._paths[step] += probability * chance
            else:
                self.weights[step[0]] += probability * chance * step[1]

    def result(self) -> Choice:
        if not self.weights:  # the last option is the one that claims nothing
            return replace(self.choice(self._blank.options[-1]), confidence=_NEGLIGIBLE)
        best = max(self.weights, key=self.weights.__getitem__)
        rivals = [(weight, [one.place] if one.place else []) for one, weight in self.weights.items() if one != best]
        rivals += [(self._weight_at_best(path), self._places(path)) for path in self._paths if not path.lead_in]
        other_cut = self._profile.other_cut
        doubt = sum(weight * (other_cut if best.place and overlaps(best.place, at) else 1) for weight, at in rivals)
        return replace(best, confidence=max(self.weights[best] / (self.weights[best] + doubt), _NEGLIGIBLE))

    def choice(self, option: Alternative) -> Choice:
        """A value may have several spellings, of which the first is the one written."""
        first = next(one for one in self._blank.options if repr(one.value) == repr(option.value))
        return Choice(first.value, first.written, self._free_place(first))

    def _steps(self, path: _Path, piece: bytes) -> Iterator[tuple[_Path | tuple[Choice, float], float]]:
        """Where a token leads: on, or to a value and its odds. Each comes with a factor on the token's chance."""
        if piece.startswith(b"\n"):
            if ended := self._ended(path):
                yield ended, self._profile.early_end
            return
        written = path.written + piece
        if not piece or not written.startswith(b" "):
            return
        options = tuple(option for option in path.options if _bytes(option).startswith(written.lower()))
        starts = self._words.beginning(path.starts, written[1:])
        if starts:
            copied = self._words.copied(starts, written[1:], finish_word=not options and _is_telling(piece))
            yield replace(path, written=b" " + copied, options=options, starts=starts), 1.0
        elif written.strip() and len({self.choice(option) for option in options}) == 1:
            yield (self.choice(options[0]), self._odds(options[0])), 1.0
        elif options:
            yield replace(path, written=written, options=options, starts=()), 1.0
        is_short_word = piece[1:].isalpha() and piece.islower() and len(piece[1:]) <= _LONGEST_LEAD_IN
        if path is self._root and path.starts and is_short_word and not self._words.ending(starts, piece[1:]):
            yield _Path(b"", (), path.starts, piece), self._profile.lead_in

    def _ended(self, path: _Path) -> tuple[Choice, float] | None:
        for option in path.options:
            if _bytes(option) == path.written.lower():
                return self.choice(option), self._odds(option) / self._profile.early_end
        places = self._places(replace(path, starts=self._words.ending(path.starts, path.written[1:])))
        # Where words stand more than once, the first place that no other blank has taken.
        place = max(places, key=self._copy_odds, default=None)
        if place is None:
            return None
        copied = self._words.text[slice(*place)]
        return Choice(copied, copied, place), self._copy_odds(place)

    def _weight_at_best(self, path: _Path) -> float:
        odds = [*map(self._odds, path.options), *map(self._copy_odds, self._places(path))]
        return self._paths[path] * max(odds, default=0.0)

    def _places(self, path: _Path) -> list[Span]:
        return [self._words.place(start, len(path.written) - 1) for start in path.starts]

    def _copy_odds(self, place: Span) -> float:
        return self._profile.taken_words if overlaps(place, self._taken) else 1.0

    def _free_place(self, option: Alternative) -> Span | None:
        return next((place for place in option.places if not overlaps(place, self._taken)), None)

    def _odds(self, option: Alternative) -> float:
        if option.value is None and self._blank.quotes:
            return self._profile.left_null
        return option.stated if self._free_place(option) else option.unstated


def _is_telling(piece: bytes) -> bool:
    """Whether a token shows which word is meant, unlike an "a" that happens to begin "alarma"."""
    return not piece.startswith(b" ") or len(piece) > 5 or not piece.isascii()


def _bytes(option: Alternative) -> bytes:
    return f" {option.written}".encode("utf-8", "replace").lower()
