"""Text without its case, accents and typography, and positions within it."""

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from cotejar.lang import DEFAULT, FORMAT_1, Lexicon, lexicon
from cotejar.lang.letters import ACCENT, fold_character
from cotejar.util.lazy import cached_property

Span = tuple[int, int]
Quality = Literal["exact", "near"]

DIGIT = re.compile(r"\d")
LETTER = r"[^\W\d_]"
CURRENCY = "$¢£¥\u20a0-\u20bf"
# Scripts written without spaces: each character counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Vowel signs of Indic scripts and Thai are part of a word, although `\w` leaves them out.
_WORD = re.compile(
    rf"(?:[^\W\d_{_UNSPACED}]+|[\u0900-\u0963\u0970-\u0e3a\u0e40-\u0e4e])+"
    rf"|\d+(?:[.,:/]\d+)*|[{_UNSPACED}{CURRENCY}%&@+#]"
)

# Chinese, Japanese, Korean and Thai put no space between a word and a number.
_UNSPACED_LETTER = "[\u0e01-\u0e4e\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f]"
# With the digits of a date, which are no numbers.
_UNSPACED_PIECE = rf"(?:\d{{4}} ?[年년] ?)?(?<!\d)\d\d? ?[月월] ?\d\d? ?[日号일]|{_UNSPACED_LETTER}"
_LATIN = re.compile(r"[a-zA-Z\d]{2}")


class Match(NamedTuple):
    """Where a value stands: `text[start:end]` of the original string."""

    start: int
    end: int
    quality: Quality = "exact"

    @property
    def span(self) -> Span:
        return self.start, self.end


class Occurrences:
    """The places where one value stands, the best first. They are looked for only as far as they are asked for."""

    def __init__(self, matches: Iterable[Match] = ()) -> None:
        self._waiting = iter(matches)
        self.first = next(self._waiting, None)
        self._found = [self.first] if self.first else []
        self._ends = {self.first.end} if self.first else set()

    def __iter__(self) -> Iterator[Match]:
        index = 0
        while index < len(self._found) or self._find_another():
            yield self._found[index]
            index += 1

    def __bool__(self) -> bool:
        return self.first is not None

    @cached_property
    def in_order(self) -> list[Match]:
        return sorted(self, key=lambda match: match.end)

    def at(self, start: int, end: int) -> Match | None:
        """The first that overlaps this stretch."""
        index = bisect_right(self.in_order, start, key=lambda match: match.end)
        return next((match for match in self.in_order[index : index + 1] if match.start < end), None)

    def _find_another(self) -> bool:
        for match in self._waiting:
            if match.end not in self._ends:
                self._found.append(match)
                self._ends.add(match.end)
                return True
        return False


NOWHERE = Occurrences()


class Claims:
    """The stretches of a text that are taken, each to be read whole or not at all."""

    def __init__(self, length: int, spans: Iterable[Span] = ()) -> None:
        self._taken, self._inner = bytearray(length + 1), bytearray(length + 1)
        for span in spans:
            self.add(*span)

    def add(self, start: int, end: int) -> None:
        self._taken[start:end] = b"\1" * (end - start)
        self._inner[start + 1 : end] = b"\1" * (end - start - 1)

    def is_free(self, start: int, end: int) -> bool:
        return self._taken.find(1, start, end) < 0

    def take(self, start: int, end: int) -> bool:
        """Claim the stretch unless a part of it is taken already."""
        free = self.is_free(start, end)
        if free:
            self.add(start, end)
        return free

    def is_cut_by(self, start: int, end: int) -> bool:
        return bool(self._inner[start] or self._inner[end])


class Word(NamedTuple):
    """A folded run of letters, run of digits or meaningful symbol."""

    text: str
    start: int
    end: int


def fold(text: str) -> str:
    """The text without its case, accents and typography."""
    return text.lower() if text.isascii() else "".join(map(fold_character, text))


