"""Finds a text value among a source's words, however they are inflected, mistyped or broken."""

import os.path
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate, count, islice, pairwise, starmap
from operator import contains
from typing import TYPE_CHECKING

from cotejar import lang
from cotejar.lang import DEFAULT, Lexicon
from cotejar.text.folding import CURRENCY, LETTER, Folded, Match, Quality, Word
from cotejar.text.grammar import is_light
from cotejar.text.numbers import digits_of
from cotejar.util.lazy import cached_property

if TYPE_CHECKING:
    from cotejar.text.source import Source

_VERB_ENDING = "(?<=.{4})<inflection.verb_endings>$"
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_CONSONANTS = re.compile("[^aeiouy]{3}")
_LONGEST = 30

_MEANINGFUL = re.compile(rf"[^\W_]|[{CURRENCY}%]")
_NEGATIVE = re.compile(r"(?<!\S)-(?=\d)")
_SENTENCE_END = re.compile(rf"[!?;]|(?<={LETTER}{{5}})\.\s")
_PUNCTUATION = re.compile(r"[!?;.,:\n]")
# A code that spacing would turn into a phrase: "A4" is not "a 4 euros".
_VOWEL_CODE = re.compile(r"\b[aeiouy]-?\d")
_ADDRESS = re.compile(r"@|\w[./_]\w")
_FIGURE_OR_MAIL = re.compile(r"[\d@]")
_CLINGING = rf"(?<={LETTER})(?:\+\+|#(?!\w)|<inflection.clinging>\b)"

URL = re.compile(r"(?:https?://|www\.)[^\s/]+([^\s<>\"')\]]+)")
_URL_PIECE = re.compile(r"[^/?&=#;,]{0,200}[^/?&=#;,.!:]")
_SPACED_CODE = re.compile(r"(?<![\w-])(?:[a-z]{1,4}[ .-]?){0,2}\d+(?:[ .-]\d+)*+(?:[ .-]?[a-z]{1,2}\d{0,3}\b)?")
_CODE_GAP = re.compile(r"[ ./-]")
_LIGATURES = ("ff", "fi", "fl", "ft")
_CELL_END = r"(?: {2}|[ ]?[\t|]|[ \r]*\n)"
_REST_OF_ROW = re.compile(rf"(?:{_CELL_END}[^\n]*+| +[{CURRENCY}]?\d(?:[^\n\w]|\d|\b{LETTER}{{1,3}}\b)*+)(?=\n)")
_TO_THE_PIECE = re.compile(r"\n[ \t|]*|\n[^\n]*?(?: {2}|[\t|]) *")
_ELIDED = " ?(?:x |<inflection.before_a_quality> (?:<inflection.before_a_quality_too> )?)?"
_PHRASE_END = rf"(?: <inflection.noun_stand_in>\b)?(?: ({LETTER}+)| *(?:$|[^\w ]))"
_MOST_WORDS = 24
_MOST_TRIES = 400
_REACH = 160


@lru_cache(maxsize=8192)
def base_forms(word: str, lexicon: Lexicon = DEFAULT) -> frozenset[str]:
    """The word, and what it may be a form of."""
    if same := lexicon.table("inflection.same").get(word) or digits_of(word, lexicon):
        return frozenset((word, same))
    if word.isdigit():
        return frozenset((word,))
    forms = {word}
    if lexicon.regex("<inflection.plural>$").search(word):
        forms.update(_by_each_rule("inflection.singular", word, lexicon))
    return frozenset(forms.union(*(_by_each_rule("inflection.masculine", form, lexicon) for form in forms)))


def _by_each_rule(entry: str, word: str, lexicon: Lexicon) -> list[str]:
    return [lexicon.regex(pattern).sub(replacement, word) for pattern, replacement in lexicon.table(entry).items()]


@lru_cache(maxsize=8192)
def _sound(word: str, lexicon: Lexicon) -> str:
    for letters, sound in lexicon.table("inflection.sounds").items():
        word = lexicon.regex(letters).sub(sound, word)
    return word


@lru_cache(maxsize=8192)
def _lookup_keys(word: str, lexicon: Lexicon) -> frozenset[str]:
    """Words that are alike share a key, so a text needn't be searched word by word."""
    keys = set(base_forms(word, lexicon))
    if word.isalpha() and len(word) <= _LONGEST:
        for form in base_forms(word, lexicon):
            keys.add(_sound(form, lexicon))
            if len(form) >= 6:
                keys.update(form[:at] + form[at + 1 :] for at in range(1, len(form)))
        keys.add(lexicon.regex(_VERB_ENDING).sub("", word))
    return frozenset(keys)


