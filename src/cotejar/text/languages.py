"""Which languages a text is read in. Its words vote, and a language that may have a denial in it is never left out."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from cotejar.lang import DEFAULT, Lexicon, lexicon
from cotejar.text.folding import LETTER, fold
from cotejar.text.grammar import CLOSED, asks
from cotejar.text.message import Text

_FOLDER = Path(__file__).parents[1] / "lang"
# The languages that have a folder, and so have their meaning checked. The earlier one takes a tie.
CHECKED = tuple(dict.fromkeys([*DEFAULT.codes, *sorted(path.parent.name for path in _FOLDER.glob("*/denial.toml"))]))

# The lead that makes a language sure, and the weight of one sentence's words that brings another in.
_ENOUGH = 2
# A shorter form of a verb is too often a noun of another language.
_LONG_VERB = 7
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_NO_WORDS = re.compile(r"(?<![^\s<(])[^\s<(@]*(?:@|://|www\.)\S*|\b[Nn][Oo](?:\.? ?:|\. ?\w*\d| \w*\d{4})")
# In a script with no spaces, each character stands for a word.
_WORD = re.compile(
    rf"[¿¡\u0e01-\u0e2e\u3040-\u9fff]|(?<![^\W_])(?:{LETTER}|[·\u0300-\u036f])++(?:(?<=[Nn])['’][Tt]\b)?(?!\d)"
)

# What a word weighs for each language that has it.
_Vote = dict[str, float]


class Ballot(NamedTuple):
    """How the words of one text voted."""

    by_sentence: list[list[_Vote]]
    scores: _Vote
    # The one language that most of them are in, and whether that is sure.
    leader: str | None
    is_sure: bool


def lexicon_of(text: Text) -> Lexicon:
    """Its own language first, then any that it may be in as well."""
    return _lexicon_of(text.text, text.notation.language, text.pile_notation.language)


@lru_cache(maxsize=512)
def ballot_of(text: str) -> Ballot:
    sentences = [dict.fromkeys(_WORD.findall(one)) for one in _SENTENCE_END.split(_NO_WORDS.sub(" ", text))]
    votes = [[vote for at, word in enumerate(words) if (vote := _vote(word, not at))] for words in sentences]
    scores = _total(chain.from_iterable(votes))
    *_, second, most = sorted([0, 0, *scores.values()])
    leader = max(scores, key=scores.__getitem__) if most > second else None
    return Ballot(votes, scores, leader, most - second >= _ENOUGH)


@lru_cache(maxsize=512)
def _lexicon_of(text: str, given: str | None, of_pile: str | None) -> Lexicon:
    ballot = ballot_of(text)
    codes = [given] if given else _likely(ballot.scores, of_pile)
    for votes in ballot.by_sentence:
        unknown = [vote for vote in votes if vote.keys().isdisjoint(codes)]
        if not unknown and codes[0] in DEFAULT.codes:
            continue
        foreign, scores = _total(unknown), _total(votes)
        if others := [code for code in CHECKED if foreign[code] >= _ENOUGH]:
            codes.append(max(others, key=scores.__getitem__))
        # The Spanish "no" is a word of Portuguese too, where it denies nothing.
        best = max(map(scores.__getitem__, codes))
        codes += [code for code in DEFAULT.codes if scores[code] > best and scores[code] >= _ENOUGH]
    # Each order of the same languages would compile its own patterns.
    return DEFAULT if not given and {*codes} == {*DEFAULT.codes} else lexicon(codes[0], *sorted({*codes} - {codes[0]}))


def _likely(scores: _Vote, of_pile: str | None) -> list[str]:
    """A narrow lead decides nothing against the pile, nor against Spanish and English."""
    best = max(scores.values(), default=0)
    leaders = [code for code in CHECKED if scores[code] == best] or [max(scores, key=scores.__getitem__)]
    if leaders[0] in DEFAULT.codes or (leaders[0] not in CHECKED and best < _ENOUGH):
        leaders = leaders[:1] if best >= _ENOUGH else []
    if of_pile and scores[of_pile] > best - _ENOUGH:
        if scores[of_pile] == best >= _ENOUGH and all(scores[code] < best for code in {*DEFAULT.codes} - {of_pile}):
            return [of_pile]
        leaders.insert(0, of_pile)
    return leaders + [code for code in DEFAULT.codes if scores[code] > best - _ENOUGH]


def _total(votes: Iterable[_Vote]) -> _Vote:
    total: _Vote = defaultdict(float)
    for vote in votes:
        for code, weight in vote.items():
            total[code] += weight
    return total


@lru_cache(maxsize=32768)
def _vote(word: str, opens_a_sentence: bool) -> _Vote:
    """A word with a capital may be part of a name, and a single letter may be anything."""
    plain, weight = fold(word), 1 if word == word.lower() or opens_a_sentence else 0.5
    vote: _Vote = dict.fromkeys(_vocabulary().get(plain, ()), weight / 2 if len(word) == 1 else weight)
    if not vote and len(plain) >= _LONG_VERB:
        vote = {code: weight for code in CHECKED if asks(plain, lexicon(code))}
    if not vote and not word.isascii():
        signs = dict.fromkeys(CHECKED, "<language.signs>|<language.shared_signs>") | _others()["signs"]
        vote = {code: weight for code in signs if lexicon(code).regex(signs[code]).search(word.lower())}
    return vote | {code: _ENOUGH for code in CHECKED if lexicon(code).regex("<language.giveaways>").fullmatch(plain)}


@cache
def _vocabulary() -> dict[str, list[str]]:
    entries = ("language.common_words", "language.more_words", "grammar.lacking", "grammar.holding", *CLOSED)
    known = {code: lexicon(code).words(*entries) for code in CHECKED}
    codes = defaultdict(list)
    for code, words in (known | {code: words.split() for code, words in _others()["words"].items()}).items():
        for word in words:
            codes[word].append(code)
    return codes


@cache
def _others() -> dict[str, dict[str, str]]:
    return tomllib.loads((_FOLDER / "others.toml").read_text("utf-8"))
