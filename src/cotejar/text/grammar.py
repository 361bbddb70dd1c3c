"""The classes of words that a text's structure is read by."""

import re
from functools import lru_cache

from cotejar.lang import DEFAULT, Lexicon

_CLOSED = (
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


@lru_cache(maxsize=8192)
def asks(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    """Whether it is a verb of wanting, or one by which things are asked for."""
    return bool(lexicon.regex("<grammar.wish>|<grammar.act>").fullmatch(word))


def is_closed(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    return word in lexicon.words(*_CLOSED)


@lru_cache(maxsize=8192)
def is_light(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    """Whether it names nothing."""
    return is_closed(word, lexicon) or asks(word, lexicon)


def cancelling(lexicon: Lexicon) -> re.Pattern[str]:
    """Its group `done` says that something is cancelled, where the other cues ask for that."""
    return lexicon.regex(rf"{AT_A_WORD}(?:(?P<done><denial.called_off>)|<denial.calling_off>)\b")