def is_alike(value: str, written: str, lexicon: Lexicon = DEFAULT, *, in_phrase: bool) -> bool:
    """Whether two folded words are one word, inflected or mistyped.

    A verb's forms count only in a phrase, where the other words agree: alone, "book" is not "booking".
    """
    value_forms, written_forms = base_forms(value, lexicon), base_forms(written, lexicon)
    if value_forms & written_forms:
        return True
    if not (value.isalpha() and written.isalpha()) or digits_of(value, lexicon) or digits_of(written, lexicon):
        return False
    if in_phrase and _is_verb_form(value, written, lexicon):
        return True
    is_long = min(len(value), len(written)) >= (5 if value[0] == written[0] else 6)
    sounds = [{_sound(form, lexicon) for form in forms} for forms in (value_forms, written_forms)] if is_long else None
    is_near = (sounds and sounds[0] & sounds[1]) or _is_slip(_shortened(value, lexicon), _shortened(written, lexicon))
    return bool(is_near) and not _are_two_words(value, written, lexicon)


@lru_cache(maxsize=8192)
def _are_two_words(value: str, written: str, lexicon: Lexicon) -> bool:
    """A word of the dictionary is no typo, however near it is to another: "contracts" is not "contacts".

    Both must be of one language, since a typo in one may happen to spell a word of another.
    """
    forms = base_forms(value, lexicon), base_forms(written, lexicon)
    return any(all(any(is_word(form, code) for form in one) for one in forms) for code in lexicon.codes)


def is_word(word: str, code: str) -> bool:
    """Whether a folded word is in the dictionary of this language."""
    return any(f" {word} " in _dictionary(name) for name in lang.lexicon(code).words("language.dictionary"))


@cache
def _dictionary(language: str) -> str:
    """Its folded words between spaces, which takes a tenth of a set's memory. Few texts need it."""
    from spellchecker import SpellChecker

    words = unicodedata.normalize("NFKD", f" {' '.join(SpellChecker(language))} ")
    return words.encode("ascii", "ignore").decode()


def _shortened(word: str, lexicon: Lexicon) -> str:
    return min(_by_each_rule("inflection.shortened", word, lexicon), key=len, default=word)


def _is_verb_form(infinitive: str, written: str, lexicon: Lexicon) -> bool:
    stem = lexicon.regex(_VERB_ENDING).sub("", written)
    endings = ("", *lexicon.words("inflection.infinitive_endings"))
    return stem != written and any(infinitive == stem + ending for ending in endings)


def _is_slip(meant: str, typed: str) -> bool:
    """One slip of the fingers, never at the first letter, and at the last only to double it.

    A dictionary lacks names and trade words, so a slip counts only from the length at which it seldom makes a word.
    """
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


@lru_cache(maxsize=8192)
def _initials(word: str, lexicon: Lexicon) -> set[str]:
    """The letters that its keys start with, which cost far less to work out than the keys."""
    same = lexicon.table("inflection.same").get(word) or digits_of(word, lexicon) or word
    return {word[0], same[0], _sound(word[:3], lexicon)[:1], _sound(same[:3], lexicon)[:1]}


