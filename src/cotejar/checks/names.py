"""Finds a name among many, by its code, or by its words however they are inflected, ordered or mistyped."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from cotejar.errors import CotejarError
from cotejar.lang import DEFAULT, Lexicon
from cotejar.messages import tr
from cotejar.text.folding import DIGIT, fold
from cotejar.text.phrases import base_forms, is_alike, is_word

log = logging.getLogger(__name__)

CANDIDATES = 3
# A word that more names have than this finds no candidates by itself.
_MOST_WEIGHED = 2000
_LONGEST = 300
# Each name takes the encoder a few milliseconds, once in a run.
_MOST_ENCODED = 5000
_WORD = re.compile(r"¬?[^\W\d_]+|\d+(?:[.,]\d+)*")
_CODE = re.compile(r"[A-Za-z]{0,4}\W?\d[\w./-]*")
_SIGNS = re.compile(r"(?!(?<=\d)[.,]\d{1,2}(?!\d))[\W_]")
_COMPANY = r"[ ,]+<catalogue.company_forms>\.?$"
# The word that a name denies: "sin gluten ni lactosa", "non-slip", "sugar-free".
_DENIAL = r"\b(?:<catalogue.without>[ -]+([a-z]{3,})|([a-z]{3,}+)[ -]<catalogue.free>)"
_WITHOUT = "¬"
# Entries of the lexicon.
_PACKAGING = "catalogue.packaging"
_IDLE = ("catalogue.links", "catalogue.idle")

Words = frozenset[str]


class RowMatch(NamedTuple):
    # None where no row matches, or more than one.
    row: int | None
    candidates: Sequence[int] = ()
    # Some row has one of the value's words.
    shares_words: bool = True


class _Name(NamedTuple):
    row: int
    text: str
    in_order: tuple[str, ...]

    @property
    def words(self) -> Words:
        return _telling(self.in_order)

    @property
    def head(self) -> Words:
        """The words that say what it is."""
        return _head_and_rest(self.in_order)[0]

    def is_same_thing(self, said: Words) -> bool:
        """Whether some of its words, as they are said, can stand for it and not for another thing."""
        head, rest = _head_and_rest(self.in_order)
        unsaid = self.words - said
        if not head & said or any(word.startswith(_WITHOUT) or _WITHOUT + word in said for word in unsaid):
            return False
        # Such words as "Pool" in "Pool table" may make it another thing. A colour or a size doesn't.
        further = {word for word in head - said if not _is_a_variant(word)}
        if len(self.words & said) > 1:
            return not further or not self._lacks_its_noun(head & said, further)
        # A use, a measure or a packing leaves a thing what it is too: "goma de borrar", "leche de 1 l".
        is_plain = not rest or rest[0] in DEFAULT.words(_PACKAGING) or rest[0][0].isdigit()
        return not further and (is_plain or _is_a_verb(rest[0]))

    def _lacks_its_noun(self, said: Words, unsaid: set[str]) -> bool:
        """As "pool table" does of "Pool table cover". The language of its words says which end has the noun."""
        words = [word for word in self.in_order if word in said or word in unsaid]
        languages = (one for one in DEFAULT.languages if main_noun(words, one) in unsaid)
        return any(all(_is_in(language, word) for word in said) for language in languages)


class NameIndex:
    def __init__(self, names: Iterable[tuple[int, str]]) -> None:
        """Each row may have several names."""
        self._by_code: defaultdict[str, list[int]] = defaultdict(list)
        self._by_word: defaultdict[str, set[int]] = defaultdict(set)
        # Each base form, with the one that stands for them all: "lapices" may be of "lapice" or "lapiz".
        self._spellings: dict[str, str] = {}
        self.names: list[_Name] = []
        for row, name in names:
            self._by_code[code_of(name)].append(row)
            # The parts of a code name nothing.
            written = [] if _CODE.fullmatch(name) else _words_of(name)
            words = [self._spellings.get(one) or self._learnt(one) for one in written]
            for word in words:
                self._by_word[word].add(len(self.names))
            self.names.append(_Name(row, name, tuple(words)))
        for word in DEFAULT.words(*_IDLE):
            self._by_word.pop(word, None)
        self._vocabulary = [word for word in self._by_word if word.isalpha()]

    def exactly(self, value: str) -> set[int]:
        return set(self._by_code.get(code_of(value), ()))

    def find(self, value: str) -> RowMatch:
        value = value[:_LONGEST]
        # A code may stand beside other words, as in "ref. GM-204".
        codes = (one for one in value.split() if DIGIT.search(one) and len(code_of(one)) > 3 and not one.isdigit())
        if rows := self.exactly(value) or {row for code in codes for row in self.exactly(code)}:
            return _one_of(rows)
        in_order = tuple(map(self._known, _words_of(value)))
        words, (head, rest) = _telling(in_order), _head_and_rest(in_order)
        for wanted in dict.fromkeys((words, words - DEFAULT.words(_PACKAGING))):
            # "funda para portátil" has the words of "Portátil con funda", and is another thing.
            having = [name for name in self._having(wanted) if name.head & head] if rest else self._having(wanted)
            # "gomas" may name "Goma de borrar", but "portátil" doesn't name "Funda para portátil".
            rows = {name.row for name in having if name.words == wanted}
            rows = rows or {name.row for name in having if 2 * len(name.head & wanted) >= len(name.head)}
            # Each of those rows is a rival, even one that the value could not name alone.
            if len(rows) == 1 and not any(name.row in rows and name.is_same_thing(wanted) for name in having):
                return RowMatch(None, [*rows])
            if rows:
                return _one_of(rows)
        return self._nearest(value, words)

    def words_in(self, text: str) -> Words:
        """As the names spell them."""
        return _telling(self._known(word) for word in _words_of(text))

    def _having(self, words: Words) -> list[_Name]:
        postings = sorted((self._by_word.get(word, set()) for word in words), key=len)
        return [self.names[at] for at in set.intersection(*postings)] if postings else []

    def _nearest(self, value: str, words: Words) -> RowMatch:
        from rapidfuzz import fuzz, process

        postings = sorted(filter(None, map(self._by_word.get, words)), key=len)
        shared = postings[0] if postings else set(range(len(self.names)) if len(self.names) <= _MOST_WEIGHED else ())
        for posting in postings[1:]:
            shared = shared & posting or shared
        texts = {at: self.names[at].text for at in sorted(shared)[:_MOST_WEIGHED]}
        best = process.extract(value, texts, scorer=fuzz.token_sort_ratio, processor=str.casefold, limit=2 * CANDIDATES)
        return RowMatch(None, [*dict.fromkeys(self.names[at].row for _, _, at in best)][:CANDIDATES], bool(postings))

    def _learnt(self, word: str) -> str:
        forms = sorted(base_forms(word))
        same = next((self._spellings[form] for form in forms if form in self._spellings), word)
        same = word if word in DEFAULT.words(*_IDLE) else _packaging(forms) or same
        self._spellings |= {form: same for form in forms if form not in self._spellings}
        return self._spellings[word]

    def _known(self, word: str) -> str:
        from rapidfuzz import distance, process

        forms = sorted(base_forms(word))
        if known := next((self._spellings[form] for form in (word, *forms) if form in self._spellings), None):
            return known
        if word.isalpha() and len(word) > 4:
            near = process.extract(word, self._vocabulary, scorer=distance.OSA.distance, score_cutoff=3, limit=10)
            if len(alike := [one for one, _, _ in near if _is_mistyped(one, word)]) == 1:
                return alike[0]
        return _packaging(forms) or word


class Meanings:
    """How near in meaning a phrase is to each of some names, in any language, by the encoder."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def nearness(self, phrases: Sequence[str]) -> Any:
        """A row of cosines for each phrase; None with too many names, or no encoder."""
        return None if self._vectors is None or not phrases else _encoded(phrases) @ self._vectors.T

    @cached_property
    def _vectors(self) -> Any:
        try:
            return _encoded(self._names) if 0 < len(self._names) <= _MOST_ENCODED else None
        except CotejarError as error:
            log.warning(tr("Names are matched by their spelling alone. {error}", error=error))
            return None


