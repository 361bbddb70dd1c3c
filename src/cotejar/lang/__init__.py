"""The words of each language, as data: a folder for a language, and in it a TOML file for each topic.

An entry is named `topic.key`. It is a list of patterns, a string of plain words, or a table from words to their values.
In a pattern, `<topic.key>` stands for any one of that entry's alternatives. Entries are matched against folded
text, which has no capitals or accents, unless their comment says "as written". Where languages differ in word order,
the code has a slot for each order, such as `dates.next_before` and `dates.next_after`, and a language fills its own.

Outside Spanish and English some entries start from CLDR, with or without a folder (cldr.py). A file's
`[since_format_1]` table extends the entries above it for every lexicon but `FORMAT_1`.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from cotejar.lang import cldr

_FOLDER = Path(__file__).parent
_REFERENCE = re.compile(r"<([a-z_]+\.[a-z_]+)>")
_NOTHING = "(?!)"


class Lexicon:
    """The words of one language, or of several together. An entry that a language lacks is empty."""

    def __init__(self, codes: tuple[str, ...], *, is_frozen: bool = False) -> None:
        self.codes = codes
        self.is_frozen = is_frozen
        # These are asked for in the inner loops of the checks.
        self.words = cache(self._words)
        self.table = cache(self._table)
        self.regex = cache(self._regex)
        self.cue = cache(self._cue)
        self.matches = lru_cache(maxsize=8192)(self._matches)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "FORMAT_1" if self.is_frozen else (lexicon, self.codes)

    @cached_property
    def languages(self) -> list["Lexicon"]:
        """Each of its languages alone."""
        return [lexicon(code) for code in self.codes]

    def any_in(self, name: str, words: Iterable[str]) -> bool:
        """Whether the entry has one of these words."""
        return not self.words(name).isdisjoint(words)

    def value(self, name: str, written: str) -> Any:
        """In a table whose keys are patterns, the value of the first that is all of `written`, or None."""
        return next((value for key, value in self.table(name).items() if self.regex(key).fullmatch(written)), None)

    def _words(self, *names: str) -> frozenset[str]:
        """The words of all these entries."""
        return frozenset(word for name in names for code in self.codes for word in self._alternatives(code, name))

    def _table(self, name: str) -> dict[str, Any]:
        """Where two languages have a word, as with "billion", the first one's value."""
        found: dict[str, Any] = {}
        for table in (table for code in self.codes for table in self._entries(code, name)):
            found |= table | found
        return found

    def _regex(self, template: str, flags: int = 0) -> re.Pattern[str]:
        return re.compile(self._expanded(template, self.codes), flags)

    def _cue(self, name: str) -> re.Pattern[str]:
        """Any of an entry's alternatives, as whole words."""
        return self.regex(rf"\b(?=\w)<{name}>\b")

    def _matches(self, name: str, word: str) -> bool:
        """Whether one of the entry's patterns is all of this word."""
        return bool(self.regex(f"<{name}>").fullmatch(word))

    def _expanded(self, template: str, codes: tuple[str, ...]) -> str:
        def any_of(reference: re.Match[str]) -> str:
            found = (self._expanded(one, (code,)) for code in codes for one in self._alternatives(code, reference[1]))
            return f"(?:{'|'.join(dict.fromkeys(found)) or _NOTHING})"

        return _REFERENCE.sub(any_of, template)

    def _alternatives(self, code: str, name: str) -> Iterator[str]:
        for entry in self._entries(code, name):
            yield from entry.split() if isinstance(entry, str) else entry

    def _entries(self, code: str, name: str) -> Iterator[Any]:
        topic, _, key = name.partition(".")
        written = _topic(code, topic)
        added = None if self.is_frozen else written.get("since_format_1", {}).get(key)
        return filter(None, (added, written.get(key), cldr.entry(code, name)))


@cache
def lexicon(*codes: str) -> Lexicon:
    """With no codes, Spanish and English together."""
    return Lexicon(codes) if codes else lexicon("es", "en")


# For words that come from no text, such as the name of a field.
DEFAULT = lexicon()
# Reads numbers, dates and times as stored readers of format 1 were taught them.
FORMAT_1 = Lexicon(DEFAULT.codes, is_frozen=True)


@cache
def _topic(code: str, topic: str) -> dict[str, Any]:
    path = _FOLDER / code / f"{topic}.toml"
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}
