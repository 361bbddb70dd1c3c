"""What a word is about, in any language, so that "para 4 personas" can be seen to name a field `guests`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from cotejar.lang import DEFAULT, Lexicon
from cotejar.text.folding import LETTER, Folded, Match
from cotejar.text.grammar import is_light
from cotejar.text.phrases import base_forms

PEOPLE = frozenset({"people", "adults", "children", "babies"})
DURATIONS = frozenset({"nights", "minutes", "hours", "days", "weeks", "months", "years"})
MEASURES = DURATIONS | {"weight", "volume", "length", "temperature", "percent"}
MONEY = frozenset({"price", "total", "subtotal", "tax", "discount", "shipping", "deposit", "tip", "change", "cash"})
DOCUMENTS = frozenset({"order", "invoice", "booking", "ticket", "account", "reference"})
# A number right after one of these names it, and counts nothing.
NUMBERED = DOCUMENTS | {"room", "table", "floor", "place", "size", "page", "phone", "postcode"}
QUALITIES = frozenset(
    {"urgent", "paid", "breakfast", "parking", "confirmed", "insurance", "warranty", "gift", "smoking", "resolved"}
    | {"pets", "invoice"}
)
MOMENTS = frozenset({"issued", "due", "arrival", "departure", "start", "end"})

_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NONE_BEFORE = rf"<topics.none_before> (?P<noun>{LETTER}+)"
_NONE_AFTER = rf"\b(?P<noun>{LETTER}+)[:?]? <topics.none_after>\b"


def topics_of(words: Sequence[str], lexicon: Lexicon = DEFAULT) -> frozenset[str]:
    """Of folded words in a row. A listed pair hides its words: "sub total" is no total."""
    topics = _topics_by_word(lexicon)
    if len(words) == 1:
        return frozenset(topics.get(words[0], ()))
    found: set[str] = set()
    is_hidden = False
    for word, following in pairwise([*words, ""]):
        pair = topics.get(word + following) if following and word else None
        if pair or not is_hidden:
            found.update(pair or topics.get(word, ()))
        is_hidden = bool(pair)
    return frozenset(found)


@cache
def _topics_by_word(lexicon: Lexicon) -> dict[str, set[str]]:
    topics = defaultdict(set)
    for language in lexicon.languages:
        for topic, words in language.table("topics.words").items():
            for word in words.split():
                topics[word].add(topic)
    return topics


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """Those of the last step of a field's name: `lines.unitPrice` gives "unit" and "price"."""
    return tuple(word.text for word in Folded(_CAPITAL.sub(" ", name.rpartition(".")[2])).words)


def telling(words: Iterable[str], lexicon: Lexicon = DEFAULT) -> list[str]:
    """Those that say which value a field holds, and not only what kind."""
    return [word for word in words if word not in lexicon.words("topics.generic")]


@lru_cache(maxsize=8192)
def senses(words: tuple[str, ...], lexicon: Lexicon = DEFAULT) -> frozenset[str]:
    """The topics of these words, and their forms. Words that share a sense name one thing."""
    vague = lexicon.words("topics.generic", "topics.of_any_sum")
    plain = [word for word in words if word and word not in vague and not is_light(word, lexicon)]
    return topics_of(words, lexicon) | {f"={form}" for word in plain for form in base_forms(word, lexicon)}


def find_absences(text: Folded, name: str) -> Iterator[Match]:
    """Where the text says that there is none of what a field counts: "sin niños"."""
    wanted = senses(name_words(name))
    for pattern in (_NONE_BEFORE, _NONE_AFTER):
        for found in text.lexicon.regex(pattern).finditer(text.plain):
            if wanted & senses((found["noun"],), text.lexicon):
                yield Match(*found.span(), "near")
