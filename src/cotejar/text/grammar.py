"""The classes of words that a text is read by, and its paragraphs, sentences and clauses."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from cotejar.lang import DEFAULT, Lexicon
from cotejar.text.folding import Claims, Folded
from cotejar.util.lazy import cached_property

CLOSED = (
    "grammar.determiners",
    "grammar.prepositions",
    "grammar.joiners",
    "grammar.turns",
    "grammar.subordinators",
    "grammar.subjects",
    "grammar.objects",
    "grammar.pronouns",
    "grammar.copulas",
    "grammar.auxiliaries",
    "grammar.negators",
    "grammar.fillers",
    "grammar.adding",
)
# Trying cues only where a word starts halves the time of a search.
AT_A_WORD = r"(?<!\w)(?=[a-z])"

_SENTENCE_END = r"[.!?](?=\s)(?!<grammar.titles>)|[;\n]"
_ABBREVIATION = r"\b<grammar.abbreviations>\. "
_LIST_MARK = re.compile(r"^[ \t]*\d{1,3}[.)](?= )", re.MULTILINE)
_PAUSE = re.compile(r",(?!\d)|(?<!\d),|[()]| -+ (?![\d£$€])|\.\.\.|[。、]")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n|\f")
_WRAPPED_LINE = 55


@lru_cache(maxsize=8192)
def asks(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    """Whether it is a verb of wanting, or one by which things are asked for."""
    return bool(lexicon.regex("<grammar.wish>|<grammar.act>").fullmatch(word))


def is_closed(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    return word in lexicon.words(*CLOSED)


@lru_cache(maxsize=8192)
def is_light(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    """Whether it names nothing."""
    return is_closed(word, lexicon) or asks(word, lexicon)


class Stretches:
    """Stretches that follow one another and cover a text."""

    def __init__(self, breaks: Iterable[int], length: int) -> None:
        self.breaks = [*sorted({0, *breaks}), length + 1]

    def __iter__(self) -> Iterator[range]:
        return (range(*ends) for ends in pairwise(self.breaks))

    def __getitem__(self, index: int) -> range:
        """Empty beyond either end."""
        return range(self.breaks[index], self.breaks[index + 1]) if 0 <= index < len(self.breaks) - 1 else range(0)

    def index(self, position: int) -> int:
        return bisect_right(self.breaks, position) - 1

    def at(self, position: int) -> range:
        return self[bisect_right(self.breaks, position) - 1]


def sentences_and_lines(plain: str, lexicon: Lexicon = DEFAULT) -> Stretches:
    """Cut at the end of every sentence and of every line."""
    return Stretches((end.end() for end in lexicon.regex(_SENTENCE_END).finditer(plain)), len(plain))


class Clauses:
    """A sentence holds whole clauses, and a clause whole items. None is cut inside a stretch of `wholes`."""

    def __init__(self, text: Folded, wholes: Claims) -> None:
        self._text, self._plain, self._wholes = text, text.plain, wholes
        marks = {mark.end() for mark in _LIST_MARK.finditer(text.plain)}
        abbreviated = {found.end() - 1 for found in text.find_all(_ABBREVIATION)} if ". " in text.plain else set()
        ends = {end.end() for end in text.find_all(_SENTENCE_END)} - abbreviated - marks
        pauses = {pause.end() for pause in _PAUSE.finditer(text.plain)} - marks
        self.sentences = self._cut([end for end in ends if not self._is_wrapped(end)])
        self.clauses = self._cut([*self.sentences.breaks[:-1], *pauses, *self._before("grammar.turns")])
        self.items = self._cut([*self.clauses.breaks[:-1], *self._before("grammar.joiners")])

    @cached_property
    def paragraphs(self) -> Stretches:
        return self._cut([end.end() for end in _PARAGRAPH_END.finditer(self._plain)])

    @cached_property
    def lines(self) -> Stretches:
        return Stretches((end.end() for end in re.finditer("\n", self._plain)), len(self._plain))

    def _before(self, entry: str) -> list[int]:
        text, (words, look_alikes) = self._text, map(self._text.lexicon.words, (entry, "grammar.not_joiners"))
        found = [word for word in text.words if word.text in words and self._plain.startswith(" ", word.end)]
        return [start for _, start, end in found if text.as_written(start, end) not in look_alikes]

    def _cut(self, breaks: list[int]) -> Stretches:
        return Stretches([at for at in breaks if not self._wholes.is_cut_by(at, at)], len(self._plain))

    def _is_wrapped(self, end: int) -> bool:
        """Whether a line ends here only because a mail program broke it."""
        if self._plain[end - 1] != "\n" or end == len(self._plain) or len(self.lines.at(end - 1)) < _WRAPPED_LINE:
            return False
        last = self._text.before(end, 3).rstrip()[-1:]
        return (last.isalpha() or last == ",") and self._text.as_written(end, end + 1).islower()
