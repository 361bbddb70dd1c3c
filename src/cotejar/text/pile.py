"""What the texts around one say of its notation. That depends on the texts and their order, and never on timing."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cotejar.lang import DEFAULT
from cotejar.text.folding import Folded
from cotejar.text.message import UNKNOWN, DateOrder, DecimalMark, Notation, Text, usual_in
from cotejar.text.notation import TWO_WAY_DATE, TWO_WAY_NUMBER, agreed, shown_by

# How far a text with two readings looks ahead. The limit on characters keeps the wait for scans short.
_TEXTS_AHEAD, _CHARACTERS_AHEAD = 200, 50_000
# The share of the texts that makes a language the pile's.
_MOST = 0.9
# So many texts tell the pile's language, and so much of each its own.
_LANGUAGE_SAMPLE, _OPENING = 1000, 2000
_FIGURES = re.compile(r"\d ?[.,/-] ?\d")


def with_notation(texts: Iterable[Text], given: Notation, *, reads_ahead: bool = True) -> Iterator[Text]:
    """Each text with the notation that is `given`, and with the pile's if it has a use for it.

    The pile is all the texts before it, and with `reads_ahead` those that follow closely.
    """
    pile = _Pile(texts)
    while text := pile.take():
        notation = text.notation | given
        wants_order = not notation.date_order and TWO_WAY_DATE.search(text.text)
        if wants_order or (not notation.decimal_mark and TWO_WAY_NUMBER.search(text.text)):
            if reads_ahead:
                pile.read_ahead()
            text = replace(text, pile_notation=pile.notation_for(_language(text)))
        yield text if notation == text.notation else replace(text, notation=notation)


def _language(text: Text) -> str | None:
    return Folded(text.text[:_OPENING]).language


class _Pile:
    def __init__(self, texts: Iterable[Text]) -> None:
        self._texts = iter(texts)
        self._ahead: deque[Text] = deque()
        self._characters = 0
        self._failure: Exception | None = None
        self._languages = Counter[str | None]()
        # What has been shown, and by a text of which language.
        self._orders: set[tuple[DateOrder, str | None]] = set()
        self._marks: set[tuple[DecimalMark, str | None]] = set()

    def take(self) -> Text | None:
        if not self._ahead and self._failure:
            raise self._failure
        if not self._ahead and not self._read():
            return None
        self._characters -= len(self._ahead[0].text)
        return self._ahead.popleft()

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
        orders = {order for order, of in self._orders if language is None or of in (language, None)}
        marks = {mark for mark, of in self._marks if language is None or of in (language, None)}
        usual = UNKNOWN if language else usual_in(self._main_language())
        return Notation(agreed(orders, usual.date_order), agreed(marks, usual.decimal_mark))

    def _main_language(self) -> str | None:
        told = self._languages.total() - self._languages[None]
        return next((one for one, count in self._languages.items() if one and count >= _MOST * told), None)

    def _read(self) -> bool:
        text = next(self._texts, None)
        if text is None:
            return False
        self._ahead.append(text)
        self._characters += len(text.text)
        if self._languages.total() < _LANGUAGE_SAMPLE:
            self._languages[_language(text)] += 1
        if _FIGURES.search(text.text) and any(shown := shown_by(text.text.lower(), DEFAULT)):
            language = _language(text)
            self._orders |= {(order, language) for order in shown.date_orders}
            self._marks |= {(mark, language) for mark in shown.decimal_marks}
        return True
