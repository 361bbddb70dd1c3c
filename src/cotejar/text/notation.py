"""How a text writes dates and numbers in digits, as it shows by itself and as the texts around it do."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

from cotejar.lang import Lexicon
from cotejar.text.dates import PARTED_DIGITS, real_date
from cotejar.text.folding import CURRENCY, LETTER, Folded
from cotejar.text.languages import ballot_of, lexicon_of
from cotejar.text.message import MARKS, UNKNOWN, DateOrder, DecimalMark, Notation, Text, usual_in

T = TypeVar("T")

TWO_WAY_NUMBER = re.compile(r"[1-9](?<!\d.)(?<!\d[.,'].)\d{0,2}([.,])\d{3}(?![.,']?\d)")
TWO_WAY_DATE = re.compile(r"(?=\d)(?<!\d)(?<!\d[/.-])(?:0?[1-9]|1[0-2]) ?[/.-] ?(?:0?[1-9]|1[0-2])(?!\d)")

# Three pairs of digits with dots or dashes are as often a version, a sort code or a phone number.
_FULL_DATE = re.compile(r"(?=\d)(?<![\w/.-])(\d\d?)(?:/(\d\d?)/\d\d|([/.-])(\d\d?)\3(?:19|20)\d\d)(?![/.-]?\d)")
_WEEKDAY_BEFORE = r"\b(<dates.weekdays>),? $"
_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}([.,])\d{3}(?:(?:\1\d{3}){1,2}|(?:\1\d{3})*(?!\1)[.,]\d+)(?![.,]?\d)")
_DECIMAL = re.compile(
    rf"(?<![\w.,:/-])(?:0|\d+(?=.\d\d?(?!\d)))([.,])(?:\d\d+|\d(?= ?(?:{LETTER}|[{CURRENCY}%])))(?![.,:/-]?\d)"
)
_CLOCK = rf"(?:[01]?\d|2[0-4])[.,][0-5]\d(?!\d| ?(?:[{CURRENCY}]|eur))"
_CUED_CLOCK = rf"{_CLOCK}(?= ?(?:<times.hour_signs>|[ap]\.?m)\b)"
_BEFORE_CLOCK = r"\b(?:<times.cue>|<times.range>) $"
_TOKEN = re.compile(rf"{LETTER}+|\S")

# What the texts around one say of its notation depends on their order, and never on timing. This is how far a text with
# two readings looks ahead. The limit on characters keeps the wait for scans short.
_TEXTS_AHEAD, _CHARACTERS_AHEAD = 200, 50_000
# The share of the texts in one language that settles their notation, and the share that settles a doubtful text's own.
_MOST, _HALF = 0.9, 0.5
# So many texts tell the pile's language, and so much of each its own.
_LANGUAGE_SAMPLE, _OPENING = 1000, 2000
_notation = cache(Notation)


class Shown(NamedTuple):
    """Both, where a text is at odds with itself."""

    date_orders: frozenset[DateOrder]
    decimal_marks: frozenset[DecimalMark]


def shown_by(plain: str, lexicon: Lexicon) -> Shown:
    """By the dates and numbers that have one reading, such as 25/04/2026 and 12,50."""
    orders: set[DateOrder] = set()
    for found in _FULL_DATE.finditer(plain):
        first, second = int(found[1]), int(found[2] or found[4])
        if 0 < min(first, second) <= 12 < max(first, second) <= 31:
            orders.add("dmy" if first > second else "mdy")
        elif weekday := lexicon.regex(_WEEKDAY_BEFORE).search(plain, max(0, found.start() - 12), found.start()):
            year, named = 2000 + int(found[0][-2:]), lexicon.table("dates.weekdays")[weekday[1]]
            pairs: dict[DateOrder, tuple[int, int]] = {"dmy": (second, first), "mdy": (first, second)}
            fitting = {order for order in pairs for day in real_date(year, *pairs[order]) if day.weekday() == named}
            orders |= fitting if len(fitting) == 1 else set()
    marks = {MARKS[found[1]] for found in _DECIMAL.finditer(plain) if not _is_a_time(found, lexicon)}
    marks |= {MARKS["." if found[1] == "," else ","] for found in _GROUPED.finditer(plain)}
    return Shown(frozenset(orders), frozenset(marks))


def agreed(shown: Collection[T], otherwise: T | None) -> T | None:
    """The one way that is shown. Where both are, nothing weaker can settle it."""
    return otherwise if not shown else next(iter(shown)) if len(shown) == 1 else None


def is_foreign_money(text: Folded, start: int, end: int) -> bool:
    """Then the language says nothing of its mark, and a sum doesn't have three decimals. A rate, "1,459 €/l", may."""
    before, after = _TOKEN.findall(text.before(start, 6)), _TOKEN.findall(text.plain[end : end + 14])
    names = text.own_lexicon.words("language.foreign_money")
    return "/" not in after[:2] and not names.isdisjoint([*before[-1:], *after[:1]])