class PhraseIndex:
    """Finds a value as a run of a source's words. Positions are the folded text's."""

    def __init__(self, source: "Source") -> None:
        self._source, self._text = source, source.folded
        self._words, self._letters = self._text.words, "".join(self._text.tokens)
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(self._text.tokens):
            self._places[word].append(index)
        self._by_key: defaultdict[str, list[str]] = defaultdict(list)

    def lacks(self, value: Folded) -> bool:
        """Whether one of its words is not there in any form. Figures can be written in too many ways to tell."""
        for word in value.tokens:
            if word not in self._letters and not self._sharing(word):
                return not _FIGURE_OR_MAIL.search(value.plain)
        return False

    def find(self, value: Folded) -> Iterator[Match]:
        """Wherever it stands, the best matches first. A stretch may come more than once."""
        if _MEANINGFUL.search(value.plain) and value.tokens:
            yield from self._matches(value, self._runs([(word,) for word in value.tokens]))
            if " " in value.plain or not _ADDRESS.search(value.plain):
                yield from self._matches(value, self._inflected(value), "near")
                yield from self._matches(value, self._respaced(value))

    def find_broken(self, value: Folded) -> Iterator[Match]:
        """Where a printer broke its words: a PDF sets a ligature apart ("o ffi ce"), and hyphenates at a line's end."""
        ends = set(accumulate(map(len, value.tokens)))

        def is_a_printers_break(one: Word, other: Word) -> bool:
            gap = self._text.plain[one.end : other.start].replace("\r", "")
            return gap == "-\n" or (gap == " " and (one.text.endswith(_LIGATURES) or other.text.startswith(_LIGATURES)))

        for run in self._same_letters(value):
            breaks = zip(pairwise(run), accumulate(len(word.text) for word in run), strict=False)
            if all(offset in ends or is_a_printers_break(*pair) for pair, offset in breaks):
                yield from self._matches(value, [run])

    def _matches(self, value: Folded, runs: Iterable[list[Word]], quality: Quality = "exact") -> Iterator[Match]:
        """Unless what lies around and between the words makes them say something else."""
        plain, wanted = self._text.plain, value.plain
        for run in runs:
            start, end = run[0].start, run[-1].end
            start -= bool(_NEGATIVE.match(wanted)) and plain.endswith("-", 0, start)
            differs = (written := plain[start:end]) != wanted and (
                (_NEGATIVE.search(wanted) and "-" not in written)
                or (_NEGATIVE.search(written) and "-" not in wanted)
                or (_VOWEL_CODE.search(wanted) and not _VOWEL_CODE.search(written))
                or (_SENTENCE_END.search(written) and not _PUNCTUATION.search(wanted))
            )
            if not (differs or self._source.unbreakable.is_cut_by(start, end) or self._text.match(_CLINGING, end)):
                yield Match(start, end, quality)

    def _runs(self, choices: Sequence[Collection[str]]) -> Iterator[list[Word]]:
        """Runs of words that are each among their choices, looked for around the rarest."""
        counts = [sum([len(self._places.get(word, ())) for word in choice]) for choice in choices]
        anchor, length = counts.index(min(counts)), len(choices)
        for word in sorted(choices[anchor]):
            for first in (place - anchor for place in self._places.get(word, ()) if place >= anchor):
                run = self._text.tokens[first : first + length]
                if len(run) == length and all(map(contains, choices, run)):
                    yield self._words[first : first + length]

    def _sharing(self, word: str) -> set[str]:
        """Its words that share a key with this one. Only those that start alike are indexed for it."""
        lexicon = self._text.lexicon
        for initial in _initials(word, lexicon):
            for written in self._unindexed.pop(initial, ()):
                for key in _lookup_keys(written, lexicon):
                    self._by_key[key].append(written)
        return {written for key in self._by_key.keys() & _lookup_keys(word, lexicon) for written in self._by_key[key]}

    @cached_property
    def _unindexed(self) -> dict[str, list[str]]:
        words = defaultdict(list)
        for word in self._places:
            for initial in _initials(word, self._text.lexicon):
                words[initial].append(word)
        return words

    def _inflected(self, value: Folded) -> Iterator[list[Word]]:
        is_like = partial(is_alike, lexicon=self._text.lexicon, in_phrase=len(value.words) > 1)
        choices = [{found for found in self._sharing(word) if is_like(word, found)} for word in value.tokens]

        def may_stand_for(word: Word, written: Word) -> bool:
            """A code or a name that differs is another one: "Marco" is not "Marcos"."""
            initials = value.as_written(word.start, word.end)[0], self._text.as_written(written.start, written.end)[0]
            may_differ = not all(map(str.isupper, initials)) and self._source.coded.is_free(written.start, written.end)
            return may_differ or word.text == written.text

        for run in self._runs(choices):
            if all(map(may_stand_for, value.words, run)):
                yield run

    @cached_property
    def _unspaced(self) -> tuple[str, dict[int, int]]:
        """All words run together, and the word that starts at each offset."""
        pieces = [*map(_kept_apart, self._text.tokens)]
        return "".join(pieces), dict(zip(accumulate(map(len, pieces), initial=0), count()))

    def _same_letters(self, value: Folded) -> Iterator[list[Word]]:
        wanted, offset = "".join(map(_kept_apart, value.tokens)), -1
        letters, word_at = self._unspaced
        while len(wanted) >= 3 and (offset := letters.find(wanted, offset + 1)) >= 0:
            if offset in word_at and offset + len(wanted) in word_at:
                yield self._words[word_at[offset] : word_at[offset + len(wanted)]]

    def _respaced(self, value: Folded) -> Iterator[list[Word]]:
        """The same letters divided otherwise: "sacapuntas" for "saca puntas", but not "alas" for "a las"."""
        is_long = sum(map(len, map(_kept_apart, value.tokens))) >= 6
        for run in self._same_letters(value):
            is_joined = len(self._text.plain[run[0].start : run[-1].end].split()) <= len(value.words)
            if is_joined or (is_long and min(len(word.text) for word in run) >= 3):
                yield run


def _kept_apart(word: str) -> str:
    """Spacing matters between digits: "1 2" is not "12"."""
    return f" {word} " if word[0].isdigit() else word