def code_of(value: str) -> str:
    """Without case, accents, spaces and signs, but for a decimal mark: 1.5 is not 15."""
    return _SIGNS.sub("", fold(value)).replace(",", ".")


def denies(name: str) -> bool:
    return bool(DEFAULT.regex(_DENIAL).search(fold(name)))


def main_noun(words: Sequence[str], language: Lexicon) -> str:
    return words[0 if "first" in language.words("catalogue.noun_place") else -1]


def _words_of(name: str) -> list[str]:
    """A word that is denied is another word: "sin lactosa" gives "¬lactosa"."""
    bare = fold(DEFAULT.regex(_COMPANY, re.IGNORECASE).sub("", name)).replace(",", ".")
    return _WORD.findall(DEFAULT.regex(_DENIAL).sub(lambda denial: f" {_WITHOUT}{denial[1] or denial[2]}", bare))


def _head_and_rest(words: Sequence[str]) -> tuple[Words, list[str]]:
    """What a thing is, its packing aside; and what it is said to be for, of or with."""
    wrapping, links, idle = DEFAULT.words(*_IDLE, _PACKAGING), DEFAULT.words("catalogue.links"), DEFAULT.words(*_IDLE)
    start = next((at for at, word in enumerate(words) if word not in wrapping and not word[0].isdigit()), 0)
    link = next((at for at, word in enumerate(words) if at > start and word in links), len(words))
    head = _telling(words[start:link])
    return head - DEFAULT.words(_PACKAGING) or head, [word for word in words[link:] if word not in idle]


