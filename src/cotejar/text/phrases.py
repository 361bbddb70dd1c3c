"""Finds a text value among a source's words, however they are inflected, mistyped or broken."""

import os.path
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, islice, pairwise

from cotejar import lang
from cotejar.lang import DEFAULT, Lexicon
from cotejar.text.folding import CURRENCY, LETTER, Claims, Folded, Match, Quality, Word
from cotejar.text.grammar import is_light
from cotejar.text.numbers import Number, digits_of
from cotejar.util.lazy import cached_property

_VERB_ENDING = "(?<=.{4})<inflection.verb_endings>$"
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_CONSONANTS = re.compile("[^aeiouy]{3}")
_LONGEST = 30
_FEW_WORDS = 50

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


class Letters:
    """Tells at a glance that a text can't hold a value, as with most flags and choices that are looked for."""

    def __init__(self, text: Folded) -> None:
        self._text, self._letters = text, "".join([word.text for word in text.words])

    def lacks(self, value: Folded) -> bool:
        """Whether one of its words is not there in any form. Figures can be written in too many ways to tell."""
        for word, _, _ in value.words:
            if word not in self._letters and self._keys.isdisjoint(_lookup_keys(word, self._text.lexicon)):
                return not _FIGURE_OR_MAIL.search(value.plain)
        return False

    @cached_property
    def _keys(self) -> set[str]:
        return set().union(*[_lookup_keys(word.text, self._text.lexicon) for word in self._text.words])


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
        anchor = min(range(len(choices)), key=lambda at: sum([len(self._places.get(one, ())) for one in choices[at]]))
        for word in sorted(choices[anchor]):
            for place in self._places.get(word, ()):
                first = place - anchor
                if 0 <= first <= len(self._words) - len(choices) and all(
                    self._words[at].text in choice for at, choice in enumerate(choices, first)
                ):
                    yield first, first + len(choices) - 1

    def _sharing(self, keys: frozenset[str]) -> set[str]:
        """Its words that have one of these keys. A short text is not worth an index."""
        if len(self._places) < _FEW_WORDS:
            return {word for word in self._places if not keys.isdisjoint(_lookup_keys(word, self._text.lexicon))}
        return {word for key in keys for word in self._words_by_key.get(key, ())}

    @cached_property
    def _words_by_key(self) -> dict[str, list[str]]:
        words, lexicon = defaultdict(list), self._text.lexicon
        for word in self._places:
            for key in _lookup_keys(word, lexicon):
                words[key].append(word)
        return words

    def _inflected(self, value: Folded) -> Iterator[tuple[int, int]]:
        lexicon, in_phrase = self._text.lexicon, len(value.words) > 1
        choices = []
        for word in value.words:
            near = self._sharing(_lookup_keys(word.text, lexicon))
            choices.append({found for found in near if is_alike(word.text, found, lexicon, in_phrase=in_phrase)})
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
            or self._text.match(_CLINGING, end)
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


class PiecedIndex:
    """Finds a string that a text holds in pieces, or inside something longer.

    This is for checks only. `PhraseIndex` finds the plain runs of words, which are part of requests' keys.
    """

    def __init__(self, text: Folded, phrases: PhraseIndex, numbers: Sequence[Number]) -> None:
        self._text, self._plain, self._phrases, self._numbers = text, text.plain, phrases, numbers
        self._found: dict[str, list[Match]] = {}

    def find(self, value: Folded) -> Iterator[Match]:
        yield from self.in_addresses.get(value.plain, ())
        if sum(map(str.isdigit, value.plain)) >= 6:
            yield from self._spaced_codes.get(_CODE_GAP.sub("", value.plain), ())
        if any(ligature in value.plain for ligature in _LIGATURES) or "-\n" in self._plain:
            yield from self._phrases.find_broken(value, self._is_a_printers_break)
        if 1 < len(value.words) <= _MOST_WORDS:
            yield from self._elided(value)
            yield from self._wrapped(value)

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

    def _is_a_printers_break(self, before: str, gap: str, after: str) -> bool:
        """A PDF sets a ligature apart ("o ffi ce"), and hyphenates at the end of a line."""
        beside_ligature = before.endswith(_LIGATURES) or after.startswith(_LIGATURES)
        return (gap == " " and beside_ligature) or gap.replace("\r", "") == "-\n"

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

    def _elided(self, value: Folded) -> Iterator[Match]:
        """A noun said once for several counts: "20 bolígrafos rojos y 15 azules", "3 adult and 2 child tickets".

        The match is the part that is the count's own. The noun comes with the first count or the last, by the language.
        """
        for cut in range(1, len(value.words)) if len(self._numbers) > 1 else ():
            places = self._text.own_lexicon.words("language.shared_noun")
            for head, tail in self._pairs(value, cut):
                if re.search(r"[.!?]\s|\n\s*\n", self._plain[min(head.end, tail.end) : max(head.start, tail.start)]):
                    continue
                if "first" in places and head.end < tail.start and self._is_counted_alone(tail):
                    yield Match(tail.start, tail.end, "near")
                elif "last" in places and self._is_counted_alone(head):
                    yield Match(head.start, head.end, "near")

    def _is_counted_alone(self, piece: Match) -> bool:
        lexicon = self._text.lexicon
        index = bisect_right(self._numbers, piece.start, key=lambda number: number.end)
        end = lexicon.regex(_PHRASE_END).match(self._plain, piece.end)
        is_counted = index and lexicon.regex(_ELIDED).fullmatch(self._plain, self._numbers[index - 1].end, piece.start)
        return bool(is_counted and end and (not end[1] or is_light(end[1], lexicon)))

    def _wrapped(self, value: Folded) -> Iterator[Match]:
        """A cell that goes on in the next line, after the other cells of its row. The match is its first line."""
        for cut in range(1, len(value.words)) if "\n" in self._plain else ():
            for head, tail in self._pairs(value, cut):
                row = _REST_OF_ROW.match(self._plain, head.end, tail.start) if head.end < tail.start else None
                if row and _TO_THE_PIECE.fullmatch(self._plain, row.end(), tail.start) and not self._opens_a_row(tail):
                    yield Match(head.start, head.end, "near")

    def _opens_a_row(self, piece: Match) -> bool:
        """Whether several figures follow it in its line, as they don't follow the rest of a cell."""
        rest = self._plain[piece.end : piece.end + _REACH].partition("\n")[0]
        return len(re.findall(r"\d[\d.,]*", rest)) > 1