class Folded:
    """A text as it is compared. Positions count in `plain` until `locate` turns them into the original's."""

    def __init__(self, original: str, lexicon: Lexicon = DEFAULT) -> None:
        self.original, self.lexicon, self.plain = original, lexicon, fold(original)
        self.is_one_for_one = original.isascii() or {*map(len, map(fold_character, set(original)))} == {1}

    @cached_property
    def _origins(self) -> Sequence[int]:
        """Where each character of `plain` came from."""
        return array("q", (at for at, character in enumerate(self.original) for _ in fold_character(character)))

    def locate(self, start: int, end: int) -> Span:
        if self.is_one_for_one:
            return start, end
        start, end = self._origins[start], self._origins[end - 1] + 1
        while ACCENT.match(self.original, end):
            end += 1
        return start, end

    def position(self, original: int) -> int:
        """The way there: where a position of the original is in `plain`."""
        return original if self.is_one_for_one else bisect_left(self._origins, original)

    def span(self, found: tuple[int, int, *tuple[object, ...]]) -> Span:
        """The same for a stretch, such as a match."""
        return found[:2] if self.is_one_for_one else (self.position(found[0]), self.position(found[1]))

    def claims(self, spans: Iterable[Span]) -> Claims:
        return Claims(len(self.plain), spans)

    def as_written(self, start: int, end: int) -> str:
        start, end = self.locate(start, end)
        return self.original[start:end]

    def before(self, position: int, length: int = 40) -> str:
        return self.plain[max(0, position - length) : position]

    def match(self, pattern: str, position: int) -> re.Match[str] | None:
        """A pattern of its lexicon, starting right there."""
        return self.lexicon.regex(pattern).match(self.plain, position)

    def match_before(self, pattern: str, position: int, length: int = 40) -> re.Match[str] | None:
        """The same, in so many characters before it."""
        return self.lexicon.regex(pattern).search(self.plain[max(0, position - length) : position])

    def find_all(self, pattern: str) -> Iterator[re.Match[str]]:
        return self.lexicon.regex(pattern).finditer(self.plain)

    @cached_property
    def words(self) -> list[Word]:
        return [Word(match[0], *match.span()) for match in _WORD.finditer(self.plain)]

    @cached_property
    def tokens(self) -> list[str]:
        """Its words without their places."""
        return [word.text for word in self.words]

    def words_in(self, start: int, end: int) -> list[Word]:
        """Those that start in this stretch."""
        return self.words[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def tokens_in(self, start: int, end: int) -> list[str]:
        return self.tokens[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def has(self, *entries: str) -> bool:
        """Whether one of its words is in one of these entries of its lexicon."""
        return not self.lexicon.words(*entries).isdisjoint(self.tokens)

    @cached_property
    def _starts(self) -> list[int]:
        return [word.start for word in self.words]

    @cached_property
    def language(self) -> str | None:
        """Its code. Between Spanish and English its commonest words tell, and where they don't it is None."""
        if self.lexicon not in (DEFAULT, FORMAT_1):
            return self.lexicon.codes[0]
        written = unicodedata.normalize("NFC", self.original)
        scores = [
            sum(map(one.words("language.common_words").__contains__, self.tokens))
            + bool(one.regex("(?i)<language.signs>").search(written))
            for one in self.lexicon.languages
        ]
        best = max(scores)
        return self.lexicon.codes[scores.index(best)] if scores.count(best) == 1 else None

    @property
    def own_lexicon(self) -> Lexicon:
        """That of its language alone, where that is known."""
        return lexicon(self.language) if self.language else self.lexicon


def blank_unspaced(text: str) -> str:
    """The text without any script that has no spaces. Every position is kept."""
    is_spaced = text.isascii() or max(text) < "\u0e01"
    return text if is_spaced else re.sub(_UNSPACED_PIECE, lambda found: "|" * len(found[0]), text)


def find_verbatim(value: str, text: str) -> list[Match]:
    """Where a value in such a script stands letter for letter, and cuts no number or Latin word."""
    found = re.finditer(re.escape(value), text) if re.search(_UNSPACED_PIECE, value) else ()
    return [Match(*one.span()) for one in found if not any(at and _LATIN.match(text, at - 1) for at in one.span())]
