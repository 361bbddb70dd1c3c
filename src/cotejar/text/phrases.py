"""Finds a text value among a source's words."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from cotejar.text.folding import CURRENCY, LETTER, Folded, Word
from cotejar.text.similarity import is_alike, lookup_keys
from cotejar.text.spans import Claims, Match, Quality

_MEANINGFUL = re.compile(rf"[^\W_]|[{CURRENCY}%]")
_NEGATIVE = re.compile(r"(?<!\S)-(?=\d)")
_SENTENCE_END = re.compile(rf"[!?;]|(?<={LETTER}{{5}})\.\s")
_PUNCTUATION = re.compile(r"[!?;.,:\n]")
# A code that spacing would turn into a phrase: "A4" is not "a 4 euros".
_VOWEL_CODE = re.compile(r"\b[aeiouy]-?\d")
_ADDRESS = re.compile(r"@|\w[./_]\w")
_CLINGING = re.compile(rf"(?<={LETTER})(?:\+\+|#(?!\w)|'t\b)")


class PhraseIndex:
    """Positions are those of the folded text. A match never cuts a stretch in `wholes`, nor bends one in `codes`."""

    def __init__(self, text: Folded, wholes: Claims, codes: Claims) -> None:
        self._text, self._words, self._wholes, self._codes = text, text.words, wholes, codes
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(self._words):
            self._places[word.text].append(index)

    def find(self, value: Folded) -> Iterator[Match]:
        """Wherever it stands, the best matches first. A stretch may come more than once."""
        if not _MEANINGFUL.search(value.plain) or not value.words:
            return
        yield from self._matches(value, self._runs([(word.text,) for word in value.words]), "exact")
        if " " in value.plain or not _ADDRESS.search(value.plain):
            yield from self._matches(value, self._inflected(value), "near")
            yield from self._matches(value, self._respaced(value), "exact")

    def find_broken(self, value: Folded, may_break: Callable[[str, str, str], bool]) -> Iterator[Match]:
        """Where its words are broken only as `may_break` allows, given the letters before, the gap and those after."""
        ends = set(accumulate(len(word.text) for word in value.words))
        for first, last in self._same_letters(value):
            words = self._words[first : last + 1]
            breaks = zip(pairwise(words), accumulate(len(word.text) for word in words), strict=False)
            if all(
                offset in ends or may_break(one.text, self._text.plain[one.end : other.start], other.text)
                for (one, other), offset in breaks
            ):
                yield from self._matches(value, [(first, last)], "exact")

    def _matches(self, value: Folded, runs: Iterable[tuple[int, int]], quality: Quality) -> Iterator[Match]:
        return (Match(*span, quality) for first, last in runs if (span := self._span(value, first, last)))

    def _runs(self, choices: Sequence[Collection[str]]) -> Iterator[tuple[int, int]]:
        """Runs of words that are each among their choices, looked for around the rarest."""
        counts = [sum(len(self._places.get(word, ())) for word in choice) for choice in choices]
        anchor = counts.index(min(counts))
        for word in sorted(choices[anchor]):
            for place in self._places.get(word, ()):
                first = place - anchor
                if 0 <= first <= len(self._words) - len(choices) and all(
                    self._words[at].text in choice for at, choice in enumerate(choices, first)
                ):
                    yield first, first + len(choices) - 1

    @cached_property
    def _words_by_key(self) -> dict[str, list[str]]:
        words = defaultdict(list)
        for word in self._places:
            for key in lookup_keys(word):
                words[key].append(word)
        return words

    def _inflected(self, value: Folded) -> Iterator[tuple[int, int]]:
        choices = []
        for word in value.words:
            candidates = {found for key in lookup_keys(word.text) for found in self._words_by_key.get(key, ())}
            choices.append(
                {found for found in candidates if is_alike(word.text, found, in_phrase=len(value.words) > 1)}
            )
            if not choices[-1]:
                return
        for first, last in self._runs(choices):
            pairs = zip(value.words, self._words[first : last + 1], strict=True)
            if all(word.text == written.text or self._may_differ(value, word, written) for word, written in pairs):
                yield first, last

    def _may_differ(self, value: Folded, word: Word, written: Word) -> bool:
        """A code or a name that differs is another one: "Marco" is not "Marcos"."""
        is_name = value.as_written(word.start, word.end)[0].isupper() and (
            self._text.as_written(written.start, written.end)[0].isupper()
        )
        return not is_name and self._codes.is_free(written.start, written.end)

    @cached_property
    def _unspaced(self) -> tuple[str, dict[int, int]]:
        """All words run together, and the word that starts at each offset."""
        pieces = [_kept_apart(word.text) for word in self._words]
        offsets = accumulate(map(len, pieces), initial=0)
        return "".join(pieces), {offset: index for index, offset in enumerate(offsets)}

    def _same_letters(self, value: Folded) -> Iterator[tuple[int, int]]:
        wanted = "".join(_kept_apart(word.text) for word in value.words)
        if len(wanted) < 3:
            return
        letters, word_at = self._unspaced
        offset = -1
        while (offset := letters.find(wanted, offset + 1)) >= 0:
            first, after = word_at.get(offset), word_at.get(offset + len(wanted))
            if first is not None and after is not None:
                yield first, after - 1

    def _respaced(self, value: Folded) -> Iterator[tuple[int, int]]:
        """The same letters divided otherwise: "sacapuntas" for "saca puntas", but not "alas" for "a las"."""
        for first, last in self._same_letters(value):
            lengths = [len(word.text) for word in self._words[first : last + 1]]
            written = self._text.plain[self._words[first].start : self._words[last].end]
            size = sum(len(_kept_apart(word.text)) for word in value.words)
            if (size >= 6 and min(lengths) >= 3) or len(written.split()) <= len(value.words):
                yield first, last

    def _span(self, value: Folded, first: int, last: int) -> tuple[int, int] | None:
        """Where these words stand, unless what lies around and between them makes them say something else."""
        plain = self._text.plain
        start, end = self._words[first].start, self._words[last].end
        if _NEGATIVE.match(value.plain) and self._text.before(start, 1) == "-":
            start -= 1
        written = plain[start:end]
        if (
            self._wholes.is_cut_by(start, end)
            or _CLINGING.match(plain, end)
            or (_NEGATIVE.search(value.plain) and "-" not in written)
            or (_NEGATIVE.search(written) and "-" not in value.plain)
            or (_VOWEL_CODE.search(value.plain) and not _VOWEL_CODE.search(written))
            or (_SENTENCE_END.search(written) and not _PUNCTUATION.search(value.plain))
        ):
            return None
        return start, end


def _kept_apart(word: str) -> str:
    """Spacing matters between digits: "1 2" is not "12"."""
    return f" {word} " if word[0].isdigit() else word
