"""A text as the tagger sees it: words, each with the encoder's vector and hashes of what else is true of it.

The vectors also tell a text that is unlike those a reader was taught from, where its confidence means nothing.
"""

import math
import re
import threading
import zlib
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cotejar.lang import FORMAT_1
from cotejar.models.encoder.model import Encoder, Vectors, WordPieces
from cotejar.models.encoder.weights import LAYERS
from cotejar.readers.learnt.tagger import Features, Floats, Stretch, Whole
from cotejar.text.folding import Folded, Span
from cotejar.text.source import Source

# About 25 pages. A longer text is left to the language model.
MAX_CHARACTERS = 50_000

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_FIRST_WORD = re.compile(rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+|\d+(?:[.,:/]\d+)*|\S")
_EMOJI = re.compile(
    r"(?:[\d#*]\ufe0f?\u20e3|[\u200d\u2139\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff])+"
)
_WORD = re.compile(f"{_EMOJI.pattern}|{_FIRST_WORD.pattern}")
_REMEMBERED_WORDS = 40_000

# The columns of a word's attributes.
WORD, SHAPE, HEAD, TAIL, ENDING, READS_AS, EDGES, LINE, LINE_START, CUE, FIRST_CUE, ABOVE, BELOW, RANK = range(14)
# Each key joins some attributes, each of the word itself or of one that many places away.
_KEYS = (
    *([(column, 0)] for column in (WORD, SHAPE, HEAD, TAIL, ENDING, READS_AS, EDGES, CUE)),
    *([(WORD, offset)] for offset in (-2, -1, 1, 2)),
    *([(column, offset)] for column in (SHAPE, READS_AS) for offset in (-1, 1)),
)
# These say little of a message of a line or two.
_KEYS_OF_LINES = (
    *([(column, 0)] for column in (LINE, LINE_START, ABOVE, BELOW)),
    *([(column, 0), (SHAPE, 0)] for column in (LINE_START, CUE, FIRST_CUE, ABOVE, BELOW, RANK)),
    [(LINE, 0), (EDGES, 0)],
    [(BELOW, 0), (EDGES, 0)],
)
_LEAST_LINES = 4
_REACH = 2

_DIRECTIONS = 64
_MOST_WORDS = 3000
# The share of the labels' own texts that fall within a limit, before the margin.
_USUAL = 0.98
_MARGIN = 1.25
# However alike the labels are, a few new names don't make a text strange.
_LEAST_LIMIT = 1.9
# Past this many, more words are no more evidence: they are about the same things.
_TELLING_WORDS = 12


class Page:
    def __init__(self, source: Source) -> None:
        self.source = source
        is_first_format = source.lexicon is FORMAT_1
        spans = [match.span() for match in (_FIRST_WORD if is_first_format else _WORD).finditer(source.text)]
        self.starts, self.ends = [start for start, _ in spans], [end for _, end in spans]
        self.words = [source.text[start:end] for start, end in spans]
        # What stands before each word.
        self.gaps = [source.text[end:start] for end, start in zip([0, *self.ends], self.starts, strict=False)]
        if not is_first_format and not source.text.isascii():
            for at, pair in enumerate(pairwise(self.words), 1):
                self.gaps[at] = self.gaps[at] or " " * any(map(_EMOJI.match, pair))

    @cached_property
    def lines(self) -> list[int]:
        """The first word of each."""
        return [at for at, gap in enumerate(self.gaps) if not at or "\n" in gap]

    @property
    def is_document(self) -> bool:
        return len(self.lines) >= _LEAST_LINES

    def span(self, start: int, end: int) -> Span:
        return self.starts[start], self.ends[end - 1]

    def stretch(self, start: int, end: int) -> Stretch:
        """The words that these characters touch."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def has_emoji_at_an_end(self, start: int, end: int) -> bool:
        ends = self.words[start], self.words[end - 1]
        return self.source.lexicon is not FORMAT_1 and any(map(_EMOJI.match, ends))

    def opens(self, at: int) -> bool:
        """Whether a line or a sentence starts with this word."""
        return not at or "\n" in self.gaps[at] or (bool(self.gaps[at]) and self.words[at - 1] in ".!?")

    @cached_property
    def for_encoder(self) -> list[WordPieces]:
        # The encoder knows few words in capitals, and would spell them out.
        shouts = self.source.text.isupper()
        return [
            WordPieces(
                word.capitalize() if shouts or (len(word) > 3 and word.isupper()) else word, bool(gap) or not at, opens
            )
            for at, (word, gap) in enumerate(zip(self.words, self.gaps, strict=True))
            for opens in [self.opens(at)]
        ]


def is_readable(text: str) -> bool:
    return len(text) <= MAX_CHARACTERS and bool(text.strip())


def features_of(pages: Sequence[Page], encoder: Encoder, *, with_meaning: bool = True) -> list[Features]:
    texts = [page.for_encoder for page in pages]
    found = encoder.encode_with_meanings(texts) if with_meaning else [(rows,) for rows in encoder.encode(texts)]
    return [Features(rows, _keys(page), *meaning) for page, (rows, *meaning) in zip(pages, found, strict=True)]


class Remembered:
    """The vectors of the texts last met, so that teaching again costs only the fit."""

    def __init__(self) -> None:
        self._vectors: OrderedDict[tuple[str, str], tuple[Vectors, Floats]] = OrderedDict()
        self._lock = threading.Lock()

    def features_of(self, pages: Sequence[Page], encoder: Encoder) -> list[Features]:
        names = [(encoder.digest, page.source.text) for page in pages]
        with self._lock:
            new = {name: page.for_encoder for name, page in zip(names, pages, strict=True) if name not in self._vectors}
            self._vectors.update(zip(new, encoder.encode_with_meanings([*new.values()]), strict=True))
            found = [self._vectors[name] for name in names]
            for name in names:
                self._vectors.move_to_end(name)
            excess = sum(len(rows) for rows, _ in self._vectors.values()) - _REMEMBERED_WORDS
            while excess > 0:
                excess -= len(self._vectors.popitem(last=False)[1][0])
        return [Features(rows, _keys(page), meaning) for page, (rows, meaning) in zip(pages, found, strict=True)]


remembered = Remembered()


def keys_of_readings() -> dict[int, str | None]:
    """The keys that say what the checks make of a word, each with the kind of slot that wants such words."""
    first = (_KEYS.index([(READS_AS, 0)]) + 1) * 2654435761
    return {(first + code) % 2**32: (None, "number", "time", "date")[code // 2] for code in range(8)}


def _keys(page: Page) -> Whole:
    count = len(page.words)
    padded = np.zeros((count + 2 * _REACH, RANK + 1), np.uint32)
    attributes = padded[_REACH:-_REACH]
    attributes[:, :READS_AS] = [_spelling(word) for word in page.words]
    _note_readings(page, attributes)
    _note_lines(page, page.lines, attributes)
    recipes = (*_KEYS, *_KEYS_OF_LINES) if page.is_document else _KEYS
    keys = np.empty((count, len(recipes)), np.uint32)
    for number, recipe in enumerate(recipes):
        key = np.full(count, number + 1, np.uint32)
        for column, offset in recipe:
            key = key * np.uint32(2654435761) + padded[_REACH + offset :][:count, column]
        keys[:, number] = key
    return keys


@lru_cache(maxsize=50_000)
def _spelling(word: str) -> tuple[int, ...]:
    plain = Folded(word).plain
    # A long number says no more than its form, and may be someone's.
    plain = re.sub(r"\d", "9", plain) if len(plain) > 2 else plain
    classes = "".join("X" if one.isupper() else "x" if one.isalpha() else "9" if one.isdigit() else one for one in word)
    parts = plain, re.sub(r"(.)\1\1+", r"\1\1", classes), plain[:3], plain[-3:], plain[-2:]
    return tuple(zlib.crc32(part.encode(errors="replace")) for part in parts)


def _note_readings(page: Page, attributes: Whole) -> None:
    """What the checks make of a word, and for a number how it compares with the others of its shape."""
    source = page.source
    kinds: list[Sequence[Any]] = [source.numbers, source.times, source.dates]
    for kind, found in enumerate(kinds, 1):
        for written in found:
            start, end = page.stretch(written.start, written.end)
            attributes[start:end, READS_AS] = 2 * kind + 1
            attributes[start, READS_AS] = 2 * kind
    numbers = {page.stretch(number.start, number.end)[1] - 1: number.value for number in reversed(source.numbers)}
    for shape in {attributes[at, SHAPE] for at in numbers}:
        alike = {at: value for at, value in numbers.items() if attributes[at, SHAPE] == shape}
        ordered = sorted(alike.values())
        for at, value in alike.items():
            after = bisect_right(ordered, value)
            attributes[at, RANK] = 1 + 4 * min(len(ordered) - after, 4) + min(after - bisect_left(ordered, value), 3)


def _note_lines(page: Page, lines: list[int], attributes: Whole) -> None:
    words = attributes[:, WORD].tolist()
    openers = [0, *(words[start] for start in lines), 0]
    for line, (start, end) in enumerate(zip(lines, [*lines[1:], len(words)], strict=True)):
        attributes[start:end, [LINE, ABOVE, LINE_START, BELOW]] = [
            line if line < 8 else 8 + 4 * line // len(lines),
            *openers[line : line + 3],
        ]
        attributes[start, EDGES] += 1
        attributes[end - 1, EDGES] += 2
    # A cue is a word of some length before this one, such as the "total" of "Total: $ 5".
    cue = before = 0
    for at, word in enumerate(page.words):
        attributes[at, CUE], attributes[at, FIRST_CUE] = cue, before
        if len(word) > 2 and word.isalpha():
            cue, before = words[at], cue


class Strangeness(NamedTuple):
    # Of a word's vector, on average, what the labels' words don't explain.
    unexplained: float
    words: int


@dataclass(frozen=True, slots=True)
class Familiarity:
    """The mean of the labels' words, and the main directions in which they differ."""

    centre: Floats
    directions: Floats

    @classmethod
    def of(cls, texts: Sequence[Floats]) -> "Familiarity":
        words = np.concatenate([_early_layer(vectors) for vectors in texts])
        words = words[:: 1 + len(words) // _MOST_WORDS].astype(np.float32)
        centre = words.mean(axis=0)
        _, directions = np.linalg.eigh((words - centre).T @ (words - centre))
        return cls(centre, directions[:, -_DIRECTIONS:].astype(np.float16).astype(np.float32, order="C"))

    def strangeness(self, vectors: Floats) -> Strangeness:
        words = _early_layer(vectors) - self.centre
        return Strangeness(float((words**2).sum() - ((words @ self.directions) ** 2).sum()) / len(words), len(words))


class Limits(NamedTuple):
    usual: float = 0.0
    of_records: float = 1e9
    # Texts with no record are about anything, so theirs is wider.
    of_none: float = 1e9

    @classmethod
    def of(cls, records: Sequence[Strangeness], none: Sequence[Strangeness]) -> "Limits":
        """From labels that were held out."""
        unlimited = cls(float(np.mean([one.unexplained for one in records])))
        narrow, wide = (
            max(float(np.quantile([*map(unlimited.excess, some)], _USUAL)) * _MARGIN, _LEAST_LIMIT)
            for some in (records, [*records, *none])
        )
        return cls(unlimited.usual, narrow, max(narrow, wide))

    def excess(self, one: Strangeness) -> float:
        return (one.unexplained - self.usual) * math.sqrt(min(one.words, _TELLING_WORDS))

    def are_passed_by(self, one: Strangeness, holds_a_record: bool) -> bool:
        return self.excess(one) > (self.of_records if holds_a_record else self.of_none)


def _early_layer(vectors: Floats) -> Floats:
    """The second, which still tells one language from another."""
    width = vectors.shape[1] // len(LAYERS)
    return vectors[:, width : 2 * width]
