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
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cotejar.lang import FORMAT_1
from cotejar.models.encoder.model import Encoder, Encoding, WordPieces
from cotejar.readers.learnt.tagger import Floats, Stretch, Whole
from cotejar.text.folding import Folded, Span
from cotejar.text.source import Source
from cotejar.util.lazy import cached_property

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
WORD, SHAPE, HEAD, TAIL, ENDING, READS_AS, EDGES, CUE, FIRST_CUE, LINE, ABOVE, LINE_START, BELOW, RANK = range(14)
# A key is an attribute of the word itself, or of one that many places away.
_KEYS = (
    *((column, 0) for column in (WORD, SHAPE, HEAD, TAIL, ENDING, READS_AS, EDGES, CUE)),
    *((WORD, offset) for offset in (-2, -1, 1, 2)),
    *((column, offset) for column in (SHAPE, READS_AS) for offset in (-1, 1)),
)
_COLUMNS, _OFFSETS = np.array(_KEYS).T
# These say little of a message of a line or two. Each is one attribute of the word, or two that are joined.
_KEYS_OF_LINES = (
    *((column,) for column in (LINE, LINE_START, ABOVE, BELOW)),
    *((column, SHAPE) for column in (LINE_START, CUE, FIRST_CUE, ABOVE, BELOW, RANK)),
    (LINE, EDGES),
    (BELOW, EDGES),
)
MIXER = 2654435761
# What tells one key from another that has the same attribute.
_SALTS = (np.arange(1, len(_KEYS) + len(_KEYS_OF_LINES) + 1) * MIXER).astype(np.uint32)
# These keys come a second time, as affirmed or denied, which is all that tells "urgent" from "not urgent".
_OF_SPELLING = [_KEYS.index((column, 0)) for column in (WORD, HEAD, TAIL, ENDING)]
_DENIED = r"\b(?:<grammar.negators>|<grammar.lacking>)\b((?:[ '-]\w+){1,4})"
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
    # From `encodings_of`.
    encoding: Encoding

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_first_format = source.lexicon is FORMAT_1
        spans = [match.span() for match in (_FIRST_WORD if self.is_first_format else _WORD).finditer(source.text)]
        self.starts, self.ends = [start for start, _ in spans], [end for _, end in spans]
        self.words = [source.text[start:end] for start, end in spans]
        # What stands before each word.
        self.gaps = [source.text[end:start] for end, start in zip([0, *self.ends], self.starts, strict=False)]
        if not self.is_first_format and not source.text.isascii():
            for at, pair in enumerate(pairwise(self.words), 1):
                self.gaps[at] = self.gaps[at] or " " * any(map(_EMOJI.match, pair))

    @cached_property
    def lines(self) -> list[int]:
        """The first word of each."""
        return [at for at, gap in enumerate(self.gaps) if not at or "\n" in gap]

    @cached_property
    def denied(self) -> Whole:
        """1 for each word that closely follows a negation."""
        denied, text = np.zeros(len(self.words), np.uint32), self.source.folded
        for found in () if self.is_first_format else text.find_all(_DENIED):
            denied[slice(*self.stretch(*text.locate(*found.span(1))))] = 1
        return denied

    @property
    def is_document(self) -> bool:
        return len(self.lines) >= _LEAST_LINES

    def span(self, start: int, end: int) -> Span:
        return self.starts[start], self.ends[end - 1]

    def stretch(self, start: int, end: int) -> Stretch:
        """The words that these characters touch."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def has_emoji_at_an_end(self, start: int, end: int) -> bool:
        may_have = not (self.is_first_format or self.source.text.isascii())
        return may_have and any(map(_EMOJI.match, (self.words[start], self.words[end - 1])))

    def opens(self, at: int) -> bool:
        """Whether a line or a sentence starts with this word."""
        return not at or "\n" in self.gaps[at] or (bool(self.gaps[at]) and self.words[at - 1] in ".!?")

    @property
    def for_encoder(self) -> list[WordPieces]:
        # The encoder knows few words in capitals, and would spell them out.
        shouts = self.source.text.isupper()
        words = (word.capitalize() if shouts or (len(word) > 3 and word.isupper()) else word for word in self.words)
        return [WordPieces(word, not at or bool(self.gaps[at]), self.opens(at)) for at, word in enumerate(words)]

    @cached_property
    def keys(self) -> Whole:
        """For each word, hashes of what is true of it and its neighbours."""
        count = len(self.words)
        padded = np.zeros((count + 2 * _REACH, RANK + 1), np.uint32)
        attributes = padded[_REACH:-_REACH]
        attributes[:, :READS_AS] = [_spelling(word) for word in self.words]
        _note_readings(self, attributes)
        _note_lines(self, attributes)
        keys: Whole = _SALTS[: len(_KEYS)] + padded[np.arange(_REACH, _REACH + count)[:, None] + _OFFSETS, _COLUMNS]
        if not self.is_first_format:
            keys = np.hstack([keys, keys[:, _OF_SPELLING] + self.denied[:, None] + 1])
        if not self.is_document:
            return keys
        _note_ranks(self, attributes)
        of_lines = []
        for salt, (first, *second) in zip(_SALTS[len(_KEYS) :], _KEYS_OF_LINES, strict=True):
            key = salt + attributes[:, first]
            of_lines.append(key * MIXER + attributes[:, second[0]] if second else key)
        return np.column_stack([keys, *of_lines])


def is_readable(text: str) -> bool:
    return len(text) <= MAX_CHARACTERS and bool(text.strip())


def encodings_of(pages: Sequence[Page], encoder: Encoder) -> list[Encoding]:
    """As far as each has come."""
    for page in pages:
        if not hasattr(page, "encoding"):
            page.encoding = encoder.start(page.for_encoder)
    return [page.encoding for page in pages]


_remembered: OrderedDict[tuple[str, str], Encoding] = OrderedDict()
_remembering = threading.Lock()


def encode_and_remember(pages: Sequence[Page], encoder: Encoder) -> None:
    """The texts last met are kept, so that teaching again costs only the fit."""
    with _remembering:
        for page in pages:
            name = encoder.digest, page.source.text
            is_new = name not in _remembered
            page.encoding = encoder.start(page.for_encoder, is_kept=True) if is_new else _remembered.pop(name)
        encoder.advance([page.encoding for page in pages])
        _remembered.update(((encoder.digest, page.source.text), page.encoding) for page in pages)
        excess = sum(one.words for one in _remembered.values()) - _REMEMBERED_WORDS
        while excess > 0:
            excess -= _remembered.popitem(last=False)[1].words


def keys_of_readings() -> dict[int, str | None]:
    """The keys that say what the checks make of a word, each with the kind of slot that wants such words."""
    salt = int(_SALTS[_KEYS.index((READS_AS, 0))])
    return {salt + code: (None, "number", "time", "date")[code // 2] for code in range(8)}


@lru_cache(maxsize=50_000)
def _spelling(word: str) -> tuple[int, ...]:
    plain = Folded(word).plain
    # A long number says no more than its form, and may be someone's.
    plain = re.sub(r"\d", "9", plain) if len(plain) > 2 else plain
    classes = "".join("X" if one.isupper() else "x" if one.isalpha() else "9" if one.isdigit() else one for one in word)
    parts = plain, re.sub(r"(.)\1\1+", r"\1\1", classes), plain[:3], plain[-3:], plain[-2:]
    return tuple(zlib.crc32(part.encode(errors="replace")) for part in parts)


def _note_readings(page: Page, attributes: Whole) -> None:
    """What the checks make of a word."""
    source = page.source
    kinds: list[Sequence[Any]] = [source.numbers, source.times, source.dates]
    for kind, found in enumerate(kinds, 1):
        for written in found:
            start, end = page.stretch(written.start, written.end)
            attributes[start:end, READS_AS] = 2 * kind + 1
            attributes[start, READS_AS] = 2 * kind


def _note_ranks(page: Page, attributes: Whole) -> None:
    """How a number compares with the others of its shape."""
    numbers = {page.stretch(one.start, one.end)[1] - 1: one.value for one in reversed(page.source.numbers)}
    for shape in {attributes[at, SHAPE] for at in numbers}:
        alike = {at: value for at, value in numbers.items() if attributes[at, SHAPE] == shape}
        ordered = sorted(alike.values())
        for at, value in alike.items():
            after = bisect_right(ordered, value)
            attributes[at, RANK] = 1 + 4 * min(len(ordered) - after, 4) + min(after - bisect_left(ordered, value), 3)


def _note_lines(page: Page, attributes: Whole) -> None:
    words, lines = attributes[:, WORD].tolist(), page.lines
    openers = [0, *(words[start] for start in lines), 0]
    for line, (start, end) in enumerate(pairwise([*lines, len(words)])):
        attributes[start:end, LINE:RANK] = [line if line < 8 else 8 + 4 * line // len(lines), *openers[line : line + 3]]
        attributes[start, EDGES] += 1
        attributes[end - 1, EDGES] += 2
    # A cue is a word of some length before this one, such as the "total" of "Total: $ 5".
    cues = [(0, 0)]
    for word, number in zip(page.words[:-1], words, strict=False):
        cues.append((number, cues[-1][0]) if len(word) > 2 and word.isalpha() else cues[-1])
    attributes[:, CUE:LINE] = cues


class Strangeness(NamedTuple):
    # Of a word's vector, on average, what the labels' words don't explain.
    unexplained: float = 0.0
    words: int = 0


@dataclass(frozen=True, slots=True)
class Familiarity:
    """The mean of the labels' words, and the main directions in which they differ."""

    centre: Floats
    directions: Floats

    @classmethod
    def of(cls, pages: Sequence[Page]) -> "Familiarity":
        words = np.concatenate([_early_layer(page) for page in pages])
        words = words[:: 1 + len(words) // _MOST_WORDS].astype(np.float32)
        centre = words.mean(axis=0)
        _, directions = np.linalg.eigh((words - centre).T @ (words - centre))
        return cls(centre, directions[:, -_DIRECTIONS:].astype(np.float16).astype(np.float32, order="C"))

    def strangeness(self, page: Page) -> Strangeness:
        words = _early_layer(page) - self.centre
        explained = words @ self.directions
        return Strangeness(float(np.vdot(words, words) - np.vdot(explained, explained)) / len(words), len(words))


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


def _early_layer(page: Page) -> Floats:
    """The second, which still tells one language from another."""
    return page.encoding.layer(1)