def _packaging(forms: Iterable[str]) -> str | None:
    return next((form for form in forms if form in DEFAULT.words(_PACKAGING)), None)


def _is_a_variant(word: str) -> bool:
    """A colour, a size, or a piece of a measure such as "A4" or "5 kg"."""
    is_a_measure = len(word) <= 2 or word[0].isdigit()
    return is_a_measure or not DEFAULT.words("catalogue.variants").isdisjoint(base_forms(word))


def _is_a_verb(word: str) -> bool:
    """By its other forms: there is a "borrado" for "borrar", and no "billado" for "billar"."""
    return any(
        word.endswith(ending) and any(_is_in(language, word.removesuffix(ending) + one) for one in others.split())
        for language in DEFAULT.languages
        for ending, others in language.table("catalogue.infinitives").items()
    )


def _is_in(language: Lexicon, word: str) -> bool:
    return any(is_word(form, language.codes[0]) for form in base_forms(word))


def _telling(words: Iterable[str]) -> Words:
    return frozenset(words) - DEFAULT.words(*_IDLE)


def _is_mistyped(meant: str, typed: str) -> bool:
    """In a long word, any one slip but in its first or last letter, which tell "Alberto" from "Alberta"."""
    from rapidfuzz.distance import OSA

    pairs = product((form for form in base_forms(meant) if len(form) > 7), base_forms(typed))
    is_a_slip = any((one[0], one[-1]) == (two[0], two[-1]) and OSA.distance(one, two) == 1 for one, two in pairs)
    return is_a_slip or is_alike(meant, typed, in_phrase=False)


def _one_of(rows: set[int]) -> RowMatch:
    return RowMatch(next(iter(rows))) if len(rows) == 1 else RowMatch(None, sorted(rows)[:CANDIDATES])


def _encoded(phrases: Sequence[str]) -> Any:
    from cotejar.models.encoder.model import open_encoder

    return open_encoder().meanings([phrase.lower() for phrase in phrases])