def _is_a_time(found: re.Match[str], lexicon: Lexicon) -> bool:
    follows_a_cue = lexicon.regex(_BEFORE_CLOCK).search(found.string, max(0, found.start() - 12), found.start())
    return bool(lexicon.regex(_CLOCK if follows_a_cue else _CUED_CLOCK).match(found.string, found.start()))


def with_notation(texts: Iterable[Text], given: Notation, *, reads_ahead: bool = True) -> Iterator[Text]:
    """Each text with the notation that is `given`, and with the pile's if it has a use for it.

    The pile is all the texts before it, and with `reads_ahead` those that follow closely.
    """
    pile = _Pile(texts if given == UNKNOWN else (replace(text, notation=text.notation | given) for text in texts))
    for text in pile:
        wants_order = not text.notation.date_order and TWO_WAY_DATE.search(text.text)
        is_two_way = wants_order or (not text.notation.decimal_mark and TWO_WAY_NUMBER.search(text.text))
        # The pile's language changes nothing for a text whose own is sure, which is asked only while it is unknown.
        is_doubtful = not text.notation.language and (pile.is_sampled or not ballot_of(text.text).is_sure)
        if reads_ahead and (is_two_way or (is_doubtful and not pile.is_sampled)):
            pile.read_ahead()
        if is_doubtful and (language := pile.main_language(_HALF)):
            text = replace(text, pile_notation=_notation(None, None, language))
        if is_two_way:
            text = replace(text, pile_notation=text.pile_notation | pile.notation_for(_language(text)))
        yield text


def _language(text: Text) -> str | None:
    return Folded(text.text[:_OPENING], lexicon_of(text)).language


class _Pile:
    def __init__(self, texts: Iterable[Text]) -> None:
        self._texts, self._ahead, self._characters = iter(texts), deque[Text](), 0
        self._failure: Exception | None = None
        self._languages, self._sampled = Counter[str](), 0
        # What has been shown, and by a text of which language.
        self._shown: set[tuple[Shown, str | None]] = set()

    def __iter__(self) -> Iterator[Text]:
        while self._ahead or (not self._failure and self._read()):
            self._characters -= len(self._ahead[0].text)
            yield self._ahead.popleft()
        if self._failure:
            raise self._failure

    @property
    def is_sampled(self) -> bool:
        return self._sampled >= _LANGUAGE_SAMPLE

    def read_ahead(self) -> None:
        """An input that fails does so in its turn, after the texts that came before."""
        try:
            while not self._failure and len(self._ahead) < _TEXTS_AHEAD and self._characters < _CHARACTERS_AHEAD:
                if not self._read():
                    return
        except Exception as error:
            self._failure = error

    def notation_for(self, language: str | None) -> Notation:
        """Texts in another language say nothing of this one's."""
        shown = [one for one, of in self._shown if language is None or of in (language, None)]
        usual = UNKNOWN if language else usual_in(self.main_language(_MOST))
        order = agreed({order for one in shown for order in one.date_orders}, usual.date_order)
        return Notation(order, agreed({mark for one in shown for mark in one.decimal_marks}, usual.decimal_mark))

    def main_language(self, share: float) -> str | None:
        told = self._languages.total()
        return next((language for language, count in self._languages.items() if count > share * told), None)

    def _read(self) -> bool:
        if (text := next(self._texts, None)) is None:
            return False
        self._ahead.append(text)
        self._characters += len(text.text)
        self._sampled += 1
        if self._sampled <= _LANGUAGE_SAMPLE and (language := text.notation.language or ballot_of(text.text).leader):
            self._languages[language] += 1
        if PARTED_DIGITS.search(text.text) and any(shown := shown_by(text.text.lower(), lexicon_of(text))):
            self._shown.add((shown, _language(text)))
        return True
