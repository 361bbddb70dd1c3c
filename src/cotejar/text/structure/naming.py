"""Whether a text's words name a field."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from cotejar.text.folding import LETTER, Folded
from cotejar.text.similarity import base_forms
from cotejar.text.spans import Match
from cotejar.text.structure.topics import topics_of
from cotejar.text.structure.words import is_light

_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# These say what kind of value a field holds, and not which.
_GENERIC = frozenset(
    """of de del the el la n no nr num number numero value valor date fecha day dia time hora is has es esta tiene
    needs need wants requires necesita quiere with con id""".split()  # noqa: SIM905
)
_NONE_BEFORE = re.compile(
    rf"(?:\b(?:no (?:hay|{LETTER}+mos|(?:van|vienen|iran|vendran))(?: ningun[oa]?)?"
    r"|sin|no|without|ningun[oa]?|ni|nor|nada de|free)"
    rf"|(?:\bnot|n't) (?:be )?(?:have|need|bring\w*|got|taking|want)(?: any)?) (?P<noun>{LETTER}+)"
)
_NONE_AFTER = re.compile(
    rf"\b(?P<noun>{LETTER}+)[:?]? (?:none|nil|ningun[oa]|gratis|gratuit[oa]|free|exent[oa]|no(?! ?\w))\b"
)


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """Those of the last step of a field's name: `lines.unitPrice` gives "unit" and "price"."""
    return tuple(word.text for word in Folded(_CAPITAL.sub(" ", name.rpartition(".")[2])).words)


def telling(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in _GENERIC]


@lru_cache(maxsize=8192)
def senses(words: tuple[str, ...]) -> frozenset[str]:
    """The topics of these words, and their forms. Words that share a sense name one thing."""
    plain = [word for word in telling(words) if word and word != "total" and not is_light(word)]
    return topics_of(words) | {f"={form}" for word in plain for form in base_forms(word)}


def find_absences(text: Folded, name: str) -> Iterator[Match]:
    """Where the text says that there is none of what a field counts: "sin niños"."""
    wanted = senses(name_words(name))
    for pattern in (_NONE_BEFORE, _NONE_AFTER):
        for found in pattern.finditer(text.plain):
            if wanted & senses((found["noun"],)):
                yield Match(*found.span(), "near")