class PiecedIndex:
    """Finds a string that a text holds in pieces, or inside something longer.

    This is for checks only. `PhraseIndex` finds the plain runs of words, which are part of requests' keys.
    """

    def __init__(self, source: "Source") -> None:
        self._text, self._plain, self._numbers = source.folded, source.folded.plain, source.plain_numbers
        self._phrases = source.side(PhraseIndex)
        self._found: dict[str, list[Match]] = {}

    def find(self, value: Folded) -> Iterator[Match]:
        yield from self.in_addresses.get(value.plain, ())
        if sum(map(str.isdigit, value.plain)) >= 6:
            yield from self._spaced_codes.get(_CODE_GAP.sub("", value.plain), ())
        if any(ligature in value.plain for ligature in _LIGATURES) or "-\n" in self._plain:
            yield from self._phrases.find_broken(value)
        if 1 < len(value.words) <= _MOST_WORDS and (len(self._numbers) > 1 or "\n" in self._plain):
            pairs = [pair for cut in range(1, len(value.words)) for pair in self._pairs(value, cut)]
            own_parts = [*starmap(self._elided, pairs), *starmap(self._wrapped, pairs)]
            yield from (part._replace(quality="near") for part in own_parts if part)

    @cached_property
    def in_addresses(self) -> dict[str, list[Match]]:
        """The steps and arguments of web addresses that have a digit, and so may be ids."""
        pieces = defaultdict(list)
        for address in URL.finditer(self._plain):
            for piece in _URL_PIECE.finditer(self._plain, *address.span(1)):
                for written in {piece[0], re.sub(r"\.[a-z]{3,4}$", "", piece[0])}:
                    if len(written) >= 3 and re.search(r"\d", written):
                        pieces[written].append(Match(piece.start(), piece.start() + len(written)))
        return pieces

    @cached_property
    def _spaced_codes(self) -> dict[str, list[Match]]:
        """Each with all its digits, and with or without the short words at its ends, which may be no part of it."""
        codes = defaultdict(list)
        for code in _SPACED_CODE.finditer(self._plain):
            edges = [0, *(gap.end() for gap in _CODE_GAP.finditer(code[0]))]
            starts = [edge for edge in edges[:3] if not re.search(r"\d", code[0][:edge])]
            for start in starts:
                for written in {code[0][start:], re.sub(r" [a-z]+$", "", code[0][start:])}:
                    at = code.start() + start
                    if re.search("[a-z]", written) or written.count(" ") > 1:
                        codes[_CODE_GAP.sub("", written)].append(Match(at, at + len(written)))
        return codes

    def _piece(self, value: Folded, first: int, stop: int) -> list[Match]:
        """Where some of a value's words stand, in order."""
        written = value.as_written(value.words[first].start, value.words[stop - 1].end)
        if written not in self._found:
            self._found[written] = sorted(set(self._phrases.find(Folded(written))), key=lambda match: match.start)
        return self._found[written]

    def _pairs(self, value: Folded, cut: int) -> Iterator[tuple[Match, Match]]:
        """The value's words up to `cut` and its other words, wherever they stand near each other."""
        heads = self._piece(value, 0, cut)
        tails = self._piece(value, cut, len(value.words)) if heads else []
        few, many = sorted((heads, tails), key=len)
        for one in islice(few, _MOST_TRIES):
            index = bisect_right(many, one.start, key=lambda match: match.start)
            for other in many[max(0, index - 1) : index + 1]:
                if abs(other.start - one.start) < _REACH:
                    yield (one, other) if few is heads else (other, one)

    def _elided(self, head: Match, tail: Match) -> Match | None:
        """A noun said once for several counts: "20 bolígrafos rojos y 15 azules", "3 adult and 2 child tickets".

        The match is the part that is the count's own. The noun comes with the first count or the last, by the language.
        """
        between = self._plain[min(head.end, tail.end) : max(head.start, tail.start)]
        if len(self._numbers) < 2 or re.search(r"[.!?]\s|\n\s*\n", between):
            return None
        places = self._text.own_lexicon.words("language.shared_noun")
        if "first" in places and head.end < tail.start and self._is_counted_alone(tail):
            return tail
        return head if "last" in places and self._is_counted_alone(head) else None

    def _is_counted_alone(self, piece: Match) -> bool:
        lexicon = self._text.lexicon
        index = bisect_right(self._numbers, piece.start, key=lambda number: number.end)
        end = lexicon.regex(_PHRASE_END).match(self._plain, piece.end)
        is_counted = index and lexicon.regex(_ELIDED).fullmatch(self._plain, self._numbers[index - 1].end, piece.start)
        return bool(is_counted and end and (not end[1] or is_light(end[1], lexicon)))

    def _wrapped(self, head: Match, tail: Match) -> Match | None:
        """A cell that goes on in the next line, after the other cells of its row. The match is its first line."""
        row = _REST_OF_ROW.match(self._plain, head.end, tail.start) if head.end < tail.start else None
        # With several figures after it, the tail opens a row of its own.
        figures = re.findall(r"\d[\d.,]*", self._plain[tail.end : tail.end + _REACH].partition("\n")[0])
        is_the_rest = row and _TO_THE_PIECE.fullmatch(self._plain, row.end(), tail.start)
        return head if is_the_rest and len(figures) < 2 else None
