"""Whether two folded words are one word, inflected or mistyped, rather than two.

A word of the dictionary is no typo, however near it is to another: "contracts" is not "contacts". The dictionary lacks
names, trade words and other languages, so a slip counts only from the length at which it seldom makes a word.
"""

import os.path
import re
import unicodedata
from functools import cache, lru_cache
from typing import get_args

from cotejar.text.folding import Language
from cotejar.text.numbers.spelled import digits_of

_SAME = {
    **dict.fromkeys(("and", "y"), "&"),
    **dict.fromkeys(("eur", "euro", "euros"), "€"),
    **dict.fromkeys(("usd", "dollar", "dollars", "dolar", "dolares"), "$"),
    **dict.fromkeys(("gbp", "pounds"), "£"),
} | {"children": "child", "men": "man", "women": "woman", "mice": "mouse", "feet": "foot", "teeth": "tooth"}
_PLURALS = [
    (re.compile(pattern), singular)
    for pattern, singular in (
        (r"(?<=..[^s])s$", ""),
        (r"(?<=..[lnrdzjysxhoiu])es$", ""),
        (r"(?<=.[aeiou])ces$", "z"),
        (r"(?<=..)ies$", "y"),
        (r"(?<=.[la])ves$", "f"),
        (r"(?<=.i)ves$", "fe"),
    )
]
# Most pairs in -o and -a are two things ("libro", "libra"); these are adjectives.
_FEMININE = re.compile(r"(roj|blanc|negr|amarill|nuev|pequen|median|larg|cort|gruess?|fin|rot|.{3,}(?:ad|id|os|iv))a")
_VERB_ENDING = re.compile(r"(?<=.{4})(?:[aei]r|[ae]n?|[aei]d|ando|iendo|ing)$")
_SOUNDS = [
    (re.compile(letters), sound)
    for letters, sound in (
        ("s?c(?=[ei])|z", "s"),
        ("qu|c(?!h)", "k"),
        ("g(?=[ei])", "j"),
        ("v", "b"),
        ("^h", ""),
        ("ll", "y"),
    )
]
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_CONSONANTS = re.compile("[^aeiouy]{3}")
_LONGEST = 30


@lru_cache(maxsize=8192)
def base_forms(word: str) -> frozenset[str]:
    if same := _SAME.get(word) or digits_of(word):
        return frozenset((word, same))
    forms = {word}
    if word.endswith("s"):
        forms.update(plural.sub(singular, word) for plural, singular in _PLURALS)
    return frozenset(forms | {f"{form[:-1]}o" for form in forms if _FEMININE.fullmatch(form)})


@lru_cache(maxsize=8192)
def _sound(word: str) -> str:
    for letters, sound in _SOUNDS:
        word = letters.sub(sound, word)
    return word


@lru_cache(maxsize=8192)
def lookup_keys(word: str) -> frozenset[str]:
    """Words that are alike share a key, so a text needn't be searched word by word."""
    keys = set(base_forms(word))
    if word.isalpha() and len(word) <= _LONGEST:
        for form in base_forms(word):
            keys.add(_sound(form))
            if len(form) >= 6:
                keys.update(form[:at] + form[at + 1 :] for at in range(1, len(form)))
        keys.add(_VERB_ENDING.sub("", word))
    return frozenset(keys)


def is_alike(value: str, written: str, *, in_phrase: bool) -> bool:
    """A verb's forms count only in a phrase, where the other words agree: alone, "book" is not "booking"."""
    value_forms, written_forms = base_forms(value), base_forms(written)
    if value_forms & written_forms:
        return True
    if not (value.isalpha() and written.isalpha()) or digits_of(value) or digits_of(written):
        return False
    if in_phrase and _is_verb_form(value, written):
        return True
    is_long = min(len(value), len(written)) >= (5 if value[0] == written[0] else 6)
    sounds_alike = is_long and bool({*map(_sound, value_forms)} & {*map(_sound, written_forms)})
    is_near = sounds_alike or _is_slip(_without_plural(value), _without_plural(written))
    return is_near and not _are_two_words(value, written)


@lru_cache(maxsize=8192)
def _are_two_words(value: str, written: str) -> bool:
    """Both of one language, since a typo in Spanish may happen to spell a word of English."""
    dictionaries = map(_dictionary, get_args(Language))
    return any(
        all(any(f" {form} " in words for form in base_forms(one)) for one in (value, written)) for words in dictionaries
    )


@cache
def _dictionary(language: Language) -> str:
    """Its folded words between spaces, which takes a tenth of a set's memory. Few texts need it."""
    from spellchecker import SpellChecker

    words = unicodedata.normalize("NFKD", f" {' '.join(SpellChecker(language))} ")
    return words.encode("ascii", "ignore").decode()


def _without_plural(word: str) -> str:
    """An "s" doesn't count towards a word's length."""
    return f"{word[:-3]}y" if word.endswith("ies") else re.sub(r"(?<!s)s$", "", word)


def _is_verb_form(infinitive: str, written: str) -> bool:
    stem = _VERB_ENDING.sub("", written)
    return stem != written and infinitive in (stem, f"{stem}e", f"{stem}ar", f"{stem}er", f"{stem}ir")


def _is_slip(meant: str, typed: str) -> bool:
    """One slip of the fingers, never at the first letter, and at the last only to double it."""
    at = len(os.path.commonprefix((meant, typed)))  # noqa: RUF071
    shorter, longer = sorted((meant, typed), key=len)
    if at == 0:
        return False
    if len(shorter) < len(longer):
        if longer[:at] + longer[at + 1 :] != shorter:
            return False
        if longer[at] == longer[at - 1]:
            return len(shorter) >= 6
        is_unsayable = typed == shorter and at >= 3 and bool(_CONSONANTS.search(typed, at - 2, at + 2))
        return 2 <= at < len(shorter) and len(shorter) >= (5 if is_unsayable and longer[at] in "aeiou" else 7)
    if at >= len(meant) - 1:
        return False
    if meant[at + 1 :] == typed[at + 1 :]:
        pair = meant[at] + typed[at]
        return len(meant) >= 7 and at >= 2 and any(pair in row or pair[::-1] in row for row in _KEY_ROWS)
    return len(meant) >= 6 and meant[at : at + 2] == typed[at : at + 2][::-1] and meant[at + 2 :] == typed[at + 2 :]
